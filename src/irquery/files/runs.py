"""What is known about graph files before they are parsed, and their runs, compiles and lanes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.files.io import is_stream, read_buffer, read_head
from irquery.files.paths import rank_in_any_spelling, rank_of
from irquery.files.stage_names import (
    CAPTURED,
    FROM_CACHE,
    PIECE_PREFIXES,
    VALIDATE,
    VERBOSE_FOLDER,
    FileName,
    parse_name,
)
from irquery.model.full_names import NUMBER_PATTERN
from irquery.model.stage import BACK_END, FRONT_END, OTHER_GRAPHS, Stage, group_by
from irquery.parser.detect import entry_name, first_graph

LONG_HEAD_SIZE = 1 << 20
"""Enough bytes to get past the parameters of a large model."""


class GraphFile(NamedTuple):
    """`entry` is the graph that the header names, and `address` is where `first_graph` was in memory."""

    path: str
    name: FileName
    size: int = 0
    date: float = 0
    entry: str = ""
    first_graph: str = ""
    address: int | None = None


def describe(path: str, head: bytes | None = None, file_name: str | None = None, with_head: bool = False) -> GraphFile:
    """`file_name` is the name that MindSpore gave the file, if it has another now.

    Without a `head`, the file is opened only if its name does not tell its lane, or `with_head` asks for that.
    """
    name = parse_name(file_name or os.path.basename(path))
    try:
        status = os.stat(path)
        if head is None and (with_head or name.kind in ("back", "other")) and not is_stream(path):
            head = read_head(path)
        graph, address = first_graph(head or b"")
        if head and address is None and (with_head or name.stage == VALIDATE):
            graph, address = first_graph(read_head(path, LONG_HEAD_SIZE))
    except (OSError, IrqueryError):  # Reading it will say why.
        return GraphFile(path, name)
    return GraphFile(path, name, status.st_size, status.st_mtime, entry_name(head or b""), graph, address)


def run_of(path: str) -> str:
    folder = os.path.dirname(path)
    before, verbose, after = folder.rpartition(VERBOSE_FOLDER)
    if verbose and {before[-1:], after[:1]} <= {"", os.sep, "/"}:
        return os.path.dirname(before)
    return folder


def group_runs(files: Iterable[GraphFile]) -> dict[str, list[GraphFile]]:
    """Return the files of each run, in the order in which they were written."""
    runs: dict[str, list[GraphFile]] = {}
    for file in files:
        runs.setdefault(run_of(file.path), []).append(file)
    _join_failure_folders(runs)
    _join_pass_folders(runs)
    return {run: _written_order(runs[run]) for run in sorted(runs, key=_natural_sort_key)}


def _join_failure_folders(runs: dict[str, list[GraphFile]]) -> None:
    """`rank_R/om/analyze_fail.ir` belongs to the run that is one or two folders above it."""
    for run in [run for run in runs if os.path.basename(run) == "om"]:
        parent = os.path.dirname(run)
        for folder in (parent, os.path.dirname(parent)):
            if folder in runs:
                runs[folder] += runs.pop(run)
                break


def _join_pass_folders(runs: dict[str, list[GraphFile]]) -> None:
    """MindSpore 1.0 writes its pass files into the working directory, and the steps of the same run below it."""
    kinds = {run: {file.name.kind for file in files} for run, files in runs.items()}
    step_folders: dict[str, list[str]] = {}
    for run in runs:
        if "step" in kinds[run]:
            step_folders.setdefault(os.path.dirname(run), []).append(run)
    for run in [run for run in runs if kinds[run] == {"pass"}]:
        below = step_folders.get(run, [])
        if len(below) == 1 and "pass" not in kinds[below[0]]:
            runs[below[0]] += runs.pop(run)


def _natural_sort_key(text: str) -> list[str]:
    """Return a sort key that puts `rank_2` before `rank_10`."""
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", text)]


def find_twins(files: list[GraphFile]) -> dict[str, str]:
    """Map each .dat file to the .ir file of the same graph, which was written with it."""
    texts = {(file.name.stem, file.name.counter): file.path for file in files if file.path.endswith(".ir")}
    last = {stem: path for (stem, _), path in sorted(texts.items(), key=lambda item: item[0][1] or 0)}
    twins = {}
    for file in files:
        if file.path.endswith(".dat"):
            stem, counter = file.name.stem, file.name.counter
            if counter is None:
                near = [last.get(stem)]
            else:
                near = [texts.get((stem, counter + distance)) for distance in (-1, 1, -2, 2)]
            if twin := next(filter(None, near), None):
                twins[file.path] = twin
    return twins


def _written_order(files: Iterable[GraphFile]) -> list[GraphFile]:
    files = sorted(files, key=lambda file: _natural_sort_key(file.path))
    steps = {file.name.stage: file.name.number or 0 for file in files if file.name.kind == "step"}

    def key(file: GraphFile) -> tuple[float, ...]:
        name = file.name
        if name.counter is not None:
            return 0, name.counter
        # 0.x has no counter. Its passes run inside `optimize`, and its back end after `validate`.
        if name.kind == "step":
            return 1, name.number or 0
        if name.kind == "pass":
            return 1, steps.get("optimize", 1000) - 0.5, name.number or 0
        if name.kind == "back":
            position = int("after" in name.stem) - int("before" in name.stem)  # -1 is first, and 1 is last.
            return 1, steps.get(VALIDATE, 1000) + 0.5, position
        return (2,)

    return sorted(files, key=key)


def make_stages(run: str, files: list[GraphFile], twins: dict[str, str]) -> list[Stage]:
    """Return the stages of one run, each with its compile and lane. The files must be in written order."""
    twin_files: dict[str, list[GraphFile]] = {}
    for file in files:
        if file.path in twins:
            twin_files.setdefault(twins[file.path], []).append(file)
    stages: list[Stage] = []
    renamed_rank = rank_in_any_spelling(run)
    compile_number, last_step = 0, -1
    whole_graphs: dict[int, str] = {}
    for file in [file for file in files if file.path not in twins]:
        kernel_graph = re.match(r"kernel_graph_?(\d{1,9})(?:\.|\Z)", file.entry)
        name = file.name
        graph_id = int(kernel_graph[1]) if kernel_graph else None
        if name.stage in (CAPTURED, FROM_CACHE):  # It is the first file of a compile that has no first step.
            if any(stage.lane == FRONT_END for stage in stages):
                compile_number += 1
            last_step = -1
        elif name.kind == "step" and name.number is not None:
            if name.number <= last_step:  # Step numbers only rise within one compile.
                compile_number += 1
            last_step = name.number
        if name.kind == "back" and graph_id is None:
            graph_id = name.number
        if name.kind in ("step", "pass"):
            lane, graph_id = FRONT_END, None
        elif graph_id is not None:
            lane = f"{BACK_END} graph {graph_id}"
        elif name.kind == "back":
            # The first is the whole graph; any others are its subgraphs, each with a history of its own.
            whole = whole_graphs.setdefault(compile_number, file.entry)
            lane = BACK_END if file.entry in (whole, "") else f"{BACK_END} @{file.entry}"
        else:
            lane = OTHER_GRAPHS if name.stage.startswith(PIECE_PREFIXES) else name.stage
        rank = rank_of(file.path) if renamed_rank is None else renamed_rank
        stage = Stage(file.path, name.stage, run, rank, compile_number, lane, graph_id, file.size)
        stages.append(stage)
        for twin in twin_files.get(file.path, ()):
            stages.append(stage._replace(file=twin.path, size=twin.size, copy_of=file.path))
    return stages


def is_data_dump_graph(path: str) -> bool:
    return os.path.basename(path).startswith("ms_output_")


def mark_data_dump_copies(stages: list[Stage]) -> list[Stage]:
    """A data dump writes each final graph again, as ms_output_trace_code_graph_G.ir."""
    finals = [stage for stage in stages if stage.name == "trace_code_graph"]
    originals: dict[str, str | None] = {}
    for same_id in group_by(finals, lambda stage: (stage.rank, stage.graph_id)).values():
        copies = [stage.file for stage in same_id if is_data_dump_graph(stage.file)]
        others = [stage.file for stage in same_id if not is_data_dump_graph(stage.file)]
        if copies and others:
            by_content = {_content_key(file): file for file in others}
            originals |= {file: by_content.get(_content_key(file)) for file in copies}
    return [stage._replace(copy_of=originals[stage.file]) if stage.file in originals else stage for stage in stages]


def _content_key(path: str) -> object:
    """Return a digest of a file without its `-opN`. MindSpore may number the full names again between two copies."""
    import hashlib

    try:
        return hashlib.sha256(re.sub(NUMBER_PATTERN.encode(), b"", read_buffer(path))).digest()
    except IrqueryError:  # Reading it will say why.
        return path
