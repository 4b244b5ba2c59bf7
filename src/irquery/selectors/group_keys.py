"""The keys of `--by`. One entry in `KEYS` serves `count`, `cost` and `cost --peak`.

Counting text imports this file. So what needs the parser or the model is imported where it is used.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from irquery.errors import IrqueryError
from irquery.files.stage_names import WHAT_LAYERS_NEED
from irquery.gaps import Note, Remark, Unsure, as_warning
from irquery.model.full_names import scope_at_depth
from irquery.model.stage import Stage

if TYPE_CHECKING:
    from irquery.model.graph import Module, Node
    from irquery.model.locations import Frame

KeyValue = str | int | None

TRUST_NAMES = "trust_names"
"""The one keyword among the selectors that chooses no node."""
ATTR_PREFIX = "attr:"


class FileKey(NamedTuple):
    read: Callable[[Stage], KeyValue]


class NodeKey(NamedTuple):
    read: Callable[[Node], KeyValue]
    needs: tuple[str, ...] = ()
    """The kinds of data that a file must have."""
    remarks: Callable[[Module, Sequence[Node]], Iterable[Remark]] | None = None
    """Says where the values of some nodes are unsure or missing."""
    shorten: Callable[[str, int], str | None] | None = None
    """Keeps the first segments of a value, for `--depth`."""
    in_cost: NodeKey | None = None
    """The key that `cost` uses instead. There an inserted node or a gradient counts for the node that it serves."""
    is_for_parameters: bool = False


def cost_frame(node: Node) -> Frame | None:
    """Return the one line for which the cost of a node counts."""
    return node.user_frame or next(iter(node.member_frames), None) or node.near_frame


def cost_layer(node: Node) -> str | None:
    """Return the layer for which the cost of a node counts."""
    return node.layer or (node.near_node or node).layer


def _cost_scope(node: Node) -> str | None:
    from irquery.selectors.scopes import true_scope

    return true_scope(node)


def _phase(node: Node) -> str:
    from irquery.origins.phases import phase_of

    return phase_of(node)


def _group(node: Node) -> str | None:
    from irquery.model.communication import group_text

    return group_text(node)


def _main_dtype(node: Node) -> str | None:
    from irquery.model.graph import main_type

    type_ = main_type(node)
    return type_.dtype if type_ else None


def _line_text(frame: Frame | None) -> str | None:
    return str(frame) if frame else None


def _remarks_on_lines(module: Module, nodes: Sequence[Node]) -> Iterator[Remark]:
    from irquery.selectors.lines import unsure_lines

    yield from module.tracer.gaps
    yield from map(as_warning, unsure_lines(nodes))  # Such a node may be in the wrong row, but the total is right.


def _remarks_on_cost_lines(module: Module, nodes: Sequence[Node]) -> Iterator[Remark]:
    """Even with the call tree, most jobs have a few unsure nodes. `cost` marks their rows."""
    return _remarks_on_lines(module, () if module.tracer.has_call_tree else nodes)


def _remarks_on_layers(module: Module, nodes: Sequence[Node]) -> Iterator[Remark]:
    yield from module.tracer.gaps
    if not module.tracer.has_call_tree:
        yield Note("warning", f"no node has a layer: that needs {WHAT_LAYERS_NEED}")


def _remarks_on_scopes(module: Module, nodes: Sequence[Node]) -> Iterator[Remark]:
    from irquery.selectors.scopes import has_shared_scopes

    if has_shared_scopes(module.nodes):
        yield Unsure("this dump gives several layers one scope, so they share a row")


def _layer_at_depth(layer: str, depth: int) -> str:
    return ".".join(layer.split(".")[:depth])


_LINE = NodeKey(lambda node: _line_text(node.user_frame), ("locations",), _remarks_on_lines)
_LAYER = NodeKey(lambda node: node.layer, ("locations",), _remarks_on_layers, _layer_at_depth)
_SCOPE = NodeKey(lambda node: node.scope, ("scopes",), shorten=scope_at_depth)

KEYS: dict[str, NodeKey | FileKey] = {
    "op": NodeKey(lambda node: node.op),
    "line": _LINE._replace(
        in_cost=_LINE._replace(read=lambda node: _line_text(cost_frame(node)), remarks=_remarks_on_cost_lines)
    ),
    "layer": _LAYER._replace(in_cost=_LAYER._replace(read=cost_layer)),
    "scope": _SCOPE._replace(in_cost=_SCOPE._replace(read=_cost_scope, remarks=_remarks_on_scopes)),
    "dtype": NodeKey(_main_dtype, ("types",), is_for_parameters=True),
    "graph": NodeKey(lambda node: node.graph.name, is_for_parameters=True),
    "phase": NodeKey(_phase, ("directions",)),
    "cause": NodeKey(lambda node: node.cause, ("attributes",)),
    "group": NodeKey(_group, ("attributes",)),
    "stage": FileKey(lambda stage: stage.name),
    "file": FileKey(lambda stage: stage.file),
    "rank": FileKey(lambda stage: stage.rank),
    "compile": FileKey(lambda stage: stage.compile),
}


def file_key_names() -> list[str]:
    return [name for name, key in KEYS.items() if isinstance(key, FileKey)]


def key_names() -> list[str]:
    return [*(name for name, key in KEYS.items() if isinstance(key, NodeKey)), f"{ATTR_PREFIX}KEY", *file_key_names()]


def _find_key(name: str) -> NodeKey | FileKey:
    if name in KEYS:
        return KEYS[name]
    if not name.startswith(ATTR_PREFIX):
        raise IrqueryError(f"cannot count by {name!r}; the keys are {', '.join(key_names())}")
    from irquery.patterns.parser import read_key
    from irquery.patterns.value_match import attr_label

    return NodeKey(partial(attr_label, key=read_key(name.removeprefix(ATTR_PREFIX))), ("attributes",))


Key = KeyValue | tuple[KeyValue, ...]
"""What names a row: the value of one key, or those of a list of keys."""


class Grouping:
    """The keys that a user chose: one, or a list. `depth` keeps that many segments of each scope or layer."""

    def __init__(self, by: str | Sequence[str], depth: int | None = None, is_for_cost: bool = False) -> None:
        self._arguments = by, depth, is_for_cost
        self.depth = depth
        self.is_single = isinstance(by, str)
        self.names = [by] if isinstance(by, str) else list(by)
        self._keys = [_find_key(name) for name in self.names]
        self.node_keys: list[tuple[str, NodeKey]] = []
        for name, key in zip(self.names, self._keys, strict=True):
            if isinstance(key, NodeKey):
                self.node_keys.append((name, key.in_cost if is_for_cost and key.in_cost else key))
        if depth is not None and (depth < 1 or not any(key.shorten for _, key in self.node_keys)):
            raise IrqueryError("a depth is a number from 1, and needs the key scope or layer")
        self.needs = [kind for _, key in self.node_keys for kind in key.needs]

    def __reduce__(self) -> tuple[object, ...]:
        """Another process looks the keys up again, because their functions do not pickle."""
        return Grouping, self._arguments

    def values_of(self, node: Node, origin: Node | None = None, layer: str | None = None) -> tuple[KeyValue, ...]:
        """Return the values of the node keys. Where the `origin` of a kernel is given, the scope is read from that.

        `layer` is that of one call of the node.
        """
        values = []
        for name, key in self.node_keys:
            value = key.read(origin if origin and "scopes" in key.needs else node)
            if layer and name == "layer":
                value = layer
            if self.depth and key.shorten and isinstance(value, str):
                value = key.shorten(value, self.depth)
            values.append(value)
        return tuple(values)

    def row(self, node_values: Sequence[KeyValue], stage: Stage) -> Key:
        """Return the row for some values of the node keys, in one file."""
        remaining = iter(node_values)
        values = tuple(key.read(stage) if isinstance(key, FileKey) else next(remaining) for key in self._keys)
        return values[0] if self.is_single else values

    def remarks(self, module: Module, nodes: Sequence[Node], without: str | None = None) -> Iterator[Remark]:
        """Yield all that a reader of the rows of these nodes should know, but nothing on the key `without`."""
        for name, key in self.node_keys:
            if key.remarks and name != without:
                yield from key.remarks(module, nodes)


NO_KEYS = Grouping(())
