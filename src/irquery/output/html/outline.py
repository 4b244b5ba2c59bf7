"""The page's tables about whole compiles: the outline in the Passes pane, the search, and the kernels' times."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

from irquery.errors import IrqueryError
from irquery.files.stage_choice import finished_graph
from irquery.files.stage_names import VALIDATE
from irquery.files.stage_selection import StageSelection
from irquery.gaps import LeftOut
from irquery.model.dtypes import LOWER_CASE
from irquery.model.full_names import NUMBER_PATTERN, ROOT_PATTERN
from irquery.model.graph import Module, Node
from irquery.model.known_names import known_operators
from irquery.model.stage import BACK_END, FRONT_END, Stage, group_by
from irquery.output.html.answers import (
    Known,
    collectives_record,
    compile_differences,
    layer_costs,
    layer_peaks,
    memory_tables,
)
from irquery.output.html.overview import overview_record
from irquery.output.html.store import Store
from irquery.output.text.reports import signature_text, unit_titles
from irquery.queries.cost.profile import KernelTimes
from irquery.queries.cost.step_memory import KINDS, PeakMemory
from irquery.queries.stages import Signature, read_signatures
from irquery.queries.tensors.names import VENDOR_PATTERN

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
    """Choose the largest stage that commands read by default, or its twin, which is on the page for its lines."""
    files = {stage.file for stage in defaults}
    return max(stages, key=lambda s: (s.copy_of in files, s.file in files, records[s]["graph"]["nodeCount"]))


def whole_compiles(selection: StageSelection) -> StageSelection:
    return selection.with_choice(selection.choice._replace(stage=(), graph_id=None))


def _overview(
    selection: StageSelection, records: Records, peaks: Sequence[PeakMemory], known: Known
) -> dict[str, Any] | None:
    """Only a dump with a training step has one."""
    training = [stage for stage, record in records.items() if record["graph"]["isTraining"]]
    if not training:
        return None
    units, trained = dict.fromkeys(stage.unit for stage in records), {stage.unit for stage in training}
    steps = {unit: number for number, unit in enumerate(units) if unit in trained}
    costs, notes, is_whole = layer_costs(selection, steps, known)
    return overview_record(steps, peaks, costs) | {"notes": notes, "isWhole": is_whole}


def outline(selection: StageSelection, records: Records, store: Store, known: Known) -> dict[str, Any]:
    """Return the compiles, the stage that the page opens on, the stages that commands read, and those never folded."""
    numbers = {stage: number for number, stage in enumerate(records)}
    defaults, finals = set(selection.choose().stages), set(selection.final_graphs())
    units = group_by(list(records), lambda stage: stage.unit)
    selection = whole_compiles(selection)
    signatures = {each.stage.unit: each for each in read_signatures(selection.all_stages())}
    differences = compile_differences(selection, list(records))
    peaks, memory_notes = layer_peaks(selection, known)
    memory = memory_tables(peaks, list(records), store)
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
        files = selection.catalog.compile_of(opening.file)
        remarks = finished_graph(files).remarks if files else []
        compiles.append(
            {
                "title": title,
                "call": _call_text(signatures[opening.unit]),
                "differences": differences.get(opening.unit, []),
                "memory": memory.get(opening.unit, {}),
                "leftOut": [gap.text for gap in remarks if isinstance(gap, LeftOut)],
                "run": opening.run,
                "rank": opening.rank,
                "number": opening.compile,
                "opening": numbers[opening],
                "lanes": [lane_record(lane) for lane in group_by(unit, lambda stage: stage.lane).values()],
            }
        )
    return {
        "compiles": compiles,
        "opening": numbers[_opening_stage(list(records), records, defaults)],
        "finals": [number for stage, number in numbers.items() if stage in finals],
        "defaults": [number for stage, number in numbers.items() if stage in defaults],
        "pinned": sorted(numbers[stage] for stage in pinned),
        "memory": {"kinds": KINDS, "notes": memory_notes},
        "overview": _overview(selection, records, peaks, known),
        "collectives": collectives_record(selection, list(records), known),
    }


def without_stages(graph: dict[str, Any]) -> dict[str, Any]:
    """Return the outline of a page that has only a failure. Its one stage is empty, and is not shown."""
    lane = {"name": "", "stages": [0]}
    compile_ = {"title": "", "call": "", "differences": [], "memory": {}, "opening": 0, "lanes": [lane]}
    stage = {"name": "", "file": "", "graph": graph, "changes": None}
    return {"stages": [stage], "compiles": [compile_], "opening": 0, "finals": [], "defaults": [], "pinned": []}


SPELLINGS = {
    "number": NUMBER_PATTERN,
    "root": ROOT_PATTERN,
    "tensorFile": VENDOR_PATTERN,
    "operators": list(known_operators()),
    "dtypes": [*LOWER_CASE.items()],
}
"""How names, operators and dtypes are spelt, for the search."""


def time_tables(times: KernelTimes, stages: Sequence[Stage]) -> list[dict[str, Any]]:
    """Return, for each compile that has times, its stages and its kernels.

    A kernel is its time in ms, its stage and row, and the stage and row of its origin if the page has that.
    """
    numbers = {stage.file: number for number, stage in enumerate(stages)}

    @cache
    def rows_of(module: Module) -> dict[Node, int]:
        return {node: row for row, node in enumerate(module.nodes)}

    def address(node: Node | None) -> tuple[int, int] | None:
        if node is None or node.file not in numbers:
            return None
        return numbers[node.file], rows_of(node.graph.module)[node]

    kernels: dict[object, list[object]] = {}
    for stage, found in times.found.items():
        if stage.file not in numbers:
            raise IrqueryError("has the kernels of the profile, so the page needs this stage too", stage.file)
        for kernel, time in found.items():
            kernels.setdefault(stage.unit, []).append((time, address(kernel), address(kernel.origin)))
    return [
        {"stages": [number for number, stage in enumerate(stages) if stage.unit == unit], "kernels": of_unit}
        for unit, of_unit in kernels.items()
    ]
