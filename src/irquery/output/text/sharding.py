"""Strategies, layouts and the ranks of collectives, as short marks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irquery.model.graph import Node
from irquery.model.sharding import Layout
from irquery.model.values import Value, show


def _axis_text(axis: Value, names: Sequence[Value]) -> str:
    """Name the device axes that split one axis of a tensor. A tensor map counts them from the right."""
    if isinstance(axis, tuple | list):
        return "+".join(_axis_text(each, names) for each in axis)
    if axis == -1:
        return "None"
    if isinstance(axis, int) and 0 <= axis < len(names):
        return str(names[-1 - axis])
    return show(axis)


def _layout_parts(layout: Layout) -> tuple[str, str]:
    """Return the text of a layout's tensor map, and that of its devices."""
    axes, sizes, names = (layout.get(key) for key in ("tensor_map", "device_matrix", "alias_name"))
    if isinstance(axes, tuple) and isinstance(sizes, tuple) and isinstance(names, tuple) and len(names) == len(sizes):
        devices = ", ".join(f"{name}={size}" for name, size in zip(names, sizes, strict=True))
        return f"({', '.join(_axis_text(axis, names) for axis in axes)})", devices
    return show(axes), show(sizes)


def _layouts_text(layouts: Sequence[Layout]) -> str:
    parts = [_layout_parts(layout) for layout in layouts]
    if len({devices for _, devices in parts}) == 1:
        return f"{', '.join(axes for axes, _ in parts)} on {parts[0][1]}"
    return "; ".join(f"{axes} on {devices}" for axes, devices in parts)


def _ranks_text(ranks: Sequence[int]) -> str:
    if len(ranks) > 2 and list(ranks) == list(range(ranks[0], ranks[-1] + 1)):
        return f"{ranks[0]}-{ranks[-1]}"
    return ",".join(map(str, ranks))


def sharding_marks(node: Node) -> Iterator[str]:
    if (strategy := node.strategy) is not None:
        yield f"strategy {show(strategy)}"
    if layouts := node.in_layout:
        yield f"layout {_layouts_text(layouts)}"
    if layouts := node.out_layout:
        yield f"output layout {_layouts_text(layouts)}"
    if (peer := node.peer) is not None:
        yield f"{'to' if node.op == 'Send' else 'from'} rank {peer}"
    elif ranks := node.ranks:
        yield f"ranks {_ranks_text(ranks)}"
    elif node.has_attr("group") and isinstance(group := node.attrs["group"], str):
        yield f"group {group}"
