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


def _has_copies(nodes: Sequence[Node]) -> bool:
    # One statement makes many tuples and Depends, and one forward node many gradients. These are no copies.
    operations = [node for node in nodes if node.op not in PLUMBING_OPS and node.op not in CONTROL_OPS]
    forward = [node for node in operations if not node.is_backward]
    groups = group_by(forward or operations, lambda node: (node.graph, node.op)).values()
    for alike in groups:
        if len(alike) > 1 and len({tuple(node.input_types or ()) for node in alike}) < len(alike):
            return True
    return False


def movable_nodes(module: Module, nodes: Sequence[Node]) -> set[Node]:
    """Return those of the nodes that may have the callers of another call."""
    shortcuts.parse_locations(module.nodes)
    by_stack = group_by(module.nodes, _source_stack)
    wanted = group_by(nodes, _source_stack)
    return {node for stack in wanted if len(stack) > 1 and _has_copies(by_stack[stack]) for node in wanted[stack]}
