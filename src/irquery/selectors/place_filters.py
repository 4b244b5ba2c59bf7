"""The selectors for where a node is: its source line, scope, graph, and the forward or backward pass."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from irquery.diagnostics import Note
from irquery.engine.results import FileResult
from irquery.model.full_names import OP_SUFFIX
from irquery.model.graph import Node, Parameter
from irquery.parser.lazy.module import FileModule
from irquery.parser.lazy.node import FileNode
from irquery.parser.prefilters import Prefilter
from irquery.patterns.value_match import glob_matcher
from irquery.selectors.filters import Filter, report_raw
from irquery.selectors.line_notes import has_short_stacks, note_short_stacks, note_unsure_lines
from irquery.selectors.line_range import parse_line_range


class AtFilter(Filter):
    needs = ("locations",)

    def __init__(self, places: Sequence[str]) -> None:
        self.places = [parse_line_range(place) for place in places]
        self.file_names = [place.path.rpartition("/")[2] for place in self.places]
        lines = [place.first if place.first == place.last else None for place in self.places]
        self.lines = list(zip(self.file_names, lines, strict=True))
        self._verdicts: dict[int, tuple[object, bool]] = {}

    def prefilter_for(self, module: FileModule) -> Prefilter | None:
        if has_short_stacks(module):  # The nodes that do not match are needed too, to say if the count is exact.
            return None
        return module.location_prefilter(self.lines)

    def test(self, node: FileNode) -> bool:
        if node.frames and not node.graph.context.is_back_end:  # The usual case, in which they are the same.
            return any(map(self._is_in, node.stacks))
        return any(map(self._is_in, node.true_stacks))

    def _is_in(self, stack: Any) -> bool:
        if id(stack) not in self._verdicts:  # Equal stacks are mostly one object.
            self._verdicts[id(stack)] = (stack, any(place.starts(frame) for place in self.places for frame in stack))
        return self._verdicts[id(stack)][1]

    def why_not(self, node: Node) -> str:
        frame = node.user_frame or next((stack[-1] for stack in node.stacks if stack), None)
        return f"it comes from {frame}" if frame else "it has no location"

    def filter(self, module: FileModule, nodes: list[Any], result: FileResult) -> list[Any]:
        for node in nodes:
            node.parse_locations()
        kept = super().filter(module, nodes, result)
        if module.is_back_end:
            note_unsure_lines(nodes, result.notes.append, "doubt")
        self._verdicts.clear()
        report_raw(module, result, "annotation", self.file_names)
        matched = set(kept)
        if has_short_stacks(module) and any(any(node.stacks) for node in nodes if node not in matched):
            note_short_stacks(module, result)  # The frames that are not printed may be at this line.
        return kept


class ScopeFilter(Filter):
    def __init__(self, scopes: Sequence[str]) -> None:
        names_a_node = any(re.search(rf"{OP_SUFFIX}[\d*?[][^/]*/?$", scope) for scope in scopes)
        self.needs = ("full names",) if names_a_node else ("scopes",)
        self.words = [max(re.split(r"[*?/]|\[.*?\]", scope), key=len) for scope in scopes]
        """For each scope, a text that any line which names it must contain."""
        self.has_glob = any(re.search(r"[*?[]", scope) for scope in scopes)
        self.choices = [[glob_matcher([part]) for part in scope.strip("/").split("/")] for scope in scopes]

    def test(self, node: Node) -> bool:
        return self._fits(node.full_name or node.scope or "")

    def _fits(self, name: str) -> bool:
        segments = name.split("/")
        return any(
            all(accepts(segment) for accepts, segment in zip(choice, segments[start:], strict=False))
            for choice in self.choices
            for start in range(len(segments) - len(choice) + 1)
        )

    def why_not(self, node: Node) -> str:
        return f"its scope is {node.full_name or node.scope or 'not given'}"

    def filter(self, module: FileModule, nodes: list[Any], result: FileResult) -> list[Any]:
        kept = super().filter(module, nodes, result)
        report_raw(module, result, "annotation", self.words)
        unnamed = {(node.scope, node.op) for node in nodes if self.has_glob and node.scope and not node.full_name}
        if any(self._fits(f"{scope}/{op}{OP_SUFFIX}0") and not self._fits(scope) for scope, op in unnamed):
            text = "there are no full names here; where there are, their last segment makes more nodes fit this scope"
            result.notes.append(Note("floor", text))
        return kept


class GraphFilter(Filter):
    def __init__(self, names: Sequence[str]) -> None:
        self.accepts = glob_matcher([*names, *(name.removeprefix("@") for name in names)])

    def test(self, node: Node | Parameter) -> bool:
        return self.accepts(node.graph.name)

    def why_not(self, node: Node) -> str:
        return f"it is in the graph {node.graph.name}"


class DirectionFilter(Filter):
    needs = ("directions",)

    def __init__(self, is_backward: bool) -> None:
        self.is_backward = is_backward

    def test(self, node: Node) -> bool:
        return node.is_backward == self.is_backward

    def why_not(self, node: Node) -> str:
        return f"it is a {'backward' if node.is_backward else 'forward'} node"
