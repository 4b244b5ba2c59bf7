"""Find the nodes that a pattern was probably meant to match, though it does not."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from irquery.model.graph import Input, Module, Node
from irquery.model.known_names import known_operators
from irquery.model.operators import INSERTED_OPS, ITEM_OPS, TUPLE_OPS
from irquery.model.values import show
from irquery.patterns.ast import Pattern, Term
from irquery.patterns.matcher import Matcher
from irquery.patterns.other_names import fused_operators, under_other_name
from irquery.patterns.value_match import attr_values, is_other_form

_UNWRITTEN_OPS = ITEM_OPS | TUPLE_OPS | (INSERTED_OPS - {"Cast"})
"""A program does not name these, so its author does not expect them. Casts are what many checks are about."""
_MOST_BETWEEN = 64


class LenientMatcher(Matcher):
    """It also takes an operator under another name, a value in another form, and nodes that only pass a value on."""

    def __init__(self, pattern: Pattern, module: Module, trusts_names: bool = False) -> None:
        super().__init__(pattern, module)
        self._trusts_names = trusts_names
        self._slips: list[str] = []

    def slip(self, node: Node) -> str | None:
        """If the node matches only leniently, say what to write."""
        self._slips.clear()
        root = self.pattern[-1].term
        if root.kind == "operation" and not root.is_negated and not self._has_name(root, node):
            return None
        return self._slips[0] if self.miss(node) is None and self._slips else None

    def _has_name(self, term: Term, node: Node) -> bool:
        if super()._has_name(term, node):
            return True
        text = None if term.is_negated or self._trusts_names else under_other_name(term.names, node)
        if text:
            self._slips.append(text)
        return bool(text)

    def _has_attr(self, node: Node, key: str, wanted: object) -> bool | None:
        return super()._has_attr(node, key, wanted) or any(
            self._takes(wanted, value, key) for value in attr_values(node, key)
        )

    def _matches_leaf(self, term: Term, value: Input, user: Any) -> bool:
        if super()._matches_leaf(term, value, user):
            return True
        if term.kind == "constant":
            return self._takes(term.value, value, f"that input of {user.op}")
        if term.kind != "operation" or term.is_negated or not term.is_bare_word:
            return False
        words = [word for word in term.value if word not in known_operators()]
        return any(self._takes(word, value, f"that input of {user.op}") for word in words)

    def _takes(self, wanted: object, value: Any, what: str) -> bool:
        if is_other_form(wanted, value):
            self._slips.append(f"{what} is printed as {show(value)[:60]} here, and not like {wanted}")
            return True
        return False

    def _match_node(self, term: Term, node: Node, goals: list[Any]) -> Callable[[], str] | None:
        if fused_operators(node.op) and not super()._has_name(term, node) and self._has_name(term, node):
            return None  # The kernel does not show the inputs of its members.
        return super()._match_node(term, node, goals)

    def _skip_transparent(self, term: Term, value: Input) -> Input:
        value = super()._skip_transparent(term, value)
        if term.kind != "operation" or term.is_negated or not isinstance(value, Node) or self._has_name(term, value):
            return value
        between = [value]
        for node in between:
            if node.op not in _UNWRITTEN_OPS or len(between) > _MOST_BETWEEN:
                continue
            for each in node.inputs if node.op in TUPLE_OPS else node.inputs[:1]:
                inner = super()._skip_transparent(term, each)
                if isinstance(inner, Node) and self._has_name(term, inner):
                    self._slips.append(f"the compiler has put a node between; write {node.op}({inner.op}, ...)")
                    return inner
                if isinstance(inner, Node):
                    between.append(inner)
        return value
