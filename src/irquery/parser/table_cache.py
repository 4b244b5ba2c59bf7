"""Keep a grammar's parse tables on disk, because building them takes much longer than loading them.

A cache file is a checksum followed by the tables. The checksum covers the tables and everything that
they were built from. So one comparison rejects both a damaged file and an outdated one.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from zlib import crc32

# The tables are a pickle, so they are kept beside the byte code, which is trusted in the same way.
# In the shared temp folder, another user of the machine could replace them.
FOLDER = os.path.join(os.path.dirname(__file__), "__pycache__")

_CHECKSUM_SIZE = 4


def _path(name: str) -> str:
    return os.path.join(FOLDER, f"{name}.{sys.implementation.cache_tag}.tables")


def _checksum(sources: bytes, tables: bytes) -> bytes:
    return crc32(tables, crc32(sources)).to_bytes(_CHECKSUM_SIZE, "big")


def read(name: str, sources: bytes) -> bytes | None:
    """Return the saved tables, or None if they are missing, damaged or built from other `sources`."""
    try:
        with open(_path(name), "rb") as file:
            checksum = file.read(_CHECKSUM_SIZE)
            tables = file.read()
    except OSError:
        return None
    return tables if checksum == _checksum(sources, tables) else None


def write(name: str, sources: bytes, tables: bytes) -> None:
    """Save the tables in one step, so that another process never reads half of a file."""
    temporary = f"{_path(name)}.{os.urandom(8).hex()}"
    try:
        os.makedirs(FOLDER, exist_ok=True)
        with open(temporary, "xb") as file:
            file.write(_checksum(sources, tables) + tables)
        os.replace(temporary, _path(name))
    except OSError:  # In a read-only install, the tables are built on each start.
        with suppress(OSError):
            os.remove(temporary)
