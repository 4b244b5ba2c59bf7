"""The origins and true lines of the nodes of one module."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, MutableMapping, Sequence
from functools import cached_property
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.files.catalog import Catalog
from irquery.files.compile_files import CompileFiles
from irquery.files.modules import ModuleReader
from irquery.model.graph import AS_PRINTED, RECOMPUTED_MARK, Graph, Module, Node, Tracer
from irquery.model.locations import Frame, Stacks
from irquery.model.operators import CALL
from irquery.model.stage import Stage
from irquery.origins.dataflow import Link, expanded_op, is_fused_call
from irquery.origins.front_end import FrontEnd
from irquery.origins.near import find_near_frame
from irquery.origins.pairing import Pairing
from irquery.parser import shortcuts
from irquery.parser.integrity import find_truncation, has_data

_MOST_KEPT_PAIRINGS = 8


class Pairs(NamedTuple):
    """For each back-end node, the front-end values that it can be, and the nodes that it replaced."""

    candidates: dict[Node, Collection[Link]]
    members: dict[Node, Sequence[Node]]


class LineTracer(Tracer):
    """Nothing is computed, and no other file is read, until a line or an origin is asked for."""

    def __init__(self, module: Module, reader: TracingReader | None = None) -> None:
        """Without a reader, only the module itself is used."""
        self.module = module
        self.is_back_end = module.is_back_end
        self._reader = reader
        self._warnings: list[str] = []
        self._paired: dict[Hashable, list[tuple[Collection[Link], Sequence[Node]]]] = {}
        self._visited_frames: dict[Node, Frame | None] = {}

    def warnings(self) -> list[str]:
        return self._warnings

    @cached_property
    def _pairing(self) -> Pairs | None:
        if self._reader is None or not self.is_back_end:
            return None
        front_end = self._reader.read_validate(self.module, self._warnings)
        if front_end is None or not isinstance(front_end.tracer, LineTracer):
            return None
        return front_end.tracer.pair_with(self.module, shortcuts.key_without_attributes(self.module))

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


class TracingReader(ModuleReader):
    """Gives each module that it reads a `LineTracer`, and reads the other files that those ask for."""

    def __init__(
        self,
        catalog: Catalog,
        stages: Sequence[Stage],
        user_code: Sequence[str],
        cache: MutableMapping[object, Module] | None,
    ) -> None:
        """It can trace the files of `stages`. Their compiles are looked up now, so reading a line searches nothing."""
        super().__init__(user_code, cache)
        self._originals = {stage.file: stage.copy_of or stage.file for stage in stages}
        self._compiles = {file: catalog.compile_of(file) for file in self._originals.values()}
        self._last_validate: Module | None = None

    def read(self, path: str) -> Module:
        module = super().read(path)
        if module.tracer is AS_PRINTED:
            module.tracer = LineTracer(module, self)
        return module

    def _validate_of(self, path: str) -> tuple[CompileFiles, str] | None:
        original = self._originals.get(path, path)
        files = self._compiles.get(original)
        validate = files.validate_of(original) if files else None
        return (files, validate.file) if files and validate else None

    def other_files_used(self, path: str) -> Hashable:
        return self._validate_of(path)

    def read_validate(self, back_end: Module, warnings: list[str]) -> Module | None:
        """Return the `validate` of a back-end module, if it is there, whole and of the same run."""
        found = self._validate_of(back_end.file)
        if found is None:
            return None
        files, path = found
        try:
            module = self._last_validate
            if module is None or module.file != path or self.cache is not None:
                module = self._last_validate = self.read(path)
        except IrqueryError:
            return None
        if find_truncation(module) or not has_data(module, "types"):
            return None
        if cause := files.why_not_one_run(path, back_end.file) or _find_edited_line(module, back_end):
            warnings.append(f"{path} is of another run, so lines are as printed, and some may be wrong: {cause}")
            return None
        return module


def _find_edited_line(earlier: Module, later: Module) -> str | None:
    """Say so if two files quote different text for one line of the program."""
    texts = {frame[:2]: frame.text for frame in _frames_in(earlier)}
    for frame in _frames_in(later):
        text = texts.get(frame[:2])
        if text and frame.text and text.strip() != frame.text.strip():
            return f"the two files quote different source text for {frame}"
    return None


def _frames_in(module: Module) -> list[Frame]:
    stacks = {id(stack): stack for node in module.nodes for stack in node.stacks}
    return [frame for stack in stacks.values() for frame in stack]
