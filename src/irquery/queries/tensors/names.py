"""What the path of a dumped tensor says, in each naming scheme."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from irquery.files.paths import rank_folder, rank_of
from irquery.model.dtypes import find_dtype

_NPY = r"([^.]+)\.(.+)\.\d+\.\d+\.(\d+)\.(input|output)\.(\d+)\.([^.]+)(?:\.([^.]+))?\.npy"
VENDOR_PATTERN = r"[^.\s]+\.(\S+?)(?:\.\d+){2,}(?:\.(?:input|output)\.\S+|\.csv)?"
_BIN = r"(.+)_(input|output)_(\d+)_shape_((?:\d+_)*)([A-Za-z]+\d*)_(.+)\.bin"
_TABLE = r"([^.]+)\.(.+)\.\d+\.\d+\.(\d+)\.csv"
_PACKED = r".+\.(?:gz|bz2|xz|zst|lz4|zip|tar|tgz|7z|rar|npz)"

# Ascend's O2 back end: `[<step>/]<time>/<device>[/<model name>/<model id>/<iteration>]`. Only ACL's dump has a step.
_O2_FOLDER = r"(?:/(?P<step>\d{1,9}))?/\d{14}/(?P<device>\d{1,9})(?:/(?P<model>[^/]+)/\d+/(?P<iteration>\d+))?\Z"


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
    found = re.fullmatch(VENDOR_PATTERN, file_name)
    return found[1] if found else None


def find_table_name(file_name: str) -> tuple[str, ...] | None:
    """Return the operator, the node's name and the timestamp in the name of msprobe's table for one operator."""
    found = re.fullmatch(_TABLE, file_name)
    return found.groups() if found else None


def why_unreadable(file_name: str, is_among_tensors: bool, has_readable_files: bool) -> str | None:
    """For a name that fits no scheme, say why the file is not read. Return None if it does not look like a tensor."""
    if file_name.startswith("._") or file_name.endswith(".json"):  # Attributes from macOS; arguments of a kernel.
        return None
    has_slot = re.search(r"\.\d+\.(?:in|out)put\.\d+\.|_(?:in|out)put_\d+_shape_", file_name)
    has_timestamp = re.search(r"\.\d+\.\d+\.\d{13,}(?:\.|\Z)", file_name)
    if not (has_slot or has_timestamp or is_among_tensors):
        return None
    if re.fullmatch(_PACKED, file_name):
        return "is compressed or an archive, and was not read; unpack it first"
    if re.fullmatch(r"\d+\.npy", file_name):
        return "has a shortened name that no mapping.csv explains"
    if re.fullmatch(r"\d+|.+(?:\.\d+){3}", file_name):
        return "is no .npy file; convert Ascend's binary dumps with CANN's tools"
    if (
        has_slot
        or has_timestamp
        or (not has_readable_files and re.search(r"\.(?:npy|bin)\b|^statistic.*\.csv", file_name))
    ):
        return "looks like dumped data, but was not read: its name fits none of MindSpore's naming schemes"
    return None


def plain_spelling(name: str) -> str:
    """Return a name as a file has it from 2.3 on. On Ascend, the table beside the file keeps the slashes."""
    return re.sub(r"[/\\. ]", "_", name)


def spellings(full_name: str) -> tuple[str, str, str]:
    """Return how a tensor file's name spells a full name: from 2.3 on, up to 1.2, and from 1.3 to 2.2."""
    return plain_spelling(full_name), full_name.replace("/", "--"), re.split(r"/|--", full_name)[-1]


def _o2_folder(folder: str) -> re.Match[str] | None:
    return re.search(_O2_FOLDER, os.path.abspath(folder).replace(os.sep, "/"))


def tensor_rank(file: str) -> int:
    """Return the rank of a tensor file. The O2 layouts have no `rank_R` folder, so the device stands for the rank."""
    found = _o2_folder(os.path.dirname(file))
    if found and rank_folder(file) is None:
        return int(found["device"])
    return rank_of(file)


def is_tensor_folder(folder: str) -> bool:
    """Whether MindSpore gives this path to a folder of tensors."""
    graph_id, iteration = folder_numbers(folder)
    is_of_constants = graph_id is not None and os.path.basename(folder) == "constants"
    return iteration is not None or is_of_constants or _o2_folder(folder) is not None


def folder_numbers(folder: str) -> tuple[int | None, int | None]:
    """Return the graph id and the iteration that a folder of tensors stands for."""
    if found := _o2_folder(folder):
        # The model id is GE's own number. Only the model's name tells the graph.
        model = re.match(r"kernel_graph_?(\d+)", found["model"] or "")
        iteration = found["step"] or found["iteration"]
        return int(model[1]) if model else None, int(iteration) if iteration else None
    parent, last = os.path.split(os.path.abspath(folder))
    if named := re.fullmatch(r"(?:iteration|step)_(\d+)", last):  # Up to 1.2, and msprobe.
        return None, int(named[1])
    graph = os.path.basename(parent)
    if not graph.isdecimal():
        return None, None
    return int(graph), int(last) if last.isdecimal() else None
