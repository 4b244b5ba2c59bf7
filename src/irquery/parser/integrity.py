"""Whether a module is all there, and what it lacks altogether."""

from __future__ import annotations

import re
from collections.abc import Sequence

from irquery.errors import IrqueryError
from irquery.model.graph import Module, Node
from irquery.model.values import Raw
from irquery.parser import syntax, truncation
from irquery.parser.encoding import HEAD_SIZE
from irquery.parser.header import Header
from irquery.parser.lazy.module import FileModule, as_file, unparsed_so_far
from irquery.parser.lazy.node import FileNode


def _counts(module: FileModule) -> tuple[int, int]:
    return len(module.blocks), module.record_count


def find_truncation(module: Module) -> IrqueryError | None:
    """Return an error that names the line at which the file stops short, if it does."""
    file = as_file(module)
    data, head = file.document.data, file.document.data[:HEAD_SIZE]
    stated_graphs, stated_nodes = file.document.stated_totals()
    graphs, nodes = _counts(file)
    if stated_graphs == stated_nodes == graphs == 0:  # MindSpore dumps a graph that has no return so.
        return None
    if not file.blocks and truncation.is_failure_without_graphs(data):
        return None
    if not file.blocks:
        where = "before its first graph"
    elif not file.blocks[-1].block.is_closed:
        where = "inside a graph"
    elif stated_graphs is not None and graphs < stated_graphs and nodes != stated_nodes:
        where = f"after {graphs} of its {stated_graphs} graphs"
    elif truncation.ends_early(head, data[-truncation.tail_size(head) :]) and not _is_whole(file):
        where = "before its last line"
    else:
        return None
    return IrqueryError(truncation.truncation_message(where), module.file, file.document.line_at(len(data) - 1))


def _is_whole(module: FileModule) -> bool:
    """Whether the file has all that it promises, and then text of someone else's."""
    ending = module.document.data[-truncation.TAIL_SIZE :]
    return (
        module.document.stated_totals()[0] == len(module.blocks)
        and bool(module.document.scan.epilogue)
        and ending.endswith(b"\n")
    )


def find_disagreements(module: Module) -> list[str]:
    """Say where the file differs from its own totals."""
    file = as_file(module)
    stated = file.document.stated_totals()
    found = [
        f"states {total} {what} but holds {count}"
        for what, total, count in zip(("graphs", "nodes"), stated, _counts(file), strict=True)
        if total not in (None, count)
    ]
    unclosed = [graph for graph in file.blocks[:-1] if not graph.block.is_closed]
    return found + [f"does not close the graph on line {graph.line}" for graph in unclosed[:1]]


def find_damage(module: Module, needs: Sequence[str] = ()) -> list[IrqueryError]:
    """Return why a file that does not stop short may still lack a node, or a kind of data that is needed."""
    errors = [IrqueryError(text, module.file) for text in find_disagreements(module)]
    if lost := _find_lost_nodes(module):
        message = f"cannot read this, which may hide a node: {lost[0].text[:60]!r}"
        errors.append(IrqueryError(message, module.file, lost[0].line))
    if "attributes" in needs and (cut := next(filter(FileNode.is_first_line_cut, as_file(module).records()), None)):
        message = "the attributes of this node are cut off or damaged, so some matches may be missing"
        errors.append(IrqueryError(message, module.file, cut.line))
    return errors


def _find_lost_nodes(module: Module) -> list[Raw]:
    """Return the raw text that may hide a node, or a part of one, from any question."""
    file = as_file(module)
    suspects = set(file.document.scan.suspects)
    lost = []
    for graph in file.blocks:
        if graph.block.heading is None:
            _ = graph.heading
    if suspects:
        for node in file.records():
            if node.start in suspects and isinstance(node.call[0], Raw):
                lost.append(node.call[0])
    if any(graph.block.heading is None for graph in file.blocks):
        Header(file.document, file.document.scan.epilogue)
    for raw in unparsed_so_far(module):
        if raw.part == "node" or (raw.part == "header" and re.search(r"%\d+.* = .*\(", raw.text)):
            lost.append(raw)
    return lost


def has_data(module: Module, kind: str) -> bool:
    """Whether any node has a kind of data.

    The kinds are `locations`, `scopes`, `full names`, `attributes`, `types`, `device types` and `directions`.
    """
    file = as_file(module)
    nodes = file.records()
    if kind == "locations":
        return any(node.annotations.locations.stop and any(node.stacks) for node in nodes)
    if kind == "device types":
        return any(any(node.device_dtypes) for node in nodes)
    if kind == "scopes":
        return any(node.scope or node.full_name for node in nodes)
    if kind == "full names":
        return any(node.full_name for node in nodes)
    if kind == "directions":
        return has_data(module, "scopes") or any(node.is_backward for node in nodes)
    if kind == "types":
        if any(node.id for node in file.records()):
            return any(node.type for node in nodes if node.id)
        return any(any(node.input_types or ()) for node in nodes)  # The graph only returns a value.
    # A graph may well have no attributes. It is the lowest dump level that leaves them out, and
    # the `subgraph attr:` heading with them.
    has_heading = module.syntax == "dat" or file.document.contains(syntax.GRAPH_ATTRIBUTES)
    return has_heading or any(node.attr_groups for node in nodes)


def possible_repeats(module: Module) -> set[Node]:
    """Return the nodes that may be captured nodes printed again, in a file that does not mark these."""
    return as_file(module).possible_repeats
