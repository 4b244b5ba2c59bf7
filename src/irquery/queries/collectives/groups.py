"""The members of each group, and how much of that the dump proves."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from irquery.diagnostics import listing, ranks_text
from irquery.gaps import Note
from irquery.model.attributes import is_world_group
from irquery.queries.collectives.calls import Call, GraphCalls


class Groups:
    """`graphs` has the graphs of each rank that was dumped."""

    def __init__(self, graphs: Mapping[int, Sequence[GraphCalls]]) -> None:
        self._dumped = set(graphs)
        self._stated: dict[str, tuple[int, ...]] = {}
        self._sizes: dict[str, int] = {}
        self._users: dict[str, set[int]] = {}
        mentioned = set(graphs)
        for rank, own in graphs.items():
            for graph in own:
                self._stated |= graph.members
                self._sizes |= graph.sizes
                mentioned.update(call.peer for call in graph.calls if call.peer is not None)
                for group in filter(None, (call.group for call in graph.calls)):
                    self._users.setdefault(group, set()).add(rank)
        mentioned.update(*self._stated.values())
        self._world_size = max(mentioned) + 1
        self._members = {group: self._find_members(group) for group in self._users}

    def _find_members(self, group: str) -> Sequence[int]:
        if group in self._stated:
            return self._stated[group]
        if is_world_group(group):
            return range(max(self._world_size, self._sizes.get(group, 0)))
        return sorted(self._users[group])

    def dumped_members(self, group: str) -> list[int]:
        """A rank that calls a group of which it is no member is listed too, so that its call is not lost."""
        return sorted(self._users[group] | self._dumped_among(self._members[group]))

    def _dumped_among(self, members: Sequence[int]) -> set[int]:
        if isinstance(members, range):  # A damaged file can name a rank in the billions.
            return {rank for rank in self._dumped if rank in members}
        return self._dumped.intersection(members)

    def peer_of(self, call: Call) -> int | None:
        """Return the global rank at the other end of a Send or a Receive."""
        members = self._members.get(call.group or "", ())
        if call.peer is None and call.peer_in_group is not None and 0 <= call.peer_in_group < len(members):
            return members[call.peer_in_group]
        return call.peer

    def gaps(self) -> Iterator[str]:
        """Say which groups have members that were not dumped."""
        for group, members in self._members.items():
            size = max(len(members), self._sizes.get(group, 0))
            if len(self._dumped_among(members)) < size:
                yield f"{group} has {size} ranks, of which the dump has {ranks_text(self.dumped_members(group))}"

    def notes(self) -> Iterator[Note]:
        if assumed := [group for group in self._members if group not in self._stated]:
            text = (
                f"the files do not give the members of {listing(assumed)}; they are taken to be the dumped ranks "
                "that use the group, or all dumped ranks for the world group"
            )
            yield Note("note", text)
        for group in assumed:
            if len(self._users[group]) == 1 and not is_world_group(group):
                rank = min(self._users[group])
                yield Note("warning", f"only rank {rank} uses the group {group}; it hangs if that has other members")
