"""Compare dumps one pair of files at a time, so that many ranks need little more memory than one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

from irquery.diagnostics import plural
from irquery.engine.executor import Executor, tracing_reader
from irquery.engine.file_query import FileQuery, Reads, run_on_file
from irquery.engine.results import FileResult
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.modules import Garbage
from irquery.files.paths import rank_of
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Missing, Note, Notify, Remark, as_error, require_proof, with_prefix
from irquery.model.attributes import BOOKKEEPING_ATTRS
from irquery.model.graph import Module
from irquery.parser.lazy.module import unparsed_so_far
from irquery.queries.diff.changes import Change, list_changes, require_known_wiring
from irquery.queries.diff.equivalence import unprinted
from irquery.queries.find import note_library_lines
from irquery.selectors.lines import note_unsure_lines


def _require_readable(module: Module, parts: Sequence[str]) -> None:
    """Raise if the comparison met text that it could not read."""
    for raw in unparsed_so_far(module):
        if raw.part in parts:
            raise IrqueryError(f"cannot compare: the {raw.part} here cannot be read", module.file, raw.line)


def _require_wiring(module: Module) -> None:
    try:
        require_known_wiring(module)
    except IrqueryError as error:
        advice = "`irquery view` shows the likely changes of every stage, and `count --by op` the totals"
        raise IrqueryError(f"{error.message}; {advice}", error.file, error.line) from None


FilePair = tuple[str | None, str | None]


def pair_files(
    befores: Sequence[str], afters: Sequence[str], selections: Sequence[StageSelection], notify: Notify
) -> list[FilePair]:
    """Pair ranks by number, and their compiles in order. Two stages of one dump are paired within each compile.

    `selections` has one item for each side that is a dump, and none for a side that is a single module.
    """
    if len(selections) < 2:
        return list(zip_longest(befores, afters))
    a, b = selections
    ours, theirs = ((each.catalog.paths, each.choice.compiles, each.choice.ranks) for each in (a, b))
    if ours != theirs or a.catalog.named:
        return _pair_ranks(befores, afters, notify)
    return _pair_stages(befores, afters, a)


def require_all_compared(claim: str, selections: Sequence[StageSelection]) -> None:
    """Raise if the chosen files may not be all that should be compared. Two runs that stopped early can be equal."""
    for selection in selections:
        require_proof(claim, selection.choose().remarks, despite=[Missing])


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


_BYTES_BETWEEN_COLLECTIONS = 1 << 20


class _CheckOnly(FileQuery):
    reads = Reads.OWN_FILE

    def run(self, module: Module, result: FileResult) -> None:
        return None


class _Side:
    """The files of one side. All are checked for damage at once, and each is parsed when its turn comes."""

    def __init__(self, source: Executor | Module) -> None:
        self._only: Module | None = None
        if isinstance(source, Module):
            self._only, self.sizes = source, {source.file: 0}
            return
        stages = source.choose()
        self._reader = tracing_reader(source.selection, stages, is_shared=True)
        if len(stages) == 1:
            for _, module in source.stream(stages, FileQuery()):
                self._only = module
        else:
            source.values(stages, _CheckOnly())
        try:
            source.close(None)
        except IncompleteError as error:  # The missing part would look like a change, so give no partial answer.
            raise IrqueryError(error.message, error.file, error.line) from None
        self.sizes = {stage.file: stage.size for stage in source.answered}

    def read(self, file: str | None) -> Module | None:
        if file is None:
            return None
        if self._only:
            return self._only
        result, module = run_on_file(FileQuery(), file, self._reader.read)
        if result.error or result.damage:  # It has changed since it was checked.
            raise result.error or as_error(result.damage[0], file)
        return module


class Comparison:
    """One comparison of two dumps or modules."""

    def __init__(self, is_structural: bool, ignored: Sequence[str], notify: Notify) -> None:
        self.is_structural = is_structural
        self.ignored = ignored
        self.notify = notify
        self._absent_keys = list(ignored)
        self._unprinted = 0
        self._bookkeeping: Counter[str] = Counter()
        self._has_changes = False
        self._line_notes: list[Remark] = []
        self._selections: list[StageSelection] = []

    def run(self, a: Executor | Module, b: Executor | Module, take: Callable[[list[Change]], None]) -> None:
        """Give `take` the changes of each pair that has some. A pair is freed, unless `take` keeps its nodes."""
        old, new = _Side(a), _Side(b)
        selections = self._selections = [side.selection for side in (a, b) if isinstance(side, Executor)]
        pairs = pair_files(list(old.sizes), list(new.sizes), selections, self.notify)
        if len(pairs) > 1:
            befores = sum(before is not None for before, _ in pairs)
            afters = sum(after is not None for _, after in pairs)
            self.notify(Note("note", f"{befores} and {afters} graph files are paired by rank, and then in order"))
        garbage = Garbage(_BYTES_BETWEEN_COLLECTIONS)
        for before, after in pairs:
            garbage.collect_if_large()
            garbage.size += old.sizes.get(before or "", 0) + new.sizes.get(after or "", 0)
            label = f"{after or before}: " if len(pairs) > 1 else ""
            self._compare_pair(old.read(before), new.read(after), label, take)
        for key in self._absent_keys:
            self.notify(Note("warning", f"no node has the attribute {key!r}, so ignoring it changes nothing"))
        if not self._has_changes:
            require_all_compared("the dumps are equal", selections)
        for note in dict.fromkeys(self._line_notes):
            self.notify(note)
        if self._bookkeeping:
            attributes = plural(self._bookkeeping.total(), "bookkeeping attribute")
            keys = ", ".join(key for key, _ in self._bookkeeping.most_common())
            self.notify(Note("note", f"{attributes} of the back end are not compared: {keys}"))
        if self._unprinted:
            constants = plural(self._unprinted, "constant")
            self.notify(Note("note", f"{constants} had no printed data, and only dtype and shape were compared"))

    def _compare_pair(
        self, a: Module | None, b: Module | None, label: str, take: Callable[[list[Change]], None]
    ) -> None:
        changes = compare(a, b, self.is_structural, self.ignored)
        nodes: list[Any] = [node for module in (a, b) if module for node in module.nodes]
        self._unprinted += sum(unprinted(node.inputs) for node in nodes)
        if a and b and a.is_back_end != b.is_back_end and not self.is_structural:
            back_end = a if a.is_back_end else b
            self._bookkeeping.update(key for node in back_end.nodes for key in node.attrs if key in BOOKKEEPING_ATTRS)
        self._absent_keys = [key for key in self._absent_keys if not any(node.has_attr(key) for node in nodes)]
        changed = [value for change in changes for value in (change.before, change.after)]
        note_library_lines(changed, self._line_notes.append, self._selections)
        note_unsure_lines(changed, lambda note: self._line_notes.append(with_prefix(label, note)))
        if changes:
            self._has_changes = True
            take(changes)
