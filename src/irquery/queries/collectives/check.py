"""`check --collectives`: read each rank's calls, and report where the ranks would hang."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from irquery.diagnostics import listing, plural, ranks_text
from irquery.engine.executor import Executor
from irquery.errors import IrqueryError
from irquery.files.stage_choice import Default
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Gap, Note, Notify
from irquery.model.attributes import PEER_ATTRS
from irquery.model.graph import Module, Node
from irquery.model.locations import Frame
from irquery.model.stage import Stage
from irquery.model.types import show_shape
from irquery.queries.collectives.calls import Call, GraphCalls, ReadCalls
from irquery.queries.collectives.deadlock import find_cycle
from irquery.queries.collectives.groups import Groups
from irquery.queries.collectives.matching import Matching, Meeting
from irquery.queries.job_ranks import job_ranks
from irquery.queries.launch.graphs import NodeLink, Step, launched_steps, order_files, reader_for_links

_MOST_GAPS = 4

FaultKind = Literal["mismatch", "deadlock"]


@dataclass(frozen=True, slots=True)
class RankCall:
    """The call of one rank in a fault. `text` describes it, and is None where the rank makes no such call.

    `frame` is its line, or with `is_near` that of the node that it serves.
    """

    rank: int
    text: str | None = None
    frame: Frame | None = None
    is_near: bool = False
    _link: NodeLink | None = field(default=None, repr=False, compare=False)

    @property
    def node(self) -> Node | None:
        """Its file is read when you ask."""
        return self._link.node() if self._link else None


@dataclass(frozen=True, slots=True)
class CollectiveFault:
    """A place at which the ranks hang, or exchange data that does not fit. A deadlock names its first group."""

    kind: FaultKind
    group: str
    reason: str
    calls: Sequence[RankCall]


class _Comparison:
    """The calls of all ranks in one compile."""

    def __init__(
        self, graphs: Mapping[int, Sequence[GraphCalls]], read: Callable[[str], Module], notify: Notify
    ) -> None:
        self._read = read
        self._notify = notify
        self._groups = Groups(graphs)
        self._calls = {rank: _in_sequence(own) for rank, own in graphs.items()}
        self._matching = Matching(self._calls, self._groups)
        for note in self._groups.notes():
            notify(note)
        if any(len(own) > 1 or any(graph.has_branches for graph in own) for own in graphs.values()):
            text = (
                "the step has branches, loops or several graphs; each graph is taken to run once, in the order of "
                "the files, so ranks that take different branches are not seen"
            )
            notify(Note("warning", text))

    def gaps(self) -> Iterator[str]:
        """Say why it would prove nothing if there were no fault."""
        yield from self._groups.gaps()
        if len(self._calls) == 1:
            yield f"only {ranks_text(list(self._calls))} was dumped"
        for rank, call in self._matching.unknown[:1]:
            yield f"the dump does not give the partners of {self._describe(call)} on rank {rank}, at {call.frame}"

    def faults(self) -> list[CollectiveFault]:
        matching = self._matching
        if matching.mismatches:
            return [self._fault("mismatch", [each.meeting], each.reason) for each in matching.mismatches]
        self._warn_of_different_lines()
        if cycle := find_cycle(self._calls, matching.meetings, one_at_a_time=False):
            return [self._fault("deadlock", cycle, "each of these calls waits for a rank that is in another of them")]
        if cycle := find_cycle(self._calls, matching.meetings, one_at_a_time=True):
            calls = listing(_distinct_calls(self._fault("deadlock", cycle, "").calls))
            text = "the ranks launch calls in different orders, which works only if their streams run side by side"
            self._notify(Note("warning", f"{text}: {calls}"))
        return []

    def summary(self) -> str:
        groups = {each.group for each in self._matching.meetings}
        calls = plural(len(self._matching.meetings), "call")
        return f"compared {calls} in {plural(len(groups), 'group')}, on {ranks_text(list(self._calls))}"

    def _fault(self, kind: FaultKind, meetings: Sequence[Meeting], reason: str) -> CollectiveFault:
        calls = []
        for rank, number in sorted(item for each in meetings for item in each.numbers.items()):
            if number is None:
                calls.append(RankCall(rank))
            else:
                call = self._calls[rank][number]
                link = NodeLink(self._read, call.file, call.position)
                calls.append(RankCall(rank, self._describe(call), call.frame, call.is_near, link))
        return CollectiveFault(kind, meetings[0].group, reason, calls)

    def _describe(self, call: Call) -> str:
        op, dtypes, shapes, reduction, root = call.signature
        sizes = ["" if shape is None else show_shape(shape) for shape in shapes] or [""] * len(dtypes)
        types = listing([f"{dtype}{size}" for dtype, size in zip(dtypes, sizes, strict=True)])
        details = [f"{op} of {types}" if types else op]
        if op in PEER_ATTRS:
            details.append(f"tag {call.tag}")
        details += [f"{name} {value}" for name, value in (("by", reduction), ("root", root)) if value is not None]
        return f"{', '.join(details)}, in {call.group}"

    def _warn_of_different_lines(self) -> None:
        """Calls that fit can still be the wrong ones, as when two ranks swap two sums of one shape."""
        warned = set()
        for group, numbers in self._matching.meetings:
            calls = {rank: self._calls[rank][number] for rank, number in numbers.items() if number is not None}
            op = next(iter(calls.values())).signature.op
            stacks = {rank: call.stack for rank, call in calls.items() if call.stack}
            if group not in warned and op not in PEER_ATTRS and (places := _differing_lines(stacks)):
                warned.add(group)
                where = "; ".join(f"{ranks_text(ranks)} at {place}" for place, ranks in places.items())
                text = f"calls of {op} in {group} fit, but come from different lines, so they may mix up their data"
                self._notify(Note("warning", f"{text}: {where}"))


def _differing_lines(stacks: Mapping[int, Sequence[Frame]]) -> dict[str, list[int]]:
    """Return the ranks by the innermost line in which their stacks differ. Hosts can keep a file in other folders."""
    for frames in zip(*map(reversed, stacks.values()), strict=False):
        places: dict[str, list[int]] = {}
        for rank, frame in zip(stacks, frames, strict=True):
            places.setdefault(f"{os.path.basename(frame.path)}:{frame.line}", []).append(rank)
        if len(places) > 1:
            return places
    return {}


def _distinct_calls(calls: Sequence[RankCall]) -> list[str]:
    return list(dict.fromkeys(f"{call.text} at {call.frame}" for call in calls))


def _in_sequence(graphs: Sequence[GraphCalls]) -> list[Call]:
    """Join the graphs of one step. Each starts when those before it are done."""
    calls: list[Call] = []
    for graph in graphs:
        before, offset = {call.stream: number for number, call in enumerate(calls)}, len(calls)
        for call in graph.calls:
            own = {stream: offset + number for stream, number in call.waits.items()}
            calls.append(call._replace(waits=before | own))
    return calls


def _with_file(graph: GraphCalls, file: str) -> GraphCalls:
    return graph._replace(calls=[call._replace(file=file) for call in graph.calls])


def _compiles_by_rank(steps: Sequence[Step], found: Mapping[Stage, GraphCalls]) -> dict[int, list[list[GraphCalls]]]:
    """Return the compiles that have calls. A rank whose back end could not be read is left out."""
    compiles: dict[int, list[list[GraphCalls]]] = {}
    for step in steps:
        if step.graphs and all(stage in found for stage in step.graphs):
            own = compiles.setdefault(step.stage.rank, [])
            graphs = [_with_file(found[stage], stage.file) for stage in step.graphs]
            if any(graph.calls for graph in graphs):
                own.append(graphs)
    return compiles


def _first_few(gaps: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(gaps))
    rest = distinct[_MOST_GAPS:]
    return distinct[:_MOST_GAPS] + ([f"and {len(rest)} more such causes"] if rest else [])


def check_collectives(selection: StageSelection, notify: Notify) -> list[CollectiveFault]:
    """Return the faults. If there are none, and the dump cannot prove that, raise `IncompleteError`."""
    steps = launched_steps(selection, notify, "whether the ranks agree")
    runs = list(dict.fromkeys(step.stage.run for step in steps))
    if len(runs) > len({step.stage.rank for step in steps}):
        raise IrqueryError(f"these folders hold several jobs, with the same ranks; name one job: {listing(runs)}")
    stages = [stage for step in steps for stage in step.graphs]
    executor = Executor(selection, notify)
    found = executor.values(stages, ReadCalls({stage.file: order_files(selection, stage) for stage in stages}))
    damaged = {problem.file for problem in executor.problems}  # A lost call would look like a fault.
    compiles = _compiles_by_rank(steps, {stage: each for stage, each in found.items() if stage.file not in damaged})
    counts = {len(own) for own in compiles.values()} - {0}
    gaps = [remark.text for remark in selection.choose(Default.ALL).remarks if isinstance(remark, Gap)]
    if not selection.choice.ranks and (missing_ranks := job_ranks(selection).gap):
        gaps.append(missing_ranks)
    if lacking := sorted({step.stage.rank for step in steps if not step.graphs}):
        gaps.append(f"a compile of {ranks_text(lacking)} has no back-end graph")
    faults = []
    if len(counts) > 1:
        gaps.append("the ranks have different numbers of compiles with collectives; choose one with --compile")
    elif counts:
        read = reader_for_links(selection, stages)
        for index in range(min(counts)):
            graphs = {rank: own[index] if own else [] for rank, own in sorted(compiles.items())}
            comparison = _Comparison(graphs, read, notify)
            faults += comparison.faults()
            gaps += comparison.gaps()
            notify(Note("note", comparison.summary()))
    elif not executor.problems:
        gaps.append("there is no collective in these graphs")
    if faults:
        for gap in _first_few(gaps):
            notify(Note("warning", f"there may be more faults: {gap}"))
    elif gaps:
        executor.problems.append(IrqueryError("\n  ".join(["cannot tell whether the ranks agree:", *_first_few(gaps)])))
    return executor.close(faults)
