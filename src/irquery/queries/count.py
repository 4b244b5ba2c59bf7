"""Counts: in all, by a key, and stage by stage."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from irquery.diagnostics import Note
from irquery.engine.results import Ledger
from irquery.errors import IrqueryError
from irquery.files.stage_selection import ALL, Inputs, group_by
from irquery.model.stage import Stage
from irquery.queries.grep.count import Text, count_text, text_slips

NODE_KEYS = ("op", "line", "scope", "dtype", "graph")
FILE_KEYS = ("stage", "file", "rank")

Key = str | int | None


class Step(NamedTuple):
    """The count at one stage; None where the stage lacks the data. `change` is since the lane's last count."""

    stage: Stage
    count: int | None  # type: ignore[assignment]
    change: int | None


def _by_stage(
    inputs: Inputs, stages: Sequence[Stage], text: Text | None, selectors: Mapping[str, Any], key: str | None
) -> tuple[Ledger, dict[Stage, Counter[Key]]]:
    has_selectors = any(value is not None and (name, value) != ("nodes", False) for name, value in selectors.items())
    if (text is None) != has_selectors:
        raise IrqueryError("give either a text or selectors; nodes=True selects every node")
    if text is not None:
        if key:
            raise IrqueryError(f"lines of text have no {key}; count them by {', '.join(FILE_KEYS)}, or use selectors")
        ledger = Ledger(inputs)
        return ledger, {stage: Counter({None: n}) for stage, n in count_text(ledger, stages, text).items()}

    # Imported late, so that counting text never pays for the parser.
    from irquery.engine.executor import Survey
    from irquery.selectors.node_count import Tally

    survey = Survey(inputs)
    return survey, survey.values(stages, Tally(selectors, key))


def count(inputs: Inputs, text: Text | None, selectors: Mapping[str, Any]) -> int:
    stages = inputs.choose()
    ledger, counts = _by_stage(inputs, stages, text, selectors, None)
    total = ledger.close(sum(each.total() for each in counts.values()))
    if text is None and not inputs.stage and any(len(lane) > 1 for lane in lanes(list(counts))):
        sum_of = f"this is a sum over {len(counts)} files, with several stages of one graph"
        inputs.notify(Note("note", f"{sum_of}; give their folder to count validate alone"))
    for slip in () if total else _slips(inputs, text, selectors):
        inputs.notify(Note("warning", slip))
    return total


def _slips(inputs: Inputs, text: Text | None, selectors: Mapping[str, Any]) -> Iterator[str]:
    """Find signs that a zero comes from a mistake in the question, which a test of absence would hide for ever."""
    if text is not None:
        return text_slips(text)
    from irquery.selectors.suggestions import selector_slips

    return selector_slips(inputs, selectors)


def count_by(inputs: Inputs, key: str, text: Text | None, selectors: Mapping[str, Any]) -> dict[Key, int]:
    if key not in NODE_KEYS + FILE_KEYS:
        raise IrqueryError(f"cannot count by {key!r}; the keys are {', '.join(NODE_KEYS + FILE_KEYS)}")
    ledger, counts = _by_stage(inputs, inputs.choose(), text, selectors, key if key in NODE_KEYS else None)
    total: Counter[Key] = Counter()
    for stage, each in counts.items():
        total.update(each if key in NODE_KEYS else {getattr(stage, "name" if key == "stage" else key): each.total()})
    # Equal counts keep the order of their files, and are otherwise by name.
    return ledger.close(dict(sorted(total.items(), key=lambda item: (-item[1], key in NODE_KEYS and str(item[0])))))


def lanes(stages: Sequence[Stage]) -> list[list[Stage]]:
    """Group stages into the histories of single graphs."""
    return list(group_by(stages, lambda stage: (stage.unit, stage.lane)).values())


def trace(inputs: Inputs, text: Text | None, selectors: Mapping[str, Any]) -> list[Step]:
    stages = inputs.choose(ALL)
    ledger, counts = _by_stage(inputs, stages, text, selectors, None)
    shown = counts.keys() | {stage for each in ledger.lacking.values() for stage in each}
    for kind in ledger.lacking:
        inputs.notify(Note("note", f"? marks the stages that have no {kind}"))
    ledger.lacking.clear()
    steps = []
    for lane in lanes([stage for stage in stages if stage in shown]):
        last = None
        for stage in lane:
            now = counts[stage].total() if stage in counts else None
            steps.append(Step(stage, now, None if now is None or last is None else now - last))
            last = last if now is None else now
    return ledger.close(steps)
