"""A call that failed, with its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from irquery.model.graph import Graph, Input, Node, Parameter
from irquery.model.types import Type
from irquery.queries.explain.names import best_name


class Argument(NamedTuple):
    """An input of a failed call. `source` is `value`, or for a parameter what the callers passed for it."""

    value: Input
    type: Type | None
    source: Input


class FailedCall(NamedTuple):
    node: Node
    op: str
    arguments: tuple[Argument, ...]


def _source(value: Input, callers: Sequence[Node]) -> Input:
    """Follow a parameter up the marked calls, as far as each one's operands are plainly its graph's parameters."""
    for caller in reversed(callers):
        if not isinstance(value, Parameter):
            break
        formals = value.graph.parameters
        if caller.graph is value.graph or value.is_weight or len(caller.inputs) != len(formals):
            break
        if isinstance(caller.callee, Graph) and caller.callee is not value.graph:
            break
        value = caller.inputs[formals.index(value)]
    return value


def failed_call(node: Node, callers: Sequence[Node] = ()) -> FailedCall:
    """Describe any node as a failed call. `callers` are the calls around it, outermost first, if they are known."""
    types = node.input_types if len(node.input_types or ()) == len(node.inputs) else None
    arguments = zip(node.inputs, types or [None] * len(node.inputs), strict=True)
    return FailedCall(node, best_name(node), tuple(Argument(v, t, _source(v, callers)) for v, t in arguments))


def marked_calls(nodes: Sequence[Node]) -> tuple[FailedCall, ...]:
    """Describe the nodes that an analyze_fail file marks, outermost first."""
    return tuple(failed_call(node, nodes[max(0, index - 50) : index]) for index, node in enumerate(nodes))
