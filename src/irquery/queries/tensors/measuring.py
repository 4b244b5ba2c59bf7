"""Read the layouts and statistics of many tensors, and report progress."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Literal

from irquery.errors import IrqueryError
from irquery.queries.tensors import npy
from irquery.queries.tensors.discovery import Entry
from irquery.queries.tensors.npy import Layout, Stats

Progress = Callable[[int, int], None]
"""Receives the bytes done and the total."""

Detail = Literal["layout", "nan", "stats"]
"""How much is read. With `nan`, a kernel's arrays get full statistics only if one of its tensors has NaN or Inf."""

_CLEAN = Stats(None, None, None, 0, 0)


class Measurer:
    """Measures tensors, kernel by kernel. Files that cannot be read are collected in `problems`."""

    def __init__(self, detail: Detail, on_progress: Progress | None) -> None:
        self.detail = detail
        self.on_progress = on_progress
        self.problems: list[IrqueryError] = []
        self._sizes: dict[str, int] = {}
        self._done = 0
        self._total = 0

    def expect(self, entries: Iterable[Entry]) -> None:
        """Set the total for the progress reports."""
        if self.on_progress:
            for entry in entries:
                with suppress(OSError):  # Reading the file reports this.
                    self._sizes[entry.file] = os.path.getsize(entry.file)
            self._total = sum(self._sizes.values())

    def mark_done(self, entries: Iterable[Entry]) -> None:
        if self.on_progress:
            self._done += sum(self._sizes.pop(entry.file, 0) for entry in entries)
            self.on_progress(self._done, self._total)

    def measure(self, kernel: Sequence[Entry]) -> list[tuple[Layout, Stats | None]]:
        """Return the layout and the statistics of each tensor of one kernel."""
        measured = [self._measure(entry, self.detail) for entry in kernel]
        if self.detail == "nan" and any(stats and stats.is_bad for _, stats in measured):
            for index, entry in enumerate(kernel):
                if measured[index][1] is _CLEAN:
                    measured[index] = self._measure(entry, "stats")
        return measured

    def _measure(self, entry: Entry, detail: Detail) -> tuple[Layout, Stats | None]:
        layout = Layout(entry.name.dtype, entry.name.shape)
        stats = None if detail == "layout" else entry.stats
        if not entry.has_array:
            return layout, stats
        try:
            layout = npy.tensor_layout(entry.file, entry.name)
            npy.check_size(entry.file, layout)
            npy.check_dtype(entry.file, entry.name, layout)
            if detail == "layout" or (stats and stats.nan is not None and stats.inf is not None):
                return layout, stats
            if detail == "nan" and not npy.has_nan_or_inf(entry.file, layout):
                return layout, _CLEAN
            stats = npy.read_stats(entry.file, layout)
        except IrqueryError as error:
            self.problems.append(error)
        except ModuleNotFoundError as error:
            raise IrqueryError(str(error)) from None
        return layout, stats
