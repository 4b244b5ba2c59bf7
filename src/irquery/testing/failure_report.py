"""What the assertions share: collecting the notes of a dump, and writing the failure message."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import TracebackType
from typing import Any

from irquery.diagnostics import Note, warn
from irquery.dump import Dump, Path, load
from irquery.errors import IrqueryError
from irquery.model.graph import Node
from irquery.output.text.nodes import node_lines
from irquery.output.text.terminal import escape, render
from irquery.wording import listing

__tracebackhide__ = True

Source = Path | Dump
_MAX_NODES = 10


def describe(arguments: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in arguments.items())


def show_nodes(title: str, nodes: Sequence[Node]) -> list[str]:
    if not nodes:
        return []
    lines = [f"{title}:", *("  " + render(line) for line in node_lines(nodes[:_MAX_NODES]))]
    if len(nodes) > _MAX_NODES:
        lines.append(f"  ... and {len(nodes) - _MAX_NODES} more")
    return lines


class FailureReport:
    """A `with` block for one assertion. Inside it, any `IrqueryError` fails the test."""

    def __init__(self, wanted: str) -> None:
        self.wanted = wanted
        self.notes: list[Note] = []
        self.dumps: list[Dump] = []

    def __enter__(self) -> FailureReport:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, IrqueryError):
            raise self.failure("could not tell", str(error).split("\n")) from None
        if error is None:
            for note in dict.fromkeys(self.notes):
                warn(note)

    def open(self, source: Source) -> Dump:
        """Return a dump that sends its notes to this report."""
        dump = source if isinstance(source, Dump) else load(source)
        self.dumps.append(Dump(dump._selection.changed(notify=self.notes.append)))
        return self.dumps[-1]

    def require_certainty(self, *kinds: str) -> None:
        """Fail if there is a note of one of these kinds."""
        for note in self.notes:
            if note.kind in kinds:
                raise IrqueryError(note.text)

    def hints(self, dump: Dump, arguments: Mapping[str, Any]) -> list[str]:
        said = {note.text for note in self.notes}
        return [f"hint: {hint}" for hint in dump.hints(**arguments) if hint not in said]

    def failure(self, found: str, details: Iterable[str] = ()) -> AssertionError:
        files = dict.fromkeys(stage.file for dump in self.dumps for stage in dump._selection.quiet().choose())
        notes = [f"note: {note.text}" for note in dict.fromkeys(self.notes) if note.kind != "read"]
        lines = [f"wanted {self.wanted}, but {found}", *details, f"read: {listing(list(files)) or 'nothing'}", *notes]
        return AssertionError("\n".join(map(escape, lines)))
