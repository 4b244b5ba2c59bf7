"""The most memory that the tensors of a step take at one time, and what holds it then."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from irquery.diagnostics import plural
from irquery.engine.executor import Executor
from irquery.engine.file_query import FileQuery
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.files.stage_names import LAUNCHED_STAGES
from irquery.files.stage_selection import StageSelection
from irquery.gaps import LeftOut, Note, Notify, Remark, Unsure
from irquery.model.graph import Graph, Module, Node
from irquery.model.operators import CONTROL_OPS, INLINED_BRANCH_OPS
from irquery.model.stage import Stage
from irquery.model.weights import optimizer_state
from irquery.origins.flow import is_fused_call
from irquery.queries.cost.blocks import Allocation, Block, UnknownSize
from irquery.queries.cost.memory import after_forward_pass
from irquery.queries.cost.row_keys import RowKeys
from irquery.queries.job_ranks import job_ranks
from irquery.queries.launch.graphs import NEEDS_BACK_END, NodeLink, Step, launched_steps, order_files, reader_for_links
from irquery.queries.launch.order import has_other_executor, launch_order
from irquery.selectors.group_keys import Key, file_key_names

KINDS = ("weights", "optimizer", "inputs", "constants", "forward", "backward")


class Held(NamedTuple):
    """The results that have one `key` and are alive at the peak. `text` is the source text of a line."""

    key: Key
    bytes: int
    text: str | None = None


class Lifetime(NamedTuple):
    """A block of memory, from the launch of its first kernel to that of its last. `node` made it."""

    first: int
    last: int
    bytes: int
    kind: str
    node: int | None


class StepMemory(NamedTuple):
    """What is needed to tell what is alive at any kernel. A node is given by its position in the file."""

    kernels: list[int]
    lifetimes: list[Lifetime]


@dataclass(frozen=True, slots=True)
class PeakMemory:
    """The peak of one compile on one rank. If the dump cannot tell, `peak_bytes` is None and `reason` says why.

    `timeline` has the bytes in use at each kernel, in launch order. `order_file` is None if that order was worked out.
    `job_size` is the least number of ranks that the job has. Another rank may have a higher peak.
    """

    run: str = ""
    rank: int = 0
    compile: int = 0
    peak_bytes: int | None = None
    kinds: Mapping[str, int] = field(default_factory=dict)
    rows: Sequence[Held] = ()
    timeline: Sequence[int] = field(default=(), repr=False)
    order_file: str | None = None
    reason: str | None = None
    job_size: int = 1
    _link: NodeLink | None = field(default=None, repr=False, compare=False)
    _step: StepMemory | None = field(default=None, repr=False, compare=False)

    @property
    def node(self) -> Node | None:
        """The kernel that runs at the peak. Its file is read when you ask."""
        return self._link.node() if self._link else None


class _FilePeak(FileQuery):
    """Gives a `PeakMemory`, and the position of its kernel among the file's nodes."""

    needs = ("types",)

    def __init__(self, keys: RowKeys, files: Mapping[str, Sequence[str]], has_step: bool) -> None:
        self.keys = keys
        self.has_step = has_step
        self.order_files = files

    def run(self, module: Module, result: FileResult) -> tuple[PeakMemory, int | None]:
        if result.damage:
            return PeakMemory(reason=f"{module.file} could not be read whole"), None
        peak, kernel = _measure(module, self.keys, self.order_files[module.file], result.remarks)
        if not self.has_step:
            peak = replace(peak, _step=None)
        return peak, module.nodes.index(kernel) if kernel else None


def _measure(
    module: Module, keys: RowKeys, files: Sequence[str], remarks: list[Remark], at: Node | None = None
) -> tuple[PeakMemory, Node | None]:
    """Return what is alive while a kernel runs, and that kernel. By default it is the one at the peak."""
    graph = module.entry
    if graph is None:
        return PeakMemory(reason="the file has no graph"), None
    if reason := _why_not_one_pass(graph):
        return PeakMemory(reason=reason), None
    order = launch_order(module, files, remarks.append)
    if not order.kernels or (at and at not in order.kernels):
        return PeakMemory(reason=f"the graph has no {'such kernel' if at else 'kernel'}"), None
    try:
        blocks = Allocation(graph, order.kernels).blocks
    except UnknownSize as unknown:
        value = unknown.value
        name = value.full_name or value.op if isinstance(value, Node) else value.name
        return PeakMemory(reason=f"{name} has a dynamic or unknown shape, {value.type}"), None
    if not any(kernel.has_attr("stream_id") for kernel in order.kernels):
        remarks.append(Note("warning", "the rules for memory are Ascend's, but this is another device"))
    positions = {node: position for position, node in enumerate(module.nodes)}
    lifetimes = _lifetimes(module, blocks, positions)
    timeline = _timeline(lifetimes, len(order.kernels))
    place = order.kernels.index(at) if at else timeline.index(max(timeline))
    alive = [each for each in lifetimes if each.first <= place <= each.last]
    kinds = {kind: sum(each.bytes for each in alive if each.kind == kind) for kind in KINDS}
    results = [(module.nodes[each.node], each.bytes) for each in alive if each.node is not None]
    remarks += keys.grouping.remarks(module, [node for node, _ in results])
    remarks += keys.remarks_on_default(module)
    step = StepMemory([positions[kernel] for kernel in order.kernels], lifetimes)
    peak = PeakMemory(peak_bytes=timeline[place], kinds=kinds, rows=_rows(results, keys), timeline=timeline, _step=step)
    return replace(peak, order_file=order.file), order.kernels[place]


def memory_at(selection: StageSelection, notify: Notify, stage: Stage, kernel: Node) -> PeakMemory:
    """Return what is alive while one kernel of a stage runs, by line."""
    reason = _why_no_figure(Step(stage, [stage] if stage.name in LAUNCHED_STAGES else []), selection)
    if reason:
        return PeakMemory(reason=reason)
    remarks: list[Remark] = []
    peak, _ = _measure(kernel.graph.module, RowKeys(None, None), order_files(selection, stage), remarks, kernel)
    for remark in remarks:
        notify(remark)
    return replace(peak, run=stage.run, rank=stage.rank, compile=stage.compile)


def _rows(results: Sequence[tuple[Node, int]], keys: RowKeys) -> list[Held]:
    sizes: Counter[Key] = Counter()
    texts: dict[Key, str | None] = {}
    for node, size in results:
        values, text = keys.place(node)
        key = values[0] if keys.grouping.is_single else values
        sizes[key] += size
        texts[key] = text
    return [Held(key, size, texts[key]) for key, size in sizes.most_common()]


def _why_not_one_pass(graph: Graph) -> str | None:
    for node in graph.nodes:
        if node.op in CONTROL_OPS | INLINED_BRANCH_OPS and not is_fused_call(node):
            return f"the step has a branch, a loop or a call ({node.op}), so its kernels depend on the data"
    for each in graph.parameters:
        if not each.is_weight and ("/" in each.name or each.name.lstrip("_").isdecimal()):
            return f"the step is cut into several graphs, and this one reads the result {each.name} of another"
    return None


def _timeline(lifetimes: Sequence[Lifetime], kernels: int) -> list[int]:
    changes = [0] * (kernels + 1)
    for each in lifetimes:
        changes[each.first] += each.bytes
        changes[each.last + 1] -= each.bytes
    return list(accumulate(changes[:-1]))


def _lifetimes(module: Module, blocks: Sequence[Block], positions: Mapping[Node, int]) -> list[Lifetime]:
    late, state = after_forward_pass(module), optimizer_state(module.parameters)
    lifetimes = []
    for block in blocks:
        owner, position = block.owner, None
        if owner is None:
            kind = "constants"
        elif isinstance(owner, Node):
            kind, position = "backward" if owner in late else "forward", positions[owner]
        elif owner.is_weight:
            kind = "optimizer" if owner in state else "weights"
        else:
            kind = "inputs"
        if block.first is not None:
            lifetimes.append(Lifetime(block.first, block.last, block.size, kind, position))
    return lifetimes


def _why_no_figure(step: Step, selection: StageSelection) -> str | None:
    files = selection.catalog.compile_of(step.stage.file)
    graphs = max(len(step.graphs), len(files.final_graphs()) if files and step.graphs else 0)
    if graphs > 1:
        return (
            f"the step is cut into {graphs} graphs, as by a branch, a loop, a CPU kernel or a gradient in "
            "PyNative mode, and the dump does not show what stays in memory between them"
        )
    return None if graphs else NEEDS_BACK_END


def peak_memory(
    selection: StageSelection,
    notify: Notify,
    by: str | Sequence[str] | None,
    depth: int | None,
    has_steps: bool = False,
) -> list[PeakMemory]:
    """Return the peak of each compile and rank. With `has_steps`, each keeps its `StepMemory`."""
    keys = RowKeys(by, depth)
    if of_files := [name for name in keys.grouping.names if name in file_key_names()]:
        raise IrqueryError(f"a peak is of one file, so it cannot be split by {of_files[0]}")
    steps = launched_steps(selection, notify, "the peak")
    reasons = [_why_no_figure(step, selection) for step in steps]
    stages = [step.graphs[0] for step, reason in zip(steps, reasons, strict=True) if reason is None]
    executor = Executor(selection, notify)
    orders = {stage.file: order_files(selection, stage) for stage in stages}
    query, read = _FilePeak(keys, orders, has_steps), reader_for_links(selection, stages)
    if len(stages) == 1:  # Measure the module that the link will give, so that its lines are traced only once.
        read = cache(read)
        with suppress(IrqueryError):  # The executor reports it.
            read(stages[0].file)
        found = dict(executor.stream(stages, query))
    else:
        found = executor.values(stages, query)
    job = job_ranks(selection)
    if job.gap and not selection.choice.ranks:
        notify(LeftOut(f"{job.gap}; another rank may have a higher peak. --rank N asks about one rank alone"))
    peaks = []
    for step, reason in zip(steps, reasons, strict=True):
        stage = step.graphs[0] if step.graphs else step.stage
        peak, position = found.get(stage, (PeakMemory(reason=reason or f"{stage.file} could not be read"), None))
        link = None if position is None else NodeLink(read, stage.file, position)
        peak = replace(peak, run=stage.run, rank=stage.rank, compile=stage.compile)
        peaks.append(replace(peak, job_size=job.size, _link=link))
    _note_limits(notify, {stage: found[stage][0] for stage in found if found[stage][0].peak_bytes})
    return executor.close(peaks)


def _note_limits(notify: Notify, peaks: Mapping[Stage, PeakMemory]) -> None:
    worked_out = [stage for stage, peak in peaks.items() if peak.order_file is None]
    if peaks:
        order = ", and assumes the default launch order (exec_order bfs)" if worked_out else ""
        notify(Note("note", f"the peak leaves out fragmentation and the workspaces of kernels{order}"))
    if others := [stage for stage in worked_out if has_other_executor(stage.file, stage.graph_id)]:
        text = (
            f"{plural(len(others), 'step')} ran with MindSpore's executor for few cores, which launches in another "
            "order; the peak is that of the default order, and the real one may differ much"
        )
        notify(Unsure(text))
