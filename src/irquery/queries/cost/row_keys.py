"""The keys that `cost` takes by default, and the source text of a row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irquery.errors import IrqueryError
from irquery.gaps import Note, Remark
from irquery.model.full_names import names_a_cell
from irquery.model.graph import Module, Node
from irquery.selectors.group_keys import Grouping, KeyValue, cost_frame
from irquery.selectors.lines import is_shown_line_unsure


class RowKeys:
    """The keys that a user chose. With none, it is the line; or with a depth, the scope or else the layer."""

    def __init__(self, by: str | Sequence[str] | None, depth: int | None) -> None:
        self._layers = Grouping("layer", depth, is_for_cost=True) if by is None and depth is not None else None
        if by is None:
            by = "line" if depth is None else "scope"
        self.grouping = Grouping(by, depth, is_for_cost=True)
        if not self.grouping.names:
            raise IrqueryError("give at least one key to sum by")

    def place(
        self, node: Node, origin: Node | None = None, layer: str | None = None
    ) -> tuple[tuple[KeyValue, ...], str | None]:
        """Return the values of the node keys, and the source text of the line among them."""
        if self._layers and _has_only_layers((origin or node).graph.module):
            return self._layers.values_of(node, layer=layer), None
        frame = cost_frame(node) if "line" in self.grouping.names else None
        return self.grouping.values_of(node, origin, layer), frame.text.strip() if frame and frame.text else None

    def is_line_unsure(self, node: Node) -> bool:
        """Whether the rows are lines, and a node may belong in another."""
        is_by_line = "line" in self.grouping.names
        return is_by_line and is_shown_line_unsure(node if any(node.true_stacks) else node.near_node or node)

    def has_layers(self, module: Module) -> bool:
        return "layer" in self.grouping.names or bool(self._layers and _has_only_layers(module))

    def remarks_on_default(self, module: Module) -> Iterator[Remark]:
        if self._layers and not any(names_a_cell(node.scope) for node in module.nodes):
            yield from module.tracer.gaps
        if self._layers and _has_only_layers(module):
            yield Note("note", "the scopes name no cells, so the rows are layers, as weights name them")


def _has_only_layers(module: Module) -> bool:
    return module.remembered(_names_layers_but_no_cells)


def _names_layers_but_no_cells(module: Module) -> bool:
    return not any(names_a_cell(node.scope) for node in module.nodes) and any(node.layer for node in module.nodes)
