"""Expand the paths and globs that the user gave into files and folders."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence

from irquery.errors import IrqueryError
from irquery.files.io import STDIN


def expand(path: str) -> tuple[list[str], bool]:
    """Return the files or folders that a path means, and whether it is a glob."""
    if path == STDIN:
        return [path], False
    try:
        os.stat(path)
    except (OSError, ValueError) as error:
        if not any(mark in path for mark in "*?["):
            raise IrqueryError(getattr(error, "strerror", None) or str(error), path or "''") from None
    else:
        return [path], False
    matches = _glob(os.path.expanduser(path))
    if not matches:
        raise IrqueryError("no file matches this pattern", path)
    return [match for match in matches if not os.path.isdir(match)] or matches, True


def _glob(pattern: str) -> list[str]:
    import glob

    # Take the folders that exist literally, even if their names hold brackets.
    root, rest = os.path.split(pattern)
    while root and not os.path.isdir(root) and root != os.path.dirname(root):
        root, name = os.path.split(root)
        rest = os.path.join(name, rest)
    before, stars, after = rest.partition("**" + os.sep)
    if not stars or (before and not before.endswith(os.sep)):
        return sorted(glob.glob(os.path.join(glob.escape(root), rest), recursive=True))
    # glob's own `**` would follow a loop of links until the path is too long.
    tops = glob.glob(os.path.join(glob.escape(root), before)) if root or before else [""]
    folders = [folder for top in tops for folder, _ in walk(top, [])]
    return sorted({match for folder in folders for match in _glob(os.path.join(folder, after))})


def walk(
    top: str, errors: list[IrqueryError], is_skipped: Callable[[str], bool] | None = None
) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder once, with its files' names. Folders that cannot be listed go to `errors`."""
    seen = set()
    pending = [top]
    while pending:
        folder = pending.pop()
        try:
            status = os.stat(folder or os.curdir)
            if (identity := (status.st_dev, status.st_ino or os.path.realpath(folder))) in seen:
                continue
            seen.add(identity)
            with os.scandir(folder or os.curdir) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            errors.append(IrqueryError(f"cannot be listed: {error.strerror}", folder))
            continue
        files, subfolders, links = [], [], []
        for entry in entries:
            if not _is_folder(entry):
                files.append(entry.name)
            elif is_skipped and is_skipped(os.path.join(folder, entry.name)):
                continue
            elif entry.is_symlink():
                links.append(os.path.join(folder, entry.name))
            elif not entry.name.startswith("."):
                subfolders.append(os.path.join(folder, entry.name))
        yield folder, files
        pending += reversed(subfolders)
        # Visit links last, so that a folder is listed under its real name if possible.
        pending[:0] = links


def shared_start(ours: Sequence[str], theirs: Sequence[str]) -> int:
    """Return how many components two split paths have in common at their start."""
    pairs = enumerate(zip(ours, theirs, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(ours), len(theirs)))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False
