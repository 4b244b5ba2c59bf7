"""Write all bytes to an open descriptor, or raise."""

import io

TYPE_CHECKING = False  # The command imports this before Ctrl-C is handled, and importing `typing` is slow.
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _WaitingFile(io.FileIO):
    """A non-blocking pipe takes nothing while it is full. This file then waits for the reader."""

    def write(self, data: "ReadableBuffer") -> int:
        while (count := super().write(data)) is None:
            import select

            select.select([], [self], [])
        return count


def whole_writer(descriptor: int) -> io.BufferedWriter:
    """The buffer repeats a write that took only some of the bytes. Python's unbuffered streams do not."""
    return io.BufferedWriter(_WaitingFile(descriptor, "w", closefd=False))
