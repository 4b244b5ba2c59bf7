"""The place of a node in its own function, in the stage before inlining."""

from __future__ import annotations

from irquery.model.graph import Graph, Node
from irquery.model.locations import Frame, is_definition, spelled
from irquery.parser import shortcuts


def definition(graph: Graph) -> Frame | None:
    """Return the frame of a graph's `def`. A graph that the compiler made up prints the frame of some caller."""
    frame = graph.frame
    return frame if frame and is_definition(frame.text or "") else None


def is_from_bytecode(graph: Graph) -> bool:
    """Bytecode capture prints no end lines. The header of such a graph has the frame of its call."""
    return graph.frame is not None and graph.frame.end_line is None


def own_frame(node: Node) -> Frame | None:
    """Return the place of a node in its own function. A node that has none prints the frames of some caller."""
    graph = node.graph
    function = definition(graph)
    frame = shortcuts.last_frame(node) if function or is_from_bytecode(graph) else None
    if frame is None or frame == graph.frame:
        return None
    if is_from_bytecode(graph):
        return frame if frame.end_line is None else None
    return frame if function and function.encloses(frame) else None


def at_line_of_method(node: Node, frame: Frame) -> Frame:
    """A frame starts where its expression does. But in a chain over several lines, each method has its own line."""
    if not frame.end_line or frame.end_line == frame.line or _is_python_operator(node):
        return frame
    first_line = spelled(frame)
    has_open_bracket = sum(map(first_line.count, "([{")) > sum(map(first_line.count, ")]}"))
    line = frame.line
    receiver, is_direct = _first_receiver_with_frame(node)
    is_chain = receiver is not None and (receiver.line, receiver.column) == (frame.line, frame.column)
    if not is_direct and (is_chain or not has_open_bracket):  # Only the end of this call is known to be its own.
        line = frame.end_line
    elif receiver and is_chain:
        line = receiver.end_line or line
    if not has_open_bracket:
        line = min(line + 1, frame.end_line)
    return frame if line == frame.line else Frame(frame.path, line, None, frame.end_line)


def _first_receiver_with_frame(node: Node) -> tuple[Frame | None, bool]:
    """Follow the first inputs of a node to one that has a frame. Also return whether no node was in between."""
    is_direct = True
    while node.inputs and isinstance(node.inputs[0], Node):
        node = node.inputs[0]
        if frame := own_frame(node):
            return frame, is_direct
        is_direct = False
    return None, is_direct


def _is_python_operator(node: Node) -> bool:
    """Whether a node is no call of a method: `a + b`, `a[i]`, or a jump to a branch."""
    callee = node.callee
    if isinstance(callee, Graph):
        return callee.frame is None or callee.frame == node.graph.frame or is_registered(callee.frame)
    return isinstance(callee, Node)


def is_registered(function: Frame) -> bool:
    """Whether a `def` is one of a `MultitypeFuncGraph`. MindSpore's own operators, such as `+`, are made so."""
    return ".register(" in (function.text or "")
