"""Selectors, combined: "and" between kinds, "or" within one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from irquery.diagnostics import Note
from irquery.engine.executor import FileQuery
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.model.graph import Node, Parameter
from irquery.parser.captured_nodes import find_possible_repeats
from irquery.parser.encoding import as_typed
from irquery.parser.lazy.module import FileModule
from irquery.selectors import filters
from irquery.selectors.filters import Filter
from irquery.wording import plural


def _match_filter(patterns: Sequence[str]) -> Filter:
    from irquery.selectors.match_filter import MatchFilter

    return MatchFilter(patterns)


# Cheap tests come first, so that the dear ones see few nodes.
_FILTERS = {
    "op": filters.OpFilter,
    "graph": filters.GraphFilter,
    "at": filters.AtFilter,
    "scope": filters.ScopeFilter,
    "attr": filters.AttrFilter,
    "match": _match_filter,
    "dtype": filters.DTypeFilter,
    "shape": filters.ShapeFilter,
}
_FLAGS = ("nodes", "forward", "backward")
_OPPOSITES = {"forward": "backward", "backward": "forward"}


def _choices(name: str, value: Any) -> list[Any]:
    is_many = isinstance(value, list | tuple | set | frozenset)
    if is_many and name == "shape":  # (32, 768) is one shape, and ["32,768", (32,)] are two.
        is_many = any(isinstance(each, str | tuple | list) and each not in ("_", "...") for each in value)
    choices = list(value) if is_many else [value]
    if not choices or (name != "shape" and any(choice in ("", {}) for choice in choices)):
        raise IrqueryError(f"the selector {name} is empty")
    return [as_typed(choice) if isinstance(choice, str) else choice for choice in choices]


class Selector(FileQuery):
    """Answers with the nodes that pass. It travels to other processes as its keyword arguments."""

    def __init__(self, selectors: Mapping[str, Any]) -> None:
        for name in selectors.keys() - _FILTERS.keys() - set(_FLAGS):
            advice = f"they are {', '.join([*_FLAGS, *_FILTERS])}"
            if name in ("stage", "compile", "rank"):
                advice = f"choose files with irquery.load(path, {name}=...)"
            raise TypeError(f"{name!r} is not a selector; {advice}")
        self.given = {name: value for name, value in selectors.items() if value is not None and value is not False}
        self.given |= {other: True for name, other in _OPPOSITES.items() if selectors.get(name) is False}
        self.needs = [kind for each in self.filters.values() for kind in each.needs]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "filters"}

    def __str__(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.given.items()) or "any"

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
            built[name] = filters.DirectionFilter(name == "backward")
        return built

    def run(self, module: FileModule, result: FileResult) -> Any:
        return self.select(module, module.nodes, result)

    def select(self, module: FileModule, nodes: list[Node], result: FileResult) -> list[Node]:
        for each in self.filters.values():
            nodes = each.filter(module, nodes, result)
        if nodes and (repeats := find_possible_repeats(module).intersection(nodes)):
            text = f"{plural(len(repeats), 'node')} may be counted twice: this file repeats captured nodes unmarked"
            result.notes.append(Note("doubt", text))
        return nodes


class ParameterSelector(Selector):
    """Answers with parameters. Type and graph are their own; other selectors ask about a node that uses them."""

    def __init__(self, selectors: Mapping[str, Any]) -> None:
        super().__init__(selectors)
        self.needs = [kind for kind in self.needs if kind != "types" or "match" in self.given]

    def run(self, module: FileModule, result: FileResult) -> list[Parameter]:
        parameters, nodes = list(module.all_parameters()), None
        if self.filters.keys() & {"dtype", "shape"} and parameters and not any(each.type for each in parameters):
            result.missing_data = "types"
        for name, each in self.filters.items():
            if name in ("graph", "dtype", "shape"):
                parameters = each.filter(module, parameters, result)
            else:
                nodes = each.filter(module, module.nodes if nodes is None else nodes, result)
        filters.report_raw(module, result, "header", ["%para"])
        if nodes is None:
            return parameters
        used = {id(_behind_load(value)) for node in nodes for value in node.inputs}
        return [parameter for parameter in parameters if id(parameter) in used]


def _behind_load(value: Any) -> Any:
    return value.inputs[0] if isinstance(value, Node) and value.op == "Load" and value.inputs else value
