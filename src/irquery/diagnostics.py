"""Notes and warnings that come with an answer, and helpers for their text."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

from irquery.errors import IrqueryWarning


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
