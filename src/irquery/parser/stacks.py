"""Turn the location lines under a node into call stacks, outermost frame first."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from irquery.model.locations import Frame, Stack, Stacks
from irquery.parser import cache
from irquery.parser.lark_backend import UNREADABLE
from irquery.parser.scanner import annotation_spans
from irquery.parser.transformers.record import DebugName, FrameLine, StackHeading

_INDENT = b" " * 6


class Locations(NamedTuple):
    stacks: Stacks
    debug_name: str
    """A .dat file prints the node's name after its location."""
    unreadable: tuple[bytes, ...]


def _read(is_old: bool, has_whole_stacks: bool, text: bytes) -> Locations:
    """`is_old` means that the release is known to be 1.x, which prints the innermost frame first."""
    own: list[Frame] = []
    candidates: dict[str, list[list[Frame]]] = {"fused": [], "forward": []}
    stack, section = own, None
    debug_name, unreadable, has_dashes = "", [], False
    text = _INDENT + text  # The first line was cut without its indent.
    for start, end in annotation_spans(text):
        line = cache.annotation_lines[text[start:end]]
        if type(line) is FrameLine:
            has_dashes = has_dashes or line.opens_stack
            is_old = is_old or line.is_old or has_dashes
            # A file that keeps one frame for each node lists one plain frame for each candidate.
            stands_alone = is_old and not has_dashes and not has_whole_stacks
            if section is not None and stack and (line.opens_stack or stands_alone):
                stack = []
                section.append(stack)
            stack.append(line.frame)
            debug_name = debug_name or line.debug_name
        elif type(line) is StackHeading:
            stack, section = [], candidates[line.kind]
            section.append(stack)
        elif type(line) is DebugName:
            debug_name = debug_name or line.name
        elif line is UNREADABLE:
            unreadable.append(text[start:end])

    def outermost_first(frames: list[Frame]) -> Stack:
        return tuple(reversed(frames)) if is_old else tuple(frames)

    fused = tuple(map(outermost_first, candidates["fused"]))
    forward = tuple(map(outermost_first, candidates["forward"]))
    return Locations(Stacks(outermost_first(own), fused, forward), debug_name, tuple(unreadable))


_MEMOS = {
    (is_old, is_whole): cache.Memo(partial(_read, is_old, is_whole))
    for is_old in (False, True)
    for is_whole in (False, True)
}


def read_locations(text: bytes, is_old: bool, has_whole_stacks: bool) -> Locations:
    return _MEMOS[is_old, has_whole_stacks][text]
