"""Read the kernels' times from the tables of MindSpore's profiler."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from typing import NamedTuple

from irquery.diagnostics import listing, plural
from irquery.errors import IrqueryError
from irquery.files.io import read_head
from irquery.files.paths import rank_folder, rank_in_name, rank_mentioned, walk
from irquery.files.strays import copies_among, skipped_note
from irquery.files.tables import find_whole_number, number_reader, plain_title, read_table
from irquery.gaps import LeftOut, Note, Notify
from irquery.model.full_names import has_op_number
from irquery.model.stage import group_by
from irquery.parser.encoding import decode

_HOST_TABLE = "cpu_op_detail_info_*.csv"
_DEVICE_TABLES = (
    "gpu_op_detail_info_*.csv",
    "kernel_details*.csv",
    "op_summary*.csv",
    "aicore_intermediate_*_detail.csv",
)
"""They describe the same kernels, so only the first kind that a recording has is read."""
_TABLES = (_HOST_TABLE, *_DEVICE_TABLES)
_EXACT_NAMES = (
    r"(?:[cg]pu_op_detail_info_\d{1,6}|kernel_details|op_summary(?:_\d{1,9}|_slice)*(?:_\d{14,})?"
    r"|aicore_intermediate_\d{1,6}_detail)\.csv"
)
"""The names as the profiler writes them. If there is such a table, those with other names are not its own."""
_OTHER_TABLES = ("gpu_activity_data_*", "operator_memory*", "task_time*", "framework_raw_*")
"""They name kernels too, but hold no time that the tables above lack."""

_NAME_TITLES = ("full op name", "op full name", "full kernel name", "full op time", "op name", "name")
_TIME_TITLES = ("op total time", "task duration", "duration", "execution time")
"""The titles that a column can have, best first."""
_MEAN_TIME_COUNT, _TOTAL_TIME_COUNT, _STEP = "execution frequency", "op occurrences", "step id"
"""The columns that tell how often a kernel ran. A table with the first has the mean time of one launch."""
_MILLISECONDS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}


class ProfileRow(NamedTuple):
    """`time_ms` is the total of some `launches`, or of the table's `steps`. What the table does not tell is None."""

    file: str
    name: str
    time_ms: float
    rank: int | None
    launches: int | None
    steps: int | None


def is_profiler_table(file_name: str) -> bool:
    return re.fullmatch(_EXACT_NAMES, file_name) is not None


def read_profile(path: str, ranks: Sequence[int], notify: Notify) -> list[ProfileRow]:
    """Return the rows of one table, or of the tables in a folder."""
    tables = _find_tables(path, notify) if os.path.isdir(path) else [path]
    if ranks:  # If no table is of these ranks, the caller says so.
        tables = [table for table in tables if _rank_of(table) in (None, *ranks)] or tables
    notify(Note("read", listing(tables, 4)))
    by_content: dict[object, list[ProfileRow]] = {}
    for table in tables:  # Two recordings never have the same times, so the second table is a copy.
        own = _read_table(table, notify)
        by_content.setdefault(tuple(row._replace(file="") for row in own), own)
    rows = [row for own in by_content.values() for row in own]
    if not rows:
        raise IrqueryError("the profile has no kernel with a time", path)
    return rows


def _has_kind(file: str, *patterns: str) -> bool:
    return any(fnmatch(os.path.basename(file), pattern) for pattern in patterns)


def _may_hold_times(file: str) -> bool:
    """Whether a file that is none of the known tables looks like one: by its name, or by its first rows."""
    if _has_kind(os.path.splitext(file)[0] + ".csv", *_TABLES) or _has_kind(os.path.splitext(file)[0], *_TABLES):
        return not os.path.exists(re.sub(r"(?:\.csv)?\.\w+$", ".csv", file))
    if not file.lower().endswith(".csv") or _has_kind(file, *_OTHER_TABLES):
        return False
    header, _, rows = decode(read_head(file)).partition("\n")
    return re.search("(?i)time|duration", header) is not None and has_op_number(rows)


def _find_tables(top: str, notify: Notify) -> list[str]:
    errors: list[IrqueryError] = []
    files = [os.path.join(folder, name) for folder, names in walk(top, errors) for name in names]
    named_as_tables = [file for file in files if _has_kind(file, *_TABLES)]
    taken = [file for file in named_as_tables if is_profiler_table(os.path.basename(file))]
    if not taken:  # They were all renamed.
        copies = copies_among(named_as_tables, named_as_tables)
        taken = [file for file in named_as_tables if file not in copies]
    others = [file for file in files if file not in taken]
    copies = copies_among(others, taken)
    if strays := [file for file in others if file in copies or file in named_as_tables]:
        notify(skipped_note(strays))
    for file in others:
        if file not in strays and _may_hold_times(file):
            text = f"{file} looks like kernel times, but is not one of the profiler's tables that irquery knows"
            notify(Note("warning", f"{text}; its times are left out"))
    recordings = group_by(taken, lambda file: (_recording_of(file), _rank_of(file)))
    if errors:
        raise errors[0]
    if not recordings:
        raise IrqueryError(f"no profiler table here; they are named {listing(_TABLES)}", top)
    tables = []
    for own in recordings.values():
        host, *kinds = ([file for file in own if _has_kind(file, pattern)] for pattern in _TABLES)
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
    if found := re.fullmatch(
        r"(?:[cg]pu_op_detail_info|aicore_intermediate)_(\d+)(?:_detail)?\.csv", os.path.basename(file)
    ):
        return int(found[1])
    if (recording := _recording_of(file)) and os.access(recording, os.R_OK):
        for name in os.listdir(recording):
            if found := re.fullmatch(r"profiler_info_(\d+)\.json", name):
                return int(found[1])
    rank = rank_mentioned(os.path.basename(recording))
    return rank_in_name(rank_folder(file) or "") if rank is None else rank


def _find_columns(titles: Sequence[str]) -> tuple[int, int] | None:
    """Return the columns of the kernel's name and of its time."""
    names = [titles.index(title) for title in _NAME_TITLES if title in titles]
    times = [titles.index(title) for title in _TIME_TITLES if title in titles]
    if not names or not times or "allocation time" in titles:  # That table is about memory.
        return None
    return names[0], times[0]


def _milliseconds_in_unit(title: str, file: str, notify: Notify) -> float:
    unit = title.partition("(")[2].rstrip(") ").strip().lower()
    if not unit:
        notify(Note("warning", f"{file} gives no unit; its times are read as ms, and may be averages"))
    elif unit not in _MILLISECONDS:
        raise IrqueryError(f"the unit {unit!r} is not known", file, 1)
    return _MILLISECONDS[unit or "ms"]


def _count(text: str, file: str, line: int) -> int:
    count = find_whole_number(text)
    if not count:
        raise IrqueryError(f"{text!r} is not a number of launches", file, line)
    return count


def _read_table(file: str, notify: Notify) -> list[ProfileRow]:
    table = read_table(file, lambda titles: _find_columns(titles) is not None)
    columns = _find_columns([plain_title(title) for title in table.header]) if table else None
    if table is None or columns is None:
        wanted = f"a name ({listing(_NAME_TITLES)}) and a time ({listing(_TIME_TITLES)})"
        raise IrqueryError(f"is not a table of kernel times, which has columns for {wanted}", file)
    (name_column, time_column), lines = columns, table.rows
    scale = _milliseconds_in_unit(table.header[time_column], file, notify)
    for number, cells in lines.items():
        if len(cells) < len(table.header):
            raise IrqueryError(f"this row is cut short: it has {len(cells)} of {len(table.header)} cells", file, number)
        if any(cells[len(table.header) :]):
            raise IrqueryError("this row has more cells than the header; a comma may lack its quotes", file, number)
    if table.has_open_end and len(table.header) - 1 in columns:
        notify(Note("warning", f"{file} does not end with a line break, so its last row may be cut short"))
    read_number = number_reader(cells[time_column] for cells in lines.values())
    rank = _rank_of(file)
    titles = [plain_title(title) for title in table.header]
    steps = None
    if _STEP in titles:
        steps = len({cells[titles.index(_STEP)] for cells in lines.values()} - {"", "N/A"}) or None
    count_title = next((title for title in (_MEAN_TIME_COUNT, _TOTAL_TIME_COUNT) if title in titles), None)
    rows = []
    for number, cells in lines.items():
        text = cells[time_column]
        if text.upper() in ("", "N/A"):
            continue
        if cells[name_column].lower() in ("", "total", "sum"):
            raise IrqueryError("this row names no kernel; if it is a total that was added, remove it", file, number)
        try:
            time = read_number(text)
        except ValueError:
            time = math.nan
        if not 0 <= time < math.inf:
            raise IrqueryError(f"{text!r} is not a time", file, number)
        launches = _count(cells[titles.index(count_title)], file, number) if count_title else None
        if launches and count_title == _MEAN_TIME_COUNT:
            time *= launches
        rows.append(ProfileRow(file, cells[name_column], time * scale, rank, launches, steps))
    if len(rows) < len(lines):
        notify(LeftOut(f"{file} has {plural(len(lines) - len(rows), 'row')} with no time"))
    return rows
