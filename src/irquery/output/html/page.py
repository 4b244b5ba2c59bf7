"""Collect the data that the page shows, and put it into one HTML file with the assets."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
import os
from collections.abc import Iterable
from importlib.resources import files
from string import Template
from typing import Any

from irquery import __version__
from irquery.diagnostics import Note, listing
from irquery.engine.results import FileResult, ResultCollector
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.stage_selection import ALL, StageSelection
from irquery.model.stage import Stage, lanes
from irquery.output.html.outline import outline, search_tables, time_tables
from irquery.output.html.snapshots import Renaming, take_renaming, take_snapshot
from irquery.output.html.source_files import SourceRoot, source_files
from irquery.output.html.store import Store
from irquery.output.text.explanations import explanation_lines
from irquery.output.text.reports import stage_labels
from irquery.queries.cost.profile import kernel_times
from irquery.queries.diff.stage_history import UNCHANGED, Describe, history
from irquery.queries.explain.explain import explain_all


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


def _flaw(stage: Stage, result: FileResult, graph: dict[str, Any] | None) -> tuple[str, str] | None:
    """If the count of a stage cannot be trusted, return a short label and the reason."""
    if result.error:
        return "unreadable" if stage.size else "empty", result.error.message
    if result.problems:
        return "incomplete" if stage.size else "empty", result.problems[0].message
    if graph and not graph["nodeCount"]:
        return "empty", "the file has no nodes"
    return None


def _mark_flaws(store: Store, records: dict[Stage, dict[str, Any]], flaws: dict[Stage, tuple[str, str]]) -> None:
    """Mark the stages that are not whole, and the stage after each, so that no pass is credited with their changes."""
    graphs = [record["graph"] for record in records.values() if record["graph"]]
    if not flaws or not graphs:
        return
    no_columns = dict.fromkeys(graphs[0]["columns"], store.columns[()])
    no_graph = graphs[0] | {"nodeCount": 0, "columns": no_columns, "lacks": [], "notes": []}
    for lane in lanes(list(records)):
        for before, stage in zip([None, *lane], lane, strict=False):
            record = records[stage]
            if stage in flaws:
                record["flaw"], reason = flaws[stage]
                note = f"The count and the changes are unknown. {os.path.basename(stage.file)}: {reason}"
            elif before in flaws:
                record["followsFlaw"] = True
                note = "The stage before this one is not whole, so the changes of the two cannot be told apart"
            else:
                continue
            graph = record["graph"] or no_graph
            record["graph"], record["changes"] = graph | {"notes": [note, *graph["notes"]]}, None


def _stages(
    selection: StageSelection, store: Store, snapshots: Iterable[tuple[Stage, FileResult]]
) -> dict[Stage, dict[str, Any]]:
    records: dict[Stage, dict[str, Any]] = {}
    last: Any = None
    graph = None
    flaws: dict[Stage, tuple[str, str]] = {}
    for stage, result in snapshots:
        snapshot = result.value
        record = records[stage] = {"file": stage.file, "changes": []}
        if not result.error and snapshot != UNCHANGED:
            last = snapshot.apply(last) if isinstance(snapshot, Renaming) else snapshot
            graph, record["changes"] = store.add(last, stage), last.changes
            if last.failed is not None:
                record["failure"] = {"row": last.failed, "lines": _explanation(selection, stage)}
        record["graph"] = None if result.error else graph
        if flaw := _flaw(stage, result, record["graph"]):
            flaws[stage] = flaw
    _mark_flaws(store, records, flaws)
    labels = stage_labels(list(records))
    return {stage: record | {"name": labels[stage]} for stage, record in records.items()}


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
    files = source_files(store.quotes, store.places, store.user_paths, root, notify)  # This can add warnings.
    warnings = [note.text for note in notes if note.kind not in ("read", "note")]
    if incomplete:
        warnings += str(incomplete).split("\n")
    payload = {
        "title": listing(selection.catalog.paths, 4),
        "version": __version__,
        "stages": list(records.values()),
        "search": search_tables(selection, records),
        "files": files,
        "times": None if times is None else time_tables(times, list(records)),
        "warnings": warnings,
    }
    return payload | outline(selection, records) | store.tables(), incomplete


# The scripts are joined into one module, so each can use what the earlier ones declare.
_SCRIPTS = (
    "dom", "data", "search", "history", "state",
    "passes", "bars", "source", "offers", "nodes", "details", "graph", "main",
)  # fmt: skip


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def page_text(payload: dict[str, Any]) -> str:
    """Return the page. Dump text is embedded only as base64, and the content security policy blocks other scripts."""
    style, script = _asset("page.css"), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    data = gzip.compress(json.dumps(payload, separators=(",", ":")).encode(), compresslevel=4, mtime=0)
    return Template(_asset("page.html")).substitute(
        style=style,
        style_digest=_digest(style),
        script=script,
        script_digest=_digest(script),
        data=base64.b64encode(data).decode(),
    )
