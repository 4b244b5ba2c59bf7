"""Go through the stages of each lane in order, with what each one changed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from irquery.engine.executor import BYTES_PER_PROCESS, Question, examine, holds
from irquery.engine.pool import run_all
from irquery.engine.results import Ledger, Outcome
from irquery.files.io import Buffer, is_stream
from irquery.model.stage import Stage
from irquery.parser.lazy.module import FileModule
from irquery.queries.count import lanes
from irquery.queries.diff.changes import Change, list_changes

UNCHANGED = "unchanged"
"""The value of a stage whose bytes are those of the one before it."""

# Each task parses the stage before its first one again, so tasks are few and large.
_BYTES_PER_TASK = 48 << 20


class Describe(NamedTuple):
    """Two functions that make plain data of a stage. They must pickle."""

    changed: Callable[[FileModule, FileModule | None, Sequence[Change], Outcome], Any]
    """Takes a module, the one before it, and the changes between them."""
    renamed: Callable[[FileModule, FileModule, Any], Any]
    """Takes a module, an earlier one that differs from it only in its scope lines, as many stages do, and what
    `changed` made of that one, or None if another process did."""


def _without_scopes(data: Buffer) -> bytes:
    return re.sub(rb"\n      # (?:Scope|Fullname with scope): \(.*", b"\n", data)


class _Step(Question):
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

    def ask(self, module: FileModule, outcome: Outcome) -> Any:
        bare, before = None, self.before
        if before and len(module.nodes) == len(before.nodes) and not module.failure:
            bare, self._bare = _without_scopes(module.data), self._bare or _without_scopes(before.data)
            if bare == self._bare:
                return self.describe.renamed(module, before, self._answer)
        answer = self.describe.changed(module, before, list_changes(before, module) if before else [], outcome)
        self.remember(module, bare, answer)
        return answer


def _is_whole(outcome: Outcome) -> bool:
    """Whether a stage can be compared with: the rest of a cut file would show as added or removed."""
    return not outcome.error and not outcome.problems


def _review(describe: Describe, task: tuple[str | None, list[str]]) -> list[Outcome]:
    first, paths = task
    step = _Step(describe)
    outcome, last = examine(Question(), first) if first else (Outcome(), None)
    step.remember(last if _is_whole(outcome) else None)
    outcomes = []
    for path in paths:
        if step.before and last and holds(path, last.data):
            outcome = Outcome()
            outcome.value = UNCHANGED
        else:
            if last and last is not step.before:
                last.release()
            outcome, last = examine(step, path)
            if not _is_whole(outcome):
                step.remember(None)
        outcomes.append(outcome)
    return outcomes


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


def history(ledger: Ledger, stages: Sequence[Stage], describe: Describe) -> Iterator[tuple[Stage, Any]]:
    """Yield what `describe` makes of each stage that can be read, or `UNCHANGED`, lane by lane."""
    inputs, tasks = ledger.inputs, _tasks(stages)
    total, done = sum(size for _, _, size in tasks), 0
    jobs = 1 if any(not stage.size and is_stream(stage.file) for stage in stages) else inputs.jobs
    paths = [(before and before.file, [stage.file for stage in stretch]) for before, stretch, _ in tasks]
    for index, outcomes in enumerate(run_all(partial(_review, describe), paths, jobs, total // BYTES_PER_PROCESS)):
        for stage, outcome in zip(tasks[index][1], outcomes, strict=True):
            if ledger.add(stage, outcome):
                yield stage, outcome.value
        done += tasks[index][2]
        if inputs.progress:
            inputs.progress(done, total)
