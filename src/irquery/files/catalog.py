"""Find the files that some paths mean, and place each in its run, compile and lane."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from irquery.errors import IrqueryError, NoGraphFilesError
from irquery.files.compile_files import CompileFiles, compiles_of
from irquery.files.io import STDIN, is_stream, read_once
from irquery.files.paths import expand
from irquery.files.reruns import find_reruns
from irquery.files.runs import GraphFile, describe, find_twins, group_runs, make_stages, mark_data_dump_copies, run_of
from irquery.files.search import FolderSearch, list_by_names
from irquery.files.stamps import Stamp, stale_error, stamp_of, unchanged_path, wait_for_next_tick
from irquery.gaps import Remark
from irquery.model.stage import Stage, group_by

if TYPE_CHECKING:
    from irquery.model.graph import Module


_NO_FILES = "no MindSpore graph files here"


class Catalog:
    """`named` are the files that were named or globbed, `found` the graph files inside folders."""

    def __init__(self, paths: Sequence[str]) -> None:
        if not paths:
            raise IrqueryError("no path was given")
        self.paths = paths
        self.errors: list[IrqueryError] = []
        """The files and folders that look like a part of the dump, and could not be read."""
        self.remarks: list[Remark] = []
        """What was left out on purpose."""
        self.missing_ranks: list[Remark] = []
        self.globbed: set[str] = set()
        self.also_named: set[str] = set()
        """The files in `found` that were named as well."""
        self.module_cache: WeakValueDictionary[object, Module] = WeakValueDictionary()
        """The modules that are still in use, so that two queries return the same nodes."""
        self.gathered_words: dict[Stage, dict[str, set[Any]]] = {}
        """What the last reading of each file gathered for the hints after a zero."""
        self.working_folder = _working_folder()
        self.stamps: dict[str, Stamp | None] = {}
        """What each file was when it was listed."""
        self._folder_stamps: dict[str, Stamp | None] = {}
        self._glob_matches: dict[str, list[str]] = {}
        self._seen: set[object] = set()
        self._real_folder = cache(os.path.realpath)
        named: list[GraphFile] = []
        found: list[GraphFile] = []
        matches = []
        for path in paths:
            expanded, is_glob = expand(path)
            matches += [(match, is_glob) for match in expanded]
            if is_glob:
                self._glob_matches[path] = expanded
        for match, is_glob in matches:
            if os.path.isdir(match):
                found += self._search(match, must_find=not is_glob)
        in_folders = {self._key(file.path): file.path for file in found} if len(matches) > 1 else {}
        for match, is_glob in matches:
            if self._key(match) in in_folders:
                self.also_named.add(in_folders[self._key(match)])
            elif not os.path.isdir(match) and self._is_new(match):
                named.append(describe(read_once(match)))
                if is_glob:
                    self.globbed.add(match)
        if not named and not found:
            raise self.errors[0] if self.errors else NoGraphFilesError(_NO_FILES, paths[0])
        # A file that was named is read, and then says for itself what is wrong with it.
        named_keys = {self._key(file.path) for file in named}
        self.errors = [error for error in self.errors if self._key(error.file or "") not in named_keys]
        self.named = [stage._replace(copy_of=None) for stage in _arrange(named)[0]]
        stages, runs = _arrange(found)
        self.found = mark_data_dump_copies(stages)
        self.reruns = find_reruns(runs)
        self.compiles = compiles_of(self.found, self.reruns)
        """The compiles of the files in `found`."""
        self._compile_by_file = _by_file(self.compiles)
        self._named_by_run = group_runs(file for file in named if not is_stream(file.path))
        self.stamps |= {file.path: stamp_of(file.path) for file in named + found}
        wait_for_next_tick([*self.stamps.values(), *self._folder_stamps.values()])

    def as_of_now(self) -> Catalog:
        """Return a catalog of the same files that is valid in the current folder. Raise if the files have changed."""
        for stage in self.named + self.found:
            unchanged_path(self.working_folder, stage.file, self.stamps[stage.file])
        paths = self.paths
        if self.working_folder != _working_folder():
            pipes = {path for path, stamp in self.stamps.items() if stamp is None}
            paths = [path if path in pipes else self._whole(os.path.expanduser(path)) for path in paths]
        if paths == self.paths and not self._may_have_new_files():
            return self
        new = Catalog(paths)
        known = set(map(self._whole, self.stamps))
        if added := [path for path in new.stamps if new._whole(path) not in known]:
            raise stale_error("was added", added[0])
        new.module_cache = self.module_cache
        return new

    def _whole(self, path: str) -> str:
        return path if path == STDIN else os.path.join(self.working_folder, path)

    def _may_have_new_files(self) -> bool:
        if any(stamp_of(folder) != stamp for folder, stamp in self._folder_stamps.items()):
            return True
        for pattern, matches in self._glob_matches.items():
            with suppress(IrqueryError):  # Its only match was a pipe, which has been read and removed.
                if expand(pattern)[0] != matches:
                    return True
        return False

    def compile_of(self, file: str) -> CompileFiles | None:
        """Return the compile of a file. For a named file, this lists its folder: once, and only by names."""
        if file not in self._compile_by_file and (named := self._named_by_run.pop(run_of(file), None)):
            folders = dict.fromkeys([run_of(file), *(os.path.dirname(each.path) for each in named)])
            keys = {self._key(each.path) for each in named}
            beside = [each for folder in folders for each in list_by_names(folder) if self._key(each.path) not in keys]
            self.stamps |= {each.path: stamp_of(each.path) for each in beside if each.path not in self.stamps}
            stages, runs = _arrange(named + beside)
            self._compile_by_file.update(_by_file(compiles_of(stages, find_reruns(runs))) | self._compile_by_file)
        return self._compile_by_file.get(file)

    def neighbours(self, stages: Sequence[Stage]) -> list[Stage]:
        """Return the other files of the same compiles, with their .dat twins, to suggest where else to look."""
        files = {stage.file for stage in stages}
        loose = {stage for stage in self.named if not stage.has_history}  # Their names tell no compile.
        compiles = dict.fromkeys(self.compile_of(stage.file) for stage in stages if stage not in loose)
        return [stage for each in compiles if each for stage in each.stages + each.copies if stage.file not in files]

    def has_stage_beside(self, stages: Sequence[Stage], name: str) -> bool:
        """Whether the compile of each of these stages has another stage with this name."""
        units = group_by(stages, lambda stage: stage.unit).values()
        return all(any(other.name == name for other in self.neighbours(unit)) for unit in units)

    def by_rank(self) -> dict[int, Catalog]:
        """Return a catalog for each rank, so that a question about one does not look at the files of all."""
        named, found = (group_by(stages, lambda stage: stage.rank) for stages in (self.named, self.found))
        parts = {rank: copy.copy(self) for rank in (*named, *found)}
        for rank, part in parts.items():
            part.named, part.found, part.missing_ranks = named.get(rank, []), found.get(rank, []), []
        return parts

    def _key(self, path: str) -> tuple[str, str]:
        # Use the name, not the inode: tools that remove duplicate files turn different stages into hard links.
        return self._real_folder(os.path.dirname(path)), os.path.basename(path)

    def _is_new(self, path: str) -> bool:
        key = self._key(path)
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _search(self, top: str, must_find: bool) -> list[GraphFile]:
        search = FolderSearch(top)
        if must_find and not search.files:
            raise search.errors[0] if search.errors else NoGraphFilesError(_NO_FILES, top)
        self._folder_stamps |= {folder: stamp_of(folder) for folder in search.folders}
        self.errors += search.errors
        self.remarks += search.remarks
        self.missing_ranks += search.missing_ranks
        return [file for file in search.files if self._is_new(file.path)]


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # It was removed. Absolute paths still work.
        return ""


def _arrange(files: list[GraphFile]) -> tuple[list[Stage], dict[str, list[GraphFile]]]:
    """Return the stages, and the files of each run without their .dat twins."""
    stages = []
    runs = {}
    for run, members in group_runs(files).items():
        twins = find_twins(members)
        stages += make_stages(run, members, twins)
        runs[run] = [file for file in members if file.path not in twins]
    return stages, runs


def _by_file(compiles: Sequence[CompileFiles]) -> dict[str, CompileFiles]:
    return {stage.file: each for each in compiles for stage in each.stages + each.copies}
