"""The true stack of each operator of the stage before inlining.

That stage keeps one graph for all calls of a function with equal types, so its printed stacks have the frames of
one caller only. But each node's last frame is its own. The true stack is the chain of these, along the calls.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from irquery.model.graph import BRANCH_MARK, Graph, Node
from irquery.model.locations import Frame, Stack, is_definition, package_of, spelled
from irquery.origins.flow import Call, Flow, Operation
from irquery.origins.keyword_calls import frames_of_keyword_calls
from irquery.parser import shortcuts


class CallPath(NamedTuple):
    """`last_gap` is the number of frames before the last call of the user's that has no frame in the dump."""

    frames: Stack = ()
    last_gap: int | None = None
    is_reached: bool = True
    """False in a graph whose calls could not be followed."""
    unplaced_in: Stack = ()
    """The `def` around each call that has no frame."""

    @property
    def lacks_line(self) -> bool:
        """Whether the innermost line of the user's is the one that is missing."""
        return self.last_gap is not None and all(frame.is_library for frame in self.frames[self.last_gap :])


def definition(graph: Graph) -> Frame | None:
    """Return the frame of a graph's `def`. A graph that the compiler made up prints the frame of some caller."""
    frame = graph.frame
    return frame if frame and is_definition(frame.text or "") else None


def own_frame(node: Node) -> Frame | None:
    """Return the place of a node in its own function. A node that has none prints the frames of some caller."""
    function = definition(node.graph)
    frame = shortcuts.last_frame(node) if function else None
    return frame if function and frame and frame != function and function.encloses(frame) else None


def jump_start(call: Call) -> Call | None:
    """If a call stays in its function, return the call that it comes from.

    It leads to a branch, a loop or the code after one, or from the wrapper that unpacks the function's arguments.
    """
    node, caller = call.node, call.caller
    while caller and caller.caller and definition(caller.graph) is None:
        node, caller = caller.node, caller.caller
    if caller is None or node is None or call.graph.frame != caller.graph.frame:
        return None
    return caller if BRANCH_MARK.search(call.graph.name) or own_frame(node) is None else None


def _extended(path: CallPath, graph: Graph, frame: Frame | None) -> CallPath:
    """Add a place in a graph's function. As in printed stacks, the frame of its `def` comes first."""
    function = definition(graph)
    if function and frame:
        return path._replace(frames=(*path.frames, function, frame))
    if function and not function.is_library:
        return path._replace(last_gap=len(path.frames), unplaced_in=(*path.unplaced_in, function))
    return path


def _names_a_parameter(frame: Frame, graph: Graph) -> bool:
    return any(parameter.name == spelled(frame) for parameter in graph.parameters)


class CallTree:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._keyword_calls: dict[Graph, dict[Node, Frame]] = {}
        self.paths: dict[Call, CallPath] = {}
        """The frames that lead to each call."""
        for call in flow.calls:
            if call.caller is None or call.node is None:
                self.paths[call] = CallPath() if call.graph is flow.module.entry else CallPath((), 0, is_reached=False)
            elif start := jump_start(call):
                self.paths[call] = self.paths[start]
            else:
                self.paths[call] = _extended(self.paths[call.caller], call.caller.graph, self._frame_of(call.node))

    def _frame_of(self, node: Node) -> Frame | None:
        frame, graph = own_frame(node), node.graph
        if frame or definition(graph) is None:
            return frame
        if graph not in self._keyword_calls:
            self._keyword_calls[graph] = frames_of_keyword_calls({each: own_frame(each) for each in graph.nodes})
        return self._keyword_calls[graph].get(node)

    def path_to(self, operation: Operation) -> CallPath:
        """Mixed precision casts the parameters of a cell. Such a Cast belongs to the one line that reads it."""
        path = self._own_path(operation)
        if operation.op != "Cast" or not path.frames or not _names_a_parameter(path.frames[-1], operation.call.graph):
            return path
        depth = len(path.frames)
        stacks = [self._own_path(user).frames[:depth] for user in operation.users]
        is_one_line = len({tuple(frame[:2] for frame in stack) for stack in stacks}) == 1
        if is_one_line and stacks[0][:-1] == path.frames[:-1]:
            return path._replace(frames=stacks[0])
        return path

    def _own_path(self, operation: Operation) -> CallPath:
        frame = self._frame_of(operation.node) if isinstance(operation.node, Node) else None
        return _extended(self.paths[operation.call], operation.call.graph, frame)

    def possible_stacks(self, stack: Stack) -> list[Stack]:
        """Return the stacks that a printed one can really be: its innermost function, with each of the callers."""
        for index in reversed(range(len(stack))):
            if stack[index] in self._callers:
                return [callers + stack[index:] for callers in self._callers[stack[index]]]
        return [callers + stack for callers in self._morph_callers] if stack else []

    def has_one_caller(self, stack: Stack) -> bool:
        """Whether all calls of the innermost function of a printed stack come through the same lines of the user's."""
        callers = next((self._callers[frame] for frame in reversed(stack) if frame in self._callers), ())
        return len({tuple(frame for frame in each if not frame.is_library) for each in callers}) == 1

    @cached_property
    def _morph_callers(self) -> set[Stack]:
        """The function of a Morph is inlined later, so the call tree has only the way to the Morph."""
        return {self._own_path(each).frames for each in self._flow.operations if each.op == "Morph"}

    @cached_property
    def _callers(self) -> dict[Frame | None, set[Stack]]:
        table: dict[Frame | None, set[Stack]] = {}
        for function, frames in {(definition(call.graph), path.frames) for call, path in self.paths.items()}:
            table.setdefault(function, set()).add(
                tuple(frame for frame in frames if package_of(frame.path) != "mindspore")
            )
        return table

    @cached_property
    def custom_bprop_calls(self) -> dict[Operation, Call]:
        """For each operation inside a cell that has a `bprop` of its own, the call of that cell."""
        outermost: dict[Call | None, Call | None] = {None: None}
        for call in self._flow.calls:
            outermost[call] = outermost[call.caller] or (call if "primal_of_bprop" in call.graph.attrs else None)
        return {each: cell for each in self._flow.operations if (cell := outermost[each.call])}
