"""Guess which nodes of two different graphs are the same node.

Sure pairs come first, and less sure ones spread from them along the edges. A poor guess makes a
diff longer, never wrong: each pair is compared exactly afterwards.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from irquery.model.graph import Graph, Module, Node, Parameter
from irquery.queries.diff.equivalence import LINKS, Labeller, is_link
from irquery.queries.diff.isomorphism import Pairs

_Key = Callable[[Any], Hashable]


def _edges(node: Node) -> tuple[Any, ...]:
    return node.callee, *node.inputs


def _matches(ours: Iterable[Any], theirs: Iterable[Any], key: _Key, only_unique: bool) -> Iterator[tuple[Any, Any]]:
    groups: dict[Hashable, tuple[list[Any], list[Any]]] = {}
    for side, values in enumerate((ours, theirs)):
        for value in values:
            groups.setdefault(key(value), ([], []))[side].append(value)
    for left, right in groups.values():
        if not only_unique or len(left) == len(right) == 1:
            yield from zip(left, right, strict=False)


class _Pairing:
    def __init__(self, a: Module, b: Module, is_structural: bool) -> None:
        self.a, self.b = a, b
        self.pairs: Pairs = {}
        self.names: dict[Any, int] = {}
        """For whatever is paired, on either side, a number that the two share."""
        self.queue: list[tuple[Any, Any]] = []
        label = Labeller(is_structural).label
        self.labels = {node: label(node) for module in (a, b) for node in module.nodes}
        self._stack_hashes: dict[int, int] = {}
        self._closed: set[Any] = set()

    def place(self, node: Node) -> Hashable:
        hashes = self._stack_hashes
        for stack in node.stacks:
            if id(stack) not in hashes:  # Equal stacks are mostly one object.
                hashes[id(stack)] = hash(tuple(frame[:2] for frame in stack))
        return node.scope, *(hashes[id(stack)] for stack in node.stacks)

    def pair(self, x: Any, y: Any) -> None:
        if not is_link(x) or x.__class__ is not y.__class__ or x in self.names or y in self.names:
            return
        self.pairs[x] = y
        self.names[x] = self.names[y] = len(self.queue)
        self.queue.append((x, y))
        if isinstance(x, Graph):
            self.pair(x.result, y.result)
            self._pair_parameters(x.parameters, y.parameters)

    def _pair_parameters(self, ours: tuple[Parameter, ...], theirs: tuple[Parameter, ...]) -> None:
        for x, y in list(_matches(ours, theirs, lambda each: each.name, only_unique=True)):
            self.pair(x, y)
        left, right = self.free(ours), self.free(theirs)
        for x, y in list(_matches(left, right, lambda each: len(left) == len(right) or each.type, only_unique=False)):
            self.pair(x, y)

    def free(self, values: Iterable[Any]) -> list[Any]:
        return [value for value in values if isinstance(value, LINKS) and value not in self.names]

    def free_nodes(self, values: Iterable[Any]) -> list[Any]:
        # Returns are paired with their graphs, and by nothing else.
        return [value for value in values if isinstance(value, Node) and value.id and value not in self.names]

    def anchor(self, key: _Key, only_unique: bool = True) -> None:
        """Pair free nodes with equal keys."""
        for x, y in list(_matches(self.free_nodes(self.a.nodes), self.free_nodes(self.b.nodes), key, only_unique)):
            self.pair(x, y)

    def upstream_hashes(self) -> dict[Any, int]:
        """Hash each node with all that flows into it."""
        hashes = dict(self.names)
        for node in (*self.a.nodes, *self.b.nodes):
            if node not in hashes:
                inputs = tuple(hashes.get(edge) for edge in _edges(node) if isinstance(edge, LINKS))
                hashes[node] = hash((self.labels[node], self.names.get(node.graph), inputs))
        return hashes

    def _known_inputs(self, node: Node) -> tuple[int | None, ...]:
        return tuple(self.names.get(edge) for edge in _edges(node) if isinstance(edge, LINKS))

    def _open_pairs(self) -> Iterator[tuple[Any, Any]]:
        """Yield the pairs that have a free neighbour, new ones too. The rest have nothing more to give."""
        for x, y in self.queue:  # It grows meanwhile.
            if x not in self._closed:
                yield x, y
                around = x.nodes if isinstance(x, Graph) else (*x.users, *(_edges(x) if isinstance(x, Node) else ()))
                if not self.free(around):
                    self._closed.add(x)

    def spread(self, key: _Key) -> None:
        """Pair the inputs and the users of pairs, where their keys are equal."""
        for x, y in self._open_pairs():
            if isinstance(x, Graph):
                self._pair_among(x.nodes, y.nodes, lambda node: (key(node), self.place(node)))
                continue
            if isinstance(x, Node):
                ours, theirs = _edges(x), _edges(y)
                for p, q in zip(ours, theirs, strict=False):  # A pass may append an input, such as a monad.
                    if isinstance(p, Graph) or (
                        isinstance(p, Node) and isinstance(q, Node) and len(ours) == len(theirs) and key(p) == key(q)
                    ):
                        self.pair(p, q)
                self._pair_among(ours, theirs, key)
            self._pair_among(x.users, y.users, lambda node: (key(node), self._known_inputs(node)))

    def _pair_among(self, ours: Iterable[Any], theirs: Iterable[Any], key: _Key) -> None:
        if left := self.free_nodes(ours):
            for x, y in list(_matches(left, self.free_nodes(theirs), key, only_unique=True)):
                self.pair(x, y)

    def pair_replaced(self) -> None:
        """Pair nodes of different operators that take the same values and feed the same slot."""
        for x, y in self._open_pairs():
            if isinstance(x, Node) and len(x.inputs) == len(y.inputs):
                for p, q in zip(x.inputs, y.inputs, strict=True):
                    if isinstance(p, Node) and isinstance(q, Node) and len(self.free_nodes((p, q))) == 2:
                        ours, theirs = set(self._known_inputs(p)), set(self._known_inputs(q))
                        if ours == theirs and ours != {None}:
                            self.pair(p, q)

    def pair_leftover_graphs(self) -> None:
        """Pair the graphs that no paired node refers to, by the operators that they hold."""
        ours, theirs = self.free(self.a.graphs), self.free(self.b.graphs)
        for x, y in list(_matches(ours, theirs, lambda graph: tuple(n.op for n in graph.nodes), only_unique=False)):
            self.pair(x, y)


def guess_pairs(a: Module, b: Module, is_structural: bool) -> Pairs:
    pairing = _Pairing(a, b, is_structural)
    labels = pairing.labels
    pairing.pair(a.entry, b.entry)
    pairing.anchor(pairing.upstream_hashes().get)
    pairing.anchor(lambda node: (labels[node], pairing.place(node)))
    pairing.spread(labels.get)
    for _ in range(2):
        pairing.spread(lambda node: node.op)
        pairing.pair_replaced()
        pairing.pair_leftover_graphs()
        pairing.anchor(pairing.upstream_hashes().get, only_unique=False)
        pairing.anchor(lambda node: (node.op, pairing.place(node)))
    pairing.spread(lambda node: node.op)
    return pairing.pairs
