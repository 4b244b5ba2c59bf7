"""The answer of `check --collectives`, as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irquery.diagnostics import plural, ranks_text
from irquery.model.locations import short_path
from irquery.output.text.terminal import Line, shorten, table
from irquery.queries.collectives.check import CollectiveFault, RankCall

_MOST_FAULTS = 20
_TEXT_WIDTH = 60


def agreement(assumes: Sequence[str]) -> str:
    return "; assumes: ".join(["the ranks agree", *assumes])


def fault_lines(faults: Sequence[CollectiveFault]) -> Iterator[Line]:
    return (line for line, _ in fault_rows(faults))


def fault_rows(faults: Sequence[CollectiveFault]) -> Iterator[tuple[Line, RankCall | None]]:
    """Yield each line, with the call that it describes."""
    for index, fault in enumerate(faults[:_MOST_FAULTS]):
        if index:
            yield [], None
        yield [(fault.kind, "error"), f" in {fault.group}: {fault.reason}"], None
        yield from _call_rows(fault.calls)
    if rest := faults[_MOST_FAULTS:]:
        yield [f"... and {plural(len(rest), 'more fault')}; --json lists them all"], None


def _call_rows(calls: Sequence[RankCall]) -> Iterator[tuple[Line, RankCall]]:
    """Ranks that make the same call on the same line share a row."""
    alike: dict[object, list[RankCall]] = {}
    for call in calls:
        alike.setdefault((call.text, call.frame, call.is_near, call.layer), []).append(call)
    has_layers = any(call.layer for call in calls)
    rows: list[Line] = []
    for first, *others in alike.values():
        ranks, frame = ranks_text([call.rank for call in (first, *others)]), first.frame
        where = short_path(str(frame)) if frame else ""
        source = shorten((frame.text or "").strip(), _TEXT_WIDTH) if frame else ""
        cells = [(f"near {where}" if frame and first.is_near else where, "place"), (source, "faint")]
        rows.append([f"  {ranks}", first.text or "no such call", *([first.layer or ""] if has_layers else []), *cells])
    return zip(table(rows), (first for first, *_ in alike.values()), strict=True)
