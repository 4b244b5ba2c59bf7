"""Read the files of a dump so that their nodes give true lines."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, MutableMapping, Sequence

from irquery.errors import IrqueryError
from irquery.files.catalog import Catalog
from irquery.files.compile_files import CompileFiles
from irquery.files.modules import Garbage, ModuleReader
from irquery.files.stage_names import TYPE_INFERENCE
from irquery.model.graph import AS_PRINTED, Graph, Module
from irquery.model.locations import Frame
from irquery.model.stage import Stage
from irquery.origins.tracer import LineTracer, printed_frames
from irquery.parser.integrity import find_truncation, has_data


class TracingReader(ModuleReader):
    """Gives each module that it reads a `LineTracer`, and reads the other files that those ask for."""

    def __init__(
        self,
        catalog: Catalog,
        stages: Sequence[Stage],
        user_code: Sequence[str],
        cache: MutableMapping[object, Module] | None,
    ) -> None:
        """It can trace the files of `stages`. Their compiles are looked up now, so reading a line searches nothing."""
        super().__init__(user_code, cache)
        self._places: dict[str, tuple[CompileFiles, Stage]] = {}
        for files in filter(None, {catalog.compile_of(stage.copy_of or stage.file) for stage in stages}):
            for stage in files.stages + files.copies:
                self._places[stage.file] = files, stage
        self._kept: dict[str, Module] = {}
        """The files of the last compile that other files are traced with."""
        self._sources = {source.file for stage in stages if (source := self._source_of(stage.file))}
        self._garbage = Garbage()
        self._bodies: dict[Module, dict[str, Graph]] = {}

    def read(self, path: str) -> Module:
        if self.cache is None and path in self._kept:
            return self._kept[path]
        module = super().read(path)
        if module.tracer is AS_PRINTED:
            module.tracer = LineTracer(module, self)
        if path in self._sources:
            self._keep(module)
        return module

    def _keep(self, module: Module) -> None:
        files = self._places[module.file][0]
        if any(self._places[path][0] is not files for path in self._kept):
            self._garbage.size += sum(self._places[path][1].size for path in self._kept)
            self._kept = {}
            self._garbage.collect_if_large()
        self._kept[module.file] = module

    def release(self, module: Module) -> None:
        if self._kept.get(module.file) is not module:
            super().release(module)

    def is_early_stage(self, path: str) -> bool:
        return path in self._places and self._places[path][1].name == TYPE_INFERENCE

    def is_before_inlining(self, path: str) -> bool:
        if path not in self._places:
            return False
        files, stage = self._places[path]
        return files.is_before_inlining(stage)

    def _source_of(self, path: str) -> Stage | None:
        if path not in self._places:
            return None
        files, stage = self._places[path]
        return files.source_of(stage)

    def has_source(self, path: str) -> bool:
        return self._source_of(path) is not None

    def other_files_used(self, path: str) -> Hashable:
        source = self._source_of(path)
        if source is None:
            return self.is_before_inlining(path)
        files, stage = self._places[path]
        return files, source, files.proven_rerun(stage.copy_of or stage.file)

    def _read_beside(self, stage: Stage, module: Module, warnings: list[str]) -> Module | None:
        """Return another file of a module's compile, if it is whole and of the same run."""
        files, own = self._places[module.file]
        try:
            other = self.read(stage.file)
            self._keep(other)
            damage = find_truncation(other)
        except IrqueryError as error:
            damage = error
        if damage:
            warnings.append(
                f"{stage.file} is of no use, so lines are as printed, and some may be wrong: {damage.message}"
            )
            return None
        if cause := files.why_not_one_run(stage.file, own.copy_of or own.file):
            warnings.append(_other_run(stage, cause))
            return None
        return other if has_data(other, "types") else None

    def read_source(self, module: Module, warnings: list[str]) -> LineTracer | None:
        """Return the tracer of the earlier stage that a module gets its true lines from."""
        stage = self._source_of(module.file)
        source = self._read_beside(stage, module, warnings) if stage else None
        if stage is None or source is None or not isinstance(tracer := source.tracer, LineTracer):
            return None
        if stage.name == TYPE_INFERENCE and not has_data(source, "locations"):
            return None
        if cause := _find_edited_line(tracer.frames, printed_frames(module)):
            warnings.append(_other_run(stage, cause))
            return None
        return tracer

    def find_body(self, module: Module, name: str) -> Graph | None:
        """Return the graph of a fused kernel that a module prints as a primitive."""
        if module.file not in self._places:
            return None
        files, stage = self._places[module.file]
        with_bodies = files.fused_bodies_of(stage)
        if with_bodies is None:
            return None
        if module not in self._bodies:
            other = self._read_beside(with_bodies, module, module.tracer.warnings())
            self._bodies = {module: {graph.name: graph for graph in other.graphs} if other else {}}
        return self._bodies[module].get(name)


def _other_run(stage: Stage, cause: str) -> str:
    return f"{stage.file} is of another run, so lines are as printed, and some may be wrong: {cause}"


def _find_edited_line(earlier: Iterable[Frame], later: Iterable[Frame]) -> str | None:
    """Say so if two files quote different text for one line of the program."""
    texts = {frame[:2]: frame.text for frame in earlier}
    edited = []
    for frame in later:
        text = texts.get(frame[:2])
        if text and frame.text and text.strip() != frame.text.strip():
            edited.append(frame)
    return f"the two files quote different source text for {min(edited, key=str)}" if edited else None
