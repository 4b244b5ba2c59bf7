"""Pair the nodes of a back-end graph with those of the last front-end graph, by structure.

Each back-end value gets the set of front-end values that it can be. A pass from the inputs to the outputs
keeps those whose inputs fit, and a pass in the other direction keeps those whose users fit. A value
with exactly one candidate left is certain. Debug names, node numbers and `-opN` are never used, because
MindSpore assigns them again.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from irquery.model.graph import Module, Node, Parameter, is_monad
from irquery.model.operators import INSERTED_OPS, ITEM_OPS, PLUMBING_OPS
from irquery.origins.dataflow import Dataflow, Link, expanded_op
from irquery.origins.front_end import TIE_BREAKS, FrontEnd, innermost_frames, label_of

_MOST_CANDIDATES = 32
"""A value with more candidates counts as unknown, until its neighbours narrow them. This keeps the work linear."""
_MOST_USERS = 4096
_MOST_ROUNDS = 4
_PLUMBING = PLUMBING_OPS - ITEM_OPS


class Pairing:
    """`candidates` has an entry for each back-end value about which something is known."""

    def __init__(self, module: Module, front: FrontEnd) -> None:
        self.back = Dataflow(module)
        self.front = front
        self.candidates: dict[Link, set[Link]] = {}
        self.members: dict[Node, list[Node]] = {}
        """For a kernel that took the place of front-end nodes with other operators, those nodes."""
        self._expanded: dict[Link, str] = {node: op for node in module.nodes if (op := expanded_op(node))}
        self._labels: dict[Link, Hashable] = {node: label_of(node) for node in module.nodes}
        self._replacements: dict[Node, set[Link]] = {}
        """The nodes that seem to replace others, each with the front-end values that it reads."""
        self._pair_parameters()
        self._pair_outputs()
        order = self.back.in_order()
        for _ in range(_MOST_ROUNDS):
            before = self._progress()
            for node in order:
                self._narrow_by_inputs(node)
            if all(len(self.candidates.get(node, ())) == 1 or node.op in _PLUMBING for node in order):
                break
            for node in reversed(order):
                self._narrow_inputs_of(node)
            self._remove_taken()
            if self._progress() == before:
                break
        self._confirm_replacements()
        self._pair_rebuilt_casts()

    def _progress(self) -> tuple[int, int]:
        return len(self.candidates), sum(map(len, self.candidates.values()))

    def _narrow(self, value: Link, possible: Iterable[Link]) -> None:
        """Keep the candidates that are possible. If none is, the evidence conflicts and none is left."""
        known = self.candidates.get(value)
        narrowed = set(possible) if known is None else known.intersection(possible)
        if known is not None or 0 < len(narrowed) <= _MOST_CANDIDATES:
            self.candidates[value] = narrowed

    def _pair_parameters(self) -> None:
        # Under control flow, a parameter can be named after any value that once flowed into it.
        if len(self.front.module.graphs) == 1:
            for each in self.back.module.parameters:
                if each.name:
                    self._narrow(each, self.front.parameters.get((each.name, each.dtype, each.shape), ()))

    def _pair_outputs(self) -> None:
        """Pair what the two graphs return, if the back-end graph is the whole front-end graph."""
        ours, theirs = self.back.outputs(), self.front.outputs()
        parameters = [each for each in self.back.module.parameters if each in self.back.users]
        is_whole = len(self.front.module.graphs) == 1 and all(each in self.candidates for each in parameters)
        if (
            not is_whole
            or len(ours) != len(theirs)
            or self._count_operations(self.back) < self._count_operations(self.front)
        ):
            return
        for value, other in zip(ours, theirs, strict=True):
            if value is not None and other is not None:
                self._narrow(value, self._readings(value, other))

    @staticmethod
    def _count_operations(flow: Dataflow) -> int:
        return sum(flow.source(node) is node and node.op not in _PLUMBING for node in flow.inputs)

    # ---- From the inputs to the outputs

    def _narrow_by_inputs(self, node: Node) -> None:
        known = self.candidates.get(node)
        if known is not None and (len(known) <= 1 or node in self._replacements):
            return
        if node in self._expanded:
            self._narrow_expanded(node)
            return
        label = self._labels[node]
        pool = self._pool(node, label) if known is None else [each for each in known if isinstance(each, Node)]
        pool = [each for each in pool if self.front.labels[each] == label]
        fitting = [each for each in pool if self._inputs_fit(node, each)]
        if not fitting and known is None:
            if self._try_as_replacement(node):
                return
            # A pass changed its inputs. The stack must then show that it is the same call.
            pool = self._with_label(node, label)
            fitting = [each for each in pool if innermost_frames(each) & innermost_frames(node)]
        for is_same in (self._starts_where_graph_is_split, *TIE_BREAKS):
            if len(fitting) > 1:
                fitting = [each for each in fitting if is_same(node, each)] or fitting
        if fitting:
            self._narrow(node, fitting)

    def _pool(self, node: Node, label: Hashable) -> list[Node]:
        users = self._users_of_an_input(node)
        return self._with_label(node, label) if users is None else users

    def _with_label(self, node: Node, label: Hashable) -> list[Node]:
        nodes = self.front.index.get(label, [])
        if len(nodes) > _MOST_CANDIDATES:
            nodes = self.front.index.get((label, node.scope), [])
        return nodes if len(nodes) <= _MOST_CANDIDATES else []

    def _values(self, value: Link) -> set[Link] | None:
        """Return the front-end values that a back-end value can stand for, or None if that is unknown."""
        known = self.candidates.get(value)
        if not known:
            return None
        if value not in self._expanded:
            return known
        # An expanded operator with several results no longer needs TupleGetItem.
        return known | {user for each in known for user in self.front.users.get(each, ()) if user.op in ITEM_OPS}

    def _users_of_an_input(self, node: Node) -> list[Node] | None:
        """Return the front-end users of the known input that has the fewest, or None if no input is known."""
        fewest: list[list[Node]] | None = None
        count = _MOST_USERS
        for value in self.back.inputs[node]:
            if values := self._values(value):
                users = [self.front.users.get(each, []) for each in values]
                if (total := sum(map(len, users))) < count:
                    fewest, count = users, total
        return None if fewest is None else list({user: None for users in fewest for user in users})

    def _aligned_inputs(self, node: Node, other: Node) -> list[tuple[Link, Link]] | None:
        ours, theirs = self.back.inputs[node], self.front.inputs[other]
        if len(ours) != len(theirs):  # Some back ends drop the monads.
            ours, theirs = (tuple(each for each in side if not is_monad(each)) for side in (ours, theirs))
        return list(zip(ours, theirs, strict=True)) if len(ours) == len(theirs) else None

    def _inputs_fit(self, node: Node, other: Node) -> bool:
        pairs = self._aligned_inputs(node, other)
        if pairs is None:
            return False
        for ours, theirs in pairs:
            values = self._values(ours)
            if values is not None:
                if theirs not in values:
                    return False
            elif isinstance(ours, Parameter) and ours.shape != theirs.shape:
                return False
        return True

    def _starts_where_graph_is_split(self, node: Node, other: Node) -> bool:
        """Whether each parameter that a node reads stands for a value that comes from before a split."""
        for ours, theirs in self._aligned_inputs(node, other) or ():
            is_computed = isinstance(ours, Parameter) and isinstance(theirs, Node)
            if is_computed and self.front.segments.get(theirs) == self.front.segments[other]:
                return False
        return True

    def _narrow_expanded(self, node: Node) -> None:
        """Each input of an expanded node is an input of the node that it replaced, or a part of the same expansion."""
        op = self._expanded[node]
        inputs = [(value, values) for value in self.back.inputs[node] if (values := self._values(value))]
        if node in self.candidates:
            pool = list(self.candidates[node])
        elif inputs:
            pool = [*(self._users_of_an_input(node) or ()), *(each for _, values in inputs for each in values)]
        else:
            pool = list(self.front.index.get(op, [])[: _MOST_CANDIDATES + 1])

        def fits(other: Node) -> bool:
            for value, values in inputs:
                is_same_expansion = self._expanded.get(value) == op and other in values
                if not is_same_expansion and values.isdisjoint(self.front.inputs[other]):
                    return False
            return True

        if fitting := [each for each in pool if isinstance(each, Node) and each.op == op and fits(each)]:
            self._narrow(node, fitting)

    def _try_as_replacement(self, node: Node) -> bool:
        """Look for a few front-end nodes that compute the same result from the same inputs with other operators."""
        inputs = self._certain_inputs(node)
        if not inputs or not any(node.stacks) or node.op in INSERTED_OPS or node.op in _PLUMBING:
            return False
        below = list(self._users_of_an_input(node) or ())[:_MOST_CANDIDATES]
        for each in below:
            if len(below) < _MOST_CANDIDATES:
                below += self.front.users.get(each, [])[:_MOST_CANDIDATES]
        results = []
        for result in dict.fromkeys(below):
            members = self.front.members(result, inputs) if result.shape == node.shape else []
            if any(innermost_frames(member) & innermost_frames(node) for member in members):
                results.append(result)
        if results:
            self._replacements[node] = inputs
            self._narrow(node, results)
        return bool(results)

    def _certain_inputs(self, node: Node) -> set[Link]:
        inputs = [self.candidates.get(value, set()) for value in self.back.inputs[node] if not is_monad(value)]
        return set().union(*inputs) if all(len(each) == 1 for each in inputs) else set()

    # ---- From the outputs to the inputs

    def _narrow_inputs_of(self, node: Node) -> None:
        others = [each for each in self.candidates.get(node, ()) if isinstance(each, Node)]
        if not others or node in self._replacements:
            return
        possible: dict[Link, set[Link]] = {value: set() for value in self.back.inputs[node]}
        for other in others:
            if node in self._expanded:
                pairs = [(ours, theirs) for ours in possible for theirs in self.front.inputs[other]]
                for ours in possible:
                    if self._expanded.get(ours) == self._expanded[node]:
                        possible[ours].add(other)
            else:
                pairs = self._aligned_inputs(node, other) or []
            for ours, theirs in pairs:
                possible[ours].update(self._readings(ours, theirs))
        for value, readings in possible.items():
            if readings and len(self.candidates.get(value, ())) != 1:
                self._narrow(value, readings)

    def _readings(self, ours: Link, theirs: Link) -> list[Link]:
        """Return what `ours` can be, given that it stands where `theirs` does."""
        if isinstance(ours, Parameter):
            return [theirs] if ours.shape == theirs.shape else []
        if not isinstance(theirs, Node):
            return []
        if ours in self._expanded:
            options = [theirs, *self.front.inputs[theirs]] if theirs.op in ITEM_OPS else [theirs]
            return [each for each in options if isinstance(each, Node) and each.op == self._expanded[ours]]
        return [theirs] if ours in self._replacements or self._labels[ours] == self.front.labels[theirs] else []

    def _certain_nodes(self) -> set[Link]:
        """Return the front-end nodes that are known to be in the back-end graph as they are."""
        return {
            next(iter(known))
            for node, known in self.candidates.items()
            if len(known) == 1 and isinstance(node, Node) and node not in self._replacements
        }

    def _remove_taken(self) -> None:
        """A front-end node is in a back-end graph once. Control flow splits a graph, but never joins two."""
        taken = self._certain_nodes()
        graphs = {each.graph for each in taken}
        for node, known in self.candidates.items():
            if len(known) > 1 and isinstance(node, Node):
                if len(graphs) == 1:
                    known = {each for each in known if each.graph in graphs} or known
                if node not in self._expanded:
                    known = known - taken or known
                self.candidates[node] = known

    def _confirm_replacements(self) -> None:
        taken = self._certain_nodes()
        for node in self._replacements:
            results = self.candidates.pop(node, set())
            if len(results) == 1 and isinstance(result := next(iter(results)), Node) and result not in taken:
                self.members[node] = self.front.members(result, self._replacements[node])

    def _pair_rebuilt_casts(self) -> None:
        """The back end can merge a Cast of the user's with its own, into one that has no stack."""
        taken = self._certain_nodes()
        for node in self.back.inputs:
            known = self.candidates.get(node, set())
            other = next(iter(known)) if len(known) == 1 and node not in self._expanded else None
            if not isinstance(other, Node):
                continue
            for ours, theirs in zip(node.inputs, other.inputs, strict=False):
                if not (isinstance(ours, Node) and isinstance(theirs, Node) and ours.op == theirs.op == "Cast"):
                    continue
                if ours.dtype == theirs.dtype and not self.candidates.get(ours) and theirs not in taken:
                    self.candidates[ours] = {theirs}
                    taken.add(theirs)
