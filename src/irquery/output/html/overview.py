"""The data of the page's overview: the peaks of the ranks, and the layers of each training step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from irquery.output.text.peak import equal_peaks
from irquery.queries.cost.layer_tree import Branch, layer_tree
from irquery.queries.cost.peak import highest_peak
from irquery.queries.cost.rows import Cost
from irquery.queries.cost.step_memory import PeakMemory

_NODES_OF_A_SMALL_STEP = 1000


def _branch_record(branch: Branch) -> dict[str, Any]:
    """The figures are texts, because FLOPs can be too large for a number of JavaScript."""
    return {
        "name": branch.name,
        "blocks": branch.blocks,
        "flops": str(branch.cost.flops),
        "unknownFlops": branch.cost.unknown_flops,
        "memory": str(branch.bytes_at_peak),
        "traffic": str(branch.cost.comm_bytes),
        "branches": list(map(_branch_record, branch.branches)),
    }


def overview_record(
    steps: Mapping[Any, int], peaks: Sequence[PeakMemory], costs: Mapping[object, Sequence[Cost]]
) -> dict[str, Any]:
    """`steps` has the page's number for each compile that trains.

    The page opens on the overview, unless the job is a small step on one CPU.
    """
    peaks = [peak for peak in peaks if peak._unit in steps]
    held = {peak._unit: peak.rows for peak in peaks}
    rows = [{"title": title, "compiles": [steps[peak._unit] for peak in own]} for title, own in equal_peaks(peaks)]
    trees = {number: layer_tree(costs[unit], held.get(unit, ())) for unit, number in steps.items()}
    has_ranks = len({rank for _, rank, _ in steps}) > 1
    is_on_ascend = any(peak.peak_bytes and peak.is_on_ascend for peak in peaks)
    nodes = max(sum(row.nodes for row in costs[unit]) for unit in steps)
    return {
        "isFirst": has_ranks or is_on_ascend or nodes > _NODES_OF_A_SMALL_STEP,
        "first": steps[highest_peak(peaks)._unit] if peaks else min(steps.values()),
        "peaks": rows,
        "layers": {number: _branch_record(tree) for number, tree in trees.items()},
    }
