"""Read dumped arrays: their headers always, and their data through NumPy when it is asked for."""

from __future__ import annotations

import ast
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from irquery.errors import IrqueryError
from irquery.files.io import open_source
from irquery.model.dtypes import byte_size, find_dtype, numpy_descr
from irquery.parser.encoding import decode
from irquery.queries.tensors.names import TensorName

# A piece of this size stays in the processor's cache. Reading such pieces is faster than mapping the file.
_ELEMENTS_AT_ONCE = 1 << 16

# The codes that MindSpore 2.2 and 2.3 write into a header for BFloat16. NumPy knows neither.
_OLD_BFLOAT16_CODES = ("h2", "T2")

# From 2.4, MindSpore converts these dtypes before it writes them. The file's name keeps the first dtype.
_WRITTEN_AS = {"BFloat16": "Float32", "Int4": "Int8"}

# NaN and Inf have all bits of the exponent set. For 16-bit floats, a test of the bits is much faster than NumPy's.
_EXPONENT_BITS = {"Float16": 0x7C00, "BFloat16": 0x7F80}


class Layout(NamedTuple):
    """How a file holds its elements.

    `dtype` is the one that the data really has. `declared` is the tensor's dtype in the graph, where that is another.
    """

    dtype: str | None
    shape: tuple[int, ...] | None
    offset: int = 0
    byte_order: str = "<"
    declared: str | None = None
    is_fortran_order: bool = False

    @property
    def listed_dtype(self) -> str | None:
        """A wider float can hold values that the declared one cannot. The bytes of an Int4 file cannot."""
        return "Int4" if self.declared == "Int4" else self.dtype


LISTED_FIGURES = ("min", "max", "mean", "nan", "inf")
"""The fields of `Stats` that a listing of tensors shows."""


@dataclass(frozen=True)
class Stats:
    """`min`, `max` and `mean` are of the finite elements. A figure that is not known is None."""

    min: float | None
    max: float | None
    mean: float | None
    nan: int | None
    inf: int | None
    l2norm: float | None = None
    """The L2 norm, if a statistic.csv gives it."""
    md5: str | None = None
    sha1: str | None = None
    """The hashes of the tensor's bytes, if a statistic.csv gives them."""

    def listed_figures(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in LISTED_FIGURES}

    @property
    def is_bad(self) -> bool:
        """Whether the figures show NaN or Inf."""
        return bool(self.nan or self.inf) or not all(math.isfinite(end or 0) for end in (self.min, self.max))

    @property
    def is_known(self) -> bool:
        """Whether the figures tell if there is NaN or Inf. A statistic.csv may have only some columns."""
        return self.is_bad or (self.nan is not None and (self.inf is not None or None not in (self.min, self.max)))


def tensor_layout(path: str, name: TensorName) -> Layout:
    """Return the layout of a .npy file, or of a .bin file of 1.x. Call `check_size` before you read the data."""
    if name.op is None:
        return Layout(name.dtype, name.shape)
    layout = read_layout(path)
    if name.dtype and _WRITTEN_AS.get(name.dtype) == layout.dtype:
        return layout._replace(declared=name.dtype)
    return layout


def check_dtype(path: str, name: TensorName, layout: Layout) -> None:
    if name.dtype not in (None, layout.dtype, layout.declared):
        raise IrqueryError(f"is named {name.dtype}, but holds {layout.dtype}", path)


@lru_cache(maxsize=1024)
def _parse_header(text: bytes) -> dict[str, Any]:
    """A dump has thousands of files but few different headers, so each is parsed once."""
    return dict(ast.literal_eval(decode(text).strip()))


def read_layout(path: str) -> Layout:
    """Read a .npy header. NumPy's own reader refuses MindSpore's codes for BFloat16."""
    with open_source(path) as file:
        start = file.read(12)
        length_size = 2 if start[6:7] == b"\x01" else 4
        offset = 8 + length_size + int.from_bytes(start[8 : 8 + length_size], "little")
        file.seek(8 + length_size)
        text = file.read(min(offset, 1 << 16) - 8 - length_size)
    try:
        header = _parse_header(text) if start.startswith(b"\x93NUMPY") else None
        descr, shape = header["descr"], tuple(map(int, header["shape"]))  # type: ignore[index]
        dtype = "BFloat16" if descr.lstrip("<>|=") in _OLD_BFLOAT16_CODES else find_dtype(descr)
        is_fortran_order = bool(header.get("fortran_order"))  # type: ignore[union-attr]
    except (ValueError, SyntaxError, TypeError, KeyError, AttributeError, OverflowError, RecursionError, MemoryError):
        raise IrqueryError("has no whole .npy header", path) from None
    if dtype is None:
        raise IrqueryError(f"holds elements of type {descr!r}, which are not numbers", path)
    layout = Layout(dtype, shape, offset, ">" if descr.startswith(">") else "<", None, is_fortran_order)
    # On CPU, a Float16 operator may run a Float32 kernel. Its files then have a Float16 header and Float32 data.
    if dtype == "Float16" and 0 < data_size(path, layout) == byte_size("Float32", shape):
        return layout._replace(dtype="Float32", declared="Float16")
    return layout


def data_size(path: str, layout: Layout) -> int:
    try:
        return os.path.getsize(path) - layout.offset
    except OSError as error:
        raise IrqueryError(f"cannot be read: {error.strerror}", path) from None


def check_size(path: str, layout: Layout) -> None:
    size, wanted = data_size(path, layout), byte_size(layout.dtype, layout.shape)
    if wanted is None:
        raise IrqueryError("its name gives no dtype and shape that irquery knows", path)
    if size == 0 and layout.offset == 0 and not layout.shape:  # Up to 1.2, `shape_0` is a scalar or an empty tensor.
        return
    if size != wanted:
        raise IrqueryError(f"has {size} bytes of data, but {layout.dtype} of shape {layout.shape} takes {wanted}", path)


def import_numpy() -> Any:
    try:
        import numpy
    except ImportError:
        raise ModuleNotFoundError("reading arrays needs NumPy: pip install numpy") from None
    return numpy


def _stored_pieces(path: str, layout: Layout, code: str | None) -> Iterator[Any]:
    """Yield the data as arrays with a NumPy type code. Each piece overwrites the one before, so memory stays flat."""
    numpy = import_numpy()
    if code is None:
        raise IrqueryError(f"cannot read elements of type {layout.dtype}", path)
    dtype = numpy.dtype(layout.byte_order + code)
    count = data_size(path, layout) // dtype.itemsize
    with open_source(path) as file:
        if layout.is_fortran_order and count:  # MindSpore never writes this order, but NumPy can.
            whole = numpy.memmap(file, dtype, "r", layout.offset, layout.shape, "F")
            yield from (whole.flat[start : start + _ELEMENTS_AT_ONCE] for start in range(0, count, _ELEMENTS_AT_ONCE))
            return
        file.seek(layout.offset)
        buffer = numpy.empty(min(_ELEMENTS_AT_ONCE, count), dtype)
        for start in range(0, count, _ELEMENTS_AT_ONCE):
            piece = buffer[: count - start]
            if file.readinto(piece) != piece.nbytes:  # type: ignore[attr-defined]
                raise IrqueryError("could not be read to its end", path)
            yield piece


def read_pieces(path: str, layout: Layout) -> Iterator[Any]:
    """Yield the elements in row-major order, as NumPy arrays with one axis.

    Two files with the same number of elements give pieces of the same lengths, whatever their dtypes are.
    Float16 and BFloat16 come as float32, which holds their values exactly. Other dtypes stay as they are.
    """
    if layout.dtype == "BFloat16":  # The upper half of a Float32.
        for piece in _stored_pieces(path, layout, "u2"):
            yield (piece.astype("u4") << 16).view("f4")
    else:
        for piece in _stored_pieces(path, layout, numpy_descr(layout.dtype or "")):
            yield piece.astype("f4") if layout.dtype == "Float16" else piece.copy()


def can_hold_nan(dtype: str | None) -> bool:
    return dtype is None or not dtype.startswith(("Bool", "Int", "UInt"))


def has_nan_or_inf(path: str, layout: Layout) -> bool:
    """Answer only this question. It is several times faster than `read_stats`."""
    if not can_hold_nan(layout.dtype):
        return False
    if exponent := _EXPONENT_BITS.get(layout.dtype or ""):
        return any((piece & exponent).max() == exponent for piece in _stored_pieces(path, layout, "u2"))
    isfinite = import_numpy().isfinite
    return not all(isfinite(piece).all() for piece in _stored_pieces(path, layout, numpy_descr(layout.dtype or "")))


def read_stats(path: str, layout: Layout) -> Stats:
    numpy = import_numpy()
    lows, highs, means, sizes, nan, inf = [], [], [], [], 0, 0
    for piece in read_pieces(path, layout):
        is_finite = numpy.isfinite(piece)
        if not is_finite.all():
            nan += int(numpy.isnan(piece).sum())
            inf += int(numpy.isinf(piece).sum())
            piece = piece[is_finite]
        if piece.size and piece.dtype.kind != "c":
            lows.append(piece.min().item() + 0)
            highs.append(piece.max().item() + 0)
            if layout.dtype == "Float64":  # The sum could overflow, so divide first.
                means.append((piece / piece.size).sum().item())
            else:
                means.append(piece.mean(dtype="f8").item())
            sizes.append(piece.size)
    count = sum(sizes)
    mean = sum(each * (size / count) for each, size in zip(means, sizes, strict=True)) if count else None
    return Stats(min(lows, default=None), max(highs, default=None), mean, nan, inf)
