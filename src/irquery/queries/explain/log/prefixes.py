"""Remove what a launcher or a paste put before each line, and part the lines of different ranks.

No list of launchers is needed. Some lines are known to start in the first column, so what is before them is a prefix.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

_STARTS_A_LINE = re.compile(
    r"Traceback \(most recent call last\):|\[(?:INFO|WARNING|ERROR|CRITICAL)\] [A-Z_]+\([\d,]"
    r"|(?<!-)-{52,75}$|(?:# \d+ +){1,9}In file "
)
_NO_PREFIX = r"E +|[# ]*|\w+Error: "
"""pytest's mark, the numbers of frames, and an error whose text is a traceback."""
_LONGEST_PREFIX = 200
_MOST_PREFIXES = 64
_TIME = r"\d{2,4}[-/]\d\d[-/]\d\d|\d+:\d\d(?::\d\d)?(?:[.,]\d+)?|\d+\.\d{3,}|\d{10,}"
_LINE_NUMBER = r"(?<=[a-z])[-:]\d+[-:]$"  # As grep prints it, and msrun when it quotes its workers.
_RANK = r"(?i)(?:rank|worker)[-_ ]?(\d{1,9})|\[\d+,(\d{1,9})\]|^\W*(\d{1,9})[:\]]"
_PROGRESS_BAR = re.compile(r"(?:\r[^\r\n%]{0,80}?)? *\d{1,3}%\|[^|\n]*\| *\S+/\S+ \[[^\]\n]*\]")
_JSON_TEXT_KEYS = ("log", "message", "msg")


class Stream(NamedTuple):
    """The lines that have one prefix. `rank` is the one that the prefix names."""

    lines: list[str]
    rank: int | None = None


def _text_in_json(line: re.Match[str]) -> str:
    """A container or a log service writes each line as a JSON object."""
    try:
        record = json.loads(line[0])
    except (ValueError, RecursionError):
        return line[0]
    texts = (record[key].removesuffix("\n") for key in _JSON_TEXT_KEYS if isinstance(record.get(key), str))
    return next(texts, line[0])


def split_streams(text: str) -> list[Stream]:
    text = re.sub(r'(?m)^\{".*\}(?=\r?$)', _text_in_json, text)
    text = _PROGRESS_BAR.sub("", text) if "%|" in text else text
    text = re.sub(r"\x1b\[[\d;]*[mK]", "", text).replace("\xa0", " ").removeprefix("\ufeff")
    lines = re.split(r"\r*\n|\r", text)  # A progress bar leaves CRs.
    prefix = _prefix_pattern(lines)
    found = [prefix.match(line) if prefix else None for line in lines]
    sources = [re.sub(rf"{_TIME}|{_LINE_NUMBER}|\s", "", each[0]) if each else "" for each in found]
    names = [name for name in dict.fromkeys(sources) if re.search(r"[\w]", name)]
    if len(names) * 2 > len(lines):  # They count the lines.
        names = []
    streams = {name: Stream([], _rank_in(name)) for name in names or [""]}
    current = next(iter(streams.values()))
    for line, match, source in zip(lines, found, sources, strict=True):
        current = streams.get(source, current)  # Empty lines, and those of C++, often get no prefix.
        current.lines.append(line[match.end() :] if match else line)
    return [stream._replace(lines=_without_indents(stream.lines)) for stream in streams.values()]


def _rank_in(prefix: str) -> int | None:
    found = re.search(_RANK, prefix)
    return int(next(filter(None, found.groups()))) if found else None


def _prefix_of(line: str) -> str:
    found = _STARTS_A_LINE.search(line, 0, _LONGEST_PREFIX + 80)
    return line[: found.start()] if found else ""


def _prefix_pattern(lines: Sequence[str]) -> re.Pattern[str] | None:
    """A prefix stands before other lines too. What stands before one line only is output with no line end."""
    patterns: dict[str, int] = {}
    for prefix in dict.fromkeys(filter(str.strip, map(_prefix_of, lines))):
        if len(patterns) < _MOST_PREFIXES and not re.fullmatch(_NO_PREFIX, prefix):
            patterns.setdefault(_generalised(prefix), len(prefix))
    kept = []
    for pattern in sorted(patterns, key=patterns.__getitem__, reverse=True):
        prefixed = list(filter(re.compile(pattern).match, lines))
        if len(prefixed) > len(lines) // 2 or any(not _prefix_of(line) for line in prefixed):
            kept.append(pattern)
    return re.compile("|".join(kept)) if kept else None


def _generalised(prefix: str) -> str:
    """Return a pattern for the same prefix with other numbers, which may be padded. An empty line loses its end."""
    body = prefix.rstrip()
    parts = [""]
    for part in re.findall(r"\d+|\s+|.", body.lstrip()):
        if part.isdecimal() or part.isspace():
            parts.append(r"\d+" if part.isdecimal() else r"\s+")
        else:
            parts.append("[-:]" if part in "-:" else re.escape(part))
    return rf"\s*{''.join(parts)}(?:{re.escape(prefix[len(body) :])}|\s*$)"


def _without_indents(lines: Sequence[str]) -> list[str]:
    """Move each indented block that has a known line back to the first column. Break other lines before a known one."""
    moved = list(lines)
    done = 0
    for index, line in enumerate(lines):
        indent = _prefix_of(line)
        if index >= done and indent.isspace():
            start = index
            while start > done and _has_indent(lines[start - 1], indent):
                start -= 1
            done = index
            while done < len(lines) and _has_indent(lines[done], indent):
                done += 1
            moved[start:done] = [each.removeprefix(indent) for each in lines[start:done]]
    return [part for line in moved for part in _broken(line)]


def _has_indent(line: str, indent: str) -> bool:
    return line.startswith(indent) or not line.strip()


def _broken(line: str) -> list[str]:
    prefix = _prefix_of(line)
    return [prefix, line[len(prefix) :]] if prefix and line[len(prefix)] in "T[" else [line]
