"""The layer of each call: the path of its cell, as the names of the weights spell it.

The dump names no cell. But a cell's path is what the names of its weights, and the paths of its children, share.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from irquery.model.graph import Graph, Parameter
from irquery.model.locations import Frame, spelled
from irquery.origins.call_tree import definition, jump_start, own_frame
from irquery.origins.flow import Call

_Path = tuple[str, ...]


def common_layer(layers: Iterable[str | None]) -> str | None:
    """Return the innermost layer that holds all of these."""
    return ".".join(_common_start([tuple(layer.split(".")) if layer else () for layer in set(layers)])) or None


def _common_start(paths: Sequence[_Path]) -> _Path:
    start = []
    for segments in zip(*paths, strict=False):
        if len(set(segments)) > 1:
            break
        start.append(segments[0])
    return tuple(start)


def layers_of(calls: Sequence[Call]) -> dict[Call, str | None]:
    """Each of the `calls` comes after its caller. A cell with no weights belongs to the cell around it."""
    cells: dict[Call | None, Call | None] = {None: None}
    owners: dict[Call | None, set[_Path]] = {}
    owners_in = cache(_owners_of_weights)
    for call in calls:
        cells[call] = call if _is_call_of_cell(call) else cells[call.caller]
        owners.setdefault(cells[call], set()).update(owners_in(call.graph))
    shared = _paths_with_several_parents(cells, owners)
    paths: dict[Call, _Path] = {}
    children: dict[Call | None, set[_Path]] = {}
    for call in reversed(calls):
        if cells[call] is call and (owners[call] or call in children):
            inner = children.get(call, set())
            if owners[call] or inner - shared:
                inner = inner - shared
            paths[call] = _path_of_cell(call.graph, owners[call], inner)
            children.setdefault(cells[call.caller], set()).add(paths[call])
    layers: dict[Call, str | None] = {}
    for call in calls:
        layers[call] = ".".join(paths.get(call, ())) or (layers[call.caller] if call.caller else None)
    return layers


def _is_call_of_cell(call: Call) -> bool:
    """`super().construct(x)` stays in its cell."""
    if "_construct" not in call.graph.name or definition(call.graph) is None or jump_start(call):
        return False
    frame = own_frame(call.node) if call.node else None
    return frame is None or not spelled(frame).startswith("super(")


def _paths_with_several_parents(
    cells: Mapping[Call | None, Call | None], owners: Mapping[Call | None, set[_Path]]
) -> set[_Path]:
    """A cell that cells of different classes hold is named after one of them. So it says nothing of their paths."""
    parents: dict[_Path, set[Frame | None]] = {}
    for cell, paths in owners.items():
        if cell and (parent := cells[cell.caller]):
            for path in paths:
                parents.setdefault(path, set()).add(parent.graph.frame)
    return {path for path, classes in parents.items() if len(classes) > 1}


def _owners_of_weights(graph: Graph) -> set[_Path]:
    """Return `("fc1",)` for `fc1.weight`, and so on. A weight with no path, such as the global `seed`, has no owner."""
    values = (value for node in graph.nodes for value in node.inputs)
    weights = (each for each in values if isinstance(each, Parameter) and each.graph is graph.module.entry)
    return {tuple(each.name.split(".")[:-1]) for each in weights if each.is_weight and "." in each.name}


def _path_of_cell(graph: Graph, owners: set[_Path], children: set[_Path]) -> _Path:
    path = _common_start([*owners, *children])
    if not children:
        return path
    function = definition(graph)
    is_library = function is not None and function.is_library
    is_sequence = is_library and "SequentialCell" in graph.name
    if path in children:
        if is_library and not is_sequence:  # It only wraps the cell, as `WithLossCell` does.
            return path
        path, child = path[:-1], "".join(path[-1:])
    else:
        child = min(children)[len(path)]
    # A CellList has a name, and its cells have numbers. Unlike a SequentialCell, it is never called itself.
    return path[:-1] if child.isdecimal() and not is_sequence else path
