"""A dump's files with the user's choice among them, and the selections that are made from one."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from irquery.diagnostics import plural
from irquery.errors import IrqueryError
from irquery.files.catalog import Catalog
from irquery.files.missing_files import MissingFiles
from irquery.files.stage_choice import Choice, Chosen, Default, choose_stages, final_graphs
from irquery.model.stage import Stage, lanes

EACH = "each"
_NO_CHOICE = Choice()

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class StageSelection:
    """A catalog, the user's choice among its stages, and how to read them."""

    catalog: Catalog
    choice: Choice = _NO_CHOICE
    user_code: Sequence[str] = ()
    jobs: int | None = None
    progress: Progress | None = None

    def choose(self, default: Default = Default.VALIDATE) -> Chosen:
        return choose_stages(self.catalog, self.choice, default)

    def all_stages(self) -> list[Stage]:
        """Return every stage of the chosen ranks, compiles and graph, whatever stage is chosen."""
        return choose_stages(self.catalog, self.choice._replace(stage=()), Default.ALL).stages

    def final_graphs(self) -> list[Stage]:
        return final_graphs(self.catalog, self.choice)

    def with_choice(self, choice: Choice) -> StageSelection:
        """Return the selection of another choice. Raise now if that names something which is not there."""
        choose_stages(self.catalog, choice, Default.ALL)
        return replace(self, choice=choice)

    def split(self, keys: Sequence[str]) -> dict[tuple[int, ...], StageSelection]:
        """Return a selection for each `rank`, each `compile`, or each pair of them."""
        catalogs = self.catalog.by_rank() if "rank" in keys else {}
        parts = {}
        for stage in sorted(self.all_stages(), key=lambda stage: (stage.rank, stage.compile)):
            values = tuple(getattr(stage, key) for key in keys)
            if values not in parts:
                catalog, choice = self.catalog, self.choice
                if "rank" in keys:
                    catalog, choice = catalogs[stage.rank], choice._replace(ranks=(stage.rank,))
                if "compile" in keys:
                    choice = choice._replace(compiles=(stage.compile,))
                parts[values] = replace(self, catalog=catalog, choice=choice)
        return parts

    def stages_before(self) -> dict[Stage, Stage]:
        """Return the stage before each stage in its lane, as far as the dump has files."""
        return {later: earlier for lane in lanes(self.all_stages()) for earlier, later in pairwise(lane)}

    def predecessors(self) -> StageSelection:
        """Return a selection in which each chosen stage is replaced by the one just before it, or raise."""
        earlier, missing = self.stages_before(), MissingFiles(self.catalog)
        before = []
        for stage in self.choose().stages:
            if stage not in earlier:
                raise IrqueryError(f"nothing comes before {stage.name} in its lane, {stage.lane}")
            if count := missing.between(earlier[stage], stage):
                files = " and ".join(os.path.basename(each.file) for each in (earlier[stage], stage))
                raise IrqueryError(
                    f"the stage before {stage.name} is not here: the numbers of {files} show a gap of "
                    f"{plural(count, 'file')}. Use the whole dump, or a fixture from `export --format ir -o DIR/`"
                )
            before.append(earlier[stage])
        catalog = copy.copy(self.catalog)
        catalog.named, catalog.found = before, []
        return replace(self, catalog=catalog, choice=self.choice._replace(stage=(), compiles=()))


def is_in_part(keys: Sequence[str], numbers: tuple[int, ...], stage: Stage) -> bool:
    return tuple(getattr(stage, key) for key in keys) == numbers


def part_text(keys: Sequence[str], numbers: Sequence[int]) -> str:
    """Name one part of `StageSelection.split`: `on rank 3 in compile 0`."""
    words = {"rank": "on rank", "compile": "in compile"}
    return " ".join(f"{words[key]} {number}" for key, number in zip(keys, numbers, strict=True))
