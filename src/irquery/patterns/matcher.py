"""Match dataflow patterns.

A term leaves no choices to try, so matching one takes a work list and time in step with the
pattern's size, whatever the graph. Only statements that the root does not reach are searched for.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from irquery.errors import IrqueryError
from irquery.model.graph import Graph, Input, Node, Parameter, Unresolved, is_monad, show_input
from irquery.model.values import Raw, show
from irquery.parser.lazy.node import UNKNOWN_OP
from irquery.patterns.ast import Pattern, Statement, Term, TypePattern
from irquery.patterns.value_match import attr_values, describe_attr, fits_shape, glob_matcher, value_matches
from irquery.wording import plural

_TRANSPARENT = frozenset({"Load", "Depend"})
_MOST_TRIES = 2_000_000

Bindings = dict[str, Input]


class Miss(NamedTuple):
    """Why a match failed, and a measure of how far it had got."""

    reason: Callable[[], str]
    progress: int


@cache
def _accepts(names: tuple[str, ...]) -> Callable[[str], bool]:
    return glob_matcher(names)


@cache
def _unnamed(names: tuple[str, ...]) -> frozenset[str]:
    """Return the operators that a term looks through. A glob can name them, but not one that fits anything."""
    accepts = glob_matcher(name for name in names if name != "*")
    return frozenset(op for op in _TRANSPARENT if not accepts(op))


def _describe(value: Input) -> str:
    return f"{value.op} ({value.id})" if isinstance(value, Node) else show_input(value)


def _fits_type(wanted: TypePattern, value: Input) -> bool:
    found = getattr(value, "type", None)
    kind = found.kind if found else type(value).__name__  # A tensor constant has dtype and shape too.
    if wanted.kind not in (None, kind) or wanted.dtype not in (None, getattr(value, "dtype", None)):
        return False
    return wanted.shape is None or fits_shape(wanted.shape, getattr(value, "shape", None))


class Matcher:
    """One pattern, at work on one module."""

    def __init__(self, pattern: Pattern, nodes: Sequence[Node]) -> None:
        self.pattern = pattern
        self.nodes = nodes
        self.definitions = {variable: term for variable, term in pattern if variable}
        self.is_unsure = False
        """Whether the last miss came from something that the dump leaves open."""
        self._behind: dict[frozenset[str], dict[Node, Input]] = {}
        self._independent: dict[tuple[int, ...], bool] = {}
        self._tries = 0

    def miss(self, node: Node) -> Miss | None:
        """Return why `node` is no root of the pattern, or None if it is one."""
        self.is_unsure = False
        bindings: Bindings = {}
        if miss := self._match(self.pattern[-1], node, bindings):
            return miss
        if self._satisfy(list(range(len(self.pattern) - 1)), bindings):
            return None
        return Miss(lambda: "the other statements of the pattern match nothing around it", 1000)

    def _look_through(self, term: Term, value: Input) -> Input:
        if term.kind == "variable":
            term = self.definitions.get(term.names[0], term)
        skipped = _unnamed(term.names)
        behind = self._behind.setdefault(skipped, {})
        path: dict[Node, None] = {}
        while isinstance(value, Node) and value.op in skipped and value.inputs and value not in path:
            path[value] = None
            value = behind.get(value, value.inputs[0])
        behind.update(dict.fromkeys(path, value))
        return value

    def _match(self, statement: Statement, node: Node, bindings: Bindings) -> Miss | None:
        if statement.variable:
            bindings[statement.variable] = node
        goals: list[tuple[Term, Input, Any, int]] = [(statement.term, node, None, 0)]
        for done, (term, value, user, index) in enumerate(goals):
            if reason := self._step(term, value, user, bindings, goals):
                is_right_op = isinstance(value, Node) and _accepts(term.names)(value.op)
                progress = 2 * done + is_right_op
                where = "" if user is None else f"input {index} of {_describe(user)} is {_describe(value)}: "
                return Miss(lambda: where + reason(), progress)  # noqa: B023
        return None

    def _step(
        self, term: Term, value: Input, user: Any, bindings: Bindings, goals: list[Any]
    ) -> Callable[[], str] | None:
        """Test one term, and queue the terms inside it. Return what is wrong, if anything."""
        if isinstance(value, Unresolved | Raw):
            return self._step_unknown(term, value, bindings)
        if term.kind == "variable":
            name = term.names[0]
            if name not in bindings:
                bindings[name] = value
                goals += [(self.definitions[name], value, user, 0)] if name in self.definitions else []
            elif bindings[name] is not value and (isinstance(value, Node | Parameter) or bindings[name] != value):
                return lambda: f"{name} is already {_describe(bindings[name])}"
        elif term.kind == "operation" and isinstance(value, Node):
            if reason := self._step_node(term, value, goals):
                return reason
        elif not self._is_leaf(term, value, user):
            return lambda: f"wanted {'|'.join(term.names) or show(term.value)}"
        if term.type and not _fits_type(term.type, value):
            self.is_unsure |= isinstance(value, Node | Parameter) and value.type is None and bool(value.id)
            return lambda: f"its type is {getattr(value, 'type', None) or 'not given'}"
        return None

    def _step_unknown(self, term: Term, value: Unresolved | Raw, bindings: Bindings) -> Callable[[], str] | None:
        if term.kind == "graph" and _accepts(term.names)(value.text.removeprefix("@")):
            return None
        name = term.names[0] if term.kind == "variable" else None
        if term.kind == "hole":
            return None
        if name and name not in self.definitions:
            is_new = name not in bindings
            # A text that fits several values need not mean the same one each time.
            if str(bindings.setdefault(name, value)) == str(value) and (is_new or not getattr(value, "candidates", ())):
                return None
        self.is_unsure = True
        return lambda: "the dump does not say what that is"

    def _is_leaf(self, term: Term, value: Input, user: Any) -> bool:
        if term.kind == "hole":
            return True
        if isinstance(value, Parameter) and term.kind == "parameter" and term.names == ("",):
            return bool(term.value == f"%para{value.number}")
        if isinstance(value, Parameter):
            # A use may print a stale name, and a pasted line has that one.
            is_pasted = term.kind == "parameter" and term.value.startswith(f"%para{value.number}_")
            is_stale = is_pasted and any(
                user.holds(term.value.encode("utf-8", "replace") + end) for end in (b",", b")")
            )
            return term.kind == "parameter" and (_accepts(term.names)(value.name) or is_stale)
        if isinstance(value, Graph):
            return term.kind == "graph" and _accepts(term.names)(value.name)
        if isinstance(value, Node) or not (term.kind == "constant" or (term.kind == "operation" and term.is_bare_word)):
            return False
        verdicts = [value_matches(each, value) for each in ([term.value] if term.kind == "constant" else term.value)]
        if any(verdicts) or (isinstance(value, str) and _accepts(term.names)(value)):
            return True
        self.is_unsure |= None in verdicts
        return False

    def _step_node(self, term: Term, node: Node, goals: list[Any]) -> Callable[[], str] | None:
        if not _accepts(term.names)(node.op):
            self.is_unsure |= node.op == UNKNOWN_OP
            return lambda: f"wanted {'|'.join(term.names)}"
        for key, wanted in term.attrs:
            if not any(value_matches(wanted, value) for value in attr_values(node, key)):
                return lambda: describe_attr(node, key)
        if term.arguments is None:
            return None
        count, inputs = len(term.arguments), list(enumerate(node.inputs))
        if len(inputs) != count and not term.has_rest:
            inputs = [(index, value) for index, value in inputs if not is_monad(value)]
        if len(inputs) < count or (len(inputs) > count and not term.has_rest):
            self.is_unsure |= any(isinstance(value, Raw) for value in node.inputs)
            return lambda: f"it has {plural(len(node.inputs), 'input')}, not {count}; end with `...` to allow more"
        for argument, (index, value) in zip(term.arguments, inputs, strict=False):
            goals.append((argument, self._look_through(argument, value), node, index))
        return None

    def _satisfy(self, pending: list[int], bindings: Bindings) -> bool:
        """Whether nodes exist for the statements that the root did not reach."""
        pending = [index for index in pending if self.pattern[index].variable not in bindings]
        for index in pending:
            for term, depth in self.pattern[index].term.walk():
                if term.kind == "variable" and isinstance(bindings.get(term.names[0]), Node | Parameter):
                    return self._search(index, _users_at(bindings[term.names[0]], depth), pending, bindings)
        if not pending:
            return True
        if any(
            term.names[0] in bindings
            for i in pending
            for term, _ in self.pattern[i].term.walk()
            if term.kind == "variable"
        ):
            return self._search(pending[-1], self.nodes, pending, bindings)
        if tuple(pending) not in self._independent:
            self._independent[tuple(pending)] = self._search(pending[-1], self.nodes, pending, {})
        return self._independent[tuple(pending)]

    def _search(self, index: int, candidates: Iterable[Node], pending: list[int], bindings: Bindings) -> bool:
        rest = [other for other in pending if other != index]
        for candidate in candidates:
            self._tries += 1
            if self._tries > _MOST_TRIES + 50 * len(self.nodes):
                raise IrqueryError("the pattern's statements fit in too many ways to try; name their operators")
            extended = dict(bindings)
            if not self._match(self.pattern[index], candidate, extended) and self._satisfy(rest, extended):
                return True
        return False


def _users_at(value: Any, depth: int) -> Iterable[Node]:
    """Return the nodes `depth` edges downstream, where `Load` and `Depend` may count or not."""
    level = {value: None}
    for _ in range(depth):
        sources, level = list(level), {}
        for source in sources:
            for user in source.users:
                if user not in level:
                    level[user] = None
                    sources += [user] if user.op in _TRANSPARENT else []
    return [node for node in level if isinstance(node, Node)]
