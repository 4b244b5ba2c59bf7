"""Counts, stages, traces and checks, as text."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from irquery.diagnostics import listing, plural
from irquery.files.stage_names import FAILURE
from irquery.model.stage import OTHER_GRAPHS, Stage
from irquery.output.text.terminal import Line, Span, key_cells, shorten, table
from irquery.selectors.group_keys import Key

if TYPE_CHECKING:
    from irquery.model.types import Type
    from irquery.queries.check import Check
    from irquery.queries.compiles import Compile
    from irquery.queries.count import Step
    from irquery.queries.stages import Signature

_BAR_WIDTH = 30


def count_lines(counts: Mapping[Key, int], with_bars: bool) -> Iterator[Line]:
    largest = max([1, *counts.values()])
    rows: list[Line] = []
    for key, count in counts.items():
        bar = "█" * math.ceil(count * _BAR_WIDTH / largest) if with_bars else ""
        rows.append([str(count), *key_cells(key), (bar, "place")])
    return table([*rows, [(str(sum(counts.values())), "strong"), ("total", "strong")]], right=[0], widest=100)


def unit_titles(stages: Sequence[Stage | Compile]) -> list[str]:
    """Return a title for each stage's compile. The run and the rank are included only where they are needed."""
    has_runs = len({stage.run for stage in stages}) > 1
    has_ranks = any(stage.rank for stage in stages)
    titles = []
    for stage in stages:
        parts = [stage.run] if has_runs else []
        if has_ranks:
            parts.append(f"rank {stage.rank}")
        parts.append(f"compile {stage.compile}")
        titles.append(", ".join(parts))
    return titles


def stage_labels(stages: Sequence[Stage]) -> dict[Stage, str]:
    """Return the name by which `--stage` picks each stage: `NAME#K` where a name repeats."""
    series: dict[object, list[Stage]] = {}
    for stage in stages:
        series.setdefault(stage.series, []).append(stage)
    return {
        stage: f"{stage.name}#{index}" if len(each) > 1 else stage.name
        for each in series.values()
        for index, stage in enumerate(each)
    }


def size_text(size: int) -> str:
    for limit, unit in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if size >= limit:
            return f"{size / limit:.1f} {unit}"
    return f"{size} B"


def signature_text(function: str | None, arguments: Mapping[str, Type | None]) -> str:
    if function is None:
        return "(unknown function)"
    texts = [f"{name}: {type_ or '?'}" for name, type_ in arguments.items()]
    return f"{function}({listing(texts, 8)})"


def compile_lines(compiles: Sequence[Compile]) -> Iterator[Line]:
    for each, title in zip(compiles, unit_titles(compiles), strict=True):
        size = "" if each.nodes is None else f"  {plural(each.nodes, 'node')}"
        failure = "  failed; `irquery explain` says why" if each.has_failed else ""
        signature = signature_text(each.function, each.arguments)
        yield [(title, "strong"), f"  {signature}", (size, "faint"), (failure, "warning")]
        if each.differs:
            yield [(f"  since compile {each.previous}:", "faint")]
            yield from ([f"    {text}"] for text in each.differs)


def stage_lines(stages: Sequence[Stage], signatures: Sequence[Signature]) -> Iterator[Line]:
    headings = {each.stage.unit: signature_text(each.function, each.arguments) for each in signatures if each.function}
    labels = stage_labels(stages)
    units = [list(unit) for _, unit in groupby(stages, lambda stage: stage.unit)]
    for unit, title in zip(units, unit_titles([unit[0] for unit in units]), strict=True):
        heading = headings.get(unit[0].unit)
        yield [(title, "strong"), f"  {heading}" if heading else ""]
        rows: list[Line] = [[" ", labels[s], (s.lane, "mark"), size_text(s.size), (s.file, "faint")] for s in unit]
        yield from table(rows, right=[3])


def _change(change: int | None) -> Span:
    return (f"{change:+}", "added" if change > 0 else "removed") if change else ""


def trace_lines(steps: Sequence[Step], is_folded: bool) -> Iterator[Line]:
    labels = stage_labels([step.stage for step in steps])
    lanes = [list(lane) for _, lane in groupby(steps, lambda step: (step.stage.unit, step.stage.lane))]
    scraps = _scraps(steps) if is_folded else {}
    last_lanes = {lane[0].stage.unit: lane for lane in lanes}
    for lane, title in zip(lanes, unit_titles([lane[0].stage for lane in lanes]), strict=True):
        unit = lane[0].stage.unit
        if unit not in scraps or not _is_scrap(lane[0].stage):
            yield [(f"{title}, {lane[0].stage.lane}", "strong")]
            yield from _lane_rows(lane, labels, is_folded)
        if unit in scraps and lane is last_lanes[unit]:
            yield [(f"{title}, {OTHER_GRAPHS}", "strong")]
            yield from table([_scrap_row(scraps[unit])], right=[1])


def _is_scrap(stage: Stage) -> bool:
    """Whether a graph belongs to no history, like the body of one expanded operator."""
    return not stage.has_history and stage.name != FAILURE


def _scraps(steps: Sequence[Step]) -> dict[object, list[Step]]:
    """Return the scraps of each compile that has several of them beside its real lanes."""
    with_history = {step.stage.unit for step in steps if step.stage.has_history}
    scraps: dict[object, list[Step]] = {}
    for step in steps:
        if _is_scrap(step.stage) and step.stage.unit in with_history:
            scraps.setdefault(step.stage.unit, []).append(step)
    return {unit: each for unit, each in scraps.items() if len(each) > 1}


def _scrap_row(steps: Sequence[Step]) -> Line:
    total = str(sum(step.count or 0 for step in steps))
    if any(step.count is None for step in steps):
        total += "+?"
    names = dict.fromkeys(step.stage.name for step in [step for step in steps if step.count] or steps)
    return [" ", total, f"in {plural(len(steps), 'file')}", listing(list(names), 4), ("--unfold lists them", "faint")]


def _lane_rows(lane: Sequence[Step], labels: Mapping[Stage, str], is_folded: bool) -> Iterator[Line]:
    rows: list[Line] = []
    for _, same in groupby(lane, lambda step: step.count if is_folded else step.stage):
        first, *rest = same
        until = f"same through {labels[rest[-1].stage]} ({len(rest)} more)" if rest else ""
        count = "?" if first.count is None else str(first.count)
        name = os.path.basename(first.stage.file)
        label = labels[first.stage]
        if first.change and first.missing_before:
            label += f", or {plural(first.missing_before, 'missing file')} before it"
        rows.append([" ", count, _change(first.change), label, (name, "faint"), (until, "faint")])
    yield from table(rows, right=[1, 2])


def check_lines(checks: Sequence[Check], is_verbose: bool) -> Iterator[Line]:
    for check in checks:
        if is_verbose:
            yield [f"{check.file}: {plural(check.graphs, 'graph')}, {plural(check.nodes, 'node')}"]
        for disagreement in check.disagreements:
            yield [(check.file, "place"), ": ", (disagreement, "warning")]
        for raw in check.unparsed:
            place = f"{check.file}:{raw.line}"
            yield [(place, "place"), ": ", (f"{raw.part} kept as raw text", "warning"), ": ", shorten(raw.text, 80)]
    graphs, nodes = sum(check.graphs for check in checks), sum(check.nodes for check in checks)
    unparsed = sum(len(check.unparsed) for check in checks)
    yield [f"{plural(len(checks), 'file')}, {plural(graphs, 'graph')}, {plural(nodes, 'node')}, {unparsed} unparsed"]
