"""Everything that irquery raises or warns about."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

_MAX_OTHER_PROBLEMS = 5


class IrqueryError(Exception):
    """The base of all of irquery's errors. `file` and `line` say where, when that is known."""

    def __init__(self, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return f"{place}: {self.message}" if place else self.message


class NotAGraphError(IrqueryError):
    """A file holds something other than a graph in text form."""


class NoGraphFilesError(IrqueryError):
    """A folder holds no graph files."""


class NoFailureError(IrqueryError):
    """The input shows no failure. `endings` says how each log ends, if there are logs."""

    endings: tuple[str, ...] = ()


class MissingDataError(IrqueryError):
    """The query needs data, such as locations or types, that the chosen stages do not have."""


class PatternError(IrqueryError):
    """A `match` pattern is not well formed. `column` counts from 1."""

    column: int | None = None


class IncompleteError(IrqueryError):
    """Some input was read only in part. `partial` is the answer for the part that was read."""

    partial: Any = None

    @classmethod
    def of(cls, problems: Sequence[IrqueryError], partial: object) -> IncompleteError:
        """Combine problems into one error, which has the file and line of the first problem."""
        first, *others = {str(problem): problem for problem in problems}.values()
        lines = [first.message, *map(str, others[:_MAX_OTHER_PROBLEMS])]
        if len(others) > _MAX_OTHER_PROBLEMS:
            lines.append(f"and {len(others) - _MAX_OTHER_PROBLEMS} more")
        error = cls("\n".join(lines), first.file, first.line)
        error.partial = partial
        return error


class IrqueryWarning(UserWarning):
    """There is an answer, but it may not mean what you expect."""
