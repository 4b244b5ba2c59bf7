"""The position of selected nodes in execution order or topological order, for `assert_order`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from irquery.engine.executor import Executor, FileQuery
from irquery.engine.results import FileResult
from irquery.files.stage_names import FINAL_STAGES
from irquery.files.stage_selection import StageSelection
from irquery.model.graph import Module, Node
from irquery.model.stage import Stage
from irquery.queries.tensors.discovery import find_execution_order
from irquery.queries.tensors.node_lookup import execution_order
from irquery.selectors.selector import Selector


class Order(FileQuery):
    def __init__(self, steps: Sequence[Mapping[str, Any]]) -> None:
        self.selectors = [Selector(step) for step in steps]
        self.needs = [kind for selector in self.selectors for kind in selector.needs]

    def run(self, module: Module, result: FileResult) -> tuple[Module, list[list[Node]]]:
        return module, [selector.run(module, result) for selector in self.selectors]

    def of(self, selection: StageSelection) -> Iterator[tuple[str, list[list[Node]], dict[Node, int]]]:
        """Yield each file, the nodes of each selector in it, and the position of each node."""
        executor = Executor(selection)
        for stage, (module, groups) in executor.stream(selection.choose(), self):
            if (listed := _read_execution_order(selection, stage)) is not None:
                yield stage.file, groups, execution_order(module, listed)
            else:  # MindSpore prints the nodes of a block in topological order.
                yield stage.file, groups, {node: place for place, node in enumerate(module.nodes)}
        executor.close(None)


def _read_execution_order(selection: StageSelection, stage: Stage) -> dict[str, int] | None:
    if stage.name not in FINAL_STAGES:  # Earlier stages number their full names differently.
        return None
    finals = {s.file for s in selection.catalog.found if (s.unit, s.lane) == (stage.unit, stage.lane)}
    places = [stage.file, *(s.file for s in selection.catalog.found if s.copy_of in finals)]
    return next((order for place in places if (order := find_execution_order(place, stage.graph_id))), None)
