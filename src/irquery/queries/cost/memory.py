"""Which results take new memory, and which of them the backward pass reads."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache

from irquery.model.graph import CALL, RECOMPUTED_MARK, Graph, Input, Module, Node, Parameter, is_monad
from irquery.model.types import Type

_DEEPEST_TUPLE = 8  # A recursive graph could make the search go on forever.
_MAKES_TUPLE = frozenset({"MakeTuple", "MakeList", "RealMakeTuple", "make_tuple", "make_list"})
_GETS_ITEM = frozenset({"TupleGetItem", "ListGetItem", "RealTupleGetItem", "tuple_getitem", "list_getitem"})
CONTROL_OPS = frozenset({CALL, "Partial", "partial", "Switch", "switch", "SwitchLayer", "switch_layer"})
_READS_NO_DATA = CONTROL_OPS | {"UpdateState", "ControlDepend", "Shape", "Rank", "Size", "DType", "Print", "J"}
_VIEW = re.compile(
    r"Load|[Dd]epend|Return|StopGradient|stop_gradient|identity|TupleToList|ListToTuple|InsertGradientOf|HookBackward"
    r"|Reshape|Flatten(Ext|Grad)?|Squeeze|ExpandDims|\w*View|ViewAs|ViewDtype|_?(Mirror\w*Operator|Virtual\w+)"
)
_UPDATE = re.compile(
    r"Assign(Add|Sub)?|(Inner)?Inplace(?!(Add|Sub|Update|UpdateV2)$)\w+|(Fused)?(Sparse)?Apply(?!Rotary)\w+|SGD"
    r"|(Fused\w*)?Adam(W|WeightDecay)?|Scatter(Nd)?(Update|Add|Sub|Mul|Div|Max|Min)"
)


@cache
def _only_passes_on(op: str) -> bool:
    """Whether an operator hands on values, and does not read their elements."""
    return op in _MAKES_TUPLE or op in _GETS_ITEM or op in _READS_NO_DATA or _VIEW.fullmatch(op) is not None


def _is_update(node: Node) -> bool:
    """Whether it writes into its first input. A node that only reads a weight gets it from a Load."""
    if _UPDATE.fullmatch(node.op):
        return True
    types = node.input_types
    return bool(types and types[0] and types[0].is_ref and is_monad(node.inputs[-1]))


def _tensor_bytes(type_: Type | None) -> int | None:
    if type_ is None:
        return None
    if type_.elements is None:
        return type_.bytes if type_.kind == "Tensor" else 0
    sizes = [_tensor_bytes(element) for element in type_.elements]
    return None if None in sizes else sum(size or 0 for size in sizes)


def new_bytes(node: Node) -> list[int | None]:
    """Return the size of each output for which a node takes new memory. A size that is not known is None."""
    if _only_passes_on(node.op) or _is_update(node):
        return []
    if node.type is None or node.type.elements is None:
        return [_tensor_bytes(node.type)]
    sizes = [_tensor_bytes(element) for element in node.type.elements]
    if None in sizes:  # Old releases print no shapes inside a tuple, but the nodes that take its items have them.
        for user in node.users:
            index = user.inputs[-1] if user.op in _GETS_ITEM else None
            if isinstance(index, int) and 0 <= index < len(sizes):
                sizes[index] = _tensor_bytes(user.type)
    return sizes


def saved_bytes(module: Module) -> dict[Node, int]:
    """Return, for each forward node, the size of those of its results that the backward pass reads."""
    backward = [node for node in module.nodes if node.is_backward or node.has_attr(RECOMPUTED_MARK)]
    read = [value for node in backward if not _only_passes_on(node.op) for value in node.inputs]
    late = _with_followers(module, backward)
    outputs: dict[Node, set[int | None]] = {}
    for node, index in _makers(read, _arguments(module)):
        if node not in late:
            outputs.setdefault(node, set()).add(index)
    return {node: _output_bytes(node, indices) for node, indices in outputs.items()}


def _output_bytes(node: Node, indices: set[int | None]) -> int:
    return sum(size or 0 for index, size in enumerate(new_bytes(node)) if index in indices or None in indices)


def _with_followers(module: Module, backward: Sequence[Node]) -> set[Node]:
    """Add the nodes that compute with a gradient and have no mark, such as a Cast that the back end inserted."""
    late = set(backward)
    for node in module.nodes:
        if node not in late and node.op != "UpdateState":
            inputs = node.inputs[:1] if _VIEW.fullmatch(node.op) else node.inputs
            if any(isinstance(value, Node) and value in late for value in inputs):
                late.add(node)
    return late


def _arguments(module: Module) -> dict[Parameter, list[Input]]:
    """Return the values that calls and closures give to each parameter of a subgraph."""
    given: dict[Parameter, list[Input]] = {}
    for node in module.nodes:
        if node.op == CALL:
            graph, values = node.callee, node.inputs
        elif node.op in ("Partial", "partial") and node.inputs:
            graph, values = node.inputs[0], node.inputs[1:]
        else:
            continue
        if isinstance(graph, Graph):
            for parameter, value in zip(graph.parameters, values, strict=False):
                given.setdefault(parameter, []).append(value)
    return given


def _makers(values: Sequence[Input], arguments: dict[Parameter, list[Input]]) -> Iterator[tuple[Node, int | None]]:
    """Yield the nodes whose memory these values use, each with the number of its output, or None for all."""
    # A path holds the tuple indices that are still to be applied to the value.
    pending: list[tuple[Input, tuple[int, ...]]] = [(value, ()) for value in values]
    seen = set()
    while pending:
        value, path = pending.pop()
        if not isinstance(value, Node | Parameter) or (value, path) in seen or len(path) > _DEEPEST_TUPLE:
            continue
        seen.add((value, path))
        if isinstance(value, Parameter):
            pending += [(argument, path) for argument in arguments.get(value, ())]
        elif value.op in _GETS_ITEM and len(value.inputs) > 1:
            index = value.inputs[1]
            pending.append((value.inputs[0], (index, *path) if isinstance(index, int) else ()))
        elif value.op in _MAKES_TUPLE:
            items = value.inputs[path[0] :][:1] if path else value.inputs
            pending += [(item, path[1:]) for item in items]
        elif isinstance(value.callee, Graph):
            pending.append((value.callee.result, path))
        elif value.op in _READS_NO_DATA:
            continue
        elif _only_passes_on(value.op) or _is_update(value):
            pending += [(first, path) for first in value.inputs[:1]]
        else:
            yield value, path[0] if path else None
