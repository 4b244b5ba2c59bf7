"""The answer of `cost --peak`, as text."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from irquery.diagnostics import plural, ranks_text
from irquery.output.text.cost import change_text, source_cell
from irquery.output.text.nodes import place_text
from irquery.output.text.reports import size_text
from irquery.output.text.terminal import Line, key_cells, table
from irquery.queries.cost.peak import changed_rows, highest_peak, main_peaks
from irquery.queries.cost.step_memory import PeakMemory

_MOST_ROWS = 20
_CHART_WIDTH = 64
_CHART_HEIGHT = 4
_EIGHTHS = " ▁▂▃▄▅▆▇█"


def peak_lines(peaks: Sequence[PeakMemory], with_chart: bool) -> Iterator[Line]:
    """Lead with the highest training step. If there are several peaks, each distinct one gets a row."""
    main = main_peaks(peaks)
    highest = highest_peak(peaks)
    if highest.peak_bytes and (node := highest.node):
        where = f" on {_titles(peaks)[peaks.index(highest)]}" if len(peaks) > 1 else ""
        exact = f"{highest.peak_bytes:,}"
        if highest.peak_bytes_low != highest.peak_bytes:
            exact = f"{highest.peak_bytes_low:,} to {exact}"
        title = "peak" if highest.is_on_ascend else "tensors alive at once:"
        yield [(f"{title} {peak_text(highest)}", "strong"), f" ({exact} bytes){where}"]
        if (other := highest.other) and other.peak_bytes:
            change = change_text(highest.peak_bytes - other.peak_bytes) or "no change"
            yield [f"against {peak_text(other)} on rank {other.rank} of {other.run or '.'}: ", (change, "strong")]
        ranks = sorted({peak.rank for peak in peaks})
        if len(ranks) < highest.job_size:
            yield [f"this covers only {ranks_text(ranks)}, of a job with at least {highest.job_size} ranks"]
        kernel = f"kernel {highest.timeline.index(highest.peak_bytes) + 1} of {len(highest.timeline)}"
        yield [f"at {kernel}: ", (node.full_name or node.op, "op"), "  ", (place_text(node), "place")]
        for text in highest.assumes:
            yield [("assumes: ", "faint"), text]
    if len(peaks) > 1:
        if highest.peak_bytes:
            yield []
        yield from _overview(peaks, main)
    if highest.peak_bytes:
        if with_chart:
            yield from _chart(highest.timeline)
        yield []
        if highest.other and highest.other.peak_bytes:
            yield from _change_lines(highest, highest.other)
        else:
            yield from share_lines(highest, _MOST_ROWS)


def _change_lines(peak: PeakMemory, other: PeakMemory) -> Iterator[Line]:
    def figures(ours: int, theirs: int) -> list[str]:
        return [size_text(ours), size_text(theirs), change_text(ours - theirs)]

    rows: list[Line] = [[(title, "faint") for title in ("this", "other", "change")]]
    rows += [[*figures(size, other.kinds[kind]), kind] for kind, size in peak.kinds.items()]
    rows.append([])
    for ours, theirs in changed_rows(peak, other)[:_MOST_ROWS]:
        source = source_cell(ours.text or theirs.text, ours.is_line_unsure or theirs.is_line_unsure)
        rows.append([*figures(ours.bytes, theirs.bytes), *key_cells(ours.key), source])
    return table(rows, right=[0, 1, 2])


def peak_text(peak: PeakMemory) -> str:
    if peak.peak_bytes is None:
        return "?"
    if peak.peak_bytes_low in (None, peak.peak_bytes):
        return size_text(peak.peak_bytes)
    return f"{size_text(peak.peak_bytes_low or 0)} to {size_text(peak.peak_bytes)}"


def _both_peaks(peak: PeakMemory) -> str:
    return peak_text(peak) + (f" against {peak_text(peak.other)}" if peak.other else "")


def _compile_title(peak: PeakMemory, has_jobs: bool, has_compiles: bool) -> list[str]:
    return [*([peak.run] if has_jobs else []), *([f"compile {peak.compile}"] if has_compiles else [])]


def _prefixes(peaks: Sequence[PeakMemory]) -> list[tuple[str, ...]]:
    """Return what tells each peak from the others, besides its rank."""
    has_jobs = len({peak.run for peak in peaks}) > len({peak.rank for peak in peaks})
    has_compiles = len({peak.compile for peak in peaks}) > 1
    return [tuple(_compile_title(peak, has_jobs, has_compiles)) for peak in peaks]


def _titles(peaks: Sequence[PeakMemory]) -> list[str]:
    return [", ".join([*prefix, f"rank {peak.rank}"]) for peak, prefix in zip(peaks, _prefixes(peaks), strict=True)]


def equal_peaks(peaks: Sequence[PeakMemory]) -> Iterator[tuple[str, list[PeakMemory]]]:
    """Yield the ranks that have the same figure, with a title. The compiles that do not train come last."""
    main = main_peaks(peaks)
    groups: dict[tuple[bool, tuple[str, ...], str], list[PeakMemory]] = {}
    for peak, prefix in zip(peaks, _prefixes(peaks), strict=True):
        groups.setdefault((peak not in main, prefix, _both_peaks(peak)), []).append(peak)
    for (_, prefix, _), own in sorted(groups.items(), key=lambda item: item[0][0]):
        yield ", ".join([*prefix, ranks_text(sorted(peak.rank for peak in own))]), own


def _overview(peaks: Sequence[PeakMemory], main: Sequence[PeakMemory]) -> Iterator[Line]:
    rows: list[Line] = []
    for title, (first, *_) in equal_peaks(peaks):
        rows.append([_both_peaks(first), title, ("" if first in main else "no training step", "faint")])
    return table(rows, [0])


def share_lines(peak: PeakMemory, most_rows: int) -> Iterator[Line]:
    total = sum(peak.kinds.values())

    def figures(size: int) -> list[str]:
        return [size_text(size), f"{size / total:.1%}"]

    rows: list[Line] = [[*figures(size), kind] for kind, size in peak.kinds.items()]
    for row in peak.rows[:most_rows]:
        keys = [(key, "place") if row.text else key for key in key_cells(row.key)]
        rows.append([*figures(row.bytes), *keys, source_cell(row.text, row.is_line_unsure)])
    if rest := peak.rows[most_rows:]:
        rows.append([*figures(sum(row.bytes for row in rest)), (f"{plural(len(rest), 'more row')}", "faint")])
    lines = list(table(rows, right=[0, 1]))
    yield from lines[: len(peak.kinds)]
    yield []
    yield [("the forward and backward results that are alive then:", "faint")]
    yield from lines[len(peak.kinds) :]


def _chart(timeline: Sequence[int]) -> Iterator[Line]:
    """Each column has the highest figure of some kernels in a row."""
    per_column = math.ceil(len(timeline) / _CHART_WIDTH)
    columns = [max(timeline[start : start + per_column]) for start in range(0, len(timeline), per_column)]
    top = max(columns)
    heights = [math.ceil(each * _CHART_HEIGHT * 8 / top) for each in columns]
    yield []
    for level in reversed(range(_CHART_HEIGHT)):
        yield ["  ", ("".join(_EIGHTHS[min(max(height - 8 * level, 0), 8)] for height in heights), "place")]
    yield ["  ", " " * columns.index(top), ("^ peak", "faint")]
