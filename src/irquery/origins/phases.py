"""The phase of each node of a training step: forward, recompute, backward or optimizer.

The dump marks gradients and recomputed copies. The other nodes get their phase from what they read and who reads them.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from irquery.model.full_names import expanded_op
from irquery.model.graph import RECOMPUTED_MARK, Module, Node
from irquery.model.operators import FUSED_PREFIX, INSERTED_OPS, ITEM_OPS, is_sum, is_view
from irquery.origins.flow import Flow, Operation
from irquery.origins.gradients import frames_in_bprop
from irquery.origins.source import is_gradient

PHASES = FORWARD, RECOMPUTE, BACKWARD, OPTIMIZER = "forward", "recompute", "backward", "optimizer"


def flow_of(module: Module) -> Flow:
    return module.remembered(Flow)


def has_gradients(module: Module) -> bool:
    """Whether it is a training step. Gradients are printed late, so the search starts at the end."""
    return any(node.is_backward for node in reversed(module.nodes))


def phases_of_operations(module: Module) -> dict[Operation, str]:
    """One that is not listed is forward."""
    return module.remembered(_find_phases)


def phase_of(node: Node) -> str:
    return node.graph.module.remembered(_phases_of_nodes)[node.original]


def _phases_of_nodes(module: Module) -> dict[Node, str]:
    """A node that only arranges values, such as a Load or a tuple, goes with its first input or its first user."""
    known = phases_of_operations(module)
    table = {each.computing_node: known.get(each, FORWARD) for each in flow_of(module).operations}
    phases: dict[Node, str] = {}
    for node in module.nodes:
        nodes = (each for each in (*node.inputs[:1], *node.users[:1]) if isinstance(each, Node))
        neighbours = (table.get(each) or phases.get(each) for each in nodes)
        phases[node] = table.get(node) or _marked_phase(node) or next(filter(None, neighbours), FORWARD)
    return phases


def _marked_phase(node: Node) -> str | None:
    """The user's own `bprop` has no marks, nor have the parts of an expanded operator."""
    if node.op.startswith(FUSED_PREFIX):
        return _phase_of_members(node)
    if node.has_attr(RECOMPUTED_MARK) and not is_gradient(node):
        return RECOMPUTE
    if is_gradient(node) or frames_in_bprop(node) or (expanded_op(node.scope) and node.true_stacks.forward):
        return BACKWARD
    return OPTIMIZER if "optimizer-" in (node.scope or "") else None


def _phase_of_members(kernel: Node) -> str | None:
    """A fused kernel runs in the first phase that needs it."""
    if members := kernel.members:
        phases = [phase_of(each) if each.file != kernel.file else _marked_phase(each) for each in members]
        return min(filter(None, phases), key=PHASES.index, default=None)
    stacks = kernel.true_stacks
    return BACKWARD if stacks.forward and not (stacks.own or stacks.fused) else None


def _find_phases(module: Module) -> dict[Operation, str]:
    flow = flow_of(module)
    marked = cache(_marked_phase)
    phases = {each: mark for each in flow.operations if each.computing_node and (mark := marked(each.computing_node))}
    phases |= dict.fromkeys(_lone_conversions(phases), BACKWARD)
    late = _add_readers_of_gradients(flow, phases)
    outputs = set(flow.outputs)
    for each in reversed(flow.operations):
        users = {phases.get(user, FORWARD) for user in each.users}
        if each in late and users & {BACKWARD, RECOMPUTE}:
            phases[each] = BACKWARD
        elif each not in phases and each not in outputs and each.computing_node:
            if users == {OPTIMIZER}:  # Such as the learning rate.
                phases[each] = OPTIMIZER
            elif users and FORWARD not in users and each.op.startswith(FUSED_PREFIX):
                phases[each] = RECOMPUTE if RECOMPUTE in users else BACKWARD
    return phases


def _lone_conversions(phases: dict[Operation, str]) -> Iterator[Operation]:
    """Yield the copies that recompute nothing. Models mark Casts and Reshapes also with recompute off."""
    copies = [each for each, phase in phases.items() if phase == RECOMPUTE]
    queue = [each for each in copies if not (is_view(each.op) or each.op in INSERTED_OPS | ITEM_OPS)]
    joined = set(queue)
    for copy in queue:
        for other in (*copy.inputs, *copy.users):
            if other not in joined and (phases.get(other) == RECOMPUTE or other.op in ITEM_OPS):
                joined.add(other)
                queue.append(other)
    return (each for each in copies if each not in joined)


def _add_readers_of_gradients(flow: Flow, phases: dict[Operation, str]) -> set[Operation]:
    """What computes with finished gradients is the optimiser. Return those operations, since some feed a gradient."""
    late = set()
    for each in flow.operations:
        read = {phases.get(value, FORWARD) for value in (each.inputs[:1] if is_view(each.op) else each.inputs)}
        read.discard(FORWARD)
        if each in phases or not read:
            continue
        node = each.computing_node
        # The compiler adds gradients up, converts them and takes them out of tuples, with no line.
        is_helper = is_sum(each.op) or each.op in INSERTED_OPS or each.op.startswith(FUSED_PREFIX)
        if node is None or each.op in ITEM_OPS or (is_helper and not node.frames):
            phases[each] = max(read, key=PHASES.index)
        else:
            phases[each] = OPTIMIZER
            late.add(each)
    return late
