"""The origins and true lines of the nodes of one module."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from irquery.model.graph import CALL, RECOMPUTED_MARK, Graph, Module, Node
from irquery.model.locations import Frame, Stacks
from irquery.origins.dataflow import Link, expanded_op, is_fused_call
from irquery.origins.front_end import FrontEnd
from irquery.origins.near import find_near_frame
from irquery.origins.pairing import Pairing

_MOST_KEPT_PAIRINGS = 8


class Pairs(NamedTuple):
    """For each back-end node, the front-end values that it can be, and the nodes that it replaced."""

    candidates: dict[Node, Collection[Link]]
    members: dict[Node, Sequence[Node]]


class LineTracer:
    """Nothing is computed, and no other file is read, until a line or an origin is asked for."""

    def __init__(
        self,
        module: Module,
        is_back_end: bool,
        read_front_end: Callable[[], Module | None],
        content_key: Callable[[], Hashable],
    ) -> None:
        """`content_key` is equal for two files that print the same calls, types, scopes and stacks of one graph."""
        self._content_key = content_key
        self._paired: dict[Hashable, list[tuple[Collection[Link], Sequence[Node]]]] = {}
        self.module = module
        self.is_back_end = is_back_end
        self._read_front_end = read_front_end
        self._visited_frames: dict[Node, Frame | None] = {}

    @cached_property
    def _pairing(self) -> Pairs | None:
        front_end = self._read_front_end() if self.is_back_end else None
        if front_end is None or not isinstance(front_end.tracer, LineTracer):
            return None
        return front_end.tracer.pair_with(self.module, self._content_key())

    def pair_with(self, back_end: Module, key: Hashable) -> Pairs:
        """Pair a back-end graph with this module. Many passes change only attributes, so the results are kept."""
        if key not in self._paired:
            pairing = Pairing(back_end, self.as_front_end)
            if len(self._paired) >= _MOST_KEPT_PAIRINGS:
                self._paired.clear()
            self._paired[key] = [
                (pairing.candidates.get(node, ()), pairing.members.get(node, ())) for node in back_end.nodes
            ]
        found = dict(zip(back_end.nodes, self._paired[key], strict=True))
        return Pairs({node: each[0] for node, each in found.items()}, {node: each[1] for node, each in found.items()})

    @cached_property
    def as_front_end(self) -> FrontEnd:
        """This module, prepared once for all the back-end graphs that are made from it."""
        return FrontEnd(self.module)

    @cached_property
    def may_print_wrong_lines(self) -> bool:
        """The fault is not in releases up to 2.0, where the front end has less of each stack than the back end.

        Frames have had an end line since 2.3, which is the nearest sign of the release that a file gives.
        """
        if not self.is_back_end:
            return False
        return any(frame.end_line for node in self.module.nodes for stack in node.stacks for frame in stack)

    def _candidates(self, node: Node) -> list[Node]:
        if self._pairing is None:
            return []
        if len(members := self._pairing.members.get(node, [])) == 1:
            return list(members)
        return [each for each in self._pairing.candidates.get(node, ()) if isinstance(each, Node)]

    def origin(self, node: Node) -> Node | None:
        candidates = self._candidates(node)
        if len(candidates) == 1:
            return candidates[0].origin or candidates[0]
        return self._recomputed_original(node)

    def _recomputed_original(self, node: Node) -> Node | None:
        if node.frames or not node.has_attr(RECOMPUTED_MARK):
            return None
        originals = self._recomputed_originals.get(_recompute_key(node), [])
        return originals[0] if len(originals) == 1 else None

    @cached_property
    def _recomputed_originals(self) -> dict[Hashable, list[Node]]:
        table: dict[Hashable, list[Node]] = {}
        for node in self.module.nodes:
            if node.has_attr("recompute_id") and not node.has_attr(RECOMPUTED_MARK):
                table.setdefault(_recompute_key(node), []).append(node)
        return table

    def members(self, node: Node) -> tuple[Node, ...]:
        if node.op == CALL and isinstance(node.callee, Graph) and is_fused_call(node):
            return tuple(each for each in node.callee.nodes if each.id)
        members = self._pairing.members.get(node, []) if self._pairing else []
        return tuple(members) if len(members) > 1 else ()

    def _traced_stacks(self, node: Node) -> Stacks | None:
        """Return the stacks that the front end gives a back-end node, if they are certain."""
        is_printed_right = not self.may_print_wrong_lines and any(node.stacks)
        if is_printed_right or self._pairing is None:
            return None
        if len(members := self._pairing.members.get(node, [])) > 1:
            stacks = [member.true_stacks for member in members]
            forward = tuple(stack for each in stacks for stack in each.forward)
            return Stacks((), tuple(each.own for each in stacks if each.own), forward)
        candidates = self._candidates(node)
        if len(candidates) == 1:
            return candidates[0].true_stacks
        # Control flow can copy one call into several graphs. The line is then certain, though the node is not.
        if len({_place(each.user_frame) for each in candidates}) == 1:
            return min(candidates, key=lambda each: each.line).true_stacks
        return None

    def true_stacks(self, node: Node) -> Stacks:
        if not self.is_back_end and (node.frames or node.forward_stacks):
            return node.printed_stacks
        if traced := self._traced_stacks(node):
            return traced
        if (original := self._recomputed_original(node)) and not any(node.stacks):
            return original.true_stacks
        if self.is_back_end and len(node.fused_stacks) == 1 and expanded_op(node):
            return Stacks(node.fused_stacks[0], (), node.forward_stacks)  # It is printed like a fused node.
        return node.printed_stacks

    def near_frame(self, node: Node) -> Frame | None:
        if any(self.true_stacks(node)) or self.members(node):
            return None
        return find_near_frame(node, self._visited_frames)

    def is_unsure(self, node: Node) -> bool:
        if not self.may_print_wrong_lines or self._traced_stacks(node):
            return False
        if original := self._recomputed_original(node):
            return self.is_unsure(original)
        if node.printed_frame is None or any(node.forward_stacks):  # The stack of a forward node is kept right.
            return False
        return len(self._candidates(node)) > 1 or self._calls_by_stack[_stack_key(node)] > 1

    @cached_property
    def _calls_by_stack(self) -> Counter[Hashable]:
        return Counter(map(_stack_key, self.module.nodes))


def _place(frame: Frame | None) -> Hashable:
    return frame and frame[:2]


def _recompute_key(node: Node) -> Hashable:
    return node.graph, node.op, str(node.attrs.get("recompute_id"))


def _stack_key(node: Node) -> Hashable:
    return node.op, expanded_op(node), node.frames, node.fused_stacks
