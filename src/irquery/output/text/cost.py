"""The table of `cost`, as text."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from irquery.diagnostics import plural
from irquery.output.text.nodes import UNSURE
from irquery.output.text.reports import size_text
from irquery.output.text.terminal import Line, Span, key_text, shorten, table
from irquery.queries.cost.rows import Cost, total

_BAR_WIDTH = 12
_TEXT_WIDTH = 60


class _Column(NamedTuple):
    title: str
    value: Callable[[Cost], float]
    text: Callable[[Cost], str]


def _at_least(text: str, unknown_nodes: int) -> str:
    return f"{text}+?" if unknown_nodes else text


def _size_or_unknown(size: int | None) -> str:
    return "?" if size is None else size_text(size)


_TIME = _Column("time", lambda row: row.time_ms or 0, lambda row: f"{row.time_ms or 0:.2f} ms")
_COLUMNS = (
    _Column("flops", lambda row: row.flops, lambda row: _at_least(f"{row.flops:,}", row.unknown_flops)),
    _Column("bytes", lambda row: row.bytes, lambda row: _at_least(size_text(row.bytes), row.unknown_bytes)),
    _Column("saved", lambda row: row.saved_bytes or 0, lambda row: _size_or_unknown(row.saved_bytes)),
)


def cost_lines(costs: list[Cost], with_bars: bool) -> Iterator[Line]:
    """Each figure is followed by its share. The bars show the first column that is not all zero."""
    whole = total(costs)
    columns = _COLUMNS if whole.time_ms is None else (_TIME, *_COLUMNS)
    barred = next((column for column in columns if column.value(whole)), columns[0])
    largest = max((barred.value(row) for row in costs), default=0) or 1
    titles: list[Span] = [(text, "faint") for column in columns for text in (column.title, "")]
    rows: list[Line] = [[*titles, ("nodes", "faint")]]
    for row in costs:
        bar = "█" * math.ceil(barred.value(row) * _BAR_WIDTH / largest) if with_bars else ""
        values = row.key if isinstance(row.key, tuple) else (row.key,)
        keys = list(map(key_text, values))
        rows.append([*_figures(row, whole, columns), (bar, "place"), *keys, source_cell(row.text, row.is_line_unsure)])
    rows.append([*((text, "strong") for text in _figures(whole, None, columns)), "", ("total", "strong")])
    if whole.time_ms is not None:
        yield [(time_meaning(whole.recorded_steps), "faint")]
    yield from table(rows, right=range(2 * len(columns) + 1))


def source_cell(text: str | None, is_line_unsure: bool) -> Span:
    source = shorten(text or "", _TEXT_WIDTH)
    return f"{UNSURE} {source}" if is_line_unsure else source, "faint"


def time_meaning(recorded_steps: int | None) -> str:
    if recorded_steps is None:
        return "time is the total of the recording; the profile does not tell how many steps that is"
    return f"time is that of one step; {plural(recorded_steps, 'step')} recorded"


def _figures(row: Cost, whole: Cost | None, columns: Sequence[_Column]) -> list[str]:
    cells = []
    for column in columns:
        value, total_value = column.value(row), column.value(whole) if whole else 0
        cells += [column.text(row), f"{value / total_value:.1%}" if value and total_value else ""]
    return [*cells, str(row.nodes)]
