"""The outline in the Passes pane: the compiles of a dump, and the lanes of each."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from irquery.files.stage_selection import ALL, VALIDATE, StageSelection, group_by, lanes
from irquery.model.stage import BACK_END, FRONT_END, Stage
from irquery.output.text.reports import signature_text, unit_titles
from irquery.queries.signatures import Signature, read_signatures

Records = Mapping[Stage, dict[str, Any]]
"""What the page knows about each stage, in the order of the stages' numbers."""


def _titles(firsts: Sequence[Stage]) -> list[str]:
    """Return a title for each compile. The run comes last, and only if the rank and the compile are not enough."""
    titles = unit_titles([stage._replace(run="") for stage in firsts])
    if len(set(titles)) == len(titles):
        return titles
    runs = [os.path.abspath(stage.run) for stage in firsts]
    shared = os.path.commonpath([os.path.dirname(run) for run in runs])
    return [f"{title}, {os.path.relpath(run, shared)}" for title, run in zip(titles, runs, strict=True)]


def _call_text(signature: Signature) -> str:
    """Return the function and its arguments. The function keeps its class, and loses its package."""
    function = signature.function and ".".join(signature.function.split(".")[-2:])
    return signature_text(function, signature.arguments)


def _opening_stage(stages: Sequence[Stage], records: Records, defaults: Collection[Stage]) -> Stage:
    """Choose a failure, or else the largest stage that commands read by default."""

    def priority(stage: Stage) -> tuple[bool, bool, int]:
        return "failure" in records[stage], stage in defaults, records[stage]["graph"]["nodeCount"]

    return max(stages, key=priority)


def outline(selection: StageSelection, records: Records) -> dict[str, Any]:
    """Return the compiles, the stage that the page opens on, the final graphs, and the stages that are never folded."""
    selection = selection.quiet()
    numbers = {stage: number for number, stage in enumerate(records)}
    defaults, finals = set(selection.choose()), set(selection.final_graphs())
    units = group_by(list(records), lambda stage: stage.unit)
    all_stages = selection.changed(stage=(), graph_id=None).choose(ALL)
    signatures = {each.stage.unit: each for each in read_signatures(all_stages)}
    pinned = {stage for stage in records if stage in finals or stage.name == VALIDATE or "flaw" in records[stage]}

    def lane_record(lane: Sequence[Stage]) -> dict[str, Any]:
        is_main = lane[0].lane in (FRONT_END, BACK_END) or lane[0].graph_id is not None
        if is_main:
            pinned.add(lane[-1])
        return {"name": lane[0].lane, "isMain": is_main, "stages": [numbers[stage] for stage in lane]}

    compiles = []
    for unit, title in zip(units.values(), _titles([unit[0] for unit in units.values()]), strict=True):
        opening = _opening_stage(unit, records, defaults)
        pinned.add(opening)
        compiles.append(
            {
                "title": title,
                "call": _call_text(signatures[opening.unit]),
                "rank": [opening.run, opening.rank],
                "opening": numbers[opening],
                "lanes": [lane_record(lane) for lane in lanes(unit)],
            }
        )
    return {
        "compiles": compiles,
        "opening": numbers[_opening_stage(list(records), records, defaults)],
        "finals": [number for stage, number in numbers.items() if stage in finals],
        "pinned": sorted(numbers[stage] for stage in pinned),
    }
