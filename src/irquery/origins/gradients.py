"""Find the forward operation of each gradient.

A gradient names its forward node by an id. All calls of one function share that id, so the wiring must tell them
apart: a gradient reads the inputs or the result of its forward operation, and the gradients of that operation's users.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from operator import attrgetter

from irquery.model.full_names import gradient_of
from irquery.model.graph import FORWARD_ID, UNIQUE_ID, Node, Parameter, primal_id
from irquery.model.locations import Stack, is_bprop
from irquery.model.operators import is_sum
from irquery.origins.flow import Operation
from irquery.origins.pairing import Pairing
from irquery.origins.source import MOST_CANDIDATES, Candidates, meet

_MOST_VISITS = 256

_Step = Callable[[Operation], Sequence[Operation]]
_INPUTS: _Step = attrgetter("inputs")
_USERS: _Step = attrgetter("users")


def frames_in_bprop(node: Node) -> Stack:
    """Return the end of a node's stack, from the user's `def bprop` on. Nothing else marks such a gradient."""
    for index, frame in enumerate(node.frames):
        if is_bprop(frame):
            return node.frames[index:]
    return ()


class Gradients:
    """`forward` has, for each gradient, the earlier operations of which it can be the gradient."""

    def __init__(self, pairing: Pairing, gradients: Collection[Operation]) -> None:
        self._pairing = pairing
        self._source = pairing.source
        self._nodes_by_id = self._learn_ids()
        self._classes: dict[Hashable, Candidates] = {}
        nodes = filter(None, (each.computing_node for each in gradients))
        self._first_order = {primal_id(node, UNIQUE_ID): node for node in nodes if primal_id(node, UNIQUE_ID)}
        """The gradients that were differentiated again have an id of their own."""
        self.forward: dict[Operation, Candidates] = {}
        self.merged: set[Operation] = set()
        for each in gradients:
            if each.computing_node and (possible := self._class_of(each.computing_node)):
                self.forward[each] = possible
        self._class_by_gradient = dict(self.forward)
        self._counts = Counter((each.op, possible) for each, possible in self.forward.items())
        self._taken: set[tuple[str, Operation]] = set()
        self._with_gradients: Candidates = frozenset().union(*self._classes.values())
        for each in self.forward:
            self._narrow_by_inputs(each)
            self._remove_taken(each)
        for each in reversed(self.forward):
            self._narrow_by_users(each)
        for each in self.forward:
            self._narrow_by_siblings(each)

    def _learn_ids(self) -> dict[str | None, set[Node | Parameter]]:
        """Return the earlier nodes that each id stands for. Those before inlining get theirs through the pairing."""
        pairs: Iterable[tuple[Operation, Iterable[Operation]]] = self._pairing.candidates.items()
        if not self._source.call_tree:
            pairs = ((each, [each]) for each in self._source.flow.operations)
        table: dict[str | None, set[Node | Parameter]] = {}
        for each, known in dict.fromkeys((each.node, frozenset(known)) for each, known in pairs):
            if isinstance(each, Node) and (unique_id := primal_id(each, UNIQUE_ID)):
                table.setdefault(unique_id, set()).update(other.node for other in known)
        return table

    def _class_of(self, node: Node) -> Candidates:
        """Return the operations that a gradient can belong to, whatever its wiring."""
        source = self._source
        forward_id, op, bprop = primal_id(node, FORWARD_ID), gradient_of(node.scope), frames_in_bprop(node)[:1]
        places = frozenset(stack[-1][:2] for stack in node.forward_stacks if stack)
        key = forward_id, op, places, bprop
        if key in self._classes:
            return self._classes[key]
        nodes = self._nodes_by_id.get(forward_id)
        found: Iterable[Operation]
        self._classes[key] = frozenset()  # Gradients can name each other.
        if bprop and source.call_tree:
            found = source.call_tree.custom_bprop_calls
        elif nodes:
            found = [each for other in nodes for each in source.by_node[other]]
        else:  # The forward node is gone, since only its gradient was needed. Or it is a gradient itself.
            found = source.calls_at(op or "", places)
            if not found and (first_order := self._first_order.get(forward_id)):
                found = self._class_of(first_order)
        self._classes[key] = frozenset(found)
        return self._classes[key]

    def _narrow(self, gradient: Operation, possible: Iterable[Operation]) -> bool:
        """Keep the candidates that are possible, unless none is. Return whether one was."""
        if narrowed := self.forward[gradient].intersection(possible):
            self.forward[gradient] = narrowed
        return bool(narrowed)

    def _narrow_by_inputs(self, gradient: Operation) -> None:
        for each in gradient.inputs:
            if len(self.forward[gradient]) == 1:
                return
            if values := self._pairing.values(each):
                if self._narrow(gradient, [*values, *(user for value in values for user in value.users)]):
                    continue
                # A product with 1 was folded, so the other factor serves as the gradient of the product's input.
                readers = [reader for value in values for reader in self._source.readers(value)]
                self._narrow(gradient, self._reach([*values, *readers], _INPUTS))
            elif known := self._forward_behind(each, _INPUTS):
                self._narrow(gradient, self._reach(known, _INPUTS))

    def _remove_taken(self, gradient: Operation) -> None:
        """If there are as many gradients with one operator as forward operations, then each of those has one."""
        whole_class = self._class_by_gradient[gradient]
        if self._counts[gradient.op, whole_class] == len(whole_class):
            if len(self.forward[gradient]) <= MOST_CANDIDATES:
                self._narrow(
                    gradient, [each for each in self.forward[gradient] if (gradient.op, each) not in self._taken]
                )
            if len(self.forward[gradient]) == 1:
                self._taken.add((gradient.op, min(self.forward[gradient])))

    def _narrow_by_users(self, gradient: Operation) -> None:
        if len(self.forward[gradient]) == 1:
            return
        behind = [self._forward_behind(user, _USERS) for user in gradient.users[:_MOST_VISITS]]
        self._meet(gradient, behind)

    def _narrow_by_siblings(self, gradient: Operation) -> None:
        """A sum hands its gradient on as it is. So the gradients of a bias and of its product read one value."""
        if len(self.forward[gradient]) > 1 and gradient not in self.merged and len(gradient.inputs) == 1:
            siblings = (self.forward.get(each, ()) for each in gradient.inputs[0].users[:_MOST_VISITS])
            self._meet(gradient, [list(known) for known in siblings if len(known) == 1])

    def _meet(self, gradient: Operation, earlier: Sequence[Sequence[Operation]]) -> None:
        """Keep the candidates that come right after some forward operations, in each of these groups."""
        options = [self.forward[gradient] & self._reach(known, _USERS) for known in earlier]
        if options := [each for each in options if each]:
            self.forward[gradient], is_merged = meet(options)
            if is_merged:
                self.merged.add(gradient)

    def _forward_behind(self, start: Operation, step: _Step) -> list[Operation]:
        """Return the forward operations of a neighbour, if they are few. A node that adds gradients up has none."""
        queue = [start]
        found: list[Operation] = []
        for each in queue:
            if len(self.forward.get(each, ())) > MOST_CANDIDATES or len(queue) > MOST_CANDIDATES:
                return []
            if each in self.forward:
                found += self.forward[each]
            elif each not in self._pairing.candidates:
                queue += step(each)
        return found

    def _reach(self, starts: Iterable[Operation], step: _Step) -> set[Operation]:
        """Return these operations and their neighbours, also behind those that hand a gradient on with no node."""
        found = set(starts)
        queue = list(found)
        for each in queue:
            for other in step(each):
                if other not in found:
                    found.add(other)
                    if other not in self._with_gradients or is_sum(other.op):
                        queue.append(other)
            if len(found) > _MOST_VISITS:  # A part of them could leave the right one out.
                return set()
        return found
