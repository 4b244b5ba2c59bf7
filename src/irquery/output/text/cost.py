"""The table of `cost`, as text."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from irquery.diagnostics import plural
from irquery.output.text.nodes import UNSURE
from irquery.output.text.reports import size_text
from irquery.output.text.terminal import Line, Span, key_cells, shorten, table
from irquery.queries.cost.rows import Cost, total

_BAR_WIDTH = 12
_TEXT_WIDTH = 60


class _Column(NamedTuple):
    title: str
    value: Callable[[Cost], float]
    text: Callable[[Cost], str]
    amount: Callable[[int], str] = size_text


def _at_least(text: str, unknown_nodes: int) -> str:
    return f"{text}+?" if unknown_nodes else text


def _size_or_unknown(size: int | None) -> str:
    return "?" if size is None else size_text(size)


_TIME = _Column("time", lambda row: row.time_ms or 0, lambda row: f"{row.time_ms or 0:.2f} ms")
_COMM = _Column("comm", lambda row: row.comm_bytes, lambda row: size_text(row.comm_bytes))
_COLUMNS = (
    _Column("flops", lambda row: row.flops, lambda row: _at_least(f"{row.flops:,}", row.unknown_flops), "{:,}".format),
    _Column("bytes", lambda row: row.bytes, lambda row: _at_least(size_text(row.bytes), row.unknown_bytes)),
    _Column("saved", lambda row: row.saved_bytes or 0, lambda row: _size_or_unknown(row.saved_bytes)),
)


def cost_lines(costs: list[Cost], with_bars: bool) -> Iterator[Line]:
    """Each figure is followed by its share, or by its change. The bars show the first column that is not all zero."""
    whole = total(costs)
    if others := [row.other for row in costs if row.other]:
        whole = replace(whole, other=total(others))
    columns = [*_COLUMNS] if whole.time_ms is None else [_TIME, *_COLUMNS]
    if any(row.comm_bytes for row in (*costs, *others)):
        columns.append(_COMM)
    barred = next((column for column in columns if column.value(whole)), columns[0])
    largest = max((barred.value(row) for row in costs), default=0) or 1
    titles: list[Span] = [(text, "faint") for column in columns for text in (column.title, "change" if others else "")]
    rows: list[Line] = [[*titles, ("nodes", "faint")]]
    for row in costs:
        bar = "█" * math.ceil(barred.value(row) * _BAR_WIDTH / largest) if with_bars else ""
        rows.append(
            [
                *_figures(row, whole, columns),
                (bar, "place"),
                *key_cells(row.key),
                source_cell(row.text, row.is_line_unsure),
            ]
        )
    rows.append([*((text, "strong") for text in _figures(whole, None, columns)), "", ("total", "strong")])
    if whole.time_ms is not None:
        yield [(time_meaning(whole.recorded_steps), "faint")]
    yield from table(rows, right=range(2 * len(columns) + 1))


def source_cell(text: str | None, is_line_unsure: bool) -> Span:
    source = shorten(text or "", _TEXT_WIDTH)
    return f"{UNSURE} {source}" if is_line_unsure else source, "faint"


def change_text(change: int, amount: Callable[[int], str] = size_text) -> str:
    return ("+" if change > 0 else "-") + amount(abs(change)) if change else ""


def time_meaning(recorded_steps: int | None) -> str:
    if recorded_steps is None:
        return "time is the total of the recording; the profile does not tell how many steps that is"
    return f"time is that of one step; {plural(recorded_steps, 'step')} recorded"


def _figures(row: Cost, whole: Cost | None, columns: Sequence[_Column]) -> list[str]:
    cells = []
    for column in columns:
        value, total_value = column.value(row), column.value(whole) if whole else 0
        if row.other:
            is_unknown = "?" in column.text(row) + column.text(row.other)
            change = change_text(int(value - column.value(row.other)), column.amount)
            cells += [column.text(row), f"{change}?" if is_unknown else change]
        else:
            cells += [column.text(row), f"{value / total_value:.1%}" if value and total_value else ""]
    return [*cells, str(row.nodes)]
