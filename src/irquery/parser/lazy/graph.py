"""A graph whose heading is parsed when it is asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

from irquery.model.graph import Graph, Module, Node, Parameter, Primitive
from irquery.parser import prefilters
from irquery.parser.header import Header
from irquery.parser.lazy.attributes import LazyOnce, loads
from irquery.parser.lazy.node import FileNode, NodeContext, NodeOwner
from irquery.parser.scanner import Block, RecordSpan


class GraphContext(NodeContext, Protocol):
    """What a graph needs to know about the rest of its file."""

    header: Header
    function_parameter_names: set[str]
    """The parameters in the header that may be functions."""

    @property
    def graphs_by_label(self) -> Mapping[str, Sequence[FileGraph]]: ...


class FileGraph(NodeOwner, LazyOnce):
    __slots__ = ("_made", "block")

    context: GraphContext
    records: list[FileNode]
    """The nodes as printed. Unlike `nodes`, callers never see this list."""
    heading: Header
    callable_names: set[str]
    by_id: dict[str | None, FileNode]
    by_name: dict[str, list[Node]]
    parameter_keys: dict[int | str | None, list[Parameter]]
    """The parameters by number, and by name."""

    def __init__(self, module: Module, context: GraphContext, block: Block) -> None:
        self.module = module
        self.context = context
        self.document = context.document
        self.block = block
        self.dialect = block.dialect
        self._made: dict[int, FileNode] = {}

    def node_at(self, span: RecordSpan) -> FileNode:
        """Return the node of one record, without making the others."""
        return self._made.get(span[0]) or self._made.setdefault(span[0], FileNode(self, *span))

    def release(self) -> None:
        if self._made:
            self._made, self.records, self.nodes, self.by_id, self.by_name = {}, [], [], {}, {}

    def _place(self) -> tuple[str, int | None]:
        return self.module.file, self.line

    def find_called_parameter(self, callee: Primitive) -> Parameter | None:
        """Return the parameter that a callee really is. IR text prints one by its bare name."""
        if callee.printed not in self.callable_names:
            return None
        named = self.parameter_keys.get(callee.printed, ())
        return next((each for each in named if each.type is None or each.type.kind == "Func"), None)

    @loads("records", "nodes")
    def _load_records(self) -> None:
        keep = self._made.setdefault
        records = [keep(start, FileNode(self, start, head_end, end)) for start, head_end, end in self.block.records]
        self.records, self.nodes = records, list(records)

    @loads("callable_names")
    def _load_callable_names(self) -> None:
        # Parsing the parameters costs far more than seeing that none has the callee's name.
        document, heading = self.document, self.block.heading
        if self.dialect == "ir" and heading and not document.is_canonical:
            listed = prefilters.parameter_names_in_heading(document.data[heading[0] : heading[1]])
            self.callable_names = listed or self.context.function_parameter_names
        else:
            self.callable_names = set()

    @loads("line")
    def _load_line(self) -> None:
        self.line = self.document.line_at((self.block.heading or self.block.records[0])[0])

    @loads("heading", "name", "attrs", "frame")
    def _load_heading(self) -> None:
        spans = list(self.block.preamble)
        if self.block.heading:
            spans.append(self.block.heading)
        heading = Header(self.document, spans)
        self.heading, self.name, self.attrs, self.frame = heading, heading.name, heading.attrs, heading.frame

    @loads("parent")
    def _load_parent(self) -> None:
        named: Sequence[Graph] = ()
        if self.heading.parent:
            named = self.context.graphs_by_label.get(self.heading.parent, ())
        self.parent = next((graph for graph in named if graph is not self), None)

    @loads("parameters")
    def _load_parameters(self) -> None:
        parameters = self.context.header.header_parameters
        if not parameters or self is not self.module.entry:
            parameters = self.heading.parameters
        for parameter in parameters:
            parameter.graph = self
        self.parameters = tuple(parameters)

    @loads("parameter_keys")
    def _load_parameter_keys(self) -> None:
        table: dict[int | str | None, list[Parameter]] = {}
        for parameter in self.parameters:
            for key in (parameter.number, parameter.name):
                table.setdefault(key, []).append(parameter)
        self.parameter_keys = table

    @loads("by_id")
    def _load_ids(self) -> None:
        if self.document.uses_shortcuts and self.dialect == "ir":  # So one node's inputs need not parse all others.
            data = self.document.data
            self.by_id = {prefilters.find_plain_id(data, node.start) or node.id: node for node in self.records}
        else:
            self.by_id = {node.id: node for node in self.records}

    @loads("by_name")
    def _load_names(self) -> None:
        table: dict[str, list[Node]] = {}
        for node in self.records:
            table.setdefault(node.name, []).append(node)
        self.by_name = table
