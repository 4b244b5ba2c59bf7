"""Attributes that are worked out when they are first read."""

from __future__ import annotations

from collections.abc import Callable
from threading import RLock
from typing import Any, ClassVar, TypeVar

from irquery.errors import IrqueryError

_Loader = TypeVar("_Loader", bound=Callable[[Any], None])
_LOADING = RLock()


def loads(*names: str) -> Callable[[_Loader], _Loader]:
    """Mark a method of a `Lazy` class as the one that sets these attributes."""

    def mark(loader: _Loader) -> _Loader:
        loader.__dict__["loads"] = names
        return loader

    return mark


class _Unloaded:
    """Stands for an attribute until the loader has set it on the object, which then hides this.

    `__getattr__` could do the same, but it makes every attribute and method of a class several times slower.
    """

    def __init__(self, name: str, loader: Callable[[Any], None]) -> None:
        self.name = name
        self.loader = loader

    def __get__(self, owner: Lazy | None, kind: type) -> Any:
        if owner is None:
            return self
        try:
            self.loader(owner)
        except IrqueryError as error:
            raise owner._placed(error) from None
        return getattr(owner, self.name)


class _UnloadedWithLock(_Unloaded):
    def __get__(self, owner: Lazy | None, kind: type) -> Any:
        with _LOADING:
            if owner is not None and self.name in vars(owner):  # Another thread has loaded it meanwhile.
                return getattr(owner, self.name)
            return super().__get__(owner, kind)


class Lazy:
    """Runs a loader when one of its attributes is first read."""

    _unloaded: ClassVar[type[_Unloaded]] = _Unloaded

    def __init_subclass__(cls) -> None:
        for method in list(vars(cls).values()):
            for name in getattr(method, "loads", ()):
                setattr(cls, name, cls._unloaded(name, method))

    def _place(self) -> tuple[str, int | None]:
        """Return the file and line to name when a loader meets a limit."""
        raise NotImplementedError

    def _placed(self, error: IrqueryError) -> IrqueryError:
        if error.file is None:
            error.file, error.line = self._place()
        return error


class LazyOnce(Lazy):
    """Runs each loader once, also if several threads ask together. This is for loaders that make new objects.

    A node needs no lock: its loaders give the same values each time.
    """

    _unloaded = _UnloadedWithLock
