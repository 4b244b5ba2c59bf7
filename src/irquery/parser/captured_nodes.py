"""Find captured nodes that a file prints again in each graph that uses them."""

from __future__ import annotations

import re
from collections import Counter
from typing import TYPE_CHECKING, Any

from irquery.model.graph import Node

if TYPE_CHECKING:
    from irquery.parser.lazy.module import FileModule
    from irquery.parser.lazy.node import FileNode

_OWNER = rb"\$\(@?([^()]*)\):"


def _likeness(node: FileNode) -> tuple[bytes, ...]:
    """Return what two printings of one node share, but for the nodes that they refer to."""
    call = re.sub(rb"%\d+", b"%", re.sub(b"^" + _OWNER, b"", node.parts.call))
    notes = node.graph.module.data[node.start + node.parts.stack_start : node.end]
    return node.parts.name, call, node.parts.scope or b"", notes


def _owner(node: FileNode) -> bytes | None:
    mark = re.match(_OWNER, node.parts.call)
    return mark[1] if mark else None


def find_originals(module: FileModule) -> dict[Node, Node]:
    """Map each repeat marked `$(owner):` to the node's own printing, or else to its first."""
    if (module.syntax != "dat" and not module.cut.marks) or not re.search(_OWNER, module.data):
        return {}
    # 1.3 marks a repeat with the graph that prints it, which says nothing of its owner.
    is_vague = any(_owner(node) == graph.name.encode() for graph in module.blocks for node in graph.records)
    is_vague = is_vague and module.syntax == "dat"
    identities: dict[Any, int] = {}
    printings: dict[int, list[tuple[bool, Node]]] = {}
    for graph in module.blocks:
        by_id: dict[bytes | None, int] = {}
        twins: Counter[Any] = Counter()
        for node in graph.records:
            mark = _owner(node)
            inputs = tuple(by_id.get(each) for each in re.findall(rb"%\d+", node.parts.call))
            key = (is_vague or mark or graph.name.encode(), _likeness(node), inputs)
            twins[key] += 1  # Two records of one block are two nodes, however alike.
            identity = by_id[node.parts.id] = identities.setdefault((key, twins[key]), len(identities))
            printings.setdefault(identity, []).append((mark is not None, node))
    originals = {}
    for group in printings.values():
        original = min(group, key=lambda printing: printing[0])[1]
        originals.update({node: original for is_marked, node in group if is_marked and node is not original})
    return originals


def find_possible_repeats(module: FileModule) -> set[Node]:
    """Return the nodes that may be repeats, in files that do not mark them.

    Those are .dat files up to 1.2, and IR text in top-down order.
    """
    head = module.data[:4096]
    if module.syntax == "dat":
        is_unmarked = not re.search(_OWNER, module.data)
    else:
        is_unmarked = re.match(rb"[^\n]*\n# ?Total subgraph ?: ", head) is not None
    if not is_unmarked or len(module.blocks) < 2:
        return set()
    graphs: dict[Any, set[object]] = {}
    for graph in module.blocks:
        for node in graph.records:
            graphs.setdefault(_likeness(node), set()).add(graph)
    return {
        node
        for graph in module.blocks
        if graph.outline.parent
        for node in graph.records
        if node.id and len(graphs[_likeness(node)]) > 1
    }
