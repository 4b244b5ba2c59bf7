"""Go through the stages of each lane in order, with what each one changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from irquery.engine.executor import tracing_reader
from irquery.engine.file_query import Answered, FileQuery, Reads, run_on_file
from irquery.engine.pool import Task, compile_tasks, run_tasks
from irquery.engine.results import FileResult, ResultCollector
from irquery.files.modules import ModuleReader
from irquery.model.graph import Module
from irquery.model.stage import Stage, lanes
from irquery.queries.diff.changes import Change, list_changes

Describe = Callable[[Module, Module | None, Sequence[Change]], Any]
"""Turns a module, the one before it and the changes between them into plain data. It must pickle."""


class _DescribeStage(FileQuery):
    reads = Reads.OWN_FILE_AND_LINES

    def __init__(self, describe: Describe, before: Module | None) -> None:
        self.describe = describe
        self.before = before

    def run(self, module: Module, result: FileResult) -> Any:
        before = self.before if module.nodes and not result.damage else None
        return self.describe(module, before, list_changes(before, module) if before else [])


def _read_whole(query: FileQuery, stage: Stage, reader: ModuleReader) -> tuple[FileResult, Answered | None]:
    """Only a whole stage is compared with the next. The missing part of a file would look like a change."""
    result, module = run_on_file(query, stage.file, reader.read)
    if module and module.nodes and not result.error and not result.damage:
        return result, Answered(stage, module, result)
    return result, None


def _describe_stages(describe: Describe, reader: ModuleReader, task: Task) -> list[FileResult]:
    first, *others = lanes(task.stages)
    results = _describe_lane(describe, reader, first, task.previous)
    for lane in others:
        results += _describe_lane(describe, reader, lane, None)
    return results


def _describe_lane(
    describe: Describe, reader: ModuleReader, stages: Sequence[Stage], previous: Stage | None
) -> list[FileResult]:
    last = _read_whole(FileQuery(), previous, reader)[1] if previous else None
    results = []
    for stage in stages:
        query = _DescribeStage(describe, last.module if last else None)
        if last and last.serves_for(stage, query, reader):
            results.append(FileResult())
            continue
        result, last = _read_whole(query, stage, reader)
        if query.before:
            reader.release(query.before)
        results.append(result)
    if last:
        reader.release(last.module)
    return results


def history(
    collector: ResultCollector, stages: Sequence[Stage], describe: Describe
) -> Iterator[tuple[Stage, FileResult]]:
    """Yield each stage, lane by lane. The value is from `describe`, or None for an error or a copy of the last."""
    selection = collector.selection
    work = partial(_describe_stages, describe, tracing_reader(selection, stages))
    tasks = compile_tasks(stages, selection.jobs)
    for stage, result in run_tasks(work, tasks, selection.jobs, selection.progress):
        known_problems = len(collector.problems)
        # A file that only a wildcard named, and that holds no graph, is neither a stage nor a problem.
        if collector.add(stage, result) or len(collector.problems) > known_problems:
            yield stage, result
