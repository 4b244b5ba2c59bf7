"""What the message in an analyze_fail file says about the failed call."""

from __future__ import annotations

from irquery.model.graph import Node
from irquery.queries.explain.messages import stated_in


def message_of(node: Node) -> str:
    """The error text in the node's file. Files from before MindSpore 2.2 have none."""
    failure = node.graph.module.failure
    return failure.log if failure else ""


def stated(fact: str, node: Node) -> tuple[str, ...]:
    """The words in which the message states a fact; empty if it does not."""
    return stated_in(fact, message_of(node))
