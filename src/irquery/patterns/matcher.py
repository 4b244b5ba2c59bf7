"""Match dataflow patterns.

Matching a term needs no backtracking, so it uses a work list and takes time linear in the size of the
pattern. A search is needed only for the statements that the root does not refer to.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from irquery.diagnostics import plural
from irquery.errors import IrqueryError
from irquery.model.dtypes import find_dtype, may_be_type_id
from irquery.model.graph import (
    VALUE_KINDS,
    Graph,
    Input,
    Module,
    Node,
    Parameter,
    Unresolved,
    cast_dtype,
    is_monad,
    show_input,
)
from irquery.model.operators import CALL, INSERTED_OPS, ITEM_OPS, TRANSPARENT_OPS, TUPLE_OPS, UNKNOWN_OP
from irquery.model.traversal import Steps, find_nth, look_through
from irquery.model.values import Raw, show
from irquery.parser import shortcuts
from irquery.patterns.ast import ANY_CONSTANT, Pattern, Statement, Term
from irquery.patterns.type_match import Bindings, bind_type, fits_type
from irquery.patterns.value_match import (
    attr_matches,
    attr_values,
    calls_graph,
    describe_attr,
    glob_matcher,
    graph_matcher,
    is_glob,
    value_matches,
)

_MAX_TRIES = 2_000_000

_Reason = Callable[[], str]
_Goal = tuple[Term, Input, Any, int]
"""A term, the value that it must fit, the node that has this value as an input, and the number of that input."""


class SearchLimitError(IrqueryError):
    """The search for the statements of a pattern was given up."""


class Miss(NamedTuple):
    """Why a match failed, and how far it got. A larger `progress` means a closer match."""

    reason: Callable[[], str]
    progress: int
    is_open: bool = False
    """Whether it failed only on what the dump leaves open."""


@cache
def _name_matcher(names: tuple[str, ...]) -> Callable[[str], bool]:
    return glob_matcher(names)


@cache
def _graph_matcher(name: str) -> Callable[[str], bool]:
    return graph_matcher([name])


@cache
def _skipped_ops(names: tuple[str, ...]) -> frozenset[str]:
    """Return the transparent operators that a term skips: those that it does not name. A lone `*` names none."""
    accepts = glob_matcher(name for name in names if name != "*")
    return frozenset(op for op in TRANSPARENT_OPS if not accepts(op))


def _describe(value: Input) -> str:
    return f"{value.op} ({value.id})" if isinstance(value, Node) else show_input(value)


def _reason_at(user: Node | None, index: int, value: Input, reason: _Reason) -> str:
    return reason() if user is None else f"input {index} of {_describe(user)} is {_describe(value)}: {reason()}"


def _wanted(term: Term) -> str:
    return f"wanted {'anything but ' if term.is_negated else ''}{'|'.join(term.names) or show(term.value)}"


def _named_dtypes(term: Term) -> set[str]:
    """Return the dtypes that a term can mean, such as `Float16|Float32`."""
    words = term.value if term.kind == "operation" and term.is_bare_word else [term.value]
    return {dtype for word in words or () if isinstance(word, str) and (dtype := find_dtype(word))}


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

    def __init__(self, pattern: Pattern, module: Module) -> None:
        self.pattern = pattern
        self.module = module
        self.definitions = {variable: term for variable, term in pattern if variable}
        self._is_open = False
        """Whether the last term failed on something that is missing or ambiguous in the dump."""
        self._steps = Steps()
        self._skip_cache: dict[frozenset[str], dict[Node, Input]] = {}
        self._independent: dict[tuple[int, ...], bool | None] = {}
        self._find_nth = cache(find_nth)
        self._sources = cache(self._steps.sources)
        # Many nodes can lead to one that has thousands of inputs or users.
        self._users_at = lru_cache(maxsize=64)(partial(_users_at, self._steps))
        self._data_inputs = lru_cache(maxsize=64)(_data_inputs)
        self._has_raw_input = lru_cache(maxsize=64)(_has_raw_input)
        self._tries = 0

    def miss(self, node: Node) -> Miss | None:
        """Return why `node` does not match the root of the pattern, or None if it matches."""
        bindings: Bindings = {}
        if miss := self._match(self.pattern[-1], node, bindings):
            return miss
        found = self._match_remaining(list(range(len(self.pattern) - 1)), bindings)
        if found is None:
            return Miss(lambda: "the dump does not show whether the other statements match", 1000, is_open=True)
        return None if found else Miss(lambda: "the other statements of the pattern match nothing around it", 1000)

    def _skip_transparent(self, term: Term, value: Input) -> Input:
        """Follow `Load` and `Depend` nodes to their first input, unless the term names them."""
        if term.kind == "variable":
            term = self.definitions.get(term.names[0], term)
        skipped = _skipped_ops(term.names)
        return look_through(value, skipped, self._skip_cache.setdefault(skipped, {}))

    def _match(self, statement: Statement, node: Node, bindings: Bindings) -> Miss | None:
        if statement.variable:
            bindings[statement.variable] = node
        return self._match_goals([(statement.term, node, None, 0)], bindings)

    def _match_goals(self, goals: list[_Goal], bindings: Bindings) -> Miss | None:
        """One sure miss decides. An open one counts only if all the rest fits."""
        open_miss = None
        for done, (term, value, user, index) in enumerate(goals):
            self._is_open = False
            if user is not None and self._is_from_other_graph(value):
                reason = self._match_across(term, value, user, index, bindings, goals)
            else:
                reason = self._match_term(term, value, user, bindings, goals, index)
            if reason:
                is_right_op = isinstance(value, Node) and _name_matcher(term.names)(value.op) != term.is_negated
                progress = 2 * done + (1 if is_right_op else 0)
                miss = Miss(partial(_reason_at, user, index, value, reason), progress, self._is_open)
                if not miss.is_open:
                    return miss
                open_miss = open_miss or miss
        return open_miss

    def _is_from_other_graph(self, value: Input) -> bool:
        """Whether a value is an argument of a subgraph, the result of a call, or an input across a cut."""
        value = look_through(value, ITEM_OPS)
        if isinstance(value, Parameter):
            module = value.graph.module
            return value.graph is not module.entry or (not value.is_weight and module.tracer.is_part_of_cut_graph)
        return isinstance(value, Node) and value.op == CALL

    def _match_across(
        self, term: Term, value: Any, user: Node, index: int, bindings: Bindings, goals: list[_Goal]
    ) -> _Reason | None:
        """Test a term on a value as it is printed, and if that fails, on what each caller gives."""
        reason = self._match_term(term, value, user, bindings, goals, index)
        if self._is_open or term.kind == "hole" or bool(reason) == term.is_negated:
            return reason
        is_cut = isinstance(value, Parameter) and value.graph is value.graph.module.entry
        if is_cut:
            sources = self._before_the_cut(term, user, index)
        else:
            sources = self._sources(value, _skipped_ops(term.names))
        if sources is not None and any(source is value for source in sources):
            self._is_open = len(sources) > 1
            return reason or (partial(_wanted, term) if self._is_open else None)
        misses = []
        for source in sources or ():
            # What a match binds stays bound only if there is one way for the value.
            own = bindings if len(sources or ()) == 1 else dict(bindings)
            misses.append(self._match_goals([(term, self._skip_transparent(term, source), user, index)], own))
        if misses and not any(misses):
            return None
        self._is_open = not misses or not all(miss and not miss.is_open for miss in misses)
        if not self._is_open:
            return reason or partial(_wanted, term)
        if is_cut:
            return lambda: "it comes from another graph of the back end; --stage validate has the whole graph"
        return lambda: "it comes from another graph, and not every call is known to give the same"

    def _before_the_cut(self, term: Term, user: Node, index: int) -> list[Input] | None:
        """Return the front end's form of an input. That lacks the nodes which the back end inserts."""
        origin = user.origin
        if origin is None or origin.op != user.op or index >= len(origin.inputs):
            return None
        if origin.graph.module is user.graph.module or any(map(_name_matcher(term.names), INSERTED_OPS)):
            return None
        return [origin.inputs[index]]

    def _is_same(self, a: Input, b: Input) -> bool | None:
        """None if they are the same value only in some calls."""
        if a is b or not (isinstance(a, VALUE_KINDS) or isinstance(b, VALUE_KINDS)):
            return a is b or a == b
        if not (self._is_from_other_graph(a) or self._is_from_other_graph(b)):
            return False
        ours, theirs = (self._steps.sources(each, TRANSPARENT_OPS) or [] for each in (a, b))
        if set(map(id, ours)).isdisjoint(map(id, theirs)):
            return False
        return True if len(ours) == len(theirs) == 1 else None

    def _match_term(
        self, term: Term, value: Input, user: Any, bindings: Bindings, goals: list[_Goal], index: int
    ) -> _Reason | None:
        """Test one term, and queue the terms inside it. Return what is wrong, if anything."""
        if isinstance(value, Unresolved | Raw):
            return self._match_unknown(term, value, bindings)
        if term.kind == "variable":
            name = term.names[0]
            if name not in bindings:
                bindings[name] = value
                if name in self.definitions:
                    goals.append((self.definitions[name], value, user, index))
            elif not (is_same := self._is_same(bindings[name], value)):
                self._is_open = is_same is None
                return lambda: f"{name} is already {_describe(bindings[name])}"
        elif term.kind == "operation" and isinstance(value, Node):
            if reason := self._match_node(term, value, goals):
                return reason
        elif not (self._matches_negated_leaf if term.is_negated else self._matches_leaf)(term, value, user):
            return lambda: _wanted(term)
        if term.type and not (fits_type(term.type, value) and bind_type(term.type, value, bindings)):
            if isinstance(value, Node | Parameter) and value.type is None and value.id:
                self._is_open = True
            return lambda: f"its type is {getattr(value, 'type', None) or 'not given'}"
        return None

    def _match_unknown(self, term: Term, value: Unresolved | Raw, bindings: Bindings) -> _Reason | None:
        if term.kind == "graph" and _graph_matcher(term.names[0])(value.text.removeprefix("@")):
            return None
        name = term.names[0] if term.kind == "variable" else None
        if term.kind == "hole" and not term.type:
            return None
        if name and name not in self.definitions and not term.type:
            is_new = name not in bindings
            # An ambiguous name can refer to a different value at each use.
            if str(bindings.setdefault(name, value)) == str(value) and (is_new or not getattr(value, "candidates", ())):
                return None
        self._is_open = True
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
            return term.kind == "graph" and _graph_matcher(term.names[0])(value.name)
        if isinstance(value, Node):
            return False
        if term.kind == "constant":
            candidates = [term.value]
        elif term.kind == "operation" and term.is_bare_word:
            if ANY_CONSTANT in term.names and not is_monad(value):
                return True
            candidates = [word for word in term.value if not is_glob(word)]  # A glob is for names and strings.
        else:
            return False
        results = [value_matches(candidate, value) for candidate in candidates]
        if any(results) or (isinstance(value, str) and _name_matcher(term.names)(value)):
            return True
        if None in results:
            self._is_open = True
        result = is_type_id(value, _named_dtypes(term), user) if isinstance(value, int) else False
        if result is None:
            self._is_open = True
        return bool(result)

    def _matches_negated_leaf(self, term: Term, value: Input, user: Any) -> bool:
        """A parameter or a constant is made by no operator, so it fits `!Cast`."""
        return term.is_bare_word and not self._matches_leaf(term, value, user)

    def _has_name(self, term: Term, node: Node) -> bool:
        return _name_matcher(term.names)(node.op)

    def _has_attr(self, node: Node, key: str, wanted: object) -> bool | None:
        return attr_matches(node, key, wanted)

    def _match_node(self, term: Term, node: Node, goals: list[Any]) -> _Reason | None:
        is_unknown = node.op == UNKNOWN_OP
        if self._has_name(term, node) == term.is_negated or (is_unknown and term.is_negated):
            if is_unknown:
                self._is_open = True
            return lambda: _wanted(term)
        if term.callee and not (result := calls_graph(node, _graph_matcher(term.callee))):
            if result is None:
                self._is_open = True
            return lambda: f"it does not call @{term.callee}"
        if term.position is not None and self._find_nth(node.graph, node.op, term.position) is not node:
            return lambda: f"it is not {node.op}#{term.position} of its graph"
        for key, wanted in term.attrs:
            if not (result := self._has_attr(node, key, wanted)):
                if result is None:
                    self._is_open = True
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
                self._is_open = True
            return lambda: f"it has {plural(len(node.inputs), 'input')}, not {count}; end with `...` to allow more"
        for argument, (index, value) in zip(term.arguments, inputs, strict=False):
            goals.append((argument, self._skip_transparent(argument, value), node, index))
        return None

    def _match_remaining(self, pending: list[int], bindings: Bindings) -> bool | None:
        """Whether nodes exist for the statements that the root did not reach. None if the dump leaves that open."""
        pending = [index for index in pending if self.pattern[index].variable not in bindings]
        for index in pending:
            term = self.pattern[index].term
            if term.kind == "different" and all(name in bindings for name in term.names):
                is_same = self._is_same(*(bindings[name] for name in term.names))
                if is_same is False:
                    return self._match_remaining([other for other in pending if other != index], bindings)
                return False if is_same else None
        if pending and self.pattern[pending[-1]].term.kind == "different":  # A value differs from call to call.
            return None
        for index in pending:
            for term, depth in self.pattern[index].term.walk():
                if term.kind == "variable" and isinstance(bound := bindings.get(term.names[0]), Node | Parameter):
                    users = self._users_at(bound, depth)
                    found = self._search(index, users, pending, bindings)
                    may_leave = any(user.id is None or user.op in TUPLE_OPS for user in users)
                    return None if not found and may_leave and self.module.tracer.is_part_of_cut_graph else found
        if not pending:
            return True
        terms = (term for index in pending for term, _ in self.pattern[index].term.walk())
        if any(name in bindings for term in terms for name in term.variables):
            return self._search(pending[-1], self.module.nodes, pending, bindings)
        # These statements use no bound variable, so the result is the same for every root.
        if tuple(pending) not in self._independent:
            self._independent[tuple(pending)] = self._search(pending[-1], self.module.nodes, pending, {})
        return self._independent[tuple(pending)]

    def _search(self, index: int, candidates: Iterable[Node], pending: list[int], bindings: Bindings) -> bool | None:
        rest = [other for other in pending if other != index]
        is_open = False
        for candidate in candidates:
            self._tries += 1
            if self._tries > _MAX_TRIES + 50 * len(self.module.nodes):
                raise SearchLimitError("the pattern has too many ways to match; name the operator of each statement")
            extended = dict(bindings)
            miss = self._match(self.pattern[index], candidate, extended)
            found = False if miss else self._match_remaining(rest, extended)
            if found:
                return True
            is_open = is_open or found is None or bool(miss and miss.is_open)
        return None if is_open else False


def _data_inputs(node: Node) -> list[tuple[int, Input]]:
    """Return the inputs that are not monads, each with its position."""
    return [(index, value) for index, value in enumerate(node.inputs) if not is_monad(value)]


def _has_raw_input(node: Node) -> bool:
    return any(isinstance(value, Raw) for value in node.inputs)


def _users_at(steps: Steps, value: Any, depth: int) -> list[Node]:
    """Return the nodes `depth` edges downstream, both with and without counting `Load`, `Depend` and calls."""
    level: dict[Any, None] = {value: None}
    if isinstance(value, Parameter):
        level |= {each: None for each in steps.sources(value, TRANSPARENT_OPS) or () if isinstance(each, VALUE_KINDS)}
    for _ in range(depth):
        sources, level = list(level), {}
        for source in sources:
            for user in steps.users(source):
                if user not in level:
                    level[user] = None
                    if not isinstance(user, Node) or user.op in TRANSPARENT_OPS or user.op == CALL or user.id is None:
                        sources.append(user)
                    if isinstance(user, Node) and user.op == CALL and not isinstance(user.callee, Graph):
                        graphs = [each for name in user.called_graphs for each in user.graph.module.graphs_named(name)]
                        sources += [parameter for graph in graphs for parameter in graph.parameters]
    return [node for node in level if isinstance(node, Node)]
