"""Read an error log, a traceback or an exception's text: the message and the call stack."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from irquery.model.locations import Frame, Stack, find_user_frame
from irquery.parser.transformers.record import RECORD, FrameLine
from irquery.queries.explain.messages import is_about_internals, is_cause_section, is_from_inference

_EXCEPTION = r"(?:E +)?(?:[A-Za-z_][\w.]*)?(?:Error|Exception):(?: .*)?"
_RULE = r"-{20,}"
_SECTION = _RULE + r"|The function call stack"
_TRACEBACK = "Traceback (most recent call last)"
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
_LOG_LINE = r"\[(?:WARNING|ERROR|CRITICAL|INFO)\] "
_ENDS_MESSAGE = rf"{_SECTION}|# ?\d* *In file |{_LOG_LINE}|Traceback \(most|At:$"
_BACK_END_HEADING = r"(?:- )?The [Ff]unction [Cc]all [Ss]tack:(?: \(For framework developers\))?"


class Log(NamedTuple):
    """The last error in a text.

    `frames` are MindSpore's, and `traceback` is Python's. `named_file` is the analyze_fail file that the log
    points to. `excerpt` is a parser error's own. `is_front_end` says that the error came before there was a
    whole graph, and `is_inference` that it came from inferring a shape or a type.
    """

    message: str | None
    frames: Stack
    named_file: str | None
    excerpt: tuple[str, ...]
    traceback: Stack = ()
    is_front_end: bool = False
    is_inference: bool = False
    has_sections: bool = False


def _titles(lines: list[str]) -> dict[int, str]:
    """Return the title of each section, by the index of its line. A title stands between two rules."""
    return {
        index: lines[index][2:].partition(":")[0]
        for index in range(1, len(lines) - 1)
        if lines[index].startswith("- ") and re.match(_RULE, lines[index - 1]) and re.match(_RULE, lines[index + 1])
    }


def _exception_starts(lines: list[str]) -> list[int]:
    """Return the first line of each exception, but not of those that a section such as Ascend's only quotes."""
    titles = _titles(lines)
    places = list(titles)
    starts = []
    for index, line in enumerate(lines):
        if not re.fullmatch(_EXCEPTION, line):
            continue
        position = bisect(places, index)
        if position > 0 and is_cause_section(titles[places[position - 1]]):
            if position < len(places):
                # The title of the next error's own first section would follow it at once.
                is_quoted = not is_cause_section(titles[places[position]]) or not line.rstrip().endswith(":")
            else:
                is_quoted = not any(each.startswith(_TRACEBACK) for each in lines[places[-1] : index])
            if is_quoted:
                continue
        starts.append(index)
    return starts


def _last_error(lines: list[str]) -> list[str]:
    """Drop an earlier error with its sections, so that its call stack is not taken for that of the last error."""
    starts = _exception_starts(lines)
    if len(starts) < 2:
        return lines
    between = lines[starts[-2] : starts[-1]]
    if not _titles(between) or any(line.startswith(_CHAINED) for line in between):
        return lines
    tracebacks = [index for index, line in enumerate(between) if line.startswith(_TRACEBACK)]
    return lines[starts[-2] + tracebacks[-1] :] if tracebacks else lines[starts[-1] :]


def _causes(lines: list[str], has_text: bool) -> Iterator[str]:
    """Yield each section that tells the cause, with its title. `has_text` says that the message has its own text."""
    for index, title in _titles(lines).items():
        if is_cause_section(title) and not (has_text and is_about_internals(lines[index])):
            body = list(takewhile(lambda line: not re.match(f"{_RULE}|{_LOG_LINE}", line), lines[index + 2 :]))
            yield f"{title}: " + "\n".join(line for line in body if line.strip())


def _message(lines: list[str], start: int, starts_with_message: bool) -> str | None:
    """Return the text of the exception that begins at `start`, and the sections that tell its cause."""
    rest = lines[start:]
    kept = list(takewhile(lambda line: not re.match(_ENDS_MESSAGE, line), rest))
    message = "\n".join(kept).strip()
    # A message can hold empty lines. In a log, unless a section closes it, what follows one may be other output.
    is_closed = any(re.match(_SECTION, line) for line in rest[len(kept) :][:1])
    if not is_closed and not starts_with_message:
        message = re.split(r"\n\s*\n", message)[0]
    has_text = re.fullmatch(r"(?:[\w.]+:)?", message) is None
    separator = "\n" if has_text else " "
    return (message + separator + "\n".join(_causes(rest, has_text))).strip() or None


def _traceback(lines: list[str]) -> list[tuple[Frame, str]]:
    """Return the frames of the last Python traceback in these lines, each with the name of its function."""
    frames: list[tuple[Frame, str]] = []
    for line, after in zip(lines, [*lines[1:], ""], strict=False):
        if _TRACEBACK in line or re.fullmatch(_EXCEPTION, line):
            frames = []
        elif found := re.fullmatch(r' +File "(.+)", line (\d{1,9})(?:, in (.*))?', line):
            text = after if after.startswith("    ") else None
            frames.append((Frame(found[1], int(found[2]), text), found[3] or ""))
    return frames


def _with_excerpt(frame: Frame, after: list[str]) -> Frame:
    """Add the source line and the caret that follow a frame's own line."""
    if frame.text is not None or not after or re.match(r"# |-{20,}| \(See file|\s*$", after[0]):
        return frame
    # A parser error quotes its function from the `def` on. The frame's own line is the one above the mark.
    quoted = list(takewhile(lambda line: not re.match(r"(?:# .*)?In file |-{20,}", line), after))
    for text, mark in pairwise(quoted):
        if "~<-------------HERE" in mark:
            return frame._replace(text=text)
    caret = re.fullmatch(r"(\s*)\^~*\s*", after[1]) if after[1:] else None
    column = len(caret[1]) if caret and frame.column is None else frame.column
    return frame._replace(text=after[0], column=column)


def _frames(lines: list[str]) -> Stack:
    """Return the last stack in the log, outermost frame first.

    A fused or gradient kernel has several: the first that reaches the user's code is taken.
    """
    stacks: list[list[Frame]] = [[]]
    last_number, is_back_end, is_new = -1, False, False
    for index, line in enumerate(lines):
        if re.match(r"(?:- )?The (?:[Ff]unction [Cc]all [Ss]tack|Traceback of Net)", line):
            is_new, is_back_end = True, re.fullmatch(_BACK_END_HEADING, line.strip()) is not None
        if re.search(r"Corresponding (?:code|forward node) candidate|^[# ]*- In file ", line):
            stacks.append([])
        start = re.search(r"(?:# *(?:- |(\d+) +(?:# \d+ +)*)?|^ *(?:- )?)In file ", line)
        note = RECORD.find("annotation", "# " + line[start.end() - 8 :].rstrip()) if start else None
        if start and type(note) is FrameLine:
            number = int(start[1][:9]) if start[1] else None
            if is_new or (number is not None and number <= last_number):
                stacks = [[]]
            frame = _with_excerpt(note.frame, lines[index + 1 : index + 300])
            # The back end lists its frames without numbers, innermost first.
            stacks[-1].insert(0 if is_back_end and number is None else len(stacks[-1]), frame)
            last_number, is_new = -1 if number is None else number, False
    return tuple(
        max(
            stacks,
            key=lambda stack: (
                any(not frame.is_library for frame in stack),
                find_user_frame(stack) is not None,
                bool(stack),
            ),
        )
    )


def read_log(text: str, starts_with_message: bool = False) -> Log:
    text = re.sub(r"\x1b\[[\d;]*m", "", text)  # A log saved from a terminal or a notebook has colours.
    if re.search(r"(?m)^E +\w*(?:Error|Exception): ", text):  # pytest puts `E` before each line.
        indent = re.findall(r"(?m)^E +(?=\w*(?:Error|Exception): )", text)[-1]
        text = re.sub(rf"(?m)^(?:{indent}|E *$)", "", text)
    lines = _last_error(re.split(r"\r?\n", text))
    text = "\n".join(lines)
    named = re.findall(r"See file '([^'\n]+)'", text)
    here = [index for index, line in enumerate(lines) if "~<-------------HERE" in line]
    excerpt = tuple(lines[max(0, here[-1] - 1) : here[-1] + 1]) if here else ()
    # 1.3 may log only the functions that it was evaluating.
    frames = _frames(lines) or _frames([re.sub(r"^ +#(\d+) graph:.*\](?=In file )", r"# \1 ", line) for line in lines])
    titles = _titles(lines)
    caught = [index + 2 for index, line in enumerate(lines) if line.startswith("- Caught exception:")]
    starts = _exception_starts(lines) or caught or ([0] if starts_with_message else [])
    message = _message(lines, starts[-1], starts_with_message) if starts else None
    traceback = _traceback(lines[: starts[-1]]) if starts else []
    is_compiling = any(frame.is_library and function == "compile" for frame, function in traceback)
    is_back_end = any(map(is_cause_section, titles.values())) or re.search(_BACK_END_HEADING + r"\s*\n", text)
    return Log(
        message,
        frames,
        named[-1] if named else None,
        excerpt,
        traceback=tuple(frame for frame, _ in traceback),
        is_front_end=bool(named or (not is_back_end and (is_compiling or re.search(r"# \d+ +In file ", text)))),
        is_inference=is_from_inference(text),
        has_sections=bool(titles),
    )
