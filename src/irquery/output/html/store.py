"""The page's tables. Each value, frame, stack and column is stored once, and referred to by number."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from irquery.model.locations import Frame, Stack, user_frames
from irquery.model.operators import is_communication
from irquery.output.html.snapshots import Origin, Row, Snapshot
from irquery.output.html.source_files import Quotes

_MOST_SUGGESTIONS = 500


class Numbers(dict[Any, int]):
    """Gives each new key the next number."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = number = len(self)
        return number


def _stacks_of(origins: Iterable[Origin]) -> Iterator[Stack]:
    for origin in origins:
        yield from (origin.own, *origin.fused, *origin.forward, origin.member_frames)
        if origin.frame:
            yield (origin.frame,)


class Store:
    def __init__(self, user_code: Sequence[str]) -> None:
        self.user_code = user_code
        self.values = {field: Numbers() for field in Row._fields}
        self.columns = Numbers()
        self.places = Numbers()
        """A number for each (path, line)."""
        self.quotes = Quotes()
        self.user_paths: dict[str, None] = {}
        self._stacks = Numbers()
        self._known: dict[int, tuple[Stack, int]] = {}

    def _stack(self, stack: Stack) -> int:
        if id(stack) not in self._known:
            yours = user_frames(stack, self.user_code)
            self.user_paths.update({frame.path: None for frame in yours})
            main = yours[-1] if yours else None
            # Since MindSpore 2.3, the same line can appear twice in a row: for a call and for its callee.
            places = [self.places[frame[:2]] for frame in stack]
            shown = tuple(place for place, _ in groupby(places))
            self._known[id(stack)] = stack, self._stacks[shown, main and self.places[main[:2]]]
        return self._known[id(stack)][1]

    def _place(self, frame: Frame | None) -> int | None:
        return self.places[frame[:2]] if frame else None

    def _origin(self, origin: Origin) -> Hashable:
        titled = [("Call stack", origin.own)]
        titled += [("Fused from", stack) for stack in origin.fused]
        titled += [("Gradient of", stack) for stack in origin.forward]
        stacks = tuple((title, self._stack(stack)) for title, stack in titled if stack)
        member_places = tuple(map(self._place, origin.member_frames))
        members = tuple((op, self._place(frame)) for op, frame in origin.members)
        self.user_paths.update({frame.path: None for frame in origin.member_frames})
        return self._place(origin.frame), stacks, member_places, members, origin.is_near, origin.is_unsure

    def add(self, snapshot: Snapshot, unit: Hashable) -> dict[str, Any]:
        """Store a stage's columns, and return what refers to them."""
        origins = {id(origin): origin for origin in snapshot.columns["origin"]}
        keys = {identity: self._origin(origin) for identity, origin in origins.items()}
        columns = snapshot.columns | {"origin": tuple(keys[id(origin)] for origin in snapshot.columns["origin"])}
        places: dict[str, tuple[Any, ...]] = {"line": snapshot.lines, "sources": snapshot.sources}
        numbered = {field: tuple(map(self.values[field].__getitem__, column)) for field, column in columns.items()}
        return {
            "nodeCount": snapshot.node_count,
            "hasControlFlow": snapshot.has_control_flow,
            "isTraining": snapshot.is_training,
            "total": [str(sum(figures)) for figures in zip((0, 0, 0, 0), *snapshot.columns["cost"], strict=True)],
            "quotes": self.quotes.add(unit, _stacks_of(origins.values())),
            "columns": {field: self.columns[column] for field, column in (numbered | places).items()},
            "lacks": snapshot.lacks,
            "notes": snapshot.notes,
        }

    def add_frames(self, stack: Stack, main: Frame | None) -> tuple[int | None, int]:
        """Store the frames of a failure. Return the place of the main one, and the group of their quotes."""
        frames = (*stack, main) if main else stack
        self._stack(frames)
        return self._place(main), self.quotes.add(frames, [frames])

    def _suggestions(self) -> dict[str, list[str]]:
        """Return the words that the search box offers, by their kinds."""
        words = {
            "operator": set(self.values["op"]),
            "dtype": {dtype for _, dtype, _ in self.values["type"]},
            "layer": set(self.values["layer"]),
            "scope": {segment for scope in self.values["scope"] for segment in (scope or "").split("/")},
        }
        return {kind: sorted(filter(None, own))[:_MOST_SUGGESTIONS] for kind, own in words.items()}

    def tables(self) -> dict[str, Any]:
        stacks = list(self._stacks)
        # As with `--at`, a node belongs to each line on which a frame of one of its stacks starts.
        at = [sorted({place for _, n in titled for place in stacks[n][0]}) for _, titled, *_ in self.values["origin"]]
        return {
            "values": {field: list(values) for field, values in self.values.items()},
            "columns": list(self.columns),
            "stacks": stacks,
            "placesOfOrigin": at,
            "suggestions": self._suggestions(),
            "collectiveOps": [op for op in self.values["op"] if op and is_communication(op)],
        }
