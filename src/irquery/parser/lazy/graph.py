"""A graph whose heading is parsed when it is asked for."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from irquery.model.graph import Graph, Node, Parameter, Primitive
from irquery.parser.encoding import decode
from irquery.parser.header import Header
from irquery.parser.lazy.attributes import Lazy, loads
from irquery.parser.lazy.node import FileNode
from irquery.parser.scanner import Block

if TYPE_CHECKING:
    from irquery.parser.lazy.module import FileModule


class FileGraph(Graph, Lazy):
    __slots__ = ("block", "by_id", "by_name", "callable_names", "outline", "parameter_keys", "records", "syntax")

    module: FileModule
    outline: Header
    callable_names: set[str]
    by_id: dict[str | None, FileNode]
    by_name: dict[str, list[Node]]
    parameter_keys: dict[Any, list[Parameter]]
    """The parameters by number, and by name."""

    def __init__(self, module: FileModule, block: Block) -> None:
        self.module = module
        self.block = block
        self.syntax = block.syntax
        self.records = [FileNode(self, *record) for record in block.records]
        self.nodes = list(self.records)

    def _place(self) -> tuple[str, int | None]:
        return self.module.file, self.line

    def find_called_parameter(self, callee: Primitive) -> Parameter | None:
        """Return the parameter that a callee really is. IR text prints one by its bare name."""
        if callee.printed not in self.callable_names:
            return None
        named = self.parameter_keys.get(callee.printed, ())
        return next((each for each in named if each.type is None or each.type.kind == "Func"), None)

    @loads("callable_names")
    def _load_callable_names(self) -> None:
        # Parsing the parameters costs far more than seeing that none has the callee's name.
        module, heading = self.module, self.block.heading
        self.callable_names = set()
        if self.syntax == "ir" and heading and not module.is_canonical:
            listed = re.findall(r"%para\d*_([^,()]*)", decode(module.data[heading[0] : heading[1]]))
            self.callable_names = set(listed) or module.untyped_header_names

    @loads("line")
    def _load_line(self) -> None:
        self.line = self.module.line_at((self.block.heading or self.block.records[0])[0])

    @loads("outline", "name", "attrs", "frame")
    def _load_outline(self) -> None:
        heading = self.block.heading
        self.outline = Header(self.module, [*self.block.preamble, *([heading] if heading else [])])
        self.name, self.attrs, self.frame = self.outline.name, self.outline.attrs, self.outline.frame

    @loads("parent")
    def _load_parent(self) -> None:
        named = self.module.graphs_by_label.get(self.outline.parent or "", []) if self.outline.parent else []
        self.parent = next((graph for graph in named if graph is not self), None)

    @loads("parameters")
    def _load_parameters(self) -> None:
        header = self.module.header.header_parameters
        self.parameters = tuple(header if header and self is self.module.entry else self.outline.parameters)
        for parameter in self.parameters:
            parameter.graph = self

    @loads("parameter_keys")
    def _load_parameter_keys(self) -> None:
        self.parameter_keys = {}
        for parameter in self.parameters:
            for key in (parameter.number, parameter.name):
                self.parameter_keys.setdefault(key, []).append(parameter)

    @loads("by_id")
    def _load_ids(self) -> None:
        self.by_id = {node.id: node for node in self.records}

    @loads("by_name")
    def _load_names(self) -> None:
        self.by_name = {}
        for node in self.records:
            self.by_name.setdefault(node.name, []).append(node)
