"""The `match` selector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from irquery.diagnostics import Note
from irquery.engine.results import FileResult
from irquery.model.graph import Module, Node
from irquery.model.values import Object
from irquery.parser import prefilters
from irquery.parser.lazy.module import FileModule
from irquery.patterns.ast import ANY
from irquery.patterns.matcher import Matcher, Miss
from irquery.patterns.parser import parse_pattern
from irquery.selectors.attr_filter import note_false_values, note_other_kind, printed_key, report_raw_attrs
from irquery.selectors.filters import Filter
from irquery.selectors.type_filters import note_spellings
from irquery.wording import plural


class MatchFilter(Filter):
    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = [parse_pattern(pattern) for pattern in patterns]
        terms = [term for pattern in self.patterns for statement in pattern for term, _ in statement.term.walk()]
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

    def why_not(self, node: Node) -> str:
        miss = self.best_miss(node)
        return miss.reason() if miss else ""

    def filter(self, module: FileModule, nodes: list[Any], result: FileResult) -> list[Any]:
        matchers = self.matchers(module)
        kept, unsure = [], []
        for node in nodes:
            if any(matcher.miss(node) is None for matcher in matchers):
                kept.append(node)
            elif any(matcher.is_unsure for matcher in matchers):
                unsure.append(node)
        if unsure:
            text = f"{plural(len(unsure), 'more node')} may match (line {unsure[0].line}): an input is left open"
            result.notes.append(Note("doubt", text))
        for pattern in self.patterns:
            for key, wanted in pattern[-1].term.attrs:
                if wanted == ANY:
                    note_false_values(kept, key, result)
        for key, wanted in self.attrs:
            candidates = module.candidates(prefilters.for_attribute(printed_key(key)))
            note_other_kind(candidates, key, wanted, result)
        for constant in self.constants:
            if not kept and constant.kind in ("Tensor", "Ref"):
                text = f"{constant} is read as a constant; for an input of that type, write `_ : <{constant}>`"
                result.notes.append(Note("floor", text))
        note_spellings(self.spellings, result)
        report_raw_attrs(module, result, self.keys)
        return kept
