"""Read the calls of one back-end graph as plain values, so that no graph is kept."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from irquery.engine.file_query import FileQuery
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.gaps import Note
from irquery.model.communication import members_of, setting
from irquery.model.graph import RECOMPUTED_MARK, Module, Node, Parameter, is_monad, post_order
from irquery.model.locations import Frame, Stack, user_frames
from irquery.model.operators import ORDER_OPS, TRANSPARENT_OPS, is_collective
from irquery.queries.collectives.exchanges import Exchange, communicates, read_exchange
from irquery.queries.launch.branches import InlinedIf, inlined_ifs
from irquery.queries.launch.order import launch_order, listed_group_members
from irquery.queries.launch.streams import COMPUTE_STREAM, launches


class Origin(NamedTuple):
    """Where a call comes from. With `is_near`, `frame` is that of the node that it serves."""

    frame: Frame | None
    is_near: bool
    layer: str | None
    weight: str | None
    cause: str | None
    is_recomputed: bool


class Call(NamedTuple):
    """One kernel that communicates. `position` is that of its node among the nodes of `file`."""

    exchange: Exchange
    waits: tuple[int, ...]
    """The numbers of the rank's calls that must end before this one starts. What they wait for is not repeated."""
    branches: tuple[int, ...]
    """For each `if` around it, the number of its branch."""
    origin: Origin
    stack: Stack
    """The frames in the user's code, if they are sure."""
    position: int
    file: str = ""


class Statement(NamedTuple):
    """What a file says of a group. MindSpore can print wrong members for a call that the model wrote."""

    group: str
    members: tuple[int, ...] | None = None
    size: int | None = None
    is_sure: bool = True


class GraphCalls(NamedTuple):
    """`gaps` say why agreeing calls would prove nothing."""

    calls: Sequence[Call] = ()
    statements: Sequence[Statement] = ()
    gaps: Sequence[str] = ()


class ReadCalls(FileQuery):
    needs = ("types",)

    def __init__(self, order_files: Mapping[str, Sequence[str]]) -> None:
        self.order_files = order_files

    def run(self, module: Module, result: FileResult) -> GraphCalls:
        graph = module.entry
        positions = {node: position for position, node in enumerate(module.nodes) if communicates(node)}
        if graph is None or not positions:
            return GraphCalls()
        order = launch_order(module, self.order_files[module.file], result.remarks.append)
        waits = dict(_waits(order.kernels, positions))
        if lost := next((node for node in positions if node not in waits), None):
            raise IrqueryError(f"{lost.full_name or lost.op} has no place in the launch order", module.file)
        ifs = inlined_ifs(graph)
        calls = []
        for node, awaited in waits.items():
            branches = tuple(number for each in ifs for number, nodes in enumerate(each.nodes) if node in nodes)
            calls.append(Call(read_exchange(node), awaited, branches, _origin(node), _stack(node), positions[node]))
        statements = [_statement(node, call.exchange) for node, call in zip(waits, calls, strict=True)]
        try:
            listed = listed_group_members(module.file) if order.file else {}
            statements += [Statement(group, members, len(members)) for group, members in listed.items()]
        except IrqueryError as error:
            result.remarks.append(Note("warning", str(error)))
        return GraphCalls(calls, list(set(statements)), list(_free_branches(ifs, waits)))


def _waits(kernels: Sequence[Node], calls: Mapping[Node, int]) -> Iterator[tuple[Node, tuple[int, ...]]]:
    """Yield the calls in launch order, each with the last call that it waits for on each stream."""
    places: dict[str, list[int]] = {}
    numbers: dict[int, int] = {}
    for place, (node, launch) in enumerate(zip(kernels, launches(kernels), strict=True)):
        if node in calls:
            awaited = []
            for stream, own in places.items():
                is_in_the_way = stream in (launch.stream, COMPUTE_STREAM)
                if count := len(own) if is_in_the_way else bisect_right(own, launch.waits.get(stream, -1)):
                    awaited.append(numbers[own[count - 1]])
            yield node, tuple(awaited)
            numbers[place] = len(numbers)
            places.setdefault(launch.stream, []).append(place)


def _origin(node: Node) -> Origin:
    frame = node.user_frame
    is_recomputed = node.has_attr(RECOMPUTED_MARK)
    return Origin(frame or node.near_frame, frame is None, node.layer, node.weight_name, node.cause, is_recomputed)


def _stack(node: Node) -> Stack:
    stack = next(filter(None, node.true_stacks), ()) if node.user_frame and not node.is_line_unsure else ()
    return tuple(user_frames(stack, node.graph.module.user_code))


def _statement(node: Node, exchange: Exchange) -> Statement:
    printed_size = setting(node, "rank_size", "world_size")
    size = int(printed_size) if isinstance(printed_size, int) else len(exchange.expects or ()) or None
    members = members_of(node)
    is_inserted = node.instance_name is not None and node.cause != "written"
    return Statement(exchange.group or "", members, size, is_inserted)


def _free_branches(ifs: Sequence[InlinedIf], calls: Mapping[Node, object]) -> Iterator[str]:
    """Name each `if` that has a call, and whose condition reads this rank's own input with no collective between."""

    def own_inputs(node: Node) -> list[Node]:
        return [] if is_collective(node.op) else [each for each in _data_inputs(node) if isinstance(each, Node)]

    for each in ifs:
        call = next((node for node in calls if any(node in nodes for nodes in each.nodes)), None)
        condition = each.switch.inputs[0] if each.switch.inputs else None
        if call is None:
            continue
        nodes = post_order([condition], own_inputs) if isinstance(condition, Node) else ()
        read = [condition, *(value for node in nodes if not is_collective(node.op) for value in _data_inputs(node))]
        if any(isinstance(value, Parameter) and not value.is_weight and not is_monad(value) for value in read):
            yield (
                f"{call.op} at {call.user_frame or call.near_frame} is in an `if` on the rank's own data, so the ranks "
                "may take different branches; put the condition through an AllReduce"
            )


def _data_inputs(node: Node) -> Sequence[object]:
    if node.op in ORDER_OPS:
        return ()
    return node.inputs[:1] if node.op in TRANSPARENT_OPS else node.inputs
