"""The selector `layer`, which chooses the nodes of a cell and of the cells inside it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from irquery.diagnostics import plural
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.gaps import Unsure
from irquery.model.graph import Module, Node
from irquery.patterns.value_match import glob_matcher
from irquery.selectors.filters import Filter, Unknown


def layers_of_calls(node: Node) -> Counter[str | None]:
    """Return how many calls of a node each layer makes. Lazy cells share one graph, and so its nodes."""
    calls = node.graph.module.tracer.trace(node).calls
    return Counter(each.layer if each else None for each in calls) or Counter([node.layer])


def layers_for_cost(node: Node) -> Counter[str | None]:
    """The cost of a node that has no layer counts for the node that it serves."""
    own = layers_of_calls(node)
    return own if any(own) else layers_of_calls(node.near_node or node)


class LayerFilter(Filter):
    needs = ("locations",)

    def __init__(self, names: Sequence[str]) -> None:
        self._has_name = glob_matcher([*names, *(f"{name}.*" for name in names)])
        self.layers_of = layers_of_calls

    def holds(self, layer: str | None) -> bool:
        return layer is not None and self._has_name(layer)

    def test(self, node: Node) -> bool:
        return any(map(self.holds, self.layers_of(node)))

    def why_not(self, node: Node) -> str:
        return f"its layer is {node.layer}" if node.layer else "it has no layer"

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        result.remarks += module.tracer.gaps
        if not module.tracer.has_call_tree:
            if module.tracer.gaps:
                raise IrqueryError("; ".join(["has no layers", *(gap.text for gap in module.tracer.gaps)]), module.file)
            result.missing_data = "layers"
            return []
        return super().filter(module, nodes, result)

    def unknown(self, module: Module, nodes: list[Any]) -> list[Unknown]:
        traces = {node: module.tracer.trace(node) for node in nodes if not self.test(node)}
        unsure = [node for node, trace in traces.items() if any(map(self.holds, trace.inner_layers))]
        unpaired = [node for node, trace in traces.items() if trace.doubt and not trace.is_from_call_tree]
        return [Unknown(list(dict.fromkeys(unsure + unpaired)), _unsure_layer_gap)]


def _unsure_layer_gap(nodes: Sequence[Node]) -> Unsure:
    return Unsure(f"{plural(len(nodes), 'node')} may be in this layer: each serves several layers, or one of several")
