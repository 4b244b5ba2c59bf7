"""What tracing finds out about a node, as plain values. They hold no node, so they can be saved."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from irquery.model.locations import Stack, Stacks


class Doubt(Enum):
    """Why the line of a node is unsure."""

    NO_CALL_TREE = auto()
    """It shares its stack with another node, and the dump lacks the stage before inlining."""
    NO_FRONT_END = auto()
    """It shares its stack with another node, and the front end is missing or of no use."""
    NOT_PAIRED = auto()
    """The earlier stages are there, but they do not settle which call it is."""
    NO_FRAME = auto()
    """MindSpore gives it or a caller no frame, and several lines fit. Its stack only lacks that line."""
    OLD_RELEASE = auto()
    """It shares its stack with another node, in a release up to 2.2. No stage of these has the true stacks."""


Layers = tuple[str, ...]
"""A layer, after the layers around it: `("decoder", "decoder.layers.0", "decoder.layers.0.mlp")`."""


class Trace(NamedTuple):
    """The true stacks and layer of a node, or of one call of it. An unsure one may have one of the `alternatives`."""

    stacks: Stacks
    layers: Layers = ()
    doubt: Doubt | None = None
    alternatives: tuple[Stack, ...] = ()
    is_from_call_tree: bool = False
    unplaced_in: Stack = ()
    """The `def` of each function in which a call that leads here has no frame."""
    maybe_at: Stack = ()
    """The lines on which those calls can be, where that is known."""
    inner_layers: frozenset[str] = frozenset()
    """If it is one of several operators, or does the work of several, the layers of those."""
    template: Layers = ()
    """In a lazy cell, the layers that it would have in the first cell of that kind."""
    calls: tuple[Trace | None, ...] = ()
    """For a node whose graph is called several times, the trace of each call, in order. None is a call with no line."""

    @property
    def layer(self) -> str | None:
        return self.layers[-1] if self.layers else None


class Address(NamedTuple):
    """A node of some file, by its position in `Module.nodes`."""

    file: str
    position: int


class Origins(NamedTuple):
    """See `Node.origin` and `Node.members`."""

    origin: Address | None = None
    members: tuple[Address, ...] = ()
