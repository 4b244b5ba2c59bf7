"""Save stages as canonical text: one as a file, or several as a folder that reads like their dump."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from irquery.diagnostics import listing
from irquery.engine.executor import Executor
from irquery.engine.file_query import FileQuery
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.io import is_stream, read_head, read_text
from irquery.files.missing_files import MissingFiles
from irquery.files.paths import rank_folder
from irquery.files.stage_names import is_graph_name
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Notify
from irquery.model.graph import Module
from irquery.model.locations import without_home
from irquery.model.stage import Stage, group_by
from irquery.output.atomic_write import write_file
from irquery.output.ir_printer.module import Style, canonical_lines
from irquery.parser import syntax
from irquery.queries.launch.graphs import order_files
from irquery.queries.launch.order import is_launched, launch_order


def saved_lines(
    module: Module, notify: Notify, style: Style, order_tables: Sequence[str] = (), follows: str | None = None
) -> Iterator[str]:
    order = launch_order(module, order_tables, notify) if is_launched(module) else None
    return canonical_lines(module, style, order, follows)


def write_fixture(selection: StageSelection, notify: Notify, folder: str) -> None:
    """Write the chosen stages, the one before each, and what else `load` needs to read them as it reads the dump."""
    executor = Executor(selection, notify)
    chosen = executor.choose()
    earlier, missing = selection.stages_before(), MissingFiles(selection.catalog)
    follows = {each: earlier[each] for each in chosen if each in earlier and not missing.between(earlier[each], each)}
    stages = {*chosen, *follows.values()}
    for stage in list(stages):  # Origins and patterns lead from the back end into `validate`.
        files = selection.catalog.compile_of(stage.file)
        source = files.source_of(stage) if files else None
        if files and source and source != files.early_stage:
            stages.add(source)
    for same_run in group_by(chosen, lambda stage: stage.run).values():
        compiles = {selection.catalog.compile_of(stage.file) for stage in same_run}
        if len(compiles) > 1:  # Only its first step shows where a compile starts.
            stages.update(files.stages[0] for files in compiles if files)
    write_stages(executor, sorted(stages), folder, Style.FIXTURE, follows)


def write_stages(
    executor: Executor, stages: Sequence[Stage], folder: str, style: Style, follows: Mapping[Stage, Stage]
) -> None:
    """Write nothing unless every stage can be read. The files keep their names, which tell stage, order and rank."""
    paths = _paths_in(folder, stages)
    stale = _earlier_exports(folder, stages) - set(paths.values())
    if stale and style is Style.FIXTURE:
        raise IrqueryError(f"holds another export, such as {min(stale)}; remove that, or choose a new folder", folder)
    texts = {}
    for stage, module in executor.stream(stages, FileQuery()):
        before = os.path.basename(paths[follows[stage]]) if stage in follows else None
        try:
            texts[stage] = saved_lines(module, executor.notify, style, order_files(executor.selection, stage), before)
        except IrqueryError:
            if style is not Style.FIXTURE:
                raise
            texts[stage] = _copied_lines(stage)
    try:
        executor.close(None)
    except IncompleteError as error:  # A partial fixture would look complete.
        raise IrqueryError(error.message, error.file, error.line) from None
    try:
        for stage, lines in texts.items():
            os.makedirs(os.path.dirname(paths[stage]), exist_ok=True)
            write_file(paths[stage], lines, executor.selection.catalog.stamps)
        for path in stale:
            os.remove(path)
    except OSError as error:
        raise IrqueryError(f"cannot be written: {error.strerror}", error.filename) from None


def _copied_lines(stage: Stage) -> Iterator[str]:
    """Before inlining, the wiring is often ambiguous. Such a stage has no canonical text, and is kept as printed."""
    first, _, rest = without_home(read_text(stage.file)).partition("\n")
    return iter([f"{first}\n{syntax.COPY_MARK}\n", rest])


def _paths_in(folder: str, stages: Sequence[Stage]) -> dict[Stage, str]:
    if pipes := [stage.file for stage in stages if is_stream(stage.file)]:
        raise IrqueryError(f"a folder keeps the names of its files, and {listing(pipes)} has none; write one file")
    top = os.path.commonpath([os.path.abspath(stage.run) for stage in stages])
    if rank_folder(top) == top:
        top = os.path.dirname(top)
    names = {stage: re.sub(r"\.dat\Z", ".ir", os.path.relpath(stage.file, top)) for stage in stages}
    return {stage: os.path.normpath(os.path.join(folder, name)) for stage, name in names.items()}


def _earlier_exports(folder: str, stages: Sequence[Stage]) -> set[str]:
    """Return the files that irquery wrote into a folder under MindSpore's names. Raise if the folder is in a dump."""
    files = {str(path) for path in Path(folder).rglob("*") if is_graph_name(path.name) and path.is_file()}
    is_in_input = any(Path(folder).resolve().is_relative_to(Path(stage.run).resolve()) for stage in stages)
    if is_in_input or not all(re.search(syntax.OWN_MARK, read_head(file)) for file in files):
        raise IrqueryError("is a dump or lies in one, and irquery never writes into a dump; choose another", folder)
    return files
