"""A file's place in a dump."""

from __future__ import annotations

from typing import NamedTuple

FRONT_END = "front end"
BACK_END = "back end"


class Stage(NamedTuple):
    """One file of a dump.

    `run` is the folder whose files share one counter. `copy_of` is the `.ir` file that has the same graph.
    `lane` names the graph whose history this file belongs to:

    - `front end`;
    - `back end`, before the back end splits the graph, or `back end @NAME` for one of its subgraphs;
    - `back end graph 0`, and so on;
    - the stage's own name, for a graph that belongs to no history.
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
