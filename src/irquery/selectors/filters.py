"""The filters of the selectors. Each answers yes, no or unknown for a node, and can say why the node failed."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from irquery.diagnostics import plural
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.gaps import Damaged, Gap, LeftOut, Note
from irquery.model import dtypes
from irquery.model.full_names import EXPANSION_MARKS, OP_SUFFIX, expanded_op, may_name_a_cell, names_a_cell
from irquery.model.graph import Module, Node, Parameter, main_type
from irquery.model.operators import CALL, FUSED_PREFIX, PLUMBING_OPS, UNKNOWN_OP, operator_name
from irquery.model.types import UNKNOWN_RANK, Shape
from irquery.parser import prefilters, shortcuts
from irquery.parser.lazy.module import unparsed_so_far
from irquery.parser.prefilters import Prefilter
from irquery.patterns.other_names import under_other_name, words_in_names
from irquery.patterns.value_match import (
    INSTANCE_NAME_KEYS,
    calls_graph,
    fits_shape,
    glob_matcher,
    graph_matcher,
    parse_shape,
)


class Unknown(NamedTuple):
    """Nodes for which the dump does not decide a filter. `gap` says why, for those that no other filter rejects."""

    nodes: Sequence[Any]
    gap: Callable[[Sequence[Any]], Gap]


def may_match(nodes: Sequence[Any], noun: str, cause: str) -> Unknown:
    return Unknown(nodes, lambda left: LeftOut(f"{plural(len(left), noun)} {cause}"))


class Filter:
    needs: tuple[str, ...] = ()
    """The kinds of data that a file must have."""
    trusts_names = False

    def prefilter_for(self, module: Module, is_wide: bool = False) -> Prefilter | None:
        """Return a quick test that every matching node passes, if there is one. Near misses pass a wide one too."""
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

    def unknown(self, module: Module, nodes: list[Any]) -> list[Unknown]:
        """Return the nodes for which `filter`, which has just run on them, could only guess."""
        return []

    def near_misses(self, module: Module, nodes: list[Any]) -> dict[Node, str]:
        """Return the nodes that the user probably meant, though they may not pass, each with what to write."""
        return {}


def report_raw(module: Module, result: FileResult, part: str, words: Sequence[str] = ("",)) -> None:
    """Make it a problem if an unreadable part, met so far, holds one of the words."""
    for raw in unparsed_so_far(module):
        if raw.part == part and any(word in raw.text for word in words):
            message = f"cannot read the {part} here, so some matches may be missing: {raw.text[:60]!r}"
            result.remarks.append(Damaged(message, line=raw.line))
            return


class OpFilter(Filter):
    def __init__(self, names: Sequence[str]) -> None:
        self.names = [operator_name(name) for name in names]
        self.accepts = glob_matcher(self.names)
        self.prefilter = prefilters.for_operators(self.names)

    def prefilter_for(self, module: Module, is_wide: bool = False) -> Prefilter | None:
        if is_wide and self.prefilter:
            marks = EXPANSION_MARKS if module.is_back_end else ()
            if any(shortcuts.prints(module, mark + name) for name in self.names for mark in marks):
                return None
            words = [word for name in self.names for word in words_in_names(name)]
            return prefilters.for_operators([FUSED_PREFIX, *words])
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

    def near_misses(self, module: Module, nodes: list[Any]) -> dict[Node, str]:
        if self.trusts_names:
            return {}
        return {node: text for node in nodes if (text := under_other_name(self.names, node))}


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


class ScopeFilter(Filter):
    def __init__(self, scopes: Sequence[str]) -> None:
        names_a_node = any(re.search(rf"{OP_SUFFIX}[\d*?[][^/]*/?$", scope) for scope in scopes)
        self.needs = ("full names",) if names_a_node else ("scopes",)
        self.words = [max(re.split(r"[*?/]|\[.*?\]", scope), key=len) for scope in scopes]
        """For each scope, a text that any line which names it must contain."""
        self.has_glob = any(re.search(r"[*?[]", scope) for scope in scopes)
        self.choices = [[glob_matcher([part]) for part in scope.strip("/").split("/")] for scope in scopes]
        self.cells = [part for scope in scopes for part in scope.strip("/").split("/") if may_name_a_cell(part)]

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

    def near_misses(self, module: Module, nodes: list[Any]) -> dict[Node, str]:
        """MindSpore leaves the cells out of the scopes of a whole program, of some cells, and of expanded nodes."""
        if not self.cells:
            return {}
        without_cell = [node for node in nodes if not names_a_cell(node.scope)]
        if not without_cell:
            return {}
        scopes = {node.scope for node in module.nodes}
        if any(map(names_a_cell, scopes)):
            weights = {part for each in module.parameters if each.is_weight for part in each.name.split(".")[:-1]}
            is_lost = any(cell.partition("-")[0] in weights for cell in self.cells)
            if not is_lost or any(self._fits(scope or "") for scope in scopes):
                without_cell = [node for node in without_cell if expanded_op(node.scope)]
        advice = "choose it by its line with --at, or see count --by layer"
        return {node: f"the scope of {node.op} is {node.scope}, which names no cell; {advice}" for node in without_cell}


class GraphFilter(Filter):
    def __init__(self, names: Sequence[str]) -> None:
        self.accepts = graph_matcher(names, with_branches=True)

    def test(self, node: Node | Parameter) -> bool:
        return self.accepts(node.graph.name)

    def why_not(self, node: Node) -> str:
        return f"it is in the graph {node.graph.name}"


class CalleeFilter(Filter):
    def __init__(self, names: Sequence[str]) -> None:
        self.accepts = graph_matcher(names)

    def test(self, node: Node) -> bool:
        return bool(calls_graph(node, self.accepts))

    def why_not(self, node: Node) -> str:
        return f"it calls {' or '.join(filter(None, node.called_graphs)) or 'no named graph'}"

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        kept = [node for node in nodes if node.op == CALL and self.test(node)]
        report_raw(module, result, "operands", ["@"])
        return kept

    def unknown(self, module: Module, nodes: list[Any]) -> list[Unknown]:
        calls = [node for node in nodes if node.op == CALL and calls_graph(node, self.accepts) is None]
        return [may_match(calls, "more call", "may run that graph: a Switch or a parameter chooses the callee")]


class DirectionFilter(Filter):
    needs = ("directions",)

    def __init__(self, is_backward: bool) -> None:
        self.is_backward = is_backward

    def test(self, node: Node) -> bool:
        return node.is_backward == self.is_backward

    def why_not(self, node: Node) -> str:
        return f"it is a {'backward' if node.is_backward else 'forward'} node"


class PhaseFilter(Filter):
    needs = ("directions",)

    def __init__(self, phases: Sequence[str]) -> None:
        from irquery.origins.phases import PHASES, phase_of

        self.phases, self._phase_of = phases, phase_of
        if unknown := [each for each in phases if each not in PHASES]:
            raise IrqueryError(f"there is no phase {unknown[0]!r}; the phases are {', '.join(PHASES)}")

    def test(self, node: Node) -> bool:
        return self._phase_of(node) in self.phases

    def why_not(self, node: Node) -> str:
        return f"its phase is {self._phase_of(node)}"


class _TypeFilter(Filter):
    needs = ("types",)

    def why_not(self, node: Node) -> str:
        return f"its type is {node.type}" if node.type else "it has no result type"

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        kept = super().filter(module, nodes, result)
        report_raw(module, result, "types")
        return kept

    def unknown(self, module: Module, nodes: list[Any]) -> list[Unknown]:
        untyped = [node for node in nodes if node.type is None and node.id]
        return [may_match(untyped, "candidate", "without a type cannot match")]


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
        type_ = main_type(node)
        return type_ is not None and type_.dtype in self.dtypes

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
        report_raw(module, result, "device types")
        return kept

    def unknown(self, module: Module, nodes: list[Any]) -> list[Unknown]:
        untyped = [node for node in nodes if node.id and not any(node.device_dtypes)]
        kernels = [node for node in untyped if getattr(node, "op", None) not in PLUMBING_OPS]
        return [may_match(kernels, "candidate", "without a device type cannot match")]


class ShapeFilter(_TypeFilter):
    def __init__(self, shapes: Sequence[Any]) -> None:
        self.shapes = [parse_shape(shape) for shape in shapes]

    def test(self, node: Node | Parameter) -> bool:
        return any(fits_shape(shape, _main_shape(node)) for shape in self.shapes)

    def unknown(self, module: Module, nodes: list[Any]) -> list[Unknown]:
        unranked = [node for node in nodes if _main_shape(node) == UNKNOWN_RANK and not self.test(node)]
        return [*super().unknown(module, nodes), may_match(unranked, "candidate", "of unknown rank cannot match")]


def _main_shape(node: Node | Parameter) -> Shape | None:
    type_ = main_type(node)
    return type_.shape if type_ else None


def printed_key(key: str) -> str:
    """Return a text that every line with this attribute contains."""
    return "instance" if key in INSTANCE_NAME_KEYS else key


def report_raw_attrs(module: Module, result: FileResult, keys: Sequence[str]) -> None:
    for part in ("attributes", "operands"):  # A .dat file has its attributes inside the call.
        report_raw(module, result, part, [printed_key(key) for key in keys])
