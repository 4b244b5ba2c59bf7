"""The cost of one node and of a group of nodes, and the line and scope for which it counts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from irquery.model.full_names import gradient_scope_in
from irquery.model.graph import FORWARD_ID, RECOMPUTED_MARK, UNIQUE_ID, Module, Node, Parameter, primal_id
from irquery.model.locations import Frame
from irquery.model.traversal import look_through
from irquery.queries.cost.flops import flops
from irquery.queries.cost.memory import new_bytes
from irquery.queries.count import Key


@dataclass(frozen=True, slots=True)
class Cost:
    """The sums over the nodes that have one `key`.

    `text` is the source text, where the key has a line. `unknown_flops` and `unknown_bytes` count the nodes
    that are missing from those sums. `time_ms` is None without a profile.
    """

    key: Key = None
    nodes: int = 0
    flops: int = 0
    bytes: int = 0
    saved_bytes: int = 0
    time_ms: float | None = None
    text: str | None = None
    unknown_flops: int = 0
    unknown_bytes: int = 0


def node_cost(node: Node, saved: Mapping[Node, int]) -> Cost:
    """Return the cost of one node. `saved` is `memory.saved_bytes` of its module."""
    work, sizes = flops(node), new_bytes(node)
    return Cost(
        nodes=1,
        flops=work or 0,
        bytes=sum(size or 0 for size in sizes),
        saved_bytes=saved.get(node, 0),
        unknown_flops=int(work is None),
        unknown_bytes=int(None in sizes),
    )


def cost_frame(node: Node) -> Frame | None:
    """Return the one line for which the cost of a node counts."""
    return node.user_frame or next(iter(node.member_frames), None) or node.near_frame


def cost_layer(node: Node, depth: int | None) -> str | None:
    """Return the layer for which the cost of a node counts, with at most `depth` segments."""
    near = None if node.layer else node.graph.module.tracer.near_node(node)
    layer = (near or node).layer
    return ".".join(layer.split(".")[:depth]) if layer else None


def total(costs: list[Cost], key: Key = None) -> Cost:
    times = [each.time_ms for each in costs if each.time_ms is not None]
    return Cost(
        key=key,
        nodes=sum(each.nodes for each in costs),
        flops=sum(each.flops for each in costs),
        bytes=sum(each.bytes for each in costs),
        saved_bytes=sum(each.saved_bytes for each in costs),
        time_ms=sum(times) if times else None,
        text=next((each.text for each in costs if each.text), None),
        unknown_flops=sum(each.unknown_flops for each in costs),
        unknown_bytes=sum(each.unknown_bytes for each in costs),
    )


_forward_scopes: WeakKeyDictionary[Module, dict[str, set[str]]] = WeakKeyDictionary()


def true_scope(node: Node) -> str | None:
    """Return the printed scope. That of a gradient is moved to the layer of its forward node, if that is certain.

    MindSpore can give the gradients of equal operators one scope, though they belong to different layers.
    A gradient's `forward_unique_id` still names its own forward node.
    """
    forward_id = primal_id(node, FORWARD_ID)
    if forward_id is None:
        return node.scope
    module = node.graph.module
    if module not in _forward_scopes:
        _forward_scopes[module] = _scopes_by_id(module)
    scopes = _forward_scopes[module].get(forward_id, set())
    return gradient_scope_in(next(iter(scopes)), node.scope) if len(scopes) == 1 else node.scope


def _scopes_by_id(module: Module) -> dict[str, set[str]]:
    scopes: dict[str, set[str]] = {}
    for node in module.nodes:
        unique_id = primal_id(node, UNIQUE_ID)
        if node.scope and unique_id and not node.is_backward and not node.has_attr(RECOMPUTED_MARK):
            scopes.setdefault(unique_id, set()).add(node.scope)
    return scopes


def has_shared_scopes(nodes: Iterable[Node]) -> bool:
    """Whether several layers have one scope, as in old releases. A layer of these classes has only one weight."""
    weights: dict[str, Parameter] = {}
    for node in nodes:
        if node.op in ("Conv2D", "MatMul") and node.scope and node.scope.endswith(("-Conv2d", "-Dense")):
            weight = look_through(node.inputs[1]) if len(node.inputs) > 1 and not node.is_backward else None
            if isinstance(weight, Parameter) and weights.setdefault(node.scope, weight) is not weight:
                return True
    return False
