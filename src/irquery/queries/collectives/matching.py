"""Find the partners of each call, and the calls that have none or differ from them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from irquery.diagnostics import ranks_text
from irquery.model.attributes import PEER_ATTRS
from irquery.model.operators import SEND
from irquery.queries.collectives.calls import Call, Signature
from irquery.queries.collectives.groups import Groups

_ASPECTS = {"op": "operator", "dtypes": "dtype", "shapes": "shape", "reduction": "reduction", "root": "root"}


class Meeting(NamedTuple):
    """The calls that run together, each by its number among the calls of its rank. None means that a rank has none."""

    group: str
    numbers: dict[int, int | None]


class Mismatch(NamedTuple):
    meeting: Meeting
    reason: str


class Matching:
    """`calls` has the calls of each rank, in launch order. A group is followed up to its first mismatch."""

    def __init__(self, calls: Mapping[int, Sequence[Call]], groups: Groups) -> None:
        self._calls = calls
        self.meetings: list[Meeting] = []
        self.mismatches: list[Mismatch] = []
        self.unknown: list[tuple[int, Call]] = []
        """The calls whose group or peer the file does not give."""
        by_group: dict[str, dict[int, list[int]]] = {}
        by_channel: dict[tuple[str, int, int, int | None], tuple[list[int], list[int]]] = {}
        for rank, own in calls.items():
            for number, call in enumerate(own):
                op, peer = call.signature.op, groups.peer_of(call)
                if call.group is None or (op in PEER_ATTRS and peer is None):
                    self.unknown.append((rank, call))
                elif peer is None:
                    by_group.setdefault(call.group, {}).setdefault(rank, []).append(number)
                elif peer in calls and op == SEND:
                    by_channel.setdefault((call.group, rank, peer, call.tag), ([], []))[0].append(number)
                elif peer in calls:
                    by_channel.setdefault((call.group, peer, rank, call.tag), ([], []))[1].append(number)
        for group, numbers in by_group.items():
            self._match_group(group, {rank: numbers.get(rank, []) for rank in groups.dumped_members(group)})
        self._match_channels(by_channel)

    def _signature(self, rank: int, number: int | None) -> Signature | None:
        return None if number is None else self._calls[rank][number].signature

    def _match_group(self, group: str, numbers: Mapping[int, Sequence[int]]) -> None:
        for index, row in enumerate(zip_longest(*numbers.values())):
            meeting = Meeting(group, dict(zip(numbers, row, strict=True)))
            signatures = {self._signature(rank, number) for rank, number in meeting.numbers.items()}
            if len(signatures) > 1:
                reason = f"call {index + 1} of the group {_difference(signatures)}"
                self.mismatches.append(Mismatch(meeting, reason + self._hint_at_skip(numbers, index)))
                return
            self.meetings.append(meeting)

    def _hint_at_skip(self, numbers: Mapping[int, Sequence[int]], index: int) -> str:
        """Say so if some ranks go on as the others do, once the others' call here is left out."""
        rests = {rank: [self._signature(rank, number) for number in own[index:]] for rank, own in numbers.items()}
        longest = max(rests.values(), key=len)
        skipping = [rank for rank, rest in rests.items() if rest and rest == longest[1:]]
        return f"; without the others' call, {ranks_text(skipping)} would agree" if skipping else ""

    def _match_channels(self, channels: Mapping[tuple[str, int, int, int | None], tuple[list[int], list[int]]]) -> None:
        """Many pairs of ranks that have the same fault give one mismatch."""
        faults: dict[Hashable, Mismatch] = {}
        for (group, sender, receiver, tag), (sends, receives) in channels.items():
            for send, receive in zip_longest(sends, receives):
                meeting = Meeting(group, {sender: send, receiver: receive})
                ends = self._signature(sender, send), self._signature(receiver, receive)
                if (reason := _fault_between(*ends, tag)) is None:
                    self.meetings.append(meeting)
                    continue
                first = faults.setdefault((group, reason, ends), Mismatch(Meeting(group, {}), reason))
                for rank, number in meeting.numbers.items():  # In a pipeline, a rank both sends and receives.
                    if first.meeting.numbers.get(rank) is None:
                        first.meeting.numbers[rank] = number
        self.mismatches += faults.values()


def _aspects(signatures: Sequence[Signature]) -> Iterator[str]:
    for field, word in _ASPECTS.items():
        if len({getattr(each, field) for each in signatures}) > 1:
            yield word


def _difference(signatures: set[Signature | None]) -> str:
    if None in signatures:
        return "is missing on some ranks"
    aspects = list(_aspects(list(filter(None, signatures))))
    return f"differs in its {' and '.join(aspects[:1] if aspects[0] == 'operator' else aspects)}"


def _fault_between(send: Signature | None, receive: Signature | None, tag: int | None) -> str | None:
    if receive is None:
        return f"a Send with tag {tag} has no Receive"
    if send is None:
        return f"a Receive with tag {tag} has no Send"
    aspects = list(_aspects([send, receive._replace(op=send.op)]))
    return f"a Send with tag {tag} and its Receive differ in their {' and '.join(aspects)}" if aspects else None
