"""Read the kernels' times from the tables of MindSpore's profiler."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from typing import NamedTuple

from irquery.diagnostics import Note, Notify, listing, plural
from irquery.errors import IrqueryError
from irquery.files.io import read_rows
from irquery.files.paths import rank_folder, rank_in_name, rank_mentioned, walk
from irquery.files.stage_names import without_copy_marks

_HOST_TABLE = "cpu_op_detail_info_*.csv"
_DEVICE_TABLES = ("kernel_details*.csv", "op_summary*.csv", "aicore_intermediate_*_detail.csv")
"""They describe the same kernels, so only the first kind that a recording has is read."""

_COLUMNS = (
    ("full_op_name", "op_total_time"),
    ("Op Name", "Task Duration"),
    ("Name", "Duration"),
    ("full_op_time", "execution_time"),
    ("full_kernel_name", "task_duration"),
)
"""For each kind of table, the column of the name and the column of the time, without its unit."""
_MILLISECONDS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}


class ProfileRow(NamedTuple):
    """`rank` is None if the path of the table does not tell it."""

    name: str
    time_ms: float
    rank: int | None


def read_profile(path: str, notify: Notify) -> list[ProfileRow]:
    """Return the rows of one table, or of the tables in a folder."""
    tables = _find_tables(path, notify) if os.path.isdir(path) else [path]
    notify(Note("read", listing(tables, 4)))
    rows = [row for table in tables for row in _read_table(table, notify)]
    if not rows:
        raise IrqueryError("the profile has no kernel with a time", path)
    return rows


def _find_tables(top: str, notify: Notify) -> list[str]:
    errors: list[IrqueryError] = []
    recordings: dict[tuple[str, int | None], list[str]] = {}
    for folder, names in walk(top, errors):
        for name in sorted(names):
            if any(fnmatch(name, pattern) for pattern in (_HOST_TABLE, *_DEVICE_TABLES)):
                file = os.path.join(folder, name)
                stem = name.removesuffix(".csv")
                if without_copy_marks(stem) == stem:
                    recordings.setdefault((_recording_of(file), _rank_of(file)), []).append(file)
                else:
                    notify(Note("warning", f"{file} looks like a copy, and is not read"))
    if errors:
        raise errors[0]
    if not recordings:
        raise IrqueryError(f"no profiler table here; they are named {listing([_HOST_TABLE, *_DEVICE_TABLES])}", top)
    if len({folder for folder, _ in recordings}) > len({rank for _, rank in recordings}):
        notify(Note("warning", f"{top} holds several recordings, and their times are added; name one to see it alone"))
    tables = []
    for files in recordings.values():
        host, *kinds = ([f for f in files if fnmatch(os.path.basename(f), p)] for p in (_HOST_TABLE, *_DEVICE_TABLES))
        device = next((kind for kind in kinds if kind), [])
        # Each export of a recording writes its tables again, with a later time in their names.
        latest = {re.sub(r"_\d{14,}(?=\.csv$)", "", file): file for file in device}
        tables += [*host, *latest.values()]
    return tables


def _recording_of(file: str) -> str:
    """Return the folder that the profiler made for one recording of one process, or an empty string."""
    found = re.match(r".*_ascend_ms(?=[\\/])", os.path.abspath(file))
    return found[0] if found else ""


def _rank_of(file: str) -> int | None:
    if found := re.fullmatch(r"cpu_op_detail_info_(\d+)\.csv", os.path.basename(file)):
        return int(found[1])
    if (recording := _recording_of(file)) and os.access(recording, os.R_OK):
        for name in os.listdir(recording):
            if found := re.fullmatch(r"profiler_info_(\d+)\.json", name):
                return int(found[1])
    rank = rank_mentioned(os.path.basename(recording))
    return rank_in_name(rank_folder(file) or "") if rank is None else rank


def _find_columns(header: Sequence[str], file: str, notify: Notify) -> tuple[int, int, float]:
    """Return the columns of the name and of the time, and the milliseconds in one unit of that time."""
    titles = [cell.partition("(")[0].strip() for cell in header]
    for name, time in _COLUMNS:
        if name in titles and time in titles and "Allocation Time" not in titles:  # That table is about memory.
            unit = header[titles.index(time)].partition("(")[2].rstrip(")")
            if not unit:
                notify(Note("warning", f"{file} gives no unit; its times are read as ms, and may be averages"))
            elif unit not in _MILLISECONDS:
                raise IrqueryError(f"the unit {unit!r} is not known", file, 1)
            return titles.index(name), titles.index(time), _MILLISECONDS[unit or "ms"]
    expected = "; ".join(" and ".join(pair) for pair in _COLUMNS)
    raise IrqueryError(f"is not a table of kernel times, whose columns are one of: {expected}", file)


def _read_table(file: str, notify: Notify) -> list[ProfileRow]:
    header, *body = read_rows(file) or [[]]
    name_column, time_column, scale = _find_columns(header, file, notify)
    lines = {number: cells for number, cells in enumerate(body, 2) if any(cells) and cells != header}
    for number, cells in lines.items():
        if len(cells) <= max(name_column, time_column):
            raise IrqueryError("this row is cut short", file, number)
    has_decimal_comma = _has_decimal_comma([cells[time_column] for cells in lines.values()])
    rank = _rank_of(file)
    rows = []
    for number, cells in lines.items():
        text = cells[time_column]
        if text in ("", "N/A"):
            continue
        try:
            time = float(text.replace(".", "").replace(",", ".") if has_decimal_comma else text.replace(",", ""))
        except ValueError:
            time = math.nan
        if not 0 <= time < math.inf:
            raise IrqueryError(f"{text!r} is not a time", file, number)
        rows.append(ProfileRow(cells[name_column], time * scale, rank))
    if len(rows) < len(lines):
        notify(Note("floor", f"{file} has {plural(len(lines) - len(rows), 'row')} with no time"))
    return rows


def _has_decimal_comma(numbers: Sequence[str]) -> bool:
    """A comma separates thousands only in a table that has decimal points."""
    has_comma = any("," in number for number in numbers)
    has_decimal_point = any(re.search(r"\.[^,]*$", number) and "," in number for number in numbers) or any(
        re.search(r"^0\.|\.(?!\d{3}(?:[.,]|$))", number) for number in numbers
    )
    return has_comma and not has_decimal_point
