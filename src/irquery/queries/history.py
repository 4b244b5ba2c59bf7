"""Go through the stages of each lane in order, with what each one changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from irquery.model.stage import Stage
from irquery.queries.changes import Change, list_changes
from irquery.queries.counting import lanes
from irquery.queries.outcomes import Ledger, Outcome
from irquery.queries.survey import BYTES_PER_PROCESS, Question, examine, holds
from irquery.queries.workers import run_all
from irquery.reading.modules import FileModule
from irquery.reading.source import is_stream

Describe = Callable[[FileModule, FileModule | None, Sequence[Change], Outcome], Any]
"""Makes plain data of a module, the one before it, and the changes between them. It must pickle."""

UNCHANGED = "unchanged"
"""The value of a stage whose bytes are those of the one before it."""

# Each task parses the stage before its first one again, so tasks are few and large.
_BYTES_PER_TASK = 48 << 20


class _Step(Question):
    def __init__(self, describe: Describe, before: FileModule | None) -> None:
        self.describe = describe
        self.before = before

    def ask(self, module: FileModule, outcome: Outcome) -> Any:
        return self.describe(module, self.before, list_changes(self.before, module) if self.before else [], outcome)


def _is_whole(outcome: Outcome) -> bool:
    """Whether a stage can be compared with: the rest of a cut file would show as added or removed."""
    return not outcome.error and not outcome.problems


def _review(describe: Describe, task: tuple[str | None, list[str]]) -> list[Outcome]:
    first, paths = task
    outcome, module = examine(Question(), first) if first else (Outcome(), None)
    before = module if _is_whole(outcome) else None
    outcomes = []
    for path in paths:
        outcome = Outcome()
        if before and holds(path, before.data):
            outcome.value = UNCHANGED
        else:
            outcome, module = examine(_Step(describe, before), path)
            if before:
                before.release()
            before = module if _is_whole(outcome) else None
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


def history(ledger: Ledger, stages: Sequence[Stage], describe: Describe) -> dict[Stage, Any]:
    """Return what `describe` makes of each stage that can be read, or `UNCHANGED`, lane by lane."""
    inputs, tasks = ledger.inputs, _tasks(stages)
    total, done = sum(size for _, _, size in tasks), 0
    jobs = 1 if any(not stage.size and is_stream(stage.file) for stage in stages) else inputs.jobs
    paths = [(before and before.file, [stage.file for stage in stretch]) for before, stretch, _ in tasks]
    values = {}
    for index, outcomes in enumerate(run_all(partial(_review, describe), paths, jobs, total // BYTES_PER_PROCESS)):
        for stage, outcome in zip(tasks[index][1], outcomes, strict=True):
            if ledger.add(stage, outcome):
                values[stage] = outcome.value
        done += tasks[index][2]
        if inputs.progress:
            inputs.progress(done, total)
    return values
