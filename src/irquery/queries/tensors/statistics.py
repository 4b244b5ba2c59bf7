"""Read the tables of statistics that MindSpore and msprobe write in place of arrays, or beside them."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator

from irquery.errors import IrqueryError
from irquery.files.io import read_rows
from irquery.model.dtypes import find_dtype
from irquery.queries.tensors.names import TensorName, find_table_name
from irquery.queries.tensors.npy import Stats, can_hold_nan

STATISTICS = "statistic.csv"

# msprobe's names for MindSpore's columns.
_SAME_COLUMNS = {"input/output": "io", "index": "slot"}

# In 2.3 and 2.4, Max and Min can lose a NaN in a tensor of about 20,000 elements or more. This leaves a margin.
_MAX_KEEPS_NAN_UP_TO = 10_000


class TableStats(Stats):
    """The figures of one row, as they are written. From 2.3, `min`, `max` and `mean` may be NaN or Inf."""

    _l2norm: float | None = None
    _is_clean_if_finite = False

    @property
    def l2norm(self) -> float | None:
        return self._l2norm

    @property
    def is_bad(self) -> bool:
        if super().is_bad:
            return True
        if self.nan == 0 and self.inf == 0:  # A sum of finite elements may overflow, so the counts decide.
            return False
        return not all(math.isfinite(figure or 0) for figure in (self.mean, self.l2norm))

    @property
    def is_known(self) -> bool:
        return super().is_known or self._is_clean_if_finite


def is_table(file_name: str) -> bool:
    return file_name == STATISTICS or find_table_name(file_name) is not None


def _number(row: dict[str, str], *columns: str) -> float | None:
    try:
        return sum(float(row[column]) for column in columns)
    except (KeyError, ValueError):  # The column was not asked for, or the cell is `null`.
        return None


def _stats(row: dict[str, str], name: TensorName) -> Stats:
    low, high, mean = (_number(row, f"{word} value") for word in ("min", "max", "avg"))
    counts = _number(row, "nan count"), _number(row, "negative inf count", "positive inf count")
    nan, inf = (None if count is None else int(count) for count in counts)
    stats = TableStats(low, high, mean, nan, inf)
    stats._l2norm = _number(row, "l2norm value")
    elements = math.prod(name.shape or ())
    ends_tell = low is not None and high is not None and elements <= _MAX_KEEPS_NAN_UP_TO
    stats._is_clean_if_finite = stats.l2norm is not None or ends_tell or elements == 0 or not can_hold_nan(name.dtype)
    return stats


def _name(row: dict[str, str]) -> TensorName:
    side = row["io"].lower()
    if side not in ("input", "output"):
        raise ValueError(f"{row['io']!r} is neither input nor output")
    shape = tuple(map(int, re.findall(r"\d+", row["shape"])))
    # CANN writes `DT_FLOAT16`, and `DT_FLOAT` for Float32.
    spelling = {"DT_FLOAT": "Float32", "DT_DOUBLE": "Float64"}.get(row["data type"], row["data type"])
    dtype = find_dtype(spelling.removeprefix("DT_"))
    slot, timestamp = int(row["slot"]), int(row["timestamp"])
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


def read_table(path: str, problems: list[IrqueryError]) -> Iterator[tuple[TensorName, Stats]]:
    """Yield each row's tensor and figures. Columns are found by the header. Bad rows go to `problems`."""
    rows = [row for row in read_rows(path) if row]
    if not rows:
        raise IrqueryError("is empty", path)
    header = [title.strip().lower() for title in rows[0] if title.strip()]
    header = [_SAME_COLUMNS.get(title, title) for title in header]
    # A table for one operator names it only in the file's name.
    from_name = find_table_name(os.path.basename(path)) or ()
    defaults = dict(zip(("op type", "op name", "timestamp"), from_name, strict=False))
    for column in ("op type", "op name", "timestamp", "io", "slot", "data type", "shape"):
        if column not in header and column not in defaults:
            raise IrqueryError(f"has no column {column!r}", path, 1)
    for number, cells in enumerate(rows[1:], 2):
        if cells == rows[0]:  # A later run appended its own header.
            continue
        cells = _join_shape(cells)
        try:
            if len(cells) < len(header):
                raise ValueError(f"it has {len(cells)} cells, but the header has {len(header)}")
            row = defaults | dict(zip(header, cells, strict=False))
            name = _name(row)
            yield name, _stats(row, name)
        except (ValueError, OverflowError) as error:
            problems.append(IrqueryError(f"cannot read this row: {error}", path, number))
