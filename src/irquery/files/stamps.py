"""Tell whether a file is still what it was when it was listed."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterable
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.files.io import STDIN

_CLOCK_TICK = 0.01
"""Seconds. Two writes within one tick of the system's clock can get the same date."""


class Stamp(NamedTuple):
    """A program can set the date of a file back, but not `changed_ns`."""

    inode: int
    size: int
    written_ns: int
    changed_ns: int


def stamp_of(path: str) -> Stamp | None:
    """Return None for a pipe, and for a path that is not there."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    if path == STDIN or not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        return None
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def wait_for_next_tick(stamps: Iterable[Stamp | None]) -> None:
    """If something was written just now, wait until another write would give it another stamp."""
    newest = max((stamp.changed_ns for stamp in stamps if stamp), default=0)
    age = time.time() - newest / 1e9
    if abs(age) < _CLOCK_TICK:
        time.sleep(_CLOCK_TICK - age)


def stale_error(what: str, path: str) -> IrqueryError:
    advice = "load the dump again. To compare two runs, give each its own folder"
    return IrqueryError(f"{what} after the dump was loaded; {advice}", path)


def unchanged_path(working_folder: str, path: str, stamp: Stamp | None) -> str:
    """Return a path that opens a listed file from any folder. Raise if the file has changed."""
    if stamp is None:
        return path
    whole_path = os.path.join(working_folder, path)
    now = stamp_of(whole_path)
    if now != stamp:
        raise stale_error("was changed" if now else "was removed", path)
    return whole_path
