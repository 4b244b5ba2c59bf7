"""Pair the operations of a stage with those of an earlier stage, by operator and wiring.

Each operation gets the set of earlier ones that it can be. A pass from the inputs to the outputs keeps those whose
inputs fit, and a pass in the other direction keeps those whose users fit. Debug names, node numbers and `-opN`
are never used, because MindSpore assigns them again.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

from irquery.model.full_names import expanded_op, gradient_of
from irquery.model.graph import RECOMPUTED_MARK, Node
from irquery.model.operators import (
    FUSED_PREFIX,
    INSERTED_OPS,
    ITEM_OPS,
    MORPH,
    UNKNOWN_OP,
    WRITE_BACK,
    is_assignment,
    moves_a_value,
)
from irquery.model.values import Tensor
from irquery.origins.flow import INPUT, Flow, Operation
from irquery.origins.lazy_cells import is_lazy, weights_of_call
from irquery.origins.source import MOST_CANDIDATES, Candidates, Source, innermost_places, meet

_MOST_ROUNDS = 4
_MOST_READERS = 4096
_MOST_INSERTED = 8

_Values = Sequence[Candidates | None]
"""For each input of an operation, the earlier values that it can be, if that is known."""


class _Demand(NamedTuple):
    """The earlier values that a user reads: as the earlier stage has it, and if some operations vanished."""

    direct: set[Operation]
    every: set[Operation]


class Pairing:
    """`candidates` has an entry for each operation about which something is known.

    A `merged` operation does the work of all its candidates.
    """

    def __init__(self, flow: Flow, source: Source, skipped: Container[Operation]) -> None:
        """The `skipped` operations are known to be missing from the source."""
        self.flow = flow
        self.source = source
        self.candidates: dict[Operation, Candidates] = {}
        self.merged: set[Operation] = set()
        self._nodes: dict[Operation, Node] = {}
        self._may_be_cut = False
        """Whether this graph may be one of several that the back end cut the earlier one into."""
        templates = _template_weights(flow, source)
        for each in flow.operations:
            if each.op == INPUT and (values := source.values_named(each.node.name) | templates.get(each, frozenset())):
                self.candidates[each] = values
            elif each.op == INPUT and each.users:
                self._may_be_cut = True
            elif each.computing_node and each not in skipped:
                self._nodes[each] = each.computing_node
        for _ in range(_MOST_ROUNDS):
            before = dict(self.candidates)
            for operation in self._nodes:
                self._narrow_by_inputs(operation)
            self._narrow_by_users()
            self._remove_taken()
            if self.candidates == before:
                break

    def values(self, operation: Operation) -> Candidates | None:
        """Return the earlier values that an operation can stand for, if they are few."""
        known = self.candidates.get(operation) or self.candidates.get(self._behind_inserted(operation))
        return known if known and len(known) <= MOST_CANDIDATES else None

    def is_part(self, operation: Operation) -> bool:
        """Whether an operation may do only some of its candidate's work, or do it with another operator."""
        for each in islice(self.candidates.get(operation, ()), MOST_CANDIDATES):
            if each.op != operation.op:
                return operation.op != INPUT
        return False

    def taken(self) -> set[Operation]:
        """Return the earlier operations that are certainly in this stage as they are."""
        certain = (known for each, known in self.candidates.items() if len(known) == 1 and self._is_only_copy(each))
        return {other for known in certain for other in known}

    def _is_only_copy(self, operation: Operation) -> bool:
        node = self._nodes.get(operation)
        if node is None or self.is_part(operation) or operation.call.is_fused:
            return False
        return not node.has_attr(RECOMPUTED_MARK)

    def _remove_taken(self) -> None:
        unsure = [each for each, known in self.candidates.items() if 1 < len(known) <= MOST_CANDIDATES]
        taken = self.taken() - self.source.repeated if unsure else set()
        for each in unsure:
            if self._is_only_copy(each) and each not in self.merged:
                self.candidates[each] = self.candidates[each] - taken or self.candidates[each]

    def _behind_inserted(self, operation: Operation) -> Operation:
        for _ in range(_MOST_INSERTED):
            if not self._passes_value_on(operation):
                break
            operation = operation.inputs[0]
        return operation

    def _passes_value_on(self, operation: Operation) -> bool:
        """An operation that is new and has one input stands for that input, as an inserted Cast does."""
        if operation in self.candidates or operation not in self._nodes:
            return False
        return len(set(operation.inputs)) == 1 and not operation.op.startswith(FUSED_PREFIX)

    # ---- What an operation can be, whatever its wiring

    def _is_same_op(self, operation: Operation, other: Operation) -> bool:
        node, theirs = self._nodes[operation], other.computing_node
        if operation.op != other.op or theirs is None or self._is_surely_in_morph(node):
            return False
        if (expanded := expanded_op(node.scope)) and expanded != expanded_op(theirs.scope):
            return False
        if operation.op in ITEM_OPS and operation.inputs and other.inputs:
            is_same_producer = operation.inputs[0].op in (INPUT, other.inputs[0].op)
            return is_same_producer and _has_same_constants(node, theirs)
        return operation.op not in INSERTED_OPS or node.dtype == theirs.dtype

    def _may_be_part(self, operation: Operation, other: Operation) -> bool:
        node = self._nodes[operation]
        if other.computing_node is None or other.op in ITEM_OPS:
            return False
        if other.op == MORPH:
            return self._may_be_in_morph(node)
        if op := expanded_op(node.scope):
            return other.op == op
        if _label(other) in self._labels:  # The operator is still here, so it was not rewritten.
            return False
        if gradient_of(node.scope) and node.scope == other.computing_node.scope and not any(node.stacks):
            return True
        if operation.op == WRITE_BACK and is_assignment(other.op):
            return True
        return operation.call.is_fused or not innermost_places(node).isdisjoint(self.source.own_places(other))

    def _is_surely_in_morph(self, node: Node) -> bool:
        tree = self.source.call_tree
        return tree is not None and any(tree.frames_in_morph(stack[-1:]) for stack in node.stacks)

    def _may_be_in_morph(self, node: Node) -> bool:
        """MindSpore's own functions are called inside and outside a Morph, so their frames do not tell."""
        if moves_a_value(node.op) and not any(node.stacks):  # It was inserted.
            return False
        return self._is_surely_in_morph(node) or all(stack[-1].is_framework for stack in node.stacks if stack)

    def _prints_line_outside_morph(self, operation: Operation) -> bool:
        tree, frame = self.source.call_tree, self._nodes[operation].printed_stacks.innermost_own_frame
        return tree is not None and frame is not None and not tree.frames_in_morph((frame,))

    @cached_property
    def _labels(self) -> set[Hashable]:
        return set(map(_label, self.flow.operations))

    def _looks_inserted(self, operation: Operation) -> bool:
        """Whether a node is like those that the back end adds. Only its exact inputs can show that it is not one."""
        return operation.op in INSERTED_OPS and not operation.call.is_fused and not any(self._nodes[operation].stacks)

    # ---- From the inputs to the outputs

    def _narrow_by_inputs(self, operation: Operation) -> None:
        known = self.candidates.get(operation)
        if (known is not None and len(known) == 1) or operation in self.merged:
            return
        values = list(map(self.values, operation.inputs))
        pool = self._pool(values)
        if known is not None:
            pool = [each for each in pool if each in known]
        whole = [
            each
            for each in pool
            if each.op == operation.op and self._is_same_op(operation, each) and self._fits(operation, each, values)
        ]
        found = self._best(operation, whole, values)
        # In a fused kernel or a Morph, a part can look like the operator that comes next.
        if found and not operation.call.is_fused:
            pool = [each for each in pool if each.op == MORPH and not self._prints_line_outside_morph(operation)]
        if pool:
            parts = [each for each in pool if self._may_be_part(operation, each)]
            parts = [each for each in parts if self._fits(operation, each, values)]
            found += [each for each in parts if _is_direct(each, values)] or parts
        if found:
            self.candidates[operation] = frozenset(found)
        elif known is None and operation.op not in ITEM_OPS and (alike := self.source.alike(self._nodes[operation])):
            self.candidates[operation] = self._behind_fused_inputs(operation, alike)

    def _behind_fused_inputs(self, operation: Operation, alike: Candidates) -> Candidates:
        """A fused kernel with no body hides some operations. But what it reads still lies a few steps upstream."""
        kernels = [each for each in operation.inputs if each.op.startswith(FUSED_PREFIX)]
        read = list(filter(None, (self.values(value) for kernel in kernels for value in kernel.inputs)))
        if not read or not 1 < len(alike) <= MOST_CANDIDATES:
            return alike
        upstream = {each: self.source.upstream_of(each) for each in alike}
        return frozenset(each for each in alike if not any(map(upstream[each].isdisjoint, read))) or alike

    def _pool(self, values: _Values) -> Sequence[Operation]:
        """Return the earlier values of the known input that has the fewest readers, and those readers."""
        fewest = min(filter(None, values), key=self.source.count_readers, default=None)
        if fewest is None or self.source.count_readers(fewest) > _MOST_READERS:
            return ()
        return self.source.with_readers(fewest)

    def _fits(self, operation: Operation, other: Operation, values: _Values) -> bool:
        """Whether each known input is one that `other` reads, or is another part of it."""
        read = self.source.read_by(other)
        for each, candidates in zip(operation.inputs, values, strict=True):
            if candidates and candidates.isdisjoint(read):
                are_parts = operation.op != other.op and self.is_part(self._behind_inserted(each))
                if not (are_parts and other in candidates):
                    return False
        return True

    def _best(self, operation: Operation, pool: list[Operation], values: _Values) -> list[Operation]:
        """Choose among the candidates whose wiring fits. A test that none of them passes is ignored."""
        node = self._nodes[operation]
        if pool and self._looks_inserted(operation):
            pool = [each for each in pool if _is_direct(each, values)]
        if len(pool) < 2:
            return pool
        ids = self.source.ids(node)
        tests: tuple[Callable[[Operation], bool], ...] = (
            lambda other: self.source.ids(other.node) == ids,
            lambda other: isinstance(other.node, Node) and _has_same_constants(node, other.node),
            lambda other: self.source.may_be_at(other, innermost_places(node)),
            lambda other: len(other.inputs) == len(values),
            lambda other: _is_direct(other, values),
        )
        for test in tests:
            if len(pool) > 1:
                pool = list(filter(test, pool)) or pool
        return pool

    # ---- From the outputs to the inputs

    def _narrow_by_users(self) -> None:
        demands: dict[Operation, list[_Demand]] = {}
        ours, theirs = self.flow.outputs, self.source.flow.outputs
        if len(ours) == len(theirs) and not self._may_be_cut:
            for each, other in zip(ours, theirs, strict=True):
                demands.setdefault(each, []).append(_Demand({other}, {other}))
        for operation in reversed(self.flow.operations):
            own = demands.pop(operation, [])
            if own:
                self._meet(operation, own)
            if self._passes_value_on(operation):
                demands.setdefault(operation.inputs[0], []).extend(own[:MOST_CANDIDATES])
            elif known := self.values(operation):
                # A merged operation needs the input of each of its candidates, so these were merged too.
                groups = [frozenset([each]) for each in sorted(known)] if operation in self.merged else [known]
                for index, each in enumerate(operation.inputs):
                    if len(self.candidates.get(each, ())) != 1:
                        found = (self._demand(operation, index, group) for group in groups)
                        demands.setdefault(each, []).extend(filter(None, found))

    def _demand(self, operation: Operation, index: int, known: Candidates) -> _Demand | None:
        """Return the earlier values that one input of an operation can be."""
        direct: set[Operation] = set()
        for other in known:
            if other.op != operation.op:
                direct.update([other, *other.inputs])
            elif len(other.inputs) == len(operation.inputs):
                direct.add(other.inputs[index])
            else:
                direct.update(other.inputs)
        every = {each for value in direct for each in self.source.stands_for(value)}
        return None if any(each.op == UNKNOWN_OP for each in every) else _Demand(direct, every)

    def _meet(self, operation: Operation, demands: list[_Demand]) -> None:
        """Keep the candidates that the users can read."""
        known = self.candidates.get(operation)
        readings = partial(self._readings, operation) if known is None else known.intersection
        if options := list(filter(None, (readings(each.direct) or readings(each.every) for each in demands))):
            self.candidates[operation], is_merged = meet(options)
            if is_merged:
                self.merged.add(operation)

    def _readings(self, operation: Operation, demand: set[Operation]) -> Candidates:
        """Return what an operation that has no candidates yet can be, among the values that a user reads."""
        if operation.op == INPUT:
            return frozenset(each for each in demand if each.node.shape == operation.node.shape)
        if operation not in self._nodes or self._looks_inserted(operation):
            return frozenset()
        found = [each for each in demand if self._is_same_op(operation, each)]
        if not found or operation.call.is_fused:
            found += [each for each in demand if self._may_be_part(operation, each)]
        return frozenset(found)


def _template_weights(flow: Flow, source: Source) -> dict[Operation, Candidates]:
    """In the stage before inlining, every lazy cell reads the weights of the first."""
    calls = [call for call in flow.calls if source.call_tree and is_lazy(call.graph)]
    return {weight: source.values_named(name) for call in calls for name, weight in weights_of_call(call)}


def _is_direct(other: Operation, values: _Values) -> bool:
    """Whether each of these values is an input of an earlier operation, or a part of it, with nothing in between."""
    # The parts of an operator that has several results give one of them, so its items are gone.
    read = [*other.inputs, *(each for value in other.inputs if value.op in ITEM_OPS for each in value.inputs)]
    return all(not each or other in each or not each.isdisjoint(read) for each in values)


def _label(operation: Operation) -> Hashable:
    return operation.op, operation.node.dtype, operation.node.shape


def _has_same_constants(node: Node, other: Node) -> bool:
    """The back end converts some constants to another kind, so only those of one kind are compared."""
    for ours, theirs in zip(node.inputs, other.inputs, strict=False):
        if isinstance(ours, Tensor) and isinstance(theirs, Tensor):
            if ours.data != theirs.data and ours.dtype == theirs.dtype:
                return False
        elif type(ours) is type(theirs) and isinstance(ours, int | float | tuple | str) and ours != theirs:
            return False
    return True
