"""Expand the paths and globs that the user gave into files and folders, and tell the rank of a path."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence

from irquery.errors import IrqueryError
from irquery.files.io import STDIN, is_in_memory


def expand(path: str) -> tuple[list[str], bool]:
    """Return the files or folders that a path means, and whether it is a glob."""
    if path == STDIN or is_in_memory(path):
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


def rank_in_name(folder: str) -> int | None:
    """Return R if the folder itself is named `rank_R`, as MindSpore names the folder of a rank."""
    found = re.fullmatch(r"rank_(0|[1-9]\d{0,5})", os.path.basename(folder))
    return int(found[1]) if found else None


def rank_in_any_spelling(folder: str) -> int | None:
    """Return R also for `rankR` or `Rank-R`, as a person names the folder into which a rank's files are copied."""
    found = re.fullmatch(r"(?i)rank[_-]?(\d{1,6})", os.path.basename(folder))
    return int(found[1]) if found else None


def rank_folder(path: str) -> str | None:
    """Return the innermost `rank_R` folder that a path is, or lies in."""
    parts = os.path.abspath(path).split(os.sep)
    while parts and rank_in_name(parts[-1]) is None:
        parts.pop()
    return os.sep.join(parts) or None


def rank_of(path: str) -> int:
    """Return the rank of the folder that a path lies in. A run on one device has no such folder, and is rank 0."""
    return rank_in_name(rank_folder(path) or "") or 0


def rank_mentioned(path: str) -> int | None:
    """Return the rank in a name that a launcher, a profiler or a person chose: `worker_3.log`, `rank_1.tar.gz`."""
    ranks = re.findall(r"(?:^|[\\/._])(?:worker|rank|device)_?(\d{1,9})(?=[\\/._]|\Z)", path)
    return int(ranks[-1]) if ranks else None
