"""Compare dumps: pair their files, and refuse what cannot be compared exactly."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from irquery.diagnostics import Note, Notify
from irquery.errors import IrqueryError
from irquery.files.graph_file import rank_of
from irquery.files.stage_selection import StageSelection
from irquery.model.graph import Module
from irquery.parser.lazy.module import FileModule
from irquery.queries.diff.changes import Change, list_changes, require_known_wiring
from irquery.queries.diff.equivalence import unprinted
from irquery.queries.find import note_library_lines
from irquery.selectors.line_notes import note_unsure_lines
from irquery.wording import plural


def _require_readable(module: Module, parts: Sequence[str]) -> None:
    """Raise if the comparison met text that it could not read."""
    if not isinstance(module, FileModule):
        return
    for raw in module.unparsed_so_far():
        if raw.part in parts:
            raise IrqueryError(f"cannot compare: the {raw.part} here cannot be read", module.file, raw.line)


def _require_wiring(module: Module) -> None:
    try:
        require_known_wiring(module)
    except IrqueryError as error:
        advice = "`irquery view` shows the likely changes of every stage, and `count --by op` the totals"
        raise IrqueryError(f"{error.message}; {advice}", error.file, error.line) from None


class FilePairs(list[tuple[Any, Any]]):
    """Pairs of modules. `doubts` say why they may not be the whole of the two dumps."""

    doubts: Sequence[Note] = ()


def pair_files(
    befores: Sequence[Module], afters: Sequence[Module], selections: Sequence[StageSelection]
) -> list[tuple[Any, Any]]:
    """Pair ranks by number, and their compiles in order. Two stages of one dump are paired within each compile.

    `selections` has one item for each side that is a dump, and none for a side that is a single module.
    """
    if len(selections) < 2:
        pairs = FilePairs(zip_longest(befores, afters))
    else:
        a, b = selections
        if (a.catalog.paths, a.compile, a.rank) != (b.catalog.paths, b.compile, b.rank) or a.catalog.named:
            pairs = FilePairs(_pair_ranks(befores, afters, a.notify))
        else:
            pairs = FilePairs(_pair_stages(befores, afters, a))
    pairs.doubts = find_doubts(selections)
    return pairs


def find_doubts(selections: Sequence[StageSelection]) -> list[Note]:
    """Return the notes that say that the chosen files may not be all that should be compared."""
    notes: list[Note] = []
    for selection in selections:
        selection.changed(notify=notes.append).choose()
    return [note for note in notes if note.kind in ("floor", "doubt")]


def _pair_ranks(befores: Sequence[Module], afters: Sequence[Module], notify: Notify) -> list[tuple[Any, Any]]:
    sides: dict[int, tuple[list[Module], list[Module]]] = {}
    for side, modules in enumerate((befores, afters)):
        for module in modules:
            sides.setdefault(rank_of(module.file), ([], []))[side].append(module)
    if all(sum(bool(both[side]) for both in sides.values()) <= 1 for side in (0, 1)):
        return list(zip_longest(befores, afters))  # One rank is compared with one rank, whatever their numbers.
    pairs: list[tuple[Any, Any]] = []
    for rank, (ours, theirs) in sorted(sides.items()):
        if not ours or not theirs:
            notify(Note("warning", f"only the {'first' if ours else 'second'} dump has rank {rank}"))
        pairs += zip_longest(ours, theirs)
    return pairs


def _pair_stages(befores: Sequence[Module], afters: Sequence[Module], dump: StageSelection) -> list[tuple[Any, Any]]:
    units = {stage.file: stage.unit for stage in dump.catalog.found}
    sides: dict[object, tuple[list[Module], list[Module]]] = {}
    for side, modules in enumerate((befores, afters)):
        for module in modules:
            sides.setdefault(units.get(module.file), ([], []))[side].append(module)
    if pairs := [pair for both in sides.values() if all(both) for pair in zip_longest(*both)]:
        return pairs
    raise IrqueryError("no compile has both stages; name the two files to compare them anyway")


def compare(
    pairs: Sequence[tuple[Any, Any]], is_structural: bool, notify: Notify, ignored: Sequence[str] = ()
) -> list[Change]:
    """Compare pairs of modules. If one side of a pair is None, all nodes of the other side are added or removed."""
    if len(pairs) > 1:
        befores = sum(before is not None for before, _ in pairs)
        afters = sum(after is not None for _, after in pairs)
        notify(Note("note", f"{befores} and {afters} graph files are paired by rank, and then in order"))
    changes: list[Change] = []
    unprinted_count = 0
    for a, b in pairs:
        for module in filter(None, (a, b)):
            _require_wiring(module)
            unprinted_count += sum(unprinted(node.inputs) for node in module.nodes)
        if a and b:
            changes += list_changes(a, b, is_structural, ignored)
            for module in (a, b):
                _require_readable(module, ("node",) if is_structural else ("node", "attributes", "types"))
        elif a:
            changes += [Change("removed", node, None) for node in a.nodes]
        else:
            changes += [Change("added", None, node) for node in b.nodes]
    if not changes and isinstance(pairs, FilePairs) and pairs.doubts:
        raise IrqueryError(f"cannot prove that the dumps are equal: {pairs.doubts[0].text}")
    changed = [value for change in changes for value in (change.before, change.after)]
    note_library_lines(changed, notify)
    note_unsure_lines(changed, notify)
    if unprinted_count:
        constants = plural(unprinted_count, "constant")
        notify(Note("note", f"{constants} had no printed data, and only dtype and shape were compared"))
    return changes
