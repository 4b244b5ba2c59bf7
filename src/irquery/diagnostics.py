"""Notes and warnings that come with an answer, and helpers for their text."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

from irquery.errors import IrqueryWarning

_MOST_RANGES = 16


class Note(NamedTuple):
    """A message about an answer. Its `kind` is one of:

    - `read`: which files were read;
    - `note`: worth knowing;
    - `warning`: the answer may not be the one that was meant;
    - `substitute`: there was no `validate` and another stage was read, so a zero proves nothing;
    - `floor`: there may be more matches than were found, so the count proves no upper bound;
    - `doubt`: the answer may be too high or too low.
    """

    kind: str
    text: str


Notify = Callable[[Note], None]


def warn(note: Note) -> None:
    """Turn a note into a Python warning at the caller's line, unless it only gives information."""
    if note.kind not in ("read", "note"):
        warnings.warn(note.text, IrqueryWarning, stacklevel=_caller_stack_level())


def _caller_stack_level() -> int:
    """Return the `stacklevel` of the nearest frame outside irquery, counted from the function that calls this."""
    package = os.path.dirname(__file__) + os.sep
    frame = inspect.currentframe()
    level = 0
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level += 1
    return level


def listing(items: Sequence[object], most: int = 6) -> str:
    """Join items with commas, leaving out the middle of a long list."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        half = most // 2
        words = [*words[:half], f"... {len(words) - 2 * half} more ...", *words[-half:]]
    return ", ".join(words)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def rank_ranges(ranks: Sequence[int]) -> str:
    """Return `0-3,6`, or the start and the end of a long list."""
    runs: list[list[int]] = []
    for rank in ranks:
        if runs and rank == runs[-1][-1] + 1:
            runs[-1].append(rank)
        else:
            runs.append([rank])
    words = [word for run in runs for word in ([f"{run[0]}-{run[-1]}"] if len(run) > 2 else map(str, run))]
    return ",".join(words if len(words) <= _MOST_RANGES else [*words[: _MOST_RANGES - 2], "...", words[-1]])


def ranks_text(ranks: Sequence[int]) -> str:
    return f"rank {ranks[0]}" if len(ranks) == 1 else f"ranks {rank_ranges(ranks)}"
