"""Notice the tensors of several runs. MindSpore does not empty the folder, and each file name has a new time."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import pairwise

from irquery.diagnostics import Note, Notify
from irquery.queries.tensors.tensor_file import TensorFile

_SHORTEST_RESTART = 1_000_000
"""In microseconds. A new process needs longer than this to reach its first kernel."""


def note_mixed_runs(found: Sequence[TensorFile], notify: Notify) -> None:
    """Send one warning if the tensors seem to come from more than one run."""
    steps: dict[tuple[int, int, int], list[TensorFile]] = {}
    for tensor in sorted(found, key=lambda tensor: tensor.timestamp):
        if tensor.iteration is not None:
            steps.setdefault((tensor.rank, tensor.graph_id or 0, tensor.iteration), []).append(tensor)
    reasons = [reason for step in steps.values() if (reason := _find_repeat(step))]
    for before, after in pairwise(sorted(steps)):
        if before[:2] == after[:2] and steps[before][-1].timestamp > steps[after][0].timestamp + _SHORTEST_RESTART:
            reasons.append(f"{steps[before][-1].file} is newer than the files of iteration {after[2]}")
    if reasons:
        text = f"these tensors seem to be of two runs or more, and all are used: {reasons[0]}"
        notify(Note("warning", f"{text}. Give each run an empty folder, and name only that folder"))


def _find_repeat(step: Sequence[TensorFile]) -> str | None:
    """A loop repeats a kernel too, but in one folder, and with no long pause."""
    seen: dict[object, TensorFile] = {}
    restart = 0
    for place, tensor in enumerate(step):
        if place and tensor.timestamp - step[place - 1].timestamp > _SHORTEST_RESTART:
            restart = tensor.timestamp
        key = tensor.name, tensor.io, tensor.slot
        if earlier := seen.get(key):
            folders = os.path.dirname(earlier.file), os.path.dirname(tensor.file)
            if os.path.abspath(folders[0]) != os.path.abspath(folders[1]):
                return f"{folders[0]} and {folders[1]} hold the same iteration"
            if earlier.timestamp < restart:
                seconds = (tensor.timestamp - earlier.timestamp) // 1_000_000
                return f"{folders[0]} has {tensor.io} {tensor.slot} of {tensor.name} twice, {seconds} s apart"
        seen[key] = tensor
    return None
