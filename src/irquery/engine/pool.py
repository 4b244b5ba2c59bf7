"""Run tasks on dump files and report progress. Several processes are used when there is enough work."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

from irquery.engine.results import FileResult
from irquery.files.io import is_stream
from irquery.files.stage_selection import Progress
from irquery.model.stage import Stage, lanes

BYTES_PER_PROCESS = 12 << 20
"""How much text there must be to parse before one more process saves time."""
_UNEVEN_SHARE = 1.2
"""Ranks differ a little in size, so one may have this much more than an equal share."""


class Task(NamedTuple):
    """Some stages that one process reads in order."""

    stages: Sequence[Stage]
    size: int
    """The amount of work, in bytes."""
    previous: Stage | None = None
    """The stage before the first one, for a task that compares each stage with the one before it."""


Work = Callable[[Task], list[FileResult]]
"""A function that returns one result for each stage of a task. To run in another process, it must pickle."""


def lane_tasks(stages: Sequence[Stage], jobs: int | None) -> list[Task]:
    """Split the lanes into tasks. Stages of one size in a lane are probably equal, so they are the work of one.

    A task loses what the stage before it could have saved, so the first tasks are large. Each takes its share of
    the work that is left, so the last ones are small, and the processes end together.
    """
    processes = max(jobs or _count_cores(), 2)
    all_lanes = lanes(stages)
    work_left = sum(sum({stage.size for stage in lane}) for lane in all_lanes)
    tasks = []
    for lane in all_lanes:
        previous = None
        batch: list[Stage] = []
        size = 0
        known_sizes = set()
        for stage in lane:
            if stage.size not in known_sizes:
                if batch and size >= max((size + work_left) / processes, BYTES_PER_PROCESS):
                    tasks.append(Task(batch, size, previous))
                    previous, batch, size = batch[-1], [], 0
                known_sizes.add(stage.size)
                size += stage.size
                work_left -= stage.size
            batch.append(stage)
        tasks.append(Task(batch, size, previous))
    return tasks


def compile_tasks(stages: Sequence[Stage], jobs: int | None) -> list[Task]:
    """Like `lane_tasks`, but a compile stays in one task if there is enough other work for the other processes.

    Its back end is then traced with the front end that has just been read.
    """
    tasks = lane_tasks(stages, jobs)
    share = sum(task.size for task in tasks) / (jobs or _count_cores())
    joined = []
    for _, group in groupby(tasks, lambda task: task.stages[0].unit):
        parts = list(group)
        whole = Task([stage for part in parts for stage in part.stages], sum(part.size for part in parts))
        joined += [whole] if whole.size <= share * _UNEVEN_SHARE and not parts[0].previous else parts
    return joined


def run_tasks(
    work: Work,
    tasks: Sequence[Task],
    jobs: int | None,
    progress: Progress | None,
    bytes_per_process: int = BYTES_PER_PROCESS,
) -> Iterator[tuple[Stage, FileResult]]:
    """Yield each stage of the tasks with its result, in order, and report progress at the start and after each task.

    `jobs` is the number of processes. 0 means one for each `bytes_per_process` of work, but no
    more than one for each core. None means the same, but only where a process can be forked safely.
    """
    total = sum(task.size for task in tasks)
    processes = jobs or min(_count_cores(), total // bytes_per_process)
    if _reads_a_stream(tasks):  # Only this process can read its own pipes.
        processes = 1
    done = 0
    if progress:
        progress(done, total)
    with _start(work, tasks, min(processes, len(tasks)), may_spawn=jobs is not None) as results:
        for task in tasks:
            yield from zip(task.stages, next(results), strict=True)
            done += task.size
            if progress:
                progress(done, total)


def _reads_a_stream(tasks: Sequence[Task]) -> bool:
    return any(not stage.size and is_stream(stage.file) for task in tasks for stage in task.stages)


def _count_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _start_method(may_spawn: bool) -> str | None:
    """Return how to start worker processes, or None if they cannot be started safely."""
    import multiprocessing
    import threading

    if multiprocessing.current_process().daemon:
        return None
    if sys.platform == "linux" and threading.active_count() == 1 and "mindspore" not in sys.modules:
        return "fork"
    # A spawned worker imports the caller's script again, so the caller must ask for it.
    return "spawn" if may_spawn else None


@contextmanager
def _start(work: Work, tasks: Sequence[Task], processes: int, may_spawn: bool) -> Iterator[Iterator[list[FileResult]]]:
    """Give an iterator over the results of the tasks. No worker is left running after the `with` block."""
    method = _start_method(may_spawn) if processes > 1 else None
    if method is None:
        yield map(work, tasks)
        return

    from irquery.engine.workers import map_in_workers

    with map_in_workers(work, tasks, processes, method) as results:
        yield results
