"""The row in which the cost or the memory of a node counts: its line, its layer, its scope, or another key."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from weakref import WeakKeyDictionary

from irquery.diagnostics import Note
from irquery.errors import IrqueryError
from irquery.model.full_names import gradient_scope_in, names_a_cell, scope_at_depth
from irquery.model.graph import FORWARD_ID, RECOMPUTED_MARK, UNIQUE_ID, Module, Node, Parameter, primal_id
from irquery.model.locations import Frame
from irquery.model.traversal import look_through
from irquery.selectors.group_keys import FILE_KEYS, KeyValue, node_key
from irquery.selectors.node_count import notes_on_keys


class RowKeys:
    """The keys that a user chose. With none, it is the line; or with a depth, the scope or else the layer."""

    def __init__(self, by: str | Sequence[str] | None, depth: int | None) -> None:
        self._is_default = by is None
        if by is None:
            by = "line" if depth is None else "scope"
        self.is_single = isinstance(by, str)
        self.names = [by] if isinstance(by, str) else list(by)
        if not self.names:
            raise IrqueryError("give at least one key to sum by")
        if depth is not None and (depth < 1 or {"scope", "layer"}.isdisjoint(self.names)):
            raise IrqueryError("a depth is a number from 1, and needs the key scope or layer")
        self._depth = depth
        self.of_nodes = [name for name in self.names if name not in FILE_KEYS]
        for name in self.of_nodes:
            node_key(name)  # This raises if there is no such key.

    def _uses_layers_for_scopes(self, module: Module) -> bool:
        return self._is_default and "scope" in self.names and _has_only_layers(module)

    def place(self, node: Node, scoped: Node) -> tuple[tuple[KeyValue, ...], str | None]:
        """Return the values of the keys for a node, and its source text. The scope is that of `scoped`."""
        frame = cost_frame(node) if "line" in self.names else None
        values: list[KeyValue] = []
        for name in self.of_nodes:
            if name == "line":
                values.append(str(frame) if frame else None)
            elif name == "layer" or (name == "scope" and self._uses_layers_for_scopes(scoped.graph.module)):
                values.append(cost_layer(node, self._depth))
            elif name == "scope":
                scope = true_scope(scoped)
                values.append(scope_at_depth(scope, self._depth) if self._depth else scope)
            else:
                values.append(node_key(name).read(node))
        return tuple(values), frame.text.strip() if frame and frame.text else None

    def notes_on_scopes(self, module: Module) -> Iterator[Note]:
        if "scope" in self.names and has_shared_scopes(module.nodes):
            yield Note("doubt", "this dump gives several layers one scope, so they share a row")
        if self._uses_layers_for_scopes(module):
            yield Note("note", "the scopes name no cells, so the rows are layers, as weights name them")

    def notes(self, module: Module, nodes: Sequence[Node]) -> list[Note]:
        """Return all that a reader of the rows of these nodes should know."""
        return [*notes_on_keys(self.names, module, nodes), *self.notes_on_scopes(module)]


def cost_frame(node: Node) -> Frame | None:
    """Return the one line for which the cost of a node counts."""
    return node.user_frame or next(iter(node.member_frames), None) or node.near_frame


def cost_layer(node: Node, depth: int | None) -> str | None:
    """Return the layer for which the cost of a node counts, with at most `depth` segments."""
    near = None if node.layer else node.graph.module.tracer.near_node(node)
    layer = (near or node).layer
    return ".".join(layer.split(".")[:depth]) if layer else None


_only_layers: WeakKeyDictionary[Module, bool] = WeakKeyDictionary()


def _has_only_layers(module: Module) -> bool:
    """Whether some node has a layer, and no scope names a cell."""
    if module not in _only_layers:
        has_cells = any(names_a_cell(node.scope) for node in module.nodes)
        _only_layers[module] = not has_cells and any(node.layer for node in module.nodes)
    return _only_layers[module]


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
