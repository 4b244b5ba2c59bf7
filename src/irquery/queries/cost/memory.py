"""Which results take new memory, and which of them the backward pass reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irquery.model.graph import RECOMPUTED_MARK, Graph, Input, Module, Node, Parameter
from irquery.model.operators import ITEM_OPS, NO_DATA_OPS, ORDER_OPS, TUPLE_OPS, is_view
from irquery.model.traversal import Steps, writes_first_input
from irquery.model.types import Type

_DEEPEST_TUPLE = 8  # A recursive graph could make the search go on forever.


def _only_passes_on(op: str) -> bool:
    """Whether an operator hands on values, and does not read their elements."""
    return op in TUPLE_OPS or op in ITEM_OPS or op in NO_DATA_OPS or is_view(op)


def _tensor_bytes(type_: Type | None) -> int | None:
    if type_ is None:
        return None
    if type_.elements is None:
        return type_.bytes if type_.kind == "Tensor" else 0
    sizes = [_tensor_bytes(element) for element in type_.elements]
    return None if None in sizes else sum(size or 0 for size in sizes)


def new_bytes(node: Node) -> list[int | None]:
    """Return the size of each output for which a node takes new memory. A size that is not known is None."""
    if _only_passes_on(node.op) or writes_first_input(node):
        return []
    if node.type is None or node.type.elements is None:
        return [_tensor_bytes(node.type)]
    sizes = [_tensor_bytes(element) for element in node.type.elements]
    if None in sizes:  # Old releases print no shapes inside a tuple, but the nodes that take its items have them.
        for user in node.users:
            index = user.inputs[-1] if user.op in ITEM_OPS else None
            if isinstance(index, int) and 0 <= index < len(sizes):
                sizes[index] = _tensor_bytes(user.type)
    return sizes


def saved_bytes(module: Module) -> dict[Node, int]:
    """Return, for each forward node, the size of those of its results that the backward pass reads."""
    read = [value for node in _backward_nodes(module) if not _only_passes_on(node.op) for value in node.inputs]
    late = after_forward_pass(module)
    outputs: dict[Node, set[int | None]] = {}
    for node, index in _makers(read):
        if node not in late:
            outputs.setdefault(node, set()).add(index)
    return {node: _output_bytes(node, indices) for node, indices in outputs.items()}


def _output_bytes(node: Node, indices: set[int | None]) -> int:
    return sum(size or 0 for index, size in enumerate(new_bytes(node)) if index in indices or None in indices)


def _backward_nodes(module: Module) -> list[Node]:
    return [node for node in module.nodes if node.is_backward or node.has_attr(RECOMPUTED_MARK)]


def after_forward_pass(module: Module) -> set[Node]:
    """Return the gradients, the recomputed copies, and the nodes that compute with these, such as an optimiser's."""
    late = set(_backward_nodes(module))
    for node in module.nodes:
        if node not in late and node.op not in ORDER_OPS:
            inputs = node.inputs[:1] if is_view(node.op) else node.inputs
            if any(isinstance(value, Node) and value in late for value in inputs):
                late.add(node)
    return late


def _makers(values: Sequence[Input]) -> Iterator[tuple[Node, int | None]]:
    """Yield the nodes whose memory these values use, each with the number of its output, or None for all."""
    # A path holds the tuple indices that are still to be applied to the value.
    pending: list[tuple[Input, tuple[int, ...]]] = [(value, ()) for value in values]
    seen, steps = set(), Steps()
    while pending:
        value, path = pending.pop()
        if not isinstance(value, Node | Parameter) or (value, path) in seen or len(path) > _DEEPEST_TUPLE:
            continue
        seen.add((value, path))
        if isinstance(value, Parameter):
            pending += [(argument, path) for argument in steps.producers(value)]
        elif value.op in ITEM_OPS and len(value.inputs) > 1:
            index = value.inputs[1]
            pending.append((value.inputs[0], (index, *path) if isinstance(index, int) else ()))
        elif value.op in TUPLE_OPS:
            items = value.inputs[path[0] :][:1] if path else value.inputs
            pending += [(item, path[1:]) for item in items]
        elif isinstance(value.callee, Graph):
            pending.append((value.callee.result, path))
        elif value.op in NO_DATA_OPS:
            continue
        elif _only_passes_on(value.op) or writes_first_input(value):
            pending += [(first, path) for first in value.inputs[:1]]
        else:
            yield value, path[0] if path else None
