"""Split a node's record into its parts, as record.lark defines them.

Records that differ only in digits have their parts in the same places. So the grammar is given a template
in which every digit is 0, once, and the places that it finds are applied to each real record.
"""

from __future__ import annotations

import re
from functools import partial
from typing import Any, NamedTuple

from irquery.parser import syntax
from irquery.parser.cache import Memo
from irquery.parser.lark_backend import UNREADABLE
from irquery.parser.scanner import annotation_spans
from irquery.parser.transformers.record import (
    NOWHERE,
    RECORD,
    DebugName,
    FrameLine,
    NodeLine,
    SavedTrace,
    ScopeLine,
    StackHeading,
    TypeLine,
)

_MOST_FALSE_GROUPS = 20


class Annotations(NamedTuple):
    """Where the parts of the text under a node lie."""

    type_lines: tuple[slice, ...]
    strategy: slice
    scope: ScopeLine | None
    locations: slice
    """From the first to the last line that has a frame, a heading of a stack, or a debug name."""
    unknown_lines: tuple[slice, ...]
    shows_whole_stacks: bool
    """Whether the frames prove that the file prints more than the innermost frame of each node."""
    saved_trace: slice


def find_node_line(dialect: str, text: bytes) -> tuple[NodeLine, slice]:
    """Return where the parts of a node's first line lie, and where its attribute groups do."""
    return _NODE_LINES[dialect][text]


def find_annotations(dialect: str, text: bytes) -> Annotations:
    return _ANNOTATIONS[dialect][text]


def _parse(start: str, text: bytes) -> Any:
    return RECORD.find(start, text.decode("latin-1"))  # One character for each byte, so that offsets agree.


def _node_line(dialect: str, text: bytes) -> tuple[NodeLine, slice]:
    line = _parse(f"{dialect}_node", text.rstrip())
    if line is UNREADABLE:
        return NodeLine(NOWHERE, NOWHERE, slice(0, len(text))), NOWHERE
    if dialect == "dat":
        return line, NOWHERE
    end = line.call.start + _call_length(text[line.call])
    return line._replace(call=slice(line.call.start, end)), slice(end, line.call.stop)


def _call_length(text: bytes) -> int:
    """Return where a call ends and its attribute groups start."""
    if text.endswith(b")"):
        return len(text)
    ends = [found.end() for found in re.finditer(syntax.FIRST_GROUP, text)][:_MOST_FALSE_GROUPS]
    if not ends:
        return len(text)
    if b'"' not in text[: ends[0]]:
        return ends[0]
    # A string among the operands may hold text that looks like the start of a group.
    return next((end for end in ends if syntax.is_balanced(text[:end])), ends[0])


def _moved(span: slice, offset: int) -> slice:
    return slice(span.start + offset, span.stop + offset)


def _annotations(dialect: str, text: bytes) -> Annotations:
    type_lines: list[slice] = []
    strategy, scope, saved_trace = NOWHERE, None, NOWHERE
    locations: list[slice] = []
    unknown_lines: list[slice] = []
    own_frames, has_heading, has_end_line = 0, False, False
    for start, end in annotation_spans(text):
        line = _LINES[text[start:end]]
        if type(line) is ScopeLine and line.as_type_line and not type_lines:
            line = line.as_type_line
        if type(line) is TypeLine:
            type_lines.append(_moved(line.types, start))
            if line.strategy != NOWHERE:
                strategy = _moved(line.strategy, start)
        elif type(line) is ScopeLine:
            if scope is None or not scope.is_full_name:  # A full name says more than a scope.
                scope = line._replace(name=_moved(line.name, start))
        elif type(line) is SavedTrace:
            saved_trace = _moved(line.json, start)
        elif line is UNREADABLE or (type(line) is DebugName and dialect != "dat"):
            unknown_lines.append(slice(start, end))
        elif type(line) in (FrameLine, StackHeading, DebugName):
            locations.append(slice(start, end))
            has_heading = has_heading or type(line) is StackHeading
            if type(line) is FrameLine:
                has_end_line = has_end_line or line.frame.end_line is not None
                if not has_heading:
                    own_frames += 1
    extent = slice(locations[0].start, locations[-1].stop) if locations else NOWHERE
    shows_whole_stacks = own_frames > 1 or has_end_line  # End lines came with 2.3, whose stacks are all whole.
    return Annotations(
        tuple(type_lines), strategy, scope, extent, tuple(unknown_lines), shows_whole_stacks, saved_trace
    )


_LINES = Memo(partial(_parse, "annotation"))
_NODE_LINES = {dialect: Memo(partial(_node_line, dialect)) for dialect in ("ir", "dat")}
_ANNOTATIONS = {dialect: Memo(partial(_annotations, dialect)) for dialect in ("ir", "dat")}
