"""Run one query on each of many graph files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from irquery.engine.file_query import Answered, FileQuery, Reads, run_on_file
from irquery.engine.pool import Task, lane_tasks, run_tasks
from irquery.engine.results import FileResult, ResultCollector
from irquery.errors import MissingDataError
from irquery.files.modules import Garbage, ModuleReader
from irquery.files.stage_names import WHAT_LAYERS_NEED
from irquery.files.stage_selection import StageSelection
from irquery.model.graph import Module
from irquery.model.stage import Stage, stage_names
from irquery.parser import integrity

Results = Mapping[Stage, FileResult]


def tracing_reader(selection: StageSelection, stages: Sequence[Stage], is_shared: bool = False) -> ModuleReader:
    """Return a reader whose modules give true lines. With `is_shared`, they are those of the dump's cache."""
    from irquery.origins.reader import TracingReader  # A count that needs no line starts sooner without it.

    return TracingReader(selection.catalog, stages, selection.user_code, is_shared)


def _run_task(query: FileQuery, reader: ModuleReader, task: Task) -> list[FileResult]:
    results = []
    last: Answered | None = None
    for stage in task.stages:
        if last and last.serves_for(stage, query, reader):
            results.append(last.result)
            continue
        if last:
            reader.release(last.module)
        result, module = run_on_file(query, stage.file, reader.read)
        last = Answered(stage, module, result) if module else None
        results.append(result)
    if last:
        reader.release(last.module)
    return results


def run_on_stages(selection: StageSelection, stages: Sequence[Stage], query: FileQuery) -> dict[Stage, FileResult]:
    """Return the result of each stage. Big jobs use all cores."""
    reader = ModuleReader(selection.user_code) if query.reads is Reads.OWN_FILE else tracing_reader(selection, stages)
    # Sort by size, so that equal files follow each other, and the longest work starts first.
    tasks = lane_tasks(sorted(stages, key=lambda stage: stage.size, reverse=True), selection.jobs)
    results = dict(run_tasks(partial(_run_task, query, reader), tasks, selection.jobs, selection.progress))
    return {stage: results[stage] for stage in stages}


class Executor(ResultCollector):
    """Runs queries on graph files, and collects their notes and problems."""

    def values(self, stages: Sequence[Stage], query: FileQuery, known: Results | None = None) -> dict[Stage, Any]:
        """Return the answer of each stage that has one. The answers must not hold nodes.

        `known` has the results that the query has given already, while the files were read for another purpose.
        """
        results = dict(known or {})
        if missing := [stage for stage in stages if stage not in results]:
            results |= run_on_stages(self.selection, missing, query)
        values = {}
        for stage in stages:
            if self.add(stage, results[stage]):
                values[stage] = results[stage].value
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
        for stage, result in run_tasks(work, tasks, 1, self.selection.progress):
            if self.add(stage, result):
                yield stage, result.value
            del result  # Do not keep this file in memory while the next one is read.
        self._require_data()

    def _require_data(self) -> None:
        if self.missing_data and not self.answered:
            kind, stages = next(iter(self.missing_data.items()))
            raise _missing_data_error(self.selection, kind, stages)


class HasData(FileQuery):
    reads = Reads.OWN_FILE
    requires_complete_file = False

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def run(self, module: Module, result: FileResult) -> bool:
        return integrity.has_data(module, self.kind)


def _missing_data_error(selection: StageSelection, kind: str, stages: list[Stage]) -> MissingDataError:
    """Say that these stages lack a kind of data, and which other files have it."""
    subject = stages[0].file if len(stages) == 1 else stage_names(stages)
    if kind == "layers":
        return MissingDataError(f"{subject} has no layers; they need {WHAT_LAYERS_NEED}")
    others = run_on_stages(selection, selection.catalog.neighbours(stages), HasData(kind))
    with_data = [stage for stage, result in others.items() if result.value]
    files = {os.path.normpath(stage.file) for stage in stages}
    advice = []
    if twins := [stage for stage in with_data if stage.copy_of and os.path.normpath(stage.copy_of) in files]:
        advice.append(f"its .dat twin has them: {twins[0].file}")
    if originals := [stage for stage in with_data if not stage.copy_of]:
        advice.append(f"these stages have them (use --stage): {stage_names(originals, 12)}")
    what = "scopes or gradient marks" if kind == "directions" else kind
    return MissingDataError(f"{subject} has no {what}; {'; '.join(advice) or 'no other stage here has them'}")
