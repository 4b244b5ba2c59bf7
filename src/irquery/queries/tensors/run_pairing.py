"""Pair the kernels that two runs launched, by rank, iteration and the structure of their graphs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from irquery.model.graph import Module, Node
from irquery.model.operators import INSERTED_OPS, is_view
from irquery.queries.tensors.dataflow import Dataflow, Link
from irquery.queries.tensors.discovery import TensorFile
from irquery.queries.tensors.graph_pairing import GraphPair, pair_graphs, written_weights
from irquery.queries.tensors.names import plain_spelling


@dataclass(eq=False)
class Launch:
    """The files of one run of a kernel, or the file of a parameter. Both tables are by slot."""

    first: TensorFile
    count: int
    """How often the kernel ran before in this iteration, as it does in a loop."""
    position: int
    """The place among the launches of its rank and iteration."""
    inputs: dict[int, TensorFile] = field(default_factory=dict)
    outputs: dict[int, TensorFile] = field(default_factory=dict)

    @property
    def value(self) -> Link | None:
        return self.first.node or self.first.parameter

    @property
    def is_parameter(self) -> bool:
        return self.first.op is None

    @property
    def is_inserted(self) -> bool:
        """Whether the kernel only passes a value on, as a Cast does."""
        return self.first.op in INSERTED_OPS

    @property
    def computes(self) -> bool:
        """Whether its outputs hold new values. A Cast can make a view a kernel, so only one run may have it."""
        return not (self.is_parameter or self.is_inserted or is_view(self.first.op or ""))


@dataclass(frozen=True)
class LaunchPair:
    """`cast` is set where only one run has this Cast. The other side is then the value before the Cast."""

    ours: Launch
    theirs: Launch
    graphs: GraphPair | None
    position: float
    cast: Launch | None = None
    is_result: bool = False
    """The two are no partners, but their graphs return them in the same place."""


def _launches(files: Sequence[TensorFile]) -> list[Launch]:
    launches: dict[Hashable, Launch] = {}
    times: Counter[Hashable] = Counter()
    positions: Counter[Hashable] = Counter()
    for file in files:
        kernel = file.rank, file.iteration, file.graph_id, file.node or plain_spelling(file.name)
        count = times[kernel, file.io, file.slot]
        times[kernel, file.io, file.slot] += 1
        launch = launches.setdefault((kernel, count), Launch(file, count, 0))
        (launch.inputs if file.io == "input" else launch.outputs)[file.slot] = file
    found = list(launches.values())
    if any(launch.count for launch in found):  # Only time orders the kernels of a loop.
        found.sort(key=lambda launch: launch.first.timestamp)
    for launch in found:
        launch.position = positions[launch.first.rank, launch.first.iteration]
        positions[launch.first.rank, launch.first.iteration] += 1
    return found


def _modules(launches: Sequence[Launch], rank: int) -> list[Module]:
    return list({each.value.graph.module: None for each in launches if each.value and each.first.rank == rank})


class RunPairing:
    """`pairs` are in the order of execution. `unpaired` has each run's kernels that compute and have no partner."""

    def __init__(self, ours: Sequence[TensorFile], theirs: Sequence[TensorFile]) -> None:
        self.sides = _launches(ours), _launches(theirs)
        self._graphs: dict[tuple[int, int, Module], GraphPair] = {}
        for rank in {file.rank for file in ours}:
            for graphs in pair_graphs(*(_modules(side, rank) for side in self.sides)):
                for side, flow in enumerate(graphs.flows):
                    self._graphs[side, rank, flow.module] = graphs
        self.is_by_name = not self._graphs
        self._tables = [{self._key(side, each): each for each in self.sides[side]} for side in (0, 1)]
        self.pairs = [*self._partners(), *self._lone_casts()]
        paired = {launch for pair in self.pairs if not pair.cast for launch in (pair.ours, pair.theirs)}
        self.unpaired = [[each for each in side if each not in paired and each.computes] for side in self.sides]
        self.pairs += self._results()
        # The ranks run side by side, so the cause on one rank comes before its effect on another.
        self.pairs.sort(key=lambda pair: (pair.ours.first.iteration or 0, pair.position, pair.ours.first.rank))

    def count_unpaired_outputs(self) -> tuple[int, int]:
        """Count for each run, also where a kernel has a partner that lacks the file."""
        ours, theirs = (sum(len(each.outputs) for each in side) for side in self.unpaired)
        for pair in self.pairs:
            if not pair.cast and not pair.is_result:
                ours += len(pair.ours.outputs.keys() - pair.theirs.outputs.keys())
                theirs += len(pair.theirs.outputs.keys() - pair.ours.outputs.keys())
        return ours, theirs

    def _graphs_of(self, side: int, launch: Launch) -> GraphPair | None:
        return self._graphs.get((side, launch.first.rank, launch.value.graph.module)) if launch.value else None

    def _key(self, side: int, launch: Launch, value: Link | None = None) -> tuple[Hashable, ...]:
        """Return what a launch shares with its partner. The last item is the Casts since the value was computed."""
        when = launch.first.rank, launch.first.iteration, launch.count
        graphs, value = self._graphs_of(side, launch), value or launch.value
        if value is None or self.is_by_name:
            return when, launch.first.graph_id, plain_spelling(launch.first.name), ()
        if graphs is None:
            return when, launch, ()
        flow: Dataflow = graphs.flows[side]
        source = flow.source(value) or value
        kind = value.op if isinstance(value, Node) and value.op in INSERTED_OPS - {"Cast"} else None
        return when, graphs.partners.get(source, source) if side == 0 else source, kind, flow.casts(value)

    def _partners(self) -> Iterator[LaunchPair]:
        for launch in self.sides[0]:
            if other := self._tables[1].get(self._key(0, launch)):
                yield LaunchPair(launch, other, self._graphs_of(0, launch), launch.position)

    def _lone_casts(self) -> Iterator[LaunchPair]:
        """Pair a Cast that one run lacks with the value that it rounds. It may overflow, and so be the cause."""
        positions = {pair.theirs: pair.position for pair in self._partners() if not pair.ours.is_parameter}
        # A weight is dumped after its update, so its file is not the value that a Cast read.
        updated = {w for side in self.sides for each in side for w in written_weights(each.first.node).values()}
        for side in (0, 1):
            table, position = self._tables[1 - side], -1.0
            for launch in self.sides[side]:
                position = positions.get(launch, position if launch.position else -1) if side else launch.position
                *start, casts = key = self._key(side, launch)
                if key in table or not isinstance(casts, tuple):
                    continue
                for length in reversed(range(len(casts))):
                    if "Float" not in (casts[length] or ""):  # A Cast to an integer is meant to change the value.
                        break
                    if other := table.get((*start, casts[:length])):
                        if other.value in updated:
                            break
                        ours, theirs = (other, launch) if side else (launch, other)
                        yield LaunchPair(ours, theirs, self._graphs_of(side, launch), position + side / 2, launch)
                        break

    def _results(self) -> Iterator[LaunchPair]:
        """Pair what the graphs return, so that a last node that only one run has is not missed."""
        results = {graphs: dict(graphs.results()) for graphs in set(self._graphs.values())}
        for launch in self.sides[0]:
            graphs = self._graphs_of(0, launch)
            if graphs and launch.value and (result := results[graphs].get(launch.value)):
                when = self._key(0, launch)[0]
                if other := self._tables[1].get((when, result, None, ())):
                    yield LaunchPair(launch, other, graphs, launch.position + 0.75, is_result=True)
