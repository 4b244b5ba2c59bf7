"""Measure how far two dumped tensors are apart."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from irquery.errors import IrqueryError
from irquery.queries.tensors.discovery import TensorFile
from irquery.queries.tensors.names import find_tensor_name
from irquery.queries.tensors.npy import (
    Layout,
    can_hold_nan,
    check_size,
    import_numpy,
    read_layout,
    read_pieces,
    tensor_layout,
)

DEFAULT_RTOL = {
    "BFloat16": 5e-2,
    "Float16": 1e-2,
    "Float32": 1e-4,
    "Complex64": 1e-4,
    "Float64": 1e-9,
    "Complex128": 1e-9,
}


@dataclass(frozen=True)
class TensorPair:
    """One tensor of each run, and how far they are apart.

    `max_error` is the largest absolute error. It is infinite for NaN against a number, and for different shapes.
    `share` is about how much of the tolerance the error takes: 1 is all of it.
    """

    tensor: TensorFile
    other: TensorFile
    max_error: float
    agrees: bool
    rtol: float
    atol: float
    share: float
    is_from_statistics: bool
    relative_error: float = 0.0
    """The L2 norm of the error, divided by that of the larger tensor. It is at most 2, or else infinite."""
    dtypes: tuple[str | None, str | None] = (None, None)
    """The dtypes in the two programs. A file can hold its elements in a wider one."""
    has_same_hash: bool | None = None
    """Whether the hashes in the statistics are equal. None if none were compared."""


class _Distance(NamedTuple):
    largest: float
    excess: float
    """The most by which an error is above `rtol`."""
    size: float = 0.0
    """The mean size of the elements."""
    relative: float = math.inf


_EQUAL = _Distance(0, 0, 0, 0)
_UNLIKE = _Distance(math.inf, math.inf)


def has_array(tensor: TensorFile) -> bool:
    return not tensor.file.endswith(".csv")


def _declared_dtype(tensor: TensorFile) -> str | None:
    if not tensor.file.endswith(".npy"):
        return tensor.dtype
    name = find_tensor_name(os.path.basename(tensor.file))
    return (tensor_layout(tensor.file, name) if name else read_layout(tensor.file)).declared or tensor.dtype


def _pieces(tensor: TensorFile) -> Iterable[Any]:
    layout = Layout(tensor.dtype, tensor.shape) if tensor.file.endswith(".bin") else read_layout(tensor.file)
    check_size(tensor.file, layout)
    return read_pieces(tensor.file, layout)


def _measure_arrays(ours: TensorFile, theirs: TensorFile, rtol: float) -> _Distance:
    numpy = import_numpy()
    largest = excess = total = error_norm = our_norm = their_norm = 0.0
    count = 0
    for x, y in zip(_pieces(ours), _pieces(theirs), strict=False):
        with numpy.errstate(all="ignore"):
            sizes = numpy.abs(y.astype(numpy.result_type(y, "f8")))
            is_finite = numpy.isfinite(sizes)
            total += float(sizes.sum(where=is_finite))
            count += int(is_finite.sum())
            our_norm = math.hypot(our_norm, _norm(numpy.abs(x.astype(numpy.result_type(x, "f8")))[is_finite]))
            their_norm = math.hypot(their_norm, _norm(sizes[is_finite]))
            differs = (x != y) & ~(numpy.isnan(x) & numpy.isnan(y))
            if not differs.any():
                continue
            x, y = x[differs], y[differs]
            errors = numpy.abs(x.astype(numpy.result_type(x, "f8")) - y)
            if not numpy.isfinite(errors).all():
                return _UNLIKE._replace(size=total / max(count, 1))
            if x.dtype.kind in "iu" and y.dtype.kind in "iu":  # Large integers may round to the same float.
                errors = numpy.maximum(errors, 1)
            largest = max(largest, float(errors.max()))
            error_norm = math.hypot(error_norm, _norm(errors))
            excess = max(excess, float((errors - rtol * sizes[differs]).max()))
    relative = error_norm / max(our_norm, their_norm) if error_norm else 0.0
    return _Distance(largest, excess, total / max(count, 1), relative)


def _norm(sizes: Any) -> float:
    """Divide by the largest first, so that the squares neither overflow nor vanish."""
    largest = float(sizes.max(initial=0))
    return largest * float(import_numpy().linalg.norm(sizes / largest)) if largest else 0.0


def _measure_statistics(ours: TensorFile, theirs: TensorFile, rtol: float, has_hashes: bool) -> _Distance:
    """Compare the figures that both tensors have."""
    a, b = ours.stats, theirs.stats
    figures = {}
    if a and b:
        both = {name: (getattr(a, name), getattr(b, name)) for name in ("min", "max", "mean", "l2norm", "nan", "inf")}
        figures = {name: pair for name, pair in both.items() if None not in pair}
        counts = [figures.pop(name) for name in ("nan", "inf") if name in figures]
        if any(x != y for x, y in counts) or (a.is_known and b.is_known and a.is_bad != b.is_bad):
            return _UNLIKE
        if not figures and (has_hashes or (a.is_bad and b.is_bad) or 0 in (ours.shape or ())):
            return _EQUAL
    if not figures:
        raise IrqueryError(f"has no statistic of {ours.name} that {theirs.file} has too", ours.file)
    largest = excess = 0.0
    for x, y in figures.values():
        if x != y and not (math.isnan(x) and math.isnan(y)):
            if not math.isfinite(x - y):
                return _UNLIKE
            largest, excess = max(largest, abs(x - y)), max(excess, abs(x - y) - rtol * abs(y))
    sizes = [abs(y) for name, (_, y) in figures.items() if name != "l2norm" and math.isfinite(y)]
    scale = max((abs(figure) for pair in figures.values() for figure in pair if math.isfinite(figure)), default=0)
    return _Distance(largest, excess, sum(sizes) / max(len(sizes), 1), largest / scale if largest else 0.0)


def _has_same_hash(ours: TensorFile, theirs: TensorFile) -> bool | None:
    """Hashes are of bytes, so they say nothing about tensors of different dtypes."""
    a, b = ours.stats, theirs.stats
    if not (a and b) or ours.dtype != theirs.dtype:
        return None
    verdicts = [x == y for x, y in ((a.md5, b.md5), (a.sha1, b.sha1)) if x and y]
    return all(verdicts) if verdicts else None


def has_same_shape(ours: TensorFile, theirs: TensorFile) -> bool:
    """The file of a Reshape's result may have the shape of its input, so the nodes decide where the sizes fit."""
    if math.prod(ours.shape or ()) != math.prod(theirs.shape or ()):
        return False
    if ours.shape == theirs.shape:
        return True
    if ours.node and theirs.node and ours.node.shape == theirs.node.shape:
        return True
    # A scalar is dumped as `()` or as `(1,)`.
    return [size for size in ours.shape or () if size != 1] == [size for size in theirs.shape or () if size != 1]


def compare(
    ours: TensorFile, theirs: TensorFile, default_rtol: float, rtol: float | None, atol: float | None
) -> TensorPair:
    """Two elements agree if `|ours - theirs| <= atol + rtol * |theirs|`. NaN agrees with NaN only.

    By default `atol` follows the size of the elements, so that small gradients are compared as closely as the rest.
    Different hashes do not tell the size of the error. They count as a difference unless a tolerance is given.
    """
    is_from_statistics = not (has_array(ours) and has_array(theirs))
    has_same_hash = _has_same_hash(ours, theirs) if is_from_statistics else None
    if has_same_hash is False and (rtol or atol):
        has_same_hash = None
    if rtol is None:
        rtol = default_rtol if can_hold_nan(ours.dtype) or can_hold_nan(theirs.dtype) else 0.0
    if not has_same_shape(ours, theirs):
        largest, excess, size, relative = _UNLIKE
    elif has_same_hash:
        largest, excess, size, relative = _EQUAL
    elif is_from_statistics:
        largest, excess, size, relative = _measure_statistics(ours, theirs, rtol, has_same_hash is not None)
    else:
        largest, excess, size, relative = _measure_arrays(ours, theirs, rtol)
    if atol is None:
        atol = rtol * size
    share = largest / (atol + rtol * size) if atol + rtol * size else 0.0
    dtypes = _declared_dtype(ours), _declared_dtype(theirs)
    agrees = excess <= atol and has_same_hash is not False
    return TensorPair(
        ours, theirs, largest, agrees, rtol, atol, share, is_from_statistics, relative, dtypes, has_same_hash
    )
