"""Run one query on each of many graph files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from irquery.engine.pool import Task, lane_tasks, run_tasks
from irquery.engine.results import FileResult, ResultCollector
from irquery.errors import IrqueryError, MissingDataError
from irquery.files.io import read_head
from irquery.files.modules import Garbage, ModuleReader, has_same_graphs, is_copy_of
from irquery.files.stage_selection import StageSelection
from irquery.model.graph import Module
from irquery.model.stage import Stage, group_by, stage_names
from irquery.parser import integrity
from irquery.parser.relabelling import find_relabelled

_FILES_PER_TASK = 64
_LARGE_FILE = 1 << 20


class FileQuery:
    """What to compute for each file. To run in other processes, the query and its answers must pickle."""

    needs: Sequence[str] = ()
    """The kinds of data that a file must have for this query; see `has_data`."""
    requires_complete_file = True
    """Whether lost nodes and wrong totals make the answer incomplete."""
    uses_lines = True
    """Whether the answer may depend on true lines, and so on other files of the compile."""
    needs_only_graphs = False
    """Whether files with equal graphs have equal answers, whatever their names, line numbers and module attributes."""
    ignores_labels = False
    """Whether the answer stays the same when a pass changes only names, scopes and attributes."""

    def run(self, module: Module, result: FileResult) -> Any:
        """Return the answer for one file. Add any notes and problems to `result`."""
        return module


class _Answered(NamedTuple):
    stage: Stage
    module: Module
    result: FileResult


def run_on_file(
    query: FileQuery, path: str, read: Callable[[str], Module], earlier: _Answered | None = None
) -> tuple[FileResult, Module | None]:
    """Read one file and run the query on it. An error is stored in the result, and is not raised.

    A file that differs from an `earlier` one only in labels gets the result of that.
    """
    result = FileResult()
    module = None
    try:
        module = read(path)
        if earlier and find_relabelled(earlier.module, module) is not None:
            return earlier.result, module
        if truncation := integrity.find_truncation(module):
            result.problems.append(truncation)
        elif query.requires_complete_file:
            result.problems += map(IrqueryError, integrity.find_disagreements(module))
            if lost := integrity.find_lost_nodes(module):
                message = f"cannot read this, which may hide a node: {lost[0].text[:60]!r}"
                result.problems.append(IrqueryError(message, path, lost[0].line))
            if cut_line := integrity.find_cut_line(module, query.needs):
                result.problems.append(cut_line)
        missing_data = next((kind for kind in query.needs if not _can_answer(module, kind)), None)
        if missing_data and not truncation:
            result.missing_data = missing_data
        else:
            result.value = query.run(module, result)
    except IrqueryError as error:
        result.error = error
    return result, module


def _can_answer(module: Module, kind: str) -> bool:
    """A graph of `mint` operators prints no location, and still has true lines."""
    return integrity.has_data(module, kind) or (kind == "locations" and module.tracer.has_call_tree)


def tracing_reader(selection: StageSelection, stages: Sequence[Stage], is_shared: bool = False) -> ModuleReader:
    """Return a reader whose modules give true lines. With `is_shared`, they are those of the dump's cache."""
    from irquery.origins.reader import TracingReader  # A count that needs no line starts sooner without it.

    cache = selection.catalog.module_cache if is_shared else None
    return TracingReader(selection.catalog, stages, selection.user_code, cache)


class _Runner:
    """Runs a query on the files of each task, and reuses the last result where it can.

    A pass that changes nothing writes the same bytes, and the ranks of a data-parallel job write the same graphs.
    """

    def __init__(self, query: FileQuery, reader: ModuleReader) -> None:
        self._query = query
        self._reader = reader
        self._last: _Answered | None = None

    def __call__(self, task: Task) -> list[FileResult]:
        results = [self._result_of(stage) for stage in task.stages]
        if not self._query.needs_only_graphs:
            self.forget()
        return results

    def _result_of(self, stage: Stage) -> FileResult:
        last, reader = self._last, self._reader
        if last and reader.other_files_used(stage.file) != reader.other_files_used(last.stage.file):
            last = None
        if last and self._is_like(stage, last):
            return last.result
        if not (last and self._may_be_relabelled(last)):
            last = None
            self.forget()
        result, module = run_on_file(self._query, stage.file, reader.read, last)
        self.forget()
        if module and not result.error:
            self._last = _Answered(stage, module, result)
        return result

    def _is_like(self, stage: Stage, last: _Answered) -> bool:
        is_other_process = stage.unit != last.stage.unit
        if is_other_process and self._query.needs_only_graphs and not last.result.problems:  # Those name a line.
            return has_same_graphs(stage.file, stage.size, last.module) or is_copy_of(stage.file, last.module)
        return is_copy_of(stage.file, last.module)

    def _may_be_relabelled(self, last: _Answered) -> bool:
        if not self._query.ignores_labels or last.result.problems:
            return False
        return last.module.tracer.may_move_lines  # Only true lines take longer than comparing the nodes.

    def forget(self) -> None:
        if self._last:
            self._reader.release(self._last.module)
        self._last = None


def _copy_key(stage: Stage) -> object:
    """Return a key that identical files share. Large files that differ must not wait for each other in one task."""
    if stage.size < _LARGE_FILE:
        return stage.size
    try:
        return stage.size, stage.run, read_head(stage.file)
    except IrqueryError:  # Reading it will say why.
        return stage.file


def _tasks(selection: StageSelection, stages: Sequence[Stage], query: FileQuery) -> list[Task]:
    groups = group_by(stages, _copy_key).values()
    has_compile_with_several = len({stage.unit for stage in stages}) < len(stages)
    if query.uses_lines and has_compile_with_several:  # Its stages share the files that give their lines.
        return lane_tasks(selection, [stage for group in groups for stage in group])
    tasks = []
    for group in sorted(groups, key=lambda group: group[0].size, reverse=True):
        for start in range(0, len(group), _FILES_PER_TASK):
            batch = group[start : start + _FILES_PER_TASK]
            tasks.append(Task(batch, batch[0].size * len(batch)))
    return tasks


def run_on_stages(selection: StageSelection, stages: Sequence[Stage], query: FileQuery) -> dict[Stage, FileResult]:
    """Return the result of each stage. Identical files are parsed once, and big jobs use all cores."""
    reader = tracing_reader(selection, stages) if query.uses_lines else ModuleReader(selection.user_code)
    runner = _Runner(query, reader)
    results = dict(run_tasks(selection, runner, _tasks(selection, stages, query)))
    runner.forget()
    return {stage: results[stage] for stage in stages}


class Executor(ResultCollector):
    """Runs queries on graph files, and collects their notes and problems."""

    def values(self, stages: Sequence[Stage], query: FileQuery) -> dict[Stage, Any]:
        """Return the answer of each stage that has one. The answers must not hold nodes."""
        values = {}
        for stage, result in run_on_stages(self.selection, stages, query).items():
            if self.add(stage, result):
                values[stage] = result.value
        self._require_data()
        return values

    def stream(self, stages: Sequence[Stage], query: FileQuery) -> Iterator[tuple[Stage, Any]]:
        """Yield the answers one file at a time. They are computed in this process, so they can hold nodes.

        The modules come from the dump's cache, and other queries share them. Never release one.
        """
        read = tracing_reader(self.selection, stages, is_shared=True).read
        garbage = Garbage()

        def work(task: Task) -> list[FileResult]:
            garbage.collect_if_large()
            garbage.size += task.size
            return [run_on_file(query, stage.file, read)[0] for stage in task.stages]

        tasks = [Task([stage], stage.size) for stage in stages]
        for stage, result in run_tasks(self.selection.changed(jobs=1), work, tasks):
            if self.add(stage, result):
                yield stage, result.value
            del result  # Do not keep this file in memory while the next one is read.
        self._require_data()

    def _require_data(self) -> None:
        if self.missing_data and not self.answered:
            kind, stages = next(iter(self.missing_data.items()))
            raise _missing_data_error(self.selection, kind, stages)


class HasData(FileQuery):
    uses_lines = False
    requires_complete_file = False

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def run(self, module: Module, result: FileResult) -> bool:
        return integrity.has_data(module, self.kind)


def _missing_data_error(selection: StageSelection, kind: str, stages: list[Stage]) -> MissingDataError:
    """Say that these stages lack a kind of data, and which other files have it."""
    others = run_on_stages(selection, selection.neighbours(stages), HasData(kind))
    with_data = [stage for stage, result in others.items() if result.value]
    files = {os.path.normpath(stage.file) for stage in stages}
    advice = []
    if twins := [stage for stage in with_data if stage.copy_of and os.path.normpath(stage.copy_of) in files]:
        advice.append(f"its .dat twin has them: {twins[0].file}")
    if originals := [stage for stage in with_data if not stage.copy_of]:
        advice.append(f"these stages have them (use --stage): {stage_names(originals, 12)}")
    what = "scopes or gradient marks" if kind == "directions" else kind
    subject = stages[0].file if len(stages) == 1 else stage_names(stages)
    return MissingDataError(f"{subject} has no {what}; {'; '.join(advice) or 'no other stage here has them'}")
