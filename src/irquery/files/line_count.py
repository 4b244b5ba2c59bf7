"""Count the lines that hold a text, as `grep ... | wc -l` does. Nothing is parsed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import BinaryIO, NamedTuple

import stringzilla

from irquery.errors import IrqueryError, NotAGraphError
from irquery.files.io import open_source
from irquery.parser import truncation
from irquery.parser.detect import refuse_foreign
from irquery.parser.encoding import BOM, HEAD_SIZE, as_typed, decode

_CHUNK = 1 << 18  # Small enough to stay in the processor's cache between reading and searching.
_FEW_HITS = 64


class Text(NamedTuple):
    """What to look for. `regex` is None for literal text, or `basic` or `extended`."""

    text: str
    regex: str | None = None
    ignore_case: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether a search for the exact bytes is enough."""
        is_literal = not self.regex or not any(mark in self.text for mark in "\\.*[^$+?(){|")
        return is_literal and not self.ignore_case and self.text != "" and "\n" not in self.text


def _count_plain(needle: bytes, lines: memoryview) -> int:
    """Count the lines that hold some bytes. A line with several hits counts once."""
    hits: int = stringzilla.count(lines, needle)
    if hits <= 1:
        return hits
    if hits > _FEW_HITS:  # `.*` skips the rest of the line, and the empty group avoids a copy of each match.
        return len(re.findall(re.escape(needle) + b"().*", lines))
    count = position = 0
    while (position := stringzilla.find(lines, needle, position)) >= 0:
        count += 1
        if (position := stringzilla.find(lines, b"\n", position)) < 0:
            break
    return count


@lru_cache(maxsize=4)
def line_counter(wanted: Text) -> Callable[[memoryview], int]:
    if wanted.is_plain:
        return partial(_count_plain, wanted.text.encode("utf-8", "surrogateescape"))

    from irquery.files.grep_syntax import compile_grep

    search = compile_grep(as_typed(wanted.text), wanted.regex, wanted.ignore_case).search

    def count(chunk: memoryview) -> int:
        lines = Counter(bytes(chunk).removesuffix(b"\n").split(b"\n"))  # Most lines of a dump are repeats.
        return sum(times for line, times in lines.items() if search(decode(line.removesuffix(b"\r"))))

    return count


def _whole_lines(file: BinaryIO) -> Iterator[memoryview]:
    """Yield a file in chunks of whole lines. The next chunk overwrites the one before it."""
    buffer, held = bytearray(_CHUNK), 0
    while size := file.readinto(memoryview(buffer)[held:]):  # type: ignore[attr-defined]
        held += size
        if end := buffer.rfind(b"\n", 0, held) + 1:
            yield memoryview(buffer)[:end]
            buffer[: held - end] = buffer[end:held]
            held -= end
        elif held == len(buffer):
            buffer = buffer + bytes(held)
    if held:
        yield memoryview(buffer)[:held]


def holds(path: str, wanted: Sequence[str] | re.Pattern[bytes]) -> bool:
    """Whether a file holds one of some texts that end alike, or a pattern. It is read only up to the first hit."""
    with open_source(path) as file:
        if isinstance(wanted, re.Pattern):
            return any(map(wanted.search, _whole_lines(file)))
        needles = [text.encode("utf-8", "surrogateescape") for text in wanted]
        # The texts differ only in their first letter, so one search rules most chunks out.
        chunks = (chunk for chunk in _whole_lines(file) if stringzilla.contains(chunk, needles[0][1:] or needles[0]))
        return any(stringzilla.contains(chunk, needle) for chunk in chunks for needle in needles)


def _count_graph_headings(chunk: memoryview) -> int:
    count: int = stringzilla.count(chunk, truncation.IR_HEADING)
    at_start = truncation.IR_HEADING.removeprefix(b"\n")  # The first line of a chunk has no line break before it.
    if chunk[: len(at_start)] == at_start:
        count += 1
    return count


def count_lines(wanted: Text, path: str) -> tuple[int, IrqueryError | None]:
    """Return how many lines of a file hold the text, and an error if the file is cut off."""
    with open_source(path) as file:
        head = file.read(HEAD_SIZE)
        if not head:
            if path.endswith((".ir", ".dat")):
                raise IrqueryError("is empty")
            raise NotAGraphError("is empty")
        refuse_foreign(head, path)
        stated = truncation.stated_graphs(head) if truncation.has_header(head) else None
        file.seek(len(BOM) if head.startswith(BOM) else 0)
        count_in, count, graphs = line_counter(wanted), 0, 0
        for chunk in _whole_lines(file):
            count += count_in(chunk)
            if stated and graphs < stated:
                graphs += _count_graph_headings(chunk)
        tail_size = min(file.tell(), truncation.tail_size(head))
        file.seek(file.tell() - tail_size)
        if truncation.ends_early(head, file.read(tail_size)) or graphs < (stated or 0):
            file.seek(0)
            line = sum(line_counter(Text(""))(chunk) for chunk in _whole_lines(file))
            return count, IrqueryError(truncation.truncation_message("early"), path, line)
    return count, None
