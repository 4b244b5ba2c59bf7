"""What a node calls, and in which layer, in the words of the user's program."""

from __future__ import annotations

import re

from irquery.model.graph import Graph, Input, Node, Parameter, Primitive, Unresolved, operator_name, show_input
from irquery.model.values import Object


def _graph_name(name: str) -> str:
    return re.sub(r"[._]\d+$", "", name.removeprefix("@"))


def best_name(node: Node) -> str:
    """Name what a node calls, following a computed callee through `resolve`, `getattr` and `Partial`."""
    callee: Input | Primitive = node.callee
    if "unpack" in str(callee).lower() and "call" in str(callee).lower() and node.inputs:
        callee = node.inputs[0]  # f(*args) is a call of a helper, with f as its first input.
    seen = set()
    while isinstance(callee, Node) and callee not in seen:
        seen.add(callee)
        op = callee.op.lower()
        if op in ("resolve", "getattr") and len(callee.inputs) > 1:
            name = callee.inputs[1]
            if isinstance(name, str | Object):
                return name if isinstance(name, str) else name.text
        if op not in ("partial", "depend", "j") or not callee.inputs:
            return f"the result of {best_name(callee) if isinstance(callee.callee, Primitive) else callee.id}"
        callee = callee.inputs[0]
    if isinstance(callee, Graph | Unresolved):
        return _graph_name(show_input(callee))
    if isinstance(callee, Primitive | Parameter):
        return callee.name
    return operator_name(callee) if isinstance(callee, str) else show_input(callee)


def layer_of(node: Node) -> str | None:
    """The path of cells that holds a node, such as `body-SequentialCell/0-Conv2d`."""
    cells = [part for part in (node.scope or "").split("/") if "-" in part]
    return "/".join(cells) or None
