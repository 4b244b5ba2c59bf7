"""The call that failed, its inputs and the call stack, as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irquery.model.graph import Graph, Node, Parameter, Unresolved, show_input
from irquery.model.locations import Frame, Stack
from irquery.model.types import show_shape
from irquery.model.values import Tensor
from irquery.output.text.nodes import stack_lines
from irquery.output.text.terminal import Line, shorten, table
from irquery.queries.explain.call_stack import fold_repeats, is_jump, true_calls
from irquery.queries.explain.failed_call import MOST_CALLERS, FailedCall, is_unparsed, is_unread_function
from irquery.queries.explain.inputs import NamedInput, branches_of, named_inputs, odd_inputs
from irquery.queries.explain.log_parser import read_log
from irquery.queries.explain.messages import message_of, stated
from irquery.queries.explain.names import (
    best_name,
    captured_name,
    is_unpacking,
    layer_of,
    looked_up_name,
    plain_name,
    variable_name,
)
from irquery.queries.explain.sources import Operand

_MOST_ROWS = 10
_MOST_ODD_INPUTS = 2
_CONTAINERS = {"maketuple": "a tuple", "makelist": "a list", "makedict": "a dict"}


def _callee(node: Node, name: str) -> str:
    """Cells are graphs with names such as `construct`, which must not look like operators."""
    if isinstance(node.callee, Graph | Unresolved) or name.endswith(".construct"):
        return f"a call of {name}"
    return name


def _place(frame: Frame | None) -> Line:
    return [(str(frame), "place"), shorten((frame.text or "").strip(), 60)] if frame else []


def _made_by(node: Node) -> str:
    if name := looked_up_name(node):
        return f"self.{name}" if "ClassMember" in str(node.inputs[0]) else name
    if plain_name(node) in _CONTAINERS:
        return _CONTAINERS[plain_name(node)]
    maker = "a branch or a loop" if is_jump(node) else _callee(node, best_name(node))
    variable = variable_name(node)
    return f"{variable}, from {maker}" if variable else f"from {maker}"


def _origin(source: Operand) -> Line:
    value = source.value
    if isinstance(value, Node):
        return [shorten(_made_by(value), 50), *_place(value.user_frame)]
    if isinstance(value, Parameter):
        name = variable_name(value)
        return [f"the {'weight' if value.is_weight else 'argument'} {name}" if name else "an argument"]
    if isinstance(value, Unresolved):
        name = captured_name(value)
        return [f"the variable {name}"] if name else []
    return ["a constant tensor" if isinstance(value, Tensor) else shorten(show_input(value), 60)]


def _input_lines(inputs: Sequence[NamedInput], message: str) -> Iterator[Line]:
    shown = list(inputs)
    if len(shown) > _MOST_ROWS:  # Of a long tuple, keep one element of each type.
        firsts = {each.source.type: each for each in reversed(inputs) if each.is_element}
        shown = [each for each in inputs if not each.is_element or firsts[each.source.type] is each][:_MOST_ROWS]
    rows: list[Line] = []
    for each in shown:
        type_ = shorten(str(each.source.type or ""), 44)
        rows.append([("    " if each.is_element else "  ") + each.label, (type_, "type"), *_origin(each.source)])
    yield from table(rows)
    if len(shown) < len(inputs):
        yield [(f"  ... and {len(inputs) - len(shown)} more", "faint")]
    for each, aspect, first in list(odd_inputs(inputs, message))[:_MOST_ODD_INPUTS]:
        frame = first.value.user_frame if isinstance(first.value, Node) else None
        shown_frame = each.source.value.user_frame if isinstance(each.source.value, Node) else None
        if frame and each.source.type and str(frame) != str(shown_frame):
            what = each.source.type.dtype if aspect == "dtype" else show_shape(each.source.type.shape or ())
            place, text = _place(frame)
            yield [f"  {each.label} has been {what} since ", place, "  ", text]


def _branch_lines(node: Node) -> Iterator[Line]:
    joined = stated("joined", node)
    rows: list[Line] = []
    for index, branch in enumerate(branches_of(node)):
        type_ = str(branch.type or (joined[index] if joined else "not inferred"))
        row: Line = [f"  the {branch.label} branch", (shorten(type_, 44), "type")]
        if branch.frames:
            first = min(branch.frames, key=lambda frame: frame.line)
            last = max(frame.end_line or frame.line for frame in branch.frames)
            place = f"{first}-{last}" if last > first.line else str(first)
            row = [*row, (place, "place"), shorten((first.text or "").strip(), 60)]
        rows.append(row)
    yield from table(rows)


def _heading(title: str, name: str, node: Node) -> Line:
    return [f"{title}: ", (shorten(name, 80), "op"), "  ", (f"{node.file}:{node.line}", "faint")]


def _inputs_at(nodes: Sequence[Node], index: int) -> list[NamedInput]:
    # The next node, in the helper that unpacks `*args` and keywords, has the arguments one by one.
    if is_unpacking(nodes[index]) and index + 1 < len(nodes) and not nodes[index + 1].frames:
        index += 1
    return named_inputs(tuple(nodes[max(0, index - MOST_CALLERS) : index + 1]))


def _adds_nothing(inputs: Sequence[NamedInput], others: Sequence[NamedInput]) -> bool:
    """Whether the first inputs are all among the second."""
    known = [(each.source.type, each.source.value) for each in others]
    return all((each.source.type, each.source.value) in known for each in inputs)


def _is_news(inner: NamedInput, shown: Sequence[NamedInput]) -> bool:
    """Whether an input inside a library tells more than the inputs of the user's call."""
    if _adds_nothing([inner], shown):
        return False
    value = inner.source.value
    is_computed = isinstance(value, Node) and not looked_up_name(value) and not value.user_frame
    return not is_computed or all(each.source.type != inner.source.type for each in shown)


def failed_call_lines(calls: Sequence[FailedCall]) -> Iterator[Line]:
    """Show the last of the calls, which failed, with its inputs. The others are the calls around it."""
    nodes = [call.node for call in calls]
    failed = calls[-1]
    if is_unparsed(failed.node):
        yield [("The failing node could not be parsed, so its name and inputs may be missing or wrong.", "warning")]
    if is_unread_function(failed.node):
        yield ["Failed while reading: ", (failed.op, "op")]
        return
    if layer := layer_of(failed.node, nodes[:-1]):
        yield ["Layer: ", (layer, "strong")]
    inputs = _inputs_at(nodes, len(nodes) - 1)
    yours = [index for index, node in enumerate(nodes) if node.user_frame and not is_jump(node)]
    title, message = "Failed in", read_log(message_of(failed.node)).message or ""
    if yours and not failed.node.user_frame:
        title = "Failed inside it, in"
        yield _heading("Your call", calls[yours[-1]].op, nodes[yours[-1]])
        your_inputs = _inputs_at(nodes, yours[-1])
        if not _adds_nothing(your_inputs, inputs):
            yield from _input_lines(your_inputs, message)
            inputs = [each for each in inputs if _is_news(each, your_inputs)]
    yield _heading(title, _callee(failed.node, failed.op), failed.node)
    yield from _input_lines(inputs, message)
    target = stated("target shape", failed.node)
    if target and all(show_input(each.source.value) != f"({target[0]})" for each in inputs):
        yield [f"  The message gives the target shape ({target[0]})."]
    yield from _branch_lines(failed.node)


def call_stack_lines(
    frames: Stack, calls: Sequence[FailedCall], all_frames: bool, user_code: Sequence[str]
) -> Iterator[Line]:
    yield ["Call stack, outermost first:"]
    if not all_frames:
        nodes = [call.node for call in calls]
        folded, repeats = fold_repeats(true_calls(frames, nodes), nodes)
        # MindSpore shortens a long stack, so the true number may be higher.
        frames = tuple(
            frame._replace(text=f"{frame.text or ''}  (at least {repeats[frame]} times)") if frame in repeats else frame
            for frame in folded
        )
    yield from stack_lines(frames, all_frames, user_code=user_code)
