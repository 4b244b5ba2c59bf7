"""Attributes that are worked out when they are first read."""

from __future__ import annotations

from collections.abc import Callable
from threading import RLock
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from irquery.errors import IrqueryError

_Loader = TypeVar("_Loader", bound=Callable[[Any], None])
_LOADING = RLock()


def loads(*names: str) -> Callable[[_Loader], _Loader]:
    """Mark a method of a `Lazy` class as the one that sets these attributes."""

    def mark(loader: _Loader) -> _Loader:
        loader.__dict__["loads"] = names
        return loader

    return mark


class Lazy:
    """Runs a loader when one of its slots is read while empty. Later reads cost nothing extra."""

    __slots__ = ()
    _loaders: ClassVar[dict[str, Callable[[Any], None]]]

    def __init_subclass__(cls) -> None:
        methods = [method for method in vars(cls).values() if callable(method)]
        cls._loaders = {name: method for method in methods for name in getattr(method, "loads", ())}

    def _place(self) -> tuple[str, int | None]:
        """Return the file and line to name when a loader meets a limit."""
        raise NotImplementedError

    def _placed(self, error: IrqueryError) -> IrqueryError:
        if error.file is None:
            error.file, error.line = self._place()
        return error

    if not TYPE_CHECKING:  # A type checker should know the declared attributes, and no others.

        def __getattr__(self, name):
            loader = self._loaders.get(name)
            if loader is None:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            try:
                loader(self)
            except IrqueryError as error:
                raise self._placed(error) from None
            return object.__getattribute__(self, name)


class LazyOnce(Lazy):
    """Runs each loader once, also if several threads ask together. This is for loaders that make new objects.

    A node needs no lock: its loaders give the same values each time.
    """

    __slots__ = ()

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            with _LOADING:
                try:
                    return object.__getattribute__(self, name)  # Another thread may have loaded it meanwhile.
                except AttributeError:
                    pass
                return super().__getattr__(name)
