"""The peak memory of each compile and rank, or why the dump cannot tell it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from irquery.engine.executor import Executor, Results
from irquery.engine.file_query import FileQuery
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.files.stage_names import LAUNCHED_STAGES
from irquery.files.stage_selection import StageSelection
from irquery.gaps import LeftOut, Notify, Remark
from irquery.model.graph import Module, Node
from irquery.model.locations import short_path
from irquery.model.operators import is_kernel
from irquery.model.stage import Stage, group_by
from irquery.origins.phases import has_gradients
from irquery.queries.cost.row_keys import RowKeys
from irquery.queries.cost.step_memory import Held, PeakMemory, measure
from irquery.queries.job_ranks import job_ranks
from irquery.queries.launch.graphs import NEEDS_BACK_END, NodeLink, Step, launched_steps, order_files, reader_for_links
from irquery.selectors.group_keys import cost_frame, file_key_names


class _Graph(NamedTuple):
    """What one back-end graph tells. `kernel` is the position of the node at the peak."""

    peak: PeakMemory
    kernel: int | None = None
    cpu_kernel: str | None = None
    """A kernel that runs on the CPU, with its line."""


class _FilePeak(FileQuery):
    needs = ("types",)

    def __init__(self, keys: RowKeys, files: Mapping[str, Sequence[str]], has_step: bool) -> None:
        """`files` has the tables with the launch order of each graph that is a whole step."""
        self.keys = keys
        self.has_step = has_step
        self.order_files = files

    def run(self, module: Module, result: FileResult) -> _Graph:
        if result.damage:
            return _Graph(PeakMemory(reason=f"{module.file} could not be read whole"))
        is_training = has_gradients(module)
        if module.file not in self.order_files:
            return _Graph(PeakMemory(is_training=is_training), cpu_kernel=_cpu_kernel(module))
        peak, kernel = measure(module, self.keys, self.order_files[module.file], result.remarks)
        peak = replace(peak, is_training=is_training, _step=peak._step if self.has_step else None)
        return _Graph(peak, module.nodes.index(kernel) if kernel else None)


def _cpu_kernel(module: Module) -> str | None:
    for node in module.nodes:
        if is_kernel(node.op) and node.attr("primitive_target") == "CPU":
            frame = cost_frame(node)
            return (node.full_name or node.op) + (f" at {short_path(str(frame))}" if frame else "")
    return None


def memory_at(selection: StageSelection, notify: Notify, stage: Stage, kernel: Node) -> PeakMemory:
    """Return what is alive while one kernel of a stage runs, by line."""
    reason = _why_no_figure(Step(stage, [stage] if stage.name in LAUNCHED_STAGES else []), selection)
    if reason:
        return PeakMemory(reason=reason)
    remarks: list[Remark] = []
    peak, _ = measure(kernel.graph.module, RowKeys(None, None), order_files(selection, stage), remarks, kernel)
    for remark in remarks:
        notify(remark)
    return replace(peak, run=stage.run, rank=stage.rank, compile=stage.compile)


def _why_no_figure(step: Step, selection: StageSelection) -> str | None:
    files = selection.catalog.compile_of(step.stage.file)
    graphs = max(len(step.graphs), len(files.final_graphs()) if files and step.graphs else 0)
    if graphs > 1:
        return (
            f"the step is cut into {graphs} graphs, as by a loop, a CPU kernel or a gradient in PyNative mode, "
            "and the dump does not show what stays in memory between them"
        )
    return None if graphs else NEEDS_BACK_END


def peak_query(selection: StageSelection, steps: Sequence[Step], keys: RowKeys, has_steps: bool = False) -> FileQuery:
    """With `has_steps`, each peak keeps its `StepMemory`."""
    whole = [step.graphs[0] for step in steps if _why_no_figure(step, selection) is None]
    return _FilePeak(keys, {stage.file: order_files(selection, stage) for stage in whole}, has_steps)


def peak_memory(
    selection: StageSelection,
    notify: Notify,
    by: str | Sequence[str] | None,
    depth: int | None,
    known: Results | None = None,
) -> list[PeakMemory]:
    """Return the peak of each compile and rank.

    `known` has results of `peak_query` with `has_steps`. A file that it lacks is then measured in the same way.
    """
    keys = RowKeys(by, depth)
    if of_files := [name for name in keys.grouping.names if name in file_key_names()]:
        raise IrqueryError(f"a peak is of one file, so it cannot be split by {of_files[0]}")
    steps = launched_steps(selection, notify, "the peak")
    reasons = [_why_no_figure(step, selection) for step in steps]
    stages = [stage for step in steps for stage in step.graphs]
    executor = Executor(selection, notify)
    query = peak_query(selection, steps, keys, has_steps=known is not None)
    read = reader_for_links(selection, stages)
    if len(stages) == 1 and not known:  # Measure the module that the link will give, so that it is traced only once.
        read = cache(read)
        with suppress(IrqueryError):  # The executor reports it.
            read(stages[0].file)
        found = dict(executor.stream(stages, query))
    else:
        found = executor.values(stages, query, known)
    job = job_ranks(selection)
    if job.gap and not selection.choice.ranks:
        notify(LeftOut(f"{job.gap}; another rank may have a higher peak. --rank N asks about one rank alone"))
    peaks = []
    for step, reason in zip(steps, reasons, strict=True):
        stage = step.graphs[0] if step.graphs else step.stage
        graphs: list[_Graph] = [found[each] for each in step.graphs if each in found]
        if reason or not graphs:
            if cpu_kernel := next(filter(None, (each.cpu_kernel for each in graphs)), None):
                reason = f"{reason}; here {cpu_kernel} runs on the CPU"
            is_training = any(each.peak.is_training for each in graphs)
            peak = PeakMemory(reason=reason or f"{stage.file} could not be read", is_training=is_training)
        else:
            peak, position, _ = graphs[0]
            peak = replace(peak, _link=None if position is None else NodeLink(read, stage.file, position))
        peaks.append(replace(peak, run=stage.run, rank=stage.rank, compile=stage.compile, job_size=job.size))
    return executor.close(peaks)


def main_peaks(peaks: Sequence[PeakMemory]) -> list[PeakMemory]:
    """Return those of the training steps, if there are any. A job also compiles initialisers and helpers."""
    return [peak for peak in peaks if peak.is_training] or list(peaks)


def highest_peak(peaks: Sequence[PeakMemory]) -> PeakMemory:
    return max(main_peaks(peaks), key=lambda peak: peak.peak_bytes or 0)


def compared_peaks(ours: Sequence[PeakMemory], theirs: Sequence[PeakMemory]) -> list[PeakMemory]:
    """Give each training step the `other` of its rank. If the jobs have other ranks, it is the highest of all."""
    by_rank = group_by(theirs, lambda peak: peak.rank)
    has_same_ranks = by_rank.keys() == {peak.rank for peak in ours}
    return [
        replace(peak, other=highest_peak(by_rank[peak.rank] if has_same_ranks else theirs)) for peak in main_peaks(ours)
    ]


def changed_rows(peak: PeakMemory, other: PeakMemory) -> list[tuple[Held, Held]]:
    """Return the rows of two peaks side by side, the largest change first."""
    first, second = ({row.key: row for row in each.rows} for each in (peak, other))
    pairs = [(first.get(key, Held(key, 0)), second.get(key, Held(key, 0))) for key in first | second]
    return sorted(pairs, key=lambda pair: -abs(pair[0].bytes - pair[1].bytes))
