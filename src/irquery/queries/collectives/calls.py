"""Read the calls of one back-end graph as plain values, so that no graph is kept."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from irquery.engine.file_query import FileQuery
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.gaps import Note
from irquery.model.communication import marked_cause, members_of, setting
from irquery.model.graph import RECOMPUTED_MARK, Module, Node, Parameter, is_monad, post_order
from irquery.model.locations import Frame, Stack, user_frames
from irquery.model.operators import ORDER_OPS, TRANSPARENT_OPS, is_collective
from irquery.queries.collectives.exchanges import Exchange, communicates, read_exchange
from irquery.queries.launch.branches import InlinedIf, inlined_ifs
from irquery.queries.launch.order import launch_order, listed_group_members
from irquery.queries.launch.streams import COMPUTE_STREAM, launches


class Origin(NamedTuple):
    """Where a call comes from. With `is_near`, `frame` is that of the node that it serves.

    The fields from `frame` on need the call tree, which is slow to read. `_with_lines` sets them.
    """

    weight: str | None
    cause: str | None
    """None unless the node is marked with it."""
    is_recomputed: bool
    data: int
    """A digest of how its data is computed."""
    frame: Frame | None = None
    is_near: bool = False
    layer: str | None = None
    stack: Stack = ()
    """The frames in the user's code, if they are sure."""


class Call(NamedTuple):
    """One kernel that communicates. `position` is that of its node among the nodes of `file`."""

    exchange: Exchange
    waits: tuple[int, ...]
    """The numbers of the rank's calls that must end before this one starts. What they wait for is not repeated."""
    branches: tuple[int, ...]
    """For each `if` around it, the number of its branch."""
    origin: Origin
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
    has_lines: bool = False


class ReadCalls(FileQuery):
    needs = ("types",)

    def __init__(self, order_files: Mapping[str, Sequence[str]], has_lines: bool = False) -> None:
        self.order_files = order_files
        self.has_lines = has_lines

    def run(self, module: Module, result: FileResult) -> GraphCalls:
        graph = module.entry
        positions = {node: position for position, node in enumerate(module.nodes) if communicates(node)}
        if graph is None or not positions:
            return GraphCalls(has_lines=True)
        order = launch_order(module, self.order_files[module.file], result.remarks.append)
        waits = dict(_waits(order.kernels, positions))
        if lost := next((node for node in positions if node not in waits), None):
            raise IrqueryError(f"{lost.full_name or lost.op} has no place in the launch order", module.file)
        ifs = inlined_ifs(graph)
        calls, digests = [], _digests(list(waits))
        for node, awaited in waits.items():
            branches = tuple(number for each in ifs for number, nodes in enumerate(each.nodes) if node in nodes)
            origin = Origin(node.weight_name, marked_cause(node), node.has_attr(RECOMPUTED_MARK), digests[node])
            calls.append(Call(read_exchange(node), awaited, branches, origin, positions[node]))
        statements = [_statement(node, call.exchange) for node, call in zip(waits, calls, strict=True)]
        try:
            listed = listed_group_members(module.file) if order.file else {}
            statements += [Statement(group, members, len(members)) for group, members in listed.items()]
        except IrqueryError as error:
            result.remarks.append(Note("warning", str(error)))
        found = GraphCalls(calls, list(set(statements)), list(_free_branches(ifs, waits)))
        return _with_lines(found, module) if self.has_lines else found


class AddLines(FileQuery):
    """Give the calls that `ReadCalls` found in each file their lines."""

    def __init__(self, found: Mapping[str, GraphCalls]) -> None:
        self.found = found

    def run(self, module: Module, result: FileResult) -> GraphCalls:
        return _with_lines(self.found[module.file], module)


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


def _digests(calls: Sequence[Node]) -> dict[Node, int]:
    """Return a digest of the operators, printed lines and parameters that lead to each call.

    Constants are left out, since each rank has its own bounds for a slice.
    """

    def producers(node: Node) -> list[Node]:
        return [each for each in _data_inputs(node) if isinstance(each, Node)]

    digests: dict[Node, int] = {}
    for node in post_order(calls, producers):
        inputs = list(_data_inputs(node))
        names = [each.name for each in inputs if isinstance(each, Parameter) and not is_monad(each)]
        sources = [digests.get(each) for each in inputs if isinstance(each, Node)]
        lines = [frame.line for stack in node.stacks for frame in stack]
        digests[node] = xxh3_64_intdigest(ascii((node.op, lines, names, sources)).encode())
    return digests


def _with_lines(graph: GraphCalls, module: Module) -> GraphCalls:
    calls = []
    for call in graph.calls:
        node = module.nodes[call.position]
        frame = node.user_frame
        origin = call.origin._replace(
            frame=frame or node.near_frame, is_near=frame is None, layer=node.layer, stack=_stack(node)
        )
        calls.append(call._replace(origin=origin))
    return graph._replace(calls=calls, has_lines=True)


def _stack(node: Node) -> Stack:
    stack = next(filter(None, node.true_stacks), ()) if node.user_frame and not node.is_line_unsure else ()
    return tuple(user_frames(stack, node.graph.module.user_code))


def _statement(node: Node, exchange: Exchange) -> Statement:
    printed_size = setting(node, "rank_size", "world_size")
    size = int(printed_size) if isinstance(printed_size, int) else len(exchange.expects or ()) or None
    members = members_of(node)
    # The cause of a recomputed copy can need the call tree. Its original says the same of the group.
    cause = marked_cause(node) if node.has_attr(RECOMPUTED_MARK) else node.cause
    is_inserted = node.instance_name is not None and cause not in (None, "written")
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
