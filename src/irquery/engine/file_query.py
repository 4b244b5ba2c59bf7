"""A query of one file: what it reads, how it runs, and when its result serves for another file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.files.modules import ModuleReader, is_copy_of
from irquery.gaps import Gap
from irquery.model.graph import Module
from irquery.model.stage import Stage
from irquery.parser import integrity
from irquery.switches import uses_shortcuts


class Reads(Enum):
    """The files that the result of a query comes from."""

    OWN_FILE = auto()
    """Its module knows no other file, and so has only the printed lines."""
    OWN_FILE_AND_LINES = auto()
    """Also the files that give the true lines and the layers."""
    ANY_FILE = auto()
    """Also others, such as a launch order beside the graph. No result is reused."""


class FileQuery:
    """What to compute for each file. To run in other processes, the query and its answers must pickle."""

    reads = Reads.ANY_FILE
    needs: Sequence[str] = ()
    """The kinds of data that a file must have for this query; see `has_data`."""
    requires_complete_file = True
    """Whether lost nodes and wrong totals make the answer incomplete."""

    def run(self, module: Module, result: FileResult) -> Any:
        """Return the answer for one file. Add its gaps and notes to `result`."""
        return module


def run_on_file(query: FileQuery, path: str, read: Callable[[str], Module]) -> tuple[FileResult, Module | None]:
    """Read one file and run the query on it. An error is stored in the result, and is not raised."""
    result = FileResult()
    module = None
    try:
        module = read(path)
        if truncation := integrity.find_truncation(module):
            result.add_damage(truncation)
        elif query.requires_complete_file:
            result.add_damage(*integrity.find_damage(module, query.needs))
        missing_data = next((kind for kind in query.needs if not _can_answer(module, kind)), None)
        if missing_data and not truncation:
            result.missing_data = missing_data
        else:
            result.value = query.run(module, result)
    except IrqueryError as error:
        result.error = error
    return result, module


def _can_answer(module: Module, kind: str) -> bool:
    """A graph of `mint` operators prints no location, and still has true lines."""
    return integrity.has_data(module, kind) or (kind == "locations" and module.tracer.has_call_tree)


class Answered(NamedTuple):
    stage: Stage
    module: Module
    result: FileResult

    def serves_for(self, stage: Stage, query: FileQuery, reader: ModuleReader) -> bool:
        """Whether the query would read the same bytes for another stage. This is the only test for reuse.

        A pass that changes nothing writes the same bytes. Two processes never do, since their addresses differ.
        """
        if query.reads is Reads.ANY_FILE or not uses_shortcuts():
            return False
        if (stage.unit, stage.size) != (self.stage.unit, self.stage.size):
            return False
        if any(isinstance(remark, Gap) and remark.file == self.stage.file for remark in self.result.remarks):
            return False  # The result names its own file.
        return is_copy_of(stage.file, self.module) and reader.role(stage.file) == reader.role(self.stage.file)
