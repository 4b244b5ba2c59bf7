"""A file's place in a dump."""

from __future__ import annotations

from typing import NamedTuple

FRONT_END = "front end"
BACK_END = "back end"


class Stage(NamedTuple):
    """One file of a dump.

    `run` is the folder whose file counter it shares. `lane` names the graph whose history it
    belongs to: `front end`, `back end graph 0`, `back end` (before it splits the graph; `back
    end @NAME` where it takes subgraphs one by one), or, for a graph on the side, its own name.
    `copy_of` is the `.ir` file of which it is a twin or a copy.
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
    def series(self) -> tuple[object, ...]:
        """What the repeats of one stage have in common. Files of subgraphs overlap, so they count as repeats."""
        return self.unit, self.lane.partition(" @")[0], self.name
