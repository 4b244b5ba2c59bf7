"""The source files of the page. A file has several versions if it was edited between two compiles."""

from __future__ import annotations

import os
import tokenize
from collections.abc import Container, Hashable, Iterable, Mapping
from typing import Any

from irquery.errors import IrqueryError
from irquery.files.io import is_stream
from irquery.files.paths import shared_start, walk
from irquery.gaps import Note, Notify
from irquery.model.locations import Stack


def _reversed_parts(path: str) -> list[str]:
    return path.replace("\\", "/").split("/")[::-1]


class SourceRoot:
    """The Python files inside a folder. A link that leads out of it does not count. No path from a dump is opened."""

    def __init__(self, root: str) -> None:
        if not os.path.isdir(root):
            raise IrqueryError("is not a folder, so it cannot be the source root", root)
        self.root = os.path.join(os.path.realpath(root), "")
        self._by_name: dict[str, list[str]] = {}
        for folder, names in walk(root, []):
            for name in names:
                if name.endswith(".py"):
                    self._by_name.setdefault(name, []).append(os.path.join(folder, name))

    def read(self, path: str, quoted: Mapping[int, str | None]) -> list[str]:
        """Return the lines of the file that a dump calls `path`: the most similar path that has the quoted lines."""
        files = [
            file
            for file in self._by_name.get(_reversed_parts(path)[0], ())
            if os.path.realpath(file).startswith(self.root) and not is_stream(file)
        ]
        files.sort(key=lambda file: -shared_start(_reversed_parts(path), _reversed_parts(os.path.abspath(file))))
        problems = []
        for file in files:
            try:
                with tokenize.open(file) as source:
                    lines = [line.rstrip("\n") for line in source]
            except (OSError, SyntaxError, UnicodeError) as error:
                problems.append(IrqueryError(f"cannot be read: {getattr(error, 'strerror', None) or error}", file))
                continue
            stale = [number for number, text in sorted(quoted.items()) if not _has_line(lines, number, text)]
            if not stale:
                return lines
            problems.append(IrqueryError("is not the line that the dump quotes; the file has changed", file, stale[0]))
        raise problems[0] if problems else IrqueryError("is not under the source root", path)


def _has_line(lines: list[str], number: int, text: str | None) -> bool:
    if number < 1:  # Old releases print 0 or -1 for code that has no line.
        return True
    return number <= len(lines) and (not text or lines[number - 1].strip() == text.strip())


Lines = dict[int, str]
"""The text of some lines of one file. It is empty where the dump names a line and does not quote it."""


def _agree(first: Lines, second: Lines) -> bool:
    pairs = ((first[number], second[number]) for number in first.keys() & second.keys())
    return all(one.strip() == other.strip() for one, other in pairs if one and other)


def _merge(lines: Lines, more: Lines) -> None:
    for number, text in more.items():
        lines[number] = lines.get(number) or text


class Quotes:
    """The source lines that the dump quotes. The stages of one compile form a group, as long as they agree."""

    def __init__(self) -> None:
        self.groups: list[dict[str, Lines]] = []
        self._group_of_unit: dict[Hashable, int] = {}

    def add(self, unit: Hashable, stacks: Iterable[Stack]) -> int:
        """Add the lines of one stage, and return the number of its group."""
        quoted: dict[str, Lines] = {}
        for frame in dict.fromkeys(frame for stack in stacks for frame in stack):
            if frame.line > 0:  # Old releases print 0 or -1 for code that has no line.
                _merge(quoted.setdefault(frame.path, {}), {frame.line: frame.text or ""})
        number = self._group_of_unit.get(unit)
        if number is None or not all(_agree(self.groups[number].get(path, {}), quoted[path]) for path in quoted):
            number = self._group_of_unit[unit] = len(self.groups)
            self.groups.append({})
        for path, lines in quoted.items():
            _merge(self.groups[number].setdefault(path, {}), lines)
        return number

    def versions(self, path: str) -> tuple[list[Lines], list[int]]:
        """Return the versions of a file, and the number of each group's version. Groups that agree share one."""
        versions: list[Lines] = []
        numbers = []
        for group in self.groups:
            lines = group.get(path, {})
            agreeing = [number for number, version in enumerate(versions) if _agree(version, lines)]
            if not agreeing:
                agreeing = [len(versions)]
                versions.append({})
            _merge(versions[agreeing[-1]], lines)
            numbers.append(agreeing[-1])
        return versions, numbers


def _whole_file(root: SourceRoot, path: str, versions: list[Lines], notify: Notify) -> list[list[str]]:
    """Return all lines of each version, or none for a version that is not under the root."""
    texts = []
    problems = []
    for quoted in versions:
        try:
            texts.append(root.read(path, quoted))
        except IrqueryError as error:
            texts.append([])
            problems.append(str(error))
    which = " for some compiles" if any(texts) else ""
    for problem in dict.fromkeys(problems):
        notify(Note("warning", f"{problem}, so{which} the page has only the lines that the dump quotes"))
    return texts


def source_files(
    quotes: Quotes,
    places: Mapping[tuple[str, int], int],
    user_paths: Container[str],
    root: SourceRoot | None,
    notify: Notify,
) -> list[dict[str, Any]]:
    """Return a record for each file. `places` has a number for each path and line."""
    places_by_path: dict[str, dict[int, int]] = {}
    for (path, line), place in sorted(places.items()):
        places_by_path.setdefault(path, {})[line] = place
    files = []
    for path, place_of_line in places_by_path.items():
        versions, version_of_group = quotes.versions(path)
        texts = _whole_file(root, path, versions, notify) if root and path in user_paths else [[] for _ in versions]
        records = []
        for quoted, whole in zip(versions, texts, strict=True):
            numbered = enumerate(whole, 1) if whole else sorted(quoted.items())
            lines = [(number, text, place_of_line.get(number)) for number, text in numbered]
            records.append({"isWhole": bool(whole), "lines": lines})
        files.append(
            {
                "path": path,
                "isLibrary": path not in user_paths,
                "places": list(place_of_line.items()),
                "versions": records,
                "versionOfQuotes": version_of_group,
            }
        )
    return files
