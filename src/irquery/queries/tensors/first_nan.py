"""The first NaN or Inf among dumped tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from irquery.diagnostics import Note, Notify, warn
from irquery.errors import IncompleteError, IrqueryError
from irquery.queries.tensors.listing import Path, TensorFile, tensors
from irquery.selectors.keywords import Selectors
from irquery.wording import plural

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _describe(tensor: TensorFile) -> str:
    what = f"{tensor.io} {tensor.slot} of {tensor.node.op}" if tensor.node else tensor.name
    inputs = tensor.node.inputs if tensor.node and tensor.io == "input" else ()
    source = getattr(inputs[tensor.slot], "id", None) if tensor.slot < len(inputs) else None
    when = "" if tensor.iteration is None else f", iteration {tensor.iteration}"
    return f"{what}{f' ({source})' if source else ''}{when}: {tensor.file}"


def _runs(found: Sequence[TensorFile]) -> Iterator[list[TensorFile]]:
    """Yield the tensors of each run of a node. In a loop a node runs many times, and only time orders those."""
    for _, step in groupby(found, lambda tensor: (tensor.iteration, tensor.rank)):
        runs: dict[tuple[object, ...], list[TensorFile]] = {}
        times: Counter[object] = Counter()
        for tensor in step:
            slot = tensor.graph_id, tensor.name, tensor.io, tensor.slot
            times[slot] += 1
            runs.setdefault((*slot[:2], times[slot]), []).append(tensor)
        has_loop = max(times.values()) > 1
        yield from sorted(runs.values(), key=lambda run: has_loop and min(tensor.timestamp for tensor in run))


def _search(found: Sequence[TensorFile], notify: Notify) -> TensorFile | None:
    inherited, unknown = None, 0
    for files in _runs(found):
        unknown += sum(tensor.stats is None or not tensor.stats.is_known for tensor in files)
        bad = [tensor for tensor in files if tensor.stats and tensor.stats.is_bad]
        if bad and files[0].node is not None and all(tensor.io == "output" for tensor in bad):
            inputs = tuple(tensor for tensor in files if tensor.io == "input")
            if unknown:
                notify(Note("doubt", f"{plural(unknown, 'tensor')} up to here could not be checked for NaN"))
            if not inputs:
                notify(Note("warning", "this node's inputs were not dumped, so the NaN or Inf may be in them"))
            if inherited:
                notify(Note("warning", f"NaN or Inf came in earlier, from outside, in {_describe(inherited)}"))
            return bad[0]._replace(inputs=inputs)
        inherited = inherited or next(iter(bad), None)
    if inherited:
        notify(
            Note("warning", f"NaN or Inf comes from outside the checked nodes. It is first in {_describe(inherited)}")
        )
    elif unknown:
        raise IrqueryError(f"{plural(unknown, 'tensor')} could not be checked for NaN: no data, and too few statistics")
    else:
        notify(Note("note", f"no NaN or Inf in the {plural(len(found), 'tensor')} checked"))
    return None


def first_nan(
    *paths: Path,
    graphs: Path | None = None,
    iteration: int | None = None,
    rank: int | None = None,
    on_note: Notify | None = None,
    **selectors: Unpack[Selectors],
) -> TensorFile | None:
    """Return the output of the first node that has NaN or Inf while its inputs have none.

    It takes the arguments of `tensors`, and checks only the tensors that they choose.
    """
    try:
        found = tensors(*paths, graphs=graphs, iteration=iteration, rank=rank, stats=True, on_note=on_note, **selectors)
    except IncompleteError as error:
        error.partial = _search([each for each in error.partial if each.stats], on_note or warn)
        raise
    if not found:
        raise IrqueryError("no tensor's node matches the selectors, so nothing was checked for NaN")
    return _search(found, on_note or warn)
