"""The selectors `at` and `near`, which choose nodes by their source lines."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from irquery.engine.results import SHORT_STACKS, FileResult
from irquery.files.stage_names import TYPE_INFERENCE
from irquery.model.graph import Module, Node
from irquery.model.locations import Frame, Stack, is_definition
from irquery.model.traces import Doubt
from irquery.parser import shortcuts
from irquery.parser.prefilters import Prefilter
from irquery.selectors.filters import Filter, Unknown, report_raw
from irquery.selectors.lines import frames_of, parse_line_range, unsure_line_gap
from irquery.selectors.movable_lines import movable_nodes

_FRAMES_OF_ONE_FUNCTION = 2  # Its `def`, and the line.


class AtFilter(Filter):
    needs = ("locations",)

    def __init__(self, places: Sequence[str]) -> None:
        self.places = [parse_line_range(place) for place in places]
        self.file_names = [place.path.rpartition("/")[2] for place in self.places]
        lines = [place.first if place.first == place.last else None for place in self.places]
        self.lines = list(zip(self.file_names, lines, strict=True))
        self._verdicts: dict[int, tuple[object, bool]] = {}
        self._settled: dict[int, tuple[object, bool]] = {}

    def prefilter_for(self, module: Module, is_wide: bool = False) -> Prefilter | None:
        if is_wide or not module.has_whole_stacks:  # The other nodes are needed too, to say if the count is exact.
            return None
        if module.tracer.may_move_lines or module.tracer.has_unchecked_lines:
            return None  # The true line of a node need not be in its record.
        return shortcuts.location_prefilter(module, self.lines)

    def test(self, node: Node) -> bool:
        return any(map(self._is_in, node.true_stacks))

    def _is_in(self, stack: Any) -> bool:
        if id(stack) not in self._verdicts:  # Equal stacks are mostly one object.
            self._verdicts[id(stack)] = (stack, any(map(self._starts, stack)))
        return self._verdicts[id(stack)][1]

    def _starts(self, frame: Frame) -> bool:
        return any(place.starts(frame) for place in self.places)

    def why_not(self, node: Node) -> str:
        frame = node.user_frame or next((stack[-1] for stack in node.stacks if stack), None)
        return f"it comes from {frame}" if frame else "it has no location"

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        self._verdicts.clear()
        self._settled.clear()
        if not module.tracer.has_call_tree:  # With a call tree they have been parsed, or their lines were stored.
            shortcuts.parse_locations(nodes)
        kept = super().filter(module, nodes, result)
        result.remarks += module.tracer.gaps
        report_raw(module, result, "annotation", self.file_names)
        matched = set(kept)
        if not module.has_whole_stacks and any(any(node.stacks) for node in nodes if node not in matched):
            result.remarks.append(SHORT_STACKS)  # The frames that are not printed may be at this line.
        return kept

    def unknown(self, module: Module, nodes: list[Any]) -> list[Unknown]:
        tracer = module.tracer
        if not nodes or not (tracer.may_move_lines or tracer.has_unchecked_lines):
            return []
        movable: set[Node] = set()
        if tracer.has_unchecked_lines and (unsettled := [node for node in nodes if not self._is_settled(node)]):
            movable = movable_nodes(module, unsettled)
        unsure = []
        for node in nodes:
            trace = tracer.trace(node) if tracer.may_move_lines else None
            if trace and self._is_only_maybe_here(node, trace.maybe_at):
                unsure.append(node)
            elif trace and trace.alternatives:
                is_here = self.test(node)
                if any(self._is_in(stack) != is_here for stack in trace.alternatives if stack):
                    unsure.append(node)
            elif not (trace and trace.is_from_call_tree):
                has_doubt = trace is not None and trace.doubt not in (None, Doubt.NO_CALL_TREE)
                if (has_doubt or node in movable) and not self._is_settled(node):
                    unsure.append(node)
        return [Unknown(unsure, unsure_line_gap)]

    def _is_only_maybe_here(self, node: Node, lines: Stack) -> bool:
        """`lines` are those on which a call with no frame can be."""
        return self._is_in(lines) and not (all(map(self._starts, lines)) and self.test(node))

    def _is_settled(self, node: Node) -> bool:
        stacks = node.true_stacks
        if id(stacks) not in self._settled:
            self._settled[id(stacks)] = stacks, self._has_settled_stacks(node)
        return self._settled[id(stacks)][1]

    def _has_settled_stacks(self, node: Node) -> bool:
        """Inlining changes only the callers in a stack. Its first frame and its innermost function are right."""
        stacks = [stack for stack in node.true_stacks if stack]
        if not stacks:
            return False
        has_definitions = any(frame.end_line for frame in stacks[0])
        if any(self._starts(stack[-1]) or (has_definitions and self._starts(stack[0])) for stack in stacks):
            return True
        return not self.test(node) and has_definitions and all(map(self._has_no_caller_here, stacks))

    def _has_no_caller_here(self, stack: Stack) -> bool:
        if len(stack) <= _FRAMES_OF_ONE_FUNCTION:
            return True
        return all(place.lies_in(stack[-_FRAMES_OF_ONE_FUNCTION]) for place in self.places)

    def near_misses(self, module: Module, nodes: list[Any]) -> dict[Node, str]:
        found = {}
        shortcuts.parse_locations(nodes)
        all_frames = cache(partial(frames_of, module))
        by_stacks: dict[object, str | None] = {}
        for node in nodes:
            stacks = node.true_stacks
            if stacks not in by_stacks:
                by_stacks[stacks] = self._statement_around([frame for stack in stacks for frame in stack], all_frames)
            text = by_stacks[stacks]
            if not text and not (any(stacks) and node.user_frame):
                text = self._why_it_has_no_line(node)
            if not text and module.tracer.has_unchecked_lines:
                text = self._merged_line(node, all_frames)
            if text:
                found[node] = text
        return found

    def _statement_around(self, frames: Sequence[Frame], all_frames: Callable[[], set[Frame]]) -> str | None:
        for place in self.places:
            for frame in reversed(frames):
                if place.continues(frame, all_frames):
                    return place.later_line_advice(frame.line)
        return None

    def _merged_line(self, node: Node, all_frames: Callable[[], set[Frame]]) -> str | None:
        """A call that was merged with an equal one leaves no frame after inlining."""
        functions = [frame for stack in node.true_stacks for frame in stack if is_definition(frame.text or "")]
        for place in self.places:
            if any(map(place.lies_in, functions)) and not any(map(place.starts, all_frames())):
                cause = f"only the file *_{TYPE_INFERENCE}_*.ir of the same compile, in the same folder, would tell"
                return f"no node has {place}, and its calls may have been merged with others of that function; {cause}"
        return None

    def _why_it_has_no_line(self, node: Node) -> str | None:
        for place in self.places:
            if any(map(place.starts, node.near_stack)):
                return f"{node.op} was inserted near {place}, and has no line of its own; --near selects such nodes"
            if any(map(place.lies_in, node.graph.module.tracer.trace(node).unplaced_in)):
                return f"{node.op} comes from the function around {place}, but MindSpore gives it no line"
        return None


class NearFilter(Filter):
    needs = ("locations",)

    def __init__(self, places: Sequence[str]) -> None:
        self.places = places
        self.ranges = [parse_line_range(place) for place in places]

    def test(self, node: Node) -> bool:
        return any(place.starts(frame) for frame in node.near_stack for place in self.ranges)

    def why_not(self, node: Node) -> str:
        return f"it is near {node.near_frame}" if node.near_frame else "it has no near line"

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        kept = super().filter(module, nodes, result)
        result.remarks += module.tracer.gaps
        return kept

    def unknown(self, module: Module, nodes: list[Any]) -> list[Unknown]:
        """The answer for an inserted node is as sure as the line of the node that it serves."""
        served = {node: near for node in nodes if (near := node.near_node)}
        groups = AtFilter(self.places).unknown(module, list(dict.fromkeys(served.values())))
        unsure = {node for group in groups for node in group.nodes}
        return [Unknown([node for node in served if served[node] in unsure], unsure_line_gap)]
