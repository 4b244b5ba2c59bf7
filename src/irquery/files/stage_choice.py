"""Choose the files that a query reads. These functions open no file and send no note: they return what they find."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import NamedTuple

from irquery.diagnostics import listing, plural
from irquery.errors import IrqueryError
from irquery.files.catalog import Catalog
from irquery.files.compile_files import CompileFiles, compiles_of
from irquery.files.paths import rank_folder, rank_of
from irquery.files.reruns import Rerun
from irquery.files.stage_names import BACKWARD_STAGES, FAILURE, pass_name
from irquery.gaps import LeftOut, Missing, Note, Remark
from irquery.model.stage import BACK_END, Stage, group_by, is_chosen, stage_names

ALL = "all"
LAST = "last"


class Choice(NamedTuple):
    """What the user has chosen. A field that is empty limits nothing."""

    stage: Sequence[str] = ()
    compiles: Sequence[int | str] = ()
    ranks: Sequence[int] = ()
    graph_id: int | None = None


class Default(Enum):
    """What a query reads where the user names no stage."""

    VALIDATE = auto()
    """The finished graph of each compile, and the files that were named."""
    ALL = auto()
    ALL_WITH_COPIES = auto()


class Chosen(NamedTuple):
    """The stages to read. `remarks` has the gaps of this choice, and the notes on it."""

    stages: list[Stage]
    remarks: list[Remark]


def choose_stages(catalog: Catalog, choice: Choice, default: Default = Default.VALIDATE) -> Chosen:
    """Raise if the choice names a stage, a compile, a rank or a graph that is not there."""
    named, found = _narrowed(catalog, choice, with_copies=default is Default.ALL_WITH_COPIES)
    stages, remarks = named + found, list[Remark]()
    if choice.stage:
        stages, remarks = _by_name(choice.stage, stages)
        remarks += _compiles_without_the_stage(choice, compiles_of(found), stages)
    elif default is Default.VALIDATE:
        stages = named + [stage for stage in found if stage.file in catalog.also_named]
        for files in compiles_of(found):
            chosen = finished_graph(files, choice.graph_id)
            stages += chosen.stages
            remarks += chosen.remarks
    remarks += [*catalog.remarks, *rerun_warnings(catalog, choice)]
    if not choice.ranks:
        remarks += catalog.missing_ranks
    return Chosen(list(dict.fromkeys(stages)), remarks)


def finished_graph(files: CompileFiles, graph_id: int | None = None) -> Chosen:
    """Return the `validate` of a compile, or the stages to read if there is none. A back-end graph has its last."""
    if graph_id is not None and (finals := files.final_graphs()):
        return Chosen(finals, [])
    back_end = group_by((s for s in files.stages if s.lane.startswith(BACK_END)), lambda stage: stage.graph_id)
    if files.validate:
        return Chosen([files.validate], list(_outside_validate(files, back_end)))
    if last := files.front_end[-1:] or [stages[-1] for stages in back_end.values()]:
        text = f"{files} has no validate stage, so its last stage, {stage_names(last)}, is read"
        return Chosen(last, [Missing(text + _failure_hint(files))])
    text = f"{files.run or '.'} has no validate stage, so all its graph files are read{_failure_hint(files)}"
    return Chosen(files.stages, [Missing(text) if files.find(FAILURE) else Note("warning", text)])


def final_graphs(catalog: Catalog, choice: Choice) -> list[Stage]:
    """Return the last form of each back-end graph in the folders, whatever stage is chosen."""
    _, found = _narrowed(catalog, choice, with_copies=False)
    return [stage for files in compiles_of(found) for stage in files.final_graphs()]


def read_note(stages: Sequence[Stage]) -> Note:
    files = listing([stage.file for stage in stages], 4)
    return Note("read", files if len(stages) == 1 else f"{plural(len(stages), 'file')}: {files}")


def _failure_hint(files: CompileFiles) -> str:
    return "; it failed, and `irquery explain` says why" if files.find(FAILURE) else ""


def _outside_validate(files: CompileFiles, back_end: dict[int | None, list[Stage]]) -> Iterator[Remark]:
    if outside := [each for each in sorted(files.graph_ids) if not files.validate_of(back_end[each][0].file)]:
        yield LeftOut(
            f"no validate stage covers back end graph {listing(outside)} of {files}, so those nodes are left "
            "out. PyNative mode makes such graphs for gradients; --stage graph_build reads them"
        )
    elif backward := [stage for stage in files.stages if stage.name in BACKWARD_STAGES]:
        yield LeftOut(f"no validate stage covers the backward graph of {files}; --stage {backward[0].name} reads it")


def _compiles_without_the_stage(
    choice: Choice, compiles: Sequence[CompileFiles], chosen: Sequence[Stage]
) -> Iterator[Remark]:
    read = {stage.unit for stage in chosen}
    if skipped := [each for each in compiles if each.front_end and each.front_end[0].unit not in read]:
        text = f"skipped, with no stage {' or '.join(choice.stage)}: {listing(skipped, 4)}"
        yield LeftOut(f"{text}; use --compile or --rank to choose the others")
    # `all` or a glob also stands for the stages that a compile did not reach.
    if choice.graph_id is None and any(name == ALL or _is_glob(name) for name in choice.stage):
        for each in compiles:
            if each.last_whole_graph and not each.validate:
                yield Missing(f"{each} has no validate stage, so later stages may be missing{_failure_hint(each)}")


def rerun_warnings(catalog: Catalog, choice: Choice) -> list[Note]:
    """Warn where only the dates of files suggest another process."""
    return [Note("warning", f"{each.folder} {each.message}") for each in _reruns(catalog, choice) if not each.is_proven]


def folder_errors(catalog: Catalog, choice: Choice) -> list[IrqueryError]:
    """Return why the folders cannot give a whole answer for the chosen rank and compile."""
    proven = [IrqueryError(each.message, each.folder) for each in _reruns(catalog, choice) if each.is_proven]
    return _errors_in_ranks(catalog, choice.ranks) + proven


def _reruns(catalog: Catalog, choice: Choice) -> list[Rerun]:
    """Return the signs of another process among the files of the chosen rank and compile."""
    if not catalog.reruns:
        return []
    files = {stage.file for stages in _narrowed(catalog, choice, with_copies=True) for stage in stages}
    return [rerun for rerun in catalog.reruns if rerun.suspects & files]


def _errors_in_ranks(catalog: Catalog, ranks: Sequence[int]) -> list[IrqueryError]:
    """An error may be about a rank's folder, a file in it, or an archive of it such as `rank_1.tar.gz`."""
    errors = []
    for error in catalog.errors:
        parent, name = os.path.split(error.file or "")
        folder = rank_folder(os.path.join(parent, name.partition(".")[0]))
        if folder is None or is_chosen(rank_of(folder), ranks):
            errors.append(error)
    return errors


def _narrowed(catalog: Catalog, choice: Choice, with_copies: bool) -> tuple[list[Stage], list[Stage]]:
    """Return the named files and the files found in folders, for the chosen rank, compile and graph."""
    every = catalog.named + [stage for stage in catalog.found if with_copies or not stage.copy_of]
    stages = [stage for stage in every if is_chosen(stage.rank, choice.ranks)]
    if lacking := sorted(set(choice.ranks) - {stage.rank for stage in stages}):
        if errors := _errors_in_ranks(catalog, lacking):
            raise errors[0]
        raise IrqueryError(f"there is no rank {lacking[0]}; the ranks are {listing(sorted({s.rank for s in every}))}")
    if choice.compiles:
        stages = _of_compiles(choice.compiles, stages)
    if choice.graph_id is not None:
        ids = sorted({stage.graph_id for stage in stages if stage.graph_id is not None})
        if choice.graph_id not in ids:
            known = f"the graph ids are {listing(ids)}" if ids else "no file here has a graph id"
            raise IrqueryError(f"there is no back-end graph {choice.graph_id}; {known}")
        stages = [stage for stage in stages if stage.graph_id == choice.graph_id]
    named = set(catalog.named)
    return [stage for stage in stages if stage in named], [stage for stage in stages if stage not in named]


def _of_compiles(compiles: Sequence[int | str], stages: list[Stage]) -> list[Stage]:
    last = {stage.run: stage.compile for stage in stages}
    numbers = {stage.compile for stage in stages}
    for wanted in compiles:
        if wanted != LAST and wanted not in numbers:
            raise IrqueryError(f"there is no compile {wanted}; they count from 0 to {max(last.values())}")
    return [s for s in stages if s.compile in compiles or (LAST in compiles and s.compile == last[s.run])]


def _by_name(names: Sequence[str], stages: list[Stage]) -> Chosen:
    if ALL in names:
        return Chosen(stages, [])
    chosen: set[Stage] = set()
    notes: list[Remark] = []
    reprints = set(_subgraph_files(stages))
    for wanted in names:
        pattern, _, index = wanted.partition("#")
        if index and not index.isdecimal():
            raise IrqueryError(f"bad stage {wanted!r}: write NAME#K, where K counts from 0")
        matches = [stage for stage in stages if _has_name(stage, pattern)]
        if not matches:
            raise _unknown_stage(pattern, stages)
        if index:
            series = _occurrences(matches)
            if int(index) >= (times := max(map(len, series))):
                raise IrqueryError(f"there is no {wanted}: the last is {pattern}#{times - 1}")
            chosen.update(stage for each in series for files in each[int(index) :][:1] for stage in files)
            continue
        whole = [stage for stage in matches if stage not in reprints] or matches
        for same in group_by(whole, lambda stage: stage.name).values() if _is_glob(pattern) else [whole]:
            last_names = {stage.unit: stage.name for stage in same}
            of_last_name = (stage for stage in same if stage.name == last_names[stage.unit])
            chosen.update({(s.series, s.lane, s.copy_of is None): s for s in of_last_name}.values())
            name, times = same[0].name if _is_glob(pattern) else pattern, max(map(len, _occurrences(same)))
            if times > 1:
                text = f"{name} occurs {times} times; the last is read, and {name}#0 to #{times - 1} pick one"
                notes.append(Note("note", text))
    return Chosen([stage for stage in stages if stage in chosen], notes)


def _is_glob(pattern: str) -> bool:
    return re.search(r"[*?[]", pattern) is not None


def _occurrences(stages: Sequence[Stage]) -> list[list[list[Stage]]]:
    """For each compile, return the times that these stages occur, in order. Each time has a file for each graph."""
    repeats: Counter[object] = Counter()
    table: dict[object, dict[object, list[Stage]]] = {}
    for stage in stages:
        series = stage.series, stage.copy_of is None
        of_compile = table.setdefault((stage.unit, stage.copy_of is None), {})
        of_compile.setdefault((stage.name, repeats[series]), []).append(stage)
        repeats[series] += 1
    return [list(each.values()) for each in table.values()]


def _subgraph_files(stages: Sequence[Stage]) -> Iterator[Stage]:
    """Before the back end cuts a graph, a pass writes the whole graph, and then each of its subgraphs again."""
    first = None
    for stage in stages:
        if stage.graph_id is not None or not stage.lane.startswith(BACK_END):
            first = None
        elif first is None or first.unit != stage.unit:
            first = stage
        elif stage.lane != first.lane:
            yield stage


def _has_name(stage: Stage, pattern: str) -> bool:
    if stage.name.startswith("hwopt_") and pattern == stage.name.removesuffix("_graph").removesuffix("_kernel"):
        return True
    return pattern in (stage.name, pass_name(stage.name)) or fnmatchcase(stage.name, pattern)


def _unknown_stage(name: str, stages: list[Stage]) -> IrqueryError:
    from difflib import get_close_matches

    names = list(dict.fromkeys(stage.name for stage in stages))
    near = list(dict.fromkeys([*get_close_matches(name, names), *(each for each in names if name in each)]))
    advice = f"did you mean {' or '.join(near[:4])}?" if near else f"the stages are {listing(names)}."
    return IrqueryError(f"there is no stage {name!r}; {advice} `irquery stages` lists them all")
