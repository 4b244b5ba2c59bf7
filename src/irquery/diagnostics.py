"""What a query has to say beside its answer."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import NamedTuple

from irquery.errors import IrqueryWarning


class Note(NamedTuple):
    """A remark on an answer. Its `kind` is one of:

    - `read`: which files were read;
    - `note`: worth knowing;
    - `warning`: the answer may not be the one that was meant;
    - `substitute`: there was no `validate` and another stage was read, so a zero proves nothing;
    - `floor`: there may be more matches than were found, so a zero proves nothing;
    - `doubt`: the answer may be off either way.
    """

    kind: str
    text: str


Notify = Callable[[Note], None]


def warn(note: Note) -> None:
    """Pass the notes that matter on to Python's warnings."""
    if note.kind not in ("read", "note"):
        warnings.warn(note.text, IrqueryWarning, stacklevel=2)
