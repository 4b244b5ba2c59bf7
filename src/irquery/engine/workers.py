"""Call one function on many items in worker processes. The workers never outlive their parent."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from irquery.errors import IrqueryError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_BATCHES_PER_WORKER = 20
_SECONDS_BETWEEN_CHECKS = 0.1


@contextmanager
def map_in_workers(
    work: Callable[[_Item], _Result], items: Sequence[_Item], processes: int, method: str
) -> Iterator[Iterator[_Result]]:
    """Give an iterator over the results, in order. No worker is left running after the `with` block."""
    context: Any = multiprocessing.get_context(method)
    workers = []
    connections = []
    try:
        with _start_failure_reported(processes), _ctrl_c_delayed(method):
            for _ in range(processes):
                ours, theirs = context.Pipe()
                connections.append(ours)
                with theirs:
                    # `work` is given once, so that what it remembers lasts from item to item.
                    worker = context.Process(target=_serve, args=(work, theirs, os.getpid()), daemon=True)
                    worker.start()
                    workers.append(worker)
        size = 1 + len(items) // (processes * _BATCHES_PER_WORKER)
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        yield _share_out(batches, connections, partial(_death_error, workers, method))
    finally:
        for worker in workers:
            worker.kill()  # A worker only reads, so it has nothing to finish.
        for worker in workers:
            worker.join()
        for connection in connections:
            connection.close()


@contextmanager
def _start_failure_reported(processes: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise IrqueryError(f"cannot start {processes} worker processes: {error.strerror}; try -j 1") from None


@contextmanager
def _ctrl_c_delayed(method: str) -> Iterator[None]:
    """Block Ctrl-C. A new worker inherits the block, so it prints no traceback while it starts."""
    if os.name != "posix":
        yield
        return
    if method == "spawn":
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # The first spawn would do this, and it removes the block.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _share_out(
    batches: Sequence[Sequence[object]], connections: Sequence[Connection], death_error: Callable[[], IrqueryError]
) -> Iterator[Any]:
    """Give the next batch to each idle worker, and yield the results in the order of the batches."""
    waiting = enumerate(batches)
    running: dict[Any, int] = {}
    replies = {}

    def give_next_batch(connection: Any) -> None:
        if numbered := next(waiting, None):
            running[connection], batch = numbered
            connection.send(batch)

    def receive(connection: Any) -> None:
        replies[running.pop(connection)] = connection.recv()
        give_next_batch(connection)

    for index in range(len(batches)):
        try:
            for connection in connections:
                if connection not in running:
                    give_next_batch(connection)
            while index not in replies:
                for ready in wait(list(running)):
                    receive(ready)
        except (EOFError, OSError):
            raise death_error() from None
        reply = replies.pop(index)
        if isinstance(reply, Exception):
            raise reply
        yield from reply


def _death_error(workers: Sequence[Any], method: str) -> IrqueryError:
    """Say why a worker ended. Its connection closes a moment before it has an exit code."""
    ended = wait([worker.sentinel for worker in workers])
    worker = next(worker for worker in workers if worker.sentinel in ended)
    worker.join()
    if worker.exitcode < 0:
        return IrqueryError("a worker process was killed, perhaps because memory ran out; try -j 1")
    if method == "spawn":
        return IrqueryError(
            "a worker process failed to start. Each one imports your script again: "
            'put its work under `if __name__ == "__main__":`, or use jobs=1'
        )
    return IrqueryError(f"a worker process ended with status {worker.exitcode}; try -j 1")


def _serve(work: Callable[[Any], object], connection: Connection, parent_id: int) -> None:
    """Answer each batch with a list of results, or with an exception."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C, and stops the workers.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _end_with_parent(parent_id)
    with suppress(EOFError, OSError):  # The parent is gone.
        while True:
            batch = connection.recv()
            try:
                connection.send([work(item) for item in batch])
            except Exception as error:
                connection.send(error)


def _end_with_parent(parent_id: int) -> None:
    """Make this worker end when its parent does, even if the parent is killed."""

    def check_parent(number: int, frame: object) -> None:
        if os.getppid() != parent_id:
            os._exit(1)

    def wait_for_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    if os.name == "posix":  # A signal handler runs even during a long regex search. A thread does not.
        signal.signal(signal.SIGALRM, check_parent)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        signal.setitimer(signal.ITIMER_REAL, _SECONDS_BETWEEN_CHECKS, _SECONDS_BETWEEN_CHECKS)
    else:
        threading.Thread(target=wait_for_parent, daemon=True).start()
