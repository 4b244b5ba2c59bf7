"""Guess which nodes of two different graphs are the same node.

The most certain pairs are made first, and then their neighbours are paired. A wrong guess makes a
diff longer but never incorrect, because each pair is compared exactly afterwards.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

from irquery.model.graph import RECOMPUTED_MARK, Graph, Module, Node, Parameter
from irquery.model.locations import Stacks
from irquery.model.stage import group_by
from irquery.queries.diff.equivalence import LINKS, Labeller, is_link
from irquery.queries.diff.isomorphism import Pairs

_Key = Callable[[Any], Hashable]


class View:
    """How the pairing sees the two modules: as they are printed. A subclass can hide what does not matter."""

    def __init__(self, is_structural: bool) -> None:
        self.is_structural = is_structural

    def graphs(self, module: Module) -> Sequence[Graph]:
        return module.graphs

    def nodes(self, owner: Module | Graph) -> Sequence[Node]:
        return owner.nodes

    def parameters(self, graph: Graph) -> Sequence[Parameter]:
        return graph.parameters

    def graph_of(self, node: Node) -> Graph | None:
        return node.graph

    def edges(self, node: Node) -> tuple[Any, ...]:
        """Return the callee, and then the inputs."""
        return node.callee, *node.inputs

    def links(self, node: Node) -> list[Any]:
        """Return the edges that are not constants."""
        return [edge for edge in self.edges(node) if isinstance(edge, LINKS)]

    def users(self, value: Node | Parameter) -> Sequence[Node]:
        return value.users

    def place(self, node: Node) -> Hashable:
        """Return a key for the node's scope and source locations."""
        return node.scope, _hash_of_lines(node.printed_stacks)


@lru_cache(maxsize=4096)
def _hash_of_lines(stacks: Stacks) -> int:
    return hash(tuple(tuple(frame[:2] for frame in stack) for stack in stacks))


def _pairs_with_equal_keys(
    ours: Iterable[Any], theirs: Iterable[Any], key: _Key, only_unique: bool
) -> list[tuple[Any, Any]]:
    """Group both sides by key, and pair each group in order. With `only_unique`, skip keys that repeat."""
    their_groups = group_by(theirs, key)
    pairs: list[tuple[Any, Any]] = []
    for shared, left in group_by(ours, key).items():
        if (right := their_groups.get(shared)) and (not only_unique or len(left) == len(right) == 1):
            pairs += zip(left, right, strict=False)
    return pairs


class _Pairing:
    def __init__(self, a: Module, b: Module, view: View) -> None:
        self.view = view
        self.graphs = view.graphs(a), view.graphs(b)
        self.ours, self.theirs = view.nodes(a), view.nodes(b)
        self.pairs: Pairs = {}
        self.pair_ids: dict[Any, int] = {}
        """For each paired value of either module, the number of its pair."""
        self.queue: list[tuple[Any, Any]] = []
        label = Labeller(view.is_structural).label
        self.labels = {node: label(node, view.edges(node)[1:]) for node in (*self.ours, *self.theirs)}
        self._links = cache(view.links)
        self._finished: set[Any] = set()
        self.waiting = {node for node in (*self.ours, *self.theirs) if node.has_attr(RECOMPUTED_MARK)}
        """A recomputed copy looks like its original. So the copies are paired after the other nodes."""

    def pair(self, x: Any, y: Any) -> None:
        if not is_link(x) or x.__class__ is not y.__class__ or x in self.pair_ids or y in self.pair_ids:
            return
        if x in self.waiting or y in self.waiting:
            return
        self.pairs[x] = y
        self.pair_ids[x] = self.pair_ids[y] = len(self.queue)
        self.queue.append((x, y))
        if isinstance(x, Graph):
            self.pair(x.result, y.result)
            self._pair_parameters(self.view.parameters(x), self.view.parameters(y))

    def _pair_parameters(self, ours: Sequence[Parameter], theirs: Sequence[Parameter]) -> None:
        for x, y in _pairs_with_equal_keys(ours, theirs, lambda each: each.name, only_unique=True):
            self.pair(x, y)
        left, right = self.unpaired(ours), self.unpaired(theirs)
        if len(left) == len(right):
            rest = list(zip(left, right, strict=True))
        else:
            rest = _pairs_with_equal_keys(left, right, lambda each: each.type, only_unique=False)
        for x, y in rest:
            self.pair(x, y)

    def unpaired(self, values: Iterable[Any]) -> list[Any]:
        return [value for value in values if isinstance(value, LINKS) and value not in self.pair_ids]

    def unpaired_nodes(self, values: Iterable[Any]) -> list[Any]:
        # Leave out return nodes, which have no id. They are paired only when their graphs are.
        nodes = [value for value in values if isinstance(value, Node) and value.id and value not in self.pair_ids]
        return [node for node in nodes if node not in self.waiting] if self.waiting else nodes

    def pair_by_key(self, key: _Key, only_unique: bool = True) -> None:
        """Pair the unpaired nodes that have equal keys, anywhere in the modules."""
        ours, theirs = self.unpaired_nodes(self.ours), self.unpaired_nodes(self.theirs)
        for x, y in _pairs_with_equal_keys(ours, theirs, key, only_unique):
            self.pair(x, y)

    def upstream_hashes(self) -> dict[Any, int]:
        """Hash each node with all that flows into it."""
        hashes = dict(self.pair_ids)
        for node in (*self.ours, *self.theirs):
            if node not in hashes:
                inputs = tuple(map(hashes.get, self._links(node)))
                hashes[node] = hash((self.labels[node], self.pair_ids.get(self.view.graph_of(node)), inputs))
        return hashes

    def _input_pair_ids(self, node: Node) -> tuple[int | None, ...]:
        return tuple(map(self.pair_ids.get, self._links(node)))

    def _neighbours(self, value: Graph | Node | Parameter) -> Iterable[Any]:
        if isinstance(value, Graph):
            return self.view.nodes(value)
        if isinstance(value, Node):
            return *self.view.users(value), *self._links(value)
        return self.view.users(value)

    def _open_pairs(self) -> Iterator[tuple[Any, Any]]:
        """Yield the pairs that may still have an unpaired neighbour."""
        for x, y in self.queue:  # Pairs that are added during the loop are visited too.
            if x not in self._finished:
                yield x, y
                if all(map(self.pair_ids.__contains__, self._neighbours(x))):
                    self._finished.add(x)

    def pair_neighbours(self, key: _Key) -> None:
        """Pair the inputs and the users of pairs, where their keys are equal."""
        for x, y in self._open_pairs():
            if isinstance(x, Graph):
                self._pair_among(
                    self.view.nodes(x), self.view.nodes(y), lambda node: (key(node), self.view.place(node))
                )
                continue
            if isinstance(x, Node):
                ours, theirs = self.view.edges(x), self.view.edges(y)
                for p, q in zip(ours, theirs, strict=False):  # A pass may append an input, such as a monad.
                    if isinstance(p, Graph) or (
                        isinstance(p, Node) and isinstance(q, Node) and len(ours) == len(theirs) and key(p) == key(q)
                    ):
                        self.pair(p, q)
                self._pair_among(ours, theirs, key)
            users = self.view.users(x), self.view.users(y)
            self._pair_among(*users, lambda node: (key(node), self._input_pair_ids(node)))

    def _pair_among(self, ours: Iterable[Any], theirs: Iterable[Any], key: _Key) -> None:
        if (left := self.unpaired_nodes(ours)) and (right := self.unpaired_nodes(theirs)):
            for x, y in _pairs_with_equal_keys(left, right, key, only_unique=True):
                self.pair(x, y)

    def pair_replaced(self) -> None:
        """Pair nodes of different operators that have the same inputs and are the same input of paired users."""
        for x, y in self._open_pairs():
            if isinstance(x, Node) and len(self.view.edges(x)) == len(self.view.edges(y)):
                for p, q in zip(self.view.edges(x)[1:], self.view.edges(y)[1:], strict=True):
                    if isinstance(p, Node) and isinstance(q, Node) and len(self.unpaired_nodes((p, q))) == 2:
                        ours, theirs = set(self._input_pair_ids(p)), set(self._input_pair_ids(q))
                        if ours == theirs and ours != {None}:
                            self.pair(p, q)

    def pair_leftover_graphs(self) -> None:
        """Pair the graphs that no paired node refers to, by the operators that they hold."""
        ours, theirs = map(self.unpaired, self.graphs)
        for x, y in _pairs_with_equal_keys(
            ours, theirs, lambda graph: tuple(n.op for n in graph.nodes), only_unique=False
        ):
            self.pair(x, y)


def guess_pairs(a: Module, b: Module, view: View) -> Pairs:
    pairing = _Pairing(a, b, view)
    pairing.pair(a.entry, b.entry)
    _pair_all(pairing, view)
    if pairing.waiting:
        pairing.waiting = set()
        _pair_all(pairing, view)
    return pairing.pairs


def _pair_all(pairing: _Pairing, view: View) -> None:
    labels = pairing.labels
    pairing.pair_by_key(pairing.upstream_hashes().get)
    pairing.pair_by_key(lambda node: (labels[node], view.place(node)))
    pairing.pair_neighbours(labels.get)
    for _ in range(2):
        pairing.pair_neighbours(lambda node: node.op)
        pairing.pair_replaced()
        pairing.pair_leftover_graphs()
        pairing.pair_by_key(pairing.upstream_hashes().get, only_unique=False)
        pairing.pair_by_key(lambda node: (node.op, view.place(node)))
    pairing.pair_neighbours(lambda node: node.op)
