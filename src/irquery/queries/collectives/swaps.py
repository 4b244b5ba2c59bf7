"""Calls that fit can still be the wrong ones, as when two ranks swap two sums of one shape."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from irquery.diagnostics import ranks_text
from irquery.queries.collectives.calls import Call
from irquery.queries.collectives.matching import Meeting

Suspects = tuple[str, Mapping[int, Call]]
"""A group, and the call of each rank in one of its meetings."""


def suspect_calls(calls: Mapping[int, Sequence[Call]], meetings: Sequence[Meeting]) -> Iterator[Suspects]:
    """Yield the partners whose data is computed in different ways.

    That is normal between the stages of a pipeline. Ranks of one stage make the same sends and receives.
    And a call can only be swapped if its rank has another like it.
    """
    stages: dict[int, int] = {}
    numbers_of_stages: dict[object, int] = {}
    for rank, own in calls.items():
        transfers = tuple(call.exchange.op for call in own if call.origin.cause == "pipeline")
        stages[rank] = numbers_of_stages.setdefault(transfers, len(numbers_of_stages))
    alike = Counter((rank, call.exchange.group, call.exchange.signature) for rank, own in calls.items() for call in own)
    for group, numbers in meetings:
        by_stage: dict[int, dict[int, Call]] = defaultdict(dict)
        for rank, number in numbers.items():
            signature = None if number is None else calls[rank][number].exchange.signature
            if number is not None and signature and alike[rank, group, signature] > 1:
                by_stage[stages[rank]][rank] = calls[rank][number]
        for partners in by_stage.values():
            if len({(call.origin.data, call.origin.weight) for call in partners.values()}) > 1:
                yield group, partners


def swap_warnings(suspects: Iterable[Suspects]) -> Iterator[str]:
    """Name the first suspects of each group that come from different lines, or are for different weights."""
    named = set()
    for group, partners in suspects:
        if group not in named and (difference := _difference(partners)):
            named.add(group)
            op = next(iter(partners.values())).exchange.op
            yield f"calls of {op} in {group} fit, but may mix up their data, since they {difference}"


def _difference(partners: Mapping[int, Call]) -> str | None:
    if weights := _unlike({rank: f"for {call.origin.weight}" for rank, call in partners.items() if call.origin.weight}):
        return f"are for different weights: {weights}"
    stacks = {rank: call.origin.stack for rank, call in partners.items() if call.origin.stack}
    for frames in zip(*map(reversed, stacks.values()), strict=False):  # Hosts can keep a file in different folders.
        places = [f"at {os.path.basename(frame.path)}:{frame.line}" for frame in frames]
        if lines := _unlike(dict(zip(stacks, places, strict=True))):
            return f"come from different lines: {lines}"
    return None


def _unlike(texts: Mapping[int, str]) -> str | None:
    """Say which ranks have which text, unless all have the same."""
    ranks = defaultdict(list)
    for rank, text in texts.items():
        ranks[text].append(rank)
    return "; ".join(f"{ranks_text(own)} {text}" for text, own in ranks.items()) if len(ranks) > 1 else None
