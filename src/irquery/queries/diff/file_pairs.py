"""Decide which file of one dump is compared with which of another."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest

from irquery.errors import IrqueryError
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Note, Notify
from irquery.model.stage import Stage, group_by, stage_names

FilePair = tuple[Stage | None, Stage | None]
_Sides = tuple[Sequence[Stage], Sequence[Stage]]


def pair_files(sides: _Sides, selections: Sequence[StageSelection], notify: Notify) -> list[FilePair]:
    """Pair ranks by number, their compiles in order, and several stages by name.

    `selections` has one item for each side that is a dump, and none for a side that is a single module.
    """
    if len(selections) < 2:
        return list(zip_longest(*sides))
    a, b = selections
    several = [
        each.choice.stage and _has_several_stages(stages) for each, stages in zip(selections, sides, strict=True)
    ]
    ours, theirs = ((each.catalog.paths, each.choice.compiles, each.choice.ranks) for each in selections)
    is_one_dump = ours == theirs
    if any(several) and a.choice.stage != b.choice.stage and (is_one_dump or not all(several)):
        stages = sides[0] if several[0] else sides[1]
        raise IrqueryError(f"a side of a comparison is one stage, not {stage_names(stages, 4)}; NAME#K picks one")
    if is_one_dump and not (a.catalog.named or b.catalog.named or any(several)):
        parts = [both for both in _grouped(sides, lambda stage: stage.unit).values() if all(both)]
        if not parts:
            raise IrqueryError("no compile has both stages; name the two files to compare them anyway")
    else:
        parts = _by_rank(sides, notify)
    if any(several):
        return _by_name(parts, notify)
    return [pair for both in parts for pair in zip_longest(*both)]


def _has_several_stages(stages: Sequence[Stage]) -> bool:
    """One stage can have a file for each graph, each compile and each rank."""
    compiles = group_by(stages, lambda stage: stage.unit).values()
    return any(len({stage.name for stage in each}) > 1 for each in compiles)


def _grouped(sides: _Sides, key: Callable[[Stage], Hashable]) -> dict[Hashable, _Sides]:
    ours, theirs = (group_by(stages, key) for stages in sides)
    return {each: (ours.get(each, []), theirs.get(each, [])) for each in ours | theirs}


def _by_rank(sides: _Sides, notify: Notify) -> list[_Sides]:
    if all(len({stage.rank for stage in stages}) <= 1 for stages in sides):
        return [sides]  # One rank is compared with one rank, whatever their numbers.
    ranks = _grouped(sides, lambda stage: stage.rank)
    for rank, (ours, theirs) in ranks.items():
        if not ours or not theirs:
            notify(Note("warning", f"only the {'first' if ours else 'second'} dump has rank {rank}"))
    return list(ranks.values())


def _by_name(parts: Sequence[_Sides], notify: Notify) -> list[FilePair]:
    """A pass that only one side has is no change of the graph. But a compile that only one side has is."""
    pairs: list[FilePair] = []
    alone: tuple[list[Stage], list[Stage]] = [], []
    for sides in parts:
        for ours, theirs in zip_longest(*(group_by(stages, lambda stage: stage.unit).values() for stages in sides)):
            if not ours or not theirs:
                pairs += zip_longest(ours or (), theirs or ())
                continue
            for same_name in _grouped((ours, theirs), lambda stage: stage.name).values():
                pairs += zip(*same_name, strict=False)
                for left, stages in zip(alone, same_name, strict=True):
                    left += stages[min(map(len, same_name)) :]
    if not pairs:
        raise IrqueryError("the two dumps have no stage in common")
    for side, stages in zip(("first", "second"), alone, strict=True):
        if stages:
            notify(Note("warning", f"not compared, since only the {side} dump has them: {stage_names(stages, 6)}"))
    return pairs
