"""The scope for which a node's cost counts.

MindSpore can give the gradients of equal operators one scope, though they belong to different layers.
A gradient's `forward_unique_id` still names its own forward node.
"""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from irquery.model.full_names import gradient_scope_in
from irquery.model.graph import RECOMPUTED_MARK, Module, Node, Parameter

_forward_scopes: WeakKeyDictionary[Module, dict[str, set[str]]] = WeakKeyDictionary()


def true_scope(node: Node) -> str | None:
    """Return the printed scope. That of a gradient is moved to the layer of its forward node, if that is certain."""
    if not node.has_attr("forward_unique_id"):
        return node.scope
    module = node.graph.module
    if module not in _forward_scopes:
        _forward_scopes[module] = _scopes_by_id(module)
    scopes = _forward_scopes[module].get(str(node.attrs["forward_unique_id"]), set())
    return gradient_scope_in(next(iter(scopes)), node.scope) if len(scopes) == 1 else node.scope


def _scopes_by_id(module: Module) -> dict[str, set[str]]:
    scopes: dict[str, set[str]] = {}
    for node in module.nodes:
        if node.scope and node.has_attr("unique_id") and not node.is_backward and not node.has_attr(RECOMPUTED_MARK):
            scopes.setdefault(str(node.attrs["unique_id"]), set()).add(node.scope)
    return scopes


def has_shared_scopes(nodes: Iterable[Node]) -> bool:
    """Whether several layers have one scope, as in old releases. A layer of these classes has only one weight."""
    weights: dict[str, Parameter] = {}
    for node in nodes:
        if node.op in ("Conv2D", "MatMul") and node.scope and node.scope.endswith(("-Conv2d", "-Dense")):
            weight = node.inputs[1] if len(node.inputs) > 1 and not node.is_backward else None
            if isinstance(weight, Node) and weight.op == "Load" and weight.inputs:
                weight = weight.inputs[0]
            if isinstance(weight, Parameter) and weights.setdefault(node.scope, weight) is not weight:
                return True
    return False
