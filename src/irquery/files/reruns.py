"""Find out whether a folder holds the files of more than one process.

MindSpore does not empty the folder. Each process counts its files from 0 and overwrites those with the same
name, so a rerun that is shorter, fails or is killed leaves the later files of the earlier run in place.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from irquery.files.paths import rank_in_name
from irquery.files.runs import GraphFile

# Seconds. Some file systems and zip archives round dates to two seconds.
_DATE_PRECISION = 2
_LONGER_THAN_A_LAUNCH = 600

# 64-bit x86 Linux puts the heap of each process at a random place in this range.
_RANDOM_HEAPS = range(0x5500_0000_0000, 0x6600_0000_0000)
_LARGEST_HEAP = 32 << 30


class Rerun(NamedTuple):
    """A sign of two processes in a folder. `suspects` are the paths of the files that may not be from the last one.

    The content or the names of files are proof. Dates are not: copying, `git pull` and `touch` change them too.
    """

    folder: str
    cause: str
    suspects: frozenset[str]
    is_proven: bool

    @property
    def message(self) -> str:
        if self.is_proven:
            return f"holds files of more than one process: {self.cause}; empty the folder between runs"
        return f"may hold files of more than one process: {self.cause}; if they were not copied, empty it between runs"


def find_reruns(runs: Mapping[str, Sequence[GraphFile]]) -> list[Rerun]:
    """The files of each run must be in the order in which they were written, without their .dat twins."""
    reruns = [rerun for run, files in runs.items() if (rerun := _find_rerun(run, files))]
    return reruns + list(_find_old_ranks(runs))


def _rerun(run: str, cause: str, suspects: Sequence[GraphFile], is_proven: bool) -> Rerun:
    return Rerun(run or os.curdir, cause, frozenset(file.path for file in suspects), is_proven)


def _name(file: GraphFile) -> str:
    return os.path.basename(file.path)


def _find_rerun(run: str, files: Sequence[GraphFile]) -> Rerun | None:
    counted = [file for file in files if file.name.counter is not None]
    for a, b in pairwise(counted):
        if a.name.counter == b.name.counter:
            return _rerun(run, f"{_name(a)} and {_name(b)} have the same counter", files, is_proven=True)
    ordered = counted or [file for file in files if file.name.kind == "step"]
    ordered = [file for file in ordered if file.date and file.name.kind != "failure"]
    if not ordered:
        return None
    old = _older_than_the_first(ordered)
    if cause := find_address_conflict(ordered):
        # Where the dates show which files the last run wrote, those can still be read.
        is_split = bool(old) and not find_address_conflict(ordered[: ordered.index(old[0])])
        return _rerun(run, cause, old if is_split else files, is_proven=True)
    if old:
        cause = f"{_name(old[0])} is older than {_name(ordered[0])}, which comes before it"
        return _rerun(run, cause, old, is_proven=False)
    return None


def find_address_conflict(files: Sequence[GraphFile]) -> str | None:
    """Say how the memory addresses in some files of one folder show two processes, if they do."""
    on_random_heap = [(file, file.address) for file in files if file.address and file.address in _RANDOM_HEAPS]
    for (a, address), (b, other) in pairwise(on_random_heap):
        if abs(address - other) > _LARGEST_HEAP:
            return f"the memory addresses in {_name(a)} and {_name(b)} are far apart"
    for a, b in pairwise(file for file in files if file.name.kind == "step" and file.first_graph):
        # A graph keeps its address from step to step, and a copy of it gets another name.
        is_later_step = (a.name.number or 0) < (b.name.number or 0)
        if is_later_step and (a.entry, a.first_graph) == (b.entry, b.first_graph) and a.address != b.address:
            return f"{_name(a)} and {_name(b)} give one graph different memory addresses"
    return None


def _older_than_the_first(files: Sequence[GraphFile]) -> list[GraphFile]:
    """Return the files that were there before the last run began, if the dates are those of two runs.

    Copying also changes the order of the dates, but it leaves no pause, or no order within the two groups.
    """
    start = files[0].date - _DATE_PRECISION
    old = [file for file in files if file.date < start]
    new = [file for file in files if file.date >= start]
    if not old or _steps_back(new) or 2 * _steps_back(old) >= len(old):
        return []
    pause = min(file.date for file in new) - max(file.date for file in old)
    return old if pause > _DATE_PRECISION else []


def _steps_back(files: Sequence[GraphFile]) -> int:
    """Count the files that are older than the file before them."""
    return sum(b.date < a.date - _DATE_PRECISION for a, b in pairwise(files))


def _find_old_ranks(runs: Mapping[str, Sequence[GraphFile]]) -> Iterator[Rerun]:
    """A rerun on fewer devices leaves the folders of the highest ranks in place."""
    jobs: dict[str, dict[int, str]] = {}
    for run in runs:
        if (rank := rank_in_name(run)) is not None:
            jobs.setdefault(os.path.dirname(run), {})[rank] = run
    for parent, ranks in jobs.items():
        ordered = [ranks[rank] for rank in sorted(ranks)]
        start = min(file.date for file in runs[ordered[0]]) - _LONGER_THAN_A_LAUNCH
        old = [run for run in ordered if max(file.date for file in runs[run]) < start]
        if old and old == ordered[-len(old) :]:
            cause = f"{os.path.basename(old[0])} ended long before {os.path.basename(ordered[0])} began"
            yield _rerun(parent, cause, [file for run in old for file in runs[run]], is_proven=False)
