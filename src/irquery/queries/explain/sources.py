"""Follow a value back, through tuples, parameters and calls, to where it was made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from irquery.model.graph import Graph, Input, Node, Parameter
from irquery.model.operators import ITEM_OPS, TRANSPARENT_OPS, TUPLE_OPS
from irquery.model.traversal import passed_on
from irquery.model.types import Type
from irquery.queries.explain.names import calls_one_of, looked_up_name, plain_name

_MOST_STEPS = 100
_MOST_NESTING = 6
_GET_ITEM = ITEM_OPS | {"getitem", "dict_getitem"}


@dataclass(frozen=True, slots=True)
class Operand:
    """A value where it is used. `path` is the chain of calls down to that use, outermost first."""

    value: Input
    type: Type | None
    path: tuple[Node, ...]

    @property
    def is_tensor(self) -> bool:
        return self.type is not None and self.type.kind == "Tensor"


def inputs_of(node: Node, path: tuple[Node, ...]) -> list[Operand]:
    types: Sequence[Type | None] = node.input_types or ()
    if len(types) != len(node.inputs):
        types = [None] * len(node.inputs)
    return [Operand(value, type_, path) for value, type_ in zip(node.inputs, types, strict=True)]


def receiver_of(node: Node, path: tuple[Node, ...]) -> Operand | None:
    """For a call of a tensor's method, such as `q.view(...)`, that tensor."""
    callee = node.callee
    if isinstance(callee, Node) and callee.op.lower() == "getattr" and callee.inputs:
        owner = inputs_of(callee, path)[0]
        if owner.is_tensor:
            return owner
    return None


def _passed_for(parameter: Parameter, path: tuple[Node, ...]) -> Operand | None:
    """What the latest call of a parameter's graph passed for it, if that is plain."""
    graph = parameter.graph
    if parameter.is_weight or parameter not in graph.parameters:
        return None
    for index in reversed(range(len(path) - 1)):
        caller = path[index]
        if caller.callee is not graph and (path[index + 1].graph is not graph or caller.graph is graph):
            continue
        if isinstance(caller.callee, Graph) and caller.callee is not graph:
            return None
        passed = inputs_of(caller, path[: index + 1])
        if receiver := receiver_of(caller, path[: index + 1]):
            passed.insert(0, receiver)
        position = graph.parameters.index(parameter)
        if len(passed) != len(graph.parameters):
            return None
        if any(each.type and each.type.kind == "Keyword" for each in passed[: position + 1]):
            return None  # Keywords may come in any order.
        return passed[position]
    return None


def _item(node: Node, path: tuple[Node, ...], nesting: int) -> Operand | None:
    """The value of `container[key]`, where the file shows how the container was built."""
    container, key = (source_of(each, nesting + 1) for each in inputs_of(node, path))
    maker = container.value
    if not isinstance(maker, Node):
        return None
    parts = inputs_of(maker, container.path)
    if plain_name(maker) == "makedict" and len(parts) == 2:
        keys, values = (elements_of(each, nesting + 1) for each in parts)
        return next((value for each, value in zip(keys, values, strict=False) if each.value == key.value), None)
    items = elements_of(container, nesting + 1)
    if looked_up_name(maker) == "shape" and (tensor := parts[0].type) and tensor.shape:
        if min(tensor.shape) < 0:
            return None
        items = [Operand(size, None, path) for size in tensor.shape]
    if isinstance(key.value, int) and -len(items) <= key.value < len(items):
        return items[key.value]
    return None


def _step_back(operand: Operand, nesting: int) -> Operand | None:
    value = operand.value
    if isinstance(value, Parameter):
        return _passed_for(value, operand.path)
    if not isinstance(value, Node) or not value.inputs:
        return None
    if calls_one_of(value, _GET_ITEM):  # Before inference, the key may be computed, and the container any object.
        return _item(value, operand.path, nesting) if len(value.inputs) == 2 and nesting < _MOST_NESTING else None
    passed = passed_on(value, is_alias=calls_one_of(value, TRANSPARENT_OPS))
    return inputs_of(value, operand.path)[passed[0]] if passed else None


def _layout(type_: Type | None) -> object:
    return (type_.dtype, type_.shape) if type_ else None


def source_of(operand: Operand, nesting: int = 0) -> Operand:
    """Follow a value back as far as it is only handed on."""
    for _ in range(_MOST_STEPS):
        earlier = _step_back(operand, nesting)
        if earlier is None:
            break
        if operand.is_tensor and earlier.is_tensor and _layout(earlier.type) != _layout(operand.type):
            break  # A loop's graph is printed once, so this is a value of another round.
        operand = replace(earlier, type=operand.type or earlier.type)
    return operand


def elements_of(operand: Operand, nesting: int = 0) -> list[Operand]:
    """The elements of a tuple or a list, where the file shows how it was built."""
    source = source_of(operand, nesting)
    if isinstance(source.value, tuple | list):
        return [Operand(each, None, source.path) for each in source.value]
    if isinstance(source.value, Node) and calls_one_of(source.value, TUPLE_OPS):
        return inputs_of(source.value, source.path)
    return []


def first_with_same(aspect: Literal["dtype", "shape"], operand: Operand) -> Operand:
    """Follow a tensor back through the operations that keep its dtype, or its shape."""
    wanted = getattr(operand.type, aspect)
    operand = source_of(operand)
    for _ in range(_MOST_STEPS):
        node = operand.value
        if not isinstance(node, Node):
            break
        earlier = [receiver_of(node, operand.path), *inputs_of(node, operand.path)]
        same = [each for each in earlier if each and each.is_tensor and getattr(each.type, aspect) == wanted]
        if not same:
            break
        operand = source_of(same[0])
    return operand
