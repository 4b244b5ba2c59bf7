"""Read the files of a dump so that their nodes give true lines."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from irquery.files.catalog import Catalog
from irquery.files.compile_files import CompileFiles
from irquery.files.io import read_buffer
from irquery.files.modules import Garbage, ModuleReader
from irquery.files.stage_names import TYPE_INFERENCE
from irquery.files.stamps import unchanged_path
from irquery.model.graph import AS_PRINTED, Module, Tracer
from irquery.model.stage import Stage
from irquery.origins.other_files import ALONE, OtherFile, Role, first_damage
from irquery.origins.saved import SavedTracer
from irquery.origins.store_keys import StoreKeys
from irquery.origins.stored import Place, StoringTracer
from irquery.origins.tracer import LineTracer
from irquery.parser import shortcuts
from irquery.parser.lazy.module import parse_module
from irquery.parser.programs import is_same_program
from irquery.parser.saved import saved_header, saved_row


def tracer_for(module: Module, role: Role = ALONE, read: Callable[[str], Module] | None = None) -> Tracer:
    """A saved graph has its lines in it. Any other gets them from the files that its role names."""
    header = saved_header(module)
    if not header:
        return LineTracer(module, role, read)

    def saved_source() -> Module | None:
        source = read(role.source.path) if read and role.source else None
        return source if source and saved_header(source) else None

    return SavedTracer(module, header, lambda node: saved_row(node.original), saved_source)


class TracingReader(ModuleReader):
    """Gives each module that it reads a `LineTracer`, and reads the other files that those ask for."""

    def __init__(self, catalog: Catalog, stages: Sequence[Stage], user_code: Sequence[str], is_shared: bool) -> None:
        """It can trace the files of `stages`. Their compiles are looked up now, so reading a line searches nothing.

        With `is_shared`, the modules are those of the catalog's cache, and the reader does not pickle.
        """
        super().__init__(user_code)
        self._shared = catalog if is_shared else None
        self._places: dict[str, tuple[CompileFiles, Stage]] = {}
        for files in filter(None, {catalog.compile_of(stage.copy_of or stage.file) for stage in stages}):
            for stage in files.stages + files.copies:
                self._places[stage.file] = files, stage
        self._kept: dict[str, Module] = {}
        """The files of the last compile that other files are traced with."""
        self._sources = {source.file for stage in stages if (source := self._source_of(stage.file))}
        self._garbage = Garbage()
        self._keys = StoreKeys(catalog, user_code)
        self._call_tree: Module | None = None
        self._paths_of_call_tree: set[str] = set()
        """The files that print the same program as `_call_tree`, which is traced once for all of them."""

    def read(self, path: str) -> Module:
        if path in self._kept:
            return self._kept[path]
        module = self._read_shared(self._shared, path) if self._shared else super().read(path)
        if module.tracer is AS_PRINTED:
            role = self.role(path)
            module.tracer = tracer_for(module, role, self._read_other_file)
            if role.source and isinstance(module.tracer, LineTracer):
                module.tracer = StoringTracer(module.tracer, partial(self._place_in_store, path))
        if path in self._sources:
            self._keep(module)
        return module

    def _place_in_store(self, path: str) -> Place | None:
        folder = self._keys.folder()
        key = self._keys.key(path, self.role) if folder else None
        return Place(folder, key) if folder and key else None

    def _read_shared(self, catalog: Catalog, path: str) -> Module:
        """A node may ask for a file long after the query. By then the file or the working folder may be another."""
        module = catalog.module_cache.get(path)
        if module is None:
            data = read_buffer(unchanged_path(catalog.working_folder, path, catalog.stamps.get(path)))
            module = catalog.module_cache[path] = parse_module(data, path, self.user_code)
        return module

    def _keep(self, module: Module) -> None:
        files = self._places[module.file][0]
        if any(self._places[path][0] is not files for path in self._kept):
            self._garbage.size += sum(self._places[path][1].size for path in self._kept)
            self._kept = {}
        self._garbage.collect_if_large()
        self._kept[module.file] = module

    def release(self, module: Module) -> None:
        if module is self._kept.get(module.file) or module is self._call_tree:
            shortcuts.forget_pages(module)
        else:
            super().release(module)

    def _source_of(self, path: str) -> Stage | None:
        if path not in self._places:
            return None
        files, stage = self._places[path]
        return files.source_of(stage)

    def role(self, path: str) -> Role:
        if path not in self._places:
            return Role()
        files, stage = self._places[path]

        def beside(other: Stage | None) -> OtherFile | None:
            return other and OtherFile(other.file, files.why_not_one_run(other.file, stage.copy_of or path))

        return Role(
            is_call_tree=stage.name == TYPE_INFERENCE,
            is_before_inlining=files.is_before_inlining(stage),
            is_part_of_cut_graph=stage.graph_id is not None and len(files.graph_ids) > 1,
            source=beside(files.source_of(stage)),
            bodies=beside(files.fused_bodies_of(stage)),
        )

    def _read_other_file(self, path: str) -> Module:
        if self._call_tree and path in self._paths_of_call_tree:
            return self._call_tree
        if path in self._kept:  # It was read for its own sake, and so has a call tree of its own.
            return self._kept[path]
        module = self.read(path)
        self._keep(module)
        return self._shared_call_tree(module) if self._places[path][1].name == TYPE_INFERENCE else module

    def _shared_call_tree(self, module: Module) -> Module:
        """Ranks that ran the same program have the same call tree. Their later stages differ."""
        if first_damage(module):  # Its own gap says what is wrong with it.
            return module
        self._garbage.size += self._places[module.file][1].size  # One of the two is dropped.
        if self._call_tree and is_same_program(self._call_tree, module):
            del self._kept[module.file]
            shortcuts.forget_pages(module)
        else:
            self._call_tree, self._paths_of_call_tree = module, set()
        self._paths_of_call_tree.add(module.file)
        return self._call_tree
