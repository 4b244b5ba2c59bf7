"""Compare the type in a pattern with that of a value."""

from __future__ import annotations

from typing import Any

from irquery.model.graph import Graph, Input, Node, main_type
from irquery.model.types import Type
from irquery.model.values import Object, Tensor
from irquery.patterns.ast import TypePart, TypePattern
from irquery.patterns.value_match import fits_shape

Bindings = dict[str, Input]
"""The value of each variable of a pattern."""

_CONSTANT_KINDS: tuple[tuple[Any, str], ...] = (
    (Tensor, "Tensor"),
    (int | float, "Scalar"),
    (str, "String"),
    (tuple, "Tuple"),
    (list, "List"),
    (dict, "Dictionary"),
    (Graph, "Func"),
    (type(None), "None"),
)


def _kind_of_constant(value: Input) -> str | None:
    if isinstance(value, Object) and value.kind == "Monad":
        return f"{value.text}Monad"
    return next((kind for classes, kind in _CONSTANT_KINDS if isinstance(value, classes)), None)


def _type_seen(wanted: TypePattern, value: Input) -> Type | None:
    """A pattern for a tensor sees the main output of an operator with several."""
    if isinstance(value, Node) and (wanted.kind == "Tensor" or wanted.dtype or wanted.shape is not None):
        return main_type(value)
    return getattr(value, "type", None)


def fits_type(wanted: TypePattern, value: Input) -> bool:
    found = _type_seen(wanted, value)
    subject = found if isinstance(value, Node) else value  # A tensor constant has dtype and shape too.
    kind = found.kind if found else _kind_of_constant(value)
    if wanted.is_ref and not (found and found.is_ref):
        return False
    if wanted.elements is not None and wanted.elements != getattr(found, "elements", None):
        return False
    if wanted.kind not in (None, kind) or wanted.dtype not in (None, getattr(subject, "dtype", None)):
        return False
    return wanted.shape is None or fits_shape(wanted.shape, getattr(subject, "shape", None))


def _type_part(value: Any, part: TypePart) -> Any:
    """Return the dtype, the shape or one size of a value or a type. A tuple has those of its elements."""
    if isinstance(part, int):
        return value.shape[part]
    type_ = getattr(value, "type", value)
    if elements := getattr(type_, "elements", None):
        parts = tuple(_type_part(each, part) for each in elements)
        return None if None in parts else parts
    return getattr(type_, part, None)


def bind_type(wanted: TypePattern, value: Input, bindings: Bindings) -> bool:
    """Bind the variables of a type, and return whether each has the value that it had before."""
    for name, part in wanted.variables:
        found = _type_part(_type_seen(wanted, value) if isinstance(value, Node) else value, part)
        if found is None or bindings.setdefault(name, found) != found:
            return False
    return True
