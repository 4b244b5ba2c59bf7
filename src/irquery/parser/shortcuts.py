"""Answer from the printed text of a module, without parsing it. On the plain route, these functions parse it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import cast

import stringzilla

from irquery.model.graph import AS_PRINTED, Module, Node
from irquery.model.locations import Frame
from irquery.model.values import Raw
from irquery.parser import prefilters
from irquery.parser.encoding import Buffer
from irquery.parser.lazy.module import as_file
from irquery.parser.lazy.node import FileNode
from irquery.parser.prefilters import Prefilter
from irquery.parser.transformers.values import Call, Ref


def candidates(module: Module, prefilter: Prefilter, with_repeats: bool = False) -> list[Node]:
    """Return the nodes that pass a pre-filter. The other nodes are not even made."""
    file = as_file(module)
    if not file.document.uses_shortcuts:
        return list(file.records()) if with_repeats else module.nodes
    repeats = () if with_repeats else file.originals
    return [node for node in file.passing(prefilter) if node not in repeats]


def passes(node: Node, prefilter: Prefilter) -> bool:
    """Whether a node may be what the pre-filter looks for."""
    record = cast(FileNode, node)
    document = record.graph.document
    return not document.uses_shortcuts or prefilter.passes(document.data, (record.start, record.head_end, record.end))


def location_prefilter(module: Module, places: Iterable[tuple[str, int | None]]) -> Prefilter:
    """Return a pre-filter for the nodes that print one of some file names and lines."""
    return prefilters.for_locations(places, as_file(module).document.data)


def parse_locations(nodes: Iterable[Node]) -> None:
    """Parse the stacks of many nodes, which is quicker than reading each node's empty fields."""
    for node in cast("Iterable[FileNode]", nodes):
        node.parse_locations()


def last_frame(node: Node) -> Frame | None:
    """Return the innermost frame of a node's own stack, without parsing the others."""
    record = cast(FileNode, node)
    if record.graph.document.uses_shortcuts and (frame := record.find_last_frame()):
        return frame
    return node.frames[-1] if node.frames else None


def parse_wiring(nodes: Iterable[Node]) -> None:
    """Parse the calls of many nodes, and as few of their types as possible."""
    for node in cast("Iterable[FileNode]", nodes):
        if node.graph.document.uses_shortcuts:
            node.parse_wiring()


def operators(module: Module) -> set[str]:
    """Return the operators that a file prints. Only one node is made for each plain callee."""
    file = as_file(module)
    if not file.document.uses_shortcuts:
        return {node.op for node in file.records()}
    examples = {
        callee: (graph, span)
        for graph in file.blocks
        for callee, span in prefilters.distinct_callees(file.document.data, graph.block.records).items()
    }
    return {graph.node_at(span).op for graph, span in examples.values()}


def one_node_for_each_group(module: Module) -> list[Node]:
    """Return the nodes that may communicate. Of those that print the same group and ranks, one is enough."""
    nodes = cast("list[FileNode]", candidates(module, prefilters.FOR_GROUPS))
    document = as_file(module).document
    if not document.uses_shortcuts:
        return list(nodes)
    return list(
        {prefilters.group_attributes(document.data, node.start, node.head_end): node for node in nodes}.values()
    )


def prints_same_attrs(a: Node, b: Node) -> bool:
    """Whether two nodes print the same attributes. Those are equal on any route, also if they cannot be parsed."""
    ours, theirs = cast(FileNode, a), cast(FileNode, b)
    if prefilters.may_have_attributes_in_call(ours.call_text + theirs.call_text):
        return False
    return ours.groups_text() == theirs.groups_text()


def prints_operand(node: Node, text: str) -> bool:
    """Whether an operand is spelled exactly so. The name of a parameter can differ from its header's."""
    call = cast(FileNode, node).call[0]
    return not isinstance(call, Raw) and any(type(each) is Ref and each.text == text for each in call.operands)


def prints(module: Module, text: str) -> bool:
    """Whether an ASCII text is anywhere in a file."""
    return bool(stringzilla.contains(memoryview(content_of(module)), text.encode()))


def content_of(module: Module) -> Buffer:
    """Return what a module was parsed from, to compare it with another file."""
    return as_file(module).document.data


def release(module: Module) -> None:
    """Free a file's memory now. Nodes and graphs refer to each other, so it would be freed late."""
    file = as_file(module)
    for graph in file.blocks:
        graph.release()
    file.nodes, file.user_table, file.graph_users, file.tracer = [], {}, {}, AS_PRINTED
    file.tables.clear()
    file.document.release()


def forget_pages(module: Module) -> None:
    """Free the memory that the text takes, for a module that has been read and is still needed."""
    as_file(module).document.forget_pages()


def printed_call(node: Node) -> tuple[Call, Sequence[str]] | None:
    """Return a node's call before its references are resolved, and the ids of the nodes in it. None if unreadable."""
    call, ids = cast(FileNode, node).call
    return None if isinstance(call, Raw) else (call, ids)
