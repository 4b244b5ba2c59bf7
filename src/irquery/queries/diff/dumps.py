"""Compare dumps one pair of files at a time, so that many ranks need little more memory than one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from irquery.diagnostics import plural
from irquery.engine.executor import Executor, tracing_reader
from irquery.engine.file_query import FileQuery, Reads, run_on_file
from irquery.engine.results import FileResult
from irquery.errors import IncompleteError, IrqueryError, MissingDataError
from irquery.files.modules import Garbage
from irquery.files.stage_selection import StageSelection
from irquery.gaps import LeftOut, Missing, Note, Notify, Remark, as_error, require_proof, undecided_nodes, with_prefix
from irquery.model.attributes import BOOKKEEPING_ATTRS
from irquery.model.graph import Module, Node
from irquery.model.stage import Stage
from irquery.parser.lazy.module import unparsed_so_far
from irquery.patterns.value_match import glob_matcher
from irquery.queries.diff.changes import Change, list_changes, require_known_wiring
from irquery.queries.diff.equivalence import unprinted
from irquery.queries.diff.file_pairs import pair_files
from irquery.queries.find import note_library_lines
from irquery.selectors.lines import note_unsure_lines
from irquery.selectors.selector import Selector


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


def require_all_compared(claim: str, selections: Sequence[StageSelection]) -> None:
    """Raise if the chosen files may not be all that should be compared. Two runs that stopped early can be equal."""
    for selection in selections:
        require_proof(claim, selection.choose().remarks, despite=[Missing])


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
            self._only, self.stages = source, [Stage(source.file, "")]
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
        self.stages = source.answered

    def read(self, stage: Stage | None) -> Module | None:
        if stage is None:
            return None
        if self._only:
            return self._only
        result, module = run_on_file(FileQuery(), stage.file, self._reader.read)
        if result.error or result.damage:  # It has changed since it was checked.
            raise result.error or as_error(result.damage[0], stage.file)
        return module


class Comparison:
    """One comparison of two dumps or modules."""

    def __init__(self, is_structural: bool, ignored: Sequence[str], selector: Selector, notify: Notify) -> None:
        self.is_structural = is_structural
        self.selector = selector
        self._has_selected = False
        self.ignored = ignored
        self.notify = notify
        self._absent_keys = list(ignored)
        self.unprinted = 0
        """How many constants have no printed data."""
        self._bookkeeping: Counter[str] = Counter()
        self._has_changes = False
        self._line_notes: list[Remark] = []
        self._selections: list[StageSelection] = []

    def run(self, a: Executor | Module, b: Executor | Module, take: Callable[[list[Change]], None]) -> None:
        """Give `take` the changes of each pair that has some. A pair is freed, unless `take` keeps its nodes."""
        old, new = _Side(a), _Side(b)
        selections = self._selections = [side.selection for side in (a, b) if isinstance(side, Executor)]
        pairs = pair_files((old.stages, new.stages), selections, self.notify)
        if len(pairs) > 1:
            befores = sum(before is not None for before, _ in pairs)
            afters = sum(after is not None for _, after in pairs)
            self.notify(Note("note", f"{befores} and {afters} graph files are paired by rank, compile and stage"))
        garbage = Garbage(_BYTES_BETWEEN_COLLECTIONS)
        for before, after in pairs:
            garbage.collect_if_large()
            stages = [stage for stage in (before, after) if stage]
            garbage.size += sum(stage.size for stage in stages)
            label = f"{stages[-1].file}: " if len(pairs) > 1 else ""
            self._compare_pair(old.read(before), new.read(after), label, take)
        if self.selector.given and not self._has_selected:
            raise IrqueryError("the selectors match no node on either side, so nothing was compared")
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
        if self.unprinted and not self._has_changes:
            constants = plural(self.unprinted, "constant")
            self.notify(LeftOut(f"the graphs are equal only as printed: the dump leaves out the data of {constants}"))

    def _select(self, module: Module) -> list[Node]:
        """Return the nodes that the selectors choose, or may choose."""
        result, _ = run_on_file(self.selector, module.file, lambda _: module)
        if result.error or result.missing_data:
            raise result.error or MissingDataError(f"has no {result.missing_data}", module.file)
        for remark in result.remarks:
            self.notify(remark)
        unknown = {node.line for remark in result.remarks for node in undecided_nodes(remark)}
        return [*result.value, *(node for node in module.nodes if unknown and node.line in unknown)]

    def _compare_pair(
        self, a: Module | None, b: Module | None, label: str, take: Callable[[list[Change]], None]
    ) -> None:
        changes = compare(a, b, self.is_structural, self.ignored)
        nodes: list[Any] = [node for module in (a, b) if module for node in module.nodes]
        compared = nodes
        if self.selector.given:
            compared = [node for module in (a, b) if module for node in self._select(module)]
            selected = set(compared)
            changes = [change for change in changes if change.before in selected or change.after in selected]
            self._has_selected = self._has_selected or bool(selected)
        self.unprinted += sum(unprinted(node.inputs) for node in compared if node.graph.module is (b or a))
        if a and b and a.is_back_end != b.is_back_end and not self.is_structural:
            back_end = a if a.is_back_end else b
            self._bookkeeping.update(key for node in back_end.nodes for key in node.attrs if key in BOOKKEEPING_ATTRS)
        if self._absent_keys:
            keys = {key for node in nodes for key in (*node.attrs, *node.graph.attrs)}
            self._absent_keys = [each for each in self._absent_keys if not any(map(glob_matcher([each]), keys))]
        changed = [value for change in changes for value in (change.before, change.after)]
        note_library_lines(changed, self._line_notes.append, self._selections)
        note_unsure_lines(changed, lambda note: self._line_notes.append(with_prefix(label, note)))
        if changes:
            self._has_changes = True
            take(changes)
