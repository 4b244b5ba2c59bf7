"""Choose the files that a query reads."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from irquery.diagnostics import Note, Notify, listing, plural, ranks_text
from irquery.errors import IrqueryError
from irquery.files.catalog import Catalog
from irquery.files.compile_files import CompileFiles, compiles_of
from irquery.files.paths import rank_folder, rank_of
from irquery.files.reruns import Rerun
from irquery.files.stage_names import FAILURE, VALIDATE
from irquery.model.stage import Stage, group_by, is_chosen, lanes

ALL = "all"
LAST = "last"
EACH = "each"


class StageSelection:
    """A catalog, the user's choice among its stages, and where to send notes."""

    def __init__(self, catalog: Catalog, notify: Notify) -> None:
        self.catalog = catalog
        self.notify = notify
        self.stage: Sequence[str] = ()
        self.compiles: Sequence[int | str] = ()
        self.ranks: Sequence[int] = ()
        self.graph_id: int | None = None
        self.gathered_words: dict[Stage, dict[str, set[Any]]] = {}
        """What the last reading of each file gathered for the hints after a zero."""
        self.user_code: Sequence[str] = ()
        self.jobs: int | None = None
        self.progress: Callable[[int, int], None] | None = None

    def changed(self, **settings: object) -> StageSelection:
        other = copy.copy(self)
        vars(other).update(settings)
        return other

    def quiet(self) -> StageSelection:
        return self.changed(notify=lambda note: None)

    def choose(self, default: str = VALIDATE, with_copies: bool = False) -> list[Stage]:
        """Return the stages to read, and say which they are. `default` is `VALIDATE` or `ALL`."""
        named, found = self._narrowed(with_copies)
        if self.stage:
            chosen = self._by_name(named + found)
            self._note_skipped_compiles(found, chosen)
            self._note_unfinished_compiles(found)
        elif default == ALL:
            chosen = named + found
        else:
            finals = [stage for each in compiles_of(found) for stage in self._default_stages(each)]
            also_named = [stage for stage in found if stage.file in self.catalog.also_named]
            chosen = list(dict.fromkeys(named + also_named + finals))
        for note in self.catalog.notes:
            self.notify(note)
        self.warn_of_reruns()
        if not self.ranks:
            for note in self.catalog.missing_ranks:
                self.notify(note)
        if found or self.catalog.globbed:
            self.announce(chosen)
        return chosen

    def warn_of_reruns(self) -> None:
        """Warn where only the dates of files suggest another process."""
        for rerun in self._reruns():
            if not rerun.is_proven:
                self.notify(Note("warning", f"{rerun.folder} {rerun.message}"))

    def problems(self) -> list[IrqueryError]:
        """Return why the folders cannot give a whole answer for the chosen rank and compile."""
        errors = [error for error in self.catalog.errors if self._may_be_in_rank(error.file or "")]
        return errors + [IrqueryError(rerun.message, rerun.folder) for rerun in self._reruns() if rerun.is_proven]

    def _reruns(self) -> list[Rerun]:
        """Return the signs of another process among the files of the chosen rank and compile."""
        if not self.catalog.reruns:
            return []
        files = {stage.file for stages in self._narrowed(with_copies=True) for stage in stages}
        return [rerun for rerun in self.catalog.reruns if rerun.suspects & files]

    def _default_stages(self, files: CompileFiles) -> list[Stage]:
        if self.graph_id is not None and (finals := files.final_graphs()):
            return finals
        return files.default_stages(self.notify)

    def _may_be_in_rank(self, path: str) -> bool:
        """The path may be a rank's folder, a file in it, or an archive of it such as `rank_1.tar.gz`."""
        folder = rank_folder(os.path.join(os.path.dirname(path), os.path.basename(path).partition(".")[0]))
        return folder is None or is_chosen(rank_of(folder), self.ranks)

    def _note_skipped_compiles(self, found: list[Stage], chosen: list[Stage]) -> None:
        read = {stage.unit for stage in chosen}
        skipped = [each for each in compiles_of(found) if each.front_end and each.front_end[0].unit not in read]
        if skipped:
            text = f"skipped, with no stage {' or '.join(self.stage)}: {listing(skipped, 4)}"
            self.notify(Note("floor", f"{text}; use --compile or --rank to choose the others"))

    def _note_unfinished_compiles(self, found: list[Stage]) -> None:
        """`all` or a glob also stands for the stages that a compile did not reach."""
        if self.graph_id is not None or not any(name == ALL or re.search(r"[*?[]", name) for name in self.stage):
            return
        for each in compiles_of(found):
            if each.last_whole_graph and not each.validate:
                failed = "; it failed, and `irquery explain` says why" if each.find(FAILURE) else ""
                self.notify(Note("substitute", f"{each} has no validate stage, so later stages may be missing{failed}"))

    def split(self, keys: Sequence[str]) -> dict[tuple[int, ...], StageSelection]:
        """Return a selection for each `rank`, each `compile`, or each pair of them. Raise if a rank is missing."""
        if "rank" in keys:
            self._require_all_ranks()
        named, found = self._narrowed(with_copies=False)
        catalogs = self.catalog.by_rank() if "rank" in keys else {}
        parts = {}
        for stage in sorted(named + found, key=lambda stage: (stage.rank, stage.compile)):
            values = tuple(getattr(stage, key) for key in keys)
            if values not in parts:
                parts[values] = part = self.changed()
                if "rank" in keys:
                    part.catalog, part.ranks = catalogs[stage.rank], (stage.rank,)
                if "compile" in keys:
                    part.compiles = (stage.compile,)
        return parts

    def _require_all_ranks(self) -> None:
        for problem in self.problems():
            raise problem
        gaps = [note.text for note in self.catalog.missing_ranks]
        ranks = sorted({stage.rank for stage in self.catalog.named + self.catalog.found})
        if len(self.catalog.paths) == 1 and ranks[-1] - ranks[0] >= len(ranks):  # A glob, such as `rank_*`.
            gaps.append(f"there are only {ranks_text(ranks)}")
        if gaps and not self.ranks:
            named = listing(ranks)
            advice = f'to test those that are there, add --rank N for each, or write rank=[{named}, "each"]'
            raise IrqueryError(f"cannot test each rank: {gaps[0]}; {advice}")

    def announce(self, stages: Sequence[Stage]) -> None:
        files = listing([stage.file for stage in stages], 4)
        self.notify(Note("read", files if len(stages) == 1 else f"{plural(len(stages), 'file')}: {files}"))

    def final_graphs(self) -> list[Stage]:
        """Return the last form of each back-end graph in the folders."""
        return [stage for each in compiles_of(self._narrowed(with_copies=False)[1]) for stage in each.final_graphs()]

    def predecessors(self) -> StageSelection:
        """Return a selection in which each chosen stage is replaced by the one before it in its lane."""
        lane_of = {stage: lane for lane in lanes(self.quiet().changed(stage=()).choose(ALL)) for stage in lane}
        before = []
        for stage in self.quiet().choose():
            lane = lane_of[stage]
            if lane[0] == stage:
                raise IrqueryError(f"nothing comes before {stage.name} in its lane, {stage.lane}")
            before.append(lane[lane.index(stage) - 1])
        catalog = copy.copy(self.catalog)
        catalog.named, catalog.found = before, []
        return self.changed(catalog=catalog, stage=(), compiles=())

    def has_stage_beside(self, stages: Sequence[Stage], name: str) -> bool:
        """Whether the compile of each of these stages has another stage with this name."""
        units = group_by(stages, lambda stage: stage.unit).values()
        return all(any(other.name == name for other in self.neighbours(unit)) for unit in units)

    def neighbours(self, stages: Sequence[Stage]) -> list[Stage]:
        """Return the other files of the same compiles, with their .dat twins, to suggest where else to look."""
        files = {stage.file for stage in stages}
        loose = {stage for stage in self.catalog.named if not stage.has_history}  # Their names tell no compile.
        compiles = dict.fromkeys(self.catalog.compile_of(stage.file) for stage in stages if stage not in loose)
        return [stage for each in compiles if each for stage in each.stages + each.copies if stage.file not in files]

    def _narrowed(self, with_copies: bool) -> tuple[list[Stage], list[Stage]]:
        """Return the named files and the files found in folders, for the chosen rank and compile."""
        every = self.catalog.named + [s for s in self.catalog.found if with_copies or not s.copy_of]
        stages = [stage for stage in every if is_chosen(stage.rank, self.ranks)]
        if lacking := sorted(set(self.ranks) - {stage.rank for stage in stages}):
            for error in self.catalog.errors:
                if self.changed(ranks=lacking)._may_be_in_rank(error.file or ""):
                    raise error
            raise IrqueryError(
                f"there is no rank {lacking[0]}; the ranks are {listing(sorted({s.rank for s in every}))}"
            )
        if self.compiles:
            stages = self._of_compiles(stages)
        if self.graph_id is not None:
            ids = sorted({stage.graph_id for stage in stages if stage.graph_id is not None})
            if self.graph_id not in ids:
                known = f"the graph ids are {listing(ids)}" if ids else "no file here has a graph id"
                raise IrqueryError(f"there is no back-end graph {self.graph_id}; {known}")
            stages = [stage for stage in stages if stage.graph_id == self.graph_id]
        named = set(self.catalog.named)
        return [stage for stage in stages if stage in named], [stage for stage in stages if stage not in named]

    def _of_compiles(self, stages: list[Stage]) -> list[Stage]:
        last = {stage.run: stage.compile for stage in stages}
        numbers = {stage.compile for stage in stages}
        for wanted in self.compiles:
            if wanted != LAST and wanted not in numbers:
                raise IrqueryError(f"there is no compile {wanted}; they count from 0 to {max(last.values())}")
        wants_last = LAST in self.compiles
        return [s for s in stages if s.compile in self.compiles or (wants_last and s.compile == last[s.run])]

    def _by_name(self, stages: list[Stage]) -> list[Stage]:
        if ALL in self.stage:
            return stages
        chosen: set[Stage] = set()
        for wanted in self.stage:
            pattern, _, index = wanted.partition("#")
            if index and not index.isdecimal():
                raise IrqueryError(f"bad stage {wanted!r}: write NAME#K, where K counts from 0")
            matches = [stage for stage in stages if _has_name(stage, pattern)]
            if not matches:
                raise _unknown_stage(pattern, stages)
            series = group_by(matches, lambda s: (s.series, s.copy_of is None)).values()
            longest = max(series, key=len)
            if index and int(index) >= len(longest):
                raise IrqueryError(f"there is no {wanted}: the last is {longest[0].name}#{len(longest) - 1}")
            if not index and len(longest) > 1:
                name = longest[0].name
                times = len(longest)
                text = f"{name} occurs {times} times; the last is read, and {name}#0 to #{times - 1} pick one"
                self.notify(Note("note", text))
            for repeats in series:
                if not index:
                    chosen.add(repeats[-1])
                elif int(index) < len(repeats):
                    chosen.add(repeats[int(index)])
        return [stage for stage in stages if stage in chosen]


def part_text(keys: Sequence[str], numbers: Sequence[int]) -> str:
    """Name one part of `StageSelection.split`: `on rank 3 in compile 0`."""
    words = {"rank": "on rank", "compile": "in compile"}
    return " ".join(f"{words[key]} {number}" for key, number in zip(keys, numbers, strict=True))


def _has_name(stage: Stage, pattern: str) -> bool:
    if stage.name.startswith("hwopt_") and pattern == stage.name.removesuffix("_graph").removesuffix("_kernel"):
        return True
    return pattern == stage.name or fnmatchcase(stage.name, pattern)


def _unknown_stage(name: str, stages: list[Stage]) -> IrqueryError:
    from difflib import get_close_matches

    names = list(dict.fromkeys(stage.name for stage in stages))
    near = list(dict.fromkeys([*get_close_matches(name, names), *(each for each in names if name in each)]))
    advice = f"did you mean {' or '.join(near[:4])}?" if near else f"the stages are {listing(names)}."
    return IrqueryError(f"there is no stage {name!r}; {advice} `irquery stages` lists them all")
