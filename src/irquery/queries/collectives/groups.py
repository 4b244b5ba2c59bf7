"""The members of each group, as far as the user gives them or the dump proves them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from irquery.diagnostics import ranks_text
from irquery.model.attributes import is_named_after, is_world_group
from irquery.queries.collectives.calls import GraphCalls, Statement
from irquery.queries.collectives.exchanges import Transfer

GivenGroups = Mapping[str, Sequence[int]]


class Groups:
    """`graphs` has the graphs of each rank that was dumped."""

    def __init__(self, graphs: Mapping[int, Sequence[GraphCalls]], given: GivenGroups) -> None:
        self._dumped = set(graphs)
        self._callers: dict[str, set[int]] = defaultdict(set)
        self._needs_members: set[str] = set()
        statements: dict[str, list[Statement]] = defaultdict(list)
        for rank, own in graphs.items():
            for statement in (each for graph in own for each in graph.statements):
                statements[statement.group].append(statement)
            for exchange in (call.exchange for graph in own for call in graph.calls):
                if exchange.group:
                    self._callers[exchange.group].add(rank)
                    if exchange.signature or any(each.peer is None for each in exchange.transfers):
                        self._needs_members.add(exchange.group)
        self._sizes = {group: max((each.size or 0 for each in statements[group]), default=0) for group in self._callers}
        self._members = {group: given.get(group) or self._proved(group, statements[group]) for group in self._callers}

    def _proved(self, group: str, statements: Sequence[Statement]) -> Sequence[int] | None:
        """Stated members count if they have the group's size, and all its callers."""
        callers, size = self._callers[group], self._sizes[group]
        if is_named_after(group, sorted(callers)):
            return sorted(callers)
        stated = {
            each.members
            for each in statements
            if each.members and callers <= set(each.members) and size in (0, len(each.members))
            if each.is_sure or size or callers == self._dumped.intersection(each.members)
        }
        if len(stated) == 1:
            return stated.pop()
        if is_world_group(group):
            return range(max(self._dumped) + 1)
        if len(callers) == size or (callers == self._dumped and not size):
            return sorted(callers)
        return None

    def members(self, group: str) -> Sequence[int] | None:
        """Return the ranks of a group, in the order of their numbers in it."""
        return self._members[group]

    def partners(self, group: str) -> list[int]:
        """Return the dumped ranks that surely must make the calls of a group."""
        return sorted(self._callers[group].union(rank for rank in self._dumped if rank in (self._members[group] or ())))

    def strangers(self, group: str) -> list[int]:
        """Return the ranks that call a group, and are no members of it."""
        members = self._members[group]
        return sorted(rank for rank in self._callers[group] if members and rank not in members)

    def peer_of(self, group: str, transfer: Transfer) -> int | None:
        """Return the rank at the other end of a send or a receive."""
        members = self._members[group] or ()
        if is_world_group(group):
            return transfer.member
        return members[transfer.member] if 0 <= transfer.member < len(members) else transfer.peer

    def gaps(self) -> Iterator[str]:
        """Say which groups may have members whose calls were not compared."""
        for group, members in self._members.items():
            size, callers = max(len(members or ()), self._sizes[group]), sorted(self._callers[group])
            if members is None and size <= len(self._dumped):
                if group in self._needs_members:
                    yield (
                        f"the dump does not give the members of {group}, which is called by {ranks_text(callers)}; "
                        f"give them, as in --group {group}=RANK,RANK"
                    )
            elif len(self.partners(group)) < size:
                dumped = ranks_text(self.partners(group))
                yield f"{group} has {size} ranks, of which the dump has {dumped}; add the folders of the others"
