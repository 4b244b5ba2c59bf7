"""Compare the data dumps of two runs: the first output that differs, or those that differ most."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from irquery.diagnostics import listing, plural
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.io import read_once
from irquery.gaps import Note, Notify, OnNote, Remark, Unsure, notifier, require_proof
from irquery.model.graph import Node
from irquery.model.stage import Ranks
from irquery.queries.tensors.closeness import TensorPair, has_array
from irquery.queries.tensors.difference_search import Finding, Search, describe, has_grown, reads_other_ranks
from irquery.queries.tensors.discovery import TensorFile
from irquery.queries.tensors.listing import ONLY_SAMPLES, Path, sample_test, tensors
from irquery.queries.tensors.run_pairing import RunPairing
from irquery.selectors.selector import Selectors

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Difference:
    """An output that differs: `tensor` in the first run, and `other` in the second.

    `inputs_agree` is False if no output differs while its inputs agree; this is then the first that differs at all.
    `compared` counts the pairs of outputs, and `unpaired` the outputs of each run that have no partner.
    """

    tensor: TensorFile
    other: TensorFile
    node: Node | None
    """The node that made the difference. It is of the second run only for a Cast that the first run lacks."""
    max_error: float
    rtol: float
    atol: float
    inputs: tuple[TensorPair, ...]
    inputs_agree: bool
    compared: int
    unpaired: tuple[int, int]
    is_from_statistics: bool
    relative_error: float = 0.0
    """As in `TensorPair`."""
    agrees: bool = False
    """Only `worst_differences` lists outputs that are within the tolerance."""
    differing: int = 1
    """How many of the compared outputs are beyond the tolerance."""
    dtypes: tuple[str | None, str | None] = (None, None)
    """As in `TensorPair`."""
    has_same_hash: bool | None = None
    """As in `TensorPair`."""


def _list(path: Path, problems: list[IrqueryError], **choices: Any) -> list[TensorFile]:
    try:
        return tensors(path, **choices)
    except IncompleteError as error:
        problems.append(error)
        return [each for each in error.partial if each.shape is not None]


def _note_what_differs(pairing: RunPairing, search: Search, notify: Notify) -> None:
    if pairing.is_by_name:
        notify(Note("warning", "a run has no graph, so the files are paired by name, and names may have shifted"))
    steps = [{(each.first.rank, each.first.iteration or 0) for each in side} for side in pairing.sides]
    edits = list(search.edits)
    for word, own, launches in zip(("first", "second"), steps, pairing.unpaired, strict=True):
        if alone := sorted(own - (steps[0] & steps[1])):
            notify(Unsure(f"only the {word} run has these (rank, iteration) pairs: {listing(alone)}"))
        names = {describe(each): None for each in launches if (each.first.rank, each.first.iteration or 0) not in alone}
        if names:
            edits.append(f"only the {word} run has files of {listing(list(names))}")
    if edits:
        more = [f"and {len(edits) - 6} more"] if len(edits) > 6 else []
        notify(Note("warning", "the graphs differ: " + "; ".join(edits[:6] + more)))
    if search.roundings:
        notify(Note("warning", f"a constant does not fit into Float16: {listing(list(search.roundings))}"))
    if search.outside:
        errors = [f"{name} (max error {pair.max_error:.3g})" for name, pair in search.outside.items()]
        notify(Note("warning", f"the runs start from different values: {listing(errors)}"))
    if search.other_formats:
        notify(Unsure(f"{plural(search.other_formats, 'output')} in different device formats were not compared"))
    if search.from_statistics:
        count = plural(search.from_statistics, "output")
        notify(Note("warning", f"only the statistics of {count} were compared; their elements may still differ"))


def _note_limits(finding: Finding, notify: Notify) -> None:
    if not finding.inputs_agree:
        notify(Note("warning", "this is the first output that differs, but its inputs differ already"))
    elif reads_other_ranks(finding.pair.ours.first.node):
        notify(Note("warning", "this node reads other ranks, so the difference may come from one of them"))
    elif finding.has_unknown_input:
        notify(Note("warning", "not all inputs of this node were dumped, so the difference may be in them"))
    elif has_grown(finding) and math.isfinite(finding.output.max_error):
        notify(Note("warning", "an input is near the tolerance already, so the error may have grown over many nodes"))


def first_difference(
    path: Path,
    other: Path,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    graphs: Path | None = None,
    iteration: int | None = None,
    rank: Ranks = None,
    user_code: str | Sequence[str] = (),
    on_note: OnNote | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    **selectors: Unpack[Selectors],
) -> Difference | None:
    """Return the first output of two runs that is beyond the tolerance while its inputs agree, or None if all agree.

    `graphs` is for the first run. The other arguments of `tensors` apply to both.
    """
    choices: dict[str, Any] = {"iteration": iteration, "rank": rank, "user_code": user_code, **selectors}
    try:
        found = _compare_runs((path, other), None, rtol, atol, graphs, notifier(on_note), on_progress, choices)
    except IncompleteError as error:
        error.partial = next(iter(error.partial), None)
        raise
    return next(iter(found), None)


def worst_differences(
    path: Path,
    other: Path,
    count: int = 10,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    graphs: Path | None = None,
    iteration: int | None = None,
    rank: Ranks = None,
    user_code: str | Sequence[str] = (),
    on_note: OnNote | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    **selectors: Unpack[Selectors],
) -> list[Difference]:
    """Return the outputs with the largest errors relative to their own sizes, also those within the tolerance.

    The other arguments are those of `first_difference`.
    """
    if count < 1:
        raise IrqueryError(f"the number of outputs must be at least 1, not {count}")
    choices: dict[str, Any] = {"iteration": iteration, "rank": rank, "user_code": user_code, **selectors}
    return _compare_runs((path, other), count, rtol, atol, graphs, notifier(on_note), on_progress, choices)


def _compare_runs(
    paths: tuple[Path, Path],
    worst: int | None,
    rtol: float | None,
    atol: float | None,
    graphs: Path | None,
    notify: Notify,
    on_progress: Callable[[int, int], None] | None,
    choices: Mapping[str, Any],
) -> list[Difference]:
    """Return the first difference, if there is one, or the `worst` ones."""
    for name, value in (("rtol", rtol), ("atol", atol)):
        if value is not None and not 0 <= value < math.inf:
            raise IrqueryError(f"{name} must be a finite number that is not negative, not {value}")
    problems: list[IrqueryError] = []
    runs = (paths[0], read_once(os.fspath(graphs)) if graphs else None), (paths[1], None)
    sides = [_list(place, problems, graphs=named, on_note=notify, **choices) for place, named in runs]
    if not all(has_array(each) for side in sides for each in side):
        sides = [_list(place, [], graphs=named, on_note=lambda _: None, stats=True, **choices) for place, named in runs]
    remarks: list[Remark] = [ONLY_SAMPLES] if any(map(sample_test(), sides[0] + sides[1])) else []
    pairing = RunPairing(*sides)
    search = Search(rtol, atol, problems)
    try:
        for done, pair in enumerate(pairing.pairs, 1):
            search.add(pair)
            if on_progress:
                on_progress(done, len(pairing.pairs))
    except ModuleNotFoundError as error:
        raise IrqueryError(str(error)) from None
    _note_what_differs(pairing, search, remarks.append)
    for remark in remarks:
        notify(remark)
    ours, theirs = pairing.count_unpaired_outputs()
    if worst is not None:
        findings = search.worst(worst)
    elif first := search.answer():
        _note_limits(first, notify)
        findings = [first]
    else:
        findings = []
    answer = [_difference(each, search, (ours, theirs)) for each in findings]
    if problems:
        raise IncompleteError.of(problems, answer)
    if not search.compared:
        raise IrqueryError("no output of one run has a partner in the other, so nothing was compared")
    if not search.findings:
        counts = f"{plural(search.compared, 'pair')} of outputs compared, {ours + theirs} with no partner"
        if ours + theirs:
            advice = "--iteration, --rank and selectors choose a part that both runs have"
            remarks.append(Unsure(f"{counts}; {advice}"))
        try:
            require_proof("the runs are equal", remarks)
        except IrqueryError as refusal:
            raise IncompleteError.of([refusal], answer) from None
        notify(Note("note", f"equal within the tolerance: {counts}"))
    return answer


def _difference(finding: Finding, search: Search, unpaired: tuple[int, int]) -> Difference:
    output, node = finding.output, (finding.pair.cast or finding.pair.ours).first.node
    return Difference(
        output.tensor, output.other, node, output.max_error, output.rtol, output.atol, tuple(finding.inputs),
        finding.inputs_agree, search.compared, unpaired, output.is_from_statistics, output.relative_error,
        output.agrees, search.differing, output.dtypes, output.has_same_hash,
    )  # fmt: skip
