"""List nodes: by selector, or by something that names them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from irquery.diagnostics import Note, Notify
from irquery.engine.executor import Executor, FileQuery
from irquery.files.stage_selection import StageSelection
from irquery.model.graph import Module
from irquery.model.stage import Stage
from irquery.parser.lazy.node import FileNode
from irquery.selectors.filters import has_short_stacks
from irquery.selectors.selector import Selector


def note_library_lines(values: Iterable[object], notify: Notify) -> None:
    """Say where the user's own lines are, if some of these nodes have only a library's."""
    for node in values:
        if isinstance(node, FileNode) and has_short_stacks(node.graph.module) and node.frames and not node.user_frame:
            notify(Note("note", "some nodes have only a library's line at this stage; --stage execute has yours"))
            return


def find(selection: StageSelection, query: FileQuery, stages: Sequence[Stage] | None = None) -> Iterator[Any]:
    """Yield the answers of each file in turn. An incomplete reading is raised at the end."""
    executor = Executor(selection)
    for _, found in executor.stream(selection.choose() if stages is None else stages, query):
        yield from found
        if not (isinstance(query, Selector) and "at" in query.given):  # Which has said so already.
            note_library_lines(found, selection.notify)
        del found
    executor.close(None)


def modules(selection: StageSelection) -> list[Module]:
    executor = Executor(selection)
    return executor.close([module for _, module in executor.stream(selection.choose(), FileQuery())])
