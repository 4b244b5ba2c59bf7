"""Constants. Numbers, strings, None, tuples, lists and dicts are Python's own; the rest is here."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias


class TypedInt(int):
    """An int that the dump printed with its width, as `I64(1)`."""

    dtype: str


class TypedFloat(float):
    """A float that the dump printed with its width, as `F32(0.5)`."""

    dtype: str


class DType(str):
    """An element type used as a value. It equals its name, such as `"Float32"`."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Tensor:
    """A tensor constant. `data` is the printed text with normalized spaces, or None if there is none."""

    dtype: str | None
    shape: tuple[int, ...]
    data: str | None = None

    @property
    def is_whole(self) -> bool:
        """Whether every element is printed."""
        return self.data is not None and "..." not in self.data

    def __str__(self) -> str:
        return f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, value={self.data or '[...]'})"


@dataclass(frozen=True, slots=True)
class Object:
    """Any other compiler value, by kind: `Monad`, `NameSpace`, `Slice`, `ClassType`, `PythonObject`..."""

    kind: str
    text: str

    def __str__(self) -> str:
        return self.text if self.kind in SHOWN_BARE else f"{self.kind}[{self.text}]"


SHOWN_BARE = frozenset({"Monad", "PythonObject", "ClassType", "Function", "SparseTensor"})
"""The kinds of `Object` that are shown as their text alone, without the kind."""


@dataclass(frozen=True, slots=True)
class Raw:
    """Text that could not be read, with its line. `part` says what was expected there."""

    text: str
    line: int
    part: str

    def __str__(self) -> str:
        return self.text


Value: TypeAlias = (
    bool
    | int
    | float
    | str
    | tuple["Value", ...]
    | list["Value"]
    | dict["Value", "Value"]
    | Tensor
    | Object
    | Raw
    | None
)
"""A constant: one of Python's own values, or an instance of a class in this module."""


def show(value: object) -> str:
    """Format a constant for people, the same way for every release."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str) and not isinstance(value, DType):
        return f'"{value}"'
    if isinstance(value, tuple):
        return f"({', '.join(map(show, value))})"
    if isinstance(value, list):
        return f"[{', '.join(map(show, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{show(key)}: {show(item)}" for key, item in value.items()) + "}"
    return str(value)
