"""Cut a file into blocks and node records, as offsets. Nothing is interpreted here.

Most records are one line, a type line and comments, and one regular expression takes them whole.
The rest (strings with line breaks, tensors, pasted text) are taken a line at a time.
"""

from __future__ import annotations

import re

import stringzilla

from irquery.parser.encoding import Buffer

Record = tuple[int, int, int]
"""The start of a node, the end of its head (the call and its attributes), and its end."""
Span = tuple[int, int]

_IR_NODE = rb"(?:%\d+\([^\n]*?\) = |[Rr]eturn\()"
_DAT_NODE = rb"(?:%\d+ [:=] |Primitive(?:Py)?::[Rr]eturn\b)"
_REGULAR = {
    "ir": re.compile(
        rb"  (?:%\d+\(|[Rr]eturn\().*(\n)      : \(.*\)\n(?:      (?:[# ].*|: .*\))\n)*(?=  %\d+\(|  [Rr]eturn\(|\}\n)"
    ),
    "dat": re.compile(
        rb"    (?:%\d+ [:=] |Primitive).* #scope: .*(\n)(?:(?:      #|#(?![- ])).*\n)*(?=    %\d+ [:=] |    Prim|\}\n)"
    ),
}
_NODE = {"ir": rb"[ \t]*" + _IR_NODE, "dat": rb"[ \t]*" + _DAT_NODE}
_LANDMARK = rb"(?:%s)" % b"|".join(
    [
        rb"(?P<order># [Oo]rder:)|(?P<symbols>symbol engine details:)|(?P<mark>#-+> \d)",
        rb"(?P<log># The following shows the last analyze fail)",
        rb"[ \t]*(?:(?P<ir>subgraph @)|(?P<dat>funcgraph fg_)|(?P<loose_ir>" + _IR_NODE + rb")",
        rb"(?P<loose_dat>(?=" + _DAT_NODE + rb").*(?:\w::\w| #scope:|    #\()))",
    ]
)
_END_OF_LIST = rb"\n(?=subgraph [@afis]|indirect: |switch_\w*input: |symbol engine d|funcgraph |#(?! +\d+: ))"
_TYPE_LINE = rb"(?: ?\{[^\n]*\})?[ \t]*: \("
_MARK = rb"#-+> (\d{1,9})\s*$"
# Back-end files of 1.3 list constants among the nodes:  [ValueNode]31(Tensor(...))
_CONSTANT = rb"  (?:\[ValueNode\]\d+|[^\s%(=]+)\("
_QUOTED = rb'(?s)(?:(?<=[(\[{=])|(?<=[,:] ))".*?(?:("(?=, |[)\]}]))|\Z)'
_MOST_FALSE_ENDS = 100


class Block:
    """A graph: the text before its heading, the heading, and its records. Pasted nodes have no heading."""

    __slots__ = ("heading", "is_closed", "preamble", "records", "syntax")

    def __init__(self, syntax: str, preamble: list[Span], heading: Span | None) -> None:
        self.syntax = syntax
        self.preamble = preamble
        self.heading = heading
        self.records: list[Record] = []
        self.is_closed = heading is None


def is_balanced(text: bytes) -> bool:
    """Whether all that opens in the text closes, leaving aside what stands in quotes."""
    bare = re.sub(_QUOTED, lambda found: b"" if found[1] else b"(" * len(text), text)
    return bare.count(b"(") <= bare.count(b")") and bare.count(b"{") <= bare.count(b"}")


class Scan:
    """A file, cut. Every byte outside order lists, symbol tables and blank lines is in some span."""

    def __init__(self, data: Buffer) -> None:
        self.data = data
        self.blocks: list[Block] = []
        self.epilogue: list[Span] = []
        self.strays: list[Span] = []
        """Lines inside a block that belong to no record."""
        self.suspects: list[int] = []
        """The starts of records that took in lines which look like nodes."""
        self.marks: dict[int, int] = {}
        """For each arrow of an analyze_fail file, its number by its offset."""
        self.log: Span | None = None
        position = 0
        while position < len(data):
            position = self._outside(position)

    def _at(self, pattern: bytes, position: int) -> re.Match[bytes] | None:
        return re.compile(pattern, re.MULTILINE).match(self.data, position)

    def _after(self, pattern: bytes, position: int) -> int:
        found = re.compile(pattern).search(self.data, position)
        return found.end() if found else len(self.data)

    def _next_line(self, position: int) -> int:
        return self.data.find(b"\n", position) + 1 or len(self.data)

    def _outside(self, start: int) -> int:
        """Take the text up to the next landmark, and the landmark."""
        found = self._at(_LANDMARK, start) or re.compile(b"\n" + _LANDMARK).search(self.data, start)
        if found is None:
            self.epilogue.append((start, len(self.data)))
            return len(self.data)
        position = found.start() + (self.data[found.start()] == 10)
        if position > start:
            self.epilogue.append((start, position))
        kind = found.lastgroup or ""
        if kind in ("order", "symbols"):
            # A list can be long, and ends at a blank line or a heading: leap to there.
            view = memoryview(self.data)  # StringZilla takes no mapped file as it is.
            blank = stringzilla.find(view, b"\n\n", position)
            heading_at = stringzilla.find(view, b"\nsubgraph ", position, max(blank, position))
            is_plain = blank >= 0 and heading_at < 0 and self.data[position : position + 3] == b"# O"
            return self._after(_END_OF_LIST, blank if is_plain else position)
        if kind == "log":
            first = self._next_line(self._next_line(position))
            self.log = (first, self._after(rb"\n(?=# ={20,}\s+# The following shows the IR)", position))
            return max(first, self.log[1])
        if kind == "mark":
            self._mark(position)
            return self._next_line(position)
        heading = None
        if kind in ("ir", "dat"):
            last = self._after(rb"\n[ \t]*\) \{", position) if kind == "dat" else position
            heading = (position, self._next_line(last))
        block = Block(kind.removeprefix("loose_"), self.epilogue, heading)
        self.blocks.append(block)
        self.epilogue = []
        return self._inside(block, heading[1] if heading else position)

    def _mark(self, position: int) -> bool:
        if found := self._at(_MARK, position):
            self.marks[position] = int(found[1])
        return found is not None

    def _inside(self, block: Block, position: int) -> int:
        """Take records up to the end of the block."""
        data, regular, add = self.data, _REGULAR[block.syntax].match, block.records.append
        while position < len(data):
            while found := regular(data, position):
                end = found.end()
                add((position, found.start(1), end))
                position = end
            end = self._next_line(position)
            line = data[position:end].strip()
            if line == b"}":
                block.is_closed = True
                return end
            if line.startswith((b"subgraph @", b"subgraph attr:", b"funcgraph fg_")):
                return position
            if self._at(_NODE[block.syntax], position):
                head_end = self._head_end(block.syntax, position)
                end = self._tail_end(block, head_end)
                add((position, head_end - (data[head_end - 1] == 10), end))
            elif block.heading and self._at(_CONSTANT, position) and b") = " not in line:
                end = self._constant_end(block, position)
            elif line.replace("…".encode(), b"").strip(b".-") and not self._mark(position):
                self.strays.append((position, end))
            position = end
        return position

    def _constant_end(self, block: Block, start: int) -> int:
        end = self._head_end(block.syntax, start)
        is_old_back_end = self._at(rb"#IR entry +: @kernel_graph", 0)
        if not is_old_back_end or (self._at(_TYPE_LINE, end) and b"%" in self.data[start:end]):  # A damaged node.
            self.strays.append((start, end))
        return self._tail_end(block, end)

    def _is_boundary(self, syntax: str, position: int) -> bool:
        closing = rb"|[ \t]*(?:\}|\.*|-*)[ \t]*$|#-+> |" + _CONSTANT
        return position >= len(self.data) or self._at(_NODE[syntax] + closing, position) is not None

    def _head_end(self, syntax: str, start: int) -> int:
        """Find the line at which a call ends: the next has its types, or the brackets close."""
        data = self.data
        line, end = start, self._next_line(start)
        false_ends: list[int] = []
        while True:
            if b" #scope:" in data[line:end] if syntax == "dat" else self._at(_TYPE_LINE, end):
                break
            if self._is_boundary(syntax, end) or self._at(rb"[ \t]*#", end):
                if is_balanced(data[start:end]):
                    break
                false_ends.append(end)
                if end >= len(data) or len(false_ends) > _MOST_FALSE_ENDS or self._at(rb" +#scope: ", end):
                    return false_ends[0]
            line, end = end, self._next_line(end)
        if any(self._at(_NODE[syntax], false_end) for false_end in false_ends):
            self.suspects.append(start)
        return end

    def _tail_end(self, block: Block, position: int) -> int:
        """Take the type lines and comments under a call."""
        comment = rb"[ \t]*(?:#(?!-+> | [Oo]rder:| \[No\.)|\[shadow\])"
        wraps = _TYPE_LINE + rb"|[ \t]*# ?(?:[Ss]cope|[Ff]ullname.with.scope): \("
        while position < len(self.data):
            if self._at(wraps, position):
                position = self._wrapped_end(block.syntax, position, comment)
            elif self._at(comment + rb"|[ \t]+\.{3,}$", position):
                position = self._next_line(position)
            else:
                break
        return position

    def _wrapped_end(self, syntax: str, start: int, comment: bytes) -> int:
        """Take a line in parentheses. Tensors in `sequence_nodes`, and summary tags, break it."""
        line, end = start, self._next_line(start)
        first_end = end
        while not self._at(_TYPE_LINE + b"|" + comment, end):
            closes = self.data[line:end].rstrip().endswith(b")")
            if closes and (self._is_boundary(syntax, end) or is_balanced(self.data[start:first_end])):
                return end
            if end >= len(self.data) or (self._at(_NODE[syntax], end) and self._has_types(end)):
                return first_end
            line, end = end, self._next_line(end)
        return end

    def _has_types(self, position: int) -> bool:
        return self._at(_TYPE_LINE, self._next_line(position)) is not None
