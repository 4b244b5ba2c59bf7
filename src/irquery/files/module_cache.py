"""Remember the modules that are still in use, so that two queries of one dump return the same nodes."""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, WeakValueDictionary

if TYPE_CHECKING:
    from irquery.parser.lazy.module import FileModule


class ModuleCache:
    """Modules by path. It keeps none alive: an entry ends when the caller drops the module and all its nodes.

    A `version` is any value that changes when the file changes.
    """

    def __init__(self) -> None:
        self._modules: WeakValueDictionary[str, FileModule] = WeakValueDictionary()
        self._versions: WeakKeyDictionary[FileModule, object] = WeakKeyDictionary()

    def find(self, path: str, version: object) -> FileModule | None:
        module = self._modules.get(path)
        if module is not None and self._versions[module] == version:
            return module
        return None

    def add(self, path: str, version: object, module: FileModule) -> None:
        self._versions[module] = version
        self._modules[path] = module
