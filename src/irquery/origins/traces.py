"""Carry true stacks and layers from the call tree to a later stage, one operation at a time."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, lru_cache, partial

from irquery.model.full_names import expanded_op
from irquery.model.graph import Node
from irquery.model.locations import Stack, Stacks
from irquery.model.operators import INSERTED_OPS, ITEM_OPS, MORPH, moves_a_value
from irquery.model.traces import Doubt, Layers, Trace
from irquery.origins.call_tree import CallPath, CallTree
from irquery.origins.flow import INPUT, Call, Flow, Operation
from irquery.origins.gradients import Gradients, frames_in_bprop
from irquery.origins.layers import CellLayers, common_start
from irquery.origins.lazy_cells import Renaming, renamed, renamings
from irquery.origins.pairing import Pairing
from irquery.origins.replacements import find_replacements
from irquery.origins.source import MOST_CANDIDATES, Candidates, Place, Source, is_gradient

_MOST_STEPS_TO_VALUE = 16


@lru_cache(maxsize=4096)
def users_lines(stacks: Stacks) -> tuple[Place, ...]:
    return tuple(frame[:2] for stack in stacks for frame in stack if not frame.is_framework)


@lru_cache(maxsize=4096)
def _as_forward(stacks: Stacks) -> Stacks:
    return Stacks(forward=tuple(filter(None, stacks)))


def _distinct(traces: Iterable[Trace]) -> list[Stacks]:
    """Return the first of the stacks that have the same lines of the user's."""
    firsts: dict[Hashable, Stacks] = {}
    for each in traces:
        firsts.setdefault(users_lines(each.stacks), each.stacks)
    return list(firsts.values())


def all_of(traces: Sequence[Trace]) -> Trace:
    """Return the trace of something that does the work of all of these. As in a dump, it lists them as fused."""
    if len(traces) == 1:
        return traces[0]
    stacks, *others = distinct = _distinct(traces)
    if others:
        fused = tuple(stack for each in distinct for stack in (each.own, *each.fused) if stack)
        stacks = Stacks((), fused, tuple(stack for each in distinct for stack in each.forward))
    doubt = next((each.doubt for each in traces if each.doubt), None)
    alternatives = tuple(stack for each in traces for stack in each.alternatives)
    is_from_call_tree = all(each.is_from_call_tree for each in traces)
    unplaced_in = tuple(dict.fromkeys(frame for each in traces for frame in each.unplaced_in))
    maybe_at = tuple(dict.fromkeys(frame for each in traces for frame in each.maybe_at))
    layers, template = common_start(each.layers for each in traces), common_start(each.template for each in traces)
    inner = {name for each in traces for name in (each.layer, *each.inner_layers) if name and name not in layers}
    return Trace(
        stacks, layers, doubt, alternatives, is_from_call_tree, unplaced_in, maybe_at, frozenset(inner), template
    )


def one_of(traces: Sequence[Trace]) -> Trace:
    """Return the trace of something that is one of these. It is sure if they agree, as the steps of a loop do."""
    if len(traces) == 1:
        return traces[0]
    whole = all_of(traces)
    distinct = _distinct(traces)
    if len(distinct) == 1:
        return whole
    return whole._replace(stacks=distinct[0], doubt=Doubt.NOT_PAIRED, alternatives=(*whole.stacks, *whole.alternatives))


class Traces:
    """The traces of one stage's operations. Without an earlier stage, they are what the file prints."""

    call_tree: CallTree | None = None
    """That of the stage before inlining, if the chain of earlier stages starts there."""
    layers: CellLayers | None = None

    def __init__(self, flow: Flow, as_printed: Callable[[Node], Trace]) -> None:
        self.flow = flow
        self._as_printed = as_printed
        self._known: dict[Operation, Trace | None] = {}
        self._joined: dict[Hashable, Trace | None] = {}

    @cached_property
    def source(self) -> Source:
        """This stage, prepared once for all the later ones."""
        return Source(self.flow, None)

    def of(self, operation: Operation) -> Trace | None:
        """Return None if the operation has no line."""
        if operation not in self._known:
            node, trace = operation.computing_node, self._trace(operation)
            if trace is None and node and any(node.stacks):
                trace = self._as_printed(node)
            self._known[operation] = trace
        return self._known[operation]

    def _trace(self, operation: Operation) -> Trace | None:
        return None

    def joined(self, candidates: Candidates, is_merged: bool) -> Trace | None:
        """Return the trace of a later operation that is one of these, or all of them if it is merged."""
        key = candidates, is_merged
        if key not in self._joined:
            traces = list(filter(None, map(self.of, sorted(candidates))))
            trace = None
            if traces:
                trace = all_of(traces) if is_merged else one_of(traces)
                if len(traces) < len(candidates) and not is_merged:
                    trace = trace._replace(doubt=Doubt.NOT_PAIRED, alternatives=(*trace.stacks, *trace.alternatives))
            self._joined[key] = trace
        return self._joined[key]


class EarlyTraces(Traces):
    """The stage before inlining has the call tree."""

    call_tree: CallTree
    layers: CellLayers

    def __init__(self, call_tree: CallTree) -> None:
        super().__init__(call_tree.flow, lambda node: Trace(node.printed_stacks))
        self.call_tree = call_tree
        self.layers = CellLayers(call_tree)

    @cached_property
    def source(self) -> Source:
        return Source(self.flow, self.call_tree)

    def of(self, operation: Operation) -> Trace | None:
        if operation not in self._known:
            self._known[operation] = self._along(self.call_tree.path_to(operation), operation.call)
        return self._known[operation]

    def in_bprop(self, forward: Operation, frames: Stack) -> Trace | None:
        """Return the trace of a node of a custom `bprop`, which is called where its cell was."""
        call = self.call_tree.custom_bprop_calls[forward]
        path = self.call_tree.path_of(call)
        return self._along(path._replace(frames=path.frames + frames), call)

    def in_morph(self, morph: Operation, printed: Stacks) -> Trace | None:
        """Return the trace of a node of a Morph's function. The node prints the frames inside that function."""
        path = self.call_tree.path_to(morph)
        inner = filter(None, map(self.call_tree.frames_in_morph, (*printed.forward, printed.own, *printed.fused)))
        paths = [path._replace(frames=path.frames + frames) for frames in dict.fromkeys(inner)]
        traces = [self._along(each, morph.call) for each in paths or [path._replace(lacks_line=True, unplaced_in=())]]
        return all_of(list(filter(None, traces))) if all(traces) else None

    def _along(self, path: CallPath, call: Call) -> Trace | None:
        trace = Trace(Stacks(), self.layers.of_call[call], is_from_call_tree=True, unplaced_in=path.unplaced_in)
        trace = trace._replace(maybe_at=path.maybe_at, template=self.layers.templates[call])
        if path.lacks_line and not path.ends_in_function:  # A later stage prints the line of another call for it.
            return trace if path.is_reached else None
        second = self.call_tree.second_stack(call, path.frames)
        stacks = Stacks(path.frames, (second,) if second else ())
        if not path.is_reached:
            return trace._replace(stacks=stacks, doubt=Doubt.NOT_PAIRED)
        return trace._replace(stacks=stacks, doubt=Doubt.NO_FRAME if path.unplaced_in else None)


class PairedTraces(Traces):
    """A later stage gets its traces from an earlier one."""

    def __init__(self, flow: Flow, earlier: Traces, as_printed: Callable[[Node], Trace]) -> None:
        super().__init__(flow, as_printed)
        self._earlier = earlier
        self.call_tree, self.layers = earlier.call_tree, earlier.layers
        self._renamings: dict[Call, Renaming] = {}
        if isinstance(earlier, EarlyTraces):
            self._renamings = renamings(flow.calls)
            self.layers = earlier.layers.with_lazy_cells(self._renamings.values())
        self._gradients: dict[Operation, None] = {}
        """The operations that the earlier stage does not have yet."""
        if not earlier.source.has_gradients:
            self._gradients = {
                each: None for each in flow.operations if is_gradient(each.node) or self._bprop_frames(each)
            }
        self.pairing = Pairing(flow, earlier.source, self._gradients)
        self.replacements = find_replacements(self.pairing)

    def _bprop_frames(self, operation: Operation) -> Stack:
        node = operation.computing_node
        if node and isinstance(self._earlier, EarlyTraces) and self._earlier.call_tree.custom_bprop_calls:
            return frames_in_bprop(node)
        return ()

    @cached_property
    def _linked(self) -> Gradients:
        return Gradients(self.pairing, self._gradients)

    def _trace(self, operation: Operation) -> Trace | None:
        trace = self._from_earlier(operation)
        if trace and trace.template and operation.call in self._renamings:
            trace = trace._replace(layers=renamed(trace.template, self._renamings[operation.call]), template=())
        if (
            not (trace and trace.layers)
            and moves_a_value(operation.op)
            and (layers := self._layers_of_value(operation))
        ):
            return (trace or Trace(Stacks()))._replace(layers=layers)
        return trace

    def _layers_of_value(self, mover: Operation) -> Layers:
        """A copy or a collective belongs to the value that it moves."""
        value = mover
        for _ in range(_MOST_STEPS_TO_VALUE):
            if not value.inputs:
                break
            value = value.inputs[0]
            if self.layers and value.op == INPUT:
                return self.layers.of_weight(value.node.name)
            trace = None if moves_a_value(value.op) else self.of(value)
            if trace and (trace.layers or any(trace.stacks)):
                return trace.layers
        return ()

    def _join(self, operation: Operation, candidates: Candidates, is_merged: bool) -> Trace | None:
        earlier, node = self._earlier, operation.computing_node
        if not (node and isinstance(earlier, EarlyTraces) and any(each.op == MORPH for each in candidates)):
            return earlier.joined(candidates, is_merged)
        printed = self._as_printed(node).stacks
        found = (
            earlier.in_morph(each, printed) if each.op == MORPH else earlier.of(each) for each in sorted(candidates)
        )
        traces = list(filter(None, found))
        if not traces:
            return None
        return all_of(traces) if is_merged else one_of(traces)

    def _from_earlier(self, operation: Operation) -> Trace | None:
        join = partial(self._join, operation)
        if members := self.replacements.get(operation):
            joined = (join(each, is_merged=False) for each in members)
            traces = [each for each in joined if each and not each.alternatives]
            return all_of(traces) if traces else None
        if operation not in self._gradients:
            if operation.op in ITEM_OPS and operation.inputs and operation not in self.pairing.candidates:
                return self.of(operation.inputs[0])
            return join(self.pairing.candidates.get(operation, frozenset()), operation in self.pairing.merged)
        forward = self._linked.forward.get(operation, frozenset())
        if (frames := self._bprop_frames(operation)) and isinstance(self._earlier, EarlyTraces):
            traces = list(filter(None, (self._earlier.in_bprop(each, frames) for each in sorted(forward))))
            return one_of(traces) if traces else None
        trace = join(forward, operation in self._linked.merged)
        return trace and trace._replace(stacks=_as_forward(trace.stacks))

    def earlier_return(self) -> Node | None:
        """Return the earlier stage's node that returns what this stage's entry graph does."""
        for output in self.flow.outputs:
            known = self.pairing.values(output) or frozenset()
            if len(known) == 1 and min(known) in self._earlier.flow.results_of(min(known).call):
                return min(known).call.graph.result
        return None

    def certain_sources(self, operation: Operation) -> list[Node]:
        """Return the earlier nodes whose work an operation certainly does."""
        groups = self.replacements.get(operation) or [self.pairing.candidates.get(operation, frozenset())]
        is_conversion = operation.op in INSERTED_OPS and not operation.call.is_fused and self.pairing.is_part(operation)
        if is_conversion and operation.computing_node and not expanded_op(operation.computing_node.scope):
            return []  # The back end inserted it, and gave it the stack of the node that it serves.
        nodes = ({each.computing_node for each in group} for group in groups if len(group) <= MOST_CANDIDATES)
        return [node for each in nodes if len(each) == 1 for node in each if node]
