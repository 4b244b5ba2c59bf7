"""The differences between two modules."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator
from typing import Any, NamedTuple

from irquery.diagnostics import listing
from irquery.errors import IrqueryError
from irquery.model.attributes import BOOKKEEPING_ATTRS, LINK_ATTRS, RECOMPUTE_BOOKKEEPING_ATTRS, link_id
from irquery.model.graph import Input, Module, Node, Parameter, Primitive, Unresolved, show_input
from irquery.model.values import Raw
from irquery.parser.shortcuts import prints_same_attrs
from irquery.patterns.value_match import glob_matcher
from irquery.queries.diff.equivalence import (
    LINKS,
    Aspect,
    IsIgnored,
    attribute_differences,
    graph_differences,
    own_differences,
    parameter_differences,
    same_constant,
)
from irquery.queries.diff.isomorphism import Pairs, are_isomorphic, pair_in_step
from irquery.queries.diff.node_matching import View, guess_pairs


class Change(NamedTuple):
    """`change` is `added`, `removed` or `changed`; `aspects` say what changed.

    An argument whose type changed comes first. Any other parameter is reported only if no reported node
    already shows the difference. A change of a graph's own attributes is one of its return.
    """

    change: str
    before: Node | Parameter | None
    after: Node | Parameter | None
    aspects: tuple[Aspect, ...] = ()

    @property
    def op(self) -> str:
        """The operator after the change. For a removed node, the operator that it had."""
        value = self.after or self.before
        return value.op if isinstance(value, Node) else "Parameter"

    @property
    def is_bookkeeping(self) -> bool:
        """Whether only attributes changed with which the compiler keeps track of its own work."""
        return bool(self.aspects) and all(map(bookkeeping_key, self.aspects))


def bookkeeping_key(aspect: Aspect) -> str | None:
    key = aspect[0].removeprefix("attribute ")
    return key if key in BOOKKEEPING_ATTRS or key in RECOMPUTE_BOOKKEEPING_ATTRS else None


def require_known_wiring(module: Module) -> None:
    """Raise if an input of some node is ambiguous. A graph that is named but not printed is allowed."""
    for node in module.nodes:
        for value in (node.callee, *node.inputs):
            if type(value) is Raw:
                raise IrqueryError("the wiring is ambiguous: these operands cannot be read", node.file, node.line)
            if type(value) is Unresolved and (value.candidates or not value.text.startswith("@")):
                fits = f"{len(value.candidates)} values" if len(value.candidates) > 1 else "no value for certain"
                raise IrqueryError(f"the wiring is ambiguous: {value.text} fits {fits}", node.file, node.line)


def _input_text(value: Input | Primitive, user: Node) -> str:
    text = show_input(value, user.graph)
    return f"{text} ({value.op})" if isinstance(value, Node) else text


def _inputs_text(node: Node) -> str:
    return ", ".join(_input_text(value, node) for value in node.inputs)


def _same_input(before: Any, after: Any, pairs: Pairs) -> bool:
    if isinstance(before, LINKS):
        return before in pairs and pairs[before] is after
    return same_constant(before, after)


def _wiring_differences(x: Node, y: Node, pairs: Pairs) -> list[Aspect]:
    aspects: list[Aspect] = []
    if len(x.inputs) != len(y.inputs):
        aspects.append(("inputs", _inputs_text(x), _inputs_text(y)))
    else:
        # A different operator is already reported, so do not report the callee as well.
        if x.op == y.op and not _same_input(x.callee, y.callee, pairs):
            aspects.append(("callee", _input_text(x.callee, x), _input_text(y.callee, y)))
        for index, (before, after) in enumerate(zip(x.inputs, y.inputs, strict=True)):
            if not _same_input(before, after, pairs):
                aspects.append((f"input {index}", _input_text(before, x), _input_text(after, y)))
    if pairs.get(x.graph) is not y.graph:
        aspects.append(("graph", x.graph.name, y.graph.name))
    return aspects


def _node_changes(a: Module, b: Module, pairs: Pairs, is_structural: bool, ignored: IsIgnored) -> list[Change]:
    links = _Links(a, b, pairs)
    befores = {after: before for before, after in pairs.items()}
    changes = [Change("removed", node, None) for node in a.nodes if node not in pairs]
    for node in b.nodes:
        if node not in befores:
            changes.append(Change("added", None, node))
            continue
        before = befores[node]
        aspects = [*own_differences(before, node, is_structural)]
        has_other_attrs = not is_structural and not prints_same_attrs(before, node)
        if has_other_attrs:
            aspects += attribute_differences(before, node, ignored)
        if node.id is None and not is_structural and a.is_back_end == b.is_back_end and a.syntax == b.syntax:
            aspects += graph_differences(before.graph, node.graph, ignored)
        aspects += _wiring_differences(before, node, pairs)
        if has_other_attrs:
            aspects += links.differences(before, node, ignored)
        if aspects:
            changes.append(Change("changed", before, node, tuple(aspects)))
    return changes


def _changes_only_attributes(change: Change, pairs: Pairs) -> bool:
    """Whether only attributes changed. Such a change does not suggest that the nodes were paired wrongly."""
    x, y = change.before, change.after
    if not isinstance(x, Node) or not isinstance(y, Node):
        return False
    return not any(own_differences(x, y, is_structural=False)) and not _wiring_differences(x, y, pairs)


def is_argument(value: Node | Parameter | None) -> bool:
    """Whether a value is an input of the whole module, and not a weight."""
    return isinstance(value, Parameter) and not value.is_weight and value.graph is value.graph.module.entry


def _parameter_changes(
    a: Module, b: Module, pairs: Pairs, is_structural: bool, shown: list[Change]
) -> Iterator[Change]:
    reported = [node for change in shown for node in (change.before, change.after) if isinstance(node, Node)]
    used = {id(value) for node in reported for value in node.inputs}
    paired = set(pairs.values())
    for x in a.all_parameters():
        y: Any = pairs.get(x)
        if y is None and x.graph in pairs and id(x) not in used:
            yield Change("removed", x, None)
        elif y and not is_structural and (aspects := tuple(parameter_differences(x, y))):
            is_new_argument_type = is_argument(y) and x.type and y.type and x.type != y.type
            if is_new_argument_type or id(y) not in used:
                yield Change("changed", x, y, aspects)
    for y in b.all_parameters():
        if y not in paired and y.graph in paired and id(y) not in used:
            yield Change("added", None, y)


def _moved_parameters(a: Module, pairs: Pairs) -> Iterator[Change]:
    for graph in a.graphs:
        if graph not in pairs:
            continue
        new_positions = {parameter: index for index, parameter in enumerate(pairs[graph].parameters)}
        for index, parameter in enumerate(graph.parameters):
            new_index = new_positions.get(pairs.get(parameter), index)
            if new_index != index:
                yield Change("changed", parameter, pairs[parameter], (("position", str(index), str(new_index)),))


def _changes(a: Module, b: Module, pairs: Pairs, is_structural: bool, ignored: IsIgnored) -> list[Change]:
    changes = _node_changes(a, b, pairs, is_structural, ignored)
    changes += list(_parameter_changes(a, b, pairs, is_structural, changes))
    changes.sort(key=lambda change: not is_argument(change.after or change.before))
    return changes or list(_moved_parameters(a, pairs))


def list_changes(
    a: Module, b: Module, is_structural: bool = False, ignored_attrs: Collection[str] = ()
) -> list[Change]:
    """Return the changes from `a` to `b`, apart from those of `ignored_attrs`, which may be globs.

    The list is empty only if a one-to-one pairing makes every node equal to its counterpart, or,
    with `is_structural`, if the entry graphs are isomorphic. The exact pairing is tried first. If
    it fails or gives doubtful changes, the heuristic pairing is tried too, and the shorter list wins.
    """
    if a.is_back_end != b.is_back_end:
        ignored_attrs = BOOKKEEPING_ATTRS.union(ignored_attrs)
    ignored = glob_matcher(ignored_attrs)
    if is_structural and a.entry and b.entry and are_isomorphic(a.entry, b.entry):
        return []
    pairs = pair_in_step(a, b)
    exact = None if pairs is None else _changes(a, b, pairs, is_structural, ignored)
    if pairs and exact is not None and (len(exact) <= 1 or all(_changes_only_attributes(c, pairs) for c in exact)):
        return exact
    guessed = _changes(a, b, guess_pairs(a, b, View(is_structural)), is_structural, ignored)
    return exact if exact is not None and len(exact) <= len(guessed) else guessed


_Holders = dict[Hashable, list[tuple[Node, str]]]
"""For each id, the nodes that hold it, and in which attribute."""


def _ids(node: Node) -> dict[str, Hashable]:
    if all(LINK_ATTRS.keys().isdisjoint(group) for group in node.attr_groups.values()):
        return {}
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


class _Links:
    """The links of two modules. Nodes without a counterpart are left out: they are reported as added or removed."""

    def __init__(self, a: Module, b: Module, pairs: Pairs) -> None:
        self.a, self.b, self.pairs = a, b, pairs
        self._sides: tuple[_Holders, _Holders] | None = None
        self._is_same: dict[tuple[Hashable, Hashable], bool] = {}

    def differences(self, x: Node, y: Node, ignored: IsIgnored) -> Iterator[Aspect]:
        """Yield the attributes in which two paired nodes are linked to different nodes.

        If a link changes, the id of at least one of its nodes changes. So ids that are equal need no test.
        """
        old_ids = _ids(x)
        new_ids = _ids(y) if old_ids else {}
        for key, old_id in old_ids.items():
            new_id = new_ids.get(key, old_id)
            if new_id == old_id or ignored(key):
                continue
            if self._sides is None:
                self._sides = _holders(self.a, set(self.pairs)), _holders(self.b, set(self.pairs.values()))
            before, after = self._sides[0][old_id], self._sides[1][new_id]
            if (old_id, new_id) not in self._is_same:
                self._is_same[old_id, new_id] = {(self.pairs[node], name) for node, name in before} == set(after)
            if not self._is_same[old_id, new_id]:
                yield f"attribute {key}", _link_text(x, before), _link_text(y, after)
