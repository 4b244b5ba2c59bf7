"""Find the tensors of a data dump, and read the CSV files that go with them."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.files.paths import expand, walk
from irquery.files.tables import read_rows
from irquery.model.dtypes import byte_size
from irquery.model.full_names import has_op_number, last_segment, strip_op_number
from irquery.model.graph import Node, Parameter
from irquery.model.operators import CALL
from irquery.queries.tensors.names import TensorName, find_tensor_name, why_unreadable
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


def _read_tables(folder: str, names: Sequence[str], problems: list[IrqueryError]) -> dict[object, list[Entry]]:
    """Return the rows of a folder's tables of statistics, by node, side and slot."""
    rows: dict[object, list[Entry]] = {}
    tables = [name for name in names if is_table(name)]
    if STATISTICS not in tables and os.path.isfile(os.path.join(folder, STATISTICS)):
        tables.append(STATISTICS)
    for table in tables:
        path = os.path.join(folder, table)
        try:
            for name, stats in read_statistics(path, problems):
                rows.setdefault(name[1:4], []).append(Entry(path, name, stats))
        except IrqueryError as error:
            problems.append(error)
    return rows


def _report_unread(folder: str, unread: Sequence[str], read: Sequence[str], problems: list[IrqueryError]) -> None:
    """Report the files that look like tensors, unless an unpacked or converted copy was read."""
    is_of_tensors = bool(re.fullmatch(r"(?:iteration_|step_)?\d+|constants", os.path.basename(os.path.abspath(folder))))
    copies = {*read, *(re.split(r"\.(?:in|out)put\.\d|\.csv$", name)[0] for name in read)}
    for name in unread:
        reason = why_unreadable(name, is_of_tensors)
        if reason and name not in copies and os.path.splitext(name)[0] not in read:
            problems.append(IrqueryError(reason, os.path.join(folder, name)))


def _read_folder(folder: str, names: Sequence[str], problems: list[IrqueryError], is_whole: bool) -> list[Entry]:
    originals: dict[str, str] = {}
    try:
        if os.path.isfile(mapping := os.path.join(folder, "mapping.csv")):
            originals = {row[0]: ",".join(row[1:]) for row in read_rows(mapping) if row}
    except IrqueryError as error:
        problems.append(error)
    rows = _read_tables(folder, names, problems)
    entries, read, unread = [], [], []
    for file_name in names:
        name = find_tensor_name(originals.get(file_name, file_name))
        if name:
            entries.append(Entry(os.path.join(folder, file_name), name, _take_stats(rows.get(name[1:4], []), name)))
        if name or is_table(file_name):
            read.append(file_name)
        else:
            unread.append(file_name)
    _report_unread(folder, unread, read, problems)
    with_files = {entry.name[1:4] for entry in entries if entry.stats is None}
    return entries + [row for slot, same in rows.items() for row in same if is_whole and slot not in with_files]


def find_entries(paths: Sequence[str], problems: list[IrqueryError]) -> list[Entry]:
    entries: list[Entry] = []
    for path in (match for each in paths for match in expand(each)[0]):
        if os.path.isdir(path):
            for folder, names in walk(path, problems):
                entries += _read_folder(folder, names, problems, is_whole=True)
        else:
            folder, name = os.path.split(path)
            entries += _read_folder(folder, [name], problems, is_whole=is_table(name))
    return list(dict.fromkeys(entries))
