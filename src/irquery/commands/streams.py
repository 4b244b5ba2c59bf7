"""Keep the command's answer and exit status right when stdout or stderr cannot be written."""

import io
import os
import sys

from irquery.output.waiting_file import whole_writer

TYPE_CHECKING = False  # Importing `typing` is slow, and Ctrl-C is not handled yet.
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

STDOUT = 1
STDERR = 2


class _LossyFile(io.FileIO):
    """A file that drops what it cannot write."""

    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data) or memoryview(data).nbytes
        except OSError:
            return memoryview(data).nbytes


def discard(descriptor: int) -> None:
    """Send all later output of a file descriptor to the null device."""
    null = os.open(os.devnull, os.O_WRONLY)
    if null != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)


def prepare_streams() -> None:
    """Make writes to stderr never fail, and those to stdout whole. Escape what the encoding does not have."""
    if sys.stderr is sys.__stderr__:
        if sys.stderr is None:
            discard(STDERR)  # Otherwise the next file that is opened would become stderr.
        encoding = sys.stderr.encoding if sys.stderr else "utf-8"
        # A console on Windows needs Python's own stream, and it is never full.
        if not (os.name == "nt" and sys.stderr and sys.stderr.isatty()):
            file = io.BufferedWriter(_LossyFile(STDERR, "w", closefd=False))
            sys.stderr = io.TextIOWrapper(file, encoding, "backslashreplace", line_buffering=True)
    if isinstance(sys.stdout, io.TextIOWrapper):
        if sys.stdout is sys.__stdout__ and not sys.stdout.isatty():
            is_unbuffered = sys.stdout.write_through
            sys.stdout = io.TextIOWrapper(whole_writer(STDOUT), sys.stdout.encoding, line_buffering=is_unbuffered)
        sys.stdout.reconfigure(errors="backslashreplace")
