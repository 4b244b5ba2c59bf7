"""Spread work over the machine's cores, when there is enough of it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from irquery.errors import IrqueryError

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_method(jobs: int | None) -> str | None:
    import multiprocessing
    import threading

    if multiprocessing.current_process().daemon:
        return None
    if sys.platform == "linux" and threading.active_count() == 1 and "mindspore" not in sys.modules:
        return "fork"
    # A spawned worker imports the caller's script again, which the caller has to expect.
    return None if jobs is None else "spawn"


def _start_worker() -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and ends the workers.


def run_all(
    work: Callable[[_Task], _Result], tasks: Sequence[_Task], jobs: int | None, worth: int
) -> Iterator[_Result]:
    """Yield `work(task)` for each task, in order.

    `jobs` is the number of processes. 0 means as many as the work is `worth`, up to one for each
    core; None means the same, but only where a process can be forked safely.
    """
    count = min(jobs or min(_cores(), worth), len(tasks))
    method = _start_method(jobs) if count > 1 else None
    if method is None:
        yield from map(work, tasks)
        return

    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(count, multiprocessing.get_context(method), _start_worker)
    try:
        yield from pool.map(work, tasks, chunksize=1 + len(tasks) // (count * 20))
    except BrokenProcessPool:
        raise IrqueryError("a worker process died, perhaps for lack of memory; try -j 1") from None
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
