"""Which of the selected nodes are sure to run before which, for `assert_order`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from irquery.engine.executor import Executor
from irquery.engine.file_query import FileQuery
from irquery.engine.results import FileResult
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Notify
from irquery.model.graph import Module, Node, post_order
from irquery.queries.launch.graphs import order_files
from irquery.queries.launch.order import is_launched, launch_order
from irquery.selectors.selector import Selector
from irquery.selectors.typos import warn_of_typos


class Precedence:
    """An order that a path in the graph forces, or with `launched`, the order in which kernels are launched."""

    def __init__(self, nodes: Sequence[Node], launched: Mapping[Node, int] | None = None) -> None:
        self.launched = launched
        self._bits = {node: 1 << index for index, node in enumerate(dict.fromkeys(nodes))}
        self._upstream: dict[Node, int] = {}
        """For each node, the bits of those selected nodes that it waits for."""
        for node in post_order(list(self._bits), _awaited) if launched is None else ():
            self._upstream[node] = 0
            for each in _awaited(node):
                self._upstream[node] |= self._upstream.get(each, 0) | self._bits.get(each, 0)

    def is_before(self, first: Node, then: Node) -> bool:
        if self.launched is not None:
            return self.launched[first] < self.launched[then]
        return bool(self._upstream[then] & self._bits[first])


def _awaited(node: Node) -> list[Node]:
    return [each.original for each in (node.callee, *node.inputs) if isinstance(each, Node)]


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

    def of(self, selection: StageSelection, notify: Notify) -> Iterator[tuple[str, list[list[Node]], Precedence]]:
        """Yield each file, the nodes of each selector in it, and their order."""
        executor = Executor(selection, notify)
        stages = executor.choose()
        # A step that the back end has cut has several files. One of them must have the nodes.
        unread = Counter((stage.unit, stage.name) for stage in stages)
        with_nodes = set()
        for stage, (module, groups) in executor.stream(stages, self):
            nodes = [node for group in groups for node in group]
            step = stage.unit, stage.name
            unread[step] -= 1
            if nodes:
                with_nodes.add(step)
            elif stage.graph_id is not None and (unread[step] or step in with_nodes):
                continue
            launched: dict[Node, int] = {}
            if is_launched(module):
                launched = launch_order(module, order_files(selection, stage), notify).places
            yield stage.file, groups, Precedence(nodes, launched if launched.keys() >= set(nodes) else None)
        for selector, used in zip(self.selectors, self._used_choices, strict=True):
            executor.used_choices = used
            warn_of_typos(executor, selector)
        executor.close(None)
