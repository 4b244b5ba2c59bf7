"""The scope for which the cost of a node counts, and where scopes do not tell layers apart."""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from irquery.model.full_names import gradient_scope_in
from irquery.model.graph import FORWARD_ID, RECOMPUTED_MARK, UNIQUE_ID, Module, Node, Parameter, primal_id
from irquery.model.traversal import look_through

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
