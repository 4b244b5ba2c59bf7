"""Exact comparisons: walk two graphs side by side, starting from their return nodes."""

from __future__ import annotations

from typing import Any

from irquery.model.graph import Graph, Module, Node, Parameter
from irquery.queries.diff.equivalence import LINKS, same_constant

Pairs = dict[Any, Any]
"""For nodes, parameters and graphs of one module, their counterparts in another."""


def pair_in_step(a: Module, b: Module) -> Pairs | None:
    """Return the one-to-one pairing under which the wiring of two modules is the same, if there is one.

    Graphs and nodes that no return node reaches are paired in the order in which they are printed.
    """
    if (len(a.graphs), len(a.nodes)) != (len(b.graphs), len(b.nodes)):
        return None
    pairs: Pairs = {}
    taken: set[object] = set()
    if a.entry and b.entry and not _walk(a.entry, b.entry, pairs, taken):
        return None
    for left, right in ((a.graphs, b.graphs), (a.nodes[::-1], b.nodes[::-1])):
        unpaired = (each for each in right if each not in taken)
        for each in left:
            if each not in pairs and not _walk(each, next(unpaired), pairs, taken):
                return None
    return pairs


def _walk(first: Any, second: Any, pairs: Pairs, taken: set[object]) -> bool:
    """Pair all that `first` and `second` reach, adding to `pairs`. Return False at the first conflict."""
    pending: list[tuple[Any, Any]] = [(first, second)]
    while pending:
        x, y = pending.pop()
        if not isinstance(x, LINKS):
            if isinstance(y, LINKS):
                return False
        elif x in pairs:
            if pairs[x] is not y:
                return False
        elif y.__class__ is not x.__class__ or y in taken:
            return False
        else:
            pairs[x] = y
            taken.add(y)
            if isinstance(x, Parameter) and isinstance(y, Parameter):
                pending.append((x.graph, y.graph))
                continue
            left, right = _edges(x), _edges(y)
            if len(left) != len(right):
                return False
            pending += zip(left, right, strict=True)
    return True


def _edges(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Node):
        return value.graph, value.callee, *value.inputs
    return value.result, *value.parameters


def are_isomorphic(a: Graph, b: Graph) -> bool:
    """Compare operator names, edges and constants, as MindSpore's `Isomorphic` does.

    As in MindSpore, a shared node can match two copies, and parameters match by position or by name.
    """
    seen: set[tuple[Any, Any]] = set()
    by_position: set[tuple[Parameter, Parameter]] = set()
    used: list[tuple[Parameter, Parameter]] = []
    pending: list[tuple[Any, Any]] = [(a, b)]
    while pending:
        x, y = pending.pop()
        if not (isinstance(x, LINKS) and isinstance(y, LINKS)):
            if not same_constant(x, y):
                return False
        elif type(x) is not type(y):
            return False
        elif (x, y) not in seen:
            seen.add((x, y))
            if isinstance(x, Parameter) and isinstance(y, Parameter):
                used.append((x, y))
            elif isinstance(x, Graph) and isinstance(y, Graph) and len(x.parameters) == len(y.parameters):
                by_position.update(zip(x.parameters, y.parameters, strict=True))
                pending.append((x.result, y.result))
            elif isinstance(x, Node) and isinstance(y, Node) and len(x.inputs) == len(y.inputs):
                pending += zip((x.callee, *x.inputs), (y.callee, *y.inputs), strict=True)
            else:
                return False
    return all((x, y) in by_position or (x.name != "" and x.name == y.name) for x, y in used)
