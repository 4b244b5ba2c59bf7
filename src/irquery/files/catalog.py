"""Find the files that some paths mean, and place each in its run, compile and lane."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.files.io import is_stream, read_head
from irquery.files.module_cache import ModuleCache
from irquery.files.paths import expand, walk
from irquery.files.stage_names import FileName, is_graph_name, parse_name
from irquery.model.stage import BACK_END, FRONT_END, Stage
from irquery.parser import syntax
from irquery.parser.detect import starts_as_graph
from irquery.parser.encoding import decode


class _File(NamedTuple):
    path: str
    name: FileName
    size: int
    entry: str
    """The graph that the header names as its entry."""


class Catalog:
    """`named` are the files that were named or globbed, `found` the graph files inside folders."""

    def __init__(self, paths: Sequence[str]) -> None:
        if not paths:
            raise IrqueryError("no path was given")
        self.paths = paths
        self.errors: list[IrqueryError] = []
        """The folders that could not be listed."""
        self.globbed: set[str] = set()
        self.also_named: set[str] = set()
        """The files in `found` that were named as well."""
        self.mixed_runs: list[str] = []
        """The folders that more than one process wrote into."""
        self.module_cache = ModuleCache()
        self._seen: set[object] = set()
        self._real_folder = cache(os.path.realpath)
        named: list[_File] = []
        found: list[_File] = []
        matches = []
        for path in paths:
            expanded, is_glob = expand(path)
            matches += [(match, is_glob) for match in expanded]
        for match, is_glob in matches:
            if os.path.isdir(match):
                found += self._search(match, must_find=not is_glob)
        in_folders = {self._key(file.path): file.path for file in found} if len(matches) > 1 else {}
        for match, is_glob in matches:
            if self._key(match) in in_folders:
                self.also_named.add(in_folders[self._key(match)])
            elif not os.path.isdir(match) and self._is_new(match):
                named.append(_describe(match))
                if is_glob:
                    self.globbed.add(match)
        if not named and not found:
            raise IrqueryError("no MindSpore graph files here", paths[0])
        self.named = self._arrange(named, mark_copies=False)
        self.found = self._arrange(found, mark_copies=True)

    def _key(self, path: str) -> tuple[str, str]:
        # Use the name, not the inode: tools that remove duplicate files turn different stages into hard links.
        return self._real_folder(os.path.dirname(path)), os.path.basename(path)

    def _is_new(self, path: str) -> bool:
        key = self._key(path)
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _search(self, top: str, must_find: bool) -> list[_File]:
        files = []
        has_graphs = False
        earlier_errors = len(self.errors)
        for folder, names in walk(top, self.errors):
            for name in names:
                path = os.path.join(folder, name)
                if not is_stream(path) and (head := _graph_head(path, name)) is not None:
                    has_graphs = True
                    if self._is_new(path):
                        files.append(_describe(path, head))
        if must_find and not has_graphs:
            if len(self.errors) > earlier_errors:
                raise self.errors[-1]
            raise IrqueryError("no MindSpore graph files here", top)
        return files

    def _arrange(self, files: list[_File], mark_copies: bool) -> list[Stage]:
        runs: dict[str, list[_File]] = {}
        for file in files:
            runs.setdefault(run_of(file.path), []).append(file)
        _join_failure_folders(runs)
        _join_pass_folders(runs)
        stages: list[Stage] = []
        for run in sorted(runs, key=_natural_sort_key):
            twins = _find_twins(runs[run])
            counters = [f.name.counter for f in runs[run] if f.name.counter is not None and f.path not in twins]
            if mark_copies and len(set(counters)) < len(counters):
                self.mixed_runs.append(run)
            stages += _make_stages(run, runs[run], twins)
        if mark_copies:
            return _mark_data_dump_copies(stages)
        return [stage._replace(copy_of=None) for stage in stages]


def _join_failure_folders(runs: dict[str, list[_File]]) -> None:
    """`rank_R/om/analyze_fail.ir` belongs to the run that is one or two folders above it."""
    for run in [run for run in runs if os.path.basename(run) == "om"]:
        parent = os.path.dirname(run)
        for folder in (parent, os.path.dirname(parent)):
            if folder in runs:
                runs[folder] += runs.pop(run)
                break


def _join_pass_folders(runs: dict[str, list[_File]]) -> None:
    """MindSpore 1.0 writes its pass files into the working directory, and the steps of the same run below it."""
    kinds = {run: {file.name.kind for file in files} for run, files in runs.items()}
    for run in [run for run in runs if kinds[run] == {"pass"}]:
        below = [each for each in runs if os.path.dirname(each) == run and "step" in kinds[each]]
        if len(below) == 1 and "pass" not in kinds[below[0]]:
            runs[below[0]] += runs.pop(run)


def _natural_sort_key(text: str) -> list[str]:
    """Return a sort key that puts `rank_2` before `rank_10`."""
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", text)]


def _graph_head(path: str, name: str) -> bytes | None:
    """Return the start of a file in a folder, if it is a graph or its name says that it is one.

    A file that is named as a stage but cannot be read is kept, so that reading it reports the cause.
    """
    try:
        head = read_head(path)
    except IrqueryError:
        return b"" if is_graph_name(name) else None
    return head if starts_as_graph(head) or is_graph_name(name) else None


def _describe(path: str, head: bytes | None = None) -> _File:
    name = parse_name(os.path.basename(path))
    try:
        size = os.path.getsize(path)
        if head is None and name.kind in ("back", "other") and not is_stream(path):
            head = read_head(path)
    except (OSError, IrqueryError):  # Reading it will say why.
        size = 0
    entry = re.search(syntax.ENTRY_NAME, head[:1000]) if head else None
    return _File(path, name, size, decode(entry[1]) if entry else "")


def run_of(path: str) -> str:
    folder = os.path.dirname(path)
    before, verbose, _ = folder.rpartition("verbose_ir_files")
    if verbose and before[-1:] in ("", os.sep, "/"):  # The files in that folder belong to the run above it.
        return os.path.dirname(before)
    return folder


def rank_of(path: str) -> int:
    ranks = re.findall(r"[\\/]rank_(\d+)(?=[\\/])", os.path.abspath(path))
    return int(ranks[-1]) if ranks else 0


def _find_twins(files: list[_File]) -> dict[str, str]:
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


def _written_order(files: Iterable[_File]) -> list[_File]:
    files = sorted(files, key=lambda file: _natural_sort_key(file.path))
    steps = {file.name.stage: file.name.number or 0 for file in files if file.name.kind == "step"}

    def key(file: _File) -> tuple[float, ...]:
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
            return 1, steps.get("validate", 1000) + 0.5, position
        return (2,)

    return sorted(files, key=key)


def _make_stages(run: str, files: list[_File], twins: dict[str, str]) -> list[Stage]:
    """Return the stages of one run in the order in which they were written, each with its compile and lane."""
    twin_files: dict[str, list[_File]] = {}
    for file in files:
        if file.path in twins:
            twin_files.setdefault(twins[file.path], []).append(file)
    stages = []
    compile_number, last_step = 0, -1
    whole_graphs: dict[int, str] = {}
    for file in _written_order(file for file in files if file.path not in twins):
        kernel_graph = re.match(r"kernel_graph_?(\d{1,9})(?:\.|\Z)", file.entry)
        name = file.name
        graph_id = int(kernel_graph[1]) if kernel_graph else None
        if name.kind == "step" and name.number is not None:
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
            lane = name.stage
        stage = Stage(file.path, name.stage, run, rank_of(file.path), compile_number, lane, graph_id, file.size)
        stages.append(stage)
        for twin in twin_files.get(file.path, ()):
            stages.append(stage._replace(file=twin.path, size=twin.size, copy_of=file.path))
    return stages


def _mark_data_dump_copies(stages: list[Stage]) -> list[Stage]:
    """A data dump writes each final graph again, as ms_output_trace_code_graph_G.ir."""
    finals = [stage for stage in stages if stage.name == "trace_code_graph"]
    copies = {stage.file for stage in finals if os.path.basename(stage.file).startswith("ms_output_")}
    originals = {(s.rank, s.graph_id, s.size): s.file for s in finals if s.file not in copies}
    return [
        stage._replace(copy_of=originals.get((stage.rank, stage.graph_id, stage.size)))
        if stage.file in copies
        else stage
        for stage in stages
    ]
