"""Ask one question of each of many graph files."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from irquery.engine.pool import run_all
from irquery.engine.results import FileResult, ResultCollector
from irquery.errors import IrqueryError, MissingDataError
from irquery.files.io import has_same_bytes, is_stream
from irquery.files.modules import read_module
from irquery.files.stage_selection import StageSelection, group_by, stage_names
from irquery.model.stage import Stage
from irquery.parser import integrity
from irquery.parser.encoding import Buffer
from irquery.parser.lazy.module import FileModule

_FILES_PER_TASK = 64
BYTES_PER_PROCESS = 12 << 20
_COLLECT_AFTER = 32 << 20


class FileQuery:
    """What to ask of each file. One that goes to other processes must pickle, and so must its answers."""

    needs: Sequence[str] = ()
    """The kinds of data without which it has no answer; see `has_data`."""
    requires_complete_file = True
    """Whether lost nodes and wrong totals make the answer incomplete."""

    def run(self, module: FileModule, result: FileResult) -> Any:
        """Return the answer for one file. Remarks and problems go into `outcome`."""
        return module


def run_on_file(query: FileQuery, path: str) -> tuple[FileResult, FileModule | None]:
    """Read one file and ask it. What goes wrong is in the outcome, and is not raised."""
    result = FileResult()
    module = None
    try:
        module = read_module(path)
        if cut := integrity.find_truncation(module):
            result.problems.append(cut)
        elif query.requires_complete_file:
            result.problems += map(IrqueryError, integrity.find_disagreements(module))
        for raw in integrity.find_lost_nodes(module)[:1] if query.requires_complete_file and not cut else ():
            result.problems.append(
                IrqueryError(f"cannot read this, which may hide a node: {raw.text[:60]!r}", path, raw.line)
            )
        missing_data = next((kind for kind in query.needs if not integrity.has_data(module, kind)), None)
        if missing_data and not cut:
            result.missing_data = missing_data
        else:
            result.value = query.run(module, result)
    except IrqueryError as error:
        result.error = error
    return result, module


def _run_on_same_size(query: FileQuery, paths: list[str]) -> list[FileResult]:
    """Examine files of one size. A pass that changes nothing writes the same bytes again."""
    file_results: list[FileResult] = []
    last: Buffer = b""
    for path in paths:
        if last and has_same_bytes(path, last):
            file_results.append(file_results[-1])
            continue
        result, module = run_on_file(query, path)
        file_results.append(result)
        last = module.data if module and not result.error else b""
        if module:
            module.release()
    return file_results


def run_on_stages(selection: StageSelection, stages: Sequence[Stage], query: FileQuery) -> dict[Stage, FileResult]:
    """Return each stage's outcome. Identical files are read once, and big jobs use all cores."""
    by_size = sorted(group_by(stages, lambda stage: stage.size).items(), reverse=True)
    tasks = [
        group[start : start + _FILES_PER_TASK]
        for _, group in by_size
        for start in range(0, len(group), _FILES_PER_TASK)
    ]
    total, done = sum(stage.size for stage in stages), 0
    jobs = 1 if any(not stage.size and is_stream(stage.file) for stage in stages) else selection.jobs
    paths = [[stage.file for stage in task] for task in tasks]
    file_results: dict[Stage, FileResult] = {}
    for index, results in enumerate(
        run_all(partial(_run_on_same_size, query), paths, jobs, total // BYTES_PER_PROCESS)
    ):
        file_results.update(zip(tasks[index], results, strict=True))
        done += sum(stage.size for stage in tasks[index])
        if selection.progress:
            selection.progress(done, total)
    return {stage: file_results[stage] for stage in stages}


class Executor(ResultCollector):
    """A ledger for questions about graphs."""

    def values(self, stages: Sequence[Stage], query: FileQuery) -> dict[Stage, Any]:
        """Return the answer of each stage that has one. The answers must not hold nodes."""
        file_results = run_on_stages(self.selection, stages, query)
        values = {stage: result.value for stage, result in file_results.items() if self.add(stage, result)}
        self._require_data()
        return values

    def stream(self, stages: Sequence[Stage], query: FileQuery) -> Iterator[tuple[Stage, Any]]:
        """Yield the answers one file at a time, from this process, so that they can hold nodes."""
        total, done, collected = sum(stage.size for stage in stages), 0, 0
        for stage in stages:
            result = run_on_file(query, stage.file)[0]
            if self.add(stage, result):
                yield stage, result.value
            del result
            done += stage.size
            if done - collected > _COLLECT_AFTER and done < total:
                gc.collect()  # Nodes and graphs refer to each other, and to the file's bytes.
                collected = done
            if self.selection.progress:
                self.selection.progress(done, total)
        self._require_data()

    def _require_data(self) -> None:
        if self.missing_data and not self.answered:
            kind, stages = next(iter(self.missing_data.items()))
            raise _missing(self.selection, kind, stages)


class _Has(FileQuery):
    requires_complete_file = False

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def run(self, module: FileModule, result: FileResult) -> bool:
        return integrity.has_data(module, self.kind)


def _missing(selection: StageSelection, kind: str, stages: list[Stage]) -> MissingDataError:
    others = run_on_stages(selection, selection.neighbours(stages), _Has(kind))
    having = [stage for stage, result in others.items() if result.value]
    files = {os.path.normpath(stage.file) for stage in stages}
    advice = [f"its .dat twin has them: {s.file}" for s in having if os.path.normpath(s.copy_of or "") in files][:1]
    if originals := [stage for stage in having if not stage.copy_of]:
        advice.append(f"these stages have them (use --stage): {stage_names(originals, 12)}")
    what = "scopes or gradient marks" if kind == "directions" else kind
    subject = stages[0].file if len(stages) == 1 else stage_names(stages)
    return MissingDataError(f"{subject} has no {what}; {'; '.join(advice) or 'no other stage here has them'}")
