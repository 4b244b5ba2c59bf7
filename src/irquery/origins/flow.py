"""Follow the calls of a module, to get each operator once for every call that leads to it.

In the result, a graph before inlining and its later forms look alike: calls, tuples, Loads and monads are gone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from irquery.model.graph import FUSED_BODY, VALUE_KINDS, Graph, Input, Module, Node, Parameter, Unresolved, is_monad
from irquery.model.operators import (
    CALL,
    FUSED_GRAPH_MARK,
    FUSED_PREFIX,
    GRADIENT_OP,
    INLINED_BRANCH_OPS,
    ITEM_OPS,
    LOOP_OPS,
    ORDER_OPS,
    PARTIAL_OPS,
    SWITCH_LAYER_OPS,
    SWITCH_OPS,
    TRANSFORM_OPS,
    TRANSPARENT_OPS,
    TUPLE_OPS,
    UNKNOWN_OP,
)
from irquery.model.traversal import ItemPath

INPUT = "Parameter"
"""The operator of an input or a weight of the whole module."""

_MOST_STEPS = 500_000
_MOST_STEPS_FOR_EACH_NODE = 1000
"""The limit grows with the file. A language model takes under 3 steps for each node and micro-batch."""
_MOST_ALTERNATIVES = 16
_MOST_INPUTS = 4096
_CHOOSING_OPS = SWITCH_OPS | SWITCH_LAYER_OPS | INLINED_BRANCH_OPS


class Call:
    """One call of a graph. `node` made it, in the call `caller`. `outer` has the graph's free variables."""

    __slots__ = ("caller", "graph", "is_differentiated", "is_fused", "maker", "node", "outer", "repeats", "values")

    def __init__(self, function: _Closure, node: Node | None, caller: Call | None) -> None:
        self.graph, self.outer, _, self.is_differentiated, self.maker = function
        self.node = node
        self.caller = caller
        self.repeats: list[Call] = []
        """The later calls that do the same work. They have no operations of their own."""
        self.is_fused = node is not None and (node.op.startswith(FUSED_PREFIX) or is_fused_call(node))
        self.values: dict[Node | Parameter, Value] = {}


class Operation:
    """A node in one call of its graph. `inputs` have no constants and no monads, and tuples are flattened.

    The operator `call` joins the results of branches. `?` is a value that the file does not show, such as a gradient.
    `computing_node` is the node, unless this is one of those two or an input.
    """

    __slots__ = ("arguments", "call", "computing_node", "inputs", "node", "number", "op", "users")

    def __init__(
        self,
        op: str,
        node: Node | Parameter,
        call: Call,
        arguments: Sequence[Value],
        inputs: Sequence[Operation],
        number: int,
    ) -> None:
        self.number = number
        self.op = op
        self.node = node
        self.call = call
        self.arguments = arguments
        """The value of each of the node's inputs, in its place."""
        self.inputs = inputs
        self.users: list[Operation] = []
        self.computing_node = node if isinstance(node, Node) and op not in (UNKNOWN_OP, CALL) else None

    def __lt__(self, other: Operation) -> bool:
        return self.number < other.number

    def __repr__(self) -> str:
        return f"<Operation {self.op} of {self.node!r}>"


class _Closure(NamedTuple):
    graph: Graph
    outer: Call | None
    arguments: tuple[Value, ...] = ()
    is_differentiated: bool = False
    maker: Call | None = None
    """The call that bound the arguments."""


class _Tuple(NamedTuple):
    items: Sequence[Value]


class _Choice(NamedTuple):
    """One of several tuples or functions, as a condition decides."""

    alternatives: Sequence[Value]


Value: TypeAlias = Operation | _Closure | _Tuple | _Choice | None
"""None stands for any constant."""

_Evaluation: TypeAlias = Generator["_Evaluation", Value, Value]
"""A function that yields the evaluations whose results it needs. Calls nest deeper than Python's recursion limit."""


def is_fused_call(node: Node) -> bool:
    """Whether a node calls the subgraph of a fused kernel."""
    callee = node.callee
    if not isinstance(callee, Graph):
        return False
    if FUSED_GRAPH_MARK in callee.attrs:
        return True
    return node.graph.module.is_back_end and FUSED_PREFIX in (node.full_name or "")


class Flow:
    """`operations` are in an order in which each comes after its inputs, apart from the value that a loop carries.

    `bodies` are the graphs of the fused kernels that the module prints as primitives.
    Of the calls that have one `key_of_work`, only the first is followed, and only it counts for `runs`.
    """

    def __init__(
        self,
        module: Module,
        bodies: Iterable[Graph] = (),
        key_of_work: Callable[[Call, Sequence[Value]], Hashable] | None = None,
    ) -> None:
        self.module = module
        self._key_of_work = key_of_work
        self._work: dict[Hashable, tuple[Call, Value]] = {}
        self.operations: list[Operation] = []
        self.calls: list[Call] = []
        self.runs: Counter[Graph] = Counter()
        """How often each graph runs. A loop counts as one pass, and a branch as taken."""
        self.has_control_flow = False
        """Whether there is a branch, a loop or a call of an unknown graph."""
        self.has_loop = False
        """Whether there is one of the last two."""
        self.branch_graphs: set[Graph] = set()
        """The graphs that run in a branch, or after one."""
        self._bodies = {graph.name: graph for graph in bodies}
        self._running: set[Graph] = set()
        self._runs_for_gradients: Counter[Graph] = Counter()
        """A step may call its network for the loss, and again for the gradient. The compiler merges the two."""
        self._steps_left = _MOST_STEPS + _MOST_STEPS_FOR_EACH_NODE * len(module.nodes)
        self._last_calls: dict[Graph, tuple[Value, Counter[Graph]]] = {}
        self.outputs = self._flatten([self._run_from(module.entry, INPUT)]) if module.entry else []
        # A graph can be called in a way that is not followed here. Its operators must still be candidates.
        for graph in module.graphs:
            if graph not in self.runs:
                self._run_from(graph, UNKNOWN_OP)

    @property
    def is_whole(self) -> bool:
        """False if the calls were too many to follow one by one. Then `runs` is right, but operations are missing."""
        return self._steps_left >= 0

    def release(self) -> None:
        """Free the operations now. They refer to each other, so they would be freed late."""
        for call in self.calls:
            call.values.clear()
        for each in reversed(self.operations):
            each.users, each.inputs, each.arguments = [], (), ()
        self.operations, self.calls, self.outputs = [], [], []

    def results_of(self, call: Call) -> list[Operation]:
        """Return what one call returns."""
        return self._flatten([call.values.get(call.graph.result)]) if call.graph.result else []

    def _run_from(self, graph: Graph, parameter_op: str) -> Value:
        call = Call(_Closure(graph, None), None, None)
        arguments = [None if is_monad(each) else self._add(parameter_op, each, call) for each in graph.parameters]
        pending, result = [self._evaluate(call, arguments)], None
        earlier, self.runs, self._runs_for_gradients = self.runs, Counter(), Counter()
        while pending:
            try:
                pending.append(pending[-1].send(result))
                result = None
            except StopIteration as finished:
                pending.pop()
                result = finished.value
        # The larger count also holds for a graph that was run from here before, because no call of it was known.
        self.runs = _keep_larger(earlier, _keep_larger(self.runs, self._runs_for_gradients))
        return result

    def _flatten(self, values: Sequence[Value]) -> list[Operation]:
        inputs: list[Operation] = []
        pending = list(reversed(values))
        self._steps_left -= len(values)
        while pending and len(inputs) < _MOST_INPUTS and self._steps_left >= 0:
            value = pending.pop()
            if type(value) is Operation:
                inputs.append(value)
            elif type(value) is _Tuple:
                self._steps_left -= min(len(value.items), _MOST_INPUTS)
                pending += reversed(value.items)
        return inputs

    def _add(self, op: str, node: Node | Parameter, call: Call, values: Sequence[Value] = ()) -> Operation:
        inputs = self._flatten(values)
        operation = Operation(op, node, call, values, inputs, len(self.operations))
        for each in set(inputs):
            each.users.append(operation)
        self.operations.append(operation)
        return operation

    def _evaluate(self, call: Call, arguments: Sequence[Value]) -> _Evaluation:
        graph, result = call.graph, None
        self._steps_left -= len(graph.nodes)
        self.runs[graph] += 1
        self.calls.append(call)
        self._running.add(graph)
        call.values.update(zip(graph.parameters, arguments, strict=False))
        for node in graph.nodes:
            inputs = [self._value_of(each, node, call) for each in node.inputs]
            if node.op == CALL:
                result = yield self._apply(self._callee_of(node, call), inputs, node, call)
            elif node.op in LOOP_OPS:
                result = yield self._apply_operator(node, call, inputs)
            elif node.op.startswith(FUSED_PREFIX) and (body := self._bodies.get(str(node.attr(FUSED_BODY)))):
                result = yield self._apply(_Closure(body, None), inputs, node, call)
            else:
                result = self._primitive(node, call, inputs)
            call.values[node] = result
        self._running.discard(graph)
        return result

    def _value_of(self, value: object, user: Node, call: Call) -> Value:
        if isinstance(value, VALUE_KINDS):
            owner = call if value.graph is call.graph else _call_of(value.graph, call)
            if owner and value in owner.values:
                return owner.values[value]
            return None if is_monad(value) else self._add(UNKNOWN_OP, user, call)
        if isinstance(value, Graph):
            return _Closure(value, _call_of(value.parent, call) if value.parent else None)
        if isinstance(value, Unresolved):
            return self._choose(self._possible_values(value.candidates, call), user, call)
        return None

    def _possible_values(self, candidates: Sequence[Input], call: Call) -> list[Value]:
        """A captured variable is printed by its name, which several values can have."""
        owners = {each: _call_of(each.graph, call) for each in candidates if isinstance(each, Node | Parameter)}
        return [owner.values[each] for each, owner in owners.items() if owner and each in owner.values]

    def _choose(self, values: Sequence[Value], node: Node, call: Call) -> Value:
        """Return a value that is one of these."""
        flat = [each for value in values for each in (value.alternatives if isinstance(value, _Choice) else [value])]
        alternatives = list({id(each): each for each in flat if each is not None}.values())
        if not values or len(alternatives) > _MOST_ALTERNATIVES:
            return self._add(UNKNOWN_OP, node, call)
        if len(alternatives) < 2:
            return next(iter(alternatives), None)
        if all(isinstance(each, Operation) for each in alternatives):
            return self._add(CALL, node, call, alternatives)
        return _Choice(alternatives)

    def _callee_of(self, node: Node, call: Call) -> Value:
        """Where a function came a way that is not followed here, the dump may still print which graphs it can be."""
        function = self._value_of(node.callee, node, call)
        if isinstance(function, _Closure | _Choice) or not all(map(self.module.graphs_named, node.called_graphs)):
            return function
        closures = []
        for *_, graph in map(self.module.graphs_named, node.called_graphs):
            bound = [self._add(UNKNOWN_OP, node, call) for _ in range(len(graph.parameters) - len(node.inputs))]
            closures.append(_Closure(graph, _call_of(graph.parent, call) if graph.parent else None, tuple(bound)))
        return closures[0] if len(closures) == 1 else _Choice(closures)

    def _apply(self, function: Value, arguments: Sequence[Value], node: Node, caller: Call) -> _Evaluation:
        if isinstance(function, _Choice):
            return (yield self._apply_one_of(function, arguments, node, caller))
        # A loop or a recursion calls a graph that is running. Its nodes have been seen once, which is enough.
        if not isinstance(function, _Closure) or function.graph in self._running:
            self.has_control_flow = self.has_loop = True
            return self._add(UNKNOWN_OP, node, caller)
        call, arguments = Call(function, node, caller), (*function.arguments, *arguments)
        key = self._key_of_work(call, arguments) if self._key_of_work else None
        if key in self._work:
            first, result = self._work[key]
            first.repeats.append(call)
        else:
            outer = self.runs
            if function.is_differentiated:
                self.runs = self._runs_for_gradients
            result = yield (self._evaluate if self.is_whole else self._evaluate_once)(call, arguments)
            self.runs = outer
            if key is not None:
                self._work[key] = call, result
        return _Tuple((result, self._add(UNKNOWN_OP, node, caller))) if function.is_differentiated else result

    def _apply_operator(self, node: Node, call: Call, inputs: Sequence[Value]) -> _Evaluation:
        """A loop operator calls its functions, with its other inputs or with the results of the pass before."""
        self.has_control_flow = self.has_loop = True
        carried = self._add(CALL, node, call, inputs)
        results = []
        for function in (each for each in inputs if isinstance(each, _Closure)):
            arguments = [carried] * (len(function.graph.parameters) - len(function.arguments))
            results.append((yield self._apply(function, arguments, node, call)))
        for result in sorted(set(self._flatten(results)) - {carried}):
            carried.inputs = [*carried.inputs, result]
            result.users.append(carried)
        return self._add(CALL, node, call, results)

    def _apply_one_of(self, choice: _Choice, arguments: Sequence[Value], node: Node, caller: Call) -> _Evaluation:
        """Only one branch runs. So the code after an `if`, which both branches call, runs once."""
        self.has_control_flow = True
        outer, most, results = self.runs, Counter[Graph](), []
        for function in choice.alternatives:
            self.runs = Counter()
            results.append((yield self._apply(function, arguments, node, caller)))
            most = _keep_larger(most, self.runs)
        self.runs = outer
        self.runs.update(most)
        self.branch_graphs.update(most)
        return self._choose(results, node, caller)

    def _evaluate_once(self, call: Call, arguments: Sequence[Value]) -> _Evaluation:
        """Beyond the limit, one call of a graph stands for its later ones. So the rest takes linear time."""
        if call.graph not in self._last_calls:
            outer, self.runs = self.runs, Counter()
            result = yield self._evaluate(call, arguments)
            self._last_calls[call.graph], self.runs = (result, self.runs), outer
        result, runs = self._last_calls[call.graph]
        self.runs.update(runs)
        return result

    def _primitive(self, node: Node, call: Call, inputs: Sequence[Value]) -> Value:
        op, first = node.op, inputs[0] if inputs else None
        if op in _CHOOSING_OPS:
            self.has_control_flow = True
        if op in ORDER_OPS:
            return None
        if node.id is None or op in TRANSPARENT_OPS:
            return first
        if op in TUPLE_OPS:
            return _Tuple(inputs)
        if op in SWITCH_OPS:
            return self._choose(inputs[1:], node, call)
        if op in SWITCH_LAYER_OPS and inputs and isinstance(inputs[-1], _Tuple):
            return self._choose(inputs[-1].items, node, call)
        if op in ITEM_OPS and len(inputs) > 1 and isinstance(node.inputs[1], int):
            return self._item(first, node.inputs[1], node, call)
        if isinstance(first, _Closure) and op in PARTIAL_OPS:
            return first._replace(arguments=(*first.arguments, *inputs[1:]), maker=call)
        if isinstance(first, _Closure) and op == GRADIENT_OP:
            return first._replace(is_differentiated=True)
        if isinstance(first, _Closure) and op in TRANSFORM_OPS:
            return first
        return self._add(op, node, call, inputs)

    def _item(self, value: Value, index: int, node: Node, call: Call) -> Value:
        if isinstance(value, _Choice):
            return self._choose([self._item(each, index, node, call) for each in value.alternatives], node, call)
        if isinstance(value, _Tuple) and -len(value.items) <= index < len(value.items):
            return value.items[index]
        if isinstance(value, Operation) and value.op != UNKNOWN_OP:
            return self._add(node.op, node, call, [value])
        return None if value is None else self._add(UNKNOWN_OP, node, call)


def _keep_larger(first: Counter[Graph], second: Counter[Graph]) -> Counter[Graph]:
    """Give `first` the larger count of each graph. Unlike `|=`, this does not go through all of `first`."""
    for graph, times in second.items():
        first[graph] = max(first[graph], times)
    return first


def parts_of(values: Iterable[Value], path: ItemPath = ()) -> Iterator[tuple[Operation, ItemPath]]:
    """Yield the operations that some item of these values can come from, each with the item of its own result."""
    pending = [(value, path) for value in values]
    seen = set()  # Tuples can share their items.
    while pending:
        value, path = pending.pop()
        if isinstance(value, Operation):
            yield value, path
        elif isinstance(value, _Tuple | _Choice) and (id(value), path) not in seen:
            seen.add((id(value), path))
            if isinstance(value, _Choice):
                pending += [(each, path) for each in value.alternatives]
            else:
                pending += [(item, path[1:]) for item in (value.items[path[0] :][:1] if path else value.items)]


def _call_of(graph: Graph, inner: Call) -> Call | None:
    """Return the call of a graph whose variables are visible in another call."""
    call: Call | None = inner
    while call and call.graph is not graph:
        call = call.outer
    return call
