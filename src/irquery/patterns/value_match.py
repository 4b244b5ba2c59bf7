"""Compare what a user asks for with what a dump holds, by meaning rather than spelling."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase, translate
from functools import cache
from typing import Any

from irquery.errors import IrqueryError
from irquery.model.dtypes import find_dtype, may_be_type_id, of_type_id
from irquery.model.full_names import function_around, function_of
from irquery.model.graph import Node
from irquery.model.types import UNKNOWN_RANK, Shape
from irquery.model.values import DType, Tensor, Value, show
from irquery.patterns.ast import ANY, REST, ShapePattern, Word

INSTANCE_NAME_KEYS = ("instance name", "instance_name")


def glob_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Return a test for whole names. A name with brackets in it also matches itself."""
    patterns = frozenset(patterns)
    globs = [translate(pattern) for pattern in patterns if any(mark in pattern for mark in "*?[")]
    if not globs:
        return patterns.__contains__
    match = re.compile("|".join(globs)).match
    return lambda name: name in patterns or match(name) is not None


def graph_matcher(patterns: Iterable[str], with_branches: bool = False) -> Callable[[str], bool]:
    """Return a test for the names of graphs. It also takes the name of a graph's function."""
    accepts = glob_matcher(each for pattern in patterns for each in (pattern, pattern.removeprefix("@")))

    @cache
    def fits(name: str) -> bool:
        return accepts(name) or accepts(function_of(name)) or (with_branches and accepts(function_around(name)))

    return fits


def is_glob(wanted: object) -> bool:
    return isinstance(wanted, str) and any(mark in wanted for mark in "*?[")


def same_number(a: float, b: float) -> bool:
    """Whether two numbers are equal to the six digits that a dump keeps of a float."""
    if a == b or (isinstance(a, int) and isinstance(b, int)):
        return a == b
    try:
        return f"{a:.6g}" == f"{b:.6g}" or (math.isnan(a) and math.isnan(b))
    except OverflowError:
        return False


def tensor_elements(tensor: Tensor) -> list[Value] | None:
    words = re.findall(r"[^\s\[\]]+", tensor.data or "")
    try:
        return [word == "True" if word in ("True", "False") else float(word) for word in words]
    except ValueError:
        return None


def value_matches(wanted: object, value: object) -> bool | None:
    """Whether a constant is the wanted one, which may hold `_`, `...` and globs.

    None means that its data is not printed.
    """
    if isinstance(wanted, str) and wanted in (ANY, REST):
        return True
    if isinstance(wanted, Word):
        return wanted.text == value if type(value) is str else value_matches(wanted.value, value)
    if is_glob(wanted) and fnmatchcase(value if isinstance(value, str) else show(value), str(wanted)):
        return True
    if isinstance(value, Tensor):
        return _tensor_matches(wanted, value)
    if isinstance(wanted, tuple | list) and isinstance(value, tuple | list):
        return _sequence_matches(wanted, value)
    if isinstance(wanted, dict) and isinstance(value, dict):
        return _dict_matches(wanted, value)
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


def form_of(value: object) -> str | None:
    """Return how a constant is written. None stands for any form."""
    if isinstance(value, Word | int | float):
        return "a number"
    if isinstance(value, tuple | list):
        return "a tuple"
    return "a string" if type(value) is str and not is_glob(value) and value not in (ANY, REST) else None


def is_other_form(wanted: object, value: object) -> bool:
    """Whether MindSpore may print the wanted value so: `5` as `(5, 5)`, `(2, 2)` as `(1, 1, 2, 2)`, `NCHW` as `0`."""
    forms = form_of(wanted), form_of(value)
    if forms == ("a string", "a number"):
        return isinstance(value, int) and not isinstance(value, bool) and find_dtype(str(wanted)) is None
    if None in forms or "a string" in forms or "a tuple" not in forms:
        return False
    ours, theirs = (list(each) if isinstance(each, tuple | list) else [each] for each in (wanted, value))
    if not ours or not theirs or REST in ours or (forms[0] == forms[1] and len(ours) == len(theirs)):
        return False
    return all(map(value_matches, reversed(ours), reversed(theirs))) and (
        forms[0] != forms[1] or _only_repeats(ours[: -len(theirs)] + theirs[: -len(ours)], theirs)
    )


def _only_repeats(extra: Sequence[object], value: Sequence[object]) -> bool:
    """Whether the first items of the longer tuple add nothing, as those for the batch and the channels do."""
    return all(value_matches(each, 1) or value_matches(each, value[-1]) for each in extra)


def any_match(results: Sequence[bool | None]) -> bool | None:
    if True in results:
        return True
    return None if None in results else False


def _all_match(results: Sequence[bool | None]) -> bool | None:
    if False in results:
        return False
    return None if None in results else True


def _sequence_matches(wanted: Sequence[object], value: Sequence[object]) -> bool | None:
    """Compare item by item. Each `...` stands for any number of items."""
    # How many items of the value may be used up so far. The entry is None if that depends on unprinted data.
    ends: dict[int, bool | None] = {0: True}
    for item in wanted:
        following: dict[int, bool | None] = {}
        if item == REST:
            first_sure = min((end for end in ends if ends[end]), default=len(value) + 1)
            for end in range(min(ends), len(value) + 1):
                following[end] = True if end >= first_sure else None
        else:
            for end, so_far in ends.items():
                if end < len(value) and (result := value_matches(item, value[end])) is not False:
                    following[end + 1] = _all_match([so_far, result])
        if not following:
            return False
        ends = following
    return ends.get(len(value), False)


def _dict_matches(wanted: dict[Any, Any], value: dict[Any, Any]) -> bool | None:
    """Compare in any order. The key `...` allows other keys."""
    results: list[bool | None] = []
    named = set()
    for key, item in wanted.items():
        if key != REST:
            keys = [each for each in value if value_matches(key, each)]
            named.update(keys)
            found = [value_matches(item, value[each]) for each in keys]
            results.append(any_match(found))
    return _all_match([*results, REST in wanted or len(named) == len(value)])


def _tensor_matches(wanted: object, tensor: Tensor) -> bool | None:
    if isinstance(wanted, Tensor):
        if wanted.shape != tensor.shape or (wanted.dtype and tensor.dtype and wanted.dtype != tensor.dtype):
            return False
        if wanted.data is None or wanted.data == tensor.data:
            return True
        if tensor.data is None:
            return None
        elements = tensor_elements(wanted)
        return elements is not None and value_matches(elements, tensor_elements(tensor))
    # The same constant can be a tensor in one release, and a number or a tuple in another.
    if isinstance(wanted, int | float) and tensor.shape == ():
        wanted = [wanted]
    elif isinstance(wanted, tuple | list):
        length = ANY if REST in wanted else len(wanted)
        if not fits_shape((length,), tensor.shape):
            return False
    else:
        return False
    return value_matches(wanted, tensor_elements(tensor)) if tensor.is_whole else None


def attr_values(node: Node, key: str) -> list[Value]:
    """Return the values that a node's groups hold for an attribute."""
    if key in INSTANCE_NAME_KEYS and node.instance_name is not None:
        return [node.instance_name]
    keys = (key, "in_strategy") if key == "strategy" else (key,)
    return [group[each] for group in node.attr_groups.values() for each in keys if each in group]


def attr_matches(node: Node, key: str, wanted: object) -> bool | None:
    """Whether a node has an attribute with the wanted value. None if the dump does not show that."""
    results: list[bool | None] = []
    for value in attr_values(node, key):
        dtype = find_dtype(wanted) if isinstance(wanted, str) else None
        if dtype and isinstance(value, int) and may_be_type_id(value, dtype):
            results.append(True if of_type_id(value) or node.dtype == dtype else None)
        else:
            results.append(value_matches(wanted, value))
    return any_match(results)


def calls_graph(node: Node, has_name: Callable[[str], bool]) -> bool | None:
    """Whether a node calls a graph with such a name. None if that is decided only at run time, or is not printed."""
    names = node.called_graphs
    fits = [bool(name) and has_name(name) for name in names]
    if any(fits):
        return True if all(fits) else None
    if "" in names:  # An unknown callee can only be a graph that is passed on as a value.
        module = node.graph.module
        for graph in module.graphs:
            if has_name(graph.name) and any(user.callee is not graph for user in module.graph_users.get(graph, ())):
                return None
    return False


def _parse_size(word: Any) -> int | str:
    if word in (ANY, None):
        return ANY
    if word in (REST, ...):
        return REST
    if isinstance(word, str) and re.fullmatch(r"-?[0-9]+", word):
        return int(word)
    return operator.index(word)


def parse_shape(shape: str | Iterable[int | str | None]) -> ShapePattern:
    """Read `'32,_,768'`, `'(32, ...)'` or `(32, None, 768)`."""
    error = IrqueryError(
        f"bad shape {shape!r}: write sizes, -1 for a dynamic one, `_` for any one and a last `...`, as in 32,_,768"
    )
    if isinstance(shape, str):
        text = shape.strip()
        if text[:1] + text[-1:] in ("()", "[]"):
            text = text[1:-1].strip()
        shape = re.split(r"\s*,\s*|\s+", text.removesuffix(",").strip()) if text else []
    try:
        sizes = tuple(map(_parse_size, shape))
    except (TypeError, ValueError):
        raise error from None
    has_bad_size = any(isinstance(size, int) and size < -1 for size in sizes)
    if REST in sizes[:-1] or (has_bad_size and sizes != UNKNOWN_RANK):
        raise error
    return sizes


def fits_shape(wanted: ShapePattern, shape: Shape | None) -> bool:
    if shape == UNKNOWN_RANK:
        return wanted in (shape, (REST,))
    return shape is not None and bool(value_matches(wanted, shape))


def describe_attr(node: Node, key: str) -> str:
    values = attr_values(node, key)
    return f"its {key} is {show(values[0])}" if values else f"it has no attribute {key}"


def attr_label(node: Node, key: str) -> str | int | None:
    """Return an attribute as the key of a row: a string or an integer as it is, and any other value as text."""
    values = attr_values(node, key)
    if not values:
        return None
    value = node.attrs.get(key, values[-1])
    if isinstance(value, str):
        return str(value)
    return int(value) if isinstance(value, int) and not isinstance(value, bool) else show(value)
