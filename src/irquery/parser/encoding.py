"""Turn the bytes of a dump into text."""

from __future__ import annotations

import mmap
from typing import TypeAlias

Buffer: TypeAlias = bytes | mmap.mmap


BOM = b"\xef\xbb\xbf"


_NO_BREAK = b"\xc2\xa0"


def decode(data: bytes) -> str:
    """Turn bytes of a dump into text."""
    return data.decode("utf-8", "replace")


def as_typed(argument: str) -> str:
    """Return an argument as a dump's text would have it. A C locale leaves its bytes undecoded."""
    return decode(argument.encode("utf-8", "surrogateescape"))


def as_written(data: Buffer) -> Buffer:
    """Undo a UTF-8 mark, Windows line ends and a web page's no-break spaces. A clean buffer is not copied."""
    # One byte is found many times faster than two.
    if data[:3] == BOM or data.find(b"\r") >= 0 or (data.find(_NO_BREAK[1:]) >= 0 and data.find(_NO_BREAK) >= 0):
        return data[:].removeprefix(BOM).replace(b"\r\n", b"\n").replace(_NO_BREAK, b" ")
    return data
