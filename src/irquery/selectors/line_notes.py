"""Warn where a source line may be wrong."""

from __future__ import annotations

from collections.abc import Iterable

from irquery.diagnostics import Note, Notify
from irquery.model.graph import Node
from irquery.wording import listing, plural


def note_unsure_lines(values: Iterable[object], notify: Notify, kind: str = "warning") -> None:
    """Send a note if some of these nodes may have the line of another call."""
    unsure = [node for node in values if isinstance(node, Node) and node.is_line_unsure]
    if unsure:
        operators = listing(list(dict.fromkeys(node.op for node in unsure)), 4)
        text = (
            f"the line of {plural(len(unsure), 'node')} ({operators}) may be wrong: MindSpore's back end gives "
            "several calls one stack, and this could not be checked against the compile's validate file"
        )
        notify(Note(kind, text))
