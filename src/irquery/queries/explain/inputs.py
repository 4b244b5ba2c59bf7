"""The inputs of a failed call as its author wrote them, and the branches of a failed join."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from irquery.model.graph import Graph, Node, Unresolved, is_monad
from irquery.model.locations import Frame
from irquery.model.types import Type
from irquery.model.values import Raw
from irquery.queries.explain.names import is_unpacking, looked_up_name
from irquery.queries.explain.sources import Operand, elements_of, first_with_same, inputs_of, receiver_of, source_of


@dataclass(frozen=True, slots=True)
class NamedInput:
    """An input, a keyword, a method's own tensor or an element of a tuple, followed back to its source."""

    label: str
    source: Operand
    is_element: bool = False


@dataclass(frozen=True, slots=True)
class Branch:
    """One side of an `if`. `frames` are its lines in the user's code."""

    label: str
    frames: tuple[Frame, ...]
    type: Type | None


def _with_elements(label: str, operand: Operand) -> Iterator[NamedInput]:
    source = source_of(operand)
    elements = [source_of(each) for each in elements_of(source)]
    constants = [each.value for each in elements if isinstance(each.value, int | float | str)]
    if elements and len(constants) == len(elements):
        yield NamedInput(label, Operand(tuple(constants), source.type, source.path))
        return
    yield NamedInput(label, source)
    if not elements and source.type and len(set(source.type.elements or ())) > 1:
        elements = [Operand(Unresolved(""), each, source.path) for each in source.type.elements or ()]
    for index, element in enumerate(elements):
        yield NamedInput(f"element {index}", element, is_element=True)


def named_inputs(path: tuple[Node, ...]) -> list[NamedInput]:
    """The inputs of the last node of a chain of calls."""
    node = path[-1]
    operands = inputs_of(node, path)
    if len(operands) == 1 and isinstance(operands[0].value, Raw):
        return []
    if looked_up_name(node):
        owner = operands[0]
        is_value = node.op != "resolve" and owner.type and owner.type.kind != "External"
        return [NamedInput("object", source_of(owner))] if is_value else []
    if node.op == "PyInterpret":  # Its inputs are the expression, the global names and the local names.
        operands = operands[2:]
    elif is_unpacking(node):
        operands = operands[1:]
    named = []
    if receiver := receiver_of(node, path):
        named.append(NamedInput("self", source_of(receiver)))
    for index, operand in enumerate(operands):
        value = operand.value
        if isinstance(value, Node) and value.op == "make_keyword_arg" and len(value.inputs) == 2:
            named += _with_elements(f"keyword {value.inputs[0]}", inputs_of(value, path)[1])
        elif not is_monad(value):
            named += _with_elements(f"input {index}", operand)
    return named


def odd_inputs(
    inputs: Sequence[NamedInput], message: str
) -> Iterator[tuple[NamedInput, Literal["dtype", "shape"], Operand]]:
    """Yield the tensors whose dtype or shape differs from the others, each with the earliest value that has it."""
    tensors = [each for each in inputs if each.source.is_tensor]
    dtypes = [each.source.type.dtype or "" for each in tensors if each.source.type]
    # Integers beside floats are usual among an operator's inputs, as indices or labels, but not in one tuple.
    is_mixed = len({dtype for dtype in dtypes if "Float" in dtype}) > 1
    if all(each.is_element for each in tensors):
        is_mixed = len(set(dtypes)) > 1
    if any(dtype and re.search(rf"\b{dtype}\b", message) for dtype in dtypes) and "shape" not in message.lower():
        is_mixed = True  # The error is about dtypes.
    aspect: Literal["dtype", "shape"] = "dtype" if is_mixed else "shape"
    counts = Counter(getattr(each.source.type, aspect) for each in tensors)
    for each in tensors:
        value = getattr(each.source.type, aspect)
        if value is not None and counts[value] == 1:
            yield each, aspect, first_with_same(aspect, each.source)


def branches_of(node: Node) -> list[Branch]:
    """For the node that runs one side of an `if`, both sides."""
    switch = node.callee
    if not isinstance(switch, Node) or switch.op.lower() != "switch" or len(switch.inputs) != 3:
        return []
    condition = node.user_frame
    if condition and (condition.text or "").lstrip().startswith(("while ", "for ")):
        return []  # A loop's two sides are its next round and its end, and neither has a type of its own.
    branches = []
    for label, graph in zip(("true", "false"), switch.inputs[1:], strict=True):
        if isinstance(graph, Node) and graph.op == "Partial" and graph.inputs:
            graph = graph.inputs[0]
        frames: list[Frame] = []
        type_ = None
        if isinstance(graph, Graph):
            frames = [each.user_frame for each in graph.nodes if each.user_frame]
            if graph.result and graph.result.input_types:
                type_ = graph.result.input_types[0]
        if condition:  # A branch's graph also holds copies of nodes from before the `if`.
            frames = [each for each in frames if each.path == condition.path and each.line > condition.line]
        branches.append(Branch(label, tuple(frames), type_))
    return branches
