"""Turn the bytes of a dump into text, and undo the changes that copying a dump can make."""

from __future__ import annotations

import mmap
import re
from typing import TypeAlias

import stringzilla

Buffer: TypeAlias = bytes | mmap.mmap

HEAD_SIZE = 4096
"""How many bytes at the start of a file are used to tell what kind of file it is."""

BOM = b"\xef\xbb\xbf"
ESCAPE = b"\x1b"

_PIECE_SIZE = 1 << 18
_NO_BREAK_SPACE = b"\xc2\xa0"
_COLOUR_CODE = rb"\x1b(?:\[[0-9;:]*[mK]|\(B)"
_COLOUR_RESET = rb"\x1b\[(?:[0-9;]*;)?(?:0*|39|49)m"
# The start of a line, up to the place where text from the user's program can begin.
_BEFORE_USER_TEXT = rb".*= [^(]*\(|\s*Return\(|.*In file .*\d\)?/"
# Lines that MindSpore never indents.
_TOP_LEVEL_LINE = (
    rb"([ \t]*)(?:# ?(?:IR entry|Total |\[No\.\d|={20}|[12]\. ?(?:This file|You can))"
    rb"|subgraph (?:attr:|flag:|instance: |@)|funcgraph fg_)"
)


def decode(data: bytes) -> str:
    """Turn bytes of a dump into text."""
    return data.decode("utf-8", "replace")


def as_typed(argument: str) -> str:
    """Decode a command-line argument in the same way as a dump. In a C locale, Python leaves it undecoded."""
    return decode(argument.encode("utf-8", "surrogateescape"))


def as_written(data: Buffer) -> Buffer:
    """Return a dump as MindSpore on Linux wrote it. A buffer that needs no change is not copied.

    This removes a byte order mark, other systems' line ends, a terminal's colour codes, a web page's
    no-break spaces, and indentation that was added to every line. Line numbers stay the same.
    """
    if data[: len(BOM)] == BOM:
        data = data[len(BOM) :]
    if _may_need_cleaning(data):
        if data.find(b"\r") >= 0:
            data = _with_unix_line_ends(data[:])
        if is_coloured(data):
            data = without_colours(data[:])
        if stringzilla.find(memoryview(data), _NO_BREAK_SPACE) >= 0:
            data = data[:].replace(_NO_BREAK_SPACE, b" ")
    if indent := added_indent(data[:HEAD_SIZE]):
        data = without_indent(data[:], indent)
    return data


def _may_need_cleaning(data: Buffer) -> bool:
    """A quick test for large files. Each piece is searched while it is in the processor's cache."""
    text = stringzilla.Str(memoryview(data))
    for start in range(0, len(data), _PIECE_SIZE):
        end = start + _PIECE_SIZE
        if data.find(b"\r", start, end) >= 0 or data.find(ESCAPE, start, end) >= 0:
            return True
        if data.find(_NO_BREAK_SPACE[1:], start, end) >= 0 and text.find(_NO_BREAK_SPACE, max(start - 1, 0), end) >= 0:
            return True
    return False


def has_cr_line_ends(head: bytes) -> bool:
    """Whether most lines end with a carriage return alone."""
    return len(re.findall(rb"\r(?!\r?\n|\r?\Z)", head)) > head.count(b"\n")


def _with_unix_line_ends(data: bytes) -> bytes:
    # A file that was converted for Windows twice has two carriage returns on each line.
    data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n")
    if has_cr_line_ends(data[:HEAD_SIZE]):
        return data.replace(b"\r", b"\n")
    return data


def is_coloured(data: Buffer) -> bool:
    """Whether a tool has coloured the text. Colour codes in the program's own strings do not count."""
    position = data.find(ESCAPE)
    if position < 0 or not re.search(_COLOUR_RESET, data):
        return False
    if data.find(ESCAPE + b"[K", position) >= 0:  # grep writes this after each colour.
        return True
    while position >= 0:
        line_start = data.rfind(b"\n", 0, position) + 1
        is_colour = re.match(_COLOUR_CODE, data[position : position + 64])
        if is_colour and not re.match(_BEFORE_USER_TEXT, data[line_start:position][:HEAD_SIZE]):
            return True
        line_end = data.find(b"\n", position)
        if line_end < 0:
            break
        position = data.find(ESCAPE, line_end)
    return False


def without_colours(data: bytes) -> bytes:
    if ESCAPE not in data:
        return data
    return re.sub(_COLOUR_CODE, b"", data)


def added_indent(head: bytes) -> bytes:
    """Return the indentation that was added to every line, as in a Markdown code block."""
    first_line, _, rest = head.lstrip(b"\r\n").partition(b"\n")
    if not rest.lstrip(b"\r\n").startswith((b" ", b"\t")):
        return b""
    # Later lines are tried first, because a copied text often lacks the first line's indentation.
    found = re.search(rb"(?m)^" + _TOP_LEVEL_LINE, rest) or re.match(_TOP_LEVEL_LINE, first_line)
    if found and all(line.startswith(found[1]) for line in rest.split(b"\n") if line.strip()):
        return found[1]
    return b""


def without_indent(data: bytes, indent: bytes) -> bytes:
    return data.removeprefix(indent).replace(b"\n" + indent, b"\n")
