"""The `if`s that the back end has inlined. All their branches are in the graph, and one of each is launched."""

from __future__ import annotations

from typing import NamedTuple

from irquery.model.graph import Graph, Input, Node, post_order
from irquery.model.operators import CLOSES_BRANCHES, OPENS_BRANCHES


class InlinedIf(NamedTuple):
    """For each branch, `results` are what it gives to `gather`, and `nodes` all that is inside it."""

    switch: Node
    gather: Node
    results: list[tuple[Input, ...]]
    nodes: list[set[Node]]


def inlined_ifs(graph: Graph) -> list[InlinedIf]:
    """Return the `if`s of a graph. An inner one comes before the one around it."""
    found: dict[Node, InlinedIf] = {}

    def inside(node: Node) -> list[Node]:
        """A branch gets all its values through its switch. Those of an inner `if` come from around that."""
        if node.op == OPENS_BRANCHES:
            return []
        inputs = [*node.inputs, *found[node].switch.inputs] if node in found else node.inputs
        return [each for each in inputs if isinstance(each, Node)]

    closed: set[Node] = set()
    for gather in (node for node in graph.nodes if node.op == CLOSES_BRANCHES):
        size = gather.attr("branch_output_num")
        size = max(1, size if isinstance(size, int) else len(gather.inputs) // 2)
        results = [gather.inputs[start : start + size] for start in range(0, len(gather.inputs), size)]
        nodes = [set(post_order([each for each in values if isinstance(each, Node)], inside)) for values in results]
        switches = {node for each in nodes for node in each if node.op == OPENS_BRANCHES} - closed
        if len(switches) == 1:
            shared = set.intersection(*nodes)
            found[gather] = InlinedIf(next(iter(switches)), gather, results, [each - shared for each in nodes])
            closed |= switches
    return list(found.values())
