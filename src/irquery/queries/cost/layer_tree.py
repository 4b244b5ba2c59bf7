"""The layers of one step as a tree, in which equal blocks share a branch."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from irquery.diagnostics import rank_ranges
from irquery.model.stage import group_by
from irquery.queries.cost.rows import Cost, total
from irquery.queries.cost.step_memory import Held

NO_LAYER = "(none)"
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
    return layer.split(".") if isinstance(layer, str) else [NO_LAYER]


def _branch(name: str, blocks: int, rows: Sequence[_Row]) -> Branch:
    by_name: dict[str, list[_Row]] = {}
    for row in rows:
        if row.path:
            by_name.setdefault(row.path[0], []).append(row._replace(path=row.path[1:]))
    branches = []
    for names in group_by(by_name, lambda each: _kind_of_block(each, by_name[each])).values():
        branches.append(_branch(_joint_name(names), len(names), [row for each in names for row in by_name[each]]))
    branches.sort(key=lambda each: (-each.cost.flops, -each.cost.comm_bytes, -each.bytes_at_peak, each.name))
    return Branch(name, blocks, total([row.cost for row in rows]), sum(row.bytes_at_peak for row in rows), branches)


def _kind_of_block(name: str, rows: Sequence[_Row]) -> Hashable:
    """Blocks are equal if their names differ only in a number, and their layers have the same FLOPs and traffic.

    Their memory may differ, because the peak comes while one of them runs.
    """
    numbered = _NUMBERED_NAME.fullmatch(name)
    if not numbered:
        return name
    figures: Counter[tuple[str, ...]] = Counter()
    for path, cost, _ in rows:
        figures[("flops", *path)] += cost.flops
        figures[("traffic", *path)] += cost.comm_bytes
    return numbered[1], frozenset((key, figure) for key, figure in figures.items() if figure)


def _joint_name(names: Sequence[str]) -> str:
    numbered = list(filter(None, map(_NUMBERED_NAME.fullmatch, names)))
    if not numbered:
        return names[0]
    return numbered[0][1] + rank_ranges(sorted(int(each[2]) for each in numbered), len(names))
