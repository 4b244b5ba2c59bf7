"""What the message in an analyze_fail file says about the failed call."""

from __future__ import annotations

import re

from irquery.model.graph import Node

_PATTERNS = {
    "operator": r"For (?:primitive)? ?['\[]([\w.-]+)['\]]|For ([A-Z]\w+),|Function (S.Prim.\w+)'s",
    "called graph": r"FunctionGraph ID : (\S+)",
    "too deep": r"Exceed function call depth limit (\d+)",
    "target shape": r"out_shape: \[const vector\]\{([-\d, ]+)\}",
    # A failed join names the true branch first.
    "joined": r"Join Failed: (?:dtype1 = (\w+), dtype2 = (\w+)|shape1 = (\(.*?\)), shape2 = (\(.*?\))"
    r"|Abstract type Abstract(\w+) cannot join with Abstract(\w+))",
}


def message_of(node: Node) -> str:
    """The error text in the node's file. Files from before MindSpore 2.2 have none."""
    failure = node.graph.module.failure
    return failure.log if failure else ""


def stated(fact: str, node: Node) -> tuple[str, ...]:
    """The words in which the message states a fact; empty if it does not."""
    found = re.search(_PATTERNS[fact], message_of(node))
    return tuple(group for group in found.groups() if group) if found else ()
