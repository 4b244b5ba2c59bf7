"""What the path of a dumped tensor says, in each naming scheme."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from irquery.model.dtypes import find_dtype

_NPY = r"([^.]+)\.(.+)\.\d+\.\d+\.(\d+)\.(input|output)\.(\d+)\.([^.]+)(?:\.([^.]+))?\.npy"
_VENDOR = r"[^.\s]+\.(\S+?)(?:\.\d+){2,}(?:\.(?:input|output)\.\S+|\.csv)?"
_BIN = r"(.+)_(input|output)_(\d+)_shape_((?:\d+_)*)([A-Za-z]+\d*)_(.+)\.bin"


class TensorName(NamedTuple):
    """`op` is None in the .bin scheme of 1.0-1.2, which is the only one that has `shape`."""

    op: str | None
    name: str
    io: str
    slot: int
    format: str | None = None
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    timestamp: int = 0


def find_tensor_name(file_name: str) -> TensorName | None:
    if found := re.fullmatch(_NPY, file_name):
        op, name, timestamp, io, slot, format_, dtype = found.groups()
        return TensorName(op, name, io, int(slot), format_, find_dtype(dtype or ""), None, int(timestamp))
    if found := re.fullmatch(_BIN, file_name):
        name, io, slot, sizes, dtype, format_ = found.groups()
        shape = () if sizes == "0_" else tuple(map(int, sizes.split("_")[:-1]))
        return TensorName(None, name, io, int(slot), format_, find_dtype(dtype), shape)
    return None


def find_vendor_name(file_name: str) -> str | None:
    """Return the node's name in the name of an Ascend binary: `<OpType>.<name>.<task>.<stream>.<time>`."""
    found = re.fullmatch(_VENDOR, file_name)
    return found[1] if found else None


def spellings(full_name: str) -> tuple[str, str, str]:
    """Return how a tensor file's name spells a full name: from 2.3 on, up to 1.2, and from 1.3 to 2.2."""
    return re.sub(r"[/\\. ]", "_", full_name), full_name.replace("/", "--"), re.split(r"/|--", full_name)[-1]


def folder_numbers(folder: str) -> tuple[int | None, int | None]:
    """Return the graph id and the iteration that a folder of tensors stands for."""
    parent, last = os.path.split(os.path.abspath(folder))
    if old := re.fullmatch(r"iteration_(\d+)", last):
        return None, int(old[1])
    graph = os.path.basename(parent)
    if not graph.isdecimal():
        return None, None
    return int(graph), int(last) if last.isdecimal() else None
