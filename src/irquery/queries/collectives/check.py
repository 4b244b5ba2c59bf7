"""`check --collectives`: read each rank's calls, and report where the ranks would hang."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal

from irquery.diagnostics import listing, plural, ranks_text
from irquery.engine.executor import Executor, Results, run_on_stages
from irquery.errors import IrqueryError
from irquery.files.stage_choice import Default
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Gap, Note, Notify
from irquery.model.graph import Module, Node
from irquery.model.locations import Frame
from irquery.model.stage import Stage
from irquery.model.types import show_shape
from irquery.queries.collectives.calls import AddLines, Call, GraphCalls, ReadCalls
from irquery.queries.collectives.deadlock import find_cycle
from irquery.queries.collectives.exchanges import Signature
from irquery.queries.collectives.groups import GivenGroups, Groups
from irquery.queries.collectives.matching import Matching, Meeting
from irquery.queries.collectives.swaps import suspect_calls, swap_warnings
from irquery.queries.job_ranks import job_ranks
from irquery.queries.launch.graphs import NodeLink, Step, launched_steps, order_files, reader_for_links

_MOST_GAPS = 4

FaultKind = Literal["mismatch", "deadlock"]
_Compiles = Mapping[int, Sequence[Sequence[GraphCalls]]]
"""The graphs of each compile of each rank."""


@dataclass(frozen=True, slots=True)
class RankCall:
    """The call of one rank in a fault. `text` describes it, and is None where the rank makes no such call.

    `frame` is its line, or with `is_near` that of the node that it serves. `layer` is its cell.
    """

    rank: int
    text: str | None = None
    frame: Frame | None = None
    is_near: bool = False
    layer: str | None = None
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


class Verdict(list[CollectiveFault]):
    """The faults of a job. If there are none the ranks agree, as long as all that is in `assumes` is true."""

    assumes: Sequence[str] = ()


class _Comparison:
    """The calls of all ranks in one step."""

    def __init__(self, graphs: Mapping[int, Sequence[GraphCalls]], given: GivenGroups) -> None:
        self._graphs = [graph for own in graphs.values() for graph in own]
        self._has_several_graphs = any(sum(bool(graph.calls) for graph in own) > 1 for own in graphs.values())
        self._groups = Groups(graphs, given)
        self._calls = {rank: _in_sequence(own) for rank, own in graphs.items()}
        self._matching = Matching(self._calls, self._groups)
        meetings = self._matching.meetings
        self._cycle = None if self._matching.mismatches else find_cycle(self._calls, meetings)
        self._suspects = list(suspect_calls(self._calls, meetings))

    @property
    def needs_lines(self) -> bool:
        """Whether there is something to say about a call."""
        is_understood = all(call.exchange.is_understood for own in self._calls.values() for call in own)
        return bool(self._matching.mismatches or self._cycle or self._suspects or not is_understood)

    def gaps(self) -> Iterator[str]:
        """Say why it would prove nothing if there were no fault."""
        for exchange, origin in ((call.exchange, call.origin) for own in self._calls.values() for call in own):
            if not exchange.is_understood:
                where = f" at {origin.frame}" if origin.frame else ""
                yield f"irquery cannot read the partners of {exchange.op}{where}; check a run without that call"
        yield from self._groups.gaps()
        yield from (gap for graph in self._graphs for gap in graph.gaps)
        if len(self._calls) == 1:
            yield f"only {ranks_text(list(self._calls))} was dumped"
        if peers := sorted(self._matching.undumped_peers):
            yield f"a send or a receive names {ranks_text(peers)}, which the dump does not have"

    def assumptions(self) -> Iterator[str]:
        if ops := {c.exchange.op for own in self._calls.values() for c in own if c.exchange.has_run_time_sizes}:
            yield f"the sizes of {listing(sorted(ops))} that are known only at run time fit each other"
        if self._has_several_graphs:
            yield "the ranks run their graphs equally often, and in the order of the files"

    def faults(self, read: Callable[[str], Module]) -> list[CollectiveFault]:
        matching = self._matching
        if matching.mismatches:
            return [self._fault("mismatch", [each.meeting], each.reason, read) for each in matching.mismatches]
        if self._cycle:
            reason = "each of these calls waits for a rank that is in another of them"
            return [self._fault("deadlock", self._cycle, reason, read)]
        return []

    def _fault(
        self, kind: FaultKind, meetings: Sequence[Meeting], reason: str, read: Callable[[str], Module]
    ) -> CollectiveFault:
        calls = []
        parties = dict.fromkeys(item for each in meetings for item in each.numbers.items())
        for rank, number in sorted(parties, key=lambda party: party[0]):
            if number is None:
                calls.append(RankCall(rank))
            else:
                call = self._calls[rank][number]
                origin, link = call.origin, NodeLink(read, call.file, call.position)
                calls.append(RankCall(rank, _describe(call), origin.frame, origin.is_near, origin.layer, link))
        return CollectiveFault(kind, meetings[0].group, reason, calls)

    def warnings(self) -> Iterator[str]:
        return swap_warnings(self._suspects)


def _describe(call: Call) -> str:
    exchange, origin = call.exchange, call.origin
    parts = [f"{'recomputed ' if origin.is_recomputed else ''}{exchange.op}"]
    if signature := exchange.signature:
        parts[0] += _of_types(signature)
        settings = {"by": signature.reduction, "root": signature.root, "counts": signature.counts, "for": origin.weight}
        parts += [f"{name} {value}" for name, value in settings.items() if value is not None]
    elif len(exchange.transfers) == 1:
        (transfer,) = exchange.transfers
        parts[0] += f"{_of_types(transfer.signature)} {'to' if transfer.is_send else 'from'} member {transfer.member}"
        if transfer.tag is not None:
            parts.append(f"tag {transfer.tag}")
    else:
        sends = sum(each.is_send for each in exchange.transfers)
        parts[0] += f" of {plural(sends, 'send')} and {plural(len(exchange.transfers) - sends, 'receive')}"
    return f"{', '.join(parts)}, in {exchange.group}"


def _of_types(signature: Signature) -> str:
    pairs = zip_longest(signature.dtypes, signature.shapes)
    types = [f"{dtype}{'' if shape is None else show_shape(shape)}" for dtype, shape in pairs]
    return f" of {listing(types)}" if types else ""


def _in_sequence(graphs: Sequence[GraphCalls]) -> list[Call]:
    """Join the graphs of one step. Each starts when those before it have ended."""
    calls: list[Call] = []
    before: tuple[int, ...] = ()
    for graph in graphs:
        offset = len(calls)
        for call in graph.calls:
            calls.append(call._replace(waits=tuple(offset + number for number in call.waits) or before))
        awaited = {number for call in calls[offset:] for number in call.waits}
        before = tuple(number for number in range(offset, len(calls)) if number not in awaited) or before
    return calls


def _with_file(graph: GraphCalls, file: str) -> GraphCalls:
    return graph._replace(calls=[call._replace(file=file) for call in graph.calls])


def _compiles_by_rank(steps: Sequence[Step], found: Mapping[Stage, GraphCalls]) -> _Compiles:
    """Return the compiles that have calls. A rank whose back end could not be read is left out."""
    compiles: dict[int, list[list[GraphCalls]]] = {}
    for step in steps:
        if step.graphs and all(stage in found for stage in step.graphs):
            own = compiles.setdefault(step.stage.rank, [])
            graphs = [_with_file(found[stage], stage.file) for stage in step.graphs]
            if any(graph.calls for graph in graphs):
                own.append(graphs)
    return compiles


def _counts(compiles: _Compiles) -> set[int]:
    return {len(own) for own in compiles.values()} - {0}


def _steps(compiles: _Compiles) -> Iterator[dict[int, Sequence[GraphCalls]]]:
    """Pair the compiles of the ranks. If their numbers differ, as between pipeline stages, join each rank's."""
    ranks, counts = sorted(compiles), _counts(compiles)
    if len(counts) > 1:
        yield {rank: [graph for graphs in compiles[rank] for graph in graphs] for rank in ranks}
    else:
        for index in range(max(counts, default=0)):
            yield {rank: compiles[rank][index] if compiles[rank] else [] for rank in ranks}


def _checked_groups(given: GivenGroups, graphs: Iterable[GraphCalls]) -> GivenGroups:
    named = sorted({call.exchange.group or "" for graph in graphs for call in graph.calls} - {""})
    for group, members in given.items():
        if group not in named:
            raise IrqueryError(f"no call names the group {group}; the groups are {listing(named)}")
        if not members or len(set(members)) < len(members) or not all(isinstance(each, int) for each in members):
            raise IrqueryError(f"the members of {group} must be ranks, each once, as in [0, 1, 2]")
    return given


def _first_few(gaps: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(gaps))
    rest = distinct[_MOST_GAPS:]
    return distinct[:_MOST_GAPS] + ([f"and {len(rest)} more such causes"] if rest else [])


def calls_query(selection: StageSelection, stages: Sequence[Stage], has_lines: bool = False) -> ReadCalls:
    return ReadCalls({stage.file: order_files(selection, stage) for stage in stages}, has_lines)


def _add_lines(selection: StageSelection, found: Mapping[Stage, GraphCalls]) -> dict[Stage, GraphCalls]:
    """Lines only describe a fault. So a file that cannot give them keeps its calls, with none."""
    stages = [stage for stage, graph in found.items() if not graph.has_lines]
    results = run_on_stages(selection, stages, AddLines({stage.file: found[stage] for stage in stages}))
    return {**found, **{stage: result.value for stage, result in results.items() if result.value}}


def check_collectives(
    selection: StageSelection, notify: Notify, groups: GivenGroups | None = None, known: Results | None = None
) -> Verdict:
    """Return the faults. If there are none, and the dump cannot prove that, raise `IncompleteError`."""
    steps = launched_steps(selection, notify, "whether the ranks agree")
    runs = list(dict.fromkeys(step.stage.run for step in steps))
    if len(runs) > len({step.stage.rank for step in steps}):
        raise IrqueryError(f"these folders hold several jobs, with the same ranks; name one job: {listing(runs)}")
    stages = [stage for step in steps for stage in step.graphs]
    executor = Executor(selection, notify)
    found = executor.values(stages, calls_query(selection, stages), known)
    given = _checked_groups(groups or {}, found.values())
    damaged = {problem.file for problem in executor.problems}  # A lost call would look like a fault.
    found = {stage: each for stage, each in found.items() if stage.file not in damaged}
    compiles = _compiles_by_rank(steps, found)
    comparisons = [_Comparison(graphs, given) for graphs in _steps(compiles)]
    if any(each.needs_lines for each in comparisons):
        compiles = _compiles_by_rank(steps, _add_lines(selection, found))
        comparisons = [_Comparison(graphs, given) for graphs in _steps(compiles)]
    gaps = [remark.text for remark in selection.choose(Default.ALL).remarks if isinstance(remark, Gap)]
    if not selection.choice.ranks and (missing_ranks := job_ranks(selection).gap):
        gaps.append(missing_ranks)
    if lacking := sorted({step.stage.rank for step in steps if not step.graphs}):
        gaps.append(f"a compile of {ranks_text(lacking)} has no back-end graph")
    faults = Verdict()
    assumes: list[str] = []
    counts = _counts(compiles)
    read = reader_for_links(selection, stages)
    for comparison in comparisons:
        faults += comparison.faults(read)
        gaps += comparison.gaps()
        assumes += comparison.assumptions()
        if not faults:
            for text in comparison.warnings():
                notify(Note("warning", text))
    faults.assumes = list(dict.fromkeys(assumes))
    if faults and len(counts) > 1:  # One rank may have compiled the same function again.
        faults.clear()
        gaps.append("the ranks have different numbers of compiles with collectives; choose one with --compile")
    if not counts and not executor.problems:
        gaps.append("there is no collective in these graphs")
    if faults:
        for gap in _first_few(gaps):
            notify(Note("warning", f"there may be more faults: {gap}"))
    elif gaps:
        executor.problems.append(IrqueryError("\n  ".join(["cannot tell whether the ranks agree:", *_first_few(gaps)])))
    return executor.close(faults)
