"""The cost of one node and of a group of nodes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from irquery.model.graph import Node
from irquery.queries.cost.flops import flops
from irquery.queries.cost.memory import new_bytes
from irquery.selectors.group_keys import Key


@dataclass(frozen=True, slots=True)
class Cost:
    """The sums over the nodes that have one `key`.

    `text` is the source text, where the key has a line. `unknown_flops` and `unknown_bytes` count the nodes
    that are missing from those sums. `saved_bytes` is None where the dump cannot tell, and `time_ms` without a profile.
    `time_ms` is the time of one step, as the mean of `recorded_steps`. If that is None, it is the profile's total.
    """

    key: Key = None
    nodes: int = 0
    flops: int = 0
    bytes: int = 0
    saved_bytes: int | None = 0
    time_ms: float | None = None
    text: str | None = None
    unknown_flops: int = 0
    unknown_bytes: int = 0
    recorded_steps: int | None = None
    is_line_unsure: bool = False
    """Whether a part of the cost may belong to another line."""


def node_cost(node: Node, saved: Mapping[Node, int] | None, times: int) -> Cost:
    """Return the cost of a node that runs several times. `saved` has the bytes that all these runs save."""
    work, sizes = flops(node), new_bytes(node)
    return Cost(
        nodes=1,
        flops=times * work if isinstance(work, int) else 0,
        bytes=times * sum(size or 0 for size in sizes),
        saved_bytes=None if saved is None else saved.get(node, 0),
        unknown_flops=int(isinstance(work, str)),
        unknown_bytes=int(None in sizes),
    )


def split_cost(cost: Cost, calls: Mapping[str | None, int]) -> dict[str | None, Cost]:
    """Divide the cost of a node among the layers that call it, by their numbers of calls."""
    if len(calls) == 1:
        return dict.fromkeys(calls, cost)
    all_calls = sum(calls.values())
    shares = {}
    for layer, count in calls.items():
        saved = cost.saved_bytes and cost.saved_bytes * count // all_calls
        flops, size = cost.flops * count // all_calls, cost.bytes * count // all_calls
        shares[layer] = replace(cost, flops=flops, bytes=size, saved_bytes=saved)
    return shares


def total(costs: list[Cost], key: Key = None) -> Cost:
    times = [each.time_ms for each in costs if each.time_ms is not None]
    saved = [each.saved_bytes for each in costs if each.saved_bytes is not None]
    return Cost(
        key=key,
        nodes=sum(each.nodes for each in costs),
        flops=sum(each.flops for each in costs),
        bytes=sum(each.bytes for each in costs),
        saved_bytes=sum(saved) if len(saved) == len(costs) else None,
        time_ms=sum(times) if times else None,
        text=next((each.text for each in costs if each.text), None),
        unknown_flops=sum(each.unknown_flops for each in costs),
        unknown_bytes=sum(each.unknown_bytes for each in costs),
        recorded_steps=next((each.recorded_steps for each in costs if each.recorded_steps), None),
        is_line_unsure=any(each.is_line_unsure for each in costs),
    )
