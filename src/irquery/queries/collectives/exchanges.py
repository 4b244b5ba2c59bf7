"""What one kernel exchanges with other ranks. Its partners must fit that."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from irquery.model.attributes import PEER_ATTRS, is_world_group
from irquery.model.communication import group_of, payload, setting, tensors_in
from irquery.model.graph import Input, Node
from irquery.model.known_names import known_operators
from irquery.model.operator_facts import facts_of
from irquery.model.operators import RECEIVE_OPS, SEND_OPS, is_communication
from irquery.model.types import Shape, Type
from irquery.model.values import Tensor

_FAMILIES = {
    "AllReduce": r"(DistComm|InnerComm)?AllReduce",
    "AllGather": r"(DistComm|InnerComm)?AllGather(IntoTensor)?",
    "ReduceScatter": r"(DistComm|InnerComm)?ReduceScatter(Tensor)?",
    "Broadcast": r"(DistComm)?Broadcast",
    "Reduce": r"(DistComm)?Reduce",
    "Barrier": r"(DistComm)?Barrier",
    "AlltoAll": r"All[Tt]oAll",
    "AlltoAllV": r"AlltoAllV|(Dist|Inner)CommAllToAllV(Single)?",
    "AllGatherV": r"AllGatherV",
    "ReduceScatterV": r"ReduceScatterV",
    "AlltoAllVC": r"AlltoAllVC",
    "CollectiveGather": r"CollectiveGather",
    "CollectiveScatter": r"CollectiveScatter",
    "AllGatherMatmul": r"AllGatherMatmul",
    "MatmulReduceScatter": r"MatmulReduceScatter",
    "MatMulAllReduce": r"MatMulAllReduce",
    "MatmulAllReduceAddRmsNorm": r"MatmulAllReduceAddRmsNorm",
}
"""The collectives that are understood. The operators of one family make the same call of the device's library."""
_BATCH = "BatchISendIRecv"
_WITH_COUNTS = ("AlltoAllV", "AllGatherV", "ReduceScatterV", "AlltoAllVC")

Counts = tuple[int, ...]


class Signature(NamedTuple):
    """What all partners of a call must have in common. `counts` are the elements of each member."""

    op: str
    dtypes: tuple[str | None, ...]
    shapes: tuple[Shape | None, ...]
    reduction: str | None = None
    root: int | None = None
    counts: Counts | None = None


class Transfer(NamedTuple):
    """One send or receive. `member` is the peer's number in the group, and `peer` its rank if that is printed."""

    is_send: bool
    member: int
    peer: int | None
    tag: int | None
    signature: Signature


class Exchange(NamedTuple):
    """A collective has a `signature`, and a send or a receive has `transfers`. With neither, it is not understood.

    `sends` and `expects` are the elements for each member and from each, where they are constants.
    The program counts them in blocks of `block_size`.
    """

    op: str
    group: str | None
    signature: Signature | None = None
    transfers: tuple[Transfer, ...] = ()
    sends: Counts | None = None
    expects: Counts | None = None
    block_size: int = 1
    has_run_time_sizes: bool = False

    @property
    def is_understood(self) -> bool:
        return self.group is not None and (self.signature is not None or bool(self.transfers))


def communicates(node: Node) -> bool:
    """Whether a kernel talks to other ranks, or names a group and so may do that."""
    if is_communication(node.op) or facts_of(node.op).communicates:
        return True
    return node.op not in known_operators() and _named_group(node) is not None


def _named_group(node: Node) -> str | None:
    """An unknown operator may have its group as an operand. MindSpore gives it a stream of its own then."""
    if group := group_of(node):
        return group
    words = [str(each) for each in node.inputs if isinstance(each, str)]
    if words and (is_world_group(words[-1]) or node.attr("stream_id")):
        return words[-1]
    return None


def read_exchange(node: Node) -> Exchange:
    tensors = payload(node)
    is_dynamic = any(each.bytes is None for each in tensors)
    exchange = Exchange(node.op, _named_group(node), has_run_time_sizes=is_dynamic)
    if node.op in SEND_OPS | RECEIVE_OPS:
        member, tag = _number(node, "dest_rank", "src_rank", "dst", "src"), _number(node, "sr_tag", "tag")
        if member is None:
            return exchange
        peer = _number(node, *(global_rank for global_rank, _ in PEER_ATTRS.values()))
        transfer = Transfer(node.op in SEND_OPS, member, peer, tag, _signature("", tensors[:1]))
        return exchange._replace(transfers=(transfer,))
    if node.op == _BATCH:
        return exchange._replace(transfers=_transfers_of_batch(node))
    family = next((family for family, names in _FAMILIES.items() if re.fullmatch(names, node.op)), None)
    if family is None:
        return exchange
    reduction = setting(node, "op", "op_type", "reduce_op")
    signature = _signature(family, tensors)._replace(
        reduction=None if reduction is None else str(reduction),
        root=_number(node, "root_rank", "dest_rank", "src_rank", "dst", "src"),
    )
    if family in _WITH_COUNTS:
        return _with_counts(node, exchange, signature)
    return exchange._replace(signature=signature)


def _number(node: Node, *names: str) -> int | None:
    value = setting(node, *names)
    return int(value) if isinstance(value, int) else None


def _signature(op: str, tensors: list[Type]) -> Signature:
    return Signature(op, tuple(each.dtype for each in tensors), tuple(each.shape for each in tensors))


def _transfers_of_batch(node: Node) -> tuple[Transfer, ...]:
    """The sends take the inputs in turn. There is one result for each send and each receive."""
    kinds, members = setting(node, "op_types"), _counts(setting(node, "remote_ranks"))
    given, results = tensors_in(node.input_types or ()), tensors_in([node.type])
    if not isinstance(kinds, tuple | list) or members is None or not len(kinds) == len(members) == len(results):
        return ()
    are_sends = [str(kind) == "isend" for kind in kinds]
    if sum(are_sends) > len(given):
        return ()
    return tuple(
        Transfer(is_send, member, None, None, _signature("", [given.pop(0) if is_send else result]))
        for is_send, member, result in zip(are_sends, members, results, strict=True)
    )


def _counts(value: Input, factor: int = 1) -> Counts | None:
    """Return the numbers of a constant list or tensor, or None if they are known only at run time."""
    if isinstance(value, Tensor) and value.is_whole:
        return tuple(int(number) * factor for number in re.findall(r"-?\d+", value.data or ""))
    if isinstance(value, tuple | list) and value and all(isinstance(each, int) for each in value):
        return tuple(each * factor for each in value if isinstance(each, int))
    return None


def _with_counts(node: Node, exchange: Exchange, signature: Signature) -> Exchange:
    """The members may give tensors of different sizes, so their counts are compared in place of their shapes."""
    shape = next(iter(signature.shapes), None)
    signature = signature._replace(dtypes=signature.dtypes[:1], shapes=())
    block_size = _number(node, "block_size") or 1
    first, second, *_ = [*node.inputs[1:], None, None]
    if signature.op == "AlltoAllV":
        if node.op != "AlltoAllV":
            first, second = setting(node, "send_numel_list"), setting(node, "recv_numel_list")
        sends, expects = _counts(first, block_size), _counts(second, block_size)
        exchange = exchange._replace(signature=signature, sends=sends, expects=expects, block_size=block_size)
        return exchange._replace(has_run_time_sizes=sends is None or expects is None)
    counts = _counts(first, block_size)
    exchange = exchange._replace(signature=signature._replace(counts=counts), has_run_time_sizes=counts is None)
    if signature.op == "AllGatherV" and counts and shape is not None and min(shape, default=0) >= 0:
        return exchange._replace(sends=(math.prod(shape),) * len(counts), expects=counts)
    return exchange
