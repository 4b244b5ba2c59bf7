"""Tell whether a pass changed only labels: scopes, full names and attributes. Most passes change no more.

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
    """Return the nodes that print other attributes, before and after. None means that more than labels differ."""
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
            if not _only_attributes_differ(old, new):
                return None
            if new.original is new:
                relabelled.append((old, new))
        old_line, new_line = _scope_line(old), _scope_line(new)
        if old_data[old.head_end : old_line.start] != new_data[new.head_end : new_line.start]:
            return None
        if old_data[old_line] != new_data[new_line] and not _names_mean_the_same(old, new):
            return None
        old_start, new_start = old_line.stop, new_line.stop
    return relabelled if old_data[old_start:] == new_data[new_start:] else None


def _is_same_gap(old: bytes, new: bytes) -> bool:
    """Compare the text from one node's name to the next node, without the labels of a graph that starts there."""
    return old == new or re.sub(syntax.GRAPH_LABELS, rb"\1", old) == re.sub(syntax.GRAPH_LABELS, rb"\1", new)


def _only_attributes_differ(old: FileNode, new: FileNode) -> bool:
    """Compare the first lines of two nodes."""
    facts = []
    for node in (old, new):
        line, span = node.first_line_part(slice(0, node.head_end - node.start)), node.groups_span
        groups, unreadable = cache.groups[line[span]] if line[span] else (cache.NO_GROUPS, [])
        if unreadable or ord("\n") in line:
            return False
        kept = {(name, key): group[key] for name, group in groups.items() for key in group.keys() & ORIGIN_ATTRS}
        facts.append((line[: span.start], line[span.stop :], kept))
    return facts[0] == facts[1]


def _scope_line(node: FileNode) -> slice:
    """Return the place in the file of the line that has a node's name. It is empty unless the line is a plain one."""
    scope = node.annotations.scope
    if scope is None or scope.is_old or ord("\n") in node.annotation_part(scope.name):
        return slice(node.end, node.end)
    start = node.graph.context.document.data.rfind(b"\n", node.head_end, node.head_end + scope.name.start)
    return slice(start, node.head_end + scope.name.stop)


def _names_mean_the_same(old: FileNode, new: FileNode) -> bool:
    if FUSED_PREFIX in (old.full_name or "") or FUSED_PREFIX in (new.full_name or ""):
        return False
    if old.scope == new.scope:
        return True
    return not any(is_gradient_scope(each) or gradient_of(each) or expanded_op(each) for each in (old.scope, new.scope))
