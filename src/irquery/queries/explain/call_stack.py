"""The call stack of a failure, and which of its frames are true calls."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from irquery.model.graph import BRANCH_MARK, Graph, Node, Unresolved, show_input
from irquery.model.locations import Frame, Stack, find_user_frame, is_bprop
from irquery.model.operators import SWITCH_OPS
from irquery.queries.explain.log.errors import read_message
from irquery.queries.explain.messages import message_of, stated
from irquery.queries.explain.names import is_unpacking, looked_up_name, variable_name


def is_jump(node: Node) -> bool:
    """Whether a node only enters a branch, a loop or the code after one. The compiler makes a graph of each."""
    callee = node.callee
    if isinstance(callee, Node):
        return callee.op in SWITCH_OPS
    if isinstance(callee, Graph | Unresolved) and BRANCH_MARK.search(show_input(callee)):
        return True
    if not isinstance(callee, Graph) or callee.frame is None or callee.frame != node.graph.frame:
        return False
    # Some files have no marks. A function's graphs share its `def` line, and a call of the first is a recursion.
    return callee is not next(graph for graph in callee.module.graphs if graph.frame == callee.frame)


def recursive_call(nodes: Sequence[Node]) -> Node | None:
    """If the calls went too deep, the marked call that the message's stack repeats most."""
    if not nodes or not stated("too deep", nodes[-1]):
        return None
    counts = Counter(read_message(message_of(nodes[-1])).frames)
    calls = [node for node in nodes if node.frames and counts[node.frames[-1]] > 2 and not is_jump(node)]
    return max(calls, key=lambda node: (node.user_frame is not None, counts[node.frames[-1]]), default=None)


def _frames_of(node: Node) -> Stack:
    """A value that is read after a branch or a loop gets the line of that use. Its unnamed operands have its own."""
    if not node.name.startswith(("Φ", "ф")):
        return node.frames
    operands = [each for each in node.inputs if isinstance(each, Node) and not variable_name(each)]
    return next((each.frames for each in operands if each.frames and not looked_up_name(each)), node.frames)


def frames_near_gradient(nodes: Sequence[Node]) -> tuple[Stack, str] | None:
    """A failed gradient has no frame. Return the nearest lines of the model, and what they are."""
    if not nodes or not nodes[-1].is_backward:
        return None
    functions = tuple(frame for node in nodes[1:] if (frame := node.graph.frame) and not frame.is_library)
    results = (graph.result for graph in nodes[-1].graph.module.graphs if graph.frame and is_bprop(graph.frame))
    bprops = {result.frames[-1] for result in results if result and result.frames}
    if len(bprops) == 1:
        return (*functions, *bprops), "the result of your `bprop`; check that it has the shape and dtype of the input"
    return (functions, "the function whose gradient failed") if functions else None


def _has_first_use(node: Node, caller: Node | None) -> bool:
    """Whether a jump has the line of its cell's first use. The call of the cell has the true line then."""
    if caller is None or not (node.frames and caller.frames) or is_jump(caller) or is_unpacking(caller):
        return False
    frame = node.frames[-1]
    return is_jump(node) and not _is_in_own_function(frame, node) and frame.path == caller.frames[-1].path


def failure_frames(nodes: Sequence[Node], logged: Stack) -> Stack:
    """The frames of the marked nodes, outermost first. `logged` are the frames of the error message."""
    recursion = recursive_call(nodes)
    if recursion:
        nodes = nodes[: nodes.index(recursion) + 1]
    nodes = [node for caller, node in zip([None, *nodes], nodes, strict=False) if not _has_first_use(node, caller)]
    # A node's own stack may repeat the frames of the calls around it.
    frames = tuple(reversed(dict.fromkeys(frame for node in reversed(nodes) for frame in reversed(_frames_of(node)))))
    if recursion:
        return frames
    if nodes and stated("too deep", nodes[-1]):  # The rounds of a loop count as calls. The last one is chance.
        counts = Counter(frame[:2] for frame in logged)
        for index, frame in enumerate(frames):
            if counts[frame[:2]] > 2 and not frame.is_library and re.match(r"\s*(?:for|while)\b", frame.text or ""):
                return frames[: index + 1]
    # The log may go deeper than the marks: into a function that could not even be parsed.
    printed = {frame[:2] for node in nodes for frame in node.frames}
    if logged and (not find_user_frame(frames) or logged[-1][:2] not in printed):
        frames = logged if find_user_frame(logged) or not frames else frames
    return frames


def _is_statement(frame: Frame) -> bool:
    """Whether a frame is a `def`, an `if` or a loop itself, and not a call in its condition."""
    text = frame.text or ""
    if text.lstrip().startswith("def "):
        return True
    start = re.match(r"(\s*)(?:if|elif|for|while)\b", text)
    if start is None:
        return False
    if frame.column is None:
        return "(" not in text
    return frame.column <= len(start[1])


def _is_in_own_function(frame: Frame, node: Node) -> bool:
    """A jump may carry the line that called its function, which is a true call."""
    function = node.graph.frame
    return function is None or (frame.path == function.path and frame.line >= function.line)


def _true_calls(frames: Stack, nodes: Sequence[Node]) -> Stack:
    """Leave out the frames of branches and loops. The innermost frame, and the user's innermost, always stay."""
    jumps: set[Frame] = set()
    calls: set[Frame] = set()
    caller = None
    for node in (each for each in nodes if each.frames):
        frame = node.frames[-1]
        if not is_jump(node):
            calls.update(node.frames)
        elif _is_in_own_function(frame, node):
            jumps.add(frame)
        elif caller and is_unpacking(caller) and caller.frames[-1].path == frame.path and caller.frames[-1] != frame:
            # MindSpore 1.x may give `f(*args)` another line of its function. The jump has the true one.
            calls.discard(caller.frames[-1])
            jumps.add(caller.frames[-1])
        caller = node
    main = find_user_frame(frames)
    kept = []
    for index, frame in enumerate(frames):
        is_call = frame in calls or not (frame in jumps or _is_statement(frame))
        if is_call or frame is main or index == len(frames) - 1:
            kept.append(frame)
    return tuple(kept)


def folded_stack(frames: Stack, nodes: Sequence[Node]) -> dict[Frame, int]:
    """Return each frame of a true call once, with how often a recursion at least repeats it; else with 1.

    The file marks a repeated node only once, so the number comes from the stack in its message.
    """
    frames = _true_calls(frames, nodes)
    logged = read_message(message_of(nodes[-1])).frames if nodes else ()
    counts = Counter(frames) | Counter(logged)
    folded = reversed(dict.fromkeys(reversed(frames)))
    return {frame: counts[frame] if counts[frame] > 2 else 1 for frame in folded}
