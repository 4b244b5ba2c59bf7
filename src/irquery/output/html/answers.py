"""The answers of `explain`, `stages --compiles`, `cost` and `check --collectives`, as the page's data."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

from irquery.engine.executor import Results
from irquery.engine.file_query import FileQuery, run_on_file
from irquery.engine.results import FileResult
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Note, Notify, Remark, worth_repeating
from irquery.model.graph import Module
from irquery.model.stage import Stage
from irquery.output.html.store import Store
from irquery.output.text.collectives import agreement, fault_rows
from irquery.output.text.explanations import failure_blocks
from irquery.output.text.peak import peak_text
from irquery.queries.collectives.check import RankCall, Verdict, calls_query, check_collectives
from irquery.queries.compiles import list_compiles
from irquery.queries.cost.peak import peak_memory, peak_query
from irquery.queries.cost.row_keys import RowKeys
from irquery.queries.cost.rows import Cost
from irquery.queries.cost.step_memory import PeakMemory
from irquery.queries.cost.table import FileCost, cost
from irquery.queries.explain.explanation import Explanation
from irquery.queries.launch.graphs import launched_steps

_Item = TypeVar("_Item")
Record = dict[str, Any]
Known = Mapping[str, Results]
"""The results of `StageQueries`, by the name of the query."""
_COST, _PEAK, _CALLS = "cost", "peak", "calls"
_COST_KEYS = ("file", "layer")


class StageQueries:
    """The queries that the answers need. They run while a stage is read for the page, so it is parsed only once."""

    def __init__(self, selection: StageSelection) -> None:
        steps, _, _ = _ask(partial(launched_steps, question=""), selection)
        launched = [stage for step in steps for stage in step.graphs]
        defaults, _, _ = _ask(lambda selection, _: list(selection.choose().stages), selection)
        self._queries: dict[str, tuple[FileQuery, set[str]]] = {}
        self._add(_COST, FileCost({}, RowKeys(_COST_KEYS, None)), defaults)
        self._add(_PEAK, peak_query(selection, steps, RowKeys("layer", None), has_steps=True), launched)
        if len({stage.rank for stage in launched}) > 1:
            self._add(_CALLS, calls_query(selection, launched, has_lines=True), launched)

    def _add(self, name: str, query: FileQuery, stages: Sequence[Stage]) -> None:
        self._queries[name] = query, {stage.file for stage in stages}

    def reads(self, module: Module) -> bool:
        return any(module.file in files for _, files in self._queries.values())

    def run(self, module: Module) -> dict[str, FileResult]:
        results = {}
        for name, (query, files) in self._queries.items():
            if module.file in files:
                results[name], _ = run_on_file(query, module.file, lambda _: module)
        return results


def _ask(
    query: Callable[[StageSelection, Notify], list[_Item]], selection: StageSelection
) -> tuple[list[_Item], list[Note], bool]:
    """Return an answer, what its command would say on stderr, and whether it is whole. Only the page shows these."""
    remarks: list[Remark] = []
    try:
        answer, errors = query(selection, remarks.append), []
    except IrqueryError as error:
        answer = error.partial if isinstance(error, IncompleteError) else []
        errors = [Note("note", line) for line in str(error).splitlines()]
    shown = [Note(kind, " ".join(text.split())) for kind, text in worth_repeating([*errors, *remarks])]
    return answer, list(dict.fromkeys(shown)), not errors


def failure_record(explanations: Sequence[Explanation], stages: Sequence[Stage], store: Store) -> Record | None:
    """Return the text of `explain`, and for each failure the line and the node that it names."""
    if not explanations:
        return None
    numbers = {stage.file: number for number, stage in enumerate(stages)}
    sites = []
    for each in explanations:
        frame = each.used_at or each.user_frame or next(reversed(each.frames), None)
        node = each.calls[-1].node.original if each.calls else None
        files = [node.file] if node else [other.file for other in each.candidates] + [each.file or ""]
        place, quotes = store.add_frames(each.frames, frame)
        stage = next((numbers[file] for file in files if file in numbers), None)
        sites.append({"place": place, "quotes": quotes, "stage": stage, "dumpLine": node and node.line})
    folded, unfolded = (list(failure_blocks(explanations, all_frames)) for all_frames in (False, True))
    return {"blocks": folded, "blocksWithAllFrames": unfolded, "sites": sites}


def compile_differences(selection: StageSelection, stages: Sequence[Stage]) -> dict[object, list[str]]:
    """Return why each compile happened, for those that repeat a function."""
    if not any(stage.compile for stage in stages):
        return {}
    compiles, _, _ = _ask(list_compiles, selection)
    return {
        (each.run, each.rank, each.compile): [f"since compile {each.previous}:", *each.differs]
        for each in compiles
        if each.differs
    }


def layer_costs(
    selection: StageSelection, units: Collection[object], known: Known
) -> tuple[dict[object, list[Cost]], list[Note], bool]:
    """Return the rows of `cost --by layer` for these compiles, its notes, and whether the answer is whole."""
    unit_of = {stage.file: stage.unit for stage in selection.all_stages()}
    query = partial(cost, depth=None, selectors={})
    rows, notes, is_whole = _ask(partial(query, by=_COST_KEYS, known=known.get(_COST)), selection)
    costs: dict[object, list[Cost]] = {unit: [] for unit in units}
    for row in rows:
        file, layer = cast("tuple[str, str | None]", row.key)
        costs.get(unit_of[file], []).append(replace(row, key=layer))
    if without_lines := {unit for unit, own in costs.items() if not own}:
        # A file without source lines has no layers, but it still has a total.
        rows, notes, is_whole = _ask(partial(query, by="file"), selection)
        for row in rows:
            if (unit := unit_of[str(row.key)]) in without_lines:
                costs[unit].append(replace(row, key=None))
    return costs, notes, is_whole and all(costs.values())


def layer_peaks(selection: StageSelection, known: Known) -> tuple[list[PeakMemory], list[Note]]:
    peaks, notes, _ = _ask(partial(peak_memory, by="layer", depth=None, known=known.get(_PEAK, {})), selection)
    return peaks, notes


def memory_tables(peaks: Sequence[PeakMemory], stages: Sequence[Stage], store: Store) -> Mapping[object, Record]:
    """Return the memory of each compile. Ranks often have equal columns."""
    numbers = {stage.file: number for number, stage in enumerate(stages)}
    records: dict[object, Record] = {}
    for peak in peaks:
        record: Record = {"reason": peak.reason, "bytes": peak.peak_bytes, "text": peak_text(peak)}
        records[peak._unit] = record
        if peak._link and peak._link.file not in numbers:
            record["reason"] = f"the page was written without {peak._link.file}"
        elif peak._step and peak._link and peak.peak_bytes is not None:
            columns: dict[str, Any] = {"timeline": peak.timeline, **peak._step._asdict()}
            record["columns"] = {name: store.columns[tuple(column)] for name, column in columns.items()}
            record["stage"] = numbers[peak._link.file]
            record |= {"peak": peak.timeline.index(peak.peak_bytes), "assumes": peak.assumes}
    return records


def collectives_record(selection: StageSelection, stages: Sequence[Stage], known: Known) -> Record | None:
    """Return the text of `check --collectives`, and each rank's part in each fault."""
    if len({stage.rank for stage in stages}) < 2:
        return None
    faults, notes, is_whole = _ask(partial(check_collectives, known=known.get(_CALLS)), selection)
    numbers = {stage.file: number for number, stage in enumerate(stages)}

    def address(call: RankCall | None) -> tuple[int, int] | None:
        link = call._link if call else None
        return (numbers[link.file], link.position) if link and link.file in numbers else None

    calls = []
    for fault in faults:
        links = [call._link for call in fault.calls if call._link]
        files = selection.catalog.compile_of(links[0].file)
        for call in fault.calls:
            record = {"rank": call.rank, "compile": files and files.number, "place": address(call)}
            calls.append(record | {"kind": fault.kind, "text": call.text or "no such call"})
    if faults or is_whole:
        notes.insert(0, Note("note", "the ranks disagree" if faults else agreement(cast(Verdict, faults).assumes)))
    lines = [(line, address(call)) for line, call in fault_rows(faults)]
    return {"lines": lines, "calls": calls, "notes": notes}
