"""The answers of `explain`, `stages --compiles`, `cost --peak` and `check --collectives`, as the page's data."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar, cast

from irquery.engine.executor import Results
from irquery.engine.file_query import run_on_file
from irquery.engine.results import FileResult
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Note, Notify, Remark, worth_repeating
from irquery.model.graph import Module
from irquery.model.stage import Stage
from irquery.output.html.store import Store
from irquery.output.text.collectives import agreement, fault_lines
from irquery.output.text.explanations import failure_lines
from irquery.queries.collectives.check import Verdict, calls_query, check_collectives
from irquery.queries.compiles import list_compiles
from irquery.queries.cost.peak import peak_memory, peak_query
from irquery.queries.cost.row_keys import RowKeys
from irquery.queries.cost.step_memory import KINDS
from irquery.queries.explain.explanation import Explanation
from irquery.queries.launch.graphs import launched_steps

_Item = TypeVar("_Item")
Record = dict[str, Any]
Known = Mapping[str, Results]
"""The results of `BackEndQueries`, by the name of the query."""
_PEAK, _CALLS = "peak", "calls"


class BackEndQueries:
    """The queries of the back-end graphs. They run while a graph is read for the page, so it is parsed only once."""

    def __init__(self, selection: StageSelection) -> None:
        steps, _, _ = _ask(partial(launched_steps, question=""), selection)
        stages = [stage for step in steps for stage in step.graphs]
        self._files = {stage.file for stage in stages}
        self._queries = {_PEAK: peak_query(selection, steps, RowKeys("op", None), has_steps=True)}
        if len({stage.rank for stage in stages}) > 1:
            self._queries[_CALLS] = calls_query(selection, stages, has_lines=True)

    def run(self, module: Module) -> dict[str, FileResult]:
        if module.file not in self._files:
            return {}
        return {name: run_on_file(query, module.file, lambda _: module)[0] for name, query in self._queries.items()}


def _ask(
    query: Callable[[StageSelection, Notify], list[_Item]], selection: StageSelection
) -> tuple[list[_Item], list[Note], bool]:
    """Return an answer, what its command would say on stderr, and whether it is whole. Only the page shows these."""
    remarks: list[Remark] = []
    try:
        answer, errors = query(selection, remarks.append), []
    except IrqueryError as error:
        answer, errors = error.partial if isinstance(error, IncompleteError) else [], [Note("note", str(error))]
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
    return {"lines": list(failure_lines(explanations, all_frames=False)), "sites": sites}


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


def memory_tables(
    selection: StageSelection, stages: Sequence[Stage], store: Store, known: Known
) -> tuple[Mapping[object, Record], Record]:
    """Return the memory of each compile, and what all of them share. Ranks often have equal columns."""
    peaks, notes, _ = _ask(partial(peak_memory, by="op", depth=None, known=known.get(_PEAK)), selection)
    numbers = {stage.file: number for number, stage in enumerate(stages)}
    records: dict[object, Record] = {}
    for peak in peaks:
        record = records[peak.run, peak.rank, peak.compile] = {"reason": peak.reason}
        if peak._link and peak._link.file not in numbers:
            record["reason"] = f"the page was written without {peak._link.file}"
        elif peak._step and peak._link:
            columns: dict[str, Any] = {"timeline": peak.timeline, **peak._step._asdict()}
            record["columns"] = {name: store.columns[tuple(column)] for name, column in columns.items()}
            record["stage"] = numbers[peak._link.file]
    return records, {"kinds": KINDS, "notes": notes}


def collectives_record(selection: StageSelection, stages: Sequence[Stage], known: Known) -> Record | None:
    """Return the text of `check --collectives`, and each rank's part in each fault."""
    if len({stage.rank for stage in stages}) < 2:
        return None
    faults, notes, is_whole = _ask(partial(check_collectives, known=known.get(_CALLS)), selection)
    numbers = {stage.file: number for number, stage in enumerate(stages)}
    calls = []
    for fault in faults:
        links = [call._link for call in fault.calls if call._link]
        files = selection.catalog.compile_of(links[0].file)
        for call in fault.calls:
            link = call._link
            place = (numbers[link.file], link.position) if link and link.file in numbers else None
            record = {"rank": call.rank, "compile": files and files.number, "place": place}
            calls.append(record | {"kind": fault.kind, "text": call.text or "no such call"})
    if faults or is_whole:
        notes.insert(0, Note("note", "the ranks disagree" if faults else agreement(cast(Verdict, faults).assumes)))
    return {"lines": list(fault_lines(faults)), "calls": calls, "notes": notes}
