"""Count at every stage, to see which pass changed a count."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from irquery.diagnostics import Note
from irquery.files.stage_selection import ALL, StageSelection, lanes
from irquery.model.stage import Stage
from irquery.queries.count import count_by_stage
from irquery.queries.grep.count import Text


class Step(NamedTuple):
    """The count at one stage; None where the stage lacks the data. `change` is since the lane's last count."""

    stage: Stage
    count: int | None  # type: ignore[assignment]
    change: int | None


def trace(selection: StageSelection, text: Text | None, selectors: Mapping[str, Any]) -> list[Step]:
    stages = selection.choose(ALL)
    collector, counts = count_by_stage(selection, stages, text, selectors, None)
    shown = counts.keys() | {stage for each in collector.missing_data.values() for stage in each}
    for kind in collector.missing_data:
        selection.notify(Note("note", f"? marks the stages that have no {kind}"))
    collector.missing_data.clear()
    steps = []
    for lane in lanes([stage for stage in stages if stage in shown]):
        last = None
        for stage in lane:
            now = counts[stage].total() if stage in counts else None
            steps.append(Step(stage, now, None if now is None or last is None else now - last))
            last = last if now is None else now
    return collector.close(steps)
