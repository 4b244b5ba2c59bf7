"""The files of one compile, and what each of them is good for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

from irquery.files.reruns import Rerun, find_address_conflict
from irquery.files.runs import describe
from irquery.files.stage_names import (
    BACKWARD_STAGES,
    BEFORE_INLINING,
    EARLY_STAGES,
    FAILURE,
    FINAL_STAGES,
    FIRST_EAGER_GRAPH_ID,
    FUSED_BODIES,
    JIT_FORWARD,
    TASK_EMIT,
    TYPE_INFERENCE,
    VALIDATE,
)
from irquery.model.stage import BACK_END, FRONT_END, Stage, group_by, lanes


class CompileFiles:
    """The stages that one rank wrote for one compile, in that order. Only `why_not_one_run` opens a file.

    `stages` leaves out the `copies`, such as .dat twins. `reruns` are the signs of another process among them.
    """

    def __init__(self, stages: Sequence[Stage], reruns: Sequence[Rerun] = ()) -> None:
        self.run, self.rank, self.number = stages[0].unit
        self.stages = [stage for stage in stages if not stage.copy_of]
        self.copies = [stage for stage in stages if stage.copy_of]
        self.front_end = [stage for stage in self.stages if stage.lane == FRONT_END]
        self.reruns = [rerun for rerun in reruns if any(stage.file in rerun.suspects for stage in stages)]

    def __str__(self) -> str:
        return f"compile {self.number} in {self.run or '.'}"

    def find(self, *names: str) -> Stage | None:
        """Return the last stage that has one of these names."""
        return next((stage for stage in reversed(self.stages) if stage.name in names), None)

    @property
    def early_stage(self) -> Stage | None:
        return self.find(*EARLY_STAGES)

    @property
    def validate(self) -> Stage | None:
        return self.find(VALIDATE)

    @property
    def last_whole_graph(self) -> Stage | None:
        """The last form of the whole program: `validate`, or else as far as the compile came."""
        return self.validate or self.find(FAILURE) or next(reversed(self.front_end), None)

    @cached_property
    def graph_ids(self) -> set[int]:
        """The back-end graphs of the step, without the single operators that PyNative mode ran beside it."""
        return {
            each.graph_id for each in self.stages if each.graph_id is not None and each.graph_id < FIRST_EAGER_GRAPH_ID
        }

    def final_graphs(self, best_first: Sequence[str] = FINAL_STAGES) -> list[Stage]:
        """Return one file for each back-end graph: the one whose names the kernels had when they ran."""
        finals = lanes([stage for stage in self.stages if stage.name in best_first])
        return [min(reversed(lane), key=lambda stage: best_first.index(stage.name)) for lane in finals]

    @cached_property
    def _validate_by_file(self) -> dict[str, Stage]:
        table = {}
        validate = None
        for stage in self.stages:
            if stage.name in (JIT_FORWARD, *BACKWARD_STAGES):
                validate = None  # PyNative's graphs for the gradient are not made from `validate`.
            elif stage.lane == FRONT_END and stage.name in (VALIDATE, TASK_EMIT):
                validate = stage if stage.name == VALIDATE else None
            elif validate and stage.lane.startswith(BACK_END):
                table[stage.file] = validate
        return table

    def validate_of(self, file: str) -> Stage | None:
        """Return the `validate` that the graph in a back-end file was made from."""
        return self._validate_by_file.get(file)

    def is_before_inlining(self, stage: Stage) -> bool:
        return self._position(stage) <= self._last_before_inlining

    def _position(self, stage: Stage) -> int:
        return self._positions.get(stage.copy_of or stage.file, 0)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {stage.file: position for position, stage in enumerate(self.stages)}

    @cached_property
    def _last_before_inlining(self) -> int:
        return max((self._position(stage) for stage in self.front_end if stage.name in BEFORE_INLINING), default=-1)

    def _last_before(self, stage: Stage, *names: str) -> Stage | None:
        earlier = (each for each in self._sources if self._position(each) < self._position(stage))
        return next((each for each in earlier if each.name in names), None)

    @cached_property
    def _sources(self) -> list[Stage]:
        names = (TYPE_INFERENCE, VALIDATE, FUSED_BODIES, JIT_FORWARD, *BACKWARD_STAGES)
        return [stage for stage in reversed(self.stages) if stage.name in names]

    def source_of(self, stage: Stage) -> Stage | None:
        """Return the earlier stage that gives a stage its true lines. The chain of them starts at the call tree."""
        if self.is_before_inlining(stage) or stage.name == FAILURE:
            return None
        source = None
        if stage.lane.startswith(BACK_END):
            source = self.validate_of(stage.copy_of or stage.file) or self._last_before(
                stage, JIT_FORWARD, *BACKWARD_STAGES
            )
        elif stage.name in BACKWARD_STAGES:
            source = self._last_before(stage, JIT_FORWARD, VALIDATE)
        return source or self._last_before(stage, TYPE_INFERENCE)

    def fused_bodies_of(self, stage: Stage) -> Stage | None:
        """Return the file that has the graphs of a back-end stage's fused kernels."""
        found = (each for each in self._sources if each.name == FUSED_BODIES and each.lane == stage.lane)
        return next(found, None) if stage.lane.startswith(BACK_END) else None

    def proven_rerun(self, *files: str) -> str | None:
        """Say what in the folder proves that one of these files may be of another process, if anything does."""
        return next((each.cause for each in self.reruns if each.is_proven and each.suspects & set(files)), None)

    def why_not_one_run(self, earlier: str, later: str) -> str | None:
        """Say what proves that two of its files may be of different processes, if anything does."""
        if cause := self.proven_rerun(earlier, later):
            return cause
        return find_address_conflict([describe(earlier, with_head=True), describe(later, with_head=True)])


def compiles_of(stages: Iterable[Stage], reruns: Sequence[Rerun] = ()) -> list[CompileFiles]:
    """Group stages into their compiles."""
    return [CompileFiles(unit, reruns) for unit in group_by(stages, lambda stage: stage.unit).values()]
