"""Collect the data that the page shows."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from irquery import __version__
from irquery.diagnostics import Note
from irquery.engine.results import ResultCollector
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.stage_selection import ALL, StageSelection
from irquery.files.user_sources import SourceRoot
from irquery.model.stage import BACK_END, FRONT_END, Stage
from irquery.output.html.snapshots import Renaming, take_renaming, take_snapshot
from irquery.output.html.source_files import source_files
from irquery.output.html.store import Store
from irquery.output.html.times import time_tables
from irquery.output.text.explanations import explanation_lines
from irquery.output.text.reports import stage_labels, unit_titles
from irquery.queries.cost.profile import kernel_times
from irquery.queries.diff.stage_history import UNCHANGED, Describe, history
from irquery.queries.explain.explain import explain_all
from irquery.wording import listing


def _explanation(selection: StageSelection, stage: Stage) -> list[Any]:
    """Explain a failed stage. Try its folder first, because a log there may have the error message."""
    folders = [path for path in selection.catalog.paths if os.path.isdir(path) and stage.file.startswith(path)]
    for path in (*folders, stage.file):
        try:
            found = explain_all(path)
        except IrqueryError as error:
            found = getattr(error, "partial", [])
        for explanation in found:
            if explanation.file == stage.file:
                return list(explanation_lines(explanation, all_frames=False))
    return []


def _stages(
    selection: StageSelection, store: Store, snapshots: Iterable[tuple[Stage, Any]]
) -> dict[Stage, dict[str, Any]]:
    records: dict[Stage, dict[str, Any]] = {}
    last: Any = None
    graph = None
    for stage, snapshot in snapshots:
        record = records[stage] = {"file": stage.file, "changes": []}
        if snapshot != UNCHANGED:
            last = snapshot.apply(last) if isinstance(snapshot, Renaming) else snapshot
            graph, record["changes"] = store.add(last, stage), last.changes
            if last.failed is not None:
                record["failure"] = {"row": last.failed, "lines": _explanation(selection, stage)}
        record["graph"] = graph
    labels = stage_labels(list(records))
    return {stage: record | {"name": labels[stage]} for stage, record in records.items()}


def _lanes(stages: list[Stage]) -> list[dict[str, Any]]:
    lanes = [list(lane) for _, lane in groupby(enumerate(stages), lambda pair: (pair[1].unit, pair[1].lane))]
    firsts = [lane[0][1] for lane in lanes]
    return [
        {
            "compile": title,
            "name": first.lane,
            "isMain": first.lane in (FRONT_END, BACK_END) or first.graph_id is not None,
            "stages": [number for number, _ in lane],
        }
        for first, title, lane in zip(firsts, unit_titles(firsts), lanes, strict=True)
    ]


def _initial_stage(selection: StageSelection, records: dict[Stage, dict[str, Any]]) -> int:
    """Choose the stage that the page opens on: a failure, or else the largest stage that commands read by default."""
    default_stages = set(selection.quiet().choose())
    priorities = [
        ("failure" in record, stage in default_stages, record["graph"]["nodeCount"])
        for stage, record in records.items()
    ]
    return priorities.index(max(priorities))


def gather_payload(
    selection: StageSelection, source_root: str | None, profile: str | None = None
) -> tuple[dict[str, Any], IncompleteError | None]:
    """Return the page's data, and the error to raise once it is written if some input was read only in part."""
    root = None if source_root is None else SourceRoot(source_root)
    notes: list[Note] = []
    forward_note = selection.notify

    def notify(note: Note) -> None:
        notes.append(note)
        forward_note(note)

    selection = selection.changed(notify=notify)
    times = None if profile is None else kernel_times(selection, profile)
    collector, store, incomplete = ResultCollector(selection), Store(selection.user_code), None
    records = _stages(
        selection, store, history(collector, selection.choose(ALL), Describe(take_snapshot, take_renaming))
    )
    try:
        collector.close(None)
    except IncompleteError as error:
        incomplete = error
    finals = set(selection.final_graphs())
    files = source_files(store.quotes, store.places, store.user_paths, root, notify)  # This can add warnings.
    warnings = [note.text for note in notes if note.kind not in ("read", "note")]
    if incomplete:
        warnings += str(incomplete).split("\n")
    payload = {
        "title": listing(selection.catalog.paths, 4),
        "version": __version__,
        "stages": list(records.values()),
        "lanes": _lanes(list(records)),
        "opening": _initial_stage(selection, records),
        "finals": [number for number, stage in enumerate(records) if stage in finals],
        "files": files,
        "times": None if times is None else time_tables(times, list(records)),
        "warnings": warnings,
    }
    return payload | store.tables(), incomplete
