"""A failed run, on one screen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irquery.diagnostics import plural, ranks_text
from irquery.model.locations import Frame
from irquery.output.text.nodes import dump_place, place_text, stack_lines
from irquery.output.text.peak import share_lines
from irquery.output.text.reports import size_text
from irquery.output.text.terminal import Line, place, shorten, table, width
from irquery.queries.cost.step_memory import PeakMemory
from irquery.queries.explain.call_report import Branch, CallInput, CallReport
from irquery.queries.explain.explanation import Explanation
from irquery.queries.explain.names import layer_of

_MOST_MESSAGE_LINES = 16
_MOST_CAUSE_LINES = 6
_MOST_MEMORY_ROWS = 6
_MOST_CANDIDATES = 8
_MOST_INPUTS = 10
_MOST_ODD_INPUTS = 2
_ENDINGS = {
    "abort": "The process aborted.",
    "signal": "The process died of a signal.",
    "killed": "The process was probably killed from outside, as for a lack of host memory or of time.",
    "interrupted": "The process was interrupted, by Ctrl-C or SIGTERM.",
}
_DEEP = 100  # Calls. Ordinary models stay far below it.


def _excerpt(frame: Frame) -> Iterator[Line]:
    yield [place(frame if frame.line else f"{frame.path} (the file gives no line)")]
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
    if explanation.ending in _ENDINGS:
        yield [(_ENDINGS[explanation.ending], "strong")]
    yield from shown or [[("The error message is not in this file; the run's log has it.", "faint")]]
    yield from ([line] for line in explanation.excerpt if line not in lines)
    if explanation.became:
        yield [f"It became: {explanation.became}"]
    if explanation.causes:
        yield from ([], ["Earlier in the log:"])
    for cause in explanation.causes:
        yield from ([f"  {shorten(line, 600)}"] for line in cause.split("\n")[:_MOST_CAUSE_LINES])
    if explanation.depth >= _DEEP:
        yield [(f"The calls were {explanation.depth} deep, and the file shows {explanation.marked_depth}.", "warning")]
        yield ["If the error is about max_call_depth, its cause is a long loop or a recursion, not the last call."]


def _place_lines(explanation: Explanation) -> Iterator[Line]:
    if explanation.frames:
        if explanation.used_at:
            yield ["The failing node has no line number. Its result is used here:"]
        elif explanation.model_frame:
            yield from _excerpt(explanation.model_frame)
            yield ["Your own call that leads there:"]
        elif explanation.is_line_from_traceback:
            yield ["Only Python's traceback has a line of yours. The fault may be in code that this line runs:"]
        elif explanation.user_frame is None:
            yield ["No frame is in your own code; the innermost is in a library:"]
        yield from _excerpt(explanation.used_at or explanation.user_frame or explanation.frames[-1])
        yield []


def _source(frame: Frame) -> str:
    return shorten((frame.text or "").strip(), 60)


def _with_few_elements(inputs: Sequence[CallInput]) -> tuple[CallInput, ...]:
    shown: list[CallInput] = []
    types: set[object] = set()
    for each in inputs:
        if not each.is_element:
            types = set()
            shown.append(each)
        elif each.type not in types and len(types) < _MOST_INPUTS:
            types.add(each.type)
            shown.append(each)
    return tuple(shown)


def _report_lines(title: str, report: CallReport) -> Iterator[Line]:
    yield [f"{title}: ", (shorten(report.name, 80), "op"), "  ", dump_place(report.node)]
    shown = inputs = report.inputs
    if len(inputs) > _MOST_INPUTS:  # Every input keeps its row. Of a long tuple, keep one element of each type.
        shown = _with_few_elements(inputs)
    rows: list[Line] = []
    for each in shown:
        label = ("    " if each.is_element else "  ") + each.label
        where: Line = [place(each.frame), _source(each.frame)] if each.frame else []
        rows.append([label, (shorten(str(each.type or ""), 44), "type"), shorten(each.description, 60), *where])
    yield from table(rows)
    if len(shown) < len(inputs):
        yield [(f"  ... and {len(inputs) - len(shown)} more", "faint")]
    for odd in report.odd_inputs[:_MOST_ODD_INPUTS]:
        yield [f"  {odd.label} has been {odd.value} since ", place(odd.frame), "  ", _source(odd.frame)]
    if report.target_shape:
        yield [f"  The message gives the target shape {report.target_shape}."]


def _branch_row(branch: Branch) -> Line:
    row: Line = [f"  the {branch.label} branch", (shorten(branch.type or "not inferred", 44), "type")]
    if branch.frame is None:
        return row
    lines = str(branch.frame) if branch.last_line == branch.frame.line else f"{branch.frame}-{branch.last_line}"
    return [*row, place(lines), _source(branch.frame)]


def _failed_call_lines(explanation: Explanation) -> Iterator[Line]:
    if explanation.is_node_unparsed:
        yield [("The failing node could not be parsed, so its name and inputs may be missing or wrong.", "warning")]
    if explanation.unread_function:
        yield ["Failed while reading: ", (explanation.unread_function, "op")]
        return
    if explanation.scope:
        yield ["Layer: ", (explanation.scope, "strong")]
    *yours, failed = explanation.call_reports
    for report in yours:
        yield from _report_lines("Your call", report)
    yield from _report_lines("Failed inside it, in" if yours else "Failed in", failed)
    yield from table([_branch_row(branch) for branch in explanation.branches])


def _call_stack_lines(explanation: Explanation, all_frames: bool) -> Iterator[Line]:
    yield ["Call stack, outermost first:"]
    frames = explanation.frames
    if not all_frames:
        frames = tuple(
            frame if times == 1 else frame._replace(text=f"{frame.text or ''}  (at least {times} times)")
            for frame, times in explanation.call_stack.items()
        )
    yield from stack_lines(frames, all_frames, user_code=explanation.user_code)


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


def _memory_lines(memory: PeakMemory) -> Iterator[Line]:
    yield []
    if memory.peak_bytes is None:
        yield [f"The dump cannot tell what is in memory then: {memory.reason}"]
    else:
        yield [f"Tensors take {size_text(memory.peak_bytes)} while it runs; `irquery cost --peak` has the whole step."]
        yield from share_lines(memory, _MOST_MEMORY_ROWS)


def failure_lines(explanations: Sequence[Explanation], all_frames: bool) -> Iterator[Line]:
    return (line for _, lines in failure_blocks(explanations, all_frames) for line in lines)


def failure_blocks(explanations: Sequence[Explanation], all_frames: bool) -> Iterator[tuple[int, list[Line]]]:
    """Yield the lines of each explanation, with its number.

    Ranks with the same error are shown once. Those that only lost their peer get a line.
    """
    leading = [number for number, each in enumerate(explanations) if not each.is_repeat]
    for number in leading:
        explanation = explanations[number]
        lines: list[Line] = [] if number == leading[0] else [[]]
        if len(explanations) > 1:
            ranks = f" ({ranks_text(explanation.same_ranks)})" if explanation.same_ranks else ""
            lines.append([(f"== {explanation.file}{ranks}", "strong")])
        if explanation.is_secondary and not explanations[leading[0]].is_secondary:
            message = shorten(" ".join((explanation.message or "").split()), 200)
            lines.append([f"This follows from another failure: {message}"])
        else:
            lines += explanation_lines(explanation, all_frames)
        yield number, lines


def explanation_lines(explanation: Explanation, all_frames: bool) -> Iterator[Line]:
    yield from _message_lines(explanation)
    yield []
    yield from _place_lines(explanation)
    if explanation.calls:
        yield from _failed_call_lines(explanation)
        yield from _join_lines(explanation)
    elif explanation.candidates:
        yield from _candidate_lines(explanation)
    elif explanation.op:
        yield ["Failed in: ", (explanation.op, "op")]
    if explanation.frames:
        if explanation.op:
            yield []
        yield from _call_stack_lines(explanation, all_frames)
    if explanation.memory:
        yield from _memory_lines(explanation.memory)
    if explanation.other_errors:
        yield from ([], ["Other errors in the log:"], *([f"  {error}"] for error in explanation.other_errors))
    for hint in explanation.hints:
        yield from ([], [hint])
    if explanation.named_file:
        yield from ([], [f"For the inputs' types, explain the file that the log names: {explanation.named_file}"])
