"""Assertions on whole graphs: their attributes, and that two are the same."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from irquery.comparison import Side, diff, modules_of
from irquery.diagnostics import listing
from irquery.dump import Dump, Path, load
from irquery.engine.executor import Executor
from irquery.errors import IrqueryError
from irquery.files.stage_choice import ALL
from irquery.gaps import Note
from irquery.model.graph import Module
from irquery.output.atomic_write import write_file
from irquery.output.fixtures import saved_lines, write_stages
from irquery.output.ir_printer.module import Style
from irquery.output.protected_files import refuse_to_replace
from irquery.output.text.diffs import diff_lines
from irquery.output.text.terminal import render
from irquery.parser.transformers.values import parse_constant
from irquery.patterns.ast import ANY
from irquery.patterns.value_match import graph_matcher, value_matches
from irquery.selectors.pattern_filters import parse_attr
from irquery.spelling import similar
from irquery.testing.failure_report import CompileChoice, FailureReport, RankChoice, Source, StageChoice

__tracebackhide__ = True

_MAX_CHANGES = 30


def assert_graph(
    dump: Source,
    name: str,
    *,
    attr: str | Mapping[str, object] | Sequence[str | Mapping[str, object]] = (),
    stage: StageChoice = None,
    compile: CompileChoice = None,
    rank: RankChoice = None,
) -> None:
    """Assert that some graph has this name, which may be a glob, and that each such graph has all these attributes.

    assert_graph(path, "*Block_construct*", attr="cell_reuse=1")
    """
    has_name = graph_matcher([name])
    with FailureReport(f"a graph {name}" + (f" with {attr!r}" if attr else "")) as report:
        given = [attr] if isinstance(attr, str | Mapping) else attr
        wanted = [item for each in given for item in parse_attr(each).items()]
        for opened in report.open_chosen(dump, stage, compile, rank):
            graphs = [graph for module in opened.modules() for graph in module.graphs]
            named = [graph for graph in graphs if has_name(graph.name)]
            if not named:
                names = list(dict.fromkeys(graph.name for graph in graphs))
                raise report.failure("there is none", [f"the graphs are {listing(similar(name, names) or names)}"])
            for graph, (key, value) in product(named, wanted):
                text, where = graph.attrs.get(key), f"@{graph.name} at {graph.module.file}:{graph.line}"
                if text is None:
                    raise report.failure(f"{where} has no {key}", [f"it has {', '.join(graph.attrs) or 'none'}"])
                if not value_matches(value, parse_constant(text)):
                    raise report.failure(f"{where} has {key}: {text}")
                if value == ANY and text == "0":
                    report.remarks.append(
                        Note("warning", f"{key} is 0 on {where}; write {key}=1 to ask that it is set")
                    )


def _keys(ignore_attr: str | Iterable[str]) -> list[str]:
    return [ignore_attr] if isinstance(ignore_attr, str) else list(ignore_attr)


def _compare(report: FailureReport, a: Side, b: Side, isomorphic: bool, ignored: list[str], *advice: str) -> None:
    sides = [side if isinstance(side, Module) else report.open(side) for side in (a, b)]
    if changes := diff(*sides, isomorphic=isomorphic, ignore_attr=ignored, on_note=report.remarks.append):
        raise report.failure("they differ", [*map(render, diff_lines(changes, _MAX_CHANGES)), *advice])


def assert_same_graph(a: Side, b: Side, *, isomorphic: bool = False, ignore_attr: str | Iterable[str] = ()) -> None:
    """Assert that `irquery.diff` finds nothing between two paths, dumps or modules."""
    with FailureReport("isomorphic graphs" if isomorphic else "equal graphs") as report:
        _compare(report, a, b, isomorphic, _keys(ignore_attr))


def _saved_side(path: str) -> Side:
    """A stage that has several graphs or ranks is saved as a folder."""
    if not os.path.isdir(path):
        return path
    return load(path, stage=ALL, rank=sorted({stage.rank for stage in load(path).stages()}), on_note=lambda note: None)


def _update(report: FailureReport, side: Dump | Module, path: str, isomorphic: bool, ignored: list[str]) -> None:
    """Save a graph, unless the file already holds it."""
    first, *others = modules_of(side)
    report.require_proof()
    try:
        if not diff(_saved_side(path), side, isomorphic=isomorphic, ignore_attr=ignored, on_note=lambda note: None):
            return
    except IrqueryError:  # The file is missing or damaged.
        pass
    os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
    if isinstance(side, Module) or not (others or os.path.isdir(path)):
        write_file(path, saved_lines(first, report.remarks.append, Style.SAVED_GRAPH), [first.file])
        return
    if os.path.isfile(path):  # The stage had one graph before.
        refuse_to_replace(path, [])
        os.remove(path)
    executor = Executor(side._selection, report.remarks.append)
    write_stages(executor, executor.choose(), path, Style.SAVED_GRAPH, {})


def assert_matches_saved(
    dump: Side,
    saved: Path,
    *,
    isomorphic: bool = False,
    ignore_attr: str | Iterable[str] = (),
    stage: StageChoice = None,
    compile: CompileChoice = None,
    rank: RankChoice = None,
) -> None:
    """Assert that a graph is the one in the file `saved`. `pytest --irquery-update` writes that file.

    Where the stage has several graphs or ranks, `saved` is a folder.
    """
    path, ignored = os.fspath(saved), _keys(ignore_attr)
    if isinstance(dump, Module) and (stage, compile, rank) != (None, None, None):
        raise TypeError("a module is one file: it has no stage, compile or rank to choose")
    should_update = getattr(sys.modules.get("irquery.pytest_plugin"), "is_updating", False)
    with FailureReport(f"the graph saved in {path}") as report:
        sides: Iterable[Dump | Module] = (
            [dump] if isinstance(dump, Module) else report.open_chosen(dump, stage, compile, rank)
        )
        for side in sides:
            if should_update:
                _update(report, side, path, isomorphic, ignored)
                should_update = False  # The other ranks must match the first.
            elif not os.path.exists(path):
                raise report.failure("there is no such file; pytest --irquery-update writes it")
            advice = "if this change is intended, run pytest --irquery-update"
            _compare(report, _saved_side(path), side, isomorphic, ignored, advice)
