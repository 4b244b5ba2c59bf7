"""The cost of one node and of a group of nodes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from irquery.model.communication import payload
from irquery.model.graph import Node
from irquery.model.operators import is_communication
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
    comm_bytes: int = 0
    other: Cost | None = None
    """The same row of the dump that it is compared with."""
    is_line_unsure: bool = False
    """Whether a part of the cost may belong to another line."""


def node_cost(node: Node, saved: Mapping[Node, int] | None, times: int) -> Cost:
    """Return the cost of a node that runs several times. `saved` has the bytes that all these runs save."""
    work, sizes = flops(node), new_bytes(node)
    sent = [each.bytes for each in payload(node)] if is_communication(node.op) else []
    return Cost(
        nodes=1,
        flops=times * work if isinstance(work, int) else 0,
        bytes=times * sum(size or 0 for size in sizes),
        saved_bytes=None if saved is None else saved.get(node, 0),
        unknown_flops=int(isinstance(work, str)),
        unknown_bytes=int(None in sizes or None in sent),
        comm_bytes=times * sum(size or 0 for size in sent),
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
        sent = cost.comm_bytes * count // all_calls
        shares[layer] = replace(cost, flops=flops, bytes=size, saved_bytes=saved, comm_bytes=sent)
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
        comm_bytes=sum(each.comm_bytes for each in costs),
        is_line_unsure=any(each.is_line_unsure for each in costs),
    )


def compared(ours: list[Cost], theirs: list[Cost]) -> list[Cost]:
    """Return the rows of both, each with the `other` one. The row whose change is the largest share comes first."""
    first, second = ({row.key: row for row in rows} for rows in (ours, theirs))
    rows = [
        replace(first.get(key) or Cost(key, text=second[key].text), other=second.get(key) or Cost(key))
        for key in first | second
    ]
    wholes = _figures(total([*ours, *theirs]))

    def change(row: Cost) -> float:
        figures = zip(_figures(row), _figures(row.other or row), wholes, strict=True)
        return max(abs(own - other) / (whole or 1) for own, other, whole in figures)

    return sorted(rows, key=change, reverse=True)


def _figures(cost: Cost) -> tuple[int, ...]:
    return cost.flops, cost.bytes, cost.saved_bytes or 0, cost.comm_bytes
