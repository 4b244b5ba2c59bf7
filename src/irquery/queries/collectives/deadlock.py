"""Play the calls of all ranks against each other, to find ranks that wait for each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from irquery.queries.collectives.calls import Call
from irquery.queries.collectives.matching import Meeting

_CallId = tuple[int, int]
"""A rank, and the number of one of its calls."""
_Event = tuple[str, _CallId | int]
"""The start or the end of a call, or the moment at which all calls of a meeting have started."""


def find_cycle(calls: Mapping[int, Sequence[Call]], meetings: Sequence[Meeting]) -> list[Meeting]:
    """Return meetings that wait for each other, each with the ranks that are stuck in it. Return none if all end.

    A call starts when those that it waits for have ended. It ends when all its partners have started.
    """
    parties = [[(rank, number) for rank, number in each.numbers.items() if number is not None] for each in meetings]
    meetings_of: dict[_CallId, list[int]] = defaultdict(list)
    for index, own in enumerate(parties):
        for call in own:
            meetings_of[call].append(index)
    needs: dict[_Event, list[_Event]] = {}
    for rank, own_calls in calls.items():
        for number, made in enumerate(own_calls):
            call = rank, number
            needs["start", call] = [("end", (rank, earlier)) for earlier in made.waits]
            needs["end", call] = [("start", call), *(("meeting", index) for index in meetings_of[call])]
    for index, own in enumerate(parties):
        needs["meeting", index] = [("start", call) for call in own]
    sorter = TopologicalSorter(needs)
    with suppress(CycleError):  # What is not behind a cycle still comes in its turn.
        sorter.prepare()
    happened: set[_Event] = set()
    while ready := sorter.get_ready():
        happened.update(ready)
        sorter.done(*ready)

    path: dict[_Event, None] = {}
    event = next((each for each in needs if each not in happened), None)
    while event is not None and event not in path:
        path[event] = None
        event = next(each for each in needs[event] if each not in happened)
    if event is None:
        return []
    cycle = [index for _, index in list(path)[list(path).index(event) :] if isinstance(index, int)]
    return [
        Meeting(meetings[index].group, dict(call for call in parties[index] if ("start", call) in happened))
        for index in cycle
    ]
