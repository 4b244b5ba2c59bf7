"""Follow values upstream and downstream, also from one graph into another."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from irquery.model.graph import Graph, Input, Node, Parameter, operator_name


class Branch(NamedTuple):
    """A value in a tree. `is_repeat` means that the values below it were listed earlier."""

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


def producers(value: Input) -> list[Input]:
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
    index = value.graph.parameters.index(value)
    calls = map(_arguments, _uses_of(value.graph))
    return [passed[index] for graph, passed in calls if graph is value.graph and index < len(passed)]


def users(value: Input) -> list[Input]:
    """Return a value's users and the parameters that it is passed as; for a return, the graph's callers."""
    if isinstance(value, Node) and value.id is None:
        return list(_uses_of(value.graph))
    if not isinstance(value, Node | Parameter):
        return []
    found: list[Input] = []
    for user in value.users:
        graph, passed = _arguments(user)
        found.append(user)
        if graph is not None:
            pairs = zip(graph.parameters, passed, strict=False)
            found += [parameter for parameter, argument in pairs if argument is value]
    return found


def tree(root: Input, step: Callable[[Input], list[Input]], depth: int) -> Iterator[Branch]:
    """Yield what `step` reaches from `root`, depth first. A value is expanded again only if that shows more levels."""
    expanded_at = {id(root): 0}
    pending = [(value, 1) for value in reversed(step(root))] if depth else []
    while pending:
        value, level = pending.pop()
        below = step(value) if level < depth else []
        is_repeat = bool(below) and expanded_at.get(id(value), depth) <= level
        yield Branch(value, level, is_repeat)
        if below and not is_repeat:
            expanded_at[id(value)] = level
            pending += [(each, level + 1) for each in reversed(below)]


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
