"""Collect the data that the page shows, and put it into one HTML file with the assets."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
import os
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from string import Template
from typing import Any

from irquery import __version__
from irquery.diagnostics import listing
from irquery.engine.executor import HasData, run_on_stages
from irquery.engine.results import SHORT_STACKS, FileResult, ResultCollector
from irquery.errors import IncompleteError, IrqueryError, NoFailureError
from irquery.files.stage_choice import Default
from irquery.files.stage_names import EXECUTE, FAILURE
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Note, Notify, Remark, warning_texts
from irquery.model.graph import Module
from irquery.model.stage import Ranks, Stage, group_by, lanes
from irquery.output.atomic_write import write_file
from irquery.output.html.answers import Known, StageQueries, failure_record
from irquery.output.html.outline import SPELLINGS, outline, time_tables, whole_compiles, without_stages
from irquery.output.html.snapshots import NO_GRAPH, Snapshot, take_snapshot
from irquery.output.html.source_files import SourceRoot, source_files
from irquery.output.html.store import Store
from irquery.output.text.cost import time_meaning
from irquery.output.text.reports import stage_labels
from irquery.queries.cost.profile import kernel_times
from irquery.queries.diff.changes import Change
from irquery.queries.diff.stage_history import history
from irquery.queries.explain.explain import Source, explain_all
from irquery.queries.explain.explanation import Explanation

_Path = str | os.PathLike[str]


def _flaw(stage: Stage, result: FileResult, graph: dict[str, Any] | None) -> tuple[str, str] | None:
    """If the count of a stage cannot be trusted, return a short label and the reason."""
    if result.error:
        return "unreadable" if stage.size else "empty", result.error.message
    if result.damage:
        return "incomplete" if stage.size else "empty", result.damage[0].text
    if graph and not graph["nodeCount"] and stage.has_history:  # PyNative mode writes an empty `func_grad`.
        return "empty", "the file has no nodes"
    return None


def _mark_flaws(store: Store, records: dict[Stage, dict[str, Any]], flaws: dict[Stage, tuple[str, str]]) -> None:
    """Mark the stages that are not whole, and the stage after each, so that no pass is credited with their changes."""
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
            graph = record["graph"] or store.add(NO_GRAPH, stage.unit)
            record["graph"], record["changes"] = graph | {"notes": [note, *graph["notes"]]}, None


def _name_stages_with_stacks(records: dict[Stage, dict[str, Any]]) -> None:
    """Up to 2.2, only one stage of the front end has the lines of the user's."""
    units = {stage.unit for stage in records if stage.name == EXECUTE}
    for stage, record in records.items():
        if stage.unit in units and stage.name != EXECUTE and SHORT_STACKS.text in record["graph"]["notes"]:
            notes = [*record["graph"]["notes"], f"The stage {EXECUTE} has whole stacks."]
            record["graph"] = record["graph"] | {"notes": notes}


def _add_totals(records: dict[Stage, dict[str, Any]]) -> None:
    """A stage of the back end has a file for each graph. As for `cost`, its total is that of all of them."""
    numbers = {stage: number for number, stage in enumerate(records)}

    def whole_stage(stage: Stage) -> object:
        return stage if stage.graph_id is None else (stage.unit, records[stage]["name"])

    for parts in group_by(records, whole_stage).values():
        if len(parts) > 1:
            columns = zip(*(records[part]["graph"]["total"] for part in parts), strict=True)
            total = [str(sum(map(int, figures))) for figures in columns]
            graphs = [numbers[part] for part in parts]
            for part in parts:
                records[part] |= {"graphs": graphs, "total": total}


def _twins_with_lines(selection: StageSelection, stages: Sequence[Stage]) -> list[Stage]:
    """Up to 1.0, only the .dat twins have source lines. They print less of the rest, so they get a lane beside it."""
    twins = {each.copy_of: each for each in selection.catalog.found if each.copy_of and each.file.endswith(".dat")}
    shown = []
    for lane in lanes([stage for stage in stages if stage.file in twins]):
        last = lane[-1], twins[lane[-1].file]
        own, of_twin = (result.value for result in run_on_stages(selection, last, HasData("locations")).values())
        if of_twin and not own:
            shown += [twins[stage.file]._replace(lane=f"{stage.lane}, .dat files") for stage in lane]
    return shown


def _describe(
    queries: StageQueries, module: Module, before: Module | None, changes: Sequence[Change]
) -> tuple[Snapshot, dict[str, FileResult]]:
    return take_snapshot(module, before, changes, keeps_flow=queries.reads(module)), queries.run(module)


def _stages(
    collector: ResultCollector, stages: Sequence[Stage], store: Store
) -> tuple[dict[Stage, dict[str, Any]], Known]:
    twins = _twins_with_lines(collector.selection, stages)
    records: dict[Stage, dict[str, Any]] = {}
    graph: Any = None
    flaws: dict[Stage, tuple[str, str]] = {}
    known: dict[str, dict[Stage, FileResult]] = {}
    describe = partial(_describe, StageQueries(whole_compiles(collector.selection)))
    for stage, result in history(collector, [*stages, *twins], describe):
        record = records[stage] = {"file": stage.file, "changes": []}
        if result.value:
            snapshot, answers = result.value
            graph, record["changes"] = store.add(snapshot, stage.unit), snapshot.changes
            for name, answer in answers.items():
                known.setdefault(name, {})[stage] = answer
        record["graph"] = None if result.error else graph
        if flaw := _flaw(stage, result, record["graph"]):
            flaws[stage] = flaw
    _mark_flaws(store, records, flaws)
    _name_stages_with_stacks(records)
    labels = stage_labels(stages) | stage_labels(twins)
    records = {stage: record | {"name": labels[stage]} for stage, record in records.items()}
    _add_totals(records)
    return records, known


class Page:
    """The data of one page. It explains the failures in its sources, and shows a dump if one is added."""

    def __init__(
        self,
        sources: Sequence[Source],
        ranks: Ranks,
        user_code: Sequence[str],
        notify: Notify,
        source_root: _Path | None,
    ) -> None:
        self._source_root = None if source_root is None else SourceRoot(os.fspath(source_root))
        self._inputs = [each for each in sources if isinstance(each, str)]
        self._incomplete: IncompleteError | None = None
        self._forward_note = notify
        self._remarks: list[Remark] = []
        self._store = Store(user_code)
        self._stages: list[Stage] = []
        self._data: dict[str, Any] = {"title": listing(self._inputs, 4)}
        self._explanations: list[Explanation] = []
        self._why_no_failure: IrqueryError | None = None
        try:
            self._explanations = explain_all(sources, ranks, user_code=user_code)
        except IncompleteError as error:
            self._explanations = error.partial
            self._incomplete = IncompleteError(error.message, error.file, error.line)
        except IrqueryError as error:
            self._why_no_failure = error
        self.logs = [each.file for each in self._explanations if each.file]

    def _notify(self, remark: Remark) -> None:
        self._remarks.append(remark)
        self._forward_note(remark)

    def _is_left_over(self, stage: Stage) -> bool:
        """Whether `explain` found that this failure is of another run. Its warning says so."""
        files = {os.path.realpath(each.file or "") for each in self._explanations}
        return stage.name == FAILURE and bool(files) and os.path.realpath(stage.file) not in files

    def add_dump(self, selection: StageSelection, profile: _Path | None) -> None:
        collector = ResultCollector(selection, self._notify)
        stages = [stage for stage in collector.choose(Default.ALL) if not self._is_left_over(stage)]
        times = None if profile is None else kernel_times(selection, self._notify, os.fspath(profile))
        self._inputs += [stage.file for stage in selection.catalog.named + selection.catalog.found]
        self._inputs += times.tables if times else []
        records, known = _stages(collector, stages, self._store)
        try:
            collector.close(None)
        except IncompleteError as error:
            self._incomplete = error
        self._stages = list(records)
        if records:
            self._data |= {"stages": list(records.values()), **outline(selection, records, self._store, known)}
            if times is not None:
                self._data |= {"times": time_tables(times, self._stages), "timeNotFound": sum(times.not_found.values())}
                self._data["timeMeaning"] = time_meaning(times.steps)

    def write(self, file: _Path) -> None:
        """Write the page. Then raise, if some input was read only in part."""
        write_file(os.fspath(file), [_page_text(self._payload())], self._inputs + self.logs)
        if self._incomplete:
            raise self._incomplete

    def _payload(self) -> dict[str, Any]:
        store, why = self._store, self._why_no_failure
        if not self._stages:
            if isinstance(why, NoFailureError):
                raise IrqueryError("no MindSpore graph files or error log here", listing(self._inputs))
            if why:
                raise why
            self._data |= without_stages(store.add(NO_GRAPH, None))
        if why and not isinstance(why, NoFailureError) and why.file not in {stage.file for stage in self._stages}:
            self._notify(Note("warning", str(why)))
        for warning in dict.fromkeys(text for each in self._explanations for text in each.warnings):
            self._notify(Note("warning", warning))
        failure = failure_record(self._explanations, self._stages, store)
        sources = source_files(store.quotes, store.places, store.user_paths, self._source_root, self._notify)
        warnings = warning_texts(self._remarks) + (str(self._incomplete).split("\n") if self._incomplete else [])
        more = {"version": __version__, "search": SPELLINGS, "failure": failure, "files": sources, "warnings": warnings}
        return self._data | more | store.tables()


# The scripts are joined into one module, so each can use what the earlier ones declare.
_SCRIPTS = (
    "dom", "data", "search", "history", "state",
    "passes", "bars", "ranking", "memory", "source", "offers", "nodes", "details", "failure", "graph",
    "overview", "main",
)  # fmt: skip


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _page_text(payload: dict[str, Any]) -> str:
    """Return the page. Dump text is embedded only as base64, and the content security policy blocks other scripts."""
    style, script = _asset("page.css"), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    text = json.dumps(payload, separators=(",", ":"), check_circular=False)
    data = gzip.compress(text.encode(), compresslevel=4, mtime=0)
    return Template(_asset("page.html")).substitute(
        style=style,
        style_digest=_digest(style),
        script=script,
        script_digest=_digest(script),
        data=base64.b64encode(data).decode(),
    )
