"""What the rules of header.lark mean."""

from __future__ import annotations

from typing import Any, NamedTuple

from irquery.parser.lark_backend import Grammar


class Line(NamedTuple):
    """A parsed line: the name of its rule, and that rule's fields."""

    kind: str
    fields: tuple[Any, ...] = ()


class _Rules:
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


HEADER = Grammar("header", ["line"], _Rules)
