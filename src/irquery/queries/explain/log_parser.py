"""Read an error log, a traceback or an exception's text: the message and the call stack."""

from __future__ import annotations

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from irquery.model.locations import Frame, Stack, find_user_frame
from irquery.parser.transformers.record import RECORD, FrameLine

_EXCEPTION = r"(?:E +)?((?:[A-Za-z_][\w.]*)?(?:Error|Exception)): (.*)"
_SECTION = r"-{20,}|The function call stack"
_ENDS_MESSAGE = _SECTION + r"|# ?\d* *In file |\[(?:WARNING|ERROR|CRITICAL|INFO)\] |Traceback \(most"
_BACK_END_HEADING = r"(?:- )?The [Ff]unction [Cc]all [Ss]tack:"


class Log(NamedTuple):
    """`named_file` is the analyze_fail file that the log points to. `excerpt` is a parser error's own."""

    message: str | None
    frames: Stack
    named_file: str | None
    excerpt: tuple[str, ...]


def _message(lines: list[str], starts_with_message: bool) -> str | None:
    """Return the last exception's text, up to the sections that MindSpore appends to it."""
    starts = [index for index, line in enumerate(lines) if re.fullmatch(_EXCEPTION, line)]
    caught = [index + 2 for index, line in enumerate(lines) if line.startswith("- Caught exception:")]
    if not (starts or caught or starts_with_message):
        return None
    rest = lines[(starts or caught or [0])[-1] :]
    kept = list(takewhile(lambda line: not re.match(_ENDS_MESSAGE, line), rest))
    message = "\n".join(kept).strip()
    # A message can hold empty lines. In a log, unless a section closes it, what follows one may be other output.
    is_closed = any(re.match(_SECTION, line) for line in rest[len(kept) :][:1])
    return (message if is_closed or starts_with_message else re.split(r"\n\s*\n", message)[0]) or None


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
    lines = text.split("\n")
    named = re.findall(r"See file '([^'\n]+)'", text)
    here = [index for index, line in enumerate(lines) if "~<-------------HERE" in line]
    excerpt = tuple(lines[max(0, here[-1] - 1) : here[-1] + 1]) if here else ()
    # 1.3 may log only the functions that it was evaluating.
    frames = _frames(lines) or _frames([re.sub(r"^ +#(\d+) graph:.*\](?=In file )", r"# \1 ", line) for line in lines])
    return Log(_message(lines, starts_with_message), frames, named[-1] if named else None, excerpt)
