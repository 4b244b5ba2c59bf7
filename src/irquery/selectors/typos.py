"""Find where a selector matches nothing because it is probably mistyped. A test of absence would always pass.

A name that the dump lacks is a true zero if MindSpore has that name. Each rule reads the dump only when it must.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any, cast

from irquery.diagnostics import listing, plural
from irquery.engine.executor import run_on_stages
from irquery.engine.file_query import FileQuery, Reads
from irquery.engine.results import FileResult, ResultCollector
from irquery.errors import IrqueryError
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Slip
from irquery.model import dtypes
from irquery.model.full_names import function_of
from irquery.model.graph import Module
from irquery.model.known_names import known_operators, known_words
from irquery.model.operators import FUSED_PREFIX, has_any_input_count, operator_name
from irquery.model.stage import Stage
from irquery.model.values import Value, show
from irquery.patterns.ast import ANY, REST, Pattern, Statement, Term, terms_of
from irquery.patterns.value_match import INSTANCE_NAME_KEYS, glob_matcher, graph_matcher, is_glob
from irquery.selectors.back_end_names import made_by_back_end
from irquery.selectors.layer_filter import LayerFilter
from irquery.selectors.lines import parse_line_range
from irquery.selectors.node_count import NodeCount
from irquery.selectors.selector import ANY_NODE, Selector
from irquery.selectors.vocabulary import vocabulary
from irquery.spelling import closest, did_you_mean, holding, in_other_case, misspelt, similar

if TYPE_CHECKING:
    from irquery.selectors.pattern_filters import AttrFilter, MatchFilter

_MOST_SLIPS = 3
_LIKE_A_NAME_HERE = 0.8
_LIKE_A_KNOWN_NAME = 0.85  # Among thousands of names, some are like any word.
_GLOBS_ONLY = "names take the globs * and ?, not regular expressions"


def warn_of_typos(collector: ResultCollector, selector: Selector) -> None:
    """Call this when the files are read. It reads nothing if every value of every selector has matched."""
    if collector.problems:  # In a damaged file, a name may be lost.
        return
    for index, name in enumerate(selector.choices("layer")):
        if ("layer", index) not in collector.used_choices and not selector.trusts_names:
            _require_layer(name, vocabulary(collector.selection, collector.answered, "layer"))
    is_zero = ANY_NODE not in collector.used_choices
    near_misses = collector.slips[:_MOST_SLIPS] if is_zero else []
    # Another name of an operator is a better guess than a name that is only spelt like it.
    texts = list(near_misses) if "op" in selector.given else []
    if not texts and not selector.trusts_names:
        texts += _likely_typos(_TypoCheck(collector.selection, collector.answered), selector, collector.used_choices)
    if is_zero and not texts:
        texts += near_misses or made_by_back_end(collector.selection, collector.answered, selector)
    for text in dict.fromkeys(texts):
        collector.notify(Slip(text))


def _require_layer(name: str, names: Set[str]) -> None:
    if not any(map(LayerFilter([name]).holds, names)):
        close = similar(name, names) or sorted(each for each in names if name.startswith(f"{each}."))[-1:]
        advice = did_you_mean("layer", name, close) if close else f"there is no layer {name!r}."
        raise IrqueryError(f"{advice} `irquery count --by layer` lists the layers: the cells that have weights")


def _likely_typos(check: _TypoCheck, selector: Selector, used: Set[tuple[str, int]]) -> Iterator[str]:
    for name in selector.choices("not_op"):
        yield from check.operator(operator_name(name))
    simple_checks: dict[str, Callable[[str], Iterator[str]]] = {
        "op": lambda name: check.operator(operator_name(name)),
        "scope": check.scope,
        "graph": check.graph,
        "callee": check.callee,
        "at": check.source_file,
        "near": check.source_file,
    }
    for name, check_one in simple_checks.items():
        for index, value in enumerate(selector.choices(name)):
            if (name, index) not in used:
                yield from check_one(value)
    if "attr" in selector.given:
        choices = cast("AttrFilter", selector.filters["attr"]).choices
        operators = [operator_name(name) for name in selector.choices("op")] or ["*"]
        yield from check.attribute_choices(choices, [("attr", n) in used for n in range(len(choices))], operators)
    if "match" in selector.given:
        for index, pattern in enumerate(cast("MatchFilter", selector.filters["match"]).patterns):
            yield from check.pattern(pattern, ("match", index) in used)


def _has(names: Set[str] | Mapping[str, object], glob: str) -> bool:
    return glob in names or (is_glob(glob) and any(map(glob_matcher([glob]), names)))


def _as_glob(word: str, names: Set[str]) -> list[str]:
    """Return the glob that a regular expression was meant to be, if that matches a name."""
    glob = re.sub(r"(?:\.|\\w)[*+]", "*", word).strip("^$")
    return [glob] if _has(names, glob) else []


def _without_api_spelling(key: str) -> str:
    """Operators and layers name one setting differently: `strides` and `stride`, `data_format` and `format`."""
    return key.removeprefix("data_").removesuffix("s")


class _TypoCheck:
    def __init__(self, selection: StageSelection, stages: Sequence[Stage]) -> None:
        self.selection = selection
        self.stages = stages

    def _words(self, kind: str) -> set[Any]:
        return vocabulary(self.selection, self.stages, kind)

    def _count(self, stages: Sequence[Stage], **selectors: object) -> int:
        results = run_on_stages(self.selection, stages, NodeCount(selectors)).values()
        return sum(result.value.total() for result in results if result.value)

    def operator(self, name: str) -> Iterator[str]:
        known = known_operators()
        if _has(known, name) or name.startswith(FUSED_PREFIX):
            return
        names = self._words("op")
        if _has(names, name):
            return
        if re.search(r"[|,(\s]", name):
            yield f"{name!r} is taken as one operator's name; repeat the selector (a list in Python) for several"
        elif globs := _as_glob(name, known.keys() | names):
            yield f"{did_you_mean('operator', name, globs)} Operator {_GLOBS_ONLY}"
        elif near := misspelt(name, names):
            yield did_you_mean("operator", name, near)
        elif not self._count(self.selection.catalog.neighbours(self.stages[:1]), op=name):  # It may be the user's own.
            near = misspelt(name, known) or closest(name, names, _LIKE_A_NAME_HERE)
            if near := near or closest(name, known, _LIKE_A_KNOWN_NAME):
                yield did_you_mean("operator", name, near)

    def _name(self, kind: str, word: str) -> Iterator[str]:
        """Check a name that the user's program chooses, so that no list can have it."""
        names = self._words(kind)
        if not _has(names, word) and (near := misspelt(word, names) or holding(word, names) or _as_glob(word, names)):
            yield did_you_mean(kind, word, near)

    def scope(self, scope: str) -> Iterator[str]:
        for segment in scope.split("/"):
            if segment:
                yield from self._name("scope", segment)

    def graph(self, name: str) -> Iterator[str]:
        """No node can be in a graph that is not there."""
        names = self._words("graph")
        if not any(map(graph_matcher([name], with_branches=True), names)):
            yield next(self.callee(name), f"there is no graph {name} here; the graphs are {listing(sorted(names))}")

    def callee(self, name: str) -> Iterator[str]:
        """It is a true zero if a function was inlined, and so has no graph."""
        names, word = self._words("graph"), name.removeprefix("@")
        if not any(map(graph_matcher([word]), names)):
            functions = set(map(function_of, names))
            if near := misspelt(word, names | functions) or holding(word, names) or _as_glob(word, names | functions):
                yield did_you_mean("graph", word, near)

    def source_file(self, text: str) -> Iterator[str]:
        from irquery.selectors.hints import line_range_hints  # It loads the matcher, which most zeros do not need.

        place, frames = parse_line_range(text), self._words("at")
        is_here = any(place.is_file(frame.path) for frame in frames)
        if not is_here and not self._count(
            self.selection.catalog.neighbours(self.stages), at=f"{place.path}:0-999999999"
        ):
            yield from line_range_hints(place, frames, is_elsewhere=False)

    def attribute_choices(
        self, choices: Sequence[Mapping[str, Value]], are_used: Sequence[bool], operators: Sequence[str]
    ) -> Iterator[str]:
        used_keys = {key for choice, is_used in zip(choices, are_used, strict=True) if is_used for key in choice}
        for choice, is_used in zip(choices, are_used, strict=True):
            if is_used:
                continue
            warnings = [text for key, value in choice.items() for text in self.attribute(key, value, operators)]
            yield from warnings
            if used_keys and used_keys.isdisjoint(choice) and not warnings:
                yield (
                    f'the attribute {", ".join(choice)} matches nothing, and a repeated selector means "or"; '
                    f"to ask for all, write the pattern _ {{{', '.join([*sorted(used_keys), *choice])}}}"
                )

    def attribute(self, key: str, value: Value, operators: Sequence[str]) -> Iterator[str]:
        is_wanted = glob_matcher(operators)
        attributes = self._words("attr")
        own = {(each, text) for op, each, text in attributes if is_wanted(op)}
        own_values = {text for each, text in own if each == key}
        if own_values:
            yield from self._attribute_value(key, value, own_values - {""})
            return
        if printed := sorted({each for each, _ in own if _without_api_spelling(each) == _without_api_spelling(key)}):
            yield did_you_mean("attribute", key, printed)
            return
        for op in sorted(filter(is_wanted, self._words("op"))):
            operands = known_operators().get(op, [])
            if key in operands and self._count(self.stages, op=op, match=_call(op, len(operands))):
                inputs = [ANY] * operands.index(key) + [ANY if value == ANY else show(value), REST]
                yield f"{key} is an operand of {op} here, not an attribute; match {op}({', '.join(inputs)})"
                return
        keys, is_known = {each for _, each, _ in attributes}, key in known_words()
        if key in keys:
            return
        instances = {text for each, text in own if each in INSTANCE_NAME_KEYS}
        if any(name.startswith(key) or not is_known for name in holding(key, instances)) or key in instances:
            yield did_you_mean("attribute", key, [f"instance_name=*{key}*"])
            return
        near = in_other_case(key, keys) or sorted(f"{each}={key}" for each, text in own if text == key)
        if not near and not is_known:
            near = misspelt(key, keys) or holding(key, keys) or misspelt(key, known_words())
        if near:
            yield did_you_mean("attribute", key, near)

    def _attribute_value(self, key: str, value: Value, values: set[str]) -> Iterator[str]:
        if type(value) is not str or _has(values, value):
            return
        near = in_other_case(value, values) or _as_glob(value, values)
        if not near and (key in INSTANCE_NAME_KEYS or value not in known_words()):
            near = misspelt(value, values) or [f"*{value}*" for _ in holding(value, values)[:1]]
        if not near and values and value not in known_words():
            near = misspelt(value, known_words())
        if near:
            yield did_you_mean("attribute", f"{key}={value}", [f"{key}={each}" for each in near])

    def pattern(self, pattern: Pattern, is_used: bool) -> Iterator[str]:
        roots = [statement.term for statement in pattern]
        for term in terms_of(pattern):
            if is_used and len(term.names) == 1 and not term.is_negated:
                continue  # It has matched something.
            for name in term.operator_names:
                if term.is_bare_word and not any(term is root for root in roots):
                    yield from self._bare_word(name)
                else:
                    yield from self.operator(name)
            if is_used:
                continue
            if term.kind == "parameter" and term.names[0]:
                yield from self._parameter(term.names[0])
            if term.kind == "graph" or term.callee:
                yield from self.callee(term.callee or term.names[0])
            for key, value in term.attrs:
                yield from self.attribute(key, value, term.names)
            yield from self._input_count(term)

    def _bare_word(self, word: str) -> Iterator[str]:
        """Check an input that is one word: an operator, a dtype or a string."""
        if dtypes.find_dtype(word):
            return
        if word not in known_operators():
            strings = self._words("string")
            if _has(strings, word) or _has(self._words("op"), word):
                return
            if _has(self._words("parameter"), word):
                yield f"{word} is read as an operator or a string; did you mean the parameter %para_{word}?"
                return
            if word in known_words() and not in_other_case(word, strings | self._words("op")):
                return
            if near := misspelt(word, [*dtypes.NAMES, *strings, "True", "False", "None"]):
                yield did_you_mean("operator or constant", word, near)
                return
        yield from self.operator(word)

    def _parameter(self, name: str) -> Iterator[str]:
        if not _has(self._words("parameter"), name):
            near = [f"%para_{each}" for each in similar(name, self._words("parameter"))]
            yield did_you_mean("parameter", name, near) if near else f"there is no parameter {name} here"

    def _input_count(self, term: Term) -> Iterator[str]:
        """Releases move values between attributes and operands, so the number of inputs is easy to get wrong."""
        if term.arguments is None or term.is_negated or len(term.names) > 1 or has_any_input_count(term.names[0]):
            return
        op, count = term.names[0], len(term.arguments)
        if op not in self._words("op"):
            return
        if op == "Cast" and count == 2:  # The matcher also takes the dtype from the back end's attribute.
            return
        if self._count(self.stages, op=op, match=_call(op, count, term.has_rest)):
            return
        results = run_on_stages(self.selection, self.stages, _Matches(term._replace(has_rest=True))).values()
        matches = sum(result.value or 0 for result in results)
        advice = f"{matches} match with `, ...` after them" if matches else "a last `...` stands for any further inputs"
        yield f"no {op} here has {plural(count, 'input')}; {advice}"


class _Matches(FileQuery):
    reads = Reads.OWN_FILE

    def __init__(self, term: Term) -> None:
        self.term = term

    def run(self, module: Module, result: FileResult) -> int:
        from irquery.patterns.matcher import Matcher

        matcher = Matcher((Statement(None, self.term),), module)
        return sum(matcher.miss(node) is None for node in module.nodes)


def _call(op: str, input_count: int, has_rest: bool = True) -> str:
    """Return a pattern for the nodes of an operator that have this many inputs."""
    holes = [ANY] * input_count + ([REST] if has_rest else [])
    return f"{op}({', '.join(holes)})"
