"""Search a folder for graph files, and for whatever looks like a part of the dump but cannot be read."""

from __future__ import annotations

import os
import re

from irquery.diagnostics import plural
from irquery.errors import IrqueryError
from irquery.files.io import is_open_as, is_stream, read_head
from irquery.files.paths import rank_in_name, walk
from irquery.files.runs import LONG_HEAD_SIZE, GraphFile, describe, is_data_dump_graph, run_of
from irquery.files.stage_names import (
    VERBOSE_FOLDER,
    is_graph_name,
    may_be_graph_name,
    original_name,
    parse_name,
    without_copy_marks,
)
from irquery.files.strays import (
    copies_among,
    folder_inside_dump,
    is_stray_rank_folder,
    other_run_gap,
    skipped_note,
    written_graph_names,
)
from irquery.gaps import LeftOut, Note, Remark
from irquery.parser.detect import has_graph_inside, is_utf16_graph, refuse_foreign, starts_as_graph

_PACKED = re.compile(r"(.+?)(?:\.tar|(?:\.tar)?\.(?:gz|tgz|bz2|xz|zst|zip|7z|rar|lz4))")


class FolderSearch:
    """The graph files in one folder and below it."""

    def __init__(self, top: str) -> None:
        self.files: list[GraphFile] = []
        self.folders: list[str] = []
        self.errors: list[IrqueryError] = []
        """The files and folders that may hold graphs, and could not be read."""
        self.remarks: list[Remark] = []
        self.missing_ranks: list[Remark] = []
        self._strays: list[str] = []
        self._dumps: set[str] = set()
        """The folders in which MindSpore wrote a run or its ranks."""
        self._tensor_folders: set[str] = set()
        rank_folders: dict[str, dict[int, str]] = {}
        for folder, names in walk(top, self.errors, self._is_stray_folder):
            self.folders.append(folder)
            self._add_folder(folder, names)
            if folder != top and (rank := rank_in_name(folder)) is not None:
                rank_folders.setdefault(os.path.dirname(folder), {})[rank] = folder
        self._skip_other_runs()
        for parent, folders in rank_folders.items():
            self._check_ranks(parent, folders)
        if self._strays:
            self.remarks.append(skipped_note(self._strays))

    def _is_stray_folder(self, folder: str) -> bool:
        parent, name = os.path.split(folder)
        is_copy_of_passes = VERBOSE_FOLDER in name and name != VERBOSE_FOLDER
        is_copy_of_passes = is_copy_of_passes and os.path.isdir(os.path.join(parent, VERBOSE_FOLDER))
        if is_stray_rank_folder(folder) or is_copy_of_passes:
            self._strays.append(folder)
            return True
        original = without_copy_marks(name)
        if original != name and os.path.isdir(os.path.join(parent, original)):
            self.remarks.append(other_run_gap(folder))
            return True
        return False

    def _skip_other_runs(self) -> None:
        """The graphs of a data dump belong to the run, wherever they are."""
        graph_folders = {os.path.dirname(file.path) for file in self.files if not is_data_dump_graph(file.path)}
        strays = {folder: stray for folder in graph_folders if (stray := folder_inside_dump(folder, self._dumps))}
        self.files = [file for file in self.files if os.path.dirname(file.path) not in strays]
        self.remarks += map(other_run_gap, sorted(set(strays.values())))

    def _add_folder(self, folder: str, names: list[str]) -> None:
        if any(name.endswith((".npy", ".bin")) or name == "statistic.csv" for name in names):
            self._tensor_folders.add(folder + os.sep)
        written = written_graph_names(names)
        heads, unreadable = {}, {}
        for name in names:
            path = os.path.join(folder, name)
            try:
                if not is_stream(path) and (head := _graph_head(path, name)) is not None:
                    heads[name] = head
            except IrqueryError as error:
                unreadable[name] = error
        if written:
            self._take_written(folder, written, heads, unreadable)
        else:
            self._take_renamed(folder, heads, unreadable)

    def _take_written(
        self, folder: str, written: set[str], heads: dict[str, bytes], unreadable: dict[str, IrqueryError]
    ) -> None:
        """Take only what MindSpore wrote. Another file matters only if it stands for one of those that is gone."""
        files = [describe(os.path.join(folder, name), head) for name, head in heads.items() if name in written]
        self.files += files
        for run in {run_of(file.path) for file in files if file.name.kind in ("step", "back")}:
            self._dumps.add(run)
            if rank_in_name(run) is not None:
                self._dumps.add(os.path.dirname(run))
        others = [name for name in (*heads, *unreadable) if name not in written]
        copies = copies_among(others, written) if others else set()
        self.errors += [error for name, error in unreadable.items() if name in written]
        for name in others:
            path, original = os.path.join(folder, name), _original_of(name)
            is_gone = name not in copies and not os.path.exists(os.path.join(folder, original))
            if not (is_gone and _is_part_of_dump(original)):
                self._strays.append(path)
            elif name in unreadable:
                self.errors.append(unreadable[name])
            else:
                self.remarks.append(LeftOut(f"skipped {path}, which looks like a backup, but {original} is not there"))

    def _take_renamed(self, folder: str, heads: dict[str, bytes], unreadable: dict[str, IrqueryError]) -> None:
        """Take each graph, unless it is a backup of another."""
        for name, error in unreadable.items():
            original = _original_of(name)
            if original != name and os.path.exists(os.path.join(folder, original)):
                self._strays.append(os.path.join(folder, name))
            elif name.endswith(".txt"):  # It may be a note that only quotes a graph.
                self.remarks.append(LeftOut(str(error)))
            else:
                self.errors.append(error)
        taken = {name for name in heads if original_name(name) == name}
        for name, head in heads.items():
            path, original = os.path.join(folder, name), original_name(name)
            if original != name and original in taken:
                self._strays.append(path)
            else:
                taken.add(original)
                self.files.append(describe(path, head, original))

    def _check_ranks(self, parent: str, folders: dict[int, str]) -> None:
        """Report the ranks that have no graphs, if another rank beside them has some."""
        used = {os.path.dirname(file.path) + os.sep for file in self.files if file.name.kind != "failure"}
        if not _has_path_in(folders, used):
            return
        used |= {os.path.dirname(file.path) + os.sep for file in self.files}
        used |= {error.file + os.sep for error in self.errors if error.file}
        for rank, folder in folders.items():
            if _has_path_in({rank: folder}, used):
                continue
            if _has_path_in({rank: folder}, self._tensor_folders):  # Its tensors can still be listed.
                self.missing_ranks.append(LeftOut(f"{folder} holds tensors, but no graph files"))
            else:
                self.errors.append(IrqueryError("holds no graph files, but other ranks do", folder))
        # The ranks of a second host start at a higher number, such as 8.
        first = 0 if min(folders) < len(folders) else min(folders)
        count = max(folders) + 1 - first - len(folders)
        if count:
            example = next(rank for rank in range(first, max(folders)) if rank not in folders)
            others = f" and {plural(count - 1, 'other rank')}" if count > 1 else ""
            text = f"{parent or '.'} lacks rank_{example}{others}"
            self.missing_ranks.append(Note("warning", text))  # Not an error: a dry run dumps only the chosen ranks.


def _has_path_in(folders: dict[int, str], paths: set[str]) -> bool:
    starts = tuple(folder + os.sep for folder in folders.values())
    return any(path.startswith(starts) for path in paths)


def _original_of(name: str) -> str:
    """Return the name that a packed file or a backup had before."""
    packed = _PACKED.fullmatch(name)
    return original_name(packed[1] if packed else name)


def _is_part_of_dump(name: str) -> bool:
    return bool(written_graph_names([name])) or rank_in_name(name) is not None or name == VERBOSE_FOLDER


def _graph_head(path: str, name: str) -> bytes | None:
    """Return the start of a graph file, or None for another kind of file. Raise if it is a graph that cannot be read.

    A file that is named as a stage is always kept, so that only a query that reads it reports what is wrong.
    """
    if name.startswith("._"):  # macOS keeps a file's metadata under this name.
        return None
    if name.endswith(".npy"):  # A data dump has thousands, so they are not opened.
        return None
    if packed := _PACKED.fullmatch(name):
        if may_be_graph_name(packed[1]) or _is_part_of_dump(packed[1]):
            raise IrqueryError("is a compressed archive; unpack it first", path)
        return None
    try:
        head = read_head(path)
    except IrqueryError:
        if is_graph_name(name):
            return b""
        if may_be_graph_name(name):
            raise
        return None
    if starts_as_graph(head) or is_graph_name(name):
        return head
    if is_utf16_graph(head):
        refuse_foreign(head, path)
    if may_be_graph_name(name):
        if not head and is_open_as(path, 1):  # The shell has just made it for our output.
            return None
        if not head:
            raise IrqueryError("is empty", path)
        if name.endswith(".ir"):  # Many programs write binary .dat files.
            refuse_foreign(head, path)
        head = read_head(path, LONG_HEAD_SIZE)
    elif not name.endswith(".txt"):
        return None
    if has_graph_inside(head):
        raise IrqueryError("has other text before its graph, so it was not read; remove that text", path)
    return None


def list_by_names(folder: str) -> list[GraphFile]:
    """Return the graph files of one folder, without its backups and its subfolders. No file is opened."""
    try:
        names = os.listdir(folder or os.curdir)
    except OSError:  # A file can be read in a folder that cannot be listed.
        return []
    taken = written_graph_names(names) or {name for name in names if original_name(name) == name}
    return [GraphFile(os.path.join(folder, name), parse_name(name)) for name in taken if is_graph_name(name)]
