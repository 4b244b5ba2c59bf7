"""The tensors of a data dump, each with its node; and the first NaN among them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from irquery.diagnostics import Note, Notify, warn
from irquery.engine.executor import Executor
from irquery.engine.results import FileResult
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.catalog import Catalog
from irquery.files.paths import shared_start
from irquery.files.stage_names import FINAL_STAGES
from irquery.files.stage_selection import StageSelection
from irquery.files.tensor_names import folder_numbers, tensor_rank
from irquery.model.dtypes import byte_size
from irquery.model.full_names import has_op_number
from irquery.model.graph import Node, Parameter
from irquery.model.stage import Stage
from irquery.parser.lazy.module import FileModule
from irquery.queries.tensors.discovery import Entry, find_entries, find_execution_order, rank_folder
from irquery.queries.tensors.node_lookup import Kernels, execution_order
from irquery.queries.tensors.npy import Layout, Stats, check_dtype, check_size, read_stats, tensor_layout
from irquery.selectors.keywords import Selectors
from irquery.selectors.selector import Selector
from irquery.wording import listing, plural

if TYPE_CHECKING:
    from typing_extensions import Unpack


Path = str | os.PathLike[str]

_NO_TENSORS = "no dumped tensors here; MindSpore writes them when MINDSPORE_DUMP_CONFIG names a dump configuration"


class TensorFile(NamedTuple):
    """One dumped tensor. `order` is its node's place in the execution order. Constants have no iteration.

    `inputs` are the same node's dumped inputs, in the answer of `first_nan` only.
    """

    file: str
    name: str
    rank: int
    graph_id: int | None
    iteration: int | None
    io: str
    slot: int
    dtype: str | None
    shape: tuple[int, ...] | None
    format: str | None
    order: int | None
    timestamp: int
    node: Node | None
    parameter: Parameter | None
    stats: Stats | None
    inputs: tuple[TensorFile, ...] = ()

    @property
    def bytes(self) -> int | None:
        return byte_size(self.dtype, self.shape)


class _Graph(Selector):
    """Answers with a graph's kernels and those of them that are selected."""

    def run(self, module: FileModule, result: FileResult) -> tuple[Kernels, set[Node]]:
        return Kernels(module), set(super().run(module, result))


class _Joiner:
    """Finds the graph of each folder of tensors, and reads each graph once."""

    def __init__(self, places: Sequence[str], selectors: Mapping[str, Any], notify: Notify, is_named: bool) -> None:
        self.query = _Graph(selectors)
        self.is_named = is_named
        self.executor: Executor | None = None
        self.stages: list[Stage] = []
        self._graphs: dict[Stage, tuple[Kernels, set[Node]] | None] = {}
        for place in places:
            try:
                catalog = Catalog([place])
            except IrqueryError:
                if is_named:
                    raise
                continue
            self.executor = self.executor or Executor(StageSelection(catalog, notify))
            self.stages += [stage for stage in catalog.found if stage.name in FINAL_STAGES]
            self.stages += catalog.named if is_named else []

    def graphs(self, folder: str, rank: int, graph_id: int | None) -> list[tuple[Kernels, set[Node], dict[Node, int]]]:
        stages = [stage for stage in self.stages if stage.rank == rank]
        # Ranks may run different graphs, so another rank's serves only if the user named it.
        stages = stages or [s for s in self.stages if s.rank == 0 and (self.is_named or not rank_folder(s.file))]
        stages = [stage for stage in stages if None in (graph_id, stage.graph_id) or stage.graph_id == graph_id]
        # Of several runs, the one that was written nearest is this folder's own.
        stages.sort(key=lambda stage: _shared_depth(folder, stage.file))
        found = []
        for stage in {stage.graph_id: stage for stage in stages}.values():
            if stage not in self._graphs and self.executor:
                self.executor.selection.announce([stage])
                self._graphs[stage] = dict(self.executor.stream([stage], self.query)).get(stage)
            if graph := self._graphs[stage]:
                found.append((*graph, execution_order(graph[0].module, find_execution_order(folder, graph_id))))
        return found


def _shared_depth(*paths: str) -> int:
    return shared_start(*(os.path.abspath(path).split(os.sep) for path in paths))


def _measure(entry: Entry, with_stats: bool, problems: list[IrqueryError]) -> tuple[Layout, Stats | None]:
    layout, stats = Layout(entry.name.dtype, entry.name.shape), entry.stats if with_stats else None
    try:
        if entry.has_array:
            layout = tensor_layout(entry.file, entry.name)
            check_size(entry.file, layout)
            check_dtype(entry.file, entry.name, layout)
            if with_stats and (stats is None or stats.nan is None or stats.inf is None):
                stats = read_stats(entry.file, layout)
    except IrqueryError as error:
        problems.append(error)
    except ModuleNotFoundError as error:
        raise IrqueryError(str(error)) from None
    return layout, stats


def _is_operator(entry: Entry) -> bool:
    return entry.name.op != "Parameter" and (entry.name.op is not None or has_op_number(entry.name.name))


def _run_order(tensor: TensorFile, starts: Mapping[object, int]) -> tuple[Any, ...]:
    iteration = -1 if tensor.iteration is None else tensor.iteration
    graph = starts[tensor.rank, tensor.graph_id, tensor.iteration], tensor.graph_id or 0
    place = tensor.order is None, tensor.order or 0, tensor.timestamp * (tensor.order is None), tensor.name
    return iteration, tensor.rank, graph, place, tensor.io, tensor.slot, tensor.timestamp


def tensors(
    *paths: Path,
    graphs: Path | None = None,
    iteration: int | None = None,
    rank: int | None = None,
    stats: bool = False,
    on_note: Notify | None = None,
    **selectors: Unpack[Selectors],
) -> list[TensorFile]:
    """List the tensors under some folders, in the order in which they were computed.

    The graphs are looked for in the same folders, or in `graphs`. Selectors choose tensors by their nodes.
    A damaged file is listed too, and then reported by an `IncompleteError`.
    """
    notify, places = on_note or warn, [os.fspath(path) for path in paths]
    problems: list[IrqueryError] = []
    entries = find_entries(places, problems)
    if not entries:
        raise problems[0] if problems else IrqueryError(_NO_TENSORS, listing(places))
    homes = {os.path.join(home, "graphs") for place in places if (home := rank_folder(place))}
    joiner = _Joiner([os.fspath(graphs)] if graphs else [*places, *homes], selectors, notify, bool(graphs))
    found: list[TensorFile] = []
    orphans, is_any_folder, has_graphs = [], False, True
    for folder, group in groupby(entries, lambda entry: os.path.dirname(entry.file)):
        files = list(group)
        graph_id, number = folder_numbers(folder)
        where = tensor_rank(files[0].file), graph_id, number
        if rank not in (None, where[0]) or iteration not in (None, where[2]):
            continue
        is_any_folder = True
        candidates = joiner.graphs(folder, *where[:2])
        has_graphs &= bool(candidates)
        if joiner.query.given and not candidates:
            raise IrqueryError("selectors need the back-end graph, and none was found; name it with --graphs", folder)
        for entry in files:
            name = entry.name
            fits = [
                (n, n in chosen, order.get(n)) for kernels, chosen, order in candidates for n in kernels.nodes(name)
            ]
            node, is_chosen, order = fits[0] if len(fits) == 1 else (None, not joiner.query.given, None)
            orphans += [entry.file] if node is None and _is_operator(entry) else []
            if is_chosen:
                parameter = None if node else next(filter(None, (each[0].parameter(name) for each in candidates)), None)
                layout, measured = _measure(entry, stats, problems)
                facts = name.io, name.slot, layout.dtype, layout.shape, name.format, order, name.timestamp
                place = entry.file, name.name, where[0], graph_id, number
                found.append(TensorFile._make((*place, *facts, node, parameter, measured, ())))
    if not is_any_folder:
        have = sorted({(tensor_rank(e.file), folder_numbers(os.path.dirname(e.file))[1] or 0) for e in entries})
        raise IrqueryError(f"no tensors of that rank and iteration; the (rank, iteration) pairs are {listing(have)}")
    if orphans:
        why = "the graph has no single node of that name" if has_graphs else "no graph was found; name it with --graphs"
        notify(Note("warning", f"no node for {plural(len(orphans), 'file')} ({why}): {listing(orphans, 4)}"))
    starts: dict[object, int] = {}
    for tensor in sorted(found, key=lambda tensor: -tensor.timestamp):
        starts[tensor.rank, tensor.graph_id, tensor.iteration] = tensor.timestamp
    found.sort(key=lambda tensor: _run_order(tensor, starts))
    if joiner.executor:
        joiner.executor.close(found)
    if problems:
        raise IncompleteError.of(problems, found)
    return found
