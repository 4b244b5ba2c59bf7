"""Open dump files as modules. Such a module knows no other file."""

from __future__ import annotations

import gc
import os
import re
from collections.abc import Hashable, Sequence
from typing import Any

from irquery.errors import IrqueryError
from irquery.files.io import has_same_bytes, in_memory, read_buffer, read_head
from irquery.files.runs import LONG_HEAD_SIZE
from irquery.model.graph import Graph, Module
from irquery.parser import shortcuts, syntax
from irquery.parser.detect import starts_as_graph
from irquery.parser.encoding import as_written
from irquery.parser.lazy.module import parse_module
from irquery.parser.saved import saved_header

_BYTES_BETWEEN_COLLECTIONS = 32 << 20


class Garbage:
    """Nodes and graphs refer to each other, so only Python's collector frees the files that were read earlier."""

    def __init__(self, limit: int | None = None) -> None:
        self._limit = _BYTES_BETWEEN_COLLECTIONS if limit is None else limit
        self.size = 0
        """The bytes of the files that were read since the last collection."""

    def collect_if_large(self) -> None:
        if self.size > self._limit:
            gc.collect()
            self.size = 0


class ModuleReader:
    """Reads the files of one dump. It pickles, so that other processes can use it."""

    def __init__(self, user_code: Sequence[str] = ()) -> None:
        self.user_code = user_code

    def read(self, path: str) -> Module:
        return parse_module(read_buffer(path), path, self.user_code)

    def release(self, module: Module) -> None:
        """Free the memory of a module that the caller has finished with."""
        shortcuts.release(module)

    def role(self, path: str) -> Hashable:
        """Return all that a module depends on beside its own bytes, such as the other files that give its lines."""
        return None


def is_copy_of(path: str, module: Module) -> bool:
    """Whether a file has the same content as the one that a module was read from."""
    return has_same_bytes(path, shortcuts.content_of(module))


def path_of(module: Module) -> str:
    """Return a path from which a module can be read again: its file if that is unchanged, or else its text."""
    if os.path.isfile(module.file) and is_copy_of(module.file, module):
        return module.file
    return in_memory(module.file, bytes(shortcuts.content_of(module)))


def read_saved_header(path: str) -> dict[str, Any]:
    """Return what irquery added to the header of a file that it saved."""
    try:
        is_saved = re.search(syntax.CANONICAL_MARK, read_head(path))
        return saved_header(ModuleReader().read(path)) if is_saved else {}
    except IrqueryError:  # The query that reads the file says why.
        return {}


def read_entry(path: str) -> Graph | None:
    """Return the start of a file's entry graph. A file that cannot be read is reported by the query that lists it."""
    try:
        head = read_head(path, LONG_HEAD_SIZE)
        entry = parse_module(as_written(head), path).entry
        if entry is None and len(head) == LONG_HEAD_SIZE:
            return ModuleReader().read(path).entry
    except IrqueryError:
        return None
    return entry


def is_graph_file(path: str) -> bool:
    return starts_as_graph(as_written(read_head(path))[:])
