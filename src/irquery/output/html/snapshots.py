"""One stage as columns of plain values, which can travel between processes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from irquery.diagnostics import Note
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.model.dtypes import NAMES, short_name
from irquery.model.graph import CALL, ID_ATTRS, Graph, Module, Node, Parameter
from irquery.model.locations import Frame, Stack
from irquery.model.traversal import producers
from irquery.model.types import Type, show_shape
from irquery.model.values import show
from irquery.output.text.diffs import aspect_texts
from irquery.output.text.nodes import call_text, marks_text
from irquery.output.text.terminal import shorten
from irquery.parser.integrity import has_data
from irquery.parser.lazy.module import FileModule
from irquery.queries.diff.changes import Change, require_known_wiring
from irquery.queries.explain.explain import best_name
from irquery.selectors.filters import note_short_stacks
from irquery.selectors.selector import Selector
from irquery.wording import plural

_LONGEST_TEXT = 400


class Origin(NamedTuple):
    """Where a node comes from."""

    user_frame: Frame | None = None
    own: Stack = ()
    fused: tuple[Stack, ...] = ()
    forward: tuple[Stack, ...] = ()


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


class Snapshot(NamedTuple):
    """Rows are the nodes and then the parameters. `changes` is None where there was nothing to compare with."""

    node_count: int
    columns: dict[str, tuple[Any, ...]]
    lines: tuple[int, ...]
    sources: tuple[tuple[int, ...], ...]
    """For each row, how many rows back each of its producers is."""
    changes: list[tuple[str, int, list[str]]] | None
    """The kind, the row (in the stage before, for what was removed) and what differs."""
    lacks: dict[str, bool]
    notes: list[Note]
    failed: int | None


class Renaming(NamedTuple):
    """The nodes' cells in the columns that depend on scope lines, for a stage that is otherwise as the last."""

    columns: dict[str, tuple[Any, ...]]
    lacks: dict[str, bool]

    def apply(self, last: Snapshot) -> Snapshot:
        columns = {field: cells + last.columns[field][len(cells) :] for field, cells in self.columns.items()}
        return last._replace(columns=last.columns | columns, lacks=last.lacks | self.lacks, changes=[])


@lru_cache(maxsize=4096)
def _type(type_: Type | None) -> tuple[str, str | None, str]:
    if type_ is None:
        return "", None, ""
    dtype = short_name(type_.dtype) if type_.dtype in NAMES else type_.dtype
    label = (dtype or "") + show_shape(type_.shape) if type_.shape is not None else dtype or type_.kind
    return shorten(str(type_), _LONGEST_TEXT), type_.dtype, label


def _title(node: Node) -> str:
    if node.op == "resolve" and len(node.inputs) > 1:
        return shorten(f"resolve {node.inputs[1]}", _LONGEST_TEXT)
    name = best_name(node) if node.op == CALL and isinstance(node.callee, Node) else ""
    return shorten(f"call {name}", _LONGEST_TEXT) if name and " " not in name else node.op


def _kernel(node: Node) -> str | None:
    return node.full_name and node.full_name.rpartition("/")[2]


def _lacks(module: FileModule, kinds: Sequence[str]) -> dict[str, bool]:
    return {kind: not has_data(module, kind) for kind in kinds}


class _Rows:
    """Makes rows. The parser hands out one object for one text, so objects are remembered by identity."""

    def __init__(self) -> None:
        self._groups: dict[int, tuple[tuple[str, str], ...]] = {}
        self._origins: dict[tuple[int, ...], Origin] = {}

    def _group(self, group: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
        if id(group) not in self._groups:
            keys = sorted(group.keys() - ID_ATTRS)
            self._groups[id(group)] = tuple((key, shorten(show(group[key]), _LONGEST_TEXT)) for key in keys)
        return self._groups[id(group)]

    def _origin(self, node: Node) -> Origin:
        key = id(node.frames), id(node.fused_stacks), id(node.forward_stacks)
        if key not in self._origins:
            self._origins[key] = Origin(node.user_frame, node.frames, node.fused_stacks, node.forward_stacks)
        return self._origins[key]

    def of(self, value: Node | Parameter) -> Row:
        if isinstance(value, Parameter):
            devices = ", ".join(map(str, value.device_types))
            return Row(
                value.id,
                value.name or value.id,
                "Parameter",
                _type(value.type),
                value.graph.name,
                "[weight]" * value.is_weight,
                (),
                devices,
            )
        return Row(
            call_text(value, _LONGEST_TEXT),
            _title(value),
            value.op,
            _type(value.type),
            value.graph.name,
            marks_text(value),
            sum(map(self._group, value.attr_groups.values()), ()),
            shorten(", ".join(str(each) for each in value.device_outputs if each), _LONGEST_TEXT),
            value.scope,
            _kernel(value),
            self._origin(value),
        )


def _numbered(module: Module) -> dict[Any, int]:
    return {value: row for row, value in enumerate((*module.nodes, *module.all_parameters()))}


def _sources(value: Node | Parameter, rows: Mapping[Any, int]) -> tuple[int, ...]:
    found = (each.result if isinstance(each, Graph) else each for each in producers(value))
    return tuple(rows[value] - rows[each] for each in found if isinstance(each, Node | Parameter) and each in rows)


def _notes(module: FileModule, has_locations: bool) -> list[Note]:
    result = FileResult()
    Selector({"nodes": True}).run(module, result)
    if has_locations:
        note_short_stacks(module, result)
    if module.kept:
        text = f"{plural(len(module.kept), 'piece')} of this file could not be read; `irquery check` lists them"
        result.notes.append(Note("doubt", text))
    try:
        if not module.failure:  # It leaves out the graphs that were not being evaluated.
            require_known_wiring(module)
    except IrqueryError as error:
        result.notes.append(Note("doubt", f"{error.message}; such edges are not drawn"))
    return result.notes


def take_snapshot(
    module: FileModule, before: FileModule | None, changes: Sequence[Change], result: FileResult
) -> Snapshot:
    rows, old_rows = _numbered(module), _numbered(before) if before else {}
    columns = list(zip(*map(_Rows().of, rows), strict=True)) or [()] * len(Row._fields)
    lacks = _lacks(module, ("locations", "scopes", "full names", "types"))
    listed = [(c.change, rows[c.after] if c.after else old_rows[c.before], aspect_texts(c)) for c in changes]
    return Snapshot(
        len(module.nodes),
        dict(zip(Row._fields, columns, strict=True)),
        tuple(value.line for value in rows),
        tuple(_sources(value, rows) for value in rows),
        listed if before and not result.problems else None,
        lacks,
        _notes(module, not lacks["locations"]),
        rows[module.failure.nodes[-1].original] if module.failure and module.failure.nodes else None,
    )


def take_renaming(module: FileModule, twin: FileModule, of_twin: Snapshot | None) -> Renaming:
    nodes = module.nodes
    # A scope marks a node only by naming it a gradient, so most marks are the twin's.
    known = of_twin.columns["marks"] if of_twin else map(marks_text, twin.nodes)
    marks = (
        mark if ("Gradients" in (new.scope or "")) == ("Gradients" in (old.scope or "")) else marks_text(new)
        for new, old, mark in zip(nodes, twin.nodes, known, strict=False)
    )
    columns = {"scope": (node.scope for node in nodes), "kernel": map(_kernel, nodes), "marks": marks}
    return Renaming({field: tuple(cells) for field, cells in columns.items()}, _lacks(module, ("scopes", "full names")))
