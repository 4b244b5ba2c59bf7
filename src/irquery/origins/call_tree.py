"""The true stack of each operator of the stage before inlining.

That stage keeps one graph for all calls of a function with equal types, so its printed stacks have the frames of
one caller only. But each node's last frame is its own. The true stack is the chain of these, along the calls.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from irquery.model.graph import BRANCH_MARK, Graph, Module, Node
from irquery.model.locations import Frame, Stack, own_code, spelled
from irquery.model.operators import GRADIENT_OP, MORPH
from irquery.model.stage import group_by
from irquery.origins.flow import Call, Flow, Operation, Value, parts_of
from irquery.origins.frameless_calls import FramelessCalls
from irquery.origins.lazy_cells import is_lazy
from irquery.origins.own_frames import at_line_of_method, definition, own_frame


class CallPath(NamedTuple):
    frames: Stack = ()
    is_reached: bool = True
    """False in a graph whose calls could not be followed."""
    unplaced_in: Stack = ()
    """The `def` around each call that has no frame."""
    maybe_at: Stack = ()
    """The lines on which those calls can be, where that is known."""
    lacks_line: bool = False
    """Whether such a call is the innermost one outside MindSpore."""

    @property
    def ends_in_function(self) -> bool:
        """Whether `frames` leads to the `def` around that call. It does not if the compiler made the call up."""
        return bool(self.unplaced_in) and own_code(self.frames)[-1:] == self.unplaced_in[-1:]


def jump_start(call: Call) -> Call | None:
    """If a call stays in its function, return the call that it comes from.

    It leads to a branch, a loop or the code after one, or from the wrapper that unpacks the function's arguments.
    """
    node, caller = call.node, call.caller
    while caller and caller.caller and definition(caller.graph) is None and not (node and own_frame(node)):
        node, caller = caller.node, caller.caller
    if caller is None or node is None or call.graph.frame != caller.graph.frame:
        return None
    return caller if BRANCH_MARK.search(call.graph.name) or own_frame(node) is None else None


def _extended(path: CallPath, graph: Graph, lines: Sequence[Frame]) -> CallPath:
    """Add a place in a graph's function, which is on one of some lines. The frame of the `def` comes first."""
    function = definition(graph)
    if len(lines) == 1:
        frames = (*path.frames, function, *lines) if function else (*path.frames, *lines)
        return path._replace(frames=frames, lacks_line=path.lacks_line and lines[0].is_framework)
    if function is None or function.is_framework:
        return path
    frames = (*path.frames, function) if lines else path.frames
    return CallPath(frames, path.is_reached, (*path.unplaced_in, function), (*path.maybe_at, *lines), lacks_line=True)


def _names_a_parameter(frame: Frame, graph: Graph) -> bool:
    return any(parameter.name == spelled(frame) for parameter in graph.parameters)


class CallTree:
    """Calls that do the same work on the same lines are followed once: see `_key_of_work`."""

    def __init__(self, module: Module) -> None:
        self._frameless = FramelessCalls(module)
        self._lines: dict[Node, Sequence[Frame]] = {}
        self._paths: dict[Call, CallPath] = {}
        operands = (node.inputs[0] for node in module.nodes if node.op == GRADIENT_OP and node.inputs)
        self._differentiated = {each for each in operands if isinstance(each, Graph)}
        self._calls_for_loss: dict[Hashable, Call] = {}
        self.flow = Flow(module, key_of_work=self._key_of_work)

    def _key_of_work(self, call: Call, arguments: Sequence[Value]) -> Hashable:
        """Each micro-batch calls a lazy cell from the same lines.

        And a step may call its network for the loss, and again for the gradient. The compiler merges those two.
        """
        if call.graph in self._differentiated:
            work = call.graph, tuple(value for value, _ in parts_of(arguments))
            if call.is_differentiated:
                return self._calls_for_loss.pop(work, None)
            self._calls_for_loss[work] = call
            return call
        if is_lazy(call.graph) and call.caller:
            return call.graph, call.caller.graph, own_code(self.path_of(call).frames)
        return None

    def path_of(self, call: Call) -> CallPath:
        """Return the frames that lead to a call."""
        chain = [call]
        while chain[-1] not in self._paths and (caller := chain[-1].caller):
            chain.append(caller)
        for each in reversed(chain):
            if each not in self._paths:
                self._paths[each] = self._find_path(each)
        return self._paths[call]

    def _find_path(self, call: Call) -> CallPath:
        if call.caller is None or call.node is None:
            is_entry = call.graph is call.graph.module.entry
            return CallPath(is_reached=is_entry, lacks_line=not is_entry)
        if start := jump_start(call):
            return self._paths[start]
        return _extended(self._paths[call.caller], call.caller.graph, self._lines_of(call.node))

    def _lines_of(self, node: Node) -> Sequence[Frame]:
        """Return the line of a node, or all that it can have."""
        if node not in self._lines:
            frame = own_frame(node)
            self._lines[node] = [at_line_of_method(node, frame)] if frame else self._frameless.possible_lines(node)
        return self._lines[node]

    def site_of(self, call: Call) -> Frame | None:
        """Return the frame that makes a call, if it is known. The compiler may have put wrappers in between."""
        node, caller = call.node, call.caller
        while node and caller:
            if lines := self._lines_of(node):
                return lines[0] if len(lines) == 1 else None
            if definition(caller.graph) and caller.graph.frame != call.graph.frame:
                break
            node, caller = caller.node, caller.caller
        return None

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
        lines = self._lines_of(operation.node) if isinstance(operation.node, Node) else ()
        return _extended(self.path_of(operation.call), operation.call.graph, lines)

    def second_stack(self, call: Call, stack: Stack) -> Stack | None:
        """For a stack through the call for the loss, return that through the call for the gradient, if it differs."""
        first = self._merged_calls[call]
        if first is None:
            return None
        ours, theirs = self.path_of(first).frames, self.path_of(first.repeats[0]).frames
        return None if own_code(ours) == own_code(theirs) else theirs + stack[len(ours) :]

    @cached_property
    def _merged_calls(self) -> dict[Call | None, Call | None]:
        around: dict[Call | None, Call | None] = {None: None}
        for call in self.flow.calls:
            around[call] = call if call.repeats and call.graph in self._differentiated else around[call.caller]
        return around

    @cached_property
    def _lazy_calls(self) -> dict[Frame | None, list[Call]]:
        return group_by((call for call in self.flow.calls if is_lazy(call.graph)), lambda call: call.graph.frame)

    @cached_property
    def templates(self) -> set[Graph]:
        """The graphs that several lazy cells share. Each cell calls it from a graph of its own."""
        by_graph = group_by((call for calls in self._lazy_calls.values() for call in calls), lambda call: call.graph)
        return {
            graph for graph, calls in by_graph.items() if len({each.caller and each.caller.graph for each in calls}) > 1
        }

    @cached_property
    def lazy_functions_on_one_path(self) -> set[Frame | None]:
        """The `construct` of each lazy class whose cells are always called through the same lines."""
        return {
            function
            for function, calls in self._lazy_calls.items()
            if len({own_code(self.path_of(each).frames) for each in calls}) == 1
        }

    def possible_stacks(self, stack: Stack) -> list[Stack]:
        """Return the stacks that a printed one can really be: its innermost function, with each of the callers."""
        for index in reversed(range(len(stack))):
            if stack[index] in self._callers:
                return [callers + stack[index:] for callers in self._callers[stack[index]]]
        return [callers + stack for callers in self._morph_callers] if stack else []

    def has_one_caller(self, stack: Stack) -> bool:
        """Whether all calls of the innermost function of a printed stack come through the same lines."""
        return len(next((self._callers[frame] for frame in reversed(stack) if frame in self._callers), ())) == 1

    def frames_in_morph(self, stack: Stack) -> Stack:
        """Return the end of a later stack, from the `def` of a Morph's function on. Only its Morph is in this stage."""
        starts = (
            index
            for index, frame in enumerate(stack)
            if not frame.is_framework and not any(each.encloses(frame) for each in self._functions_in(frame.path))
        )
        return stack[next(starts, len(stack)) :] if self._morph_callers else ()

    def _functions_in(self, path: str) -> Sequence[Frame]:
        return self._functions.get(path, ())

    @cached_property
    def _functions(self) -> dict[str, list[Frame]]:
        return group_by(filter(None, self._callers), lambda function: function.path)

    @cached_property
    def _morph_callers(self) -> set[Stack]:
        return {self._own_path(each).frames for each in self.flow.operations if each.op == MORPH}

    @cached_property
    def _callers(self) -> dict[Frame | None, set[Stack]]:
        table: dict[Frame | None, set[Stack]] = {}
        for function, frames in {(definition(call.graph), self.path_of(call).frames) for call in self.flow.calls}:
            table.setdefault(function, set()).add(own_code(frames))
        return table

    @cached_property
    def custom_bprop_calls(self) -> dict[Operation, Call]:
        """For each operation inside a cell that has a `bprop` of its own, the call of that cell."""
        outermost: dict[Call | None, Call | None] = {None: None}
        for call in self.flow.calls:
            outermost[call] = outermost[call.caller] or (call if "primal_of_bprop" in call.graph.attrs else None)
        return {each: cell for each in self.flow.operations if (cell := outermost[each.call])}
