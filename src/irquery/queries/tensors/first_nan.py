"""The first NaN or Inf among dumped tensors."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from irquery.diagnostics import listing, plural
from irquery.errors import IncompleteError, IrqueryError
from irquery.gaps import Note, Notify, OnNote, Unsure, notifier
from irquery.model.graph import Node, Parameter
from irquery.model.operators import is_collective, is_in_place
from irquery.model.stage import Ranks
from irquery.model.traversal import written_inputs
from irquery.queries.tensors.discovery import TensorFile
from irquery.queries.tensors.listing import Path, read_tensors, sample_test
from irquery.queries.tensors.measuring import Measurer, Progress
from irquery.queries.tensors.npy import can_hold_nan
from irquery.selectors.lines import note_unsure_lines
from irquery.selectors.selector import Selectors

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _describe(tensor: TensorFile) -> str:
    what = f"{tensor.io} {tensor.slot} of {tensor.node.op}" if tensor.node else tensor.name
    inputs = tensor.node.inputs if tensor.node and tensor.io == "input" else ()
    source = getattr(inputs[tensor.slot], "id", None) if tensor.slot < len(inputs) else None
    when = "" if tensor.iteration is None else f", iteration {tensor.iteration}"
    return f"{what}{f' ({source})' if source else ''}{when}: {tensor.file}"


def _runs(step: Sequence[TensorFile]) -> list[list[TensorFile]]:
    """Return the tensors of each run of a node. In a loop a node runs many times, and only time orders those."""
    runs: dict[tuple[object, ...], list[TensorFile]] = {}
    times: Counter[object] = Counter()
    for tensor in step:
        kernel = os.path.dirname(tensor.file), tensor.name
        slot = kernel, tensor.io, tensor.slot
        times[slot] += 1
        runs.setdefault((kernel, times[slot]), []).append(tensor)
    has_loop = max(times.values()) > 1
    return sorted(runs.values(), key=lambda run: has_loop and min(tensor.timestamp for tensor in run))


def _is_overwritten(tensor: TensorFile) -> bool:
    """Whether the operator writes into this input. MindSpore dumps inputs after the operator ran."""
    if tensor.io != "input":
        return False
    if tensor.node is None:
        return tensor.slot == 0 and is_in_place(tensor.op or "")
    return tensor.slot in written_inputs(tensor.node)


def _is_checked(tensor: TensorFile, is_sample: bool) -> bool:
    """Whether it is known if the tensor has NaN or Inf. A sample can only show that it has."""
    if tensor.stats is None:
        return False
    if is_sample and can_hold_nan(tensor.dtype):
        return tensor.stats.is_bad
    return tensor.stats.is_known


@dataclass
class _Finding:
    """What one rank shows in one iteration, up to the first kernel that makes NaN or Inf."""

    made: TensorFile | None = None
    inherited: TensorFile | None = None
    """The first bad tensor that no kernel here made."""
    received: TensorFile | None = None
    """The first bad output of a collective whose inputs on this rank are clean."""
    collectives: int = 0
    unknown: int = 0


def _search_step(step: Sequence[TensorFile], was_bad: bool) -> _Finding:
    finding, is_sample = _Finding(), sample_test()
    for files in _runs(step):
        finding.unknown += sum(not _is_checked(tensor, is_sample(tensor)) for tensor in files)
        is_from_others = is_collective(files[0].op or "")
        finding.collectives += is_from_others
        bad = [tensor for tensor in files if tensor.stats and tensor.stats.is_bad]
        if not bad:
            continue
        outputs = [tensor for tensor in bad if tensor.io == "output"]
        # If NaN or Inf was seen before, an overwritten input may have had it already.
        is_first = not (was_bad or finding.inherited or finding.received)
        written = outputs + [tensor for tensor in bad if is_first and _is_overwritten(tensor)]
        if files[0].op is not None and len(written) == len(bad):
            result = written[0]._replace(inputs=tuple(tensor for tensor in files if tensor.io == "input"))
            if any(is_sample(each) and not _is_checked(each, True) for each in result.inputs):
                finding.inherited = finding.inherited or result  # The rest of an input may have it already.
                continue
            if not is_from_others:
                finding.made = result
                break
            finding.received = finding.received or result
        elif not finding.received:
            finding.inherited = finding.inherited or bad[0]
    return finding


def _earliness(finding: _Finding) -> tuple[bool, int, int]:
    """Collectives keep the ranks in step, so they order them better than the clocks of different hosts do."""
    return finding.received is not None, finding.collectives, finding.made.timestamp if finding.made else 0


def _find_overflow_in_sum(findings: Mapping[int, _Finding]) -> TensorFile | None:
    """Return a collective's output that is Inf although the inputs of all its ranks are finite."""
    if len(findings) < 2 or any(each.inherited or each.unknown or each.made for each in findings.values()):
        return None
    for finding in findings.values():
        tensor = finding.received
        if tensor and tensor.inputs and tensor.node and "Reduce" in tensor.node.op and tensor.stats:
            ranks = tensor.node.ranks
            if tensor.stats.inf and not tensor.stats.nan and ranks and findings.keys() >= set(ranks):
                return tensor
    return None


def _missing_inputs(made: TensorFile) -> list[int]:
    """Return the floating-point inputs with no file. MindSpore does not dump those that come from another graph."""
    dumped = {tensor.slot for tensor in made.inputs}
    return [
        slot
        for slot, source in enumerate(made.node.inputs if made.node else ())
        if slot not in dumped and isinstance(source, Node | Parameter) and "Float" in (source.dtype or "")
    ]


def _note_doubts(made: TensorFile, inherited: TensorFile | None, unknown: int, notify: Notify) -> None:
    if unknown:
        notify(Unsure(f"{plural(unknown, 'tensor')} up to here could not be checked for NaN"))
    if not made.inputs:
        notify(Note("warning", "this node's inputs were not dumped, so the NaN or Inf may be in them"))
    elif slots := _missing_inputs(made):
        notify(Note("warning", f"this node's input {listing(slots)} was not dumped, so the NaN or Inf may be there"))
    if any(_is_overwritten(each) and each.stats and each.stats.is_bad for each in made.inputs):
        text = "this operator works in place, and its input was dumped after it ran; the value before is not known"
        notify(Note("warning", text))
    if inherited:
        notify(Note("warning", f"NaN or Inf came in earlier, from outside, in {_describe(inherited)}"))
    note_unsure_lines([made.node], notify)


def _search(found: Sequence[TensorFile], notify: Notify, is_complete: bool) -> TensorFile | None:
    inherited, received, unknown = None, None, 0
    for _, iteration in groupby(found, lambda tensor: tensor.iteration):
        was_bad = bool(inherited or received)
        steps = groupby(iteration, lambda tensor: tensor.rank)
        findings = {rank: _search_step(list(step), was_bad) for rank, step in steps}
        unknown += sum(finding.unknown for finding in findings.values())
        inherited = inherited or next((each.inherited for each in findings.values() if each.inherited), None)
        first = min((each for each in findings.values() if each.made), key=_earliness, default=None)
        if made := first.made if first else _find_overflow_in_sum(findings):
            _note_doubts(made, inherited or received or (first.received if first else None), unknown, notify)
            return made
        if not inherited:
            received = received or next((each.received for each in findings.values() if each.received), None)
    if unknown and (received or inherited):
        notify(Unsure(f"{plural(unknown, 'tensor')} could not be checked for NaN"))
    if received:
        text = "NaN or Inf comes through a collective, from a rank or a node that was not checked, or from its sum"
        notify(Note("warning", f"{text}. It is first in {_describe(received)}"))
    elif inherited and any(map(sample_test(), found)):
        text = f"samples cannot show which node made the NaN or Inf. It is first seen in {_describe(inherited)}"
        notify(Note("warning", text))
    elif inherited:
        text = f"NaN or Inf comes from outside the checked nodes. It is first in {_describe(inherited)}"
        notify(Note("warning", text))
    elif unknown and is_complete:
        is_sampled = any(map(sample_test(), found))
        why = "only samples were dumped" if is_sampled else "no data, and too few statistics"
        raise IrqueryError(f"{plural(unknown, 'tensor')} could not be checked for NaN: {why}")
    elif is_complete:
        notify(Note("note", f"no NaN or Inf in the {plural(len(found), 'tensor')} checked"))
    return None


def first_nan(
    *paths: Path,
    graphs: Path | None = None,
    iteration: int | None = None,
    rank: Ranks = None,
    user_code: str | Sequence[str] = (),
    on_note: OnNote | None = None,
    on_progress: Progress | None = None,
    **selectors: Unpack[Selectors],
) -> TensorFile | None:
    """Return the output of the first node that has NaN or Inf while its inputs have none.

    It takes the arguments of `tensors`, and checks only the tensors that they choose.
    """
    notify = notifier(on_note)
    measurer = Measurer("nan", on_progress)
    try:
        found = read_tensors(paths, measurer, graphs, iteration, rank, user_code, notify, selectors)
    except IncompleteError as error:
        error.partial = _search(error.partial, notify, is_complete=False)
        raise
    if not found:
        raise IrqueryError("no tensor's node matches the selectors, so nothing was checked for NaN")
    return _search(found, notify, is_complete=True)
