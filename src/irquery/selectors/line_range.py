"""A line, or a range of lines, in a source file."""

from __future__ import annotations

import re
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.model.locations import Frame


class LineRange(NamedTuple):
    path: str
    """With forward slashes."""
    first: int
    last: int

    def is_file(self, path: str) -> bool:
        """Whether `path` ends with this place's path, by whole components."""
        path = path.replace("\\", "/")
        return path == self.path or path.endswith("/" + self.path)

    def starts(self, frame: Frame) -> bool:
        return self.first <= frame.line <= self.last and self.is_file(frame.path)

    def __str__(self) -> str:
        return f"{self.path}:{self.first}" + (f"-{self.last}" if self.last != self.first else "")


def find_line_range(text: str) -> LineRange | None:
    """Read `net.py:46`, `models/net.py:40-60` or `net.py(46)`."""
    found = re.fullmatch(r"(.+)(?::(\d{1,9})(?:-(\d{1,9}))?|\((\d{1,9})\))", text.strip())
    if found is None:
        return None
    first = int(found[2] or found[4])
    return LineRange(found[1].replace("\\", "/").removeprefix("./"), first, int(found[3] or first))


def parse_line_range(text: str) -> LineRange:
    place = find_line_range(text)
    if place is None or place.last < place.first:
        raise IrqueryError(f"bad location {text!r}: write FILE:LINE or FILE:FIRST-LAST, as in net.py:46")
    return place
