"""Find captured nodes that a file prints again in each graph that uses them."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from irquery.model.graph import Node
from irquery.parser import syntax
from irquery.parser.document import Document
from irquery.parser.encoding import decode
from irquery.parser.lazy.graph import FileGraph
from irquery.parser.lazy.node import FileNode


def _shared_text(node: FileNode) -> tuple[object, ...]:
    """Return what two printings of one node share. The numbers of their inputs differ."""
    call = re.sub(syntax.NODE_ID, b"%", re.sub(b"^" + syntax.CAPTURED_OWNER, b"", node.call_text))
    locations = node.annotation_part(node.annotations.locations)
    return node.first_line_part(node.layout.name), call, node.full_name or node.scope, locations


def _owner(node: FileNode) -> str | None:
    mark = re.match(syntax.CAPTURED_OWNER, node.call_text)
    return decode(mark[1]) if mark else None


def find_originals(document: Document, graphs: list[FileGraph]) -> dict[Node, Node]:
    """Map each repeat marked `$(owner):` to the node's printing in its own graph, or else to its first."""
    if document.dialect != "dat" and not document.scan.arrows:
        return {}
    if not document.contains(syntax.CAPTURED_OWNER):
        return {}
    # 1.3 marks a repeat with the graph that prints it, which says nothing of its owner.
    hides_owners = document.dialect == "dat" and any(
        _owner(node) == graph.name for graph in graphs for node in graph.records
    )
    identities: dict[Any, int] = {}
    printings: dict[int, list[FileNode]] = {}
    for graph in graphs:
        identity_by_id: dict[str | None, int] = {}
        seen: Counter[Any] = Counter()
        for node in graph.records:
            owner = None if hides_owners else _owner(node) or graph.name
            inputs = tuple(identity_by_id.get(each.decode()) for each in re.findall(syntax.NODE_ID, node.call_text))
            key = (owner, _shared_text(node), inputs)
            seen[key] += 1  # Two records of one block are two nodes, even if they look the same.
            identity = identities.setdefault((key, seen[key]), len(identities))
            identity_by_id[node.id] = identity
            printings.setdefault(identity, []).append(node)
    originals: dict[Node, Node] = {}
    for nodes in printings.values():
        original = next((node for node in nodes if _owner(node) is None), nodes[0])
        originals.update({node: original for node in nodes if _owner(node) is not None and node is not original})
    return originals


def find_possible_repeats(document: Document, graphs: list[FileGraph]) -> set[Node]:
    """Return the nodes that may be repeats, in files that do not mark them.

    Those are .dat files up to 1.2, and IR text in top-down order.
    """
    if document.dialect == "dat":
        is_unmarked = not document.contains(syntax.CAPTURED_OWNER)
    else:
        is_unmarked = re.match(syntax.TOP_DOWN_HEADER, document.header_text) is not None
    if not is_unmarked or len(graphs) < 2:
        return set()
    printed_in: dict[Any, set[FileGraph]] = {}
    for graph in graphs:
        for node in graph.records:
            printed_in.setdefault(_shared_text(node), set()).add(graph)
    return {
        node
        for graph in graphs
        if graph.heading.parent
        for node in graph.records
        if node.id and len(printed_in[_shared_text(node)]) > 1
    }
