"""A failed run, on one screen."""

from __future__ import annotations

from collections.abc import Iterator

from irquery.diagnostics import plural
from irquery.model.locations import Frame
from irquery.output.text.failed_call import call_stack_lines, failed_call_lines
from irquery.output.text.nodes import place_text
from irquery.output.text.terminal import Line, shorten, table, width
from irquery.queries.explain.explanation import Explanation
from irquery.queries.explain.names import layer_of

_MOST_MESSAGE_LINES = 16
_MOST_CANDIDATES = 8
_DEEP = 100  # Calls. Ordinary models stay far below it.


def _excerpt(frame: Frame) -> Iterator[Line]:
    yield [(str(frame), "place")]
    if frame.text is None:
        return
    text = frame.text.encode("utf-8", "replace")
    indent = len(text) - len(text.lstrip())

    def shown(end: int | None) -> str:
        return text[indent:end].decode("utf-8", "replace").expandtabs(4)

    yield ["    ", (shown(None), "strong")]
    if frame.column is not None and indent <= frame.column < len(text):
        start = width(shown(frame.column))
        length = width(shown(frame.end_column)) - start if frame.end_line == frame.line else 1
        yield ["    ", " " * start, ("^" + "~" * (length - 1), "error")]


def _message_lines(explanation: Explanation) -> Iterator[Line]:
    lines = explanation.message.split("\n") if explanation.message else []
    shown: list[Line] = [[(shorten(line, 600), "error")] for line in lines]
    if len(shown) > _MOST_MESSAGE_LINES:
        half = _MOST_MESSAGE_LINES // 2
        shown[half:-half] = [[(f"... {plural(len(shown) - 2 * half, 'line')}; --json has the whole message", "faint")]]
    yield from shown or [[("The error message is not in this file; the run's log has it.", "faint")]]
    yield from ([line] for line in explanation.excerpt if line not in lines)
    if explanation.depth >= _DEEP:
        failure = explanation.calls[-1].node.graph.module.failure if explanation.calls else None
        marked = len(failure.nodes) if failure else 0
        yield [(f"The calls were {explanation.depth} deep, and the file shows {marked}.", "warning")]
        yield ["If the error is about max_call_depth, its cause is a long loop or a recursion, not the last call."]


def _place_lines(explanation: Explanation) -> Iterator[Line]:
    if frame := explanation.user_frame or (explanation.frames[-1] if explanation.frames else None):
        users = explanation.calls[-1].node.users if explanation.calls and not frame.line else ()
        if used := next((user.user_frame for user in users if user.user_frame and user.user_frame.line), None):
            frame = used
            yield ["The failing node has no line number. Its result is used here:"]
        elif explanation.is_line_from_traceback:
            yield ["Only Python's traceback has a line of yours. The fault may be in code that this line runs:"]
        elif explanation.user_frame is None:
            yield ["No frame is in your own code; the innermost is in a library:"]
        yield from _excerpt(frame)
        yield []


def _candidate_lines(explanation: Explanation) -> Iterator[Line]:
    nodes = explanation.candidates
    yield ["Failed in: ", (explanation.op or "", "op"), f". {len(nodes)} nodes fit, and the files do not show which:"]
    rows: list[Line] = []
    for node in nodes[:_MOST_CANDIDATES]:
        types = ", ".join(str(each) for each in node.input_types or () if each and each.kind != "Scalar")
        text = (node.user_frame.text or "") if node.user_frame else ""
        place = place_text(node) or f"{node.file}:{node.line}"
        rows.append([(f"  {place}", "place"), layer_of(node) or "", (shorten(types, 64), "type"), text.strip()[:60]])
    yield from table(rows)
    if more := len(nodes[_MOST_CANDIDATES:]):
        yield [(f"  ... and {more} more; --json has all", "faint")]


def _join_lines(explanation: Explanation) -> Iterator[Line]:
    """Say how the node of a run-time error was found."""
    where = "" if explanation.compile is None else f" It is in compile {explanation.compile}."
    if explanation.is_inferred:
        yield [f"This node is inferred: it is the only {explanation.op} in the dump that fits the error.{where}"]
    elif explanation.candidates:
        yield [f"The message names this node.{where}"]


def explanation_lines(explanation: Explanation, all_frames: bool) -> Iterator[Line]:
    yield from _message_lines(explanation)
    yield []
    yield from _place_lines(explanation)
    if explanation.calls:
        yield from failed_call_lines(explanation.calls)
        yield from _join_lines(explanation)
    elif explanation.candidates:
        yield from _candidate_lines(explanation)
    elif explanation.op:
        yield ["Failed in: ", (explanation.op, "op")]
    if explanation.frames:
        if explanation.op:
            yield []
        yield from call_stack_lines(explanation.frames, explanation.calls, all_frames, explanation.user_code)
    for hint in explanation.hints:
        yield from ([], [hint])
    if explanation.named_file:
        yield from ([], [f"For the inputs' types, explain the file that the log names: {explanation.named_file}"])
