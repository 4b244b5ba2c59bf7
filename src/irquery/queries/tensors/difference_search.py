"""Compare the paired kernels of two runs, and choose the one that made the difference."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from irquery.errors import IrqueryError
from irquery.model.graph import Node, Parameter
from irquery.model.operators import ITEM_OPS, is_collective
from irquery.model.traversal import kernel_inputs
from irquery.queries.tensors.closeness import DEFAULT_RTOL, TensorPair, compare
from irquery.queries.tensors.dataflow import Link
from irquery.queries.tensors.discovery import TensorFile
from irquery.queries.tensors.graph_pairing import lost_constants, written_weights
from irquery.queries.tensors.run_pairing import Launch, LaunchPair

_SLOW_GROWTH = 0.5
"""If an input takes this share of the tolerance, the node only added the last part of the error."""


@dataclass
class Finding:
    """A launch with a result that differs."""

    pair: LaunchPair
    output: TensorPair
    inputs: list[TensorPair] = field(default_factory=list)
    inputs_agree: bool = True
    has_unknown_input: bool = False


def describe(launch: Launch) -> str:
    node = launch.first.node
    if node is None:
        return launch.first.name
    frame = node.user_frame
    return f"{node.op} at {os.path.basename(frame.path)}:{frame.line}" if frame else node.full_name or node.op


def reads_other_ranks(node: Node | None) -> bool:
    return node is not None and is_collective(node.op)


class Search:
    """Compares the pairs in the order of execution."""

    def __init__(self, rtol: float | None, atol: float | None, problems: list[IrqueryError]) -> None:
        self.rtol, self.atol, self.problems = rtol, atol, problems
        self.default_rtol = min(DEFAULT_RTOL.values())
        self.compared = 0
        self.differing = 0
        self.from_statistics = 0
        self.findings: list[Finding] = []
        self.inexact: list[Finding] = []
        """Each output with any error, also within the tolerance."""
        self.edits: dict[str, None] = {}
        self.roundings: dict[str, None] = {}
        """The constants that a narrower dtype turned into 0 or Inf."""
        self.outside: dict[str, TensorPair] = {}
        """The inputs and weights that differ, by name."""
        self.other_formats = 0
        self._latest: dict[tuple[int, Link], list[TensorPair]] = {}
        self._seen: set[object] = set()

    def _compare(self, ours: TensorFile, theirs: TensorFile) -> TensorPair | None:
        if ours.format != theirs.format and ours.shape != theirs.shape:
            self.other_formats += ours.io == "output"
            return None
        # A coarse dtype leaves its error in all that is computed later, whatever dtype that has.
        dtypes = [dtype for each in (ours, theirs) for dtype in (each.dtype, each.node and each.node.dtype)]
        self.default_rtol = max(self.default_rtol, *(DEFAULT_RTOL.get(dtype or "", 0) for dtype in dtypes))
        try:
            return compare(ours, theirs, self.default_rtol, self.rtol, self.atol)
        except IrqueryError as error:
            self.problems.append(error)
            return None

    def _compare_slots(self, ours: dict[int, TensorFile], theirs: dict[int, TensorFile]) -> dict[int, TensorPair]:
        found = {slot: self._compare(ours[slot], theirs[slot]) for slot in sorted(ours.keys() & theirs.keys())}
        return {slot: each for slot, each in found.items() if each}

    def _is_new(self, *key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def add(self, pair: LaunchPair) -> None:
        ours, theirs = pair.ours, pair.theirs
        node, rank = ours.first.node, ours.first.rank
        is_same_call = not pair.cast and not pair.is_result
        inputs = self._compare_slots(ours.inputs, theirs.inputs) if is_same_call else {}
        outputs = list(self._compare_slots(ours.outputs, theirs.outputs).values())
        if ours.is_parameter and not pair.cast:
            self._add_parameter(pair, outputs)
            return
        for slot, parameter in written_weights(node).items():
            self._is_new("written", rank, parameter.name)
            if slot in inputs:
                outputs.append(inputs.pop(slot))
        self.compared += len(outputs)
        self.from_statistics += sum(each.is_from_statistics and each.has_same_hash is None for each in outputs)
        if is_same_call:
            self._check_graph(pair, inputs)
        self.differing += sum(not each.agrees for each in outputs)
        if differing := next((each for each in outputs if not each.agrees), None):
            self.findings.append(self._finding(pair, differing, inputs))
        self.inexact += [self._finding(pair, each, inputs) for each in outputs if each.max_error or not each.agrees]
        if node and is_same_call:
            self._latest[rank, node] = outputs

    def _add_parameter(self, pair: LaunchPair, outputs: Sequence[TensorPair]) -> None:
        """A parameter is dumped after the iteration, so the file of an updated weight is no input."""
        launch = pair.ours
        name = launch.value.name if launch.value else launch.first.name
        for each in outputs:
            if each.agrees:
                continue
            if ("written", launch.first.rank, name) in self._seen:
                self.findings.append(Finding(pair, each, has_unknown_input=True))
            else:
                self._add_outside(name, each, launch.value)

    def _add_outside(self, name: str, pair: TensorPair, parameter: Link | None) -> None:
        """After the first difference, a value from outside a graph may be the result of an earlier graph."""
        where = pair.tensor.iteration, pair.tensor.graph_id
        is_later = bool(self.findings) and where != (
            self.findings[0].output.tensor.iteration,
            self.findings[0].output.tensor.graph_id,
        )
        if not is_later:
            kind = "weight" if isinstance(parameter, Parameter) and parameter.is_weight else "input"
            self.outside.setdefault(f"{kind} {name}", pair)

    def _check_graph(self, pair: LaunchPair, inputs: dict[int, TensorPair]) -> None:
        """Record the edits of a node, and the parameters that differ where it reads them."""
        node, other, rank = pair.ours.first.node, pair.theirs.first.node, pair.ours.first.rank
        if not (node and other and pair.graphs):
            return
        is_new = self._is_new("node", node) and not pair.ours.is_inserted
        edits = list(pair.graphs.edits(node, other)) if is_new else []
        roundings = list(lost_constants(node, other)) if is_new else []
        self.roundings.update({f"{describe(pair.ours)} {text}": None for text in roundings})
        for slot, (ours, theirs) in enumerate(zip(kernel_inputs(node), kernel_inputs(other), strict=False)):
            if slot not in inputs:
                continue
            source, other_source = pair.graphs.flows[0].source(ours), pair.graphs.flows[1].source(theirs)
            if isinstance(source, Parameter) and pair.graphs.partners.get(source) is other_source:
                is_first_read = self._is_new("read", rank, source.name, pair.ours.first.iteration)
                is_written = ("written", rank, source.name) in self._seen
                if is_first_read and not is_written and not inputs[slot].agrees:
                    self._add_outside(source.name, inputs[slot], source)
            elif source is None and other_source is None and is_new and not (edits or roundings or inputs[slot].agrees):
                edits.append(f"has another constant as input {slot}")
        self.edits.update({f"{describe(pair.ours)} {edit}": None for edit in edits})

    def _finding(self, pair: LaunchPair, output: TensorPair, inputs: dict[int, TensorPair]) -> Finding:
        """A constant is part of its node, so it does not count as an input that differs."""
        finding = Finding(pair, output, list(inputs.values()))
        node, rank = pair.ours.first.node, pair.ours.first.rank
        if node is None or pair.graphs is None:
            finding.inputs_agree = all(each.agrees for each in inputs.values())
            finding.has_unknown_input = not inputs
            return finding
        flow = pair.graphs.flows[0]
        for slot, value in enumerate([node] if pair.cast or pair.is_result else kernel_inputs(node)):
            source = flow.source(value)
            if isinstance(source, Node) and source.op in ITEM_OPS:
                source = flow.source(source.inputs[0])
            if source is None or slot in written_weights(node):
                continue
            if slot in inputs:
                known = [inputs[slot]]
            else:  # The input was not dumped, but the output that it comes from may be.
                known = self._latest.get((rank, source), [])
                finding.inputs += known
            finding.has_unknown_input |= not known and not pair.cast and not pair.is_result
            finding.inputs_agree &= all(each.agrees for each in known)
        if pair.cast and pair.ours.is_parameter:
            finding.inputs_agree = not self.outside
        return finding

    def worst(self, count: int) -> list[Finding]:
        """Of equal errors, the earliest comes first. A pair of files that was compared twice is listed once."""
        by_files = {(each.output.tensor, each.output.other): each for each in reversed(self.inexact)}
        in_order = [each for each in self.inexact if by_files[each.output.tensor, each.output.other] is each]
        return sorted(in_order, key=lambda each: -each.output.relative_error)[:count]

    def answer(self) -> Finding | None:
        """If no input or weight explains the first difference, a change of the graph did, and it is the answer."""
        if not self.findings:
            return None
        if not self.outside and not reads_other_ranks(self.findings[0].pair.ours.first.node):
            return self.findings[0]
        for each in self.findings:
            is_sure = not each.has_unknown_input and not reads_other_ranks(each.pair.ours.first.node)
            if each.inputs_agree and is_sure and not (self.outside and has_grown(each)):
                return each
        first = self.findings[0]
        first.inputs_agree &= not first.has_unknown_input
        return first


def has_grown(finding: Finding) -> bool:
    return any(each.agrees and each.share > _SLOW_GROWTH for each in finding.inputs)
