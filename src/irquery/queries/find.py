"""List the nodes that a query selects, or the modules of the chosen stages."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from irquery.engine.executor import Executor
from irquery.engine.file_query import FileQuery
from irquery.files.stage_names import EXECUTE
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Note, Notify
from irquery.model.graph import Module, Node
from irquery.model.stage import Stage
from irquery.selectors.selector import Selector
from irquery.selectors.typos import warn_of_typos


def note_library_lines(values: Iterable[object], notify: Notify, selections: Sequence[StageSelection]) -> None:
    """If some of these nodes have only library frames, say so, and name a better stage if the dumps have one."""
    for node in values:
        if isinstance(node, Node) and not node.graph.module.has_whole_stacks and node.frames and not node.user_frame:
            text = "some nodes have only a library's line at this stage"
            if selections and all(each.catalog.has_stage_beside(each.choose().stages, EXECUTE) for each in selections):
                text += f"; --stage {EXECUTE} has yours"
            notify(Note("note", text))
            return


def find(
    selection: StageSelection, notify: Notify, query: FileQuery, stages: Sequence[Stage] | None = None
) -> Iterator[Any]:
    """Yield the results of each file in turn. If a file was read only in part, raise at the end."""
    executor = Executor(selection, notify)
    for _, found in executor.stream(executor.choose() if stages is None else stages, query):
        yield from found
        if not (isinstance(query, Selector) and "at" in query.given):  # `at` gives its own note.
            note_library_lines(found, notify, [selection])
        del found  # Free this file before the next one is read.
    if isinstance(query, Selector):
        warn_of_typos(executor, query)
    executor.close(None)


def modules(selection: StageSelection, notify: Notify) -> list[Module]:
    executor = Executor(selection, notify)
    return executor.close([module for _, module in executor.stream(executor.choose(), FileQuery())])
