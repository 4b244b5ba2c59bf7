"""What a node that communicates hands over, in which group, and why it is there."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from irquery.diagnostics import ranks_text
from irquery.model.attributes import is_world_group
from irquery.model.graph import RECOMPUTED_MARK, Input, Module, Node, is_monad
from irquery.model.known_names import known_operators
from irquery.model.operators import BATCH_OPS, RECEIVE_OPS, SEND_OPS, has_uneven_sizes, is_communication
from irquery.model.types import Type
from irquery.model.weights import weights_behind

_CAUSES_BY_NAME = {
    "redistribution_op": "reshard",
    "forward_op": "partial_sum",
    "mirror": "gradient_sync",
    "parallel_optimizer_allgather": "weight_gather",
    "PARALLEL_GLOBALNORM": "norm",
}
"""How the instance name of an inserted collective starts. That of its gradient has `grad` in front."""
_PIPELINE_MARKS = ("micro", "pipeline_param", "pipeline_begin", "pipeline_end")
_WEIGHT_MARK = "mirror_user_id"
_MOST_RANKS = 1_000_000


def setting(node: Node, *names: str) -> Input:
    """Return the first of these settings that a node has. It can be an attribute or an operand."""
    attrs, operands = node.attr_groups.get("primitive", {}), known_operators().get(node.op, [])
    for name in names:
        if name in attrs:
            return attrs[name]
        if name in operands:  # The back end flattens a list of tensors, and those come first.
            inputs = [each for each in node.inputs if not is_monad(each)]
            return next(iter(inputs[operands.index(name) + max(0, len(inputs) - len(operands)) :]), None)
    return None


def group_of(node: Node) -> str | None:
    """Return the name of the group that a node names. The `group` of a convolution is a number."""
    group = setting(node, "group", "group_ep", "group_tp")
    return str(group) if isinstance(group, str) and group else None


def members_of(node: Node) -> tuple[int, ...] | None:
    """Return the printed ranks of a node's group, unless its size shows that they are wrong."""
    size, ranks = setting(node, "rank_size", "world_size"), node.ranks
    return ranks if ranks and (not isinstance(size, int) or size == len(ranks)) else None


def tensors_in(types: Iterable[Type | None]) -> list[Type]:
    flat = [each for type_ in types if type_ for each in type_.elements or [type_]]
    return [each for each in flat if each.kind == "Tensor"]


def payload(node: Node) -> list[Type]:
    """Return the tensors that a rank hands to a collective, or that it gets from a receive."""
    given, operands = tensors_in(node.input_types or ()), known_operators().get(node.op, [""])
    if node.op in RECEIVE_OPS or re.match(r"Mat[Mm]ulAllReduce", node.op):
        return tensors_in([node.type])[:1]
    if node.op in BATCH_OPS:  # The result for a send is a scalar.
        return given + [each for each in tensors_in([node.type]) if each.shape]
    if operands[:1] in (["other"], ["tensor_list"]):  # The first inputs take the result.
        return given[1:] if operands[0] == "other" else given[-1:]
    return given[:1] if has_uneven_sizes(node.op) or "Matmul" in node.op else given


def cause_of(node: Node) -> str | None:
    """Return why a collective is there, or None for another node."""
    if not is_communication(node.op):
        return None
    if cause := marked_cause(node):
        return cause
    stacks = node.true_stacks if node.has_attr(RECOMPUTED_MARK) else node.printed_stacks
    return "written" if stacks.innermost_own_frame else "reshard"


def marked_cause(node: Node) -> str | None:
    """Return the cause if the node's own record shows it. This needs no other file."""
    if not is_communication(node.op):
        return None
    name = node.instance_name or ""
    if node.is_backward:
        name = re.sub(r"^grad_?", "", name)
    cause = next((cause for start, cause in _CAUSES_BY_NAME.items() if name.startswith(start)), None)
    if cause == "weight_gather" and node.is_backward:  # It sums the gradient over the ranks.
        return "gradient_sync"
    if cause:
        return cause
    if node.op in SEND_OPS | RECEIVE_OPS and any(map(node.has_attr, _PIPELINE_MARKS)):
        return "pipeline"
    paths = [frame.path for stack in node.stacks for frame in stack]
    if node.has_attr(_WEIGHT_MARK) or any(path.endswith("grad_reducer.py") for path in paths):
        return "gradient_sync"
    return None


def weight_of(node: Node) -> str | None:
    """Return the name of the weight that a collective gathers, or whose gradient it sums."""
    if marked_cause(node) not in ("weight_gather", "gradient_sync"):
        return None
    if node.has_attr(_WEIGHT_MARK):
        return str(node.attrs[_WEIGHT_MARK])
    names = {each.name for value in node.inputs for each in weights_behind(value) if each.is_weight}
    return names.pop() if len(names) == 1 else None


def group_text(node: Node) -> str | None:
    """Return the name of a node's group, with its ranks if some call of the module prints them."""
    name = group_of(node) if is_communication(node.op) else None
    if name is None:
        return None
    ranks = node.graph.module.remembered(_printed_members).get(name)
    return f"{name} ({ranks_text(ranks)})" if ranks else name


def _printed_members(module: Module) -> dict[str | None, Sequence[int]]:
    members: dict[str | None, Sequence[int]] = {}
    for node in module.nodes:
        if is_communication(node.op) and (group := group_of(node)):
            size = setting(node, "rank_size")
            if ranks := members_of(node):
                members[group] = ranks
            elif is_world_group(group) and isinstance(size, int) and size <= _MOST_RANKS:
                members[group] = range(size)
    return members
