"""Compare what a user asks for with what a dump holds, by meaning rather than spelling."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from fnmatch import translate
from typing import Any

from irquery.errors import IrqueryError
from irquery.model.dtypes import find_dtype
from irquery.model.graph import Node
from irquery.model.types import Shape
from irquery.model.values import DType, Tensor, Value, show
from irquery.patterns.ast import ANY, REST, ShapePattern, Word

UNKNOWN_RANK = (-2,)


def glob_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Return a test for whole names. A name with brackets in it also matches itself."""
    patterns = frozenset(patterns)
    globs = [translate(pattern) for pattern in patterns if any(mark in pattern for mark in "*?[")]
    if not globs:
        return patterns.__contains__
    match = re.compile("|".join(globs)).match
    return lambda name: name in patterns or match(name) is not None


def same_number(a: float, b: float) -> bool:
    """Whether two numbers are equal to the six digits that a dump keeps of a float."""
    if a == b or (isinstance(a, int) and isinstance(b, int)):
        return a == b
    try:
        return f"{a:.6g}" == f"{b:.6g}" or (math.isnan(a) and math.isnan(b))
    except OverflowError:
        return False


def _elements(tensor: Tensor) -> list[Value] | None:
    words = re.findall(r"[^\s\[\]]+", tensor.data or "")
    try:
        return [word == "True" if word in ("True", "False") else float(word) for word in words]
    except ValueError:
        return None


def value_matches(wanted: object, value: object) -> bool | None:
    """Whether a constant is the wanted one, which may hold `_` and `...`. None if its data is not printed."""
    if isinstance(wanted, str) and wanted == ANY:
        return True
    if isinstance(wanted, Word):
        return wanted.text == value if type(value) is str else value_matches(wanted.value, value)
    if isinstance(value, Tensor):
        return _tensor_matches(wanted, value)
    if isinstance(wanted, tuple | list) and isinstance(value, tuple | list):
        if wanted and wanted[-1] == REST:
            wanted, value = wanted[:-1], value[: len(wanted) - 1]
        if len(wanted) != len(value):
            return False
        results = [value_matches(*pair) for pair in zip(wanted, value, strict=True)]
        if False in results:
            return False
        return None if None in results else True
    if isinstance(wanted, int | float) and isinstance(value, int | float):
        return same_number(wanted, value)
    if isinstance(value, DType) and isinstance(wanted, str):
        return find_dtype(wanted) == value
    # Plain style does not quote its strings, so one may have been read as a number.
    if isinstance(wanted, str) and type(value) in (int, float) and re.fullmatch(r"-?\d{1,30}(?:\.\d+)?", wanted):
        number = float(wanted) if "." in wanted else int(wanted)
        return bool(number == value)
    if isinstance(wanted, str) and not isinstance(value, str):
        return wanted == show(value)
    if isinstance(value, str) and not isinstance(wanted, str):
        return value == show(wanted)
    return bool(wanted == value)


def _tensor_matches(wanted: object, tensor: Tensor) -> bool | None:
    if isinstance(wanted, Tensor):
        if wanted.shape != tensor.shape or (wanted.dtype and tensor.dtype and wanted.dtype != tensor.dtype):
            return False
        if wanted.data is None or wanted.data == tensor.data:
            return True
        if tensor.data is None:
            return None
        elements = _elements(wanted)
        return elements is not None and value_matches(elements, _elements(tensor))
    # The same constant can be a tensor in one release, and a number or a tuple in another.
    if isinstance(wanted, int | float) and tensor.shape == ():
        wanted = [wanted]
    elif isinstance(wanted, tuple | list):
        length = ANY if REST in wanted else len(wanted)
        if not fits_shape((length,), tensor.shape):
            return False
    else:
        return False
    return value_matches(wanted, _elements(tensor)) if tensor.is_whole else None


def attr_values(node: Node, key: str) -> list[Value]:
    """Return the values that a node's groups hold for an attribute."""
    if key == "instance name":
        return [] if node.instance_name is None else [node.instance_name]
    keys = (key, "in_strategy") if key == "strategy" else (key,)
    return [group[each] for group in node.attr_groups.values() for each in keys if each in group]


def _parse_size(word: Any) -> int | str:
    if word in (ANY, None):
        return ANY
    if word in (REST, ...):
        return REST
    return int(word or 0)


def parse_shape(shape: str | Iterable[int | str | None]) -> ShapePattern:
    """Read `'32,_,768'`, `'(32, ...)'` or `(32, None, 768)`."""
    words = shape.strip("()[] ").replace(",", " ").split() if isinstance(shape, str) else list(shape)
    error = IrqueryError(f"bad shape {shape!r}: write sizes, `_` for any one and a last `...`, as in 32,_,768")
    try:
        sizes = tuple(map(_parse_size, words))
    except (TypeError, ValueError):
        raise error from None
    if REST in sizes[:-1]:
        raise error
    return sizes


def fits_shape(wanted: ShapePattern, shape: Shape | None) -> bool:
    if shape == UNKNOWN_RANK:
        return wanted in (shape, (REST,))
    return shape is not None and bool(value_matches(wanted, shape))


def describe_attr(node: Node, key: str) -> str:
    values = attr_values(node, key)
    return f"its {key} is {show(values[0])}" if values else f"it has no attribute {key}"
