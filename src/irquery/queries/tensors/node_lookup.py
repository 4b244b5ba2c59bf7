"""Join the names of dumped tensors to the nodes of a back-end graph."""

from __future__ import annotations

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from irquery.model.full_names import OP_SUFFIX, strip_op_number
from irquery.model.graph import Module, Node, Parameter
from irquery.model.operators import FUSED_GRAPH_MARK
from irquery.model.types import Type, show_shape
from irquery.queries.launch.order import LaunchOrder, in_listed_order, names_in_data_dump_order, worked_out_order
from irquery.queries.tensors.names import TensorName, spellings

# Other formats, such as Ascend's FRACTAL_NZ, pad a tensor.
_PLAIN_FORMATS = {None, "DefaultFormat", "ND", "NCHW", "NHWC", "NCDHW"}


class Kernels:
    """A graph's nodes and parameters, by the ways in which file names spell them.

    `names` are the nodes' full names, where they are not the printed ones.
    """

    def __init__(self, module: Module, names: Mapping[Node, str] | None = None) -> None:
        self.module = module
        self._whole: dict[str, list[Node]] = {}
        self._last: dict[str, list[Node]] = {}
        for node in module.nodes:
            if full_name := node.full_name if names is None else names.get(node):
                *whole, last = spellings(full_name)
                for key in {*whole, full_name}:
                    self._whole.setdefault(key, []).append(node)
                self._last.setdefault(last, []).append(node)
        self._parameters = {key: each for each in module.parameters for key in (*spellings(each.name), each.name)}
        self._parameters.update({each.name: each for each in module.parameters})

    def nodes(self, name: TensorName) -> list[Node]:
        """Return the nodes that a file's name fits. The naming rule loses characters, so there may be two."""
        nodes = self._whole.get(name.name) or self._last.get(name.name, [])
        if name.op == "Parameter" or self.parameter(name):  # 1.2 gives a Load the name of its weight.
            return []
        return [node for node in nodes if node.op == name.op] or nodes

    def has(self, name: TensorName) -> bool:
        return bool(self.nodes(name) or self.parameter(name))

    def parameter(self, name: TensorName) -> Parameter | None:
        return self._parameters.get(name.name) if name.op in (None, "Parameter") else None


def find_size_misfit(node: Node, name: TensorName, shape: tuple[int, ...] | None) -> str | None:
    """Say so if a file has another number of elements than the node has in that slot."""
    if shape is None or name.format not in _PLAIN_FORMATS or node.type is None:
        return None
    if name.io == "output":
        types = _flatten(node.type)
    else:
        types = []
        for each in node.input_types or ():
            if each is None or each.elements is not None:  # A tuple takes one slot or many.
                break
            types.append(each)
    wanted = types[name.slot].shape if name.slot < len(types) else None
    if not wanted or types[name.slot].bytes is None or types[name.slot].dtype == "Int4":  # Two Int4 share a byte.
        return None
    if math.prod(shape) == math.prod(wanted):
        return None
    return f"{name.io} {name.slot} is {show_shape(shape)}, but the node's is {show_shape(wanted)}"


def _flatten(type_: Type) -> list[Type]:
    if type_.elements is None:
        return [type_]
    return [leaf for element in type_.elements for leaf in _flatten(element)]


def execution_order(module: Module, order_file: str | None) -> dict[Node, int]:
    """Return each kernel's place: as the data dump lists it, or else as it follows from the graph."""
    kernels = in_listed_order(module, names_in_data_dump_order(order_file)) if order_file else worked_out_order(module)
    return LaunchOrder(kernels).places


def read_metadata(home: str, file_name: str) -> dict[str, Any]:
    """Return the content of a file in a rank's `.dump_metadata` folder, or nothing if it cannot be read."""
    try:
        with open(os.path.join(home, ".dump_metadata", file_name), "rb") as file:
            content = json.load(file)
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def is_renumbered(home: str) -> bool | None:
    """Whether the graphs in a rank's folder have older numbers than its tensor files. None if it does not say."""
    config = read_metadata(home, "config.json")
    version = re.match(r"(\d{1,4})\.(\d{1,4})", str(config.get("ms_version")))
    if version is None or "device_target" not in config:
        return None
    return config["device_target"] != "Ascend" and (int(version[1]), int(version[2])) >= (2, 4)


def sample_size(home: str | None) -> int | None:
    """Return how many elements of each tensor a dump holds, if it holds only the first ones."""
    settings = read_metadata(home, "data_dump.json").get("e2e_dump_settings") if home else None
    if not isinstance(settings, dict) or not settings.get("sample_mode"):
        return None
    size = settings.get("sample_num")
    return size if isinstance(size, int) and size > 0 else 100  # MindSpore's default.


def new_names(module: Module, earlier: Iterable[Module], file_names: Iterable[str]) -> dict[Node, str]:
    """Return the new full name of each node. `file_names` are the kernel names in this graph's own tensor files.

    From 2.4, on CPU and GPU, MindSpore numbers the full names again after a data dump has written its own graphs.
    It counts each `<scope>/<Op>` from 0, in the order of the nodes, graph after graph.
    If an earlier graph is missing, the count starts too low. The files then show where it starts, or else the
    nodes of that scope and operator get no name.
    """
    starts: Counter[str] = Counter()
    for other in earlier:
        starts.update({stem: len(nodes) for stem, nodes in _by_stem(other).items()})
    dumped = _numbers_by_stem(file_names)
    names = {}
    for stem, nodes in _by_stem(module).items():
        start = starts[stem]
        numbers = dumped.get(spellings(stem)[0])
        if numbers and max(numbers) >= start + len(nodes):
            if max(numbers) - min(numbers) + 1 != len(nodes):
                continue
            start = min(numbers)
        for number, node in enumerate(nodes, start):
            names[node] = f"{stem}{OP_SUFFIX}{number}"
    return names


def _by_stem(module: Module) -> Mapping[str, list[Node]]:
    groups: dict[str, list[Node]] = {}
    for node in module.nodes:
        if node.full_name and FUSED_GRAPH_MARK not in node.graph.attrs:  # A fused kernel's members are not counted.
            groups.setdefault(strip_op_number(node.full_name), []).append(node)
    return groups


def _numbers_by_stem(file_names: Iterable[str]) -> Mapping[str, set[int]]:
    numbers: dict[str, set[int]] = {}
    for name in file_names:
        stem, _, number = name.rpartition(OP_SUFFIX)
        if stem and number.isdecimal():
            numbers.setdefault(stem, set()).add(int(number))
    return numbers
