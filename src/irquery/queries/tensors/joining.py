"""Choose the back-end graphs that a folder of tensors came from."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from irquery.engine.executor import Executor
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.files.catalog import Catalog
from irquery.files.paths import rank_folder, shared_start
from irquery.files.runs import is_data_dump_graph
from irquery.files.stage_choice import read_note
from irquery.files.stage_names import FINAL_STAGES
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Note, Notify
from irquery.model.full_names import last_segment, strip_op_number
from irquery.model.graph import Module, Node, show_input
from irquery.model.stage import Stage, group_by, is_chosen
from irquery.queries.launch.order import data_dump_order_file
from irquery.queries.tensors.names import TensorName, find_tensor_name, folder_numbers, tensor_rank
from irquery.queries.tensors.node_lookup import Kernels, execution_order, is_renumbered, new_names
from irquery.selectors.selector import Selector

_BEST_FIRST = ("trace_code_graph", *FINAL_STAGES)
"""The first has the names of graph_build, and it has whole stacks in old releases too."""


@dataclass(frozen=True)
class JoinedGraph:
    """A graph, with the names that tensor files have for its nodes. `chosen` are those that the selectors match."""

    stage: Stage
    kernels: Kernels
    chosen: set[Node]
    order: Mapping[Node, int]
    is_order_stale: bool

    def has_operator(self, node: Node, name: TensorName) -> bool:
        """Whether a file's operator is the node's. A fused kernel is a call, and has its operator in its full name."""
        if self.stage.name.startswith("anf_graph"):  # Ascend's O2 has its own names for operators.
            return True
        return name.op in (None, node.op, strip_op_number(last_segment(node.full_name or "")))


class _Graph(Selector):
    """Answers with a module and its selected nodes."""

    def run(self, module: Module, result: FileResult) -> tuple[Module, set[Node]]:
        return module, set(super().run(module, result))


class Joiner:
    """Finds the graphs of each folder of tensors, and reads each graph once.

    `is_named` says that the user named the graphs, so they serve for any rank.
    """

    def __init__(self, selection: StageSelection, notify: Notify, selectors: Mapping[str, Any], is_named: bool) -> None:
        self.query = _Graph(selectors)
        self.is_named = is_named
        self.executor = Executor(selection, notify)
        self.stages = [stage for files in selection.catalog.compiles for stage in files.final_graphs(_BEST_FIRST)]
        self.stages += [stage for stage in selection.catalog.found if stage.copy_of and is_data_dump_graph(stage.file)]
        self.stages += selection.catalog.named if is_named else []
        self._modules: dict[Stage, tuple[Module, set[Node]] | None] = {}
        self._own_stages: dict[str, dict[int | None, Stage]] = {}
        self._joined: dict[object, JoinedGraph | None] = {}

    def graphs(self, folder: str, rank: int, graph_id: int | None, names: Sequence[TensorName]) -> list[JoinedGraph]:
        """Return the graphs in which to look for the kernels of a folder."""
        stages = [stage for stage in self.stages if stage.rank == rank]
        # Ranks may run different graphs, so another rank's serves only if the user named it.
        stages = stages or [s for s in self.stages if s.rank == 0 and (self.is_named or not rank_folder(s.file))]
        stages.sort(key=lambda stage: _preference(folder, stage))
        # O2's graphs have no id, and each compile has one.
        lanes = group_by(stages, lambda stage: (stage.graph_id, stage.compile if stage.graph_id is None else 0))
        home = self._home(folder, stages)
        for own_id in self._own(home):
            lanes.setdefault((own_id, 0), [])
        kernels = frozenset(name.name for name in names)
        first = [lane for lane in lanes if None in (graph_id, lane[0]) or lane[0] == graph_id]
        found = []
        for lane in first:
            if graph := self._join(home, lane[0], lanes[lane], kernels if lane[0] == graph_id else frozenset(), names):
                found.append(graph)
        # On Ascend, the folder of the root graph also holds the kernels of its child graphs.
        is_all_found = all(any(g.kernels.has(name) for g in found) for name in names if name.op != "Parameter")
        if not is_all_found and not (home and is_renumbered(home)):
            for lane in lanes:
                if lane not in first and (graph := self._join(home, lane[0], lanes[lane], frozenset(), names)):
                    found.append(graph)
        return found

    def _home(self, folder: str, stages: Sequence[Stage]) -> str | None:
        """Return the rank's folder, which holds the data dump's own graphs."""
        home = rank_folder(folder)
        if home and self._own(home):
            return home
        for stage in stages:
            if is_data_dump_graph(stage.file):
                graphs = os.path.dirname(os.path.abspath(stage.file))
                other = os.path.dirname(graphs)
                self._own(other, graphs)
                return other
        return home

    def _own(self, home: str | None, graphs: str | None = None) -> dict[int | None, Stage]:
        """Return the data dump's own graphs, by their ids."""
        if home is None:
            return {}
        if home not in self._own_stages or (graphs and not self._own_stages[home]):
            try:
                found = Catalog([graphs or os.path.join(home, "graphs")]).found
            except IrqueryError:
                found = []
            known = {os.path.abspath(stage.file): stage for stage in self.stages}
            own = [known.get(stage.file, stage) for stage in found if is_data_dump_graph(stage.file)]
            self._own_stages[home] = {stage.graph_id: stage for stage in own}
        return self._own_stages[home]

    def _read(self, stage: Stage) -> tuple[Module, set[Node]] | None:
        if stage not in self._modules:
            self._modules[stage] = dict(self.executor.stream([stage], self.query)).get(stage)
        return self._modules[stage]

    def _join(
        self,
        home: str | None,
        graph_id: int | None,
        stages: Sequence[Stage],
        kernels: frozenset[str],
        names: Sequence[TensorName],
    ) -> JoinedGraph | None:
        key = home, graph_id, tuple(stages), kernels
        if key not in self._joined:
            others = [stage for stage in stages if not is_data_dump_graph(stage.file)]
            own = self._own(home).get(graph_id)
            if home and own and (read := self._read(own)):
                graph = self._from_own(home, own, read, others, kernels, names)
            elif others and (read := self._read(others[0])):
                # Without the graph that the order file was written from, its numbers cannot be trusted.
                is_stale = bool(home and data_dump_order_file(home, graph_id))
                graph = JoinedGraph(others[0], Kernels(read[0]), read[1], execution_order(read[0], None), is_stale)
            else:
                self._joined[key] = None
                return None
            if all(each is None or each.stage != graph.stage for each in self._joined.values()):
                self.executor.notify(read_note([graph.stage]))
            self._joined[key] = graph
        return self._joined[key]

    def _from_own(
        self,
        home: str,
        own: Stage,
        read: tuple[Module, set[Node]],
        others: Sequence[Stage],
        kernels: frozenset[str],
        names: Sequence[TensorName],
    ) -> JoinedGraph:
        """Use the graph dump's file if it has the same graph as the data dump's own. Its names are the final ones."""
        module, chosen = read
        order = execution_order(module, data_dump_order_file(home, own.graph_id))
        is_old = is_renumbered(home)
        if others and (is_old is not False or self.is_named):
            for stage in others:
                if (other := self._read(stage)) and _outline(other[0]) == _outline(module):
                    twins = dict(zip(module.nodes, other[0].nodes, strict=True))
                    is_stale = any(node.full_name != twin.full_name for node, twin in twins.items())
                    places = {twins[node]: place for node, place in order.items()}
                    return JoinedGraph(stage, Kernels(other[0]), other[1], places, is_stale)
            text = f"{others[0].file} is not the graph that this data dump ran, so {own.file} is used"
            self.executor.notify(Note("warning", text))
        printed = JoinedGraph(own, Kernels(module), chosen, order, False)
        if is_old is False:
            return printed
        before = [stage for stage in self._own(home).values() if (stage.graph_id or 0) < (own.graph_id or 0)]
        renamed = new_names(module, [each[0] for stage in before if (each := self._read(stage))], kernels)
        is_stale = any(node.full_name != name for node, name in renamed.items())
        renumbered = JoinedGraph(own, Kernels(module, renamed), chosen, order, is_stale)
        if is_old:
            return renumbered
        # The dump does not say what wrote it. Take the names that more files have.
        return max(renumbered, printed, key=lambda graph: sum(map(graph.kernels.has, names)))


def find_nodes_of_file(selection: StageSelection, notify: Notify, file: str, name: TensorName) -> Iterator[Node]:
    """Yield the node of a tensor file. A file name without its folder may fit one node on each rank."""
    joiner = Joiner(selection, notify, {}, is_named=bool(selection.catalog.named))
    folder = os.path.dirname(file)
    ranks = sorted({stage.rank for stage in joiner.stages if is_chosen(stage.rank, selection.choice.ranks)})
    names, graph_id = [name], selection.choice.graph_id
    if os.path.isfile(file):
        ranks, graph_id = [tensor_rank(file)], folder_numbers(folder)[0]
        names += filter(None, map(find_tensor_name, os.listdir(folder or os.curdir)))
    else:
        folder = selection.catalog.paths[0]
    for rank in ranks:
        for graph in joiner.graphs(folder, rank, graph_id, names):
            yield from (node for node in graph.kernels.nodes(name) if graph.has_operator(node, name))
    joiner.executor.close(None)


def _preference(folder: str, stage: Stage) -> tuple[int, int]:
    """Of several runs, the one that was written nearest is this folder's own. The best stage sorts first."""
    return -shared_start(*(os.path.abspath(path).split(os.sep) for path in (folder, stage.file))), -stage.compile


def _outline(module: Module) -> list[object]:
    """Return what stays the same when a graph's names get new numbers."""
    return [
        (strip_op_number(node.full_name or ""), node.op, [*map(show_input, node.inputs)], node.dtype, node.shape)
        for node in module.nodes
    ]
