"""An earlier stage, with the tables in which the operations of later stages look for their candidates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence, Set
from functools import cache, cached_property
from itertools import chain

from irquery.model.full_names import expanded_op, is_gradient_scope
from irquery.model.graph import FORWARD_ID, UNIQUE_ID, Node, Parameter, primal_id
from irquery.model.operators import CALL, DICT_OPS
from irquery.origins.call_tree import CallTree
from irquery.origins.flow import Call, Flow, Operation
from irquery.origins.lazy_cells import is_lazy
from irquery.origins.own_frames import own_frame

MOST_CANDIDATES = 32
"""An operation with more candidates tells nothing about its neighbours. This keeps the work linear."""
_MOST_SKIPPED = 4

Candidates = frozenset[Operation]
Place = tuple[str, int]


def innermost_places(node: Node) -> frozenset[Place]:
    """Calls that get one stack by mistake go through one function, so the innermost frame is still right."""
    return frozenset(stack[-1][:2] for stack in node.stacks if stack)


def is_gradient(node: Node | Parameter) -> bool:
    """A forward node into which an equal gradient was merged prints a forward stack too, but keeps its id and scope."""
    return (
        isinstance(node, Node)
        and node.is_backward
        and (is_gradient_scope(node.scope) or not primal_id(node, UNIQUE_ID))
    )


def meet(options: Sequence[Candidates]) -> tuple[Candidates, bool]:
    """Return what a node can be, given what each of its users needs, and whether it is all of those.

    If the users need different ones, then equal nodes were merged into this one.
    """
    if common := frozenset.intersection(*options):
        return common, False
    return frozenset.union(*options), all(len(each) == 1 for each in options)


def _may_vanish(operation: Operation) -> bool:
    """Whether a pass can remove an operation, so that its users read its input. A join of branches is one."""
    return operation.op in DICT_OPS or operation.op == CALL or len(set(operation.inputs)) == 1


def _find_readers(operation: Operation) -> list[Operation]:
    """Return the operations that can read a value in a later stage."""
    found, last = list(operation.users), operation.users
    for _ in range(_MOST_SKIPPED):
        last = list({each: None for value in last if _may_vanish(value) for each in value.users})
        if not last:
            break
        found += last
    return found


class Source:
    """`call_tree` is given for the stage before inlining."""

    def __init__(self, flow: Flow, call_tree: CallTree | None) -> None:
        self.flow = flow
        self.call_tree = call_tree
        self.has_gradients = call_tree is None and any(is_gradient(each.node) for each in flow.operations)
        self.by_op: dict[str, list[Operation]] = {}
        self.by_node: dict[Node | Parameter, list[Operation]] = defaultdict(list)
        for operation in flow.operations:
            self.by_op.setdefault(operation.op, []).append(operation)
            if isinstance(operation.node, Node) and operation.op == operation.node.op:
                self.by_node[operation.node].append(operation)
        self._alike: dict[Hashable, Candidates] = {}
        self._calls_at: dict[Hashable, Candidates] = {}
        # Each later stage asks these again.
        self._places_of = cache(self._find_places)
        self.read_by = cache(self._find_read_by)
        self.readers = cache(_find_readers)
        self.count_readers = cache(self._count_readers)
        self.with_readers = cache(self._add_readers)

    def own_places(self, operation: Operation) -> Set[Place]:
        if not isinstance(operation.node, Node):
            return frozenset()
        if self.call_tree is None:
            return innermost_places(operation.node)
        frame = own_frame(operation.node)
        return {frame[:2]} if frame else frozenset()

    def may_be_at(self, operation: Operation, places: Set[Place]) -> bool:
        """Whether the innermost frames of a later node fit. Where one side has none, anything fits."""
        own = self.own_places(operation) if places else frozenset()
        return not own or not places.isdisjoint(own)

    def ids(self, node: Node | Parameter) -> tuple[str | None, ...]:
        """Return the ids that a node keeps through the back end. The stage before inlining has none."""
        if self.call_tree or not isinstance(node, Node):
            return ()
        return primal_id(node, UNIQUE_ID), primal_id(node, FORWARD_ID)

    def stands_for(self, operation: Operation) -> list[Operation]:
        """Return a value, and the values that a user reads in its place if it vanishes."""
        found, last = [operation], [operation]
        for _ in range(_MOST_SKIPPED):
            last = [each for value in last if _may_vanish(value) for each in value.inputs][:MOST_CANDIDATES]
            if not last:
                break
            found += last
        return found

    def upstream_of(self, operation: Operation) -> set[Operation]:
        """Return the values that lie a few steps before an operation."""
        found, last = set[Operation](), {operation}
        for _ in range(_MOST_SKIPPED):
            last = {each for value in last for each in value.inputs[:MOST_CANDIDATES]} - found
            found |= last
        return found

    def _find_read_by(self, operation: Operation) -> Candidates:
        """Return the values that an operation can read in a later stage."""
        return frozenset().union(*map(self.stands_for, operation.inputs))

    def _count_readers(self, values: Candidates) -> int:
        return sum(map(len, map(self.readers, values)))

    def _add_readers(self, values: Candidates) -> list[Operation]:
        return list(dict.fromkeys(chain(values, *map(self.readers, values))))

    def calls_at(self, op: str, places: frozenset[Place]) -> Candidates:
        """Return the operations that a later node can be, by its operator and innermost frame.

        An operator with no frame of its own prints that of some call of it, so then all its calls are candidates.
        """
        if (op, places) not in self._calls_at:
            is_known = not places.isdisjoint(self._places_of(op))
            found = [each for each in self.by_op.get(op, ()) if is_known and self.may_be_at(each, places)]
            self._calls_at[op, places] = frozenset(found)
        return self._calls_at[op, places]

    def _find_places(self, op: str) -> set[Place]:
        operations = self.by_op.get(op, ())
        if self.call_tree is None:
            return {place for each in operations for place in self.own_places(each)}
        places = {frame[:2] for each in operations for frame in self.call_tree.path_to(each).frames[-1:]}
        return places.union(*map(self.own_places, operations))

    def alike(self, node: Node) -> Candidates:
        """Return all that a later node can be, by what it prints."""
        op, places = expanded_op(node.scope) or node.op, innermost_places(node)
        ids = self.ids(node) if op == node.op else ()
        key = op, places, ids, node.shape
        if key not in self._alike:
            found = self._by_ids.get((op, ids), []) if any(ids) else self.calls_at(op, places)
            self._alike[key] = frozenset([each for each in found if each.node.shape == node.shape] or found)
        return self._alike[key]

    @cached_property
    def repeated(self) -> set[Operation]:
        """The operations that stand for several calls. A later stage may have a copy for each."""
        calls: set[Call | None] = set()
        for call in self.flow.calls:
            if (call.repeats and is_lazy(call.graph)) or call.caller in calls:
                calls.add(call)
        return {each for each in self.flow.operations if each.call in calls}

    @cached_property
    def _by_ids(self) -> dict[Hashable, list[Operation]]:
        table: dict[Hashable, list[Operation]] = {}
        for each in self.flow.operations:
            table.setdefault((each.op, self.ids(each.node)), []).append(each)
        return table

    @cached_property
    def _values_by_name(self) -> dict[str, set[Operation]]:
        table: dict[str, set[Operation]] = {}
        # The back end makes a graph of each branch. Its parameters keep their names.
        for call in self.flow.calls[:1] if self.call_tree else self.flow.calls:
            for parameter in call.graph.parameters:
                if parameter.name and isinstance(value := call.values.get(parameter), Operation):
                    table.setdefault(parameter.name, set()).add(value)
        return table

    def values_named(self, name: str) -> Candidates:
        """Return the values of the parameters that have a name."""
        return frozenset(self._values_by_name.get(name, ()))
