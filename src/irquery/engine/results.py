"""The result of each file, and the remarks and errors that they add up to."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeVar

from irquery.diagnostics import listing, plural
from irquery.errors import IncompleteError, IrqueryError, NotAGraphError
from irquery.files.stage_choice import Default, folder_errors, read_note, rerun_warnings
from irquery.files.stage_names import EXECUTE
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Damaged, Gap, LeftOut, Note, Notify, Remark, Undecided, as_error, undecided_nodes, with_prefix
from irquery.model.stage import Stage, stage_names

_Answer = TypeVar("_Answer")

SHORT_STACKS = LeftOut("each node has only its innermost frame here, so a line can be missed")


class FileResult:
    """One file's part of an answer, with its gaps."""

    __slots__ = ("error", "missing_data", "remarks", "slips", "used_choices", "value", "words")

    def __init__(self) -> None:
        self.value: Any = None
        self.error: IrqueryError | None = None
        """Why the file could not be read at all."""
        self.missing_data: str | None = None
        """The kind of data that the query needs and the file does not have."""
        self.remarks: list[Remark] = []
        self.slips: list[str] = []
        """If nothing matched, how the question may have missed something that the file holds."""
        self.used_choices: set[tuple[str, int]] = set()
        """The values of the selectors that have matched something: the selector, and the place in its list."""
        self.words: dict[str, set[Any]] = {}
        """If nothing matched, the words of the file that hints will need, by kind."""

    def add_damage(self, *errors: IrqueryError) -> None:
        """Record why the value may be for only a part of the file."""
        self.remarks += [Damaged(error.message, line=error.line) for error in errors]

    @property
    def damage(self) -> list[Damaged]:
        return [remark for remark in self.remarks if isinstance(remark, Damaged)]


class ResultCollector:
    """Collects the results of files, and reports every file that is missing from the answer."""

    def __init__(self, selection: StageSelection, notify: Notify) -> None:
        self.selection = selection
        self.notify = notify
        self.answered: list[Stage] = []
        self.missing_data: dict[str, list[Stage]] = {}
        self.used_choices: set[tuple[str, int]] = set()
        self.problems = folder_errors(selection.catalog, selection.choice)
        self.slips: list[str] = []
        self._not_graphs: list[str] = []
        self._undecided: dict[Remark, list[Undecided]] = {}
        self._remarks: dict[Remark, list[Stage]] = {}

    def choose(self, default: Default = Default.VALIDATE) -> list[Stage]:
        """Return the stages to read. Say which they are, and what they leave out."""
        stages, remarks = self.selection.choose(default)
        for remark in remarks:
            self.notify(remark)
        if self.selection.catalog.found or self.selection.catalog.globbed:
            self.notify(read_note(stages))
        return stages

    def warn_of_reruns(self) -> None:
        """This is for a list of files or compiles. It claims nothing about what the folders lack."""
        for warning in rerun_warnings(self.selection.catalog, self.selection.choice):
            self.notify(warning)

    def add(self, stage: Stage, result: FileResult) -> bool:
        """Record the result of a file, and return whether it has a value."""
        if isinstance(result.error, NotAGraphError) and stage.file in self.selection.catalog.globbed:
            self._not_graphs.append(stage.file)
            return False
        self.selection.catalog.gathered_words[stage] = result.words
        self.used_choices |= result.used_choices
        self.slips += result.slips
        if error := result.error:
            self.problems.append(type(error)(error.message, stage.file, error.line))
            return False
        for remark in dict.fromkeys(result.remarks):
            if isinstance(remark, Damaged):
                self.problems.append(as_error(remark, stage.file))
            else:
                self._remarks.setdefault(remark, []).append(stage)
        for remark in result.remarks:
            for node in undecided_nodes(remark):
                self._undecided.setdefault(remark, []).append(node._replace(stage=stage))
        if result.missing_data:
            self.missing_data.setdefault(result.missing_data, []).append(stage)
            return False
        self.answered.append(stage)
        return True

    def close(self, answer: _Answer) -> _Answer:
        """Send the remarks and return the answer. Raise if some of the input could not be read."""
        if self._not_graphs:
            files = listing(self._not_graphs, 4)
            if not self.answered and not self.problems:
                raise NotAGraphError(f"none of the files holds a MindSpore graph: {files}")
            self.notify(Note("note", f"skipped {plural(len(self._not_graphs), 'file')} with no graph: {files}"))
        with_short_stacks = self._remarks.pop(SHORT_STACKS, [])
        for remark, stages in self._remarks.items():
            if isinstance(remark, Gap) and remark.nodes:
                remark = replace(remark, nodes=tuple(self._undecided[remark]))
            self.notify(with_prefix(f"{stage_names(stages, 4)}: ", remark))
        if stages := with_short_stacks:
            has_better = self.selection.catalog.has_stage_beside(stages, EXECUTE)
            advice = f"; {EXECUTE} has whole stacks" if has_better else ""
            self.notify(LeftOut(f"{stage_names(stages, 4)}: {SHORT_STACKS.text}{advice}"))
        for kind, stages in self.missing_data.items():
            self.notify(LeftOut(f"skipped {plural(len(stages), 'file')} with no {kind}: {stage_names(stages, 4)}"))
        if self.problems and not self.answered:
            raise self.problems[0]
        if self.problems:
            raise IncompleteError.of(self.problems, answer)
        return answer
