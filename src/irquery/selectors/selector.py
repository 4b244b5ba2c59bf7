"""Combine selectors: a node must pass every selector, and any one value of each."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property
from types import EllipsisType
from typing import Any, NamedTuple, TypedDict

from irquery.diagnostics import plural
from irquery.engine.file_query import FileQuery
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.gaps import Undecided, Unsure, undecided_nodes
from irquery.model.graph import Input, Module, Node, Parameter
from irquery.model.traversal import Steps, look_through
from irquery.model.weights import weights_behind
from irquery.parser import shortcuts
from irquery.parser.encoding import as_typed
from irquery.parser.integrity import possible_repeats
from irquery.patterns.other_names import fused_operators
from irquery.selectors.filters import (
    CalleeFilter,
    DeviceDTypeFilter,
    DirectionFilter,
    DTypeFilter,
    Filter,
    GraphFilter,
    NotOpFilter,
    OpFilter,
    PhaseFilter,
    ScopeFilter,
    ShapeFilter,
    Unknown,
    report_raw,
)
from irquery.selectors.group_keys import TRUST_NAMES
from irquery.selectors.layer_filter import LayerFilter
from irquery.selectors.line_filters import AtFilter, NearFilter

_Texts = str | Collection[str]
_Attr = str | Mapping[str, object]
_Size = int | str | EllipsisType | None
_Shape = str | Collection[_Size | Sequence[_Size]]  # One shape, or a list of shapes.


class Selectors(TypedDict, total=False):
    """The keyword arguments that choose nodes. A list means "or", and None means "not given"."""

    nodes: bool | None
    op: _Texts | None
    not_op: _Texts | None
    at: _Texts | None
    near: _Texts | None
    layer: _Texts | None
    scope: _Texts | None
    graph: _Texts | None
    callee: _Texts | None
    attr: _Attr | Sequence[_Attr] | Set[str] | None
    dtype: _Texts | None
    device_dtype: _Texts | None
    shape: _Shape | None
    forward: bool | None
    backward: bool | None
    phase: _Texts | None
    match: _Texts | None
    trust_names: bool
    """Take every name as it is written. It chooses no node."""


class CountArguments(Selectors, total=False):
    """The keyword arguments of `Dump.count`: selectors, or a text to search for."""

    text: str | None
    regex: str | None
    ignore_case: bool
    params: bool


def _attr_filter(choices: Sequence[Any]) -> Filter:
    from irquery.selectors.pattern_filters import AttrFilter

    return AttrFilter(choices)


def _match_filter(patterns: Sequence[str]) -> Filter:
    from irquery.selectors.pattern_filters import MatchFilter

    return MatchFilter(patterns)


# Run cheap filters first, so that expensive ones test fewer nodes.
_FILTERS = {
    "op": OpFilter,
    "not_op": NotOpFilter,
    "graph": GraphFilter,
    "callee": CalleeFilter,
    "at": AtFilter,
    "near": NearFilter,
    "layer": LayerFilter,
    "scope": ScopeFilter,
    "attr": _attr_filter,
    "match": _match_filter,
    "dtype": DTypeFilter,
    "device_dtype": DeviceDTypeFilter,
    "shape": ShapeFilter,
    "phase": PhaseFilter,
}
_FLAGS = ("nodes", "forward", "backward")
_TEXT_SELECTORS = ("op", "not_op", "graph", "callee", "at", "near", "layer", "scope", "match", "phase")
_OF_ONE_OPERATOR = ("attr", "dtype", "device_dtype", "shape")
"""A fused kernel does not show these for its members. An operator's other form has other attributes."""
_OF_PARAMETERS = frozenset({"graph", "dtype", "device_dtype", "shape"})
ANY_NODE = ("nodes", 0)
"""It is among the `used_choices` of a result if any node was selected."""
_OPPOSITES = {"forward": "backward", "backward": "forward"}


def _is_list_of_choices(name: str, value: object) -> bool:
    if not isinstance(value, list | tuple | set | frozenset):
        return False
    if name == "shape":  # (32, 768) is one shape, and ["32,768", (32,)] are two.
        return any(isinstance(each, str | tuple | list) and each not in ("_", "...") for each in value)
    return True


def _choices(name: str, value: Any) -> list[Any]:
    """Return the value of a selector as a list of alternatives."""
    choices = list(value) if _is_list_of_choices(name, value) else [value]
    if not choices or (name != "shape" and any(choice in ("", {}) for choice in choices)):
        raise IrqueryError(f"the selector {name} is empty")
    if name in _TEXT_SELECTORS and not all(isinstance(choice, str) for choice in choices):
        raise TypeError(f"{name} takes a string or a list of strings, not {value!r}")
    return [as_typed(choice) if isinstance(choice, str) else choice for choice in choices]


def _check_name(name: str) -> None:
    if name in ("stage", "compile", "rank", "graph_id"):
        raise TypeError(f"{name!r} is not a selector; choose files with irquery.load(path, {name}=...)")
    if name not in _FILTERS and name not in _FLAGS:
        raise TypeError(f"{name!r} is not a selector; they are {', '.join([*_FLAGS, *_FILTERS, TRUST_NAMES])}")


def _given(selectors: Mapping[str, object]) -> dict[str, object]:
    """Return the selectors that have an effect. `backward=False` becomes `forward=True`, and the reverse."""
    given: dict[str, object] = {}
    for name, value in selectors.items():
        _check_name(name)
        if value is None:
            continue
        if name not in _FLAGS:
            if value is not False:
                given[name] = value
        elif value not in (True, False):  # 1 and 0 are accepted too.
            raise TypeError(f"{name} takes True or False, not {value!r}")
        elif value:
            given[name] = True
        elif name in _OPPOSITES:
            given[_OPPOSITES[name]] = True
    return given


class _Step(NamedTuple):
    """What one filter was given, and what it kept."""

    name: str
    tested: list[Node]
    kept: list[Node]


def _name(node: Node) -> str:
    return f"{node.id} = {node.op}" if node.id else node.op


class Selector(FileQuery):
    """A query for the nodes that pass all filters. Another process builds the filters again from `given`."""

    def __init__(self, selectors: Mapping[str, object]) -> None:
        self.given = _given({name: value for name, value in selectors.items() if name != TRUST_NAMES})
        self.trusts_names = bool(selectors.get(TRUST_NAMES))
        self.needs = [kind for each in self.filters.values() for kind in each.needs]

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "filters"}

    def choices(self, name: str) -> list[Any]:
        return _choices(name, self.given[name]) if name in self.given else []

    @cached_property
    def filters(self) -> dict[str, Filter]:
        built: dict[str, Filter] = {
            name: make(self.choices(name)) for name, make in _FILTERS.items() if name in self.given
        }
        if "forward" in self.given and "backward" in self.given:
            raise IrqueryError("no node is both forward and backward; give one of them, or neither")
        for name in {"forward", "backward"} & self.given.keys():
            built[name] = DirectionFilter(name == "backward")
        for each in built.values():
            each.trusts_names = self.trusts_names
        return built

    def run(self, module: Module, result: FileResult) -> Any:
        steps: list[_Step] = []
        nodes = self.select(module, self.candidates(module), result, steps)
        if not nodes and not any(map(undecided_nodes, result.remarks)):
            result.slips += self._slips(module, steps)
        return nodes

    def candidates(self, module: Module, is_wide: bool = False) -> list[Any]:
        """Return the nodes that pass the pre-filters of all selectors."""
        prefilters = [found for each in self.filters.values() if (found := each.prefilter_for(module, is_wide))]
        if not prefilters:
            return module.nodes
        nodes = shortcuts.candidates(module, prefilters[0])
        for prefilter in prefilters[1:]:
            nodes = [node for node in nodes if shortcuts.passes(node, prefilter)]
        return nodes

    def select(
        self, module: Module, nodes: list[Node], result: FileResult, steps: list[_Step] | None = None
    ) -> list[Node]:
        """Return the best guess. The nodes that no filter rejects and some filter cannot decide become gaps."""
        unknown: list[Unknown] = []
        guessed_no: set[Node] = set()
        for name, each in self.filters.items():
            kept = each.filter(module, nodes, result)
            if steps is not None:
                steps.append(_Step(name, nodes, kept))
            groups = [group for group in each.unknown(module, nodes) if group.nodes]
            if groups:
                unknown += groups
                guessed_no |= {node for group in groups for node in group.nodes}.difference(kept)
                passing = guessed_no.intersection(node for group in groups for node in group.nodes).union(kept)
                kept = [node for node in nodes if node in passing]
            nodes = kept
        possible = set(nodes) if unknown else set()
        for group in unknown:
            if left := [node for node in group.nodes if node in possible]:
                undecided = tuple(Undecided(_name(node), node.line, node not in guessed_no) for node in left)
                result.remarks.append(replace(group.gap(left), nodes=undecided))
        nodes = [node for node in nodes if node not in guessed_no] if guessed_no else nodes
        if nodes and (repeats := possible_repeats(module).intersection(nodes)):
            text = f"{plural(len(repeats), 'node')} may be counted twice: this file repeats captured nodes unmarked"
            result.remarks.append(Unsure(text))
        self._note_used_choices(self.filters, nodes, result)
        return nodes

    def _slips(self, module: Module, steps: Sequence[_Step]) -> list[str]:
        """After a zero, find a node that each filter keeps or nearly keeps, and return why it was missed."""
        nodes = self.candidates(module, is_wide=True)
        missed: list[dict[Node, str]] = []
        for name, tested, kept in steps:
            each, passing = self.filters[name], set(kept)
            if nodes is not tested:
                passing.update(filter(each.test, set(nodes).difference(tested)))
            if name in _OF_ONE_OPERATOR and "op" in self.given:
                passing.update(node for node in missed[0] if name == "attr" or fused_operators(node.op))
            near = each.near_misses(module, nodes)
            missed.append({node: text for node, text in near.items() if node not in passing})
            nodes = [node for node in nodes if node in passing or node in near]
        return [texts[node] for node in nodes[:1] for texts in missed if node in texts]

    def _note_used_choices(self, names: Iterable[str], selected: Sequence[Any], result: FileResult) -> None:
        """Record which values of these selectors have matched something. The others may be typos."""
        if selected:
            result.used_choices.add(ANY_NODE)
        for name in set(names) & _FILTERS.keys() - {"not_op"}:
            choices = self.choices(name)
            for index, choice in enumerate(choices):
                if selected and (len(choices) == 1 or _FILTERS[name]([choice]).passes_any(selected)):
                    result.used_choices.add((name, index))


def _filter(each: Filter, module: Module, values: list[Any], result: FileResult) -> list[Any]:
    """Run one filter. Its gaps give no range, since a node can use any number of parameters."""
    kept = each.filter(module, values, result)
    result.remarks += [group.gap(group.nodes) for group in each.unknown(module, values) if group.nodes]
    return kept


class ParameterSelector(Selector):
    """A query for parameters. Its types, shape and graph are tested; other selectors test its users."""

    def __init__(self, selectors: Mapping[str, object]) -> None:
        super().__init__(selectors)
        self.needs = [kind for kind in self.needs if kind != "types" or "match" in self.given]
        self.lists_every_graph = "graph" in self.given
        """The parameters of a subgraph only stand for the values that are passed to it."""

    def run(self, module: Module, result: FileResult) -> list[Parameter]:
        parameters = list(module.all_parameters() if self.lists_every_graph else module.parameters)
        nodes = None
        if self.filters.keys() & {"dtype", "shape"} and parameters and not any(each.type for each in parameters):
            result.missing_data = "types"
        for name, each in self.filters.items():
            if name in _OF_PARAMETERS:
                parameters = _filter(each, module, parameters, result)
            else:
                nodes = _filter(each, module, module.nodes if nodes is None else nodes, result)
        report_raw(module, result, "header", ["%para"])
        self._note_used_choices(_OF_PARAMETERS, parameters, result)
        if nodes is None:
            return parameters
        self._note_used_choices(self.filters.keys() - _OF_PARAMETERS, nodes, result)
        steps, known = Steps(), dict[Node, Input]()
        values = {id(value): value for node in nodes for value in node.inputs if isinstance(value, Node | Parameter)}
        used = {id(look_through(value, known=known)) for value in values.values()}
        used.update(id(each) for value in values.values() for each in weights_behind(value, steps))
        return [parameter for parameter in parameters if id(parameter) in used]
