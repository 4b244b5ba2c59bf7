"""Resolve the references in a call to the nodes, parameters and graphs that they mean."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from irquery.model.graph import Input, Module, Parameter, Unresolved
from irquery.model.types import Type
from irquery.parser import syntax
from irquery.parser.encoding import decode
from irquery.parser.lazy.graph import FileGraph, GraphContext
from irquery.parser.lazy.node import FileNode
from irquery.parser.transformers.values import Ref

_MOST_CANDIDATES = 100


def _graph_of(node: FileNode) -> FileGraph:
    return node.graph  # type: ignore[return-value]


def _used_type(user: FileNode, index: int | None) -> Type | None:
    return user.input_types[index] if index is not None and user.input_types else None


class _Candidates:
    """The values that one name may mean. Thousands of values can share a name, so they are indexed by type."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = values

    @cached_property
    def _positions_by_type(self) -> dict[Type | None, list[int]]:
        table: dict[Type | None, list[int]] = {}
        for position, value in enumerate(self.values):
            table.setdefault(value.type, []).append(position)
        return table

    def only(self, text: str, user: FileNode, index: int | None) -> Input:
        """Return the one candidate, or the one of the right type, or else an `Unresolved`."""
        fitting = []
        if len(self.values) > 1 and (type_ := _used_type(user, index)) is not None:
            typed, untyped = (self._positions_by_type.get(key, [])[:_MOST_CANDIDATES] for key in (type_, None))
            fitting = [self.values[position] for position in sorted(typed + untyped)]
        return _only(text, fitting or self.values)


def _only(text: str, candidates: Sequence[Any]) -> Input:
    """Return the one candidate, or else an `Unresolved`."""
    return candidates[0] if len(candidates) == 1 else Unresolved(text, tuple(candidates[:_MOST_CANDIDATES]))


def _with_ancestors(graph: Any) -> Iterator[FileGraph]:
    seen = set()
    while graph is not None and graph not in seen:
        seen.add(graph)
        yield graph
        graph = graph.parent


class Resolver:
    def __init__(self, module: Module, context: GraphContext, graphs: list[FileGraph]) -> None:
        self.module = module
        self.context = context
        self.graphs = graphs
        self._candidates: dict[tuple[object, ...], _Candidates] = {}

    def resolve(self, user: FileNode, ref: Ref, next_id: Callable[[], str], index: int | None) -> Input:
        """Resolve operand `index` of `user`, or its callee for None. `next_id` gives a node's number."""
        if ref.kind == "node":
            node_id = next_id()
            node = _graph_of(user).by_id.get(node_id)
            if node is None:
                return Unresolved(node_id)
            if node_id == "%0" and self._hides_captures and self._may_be_captured(node, user, index):
                return Unresolved(node_id, (node,) if node.start < user.start else ())
            return self.context.originals.get(node, node)
        if ref.kind == "parameter":
            return self._parameter(user, ref, index)
        if ref.kind == "captured":
            return self._captured(user, ref, index is None).only(ref.text, user, index)
        if ref.kind == "graph":
            return _only(self._graph_text(user, ref), self.context.graphs_by_label.get(ref.name, ()))
        return Unresolved("?")

    def _captured(self, user: FileNode, ref: Ref, is_callee: bool) -> _Candidates:
        shares_owner_name = _graph_of(user).heading.label == ref.owner
        key = (ref.owner, ref.name, is_callee, user.graph if shares_owner_name else None)
        if key not in self._candidates:
            owners = self._owners(user, ref)
            found: list[Any] = [node.original for owner in owners for node in owner.by_name.get(ref.name, ())]
            if is_callee or not found:  # A captured parameter is called by its bare name.
                found += [each for owner in owners for each in owner.parameter_keys.get(ref.name, ())]
            self._candidates[key] = _Candidates(found)
        return self._candidates[key]

    def _among(self, key: tuple[object, ...], found: Sequence[Parameter]) -> _Candidates:
        """Return the parameters that were found under `key`."""
        return self._candidates.setdefault(key, _Candidates(found))

    def _graph_text(self, user: FileNode, ref: Ref) -> str:
        """Name a graph that a .dat file refers to by number, from the comment on the line."""
        comment = user.first_line_part(user.layout.graph_names)
        if not comment:
            return ref.text
        named = re.search(rf"\b{re.escape(ref.name)}=([^\s,]+)", decode(comment))
        return f"@{named[1]}" if named else ref.text

    def _owners(self, user: FileNode, ref: Ref) -> Sequence[FileGraph]:
        named = self.context.graphs_by_label.get(ref.owner or "", [])
        if len(named) > 1:  # analyze_fail may give two blocks one name.
            return [graph for graph in named if graph is not user.graph]
        return named

    def _parameter(self, user: FileNode, ref: Ref, index: int | None) -> Input:
        if ref.text == "%arg":  # 0.x prints this for each parameter of each subgraph, and lists just one.
            return Unresolved(ref.text, user.graph.parameters)
        # The name at a use can be stale, so the number decides. But analyze_fail numbers all inner
        # parameters 0, and the top-down order numbers each graph's afresh: the nearest graph wins.
        keys: tuple[int | str, ...]
        if ref.number is None:
            keys = (ref.name,)
        elif ref.number == 0:
            keys = (ref.name, 0)
        else:
            keys = (ref.number,)
        for key in keys:
            for graph in self._owners(user, ref) if ref.owner else _with_ancestors(user.graph):
                if found := graph.parameter_keys.get(key):
                    return found[0] if len(found) == 1 else self._among((graph, key), found).only(ref.text, user, index)
        entry = self.module.entry
        if isinstance(entry, FileGraph) and (found := entry.parameter_keys.get(ref.number or None)):
            return _only(ref.text, found)
        return self._among((None, keys[0]), self._all_parameters.get(keys[0], ())).only(ref.text, user, index)

    @cached_property
    def _all_parameters(self) -> dict[Any, list[Parameter]]:
        table: dict[Any, list[Parameter]] = {}
        for parameter in self.module.all_parameters():
            table.setdefault(parameter.name if parameter.number is None else parameter.number, []).append(parameter)
        return table

    @cached_property
    def _hides_captures(self) -> bool:
        """Whether this is IR text of 1.0 or earlier, which prints any captured node as `%0`."""
        document = self.context.document
        if document.dialect != "ir" or len(self.graphs) < 2 or not document.has_old_header:
            return False
        return document.contains(syntax.LOWER_CASE_RETURN) and not document.contains(syntax.NAMED_FIRST_PARAMETER)

    def _may_be_captured(self, first: FileNode, user: FileNode, index: int | None) -> bool:
        if user.graph is self.module.entry:
            return False
        type_ = _used_type(user, index)
        if first.start >= user.start or (type_ is not None and type_ != first.type):
            return True
        if self._uses_of_first[_graph_of(user)] == 1:  # A node is printed only if it is used.
            return False
        return type_ is None or any(graph is not user.graph for graph in self._graphs_by_type[type_])

    @cached_property
    def _uses_of_first(self) -> Counter[FileGraph]:
        return Counter({g: sum(n.call[1].count("%0") for n in g.records) for g in self.graphs})

    @cached_property
    def _graphs_by_type(self) -> dict[Type | None, set[FileGraph]]:
        table: dict[Type | None, set[FileGraph]] = {}
        for graph in self.graphs:
            for node in graph.records:
                table.setdefault(node.type, set()).add(graph)
        return table
