"""Read the source lines that a user names, and warn where a node's line may be wrong or missing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from irquery.diagnostics import listing, plural
from irquery.errors import IrqueryError
from irquery.files.stage_names import TYPE_INFERENCE
from irquery.gaps import Gap, Note, Notify, Remark, Unsure, as_warning
from irquery.model.graph import Module, Node
from irquery.model.locations import Frame, is_simple_statement, own_code, user_frames, without_home
from irquery.model.traces import Doubt

_LONGEST_STATEMENT = 20
_LAST_LINE = 999_999_999
_NO_CALL_TREE = Note(
    "note",
    "nodes that share a stack may have the line of another call, and are marked unsure; "
    f"the file *_{TYPE_INFERENCE}_*.ir of the same compile, in the same folder, would settle it",
)
_NO_FRAME = Note(
    "note",
    "MindSpore prints no line for some calls, such as x.sum(axis=1) or those in a MultitypeFuncGraph; "
    "the stacks of their nodes lack it, and are marked unsure",
)


def _indent(frame: Frame) -> int:
    text = frame.text or ""
    return len(text) - len(text.lstrip())


class LineRange(NamedTuple):
    path: str
    """With forward slashes."""
    first: int
    last: int

    def is_file(self, path: str) -> bool:
        """Whether `path` ends with this range's path. Only whole path components match."""
        path = path.replace("\\", "/")
        if path.startswith("~") and path == without_home(self.path):  # It is in a saved graph.
            return True
        return path == self.path or path.endswith("/" + self.path)

    def starts(self, frame: Frame) -> bool:
        """Whether the frame starts on a line of this range."""
        return self.first <= frame.line <= self.last and self.is_file(frame.path)

    def continues(self, frame: Frame, others: Callable[[], Iterable[Frame]]) -> bool:
        """Whether this range starts on a later line of a frame's statement. `others` gives all frames of the dump.

        Many frames mark only the name that is called. An open bracket then reaches to the next statement.
        """
        if not (frame.line < self.first and self.is_file(frame.path) and is_simple_statement(frame)):
            return False
        if self.first <= (frame.end_line or 0):
            return True
        text = frame.text or ""
        if sum(map(text.count, "([{")) <= sum(map(text.count, ")]}")) or self.first > frame.line + _LONGEST_STATEMENT:
            return False
        later = [each for each in others() if each.path == frame.path and frame.line < each.line <= self.first]
        return all(_indent(each) > _indent(frame) for each in later)

    def later_line_advice(self, start: int) -> str:
        return f"line {self.first} is inside a statement that starts on line {start}; try {self.path}:{start}"

    def lies_in(self, frame: Frame) -> bool:
        return frame.line <= self.first and self.last <= (frame.end_line or 0) and self.is_file(frame.path)

    def __str__(self) -> str:
        return f"{self.path}:{self.first}" + (f"-{self.last}" if self.last != self.first else "")


def find_line_range(text: str) -> LineRange | None:
    """Read `net.py:46`, `models/net.py:40-60` or `net.py(46)`. The column of `net.py:46:12` is left out."""
    found = re.fullmatch(r"(.+?)(?::(\d{1,9})(?:-(\d{1,9})|:\d+)?|\((\d{1,9})\))", text.strip())
    if found is None:
        return None
    path, first, last, in_parentheses = found.groups()
    first = first or in_parentheses
    return LineRange(path.replace("\\", "/").removeprefix("./"), int(first), int(last or first))


def parse_line_range(text: str) -> LineRange:
    """Read what `find_line_range` reads, or the name of a file, which stands for all its lines."""
    place = find_line_range(text)
    if re.fullmatch(r"(?:[A-Za-z]:)?[^:*?]+\.[A-Za-z]+", text.strip()):
        place = find_line_range(f"{text.strip()}:0-{_LAST_LINE}")
    if place is None or place.last < place.first:
        raise IrqueryError(f"bad location {text!r}: write FILE, FILE:LINE or FILE:FIRST-LAST, as in net.py:46")
    return place


def frames_of(module: Module) -> set[Frame]:
    stacks = {id(stack): stack for node in module.nodes for stack in node.true_stacks}
    return {frame for stack in stacks.values() for frame in stack}


def is_shown_line_unsure(node: Node) -> bool:
    """A doubt about a frame inside an installed package does not touch the line of the user's that calls it."""
    module = node.graph.module
    trace = module.tracer.trace(node)
    if trace.alternatives:
        shown = {tuple(each[:2] for each in user_frames(stack, module.user_code)) for stack in trace.alternatives}
        return len(shown - {()}) > 1 or len(set(filter(None, map(own_code, trace.alternatives)))) < 2
    if trace.doubt is Doubt.NO_FRAME:
        return any(
            frame in trace.unplaced_in for stack in trace.stacks for frame in user_frames(stack, module.user_code)
        )
    return trace.doubt is not None


def unsure_lines(nodes: Iterable[Node]) -> Iterator[Remark]:
    """Say which of these nodes may have the line of another call."""
    doubts: dict[Node, Doubt | None] = {}
    without_call_tree = set()  # Such a module has no other doubt, and one note is for all its nodes.
    for node in nodes:
        if node.graph.module not in without_call_tree and is_shown_line_unsure(node):
            doubts[node] = node.graph.module.tracer.trace(node).doubt
            if doubts[node] is Doubt.NO_CALL_TREE:
                without_call_tree.add(node.graph.module)
    if without_call_tree:
        yield _NO_CALL_TREE
    if Doubt.NO_FRAME in doubts.values():
        yield _NO_FRAME
    if unsure := [node for node, doubt in doubts.items() if doubt not in (Doubt.NO_CALL_TREE, Doubt.NO_FRAME)]:
        yield unsure_line_gap(unsure)


def unsure_line_gap(nodes: Sequence[Node]) -> Gap:
    operators = listing(list(dict.fromkeys(node.op for node in nodes)), 4)
    if nodes[0].graph.module.tracer.trace(nodes[0]).maybe_at:
        return Unsure(f"the line of {plural(len(nodes), 'node')} ({operators}) is open: a call has no frame")
    cause = "the earlier stages of this compile are missing or do not tell them apart"
    if nodes[0].graph.module.tracer.has_unchecked_lines:
        cause = f"only the file *_{TYPE_INFERENCE}_*.ir of the same compile, in the same folder, would settle it"
    return Unsure(
        f"the line of {plural(len(nodes), 'node')} ({operators}) may be wrong: MindSpore gives several calls "
        f"one stack, and {cause}"
    )


def note_unsure_lines(values: Iterable[object], notify: Notify) -> None:
    """Warn if the lines that are shown beside some nodes may be wrong. The answer does not rest on these lines."""
    nodes = [node for node in values if isinstance(node, Node)]
    gaps = [gap for module in dict.fromkeys(node.graph.module for node in nodes) for gap in module.tracer.gaps]
    for remark in (*gaps, *unsure_lines(nodes)):
        notify(as_warning(remark))
