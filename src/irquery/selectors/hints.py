"""Hints for an empty result: "did you mean", other stages or lines to try, and the closest node."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from irquery.diagnostics import listing
from irquery.engine.executor import Executor, run_on_stages
from irquery.engine.file_query import FileQuery
from irquery.files.stage_selection import StageSelection
from irquery.gaps import ignore
from irquery.model.full_names import OP_SUFFIX
from irquery.model.graph import Module, Node
from irquery.model.known_names import known_operators
from irquery.model.locations import Frame
from irquery.model.operators import operator_name
from irquery.model.stage import stage_names
from irquery.patterns.ast import terms_of
from irquery.patterns.matcher import Matcher, SearchLimitError
from irquery.patterns.value_match import attr_values, glob_matcher
from irquery.selectors.lines import LineRange, parse_line_range
from irquery.selectors.node_count import NodeCount
from irquery.selectors.pattern_filters import AttrFilter, MatchFilter
from irquery.selectors.selector import Selector
from irquery.selectors.vocabulary import vocabulary
from irquery.spelling import did_you_mean, similar


def _missing_names(selection: StageSelection, selector: Selector) -> Iterator[str]:
    """Yield a hint for each of the selectors' names that the chosen stages do not have."""
    stages = selection.choose().stages
    if selector.given.keys() == {"op"}:  # The zero has shown that no file has it, and ranks are much alike.
        stages = [max(stages, key=lambda stage: stage.size)]
    patterns = getattr(selector.filters.get("match"), "patterns", ())
    in_patterns = [name for pattern in patterns for term in terms_of(pattern) for name in term.operator_names]
    operators = [operator_name(name) for name in selector.choices("op")] + in_patterns
    words = {
        "op": [name for name in operators if name not in known_operators()],
        "scope": [part for scope in selector.choices("scope") for part in scope.split("/") if OP_SUFFIX not in part],
        "attr": [each.partition("=")[0] for each in selector.choices("attr") if isinstance(each, str)],
        "graph": [name.removeprefix("@") for name in selector.choices("graph") + selector.choices("callee")],
    }
    for kind, wanted in words.items():
        names = vocabulary(selection, stages, kind) if wanted else set()
        if kind == "attr":
            names = {key for _, key, _ in names}
        for word in dict.fromkeys(filter(None, wanted)):
            if any(map(glob_matcher([word]), names)):
                continue
            if near := similar(word, names):
                yield did_you_mean({"op": "operator", "attr": "attribute"}.get(kind, kind), word, near)
            elif kind in ("scope", "graph") and names:
                yield f"there is no {kind} {word} here; the {kind}s are {listing(sorted(names))}"


def selector_hints(selection: StageSelection, selectors: Mapping[str, Any]) -> Iterator[str]:
    selector, stages = Selector(selectors), selection.choose().stages
    yield from _missing_names(selection, selector)
    if places := selector.choices("at"):
        others = run_on_stages(selection, selection.catalog.neighbours(stages), NodeCount(selectors))
        matching = [stage for stage, result in others.items() if result.value]
        if originals := [stage for stage in matching if not stage.copy_of]:
            yield f"nothing in {stage_names(stages)}, but --stage finds it in: {stage_names(originals, 10)}"
        elif matching:
            yield f"nothing in {stage_names(stages)}, but this file has it: {matching[-1].file}"
        frames = vocabulary(selection, stages, "at")
        for place in map(parse_line_range, places):
            yield from line_range_hints(place, frames, is_elsewhere=bool(matching))


def line_range_hints(place: LineRange, frames: set[Frame], is_elsewhere: bool) -> Iterator[str]:
    in_file = [frame for frame in frames if place.is_file(frame.path)]
    if any(map(place.starts, in_file)):
        return
    around = [frame for frame in in_file if place.continues(frame, lambda: in_file)]
    if around:
        yield place.later_line_advice(max(frame.line for frame in around))
    elif in_file and not is_elsewhere:
        by_distance = sorted({frame.line for frame in in_file}, key=lambda line: abs(line - place.first))
        lines = sorted(by_distance[:4])
        yield f"the nearest lines of {place.path} that have nodes are {listing(lines)}"
    elif not in_file and not is_elsewhere:
        paths = {frame.path for frame in frames if not frame.is_library} or {frame.path for frame in frames}
        same = [path for path in paths if os.path.basename(path) == os.path.basename(place.path)]
        yield f"no node comes from {place.path}; the files here are {listing(sorted(same or paths), 4)}"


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
    modules = Executor(selection, ignore).stream(selection.choose().stages[-_MAX_FILES:], FileQuery())
    scores = (pair for _, module in modules for pair in _scores(selector, module))
    score, node = max(scores, key=lambda pair: pair[0], default=(0, None))
    return (node, reasons_against(selector, node)) if score and node else None
