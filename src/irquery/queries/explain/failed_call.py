"""A call that failed, with its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from irquery.model.graph import Input, Node, Primitive
from irquery.model.operators import operator_name
from irquery.model.types import Type
from irquery.model.values import Raw
from irquery.queries.explain.call_stack import is_jump, recursive_call
from irquery.queries.explain.messages import stated
from irquery.queries.explain.names import best_name, function_name, known_name, looked_up_name
from irquery.queries.explain.sources import inputs_of, source_of

MOST_CALLERS = 50
"""How many of the calls around a node are used to follow its inputs back."""


class Argument(NamedTuple):
    """An input of a failed call. `source` is `value`, followed back through parameters and tuples."""

    value: Input
    type: Type | None
    source: Input


class FailedCall(NamedTuple):
    node: Node
    op: str
    arguments: tuple[Argument, ...]


def failed_call(node: Node, callers: Sequence[Node] = ()) -> FailedCall:
    """Describe any node as a failed call. `callers` are the calls around it, outermost first, if they are known."""
    operands = inputs_of(node, (*callers[-MOST_CALLERS:], node))
    arguments = tuple(Argument(each.value, each.type, source_of(each).value) for each in operands)
    return FailedCall(node, best_name(node), arguments)


def _failed_name(nodes: Sequence[Node]) -> str:
    """Name what failed. A name that the user wrote is best; inside a library, the message's operator is."""
    node = nodes[-1]
    if isinstance(node.callee, Node) and is_jump(node):
        return "Switch"
    if graph := stated("called graph", node):
        return function_name(graph[0])
    is_users = bool(node.frames) and node.frames[-1] == node.user_frame
    if (isinstance(node.callee, Primitive) or is_users) and known_name(node):
        return best_name(node)
    if operator := stated("operator", node):
        return operator_name(operator[0])
    if not node.frames and not known_name(node) and len(nodes) > 1:
        return best_name(nodes[-2])  # The helper that unpacks the arguments of the call before it.
    return best_name(node)


def marked_calls(nodes: Sequence[Node]) -> tuple[FailedCall, ...]:
    """Describe the nodes that an analyze_fail file marks, outermost first. The last one is at fault."""
    if recursion := recursive_call(nodes):
        nodes = nodes[: nodes.index(recursion) + 1]  # The node that met the limit is only there by chance.
    calls = [failed_call(node, nodes[max(0, index - MOST_CALLERS) : index]) for index, node in enumerate(nodes)]
    if calls:
        calls[-1] = calls[-1]._replace(op=_failed_name(nodes))
    return tuple(calls)


def is_unread_function(node: Node) -> bool:
    """Whether the failure came while the entry function was read, before any operator ran."""
    return node.op == "resolve" and looked_up_name(node) is not None and "Entry" in str(node.inputs[0])


def is_unparsed(node: Node) -> bool:
    """Whether a node's callee or one of its inputs could not be parsed."""
    return any(isinstance(part, Raw) for part in (node.callee, *node.inputs))
