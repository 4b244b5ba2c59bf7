"""The selectors `attr` and `match`, which need the pattern grammar."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from irquery.diagnostics import plural
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.gaps import Gap, Note, Unsure
from irquery.model import dtypes
from irquery.model.graph import Module, Node
from irquery.model.values import DType, Object, Tensor, Value, show
from irquery.parser import prefilters, shortcuts
from irquery.parser.prefilters import Prefilter
from irquery.patterns.ast import ANY, REST, terms_of
from irquery.patterns.lenient import LenientMatcher
from irquery.patterns.matcher import Matcher, Miss
from irquery.patterns.parser import WordError, parse_pattern, parse_value, read_key, read_python_value
from irquery.patterns.value_match import attr_matches, attr_values, describe_attr, form_of, is_other_form
from irquery.selectors.filters import (
    Filter,
    OpFilter,
    Unknown,
    may_match,
    note_spellings,
    printed_key,
    report_raw_attrs,
)


class AttrFilter(Filter):
    needs = ("attributes",)

    def __init__(self, choices: Sequence[str | Mapping[str, Value]]) -> None:
        self.choices = [parse_attr(choice) for choice in choices]
        self.keys = [key for choice in self.choices for key in choice]
        self.values = [item for choice in self.choices for item in choice.items() if item[1] not in (ANY, REST)]
        self.prefilters = {key: prefilters.for_attribute(printed_key(key)) for key in self.keys}

    def test(self, node: Node) -> bool:
        return any(all(self._has_attr(node, *item) for item in choice.items()) for choice in self.choices)

    def _has_attr(self, node: Node, key: str, wanted: Value) -> bool:
        return shortcuts.passes(node, self.prefilters[key]) and bool(attr_matches(node, key, wanted))

    def why_not(self, node: Node) -> str:
        return " and ".join(describe_attr(node, key) for key in dict.fromkeys(self.keys))

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        kept = super().filter(module, nodes, result)
        for choice in self.choices:
            for key, wanted in choice.items():
                if wanted in (ANY, REST):
                    note_false_values(kept, key, result)
        report_raw_attrs(module, result, self.keys)
        return kept

    def _with_key(self, nodes: list[Node], key: str) -> list[Node]:
        return [node for node in nodes if shortcuts.passes(node, self.prefilters[key])]

    def unknown(self, module: Module, nodes: list[Any]) -> list[Unknown]:
        groups = []
        for key, wanted in self.values:
            hidden = [node for node in self._with_key(nodes, key) if attr_matches(node, key, wanted) is None]
            hidden = [node for node in hidden if not self.test(node)]
            groups.append(may_match(hidden, "more node", f"may match: the dump does not show what {key} holds"))
        return groups

    def near_misses(self, module: Module, nodes: list[Any]) -> dict[Node, str]:
        found = {}
        for key, wanted in self.values:
            values = {node: value for node in self._with_key(nodes, key) for value in attr_values(node, key)}
            form = form_of(wanted)
            never_occurs = form is not None and not any(_may_have_form(value, wanted) for value in values.values())
            for node, value in values.items():
                if never_occurs or (form == form_of(value) and is_other_form(wanted, value)):
                    found[node] = f"{key} is printed as {show(value)[:60]} here, and not as {form} like {show(wanted)}"
        return found


def _may_have_form(value: Value, wanted: Value) -> bool:
    if isinstance(wanted, str) and not isinstance(value, Tensor) and type(value) is not str:
        return isinstance(value, DType | int) and dtypes.find_dtype(wanted) is not None
    return form_of(value) in (None, form_of(wanted))


def note_false_values(nodes: list[Node], key: str, result: FileResult) -> None:
    """Warn if a key without a value matched nodes on which the attribute is false."""
    count = sum(any(value is False for value in attr_values(node, key)) for node in nodes)
    if count:
        text = f"{key} is false on {plural(count, 'matching node')}; give it the value true to leave those out"
        result.remarks.append(Note("warning", text))


def parse_attr(choice: str | Mapping[str, object]) -> dict[str, Value]:
    if not isinstance(choice, str | Mapping):
        raise TypeError(f"attr takes a string, a dict or a list of these, not {choice!r}")
    try:
        if isinstance(choice, Mapping):
            return {read_key(key): read_python_value(value) for key, value in choice.items()}
        key, equals, value = choice.partition("=")
        if not key.strip():
            raise WordError("write KEY or KEY=VALUE")
        return {read_key(key): parse_value(value) if equals else ANY}
    except WordError as error:
        raise IrqueryError(f"bad attribute {choice!r}: {error}") from None


class MatchFilter(Filter):
    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = [parse_pattern(pattern) for pattern in patterns]
        terms = [term for pattern in self.patterns for term in terms_of(pattern)]
        self.keys = [key for term in terms for key, _ in term.attrs]
        self.constants = [term.value for term in terms if isinstance(term.value, Object)]
        self.spellings = [term.type.spelling for term in terms if term.type]
        self._open: dict[Node, Miss] = {}
        self.needs = ("attributes",) * bool(self.keys) + ("types",) * any(term.type for term in terms)

    def prefilter_for(self, module: Module, is_wide: bool = False) -> Prefilter | None:
        roots = [pattern[-1].term for pattern in self.patterns]
        if any(root.kind != "operation" or root.is_negated for root in roots):
            return None
        return OpFilter([name for root in roots for name in root.names]).prefilter_for(module, is_wide)

    def matchers(self, module: Module) -> list[Matcher]:
        """Use these for all nodes of the module: they remember the paths that they have followed."""
        return [Matcher(pattern, module) for pattern in self.patterns]

    def best_miss(self, node: Node, matchers: Sequence[Matcher] = ()) -> Miss | None:
        misses = [matcher.miss(node) for matcher in matchers or self.matchers(node.graph.module)]
        return None if None in misses else max(filter(None, misses), key=lambda miss: miss.progress)

    def test(self, node: Node) -> bool:
        return self.best_miss(node) is None

    def passes_any(self, nodes: Sequence[Any]) -> bool:
        matchers = self.matchers(nodes[0].graph.module)
        return any(self.best_miss(node, matchers) is None for node in nodes)

    def why_not(self, node: Node) -> str:
        miss = self.best_miss(node)
        return miss.reason() if miss else ""

    def filter(self, module: Module, nodes: list[Any], result: FileResult) -> list[Any]:
        matchers = self.matchers(module)
        kept, self._open = [], {}
        for node in nodes:
            misses = [matcher.miss(node) for matcher in matchers]
            if None in misses:
                kept.append(node)
            elif miss := next((miss for miss in misses if miss and miss.is_open), None):
                self._open[node] = miss
        for pattern in self.patterns:
            for key, wanted in pattern[-1].term.attrs:
                if wanted == ANY:
                    note_false_values(kept, key, result)
        for constant in self.constants:
            if not kept and constant.kind in ("Tensor", "Ref"):
                text = f"{constant} is read as a constant; for an input of that type, write `_ : <{constant}>`"
                result.slips.append(text)
        note_spellings(self.spellings, result)
        report_raw_attrs(module, result, self.keys)
        return kept

    def unknown(self, module: Module, nodes: list[Any]) -> list[Unknown]:
        misses, self._open = self._open, {}

        def gap(left: Sequence[Node]) -> Gap:
            first = left[0]
            return Unsure(f"{plural(len(left), 'more node')} may match (line {first.line}): {misses[first].reason()}")

        return [Unknown(list(misses), gap)]

    def near_misses(self, module: Module, nodes: list[Any]) -> dict[Node, str]:
        found = {}
        for pattern in self.patterns:
            matcher = LenientMatcher(pattern, module, self.trusts_names)
            found.update({node: text for node in nodes if (text := matcher.slip(node))})
        return found
