"""A command's two streams: answers on stdout; notes, warnings and progress on stderr."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from typing import ParamSpec, TextIO, TypeVar, cast

import click

from irquery.commands.progress import ProgressLine
from irquery.errors import IncompleteError
from irquery.gaps import Remark, as_note, is_warning, label_of, require_no_warning
from irquery.output.text.terminal import Line, render

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")


class Console:
    def __init__(self) -> None:
        self.color = "auto"
        self.is_json = False
        self.is_quiet = False
        self.is_strict = False
        self.remarks: list[Remark] = []
        self.progress = ProgressLine()
        self._incomplete: IncompleteError | None = None

    @staticmethod
    def current() -> Console:
        context = click.get_current_context(silent=True)
        return context.find_root().ensure_object(Console) if context else Console()

    @property
    def is_terminal(self) -> bool:
        return sys.stdout.isatty()

    @property
    def is_complete(self) -> bool:
        return self._incomplete is None

    def _has_color(self, stream: TextIO) -> bool:
        if self.color != "auto":
            return self.color == "always"
        return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def write(self, lines: Iterable[Line]) -> None:
        color = self._has_color(sys.stdout)
        for line in lines:
            self.write_text(render(line, color) + "\n")

    def write_blank_line(self) -> None:
        self.write([[]])

    def write_records(self, records: Iterable[object]) -> None:
        import json

        for record in records:
            self.write_text(json.dumps(record) + "\n")

    def write_text(self, text: str) -> None:
        self.progress.give_way_to_answer()
        sys.stdout.write(text)

    def write_file_text(self, chunks: Iterable[str]) -> None:
        """Write the content of a file. If it is redirected, it is UTF-8 in every locale."""
        if self.is_terminal:
            self.write([line] for chunk in chunks for line in chunk.removesuffix("\n").split("\n"))
        else:
            self.progress.give_way_to_answer()
            sys.stdout.buffer.writelines(chunk.encode("utf-8", "backslashreplace") for chunk in chunks)

    def say(self, label: str, text: str) -> None:
        self.progress.clear()
        first, *rest = text.split("\n")
        style = label if label in ("error", "warning") else "faint"
        lines: list[Line] = [[(f"{label}: ", style), first], *([each] for each in rest)]
        for line in lines:
            print(render(line, self._has_color(sys.stderr)), file=sys.stderr)

    def note(self, remark: Remark) -> None:
        if remark not in self.remarks and (is_warning(remark) or not self.is_quiet):
            note = as_note(remark)
            self.say(label_of(note), note.text)
        self.remarks.append(remark)

    def hint(self, hints: Iterable[str]) -> None:
        sys.stdout.flush()
        for text in hints:
            if all(note.text != text for note in map(as_note, self.remarks)):
                self.say("hint", text)

    def even_if_partial(
        self, query: Callable[_Arguments, _Answer], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Answer:
        """Run a query. If its input is incomplete, return the partial answer; `finish` then raises the error."""
        try:
            return query(*args, **kwargs)
        except IncompleteError as error:
            self._incomplete = error
            return cast(_Answer, error.partial)

    def finish(self) -> None:
        self.progress.clear()
        sys.stdout.flush()
        if self._incomplete:
            raise self._incomplete

    def fail_if_strict(self) -> None:
        if self.is_strict:
            require_no_warning(self.remarks)
