"""The types of the selectors as keyword arguments, so that a type checker can find a wrong name or value."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence, Set
from types import EllipsisType
from typing import TypedDict

_Texts = str | Collection[str]
_Attr = str | Mapping[str, object]
_Size = int | str | EllipsisType | None
_Shape = str | Collection[_Size | Sequence[_Size]]  # One shape, or a list of shapes.


class Selectors(TypedDict, total=False):
    """The keyword arguments that choose nodes. A list means "or", and None means "not given"."""

    nodes: bool | None
    op: _Texts | None
    not_op: _Texts | None
    at: _Texts | None
    scope: _Texts | None
    graph: _Texts | None
    attr: _Attr | Sequence[_Attr] | Set[str] | None
    dtype: _Texts | None
    device_dtype: _Texts | None
    shape: _Shape | None
    forward: bool | None
    backward: bool | None
    match: _Texts | None


class CountArguments(Selectors, total=False):
    """The keyword arguments of `Dump.count`: selectors, or a text to search for."""

    text: str | None
    regex: str | None
    ignore_case: bool
