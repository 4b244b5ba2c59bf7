"""A dump in each of the export formats: JSON Lines, CSV, DOT and canonical text."""

from __future__ import annotations

import csv
import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from irquery.diagnostics import listing
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Notify
from irquery.model.graph import Graph, Node, Parameter, show_input
from irquery.output.fixtures import saved_lines
from irquery.output.ir_printer.module import Style
from irquery.output.json import node_record
from irquery.output.text.nodes import UNSURE
from irquery.output.text.terminal import escape, shorten
from irquery.queries.find import find, modules
from irquery.queries.launch.graphs import order_files
from irquery.selectors.lines import note_unsure_lines
from irquery.selectors.selector import Selector

FORMATS = ("jsonl", "csv", "dot", "ir")


def format_of(file: str) -> str:
    extension = os.path.splitext(file)[1][1:].lower()
    return extension if extension in FORMATS else "jsonl"


def export_lines(selection: StageSelection, notify: Notify, format: str, selectors: Mapping[str, Any]) -> Iterator[str]:
    selector = Selector(selectors)
    is_all = selector.given.keys() <= {"nodes"}
    if format in ("jsonl", "json", "csv"):
        nodes = _with_notes_on_lines(find(selection, notify, selector), notify)
        return csv_lines(nodes) if format == "csv" else json_lines(nodes)
    if format not in FORMATS:
        raise IrqueryError(f"there is no format {format!r}; the formats are {', '.join(FORMATS)}")
    if format == "ir" and not is_all:
        raise IrqueryError("the ir format exports a whole graph, so it takes no selectors")
    try:
        if format == "dot":
            return dot_lines(
                list(_with_notes_on_lines(find(selection, notify, selector), notify)), with_neighbours=not is_all
            )
        first, *others = modules(selection, notify)
    except IncompleteError as error:  # Export nothing, because a partial graph would look complete.
        raise IrqueryError(error.message, error.file, error.line) from None
    if others:
        files = listing([module.file for module in (first, *others)], 4)
        raise IrqueryError(f"the ir format exports one file, or a folder with -o DIR/; these are chosen: {files}")
    return saved_lines(first, notify, Style.EXPORT, order_files(selection, selection.choose().stages[0]))


def _with_notes_on_lines(nodes: Iterable[Node], notify: Notify) -> Iterator[Node]:
    for _, group in groupby(nodes, lambda node: node.file):
        of_file = list(group)
        note_unsure_lines(of_file, notify)
        yield from of_file


COLUMNS = (
    "file", "line", "graph", "id", "name", "op", "callee", "inputs", "attrs", "type", "dtype", "shape", "bytes",
    "strategy", "scope", "full_name", "backward", "source_path", "source_line", "source_text",
    "is_line_unsure", "layer",
)  # fmt: skip


def json_lines(nodes: Iterable[Node]) -> Iterator[str]:
    return (json.dumps(node_record(node)) + "\n" for node in nodes)


def _cell(value: object) -> object:
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict | bool) else value
    if not isinstance(text, str):
        return text
    # A spreadsheet would run a cell that starts with one of these as a formula.
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith("\t"):
        return "'" + escape(text)
    return escape(text)


def _row(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue()


def csv_lines(nodes: Iterable[Node]) -> Iterator[str]:
    yield _row(COLUMNS)
    for node in nodes:
        record = node_record(node)
        if frame := node.user_frame:
            record |= {"source_path": frame.path, "source_line": frame.line, "source_text": (frame.text or "").strip()}
        yield _row(_cell(record.get(column)) for column in COLUMNS)


def _quoted(*lines: str) -> str:
    """Join lines into a quoted label, and escape the characters that are special to Graphviz."""
    texts = [escape(shorten(line, 60)) for line in lines if line]
    escaped = [text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for text in texts]
    return '"' + "\\n".join(escaped) + '"'


def _sources(node: Node) -> Iterator[tuple[Node | Parameter, bool]]:
    """Yield each producer of a node, and whether the edge is a call (from the callee or from a graph's result)."""
    for index, value in enumerate((node.callee, *node.inputs)):
        source = value.result if isinstance(value, Graph) else value
        if isinstance(source, Node | Parameter):
            yield source, index == 0 or source is not value


def _node_attributes(value: Node | Parameter, is_marked: bool) -> str:
    if isinstance(value, Parameter):
        return f"label={_quoted(value.name)}, shape=ellipse"
    constants = ", ".join(show_input(each) for each in value.inputs if not isinstance(each, Node | Parameter))
    frame = value.user_frame
    place = ""
    if frame:
        file_name = frame.path.replace("\\", "/").rpartition("/")[2]
        place = f"{file_name}:{frame.line}"
    doubt = UNSURE if value.is_line_unsure else ""
    label = _quoted(f"{value.id} = {value.op}" if value.id else value.op, constants, place, doubt)
    if is_marked:
        return f'label={label}, style="rounded,filled", fillcolor="#ffe9a8"'
    return f"label={label}"


def dot_lines(nodes: Sequence[Node], with_neighbours: bool) -> Iterator[str]:
    chosen = dict.fromkeys(nodes)
    users = dict.fromkeys(user for node in nodes for user in node.users) if with_neighbours else {}
    edges = [
        (source, node, is_call)
        for node in chosen | users
        for source, is_call in _sources(node)
        if node in chosen or source in chosen
    ]
    drawn = dict.fromkeys([*chosen, *users, *(source for source, _, _ in edges)])
    ids = {value: f"n{number}" for number, value in enumerate(drawn)}
    graphs: dict[Graph, list[Any]] = {}
    for value in ids:
        graphs.setdefault(value.graph, []).append(value)
    yield 'digraph irquery {\n  node [shape=box, style=rounded, fontname="Helvetica"];\n  edge [fontsize=10];\n'
    for number, (graph, values) in enumerate(graphs.items()):
        yield f"  subgraph cluster_{number} {{\n    label={_quoted(graph.name)};\n"
        yield from (
            f"    {ids[value]} [{_node_attributes(value, with_neighbours and value in chosen)}];\n" for value in values
        )
        yield "  }\n"
    for source, user, is_call in edges:
        style = "style=dashed" if is_call else f"label={_quoted(str(source.type or ''))}"
        yield f"  {ids[source]} -> {ids[user]} [{style}];\n"
    yield "}\n"
