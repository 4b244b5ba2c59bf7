"""Read dumped arrays: their headers always, and their data through NumPy when it is asked for."""

from __future__ import annotations

import ast
import math
import os
from typing import Any, NamedTuple

from irquery.errors import IrqueryError
from irquery.files.io import open_source
from irquery.model.dtypes import byte_size, find_dtype, numpy_descr
from irquery.parser.encoding import decode

_ELEMENTS_AT_ONCE = 1 << 22


class Layout(NamedTuple):
    dtype: str | None
    shape: tuple[int, ...] | None
    offset: int = 0
    byte_order: str = "<"


class Stats(NamedTuple):
    """`min`, `max` and `mean` are of the finite elements. A figure that is not known is None."""

    min: float | None
    max: float | None
    mean: float | None
    nan: int | None
    inf: int | None

    @property
    def is_bad(self) -> bool:
        return bool(self.nan or self.inf) or not all(math.isfinite(end or 0) for end in (self.min, self.max))

    @property
    def is_known(self) -> bool:
        """Whether the figures tell if there is NaN or Inf. A statistic.csv may have only some columns."""
        return self.is_bad or (self.nan is not None and (self.inf is not None or None not in (self.min, self.max)))


def read_layout(path: str) -> Layout:
    """Read a .npy header. NumPy's own reader refuses `E2`, MindSpore's code for BFloat16."""
    with open_source(path) as file:
        start = file.read(12)
        length_size = 2 if start[6:7] == b"\x01" else 4
        offset = 8 + length_size + int.from_bytes(start[8 : 8 + length_size], "little")
        file.seek(8 + length_size)
        text = file.read(min(offset, 1 << 16) - 8 - length_size)
    try:
        header = ast.literal_eval(decode(text).strip()) if start.startswith(b"\x93NUMPY") else None
        descr, shape = header["descr"], tuple(map(int, header["shape"]))  # type: ignore[index]
        dtype = find_dtype(descr)
    except (ValueError, SyntaxError, TypeError, KeyError, AttributeError, RecursionError, MemoryError):
        raise IrqueryError("has no whole .npy header", path) from None
    if dtype is None:
        raise IrqueryError(f"holds elements of type {descr!r}, which are not numbers", path)
    return Layout(dtype, shape, offset, ">" if descr.startswith(">") else "<")


def data_size(path: str, layout: Layout) -> int:
    try:
        return os.path.getsize(path) - layout.offset
    except OSError as error:
        raise IrqueryError(f"cannot be read: {error.strerror}", path) from None


def check_size(path: str, layout: Layout) -> None:
    size, wanted = data_size(path, layout), byte_size(layout.dtype, layout.shape)
    if wanted is None:
        raise IrqueryError("its name gives no dtype and shape that irquery knows", path)
    if size != wanted and (size or layout.shape):  # Up to 1.2, `shape_0` is a scalar or an empty tensor.
        raise IrqueryError(f"has {size} bytes of data, but {layout.dtype} of shape {layout.shape} takes {wanted}", path)


def _numpy() -> Any:
    try:
        import numpy
    except ImportError:
        raise ModuleNotFoundError("reading arrays needs NumPy: pip install numpy") from None
    return numpy


def read_stats(path: str, layout: Layout) -> Stats:
    numpy = _numpy()
    descr = "u2" if layout.dtype == "BFloat16" else numpy_descr(layout.dtype or "")
    if descr is None:
        raise IrqueryError(f"cannot compute statistics of {layout.dtype}", path)
    if data_size(path, layout) == 0:
        return Stats(None, None, None, 0, 0)
    with open_source(path) as file:
        array = numpy.memmap(file, layout.byte_order + descr, "r", layout.offset)
    lows, highs, sums, count, nan, inf = [], [], [], 0, 0, 0
    for start in range(0, len(array), _ELEMENTS_AT_ONCE):
        part = numpy.asarray(array[start : start + _ELEMENTS_AT_ONCE])
        if layout.dtype == "BFloat16":  # The upper half of a Float32.
            part = (part.astype("u4") << 16).view("f4")
        nan += int(numpy.isnan(part).sum())
        inf += int(numpy.isinf(part).sum())
        part = part[numpy.isfinite(part)]
        if part.size and part.dtype.kind != "c":
            lows.append(part.min().item() + 0)
            highs.append(part.max().item() + 0)
            sums.append((part.astype("f8") / len(array)).sum().item())
            count += part.size
    mean = sum(sums) * (len(array) / count) if count else None
    return Stats(min(lows, default=None), max(highs, default=None), mean, nan, inf)
