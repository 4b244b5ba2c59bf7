"""Follow values upstream and downstream, also from one graph into another."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from irquery.model.graph import Graph, Input, Node, Parameter, operator_name


class Branch(NamedTuple):
    """A value in a tree. `is_repeat` means that the values below it are listed at another place."""

    value: Input
    depth: int
    is_repeat: bool


def _arguments(node: Node) -> tuple[Graph | None, tuple[Input, ...]]:
    """Return the graph that a node calls or binds, and what it passes for the first parameters."""
    if isinstance(node.callee, Graph):
        return node.callee, node.inputs
    if node.op.lower() == "partial" and node.inputs and isinstance(node.inputs[0], Graph):
        return node.inputs[0], node.inputs[1:]
    return None, ()


def _uses_of(graph: Graph) -> tuple[Node, ...]:
    return graph.module.user_table.get(graph, ())


class Steps:
    """Takes one step along the data flow. Use one object for many steps: it then reads each wide call only once."""

    def __init__(self) -> None:
        self._positions: dict[Graph, dict[Parameter, int]] = {}
        self._calls: dict[Graph, list[tuple[Input, ...]]] = {}
        self._receivers: dict[Node, dict[int, list[Parameter]]] = {}

    def producers(self, value: Input) -> list[Input]:
        """Return a node's inputs and the return of a graph that it calls; for a parameter, what callers pass."""
        if isinstance(value, Node):
            callee = value.callee.result if isinstance(value.callee, Graph) else value.callee
            if isinstance(callee, Node | Parameter):
                return [callee, *value.inputs]
            return list(value.inputs)
        if isinstance(value, Graph):
            return [value.result] if value.result else []
        if not isinstance(value, Parameter) or not _uses_of(value.graph):
            return []
        graph = value.graph
        if graph not in self._calls:
            self._positions[graph] = {parameter: index for index, parameter in enumerate(graph.parameters)}
            self._calls[graph] = [passed for called, passed in map(_arguments, _uses_of(graph)) if called is graph]
        index = self._positions[graph][value]
        return [passed[index] for passed in self._calls[graph] if index < len(passed)]

    def users(self, value: Input) -> list[Input]:
        """Return a value's users and the parameters that it is passed as; for a return, the graph's callers."""
        if isinstance(value, Node) and value.id is None:
            return list(_uses_of(value.graph))
        if not isinstance(value, Node | Parameter):
            return []
        found: list[Input] = []
        for user in value.users:
            if user not in self._receivers:
                self._receivers[user] = _parameters_by_argument(user)
            found += [user, *self._receivers[user].get(id(value), ())]
        return found


def _parameters_by_argument(node: Node) -> dict[int, list[Parameter]]:
    """Map the `id` of each value that a node passes to a graph to the parameters that receive it."""
    graph, passed = _arguments(node)
    table: dict[int, list[Parameter]] = {}
    if graph is not None:
        for parameter, argument in zip(graph.parameters, passed, strict=False):
            table.setdefault(id(argument), []).append(parameter)
    return table


def producers(value: Input) -> list[Input]:
    return Steps().producers(value)


def users(value: Input) -> list[Input]:
    return Steps().users(value)


def tree(root: Input, step: Callable[[Input], list[Input]], depth: int) -> Iterator[Branch]:
    """Yield what `step` reaches from `root`, depth first. Each value is opened once, where it is nearest the root."""
    below: dict[int, list[Input]] = {}
    level_to_open = {id(root): 0}
    queue = [root] if depth else []
    for value in queue:
        below[id(value)] = step(value)
        level = level_to_open[id(value)] + 1
        for each in below[id(value)]:
            if level < depth and id(each) not in level_to_open:
                level_to_open[id(each)] = level
                queue.append(each)

    pending = [(value, 1) for value in reversed(below.get(id(root), []))]
    while pending:
        value, level = pending.pop()
        is_opened_here = level_to_open.get(id(value)) == level
        yield Branch(value, level, level < depth and bool(below[id(value)]) and not is_opened_here)
        if is_opened_here:
            del level_to_open[id(value)]
            pending += [(each, level + 1) for each in reversed(below[id(value)])]


def reached(root: Input, step: Callable[[Input], list[Input]], depth: int) -> list[Input]:
    """Return the values of `tree`. A node, a parameter or a graph is given once."""
    if depth < 0:
        raise ValueError(f"depth is a number from 0, not {depth}")
    values: list[Input] = []
    seen = set()
    for value, _, _ in tree(root, step, depth):
        if isinstance(value, Node | Parameter | Graph):
            if value in seen:
                continue
            seen.add(value)
        values.append(value)
    return values


def nodes_of_operator(graph: Graph, op: str) -> list[Node]:
    """Return a graph's own nodes of one operator, in topological order.

    Nodes that the return does not reach, such as those that only an inner graph uses, come last.
    """
    op = operator_name(op)
    nodes = dict.fromkeys([*graph.topological_order(), *graph.nodes])
    return [node for node in nodes if node.op == op and node.graph is graph and node.original is node]


def find_nth(graph: Graph, op: str, n: int) -> Node | None:
    """Return the node that `MatMul#1` names in a graph, or None. The first node is number 0."""
    nodes = nodes_of_operator(graph, op)
    return nodes[n] if 0 <= n < len(nodes) else None
