"""How often each graph of a module runs, as far as the calls in the file tell."""

from __future__ import annotations

from collections import Counter
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from irquery.model.graph import Graph, Module
from irquery.model.operators import CALL, INLINED_BRANCH_OPS, SWITCH_LAYER_OPS, SWITCH_OPS

_CHOOSING_OPS = SWITCH_OPS | SWITCH_LAYER_OPS | INLINED_BRANCH_OPS


class Runs(NamedTuple):
    times: dict[Graph, int]
    is_exact: bool
    """False if there is a branch, a loop or a call of an unknown graph."""


def count_runs(module: Module) -> Runs:
    """A graph runs once for each call. A branch counts as taken, and a loop or an unknown call as one pass."""
    by_name = {graph.name: graph for graph in module.graphs}
    callers: dict[Graph, Counter[Graph]] = {graph: Counter() for graph in module.graphs}
    in_branches: set[Graph] = set()
    is_exact = True
    for node in module.nodes:
        if node.op in _CHOOSING_OPS:
            is_exact = False
        elif node.op == CALL:
            names = node.called_graphs
            callees = {by_name[name] for name in names if name in by_name}
            is_exact &= len(names) == len(callees) == 1
            for callee in callees:
                callers[callee][node.graph] += 1
            if len(names) > 1:
                in_branches |= callees
    times = dict.fromkeys(module.graphs, 1)
    sorter = TopologicalSorter(callers)
    try:
        sorter.prepare()
    except CycleError:  # The graphs outside the loop are still sorted.
        is_exact = False
    while ready := sorter.get_ready():
        for graph in ready:
            calls = {caller: count * times[caller] for caller, count in callers[graph].items()}
            # The code after an `if` is called from both branches, and only one of them runs.
            from_branches = [calls.pop(caller) for caller in in_branches & calls.keys()]
            times[graph] = sum(calls.values()) + max(from_branches, default=0) or 1
            if from_branches:
                in_branches.add(graph)
            sorter.done(graph)
    return Runs(times, is_exact)
