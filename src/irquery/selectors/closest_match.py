"""Find the node that comes closest to matching the selectors, for the hint after an empty result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from irquery.engine.executor import Executor, FileQuery
from irquery.files.stage_selection import StageSelection
from irquery.model.graph import Module, Node
from irquery.patterns.matcher import Matcher, SearchLimitError
from irquery.patterns.value_match import attr_values
from irquery.selectors.attr_filter import AttrFilter
from irquery.selectors.match_filter import MatchFilter
from irquery.selectors.selector import Selector

_MAX_FILES = 8  # A hint must not take longer than the answer.


def reasons_against(selector: Selector, node: Node) -> list[str]:
    """Return one reason for each filter that rejects the node."""
    return [each.why_not(node) for each in selector.filters.values() if not each.test(node)]


def _closeness(selector: Selector, node: Node, matchers: Sequence[Matcher]) -> float | None:
    """Score how nearly a node matches, or return None if it matches fully. The operator has the most weight."""
    score, is_miss = 0.0, False
    for name, each in selector.filters.items():
        if isinstance(each, MatchFilter) and (miss := each.best_miss(node, matchers)):
            if miss.progress:
                score += 3 - 1 / miss.progress  # Always less than the 3 of a full match.
            is_miss = True
        elif isinstance(each, MatchFilter) or each.test(node):
            score += 3 if name in ("op", "match") else 1
        else:
            if isinstance(each, AttrFilter) and any(attr_values(node, key) for key in each.keys):
                score += 0.5  # It has the attribute, with another value.
            is_miss = True
    return score if is_miss else None


def _scores(selector: Selector, module: Module) -> Iterator[tuple[float, Node]]:
    match = selector.filters.get("match")
    matchers = match.matchers(module) if isinstance(match, MatchFilter) else []
    try:
        for node in module.nodes:
            yield _closeness(selector, node, matchers) or 0, node
    except SearchLimitError:  # The answer stands without a hint.
        return


def closest_match(selection: StageSelection, selectors: Mapping[str, Any]) -> tuple[Node, list[str]] | None:
    """Return the closest node and why it does not match, or None if no node matches any selector."""
    selector = Selector(selectors)
    if len(selector.filters) < 2 and not selector.filters.keys() & {"match", "attr"}:
        return None
    selection = selection.quiet()
    modules = Executor(selection).stream(selection.choose()[-_MAX_FILES:], FileQuery())
    scores = (pair for _, module in modules for pair in _scores(selector, module))
    score, node = max(scores, key=lambda pair: pair[0], default=(0, None))
    return (node, reasons_against(selector, node)) if score and node else None
