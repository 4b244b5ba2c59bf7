"""The layer of each call: the path of its cell, as the names of the weights spell it.

The dump names no cell. But a cell that reads `a.b.weight` is `a.b`, and the cell that calls it as `self.b(x)` is `a`.
A cell with no weights, or one that the dump does not name, belongs to the cell around it.
"""

from __future__ import annotations

import copy
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from irquery.model.graph import Graph, Module, Parameter
from irquery.model.locations import Frame, spelled
from irquery.model.traces import Layers
from irquery.model.weights import optimizer_state
from irquery.origins.call_tree import CallTree, jump_start
from irquery.origins.flow import Call, Operation
from irquery.origins.lazy_cells import Renaming, renamed, weight_behind
from irquery.origins.own_frames import definition, is_from_bytecode, own_frame

_Path = tuple[str, ...]
_ANY_ITEM = "[]"
_CALL_OF_ATTRIBUTE = re.compile(r"self((?:\.\w+|\[[^\[\]]*\])+)\s*\(")


def common_start(paths: Iterable[_Path]) -> _Path:
    start = []
    for segments in zip(*paths, strict=False):
        if len(set(segments)) > 1:
            break
        start.append(segments[0])
    return tuple(start)


@dataclass(eq=False)
class _Cell:
    """One call of a cell's `construct`."""

    call: Call
    parent: _Cell | None
    attribute: _Path | None
    """How its parent calls it: `("a", "[]")` for `self.a[i](x)`, and `()` for a variable. None if that is unknown."""
    is_template: bool
    """Whether other cells share its graph, so that it may show their weights."""
    possible_attributes: Sequence[_Path] = ()
    """Bytecode capture marks only the line of a call, which may call several cells."""
    children: list[_Cell] = field(default_factory=list)
    owners: set[_Path] = field(default_factory=set)
    """The cells whose weights it reads as its own."""
    path: _Path | None = None
    below: _Path | None = None
    """What the paths of all weights in it start with. Its own path is a start of that."""
    is_confirmed: bool = False
    """Whether its path ends with the attribute by which it is called."""


class CellLayers:
    """`of_call` has the layers that are certain. Inside a lazy cell, `templates` has those of the first such cell."""

    def __init__(self, tree: CallTree) -> None:
        cell_of = _find_cells(tree)
        cells = [cell for call, cell in cell_of.items() if cell and cell.call is call]
        shared = _shared_paths(cells)
        for cell in reversed(cells):
            _name_from_inside(cell, shared)
        _name_cells_with_tied_weights(cells)
        self.names = {".".join(cell.path) for cell in cells if cell.path}
        certain: dict[_Cell | None, Layers] = {None: ()}
        templates: dict[_Cell | None, Layers] = {None: ()}
        for cell in cells:
            layers = self.around(".".join(cell.path)) if cell.path else None
            if cell.is_template:
                certain[cell], templates[cell] = certain[cell.parent], layers or templates[cell.parent]
            else:
                certain[cell], templates[cell] = layers or certain[cell.parent], ()
        self.of_call = {call: certain[cell] for call, cell in cell_of.items()}
        self.templates = {call: templates[cell] for call, cell in cell_of.items()}

    def with_lazy_cells(self, renamings: Iterable[Renaming]) -> CellLayers:
        """Return a copy that also knows the layers of the other lazy cells, which only a later stage names."""
        layers = copy.copy(self)
        templates = set(self.templates.values())
        layers.names = self.names.union(*(renamed(each, renaming) for renaming in set(renamings) for each in templates))
        return layers

    def around(self, name: str) -> Layers:
        """Return the layers that hold a weight or a layer, outermost first."""
        segments = name.split(".")
        starts = (".".join(segments[:length]) for length in range(1, len(segments) + 1))
        return tuple(start for start in starts if start in self.names)

    def of_weight(self, name: str) -> Layers:
        """An optimiser names its state after the weights, as in `moment1.fc.weight`."""
        return self.around(name) or self.around(name.partition(".")[2])


def _find_cells(tree: CallTree) -> dict[Call, _Cell | None]:
    """Return the cell in which each call runs."""
    cell_of: dict[Call, _Cell | None] = {}
    in_other_code: set[Call | None] = set()
    """The calls in which `self` need not be the cell."""
    owners_in = cache(partial(_owners_of_weights, weights=_weights_of_cells(tree.flow.module)))
    for call in tree.flow.calls:
        cell = cell_of[call.caller] if call.caller else None
        site = tree.site_of(call)
        if _is_call_of_cell(call, site):
            attributes = [] if call.caller in in_other_code else _attributes_called(site)
            is_template = call.graph in tree.templates or bool(cell and cell.is_template)
            cell = _Cell(call, cell, attributes[0] if len(attributes) == 1 else None, is_template, attributes)
            if cell.parent:
                cell.parent.children.append(cell)
        elif call.caller in in_other_code or not _keeps_self(call, site):
            in_other_code.add(call)
        cell_of[call] = cell
        if cell and call not in in_other_code:
            cell.owners |= owners_in(call.graph)
    return cell_of


def _is_call_of_cell(call: Call, site: Frame | None) -> bool:
    """`super().construct(x)` stays in its cell."""
    graph = call.graph
    if "_construct" not in graph.name or not (definition(graph) or is_from_bytecode(graph)):
        return False
    start = jump_start(call)
    if start and start.graph.name.partition("_")[2].startswith(("grad_", "vmap_")):
        return True  # A wrapper has the frame of the `construct` that it calls.
    return start is None and not (site and spelled(site).startswith("super("))


def _keeps_self(call: Call, site: Frame | None) -> bool:
    """Whether a call is a jump, a wrapper of the compiler's, or a call of another method of the cell."""
    function = definition(call.graph)
    if function is None or jump_start(call):
        return True
    return site is not None and re.match(r"(?:self|super\(.*?\))\.\w+\(", spelled(site)) is not None


def _attributes_called(site: Frame | None) -> list[_Path]:
    if site is None or site.text is None:
        return []
    if site.column is None:
        chains = _CALL_OF_ATTRIBUTE.findall(site.text) or [""]
    else:
        found = _CALL_OF_ATTRIBUTE.match(spelled(site))
        chains = [found[1] if found else ""]
    return [tuple(name or _ANY_ITEM for name in re.findall(r"\.(\w+)|\[[^\[\]]*\]", chain)) for chain in chains]


def _weights_of_cells(module: Module) -> set[Parameter]:
    """An optimiser's state, such as `moment1.fc.weight`, is in no cell. Nor is a weight with no path, as `seed`."""
    weights = {each.name: each for each in module.parameters if each.is_weight and "." in each.name}
    return set(weights.values()) - optimizer_state(module.parameters)


def _owners_of_weights(graph: Graph, weights: set[Parameter]) -> set[_Path]:
    """Return `("fc1",)` for `fc1.weight`, and so on. If the line says `self.fc1.weight`, the cell is the one above."""
    owners = set()
    for node in graph.nodes:
        for each in node.inputs:
            if isinstance(each, Parameter) and each in weights:
                path = tuple(each.name.split("."))
                frame = own_frame(node)
                text = frame.text or "" if frame else ""
                lengths = (length for length in range(2, len(path) + 1) if f"self.{'.'.join(path[-length:])}" in text)
                owners.add(path[: -next(lengths, 1)])
    return owners


def _shared_paths(cells: Sequence[_Cell]) -> set[_Path]:
    """Return the owners of the weights that are used in several places. Such a weight is named after one of them."""
    places: dict[_Path, set[object]] = {}
    for cell in cells:
        for path in cell.owners:
            places.setdefault(path, set()).add((cell.call.graph.frame, cell.parent and cell.parent.call.graph))
    return {path for path, users in places.items() if len(users) > 1}


def _end_of_attribute(path: _Path, attribute: _Path) -> int | None:
    """Return where the last occurrence of an attribute ends in a path."""
    for end in range(len(path), len(attribute) - 1, -1):
        if all(
            ours in (theirs, _ANY_ITEM) for ours, theirs in zip(attribute, path[end - len(attribute) :], strict=False)
        ):
            return end
    return None


def _path_of_parent(child: _Cell) -> _Path | None:
    path = child.path
    if not path or child.attribute is None or child.parent is None:
        return None
    if child.attribute:
        return path[: -len(child.attribute)] if child.is_confirmed else None
    if "SequentialCell" in child.parent.call.graph.name:
        return path[:-1]
    if not path[-1].isdecimal():
        return None
    while path and path[-1].isdecimal():  # A CellList has a name and numbers, but it is never called itself.
        path = path[:-1]
    return path[:-1]


def _name_from_inside(cell: _Cell, shared: set[_Path]) -> None:
    """Find the path of a cell from its children and its weights. The attribute by which it is called corrects that."""
    children = [each for each in cell.children if each.below is not None]
    children = [each for each in children if each.path not in shared] or children
    owners = cell.owners - shared or cell.owners
    if not children and not owners:
        return
    cell.below = common_start([*owners, *(each.below or () for each in children)])
    if cell.attribute is None:
        fitting = {each for each in cell.possible_attributes if _end_of_attribute(cell.below, each) is not None}
        cell.attribute = fitting.pop() if len(fitting) == 1 else None
    votes = Counter(_path_of_parent(each) for each in children if each.is_template == cell.is_template)
    del votes[None]
    if votes:
        cell.path = common_start(path or () for path, count in votes.items() if count == max(votes.values()))
    elif owners:
        cell.path = cell.below
    is_own_list = bool(children) and all(each.attribute == () for each in children)  # It may be the list itself.
    hint = cell.below if cell.path is None or is_own_list else cell.path
    if cell.attribute and (end := _end_of_attribute(hint, cell.attribute)) is not None:
        cell.path, cell.is_confirmed = hint[:end], True
    elif cell.path is None and len(children) == 1 and _is_wrapper(cell, children[0]):
        cell.path = children[0].path
    if cell.path is not None:
        cell.below = cell.path


def _is_wrapper(cell: _Cell, child: _Cell) -> bool:
    """A wrapper, such as one for mixed precision, leaves the names of its child's weights as they are."""
    return bool(child.attribute) and not child.is_confirmed and child.is_template == cell.is_template


def _around(cell: _Cell) -> Iterator[_Cell]:
    while cell.parent:
        cell = cell.parent
        yield cell


def _has_path_of_another(cell: _Cell, holder: _Cell | None) -> bool:
    if holder is None or cell.is_confirmed or holder.call.graph is cell.call.graph or cell in _around(holder):
        return False
    return all(outer.path != cell.path for outer in _around(cell))


def _is_given_a_tied_weight(cell: _Cell) -> bool:
    """A language model passes the weight of its embedding to its output layer, which then has none."""
    if cell.below is not None or cell.parent is None:
        return False
    arguments = (cell.call.values.get(each) for each in cell.call.graph.parameters)
    names = [each.node.name for each in arguments if isinstance(each, Operation) and weight_behind(each) is each]
    return any("." in name and tuple(name.split(".")[:-1]) != cell.parent.path for name in names)


def _name_cells_with_tied_weights(cells: Sequence[_Cell]) -> None:
    """A tied weight is named after another cell. So such a cell is named by the attribute that calls it."""
    holders = {cell.path: cell for cell in cells if cell.is_confirmed}
    for cell in cells:
        if _has_path_of_another(cell, holders.get(cell.path)) or _is_given_a_tied_weight(cell):
            outer = cell.parent.path if cell.parent else None
            cell.path = None
            if outer is not None and cell.attribute and _ANY_ITEM not in cell.attribute:
                cell.path = outer + cell.attribute
