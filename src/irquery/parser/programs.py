"""Tell whether two files print the same program, as the ranks of a job do before it is sharded."""

from __future__ import annotations

import re

from irquery.model.graph import Module
from irquery.parser import syntax
from irquery.parser.lazy.graph import FileGraph
from irquery.parser.lazy.module import FileModule, as_file

_OF_ONE_PROCESS = re.compile(syntax.OF_ONE_PROCESS)


def is_same_program(first: Module, second: Module) -> bool:
    """Whether all graphs, calls, types and stacks are equal, apart from addresses. The plain route compares nothing.

    Attributes may differ, such as the group of a collective. Constant operands may not: they can be all that tells
    two calls apart in a later stage.
    """
    ours, theirs = as_file(first), as_file(second)
    if not ours.document.uses_shortcuts or len(ours.blocks) != len(theirs.blocks):
        return False
    for own, other in zip(ours.blocks, theirs.blocks, strict=True):
        if _records(own) != _records(other) and _calls(own) != _calls(other):
            return False
    return _between_records(ours) == _between_records(theirs)


def _records(graph: FileGraph) -> bytes:
    """Most graphs have no address in their records, and then these need not be parsed."""
    records = graph.block.records
    return graph.document.data[records[0][0] : records[-1][2]] if records else b""


def _calls(graph: FileGraph) -> list[bytes]:
    """Return each record without its attributes and addresses."""
    data = graph.document.data
    texts = (
        data[node.start : node.start + node.layout.call.stop] + data[node.head_end : node.end] for node in graph.records
    )
    return [_OF_ONE_PROCESS.sub(b"", text) for text in texts]


def _between_records(module: FileModule) -> list[bytes]:
    """Return the header, and each graph's heading and frames."""
    spans = [span for graph in module.blocks for span in (*graph.block.preamble, graph.block.heading) if span]
    return [_OF_ONE_PROCESS.sub(b"", module.document.data[start:end]) for start, end in spans]
