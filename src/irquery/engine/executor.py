"""Ask one question of each of many graph files."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from irquery.engine.pool import run_all
from irquery.engine.results import Ledger, Outcome
from irquery.errors import IrqueryError, MissingDataError
from irquery.files.io import Buffer, is_stream, open_source
from irquery.files.stage_selection import Inputs, group_by, stage_names
from irquery.model.stage import Stage
from irquery.parser import integrity
from irquery.parser.lazy.module import FileModule, read_module

_CHUNK = 1 << 18
_FILES_PER_TASK = 64
BYTES_PER_PROCESS = 12 << 20
_COLLECT_AFTER = 32 << 20


class Question:
    """What to ask of each file. One that goes to other processes must pickle, and so must its answers."""

    needs: Sequence[str] = ()
    """The kinds of data without which it has no answer; see `has_data`."""
    minds_damage = True
    """Whether lost nodes and wrong totals make the answer incomplete."""

    def ask(self, module: FileModule, outcome: Outcome) -> Any:
        """Return the answer for one file. Remarks and problems go into `outcome`."""
        return module


def examine(question: Question, path: str) -> tuple[Outcome, FileModule | None]:
    """Read one file and ask it. What goes wrong is in the outcome, and is not raised."""
    outcome = Outcome()
    module = None
    try:
        module = read_module(path)
        if cut := integrity.find_cut(module):
            outcome.problems.append(cut)
        elif question.minds_damage:
            outcome.problems += map(IrqueryError, integrity.find_disagreements(module))
        for raw in integrity.find_lost_nodes(module)[:1] if question.minds_damage and not cut else ():
            outcome.problems.append(
                IrqueryError(f"cannot read this, which may hide a node: {raw.text[:60]!r}", path, raw.line)
            )
        lacks = next((kind for kind in question.needs if not integrity.has_data(module, kind)), None)
        if lacks and not cut:
            outcome.lacks = lacks
        else:
            outcome.value = question.ask(module, outcome)
    except IrqueryError as error:
        outcome.error = error
    return outcome, module


def holds(path: str, data: Buffer) -> bool:
    """Whether a file holds exactly these bytes."""
    chunk, offset = bytearray(min(_CHUNK, len(data) + 1)), 0
    try:
        with open_source(path) as file:
            while size := file.readinto(chunk):  # type: ignore[attr-defined]
                if (chunk if size == len(chunk) else chunk[:size]) != data[offset : offset + size]:
                    return False
                offset += size
    except IrqueryError:
        return False
    return offset == len(data)


def _examine_alike(question: Question, paths: list[str]) -> list[Outcome]:
    """Examine files of one size. A pass that changes nothing writes the same bytes again."""
    outcomes: list[Outcome] = []
    last: Buffer = b""
    for path in paths:
        if last and holds(path, last):
            outcomes.append(outcomes[-1])
            continue
        outcome, module = examine(question, path)
        outcomes.append(outcome)
        last = module.data if module and not outcome.error else b""
        if module:
            module.release()
    return outcomes


def gather(inputs: Inputs, stages: Sequence[Stage], question: Question) -> dict[Stage, Outcome]:
    """Return each stage's outcome. Identical files are read once, and big jobs use all cores."""
    by_size = sorted(group_by(stages, lambda stage: stage.size).items(), reverse=True)
    tasks = [
        group[start : start + _FILES_PER_TASK]
        for _, group in by_size
        for start in range(0, len(group), _FILES_PER_TASK)
    ]
    total, done = sum(stage.size for stage in stages), 0
    jobs = 1 if any(not stage.size and is_stream(stage.file) for stage in stages) else inputs.jobs
    paths = [[stage.file for stage in task] for task in tasks]
    outcomes: dict[Stage, Outcome] = {}
    for index, results in enumerate(
        run_all(partial(_examine_alike, question), paths, jobs, total // BYTES_PER_PROCESS)
    ):
        outcomes.update(zip(tasks[index], results, strict=True))
        done += sum(stage.size for stage in tasks[index])
        if inputs.progress:
            inputs.progress(done, total)
    return {stage: outcomes[stage] for stage in stages}


class Survey(Ledger):
    """A ledger for questions about graphs."""

    def values(self, stages: Sequence[Stage], question: Question) -> dict[Stage, Any]:
        """Return the answer of each stage that has one. The answers must not hold nodes."""
        outcomes = gather(self.inputs, stages, question)
        values = {stage: outcome.value for stage, outcome in outcomes.items() if self.add(stage, outcome)}
        self._require_data()
        return values

    def stream(self, stages: Sequence[Stage], question: Question) -> Iterator[tuple[Stage, Any]]:
        """Yield the answers one file at a time, from this process, so that they can hold nodes."""
        total, done, collected = sum(stage.size for stage in stages), 0, 0
        for stage in stages:
            outcome = examine(question, stage.file)[0]
            if self.add(stage, outcome):
                yield stage, outcome.value
            del outcome
            done += stage.size
            if done - collected > _COLLECT_AFTER and done < total:
                gc.collect()  # Nodes and graphs refer to each other, and to the file's bytes.
                collected = done
            if self.inputs.progress:
                self.inputs.progress(done, total)
        self._require_data()

    def _require_data(self) -> None:
        if self.lacking and not self.answered:
            kind, stages = next(iter(self.lacking.items()))
            raise _missing(self.inputs, kind, stages)


class _Has(Question):
    minds_damage = False

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def ask(self, module: FileModule, outcome: Outcome) -> bool:
        return integrity.has_data(module, self.kind)


def _missing(inputs: Inputs, kind: str, stages: list[Stage]) -> MissingDataError:
    others = gather(inputs, inputs.neighbours(stages), _Has(kind))
    having = [stage for stage, outcome in others.items() if outcome.value]
    files = {os.path.normpath(stage.file) for stage in stages}
    advice = [f"its .dat twin has them: {s.file}" for s in having if os.path.normpath(s.copy_of or "") in files][:1]
    if originals := [stage for stage in having if not stage.copy_of]:
        advice.append(f"these stages have them (use --stage): {stage_names(originals, 12)}")
    what = "scopes or gradient marks" if kind == "directions" else kind
    subject = stages[0].file if len(stages) == 1 else stage_names(stages)
    return MissingDataError(f"{subject} has no {what}; {'; '.join(advice) or 'no other stage here has them'}")
