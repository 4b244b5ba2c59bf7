"""Join the profiler's times to the kernels of the final back-end graphs, by name."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from irquery.diagnostics import listing, plural
from irquery.engine.executor import Executor
from irquery.engine.file_query import FileQuery
from irquery.engine.results import FileResult
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.compile_files import compiles_of
from irquery.files.stage_choice import Choice
from irquery.files.stage_names import FINAL_STAGES
from irquery.files.stage_selection import StageSelection
from irquery.gaps import LeftOut, Note, Notify, as_error, ignore
from irquery.model.full_names import find_full_names, is_complete, last_segment, name_pattern
from irquery.model.graph import Node
from irquery.model.stage import Stage, group_by, is_chosen
from irquery.queries.cost.profile_tables import ProfileRow, read_profile
from irquery.selectors.selector import Selector

_Kernels = Mapping[str, Sequence[tuple[Stage, Node]]]
"""The nodes of one rank, by the last segment of their full names."""


@dataclass(frozen=True)
class KernelTimes:
    """Times in ms: of each kernel of the chosen final graphs, and of each name that fits no single node.

    They are those of one step, as the mean of the `steps` that were recorded. If `steps` is None, they are totals.
    """

    found: dict[Stage, dict[Node, float]]
    not_found: dict[str, float]
    steps: int | None
    tables: list[str]


@dataclass
class _Recorded:
    """The rows of one kernel."""

    rows: list[ProfileRow] = field(default_factory=list)

    @property
    def steps(self) -> int | None:
        """How many steps the rows cover, if the kernel runs once in a step."""
        steps_by_table = {row.file: row.steps for row in self.rows}
        if None not in steps_by_table.values():
            return sum(filter(None, steps_by_table.values()))
        return self._launches

    @property
    def _launches(self) -> int | None:
        """One operator can launch several kernels of the device, and each has its own row."""
        if any(row.launches is None for row in self.rows):
            return None
        by_table = group_by(self.rows, lambda row: row.file).values()
        return sum(max(row.launches or 0 for row in rows) for rows in by_table)

    def time_ms(self, is_per_step: bool) -> float:
        total = sum(row.time_ms for row in self.rows)
        return total / (self.steps or 1) if is_per_step else total


def _recorded_steps(found: Mapping[Stage, Mapping[Node, _Recorded]]) -> int | None:
    """Return how many steps were recorded: of several compiles, the most. None if the tables do not tell.

    A recording can start within a step, so some kernels have one launch more. But if the graphs of one compile ran
    different numbers of times, they are branches or loops, and launches are not steps.
    """
    by_compile: dict[object, set[int]] = {}
    for stage, kernels in found.items():
        counts = [each.steps for each in kernels.values()]
        if None in counts:
            return None
        by_compile.setdefault(stage.unit, set()).add(min(filter(None, counts)))
    if any(len(counts) > 1 for counts in by_compile.values()):
        return None
    return max((min(counts) for counts in by_compile.values()), default=None)


def kernel_times(selection: StageSelection, notify: Notify, profile: str) -> KernelTimes:
    """Return the time of each kernel. The kernels of a rank, compile or graph that is not chosen are left out."""
    rows = read_profile(profile, selection.choice.ranks, notify)
    chosen = set(selection.all_stages())
    kernels = _read_kernels(selection.with_choice(Choice(ranks=selection.choice.ranks)))
    found: dict[Stage, dict[Node, _Recorded]] = {}
    lost: dict[tuple[int, str], _Recorded] = {}
    ambiguous = []
    for (rank, name), own in _group_rows(rows, sorted(kernels), selection.choice, notify).items():
        fits = _find_nodes(name, kernels.get(rank, {}))
        chosen_fits = [(stage, node) for stage, node in fits if stage in chosen]
        if len(chosen_fits or fits) == 1:  # A graph that is not chosen can still show that there is a loop.
            stage, node = (chosen_fits or fits)[0]
            found.setdefault(stage, {}).setdefault(node, _Recorded()).rows += own
        elif chosen_fits or not fits:
            lost[rank, name] = _Recorded(own)
            if chosen_fits:
                ambiguous.append(name)
    units = {stage.unit for stage in chosen}
    steps = _recorded_steps({stage: each for stage, each in found.items() if stage.unit in units})
    times = KernelTimes({}, {}, steps, list(dict.fromkeys(row.file for row in rows)))
    for stage in (stage for stage in found if stage in chosen):
        times.found[stage] = {node: each.time_ms(steps is not None) for node, each in found[stage].items()}
    for (_, name), each in lost.items():
        times.not_found[name] = times.not_found.get(name, 0) + each.time_ms(is_per_step=False) / (steps or 1)
    count = sum(len(found) for found in times.found.values())
    notify(Note("note", f"found {plural(count, 'kernel')} of the profile in the dump"))
    if steps is None and _has_several_recordings(rows):
        notify(
            Note("warning", f"{profile} holds several recordings, and their times are added; name one to see it alone")
        )
    if times.not_found:
        names = f"{plural(len(times.not_found), 'name')} of the profile ({sum(times.not_found.values()):.2f} ms)"
        text = f"no single node fits {names}: {listing(list(times.not_found), 2)}"
        if ambiguous:
            text += f"; {len(ambiguous)} fit several, so choose one compile or graph"
        else:
            text += "; the dump and the profile must come from the same run"
        notify(Note("warning", text))
    return times


def _has_several_recordings(rows: Sequence[ProfileRow]) -> bool:
    same_kernel = group_by(rows, lambda row: (row.rank, row.name)).values()
    return any(len({os.path.dirname(row.file) for row in own}) > 1 for own in same_kernel)


def _final_stages(selection: StageSelection) -> list[Stage]:
    finals = [stage for files in compiles_of(selection.all_stages()) for stage in files.final_graphs()]
    if not finals:
        raise IrqueryError(f"a profile needs the final back-end graphs, and the dump has no {listing(FINAL_STAGES)}")
    return finals


def _read_kernels(selection: StageSelection) -> dict[int, _Kernels]:
    kernels: dict[int, dict[str, list[tuple[Stage, Node]]]] = {}
    executor = Executor(selection, ignore)
    for stage, module in executor.stream(_final_stages(selection), FileQuery()):
        of_rank = kernels.setdefault(stage.rank, {})
        for node in module.nodes:
            if node.full_name:
                of_rank.setdefault(last_segment(node.full_name), []).append((stage, node))
    try:
        executor.close(None)
    except IncompleteError as error:  # The missing kernels would look as if the profile were of another run.
        raise IrqueryError(error.message, error.file, error.line) from None
    return dict(kernels)


def _group_rows(
    rows: Sequence[ProfileRow], ranks: list[int], choice: Choice, notify: Notify
) -> dict[tuple[int, str], list[ProfileRow]]:
    """Return the rows of each rank and name. `ranks` are those of the dump."""
    groups: dict[tuple[int, str], list[ProfileRow]] = {}
    for row in rows:
        if row.rank is None and len(ranks) > 1:
            raise IrqueryError(f"the profile does not tell its rank; choose one of the ranks {listing(ranks)}")
        rank = ranks[0] if row.rank is None else row.rank
        if is_chosen(rank, choice.ranks):
            groups.setdefault((rank, row.name), []).append(row)
    profiled = sorted({rank for rank, _ in groups})
    if not profiled:
        raise IrqueryError(f"the profile has no rank {listing(choice.ranks)}")
    if profiled != ranks:
        text = f"the ranks of the profile are {listing(profiled)}, and those of the dump are {listing(ranks)}"
        notify(Note("warning", text))
    return groups


def _find_nodes(text: str, kernels: _Kernels) -> list[tuple[Stage, Node]]:
    # A scope may hold characters at which `find_full_names` stops, so try the whole text first.
    name = text.rpartition("::")[2]
    for candidate in (name, name.rpartition("/")[0]):
        if fits := [each for each in kernels.get(last_segment(candidate), ()) if each[1].full_name == candidate]:
            return fits
    for name in find_full_names(text)[-1:]:
        if "/" in name and is_complete(name):
            return [each for each in kernels.get(last_segment(name), ()) if each[1].full_name == name]
        pattern = name_pattern(name)
        named = [each for last, group in kernels.items() if name.endswith(last) for each in group]
        return [each for each in named if pattern.search(each[1].full_name or "")]
    return []


NOT_FOUND = "(not in the dump)"
"""The key of the row for the times that fit no node."""

_BY_ORIGIN = ("scope", "forward", "backward")
"""The back end gives an expanded kernel a scope of its own, such as `Expand/_SumExt`, so these test its origin."""


def selected_kernels(
    notify: Notify, times: KernelTimes, selectors: Mapping[str, Any], has_origins: bool
) -> Iterator[tuple[Stage, Node, Node, float]]:
    """Yield each selected kernel with its file, the node that tells its scope, and its time."""
    of_kernel = Selector({name: value for name, value in selectors.items() if name not in _BY_ORIGIN})
    of_origin = Selector({name: value for name, value in selectors.items() if name in _BY_ORIGIN})
    for stage, found in times.found.items():
        result = FileResult()
        for kernel in _select(of_kernel, list(found), result):
            origin = (kernel.origin if has_origins else None) or kernel
            if _select(of_origin, [origin], result):
                yield stage, kernel, origin, found[kernel]
        if result.damage:
            raise as_error(result.damage[0], stage.file)
        for remark in dict.fromkeys(result.remarks):
            notify(remark)


def time_not_found(choice: Choice, notify: Notify, times: KernelTimes, selectors: Mapping[str, Any]) -> float | None:
    """Return the time for the row `NOT_FOUND`, if there is one. No selector can test a name without a node."""
    if not times.not_found:
        return None
    time = sum(times.not_found.values())
    if Selector(selectors).filters or choice.compiles or choice.graph_id is not None:
        notify(LeftOut(f"the {time:.2f} ms that fit no node are left out of this selection"))
        return None
    return time


def _select(selector: Selector, nodes: list[Node], result: FileResult) -> list[Node]:
    """The nodes are all of one module."""
    return selector.select(nodes[0].graph.module, nodes, result)
