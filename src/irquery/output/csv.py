"""Nodes as JSON Lines and as CSV."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Iterator

from irquery.model.graph import Node
from irquery.output.json import node_record
from irquery.output.text.terminal import escape

COLUMNS = (
    "file", "line", "graph", "id", "name", "op", "callee", "inputs", "attrs", "type", "dtype", "shape", "bytes",
    "strategy", "scope", "full_name", "backward", "source_path", "source_line", "source_text",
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
