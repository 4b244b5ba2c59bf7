"""The differences between two modules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from irquery.errors import IrqueryError
from irquery.model.graph import Input, Module, Node, Parameter, Primitive, Unresolved, show_input
from irquery.model.values import Raw
from irquery.queries.diff.equivalence import LINKS, Aspect, own_differences, parameter_differences, same_constant
from irquery.queries.diff.isomorphism import Pairs, are_isomorphic, pair_in_step
from irquery.queries.diff.node_matching import guess_pairs


class Change(NamedTuple):
    """`change` is `added`, `removed` or `changed`; `aspects` say what changed.

    A parameter is reported only where no reported node shows the difference.
    """

    change: str
    before: Node | Parameter | None
    after: Node | Parameter | None
    aspects: tuple[Aspect, ...] = ()

    @property
    def op(self) -> str:
        """The operator, after the change if there is an after."""
        value = self.after or self.before
        return value.op if isinstance(value, Node) else "Parameter"


def require_known_wiring(module: Module) -> None:
    """Raise if the file leaves open what some node takes. A graph that is only not printed is known by name."""
    for node in module.nodes:
        for value in (node.callee, *node.inputs):
            if type(value) is Raw:
                raise IrqueryError("the wiring is ambiguous: these operands cannot be read", node.file, node.line)
            if type(value) is Unresolved and (value.candidates or not value.text.startswith("@")):
                fits = f"{len(value.candidates)} values" if value.candidates[1:] else "no value for certain"
                raise IrqueryError(f"the wiring is ambiguous: {value.text} fits {fits}", node.file, node.line)


def _input_text(value: Input | Primitive, user: Node) -> str:
    text = show_input(value, user.graph)
    return f"{text} ({value.op})" if isinstance(value, Node) else text


def _differences(x: Node, y: Node, pairs: Pairs, is_structural: bool) -> tuple[Aspect, ...]:
    aspects = list(own_differences(x, y, is_structural))
    ours, theirs = (x.callee, *x.inputs), (y.callee, *y.inputs)
    if len(ours) != len(theirs):
        aspects.append(("inputs", *(", ".join(_input_text(v, node) for v in node.inputs) for node in (x, y))))  # type: ignore[arg-type]
    else:
        for index, (p, q) in enumerate(zip(ours, theirs, strict=True)):
            is_same = pairs.get(p) is q and q is not None if isinstance(p, LINKS) else same_constant(p, q)
            if not is_same and (index or x.op == y.op):
                aspects.append((f"input {index - 1}" if index else "callee", _input_text(p, x), _input_text(q, y)))
    if pairs.get(x.graph) is not y.graph:
        aspects.append(("graph", x.graph.name, y.graph.name))
    return tuple(aspects)


def _node_changes(a: Module, b: Module, pairs: Pairs, is_structural: bool) -> list[Change]:
    befores = {after: before for before, after in pairs.items()}
    changes = [Change("removed", node, None) for node in a.nodes if node not in pairs]
    for node in b.nodes:
        if node not in befores:
            changes.append(Change("added", None, node))
        elif aspects := _differences(befores[node], node, pairs, is_structural):
            changes.append(Change("changed", befores[node], node, aspects))
    return changes


def _parameter_changes(
    a: Module, b: Module, pairs: Pairs, is_structural: bool, shown: list[Change]
) -> Iterator[Change]:
    used = {id(value) for change in shown for node in change[1:3] if isinstance(node, Node) for value in node.inputs}
    paired = set(pairs.values())
    for x in a.all_parameters():
        y: Any = pairs.get(x)
        if y is None and x.graph in pairs and id(x) not in used:
            yield Change("removed", x, None)
        elif y and not is_structural and id(y) not in used and (aspects := tuple(parameter_differences(x, y))):
            yield Change("changed", x, y, aspects)
    for y in b.all_parameters():
        if y not in paired and y.graph in paired and id(y) not in used:
            yield Change("added", None, y)


def _moved_parameters(a: Module, pairs: Pairs) -> Iterator[Change]:
    for graph in a.graphs:
        places = {each: index for index, each in enumerate(pairs[graph].parameters)} if graph in pairs else {}
        for index, x in enumerate(graph.parameters):
            if places.get(pairs.get(x), index) != index:
                yield Change("changed", x, pairs[x], (("position", str(index), str(places[pairs[x]])),))


def _changes(a: Module, b: Module, pairs: Pairs, is_structural: bool) -> list[Change]:
    changes = _node_changes(a, b, pairs, is_structural)
    changes += list(_parameter_changes(a, b, pairs, is_structural, changes))
    return changes or list(_moved_parameters(a, pairs))


def _keeps_the_call(change: Change) -> bool:
    """Whether a change is only to attributes, which gives no reason to doubt the pairing."""
    return bool(change.aspects) and all(what.startswith("attribute ") for what, _, _ in change.aspects)


def list_changes(a: Module, b: Module, is_structural: bool = False) -> list[Change]:
    """Return the changes from `a` to `b`.

    There are none only if some one-to-one pairing makes every node the same as its counterpart, or,
    for `is_structural`, if the entry graphs are isomorphic.
    """
    if is_structural and a.entry and b.entry and are_isomorphic(a.entry, b.entry):
        return []
    pairs = pair_in_step(a, b)
    in_step = None if pairs is None else _changes(a, b, pairs, is_structural)
    if in_step is not None and (len(in_step) <= 1 or all(map(_keeps_the_call, in_step))):
        return in_step
    guessed = _changes(a, b, guess_pairs(a, b, is_structural), is_structural)
    return in_step if in_step is not None and len(in_step) <= len(guessed) else guessed
