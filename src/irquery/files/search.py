"""Search a folder for graph files, and for whatever looks like a part of the dump but cannot be read."""

from __future__ import annotations

import os
import re

from irquery.diagnostics import listing, plural
from irquery.errors import IrqueryError
from irquery.files.io import is_stream, read_head
from irquery.files.paths import rank_in_name, walk
from irquery.files.runs import LONG_HEAD_SIZE, GraphFile, describe
from irquery.files.stage_names import is_graph_name, may_be_graph_name, original_name, parse_name, without_copy_marks
from irquery.gaps import LeftOut, Note, Remark
from irquery.parser.detect import has_graph_inside, is_utf16_graph, refuse_foreign, starts_as_graph

_PACKED = re.compile(r"(.+?)(?:\.tar|(?:\.tar)?\.(?:gz|tgz|bz2|xz|zst|zip|7z|rar|lz4))")


class FolderSearch:
    """The graph files in one folder and below it."""

    def __init__(self, top: str) -> None:
        self.files: list[GraphFile] = []
        self.errors: list[IrqueryError] = []
        """The files and folders that may hold graphs, and could not be read."""
        self.remarks: list[Remark] = []
        self.missing_ranks: list[Remark] = []
        self._backups: list[str] = []
        self._tensor_folders: set[str] = set()
        rank_folders: dict[str, dict[int, str]] = {}
        for folder, names in walk(top, self.errors, self._is_backup_folder):
            self._add_folder(folder, names)
            if folder != top and (rank := rank_in_name(folder)) is not None:
                rank_folders.setdefault(os.path.dirname(folder), {})[rank] = folder
        for parent, folders in rank_folders.items():
            self._check_ranks(parent, folders)
        if self._backups:
            text = f"skipped {plural(len(self._backups), 'backup')}: {listing(self._backups, 4)}"
            self.remarks.append(Note("note", text))

    def _is_backup_folder(self, folder: str) -> bool:
        parent, name = os.path.split(folder)
        original = without_copy_marks(name)
        if original == name or not os.path.isdir(os.path.join(parent, original)):
            return False
        if rank_in_name(original) is not None or original == "verbose_ir_files":
            self._backups.append(folder)
        else:  # It may be another run that the user wants to count.
            self.remarks.append(LeftOut(f"skipped {folder}, which looks like a backup; name it to read it"))
        return True

    def _add_folder(self, folder: str, names: list[str]) -> None:
        if any(name.endswith((".npy", ".bin")) or name == "statistic.csv" for name in names):
            self._tensor_folders.add(folder + os.sep)
        heads = {}
        for name in names:
            path = os.path.join(folder, name)
            try:
                if not is_stream(path) and (head := _graph_head(path, name)) is not None:
                    heads[name] = head
            except IrqueryError as error:
                if _has_readable_original(folder, name):
                    self._backups.append(path)
                elif name.endswith(".txt"):  # It may be a note that only quotes a graph.
                    self.remarks.append(LeftOut(str(error)))
                else:
                    self.errors.append(error)
        originals = {name: original_name(name) for name in heads}
        taken = {name for name in heads if originals[name] == name}
        stems = {parse_name(name).stem for name in taken} if len(taken) < len(heads) else set()
        for name, head in heads.items():
            path, original = os.path.join(folder, name), originals[name]
            if original == name:
                self.files.append(describe(path, head))
            elif original in taken:
                self._backups.append(path)
            elif parse_name(original).stem in stems:
                text = f"skipped {path}, which looks like a backup, but {original} is not there"
                self.remarks.append(LeftOut(text))
            else:  # The copy is all that there is of this stage.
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


def _has_readable_original(folder: str, name: str) -> bool:
    """Whether the file is a packed copy or a backup of something that lies beside it."""
    packed = _PACKED.fullmatch(name)
    original = original_name(packed[1] if packed else name)
    return original != name and os.path.exists(os.path.join(folder, original))


def _graph_head(path: str, name: str) -> bytes | None:
    """Return the start of a graph file, or None for another kind of file. Raise if it is a graph that cannot be read.

    A file that is named as a stage is always kept, so that only a query that reads it reports what is wrong.
    """
    if name.startswith("._"):  # macOS keeps a file's metadata under this name.
        return None
    if name.endswith(".npy"):  # A data dump has thousands, so they are not opened.
        return None
    if packed := _PACKED.fullmatch(name):
        if may_be_graph_name(packed[1]) or rank_in_name(packed[1]) is not None or packed[1] == "verbose_ir_files":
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
    names = [name for name in names if is_graph_name(name) and original_name(name) == name]
    return [GraphFile(os.path.join(folder, name), parse_name(name)) for name in names]
