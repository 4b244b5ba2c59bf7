"""A file as a module. It is scanned at once, and parsed only as far as it is asked."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from irquery.model.graph import Failure, Input, Module, Node, Parameter
from irquery.model.values import Raw
from irquery.parser import prefilters, syntax
from irquery.parser.captured_nodes import find_originals, find_possible_repeats
from irquery.parser.document import Document
from irquery.parser.encoding import Buffer, decode
from irquery.parser.header import Header
from irquery.parser.lazy.attributes import LazyOnce, loads
from irquery.parser.lazy.graph import FileGraph
from irquery.parser.lazy.node import FileNode
from irquery.parser.prefilters import Prefilter
from irquery.parser.resolver import Resolver
from irquery.parser.transformers.values import Ref


class FileModule(Module, LazyOnce):
    __slots__ = (
        "_read_front_end",
        "blocks",
        "document",
        "function_parameter_names",
        "graphs_by_label",
        "has_whole_stacks",
        "header",
        "is_back_end",
        "originals",
        "possible_repeats",
        "resolve",
    )  # fmt: skip

    entry: FileGraph | None
    header: Header
    is_back_end: bool
    """Whether the file holds a kernel graph."""
    graphs_by_label: dict[str, list[FileGraph]]
    originals: dict[Node, Node]
    possible_repeats: set[Node]
    """The nodes that may be captured nodes printed again, in a file that does not mark these."""
    function_parameter_names: set[str]
    has_whole_stacks: bool
    """False where each node has only its innermost frame, as in most files up to 2.2."""
    resolve: Callable[[FileNode, Ref, Callable[[], str], int | None], Input]

    def __init__(
        self,
        data: Buffer,
        file: str,
        user_code: Sequence[str] = (),
        read_front_end: Callable[[], Module | None] = lambda: None,
    ) -> None:
        """`read_front_end` gives the last front-end graph of the same compile. It is asked only of the back end."""
        self.user_code = user_code
        self._read_front_end = read_front_end
        self.file = file
        self.document = Document(data, file)
        self.syntax = self.document.dialect
        self.blocks = [FileGraph(self, self, block) for block in self.document.scan.blocks]
        self.graphs = list(self.blocks)
        self.resolve = Resolver(self, self, self.blocks).resolve

    def _place(self) -> tuple[str, int | None]:
        return self.file, None

    def records(self) -> Iterator[FileNode]:
        """Yield the nodes as printed, with the captured nodes that are printed again."""
        for graph in self.blocks:
            yield from map(graph.node_at, graph.block.records)

    def candidates(self, prefilter: Prefilter, with_repeats: bool = False) -> list[Any]:
        """Return the nodes that pass a pre-filter. Nothing is parsed, and the other nodes are not made."""
        records = [graph.block.records for graph in self.blocks]
        passing = prefilter.passing(self.document.data, records)
        nodes = [self.blocks[index].node_at(span) for index, span in passing]
        repeats = () if with_repeats else self.originals
        return [node for node in nodes if node not in repeats]

    def narrow(self, nodes: list[Any], prefilter: Prefilter) -> list[Any]:
        """Return those of the nodes that pass a pre-filter."""
        return [node for node in nodes if node.passes(prefilter)]

    def location_prefilter(self, places: Iterable[tuple[str, int | None]]) -> Prefilter | None:
        """Return a pre-filter for some file names and lines, or None if any node may come from there."""
        if self.is_back_end:  # There the true line of a node need not be in its record.
            return None
        return prefilters.for_locations(places, self.document.data)

    def operators(self) -> set[str]:
        """Return the operators that the file prints. Only one node is made for each plain callee."""
        examples = {
            callee: (graph, span)
            for graph in self.blocks
            for callee, span in prefilters.distinct_callees(self.document.data, graph.block.records).items()
        }
        return {graph.node_at(span).op for graph, span in examples.values()}

    def unparsed_so_far(self) -> list[Raw]:
        """Return the raw text that parsing has met. Unlike `unparsed`, this parses nothing more."""
        return [raw for _, raw in sorted(self.document.unparsed.items())]

    def key_without_scopes(self) -> object:
        """Return a value that is equal for two files that differ at most in their scope lines."""
        return prefilters.without_scope_lines(self.document.data)

    def _content_key(self) -> Hashable:
        for node in self.records():
            node.parse_first_line()
        entry = re.search(syntax.ENTRY_NAME, self.document.header_text)
        return entry and entry[1], b"\n".join(node.text_without_attributes() for node in self.records())

    def release(self) -> None:
        """Free the file's memory now. Nodes and graphs refer to each other, so it would be freed late."""
        for graph in self.blocks:
            graph.release()
        self.nodes, self.user_table = [], {}
        self.document.release()
        with suppress(AttributeError):  # It holds the front-end module, if it was ever made.
            del self.tracer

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
        table: dict[Any, dict[Node, None]] = {}
        for node in self.nodes:
            for value in (node.callee, *node.inputs):
                if isinstance(value, Node | Parameter | FileGraph):
                    table.setdefault(value, {})[node] = None
        self.user_table = {value: tuple(users) for value, users in table.items()}

    @loads("is_back_end")
    def _load_side(self) -> None:
        self.is_back_end = re.match(syntax.BACK_END_HEADER, self.document.header_text) is not None

    @loads("tracer")
    def _load_tracer(self) -> None:
        from irquery.origins.tracer import LineTracer

        self.tracer = LineTracer(self, self.is_back_end, self._read_front_end, self._content_key)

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
        self.unparsed = self.unparsed_so_far()
