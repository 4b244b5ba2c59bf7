"""Match dataflow patterns.

Matching a term needs no backtracking, so it uses a work list and takes time linear in the size of the
pattern. A search is needed only for the statements that the root does not refer to.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from irquery.diagnostics import plural
from irquery.errors import IrqueryError
from irquery.model.dtypes import find_dtype, may_be_type_id
from irquery.model.graph import Graph, Input, Node, Parameter, Unresolved, cast_dtype, is_monad, show_input
from irquery.model.operators import TRANSPARENT_OPS, UNKNOWN_OP
from irquery.model.traversal import find_nth, look_through
from irquery.model.values import Object, Raw, Tensor, show
from irquery.parser import shortcuts
from irquery.patterns.ast import Pattern, Statement, Term, TypePart, TypePattern
from irquery.patterns.value_match import (
    attr_matches,
    attr_values,
    calls_graph,
    describe_attr,
    fits_shape,
    glob_matcher,
    is_glob,
    value_matches,
)

_CONSTANT_KINDS: tuple[tuple[Any, str], ...] = (
    (Tensor, "Tensor"),
    (int | float, "Scalar"),
    (str, "String"),
    (tuple, "Tuple"),
    (list, "List"),
    (dict, "Dictionary"),
    (Graph, "Func"),
    (type(None), "None"),
)
_MAX_TRIES = 2_000_000

Bindings = dict[str, Input]


class SearchLimitError(IrqueryError):
    """The search for the statements of a pattern was given up."""


class Miss(NamedTuple):
    """Why a match failed, and how far it got. A larger `progress` means a closer match."""

    reason: Callable[[], str]
    progress: int


@cache
def _name_matcher(names: tuple[str, ...]) -> Callable[[str], bool]:
    return glob_matcher(names)


@cache
def _skipped_ops(names: tuple[str, ...]) -> frozenset[str]:
    """Return the transparent operators that a term skips: those that it does not name. A lone `*` names none."""
    accepts = glob_matcher(name for name in names if name != "*")
    return frozenset(op for op in TRANSPARENT_OPS if not accepts(op))


def _describe(value: Input) -> str:
    return f"{value.op} ({value.id})" if isinstance(value, Node) else show_input(value)


def _wanted(term: Term) -> str:
    return f"wanted {'anything but ' if term.is_negated else ''}{'|'.join(term.names) or show(term.value)}"


def _kind_of_constant(value: Input) -> str | None:
    if isinstance(value, Object) and value.kind == "Monad":
        return f"{value.text}Monad"
    return next((kind for classes, kind in _CONSTANT_KINDS if isinstance(value, classes)), None)


def _named_dtypes(term: Term) -> set[str]:
    """Return the dtypes that a term can mean, such as `Float16|Float32`."""
    words = term.value if term.kind == "operation" and term.is_bare_word else [term.value]
    return {dtype for word in words or () if isinstance(word, str) and (dtype := find_dtype(word))}


def _fits_type(wanted: TypePattern, value: Input) -> bool:
    found = getattr(value, "type", None)
    kind = found.kind if found else _kind_of_constant(value)
    if wanted.is_ref and not (found and found.is_ref):
        return False
    if wanted.elements is not None and wanted.elements != getattr(found, "elements", None):
        return False
    # A tensor constant has dtype and shape too.
    if wanted.kind not in (None, kind) or wanted.dtype not in (None, getattr(value, "dtype", None)):
        return False
    return wanted.shape is None or fits_shape(wanted.shape, getattr(value, "shape", None))


def _type_part(value: Any, part: TypePart) -> Any:
    """Return the dtype, the shape or one size of a value or a type. A tuple has those of its elements."""
    if isinstance(part, int):
        return value.shape[part]
    type_ = getattr(value, "type", value)
    if elements := getattr(type_, "elements", None):
        parts = tuple(_type_part(each, part) for each in elements)
        return None if None in parts else parts
    return getattr(type_, part, None)


def _bind_type(wanted: TypePattern, value: Input, bindings: Bindings) -> bool:
    """Bind the variables of a type, and return whether each has the value that it had before."""
    for name, part in wanted.variables:
        found = _type_part(value, part)
        if found is None or bindings.setdefault(name, found) != found:
            return False
    return True


def is_type_id(number: int, dtypes: Iterable[str], user: Node) -> bool | None:
    """Whether an input of `user` is the type id of one of the dtypes. None if the dump does not show that."""
    dtypes = {dtype for dtype in dtypes if may_be_type_id(number, dtype)}
    if not dtypes:
        return False
    if target := cast_dtype(user):
        return target in dtypes
    return True if user.dtype in dtypes else None  # Only the result shows that the number is a type id.


def moved_dtype(node: Node) -> list[Input]:
    """Return the second input of a Cast, if the back end has moved it into an attribute."""
    return [*attr_values(node, "dst_type")[:1]] if node.op == "Cast" and len(node.inputs) == 1 else []


class Matcher:
    """Matches one pattern against the nodes of one module."""

    def __init__(self, pattern: Pattern, nodes: Sequence[Node]) -> None:
        self.pattern = pattern
        self.nodes = nodes
        self.definitions = {variable: term for variable, term in pattern if variable}
        self.is_unsure = False
        """Whether the last match failed on something that is missing or ambiguous in the dump."""
        self._skip_cache: dict[frozenset[str], dict[Node, Input]] = {}
        self._independent: dict[tuple[int, ...], bool] = {}
        self._find_nth = cache(find_nth)
        # Many nodes can lead to one that has thousands of inputs or users.
        self._users_at = lru_cache(maxsize=64)(_users_at)
        self._data_inputs = lru_cache(maxsize=64)(_data_inputs)
        self._has_raw_input = lru_cache(maxsize=64)(_has_raw_input)
        self._tries = 0

    def miss(self, node: Node) -> Miss | None:
        """Return why `node` does not match the root of the pattern, or None if it matches."""
        self.is_unsure = False
        bindings: Bindings = {}
        if miss := self._match(self.pattern[-1], node, bindings):
            return miss
        if self._match_remaining(list(range(len(self.pattern) - 1)), bindings):
            return None
        return Miss(lambda: "the other statements of the pattern match nothing around it", 1000)

    def _skip_transparent(self, term: Term, value: Input) -> Input:
        """Follow `Load` and `Depend` nodes to their first input, unless the term names them."""
        if term.kind == "variable":
            term = self.definitions.get(term.names[0], term)
        skipped = _skipped_ops(term.names)
        return look_through(value, skipped, self._skip_cache.setdefault(skipped, {}))

    def _match(self, statement: Statement, node: Node, bindings: Bindings) -> Miss | None:
        if statement.variable:
            bindings[statement.variable] = node
        goals: list[tuple[Term, Input, Any, int]] = [(statement.term, node, None, 0)]
        for done, (term, value, user, index) in enumerate(goals):
            if reason := self._match_term(term, value, user, bindings, goals):
                is_right_op = isinstance(value, Node) and _name_matcher(term.names)(value.op) != term.is_negated
                progress = 2 * done + (1 if is_right_op else 0)
                where = "" if user is None else f"input {index} of {_describe(user)} is {_describe(value)}: "
                return Miss(lambda: where + reason(), progress)  # noqa: B023
        return None

    def _match_term(
        self, term: Term, value: Input, user: Any, bindings: Bindings, goals: list[Any]
    ) -> Callable[[], str] | None:
        """Test one term, and queue the terms inside it. Return what is wrong, if anything."""
        if isinstance(value, Unresolved | Raw):
            return self._match_unknown(term, value, bindings)
        if term.kind == "variable":
            name = term.names[0]
            if name not in bindings:
                bindings[name] = value
                if name in self.definitions:
                    goals.append((self.definitions[name], value, user, 0))
            elif bindings[name] is not value and (isinstance(value, Node | Parameter) or bindings[name] != value):
                return lambda: f"{name} is already {_describe(bindings[name])}"
        elif term.kind == "operation" and isinstance(value, Node):
            if reason := self._match_node(term, value, goals):
                return reason
        elif not (self._matches_negated_leaf if term.is_negated else self._matches_leaf)(term, value, user):
            return lambda: _wanted(term)
        if term.type and not (_fits_type(term.type, value) and _bind_type(term.type, value, bindings)):
            if isinstance(value, Node | Parameter) and value.type is None and value.id:
                self.is_unsure = True
            return lambda: f"its type is {getattr(value, 'type', None) or 'not given'}"
        return None

    def _match_unknown(self, term: Term, value: Unresolved | Raw, bindings: Bindings) -> Callable[[], str] | None:
        if term.kind == "graph" and _name_matcher(term.names)(value.text.removeprefix("@")):
            return None
        name = term.names[0] if term.kind == "variable" else None
        if term.kind == "hole" and not term.type:
            return None
        if name and name not in self.definitions and not term.type:
            is_new = name not in bindings
            # An ambiguous name can refer to a different value at each use.
            if str(bindings.setdefault(name, value)) == str(value) and (is_new or not getattr(value, "candidates", ())):
                return None
        self.is_unsure = True
        return lambda: "the dump does not say what that is"

    def _matches_leaf(self, term: Term, value: Input, user: Any) -> bool:
        if term.kind == "hole":
            return True
        if isinstance(value, Parameter) and term.kind == "parameter" and term.names == ("",):
            return bool(term.value == f"%para{value.number}")
        if isinstance(value, Parameter):
            # An operand can show an old name of the parameter. A pattern pasted from the dump then has that name.
            is_pasted = term.kind == "parameter" and term.value.startswith(f"%para{value.number}_")
            is_stale = is_pasted and shortcuts.prints_operand(user, term.value)
            return term.kind == "parameter" and (_name_matcher(term.names)(value.name) or is_stale)
        if isinstance(value, Graph):
            return term.kind == "graph" and _name_matcher(term.names)(value.name)
        if isinstance(value, Node):
            return False
        if term.kind == "constant":
            candidates = [term.value]
        elif term.kind == "operation" and term.is_bare_word:
            candidates = [word for word in term.value if not is_glob(word)]  # A glob is for names and strings.
        else:
            return False
        results = [value_matches(candidate, value) for candidate in candidates]
        if any(results) or (isinstance(value, str) and _name_matcher(term.names)(value)):
            return True
        if None in results:
            self.is_unsure = True
        result = is_type_id(value, _named_dtypes(term), user) if isinstance(value, int) else False
        if result is None:
            self.is_unsure = True
        return bool(result)

    def _matches_negated_leaf(self, term: Term, value: Input, user: Any) -> bool:
        """A parameter or a constant is made by no operator, so it fits `!Cast`."""
        return term.is_bare_word and not self._matches_leaf(term, value, user)

    def _match_node(self, term: Term, node: Node, goals: list[Any]) -> Callable[[], str] | None:
        is_unknown = node.op == UNKNOWN_OP
        if _name_matcher(term.names)(node.op) == term.is_negated or (is_unknown and term.is_negated):
            if is_unknown:
                self.is_unsure = True
            return lambda: _wanted(term)
        if term.callee and not (result := calls_graph(node, _name_matcher((term.callee,)))):
            if result is None:
                self.is_unsure = True
            return lambda: f"it does not call @{term.callee}"
        if term.position is not None and self._find_nth(node.graph, node.op, term.position) is not node:
            return lambda: f"it is not {node.op}#{term.position} of its graph"
        for key, wanted in term.attrs:
            if not (result := attr_matches(node, key, wanted)):
                if result is None:
                    self.is_unsure = True
                return lambda: describe_attr(node, key)
        if term.arguments is None:
            return None
        count = len(term.arguments)
        inputs = list(enumerate(node.inputs[: count + 1]))  # One more shows that there are too many.
        if count == 2 and node.op == "Cast" and _named_dtypes(term.arguments[1]):
            inputs += [(1, value) for value in moved_dtype(node)]
        if len(inputs) > count and not term.has_rest:
            inputs = self._data_inputs(node)
        if len(inputs) < count or (len(inputs) > count and not term.has_rest):
            if self._has_raw_input(node):
                self.is_unsure = True
            return lambda: f"it has {plural(len(node.inputs), 'input')}, not {count}; end with `...` to allow more"
        for argument, (index, value) in zip(term.arguments, inputs, strict=False):
            goals.append((argument, self._skip_transparent(argument, value), node, index))
        return None

    def _match_remaining(self, pending: list[int], bindings: Bindings) -> bool:
        """Whether nodes exist for the statements that the root did not reach."""
        pending = [index for index in pending if self.pattern[index].variable not in bindings]
        for index in pending:
            for term, depth in self.pattern[index].term.walk():
                if term.kind == "variable" and isinstance(bound := bindings.get(term.names[0]), Node | Parameter):
                    return self._search(index, self._users_at(bound, depth), pending, bindings)
        if not pending:
            return True
        terms = (term for index in pending for term, _ in self.pattern[index].term.walk())
        if any(name in bindings for term in terms for name in term.variables):
            return self._search(pending[-1], self.nodes, pending, bindings)
        # These statements use no bound variable, so the result is the same for every root.
        if tuple(pending) not in self._independent:
            self._independent[tuple(pending)] = self._search(pending[-1], self.nodes, pending, {})
        return self._independent[tuple(pending)]

    def _search(self, index: int, candidates: Iterable[Node], pending: list[int], bindings: Bindings) -> bool:
        rest = [other for other in pending if other != index]
        for candidate in candidates:
            self._tries += 1
            if self._tries > _MAX_TRIES + 50 * len(self.nodes):
                raise SearchLimitError("the pattern has too many ways to match; name the operator of each statement")
            extended = dict(bindings)
            if not self._match(self.pattern[index], candidate, extended) and self._match_remaining(rest, extended):
                return True
        return False


def _data_inputs(node: Node) -> list[tuple[int, Input]]:
    """Return the inputs that are not monads, each with its position."""
    return [(index, value) for index, value in enumerate(node.inputs) if not is_monad(value)]


def _has_raw_input(node: Node) -> bool:
    return any(isinstance(value, Raw) for value in node.inputs)


def _users_at(value: Any, depth: int) -> Iterable[Node]:
    """Return the nodes `depth` edges downstream, both with and without counting `Load` and `Depend`."""
    level = {value: None}
    for _ in range(depth):
        sources, level = list(level), {}
        for source in sources:
            for user in source.users:
                if user not in level:
                    level[user] = None
                    if user.op in TRANSPARENT_OPS:
                        sources.append(user)
    return [node for node in level if isinstance(node, Node)]
