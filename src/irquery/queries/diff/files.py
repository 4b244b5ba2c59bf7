"""Compare dumps: pair their files, and refuse what cannot be compared exactly."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from irquery.diagnostics import Note, Notify
from irquery.errors import IrqueryError
from irquery.files.graph_file import rank_of
from irquery.files.stage_selection import StageSelection
from irquery.model.graph import Module
from irquery.parser.lazy.module import FileModule
from irquery.queries.diff.changes import Change, list_changes, require_known_wiring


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


FilePair = tuple[str | None, str | None]


def pair_files(befores: Sequence[str], afters: Sequence[str], selections: Sequence[StageSelection]) -> list[FilePair]:
    """Pair ranks by number, and their compiles in order. Two stages of one dump are paired within each compile.

    `selections` has one item for each side that is a dump, and none for a side that is a single module.
    """
    if len(selections) < 2:
        return list(zip_longest(befores, afters))
    a, b = selections
    if (a.catalog.paths, a.compile, a.rank) != (b.catalog.paths, b.compile, b.rank) or a.catalog.named:
        return _pair_ranks(befores, afters, a.notify)
    return _pair_stages(befores, afters, a)


def find_doubts(selections: Sequence[StageSelection]) -> list[Note]:
    """Return the notes that say that the chosen files may not be all that should be compared."""
    notes: list[Note] = []
    for selection in selections:
        selection.changed(notify=notes.append).choose()
    return [note for note in notes if note.kind in ("floor", "doubt")]


def _pair_ranks(befores: Sequence[str], afters: Sequence[str], notify: Notify) -> list[FilePair]:
    sides: dict[int, tuple[list[str], list[str]]] = {}
    for side, files in enumerate((befores, afters)):
        for file in files:
            sides.setdefault(rank_of(file), ([], []))[side].append(file)
    if all(sum(bool(both[side]) for both in sides.values()) <= 1 for side in (0, 1)):
        return list(zip_longest(befores, afters))  # One rank is compared with one rank, whatever their numbers.
    pairs: list[FilePair] = []
    for rank, (ours, theirs) in sorted(sides.items()):
        if not ours or not theirs:
            notify(Note("warning", f"only the {'first' if ours else 'second'} dump has rank {rank}"))
        pairs += zip_longest(ours, theirs)
    return pairs


def _pair_stages(befores: Sequence[str], afters: Sequence[str], dump: StageSelection) -> list[FilePair]:
    units = {stage.file: stage.unit for stage in dump.catalog.found}
    sides: dict[object, tuple[list[str], list[str]]] = {}
    for side, files in enumerate((befores, afters)):
        for file in files:
            sides.setdefault(units.get(file), ([], []))[side].append(file)
    if pairs := [pair for both in sides.values() if all(both) for pair in zip_longest(*both)]:
        return pairs
    raise IrqueryError("no compile has both stages; name the two files to compare them anyway")


def compare(a: Module | None, b: Module | None, is_structural: bool, ignored: Sequence[str] = ()) -> list[Change]:
    """Compare two modules. If one is None, all nodes of the other are added or removed."""
    modules = [module for module in (a, b) if module]
    for module in modules:
        _require_wiring(module)
    if a is None:
        return [Change("added", None, node) for module in modules for node in module.nodes]
    if b is None:
        return [Change("removed", node, None) for node in a.nodes]
    changes = list_changes(a, b, is_structural, ignored)
    for module in modules:
        _require_readable(module, ("node",) if is_structural else ("node", "attributes", "types"))
    return changes
