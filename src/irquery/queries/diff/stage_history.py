"""Go through the stages of each lane in order, with what each one changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from irquery.engine.executor import FileQuery, run_on_file, tracing_reader
from irquery.engine.pool import Task, lane_tasks, run_tasks
from irquery.engine.results import FileResult, ResultCollector
from irquery.files.modules import ModuleReader, is_copy_of
from irquery.model.graph import Module
from irquery.model.stage import Stage
from irquery.parser.relabelling import NodePairs, find_relabelled
from irquery.queries.diff.changes import Change, list_changes


class Describe(NamedTuple):
    """Two functions that turn a stage into plain data. They must pickle."""

    changed: Callable[[Module, Module | None, Sequence[Change], FileResult], Any]
    """Takes a module, the one before it, and the changes between them."""
    relabelled: Callable[[Module, Module, NodePairs], Any]
    """Takes a module, the one before it, and what `find_relabelled` has found. It may return None, to ask `changed`."""


class _DescribeStage(FileQuery):
    """Describes the stages of one lane in turn."""

    def __init__(self, describe: Describe, reader: ModuleReader) -> None:
        self.describe = describe
        self.reader = reader
        self.before: Module | None = None
        self.may_reuse = True
        """False if the lines of the next stage come from other files than those of `before`."""

    def remember(self, module: Module | None) -> None:
        """Make `module` the one that the next stage is compared with."""
        if self.before:
            self.reader.release(self.before)
        self.before = module
        self.may_reuse = True

    def run(self, module: Module, result: FileResult) -> Any:
        before = self.before if module.nodes and not result.problems else None
        relabelled = find_relabelled(before, module) if before and self.may_reuse else None
        if before and relabelled is not None and (answer := self.describe.relabelled(module, before, relabelled)):
            if relabelled:  # Otherwise `before` serves as well, and it is parsed already.
                self.remember(module)
            return answer
        changes = list_changes(before, module) if before else []
        answer = self.describe.changed(module, before, changes, result)
        self.remember(module)
        return answer


def _is_whole(result: FileResult, module: Module | None) -> bool:
    """Whether a stage can be compared. The missing part of a cut or empty file would look added or removed."""
    return not result.error and not result.problems and module is not None and bool(module.nodes)


def _describe_stages(describe: Describe, reader: ModuleReader, task: Task) -> list[FileResult]:
    query = _DescribeStage(describe, reader)
    last = None
    if task.previous:
        result, last = run_on_file(FileQuery(), task.previous.file, reader.read)
        if _is_whole(result, last):
            query.remember(last)
    results = []
    for stage in task.stages:
        if query.before and reader.other_files_used(stage.file) != reader.other_files_used(query.before.file):
            query.may_reuse = False
        if query.may_reuse and query.before and last and is_copy_of(stage.file, last):
            result = FileResult()
        else:
            if last and last is not query.before:
                reader.release(last)
            result, last = run_on_file(query, stage.file, reader.read)
            if not _is_whole(result, last):
                query.remember(None)
        results.append(result)
    return results


def history(
    collector: ResultCollector, stages: Sequence[Stage], describe: Describe
) -> Iterator[tuple[Stage, FileResult]]:
    """Yield each stage, lane by lane. The value is from `describe`, or None for an error or a copy of the last."""
    work = partial(_describe_stages, describe, tracing_reader(collector.selection, stages))
    for stage, result in run_tasks(collector.selection, work, lane_tasks(collector.selection, stages)):
        known_problems = len(collector.problems)
        # A file that only a wildcard named, and that holds no graph, is neither a stage nor a problem.
        if collector.add(stage, result) or len(collector.problems) > known_problems:
            yield stage, result
