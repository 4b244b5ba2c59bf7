"""Read a file, a pipe or standard input: as bytes, as text or as a table."""

from __future__ import annotations

import mmap
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from typing import BinaryIO

from irquery.errors import IrqueryError
from irquery.parser.encoding import HEAD_SIZE, Buffer, as_written, decode

STDIN = "-"

# A file of this size or more is mapped into memory, which costs little. A smaller file is copied,
# so that a later change to the file cannot affect the nodes that came from it.
_MAP_FROM = 32 << 20


def is_stream(path: str) -> bool:
    """Whether a path can be read only once."""
    try:
        return path == STDIN or is_in_memory(path) or not stat.S_ISREG(os.stat(path).st_mode)
    except OSError:
        return False


def is_open_as(path: str, descriptor: int) -> bool:
    """Whether a path names the file behind a descriptor, as the shell opens it for `> FILE`."""
    try:
        return os.path.samestat(os.stat(path), os.fstat(descriptor))
    except OSError:
        return False


class _PipePath(str):
    """The path of a named pipe, which holds the bytes of its first reading."""

    content: bytes | None = None


def in_memory(name: str, content: bytes) -> str:
    """Return a path that reads as some bytes, like a pipe that has been read."""
    path = _PipePath(name)
    path.content = content
    return path


def is_in_memory(path: str) -> bool:
    return isinstance(path, _PipePath) and path.content is not None


def read_once(path: str) -> str:
    """Return an equal path. If it names a pipe, all reads through the returned path share one reading of the pipe."""
    if path != STDIN and not isinstance(path, _PipePath) and is_stream(path) and not os.path.isdir(path):
        return _PipePath(path)
    return path


def _read_all(path: str) -> bytes:
    if path == STDIN:
        return sys.stdin.buffer.read()
    with open(path, "rb") as file:
        return file.read()


@cache
def _read_unnamed(path: str, identity: object) -> bytes:
    """Read a stream that never gets new content. `identity` tells it from a later stream with the same path."""
    return _read_all(path)


def _read_stream(path: str) -> bytes:
    if path == STDIN:
        return _read_unnamed(path, sys.stdin)
    if isinstance(path, _PipePath) and path.content is not None:
        return path.content
    if not os.path.exists(os.path.realpath(path)):  # Such as /dev/fd/63, from a shell's <(command).
        return _read_unnamed(path, os.stat(path)[:3])
    content = _read_all(path)
    if isinstance(path, _PipePath):
        path.content = content
    return content


@contextmanager
def open_source(path: str) -> Iterator[BinaryIO]:
    """Open a file, a pipe or `-`. Each call reads a named pipe anew, unless the path is from `read_once`."""
    try:
        if path == STDIN and sys.stdin is None:
            raise IrqueryError("standard input is closed")
        if is_stream(path):
            yield BytesIO(_read_stream(path))
        else:
            with open(path, "rb", buffering=0) as file:
                yield file
    except OSError as error:
        raise IrqueryError(f"cannot be read: {error.strerror or error}", path) from None


def read_head(path: str, size: int = HEAD_SIZE) -> bytes:
    with open_source(path) as file:
        return file.read(size)


def read_buffer(path: str) -> Buffer:
    """Return a whole file as MindSpore on Linux would have written it."""
    with open_source(path) as file:
        if isinstance(file, BytesIO) or os.fstat(file.fileno()).st_size < _MAP_FROM:
            return as_written(file.read())
        return as_written(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def modified_at(path: str | None) -> float:
    """Return when a file was last written, or 0 for what is no file."""
    return os.path.getmtime(path) if path and os.path.isfile(path) else 0


def read_text(path: str) -> str:
    return decode(read_buffer(path)[:])


_CHUNK = 1 << 18


def has_same_bytes(path: str, data: Buffer) -> bool:
    """Whether a file holds exactly these bytes."""
    chunk, offset = bytearray(min(_CHUNK, len(data) + 1)), 0
    try:
        with open_source(path) as file, memoryview(data) as view:
            while size := file.readinto(chunk):  # type: ignore[attr-defined]
                if not chunk.startswith(view[offset : offset + size]):  # Unlike `==`, this copies nothing.
                    return False
                offset += size
    except IrqueryError:
        return False
    return offset == len(data)
