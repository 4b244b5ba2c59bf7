"""A tracer's answers as JSON, and a tracer that gives them again. docs/canonical-text.md has the format."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from irquery.gaps import Gap, Unsure
from irquery.model.graph import Module, Node, Tracer
from irquery.model.locations import Frame, Stack, Stacks
from irquery.model.traces import Address, Doubt, Origins, Trace
from irquery.model.types import Shape
from irquery.parser.saved import damaged_error

Row = dict[str, Any]
"""What is saved for one node, or for one module. A key with its usual value is left out."""

_FLAGS = ("may_move_lines", "has_call_tree", "has_unchecked_lines", "is_part_of_cut_graph")
_HERE, _SOURCE = "here", "source"


class TraceWriter:
    """`position_of` gives the place that a node has in the saved form of its module, if that has another order."""

    def __init__(self, module: Module, position_of: Callable[[Node], int] | None = None) -> None:
        self._module = module
        self._tracer = module.tracer
        self._position_of = position_of
        self._stacks: dict[Stack, int] = {}

    def row(self, node: Node) -> Row:
        trace = self.trace(self._tracer.trace(node), node.printed_stacks)
        return _without_empty(trace | {"layer": node.layer}) | self.links(node)

    def links(self, node: Node) -> Row:
        """Return the part of a row that names other nodes."""
        origins, near = self._tracer.origins(node), self._tracer.near(node)
        row: Row = {}
        if near:
            row["near"] = self._address(near)
        if origins.origin:
            row["origin"] = self._address(origins.origin)
        if origins.members:
            row["members"] = list(map(self._address, origins.members))
        return row

    def header(self) -> Row:
        """Call this after the last row. It has the stacks that the rows name by their numbers."""
        frames: dict[Frame, int] = {}
        stacks = [[frames.setdefault(frame, len(frames)) for frame in stack] for stack in self._stacks]
        header = {name: getattr(self._tracer, name) for name in _FLAGS}
        header |= {"has_gaps": bool(self._tracer.gaps), "layers": sorted(self._tracer.layer_names)}
        header["full_shapes"] = dict(self._tracer.full_shapes)
        return {"traced": True} | _without_empty(header | {"frames": list(map(list, frames)), "stacks": stacks})

    def trace(self, trace: Trace, printed: Stacks | None) -> Row:
        """The stacks are left out if they are the printed ones."""
        own, fused, forward = trace.stacks.own, trace.stacks.fused, trace.stacks.forward
        row = {
            "stacks": trace.stacks != printed and [self._numbers(each) for each in ([own], fused, forward)],
            "layer": trace.layer,
            "doubt": trace.doubt and trace.doubt.name,
            "as_printed": self._tracer.has_call_tree and not trace.is_from_call_tree,
            "alternatives": self._numbers(trace.alternatives),
            "unplaced_in": self._numbers(filter(None, [trace.unplaced_in])),
            "maybe_at": self._numbers(filter(None, [trace.maybe_at])),
            "inner_layers": sorted(trace.inner_layers),
            "calls": [each and self.trace(each, trace.stacks) for each in trace.calls],
        }
        return _without_empty(row)

    def _numbers(self, stacks: Iterable[Stack]) -> list[int]:
        return [self._stacks.setdefault(stack, len(self._stacks)) for stack in stacks]

    def _address(self, address: Address) -> list[object]:
        position = address.position
        if self._position_of and (node := self._tracer.node_at(address)):
            position = self._position_of(node)
        return [_HERE if address.file == self._module.file else _SOURCE, position]


def _without_empty(row: Row) -> Row:
    return {key: value for key, value in row.items() if value}


class SavedTracer(Tracer):
    """`source` opens the earlier stage in which origins lie. It gives None if that was not saved too."""

    def __init__(
        self, module: Module, header: Row, row_of: Callable[[Node], Row], source: Callable[[], Module | None]
    ) -> None:
        self._module = module
        self._header = header
        self._row_of = row_of
        self._open_source = source
        self._node_traces: dict[Node, Trace] = {}
        self._node_links: dict[Node, tuple[Origins, Address | None]] = {}
        self._stacks: dict[int, Stack] = {}

    @property
    def may_move_lines(self) -> bool:
        return "may_move_lines" in self._header

    @property
    def has_call_tree(self) -> bool:
        return "has_call_tree" in self._header

    @property
    def has_unchecked_lines(self) -> bool:
        return "has_unchecked_lines" in self._header

    @property
    def is_part_of_cut_graph(self) -> bool:
        return "is_part_of_cut_graph" in self._header

    @property
    def gaps(self) -> tuple[Gap, ...]:
        text = "was saved from a dump that could not be traced, so some lines may be wrong"
        return (Unsure(text, self._module.file),) if self._header.get("has_gaps") else ()

    @property
    def layer_names(self) -> set[str]:
        with self._reading():
            return set(map(str, self._header.get("layers", ())))

    @cached_property
    def full_shapes(self) -> Mapping[str, Shape | None]:
        with self._reading():
            return {name: tuple(map(int, shape or ())) for name, shape in self._header.get("full_shapes", {}).items()}

    def trace(self, node: Node) -> Trace:
        if node not in self._node_traces:
            row = self._row_of(node)
            with self._reading(node):
                self._node_traces[node] = self._read_trace(row, node.printed_stacks)
        return self._node_traces[node]

    def layer(self, node: Node) -> str | None:
        return self.trace(node).layer

    def origins(self, node: Node) -> Origins:
        return self._links(node)[0]

    def near(self, node: Node) -> Address | None:
        return self._links(node)[1]

    def node_at(self, address: Address) -> Node | None:
        module = self._module if address.file == self._module.file else self._source
        with self._reading():
            return module.nodes[address.position] if module else None

    @cached_property
    def _source(self) -> Module | None:
        return self._open_source()

    @contextmanager
    def _reading(self, node: Node | None = None) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError):
            raise damaged_error(self._module.file, node.line if node else None) from None

    def _links(self, node: Node) -> tuple[Origins, Address | None]:
        if node not in self._node_links:
            row = self._row_of(node)
            with self._reading(node):
                origin, near = (self._address(row[key]) if key in row else None for key in ("origin", "near"))
                self._node_links[node] = Origins(origin, tuple(map(self._address, row.get("members", ())))), near
        return self._node_links[node]

    def _address(self, saved: list[Any]) -> Address:
        where, position = saved
        return Address(self._module.file if where == _HERE else _SOURCE, int(position))

    def _read_trace(self, row: Row, stacks: Stacks) -> Trace:
        if "stacks" in row:
            (own,), fused, forward = map(self._stacks_at, row["stacks"])
            stacks = Stacks(own, fused, forward)
        unplaced_in, maybe_at = (sum(self._stacks_at(row.get(key, ())), ()) for key in ("unplaced_in", "maybe_at"))
        return Trace(
            stacks,
            (str(row["layer"]),) if "layer" in row else (),
            Doubt[row["doubt"]] if "doubt" in row else None,
            self._stacks_at(row.get("alternatives", ())),
            self.has_call_tree and "as_printed" not in row,
            unplaced_in,
            maybe_at,
            frozenset(map(str, row.get("inner_layers", ()))),
            calls=tuple(None if each is None else self._read_trace(each, stacks) for each in row.get("calls", ())),
        )

    def _stacks_at(self, numbers: Iterable[int]) -> tuple[Stack, ...]:
        for number in set(numbers) - self._stacks.keys():
            self._stacks[number] = tuple(self._frames[each] for each in self._header["stacks"][number])
        return tuple(self._stacks[number] for number in numbers)

    @cached_property
    def _frames(self) -> list[Frame]:
        return [Frame(str(path), int(line), *rest) for path, line, *rest in self._header.get("frames", ())]
