"""The position of selected nodes in launch order or topological order, for `assert_order`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from irquery.engine.executor import Executor
from irquery.engine.file_query import FileQuery
from irquery.engine.results import FileResult
from irquery.files.stage_names import LAUNCHED_STAGES
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Notify
from irquery.model.graph import Module, Node
from irquery.queries.launch.graphs import order_files
from irquery.queries.launch.order import launch_order
from irquery.selectors.selector import Selector
from irquery.selectors.typos import warn_of_typos


class Order(FileQuery):
    def __init__(self, steps: Sequence[Mapping[str, Any]]) -> None:
        self.selectors = [Selector(step) for step in steps]
        self._used_choices: list[set[tuple[str, int]]] = [set() for _ in steps]
        self.needs = [kind for selector in self.selectors for kind in selector.needs]

    def run(self, module: Module, result: FileResult) -> tuple[Module, list[list[Node]]]:
        groups = []
        for selector, used in zip(self.selectors, self._used_choices, strict=True):
            result.used_choices = used
            groups.append(selector.run(module, result))
        return module, groups

    def of(self, selection: StageSelection, notify: Notify) -> Iterator[tuple[str, list[list[Node]], dict[Node, int]]]:
        """Yield each file, the nodes of each selector in it, and the position of each node."""
        executor = Executor(selection, notify)
        for stage, (module, groups) in executor.stream(executor.choose(), self):
            # MindSpore prints the nodes of a block in topological order.
            places = {node: place for place, node in enumerate(module.nodes)}
            if stage.name in LAUNCHED_STAGES:
                order = launch_order(module, order_files(selection, stage), notify)
                launched = order.places
                if all(node in launched for nodes in groups for node in nodes):
                    places = launched
            yield stage.file, groups, places
        for selector, used in zip(self.selectors, self._used_choices, strict=True):
            executor.used_choices = used
            warn_of_typos(executor, selector)
        executor.close(None)
