"""The memory of one back-end graph over its step: the most that it takes at one time, and what holds it then."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from irquery.diagnostics import plural
from irquery.gaps import Remark, Unsure
from irquery.model.graph import Graph, Module, Node
from irquery.model.operators import CONTROL_OPS, INLINED_BRANCH_OPS
from irquery.model.weights import optimizer_state
from irquery.origins.flow import is_fused_call
from irquery.origins.phases import FORWARD, phase_of
from irquery.queries.cost.blocks import Allocation, Block, UnknownSize
from irquery.queries.cost.row_keys import RowKeys
from irquery.queries.launch.branches import InlinedIf, inlined_ifs
from irquery.queries.launch.graphs import NodeLink
from irquery.queries.launch.order import LaunchOrder, launch_order
from irquery.selectors.group_keys import Key

_NEGLIGIBLE = 0.005
"""A range below this share of the peak is within the error of the rules."""
KINDS = ("weights", "optimizer", "inputs", "constants", "forward", "backward")


class Held(NamedTuple):
    """The results that have one `key` and are alive at the peak. `text` is the source text of a line."""

    key: Key
    bytes: int
    text: str | None = None
    is_line_unsure: bool = False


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
    Where the dump leaves a range open, it goes from `peak_bytes_low` to `peak_bytes`. `assumes` says what they rest on.
    Unless `is_on_ascend`, they are the size of the tensors that are alive at once, and not an allocator's.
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
    peak_bytes_low: int | None = None
    assumes: Sequence[str] = ()
    is_training: bool = False
    is_on_ascend: bool = True
    other: PeakMemory | None = field(default=None, repr=False)
    """The peak of the dump that it is compared with."""
    _link: NodeLink | None = field(default=None, repr=False, compare=False)
    _step: StepMemory | None = field(default=None, repr=False, compare=False)

    @property
    def _unit(self) -> tuple[str, int, int]:
        """The `Stage.unit` of its compile."""
        return self.run, self.rank, self.compile

    @property
    def node(self) -> Node | None:
        """The kernel that runs at the peak. Its file is read when you ask."""
        return self._link.node() if self._link else None


class _Run(NamedTuple):
    """The kernels of one way through the branches, and their memory."""

    kernels: list[Node]
    blocks: list[Block]
    timeline: list[int]


def _highest_run(graph: Graph, ifs: Sequence[InlinedIf], kernels: Sequence[Node], at: Node | None) -> _Run:
    """Take the branch with the higher peak, for one `if` after the other. One that holds `at` is taken in any case."""

    def run(numbers: Sequence[int]) -> _Run:
        taken = list(zip(ifs, numbers, strict=True))
        skipped = {node for each, number in taken for nodes in each.nodes for node in nodes - each.nodes[number]}
        launched = [node for node in kernels if node not in skipped]
        blocks = Allocation(graph, launched, taken).blocks
        return _Run(launched, blocks, _timeline(blocks, len(launched)))

    def height(found: _Run) -> tuple[bool, int]:
        return at in found.kernels, max(found.timeline, default=0)

    numbers = [each.nodes.index(max(each.nodes, key=len)) for each in ifs]
    best = run(numbers)
    for index, each in reversed(list(enumerate(ifs))):
        for number in set(range(len(each.nodes))) - {numbers[index]}:
            other = [*numbers[:index], number, *numbers[index + 1 :]]
            if height(found := run(other)) > height(best):
                best, numbers = found, other
    return best


def measure(
    module: Module, keys: RowKeys, files: Sequence[str], remarks: list[Remark], at: Node | None = None
) -> tuple[PeakMemory, Node | None]:
    """Return what is alive while a kernel runs, and that kernel. By default it is the one at the peak."""
    graph = module.entry
    if graph is None:
        return PeakMemory(reason="the file has no graph"), None
    ifs = inlined_ifs(graph)
    if reason := _why_not_one_pass(graph, ifs):
        return PeakMemory(reason=reason), None
    order = launch_order(module, files, remarks.append)
    try:
        kernels, blocks, timeline = _highest_run(graph, ifs, order.kernels, at)
    except UnknownSize as unknown:
        value = unknown.value
        name = value.full_name or value.op if isinstance(value, Node) else value.name
        return PeakMemory(reason=f"{name} has a dynamic or unknown shape, {value.type}"), None
    if not kernels or (at and at not in kernels):
        return PeakMemory(reason=f"the graph has no {'such kernel' if at else 'kernel'}"), None
    is_on_ascend = any(kernel.has_attr("stream_id") for kernel in kernels)
    if is_on_ascend and order.is_unsure:
        remarks.append(Unsure("it ran with MindSpore's executor for few cores, whose order may give another peak"))
    positions = {node: position for position, node in enumerate(module.nodes)}
    lifetimes = _lifetimes(module, blocks, positions)
    place = kernels.index(at) if at else timeline.index(max(timeline))
    alive = [each for each in lifetimes if each.first <= place <= each.last]
    results = [(module.nodes[each.node], each.bytes) for each in alive if each.node is not None]
    remarks += keys.grouping.remarks(module, [node for node, _ in results])
    remarks += keys.remarks_on_default(module)
    shared = [block.size for block in blocks if block.may_be_shared and block.first is not None]
    if sum(shared) < _NEGLIGIBLE * timeline[place]:
        shared = []
    return PeakMemory(
        peak_bytes=timeline[place],
        peak_bytes_low=timeline[place] - sum(shared),
        kinds={kind: sum(each.bytes for each in alive if each.kind == kind) for kind in KINDS},
        rows=_rows(results, keys),
        timeline=timeline,
        order_file=order.file,
        assumes=list(_assumptions(graph, order, is_on_ascend, len(shared))),
        is_on_ascend=is_on_ascend,
        _step=StepMemory([positions[kernel] for kernel in kernels], lifetimes),
    ), kernels[place]


def _assumptions(graph: Graph, order: LaunchOrder, is_on_ascend: bool, shared_constants: int) -> Iterator[str]:
    if shared_constants:
        constants = plural(shared_constants, "big constant")
        yield f"{constants} with no printed data may repeat others, as a mask does; at the low end, all do"
    if any(node.op in INLINED_BRANCH_OPS for node in graph.nodes):
        yield "each `if` takes the branch with the higher peak"
    if order.file is None:
        yield "kernels are launched in MindSpore's default order (exec_order bfs)"
    if is_on_ascend:
        yield "fragmentation and the workspaces of kernels come on top"
    else:
        yield "a tensor is freed after its last reader; this device's own allocator may hold more"


def _rows(results: Sequence[tuple[Node, int]], keys: RowKeys) -> list[Held]:
    sizes: Counter[Key] = Counter()
    texts: dict[Key, str | None] = {}
    unsure = set()
    for node, size in results:
        values, text = keys.place(node)
        key = values[0] if keys.grouping.is_single else values
        sizes[key] += size
        texts[key] = text
        if keys.is_line_unsure(node):
            unsure.add(key)
    return [Held(key, size, texts[key], key in unsure) for key, size in sizes.most_common()]


def _why_not_one_pass(graph: Graph, ifs: Sequence[InlinedIf]) -> str | None:
    if sum(node.op in INLINED_BRANCH_OPS for node in graph.nodes) != 2 * len(ifs):
        return "the step has a branch whose start and end do not fit each other"
    for node in graph.nodes:
        if node.op in CONTROL_OPS and not is_fused_call(node):
            return f"the step has a loop or a call ({node.op}), so its kernels depend on the data"
    for each in graph.parameters:
        if not each.is_weight and ("/" in each.name or each.name.lstrip("_").isdecimal()):
            return f"the step is cut into several graphs, and this one reads the result {each.name} of another"
    return None


def _timeline(blocks: Sequence[Block], kernels: int) -> list[int]:
    changes = [0] * (kernels + 1)
    for each in blocks:
        if each.first is not None:
            changes[each.first] += each.size
            changes[each.last + 1] -= each.size
    return list(accumulate(changes[:-1]))


def _lifetimes(module: Module, blocks: Sequence[Block], positions: Mapping[Node, int]) -> list[Lifetime]:
    state = optimizer_state(module.parameters)
    lifetimes = []
    for block in blocks:
        owner, position = block.owner, None
        if owner is None:
            kind = "constants"
        elif isinstance(owner, Node):
            kind, position = "forward" if phase_of(owner) == FORWARD else "backward", positions[owner]
        elif owner.is_weight:
            kind = "optimizer" if owner in state else "weights"
        else:
            kind = "inputs"
        if block.first is not None:
            lifetimes.append(Lifetime(block.first, block.last, block.size, kind, position))
    return lifetimes
