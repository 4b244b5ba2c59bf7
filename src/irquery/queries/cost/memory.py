"""Which results take new memory, and which of them the backward pass reads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import nlargest

from irquery.model.graph import Node
from irquery.model.operators import ITEM_OPS, NO_DATA_OPS, TUPLE_OPS, is_view
from irquery.model.traversal import passed_on, reused_inputs, writes_first_input
from irquery.model.types import Type
from irquery.origins.flow import Flow, Operation, parts_of
from irquery.origins.phases import BACKWARD, FORWARD, RECOMPUTE, phases_of_operations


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
    if _only_passes_on(node.op) or writes_first_input(node) or 0 in reused_inputs(node):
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


def saved_bytes(flow: Flow) -> Counter[Node]:
    """Return, for each forward node, the size of its results that the backward pass reads, over all its calls."""
    phases = phases_of_operations(flow.module)
    readers = [each for each, phase in phases.items() if phase in (BACKWARD, RECOMPUTE) and each.computing_node]
    readers = [each for each in readers if not _only_passes_on(each.op)]
    outputs: dict[Operation, set[int | None]] = {}
    for operation, index in _makers(readers):
        if phases.get(operation, FORWARD) == FORWARD:
            outputs.setdefault(operation, set()).add(index)
    sizes: dict[Node, list[int]] = {}
    for operation, indices in outputs.items():
        if node := operation.computing_node:
            sizes.setdefault(node, []).append(_output_bytes(node, indices))
    # Each branch of an `if` has its own operations for the code after it, and only one of the branches runs.
    return Counter({node: sum(nlargest(flow.runs[node.graph], each)) for node, each in sizes.items()})


def _output_bytes(node: Node, indices: set[int | None]) -> int:
    return sum(size or 0 for index, size in enumerate(new_bytes(node)) if index in indices or None in indices)


def _makers(readers: Sequence[Operation]) -> Iterator[tuple[Operation, int | None]]:
    """Yield the operations whose memory these read, each with the number of its output, or None for all."""
    pending = list(parts_of(value for reader in readers for value in reader.arguments))
    seen = set()
    while pending:
        operation, path = item = pending.pop()
        node = operation.computing_node
        if item in seen:
            continue
        seen.add(item)
        if node is None:  # It is an input, or it joins the results of branches.
            pending += parts_of(operation.arguments, path)
        elif node.op in NO_DATA_OPS:
            continue
        elif passed := passed_on(node, path, is_alias=_only_passes_on(node.op) or writes_first_input(node)):
            pending += parts_of([operation.arguments[passed[0]]], passed[1])
        else:
            yield operation, path[0] if path else None
