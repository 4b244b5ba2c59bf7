"""Find the lines of the calls that MindSpore gives no frame.

Those are `x.sum(axis=1)`, `f(x, k=1)`, `f(*args)`, loop operators, and all in a function of a `MultitypeFuncGraph`.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from operator import attrgetter

from irquery.model.graph import Graph, Module, Node
from irquery.model.locations import Frame, is_definition
from irquery.model.operators import DICT_OPS, INSERTED_OPS, ITEM_OPS, LOOP_OPS, TUPLE_OPS
from irquery.model.stage import group_by
from irquery.origins.own_frames import definition, is_from_bytecode, is_registered, own_frame

_UNPACK_CALL = "UnpackCall"
_ARGUMENTS = r"(?:[^()]|\([^()]*\)){0,200}?"
_KEYWORD_CALL = re.compile(rf"\.(\w+)\((?={_ARGUMENTS}\w ?=[^=])")
_STARRED_CALL = re.compile(rf"\((?=(?:{_ARGUMENTS},)? ?\*)")
_MOST_VISITS = 32


class FramelessCalls:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._spelt_out: dict[Graph, dict[Node, set[Frame]]] = {}
        self._quotes: dict[Frame, dict[int, str | None]] = {}

    def possible_lines(self, node: Node) -> Sequence[Frame]:
        """Return the lines on which a node with no frame can be. A node that the compiler made up has none."""
        graph = node.graph
        function = definition(graph)
        if function is None or is_from_bytecode(graph):
            return ()
        if frame := self._frame_of(node):
            return [frame]
        # A wrapper of the compiler's, such as that of `grad`, has the `def` of a function, and none of its lines.
        is_written = is_registered(function) or any(map(own_frame, graph.nodes))
        if function.is_framework or not is_written or node.op in INSERTED_OPS | ITEM_OPS:
            return ()
        lines = {each.line: each for each in (*self._lines_between_neighbours(node, function), *self._spelt_on(node))}
        return [lines[number] for number in sorted(lines)]

    def _spelt_on(self, node: Node) -> set[Frame]:
        if node.graph not in self._spelt_out:
            self._spelt_out[node.graph] = _frames_of_keyword_calls(node.graph)
        return self._spelt_out[node.graph].get(node, set())

    def _frame_of(self, node: Node) -> Frame | None:
        if frame := _frame_in_body(node):
            return frame
        lines = self._spelt_on(node)
        return next(iter(lines)) if len(lines) == 1 else None

    def _lines_between_neighbours(self, node: Node, function: Frame) -> list[Frame]:
        """A call comes after its inputs and before its users. The text of some lines in between rules those out."""
        header = (function.text or "").strip()
        body_start = function.line
        if header.startswith("@"):
            body_start += 2
        elif header.startswith("def ") and header.endswith((":", ",", "(")):
            body_start += 1
        first = max([body_start, *(each.line for each in _frames_next_to(node, attrgetter("inputs"), self._frame_of))])
        ends = [function, *_frames_next_to(node, attrgetter("users"), self._frame_of)]
        last = min(each.end_line or each.line for each in ends)
        quotes = self._quotes_in(function)
        lines = [Frame(function.path, line, quotes.get(line), line) for line in range(first, last + 1)]
        if _functions_of_loop(node):
            return lines
        return [each for each in lines if each.text is None or _may_have_frameless_call(each.text)] or lines

    def _quotes_in(self, function: Frame) -> dict[int, str | None]:
        if function not in self._quotes:
            frames = (own_frame(node) for graph in self._graphs[function] for node in graph.nodes)
            self._quotes[function] = {frame.line: frame.text for frame in frames if frame}
        return self._quotes[function]

    @cached_property
    def _graphs(self) -> dict[Frame | None, list[Graph]]:
        return group_by(self._module.graphs, lambda graph: graph.frame)


def _code(line: str) -> str:
    """Return a line of Python without its strings and its comment."""
    return re.sub(r"\"[^\"]*\"|'[^']*'|#.*", "", line)


def _may_have_frameless_call(line: str) -> bool:
    code = _code(line)
    return bool(_KEYWORD_CALL.search(code) or _STARRED_CALL.search(code)) or code.count("(") > code.count(")")


def _frames_of_keyword_calls(graph: Graph) -> dict[Node, set[Frame]]:
    """Return frames for some of the nodes that have none. A node with several is on one of them.

    The nodes that pack the arguments of a function have its frame. Other calls have no such nodes. But one is
    on a neighbour's line if that line spells as many calls of its kind as there are such nodes next to the line.
    """
    found: dict[Node, set[Frame]] = {}
    claims: dict[tuple[Frame, str], list[Node]] = {}
    loops: dict[Frame, list[Node]] = {}
    for node in (each for each in graph.nodes if _frame_in_body(each) is None):
        if packed := _frame_of_packer(node):
            found[node] = {packed}
        nearby = (
            [packed]
            if packed
            else [*_frames_next_to(node, _inputs_and_users, _frame_in_body), *_frames_in_callee(node)]
        )
        for line in {_whole_line(frame) for each in _functions_of_loop(node) for frame in _callers_in(graph, each)}:
            loops.setdefault(line, []).append(node)
        for line in set(map(_whole_line, nearby)):
            for kind in _calls_in(line):
                if kind in _callee_name(node):
                    claims.setdefault((line, kind), []).append(node)
    fitting: dict[Node, set[Frame]] = {}
    for (line, kind), nodes in claims.items():
        if len(nodes) == _calls_in(line)[kind]:
            for node in nodes:
                fitting.setdefault(node, set()).add(line)
    for node, lines in fitting.items():
        if len(lines) > 1:  # Calls share their arguments, also with a branch that is never taken.
            lines = lines & _lines_that_callee_proves(node) or lines
        found.setdefault(node, lines)
    of_loops: dict[Node, set[Frame]] = {}
    for line, nodes in loops.items():  # The function of a loop prints the line that first names it.
        if len(nodes) == 1:
            of_loops.setdefault(nodes[0], set()).add(line)
    return of_loops | found


def _frame_in_body(node: Node) -> Frame | None:
    """The tuple of `*args` has its frame in the `def`, and not in the call that passes it on."""
    frame = own_frame(node)
    text = frame.text or "" if frame else ""
    is_starred_parameter = frame and text.encode()[: frame.column or 0].endswith(b"*") and is_definition(text)
    return None if is_starred_parameter else frame


def _is_unpacking(node: Node) -> bool:
    return isinstance(node.callee, Graph) and _UNPACK_CALL in node.callee.name


def _frame_of_packer(node: Node) -> Frame | None:
    packers = [each for each in node.inputs if isinstance(each, Node) and each.op in TUPLE_OPS | DICT_OPS]
    frames = (_frame_in_body(each) for each in packers if each.graph is node.graph)
    return next(filter(None, frames), None) if _is_unpacking(node) else None


def _frames_in_callee(node: Node) -> list[Frame]:
    """The function that gets the unpacked arguments prints the stack of one caller, which may be this one."""
    callee = node.inputs[0] if _is_unpacking(node) and node.inputs else None
    return _callers_in(node.graph, callee) if isinstance(callee, Graph) else []


def _lines_that_callee_proves(node: Node) -> set[Frame]:
    """The line that the callee prints is this call's, unless another use of the callee can be on it."""
    lines = set(map(_whole_line, _frames_in_callee(node)))
    uses = node.graph.module.graph_users.get(node.inputs[0], ()) if lines else ()
    for other in uses:
        if other is not node and other.graph.frame == node.graph.frame:
            # `grad(net)(*inputs, sens)` has no frame for its first call, which is on the line of the second.
            frame = own_frame(other) or next(filter(None, map(_frame_of_packer, other.users)), None)
            if frame is None:
                return set()
            lines.discard(_whole_line(frame))
    return lines


def _callers_in(graph: Graph, callee: Graph) -> list[Frame]:
    """Return the frames in a graph's function that another graph prints as those of its caller."""
    function = graph.frame
    if callee.result is None or function is None:
        return []
    return [frame for frame in callee.result.frames if function.encloses(frame) and frame != function]


def _functions_of_loop(node: Node) -> list[Graph]:
    """Return the user's functions that a loop operator calls. The compiler puts graphs of its own in between."""
    is_loop = node.op in LOOP_OPS or (isinstance(node.callee, Graph) and node.callee.frame is None)
    queue = [each for each in (node.callee, *node.inputs) if is_loop and isinstance(each, Graph)]
    for graph in queue:
        if graph.frame is None and len(queue) < _MOST_VISITS:
            named = (each for inner in graph.nodes for each in (inner.callee, *inner.inputs) if isinstance(each, Graph))
            queue += [each for each in dict.fromkeys(named) if each not in queue]
    return [graph for graph in queue if graph.frame and not graph.frame.is_framework]


def _inputs_and_users(node: Node) -> Sequence[object]:
    return [*node.inputs[:_MOST_VISITS], *node.users[:_MOST_VISITS]]


def _frames_next_to(
    start: Node, step: Callable[[Node], Iterable[object]], frame_of: Callable[[Node], Frame | None]
) -> list[Frame]:
    """Search one function, through the nodes that have no frame."""
    queue = [start]
    found = []
    for node in queue:
        for other in step(node):
            if isinstance(other, Node) and other.graph.frame == start.graph.frame and other not in queue:
                if frame := frame_of(other):
                    found.append(frame)
                elif len(queue) < _MOST_VISITS:
                    queue.append(other)
    return found


def _whole_line(frame: Frame) -> Frame:
    return Frame(frame.path, frame.line, frame.text, frame.line)


def _calls_in(line: Frame) -> Counter[str]:
    """Count the calls with a keyword by their method, and those with a `*` as one more kind."""
    text = _code(line.text or "")
    starred = [] if is_definition(text) else [_UNPACK_CALL] * len(_STARRED_CALL.findall(text))
    return Counter(map(_plain, [*_KEYWORD_CALL.findall(text), *starred]))


def _callee_name(node: Node) -> str:
    graphs = [each.name for each in (node.callee, *node.inputs[:1]) if isinstance(each, Graph)]
    return _plain(" ".join(graphs) or node.op)


def _plain(name: str) -> str:
    """`masked_fill` is the operator `MaskedFillScalar`, or a graph such as `deprecated_tensor_masked_fill`."""
    return name.replace("_", "").lower()
