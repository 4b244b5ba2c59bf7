"""Find the tensors of a data dump, and read the CSV files that go with them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.files.paths import expand, rank_folder, walk
from irquery.files.strays import copies_among, folder_inside_dump, is_stray_rank_folder, other_run_gap, skipped_note
from irquery.files.tables import read_rows
from irquery.gaps import Notify
from irquery.model.dtypes import byte_size
from irquery.model.full_names import has_op_number, last_segment, strip_op_number
from irquery.model.graph import Node, Parameter
from irquery.model.operators import CALL
from irquery.model.stage import group_by
from irquery.queries.tensors.names import (
    TensorName,
    find_tensor_name,
    folder_numbers,
    is_tensor_folder,
    plain_spelling,
    why_unreadable,
)
from irquery.queries.tensors.npy import Stats
from irquery.queries.tensors.statistics import STATISTICS, is_table, read_statistics


class TensorFile(NamedTuple):
    """One dumped tensor. `order` is its node's place in the execution order. Constants have no iteration.

    `inputs` are the same node's dumped inputs, in the answer of `first_nan` only.
    """

    file: str
    name: str
    rank: int
    graph_id: int | None
    iteration: int | None
    io: str
    slot: int
    dtype: str | None
    shape: tuple[int, ...] | None
    format: str | None
    order: int | None
    timestamp: int
    node: Node | None
    parameter: Parameter | None
    stats: Stats | None
    inputs: tuple[TensorFile, ...] = ()

    @property
    def op(self) -> str | None:
        """The kernel's operator, also where it has no node. None for a parameter."""
        if self.node and self.node.op != CALL:
            return self.node.op
        if self.parameter:
            return None
        named = find_tensor_name(os.path.basename(self.file))
        if named and named.op:
            return None if named.op in ("Parameter", "Data") else named.op
        if self.node:
            return strip_op_number(last_segment(self.node.full_name or ""))
        return re.split("_|--", strip_op_number(self.name))[-1] if has_op_number(self.name) else None

    @property
    def bytes(self) -> int | None:
        return byte_size(self.dtype, self.shape)


class Entry(NamedTuple):
    """A dumped tensor. Where only statistics were dumped, `file` is the table that has its row."""

    file: str
    name: TensorName
    stats: Stats | None = None

    @property
    def has_array(self) -> bool:
        return not self.file.endswith(".csv")


def _take_stats(rows: list[Entry], name: TensorName) -> Stats | None:
    """Take a file's row from those of its slot. A node in a loop has one for each time that it ran."""
    own = [row for row in rows if row.name.timestamp == name.timestamp]
    if not own and len(rows) == 1:
        own = rows[:]
    if not own:
        return None
    rows.remove(own[0])
    return own[0].stats


def _slot_of(name: TensorName) -> tuple[str, str, int]:
    return plain_spelling(name.name), name.io, name.slot


def _read_tables(folder: str, tables: list[str], problems: list[IrqueryError]) -> dict[object, list[Entry]]:
    """Return the rows of a folder's tables of statistics, by node, side and slot."""
    rows: dict[object, list[Entry]] = {}
    if STATISTICS not in tables and os.path.isfile(os.path.join(folder, STATISTICS)):
        tables = [*tables, STATISTICS]
    for table in tables:
        path = os.path.join(folder, table)
        try:
            for name, stats in read_statistics(path, problems):
                rows.setdefault(_slot_of(name), []).append(Entry(path, name, stats))
        except IrqueryError as error:
            problems.append(error)
    return rows


def _report_unread(folder: str, unread: Sequence[str], read: Sequence[str], problems: list[IrqueryError]) -> None:
    """Report the files that look like tensors, unless a converted copy was read."""
    is_of_tensors = bool(re.fullmatch(r"(?:iteration_|step_)?\d+|constants", os.path.basename(os.path.abspath(folder))))
    converted = {re.split(r"\.(?:in|out)put\.\d|\.csv$", name)[0] for name in read}
    for name in unread:
        reason = why_unreadable(name, is_of_tensors, has_readable_files=bool(read))
        if reason and name not in converted:
            problems.append(IrqueryError(reason, os.path.join(folder, name)))


def _copied_tensors(tensors: Mapping[str, TensorName]) -> set[str]:
    """A copy has the time of its original. Up to 1.2 there is no time, and `moments.w` is no copy of `w`."""
    groups = group_by(tensors, lambda file: tensors[file].timestamp or _slot_of(tensors[file]))
    return {copy for files in groups.values() if len(files) > 1 for copy in copies_among(files, files)}


def _read_folder(folder: str, names: Sequence[str], problems: list[IrqueryError], is_whole: bool) -> list[Entry]:
    originals: dict[str, str] = {}
    try:
        if os.path.isfile(mapping := os.path.join(folder, "mapping.csv")):
            originals = {row[0]: ",".join(row[1:]) for row in read_rows(mapping) if row}
    except IrqueryError as error:
        problems.append(error)
    tensors = {each: name for each in names if (name := find_tensor_name(originals.get(each, each)))}
    tables = [each for each in names if is_table(each)]
    if not (tensors or tables):
        _report_unread(folder, names, (), problems)
        return []
    copies = _copied_tensors(tensors) | copies_among(tables, tables)
    rows = _read_tables(folder, [each for each in tables if each not in copies], problems)
    entries = []
    for file_name, name in tensors.items():
        if file_name not in copies:
            stats = _take_stats(rows.get(_slot_of(name), []), name)
            entries.append(Entry(os.path.join(folder, file_name), name, stats))
    read = [*tensors, *tables]
    if unread := set(names).difference(read):
        _report_unread(folder, sorted(unread - copies_among(unread, read)), read, problems)
    with_files = {_slot_of(entry.name) for entry in entries if entry.stats is None}
    return entries + [row for slot, same in rows.items() for row in same if is_whole and slot not in with_files]


class _Folder(NamedTuple):
    path: str
    entries: list[Entry]
    problems: list[IrqueryError]


def _read_tree(top: str, problems: list[IrqueryError], notify: Notify) -> list[Entry]:
    """If some folders of tensors have MindSpore's layout, read only those."""
    strays: list[str] = []

    def is_stray(path: str) -> bool:
        if is_stray_rank_folder(path):
            strays.append(path)
        return path in strays

    folders = []
    for path, names in walk(top, problems, is_stray):
        own_problems: list[IrqueryError] = []
        folders.append(_Folder(path, _read_folder(path, names, own_problems, is_whole=True), own_problems))
    if any(each.entries and is_tensor_folder(each.path) for each in folders):
        strays += [each.path for each in folders if each.entries and not is_tensor_folder(each.path)]
    if strays:
        notify(skipped_note(strays))
    folders = _without_other_runs([each for each in folders if each.path not in strays], notify)
    problems += [problem for each in folders for problem in each.problems]
    problems += _copied_folders(folders)
    return [entry for each in folders for entry in each.entries]


def _without_other_runs(folders: Sequence[_Folder], notify: Notify) -> list[_Folder]:
    """Leave out a data dump that lies inside another one."""
    ranks = {each.path: rank_folder(each.path) for each in folders if each.entries}
    dumps = {os.path.dirname(rank) for rank in ranks.values() if rank}
    inner = {}
    for path, rank in ranks.items():
        if stray := folder_inside_dump(rank or os.path.abspath(path), dumps):
            inner[path] = stray
    for stray in sorted(set(inner.values())):
        notify(other_run_gap(stray))
    return [each for each in folders if each.path not in inner]


def _copied_folders(folders: Sequence[_Folder]) -> Iterator[IrqueryError]:
    """The folder of a network has the user's own name, so the names do not tell which of two is the copy."""
    seen: dict[object, str] = {}
    for path, entries, _ in folders:
        start = min((entry.name.timestamp for entry in entries), default=0)
        if start and (rank := rank_folder(path)):
            twin = seen.setdefault((rank, folder_numbers(path), start), path)
            if twin != path:
                yield IrqueryError(f"holds the same tensors as {twin}; move the copy away", path)


def find_entries(paths: Sequence[str], problems: list[IrqueryError], notify: Notify) -> list[Entry]:
    entries: list[Entry] = []
    for path in (match for each in paths for match in expand(each)[0]):
        if os.path.isdir(path):
            entries += _read_tree(path, problems, notify)
        else:
            folder, name = os.path.split(path)
            entries += _read_folder(folder, [name], problems, is_whole=is_table(name))
    return list(dict.fromkeys(entries))
