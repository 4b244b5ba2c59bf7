"""How the streams of a device wait for each other, by the rules of MindSpore's Ascend back end.

A stream runs its kernels one after the other. The waits are the `StreamSend` and `StreamRecv` of `execute_order.csv`.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.model.graph import Input, Node, Parameter, is_monad
from irquery.model.operators import ORDER_OPS, SEND, TUPLE_OPS, copies_to_host, is_communication
from irquery.model.traversal import ItemPath, passed_on

COMPUTE_STREAM, _UNNAMED = "0", "collectives"
_KERNELS_PER_PREFETCH = 3

Done = Mapping[str, int]
"""For some streams, a place in the launch order. The stream's kernels up to that place have ended."""


class Launch(NamedTuple):
    """A kernel starts when all in `waits` has ended.

    `computed` is what the computation itself has waited for by then, and not through a third stream.
    """

    stream: str
    waits: Done
    computed: Done


def _stream_of(node: Node) -> str:
    """Where no stream is printed, all collectives share one."""
    return str(node.attr("stream_id", _UNNAMED if is_communication(node.op) else COMPUTE_STREAM))


def _data_read_by(kernel: Node) -> Iterator[Node | Parameter]:
    """The second input of a `Depend` orders the launch, and makes no stream wait."""
    pending: list[tuple[Input, ItemPath]] = [(each, ()) for each in kernel.inputs]
    seen: set[tuple[Input, ItemPath]] = set()
    while pending:
        value, path = pending.pop()
        if not isinstance(value, Node | Parameter) or (value, path) in seen or len(path) > len(seen):
            continue
        seen.add((value, path))
        if isinstance(value, Parameter):
            yield value
        elif passed := passed_on(value, path):
            pending.append((value.inputs[passed[0]], passed[1]))
        elif value.op in TUPLE_OPS:
            pending += [(each, ()) for each in value.inputs]
        elif value.op not in ORDER_OPS:
            yield value


def _latest(first: Done, second: Done) -> Done:
    return {**first, **{stream: place for stream, place in second.items() if place > first.get(stream, -1)}}


def launches(kernels: Sequence[Node]) -> list[Launch]:
    """Return what each kernel waits for. The kernels are given in launch order."""
    streams = {kernel: _stream_of(kernel) for kernel in kernels}
    if set(streams.values()) <= {COMPUTE_STREAM}:
        return [Launch(COMPUTE_STREAM, {}, {})] * len(kernels)
    done: dict[str, Done] = defaultdict(dict)
    done_after: dict[Node, Done] = {}
    reading_streams: dict[Node | Parameter, set[str]] = defaultdict(set)
    host_copies: list[tuple[int, int]] = []
    computed: Done = {}

    def wait(stream: str, other: str, kernel: Node | None = None) -> None:
        """Make a stream wait for a kernel of another, or for all that the other was given so far."""
        nonlocal computed
        ended = done_after[kernel] if kernel else done[other]
        if stream != other:
            done[stream] = _latest(done[stream], ended)
            if stream == COMPUTE_STREAM and other in ended:
                computed = _latest(computed, {other: ended[other]})

    found = []
    for place, (kernel, stream) in enumerate(streams.items()):
        wait(stream, COMPUTE_STREAM)
        has_side_effect = kernel.has_attr("side_effect_mem") or any(map(is_monad, kernel.inputs))
        for value in _data_read_by(kernel):
            if isinstance(value, Node) and value in streams:
                if value not in done_after:
                    raise IrqueryError(f"{kernel.full_name or kernel.op} is in a cycle", kernel.file)
                wait(stream, streams[value], value if stream == COMPUTE_STREAM else None)
            if has_side_effect:  # It may write what another stream still reads.
                for other in reading_streams[value]:
                    wait(stream, other)
            reading_streams[value].add(stream)
        if kernel.op == SEND:
            wait(COMPUTE_STREAM, stream)
        found.append(Launch(stream, done[stream], computed))
        if stream == COMPUTE_STREAM:
            while host_copies and host_copies[0][0] <= place:
                _, copy = heapq.heappop(host_copies)
                wait(stream, streams[kernels[copy]], kernels[copy])
        else:
            done[stream] = {**done[stream], stream: place}
        done_after[kernel] = done[stream]
        if copies_to_host(kernel.op, kernel.inputs):  # The computation waits for it a few kernels later.
            prefetch = kernel.attr("backward_prefetch")
            delay = _KERNELS_PER_PREFETCH * prefetch if isinstance(prefetch, int) else 1
            heapq.heappush(host_copies, (place + delay, place))
    return found
