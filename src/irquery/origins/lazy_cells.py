"""Cells with `lazy_inline`. All their calls share one graph, which names the weights of the first cell."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from irquery.model.graph import BRANCH_MARK, Graph, Parameter
from irquery.origins.flow import INPUT, Call, Operation

_MARK = re.compile(r"(?<![A-Za-z])CR_")
"""It stands before the name of the graph. In later stages it also stands before the name of each weight."""
_MOST_STEPS_TO_WEIGHT = 8

Renaming = tuple[str, str]
"""The start of the names of the first cell's weights, and what another cell has in its place."""


def is_lazy(graph: Graph) -> bool:
    return _MARK.search(graph.name) is not None and BRANCH_MARK.search(graph.name) is None


def weight_behind(value: object) -> Operation | None:
    """Return the weight of which a value is a copy. MindSpore casts and gathers weights."""
    for _ in range(_MOST_STEPS_TO_WEIGHT):
        if not isinstance(value, Operation):
            break
        if value.op == INPUT:
            return value if isinstance(value.node, Parameter) and value.node.is_weight else None
        value = value.inputs[0] if value.inputs else None
    return None


def passed_weights(graph: Graph, arguments: Sequence[object]) -> Iterator[tuple[str, Operation]]:
    """Yield the name of each weight of the first cell, with the weight that a call passes for it."""
    for parameter, argument in zip(graph.parameters, arguments, strict=False):
        *marks, name = _MARK.split(parameter.name)
        if marks and (weight := weight_behind(argument)):
            yield name, weight


def weights_of_call(call: Call) -> Iterator[tuple[str, Operation]]:
    return passed_weights(call.graph, [call.values.get(each) for each in call.graph.parameters])


def renamings(calls: Sequence[Call]) -> dict[Call, Renaming]:
    """Tell, for each call inside a lazy cell, which cell it is. A backward graph is made by its forward graph."""
    found: dict[Call, Renaming] = {}
    for call in calls:
        own = Counter(
            _renaming(name, weight.node.name) for name, weight in weights_of_call(call) if is_lazy(call.graph)
        )
        if own:  # A weight that all cells share has one name in all.
            found[call] = max(own, key=lambda each: (each[0] != each[1], own[each]))
        elif inherited := next((found[each] for each in (call.maker, call.caller) if each in found), None):
            found[call] = inherited
    return found


def _renaming(first: str, actual: str) -> Renaming:
    old, new = first.split("."), actual.split(".")
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    return "".join(f"{each}." for each in old), "".join(f"{each}." for each in new)


def renamed(layers: Sequence[str], renaming: Renaming) -> tuple[str, ...]:
    """Return a layer of the first cell, and those around it, as they are named in another cell."""
    old, new = renaming
    names = [new + f"{each}.".removeprefix(old) if f"{each}.".startswith(old) else f"{each}." for each in layers]
    return tuple(name[:-1] for name in names if name and names[-1].startswith(name))
