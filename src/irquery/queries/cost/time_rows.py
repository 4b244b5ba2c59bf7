"""Select among the kernels that have a time, for the rows of `cost`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, cast

from irquery.diagnostics import Note
from irquery.engine.results import FileResult
from irquery.files.stage_selection import StageSelection
from irquery.model.graph import Node
from irquery.model.stage import Stage
from irquery.parser.lazy.module import FileModule
from irquery.queries.cost.profile import KernelTimes
from irquery.selectors.selector import Selector

NOT_FOUND = "(not in the dump)"
"""The key of the row for the times that fit no node."""

_BY_ORIGIN = ("scope", "forward", "backward")
"""The back end gives an expanded kernel a scope of its own, such as `Expand/_SumExt`, so these test its origin."""


def selected_kernels(
    selection: StageSelection, times: KernelTimes, selectors: Mapping[str, Any], has_origins: bool
) -> Iterator[tuple[Stage, Node, Node, float]]:
    """Yield each selected kernel with its file, the node that tells its scope, and its time."""
    of_kernel = Selector({name: value for name, value in selectors.items() if name not in _BY_ORIGIN})
    of_origin = Selector({name: value for name, value in selectors.items() if name in _BY_ORIGIN})
    result = FileResult()
    for stage, found in times.found.items():
        for kernel in _select(of_kernel, list(found), result):
            origin = (kernel.origin if has_origins else None) or kernel
            if _select(of_origin, [origin], result):
                yield stage, kernel, origin, found[kernel]
    for note in dict.fromkeys(result.notes):
        selection.notify(note)
    if result.problems:
        raise result.problems[0]


def time_not_found(selection: StageSelection, times: KernelTimes, selectors: Mapping[str, Any]) -> float | None:
    """Return the time for the row `NOT_FOUND`, if there is one. No selector can test a name without a node."""
    if not times.not_found:
        return None
    time = sum(times.not_found.values())
    if Selector(selectors).filters or selection.compile is not None or selection.graph_id is not None:
        selection.notify(Note("floor", f"the {time:.2f} ms that fit no node are left out of this selection"))
        return None
    return time


def _select(selector: Selector, nodes: list[Node], result: FileResult) -> list[Node]:
    """The nodes are all of one module."""
    return selector.select(cast(FileModule, nodes[0].graph.module), nodes, result)
