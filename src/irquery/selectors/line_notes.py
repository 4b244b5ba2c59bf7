"""Warn where a source line may be wrong or missing."""

from __future__ import annotations

from collections.abc import Iterable

from irquery.diagnostics import Note, Notify
from irquery.engine.results import SHORT_STACKS, FileResult
from irquery.model.graph import Module, Node
from irquery.parser.lazy.module import FileModule
from irquery.wording import listing, plural

UNSURE_LINES = "may be wrong: MindSpore's back end gives"


def note_unsure_lines(values: Iterable[object], notify: Notify, kind: str = "warning") -> None:
    """Send a note if some of these nodes may have the line of another call."""
    unsure = [node for node in values if isinstance(node, Node) and node.is_line_unsure]
    if unsure:
        operators = listing(list(dict.fromkeys(node.op for node in unsure)), 4)
        text = (
            f"the line of {plural(len(unsure), 'node')} ({operators}) {UNSURE_LINES} "
            "several calls one stack, and this could not be checked against the front end's last graph"
        )
        notify(Note(kind, text))


def has_short_stacks(module: Module) -> bool:
    """Whether no node has more than its innermost frame. The file's content tells this, and its name does not."""
    return isinstance(module, FileModule) and not module.has_whole_stacks


def note_short_stacks(module: Module, result: FileResult) -> None:
    if has_short_stacks(module):
        result.notes.append(SHORT_STACKS)
