"""Compare which nodes share an id, in place of the id itself."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from irquery.model.graph import Module, Node, show_input
from irquery.model.link_ids import LINK_ATTRS, link_id
from irquery.queries.diff.equivalence import Aspect, has_same_attr_text
from irquery.queries.diff.isomorphism import Pairs
from irquery.wording import listing

_Holders = dict[Hashable, list[tuple[Node, str]]]
"""For each id, the nodes that hold it, and in which attribute."""


def _ids(node: Node) -> dict[str, Hashable]:
    attrs = node.attrs
    return {key: id_ for key in LINK_ATTRS if key in attrs and (id_ := link_id(key, attrs[key]))}


def _holders(module: Module, paired: set[Node]) -> _Holders:
    holders: _Holders = {}
    for node in module.nodes:
        if node in paired:
            for key, id_ in _ids(node).items():
                holders.setdefault(id_, []).append((node, key))
    return holders


def _link_text(node: Node, holders: list[tuple[Node, str]]) -> str:
    others = [show_input(other, node.graph) for other, _ in holders if other is not node]
    return f"shared with {listing(others, 4)}" if others else "not shared"


class Links:
    """The links of two modules. Nodes without a counterpart are left out: they are reported as added or removed."""

    def __init__(self, a: Module, b: Module, pairs: Pairs) -> None:
        self.a, self.b, self.pairs = a, b, pairs
        self._sides: tuple[_Holders, _Holders] | None = None
        self._is_same: dict[tuple[Hashable, Hashable], bool] = {}

    def differences(self, x: Node, y: Node) -> Iterator[Aspect]:
        """Yield the attributes in which two paired nodes are linked to different nodes.

        If a link changes, the id of at least one of its nodes changes. So ids that are equal need no test.
        """
        if has_same_attr_text(x, y):
            return
        new_ids = _ids(y)
        for key, old_id in _ids(x).items():
            new_id = new_ids.get(key, old_id)
            if new_id == old_id:
                continue
            if self._sides is None:
                self._sides = _holders(self.a, set(self.pairs)), _holders(self.b, set(self.pairs.values()))
            before, after = self._sides[0][old_id], self._sides[1][new_id]
            if (old_id, new_id) not in self._is_same:
                self._is_same[old_id, new_id] = {(self.pairs[node], name) for node, name in before} == set(after)
            if not self._is_same[old_id, new_id]:
                yield f"attribute {key}", _link_text(x, before), _link_text(y, after)
