"""The front-end graph, prepared for pairing, and what shows that two nodes are the same call."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cached_property

from irquery.model.graph import Module, Node, Parameter, is_monad
from irquery.model.operators import CONTROL_OPS, INSERTED_OPS
from irquery.model.values import Tensor
from irquery.origins.dataflow import Dataflow, Link


def label_of(node: Node) -> Hashable:
    """Return what stays the same when a node goes through the back end."""
    if node.op not in INSERTED_OPS:
        return node.op, node.dtype, node.shape
    # A Cast that the back end inserted has no stack, so it cannot be a Cast of the user's.
    before = node.input_types[0] if node.input_types else None
    return node.op, node.dtype, node.shape, before and before.dtype, any(node.stacks)


def innermost_frames(node: Node) -> set[object]:
    """Calls that get one stack by mistake go through one function, so the innermost frame is still right."""
    return {stack[-1][:2] for stack in node.stacks if stack}


def _has_same_constants(node: Node, other: Node) -> bool:
    """The back end converts some constants to another kind, so only those of one kind are compared."""
    for ours, theirs in zip(node.inputs, other.inputs, strict=False):
        if isinstance(ours, Tensor) and isinstance(theirs, Tensor):
            if ours.data != theirs.data and ours.dtype == theirs.dtype:
                return False
        elif type(ours) is type(theirs) and isinstance(ours, int | float | tuple | str) and ours != theirs:
            return False
    return True


def _has_same_attrs(node: Node, other: Node) -> bool:
    ours, theirs = (each.attr_groups.get("primitive", {}) for each in (node, other))
    return all(ours[key] == theirs[key] for key in ours.keys() & theirs.keys())


def _has_same_expression(node: Node, other: Node) -> bool:
    """An operator that the user's code calls directly has the right line, since that is its innermost frame."""
    if not node.frames or node.frames[-1].is_library:
        return True
    return node.frames[-1] in other.frames


def _has_same_scope(node: Node, other: Node) -> bool:
    return node.scope == other.scope


def _has_same_direction(node: Node, other: Node) -> bool:
    return node.forward_stacks == other.forward_stacks


TIE_BREAKS: tuple[Callable[[Node, Node], bool], ...] = (
    _has_same_scope, _has_same_constants, _has_same_attrs, _has_same_direction, _has_same_expression,
)  # fmt: skip
"""Tests that choose among several candidates. One that no candidate passes is ignored."""


_MOST_MEMBERS = 8
_SPLITTING_OPS = CONTROL_OPS | {"PyExecute", "Return"}


class FrontEnd(Dataflow):
    """The front-end graph, with the tables in which candidates are looked up."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.labels = {node: label_of(node) for node in module.nodes}
        self.index: dict[Hashable, list[Node]] = {}
        for node, label in self.labels.items():
            for key in (node.op, label, (label, node.scope)):
                self.index.setdefault(key, []).append(node)

    @cached_property
    def parameters(self) -> dict[Hashable, list[Parameter]]:
        table: dict[Hashable, list[Parameter]] = {}
        for parameter in self.module.parameters:
            table.setdefault((parameter.name, parameter.dtype, parameter.shape), []).append(parameter)
        return table

    @cached_property
    def segments(self) -> dict[Link, int]:
        """Number the runs of nodes between the places where the back end splits a graph."""
        segments: dict[Link, int] = {}
        number = 0
        for node in self.module.nodes:
            segments[node] = number
            if node.op in _SPLITTING_OPS:
                segments[node] = number + 1
                number += 2
        return segments

    def members(self, result: Node, inputs: set[Link]) -> list[Node]:
        """Return the few nodes that compute `result` from just these inputs, or none if there are no such nodes."""
        members, reached = [result], set()
        for member in members:
            for value in self.inputs[member]:
                if value in inputs:
                    reached.add(value)
                elif value not in members and not is_monad(value):
                    if not isinstance(value, Node) or len(members) == _MOST_MEMBERS:
                        return []
                    members.append(value)
        return members[::-1] if reached == inputs else []
