"""Read the collectives of one back-end graph as plain values, so that no graph is kept."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from irquery.engine.file_query import FileQuery
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.gaps import Note
from irquery.model.attributes import PEER_ATTRS, stream_of
from irquery.model.graph import Graph, Module, Node
from irquery.model.locations import Frame, Stack, user_frames
from irquery.model.operators import INLINED_BRANCH_OPS, RECEIVE, has_uneven_sizes, is_communication, is_kernel
from irquery.model.types import Type
from irquery.queries.launch.order import launch_order, listed_group_members

Waits = Mapping[str, int]
"""For some streams, the number of a call. A stream runs its calls in order, so the earlier ones are awaited too."""


class Signature(NamedTuple):
    """What the partners of a call must agree on. `types` are those of the tensors that it is given, or receives."""

    op: str
    dtypes: tuple[str | None, ...]
    shapes: tuple[tuple[int, ...] | None, ...]
    reduction: str | None
    root: int | None


class Call(NamedTuple):
    """One collective, Send or Receive. `position` is that of its node among the nodes of `file`."""

    signature: Signature
    group: str | None
    tag: int | None
    peer_in_group: int | None
    peer: int | None
    stream: str
    waits: Waits
    frame: Frame | None
    is_near: bool
    stack: Stack
    """The frames in the user's code, if they are sure."""
    position: int
    file: str = ""


class GraphCalls(NamedTuple):
    """`members` and `sizes` are what the files say of each group."""

    calls: list[Call]
    members: dict[str, tuple[int, ...]]
    sizes: dict[str, int]
    has_branches: bool


class ReadCalls(FileQuery):
    needs = ("types",)

    def __init__(self, order_files: Mapping[str, Sequence[str]]) -> None:
        self.order_files = order_files

    def run(self, module: Module, result: FileResult) -> GraphCalls:
        graph = module.entry
        if graph is None or not any(is_communication(node.op) for node in graph.nodes):
            return GraphCalls([], {}, {}, has_branches=False)
        kernels = launch_order(module, self.order_files[module.file], result.remarks.append).kernels
        waits = _waits(graph, kernels)
        positions = {node: position for position, node in enumerate(module.nodes)}
        calls = [_call(node, each, positions[node]) for node, each in waits.items()]
        try:
            members = listed_group_members(module.file)
        except IrqueryError as error:
            members = {}
            result.remarks.append(Note("warning", str(error)))
        sizes = {}
        for node, call in zip(waits, calls, strict=True):
            if call.group and node.ranks:
                members[call.group] = node.ranks
            if call.group and (size := _number(node, "rank_size")):
                sizes[call.group] = size
        return GraphCalls(calls, members, sizes, any(node.op in INLINED_BRANCH_OPS for node in graph.nodes))


def _number(node: Node, *keys: str) -> int | None:
    """Return the first of these attributes that the primitive has. The node's own `dest_rank` is a pipeline stage."""
    values = map(node.attr_groups.get("primitive", {}).get, keys)
    return next((int(value) for value in values if isinstance(value, int)), None)


def _tensors(types: Sequence[Type | None]) -> list[Type]:
    flat = [each for type_ in types if type_ for each in type_.elements or [type_]]
    return [each for each in flat if each.kind == "Tensor"]


def _signature(node: Node, words: Sequence[str]) -> Signature:
    tensors = _tensors([node.type] if node.op == RECEIVE else node.input_types or ())
    shapes = () if has_uneven_sizes(node.op) else tuple(each.shape for each in tensors)
    reduction = node.attrs.get("op") or (words[0] if words else None)
    root = None if node.op in PEER_ATTRS else _number(node, "root_rank", "dest_rank", "src_rank")
    return Signature(node.op, tuple(each.dtype for each in tensors), shapes, str(reduction or "") or None, root)


def _call(node: Node, waits: Waits, position: int) -> Call:
    # The operators of `mint.distributed` have their reduction and their group as operands.
    words = [each for each in node.inputs if isinstance(each, str)]
    group = node.attrs.get("group") or (words.pop() if words else None)
    frame = node.user_frame
    stack = next(filter(None, node.true_stacks), ()) if frame and not node.is_line_unsure else ()
    return Call(
        _signature(node, words),
        group=str(group) if group else None,
        tag=_number(node, "sr_tag"),
        peer_in_group=_number(node, PEER_ATTRS[node.op][1]) if node.op in PEER_ATTRS else None,
        peer=node.peer,
        stream=stream_of(node.attrs),
        waits=waits,
        frame=frame or node.near_frame,
        is_near=frame is None,
        stack=tuple(user_frames(stack, node.graph.module.user_code)),
        position=position,
    )


def _latest(first: Waits, second: Waits) -> Waits:
    if not first or not second:
        return first or second
    return {stream: max(first.get(stream, -1), second.get(stream, -1)) for stream in {*first, *second}}


def _waits(graph: Graph, kernels: Sequence[Node]) -> dict[Node, Waits]:
    """Return the calls in launch order, each with the calls that must be done before it starts.

    These are the calls that it reads or is ordered after, and those that the computation has waited for so far.
    """
    calls = [node for node in kernels if is_communication(node.op)]
    handed_on: dict[Node, Waits] = {node: {stream_of(node.attrs): number} for number, node in enumerate(calls)}
    awaited: dict[Node, Waits] = defaultdict(dict)
    for node in graph.topological_order():
        for each in node.inputs:
            if isinstance(each, Node) and each in handed_on:
                awaited[node] = _latest(awaited[node], handed_on[each])
        if not is_kernel(node.op):
            handed_on[node] = awaited[node]
    waits: dict[Node, Waits] = {}
    so_far: Waits = {}
    for node in kernels:
        if is_communication(node.op):
            waits[node] = _latest(so_far, awaited[node])
        else:
            so_far = _latest(so_far, awaited[node])
    return waits
