"""Read the tables of statistics that MindSpore and msprobe write in place of arrays, or beside them."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from irquery.errors import IrqueryError
from irquery.files.tables import find_whole_number, number_reader, plain_title, read_table
from irquery.model.dtypes import find_dtype
from irquery.queries.tensors.names import TensorName, find_table_name
from irquery.queries.tensors.npy import Stats, can_hold_nan

STATISTICS = "statistic.csv"

# msprobe's names for MindSpore's columns.
_SAME_COLUMNS = {"input/output": "io", "index": "slot"}

_NEEDED = ("op type", "op name", "timestamp", "io", "slot", "data type", "shape")
_FIGURES = (
    "min value",
    "max value",
    "avg value",
    "l2norm value",
    "nan count",
    "negative inf count",
    "positive inf count",
)
_NO_FIGURE = ("", "null", "none", "n/a")
_BOOLEANS = {"false": 0.0, "true": 1.0}
"""In device mode, these are the Max and Min of a Bool tensor."""

# In 2.3 and 2.4, Max and Min can lose a NaN in a tensor of about 20,000 elements or more. This leaves a margin.
_MAX_KEEPS_NAN_UP_TO = 10_000


@dataclass(frozen=True)
class TableStats(Stats):
    """The figures of one row, as they are written. From 2.3, `min`, `max` and `mean` may be NaN or Inf."""

    is_clean_if_finite: bool = False
    """Whether finite figures prove that there is no NaN or Inf."""

    @property
    def is_bad(self) -> bool:
        if super().is_bad:
            return True
        if self.nan == 0 and self.inf == 0:  # A sum of finite elements may overflow, so the counts decide.
            return False
        return not all(math.isfinite(figure or 0) for figure in (self.mean, self.l2norm))

    @property
    def is_known(self) -> bool:
        return super().is_known or self.is_clean_if_finite


def is_table(file_name: str) -> bool:
    return file_name == STATISTICS or find_table_name(file_name) is not None


def _figures(row: Mapping[str, str], read_number: Callable[[str], float]) -> dict[str, float]:
    """Return the figures that a row has. A column that was not asked for is missing, and a cell can be `null`."""
    figures = {}
    for column in _FIGURES:
        text = row.get(column, "").lower()
        if text in _BOOLEANS:
            figures[column] = _BOOLEANS[text]
        elif text not in _NO_FIGURE:
            try:
                figures[column] = read_number(row[column])
            except ValueError:
                raise ValueError(f"its {column} is {row[column]!r}, which is not a number") from None
    return figures


def _hash(row: Mapping[str, str], column: str) -> str | None:
    text = row.get(column, "").lower()
    return None if text in _NO_FIGURE else text


def _stats(row: Mapping[str, str], figures: Mapping[str, float], name: TensorName) -> Stats:
    low, high, mean = (figures.get(f"{word} value") for word in ("min", "max", "avg"))
    nan = int(figures["nan count"]) if "nan count" in figures else None
    inf_counts = [figures[column] for column in ("negative inf count", "positive inf count") if column in figures]
    inf = int(sum(inf_counts)) if len(inf_counts) == 2 else None
    l2norm = figures.get("l2norm value")
    elements = math.prod(name.shape or ())
    ends_tell = low is not None and high is not None and elements <= _MAX_KEEPS_NAN_UP_TO
    is_clean_if_finite = l2norm is not None or ends_tell or elements == 0 or not can_hold_nan(name.dtype)
    return TableStats(low, high, mean, nan, inf, l2norm, _hash(row, "md5"), _hash(row, "sha1"), is_clean_if_finite)


def _whole_number(row: Mapping[str, str], column: str) -> int:
    number = find_whole_number(row[column])
    if number is None:
        raise ValueError(f"its {column} is {row[column]!r}, which is not a whole number")
    return number


def _name(row: dict[str, str]) -> TensorName:
    side = row["io"].lower()
    if side not in ("input", "output"):
        raise ValueError(f"{row['io']!r} is neither input nor output")
    if not re.fullmatch(r"[(\[][\d,; ]*[)\]]|\d+(?:x\d+)*|", row["shape"]):
        raise ValueError(f"{row['shape']!r} is not a shape; a spreadsheet may have read it as a number")
    shape = tuple(map(int, re.findall(r"\d+", row["shape"])))
    # CANN writes `DT_FLOAT16`, and `DT_FLOAT` for Float32.
    spelling = {"DT_FLOAT": "Float32", "DT_DOUBLE": "Float64"}.get(row["data type"], row["data type"])
    dtype = find_dtype(spelling.removeprefix("DT_"))
    slot, timestamp = _whole_number(row, "slot"), _whole_number(row, "timestamp")
    return TensorName(row["op type"], row["op name"], side, slot, row.get("format"), dtype, shape, timestamp)


def _join_shape(cells: list[str]) -> list[str]:
    """Put a shape together again if it was written without quotes, and so was split at its commas."""
    joined: list[str] = []
    for cell in cells:
        if joined and re.fullmatch(r"[(\[][\d, ]+", joined[-1]):
            joined[-1] += "," + cell
        else:
            joined.append(cell)
    return joined


def _titles(plain: list[str]) -> list[str]:
    return [_SAME_COLUMNS.get(title, title) for title in plain]


def read_statistics(path: str, problems: list[IrqueryError]) -> Iterator[tuple[TensorName, Stats]]:
    """Yield each row's tensor and figures. Columns are found by the header. Bad rows go to `problems`."""
    table = read_table(path, lambda plain: len(set(_titles(plain)) & set(_NEEDED)) > 1)
    header = _titles([plain_title(title) for title in table.header]) if table else []
    # A table for one operator names it only in the file's name.
    defaults = dict(zip(_NEEDED[:3], find_table_name(os.path.basename(path)) or (), strict=False))
    missing = [column for column in _NEEDED if column not in header and column not in defaults]
    if table is None or missing:
        raise IrqueryError(f"has no column {missing[0]!r}", path, 1)
    cells_of = {number: _join_shape(cells) for number, cells in table.rows.items()}
    rows = {number: defaults | dict(zip(header, cells, strict=False)) for number, cells in cells_of.items()}
    read_number = number_reader(row[column] for row in rows.values() for column in _FIGURES if column in row)
    for number, row in rows.items():
        if re.fullmatch(r"\d[.,]?\d*[eE]\+?\d+", row.get("timestamp", "")):
            cause = f"a spreadsheet has rounded the timestamps, as in {row['timestamp']}, and their order is lost"
            raise IrqueryError(f"{cause}. Use the file as MindSpore wrote it", path, number)
        try:
            cells = cells_of[number]
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise ValueError(f"it has {len(cells)} cells, but the header has {len(header)}")
            name = _name(row)
            yield name, _stats(row, _figures(row, read_number), name)
        except (ValueError, OverflowError) as error:
            problems.append(IrqueryError(f"cannot read this row: {error}", path, number))
