"""Tell whether a pass did no more than rename the nodes. Many passes do just that, or set a flag of a graph."""

from __future__ import annotations

import re

from irquery.model.full_names import expanded_op, gradient_of, is_gradient_scope
from irquery.model.graph import Module
from irquery.model.operators import FUSED_PREFIX
from irquery.parser import syntax
from irquery.parser.lazy.module import as_file
from irquery.parser.lazy.node import FileNode


def is_renamed(module: Module, other: Module) -> bool:
    """Whether two files differ only in scopes, full names, and the attributes of the module and its graphs.

    A name that says how the compiler made its node must be the same, because true lines depend on it.
    """
    files = as_file(module), as_file(other)
    if len({tuple(len(graph.block.records) for graph in file.blocks) for file in files}) > 1:
        return False
    data, other_data = (file.document.data for file in files)
    start = other_start = 0
    for node, other_node in zip(files[0].records(), files[1].records(), strict=True):
        before, other_before = data[start : node.start], other_data[other_start : other_node.start]
        if before != other_before and _without_attributes(before) != _without_attributes(other_before):
            return False
        line, other_line = _scope_line(node), _scope_line(other_node)
        if data[node.start : line.start] != other_data[other_node.start : other_line.start]:
            return False
        if data[line] != other_data[other_line] and not _names_mean_the_same(node, other_node):
            return False
        start, other_start = line.stop, other_line.stop
    return data[start:] == other_data[other_start:]


def _without_attributes(text: bytes) -> bytes:
    return re.sub(syntax.ATTRIBUTE_SECTION, rb"\1", text)


def _scope_line(node: FileNode) -> slice:
    """Return the place in the file of the line that has a node's name. It is empty unless the line is a plain one."""
    scope = node.annotations.scope
    if scope is None or scope.is_old or ord("\n") in node.annotation_part(scope.name):
        return slice(node.end, node.end)
    start = node.graph.context.document.data.rfind(b"\n", node.head_end, node.head_end + scope.name.start)
    return slice(start, node.head_end + scope.name.stop)


def _names_mean_the_same(a: FileNode, b: FileNode) -> bool:
    if FUSED_PREFIX in (a.full_name or "") or FUSED_PREFIX in (b.full_name or ""):
        return False
    if a.scope == b.scope:
        return True
    return not any(is_gradient_scope(each) or gradient_of(each) or expanded_op(each) for each in (a.scope, b.scope))
