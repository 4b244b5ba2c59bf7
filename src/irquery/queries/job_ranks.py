"""How many ranks a job has. Each machine dumps only its own, so the folders alone do not tell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from irquery.diagnostics import listing, ranks_text
from irquery.engine.executor import run_on_stages
from irquery.engine.file_query import FileQuery, Reads
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.files.compile_files import compiles_of
from irquery.files.stage_choice import folder_errors
from irquery.files.stage_selection import StageSelection
from irquery.model.graph import Module
from irquery.model.operators import is_communication
from irquery.model.stage import FRONT_END, Stage, group_by
from irquery.parser import shortcuts


class JobRanks(NamedTuple):
    """`size` is the least number of ranks that the job can have."""

    dumped: list[int]
    size: int

    @property
    def gap(self) -> str | None:
        """Say which ranks there are, if the job has more."""
        if len(self.dumped) == self.size:
            return None
        return f"the job has at least {self.size} ranks, and the dump has only {ranks_text(self.dumped)}"


class _LeastJobSize(FileQuery):
    reads = Reads.OWN_FILE
    requires_complete_file = False

    def run(self, module: Module, result: FileResult) -> int:
        sizes = [0]
        for node in shortcuts.one_node_for_each_group(module):
            if is_communication(node.op):
                sizes += [rank + 1 for rank in (*(node.ranks or ()), node.peer or 0)]
                if isinstance(group_size := node.attr("rank_size"), int):
                    sizes.append(int(group_size))
        return max(sizes)


def job_ranks(selection: StageSelection) -> JobRanks:
    """Read the last form of each compile, whatever is chosen. The query itself reports a file that is damaged."""
    stages = selection.catalog.named + selection.catalog.found
    last_forms: list[Stage] = []
    for files in compiles_of(stages):
        last_forms += [files.validate] if files.validate else files.final_graphs() or files.stages[-1:]
    sizes = [result.value or 0 for result in run_on_stages(selection, last_forms, _LeastJobSize()).values()]
    dumped = sorted({stage.rank for stage in stages})
    return JobRanks(dumped, max(dumped[-1] + 1, *sizes))


def split(selection: StageSelection, keys: Sequence[str]) -> dict[tuple[int, ...], StageSelection]:
    """Like `StageSelection.split`, but "each rank" means each of the job, unless the ranks are chosen."""
    if "rank" in keys:
        _require_each_rank_once(selection)
    return selection.split(keys)


def _require_each_rank_once(selection: StageSelection) -> None:
    if errors := folder_errors(selection.catalog, selection.choice):
        raise errors[0]
    front_end = [stage for stage in selection.all_stages() if stage.lane == FRONT_END]
    for rank, stages in group_by(front_end, lambda stage: stage.rank).items():
        runs = list(dict.fromkeys(stage.run or "." for stage in stages))
        if len(runs) > 1:
            advice = "name one job, and call the folder of each rank rank_N"
            raise IrqueryError(f"cannot test each rank: {listing(runs, 4)} are all rank {rank}; {advice}")
    if selection.choice.ranks:
        return
    job = job_ranks(selection)
    if gap := job.gap or next((remark.text for remark in selection.catalog.missing_ranks), None):
        advice = f'to test those that are there, add --rank N for each, or write rank=[{listing(job.dumped)}, "each"]'
        raise IrqueryError(f"cannot test each rank: {gap}; {advice}")
