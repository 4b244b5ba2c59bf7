"""Count the selected nodes of one file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from irquery.engine.results import FileResult
from irquery.model.graph import Node
from irquery.parser.lazy.module import FileModule
from irquery.selectors.line_notes import note_short_stacks, note_unsure_lines
from irquery.selectors.selector import Selector

# For each key: how to read it from a node, and the kinds of data that the file must have.
_KEYS: dict[str | None, tuple[Callable[[Node], str | None], list[str]]] = {
    None: (lambda node: None, []),
    "op": (lambda node: node.op, []),
    "line": (lambda node: str(frame) if (frame := node.user_frame) else None, ["locations"]),
    "scope": (lambda node: node.scope, ["scopes"]),
    "dtype": (lambda node: node.dtype, ["types"]),
    "graph": (lambda node: node.graph.name, []),
}


class NodeCount(Selector):
    def __init__(self, selectors: Mapping[str, Any], key: str | None = None) -> None:
        super().__init__(selectors)
        self.key = key
        self.needs = [*self.needs, *_KEYS[key][1]]

    def run(self, module: FileModule, result: FileResult) -> Counter[str | None]:
        if self.key == "line" and "at" not in self.given:
            note_short_stacks(module, result)
        nodes = super().run(module, result)
        if self.key == "line" and "at" not in self.given:
            note_unsure_lines(nodes, result.notes.append)
        return Counter(map(_KEYS[self.key][0], nodes))
