"""A file's place in a dump."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from irquery.diagnostics import listing
from irquery.errors import IrqueryError

FRONT_END = "front end"
BACK_END = "back end"
OTHER_GRAPHS = "other graphs"

_Item = TypeVar("_Item")
_Key = TypeVar("_Key")


class Stage(NamedTuple):
    """One file of a dump.

    `run` is the folder whose files share one counter. `copy_of` is the `.ir` file that has the same graph.
    `lane` names the graph whose history this file belongs to:

    - `front end`;
    - `back end`, before the back end splits the graph, or `back end @NAME` for one of its subgraphs;
    - `back end graph 0`, and so on;
    - `other graphs`, for the pieces that a pass works on, such as the body of one expanded operator;
    - the stage's own name, for any other graph that belongs to no history.
    """

    file: str
    name: str
    run: str = ""
    rank: int = 0
    compile: int = 0
    lane: str = FRONT_END
    graph_id: int | None = None
    size: int = 0
    copy_of: str | None = None

    @property
    def unit(self) -> tuple[str, int, int]:
        """What the stages of one compile have in common: run, rank and compile."""
        return self.run, self.rank, self.compile

    @property
    def has_history(self) -> bool:
        return self.lane not in (self.name, OTHER_GRAPHS)

    @property
    def series(self) -> tuple[object, ...]:
        """What the repeats of one stage have in common. Files of subgraphs overlap, so they count as repeats."""
        return self.unit, self.lane.partition(" @")[0], self.name


Ranks = int | Sequence[int] | None
"""The ranks to read, as a user gives them. None means all."""


def as_tuple(choice: object, name: str) -> tuple[Any, ...]:
    """Return the values of an argument that takes one value, a list of them, or None."""
    if not isinstance(choice, list | tuple | range | set | frozenset):
        return () if choice is None else (choice,)
    if not choice:
        raise IrqueryError(f"the list given as {name} is empty")
    return tuple(dict.fromkeys(choice))


def is_chosen(rank: int, ranks: Sequence[int]) -> bool:
    return not ranks or rank in ranks


def group_by(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def lanes(stages: Sequence[Stage]) -> list[list[Stage]]:
    """Group stages into the histories of single graphs."""
    return list(group_by(stages, lambda s: (s.unit, s.name if s.lane == OTHER_GRAPHS else s.lane)).values())


def stage_names(stages: Iterable[Stage], most: int = 8) -> str:
    return listing(list(dict.fromkeys(stage.name for stage in stages)), most)
