"""The filters of the selectors. Each tests a node, and can say why the node failed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from irquery.diagnostics import plural
from irquery.engine.results import SHORT_STACKS, FileResult
from irquery.errors import IrqueryError
from irquery.gaps import Damaged, LeftOut, Note
from irquery.model import dtypes
from irquery.model.full_names import OP_SUFFIX
from irquery.model.graph import Module, Node, Parameter
from irquery.model.operators import CALL, PLUMBING_OPS, UNKNOWN_OP, operator_name
from irquery.model.traces import Doubt
from irquery.parser import prefilters, shortcuts
from irquery.parser.lazy.module import unparsed_so_far
from irquery.parser.prefilters import Prefilter
from irquery.patterns.value_match import (
    INSTANCE_NAME_KEYS,
    UNKNOWN_RANK,
    calls_graph,
    fits_shape,
    glob_matcher,
    parse_shape,
)
from irquery.selectors.lines import parse_line_range, unsure_lines


class Filter:
    needs: tuple[str, ...] = ()
    """The kinds of data that a file must have."""

    def prefilter_for(self, module: Module) -> Prefilter | None:
        """Return a quick test that every matching node passes, if there is one."""
        return None

    def test(self, node: Any) -> bool:
        raise NotImplementedError

    def why_not(self, node: Any) -> str:
        raise NotImplementedError

    def passes_any(self, nodes: Sequence[Any]) -> bool:
        return any(map(self.test, nodes))

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        """Return the nodes that pass, and note in `result` what makes that uncertain."""
        return [node for node in nodes if self.test(node)]


def report_raw(module: Module, result: FileResult, part: str, words: Sequence[str] = ("",)) -> None:
    """Make it a problem if an unreadable part, met so far, holds one of the words."""
    for raw in unparsed_so_far(module):
        if raw.part == part and any(word in raw.text for word in words):
            message = f"cannot read the {part} here, so some matches may be missing: {raw.text[:60]!r}"
            result.remarks.append(Damaged(message, line=raw.line))
            return


class OpFilter(Filter):
    def __init__(self, names: Sequence[str]) -> None:
        names = [operator_name(name) for name in names]
        self.accepts = glob_matcher(names)
        self.prefilter = prefilters.for_operators(names)

    def prefilter_for(self, module: Module) -> Prefilter | None:
        return self.prefilter

    def test(self, node: Node) -> bool:
        return self.accepts(node.op)

    def why_not(self, node: Node) -> str:
        return f"its operator is {node.op}"

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        ops = {node.op for node in nodes}
        if UNKNOWN_OP in ops:
            report_raw(module, result, "operands")
        wanted = set(filter(self.accepts, ops))
        return [node for node in nodes if node.op in wanted]


class NotOpFilter(Filter):
    def __init__(self, names: Sequence[str]) -> None:
        self.names = [operator_name(name) for name in names]
        self.rejects = glob_matcher(self.names)
        for name in self.names:
            if re.search(r"[|,(\s]", name):
                raise IrqueryError(f"{name!r} is not one operator's name; repeat the selector (a list in Python)")

    def test(self, node: Node) -> bool:
        return not self.rejects(node.op)

    def why_not(self, node: Node) -> str:
        return f"its operator is {node.op}"

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        kept = super().filter(module, nodes, result)
        ops = {node.op for node in kept}
        if UNKNOWN_OP in ops:
            report_raw(module, result, "operands")
        in_any_case = glob_matcher(name.lower() for name in self.names)
        for op in sorted(ops):
            if in_any_case(op.lower()):
                result.remarks.append(Note("warning", f"{op} is not left out: the name was given in another case"))
        return kept


class AtFilter(Filter):
    needs = ("locations",)

    def __init__(self, places: Sequence[str]) -> None:
        self.places = [parse_line_range(place) for place in places]
        self.file_names = [place.path.rpartition("/")[2] for place in self.places]
        lines = [place.first if place.first == place.last else None for place in self.places]
        self.lines = list(zip(self.file_names, lines, strict=True))
        self._verdicts: dict[int, tuple[object, bool]] = {}

    def prefilter_for(self, module: Module) -> Prefilter | None:
        if not module.has_whole_stacks:  # The nodes that do not match are needed too, to say if the count is exact.
            return None
        if module.tracer.may_move_lines:  # The true line of a node need not be in its record.
            return None
        return shortcuts.location_prefilter(module, self.lines)

    def test(self, node: Node) -> bool:
        return any(map(self._is_in, node.true_stacks))

    def _is_in(self, stack: Any) -> bool:
        if id(stack) not in self._verdicts:  # Equal stacks are mostly one object.
            self._verdicts[id(stack)] = (stack, any(place.starts(frame) for place in self.places for frame in stack))
        return self._verdicts[id(stack)][1]

    def _may_be_here(self, node: Node) -> bool:
        """Whether a node that does not match may have one of the places as its true line."""
        tracer = node.graph.module.tracer
        if not tracer.may_move_lines:
            return False
        trace = tracer.trace(node)
        return trace.doubt in (Doubt.NO_FRONT_END, Doubt.OLD_RELEASE) or any(map(self._is_in, trace.alternatives))

    def why_not(self, node: Node) -> str:
        frame = node.user_frame or next((stack[-1] for stack in node.stacks if stack), None)
        return f"it comes from {frame}" if frame else "it has no location"

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        shortcuts.parse_locations(nodes)
        kept = super().filter(module, nodes, result)
        matched = set(kept)
        concerned = [node for node in nodes if node in matched or self._may_be_here(node)]
        result.remarks += [*module.tracer.gaps, *unsure_lines(concerned)]
        self._verdicts.clear()
        report_raw(module, result, "annotation", self.file_names)
        if not module.has_whole_stacks and any(any(node.stacks) for node in nodes if node not in matched):
            result.remarks.append(SHORT_STACKS)  # The frames that are not printed may be at this line.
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

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        kept = super().filter(module, nodes, result)
        report_raw(module, result, "annotation", self.words)
        unnamed = {(node.scope, node.op) for node in nodes if self.has_glob and node.scope and not node.full_name}
        if any(self._fits(f"{scope}/{op}{OP_SUFFIX}0") and not self._fits(scope) for scope, op in unnamed):
            text = "there are no full names here; where there are, their last segment makes more nodes fit this scope"
            result.remarks.append(LeftOut(text))
        return kept


class GraphFilter(Filter):
    def __init__(self, names: Sequence[str]) -> None:
        self.accepts = glob_matcher([*names, *(name.removeprefix("@") for name in names)])

    def test(self, node: Node | Parameter) -> bool:
        return self.accepts(node.graph.name)

    def why_not(self, node: Node) -> str:
        return f"it is in the graph {node.graph.name}"


class CalleeFilter(Filter):
    def __init__(self, names: Sequence[str]) -> None:
        self.accepts = glob_matcher(name.removeprefix("@") for name in names)

    def test(self, node: Node) -> bool:
        return bool(calls_graph(node, self.accepts))

    def why_not(self, node: Node) -> str:
        return f"it calls {' or '.join(filter(None, node.called_graphs)) or 'no named graph'}"

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        verdicts = {node: calls_graph(node, self.accepts) for node in nodes if node.op == CALL}
        if unsure := sum(verdict is None for verdict in verdicts.values()):
            text = f"{plural(unsure, 'more call')} may run that graph: a Switch or a parameter chooses the callee"
            result.remarks.append(LeftOut(text))
        report_raw(module, result, "operands", ["@"])
        return [node for node, verdict in verdicts.items() if verdict]


class DirectionFilter(Filter):
    needs = ("directions",)

    def __init__(self, is_backward: bool) -> None:
        self.is_backward = is_backward

    def test(self, node: Node) -> bool:
        return node.is_backward == self.is_backward

    def why_not(self, node: Node) -> str:
        return f"it is a {'backward' if node.is_backward else 'forward'} node"


class _TypeFilter(Filter):
    needs = ("types",)

    def why_not(self, node: Node) -> str:
        return f"its type is {node.type}" if node.type else "it has no result type"

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        if untyped := sum(1 for node in nodes if node.type is None and node.id):
            result.remarks.append(LeftOut(f"{plural(untyped, 'candidate')} without a type cannot match"))
        report_raw(module, result, "types")
        return super().filter(module, nodes, result)


def _parse_dtypes(spellings: Sequence[object]) -> set[str]:
    names = set()
    for spelling in spellings:
        name = dtypes.find_dtype(str(spelling))
        if name is None:
            raise IrqueryError(f"there is no dtype {spelling!r}; the dtypes are {', '.join(dtypes.NAMES)}")
        names.add(name)
    return names


def note_spellings(spellings: Sequence[object], result: FileResult) -> None:
    for spelling in spellings:
        if warning := dtypes.spelling_warning(str(spelling)):
            result.remarks.append(Note("warning", warning))


class DTypeFilter(_TypeFilter):
    def __init__(self, spellings: Sequence[object]) -> None:
        self.spellings = spellings
        self.dtypes = _parse_dtypes(spellings)

    def test(self, node: Node | Parameter) -> bool:
        return node.dtype in self.dtypes

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        note_spellings(self.spellings, result)
        return super().filter(module, nodes, result)


class DeviceDTypeFilter(Filter):
    needs = ("device types",)

    def __init__(self, spellings: Sequence[object]) -> None:
        self.spellings = spellings
        self.dtypes = _parse_dtypes(spellings)

    def test(self, node: Node | Parameter) -> bool:
        return not self.dtypes.isdisjoint(node.device_dtypes)

    def why_not(self, node: Node) -> str:
        names = ", ".join(filter(None, node.device_dtypes))
        return f"its device dtype is {names}" if names else "it has no device type"

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        note_spellings(self.spellings, result)
        kept = super().filter(module, nodes, result)
        unknown = [node for node in nodes if node.id and not any(node.device_dtypes)]
        if count := sum(getattr(node, "op", None) not in PLUMBING_OPS for node in unknown):
            result.remarks.append(LeftOut(f"{plural(count, 'candidate')} without a device type cannot match"))
        report_raw(module, result, "device types")
        return kept


class ShapeFilter(_TypeFilter):
    def __init__(self, shapes: Sequence[Any]) -> None:
        self.shapes = [parse_shape(shape) for shape in shapes]

    def test(self, node: Node | Parameter) -> bool:
        return any(fits_shape(shape, node.shape) for shape in self.shapes)

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        if unranked := sum(node.shape == UNKNOWN_RANK and not self.test(node) for node in nodes):
            result.remarks.append(LeftOut(f"{plural(unranked, 'candidate')} of unknown rank cannot match"))
        return super().filter(module, nodes, result)


def printed_key(key: str) -> str:
    """Return a text that every line with this attribute contains."""
    return "instance" if key in INSTANCE_NAME_KEYS else key


def report_raw_attrs(module: Module, result: FileResult, keys: Sequence[str]) -> None:
    for part in ("attributes", "operands"):  # A .dat file has its attributes inside the call.
        report_raw(module, result, part, [printed_key(key) for key in keys])
