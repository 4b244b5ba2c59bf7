"""Keep callers from changing cached constants. One parsed list or dict serves many nodes and files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

from irquery.model.values import Value


def is_mutable(value: object) -> bool:
    if type(value) is tuple:
        return any(map(is_mutable, value))
    return type(value) is list or type(value) is dict


def copy_of(value: Any) -> Any:
    """Return a constant with new lists and dicts in it."""
    if type(value) is dict:
        return {key: copy_of(item) for key, item in value.items()}
    if type(value) is list or type(value) is tuple:
        return type(value)(map(copy_of, value))
    return value


class _CopyingMapping(Mapping[str, Value]):
    __slots__ = ("_values",)

    def __init__(self, values: Mapping[str, Value]) -> None:
        self._values = values

    def __getitem__(self, key: str) -> Any:
        return copy_of(self._values[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(MappingProxyType(self._values))


def protected(attrs: Mapping[str, Value]) -> Mapping[str, Value]:
    """Return the attributes as a read-only mapping that hands out copies of its lists and dicts."""
    if any(map(is_mutable, attrs.values())):
        return _CopyingMapping(dict(attrs))
    return MappingProxyType(dict(attrs))
