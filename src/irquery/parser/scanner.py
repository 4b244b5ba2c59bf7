"""Find the spans of a file's blocks and node records. Nothing is interpreted here.

There are three ways to the same spans, from fastest to slowest. Runs of plain records are found by searching
and counting. One regular expression finds a regular record whole. The others (strings with line breaks,
tensors, pasted text) are scanned line by line.
"""

from __future__ import annotations

import re
from functools import cache

import stringzilla

from irquery.parser import syntax
from irquery.parser.encoding import Buffer
from irquery.parser.syntax import is_balanced

RecordSpan = tuple[int, int, int]
"""The start of a node, the end of its first line (the call and its attributes), and its end."""
Span = tuple[int, int]

_NEWLINE = ord("\n")
_PERCENT = ord("%")
_MOST_FALSE_ENDS = 100
_PLAIN_RUN_SIZE = 1 << 18  # It is read several times, so it should fit into the processor's cache.
_NEXT_LANDMARK = b"\n" + syntax.NO_LANDMARK + syntax.LANDMARK
_ANNOTATION_START = syntax.TYPE_LINE + b"|" + syntax.COMMENT_LINE


@cache
def _compiled(pattern: bytes) -> re.Pattern[bytes]:
    """Compile a marker when it is first needed. Most files need only a few."""
    return re.compile(pattern, re.MULTILINE)


class Block:
    """A graph: the text before its heading, the heading, and its records. Pasted nodes have no heading."""

    __slots__ = ("dialect", "heading", "is_closed", "preamble", "records")

    def __init__(self, dialect: str, preamble: list[Span], heading: Span | None) -> None:
        self.dialect = dialect
        """`ir` or `dat`."""
        self.preamble = preamble
        self.heading = heading
        self.records: list[RecordSpan] = []
        self.is_closed = heading is None


class Scan:
    """The spans of a file. Every byte outside order lists, symbol tables and blank lines is in some span."""

    def __init__(self, data: Buffer, uses_shortcuts: bool = True) -> None:
        self.data = data
        self._uses_shortcuts = uses_shortcuts
        self.blocks: list[Block] = []
        self.epilogue: list[Span] = []
        self.strays: list[Span] = []
        """Lines inside a block that belong to no record."""
        self.suspects: list[int] = []
        """The starts of records that took in lines which look like nodes."""
        self.arrows: dict[int, int] = {}
        """For each arrow of an analyze_fail file, its number by its offset."""
        self.log: Span | None = None
        self._text = stringzilla.Str(memoryview(data))  # StringZilla takes no mapped file as it is.
        self._not_plain_until = 0
        position = 0
        while position < len(data):
            position = self._outside(position)
            if uses_shortcuts and len(self.blocks) > 1:  # A stage before inlining has thousands.
                position = self._take_plain_blocks(position)
        del self._text

    def _at(self, pattern: bytes, position: int) -> re.Match[bytes] | None:
        return _compiled(pattern).match(self.data, position)

    def _after(self, pattern: bytes, position: int) -> int:
        found = _compiled(pattern).search(self.data, position)
        return found.end() if found else len(self.data)

    def _next_line(self, position: int) -> int:
        return self.data.find(b"\n", position) + 1 or len(self.data)

    def _outside(self, start: int) -> int:
        """Take the text up to the next landmark, and the landmark."""
        found = self._at(syntax.LANDMARK, start) or _compiled(_NEXT_LANDMARK).search(self.data, start)
        if found is None:
            self.epilogue.append((start, len(self.data)))
            return len(self.data)
        position = found.start() + (self.data[found.start()] == _NEWLINE)
        if position > start:
            self.epilogue.append((start, position))
        kind = found.lastgroup or ""
        if kind in ("order", "symbols"):
            # A list can be long, and ends at a blank line or a heading: jump there.
            blank = self._text.find(b"\n\n", position)
            heading_at = self._text.find(b"\nsubgraph ", position, max(blank, position))
            is_plain = blank >= 0 and heading_at < 0 and self.data[position : position + 3] == b"# O"
            return self._after(syntax.END_OF_LIST, blank if is_plain else position)
        if kind == "log":
            first = self._next_line(self._next_line(position))
            self.log = (first, self._after(syntax.END_OF_LOG, position))
            return max(first, self.log[1])
        if kind == "arrow":
            self._take_arrow(position)
            return self._next_line(position)
        heading = None
        if kind in ("ir", "dat"):
            last = self._after(syntax.END_OF_DAT_HEADING, position) if kind == "dat" else position
            heading = (position, self._next_line(last))
        block = Block(kind.removeprefix("loose_"), self.epilogue, heading)
        self.blocks.append(block)
        self.epilogue = []
        return self._inside(block, heading[1] if heading else position)

    def _take_plain_blocks(self, position: int) -> int:
        """Take the blocks that follow, as long as only the usual lines stand before them."""
        match = _compiled(syntax.PLAIN_GAP).match
        while not self.epilogue and (found := match(self.data, position)):
            block = Block("ir", [found.span(1)], found.span(2))
            self.blocks.append(block)
            position = self._inside(block, found.end())
        return position

    def _take_arrow(self, position: int) -> bool:
        if found := self._at(syntax.FAILURE_ARROW, position):
            self.arrows[position] = int(found[1])
        return found is not None

    def _inside(self, block: Block, position: int) -> int:
        """Take records up to the end of the block."""
        data = self.data
        while position < len(data):
            if data[position : position + 2] == b"}\n":
                block.is_closed = True
                return position + 2
            if self._uses_shortcuts and block.dialect == "ir" and (records := self._plain_run(position)):
                block.records += records
                position = records[-1][2]
                continue
            if self._uses_shortcuts and (found := syntax.REGULAR_RECORD[block.dialect].match(data, position)):
                end = found.end()
                block.records.append((position, found.start(1), end))
                position = end
                continue
            end = self._next_line(position)
            line = data[position:end].strip()
            if line == b"}":
                block.is_closed = True
                return end
            if line.startswith(syntax.BLOCK_STARTS):
                return position
            if self._at(syntax.NODE[block.dialect], position):
                head_end = self._head_end(block.dialect, position)
                end = self._tail_end(block, head_end)
                block.records.append((position, head_end - (data[head_end - 1] == _NEWLINE), end))
            elif block.heading and self._at(syntax.CONSTANT, position) and b") = " not in line:
                end = self._constant_end(block, position)
            elif line.replace("…".encode(), b"").strip(b".-") and not self._take_arrow(position):
                self.strays.append((position, end))
            position = end
        return position

    def _plain_run(self, start: int) -> list[RecordSpan]:
        """Find records without reading the lines under them. Then count the lines, to see that all are known."""
        records = self._plain_records(start) if start > self._not_plain_until else []
        if not records:
            return []
        count, end = self._text.count, records[-1][2]
        other_lines = count(b"\n", start, end) - len(records) - count(syntax.PLAIN_COMMENT, start, end)
        # Each record was seen to have one type line, so these need a count only if there are more lines.
        if other_lines != len(records) and other_lines != count(syntax.PLAIN_TYPE_LINE, start, end):
            self._not_plain_until = end
            return []
        return records

    def _plain_records(self, start: int) -> list[RecordSpan]:
        """Return the next records that start plainly, and that a plain start or the block's end follows."""
        data, find, rfind, match = self.data, self._text.find, self._text.rfind, syntax.PLAIN_START.match
        first, first_size = syntax.PLAIN_FIRST_NODE, len(syntax.PLAIN_FIRST_NODE)
        limit = start + _PLAIN_RUN_SIZE
        records: list[RecordSpan] = []
        found = match(data, start, limit)
        while found and data[start + 2] == _PERCENT:
            head_end = found.start(1)
            # One byte is found fastest, and the next `%` is nearly always in the first line of the next record.
            mark = find(b"%", head_end, limit)
            end = rfind(b"\n", head_end, mark) + 1 if mark > 0 else limit
            found = match(data, end, limit)
            if not found or data[end : end + first_size] == first:  # It is in source text, or in the next graph.
                end = find(syntax.NEXT_PLAIN_START, head_end, limit) + 1
                end = find(syntax.PLAIN_RETURN, head_end, end or limit) + 1 or end
                found = match(data, end, limit) if end else None
            if found:
                records.append((start, head_end, end))
            start = end
        if found and (end := find(syntax.PLAIN_END_OF_BLOCK, found.start(1), limit) + 1):
            records.append((start, found.start(1), end))
        return records

    def _constant_end(self, block: Block, start: int) -> int:
        end = self._head_end(block.dialect, start)
        is_old_back_end = self._at(syntax.OLD_BACK_END_HEADER, 0)
        if not is_old_back_end or (self._at(syntax.TYPE_LINE, end) and b"%" in self.data[start:end]):  # A damaged node.
            self.strays.append((start, end))
        return self._tail_end(block, end)

    def _is_boundary(self, dialect: str, position: int) -> bool:
        """Whether a record cannot go on at this line, unless it is inside a string."""
        pattern = b"|".join([syntax.NODE[dialect], syntax.END_OF_BLOCK_OR_GAP, syntax.CONSTANT])
        return position >= len(self.data) or self._at(pattern, position) is not None

    def _head_end(self, dialect: str, start: int) -> int:
        """Find the line at which a call ends: the next one has its types, or the brackets close."""
        data = self.data
        line, end = start, self._next_line(start)
        false_ends: list[int] = []
        while not self._ends_call(dialect, line, end):
            if self._is_boundary(dialect, end) or self._at(rb"[ \t]*#", end):
                if is_balanced(data[start:end]):
                    break
                false_ends.append(end)
                if end >= len(data) or len(false_ends) > _MOST_FALSE_ENDS or self._at(b" *" + syntax.DAT_SCOPE, end):
                    return false_ends[0]
            elif line == start and self._at(syntax.ANNOTATION_INDENT, end) and is_balanced(data[start:end]):
                break
            line, end = end, self._next_line(end)
        if any(self._at(syntax.NODE[dialect], false_end) for false_end in false_ends):
            self.suspects.append(start)
        return end

    def _ends_call(self, dialect: str, line: int, end: int) -> bool:
        if dialect == "dat":
            return syntax.DAT_SCOPE in self.data[line:end]
        return self._at(syntax.TYPE_LINE, end) is not None

    def _tail_end(self, block: Block, start: int) -> int:
        """Take the lines under a call."""
        position = start
        while position < len(self.data):
            if self._at(syntax.BREAKABLE_LINE, position):
                position = self._broken_line_end(block.dialect, position)
            elif self._at(syntax.COMMENT_LINE + b"|" + syntax.OMISSION, position) or self._is_unknown_annotation(
                block.dialect, position, is_first=position == start
            ):
                position = self._next_line(position)
            else:
                break
        return position

    def _is_unknown_annotation(self, dialect: str, position: int, is_first: bool) -> bool:
        """Whether a line of no known kind stands among a node's annotations, and is not a damaged node."""
        if self._is_boundary(dialect, position) or self._at(syntax.LOOKS_LIKE_CALL, position):
            return False
        if self._has_types(position) and not is_first:
            return False
        if self._at(syntax.ANNOTATION_INDENT, position):
            return True
        return self._at(syntax.ANNOTATION_INDENT + b"#", self._next_line(position)) is not None

    def _broken_line_end(self, dialect: str, start: int) -> int:
        """Take a line in parentheses, which may go on over several lines."""
        line, end = start, self._next_line(start)
        first_end = end
        while not self._at(_ANNOTATION_START, end):
            closes = self.data[line:end].rstrip().endswith(b")")
            if closes and (self._is_boundary(dialect, end) or is_balanced(self.data[start:first_end])):
                return end
            if end >= len(self.data) or (self._at(syntax.NODE[dialect], end) and self._has_types(end)):
                return first_end
            line, end = end, self._next_line(end)
        return end

    def _has_types(self, position: int) -> bool:
        return self._at(syntax.TYPE_LINE, self._next_line(position)) is not None


def annotation_spans(text: bytes) -> list[Span]:
    """Return the span of each annotation in the text under a node, without the space around it."""
    spans: list[Span] = []
    first_line, first_indent = b"", 0
    for found in re.finditer(rb"(?m)^([ \t]*)(\S(?:.*\S)?)", text):
        indent, line = len(found[1]), found[2]
        is_indented_block = first_line.endswith(b":") and indent > first_indent
        if spans and (is_indented_block or _continues_broken_line(first_line, found[0])):
            spans[-1] = (spans[-1][0], found.end())
        else:
            spans.append(found.span(2))
            first_line, first_indent = line, indent
    return spans


def _continues_broken_line(first_line: bytes, line: bytes) -> bool:
    if _compiled(_ANNOTATION_START).match(line) or not _compiled(syntax.BREAKABLE_LINE).match(first_line):
        return False
    return not (first_line.endswith(b")") and is_balanced(first_line))
