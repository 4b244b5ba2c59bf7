"""A tracer that traces a file once, and gives the answers from the store after that."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from irquery.activity import doing
from irquery.errors import IrqueryError
from irquery.gaps import Gap
from irquery.model.graph import Module, Node, Tracer
from irquery.model.locations import Stacks
from irquery.model.traces import Address, Origins, Trace
from irquery.model.types import Shape
from irquery.origins.saved import Row, SavedTracer, TraceWriter
from irquery.origins.tracer import LineTracer
from irquery.parser.lazy.module import unparsed_so_far


class Place(NamedTuple):
    """Where the entry of one file is."""

    folder: str
    key: str


class StoringTracer(Tracer):
    """`find_place` gives None if the store cannot be used. It is not called until a line is asked for."""

    def __init__(self, live: LineTracer, find_place: Callable[[], Place | None]) -> None:
        self._live = live
        self._find_place = find_place
        self._chosen: Tracer | None = None

    @property
    def live(self) -> Tracer:
        return self._live

    @property
    def _answers(self) -> Tracer:
        if self._chosen is None:
            self._chosen = self._live  # It also answers the questions that making the entry leads to.
            if place := self._find_place():
                self._use_store(place)
        return self._chosen

    def _use_store(self, place: Place) -> None:
        from irquery.files.store import Store  # A count that needs no line starts sooner without it.

        store = Store(place.folder)
        if data := store.read(place.key):
            self._chosen = _Entry(self._live, json.loads(data))
        elif (entry := _make_entry(self._live)) and self._find_place() == place:  # No file has changed meanwhile.
            store.write(place.key, json.dumps(entry, separators=(",", ":")).encode())

    @cached_property
    def may_move_lines(self) -> bool:
        return self._live.may_move_lines

    @property
    def is_part_of_cut_graph(self) -> bool:
        return self._live.is_part_of_cut_graph

    @property
    def full_shapes(self) -> Mapping[str, Shape | None]:
        return self._live.full_shapes

    @property
    def has_call_tree(self) -> bool:
        return self._answers.has_call_tree

    @property
    def has_unchecked_lines(self) -> bool:
        return self._answers.has_unchecked_lines

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return self._answers.gaps

    @property
    def layer_names(self) -> set[str]:
        return self._answers.layer_names

    def trace(self, node: Node) -> Trace:
        return self._answers.trace(node)

    def layer(self, node: Node) -> str | None:
        return self._answers.layer(node)

    def origins(self, node: Node) -> Origins:
        return self._answers.origins(node)

    def near(self, node: Node) -> Address | None:
        return self._answers.near(node)

    def node_at(self, address: Address) -> Node | None:
        return self._answers.node_at(address)


def _printed_nodes(module: Module) -> list[Node]:
    """Unlike `Module.nodes`, these include the captured nodes that are printed again."""
    return [node for graph in module.graphs for node in graph.nodes]


def _make_entry(live: LineTracer) -> Row | None:
    """Return all answers as columns. Most nodes share their trace with others, so each trace is written once.

    Return None for a file with a gap or with unreadable text. Only tracing it again finds what to say about that.
    """
    with suppress(IrqueryError):  # The question that needs this part of the file reports it.
        if live.gaps:
            return None
        with doing("storing the lines"):
            nodes, writer = _printed_nodes(live.module), TraceWriter(live.module)
            numbers: dict[Trace, int] = {}
            entry: Row = {
                "trace": [numbers.setdefault(live.trace(node), len(numbers)) for node in nodes],
                "layer": [live.layer(node) for node in nodes],
                "links": [writer.links(node) for node in nodes],
            }
            entry["traces"] = [writer.trace(trace, None) for trace in numbers]
            entry["header"] = writer.header()
        if not unparsed_so_far(live.module):
            return entry
    return None


class _Entry(SavedTracer):
    """Answers from the columns of `_make_entry`."""

    def __init__(self, live: LineTracer, entry: Row) -> None:
        self._positions = {node: position for position, node in enumerate(_printed_nodes(live.module))}
        self._entry = entry
        self._traces: dict[int, Trace] = {}
        super().__init__(live.module, entry["header"], self._links_of, live.source_module)

    def _links_of(self, node: Node) -> Row:
        links: Row = self._entry["links"][self._positions[node]]
        return links

    def trace(self, node: Node) -> Trace:
        number = self._entry["trace"][self._positions[node]]
        if number not in self._traces:
            self._traces[number] = self._read_trace(self._entry["traces"][number], Stacks())
        return self._traces[number]

    def layer(self, node: Node) -> str | None:
        layer: str | None = self._entry["layer"][self._positions[node]]
        return layer
