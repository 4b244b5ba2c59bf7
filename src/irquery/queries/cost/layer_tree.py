"""The layers of one step as a tree, in which equal blocks share a branch."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from irquery.diagnostics import rank_ranges
from irquery.model.stage import group_by
from irquery.queries.cost.rows import Cost, total
from irquery.queries.cost.step_memory import Held

_NO_LAYER = "(none)"
_TRAFFIC_TOLERANCE = 0.01
"""One block may send a few more bytes than its equals, such as a loss that it sums for all of them."""
_NUMBERED_NAME = re.compile(r"(|.*\D)(0|[1-9]\d*)")


class Branch(NamedTuple):
    """The figures are sums over all its `blocks`, and over the layers inside them. Several have a name like `0-13`."""

    name: str
    blocks: int
    cost: Cost
    bytes_at_peak: int
    branches: list[Branch]


class _Row(NamedTuple):
    """The figures of one layer. `path` is the rest of its name, below the branch that is being built."""

    path: list[str]
    cost: Cost
    bytes_at_peak: int


def layer_tree(costs: Sequence[Cost], held: Sequence[Held]) -> Branch:
    """The rows are those of `cost --by layer` and `cost --peak --by layer`. The root is the whole step."""
    rows = [_Row(_path(each.key), each, 0) for each in costs if each.flops or each.comm_bytes or each.unknown_flops]
    rows += [_Row(_path(each.key), Cost(), each.bytes) for each in held]
    return _branch("", 1, rows)


def _path(layer: object) -> list[str]:
    return layer.split(".") if isinstance(layer, str) else [_NO_LAYER]


def _branch(name: str, blocks: int, rows: Sequence[_Row]) -> Branch:
    by_name: dict[str, list[_Row]] = {}
    for row in rows:
        if row.path:
            by_name.setdefault(row.path[0], []).append(row._replace(path=row.path[1:]))
    branches = []
    for names in _equal_blocks(by_name):
        branches.append(_branch(_joint_name(names), len(names), [row for each in names for row in by_name[each]]))
    branches.sort(key=lambda each: (-each.cost.flops, -each.cost.comm_bytes, -each.bytes_at_peak, each.name))
    return Branch(name, blocks, total([row.cost for row in rows]), sum(row.bytes_at_peak for row in rows), branches)


def _equal_blocks(blocks: Mapping[str, Sequence[_Row]]) -> Iterator[list[str]]:
    """Yield the names of the blocks that are of one kind, and have about the same traffic.

    Their memory may differ, because the peak comes while one of them runs.
    """
    traffic = {name: sum(row.cost.comm_bytes for row in rows) for name, rows in blocks.items()}
    for names in group_by(blocks, lambda name: _kind_of_block(name, blocks[name])).values():
        equal: list[str] = []
        for name in sorted(names, key=traffic.__getitem__):
            if equal and traffic[name] > traffic[equal[0]] * (1 + _TRAFFIC_TOLERANCE):
                yield equal
                equal = []
            equal.append(name)
        yield equal


def _kind_of_block(name: str, rows: Sequence[_Row]) -> Hashable:
    """Blocks are of one kind if their names differ only in a number, and their layers have the same FLOPs."""
    numbered = _NUMBERED_NAME.fullmatch(name)
    if not numbered:
        return name
    work = [(tuple(path), cost.flops, cost.unknown_flops) for path, cost, _ in rows if cost.flops or cost.unknown_flops]
    return numbered[1], tuple(sorted(work))


def _joint_name(names: Sequence[str]) -> str:
    numbered = list(filter(None, map(_NUMBERED_NAME.fullmatch, names)))
    if not numbered:
        return names[0]
    return numbered[0][1] + rank_ranges(sorted(int(each[2]) for each in numbered), len(names))
