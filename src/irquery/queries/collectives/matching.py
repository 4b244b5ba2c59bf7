"""Find the partners of each call, and the calls that have none or differ from them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import product, zip_longest
from typing import NamedTuple

from irquery.diagnostics import plural, ranks_text
from irquery.model.types import UNKNOWN_RANK, Shape
from irquery.queries.collectives.calls import Call
from irquery.queries.collectives.exchanges import Signature, Transfer
from irquery.queries.collectives.groups import Groups

_ASPECTS = {"dtypes": "dtype", "reduction": "reduction", "root": "root"}
_MOST_PAIRS = 2


class Meeting(NamedTuple):
    """The calls that run together, each by its number among the calls of its rank. None means that a rank has none."""

    group: str
    numbers: dict[int, int | None]


class Mismatch(NamedTuple):
    meeting: Meeting
    reason: str


class _Channel(NamedTuple):
    group: str
    sender: int
    receiver: int
    tag: int | None


_End = tuple[int, Transfer]
"""The number of a call, and one of its sends or receives."""


class Matching:
    """`calls` has the calls of each rank, in launch order. A group is followed up to its first mismatch.

    A group is left out if one of its calls is not understood, since that call may be the partner of another.
    """

    def __init__(self, calls: Mapping[int, Sequence[Call]], groups: Groups) -> None:
        self._calls = calls
        self._groups = groups
        self.meetings: list[Meeting] = []
        self.mismatches: list[Mismatch] = []
        self.undumped_peers: set[int] = set()
        left_out = {call.exchange.group for own in calls.values() for call in own if not call.exchange.is_understood}
        if None in left_out:  # It names no group, so it may belong to any.
            return
        by_group: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        transfers: dict[str, list[tuple[int, _End]]] = defaultdict(list)
        for rank, own in calls.items():
            for number, call in enumerate(own):
                if (group := call.exchange.group) and group not in left_out:
                    transfers[group] += [(rank, (number, each)) for each in call.exchange.transfers]
                    if call.exchange.signature:
                        by_group[group][rank].append(number)
        for group, numbers in by_group.items():
            self._match_group(group, {rank: numbers[rank] for rank in groups.partners(group)})
        for group, ends in transfers.items():
            self._match_transfers(group, ends)

    def _match_group(self, group: str, numbers: Mapping[int, Sequence[int]]) -> None:
        rows = [dict(zip(numbers, row, strict=True)) for row in zip_longest(*numbers.values())]
        for index, row in enumerate(rows):
            calls = {rank: self._calls[rank][number] for rank, number in row.items() if number is not None}
            reason = self._difference(group, calls) if len(calls) == len(row) else "is missing on some ranks"
            if reason:
                index, reason = self._extra_calls(numbers) or (index, reason)
                self.mismatches.append(Mismatch(Meeting(group, rows[index]), f"call {index + 1} of the group {reason}"))
                return
            self.meetings.append(Meeting(group, row))

    def _difference(self, group: str, calls: Mapping[int, Call]) -> str | None:
        if strangers := self._groups.strangers(group):
            return f"is made by {ranks_text(strangers)}, which the group does not have"
        aspects = _aspects([call.exchange.signature for call in calls.values() if call.exchange.signature])
        if len({call.branches for call in calls.values()}) > 1:
            aspects.append("branch of an `if`")
        if aspects:
            return f"differs in its {' and '.join(aspects)}"
        pairs = list(_unequal_counts(calls, self._groups.members(group) or ()))
        return f"differs in its counts: {'; '.join(pairs[:_MOST_PAIRS])}" if pairs else None

    def _extra_calls(self, numbers: Mapping[int, Sequence[int]]) -> tuple[int, str] | None:
        """If some ranks only lack calls of the others, return the first of those. It can lie before the mismatch."""
        keys: list[Callable[[Call], object]] = [_source, lambda call: call.exchange.signature]
        for key in keys:
            lists = {rank: [key(self._calls[rank][each]) for each in own] for rank, own in numbers.items()}
            shortest, longest = min(lists.values(), key=len), max(lists.values(), key=len)
            rest = iter(longest)
            if len(shortest) < len(longest) and all(each in rest for each in shortest):
                index = next(index for index, each in enumerate(longest) if shortest[index : index + 1] != [each])
                lacking = ranks_text([rank for rank, own in lists.items() if own == shortest])
                extra = plural(len(longest) - len(shortest), "call")
                return index, f"is missing on some ranks; without {extra} of the others, {lacking} would agree"
        return None

    def _match_transfers(self, group: str, ends: Sequence[tuple[int, _End]]) -> None:
        """Many pairs of ranks that have the same fault give one mismatch."""
        channels: dict[_Channel, tuple[list[_End], list[_End]]] = defaultdict(lambda: ([], []))
        for rank, (number, transfer) in ends:
            peer, members = self._groups.peer_of(group, transfer), self._groups.members(group)
            if peer is None:
                if members:
                    reason = f"a call names member {transfer.member} of a group of {plural(len(members), 'rank')}"
                    self.mismatches.append(Mismatch(Meeting(group, {rank: number}), reason))
                return
            if peer not in self._calls:
                self.undumped_peers.add(peer)
            elif transfer.is_send:
                channels[_Channel(group, rank, peer, transfer.tag)][0].append((number, transfer))
            else:
                channels[_Channel(group, peer, rank, transfer.tag)][1].append((number, transfer))
        faults: dict[Hashable, Mismatch] = {}
        for channel, (sends, receives) in channels.items():
            for send, receive in zip_longest(sends, receives):
                parties = [(channel.sender, send and send[0]), (channel.receiver, receive and receive[0])]
                fault = self._fault_between(channel, send, receive)
                if fault is None:
                    self.meetings.append(Meeting(group, dict(parties)))
                    continue
                signatures = send and send[1].signature, receive and receive[1].signature
                first = faults.setdefault((fault, signatures), Mismatch(Meeting(group, {}), fault))
                for rank, end in parties:  # In a pipeline, a rank both sends and receives.
                    if first.meeting.numbers.get(rank) is None:
                        first.meeting.numbers[rank] = end
        self.mismatches += faults.values()

    def _fault_between(self, channel: _Channel, send: _End | None, receive: _End | None) -> str | None:
        tag = "" if channel.tag is None else f" with tag {channel.tag}"
        if receive is None:
            return f"a Send{tag} has no Receive"
        if send is None:
            return f"a Receive{tag} has no Send"
        if channel.sender == channel.receiver and send[0] != receive[0]:
            return f"a Send{tag} goes to its own rank"
        aspects = _aspects([send[1].signature, receive[1].signature])
        if self._calls[channel.sender][send[0]].branches != self._calls[channel.receiver][receive[0]].branches:
            aspects.append("branch of an `if`")
        return f"a Send{tag} and its Receive differ in their {' and '.join(aspects)}" if aspects else None


def _source(call: Call) -> object:
    origin = call.origin
    return call.exchange.signature, origin.frame and origin.frame.line, origin.layer, origin.is_recomputed


def _aspects(signatures: Sequence[Signature]) -> list[str]:
    """Return the ways in which signatures differ. What is known only at run time may fit."""
    if len({each.op for each in signatures}) > 1:
        return ["operator"]
    found = [word for field, word in _ASPECTS.items() if len({getattr(each, field) for each in signatures}) > 1]
    if not all(map(_may_be_equal, zip(*{each.shapes for each in signatures}, strict=False))):
        found.append("shape")
    if len({each.counts for each in signatures} - {None}) > 1:
        found.append("counts")
    return found


def _may_be_equal(shapes: Sequence[Shape | None]) -> bool:
    known = [shape for shape in shapes if shape is not None and shape != UNKNOWN_RANK]
    if len(set(map(len, known))) > 1:
        return False
    return all(len({size for size in sizes if size >= 0}) <= 1 for sizes in zip(*known, strict=True))


def _unequal_counts(calls: Mapping[int, Call], members: Sequence[int]) -> Iterator[str]:
    counted = [(index, rank, calls[rank].exchange) for index, rank in enumerate(members) if rank in calls]
    counted = [each for each in counted if each[2].sends or each[2].expects]
    for (sender, first, sending), (receiver, second, receiving) in product(counted, repeat=2):
        sent, expected = (sending.sends or ())[receiver : receiver + 1], (receiving.expects or ())[sender : sender + 1]
        if sent and expected and sent != expected:
            block = math.gcd(sending.block_size, receiving.block_size)
            text = f"rank {first} sends {sent[0] // block} to rank {second}, which expects {expected[0] // block}"
            yield text if block == 1 else f"{text} (blocks of {block})"
