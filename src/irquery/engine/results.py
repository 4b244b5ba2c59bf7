"""The result of each file, and the notes and errors that they add up to."""

from __future__ import annotations

from typing import Any, TypeVar

from irquery.diagnostics import Note, listing, plural
from irquery.errors import IncompleteError, IrqueryError, NotAGraphError
from irquery.files.stage_names import EXECUTE
from irquery.files.stage_selection import StageSelection
from irquery.model.stage import Stage, stage_names

_Answer = TypeVar("_Answer")

SHORT_STACKS = Note("floor", "each node has only its innermost frame here, so a line can be missed")


class FileResult:
    """One file's part of an answer. Nothing in it names the file, so identical files can share it."""

    __slots__ = ("error", "lacks_frames", "missing_data", "notes", "problems", "used_choices", "value", "words")

    def __init__(self) -> None:
        self.value: Any = None
        self.error: IrqueryError | None = None
        """Why the file could not be read at all."""
        self.missing_data: str | None = None
        """The kind of data that the query needs and the file does not have."""
        self.problems: list[IrqueryError] = []
        """Why the value may be for only a part of the file."""
        self.notes: list[Note] = []
        self.lacks_frames = False
        """Whether the answer needed frames that the file does not print. The collector knows which stage has them."""
        self.used_choices: set[tuple[str, int]] = set()
        """The values of the selectors that have matched something: the selector, and the place in its list."""
        self.words: dict[str, set[Any]] = {}
        """If nothing matched, the words of the file that hints will need, by kind."""


class ResultCollector:
    """Collects the results of files, and reports every file that is missing from the answer."""

    def __init__(self, selection: StageSelection) -> None:
        self.selection = selection
        self.answered: list[Stage] = []
        self.missing_data: dict[str, list[Stage]] = {}
        self.used_choices: set[tuple[str, int]] = set()
        self.problems = selection.problems()
        self._not_graphs: list[str] = []
        self._lacking_frames: list[Stage] = []
        self._notes: dict[Note, list[Stage]] = {}

    def add(self, stage: Stage, result: FileResult) -> bool:
        """Record the result of a file, and return whether it has a value."""
        if isinstance(result.error, NotAGraphError) and stage.file in self.selection.catalog.globbed:
            self._not_graphs.append(stage.file)
            return False
        self.selection.gathered_words[stage] = result.words
        self.used_choices |= result.used_choices
        errors = [result.error] if result.error else result.problems
        for error in errors:
            self.problems.append(type(error)(error.message, stage.file, error.line))
        for note in result.notes:
            self._notes.setdefault(note, []).append(stage)
        if result.lacks_frames:
            self._lacking_frames.append(stage)
        if result.missing_data:
            self.missing_data.setdefault(result.missing_data, []).append(stage)
        elif result.error is None:
            self.answered.append(stage)
            return True
        return False

    def close(self, answer: _Answer) -> _Answer:
        """Send the notes and return the answer. Raise if some of the input could not be read."""
        notify = self.selection.notify
        if self._not_graphs:
            files = listing(self._not_graphs, 4)
            if not self.answered and not self.problems:
                raise NotAGraphError(f"none of the files holds a MindSpore graph: {files}")
            notify(Note("note", f"skipped {plural(len(self._not_graphs), 'file')} with no graph: {files}"))
        for note, stages in self._notes.items():
            notify(Note(note.kind, f"{stage_names(stages, 4)}: {note.text}"))
        if stages := self._lacking_frames:
            advice = f"; {EXECUTE} has whole stacks" if self.selection.has_stage_beside(stages, EXECUTE) else ""
            notify(Note(SHORT_STACKS.kind, f"{stage_names(stages, 4)}: {SHORT_STACKS.text}{advice}"))
        for kind, stages in self.missing_data.items():
            notify(Note("floor", f"skipped {plural(len(stages), 'file')} with no {kind}: {stage_names(stages, 4)}"))
        if self.problems and not self.answered:
            raise self.problems[0]
        if self.problems:
            raise IncompleteError.of(self.problems, answer)
        return answer
