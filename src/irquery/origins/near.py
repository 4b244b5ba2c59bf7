"""Find the node that an inserted node serves."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from irquery.model.graph import Input, Node, is_monad
from irquery.model.operators import DEPEND_OPS, FUSED_PREFIX, ITEM_OPS, TUPLE_OPS
from irquery.model.traversal import passed_on

_MOST_VISITS = 64
_MOST_INPUTS = 256

# These complete the result of the node before them. Other inserted nodes prepare an input of the node after them.
_COMPLETING_OPS = ITEM_OPS | {"AllReduce", "ReduceScatter", "Send", "MoveTo"}


def find_near_node(node: Node, known: dict[Node, bool]) -> Node | None:
    """Return the nearest node that has a line, in the direction in which this node serves.

    `known` keeps whether each node that a search has visited has one, for the next search in the same module.
    """
    if is_monad(node) or node.id is None:
        return None
    directions = (_producers, _users) if _serves_its_producer(node) else (_users, _producers)
    return _search(node, directions[0], known) or _search(node, directions[1], known)


def _serves_its_producer(node: Node) -> bool:
    producer = node.inputs[0] if node.inputs else None
    if node.op == "Cast" and node.is_backward and isinstance(producer, Node) and node.scope != producer.scope:
        return all(user.scope != node.scope for user in node.users)  # It has the scope of the gradient that it serves.
    if node.op in _COMPLETING_OPS or node.is_backward or node.op == "AddN" or node.op.startswith(FUSED_PREFIX):
        return True
    if not isinstance(producer, Node):
        return False
    if node.op == "Cast":  # It converts a result back, where the kernel ran in another dtype than was inferred.
        kernel = producer.inputs[0] if producer.op in ITEM_OPS and producer.inputs else producer
        if isinstance(kernel, Node) and kernel.op != "Cast" and node.dtype == producer.dtype:
            return any(each and each.dtype != node.dtype for each in kernel.device_outputs[:1])
    return False


def _producers(node: Node) -> Iterable[Input]:
    source, passed = node.inputs[0] if node.inputs else None, passed_on(node)
    if passed and passed[1] and isinstance(source, Node) and source.op in TUPLE_OPS:
        return source.inputs[passed[1][0] :][:1]  # The other items of the tuple have nothing to do with it.
    return node.inputs[:1] if node.op in DEPEND_OPS else node.inputs[:_MOST_INPUTS]


def _users(node: Node) -> Iterable[Input]:
    # A forward node also feeds its gradient, which comes later.
    return [user for user in node.users[:_MOST_VISITS] if user.op not in DEPEND_OPS or user.inputs[0] is node]


def _search(start: Node, step: Callable[[Node], Iterable[Input]], known: dict[Node, bool]) -> Node | None:
    """Search breadth first, through nodes that have no line themselves."""
    queue, seen = [start], {start}
    for node in queue:
        for other in step(node):
            if len(queue) > _MOST_VISITS:
                return None
            if isinstance(other, Node) and other not in seen and not is_monad(other):
                if other not in known:
                    known[other] = bool(other.user_frame or other.member_frames)
                if known[other]:
                    return other
                if other.op.startswith(FUSED_PREFIX):  # It hides lines that lie nearer than those behind it.
                    return None
                queue.append(other)
                seen.add(other)
    return None
