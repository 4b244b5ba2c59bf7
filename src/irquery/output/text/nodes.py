"""Nodes, their marks, their trees and their call stacks, as text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise

from irquery.diagnostics import listing, plural, rank_ranges
from irquery.model.attributes import Layout
from irquery.model.graph import Graph, Input, Node, Parameter, cast_dtype, show_input
from irquery.model.locations import Frame, Stack, short_path, user_frames
from irquery.model.operators import CALL
from irquery.model.traversal import Branch
from irquery.model.types import show_shape
from irquery.model.values import Tensor, Value, show
from irquery.output.text.terminal import Line, Span, place, shorten, table
from irquery.selectors.layer_filter import layers_of_calls
from irquery.selectors.lines import is_shown_line_unsure

CUT_MARKS = ("...", '*"')
"""The text of a call has one of these if a part of it was left out."""
_LONGEST_CONSTANT = 48
_LONGEST_OBJECT = 200


def _first_items(items: Sequence[str], max_length: int) -> str:
    """Join some items. Those that do not fit become `...`, as in a pattern."""
    ends = accumulate(len(item) + len(", ") for item in items)
    fitting = max(1, sum(end <= max_length + len(", ") for end in ends))
    return ", ".join(items if fitting >= len(items) else [*items[:fitting], "..."])


def _operand_text(value: Input, user: Node) -> str:
    """A long constant is cut so that it is still a pattern which matches it."""
    text = show_input(value, user.graph)
    if len(text) <= _LONGEST_CONSTANT or isinstance(value, Node | Parameter | Graph):
        return text
    if isinstance(value, Tensor):
        return text if value.shape == () else str(replace(value, data=None))
    if isinstance(value, tuple | list):
        items = [_operand_text(item, user) for item in value[:_LONGEST_CONSTANT]]
        return f"{text[0]}{_first_items(items, _LONGEST_CONSTANT)}{text[-1]}"
    if isinstance(value, str):
        return '"' + re.split(r'["\[\n]', value[:_LONGEST_CONSTANT])[0] + '*"'
    return shorten(text, _LONGEST_OBJECT)


def call_text(node: Node, max_length: int = 100) -> str:
    """Format a node as `%3 = MatMul(%1, %para2_w)`."""
    callee = f"call {show_input(node.callee, node.graph)}" if node.op == CALL else node.op
    operands = [_operand_text(value, node) for value in node.inputs]
    if dtype := cast_dtype(node):
        operands[1] += f" ({dtype})"
    inputs = _first_items(operands, max_length)
    return f"{node.id + ' = ' if node.id else ''}{callee}({inputs})"


def marks_text(node: Node) -> str:
    marks = []
    if node.is_backward:
        marks.append("gradient")
    if is_fused(node):
        marks.append("fused")
    if node.cpu_fallback:
        marks.append("fell back to CPU")
    if cause := node.cause:
        marks.append(f"{cause} of {weight}" if (weight := node.weight_name) else cause)
    marks += sharding_marks(node)
    marks += _device_dtype_marks(node)
    if node.device_outputs and (formats := [each.format for each in node.device_outputs if each and each.format]):
        marks.append(",".join(dict.fromkeys(formats)))
    return _in_brackets(marks)


def _device_dtype_marks(value: Node | Parameter) -> list[str]:
    """Return a mark with the dtypes on the device, if one of them is not the inferred dtype."""
    if value.type is None:
        return []
    inferred = [each.dtype for each in value.type.elements or [value.type]]
    pairs = zip(inferred, value.device_dtypes, strict=False)
    if any(dtype and on_device and dtype != on_device for dtype, on_device in pairs):
        return [f"device {','.join(dict.fromkeys(filter(None, value.device_dtypes)))}"]
    return []


def is_fused(node: Node) -> bool:
    """Whether a node does the work of several. MindSpore also prints one that only replaced another as fused."""
    return bool(node.members) or sum(map(bool, node.true_stacks.fused)) > 1


UNSURE = "(unsure)"


def place_text(node: Node) -> str:
    """Return the user's line of a node, the lines of a fused kernel's members, or `near` and a line."""
    if not is_shown_line_unsure(node):
        return _places(node)
    function = node.user_frame
    possible = [
        each.line for each in node.graph.module.tracer.trace(node).maybe_at if function and function.encloses(each)
    ]
    if function and possible:
        return f"{short_path(function.path)}:{min(possible)}-{max(possible)} {UNSURE}"
    return f"{_places(node)} {UNSURE}"


def _places(node: Node) -> str:
    frames = node.member_frames
    if len(frames) > 1:
        places = [short_path(str(frames[0]))]
        for before, member in pairwise(frames):
            places.append(str(member.line) if member.path == before.path else short_path(str(member)))
        return ", ".join(places)
    if frame := node.user_frame or next(iter(frames), None):
        return short_path(str(frame))
    if frame := node.near_frame:
        return f"near {short_path(str(frame))}"
    return next((short_path(str(stack[-1])) for stack in node.true_stacks if stack), "")


def layer_text(node: Node) -> str:
    """A node of a graph that lazy cells share has a layer for each of them."""
    return listing(list(filter(None, layers_of_calls(node))), 2)


def _in_brackets(marks: Sequence[str]) -> str:
    return " ".join(f"[{mark}]" for mark in marks)


def _type(value: Node | Parameter) -> Span:
    return shorten(str(value.type or ""), 60), "type"


def cells(value: Input, prefix: str = "") -> list[Span]:
    """Return a row for a node, a parameter or a constant: what it is, its type, marks and source line."""
    if isinstance(value, Node):
        return [
            (prefix + call_text(value), "op"),
            _type(value),
            (marks_text(value), "mark"),
            (place_text(value), "place"),
            layer_text(value),
        ]
    if isinstance(value, Parameter):
        marks = ["weight"] if value.is_weight else []
        if value.shape is not None and (whole := value.full_shape) not in (None, value.shape):
            marks.append(f"slice of {show_shape(whole or ())}")
        marks += _device_dtype_marks(value)
        marks += [each.format for each in value.device_types if each.format]
        return [prefix + value.id, _type(value), (_in_brackets(marks), "mark")]
    return [prefix + shorten(show_input(value), 100)]


def dump_place(value: Node | Parameter) -> Span:
    return f"{value.file}:{value.line}", "faint"


def _row_start(value: Node | Parameter) -> Span:
    """Editors read `file:line:`, as grep prints it."""
    return f"{value.file}:{value.line}:", "faint"


def node_lines(values: Sequence[Node | Parameter]) -> Iterator[Line]:
    """Return one line for each value, starting with its file and line in the dump."""
    return table([[_row_start(value), *cells(value), _why_on_cpu(value)] for value in values], widest=56)


def _why_on_cpu(value: Node | Parameter) -> Span:
    reason = value.cpu_fallback if isinstance(value, Node) else None
    return reason or "", "warning"


def frame_line(frame: Frame, indent: str = "  ", is_main: bool = False) -> Line:
    return [
        indent,
        place(frame if frame.line else frame.path),
        "  ",
        ((frame.text or "").strip(), "strong" if is_main else ""),
    ]


def stack_lines(stack: Stack, all_frames: bool, indent: str = "    ", user_code: Sequence[str] = ()) -> Iterator[Line]:
    """Yield the frames, outermost first. The user's innermost frame is marked, and library frames are folded."""
    yours = user_frames(stack, user_code)
    main = yours[-1] if yours else None
    for is_folded, run in groupby(stack, lambda frame: frame not in yours and not all_frames and main is not None):
        frames = list(run)
        if is_folded:
            yield [indent, (f"... {plural(len(frames), 'library frame')}", "fold")]
            continue
        # Since MindSpore 2.3, the same line can appear twice in a row: for a call and for its callee.
        for _, same in groupby(frames, lambda frame: id(frame) if all_frames else frame[:2]):
            repeats = list(same)
            is_main = any(frame is main for frame in repeats)
            yield frame_line(repeats[0], indent[:-2] + "> " if is_main else indent, is_main)


def detail_lines(node: Node, all_frames: bool) -> Iterator[Line]:
    """Yield the details of a node: the user's source line, then the node, then its stacks."""
    frame, printed, origin = node.user_frame, node.printed_frame, node.origin
    if node.members:
        yield from (frame_line(each, "", is_main=True) for each in node.member_frames)
    elif frame:
        yield frame_line(frame, "", is_main=True)
    elif near := node.near_frame:
        yield frame_line(near, "near ")
    yield ["  ", (call_text(node), "op"), "  ", _type(node), "  ", (marks_text(node), "mark")]
    if node.full_name or node.scope:
        yield ["  ", node.full_name or node.scope or ""]
    yield ["  ", dump_place(node), (f"  in @{node.graph.name}" if node.graph.name else "", "faint")]
    if reason := node.cpu_fallback:
        yield ["  ", ("fell back to CPU", "warning"), f": {reason}"]
    if layers := layer_text(node):
        yield [f"  layer: {layers}"]
    if origin:
        yield [f"  origin: {origin.id} = {origin.op} at ", dump_place(origin)]
    if printed and not node.members and (frame is None or frame[:2] != printed[:2]):
        yield [
            "  ",
            ("corrected", "warning"),
            f": this file prints {printed}; MindSpore can give a node the stack of another call",
        ]
    if node.is_line_unsure:
        yield ["  ", ("unsure", "warning"), ": a line of this stack is missing, or may be that of another call"]
    stacks = node.true_stacks
    titled = [("call stack", stacks.own)]
    titled += [("fused from" if is_fused(node) else "made from", stack) for stack in stacks.fused]
    titled += [("gradient of", stack) for stack in stacks.forward]
    for title, stack in titled:
        if stack:
            yield [f"  {title}:"]
            yield from stack_lines(stack, all_frames, user_code=node.graph.module.user_code)
    if not any(stacks) and not node.members:
        yield ["  ", ("the dump gives no source location for this node", "faint")]
    if stack := node.near_stack:
        yield ["  call stack of the near line:"]
        yield from stack_lines(stack, all_frames, user_code=node.graph.module.user_code)


def _axis_text(axis: Value, names: Sequence[Value]) -> str:
    """Name the device axes that split one axis of a tensor. A tensor map counts them from the right."""
    if isinstance(axis, tuple | list):
        return "+".join(_axis_text(each, names) for each in axis)
    if axis == -1:
        return "None"
    if isinstance(axis, int) and 0 <= axis < len(names):
        return str(names[-1 - axis])
    return show(axis)


def _layout_parts(layout: Layout) -> tuple[str, str]:
    """Return the text of a layout's tensor map, and that of its devices."""
    axes, sizes, names = (layout.get(key) for key in ("tensor_map", "device_matrix", "alias_name"))
    if isinstance(axes, tuple) and isinstance(sizes, tuple) and isinstance(names, tuple) and len(names) == len(sizes):
        devices = ", ".join(f"{name}={size}" for name, size in zip(names, sizes, strict=True))
        return f"({', '.join(_axis_text(axis, names) for axis in axes)})", devices
    return show(axes), show(sizes)


def _layouts_text(layouts: Sequence[Layout]) -> str:
    parts = [_layout_parts(layout) for layout in layouts]
    if len({devices for _, devices in parts}) == 1:
        return f"{', '.join(axes for axes, _ in parts)} on {parts[0][1]}"
    return "; ".join(f"{axes} on {devices}" for axes, devices in parts)


def sharding_marks(node: Node) -> Iterator[str]:
    if (strategy := node.strategy) is not None:
        yield f"strategy {show(strategy)}"
    if layouts := node.in_layout:
        yield f"layout {_layouts_text(layouts)}"
    if layouts := node.out_layout:
        yield f"output layout {_layouts_text(layouts)}"
    if (peer := node.peer) is not None:
        yield f"{'to' if node.op == 'Send' else 'from'} rank {peer}"
    elif ranks := node.ranks:
        yield f"ranks {rank_ranges(ranks)}"
    elif isinstance(group := node.attr("group"), str):
        yield f"group {group}"


_MAX_INDENT = 40


class TreePrinter:
    """Formats trees. A node is formatted once, because one wide node can be in the trees of all its inputs."""

    def __init__(self) -> None:
        self._rows: dict[Node | Parameter, list[Span]] = {}

    def lines(self, root: Node | Parameter, producers: Sequence[Branch], users: Sequence[Branch]) -> Iterator[Line]:
        rows = [self._row(root, "")]
        for arrow, branches in (("<- ", producers), ("-> ", users)):
            opened = {id(root)}
            for previous, branch in zip([None, *branches], branches, strict=False):
                if previous and previous.depth < branch.depth:
                    opened.add(id(previous.value))
                row = self._row(branch.value, "  " * min(branch.depth, _MAX_INDENT) + arrow)
                if branch.is_repeat:
                    row.append(("(see above)" if id(branch.value) in opened else "(see below)", "faint"))
                rows.append(row)
        return table(rows)

    def _row(self, value: Input, prefix: str) -> list[Span]:
        if not isinstance(value, Node | Parameter):
            return ["", *cells(value, prefix)]
        if value not in self._rows:
            self._rows[value] = [_row_start(value), *cells(value)]
        start, call, *rest = self._rows[value]
        if isinstance(call, str):
            return [start, prefix + call, *rest]
        text, style = call
        return [start, (prefix + text, style), *rest]
