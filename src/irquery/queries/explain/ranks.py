"""Put the failures of many ranks in order, and find those that are the same."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

from irquery.files.io import modified_at
from irquery.queries.explain.explanation import Explanation
from irquery.queries.explain.log.errors import Log

_OF_ONE_PROCESS = re.compile(r"(?i)(?:(?:rank|device|pid|id)[ _:=(\[]{0,3})+\d+|0x[\da-f]+|\d{4}-\d\d-\d\d[\d:. -]*")


def _sameness(explanation: Explanation) -> Hashable:
    frame = explanation.user_frame
    return _OF_ONE_PROCESS.sub("", explanation.message or ""), frame and frame[:2]


def _order(found: tuple[Explanation, Log]) -> tuple[object, ...]:
    """A rank that only lost its peer comes last, and before it one that tells little or was killed.

    Logs that name no rank may be of several runs: the newest leads.
    """
    explanation, log = found
    if explanation.rank is None:
        return log.is_secondary, log.is_weak, 1, -modified_at(explanation.file)
    return log.is_secondary, log.is_weak, 0, log.time is None, log.time or "", explanation.rank


def in_order_of_failure(found: Sequence[tuple[Explanation, Log]]) -> list[Explanation]:
    """The rank that failed first leads, and those with the same error follow it."""
    groups: dict[Hashable, list[Explanation]] = {}
    for explanation, log in sorted(found, key=_order):
        key = _sameness(explanation) if explanation.rank is not None else len(groups)
        groups.setdefault(key, []).append(replace(explanation, is_secondary=log.is_secondary and len(found) > 1))
    ordered = []
    for group in groups.values():
        ranks = tuple(sorted({each.rank for each in group if each.rank is not None}))
        ordered += [replace(each, same_ranks=ranks, is_repeat=index > 0) for index, each in enumerate(group)]
    return ordered
