"""Open dump files as modules."""

from __future__ import annotations

import os

from irquery.errors import IrqueryError
from irquery.files.io import has_same_bytes, read_buffer
from irquery.files.module_cache import ModuleCache
from irquery.parser.encoding import Buffer
from irquery.parser.lazy.module import FileModule


def read_module(path: str, cache: ModuleCache | None = None) -> FileModule:
    """Read a file. With a cache, return the earlier module if it is still in use and the file has not changed."""
    data = read_buffer(path)
    if cache is None:
        return FileModule(data, path)
    version = _version(path, data)
    module = cache.find(path, version)
    if module is None:
        module = FileModule(data, path)
        cache.add(path, version, module)
    return module


def _version(path: str, data: Buffer) -> object:
    """Return a value that changes when the file changes."""
    if isinstance(data, bytes):  # Time stamps can miss a quick second write, so compare the content.
        return data
    # The file is mapped into memory. An older mapping shows the new content too, so only the time stamps can tell.
    try:
        status = os.stat(path)
    except OSError as error:
        raise IrqueryError(f"cannot be read: {error.strerror}", path) from None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_copy_of(path: str, module: FileModule) -> bool:
    """Whether a file has the same content as the one that a module was read from."""
    return has_same_bytes(path, module.document.data)
