"""One line on a terminal that shows how far long work has come."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from irquery.activity import current_step
from irquery.output.text.terminal import escape

_BAR_WIDTH = 24
_QUIET_SECONDS = 1
_SECONDS_BETWEEN_UPDATES = 0.25
_USUAL_COLUMNS = 80


class ProgressLine:
    def __init__(self) -> None:
        self._started = self._quiet_since = time.monotonic()
        self._done = self._total = 0
        self._length = 0
        self._has_answer = False

    @contextmanager
    def updated_by_timer(self) -> Iterator[None]:
        """Keep the line moving during one long step. A thread would make it unsafe to fork workers."""
        if os.name != "posix" or not sys.stderr.isatty():
            yield
            return
        import signal

        before = signal.signal(signal.SIGALRM, self._on_timer)
        signal.setitimer(signal.ITIMER_REAL, _QUIET_SECONDS, _SECONDS_BETWEEN_UPDATES)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)

    def _on_timer(self, number: int, frame: object) -> None:
        if not self._has_answer:
            self._draw()

    def report(self, done: int, total: int) -> None:
        self._done, self._total = done, total
        if sys.stderr.isatty():
            self._draw()

    def clear(self) -> None:
        """Remove the line, and keep it away while other text is written."""
        self._quiet_since = time.monotonic()
        if self._length:
            self._write(" " * self._length + "\r")
            self._length = 0

    def give_way_to_answer(self) -> None:
        """The reader of the answer may be a pager, which then owns the terminal. So the timer draws no more."""
        self._has_answer = True
        self.clear()

    def _draw(self) -> None:
        now, step = time.monotonic(), current_step()
        if now - self._quiet_since < _QUIET_SECONDS or not (self._total or step):
            return
        text = f"{now - self._started:.0f} s  {step}"
        if self._total:
            bar = "#" * (self._done * _BAR_WIDTH // self._total)
            text = f"[{bar:{_BAR_WIDTH}}] {self._done * 100 // self._total:3}%  {text}"
        with suppress(OSError):
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or _USUAL_COLUMNS
            text = escape(text)[: columns - 1]
            self._write(text.ljust(self._length))
            self._length = len(text)

    def _write(self, text: str) -> None:
        """The timer can come in the middle of a write to `sys.stderr`, and that cannot be entered twice."""
        with suppress(OSError):
            os.write(sys.stderr.fileno(), b"\r" + text.encode("ascii", "replace"))
