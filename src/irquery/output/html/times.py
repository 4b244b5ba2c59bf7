"""The profiler's times, as rows of the page's stages."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from irquery.errors import IrqueryError
from irquery.model.graph import Module, Node
from irquery.model.stage import Stage
from irquery.queries.cost.profile import KernelTimes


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
