"""What the rules of lines.lark mean."""

from __future__ import annotations

from typing import Any, NamedTuple

from irquery.model.locations import Frame
from irquery.parser.lark_backend import Grammar

_SHARED = "<~~This line of code can be shared by multiple nodes, and may be duplicated./"


class Line(NamedTuple):
    """A parsed line: the name of its rule, and that rule's fields."""

    kind: str
    fields: tuple[Any, ...] = ()


class Located(NamedTuple):
    """A frame line. `opens_stack` is the dash of 1.6-1.10; `is_old` the spelling `path(12)`."""

    frame: Frame
    opens_stack: bool
    is_old: bool


def _source_text(source: str | None) -> str | None:
    """Take the text from `/text/trailer`, where the trailer may be empty."""
    if not source or not source.startswith("/"):
        return None
    source = source.removesuffix(_SHARED)
    end = source.rfind("/")
    return source[1:end] if end else source[1:] or None


class _Rules:
    def frame(self, parts: list[Any]) -> Located:
        start, path, line, end_line, columns, source = parts
        first = int(line.strip("():"))
        last = int(end_line[1:]) if end_line else first if columns else None
        column, end_column = map(int, columns[2:].split("~")) if columns else (None, None)
        frame = Frame(str(path), first, _source_text(source), last, column, end_column)
        return Located(frame, "- " in start, line.startswith("("))

    def candidates(self, parts: list[str]) -> Line:
        return Line("forward" if "forward" in parts[0] else "fused")

    def remark(self, parts: list[str]) -> Line:
        return Line("remark")

    def entry(self, parts: list[str]) -> Line:
        return Line("entry", (str(parts[0]),))

    def section(self, parts: list[str]) -> Line:
        return Line("section", ("attr" in parts[0].lower() or "flag" in parts[0],))

    def setting(self, parts: list[str]) -> Line:
        return Line("setting", (parts[0].rstrip(" :"), str(parts[1] or "")))

    def heading(self, parts: list[Any]) -> Line:
        name, parent, formals = parts
        return Line("heading", (str(name), parent and parent[:-1], formals))

    def formals(self, parts: list[str]) -> tuple[str, ...]:
        return tuple(map(str, parts))

    def dat_title(self, parts: list[str]) -> Line:
        return Line("dat_title", (str(parts[0]),))

    def dat_heading(self, parts: list[str]) -> Line:
        return Line("dat_heading", (str(parts[0]), parts[1] and parts[1][1:-1]))

    def dat_parameter(self, parts: list[str]) -> Line:
        start, type_text, name = parts
        text = type_text[3:] if type_text and type_text.startswith(" : ") else None
        return Line("dat_parameter", (int(start.rpartition("para")[2]), text, (name or "")[6:]))


LINES = Grammar("lines", ["note", "line"], _Rules)
