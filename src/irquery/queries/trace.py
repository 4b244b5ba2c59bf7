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
    """The count at one stage, or None if the stage lacks the data.

    `change` is the difference from the previous known count in the same lane.
    """

    stage: Stage
    count: int | None  # type: ignore[assignment]
    change: int | None


def trace(selection: StageSelection, text: Text | None, selectors: Mapping[str, Any]) -> list[Step]:
    stages = selection.choose(ALL)
    collector, counts = count_by_stage(selection, stages, text, selectors)
    shown = counts.keys() | {stage for each in collector.missing_data.values() for stage in each}
    for kind in collector.missing_data:
        selection.notify(Note("note", f"? marks the stages that have no {kind}"))
    collector.missing_data.clear()
    steps = []
    for lane in lanes([stage for stage in stages if stage in shown]):
        previous = None
        for stage in lane:
            if stage not in counts:
                steps.append(Step(stage, None, None))
                continue
            count = counts[stage].total()
            steps.append(Step(stage, count, None if previous is None else count - previous))
            previous = count
    return collector.close(steps)
