"""When two constants or two nodes count as the same, in a comparison of graphs."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping

from irquery.model.attributes import GRAPH_ID_ATTRS, without_link_id
from irquery.model.graph import ID_ATTRS, Graph, Input, Node, Parameter, Primitive, Unresolved
from irquery.model.locations import without_home
from irquery.model.values import Object, Tensor, Value, show

LINKS = (Node, Parameter, Graph)
"""The inputs that are compared by what they are paired with."""

Aspect = tuple[str, str | None, str | None]
"""What differs, and its text before and after."""

IsIgnored = Callable[[str], bool]
"""Tests the name of an attribute."""

_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}|(?<=::)\d{6,}(?=>)")
_ADDRESS_IN_STRING = re.compile(r"(?<=at )0x[0-9a-fA-F]{6,}|0x[0-9a-f]{12}(?![0-9a-f])|(?<=::)\d{6,}(?=>)")
"""A string may hold a number of the user's own, so only a Python object's address or a 48-bit one counts."""
_GENERATED_ID = re.compile(r"[._]\d+(?=$|[\[{])")
_GRAPH_ID = re.compile(r"(?<=@)(?:\d+_)+|[._]\d+(?=[\]),])")
_CALLEE_ID = re.compile(r"\.\d+$|(?<=^Parameter)_\d+$")
"""The id in a generated callee such as `less.5`. A user's operator may be named `my_op_2`, so that is kept."""


def _operator(name: str) -> str:
    """Return an operator's name without a generated id."""
    return _CALLEE_ID.sub("", name) if name[-1:].isdigit() else name


def _primitive_key(primitive: Primitive) -> tuple[str, str]:
    """Return a primitive's name and detail without ids. A generated callee's detail names graphs, which have ids."""
    name = _operator(primitive.name)
    if name == primitive.name:
        return name, primitive.detail
    return name, _GRAPH_ID.sub("", primitive.detail)


def is_link(value: Input) -> bool:
    return isinstance(value, LINKS)


def _strip_addresses(value: str | Object | Unresolved) -> str:
    """Return a value's text without the addresses, ids and home folders that change from run to run."""
    text = without_home(value if isinstance(value, str) else value.text)
    is_generated = isinstance(value, Unresolved) or (isinstance(value, Object) and value.kind == "Function")
    if isinstance(value, str) and "__py_exec_" not in value:  # Those are MindSpore's own keys.
        return _ADDRESS_IN_STRING.sub("", text)
    return _ADDRESS.sub("", _GENERATED_ID.sub("", text) if is_generated else text)


def _same_number(a: float, b: float) -> bool:
    if a == b == 0 and isinstance(a, float) and isinstance(b, float):
        return math.copysign(1, a) == math.copysign(1, b)
    both_are_nan = a != a and b != b
    return a == b or both_are_nan


def same_constant(a: object, b: object) -> bool:
    """Compare the details that both constants print: a plain `1` may be `I64(1)`, but `I32(1)` is not."""
    if a is b:
        return True
    if isinstance(a, int | float) and isinstance(b, int | float):
        widths = {getattr(a, "dtype", None), getattr(b, "dtype", None)} - {None}
        return isinstance(a, bool) == isinstance(b, bool) and len(widths) < 2 and _same_number(a, b)
    if isinstance(a, str) and isinstance(b, str):
        return type(a) is type(b) and (a == b or _strip_addresses(a) == _strip_addresses(b))
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple | list) and isinstance(b, tuple | list):
        return len(a) == len(b) and all(map(same_constant, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return same_constant(list(a.items()), list(b.items()))
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        agree = (None in pair or pair[0] == pair[1] for pair in ((a.dtype, b.dtype), (a.data, b.data)))
        return a.shape == b.shape and all(agree)
    if isinstance(a, Primitive) and isinstance(b, Primitive):
        return _primitive_key(a) == _primitive_key(b)
    if isinstance(a, Object | Unresolved) and isinstance(b, Object | Unresolved):
        return getattr(a, "kind", None) == getattr(b, "kind", None) and _strip_addresses(a) == _strip_addresses(b)
    return bool(a == b)


def unprinted(value: Input) -> int:
    """Count the tensors in a constant whose data is not all printed."""
    if isinstance(value, tuple | list | dict):
        return sum(map(unprinted, value.values() if isinstance(value, dict) else value))
    return int(isinstance(value, Tensor) and not value.is_whole)


def _attrs(node: Node, other: Node) -> Mapping[tuple[str, str], Value]:
    """Return a node's attributes, without the groups that are one object in the two nodes."""
    groups = [(name, group) for name, group in node.attr_groups.items() if group is not other.attr_groups.get(name)]
    return {(name, key): value for name, group in groups for key, value in group.items() if key not in ID_ATTRS}


def _same_attribute(key: str, a: Value, b: Value) -> bool:
    """Compare two values without the id that links nodes. The links are compared by themselves."""
    return same_constant(without_link_id(key, a), without_link_id(key, b))


def _listed(device_types: Iterable[object]) -> str:
    return ", ".join(map(str, device_types))


def _producer_types(node: Node) -> list[object]:
    """Return the types of the nodes that feed this one. A difference in them is reported for those nodes."""
    return [(each.type, each.device_outputs) for each in node.inputs if isinstance(each, Node)]


def _parameter_kind(parameter: Parameter) -> str:
    return "weight" if parameter.is_weight else "input"


def parameter_differences(a: Parameter, b: Parameter) -> Iterator[Aspect]:
    if a.type != b.type:
        yield "type", str(a.type), str(b.type)
    elif a.is_weight != b.is_weight:
        yield "kind", _parameter_kind(a), _parameter_kind(b)
    elif a.device_types != b.device_types and a.device_types and b.device_types:
        yield "device type", _listed(a.device_types), _listed(b.device_types)


def own_differences(a: Node, b: Node, is_structural: bool) -> Iterator[Aspect]:
    """Yield how two nodes differ, apart from their inputs and attributes. `is_structural` leaves out types."""
    if a.op != b.op and _operator(a.op) != _operator(b.op):
        yield "operator", a.op, b.op
    if is_structural:
        return
    if a.type is not b.type and a.type != b.type:
        yield "type", str(a.type), str(b.type)
    elif a.device_outputs != b.device_outputs and a.device_outputs and b.device_outputs:
        yield "device type", _listed(a.device_outputs), _listed(b.device_outputs)
    elif (
        a.device_inputs != b.device_inputs
        and a.device_inputs
        and b.device_inputs
        and _producer_types(a) == _producer_types(b)
    ):
        yield "device inputs", _listed(a.device_inputs), _listed(b.device_inputs)


def attribute_differences(a: Node, b: Node, ignored: IsIgnored) -> Iterator[Aspect]:
    before, after = _attrs(a, b), _attrs(b, a)
    for key in sorted(before.keys() | after.keys()):
        if ignored(key[1]):
            continue
        if key not in before or key not in after or not _same_attribute(key[1], before[key], after[key]):
            old, new = (show(attrs[key]) if key in attrs else None for attrs in (before, after))
            yield f"{'strategy' if key[0] == 'strategy' else 'attribute'} {key[1]}", old, new


def graph_differences(a: Graph, b: Graph, ignored: IsIgnored) -> Iterator[Aspect]:
    for key in sorted((a.attrs.keys() | b.attrs.keys()) - GRAPH_ID_ATTRS):
        before, after = a.attrs.get(key), b.attrs.get(key)
        if not ignored(key) and not same_constant(before, after):
            yield f"graph attribute {key}", before, after


def _hash_key(value: object) -> Hashable:
    if isinstance(value, tuple | list):
        return tuple(map(_hash_key, value))
    if isinstance(value, Tensor):
        return value.shape
    return _strip_addresses(value) if isinstance(value, str | Object | Unresolved) else str(value)


class Labeller:
    """Hashes a node without its links. The hash helps to pair nodes; it never decides that they are equal."""

    def __init__(self, is_structural: bool) -> None:
        self.is_structural = is_structural
        self._groups: dict[int, int] = {}

    def _group(self, group: Mapping[str, Value]) -> int:
        if id(group) not in self._groups:  # Equal groups are mostly one object.
            keys = group.keys() - ID_ATTRS
            self._groups[id(group)] = sum(hash((key, _hash_key(without_link_id(key, group[key])))) for key in keys)
        return self._groups[id(group)]

    def label(self, node: Node, inputs: tuple[Input, ...]) -> int:
        own = _operator(node.op), *[None if isinstance(each, LINKS) else _hash_key(each) for each in inputs]
        return hash(own if self.is_structural else (own, node.type, sum(map(self._group, node.attr_groups.values()))))
