"""Attributes that link nodes by a shared id. The id changes from one compile to the next; the link does not."""

from __future__ import annotations

import re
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
