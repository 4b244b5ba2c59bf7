"""Follow values upstream and downstream, also from one graph into another."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping
from typing import NamedTuple

from irquery.model.graph import VALUE_KINDS, Graph, Input, Module, Node, Parameter, is_monad, printed_reuse
from irquery.model.operator_facts import facts_of
from irquery.model.operators import (
    CALL,
    ITEM_OPS,
    OPENS_BRANCHES,
    PARTIAL_OPS,
    PLUMBING_OPS,
    TRANSPARENT_OPS,
    TUPLE_OPS,
    is_assignment,
    is_in_place,
    operator_name,
    read_only_weights,
)

_DEEPEST_ITEM = 8  # A recursive graph could make a walk go on for ever.


class Branch(NamedTuple):
    """A value in a tree. `is_repeat` means that the values below it are listed at another place."""

    value: Input
    depth: int
    is_repeat: bool


ItemPath = tuple[int, ...]
"""An item of nested tuples, by its indices. The empty path is the whole value."""


def passed_on(node: Node, path: ItemPath = (), is_alias: bool = False) -> tuple[int, ItemPath] | None:
    """If a node only hands an item of its result on, return the number of the input that has it, and its path there.

    Every walk towards the source of a value takes this step. With `is_alias`, the node stands for its first input,
    as a view does for a walk about memory.
    """
    op, inputs = node.op, node.inputs
    if op in ITEM_OPS and len(inputs) > 1 and isinstance(inputs[1], int):
        return 0, (inputs[1], *path)
    if op in TUPLE_OPS and path and -len(inputs) <= path[0] < len(inputs):
        return path[0], path[1:]
    if op == OPENS_BRANCHES and path and 0 <= path[0] < len(inputs) - 1:  # Its first input is the condition.
        return path[0] + 1, path[1:]
    if inputs and (is_alias or op in TRANSPARENT_OPS or node.id is None):
        return 0, path
    return None


def look_through(value: Input, ops: Container[str] = TRANSPARENT_OPS, known: dict[Node, Input] | None = None) -> Input:
    """Follow nodes of these operators to their first inputs. `known` keeps the answers for later calls."""
    known = {} if known is None else known
    path: dict[Node, None] = {}  # A damaged file can hold a cycle.
    while isinstance(value, Node) and value.op in ops and value not in path:
        passed = passed_on(value, is_alias=True)
        if passed is None:
            break
        path[value] = None
        value = known.get(value, value.inputs[passed[0]])
    known.update(dict.fromkeys(path, value))
    return value


def passed_arguments(node: Node) -> list[tuple[Parameter, Input]]:
    """Return the parameters of the graph that a node calls or binds, each with the value that it passes."""
    if isinstance(node.callee, Graph):
        return list(zip(node.callee.parameters, node.inputs, strict=False))
    if node.op in PARTIAL_OPS and node.inputs and isinstance(node.inputs[0], Graph):
        return list(zip(node.inputs[0].parameters, node.inputs[1:], strict=False))
    return []


def kernel_inputs(node: Node) -> list[Input]:
    """Return a node's inputs as its kernel numbers them: with tuples flattened, and without monads."""
    found: list[Input] = []
    for value in node.inputs:
        if isinstance(value, Node) and value.op in TUPLE_OPS:
            found += value.inputs
        elif not is_monad(value):
            found.append(value)
    return found


def reused_inputs(node: Node) -> Mapping[int, int]:
    """Return, for each output that takes no new memory, the input that has it. A view is not counted here."""
    if (printed := printed_reuse(node)) is not None:
        return {0: printed}
    return facts_of(node.op).reuses


def writes_first_input(node: Node) -> bool:
    """Whether a node writes its result into its first input. A node that only reads a weight gets it from a Load."""
    if is_in_place(node.op):
        return True
    types = node.input_types
    return bool(node.op not in PLUMBING_OPS and types and types[0] and types[0].is_ref and is_monad(node.inputs[-1]))


def written_inputs(node: Node) -> dict[int, Input]:
    """Return the inputs that a node may change, by their numbers in `kernel_inputs`."""
    has_effect = is_in_place(node.op) or any(map(is_monad, node.inputs))
    if node.op in PLUMBING_OPS or not has_effect:
        return {}
    inputs = dict(enumerate(kernel_inputs(node)))
    written = {0: inputs[0]} if inputs and writes_first_input(node) else {}
    if is_assignment(node.op):
        return written
    # An optimiser changes a weight and its moments, which have one shape. It only reads the learning rate.
    weights = {slot: each for slot, each in inputs.items() if isinstance(each, Parameter) and each.is_weight}
    for slot in read_only_weights(node.op, node.inputs):
        weights.pop(slot, None)
    shapes = [each.shape for each in weights.values()]
    return written | {slot: each for slot, each in weights.items() if each.shape == shapes[0]}


def _uses_of(graph: Graph) -> tuple[Node, ...]:
    return graph.module.graph_users.get(graph, ())


class Steps:
    """Takes one step along the data flow. Use one object for many steps: it then reads each wide call only once."""

    def __init__(self) -> None:
        self._arguments: dict[Graph, dict[Parameter, list[Input]]] = {}
        self._indirect_calls: dict[Module, dict[str, list[Node]]] = {}
        self._receivers: dict[Node, dict[int, list[Parameter]]] = {}

    def producers(self, value: Input) -> list[Input]:
        """Return a node's inputs and the return of a graph that it calls; for a parameter, what callers pass."""
        if isinstance(value, Node):
            callee = value.callee.result if isinstance(value.callee, Graph) else value.callee
            if isinstance(callee, VALUE_KINDS):
                return [callee, *value.inputs]
            return list(value.inputs)
        if isinstance(value, Graph):
            return [value.result] if value.result else []
        if not isinstance(value, Parameter) or not _uses_of(value.graph):
            return []
        if value.graph not in self._arguments:
            table = self._arguments[value.graph] = {}
            for user in _uses_of(value.graph):
                for parameter, argument in passed_arguments(user):
                    table.setdefault(parameter, []).append(argument)
        return list(self._arguments[value.graph].get(value, ()))

    def _all_arguments(self, parameter: Parameter) -> list[Input]:
        """Also return what a call through a Switch or a Partial passes. Its inputs are the last parameters."""
        graph, module = parameter.graph, parameter.graph.module
        if module not in self._indirect_calls:
            table = self._indirect_calls[module] = {}
            for node in module.nodes:
                if node.op == CALL and not isinstance(node.callee, Graph):
                    for name in node.called_graphs:
                        table.setdefault(name, []).append(node)
        arguments = self.producers(parameter)
        if calls := self._indirect_calls[module].get(graph.name):
            from_end = len(graph.parameters) - graph.parameters.index(parameter)
            arguments += [call.inputs[-from_end] for call in calls if from_end <= len(call.inputs)]
        return arguments

    def sources(self, start: Input, skipped: Container[str]) -> list[Input] | None:
        """Follow a value through calls, tuples and the `skipped` operators. None if the file does not show a way."""
        found: dict[int, Input] = {}
        # Where an item comes from an operator with several outputs, its source is the node that took the item.
        pending: list[tuple[Input, ItemPath, Input]] = [(start, (), start)]
        seen = set()
        while pending:
            value, path, whole = pending.pop()
            whole = whole if path else value
            if (id(value), path) in seen:
                continue
            seen.add((id(value), path))
            earlier: list[Input]
            if isinstance(value, Parameter) and value.graph is not value.graph.module.entry:
                earlier = self._all_arguments(value)
            elif isinstance(value, Node) and value.op == CALL:
                earlier = list(_results_of_call(value))
            elif isinstance(value, Node) and (passed := _passed_on_unless_kept(value, path, skipped)):
                earlier, path = [value.inputs[passed[0]]], passed[1]
            else:
                found[id(whole)] = whole
                continue
            if not earlier or len(path) > _DEEPEST_ITEM:
                return None
            pending += [(each, path, whole) for each in earlier]
        return list(found.values()) or None

    def users(self, value: Input) -> list[Input]:
        """Return a value's users and the parameters that it is passed as; for a return, the graph's callers."""
        if isinstance(value, Node) and value.id is None:
            return list(_uses_of(value.graph))
        if not isinstance(value, Node | Parameter):
            return []
        found: list[Input] = []
        for user in value.users:
            if user not in self._receivers:
                self._receivers[user] = _parameters_by_argument(user)
            found += [user, *self._receivers[user].get(id(value), ())]
        return found


def _passed_on_unless_kept(node: Node, path: ItemPath, skipped: Container[str]) -> tuple[int, ItemPath] | None:
    is_kept = node.op in TRANSPARENT_OPS and node.op not in skipped and not path
    return None if is_kept else passed_on(node, path)


def _results_of_call(call: Node) -> list[Node]:
    """Return the return of each graph that a call may run, or none if one of them is not known."""
    if isinstance(call.callee, Graph):
        results = [call.callee.result]
    else:
        results = [graph.result for name in call.called_graphs for graph in call.graph.module.graphs_named(name)]
    return [each for each in results if each] if all(results) and len(results) >= len(call.called_graphs) else []


def _parameters_by_argument(node: Node) -> dict[int, list[Parameter]]:
    """Map the `id` of each value that a node passes to a graph to the parameters that receive it."""
    table: dict[int, list[Parameter]] = {}
    for parameter, argument in passed_arguments(node):
        table.setdefault(id(argument), []).append(parameter)
    return table


def producers(value: Input) -> list[Input]:
    return Steps().producers(value)


def users(value: Input) -> list[Input]:
    return Steps().users(value)


def tree(root: Input, step: Callable[[Input], list[Input]], depth: int) -> Iterator[Branch]:
    """Yield what `step` reaches from `root`, depth first. Each value is opened once, where it is nearest the root."""
    below: dict[int, list[Input]] = {}
    level_to_open = {id(root): 0}
    queue = [root] if depth else []
    for value in queue:
        below[id(value)] = step(value)
        level = level_to_open[id(value)] + 1
        for each in below[id(value)]:
            if level < depth and id(each) not in level_to_open:
                level_to_open[id(each)] = level
                queue.append(each)

    pending = [(value, 1) for value in reversed(below.get(id(root), []))]
    while pending:
        value, level = pending.pop()
        is_opened_here = level_to_open.get(id(value)) == level
        yield Branch(value, level, level < depth and bool(below[id(value)]) and not is_opened_here)
        if is_opened_here:
            del level_to_open[id(value)]
            pending += [(each, level + 1) for each in reversed(below[id(value)])]


def reached(root: Input, step: Callable[[Input], list[Input]], depth: int) -> list[Input]:
    """Return the values of `tree`. A node, a parameter or a graph is given once."""
    if depth < 0:
        raise ValueError(f"depth is a number from 0, not {depth}")
    values: list[Input] = []
    seen = set()
    for value, _, _ in tree(root, step, depth):
        if isinstance(value, Node | Parameter | Graph):
            if value in seen:
                continue
            seen.add(value)
        values.append(value)
    return values


def nodes_of_operator(graph: Graph, op: str) -> list[Node]:
    """Return a graph's own nodes of one operator, in topological order.

    Nodes that the return does not reach, such as those that only an inner graph uses, come last.
    """
    op = operator_name(op)
    nodes = dict.fromkeys([*graph.topological_order(), *graph.nodes])
    return [node for node in nodes if node.op == op and node.graph is graph and node.original is node]


def find_nth(graph: Graph, op: str, n: int) -> Node | None:
    """Return the node that `MatMul#1` names in a graph, or None. The first node is number 0."""
    nodes = nodes_of_operator(graph, op)
    return nodes[n] if 0 <= n < len(nodes) else None
