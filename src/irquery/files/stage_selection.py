"""Choose the files that a query reads."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from irquery.diagnostics import Note, Notify, listing, plural
from irquery.errors import IrqueryError
from irquery.files.catalog import Catalog
from irquery.files.io import STDIN
from irquery.files.stage_names import BACKWARD_STAGES, FAILURE, FINAL_STAGES
from irquery.model.stage import BACK_END, FRONT_END, Stage

VALIDATE = "validate"
EXECUTE = "execute"
ALL = "all"

_Key = TypeVar("_Key")


def group_by(stages: Iterable[Stage], key: Callable[[Stage], _Key]) -> dict[_Key, list[Stage]]:
    groups: dict[_Key, list[Stage]] = {}
    for stage in stages:
        groups.setdefault(key(stage), []).append(stage)
    return groups


def stage_names(stages: Iterable[Stage], most: int = 8) -> str:
    return listing(list(dict.fromkeys(stage.name for stage in stages)), most)


def compile_name(stage: Stage) -> str:
    return f"compile {stage.compile} in {stage.run or '.'}"


class StageSelection:
    """A catalog, the user's choice among its stages, and where to send notes."""

    def __init__(self, catalog: Catalog, notify: Notify) -> None:
        self.catalog = catalog
        self.notify = notify
        self.stage: Sequence[str] = ()
        self.compile: int | str | None = None
        self.rank: int | None = None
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
        elif default == ALL:
            chosen = named + found
        else:
            finals = [stage for unit in group_by(found, lambda s: s.unit).values() for stage in self._final(unit)]
            also_named = [stage for stage in found if stage.file in self.catalog.also_named]
            chosen = list(dict.fromkeys(named + also_named + finals))
        for note in self.catalog.notes:
            self.notify(note)
        if self.rank is None:
            for note in self.catalog.missing_ranks:
                self.notify(note)
        if found or self.catalog.globbed:
            self.announce(chosen)
        return chosen

    def problems(self) -> list[IrqueryError]:
        """Return why the folders cannot give a whole answer for the chosen rank and compile."""
        errors = [error for error in self.catalog.errors if self._may_be_in_rank(error.file or "")]
        if self.catalog.reruns:
            files = {stage.file for stages in self._narrowed(with_copies=True) for stage in stages}
            errors += [rerun.error for rerun in self.catalog.reruns if rerun.suspects & files]
        return errors

    def _may_be_in_rank(self, path: str) -> bool:
        ranks = re.findall(r"(?:^|[\\/])rank_(\d+)(?=[\\/.]|$)", path)
        return self.rank is None or not ranks or int(ranks[-1]) == self.rank

    def _note_skipped_compiles(self, found: list[Stage], chosen: list[Stage]) -> None:
        read = {stage.unit for stage in chosen}
        skipped = {compile_name(stage): None for stage in found if stage.lane == FRONT_END and stage.unit not in read}
        if skipped:
            text = f"skipped, with no stage {' or '.join(self.stage)}: {listing(list(skipped), 4)}"
            self.notify(Note("floor", f"{text}; use --compile or --rank to choose the others"))

    def announce(self, stages: Sequence[Stage]) -> None:
        files = listing([stage.file for stage in stages], 4)
        self.notify(Note("read", files if len(stages) == 1 else f"{plural(len(stages), 'file')}: {files}"))

    def final_graphs(self) -> list[Stage]:
        """Return the last form of each back-end graph in the folders."""
        finals = [stage for stage in self._narrowed(with_copies=False)[1] if stage.name in FINAL_STAGES]
        return [min(reversed(lane), key=lambda stage: FINAL_STAGES.index(stage.name)) for lane in lanes(finals)]

    def predecessors(self) -> StageSelection:
        """Return a selection in which each chosen stage is replaced by the one before it in its lane."""
        lanes = group_by(self.quiet().changed(stage=()).choose(ALL), lambda stage: (stage.unit, stage.lane))
        before = []
        for stage in self.quiet().choose():
            lane = lanes[stage.unit, stage.lane]
            if lane[0] == stage:
                raise IrqueryError(f"nothing comes before {stage.name} in its lane, {stage.lane}")
            before.append(lane[lane.index(stage) - 1])
        catalog = copy.copy(self.catalog)
        catalog.named, catalog.found = before, []
        return self.changed(catalog=catalog, stage=(), compile=None)

    def has_stage_beside(self, stages: Sequence[Stage], name: str) -> bool:
        """Whether the compile of each of these stages has another stage with this name."""
        units = group_by(stages, lambda stage: stage.unit).values()
        return all(any(other.name == name for other in self.neighbours(unit)) for unit in units)

    def neighbours(self, stages: Sequence[Stage]) -> list[Stage]:
        """Return the other files of the same compiles, with their .dat twins, to suggest where else to look."""
        others = self.catalog.found
        named = set(self.catalog.named).intersection(stages)
        for folder in {stage.run for stage in named if stage.file != STDIN and stage.lane != stage.name}:
            others = others + _stages_in_folder(folder)
        files = {os.path.normpath(stage.file) for stage in stages}
        units = {stage.unit for stage in others if os.path.normpath(stage.file) in files}
        return [stage for stage in others if stage.unit in units and os.path.normpath(stage.file) not in files]

    def _narrowed(self, with_copies: bool) -> tuple[list[Stage], list[Stage]]:
        """Return the named files and the files found in folders, for the chosen rank and compile."""
        every = self.catalog.named + [s for s in self.catalog.found if with_copies or not s.copy_of]
        stages = [stage for stage in every if self.rank in (None, stage.rank)]
        if not stages:
            for error in self.catalog.errors:
                if self._may_be_in_rank(error.file or ""):
                    raise error
            raise IrqueryError(
                f"there is no rank {self.rank}; the ranks are {listing(sorted({s.rank for s in every}))}"
            )
        if self.compile is not None:
            last = {stage.run: stage.compile for stage in stages}
            if self.compile == "last":
                stages = [stage for stage in stages if stage.compile == last[stage.run]]
            else:
                stages = [stage for stage in stages if stage.compile == self.compile]
            if not stages:
                raise IrqueryError(f"there is no compile {self.compile}; they count from 0 to {max(last.values())}")
        if self.graph_id is not None:
            ids = sorted({stage.graph_id for stage in stages if stage.graph_id is not None})
            if self.graph_id not in ids:
                known = f"the graph ids are {listing(ids)}" if ids else "no file here has a graph id"
                raise IrqueryError(f"there is no back-end graph {self.graph_id}; {known}")
            stages = [stage for stage in stages if stage.graph_id == self.graph_id]
        named = set(self.catalog.named)
        return [stage for stage in stages if stage in named], [stage for stage in stages if stage not in named]

    def _final(self, unit: list[Stage]) -> list[Stage]:
        """Return the validate stage of one compile, or the stages to read if it has none."""
        if self.graph_id is not None and (finals := [stage for stage in unit if stage.name in FINAL_STAGES]):
            return [min(reversed(finals), key=lambda stage: FINAL_STAGES.index(stage.name))]
        where = compile_name(unit[0])
        front = [stage for stage in unit if stage.lane == FRONT_END]
        back = group_by((stage for stage in unit if stage.lane.startswith(BACK_END)), lambda stage: stage.graph_id)
        validates = [stage for stage in front if stage.name == VALIDATE]
        if validates:
            position = {stage: index for index, stage in enumerate(unit)}
            emitted = next((position[stage] for stage in front if stage.name == "task_emit"), len(unit))
            firsts = [stages[0] for graph_id, stages in back.items() if graph_id is not None]
            if outside := [s.lane for s in firsts if not position[validates[0]] < position[s] < emitted]:
                text = f"no validate stage covers {listing(outside)} of {where}; --stage graph_build reads the back end"
                self.notify(Note("floor", text))
            elif backward := [stage for stage in unit if stage.name in BACKWARD_STAGES]:
                text = f"no validate stage covers the backward graph of {where}; --stage {backward[0].name} reads it"
                self.notify(Note("floor", text))
            return validates[-1:]
        failed = ""
        if any(stage.name == FAILURE for stage in unit):
            failed = "; it failed, and `irquery explain` says why"
        if front or back:
            chosen = front[-1:] or [stages[-1] for stages in back.values()]
            text = f"{where} has no validate stage, so its last stage, {stage_names(chosen)}, is read{failed}"
            self.notify(Note("substitute", text))
            return chosen
        text = f"{unit[0].run or '.'} has no validate stage, so all its graph files are read{failed}"
        self.notify(Note("substitute" if failed else "warning", text))
        return unit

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


def _stages_in_folder(folder: str) -> list[Stage]:
    try:
        return Catalog([folder or os.curdir]).found
    except IrqueryError:
        return []


def lanes(stages: Sequence[Stage]) -> list[list[Stage]]:
    """Group stages into the histories of single graphs."""
    return list(group_by(stages, lambda stage: (stage.unit, stage.lane)).values())
