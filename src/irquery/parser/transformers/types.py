"""What the rules of types.lark mean."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, NamedTuple

from irquery.errors import IrqueryError
from irquery.model.dtypes import IN_DUMPS
from irquery.model.types import DeviceType, Shape, Type
from irquery.parser.lark_backend import Grammar

MAX_ELEMENTS = 1_000_000
"""The most elements in a tuple type once its `*n` repeats are expanded."""
MAX_UNLISTED = 10_000
"""The most elements that repeats may add to a type which does not list a shape for each. They cost no text."""
MAX_SHAPE_DIGITS = 100
"""The product of the sizes in a shape is at most 10 to this power."""

_UNKNOWN = {"null", "unknown", "Undefined", "NullAbstract"}
_OLD_WORDS = {
    "kMetaTypeNone": "None",
    "NoneType": "None",
    "kMetaTypeExternal": "External",
    "kMetaTypeEllipsis": "Ellipsis",
    "kMetaTypeTypeType": "TypeType",
    "kMetaTypeProblem": "Problem",
    "ProblemType": "Problem",
    "Object:kObjectTypeEnvType": "Object:EnvType",
    "Object:kObjectTypeSymbolicKey": "Object:SymbolicKey",
}
# A sparse type may list all of its components. This is the index of the one that holds the values.
_VALUES_AT = {"COOTensor": 1, "CSRTensor": 2}


class Signature(NamedTuple):
    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]


class ParameterLine(NamedTuple):
    number: int
    name: str
    type: Type | None
    is_weight: bool
    device_types: tuple[DeviceType, ...]


def _with_shape(type_: Type, shape: Shape | list[Any] | None) -> Type:
    """Join a type and its shape, which dumps print side by side."""
    if isinstance(shape, list):
        if type_.elements is not None and len(shape) == len(type_.elements):
            return Type(type_.kind, elements=tuple(map(_with_shape, type_.elements, shape)))
        return type_
    if shape is None or type_.kind == "Scalar" or type_.elements is not None:
        return type_
    return Type(type_.kind, type_.dtype, shape, None, type_.is_ref, type_.detail)


def _size(type_: Type) -> int:
    return 1 + sum(map(_size, type_.elements)) if type_.elements else 1


def _written_size(type_: Type) -> int:
    """Count the types that are spelled out. The elements of one `*n` repeat are one object."""
    distinct = {id(element): element for element in type_.elements or ()}
    return 1 + sum(map(_written_size, distinct.values()))


def _count_shapes(shape: Shape | list[Any] | None) -> int:
    return 1 + sum(map(_count_shapes, shape)) if isinstance(shape, list) else 1


def _check_repeats(type_: Type, shape: Shape | list[Any] | None) -> None:
    size = _size(type_)
    if size > MAX_UNLISTED and size - max(_written_size(type_), _count_shapes(shape)) > MAX_UNLISTED:
        raise IrqueryError(f"a tuple type is past the limit of {MAX_UNLISTED:,} repeated elements without shapes")


def _read_shape(text: str) -> Shape:
    shape = tuple(map(int, re.findall(r"-?\d+", text)))
    elements = 1
    for size in shape:
        elements *= abs(size) or 1
        if elements > 10**MAX_SHAPE_DIGITS:
            raise IrqueryError(f"a shape is past the limit of 10^{MAX_SHAPE_DIGITS} elements")
    return shape


class _Rules:
    def signature(self, parts: list[tuple[Any, ...]]) -> Signature:
        return Signature(parts[0], parts[1] if len(parts) > 1 else ())

    extra_line = signature

    def annotations(self, parts: list[Any]) -> tuple[Any, ...]:
        return tuple(parts)

    devices = extra_items = dat_types = annotations

    def annotation(self, parts: list[Any]) -> Type | None:
        type_ = parts[0]
        if type_.kind in _UNKNOWN:
            return None
        shape = parts[1] if len(parts) > 1 else None
        _check_repeats(type_, shape)
        return _with_shape(type_, shape)

    def word_type(self, parts: list[str]) -> Type:
        word = str(parts[0])
        return Type("Scalar", IN_DUMPS[word]) if word in IN_DUMPS else Type(_OLD_WORDS.get(word, word))

    def other_type(self, parts: list[str]) -> Type:
        kind, detail = map(str, parts)
        if "Tensor" not in kind:
            return Type(kind, detail=detail)
        components = detail[1:-1].split(",")
        index = _VALUES_AT.get(kind, 0) if len(components) > 2 else 0
        return Type(kind, IN_DUMPS.get(components[index]), detail=detail)

    def tensor_type(self, parts: list[str]) -> Type:
        word = parts[0][1:-1]
        return Type("Tensor", IN_DUMPS.get(word, word))

    def ref_type(self, parts: list[Type]) -> Type:
        return replace(parts[0], is_ref=True)

    def sequence_type(self, parts: list[Any]) -> Type:
        opening, *repeated = parts
        if sum(_size(type_) * times for type_, times in repeated) > MAX_ELEMENTS:
            raise IrqueryError(f"a tuple type is past the limit of {MAX_ELEMENTS:,} elements")
        elements = []
        for type_, times in repeated:
            elements += [type_] * times
        return Type(opening.removesuffix("["), elements=tuple(elements))

    def element(self, parts: list[Any]) -> tuple[Type, int]:
        type_, repeat = parts
        times = int(repeat.removeprefix("*")) if repeat else 1
        return type_, times

    def dims(self, parts: list[str]) -> Shape:
        return _read_shape(parts[0].partition("|")[0])

    def dat_dims(self, parts: list[str]) -> Shape:
        return _read_shape(re.sub(r"_[^,]*", "", parts[0]))

    def vector(self, parts: list[str]) -> Shape:
        return _read_shape(re.sub(r"\[\d+\]:", "", parts[0]))

    def no_shape(self, parts: list[str]) -> None:
        return None

    not_a_device = no_shape

    def shapes(self, parts: list[Any]) -> list[Any]:
        return list(parts)

    def device(self, parts: list[Any]) -> DeviceType:
        dtype, format_, shape = parts
        format_name = format_.removeprefix("x") if format_ else ""
        return DeviceType(IN_DUMPS.get(dtype), format_name or None, shape)

    def parameter(self, parts: list[Any]) -> ParameterLine:
        number, name, type_, has_default, devices, marked_as_weight = parts
        is_ref = type_ is not None and type_.is_ref
        is_weight = bool(has_default or marked_as_weight or is_ref)
        device_types = tuple(device for device in devices or () if device)
        return ParameterLine(int(number), str(name or ""), type_, is_weight, device_types)


TYPES = Grammar("types", ["signature", "annotation", "parameter", "extra_line", "dat_types"], _Rules)
