"""A file as a module. It is scanned at once, and parsed only as far as it is asked."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from typing import cast

from irquery.model.graph import AS_PRINTED, Failure, Input, Module, Node, Parameter
from irquery.model.stage import group_by
from irquery.model.values import Raw
from irquery.parser import prefilters, syntax
from irquery.parser.captured_nodes import find_originals, find_possible_repeats
from irquery.parser.document import Document
from irquery.parser.encoding import Buffer, decode
from irquery.parser.header import Header
from irquery.parser.lazy.attributes import LazyOnce, loads
from irquery.parser.lazy.graph import FileGraph
from irquery.parser.lazy.node import FileNode
from irquery.parser.resolver import Resolver
from irquery.parser.transformers.values import Ref


def _users_of(nodes: Sequence[Node], kinds: tuple[type, ...]) -> dict[object, tuple[Node, ...]]:
    table: dict[object, list[Node]] = {}
    for node in nodes:
        for value in (node.callee, *node.inputs):
            if isinstance(value, kinds):
                users = table.setdefault(value, [])
                if not users or users[-1] is not node:
                    users.append(node)
    return {value: tuple(users) for value, users in table.items()}


class FileModule(Module, LazyOnce):
    entry: FileGraph | None
    header: Header
    graphs_by_label: dict[str, list[FileGraph]]
    graphs_by_name: dict[str, list[FileGraph]]
    originals: dict[Node, Node]
    possible_repeats: set[Node]
    function_parameter_names: set[str]
    resolve: Callable[[FileNode, Ref, Callable[[], str], int | None], Input]

    def __init__(self, data: Buffer, file: str, user_code: Sequence[str] = ()) -> None:
        self.user_code = user_code
        self.tracer = AS_PRINTED
        self.tables = {}
        self.file = file
        self.document = Document(data, file)
        self.syntax = self.document.dialect
        self.blocks = [FileGraph(self, self, block) for block in self.document.scan.blocks]
        self.graphs = list(self.blocks)
        self.record_count = sum(len(block.records) for block in self.document.scan.blocks)
        self.resolve = Resolver(self, self, self.blocks).resolve

    def _place(self) -> tuple[str, int | None]:
        return self.file, None

    def records(self) -> Iterator[FileNode]:
        """Yield the nodes as printed, with the captured nodes that are printed again."""
        for graph in self.blocks:
            yield from map(graph.node_at, graph.block.records)

    def passing(self, prefilter: prefilters.Prefilter) -> list[Node]:
        """Return the records that pass a pre-filter. The other nodes are not even made."""
        found = prefilter.passing(self.document.data, [graph.block.records for graph in self.blocks])
        return [self.blocks[index].node_at(span) for index, span in found]

    def graphs_named(self, name: str) -> Sequence[FileGraph]:
        return self.graphs_by_name.get(name, ())

    @loads("graphs_by_name")
    def _load_names(self) -> None:
        self.graphs_by_name = group_by(self.blocks, lambda graph: graph.name)

    @loads("header", "attrs")
    def _load_header(self) -> None:
        header = self.blocks[0].heading if self.blocks else Header(self.document, self.document.scan.epilogue)
        self.header, self.attrs = header, header.header_attrs

    @loads("function_parameter_names")
    def _load_function_parameter_names(self) -> None:
        self.function_parameter_names = prefilters.function_parameter_names_in_header(self.document.header_text)

    @loads("entry")
    def _load_entry(self) -> None:
        name = self.header.entry
        self.entry = next((graph for graph in self.blocks if name in (None, graph.name)), None)

    @loads("graphs_by_label")
    def _load_labels(self) -> None:
        table: dict[str, list[FileGraph]] = {}
        for graph in self.blocks:
            table.setdefault(graph.heading.label, []).append(graph)
        self.graphs_by_label = table

    @loads("originals")
    def _load_originals(self) -> None:
        self.originals = find_originals(self.document, self.blocks)

    @loads("possible_repeats")
    def _load_possible_repeats(self) -> None:
        self.possible_repeats = find_possible_repeats(self.document, self.blocks)

    @loads("nodes")
    def _load_nodes(self) -> None:
        repeats = self.originals
        self.nodes = [node for graph in self.blocks for node in graph.nodes if node not in repeats]

    @loads("user_table")
    def _load_users(self) -> None:
        self.user_table = _users_of(self.nodes, (Node, Parameter))

    @loads("graph_users")
    def _load_graph_users(self) -> None:
        nodes = self.nodes
        if self.document.uses_shortcuts and self.syntax == "ir":
            nodes = [node for node in self.passing(prefilters.FOR_GRAPH_NAMES) if node not in self.originals]
        self.graph_users = _users_of(nodes, (FileGraph,))

    @loads("is_back_end")
    def _load_side(self) -> None:
        self.is_back_end = re.match(syntax.BACK_END_HEADER, self.document.header_text) is not None

    @loads("has_whole_stacks")
    def _load_stack_depth(self) -> None:
        self.has_whole_stacks = any(node.annotations.shows_whole_stacks for node in self.records())

    @loads("failure")
    def _load_failure(self) -> None:
        scan = self.document.scan
        nodes = list(self.records()) if scan.arrows else []
        starts = [node.start for node in nodes]
        arrows = sorted((number, bisect(starts, offset)) for offset, number in scan.arrows.items())
        marked = tuple(nodes[index] for _, index in arrows if index < len(nodes))
        depth = arrows[-1][0] + 1 if arrows else 0
        log = decode(self.document.data[slice(*scan.log)]).strip() if scan.log else ""
        self.failure = Failure(log, marked, depth) if marked or log else None

    @loads("unparsed")
    def _load_unparsed(self) -> None:
        for graph in self.blocks:
            _ = graph.heading
            for node in graph.records:
                node.parse_first_line()
            for node in graph.records:
                node.parse_all()
        Header(self.document, self.document.scan.epilogue)
        self.unparsed = unparsed_so_far(self)


def parse_module(data: Buffer, file: str, user_code: Sequence[str] = ()) -> Module:
    """Return the module of one file's content. It knows no other file, so its lines are the printed ones."""
    return FileModule(data, file, user_code)


def as_file(module: Module) -> FileModule:
    """The rest of irquery names only the model's classes. Every module that it hands back was made here."""
    return cast(FileModule, module)


def unparsed_so_far(module: Module) -> list[Raw]:
    """Return the raw text that parsing has met. Unlike `Module.unparsed`, this parses nothing more."""
    return [raw for _, raw in sorted(as_file(module).document.unparsed.items())]
