"""End the command quietly on Ctrl-C, and leave no temporary file on SIGTERM. The library never uses this."""

import os
import sys

from irquery.commands.streams import STDOUT, discard
from irquery.output import unfinished

TYPE_CHECKING = False  # Importing `typing` is slow, and Ctrl-C is not handled yet.
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
else:
    import _signal as signal  # The same functions, without the enums that `signal` builds at every start.

INTERRUPTED = 130

_was_interrupted = False


def _end_now(number: int, frame: object = None) -> None:
    """End as the signal does by default. Worker processes notice it, and end too."""
    try:
        unfinished.remove_all()
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    raise SystemExit(128 + number)  # The first process of a container ignores default actions.


def _interrupt(number: int, frame: object) -> None:
    global _was_interrupted
    _was_interrupted = True
    signal.signal(signal.SIGINT, _end_now)  # For a second Ctrl-C.
    discard(STDOUT)  # Its reader may be gone, or may never read the rest.
    raise SystemExit(INTERRUPTED)  # For a KeyboardInterrupt, click would print "Aborted!".


def _on_unraisable(error: "sys.UnraisableHookArgs") -> None:
    """Python cannot raise from a finalizer or a callback. It would print the exception and go on."""
    if _was_interrupted:
        _end_now(signal.SIGINT)
    sys.__unraisablehook__(error)


def run_with_handlers(command: "Callable[[], None]") -> None:
    """Run the command as the whole job of this process. A signal that is ignored, as under nohup, stays ignored."""
    sys.unraisablehook = _on_unraisable
    endings = [signal.SIGTERM, signal.SIGHUP] if os.name == "posix" else [signal.SIGTERM]
    for number in endings:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _end_now)
    handles_ctrl_c = signal.getsignal(signal.SIGINT) != signal.SIG_IGN
    if handles_ctrl_c:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        command()
    finally:
        if handles_ctrl_c:
            signal.signal(signal.SIGINT, _end_now)  # Python prints an exception that is raised while it exits.
        if _was_interrupted:  # Some code, such as an import, turns the exception into another one.
            unfinished.remove_all()
            raise SystemExit(INTERRUPTED)
