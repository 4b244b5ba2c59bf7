"""What some attributes say: ids that link nodes, layouts, the ranks of a collective, and the back end's own marks."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from irquery.model.values import Value

_COUNTER = re.compile(r"\d+$")

LINK_ATTRS = {
    "forward_comm_node_unique_id": _COUNTER,
    "recompute_id": _COUNTER,
    "related_comm_node_id": _COUNTER,
    "related_fusion_key": re.compile(r"(?<=-)\d+(?=_-?\d+$)|^\d+$"),  # The hash in `all_reduce_2-1645_1`.
    "related_node_id": _COUNTER,
    "send_recv_rely": _COUNTER,
    "shared_name": re.compile(r"^[0-9a-f-]{36}$|^\d+$"),  # The UUID of a data sink's queue.
}
"""For each such attribute, where the id is in its value."""


class SplitId(NamedTuple):
    """An attribute's value, cut around its id."""

    prefix: str
    id: str
    suffix: str


def split_id(key: str, value: Value) -> SplitId | None:
    """Find the id in an attribute's value. An attribute that is not in `LINK_ATTRS` is taken to end with it."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        return None
    text = value if isinstance(value, str) else str(int(value))
    found = LINK_ATTRS.get(key, _COUNTER).search(text)
    return SplitId(text[: found.start()], found[0], text[found.end() :]) if found else None


def link_id(key: str, value: Value) -> tuple[bool, str] | None:
    """Return what linked nodes have in common, or None. Ids that are numbers have a counter of their own."""
    parts = split_id(key, value) if key in LINK_ATTRS else None
    return (isinstance(value, int), parts.id) if parts else None


def without_link_id(key: str, value: Value) -> Value:
    """Return the part of an attribute's value that is the same in every compile."""
    parts = split_id(key, value) if key in LINK_ATTRS else None
    return f"{parts.prefix}<id>{parts.suffix}" if parts else value


Layout = Mapping[str, Value]
"""How one tensor is split: `device_matrix`, `tensor_map` and, where printed, `alias_name`."""

PEER_ATTRS = {"Send": ("dst_global_rank", "dest_rank"), "Receive": ("src_global_rank", "src_rank")}
"""For each operator with a peer, the attributes that hold the peer's global rank and its rank in the group."""


def read_layouts(value: Value) -> tuple[Layout, ...] | None:
    """Return the layouts in the value of `in_layout` or `out_layout`."""
    if not isinstance(value, tuple | list):
        return None
    layouts = tuple({str(key): item for key, item in each.items()} for each in value if isinstance(each, dict))
    return layouts if layouts and len(layouts) == len(value) else None


def read_ranks(attrs: Mapping[str, Value]) -> tuple[int, ...] | None:
    """Return the global ranks of a collective's group, from the attributes of its primitive."""
    for key in ("group_rank_ids", "rank_list"):
        value = attrs.get(key)
        if isinstance(value, tuple | list):
            ranks = tuple(int(rank) for rank in value if isinstance(rank, int))
            if ranks and len(ranks) == len(value):
                return ranks
    words = str(attrs.get("group_ranks")).split("-")  # Earlier stages print only this, as "0-1-2-3".
    if all(word.isdecimal() and len(word) < 10 for word in words):
        return tuple(map(int, words))
    return None


def is_world_group(name: str) -> bool:
    """Whether a group has all the ranks of a job."""
    return name.endswith("_world_group")


def is_named_after(group: str, ranks: Sequence[int]) -> bool:
    """Whether a group has the name that MindFormers gives to these ranks: `tp-0-1`, or a hash of `0-1`."""
    import hashlib

    text = "-".join(map(str, ranks))
    return group.startswith(hashlib.sha256(text.encode()).hexdigest()[:48]) or group.partition("-")[2] == text


def read_peer(op: str, attrs: Mapping[str, Value]) -> int | None:
    """Return the global rank at the other end of a Send or Receive, from the attributes of its primitive."""
    global_rank, rank_in_group = (attrs.get(key) for key in PEER_ATTRS[op])
    if isinstance(global_rank, int):
        return int(global_rank)
    if not isinstance(rank_in_group, int):
        return None
    if ranks := read_ranks(attrs):
        return ranks[rank_in_group] if 0 <= rank_in_group < len(ranks) else None
    return int(rank_in_group) if is_world_group(str(attrs.get("group"))) else None


BOOKKEEPING_ATTRS = frozenset({
    "IsFeatureMapInputList", "IsFeatureMapOutput", "checkpoint", "from_ref_graph", "input_multi_thread_safe",
    "input_names", "is_any_output", "is_backend_cast", "is_dynamic_len", "output_names", "stream_id",
    "visited",
})  # fmt: skip
"""The back end adds, changes or removes these on nearly every node. They do not say what a node computes."""

RECOMPUTE_BOOKKEEPING_ATTRS = frozenset({
    "duplicated", "need_cse_after_recompute", "recompute_id", "recompute_sub_graph", "slice_activation", "target_grad",
})  # fmt: skip
"""The recompute pass marks the nodes around its copies with these."""

GRAPH_ID_ATTRS = frozenset({"compile_phase", "need_grad_hash"})
"""The attributes of a graph that hold a time, an address or a hash."""

FALLBACK_ATTR = "kernel_backoff_with_failure_info"


def read_fallback_reason(value: Value) -> str:
    """Return the reason in one line. The message goes on with the node's name and its call stack."""
    text = re.split(r"#dmsg#|\s*node is ", str(value))[0].replace("#umsg#", " ")
    return " ".join(text.split()) or "MindSpore gives no reason"
