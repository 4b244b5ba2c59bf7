"""Whether a count meets what a test expects of it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from irquery.diagnostics import Note
from irquery.errors import IrqueryError


class Bounds(NamedTuple):
    exactly: int | None = None
    at_least: int | None = None
    at_most: int | None = None

    def __str__(self) -> str:
        words = zip(("exactly", "at least", "at most"), self, strict=True)
        return " and ".join(f"{word} {bound}" for word, bound in words if bound is not None)

    def are_met(self, count: int, notes: Iterable[Note]) -> bool:
        """Whether the count is within the bounds. Raise if it is, but a note says that it may be wrong."""
        low = max(bound for bound in (self.exactly, self.at_least, 0) if bound is not None)
        highs = [bound for bound in (self.exactly, self.at_most) if bound is not None]
        if count < low or any(count > high for high in highs):
            return False
        if low == 0 and not highs:  # Every count meets such bounds.
            return True
        for note in notes:
            is_open_above = note.kind == "floor" and bool(highs)
            is_other_stage = note.kind == "substitute" and count == 0
            if note.kind == "doubt" or is_open_above or is_other_stage:
                raise IrqueryError(f"cannot prove that the count is {self}: {note.text}")
        return True
