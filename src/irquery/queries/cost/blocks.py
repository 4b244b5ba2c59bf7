"""The blocks of memory that one step takes, and from which kernel to which each is held.

The rules are those of MindSpore's allocator on Ascend. They were measured with its memory tracker, in a dry run.
"""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from irquery.model.graph import FORWARD_ID, UNIQUE_ID, Graph, Input, Node, Parameter, is_monad, primal_id
from irquery.model.operator_facts import facts_of
from irquery.model.operators import (
    FUSED_PREFIX,
    INLINED_BRANCH_OPS,
    ITEM_OPS,
    OPENS_BRANCHES,
    ORDER_OPS,
    RESHAPE_OPS,
    TRANSPARENT_OPS,
    TUPLE_OPS,
    copies_to_host,
    is_assignment,
    is_communication,
    is_kernel,
)
from irquery.model.traversal import look_through, reused_inputs
from irquery.model.types import Type
from irquery.model.values import Tensor
from irquery.queries.launch.branches import InlinedIf
from irquery.queries.launch.streams import launches

_ALIGNMENT = 512
_PADDING = 32


class UnknownSize(Exception):
    def __init__(self, value: Node | Parameter) -> None:
        self.value = value


@dataclass(eq=False, slots=True)
class Block:
    """`owner` is None for a constant. `first` and `last` are places in the launch order."""

    size: int
    owner: Node | Parameter | None
    first: int | None = None
    last: int = -1
    may_be_shared: bool = False
    """Whether it is a constant with no printed data, which may be the same as an earlier one that prints alike."""


@dataclass(frozen=True, slots=True)
class _View:
    block: Block


_Value: TypeAlias = Block | _View | tuple["_Value", ...] | None


def _blocks_in(value: _Value) -> Iterator[Block]:
    pending = [value]
    seen = set()  # Tuples can share their items.
    while pending:
        each = pending.pop()
        if isinstance(each, tuple):
            if id(each) not in seen:
                seen.add(id(each))
                pending += each
        elif each is not None:
            yield each.block if isinstance(each, _View) else each


class Allocation:
    """`blocks` are those of a graph whose kernels are launched in a given order.

    `taken` has the number of the branch that each `if` takes. `kernels` has none of the other branches.
    """

    def __init__(self, graph: Graph, kernels: Sequence[Node], taken: Sequence[tuple[InlinedIf, int]] = ()) -> None:
        self.blocks: list[Block] = []
        self._branch_results = {each.gather: each.results[number] for each, number in taken}
        self._end = len(kernels) - 1
        self._values: dict[Node | Parameter, _Value] = {}
        self._constants: dict[str, Block] = {}
        self._equal_calls: Counter[Hashable] = Counter()
        self._surely_distinct: Counter[Tensor] = Counter()
        self._outputs = _returned_nodes(graph)
        for parameter in graph.parameters:
            self._values[parameter] = None if is_monad(parameter) else self._allocate(parameter.type, parameter)
            if parameter.is_weight:
                self._hold_always(self._values[parameter])
            elif parameter.users:  # The inputs are copied to the device before the first kernel.
                _hold(_blocks_in(self._values[parameter]), 0)
        read: dict[Node, list[Block]] = defaultdict(list)
        for node in graph.topological_order():
            inputs = [self._value_of(each, node) for each in self._branch_results.get(node, node.inputs)]
            self._values[node] = self._result(node, inputs)
            if is_kernel(node.op):
                read[node] = list(_blocks_in(tuple(inputs)))
        self._hold_while_used(kernels, read)
        _hold(_blocks_in(self._values[graph.result] if graph.result else None), self._end)
        for block in self.blocks:
            if block.owner is None and block.first is not None:  # A constant is loaded only if a kernel reads it.
                self._hold_always(block)

    def _new_block(self, size: int, owner: Node | Parameter | None) -> Block:
        self.blocks.append(Block(-(-(size + _PADDING) // _ALIGNMENT) * _ALIGNMENT, owner))
        return self.blocks[-1]

    def _allocate(self, type_: Type | None, owner: Node | Parameter) -> _Value:
        if type_ is not None and type_.elements is not None:
            return tuple(self._allocate(each, owner) for each in type_.elements)
        if type_ is not None and type_.kind not in ("Tensor", "Scalar", "Tuple", "List"):
            return None
        if type_ is None or type_.bytes is None:
            raise UnknownSize(owner)
        return self._new_block(type_.bytes, owner)

    def _hold_always(self, value: _Value) -> None:
        _hold(_blocks_in(value), 0)
        _hold(_blocks_in(value), self._end)

    def _value_of(self, value: Input, reader: Node) -> _Value:
        if isinstance(value, Node | Parameter):
            return self._values.get(value)
        if isinstance(value, tuple | list) and any(isinstance(each, Tensor) for each in value):
            return tuple(self._value_of(each, reader) for each in value)
        if value is None or is_monad(value):
            return None
        size = Type("Tensor", value.dtype, value.shape).bytes or 0 if isinstance(value, Tensor) else 0
        if isinstance(value, Tensor) and not value.is_whole:
            return self._unprinted_constant(value, size, reader)
        if repr(value) not in self._constants:
            self._constants[repr(value)] = self._new_block(size, None)
        return self._constants[repr(value)]

    def _unprinted_constant(self, value: Tensor, size: int, reader: Node) -> Block:
        """Big constants print alike, but some are surely different ones.

        CSE would have merged two equal calls of one constant. Each inlined call of a graph has its own copies.
        And the zeros that clear a gradient are made for that gradient.
        """
        inputs = tuple(each if isinstance(each, Node | Parameter) else repr(each) for each in reader.inputs)
        ids = primal_id(reader, UNIQUE_ID), primal_id(reader, FORWARD_ID)
        calls = [(value, reader.op, inputs), *([(value, reader.op, ids)] if any(ids) else [])]
        self._equal_calls.update(calls)
        distinct = max(self._equal_calls[call] for call in calls)
        block = self._new_block(size, None)
        block.may_be_shared = distinct <= self._surely_distinct[value] and not is_assignment(reader.op)
        self._surely_distinct[value] = max(self._surely_distinct[value], distinct)
        return block

    def _result(self, node: Node, inputs: Sequence[_Value]) -> _Value:
        op, first = node.op, inputs[0] if inputs else None
        if op in ORDER_OPS:
            return None
        if node.id is None or op in TRANSPARENT_OPS:
            return first
        if op in INLINED_BRANCH_OPS:
            return tuple(inputs[1:] if op == OPENS_BRANCHES else inputs)
        if copies_to_host(op, node.inputs):
            return None
        if not is_kernel(op):
            return _item(first, node.inputs[-1]) if op in ITEM_OPS and node.inputs else tuple(inputs)
        elements = node.type.elements if node.type else None
        if facts_of(op).is_view and (block := next(_blocks_in(first), None)):
            return tuple(_View(block) for _ in elements) if elements else _View(block)
        is_result = isinstance(first, Block) and isinstance(first.owner, Node)
        if op in RESHAPE_OPS and is_result and node not in self._outputs:
            return first
        types = elements or (node.type,)
        reused = _reused_inputs(node, len(types))
        outputs = tuple(
            inputs[reused[output]] if reused.get(output, len(inputs)) < len(inputs) else self._allocate(type_, node)
            for output, type_ in enumerate(types)
        )
        return outputs if elements else outputs[0]

    def _hold_while_used(self, kernels: Sequence[Node], read: dict[Node, list[Block]]) -> None:
        """What a collective reads or writes is held until the computation waits for it, or for a later one."""
        running: dict[str, deque[tuple[int, list[Block]]]] = defaultdict(deque)
        for place, (node, launch) in enumerate(zip(kernels, launches(kernels), strict=True)):
            for stream, last in launch.computed.items():
                while running[stream] and running[stream][0][0] <= last:
                    _hold(running[stream].popleft()[1], place - 1)
            used = [*read[node], *_blocks_in(self._values.get(node))]
            _hold(used, place)
            if is_communication(node.op):
                running[launch.stream].append((place, used))
        for unfinished in running.values():
            for _, blocks in unfinished:
                _hold(blocks, self._end)


def _reused_inputs(node: Node, outputs: int) -> Mapping[int, int]:
    """Return, for each output that takes no new memory, the input that has it."""
    if node.op.startswith(FUSED_PREFIX) and node.has_attr("side_effect_mem"):
        # Its last outputs are the weights that its members assign. Weights always stay, so any one stands for them.
        members = node.op.split("_")[1:]
        assigned = outputs if len(members) == 1 else sum(map(is_assignment, members))
        weights = (index for index, each in enumerate(map(look_through, node.inputs)) if isinstance(each, Parameter))
        return dict.fromkeys(range(outputs)[-assigned:] if assigned else (), next(weights, 0))
    return reused_inputs(node)


def _hold(blocks: Iterable[Block], place: int) -> None:
    for block in blocks:
        block.first = place if block.first is None else min(block.first, place)
        block.last = max(block.last, place)


def _item(value: _Value, index: Input) -> _Value:
    if isinstance(value, tuple) and isinstance(index, int) and -len(value) <= index < len(value):
        return value[index]
    return value


def _returned_nodes(graph: Graph) -> set[Node]:
    pending: list[Input] = [graph.result]
    found: set[Node] = set()
    while pending:
        value = pending.pop()
        if isinstance(value, Node) and value not in found:
            found.add(value)
            if value.op in TUPLE_OPS:
                pending += value.inputs
            elif value.id is None or value.op in TRANSPARENT_OPS:
                pending += value.inputs[:1]
    return found
