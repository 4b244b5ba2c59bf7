"""The `match` selector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from irquery.diagnostics import Note
from irquery.engine.results import FileResult
from irquery.model.graph import Node
from irquery.parser.lazy.module import FileModule
from irquery.patterns.matcher import Matcher, Miss
from irquery.patterns.parser import parse_pattern
from irquery.selectors.filters import Filter, report_raw
from irquery.wording import plural


class MatchFilter(Filter):
    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = [parse_pattern(pattern) for pattern in patterns]
        terms = [term for pattern in self.patterns for statement in pattern for term, _ in statement.term.walk()]
        self.keys = [key for term in terms for key, _ in term.attrs]
        self.needs = ("attributes",) * bool(self.keys) + ("types",) * any(term.type for term in terms)

    def best_miss(self, node: Node) -> Miss | None:
        misses = [Matcher(pattern, node.graph.module.nodes).miss(node) for pattern in self.patterns]
        return None if None in misses else max(filter(None, misses), key=lambda miss: miss.progress)

    def test(self, node: Node) -> bool:
        return self.best_miss(node) is None

    def why_not(self, node: Node) -> str:
        miss = self.best_miss(node)
        return miss.reason() if miss else ""

    def filter(self, module: FileModule, nodes: list[Any], result: FileResult) -> list[Any]:
        matchers = [Matcher(pattern, module.nodes) for pattern in self.patterns]
        kept, unsure = [], []
        for node in nodes:
            if any(matcher.miss(node) is None for matcher in matchers):
                kept.append(node)
            elif any(matcher.is_unsure for matcher in matchers):
                unsure.append(node)
        if unsure:
            text = f"{plural(len(unsure), 'more node')} may match (line {unsure[0].line}): an input is left open"
            result.notes.append(Note("doubt", text))
        report_raw(module, result, "attributes", self.keys)
        return kept
