"""Tell whether a pass changed only labels: names, scopes and attributes. Most passes change no more.

A label that true lines depend on must be the same, so that the two stages have the same lines.
"""

from __future__ import annotations

import re

from irquery.model.full_names import expanded_op, gradient_of, is_gradient_scope
from irquery.model.graph import ORIGIN_ATTRS, Module, Node
from irquery.model.operators import FUSED_PREFIX
from irquery.parser import cache, syntax
from irquery.parser.lazy.module import as_file
from irquery.parser.lazy.node import FileNode

NodePairs = list[tuple[Node, Node]]


def find_relabelled(before: Module, after: Module) -> NodePairs | None:
    """Return the nodes that have another first line, before and after. None means that more than labels differ."""
    files = as_file(before), as_file(after)
    if len({tuple(len(graph.block.records) for graph in file.blocks) for file in files}) > 1:
        return None
    old_data, new_data = (file.document.data for file in files)
    old_start = new_start = 0
    relabelled: NodePairs = []
    for old, new in zip(files[0].records(), files[1].records(), strict=True):
        if not _is_same_gap(old_data[old_start : old.start], new_data[new_start : new.start]):
            return None
        if old_data[old.start : old.head_end] != new_data[new.start : new.head_end]:
            if not _only_labels_differ(old, new):
                return None
            if new.original is new:
                relabelled.append((old, new))
        if old_data[old.head_end : old.end] != new_data[new.head_end : new.end] and not _only_names_differ(old, new):
            return None
        old_start, new_start = old.end, new.end
    return relabelled if old_data[old_start:] == new_data[new_start:] else None


def _is_same_gap(old: bytes, new: bytes) -> bool:
    """Compare the text between two records, without the labels of a graph that starts there."""
    return old == new or re.sub(syntax.GRAPH_LABELS, rb"\1", old) == re.sub(syntax.GRAPH_LABELS, rb"\1", new)


def _only_labels_differ(old: FileNode, new: FileNode) -> bool:
    """Compare the first lines of two nodes."""
    facts = []
    for node in (old, new):
        line, span = node.first_line_part(slice(0, node.head_end - node.start)), node.groups_span
        groups, unreadable = cache.groups[line[span]] if line[span] else (cache.NO_GROUPS, [])
        if unreadable or ord("\n") in line:
            return False
        kept = {(name, key): group[key] for name, group in groups.items() for key in group.keys() & ORIGIN_ATTRS}
        call = line[: span.start]
        if len(node.graph.module.graphs) == 1:  # Other graphs would refer to a node by its debug name.
            call = call[: node.layout.name.start] + call[node.layout.name.stop :]
        facts.append((call, line[span.stop :], kept))
    return facts[0] == facts[1]


def _around_name(node: FileNode) -> tuple[bytes, bytes] | None:
    """Return the text under a node before and after the line that has its name, if that line is a plain one."""
    scope = node.annotations.scope
    text = node.annotation_part(slice(0, node.end - node.head_end))
    if scope is None or scope.is_old or ord("\n") in text[scope.name]:
        return None
    return text[: text.rfind(b"\n", 0, scope.name.start)], text[scope.name.stop :]


def _only_names_differ(old: FileNode, new: FileNode) -> bool:
    """Compare the text under two nodes."""
    around = _around_name(old)
    if around is None or around != _around_name(new):
        return False
    if FUSED_PREFIX in (old.full_name or "") or FUSED_PREFIX in (new.full_name or ""):
        return False
    if old.scope == new.scope:
        return True
    return not any(is_gradient_scope(each) or gradient_of(each) or expanded_op(each) for each in (old.scope, new.scope))
