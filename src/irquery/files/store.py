"""Bytes that are kept from one run to the next. The store only saves time, so none of its failures is an error."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import diskcache
from xxhash import xxh3_128_digest

MOST_BYTES = 256 << 20
"""The limit on its size. Beyond it, the entries that were not used for longest are removed."""

_DATABASE = "cache.db"
_CHECKSUM_SIZE = 16
_SECONDS_TO_WAIT = 1
_SETTINGS = {
    "eviction_policy": "least-recently-used",
    "disk_min_file_size": 1 << 30,  # Keep all values in the database, where a write happens whole or not at all.
    "sqlite_mmap_size": 0,  # A mapped file that is cut short would end the process.
    "sqlite_synchronous": 0,  # After a power cut, the checksums reject what was not written.
}


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """diskcache would unpickle a value that is marked as a pickle, and so run the code in it."""

    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> object:
        return value


class Store:
    """`cache_folder` may hold other things too. The store makes a folder in it that only its owner can open."""

    def __init__(self, cache_folder: str) -> None:
        self._folder = Path(cache_folder, "traces")

    def read(self, key: str) -> bytes | None:
        """Return None if the entry is missing or damaged."""
        with suppress(Exception), self._opened() as cache:
            value = cache.get(key, b"")
            checksum, packed = value[:_CHECKSUM_SIZE], value[_CHECKSUM_SIZE:]
            if checksum == _checksum(key, packed):
                return zlib.decompress(packed)
        return None

    def write(self, key: str, data: bytes) -> None:
        packed = zlib.compress(data, 1)
        with suppress(Exception), self._opened() as cache:
            cache.set(key, _checksum(key, packed) + packed)
            cache.cull()

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        """A damaged database can raise any exception. It is removed, so that the next write starts a new one."""
        self._make_private_folder()
        with suppress(FileExistsError):  # SQLite gives its other files the same permissions.
            (self._folder / _DATABASE).touch(0o600, exist_ok=False)
        try:
            with diskcache.Cache(
                self._folder, _SECONDS_TO_WAIT, _BytesOnly, size_limit=MOST_BYTES, **_SETTINGS
            ) as cache:
                yield cache
        except diskcache.Timeout:  # Another process is writing.
            raise
        except Exception:
            for file in self._folder.glob(f"{_DATABASE}*"):
                file.unlink()
            raise

    def _make_private_folder(self) -> None:
        """The entries quote the user's source. And another user who could write them could change an answer."""
        self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._folder.mkdir(0o700, exist_ok=True)
        if os.name == "posix":
            status = self._folder.stat()
            if status.st_uid != os.geteuid():
                raise PermissionError(f"{self._folder} belongs to another user")
            self._folder.chmod(status.st_mode & 0o700)


def _checksum(key: str, packed: bytes) -> bytes:
    return xxh3_128_digest(key.encode() + packed)
