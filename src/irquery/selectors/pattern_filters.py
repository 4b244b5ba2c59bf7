"""The selectors `attr` and `match`, which need the pattern grammar."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from irquery.diagnostics import plural
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.gaps import LeftOut, Note, Unsure
from irquery.model import dtypes
from irquery.model.graph import Module, Node
from irquery.model.values import DType, Object, Value, show
from irquery.parser import prefilters, shortcuts
from irquery.patterns.ast import ANY, REST, terms_of
from irquery.patterns.matcher import Matcher, Miss
from irquery.patterns.parser import WordError, parse_pattern, parse_value, read_key, read_python_value
from irquery.patterns.value_match import attr_matches, attr_values, describe_attr, is_glob
from irquery.selectors.filters import Filter, note_spellings, printed_key, report_raw_attrs


class AttrFilter(Filter):
    needs = ("attributes",)

    def __init__(self, choices: Sequence[str | Mapping[str, Value]]) -> None:
        self.choices = [parse_attr(choice) for choice in choices]
        self.keys = [key for choice in self.choices for key in choice]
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
                    continue
                candidates = [node for node in nodes if shortcuts.passes(node, self.prefilters[key])]
                note_other_kind(candidates, key, wanted, result)
                if unsure := sum(attr_matches(node, key, wanted) is None for node in candidates):
                    text = f"{plural(unsure, 'more node')} may match: the dump does not show what {key} holds"
                    result.remarks.append(LeftOut(text))
        report_raw_attrs(module, result, self.keys)
        return kept


def note_false_values(nodes: list[Node], key: str, result: FileResult) -> None:
    """Warn if a key without a value matched nodes on which the attribute is false."""
    count = sum(any(value is False for value in attr_values(node, key)) for node in nodes)
    if count:
        text = f"{key} is false on {plural(count, 'matching node')}; give it the value true to leave those out"
        result.remarks.append(Note("warning", text))


def note_other_kind(nodes: list[Node], key: str, wanted: Value, result: FileResult) -> None:
    """Add a note if the user's value was read as a string, and the attribute never holds one."""
    if type(wanted) is not str or is_glob(wanted) or wanted in (ANY, REST):
        return
    values = [value for node in nodes for value in attr_values(node, key)]
    for value in values:
        if type(value) is str or (isinstance(value, DType | int) and dtypes.find_dtype(wanted)):
            return
    if values and not any(attr_matches(node, key, wanted) for node in nodes):
        text = f"{wanted!r} is read as a string, but {key} has other values here, such as {show(values[0])[:60]}"
        result.remarks.append(LeftOut(text))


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
        self.attrs = [item for term in terms for item in term.attrs]
        self.keys = [key for key, _ in self.attrs]
        self.constants = [term.value for term in terms if isinstance(term.value, Object)]
        self.spellings = [term.type.spelling for term in terms if term.type]
        self.needs = ("attributes",) * bool(self.keys) + ("types",) * any(term.type for term in terms)

    def matchers(self, module: Module) -> list[Matcher]:
        """Use these for all nodes of the module: they remember the paths that they have followed."""
        return [Matcher(pattern, module.nodes) for pattern in self.patterns]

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
        kept, unsure = [], []
        for node in nodes:
            if any(matcher.miss(node) is None for matcher in matchers):
                kept.append(node)
            elif any(matcher.is_unsure for matcher in matchers):
                unsure.append(node)
        if unsure:
            text = f"{plural(len(unsure), 'more node')} may match (line {unsure[0].line}): an input is left open"
            result.remarks.append(Unsure(text))
        for pattern in self.patterns:
            for key, wanted in pattern[-1].term.attrs:
                if wanted == ANY:
                    note_false_values(kept, key, result)
        for key, wanted in self.attrs:
            candidates = shortcuts.candidates(module, prefilters.for_attribute(printed_key(key)))
            note_other_kind(candidates, key, wanted, result)
        for constant in self.constants:
            if not kept and constant.kind in ("Tensor", "Ref"):
                text = f"{constant} is read as a constant; for an input of that type, write `_ : <{constant}>`"
                result.remarks.append(LeftOut(text))
        note_spellings(self.spellings, result)
        report_raw_attrs(module, result, self.keys)
        return kept
