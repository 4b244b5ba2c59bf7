"""The keys of `--by`: how each is read from a node or from a file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from irquery.errors import IrqueryError
from irquery.model.stage import Stage

if TYPE_CHECKING:
    from irquery.model.graph import Node

KeyValue = str | int | None
ATTR_PREFIX = "attr:"


class NodeKey(NamedTuple):
    read: Callable[[Node], KeyValue]
    needs: tuple[str, ...] = ()
    """The kinds of data that a file must have."""


NODE_KEYS = {
    "op": NodeKey(lambda node: node.op),
    "line": NodeKey(lambda node: str(frame) if (frame := node.user_frame) else None, ("locations",)),
    "layer": NodeKey(lambda node: node.layer, ("locations",)),
    "scope": NodeKey(lambda node: node.scope, ("scopes",)),
    "dtype": NodeKey(lambda node: node.dtype, ("types",)),
    "graph": NodeKey(lambda node: node.graph.name),
}
FILE_KEYS: dict[str, Callable[[Stage], KeyValue]] = {
    "stage": lambda stage: stage.name,
    "file": lambda stage: stage.file,
    "rank": lambda stage: stage.rank,
    "compile": lambda stage: stage.compile,
}
KEY_NAMES = (*NODE_KEYS, f"{ATTR_PREFIX}KEY", *FILE_KEYS)


def node_key(name: str) -> NodeKey:
    """Return the key with this name: one of `NODE_KEYS`, or `attr:KEY`."""
    if name in NODE_KEYS:
        return NODE_KEYS[name]
    if not name.startswith(ATTR_PREFIX):
        raise IrqueryError(f"cannot count by {name!r}; the keys are {', '.join(KEY_NAMES)}")
    # Imported late, so that counting text does not load the parser.
    from irquery.patterns.parser import read_key
    from irquery.patterns.value_match import attr_label

    return NodeKey(partial(attr_label, key=read_key(name.removeprefix(ATTR_PREFIX))), ("attributes",))


def combine(names: Sequence[str], stage: Stage, node_values: Sequence[KeyValue]) -> tuple[KeyValue, ...]:
    """Return the value of each key. `node_values` are those of the node keys among them, in order."""
    remaining = iter(node_values)
    return tuple(FILE_KEYS[name](stage) if name in FILE_KEYS else next(remaining) for name in names)
