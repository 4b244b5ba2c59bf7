"""Open dump files as modules."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial

from irquery.errors import IrqueryError
from irquery.files.front_ends import find_front_end_beside, find_front_ends
from irquery.files.io import has_same_bytes, read_buffer
from irquery.files.module_cache import ModuleCache
from irquery.model.stage import Stage
from irquery.parser.encoding import Buffer
from irquery.parser.integrity import find_truncation, has_data
from irquery.parser.lazy.module import FileModule


class ModuleReader:
    """Reads the files of one dump. A back-end module is told where the front-end graph of its compile is.

    It pickles, without its cache, so that other processes can use it.
    """

    def __init__(
        self, stages: Sequence[Stage] = (), user_code: Sequence[str] = (), cache: ModuleCache | None = None
    ) -> None:
        self.user_code = user_code
        self.cache = cache
        self._front_ends = find_front_ends(stages)
        self._found = {stage.file for stage in stages}
        self._last_front_end: FileModule | None = None

    def read(self, path: str) -> FileModule:
        """With a cache, return the earlier module if it is still in use and the file has not changed."""
        data = read_buffer(path)
        if self.cache is None:
            return FileModule(data, path, self.user_code, partial(self._read_front_end, path))
        version = _version(path, data)
        module = self.cache.find(path, version)
        if module is None:
            module = FileModule(data, path, self.user_code, partial(self._read_front_end, path))
            self.cache.add(path, version, module)
        return module

    def _read_front_end(self, path: str) -> FileModule | None:
        """Return the front-end graph of a back-end file, if it is there and whole."""
        try:
            front_end = self._front_ends.get(path) if path in self._found else find_front_end_beside(path)
            if front_end is None:
                return None
            module = self._last_front_end
            if module is None or module.file != front_end or self.cache:
                module = self._last_front_end = self.read(front_end)
        except IrqueryError:
            return None
        if find_truncation(module) or not has_data(module, "types"):
            return None
        return module


def read_module(path: str) -> FileModule:
    return ModuleReader().read(path)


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
