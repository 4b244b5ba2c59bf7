"""A dump in each of the export formats."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from irquery.errors import IncompleteError, IrqueryError
from irquery.files.stage_selection import StageSelection
from irquery.output.csv import csv_lines, json_lines
from irquery.output.dot import dot_lines
from irquery.output.ir_printer.module import canonical_lines
from irquery.queries.find import find, modules
from irquery.selectors.selector import Selector
from irquery.wording import listing

FORMATS = ("jsonl", "csv", "dot", "ir")


def export_lines(selection: StageSelection, format: str, selectors: Mapping[str, Any]) -> Iterator[str]:
    selector = Selector(selectors)
    is_all = selector.given.keys() <= {"nodes"}
    if format in ("jsonl", "json", "csv"):
        nodes = find(selection, selector)
        return csv_lines(nodes) if format == "csv" else json_lines(nodes)
    if format not in FORMATS:
        raise IrqueryError(f"there is no format {format!r}; the formats are {', '.join(FORMATS)}")
    if format == "ir" and not is_all:
        raise IrqueryError("the ir format exports a whole graph, so it takes no selectors")
    try:
        if format == "dot":
            return dot_lines(list(find(selection, selector)), with_neighbours=not is_all)
        first, *others = modules(selection)
    except IncompleteError as error:  # Export nothing, because a partial graph would look complete.
        raise IrqueryError(error.message, error.file, error.line) from None
    if others:
        files = listing([module.file for module in (first, *others)], 4)
        raise IrqueryError(f"the ir format exports one file; choose with --stage, --compile or --rank among {files}")
    return canonical_lines(first)
