"""Play the calls of all ranks through, to find ranks that wait for each other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from irquery.queries.collectives.calls import Call
from irquery.queries.collectives.matching import Meeting

_CallId = tuple[int, int]
"""A rank, and the number of one of its calls."""


def find_cycle(calls: Mapping[int, Sequence[Call]], meetings: Sequence[Meeting], one_at_a_time: bool) -> list[Meeting]:
    """Return meetings that wait for each other, each with the ranks that are stuck in it. Return none if all end.

    A call starts when those that it waits for are done. With `one_at_a_time`, these are all the earlier ones.
    """
    meeting_of = {(rank, number): index for index, each in enumerate(meetings) for rank, number in each.numbers.items()}
    # A call whose partners were not dumped is a meeting by itself, and ends as soon as it starts.
    parties: list[list[_CallId]] = [[] for _ in meetings]
    followers: dict[_CallId, list[int]] = {}
    open_waits = [0] * len(meetings)
    for rank, own in calls.items():
        last_on_stream: dict[str, int] = {}
        for number, call in enumerate(own):
            if (rank, number) not in meeting_of:
                meeting_of[rank, number] = len(parties)
                parties.append([])
                open_waits.append(0)
            meeting, stream = meeting_of[rank, number], "" if one_at_a_time else call.stream
            parties[meeting].append((rank, number))
            for earlier in {*call.waits.values(), last_on_stream.get(stream, -1)} - {-1}:
                followers.setdefault((rank, earlier), []).append(meeting)
                open_waits[meeting] += 1
            last_on_stream[stream] = number
    done = [meeting for meeting, count in enumerate(open_waits) if count == 0]
    for meeting in done:
        for follower in (each for party in parties[meeting] for each in followers.get(party, ())):
            open_waits[follower] -= 1
            if open_waits[follower] == 0:
                done.append(follower)

    # The first call of a rank that never ends has started, and waits for a rank that is stuck in an earlier call.
    stuck_at: dict[int, int] = {}
    for rank, own in calls.items():
        unfinished = [number for number in range(len(own)) if open_waits[meeting_of[rank, number]]]
        if unfinished:
            stuck_at[rank] = unfinished[0]
    path: dict[int, None] = {}
    waiter = min(stuck_at, default=None)
    while waiter is not None and (meeting := meeting_of[waiter, stuck_at[waiter]]) not in path:
        path[meeting] = None
        waiter = next(rank for rank, number in parties[meeting] if stuck_at[rank] != number)
    if waiter is None:
        return []
    cycle = list(path)[list(path).index(meeting_of[waiter, stuck_at[waiter]]) :]
    return [
        Meeting(meetings[each].group, {rank: number for rank, number in parties[each] if stuck_at[rank] == number})
        for each in cycle
    ]
