"""What the rules of header.lark mean."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from irquery.parser.lark_backend import Grammar


class Line(NamedTuple):
    """A parsed line: the name of its rule, and where the rule's parts lie. A part that is missing is empty."""

    kind: str
    spans: tuple[slice, ...]

    def fields_of(self, text: str) -> tuple[Any, ...]:
        """Return the rule's fields in a text that has its parts in these places."""
        return _FIELDS[self.kind]([text[span] for span in self.spans])


def _dat_parameter(parts: list[str]) -> tuple[Any, ...]:
    start, type_text, name = parts
    return int(start.rpartition("para")[2]), type_text[3:] if type_text.startswith(" : ") else None, name[6:]


_FIELDS: dict[str, Callable[[list[str]], tuple[Any, ...]]] = {
    "remark": lambda parts: (),
    "entry": tuple,
    "saved": tuple,
    "section": lambda parts: ("attr" in parts[0].lower() or "flag" in parts[0],),
    "setting": lambda parts: (parts[0].rstrip(" :"), parts[1]),
    "heading": lambda parts: (parts[0], parts[1][:-1] or None, parts[2:]),
    "dat_title": tuple,
    "dat_heading": lambda parts: (parts[0], parts[1][1:-1] or None),
    "dat_parameter": _dat_parameter,
}


def _places(kind: str) -> Callable[[object, list[Any]], Line]:
    def build(self: object, tokens: list[Any]) -> Line:
        spans = (slice(token.start_pos, token.start_pos + len(token)) if token else slice(0) for token in tokens)
        return Line(kind, tuple(spans))

    return build


class _Rules:
    remark = _places("remark")
    entry = _places("entry")
    saved = _places("saved")
    section = _places("section")
    setting = _places("setting")
    heading = _places("heading")
    dat_title = _places("dat_title")
    dat_heading = _places("dat_heading")
    dat_parameter = _places("dat_parameter")


HEADER = Grammar("header", ["line"], _Rules)
