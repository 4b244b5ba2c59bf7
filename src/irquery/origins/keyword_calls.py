"""Find the lines of the calls that have a keyword, as `x.sum(axis=1)` does. MindSpore gives these no frame."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from irquery.model.graph import Graph, Node
from irquery.model.locations import Frame
from irquery.model.operators import DICT_OPS, TUPLE_OPS

_KEYWORD_CALL = re.compile(r"\.(\w+)\((?=(?:[^()]|\([^()]*\)){0,200}?\w ?=[^=])")
_MOST_VISITS = 32

_Frames = Mapping[Node, Frame | None]


def frames_of_keyword_calls(frames: _Frames) -> dict[Node, Frame]:
    """`frames` has each node of one graph, with its own frame. Return frames for some of the nodes that have none.

    The nodes that pack the arguments of a function have its frame. A tensor's method has no such nodes. But it is
    on a neighbour's line if that line spells as many calls of the method as there are such nodes next to the line.
    """
    found: dict[Node, Frame] = {}
    claims: dict[tuple[Frame, str], list[Node]] = {}
    for node in (each for each, frame in frames.items() if frame is None):
        if packed := _frame_of_packer(node, frames):
            found[node] = packed
        for line in {_whole_line(each) for each in ([packed] if packed else _frames_next_to(node, frames))}:
            for method in _methods_in(line):
                if method in _callee_name(node):
                    claims.setdefault((line, method), []).append(node)
    for (line, method), nodes in claims.items():
        if len(nodes) == _methods_in(line)[method]:
            found.update((node, line) for node in nodes if node not in found)
    return found


def _frame_of_packer(node: Node, frames: _Frames) -> Frame | None:
    if not (isinstance(node.callee, Graph) and "UnpackCall" in node.callee.name):
        return None
    packers = [each for each in node.inputs if isinstance(each, Node) and each.op in TUPLE_OPS | DICT_OPS]
    return next(filter(None, map(frames.get, packers)), None)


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


def _methods_in(line: Frame) -> Counter[str]:
    return Counter(map(_plain, _KEYWORD_CALL.findall(line.text or "")))


def _callee_name(node: Node) -> str:
    graphs = [each.name for each in (node.callee, *node.inputs[:1]) if isinstance(each, Graph)]
    return _plain(graphs[-1] if graphs else node.op)


def _plain(name: str) -> str:
    """`masked_fill` is the operator `MaskedFillScalar`, or a graph such as `deprecated_tensor_masked_fill`."""
    return name.replace("_", "").lower()
