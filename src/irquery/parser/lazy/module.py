"""A file as a module: cut at once, parsed as far as it is asked."""

from __future__ import annotations

import re
from bisect import bisect
from typing import Any

from irquery.errors import IrqueryError, NotAGraphError
from irquery.model.graph import Failure, Module, Node, Parameter
from irquery.model.values import Raw
from irquery.parser import truncation
from irquery.parser.captured_nodes import find_originals
from irquery.parser.detect import HEAD_SIZE, is_bare_opening, refuse_foreign, starts_as_graph
from irquery.parser.encoding import Buffer, decode
from irquery.parser.header import Header
from irquery.parser.lazy.attributes import Lazy, loads
from irquery.parser.lazy.graph import FileGraph
from irquery.parser.resolver import Resolver
from irquery.parser.scanner import Scan

CANONICAL_VERSION = 1
"""The newest version of irquery's own IR text."""

_LINE_TABLE_STEP = 1 << 13
_FRAME = rb"\n[ \t]*#[ -]*(?:inlined:)?In file "


class FileModule(Module, Lazy):
    __slots__ = (
        "_header_text", "_line_table", "blocks", "cut", "data", "graphs_by_label", "has_old_header",
        "has_whole_stacks", "header", "is_canonical", "kept", "originals", "untyped_header_names", "wiring",
    )  # fmt: skip

    entry: FileGraph | None
    header: Header
    graphs_by_label: dict[str, list[FileGraph]]
    originals: dict[Node, Node]
    untyped_header_names: set[str]
    """The header's parameters that may be functions."""
    has_whole_stacks: bool
    """False where each node has its innermost frame alone, as in most files up to 2.2."""

    def __init__(self, data: Buffer, file: str) -> None:
        self.file = file
        self.data = data
        head = data[:HEAD_SIZE]
        if not head.strip() and not data[:].strip():
            raise IrqueryError("is empty", file)
        refuse_foreign(head, file)
        self.cut = Scan(data)
        if not starts_as_graph(head) and not is_bare_opening(head) and not _is_pasted(self.cut):
            raise NotAGraphError("holds no MindSpore graph: it has no IR header, subgraph or node", file)
        self.blocks = [FileGraph(self, block) for block in self.cut.blocks]
        self.graphs = list(self.blocks)
        self.syntax = self.blocks[0].syntax if self.blocks else "dat" if b"[No." in head else "ir"
        self.has_old_header = head.lstrip().startswith(b"#IR entry")
        self.is_canonical = _is_canonical(head, file)
        self.wiring = Resolver(self)
        self.kept: dict[tuple[int, str], Raw] = {}
        """The raw text that parsing has met so far."""
        self._line_table = [1]
        spans = self.cut.blocks[0].preamble if self.blocks else self.cut.epilogue
        self._header_text = data[spans[0][0] : spans[-1][1]] if spans else b""
        for start, end in self.cut.strays:
            self.keep(data[start:end].strip(), start, "node")

    def _place(self) -> tuple[str, int | None]:
        return self.file, None

    def keep(self, text: bytes, offset: int, part: str) -> Raw:
        """Keep text that could not be read."""
        raw = self.kept[offset, part] = Raw(decode(text), self.line_at(offset), part)
        return raw

    def line_at(self, offset: int) -> int:
        table, index = self._line_table, offset // _LINE_TABLE_STEP
        while len(table) <= index:
            end = len(table) * _LINE_TABLE_STEP
            table.append(table[-1] + self.data[end - _LINE_TABLE_STEP : end].count(b"\n"))
        return table[index] + self.data[index * _LINE_TABLE_STEP : offset].count(b"\n")

    def stated_totals(self) -> tuple[int | None, int | None]:
        """Return how many graphs and nodes the file says it has. analyze_fail's figure is unreliable."""
        if self.cut.marks or truncation.is_failure(self.data[:HEAD_SIZE]):
            return None, None
        text = self._header_text if self.syntax == "ir" else self.data[-truncation.TAIL_SIZE :]
        return truncation.stated_graphs(text), truncation.stated_nodes(self._header_text)

    def release(self) -> None:
        """Give up the file's memory now. Nodes and graphs refer to each other, so it would linger."""
        for graph in self.blocks:
            graph.records.clear()
            graph.nodes.clear()
            graph.by_id, graph.by_name = {}, {}
        self.nodes, self.user_table = [], {}
        self.data = self.cut.data = b""

    @loads("header", "attrs")
    def _load_header(self) -> None:
        self.header = self.blocks[0].outline if self.blocks else Header(self, self.cut.epilogue)
        self.attrs = self.header.header_attrs

    @loads("untyped_header_names")
    def _load_header_names(self) -> None:
        names = re.findall(rb"\n%para\d+(?:_| = )([^:\n]*): <(?:Func|null|unknown|NullAbstract)", self._header_text)
        self.untyped_header_names = {decode(name).removesuffix(" ") for name in names}

    @loads("entry")
    def _load_entry(self) -> None:
        name = self.header.entry
        self.entry = next((graph for graph in self.blocks if name in (None, graph.name)), None)

    @loads("graphs_by_label")
    def _load_labels(self) -> None:
        self.graphs_by_label = {}
        for graph in self.blocks:
            self.graphs_by_label.setdefault(graph.outline.label, []).append(graph)

    @loads("originals")
    def _load_originals(self) -> None:
        self.originals = find_originals(self)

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

    @loads("has_whole_stacks")
    def _load_stack_depth(self) -> None:
        first = re.search(_FRAME + rb".*", self.data)
        if first is None or re.search(rb":\d+(?:~\d+|, \d+~\d+)+/", first[0]):  # From 2.3, all are whole.
            self.has_whole_stacks = first is not None
        else:
            self.has_whole_stacks = re.search(rb"\)[ \t]*" + _FRAME + rb".*" + _FRAME, self.data) is not None

    @loads("failure")
    def _load_failure(self) -> None:
        nodes = [node for graph in self.blocks for node in graph.records] if self.cut.marks else []
        starts = [node.start for node in nodes]
        marks = sorted((number, bisect(starts, offset)) for offset, number in self.cut.marks.items())
        marked = tuple(nodes[index] for _, index in marks if index < len(nodes))
        log = decode(self.data[slice(*self.cut.log)]).strip() if self.cut.log else ""
        self.failure = Failure(log, marked, marks[-1][0] + 1 if marks else 0) if marked or log else None

    @loads("unparsed")
    def _load_unparsed(self) -> None:
        for graph in self.blocks:
            _ = graph.outline
            for node in graph.records:
                node.parse_all()
        Header(self, self.cut.epilogue)
        self.unparsed = [self.kept[key] for key in sorted(self.kept)]


def _is_pasted(cut: Scan) -> bool:
    """Whether nodes come soon. Far into some other file, they are a string that it quotes."""
    if not cut.blocks:
        return False
    before = b"".join(cut.data[start:end] for start, end in cut.blocks[0].preamble)
    return cut.blocks[0].heading is not None or len(re.findall(rb"(?m)^[ \t]*[^\s#:]", before)) <= 20


def _is_canonical(head: bytes, file: str) -> bool:
    mark = re.search(rb"\n# irquery canonical text, version (\d{1,9})", head)
    if mark and int(mark[1]) > CANONICAL_VERSION:
        raise IrqueryError(f"is canonical text of version {int(mark[1])}, which needs a newer irquery", file)
    return mark is not None
