"""The names that kernels get after a data dump has written its own graphs.

From 2.4, on CPU and GPU, MindSpore numbers the full names again, and tensor files have the new numbers.
It counts each `<scope>/<Op>` from 0, in the order of the nodes, graph after graph.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from irquery.files.tensor_names import spellings
from irquery.model.full_names import OP_SUFFIX, strip_op_number
from irquery.model.graph import Module, Node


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


def is_sampled(home: str | None) -> bool:
    """Whether the dump holds only the first elements of each tensor."""
    settings = read_metadata(home, "data_dump.json").get("e2e_dump_settings") if home else None
    return isinstance(settings, dict) and bool(settings.get("sample_mode"))


def new_names(module: Module, earlier: Iterable[Module], file_names: Iterable[str]) -> dict[Node, str]:
    """Return the new full name of each node. `file_names` are the kernel names in this graph's own tensor files.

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
        if node.full_name and "graph_kernel" not in node.graph.attrs:  # A fused kernel's members are not counted.
            groups.setdefault(strip_op_number(node.full_name), []).append(node)
    return groups


def _numbers_by_stem(file_names: Iterable[str]) -> Mapping[str, set[int]]:
    numbers: dict[str, set[int]] = {}
    for name in file_names:
        stem, _, number = name.rpartition(OP_SUFFIX)
        if stem and number.isdecimal():
            numbers.setdefault(stem, set()).add(int(number))
    return numbers
