"""Every quick test of a record's bytes that lets us skip parsing it.

A pre-filter may pass a record that does not match, but it must never reject one that does.
tests/test_annotations.py checks this for each spelling that the grammars accept.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import stringzilla

from irquery.model.graph import RECOMPUTED_MARK
from irquery.model.operators import CALL
from irquery.parser import syntax
from irquery.parser.encoding import Buffer, decode
from irquery.parser.scanner import RecordSpan

_RECOMPUTED_COPY = f"{RECOMPUTED_MARK}: ".encode()
"""A recomputed copy prints no frames, and takes those of its original."""


class Prefilter(NamedTuple):
    """What a record must contain. With `words`, its first line must contain one of them."""

    pattern: re.Pattern[bytes]
    words: tuple[bytes, ...] = ()

    def passes(self, data: Buffer, span: RecordSpan) -> bool:
        start, head_end, end = span
        return self.pattern.search(data, start, head_end if self.words else end) is not None

    def passing(self, data: Buffer, blocks: Sequence[Sequence[RecordSpan]]) -> list[tuple[int, RecordSpan]]:
        """Return the records that pass, in order, each with the index of its block."""
        if not self.words:
            search = self.pattern.search
            return [
                (index, span) for index, spans in enumerate(blocks) for span in spans if search(data, span[0], span[2])
            ]
        find = stringzilla.Str(memoryview(data)).find
        found = set()
        for word in (word for word in self.words if find(word) >= 0):
            for index, spans in enumerate(blocks):
                for span in spans:
                    if find(word, span[0], span[1]) >= 0:
                        found.add((index, span))
        return sorted(found)


FOR_GRAPH_NAMES = Prefilter(re.compile(b"@"), (b"@",))
"""Passes the records of IR text that may call a graph, or have one as an operand."""


def _literal(text: str) -> bytes:
    """Return a pattern for the ASCII end of a text. The rest may be in another encoding in the file."""
    ascii_end = re.split(r"[^\x00-\x7f]", text)[-1]
    return re.escape(ascii_end.encode())


def for_text(text: str) -> Prefilter:
    """Pass the records that contain a text, such as an id or the end of a full name."""
    return Prefilter(re.compile(_literal(text)))


def for_operators(names: Sequence[str]) -> Prefilter | None:
    """Pass the records that may call one of these operators. None means that any record may."""
    for name in names:
        # A glob, `call` and `Return` are not spelled out in the record.
        if not (name.isidentifier() and name.isascii()) or name in (CALL, "Return"):
            return None
    return Prefilter(re.compile(b"|".join(map(_literal, names))), tuple(name.encode() for name in names))


def for_locations(places: Iterable[tuple[str, int | None]], data: Buffer) -> Prefilter:
    """Pass the records that may have a frame at a file name and a line. The line None stands for any line.

    This knows no spelling of a location, only that the line number is the next number after the name.
    """
    patterns = []
    for file_name, line in places:
        number = b"" if line is None else rb"[^\d\n]{1,16}%d(?!\d)" % line
        patterns.append(_literal(file_name) + number)
    if stringzilla.find(memoryview(data), _RECOMPUTED_COPY) >= 0:
        patterns.append(_RECOMPUTED_COPY)
    return Prefilter(re.compile(b"|".join(patterns)))


def for_attribute(key: str) -> Prefilter:
    """Pass the records that may have an attribute."""
    return for_text(key.removeprefix("in_"))  # Up to 1.5, `in_strategy` is printed as `strategy`.


FOR_GROUPS = Prefilter(re.compile(b"group"), (b"group",))
"""Passes the records that may communicate."""


def group_attributes(data: Buffer, start: int, end: int) -> tuple[bytes, ...]:
    """Return the text of each attribute of a record that has `rank` or `group` in its name."""
    return tuple(_GROUP_ATTRIBUTE.findall(data, start, end))


_GROUP_ATTRIBUTE = re.compile(rb"(?:rank|group)\w*(?:: |=)(?:\((?:[^()]|\(\d+\))*\)|[^,]*)")


def may_have_attributes_in_call(call: bytes) -> bool:
    """Whether a call may hold a list of attributes, as in a .dat file."""
    return ord("[") in call


def may_have_other_stacks(annotations: bytes) -> bool:
    """Whether the text under a node may list the stacks of fused or forward nodes."""
    return bool(stringzilla.contains(annotations, b" candidate:"))


def may_have_strings(annotations: bytes) -> bool:
    """Whether the types under a node may say that an operand is a string."""
    return bool(stringzilla.contains(annotations, b"<String"))


def is_surely_whole(dialect: str, first_line: bytes) -> bool:
    """Whether the first line of a node ends where such a line should."""
    if dialect == "dat":
        return syntax.DAT_SCOPE in first_line
    return first_line.endswith((b")", b"}")) and first_line.count(b"{") <= first_line.count(b"}")


# ---- Callees

_HAS_OWN_PARENTHESES = re.compile(rb"\$|(?:Tensor|[IUF]\d+|Bool)\(")
_PLAIN_CALLEE = re.compile(rb"  (?:%\d+\([^\n()]*\) = (?!" + _HAS_OWN_PARENTHESES.pattern + rb")|(?=[Rr]))([\w-]+)\(")


_CALL_OF_GRAPH = re.compile(rb"  %\d+\([^\n()]*\) = call @[\w.\x80-\xff]+\(")


_PLAIN_ID = re.compile(rb"  (%\d{1,9})\(\w*\) = \w")


def find_plain_id(data: Buffer, start: int) -> str | None:
    """Return the id of the record at `start` if its first line starts as nearly all do."""
    found = _PLAIN_ID.match(data, start)
    return found[1].decode() if found else None


def is_call_of_graph(data: Buffer, start: int) -> bool:
    """Whether the record at `start` calls a graph that has a plain name."""
    return _CALL_OF_GRAPH.match(data, start) is not None


def is_plain_word(callee: bytes) -> bool:
    """Whether the grammar can only read a callee as one NAME."""
    return re.fullmatch(rb"[A-Za-z][\w-]*", callee) is not None


def find_plain_callee(data: Buffer, start: int) -> bytes | None:
    """Return the callee of the record at `start` if it is one plain word, as nearly all are."""
    found = _PLAIN_CALLEE.match(data, start)
    return found[1] if found else None


def distinct_callees(data: Buffer, spans: Sequence[RecordSpan]) -> dict[object, RecordSpan]:
    """Return one record for each plain callee, and every record whose callee is not plain."""
    match = _PLAIN_CALLEE.match
    return {found[1] if (found := match(data, span[0])) else span: span for span in spans}


def find_callee(call: bytes) -> bytes | None:
    """Return a call up to its operands, unless the callee has parentheses of its own."""
    return None if _HAS_OWN_PARENTHESES.match(call) else call.partition(b"(")[0]


# IR text prints a called parameter by its bare name. These two say which names need a closer look.


def parameter_names_in_heading(heading: bytes) -> set[str]:
    return set(re.findall(r"%para\d*_([^,()]*)", decode(heading)))


def function_parameter_names_in_header(header: bytes) -> set[str]:
    if all(stringzilla.find(header, start) < 0 for start in (b"<Func", b"<null", b"<unknown", b"<NullAbstract")):
        return set()
    names = re.findall(rb"\n%para\d+(?:_| = )([^:\n]*): <(?:Func|null|unknown|NullAbstract)", header)
    return {decode(name).removesuffix(" ") for name in names}
