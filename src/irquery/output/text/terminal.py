"""Lines of text for a terminal or a pipe. Text from a dump never acts as a control sequence."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from irquery.model.locations import short_path

Span = str | tuple[str, str]
"""Text, or text and the name of its style."""
Line = Sequence[Span]

_STYLES = {
    "op": "1",
    "strong": "1",
    "place": "36",
    "faint": "2",
    "fold": "2",
    "type": "32",
    "mark": "35",
    "added": "32",
    "removed": "31",
    "changed": "33",
    "error": "1;31",
    "warning": "33",
}
# All control characters except the tab, and the Unicode marks that reorder text or break lines.
_CONTROLS = [*range(9), *range(10, 32), *range(127, 160), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: chr(code).encode("unicode_escape").decode() for code in _CONTROLS}


def escape(text: str) -> str:
    return text if text.isprintable() else text.translate(_ESCAPES)


def render(line: Line, color: bool = False) -> str:
    pieces = []
    for span in line:
        text, style = (span, "") if isinstance(span, str) else span
        pieces.append(f"\x1b[{_STYLES[style]}m{escape(text)}\x1b[0m" if color and style and text else escape(text))
    return "".join(pieces).rstrip(" ")


def width(text: str) -> int:
    """Return the width of a text in terminal columns. A Chinese character takes two."""
    if text.isascii():
        return len(text)
    from unicodedata import east_asian_width

    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def key_cells(key: object) -> list[str]:
    """Return the values of one or several keys of `--by`."""
    values = key if isinstance(key, tuple) else (key,)
    return ["(none)" if value is None else short_path(str(value)) for value in values]


def place(value: object) -> Span:
    """Return a frame, or a path with its line, as a cell."""
    return short_path(str(value)), "place"


def shorten(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 3] + "..."


_BREAKS = ("  ", "; ", ", (?=but )", ": ", r"\. ", " (?=at )", "(?<!,) ", " ", "/")


def wrap(text: str, columns: int) -> Iterator[str]:
    """Cut a long line, where possible between cells or clauses. `textwrap` would cut inside them."""
    indent = " " * (len(text) - len(text.lstrip(" ")) + 4)
    while width(text) > columns:
        head = text[:columns]
        while width(head) > columns:
            head = head[:-1]
        ends = [max((found.end() for found in re.finditer(mark, head)), default=0) for mark in _BREAKS]
        end = next((end for end in ends if end > columns // 4), len(head))
        yield text[:end].rstrip(" ")
        text = indent[: columns // 8] + text[end:].lstrip(" ")
    yield text


def table(rows: Sequence[Line], right: Sequence[int] = (), widest: int = 64) -> Iterator[Line]:
    """Align rows of cells. The columns in `right` are aligned to the right; empty columns take no room."""
    sizes = [[width(escape(cell if isinstance(cell, str) else cell[0])) for cell in row] for row in rows]
    widths: dict[int, int] = {}
    for row_sizes in sizes:
        for column, size in enumerate(row_sizes):
            widths[column] = max(widths.get(column, 0), min(size, widest))
    for row, row_sizes in zip(rows, sizes, strict=True):
        line: list[Span] = []
        for column, (cell, size) in enumerate(zip(row, row_sizes, strict=True)):
            padding = " " * (widths[column] - size)
            if widths[column]:
                line += [padding, cell, "  "] if column in right else [cell, padding, "  "]
        yield line
