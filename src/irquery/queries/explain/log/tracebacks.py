"""The frames of a traceback, as Python, IPython and pytest print them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irquery.model.locations import Frame

START = "Traceback (most recent call last)"
CHAIN_LINKS = {"During handling of the above exception": "context", "The above exception was the direct cause": "cause"}

_PYTHON_FRAME = re.compile(r' +File "(.+)", line (\d{1,9})(?:,? in (.*))?')
_IPYTHON_FRAME = re.compile(
    r"(?:Cell|Input) In ?(\[\d+\]).*|File (\S.*?):\d+(?:, in (?:\w+\.)?(\w+).*)?|(\S+) in (<?\w+>?).*"
)
_IPYTHON_ARROW = re.compile(r"-*> *(\d{1,9})(?: (.*))?")
_PYTEST_FRAME = re.compile(r"(\S+\.py):(\d{1,9}):(?: in (\S+)| \w+| ?)")


class Call(NamedTuple):
    frame: Frame
    function: str


def calls_in(lines: Sequence[str]) -> list[Call]:
    calls = []
    heading = None
    for line, after in zip(lines, [*lines[1:], ""], strict=False):
        if found := _PYTHON_FRAME.fullmatch(line):
            text = after if after.startswith("    ") else None
            calls.append(Call(Frame(found[1], int(found[2]), text), found[3] or ""))
        elif heading and (arrow := _IPYTHON_ARROW.fullmatch(line)):
            cell, path, function, old_path, old_function = heading.groups()
            frame = Frame(f"In{cell}" if cell else path or old_path, int(arrow[1]), arrow[2])
            calls.append(Call(frame, function or old_function or ""))
            heading = None
        else:
            heading = _IPYTHON_FRAME.fullmatch(line) or heading
    return calls


def is_of_pytest(lines: Sequence[str]) -> bool:
    return any(re.match(r"E {2,}[A-Za-z_]", line) for line in lines)


def without_pytest_layout(lines: Sequence[str]) -> list[str]:
    """Write each failure that pytest reports as Python would. What the test printed comes before its traceback."""
    blocks: list[list[str]] = [[]]
    for line in lines:
        if re.fullmatch(r"_{3,} .+ _{3,}|={3,} .+ ={3,}", line):
            blocks.append([])
        else:
            blocks[-1].append(line)
    return [line for block in blocks for line in _plain_block(block)]


def _plain_block(block: list[str]) -> Iterator[str]:
    errors = [index for index, line in enumerate(block) if re.match(r"E(?: |$)", line)]
    if not errors:
        yield from block
        return
    captured = (index for index in range(errors[-1], len(block)) if re.match(r"-+ Captured ", block[index]))
    end = next(captured, len(block))
    yield from block[end:]
    start = 0
    for index in range(end + 1):
        if index == end or block[index].startswith(tuple(CHAIN_LINKS)):
            yield from _plain_traceback(block[start:index])
            yield from block[index : min(index + 1, end)]
            start = index + 1


def _plain_traceback(lines: list[str]) -> Iterator[str]:
    """The long layout marks a source line with `>`, and then gives its place. The short one gives the place first."""
    yield f"{START}:"
    source = None
    for line, after in zip(lines, [*lines[1:], ""], strict=False):
        if line.startswith(">"):
            source = line[1:]
        elif found := _PYTEST_FRAME.fullmatch(line):
            yield f'  File "{found[1]}", line {found[2]}, in {found[3] or ""}'
            if text := (after if found[3] else source):
                yield f"    {text.strip()}"
            source = None
        elif _PYTHON_FRAME.fullmatch(line):
            yield from (line, after)
    message = [line[1:] for line in lines if re.match(r"E(?: |$)", line)]
    indent = len(message[0]) - len(message[0].lstrip()) if message else 0
    if message and message[0].lstrip().startswith("assert "):
        message[0] = " " * indent + f"AssertionError: {message[0].lstrip()}"
    yield from (line[indent:] for line in message)
