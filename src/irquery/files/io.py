"""Open a file as bytes, and tell by its first bytes what it is."""

from __future__ import annotations

import mmap
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from typing import BinaryIO, TypeAlias

from irquery.errors import IrqueryError, NotAGraphError

Buffer: TypeAlias = bytes | mmap.mmap

STDIN = "-"
BOM = b"\xef\xbb\xbf"
HEAD_SIZE = 4096
_NO_BREAK = b"\xc2\xa0"

# A larger file is mapped, so it takes no memory of our own. A smaller one is read, so nothing
# that happens to the file afterwards can touch the nodes that came from it.
_MAP_FROM = 32 << 20

_FOREIGN = (
    (
        (b"\xff\xfe", b"\xfe\xff", b"#\0", b"\0#"),
        "is UTF-16 text, and dumps are UTF-8; convert it, or copy the original",
    ),
    ((b"version https://git-lfs",), "is a Git LFS pointer, not the file itself; run `git lfs pull`"),
    (
        (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!"),
        "is a compressed archive; unpack it first",
    ),
)
_FIRST_LINE = (
    rb"\s*(?:# ?IR entry|# \[No\.\d|# 1\. ?This file shows|# ?={20,}\s+# (?:The following|Graph cycle)"
    rb"|switch_(?:layer_)?input: |indirect: |subgraph (?:attr:|flag:|instance: |@)|funcgraph fg_)"
)
_OPENINGS = (b"# IR entry", b"#IR entry", b"# [No.1]", b"# 1.This file shows", b"# " + b"=" * 200)


def decode(data: bytes) -> str:
    """Turn bytes of a dump into text."""
    return data.decode("utf-8", "replace")


def as_typed(argument: str) -> str:
    """Return an argument as a dump's text would have it. A C locale leaves its bytes undecoded."""
    return decode(argument.encode("utf-8", "surrogateescape"))


def refuse_foreign(head: bytes, file: str) -> None:
    """Raise an error that names the cause if a file that starts so is not text of ours."""
    for starts, cause in _FOREIGN:
        if head.startswith(starts):
            raise IrqueryError(cause, file)
    if head[257:262] == b"ustar" and b"\0" in head:
        raise IrqueryError("is a tar archive; unpack it first", file)
    if re.search(rb"[\x00-\x06]", head) and not starts_as_graph(head):
        raise NotAGraphError("is a binary file (such as .mindir or .pb), not a text dump", file)


def starts_as_graph(head: bytes) -> bool:
    """Whether a file starts as MindSpore starts a graph file."""
    return re.match(_FIRST_LINE, head.removeprefix(BOM)) is not None


def is_bare_opening(head: bytes) -> bool:
    """Whether a file holds no more than the first bytes of a graph file."""
    first, _, rest = head.removeprefix(BOM).partition(b"\n")
    return any(opening.startswith(first.rstrip()) for opening in _OPENINGS) and b"# The following".startswith(rest)


def is_stream(path: str) -> bool:
    """Whether a path can be read only once."""
    try:
        return path == STDIN or not stat.S_ISREG(os.stat(path).st_mode)
    except OSError:
        return False


@cache
def _drain(path: str, identity: object) -> bytes:
    if path == STDIN:
        return sys.stdin.buffer.read()
    with open(path, "rb") as file:
        return file.read()


@contextmanager
def open_source(path: str) -> Iterator[BinaryIO]:
    """Open a file, a pipe or `-`. A pipe is kept, so that it can be asked more than one question."""
    try:
        if path == STDIN and sys.stdin is None:
            raise IrqueryError("standard input is closed")
        if is_stream(path):
            yield BytesIO(_drain(path, sys.stdin if path == STDIN else os.stat(path)[:3]))
        else:
            with open(path, "rb", buffering=0) as file:
                yield file
    except OSError as error:
        raise IrqueryError(f"cannot be read: {error.strerror or error}", path) from None


def read_head(path: str) -> bytes:
    with open_source(path) as file:
        return file.read(HEAD_SIZE)


def read_buffer(path: str) -> Buffer:
    """Return a whole file as MindSpore on Linux would have written it."""
    with open_source(path) as file:
        if isinstance(file, BytesIO) or os.fstat(file.fileno()).st_size < _MAP_FROM:
            return as_written(file.read())
        return as_written(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def as_written(data: Buffer) -> Buffer:
    """Undo a UTF-8 mark, Windows line ends and a web page's no-break spaces. A clean buffer is not copied."""
    # One byte is found many times faster than two.
    if data[:3] == BOM or data.find(b"\r") >= 0 or (data.find(_NO_BREAK[1:]) >= 0 and data.find(_NO_BREAK) >= 0):
        return data[:].removeprefix(BOM).replace(b"\r\n", b"\n").replace(_NO_BREAK, b" ")
    return data
