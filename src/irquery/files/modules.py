"""Open dump files as modules."""

from __future__ import annotations

from irquery.files.io import read_buffer
from irquery.parser.lazy.module import FileModule


def read_module(path: str) -> FileModule:
    return FileModule(read_buffer(path), path)
