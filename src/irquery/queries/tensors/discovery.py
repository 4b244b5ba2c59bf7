"""Find the tensors of a data dump, and read the CSV files that go with them."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.files.io import open_source
from irquery.files.paths import expand, walk
from irquery.files.tensor_names import TensorName, find_tensor_name
from irquery.model.dtypes import find_dtype
from irquery.queries.tensors.npy import Stats

STATISTICS = "statistic.csv"


class Entry(NamedTuple):
    """A dumped tensor. Where only statistics were dumped, `file` is the statistic.csv that has its row."""

    file: str
    name: TensorName
    stats: Stats | None = None

    @property
    def has_array(self) -> bool:
        return os.path.basename(self.file) != STATISTICS


def _rows(path: str) -> list[list[str]]:
    with open_source(path) as file:
        text = file.read().decode("utf-8-sig", "replace")
    try:
        return [row for row in csv.reader(io.StringIO(text, newline="")) if row]
    except csv.Error as error:
        raise IrqueryError(f"is not CSV: {error}", path) from None


def _number(row: dict[str, str], *columns: str) -> float | None:
    try:
        return sum(float(row[column]) for column in columns)
    except (KeyError, ValueError):  # The column was not asked for, or the cell is `null`.
        return None


def _statistics(path: str) -> Iterator[Entry]:
    header, *rows = _rows(path) or [[]]
    for number, cells in enumerate(rows, 2):
        row = dict(zip(map(str.strip, header), map(str.strip, cells), strict=False))
        try:
            shape = tuple(map(int, re.findall(r"\d+", row["Shape"])))
            io_, slot, dtype = row["IO"], int(row["Slot"]), find_dtype(row["Data Type"])
            name = TensorName(row["Op Type"], row["Op Name"], io_, slot, None, dtype, shape, int(row["Timestamp"]))
            nan, inf = _number(row, "NaN Count"), _number(row, "Negative Inf Count", "Positive Inf Count")
            counts = [None if count is None else int(count) for count in (nan, inf)]
        except (KeyError, ValueError, OverflowError) as error:
            raise IrqueryError(f"cannot read this row: {error}", path, number) from None
        low, high, mean = (_number(row, f"{word} Value") for word in ("Min", "Max", "Avg"))
        yield Entry(path, name, Stats(low, high, mean, *counts))


def _take_stats(rows: list[Entry], name: TensorName) -> Stats | None:
    """Take a file's row from those of its slot. A node in a loop has one for each time that it ran."""
    own = [row for row in rows if row.name.timestamp == name.timestamp] or rows * (len(rows) == 1)
    if not own:
        return None
    rows.remove(own[0])
    return own[0].stats


def _read_folder(folder: str, names: Sequence[str], problems: list[IrqueryError], is_whole: bool) -> list[Entry]:
    originals: dict[str, str] = {}
    rows: dict[object, list[Entry]] = {}
    try:
        if os.path.isfile(mapping := os.path.join(folder, "mapping.csv")):
            originals = {row[0]: ",".join(row[1:]).strip() for row in _rows(mapping)}
        if os.path.isfile(statistics := os.path.join(folder, STATISTICS)):
            for row in _statistics(statistics):
                rows.setdefault(row.name[1:4], []).append(row)
    except IrqueryError as error:
        problems.append(error)
    entries = []
    is_of_tensors = re.fullmatch(r"\d+|constants", os.path.basename(folder))
    converted = {re.split(r"\.(?:in|out)put\.\d", name)[0] for name in names if name.endswith(".npy")}
    for file_name in names:
        path = os.path.join(folder, file_name)
        if name := find_tensor_name(originals.get(file_name, file_name)):
            entries.append(Entry(path, name, _take_stats(rows.get(name[1:4], []), name)))
        elif is_of_tensors and re.fullmatch(r"\d+\.npy", file_name):
            problems.append(IrqueryError("has a shortened name that no mapping.csv explains", path))
        elif is_of_tensors and re.fullmatch(r"\d+|.+(?:\.\d+){3}", file_name) and file_name not in converted:
            problems.append(IrqueryError("is no .npy file; convert Ascend's binary dumps with CANN's tools", path))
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
            entries += _read_folder(folder, [name], problems, is_whole=name == STATISTICS)
    return list(dict.fromkeys(entries))


def rank_folder(path: str) -> str | None:
    """Return the `rank_R` folder that a path lies in."""
    found = re.match(r".*[\\/]rank_\d+(?=[\\/]|\Z)", os.path.abspath(path))
    return found[0] if found else None


def find_execution_order(near: str, graph_id: int | None) -> dict[str, int] | None:
    """Return each full name's place in the execution order, if the rank's folder has that file."""
    path = os.path.join(rank_folder(near) or near, "execution_order", f"ms_execution_order_graph_{graph_id}.csv")
    if not os.path.isfile(path):
        return None
    with open_source(path) as file:  # A full name may hold commas, and is not quoted.
        names = file.read().decode("utf-8-sig", "replace").splitlines()[1:]
    return {name.strip(): place for place, name in enumerate(names)}
