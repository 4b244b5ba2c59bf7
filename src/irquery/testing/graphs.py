"""Assertions that graphs are the same."""

from __future__ import annotations

import os
import sys

from irquery.comparison import Side, diff, modules_of
from irquery.dump import Path
from irquery.errors import IrqueryError
from irquery.model.graph import Module
from irquery.output.atomic_write import write_file
from irquery.output.ir_printer.module import canonical_lines
from irquery.output.text.diffs import diff_lines
from irquery.output.text.terminal import render
from irquery.testing.failure_report import FailureReport

__tracebackhide__ = True

_MAX_CHANGES = 30


def _compare(report: FailureReport, a: Side, b: Side, isomorphic: bool, *advice: str) -> None:
    sides = [side if isinstance(side, Module) else report.open(side) for side in (a, b)]
    if changes := diff(*sides, isomorphic=isomorphic, on_note=report.notes.append):
        raise report.failure("they differ", [*map(render, diff_lines(changes, _MAX_CHANGES)), *advice])


def assert_same_graph(a: Side, b: Side, *, isomorphic: bool = False) -> None:
    """Assert that `irquery.diff` finds nothing between two paths, dumps or modules."""
    with FailureReport("isomorphic graphs" if isomorphic else "equal graphs") as report:
        _compare(report, a, b, isomorphic)


def assert_matches_saved(dump: Side, saved: Path, *, isomorphic: bool = False) -> None:
    """Assert that a graph is the one in the file `saved`. `pytest --irquery-update` writes that file."""
    path = os.fspath(saved)
    with FailureReport(f"the graph saved in {path}") as report:
        if getattr(sys.modules.get("irquery.pytest_plugin"), "is_updating", False):
            modules = modules_of(dump if isinstance(dump, Module) else report.open(dump))
            if len(modules) != 1:
                raise IrqueryError(f"a saved graph holds one file, not {len(modules)}; choose a compile or a rank")
            os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
            write_file(path, canonical_lines(modules[0]), [modules[0].file])
        elif not os.path.isfile(path):
            raise report.failure("there is no such file; pytest --irquery-update writes it")
        _compare(report, path, dump, isomorphic, "if this change is intended, run pytest --irquery-update")
