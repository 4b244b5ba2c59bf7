"""Compare dumps one pair of files at a time, so that many ranks need little more memory than one."""

from __future__ import annotations

import gc
from collections.abc import Callable, Sequence
from typing import Any

from irquery.diagnostics import Note, Notify
from irquery.engine.executor import Executor, FileQuery, reader_of, run_on_file
from irquery.engine.results import FileResult
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.stage_selection import StageSelection
from irquery.model.graph import Module
from irquery.parser.lazy.module import FileModule
from irquery.queries.diff.changes import Change
from irquery.queries.diff.equivalence import unprinted
from irquery.queries.diff.files import compare, find_doubts, pair_files
from irquery.queries.find import note_library_lines
from irquery.selectors.line_notes import note_unsure_lines
from irquery.wording import plural

_BYTES_BETWEEN_COLLECTIONS = 1 << 20


class _CheckOnly(FileQuery):
    def run(self, module: FileModule, result: FileResult) -> None:
        return None


class _Side:
    """The files of one side. All are checked for damage at once, and each is parsed when its turn comes."""

    def __init__(self, source: StageSelection | Module) -> None:
        self._only: Module | None = None
        if isinstance(source, Module):
            self._only, self.sizes = source, {source.file: 0}
            return
        self._reader = reader_of(source, source.catalog.module_cache)
        executor, stages = Executor(source), source.choose()
        if len(stages) == 1:
            for _, module in executor.stream(stages, FileQuery()):
                self._only = module
        else:
            executor.values(stages, _CheckOnly())
        try:
            executor.close(None)
        except IncompleteError as error:  # The missing part would look like a change, so give no partial answer.
            raise IrqueryError(error.message, error.file, error.line) from None
        self.sizes = {stage.file: stage.size for stage in executor.answered}

    def read(self, file: str | None) -> Module | None:
        if file is None:
            return None
        if self._only:
            return self._only
        result, module = run_on_file(FileQuery(), file, self._reader.read)
        if error := result.error or next(iter(result.problems), None):  # It has changed since it was checked.
            raise IrqueryError(error.message, file, error.line)
        return module


class Comparison:
    """One comparison of two dumps or modules."""

    def __init__(self, is_structural: bool, ignored: Sequence[str], notify: Notify) -> None:
        self.is_structural = is_structural
        self.ignored = ignored
        self.notify = notify
        self._absent_keys = list(ignored)
        self._unprinted = 0
        self._has_changes = False
        self._line_notes: list[Note] = []
        self._selections: list[StageSelection] = []

    def run(self, a: StageSelection | Module, b: StageSelection | Module, take: Callable[[list[Change]], None]) -> None:
        """Give `take` the changes of each pair that has some. A pair is freed, unless `take` keeps its nodes."""
        old, new = _Side(a), _Side(b)
        selections = self._selections = [side for side in (a, b) if isinstance(side, StageSelection)]
        pairs = pair_files(list(old.sizes), list(new.sizes), selections)
        if len(pairs) > 1:
            befores = sum(before is not None for before, _ in pairs)
            afters = sum(after is not None for _, after in pairs)
            self.notify(Note("note", f"{befores} and {afters} graph files are paired by rank, and then in order"))
        uncollected = 0
        for before, after in pairs:
            if uncollected > _BYTES_BETWEEN_COLLECTIONS:
                gc.collect()  # Nodes and graphs refer to each other, so only the collector frees earlier pairs.
                uncollected = 0
            uncollected += old.sizes.get(before or "", 0) + new.sizes.get(after or "", 0)
            label = f"{after or before}: " if len(pairs) > 1 else ""
            self._compare_pair(old.read(before), new.read(after), label, take)
        for key in self._absent_keys:
            self.notify(Note("warning", f"no node has the attribute {key!r}, so ignoring it changes nothing"))
        if not self._has_changes and (doubts := find_doubts(selections)):
            raise IrqueryError(f"cannot prove that the dumps are equal: {doubts[0].text}")
        for note in dict.fromkeys(self._line_notes):
            self.notify(note)
        if self._unprinted:
            constants = plural(self._unprinted, "constant")
            self.notify(Note("note", f"{constants} had no printed data, and only dtype and shape were compared"))

    def _compare_pair(
        self, a: Module | None, b: Module | None, label: str, take: Callable[[list[Change]], None]
    ) -> None:
        changes = compare(a, b, self.is_structural, self.ignored)
        nodes: list[Any] = [node for module in (a, b) if module for node in module.nodes]
        self._unprinted += sum(unprinted(node.inputs) for node in nodes)
        self._absent_keys = [key for key in self._absent_keys if not any(node.has_attr(key) for node in nodes)]
        changed = [value for change in changes for value in (change.before, change.after)]
        note_library_lines(changed, self._line_notes.append, self._selections)
        note_unsure_lines(changed, lambda note: self._line_notes.append(Note(note.kind, label + note.text)))
        if changes:
            self._has_changes = True
            take(changes)
