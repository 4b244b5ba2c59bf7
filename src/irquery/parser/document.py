"""The bytes of one file, their spans, and the text in them that could not be read."""

from __future__ import annotations

import mmap
import re

import stringzilla

from irquery.errors import IrqueryError, NotAGraphError
from irquery.model.values import Raw
from irquery.parser import cache, syntax, truncation
from irquery.parser.detect import is_bare_opening, refuse_foreign, starts_as_graph
from irquery.parser.encoding import HEAD_SIZE, Buffer, decode
from irquery.parser.scanner import Scan
from irquery.switches import uses_shortcuts

CANONICAL_VERSION = 2
"""The newest version of irquery's own IR text."""

_LINE_TABLE_STEP = 1 << 13
_MOST_LINES_BEFORE_PASTED_NODES = 20


class Document:
    def __init__(self, data: Buffer, file: str) -> None:
        self.file = file
        self.data = data
        head = data[:HEAD_SIZE]
        if not head.strip() and not data[:].strip():
            raise IrqueryError("is empty", file)
        refuse_foreign(head, file)
        self.uses_shortcuts = uses_shortcuts()
        self.parse = cache.WITH_TEMPLATES if self.uses_shortcuts else cache.AS_PRINTED
        self.scan = scan = Scan(data, self.uses_shortcuts)
        if not starts_as_graph(head) and not is_bare_opening(head) and not _is_pasted(scan):
            raise NotAGraphError("holds no MindSpore graph: it has no IR header, subgraph or node", file)
        if scan.blocks:
            self.dialect, header_spans = scan.blocks[0].dialect, scan.blocks[0].preamble
        else:
            self.dialect, header_spans = "dat" if b"[No." in head else "ir", scan.epilogue
        self.header_text = data[header_spans[0][0] : header_spans[-1][1]] if header_spans else b""
        self.has_old_header = head.lstrip().startswith(syntax.OLD_HEADER)
        self.is_canonical = _is_canonical(head, file)
        self.unparsed: dict[tuple[int, str], Raw] = {}
        """The raw text that parsing has met so far, by its offset and part."""
        self._line_table = {0: 1}
        for start, end in scan.strays:
            self.record_unparsed(data[start:end].strip(), start, "node")

    def record_unparsed(self, text: bytes, offset: int, part: str) -> Raw:
        return self.unparsed.setdefault((offset, part), Raw(decode(text), self.line_at(offset), part))

    def line_at(self, offset: int) -> int:
        table, index = self._line_table, offset // _LINE_TABLE_STEP
        for step in range(len(table), index + 1):
            end = step * _LINE_TABLE_STEP
            table[step] = table[step - 1] + _count_lines(self.data[end - _LINE_TABLE_STEP : end])
        return table[index] + _count_lines(self.data[index * _LINE_TABLE_STEP : offset])

    def contains(self, marker: bytes) -> bool:
        """Whether one of the patterns of `syntax` is anywhere in the file."""
        return re.search(marker, self.data) is not None

    def stated_totals(self) -> tuple[int | None, int | None]:
        """Return how many graphs and nodes the file says it has. The figure in analyze_fail is unreliable."""
        if self.scan.arrows or truncation.is_failure(self.data[:HEAD_SIZE]):
            return None, None
        text = self.header_text if self.dialect == "ir" else self.data[-truncation.TAIL_SIZE :]
        return truncation.stated_graphs(text), truncation.stated_nodes(self.header_text)

    def forget_pages(self) -> None:
        """Give the memory of a mapped file back. What is needed later is read again."""
        if isinstance(self.data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self.data.madvise(mmap.MADV_DONTNEED)

    def release(self) -> None:
        self.data = self.scan.data = b""


def _count_lines(text: bytes) -> int:
    return int(stringzilla.count(text, b"\n"))


def _is_pasted(scan: Scan) -> bool:
    """Whether nodes come early. Far into some other file, they are only a string that it quotes."""
    if not scan.blocks:
        return False
    if scan.blocks[0].heading is not None:
        return True
    before = b"".join(scan.data[start:end] for start, end in scan.blocks[0].preamble)
    return len(re.findall(rb"(?m)^[ \t]*[^\s#:]", before)) <= _MOST_LINES_BEFORE_PASTED_NODES


def _is_canonical(head: bytes, file: str) -> bool:
    mark = re.search(syntax.CANONICAL_MARK, head)
    if mark and int(mark[1]) > CANONICAL_VERSION:
        raise IrqueryError(f"is canonical text of version {int(mark[1])}, which needs a newer irquery", file)
    return mark is not None
