"""The call that failed, its inputs and the call stack, as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irquery.model.graph import Graph, Input, Node, Parameter, Unresolved, show_input
from irquery.model.locations import Stack
from irquery.output.text.nodes import stack_lines
from irquery.output.text.terminal import Line, shorten, table
from irquery.queries.explain.failed_call import FailedCall
from irquery.queries.explain.names import best_name

_MOST_INPUTS = 8


def _callee(node: Node) -> str:
    """Cells are graphs with names such as `construct` and `Default`, which must not look like operators."""
    if isinstance(node.callee, Graph | Unresolved):
        return f"the graph {best_name(node)}"
    return best_name(node)


def _origin(source: Input) -> Line:
    if isinstance(source, Node):
        frame = source.user_frame or (source.frames[-1] if source.frames else None)
        text = shorten((frame.text or "").strip(), 60) if frame else ""
        named = source.op == "resolve" and len(source.inputs) > 1
        what = str(source.inputs[1]) if named else _callee(source)
        return [f"from {shorten(what, 50)} ({source.id})", (str(frame or ""), "place"), text]
    if isinstance(source, Parameter):
        name = source.name.lstrip("фΦ")  # The mark of a variable that is passed into a branch or a loop.
        return [f"the {'weight' if source.is_weight else 'argument'} {name}"]
    return [shorten(show_input(source), 60)]


def _call_lines(title: str, call: FailedCall) -> Iterator[Line]:
    yield [f"{title}: ", (shorten(_callee(call.node), 80), "op"), "  ", (f"{call.node.file}:{call.node.line}", "faint")]
    rows: list[Line] = [
        [f"  input {index}", (shorten(str(argument.type or "not inferred"), 64), "type"), *_origin(argument.source)]
        for index, argument in enumerate(call.arguments[:_MOST_INPUTS])
    ]
    yield from table(rows)
    if more := len(call.arguments[_MOST_INPUTS:]):
        yield [(f"  ... and {more} more inputs", "faint")]


def failed_call_lines(calls: Sequence[FailedCall]) -> Iterator[Line]:
    """Show the last of the calls, which failed, with its inputs. The others are the calls around it."""
    failed = calls[-1]
    yours = next((call for call in reversed(calls) if call.node.user_frame), failed)
    if yours is not failed:
        yield from _call_lines("Your call", yours)
    yield from _call_lines("Failed in" if yours is failed else "Failed inside it, in", failed)


def call_stack_lines(frames: Stack, calls: Sequence[FailedCall], all_frames: bool) -> Iterator[Line]:
    yield ["Call stack, outermost first:"]
    yield from stack_lines(frames, all_frames)
