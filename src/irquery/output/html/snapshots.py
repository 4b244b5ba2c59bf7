"""One stage as columns of plain values, which can be sent between processes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from irquery.diagnostics import plural
from irquery.engine.results import SHORT_STACKS, FileResult
from irquery.errors import IrqueryError
from irquery.gaps import Unsure, warning_texts
from irquery.model.dtypes import NAMES, short_name
from irquery.model.full_names import last_segment
from irquery.model.graph import ID_ATTRS, VALUE_KINDS, Graph, Module, Node, Parameter, show_input
from irquery.model.locations import Frame, Stack
from irquery.model.operators import CALL
from irquery.model.traversal import Steps
from irquery.model.types import Type, show_shape
from irquery.model.values import show
from irquery.origins.flow import Flow
from irquery.origins.phases import flow_of, has_gradients
from irquery.output.text.diffs import aspect_texts
from irquery.output.text.nodes import CUT_MARKS, call_text, marks_text
from irquery.output.text.terminal import shorten
from irquery.parser.integrity import has_data
from irquery.parser.lazy.module import unparsed_so_far
from irquery.queries.cost.rows import Cost, node_cost, split_cost
from irquery.queries.diff.changes import Change, require_known_wiring
from irquery.queries.explain.names import best_name
from irquery.selectors.group_keys import cost_frame, cost_layer
from irquery.selectors.layer_filter import layers_for_cost
from irquery.selectors.selector import Selector

_MAX_TEXT_LENGTH = 400
_FRAMES_OF_A_DEEP_STACK = 500
_MOST_DEEP_FRAMES = 1_500_000
"""Nested calls give stacks whose total length is the square of their depth. This is about 1,200 calls."""

_Attrs = tuple[tuple[str, str], ...]
_Changes = list[tuple[str, int, list[str]]]
"""For each change: its kind, its row, and what differs. A removed node's row is in the previous stage."""


class Origin(NamedTuple):
    """Where a node comes from."""

    frame: Frame | None = None
    """The line for which its cost counts."""
    own: Stack = ()
    fused: tuple[Stack, ...] = ()
    forward: tuple[Stack, ...] = ()
    member_frames: tuple[Frame, ...] = ()
    members: tuple[tuple[str, Frame | None], ...] = ()
    """For a fused kernel, the operator and the line of each member."""
    is_near: bool = False
    is_unsure: bool = False


class Row(NamedTuple):
    """A node or a parameter. `type` is its text, its dtype and its label on an edge."""

    text: str
    title: str
    op: str
    type: tuple[str, str | None, str]
    graph: str
    marks: str = ""
    attrs: tuple[Any, ...] = ()
    devices: str = ""
    scope: str | None = None
    kernel: str | None = None
    origin: Origin = Origin()
    cost: tuple[int, int, int, int] = (0, 0, 0, 0)
    """The FLOPs, 1 if they are unknown, the bytes, and 1 if some of them are unknown."""
    inputs: tuple[str, ...] = ()
    """The inputs in full, if `text` cuts them."""
    layer: str | None = None
    """The layer for which its cost counts."""
    shares: tuple[tuple[str | None, int, int], ...] = ()
    """Where layers share the node, each one's name, FLOPs and bytes."""


class Snapshot(NamedTuple):
    """Rows are the nodes and then the parameters. `changes` is None where there was nothing to compare with."""

    node_count: int
    columns: dict[str, tuple[Any, ...]]
    lines: tuple[int, ...]
    sources: tuple[tuple[int, ...], ...]
    """For each row, how many rows back each of its producers is."""
    changes: _Changes | None
    lacks: list[str]
    notes: list[str]
    has_control_flow: bool = False
    is_training: bool = False


NO_GRAPH = Snapshot(0, dict.fromkeys(Row._fields, ()), (), (), None, [], [])


@lru_cache(maxsize=4096)
def _type(type_: Type | None) -> tuple[str, str | None, str]:
    if type_ is None:
        return "", None, ""
    dtype = short_name(type_.dtype) if type_.dtype in NAMES else type_.dtype
    label = (dtype or "") + show_shape(type_.shape) if type_.shape is not None else dtype or type_.kind
    return shorten(str(type_), _MAX_TEXT_LENGTH), type_.dtype, label


def _title(node: Node) -> str:
    if node.op == "resolve" and len(node.inputs) > 1:
        return shorten(f"resolve {node.inputs[1]}", _MAX_TEXT_LENGTH)
    name = best_name(node) if node.op == CALL and isinstance(node.callee, Node) else ""
    return shorten(f"call {name}", _MAX_TEXT_LENGTH) if name and " " not in name else node.op


def _kernel(node: Node) -> str | None:
    return node.full_name and last_segment(node.full_name)


def _attrs(node: Node, known: dict[int, _Attrs]) -> _Attrs:
    """`known` keeps the text of each group by its `id`."""
    attrs: _Attrs = ()
    for group in node.attr_groups.values():
        if id(group) not in known:
            keys = sorted(group.keys() - ID_ATTRS)
            known[id(group)] = tuple((key, shorten(show(group[key]), _MAX_TEXT_LENGTH)) for key in keys)
        attrs += known[id(group)]
    return attrs


def _shares(node: Node, layer: str | None, cost: Sequence[int]) -> tuple[tuple[str | None, int, int], ...]:
    calls = layers_for_cost(node)
    if list(calls) == [layer]:
        return ()
    flops, _, size, _ = cost
    shares = split_cost(Cost(flops=flops, bytes=size), calls)
    return tuple((name, share.flops, share.bytes) for name, share in shares.items())


def _missing_data(module: Module) -> list[str]:
    return [kind for kind in ("locations", "scopes", "full names", "types") if not has_data(module, kind)]


class _RowBuilder:
    """Builds rows. The parser returns the same object for the same text, so results are cached by `id`."""

    def __init__(self, module: Module, times: Mapping[Graph, int]) -> None:
        self._has_lines = any(any(node.true_stacks) for node in module.nodes)
        self._times = times
        self._costs: dict[tuple[str, int, int, int], tuple[int, int, int, int]] = {}
        self._groups: dict[int, _Attrs] = {}
        self._known_marks: dict[tuple[object, ...], str] = {}
        self._origins: dict[tuple[object, ...], Origin] = {}
        self._file = module.file
        # A file that prints its frames has a line for each, so those are no more than its size.
        self._deep_frames_left = _MOST_DEEP_FRAMES + max((node.line for node in module.nodes), default=0)

    def _count_frames(self, count: int) -> None:
        if count <= _FRAMES_OF_A_DEEP_STACK:
            return
        self._deep_frames_left -= count
        if self._deep_frames_left < 0:
            reason = f"its calls are nested too deeply for the page: a stack has {count:,} frames"
            raise IrqueryError(f"{reason}. `find` and `locate` still read it", self._file)

    def _origin(self, node: Node) -> Origin:
        stacks, members, is_unsure = node.true_stacks, node.members, node.is_line_unsure
        near = node.near_frame if self._has_lines else None
        key = near, members, is_unsure, stacks
        if key not in self._origins:
            self._count_frames(max(map(len, (stacks.own, *stacks.fused, *stacks.forward))))
            self._origins[key] = Origin(
                cost_frame(node),
                stacks.own,
                stacks.fused,
                stacks.forward,
                node.member_frames,
                tuple((member.op, member.user_frame) for member in members),
                near is not None,
                is_unsure,
            )
        return self._origins[key]

    def _marks(self, node: Node, attrs: _Attrs, origin: Origin) -> str:
        fusion = bool(origin.members), *map(bool, origin.fused)
        key = node.op, attrs, id(node.type), id(node.device_outputs), node.is_backward, fusion
        if key in self._known_marks:
            return self._known_marks[key]
        marks = marks_text(node)
        if all(len(text) < _MAX_TEXT_LENGTH for _, text in attrs):  # Two cut texts may stand for different values.
            self._known_marks[key] = marks
        return marks

    def _cost(self, node: Node) -> tuple[int, int, int, int]:
        key = node.op, id(node.type), id(node.input_types), self._times[node.graph]
        if key in self._costs:
            return self._costs[key]
        cost = node_cost(node, {}, self._times[node.graph])
        figures = cost.flops, cost.unknown_flops, cost.bytes, cost.unknown_bytes
        # FLOPs can also depend on constant inputs, and the size of a tuple on the nodes that take its items.
        if not cost.flops and not cost.unknown_flops and not (node.type and node.type.elements):
            self._costs[key] = figures
        return figures

    def of(self, value: Node | Parameter) -> Row:
        if isinstance(value, Parameter):
            devices = ", ".join(map(str, value.device_types))
            return Row(
                value.id,
                value.name or value.id,
                "Parameter",
                _type(value.type),
                value.graph.name,
                "[weight]" if value.is_weight else "",
                (),
                devices,
            )
        text, origin = call_text(value, _MAX_TEXT_LENGTH), self._origin(value)
        attrs, cost = _attrs(value, self._groups), self._cost(value)
        layer = cost_layer(value) if self._has_lines else None
        return Row(
            text,
            _title(value),
            value.op,
            _type(value.type),
            value.graph.name,
            self._marks(value, attrs, origin),
            attrs,
            shorten(", ".join(str(each) for each in value.device_outputs if each), _MAX_TEXT_LENGTH),
            value.scope,
            _kernel(value),
            origin,
            cost,
            tuple(show_input(each, value.graph) for each in value.inputs)
            if any(mark in text for mark in CUT_MARKS)
            else (),
            layer,
            _shares(value, layer, cost) if self._has_lines else (),
        )


def _row_numbers(module: Module) -> dict[Any, int]:
    return {value: row for row, value in enumerate((*module.nodes, *module.all_parameters()))}


def _sources(rows: Mapping[Any, int]) -> Iterator[tuple[int, ...]]:
    steps = Steps()
    for value, row in rows.items():
        found = [each.result if isinstance(each, Graph) else each for each in steps.producers(value)]
        yield tuple([row - rows[each] for each in found if isinstance(each, VALUE_KINDS) and each in rows])


def _notes(module: Module, has_locations: bool) -> list[str]:
    result = FileResult()
    Selector({"nodes": True}).run(module, result)
    if has_locations and not module.has_whole_stacks:
        result.remarks.append(SHORT_STACKS)
    if unparsed := unparsed_so_far(module):
        text = f"{plural(len(unparsed), 'piece')} of this file could not be read; `irquery check` lists them"
        result.remarks.append(Unsure(text))
    try:
        if not module.failure:  # A failure file leaves out the graphs that were not being evaluated.
            require_known_wiring(module)
    except IrqueryError as error:
        result.remarks.append(Unsure(f"{error.message}; such edges are not drawn"))
    return warning_texts(result.remarks)


def _listed(changes: Sequence[Change], rows: Mapping[Any, int], old_rows: Mapping[Any, int]) -> _Changes:
    return [(c.change, rows[c.after] if c.after else old_rows[c.before], aspect_texts(c)) for c in changes]


def take_snapshot(module: Module, before: Module | None, changes: Sequence[Change], keeps_flow: bool) -> Snapshot:
    """With `keeps_flow`, the module remembers its flow for the queries that run next."""
    rows, old_rows = _row_numbers(module), _row_numbers(before) if before else {}
    if keeps_flow:
        flow = flow_of(module)
    else:
        flow = Flow(module)
        flow.release()
    columns = list(zip(*map(_RowBuilder(module, flow.runs).of, rows), strict=True)) or [()] * len(Row._fields)
    lacks = _missing_data(module)
    return Snapshot(
        len(module.nodes),
        dict(zip(Row._fields, columns, strict=True)),
        tuple(value.line for value in rows),
        tuple(_sources(rows)),
        _listed(changes, rows, old_rows) if before else None,
        lacks,
        _notes(module, "locations" not in lacks),
        flow.has_control_flow,
        has_gradients(module),
    )
