"""Find the lines of the calls that MindSpore gives no frame: `x.sum(axis=1)`, `f(x, k=1)` and `f(*args)`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from irquery.model.graph import Graph, Node
from irquery.model.locations import Frame, is_definition
from irquery.model.operators import DICT_OPS, TUPLE_OPS

_UNPACK_CALL = "UnpackCall"
_ARGUMENTS = r"(?:[^()]|\([^()]*\)){0,200}?"
_KEYWORD_CALL = re.compile(rf"\.(\w+)\((?={_ARGUMENTS}\w ?=[^=])")
_STARRED_CALL = re.compile(rf"\((?=(?:{_ARGUMENTS},)? ?\*)")
_MOST_VISITS = 32

_Frames = Mapping[Node, Frame | None]


def frames_of_keyword_calls(frames: _Frames) -> dict[Node, Frame]:
    """`frames` has each node of one graph, with its own frame. Return frames for some of the nodes that have none.

    The nodes that pack the arguments of a function have its frame. Other calls have no such nodes. But one is
    on a neighbour's line if that line spells as many calls of its kind as there are such nodes next to the line.
    """
    frames = {node: None if frame and _is_starred_parameter(frame) else frame for node, frame in frames.items()}
    found: dict[Node, Frame] = {}
    claims: dict[tuple[Frame, str], list[Node]] = {}
    for node in (each for each, frame in frames.items() if frame is None):
        if packed := _frame_of_packer(node, frames):
            found[node] = packed
        nearby = [packed] if packed else [*_frames_next_to(node, frames), *_frames_in_callee(node)]
        for line in set(map(_whole_line, nearby)):
            for kind in _calls_in(line):
                if kind in _callee_name(node):
                    claims.setdefault((line, kind), []).append(node)
    for (line, kind), nodes in claims.items():
        if len(nodes) == _calls_in(line)[kind]:
            found.update((node, line) for node in nodes if node not in found)
    return found


def _is_starred_parameter(frame: Frame) -> bool:
    """The tuple of `*args` has its frame in the `def`, and not in the call that passes it on."""
    text = frame.text or ""
    return text.encode()[: frame.column or 0].endswith(b"*") and is_definition(text)


def _is_unpacking(node: Node) -> bool:
    return isinstance(node.callee, Graph) and _UNPACK_CALL in node.callee.name


def _frame_of_packer(node: Node, frames: _Frames) -> Frame | None:
    packers = [each for each in node.inputs if isinstance(each, Node) and each.op in TUPLE_OPS | DICT_OPS]
    return next(filter(None, map(frames.get, packers)), None) if _is_unpacking(node) else None


def _frames_in_callee(node: Node) -> list[Frame]:
    """The function that gets the unpacked arguments prints the stack of one caller, which may be this one."""
    callee, function = node.inputs[0] if _is_unpacking(node) and node.inputs else None, node.graph.frame
    if not isinstance(callee, Graph) or callee.result is None or function is None:
        return []
    return [frame for frame in callee.result.frames if function.encloses(frame) and frame != function]


def _frames_next_to(start: Node, frames: _Frames) -> list[Frame]:
    """Search the inputs and the users, through the nodes that have no frame."""
    queue = [start]
    found = []
    for node in queue:
        for other in (*node.inputs[:_MOST_VISITS], *node.users[:_MOST_VISITS]):
            if isinstance(other, Node) and other in frames and other not in queue:
                if frame := frames[other]:
                    found.append(frame)
                elif len(queue) < _MOST_VISITS:
                    queue.append(other)
    return found


def _whole_line(frame: Frame) -> Frame:
    return Frame(frame.path, frame.line, frame.text, frame.line)


def _calls_in(line: Frame) -> Counter[str]:
    """Count the calls with a keyword by their method, and those with a `*` as one more kind."""
    text = line.text or ""
    starred = [] if is_definition(text) else [_UNPACK_CALL] * len(_STARRED_CALL.findall(text))
    return Counter(map(_plain, [*_KEYWORD_CALL.findall(text), *starred]))


def _callee_name(node: Node) -> str:
    graphs = [each.name for each in (node.callee, *node.inputs[:1]) if isinstance(each, Graph)]
    return _plain(" ".join(graphs) or node.op)


def _plain(name: str) -> str:
    """`masked_fill` is the operator `MaskedFillScalar`, or a graph such as `deprecated_tensor_masked_fill`."""
    return name.replace("_", "").lower()
