"""The front-end graph, prepared for pairing."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from irquery.model.graph import Module, Node, Parameter, is_monad
from irquery.origins.dataflow import Dataflow, Link
from irquery.origins.evidence import label_of

_MOST_MEMBERS = 8
_SPLITTING_OPS = ("call", "Partial", "Switch", "switch_layer", "PyExecute", "Return")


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
