"""Find the nodes whose lines inlining may have changed, where the stage before inlining is not there to tell.

MindSpore makes one graph for all calls of a function that have the same argument types. When it inlines that graph,
each copy can get the stack of the first call. So a stack is sure unless two nodes have it that could be such copies.
"""

from __future__ import annotations

from collections.abc import Sequence

from irquery.model.graph import Module, Node
from irquery.model.locations import Stack
from irquery.model.operators import CONTROL_OPS, PLUMBING_OPS
from irquery.model.stage import group_by
from irquery.parser import shortcuts


def _source_stack(node: Node) -> Stack:
    """A gradient has the line of its forward node."""
    stacks = node.true_stacks
    return stacks.forward[0] if stacks.forward else stacks.own


def _by_source_stack(nodes: Sequence[Node]) -> dict[Stack, list[Node]]:
    """Equal stacks are mostly one object, and a stack is slow to hash."""
    groups: dict[Stack, list[Node]] = {}
    for alike in group_by(nodes, lambda node: id(_source_stack(node))).values():
        groups.setdefault(_source_stack(alike[0]), []).extend(alike)
    return groups


def _call_of(node: Node) -> object:
    return node.graph, node.op, tuple(node.input_types or ())


def _has_copies(nodes: Sequence[Node]) -> bool:
    # One statement makes many tuples and Depends, and one forward node many gradients. These are no copies.
    seen: set[object] = set()
    gradients = []
    for node in nodes:
        if node.op in PLUMBING_OPS or node.op in CONTROL_OPS:
            continue
        if node.is_backward:
            gradients.append(node)
        elif (call := _call_of(node)) in seen:
            return True
        else:
            seen.add(call)
    return not seen and len(set(map(_call_of, gradients))) < len(gradients)


def movable_nodes(module: Module, nodes: Sequence[Node]) -> set[Node]:
    """Return those of the nodes that may have the callers of another call."""
    shortcuts.parse_locations(module.nodes)
    by_stack, wanted = _by_source_stack(module.nodes), _by_source_stack(nodes)
    return {node for stack in wanted if len(stack) > 1 and _has_copies(by_stack[stack]) for node in wanted[stack]}
