"""Go through the stages of each lane in order, with what each one changed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from irquery.engine.executor import BYTES_PER_PROCESS, FileQuery, run_on_file
from irquery.engine.pool import run_all
from irquery.engine.results import FileResult, ResultCollector
from irquery.files.io import has_same_bytes, is_stream
from irquery.files.stage_selection import lanes
from irquery.model.stage import Stage
from irquery.parser.encoding import Buffer
from irquery.parser.lazy.module import FileModule
from irquery.queries.diff.changes import Change, list_changes

UNCHANGED = "unchanged"
"""The value of a stage whose bytes are those of the one before it."""

# Each task parses the stage before its first one again, so tasks are few and large.
_BYTES_PER_TASK = 48 << 20


class Describe(NamedTuple):
    """Two functions that make plain data of a stage. They must pickle."""

    changed: Callable[[FileModule, FileModule | None, Sequence[Change], FileResult], Any]
    """Takes a module, the one before it, and the changes between them."""
    renamed: Callable[[FileModule, FileModule, Any], Any]
    """Takes a module, an earlier one that differs from it only in its scope lines, as many stages do, and what
    `changed` made of that one, or None if another process did."""


def _without_scopes(data: Buffer) -> bytes:
    return re.sub(rb"\n      # (?:Scope|Fullname with scope): \(.*", b"\n", data)


class _Step(FileQuery):
    """Describes the stages of one lane in turn."""

    def __init__(self, describe: Describe) -> None:
        self.describe = describe
        self.before: FileModule | None = None
        self._bare: bytes | None = None
        self._answer: Any = None

    def remember(self, module: FileModule | None, bare: bytes | None = None, answer: Any = None) -> None:
        if self.before:
            self.before.release()
        self.before, self._bare, self._answer = module, bare, answer

    def run(self, module: FileModule, result: FileResult) -> Any:
        bare, before = None, self.before
        if before and len(module.nodes) == len(before.nodes) and not module.failure:
            bare, self._bare = _without_scopes(module.data), self._bare or _without_scopes(before.data)
            if bare == self._bare:
                return self.describe.renamed(module, before, self._answer)
        answer = self.describe.changed(module, before, list_changes(before, module) if before else [], result)
        self.remember(module, bare, answer)
        return answer


def _is_whole(result: FileResult) -> bool:
    """Whether a stage can be compared with: the rest of a cut file would show as added or removed."""
    return not result.error and not result.problems


def _review(describe: Describe, task: tuple[str | None, list[str]]) -> list[FileResult]:
    first, paths = task
    step = _Step(describe)
    result, last = run_on_file(FileQuery(), first) if first else (FileResult(), None)
    step.remember(last if _is_whole(result) else None)
    file_results = []
    for path in paths:
        if step.before and last and has_same_bytes(path, last.data):
            result = FileResult()
            result.value = UNCHANGED
        else:
            if last and last is not step.before:
                last.release()
            result, last = run_on_file(step, path)
            if not _is_whole(result):
                step.remember(None)
        file_results.append(result)
    return file_results


def _tasks(stages: Sequence[Stage]) -> list[tuple[Stage | None, list[Stage], int]]:
    """Cut the lanes into stretches: the stage before each, its stages, and the bytes that may be new."""
    tasks: list[tuple[Stage | None, list[Stage], int]] = []
    for lane in lanes(stages):
        before, stretch, size = None, [lane[0]], lane[0].size
        for stage in lane[1:]:
            if stage.size != stretch[-1].size:
                if size + stage.size > _BYTES_PER_TASK:
                    tasks.append((before, stretch, size))
                    before, stretch, size = stretch[-1], [], 0
                size += stage.size
            stretch.append(stage)
        tasks.append((before, stretch, size))
    return tasks


def history(collector: ResultCollector, stages: Sequence[Stage], describe: Describe) -> Iterator[tuple[Stage, Any]]:
    """Yield what `describe` makes of each stage that can be read, or `UNCHANGED`, lane by lane."""
    selection, tasks = collector.selection, _tasks(stages)
    total, done = sum(size for _, _, size in tasks), 0
    jobs = 1 if any(not stage.size and is_stream(stage.file) for stage in stages) else selection.jobs
    paths = [(before and before.file, [stage.file for stage in stretch]) for before, stretch, _ in tasks]
    for index, file_results in enumerate(run_all(partial(_review, describe), paths, jobs, total // BYTES_PER_PROCESS)):
        for stage, result in zip(tasks[index][1], file_results, strict=True):
            if collector.add(stage, result):
                yield stage, result.value
        done += tasks[index][2]
        if selection.progress:
            selection.progress(done, total)
