"""Counts: in all, by a key, and stage by stage."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from irquery.diagnostics import Note
from irquery.engine.results import ResultCollector
from irquery.errors import IrqueryError
from irquery.files.stage_selection import StageSelection, lanes
from irquery.model.stage import Stage
from irquery.queries.grep.count import Text, count_text, likely_text_typos

NODE_KEYS = ("op", "line", "scope", "dtype", "graph")
FILE_KEYS = ("stage", "file", "rank")

Key = str | int | None


def count_by_stage(
    selection: StageSelection, stages: Sequence[Stage], text: Text | None, selectors: Mapping[str, Any], key: str | None
) -> tuple[ResultCollector, dict[Stage, Counter[Key]]]:
    has_selectors = any(value is not None and (name, value) != ("nodes", False) for name, value in selectors.items())
    if (text is None) != has_selectors:
        raise IrqueryError("give either a text or selectors; nodes=True selects every node")
    if text is not None:
        if key:
            raise IrqueryError(f"lines of text have no {key}; count them by {', '.join(FILE_KEYS)}, or use selectors")
        collector = ResultCollector(selection)
        return collector, {stage: Counter({None: n}) for stage, n in count_text(collector, stages, text).items()}

    # Imported late, so that counting text never pays for the parser.
    from irquery.engine.executor import Executor
    from irquery.selectors.node_count import NodeCount

    executor = Executor(selection)
    return executor, executor.values(stages, NodeCount(selectors, key))


def count(selection: StageSelection, text: Text | None, selectors: Mapping[str, Any]) -> int:
    stages = selection.choose()
    collector, counts = count_by_stage(selection, stages, text, selectors, None)
    total = collector.close(sum(each.total() for each in counts.values()))
    if text is None and not selection.stage and any(len(lane) > 1 for lane in lanes(list(counts))):
        sum_of = f"this is a sum over {len(counts)} files, with several stages of one graph"
        selection.notify(Note("note", f"{sum_of}; give their folder to count validate alone"))
    for typo in () if total else _likely_typos(selection, text, selectors):
        selection.notify(Note("warning", typo))
    return total


def _likely_typos(selection: StageSelection, text: Text | None, selectors: Mapping[str, Any]) -> Iterator[str]:
    """Find signs that a zero comes from a mistake in the question, which a test of absence would hide for ever."""
    if text is not None:
        return likely_text_typos(text)
    from irquery.selectors.suggestions import likely_selector_typos

    return likely_selector_typos(selection, selectors)


def count_by(selection: StageSelection, key: str, text: Text | None, selectors: Mapping[str, Any]) -> dict[Key, int]:
    if key not in NODE_KEYS + FILE_KEYS:
        raise IrqueryError(f"cannot count by {key!r}; the keys are {', '.join(NODE_KEYS + FILE_KEYS)}")
    collector, counts = count_by_stage(
        selection, selection.choose(), text, selectors, key if key in NODE_KEYS else None
    )
    total: Counter[Key] = Counter()
    for stage, each in counts.items():
        total.update(each if key in NODE_KEYS else {getattr(stage, "name" if key == "stage" else key): each.total()})
    # Equal counts keep the order of their files, and are otherwise by name.
    return collector.close(dict(sorted(total.items(), key=lambda item: (-item[1], key in NODE_KEYS and str(item[0])))))
