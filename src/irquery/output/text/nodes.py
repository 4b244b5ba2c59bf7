"""Nodes and call stacks as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from irquery.model.graph import CALL, Input, Node, Parameter, show_input
from irquery.model.locations import Frame, Stack, find_user_frame
from irquery.model.values import show
from irquery.output.text.terminal import Line, Span, shorten, table
from irquery.wording import plural


def call_text(node: Node, max_length: int = 100) -> str:
    """Format a node as `%3 = MatMul(%1, %para2_w)`."""
    callee = f"call {show_input(node.callee, node.graph)}" if node.op == CALL else node.op
    inputs = shorten(", ".join(shorten(show_input(value, node.graph), 48) for value in node.inputs), max_length)
    return f"{node.id + ' = ' if node.id else ''}{callee}({inputs})"


def marks_text(node: Node) -> str:
    marks = []
    if node.is_backward:
        marks.append("gradient")
    if node.fused_stacks:
        marks.append("fused")
    if (strategy := node.strategy) is not None:
        marks.append(f"strategy {show(strategy)}")
    if node.device_outputs and (formats := [each.format for each in node.device_outputs if each and each.format]):
        marks.append(",".join(dict.fromkeys(formats)))
    return _in_brackets(marks)


def _in_brackets(marks: Sequence[str]) -> str:
    return " ".join(f"[{mark}]" for mark in marks)


def _type(value: Node | Parameter) -> Span:
    return shorten(str(value.type or ""), 60), "type"


def cells(value: Input, prefix: str = "") -> list[Span]:
    """Return a row for a node, a parameter or a constant: what it is, its type, marks and source line."""
    if isinstance(value, Node):
        frame = value.user_frame or next((stack[-1] for stack in value.stacks if stack), "")
        return [(prefix + call_text(value), "op"), _type(value), (marks_text(value), "mark"), (str(frame), "place")]
    if isinstance(value, Parameter):
        marks = ["weight"] if value.is_weight else []
        marks += [each.format for each in value.device_types if each.format]
        return [prefix + value.id, _type(value), (_in_brackets(marks), "mark")]
    return [prefix + shorten(show_input(value), 100)]


def dump_place(value: Node | Parameter) -> Span:
    return f"{value.file}:{value.line}", "faint"


def node_lines(values: Sequence[Node | Parameter]) -> Iterator[Line]:
    """Return one line for each value, starting with its file and line in the dump."""
    return table([[dump_place(value), *cells(value)] for value in values], widest=56)


def frame_line(frame: Frame, indent: str = "  ", is_main: bool = False) -> Line:
    return [indent, (str(frame), "place"), "  ", ((frame.text or "").strip(), "strong" if is_main else "")]


def stack_lines(stack: Stack, all_frames: bool, indent: str = "    ") -> Iterator[Line]:
    """Yield the frames, outermost first. The user's innermost frame is marked, and library frames are folded."""
    main = find_user_frame(stack)
    for is_folded, run in groupby(stack, lambda frame: frame.is_library and not all_frames and main is not None):
        frames = list(run)
        if is_folded:
            yield [indent, (f"... {plural(len(frames), 'library frame')}", "faint")]
            continue
        # Since MindSpore 2.3, the same line can appear twice in a row: for a call and for its callee.
        for _, same in groupby(frames, lambda frame: id(frame) if all_frames else frame[:2]):
            repeats = list(same)
            is_main = any(frame is main for frame in repeats)
            yield frame_line(repeats[0], indent[:-2] + "> " if is_main else indent, is_main)


def detail_lines(node: Node, all_frames: bool) -> Iterator[Line]:
    """Yield the details of a node: the user's source line, then the node, then its stacks."""
    if frame := node.user_frame:
        yield frame_line(frame, "", is_main=True)
    yield ["  ", (call_text(node), "op"), "  ", _type(node), "  ", (marks_text(node), "mark")]
    if node.full_name or node.scope:
        yield ["  ", node.full_name or node.scope or ""]
    yield ["  ", dump_place(node), (f"  in @{node.graph.name}" if node.graph.name else "", "faint")]
    titled = [("call stack", node.frames)]
    titled += [("fused from", stack) for stack in node.fused_stacks]
    titled += [("gradient of", stack) for stack in node.forward_stacks]
    for title, stack in titled:
        if stack:
            yield [f"  {title}:"]
            yield from stack_lines(stack, all_frames)
    if not any(node.stacks):
        yield ["  ", ("the dump gives no source location for this node", "faint")]
