"""The tensors of a data dump, each with its node."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from irquery.diagnostics import listing, plural
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.catalog import Catalog
from irquery.files.io import read_once
from irquery.files.paths import rank_folder
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Note, Notify, OnNote, Unsure, notifier
from irquery.model.full_names import has_op_number
from irquery.model.graph import Node
from irquery.model.locations import package_names
from irquery.model.stage import Ranks, as_tuple, is_chosen
from irquery.queries.tensors.discovery import Entry, TensorFile, find_entries
from irquery.queries.tensors.joining import JoinedGraph, Joiner
from irquery.queries.tensors.measuring import Measurer, Progress
from irquery.queries.tensors.names import folder_numbers, plain_spelling, tensor_rank
from irquery.queries.tensors.node_lookup import find_size_misfit, sample_size
from irquery.queries.tensors.npy import Layout
from irquery.selectors.lines import note_unsure_lines
from irquery.selectors.selector import Selector, Selectors

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path = str | os.PathLike[str]

_Where = tuple[int, int | None, int | None]
"""The rank, the graph id and the iteration."""

_NO_TENSORS = "no dumped tensors here; MindSpore writes them when MINDSPORE_DUMP_CONFIG names a dump configuration"
ONLY_SAMPLES = Unsure("only a sample of each tensor was dumped (sample_mode), so its other elements are unknown")


def sample_test() -> Callable[[TensorFile], bool]:
    """Return a test of whether a file may hold only the first elements of its tensor."""
    size_in = cache(lambda folder: sample_size(rank_folder(os.path.join(folder, ""))))

    def is_sample(tensor: TensorFile) -> bool:
        size = size_in(os.path.dirname(tensor.file))
        return size is not None and math.prod(tensor.shape or ()) >= size

    return is_sample


def _find_graph_files(places: Sequence[str]) -> Catalog | None:
    """Look under each place, and among the data dump's own graphs."""
    homes = [os.path.join(home, "graphs") for place in places if (home := rank_folder(place))]
    catalogs = {}
    for place in dict.fromkeys([*(place for place in places if not os.path.isfile(place)), *homes]):
        with suppress(IrqueryError):
            catalogs[place] = Catalog([place])
    if len(catalogs) > 1:
        return Catalog(list(catalogs))
    return next(iter(catalogs.values()), None)


def _is_operator(entry: Entry) -> bool:
    return entry.name.op not in ("Parameter", "Data") and (entry.name.op is not None or has_op_number(entry.name.name))


class _Reader:
    """Reads folders of tensors, and collects the files that have no node."""

    def __init__(self, joiner: Joiner | None, measurer: Measurer, has_selectors: bool):
        self.joiner = joiner
        self.measurer = measurer
        self.has_selectors = has_selectors
        self.orphans: list[str] = []
        self.misfits: list[str] = []
        self.doubts: list[str] = []
        self.has_graphs = True
        self._sample_size: int | None = None

    def read_folder(self, folder: str, entries: Sequence[Entry], where: _Where) -> list[TensorFile]:
        """Return a folder's tensors in the order in which they were computed."""
        names = [entry.name for entry in entries]
        self._sample_size = sample_size(rank_folder(entries[0].file))
        graphs = self.joiner.graphs(folder, *where[:2], names) if self.joiner else []
        self.has_graphs &= bool(graphs)
        if self.has_selectors and not graphs:
            raise IrqueryError("selectors need the back-end graph, and none was found; name it with --graphs", folder)
        kernels: dict[object, list[Entry]] = {}
        for entry in entries:
            kernels.setdefault((entry.name.op, plain_spelling(entry.name.name)), []).append(entry)
        groups = []
        for files in kernels.values():
            if group := self._read_kernel(files, graphs, where):
                groups.append(group)
            self.measurer.mark_done(files)
        has_order = len(graphs) == 1 and not graphs[0].is_order_stale
        has_order = has_order and all(group[0].order is not None for group in groups if group[0].op)
        groups.sort(key=lambda group: _place_in_folder(group, has_order))
        return [tensor for group in groups for tensor in sorted(group, key=lambda t: (t.io, t.slot, t.timestamp))]

    def _read_kernel(self, entries: Sequence[Entry], graphs: Sequence[JoinedGraph], where: _Where) -> list[TensorFile]:
        """Return the tensors of one kernel or parameter. If one does not fit the node, none gets the node."""
        first = entries[0]
        fits = [(graph, node) for graph in graphs for node in graph.kernels.nodes(first.name)]
        graph, node = fits[0] if len(fits) == 1 else (None, None)
        if node is None and _is_operator(first):
            self.orphans += [entry.file for entry in entries]
        if self.has_selectors and (graph is None or node not in graph.chosen):
            return []
        parameter = next(filter(None, (each.kernels.parameter(first.name) for each in graphs)), None)
        measured = self.measurer.measure(entries)
        if graph and node:
            misfit = self._find_size_misfit(entries, [layout for layout, _ in measured], node)
            has_operator = graph.has_operator(node, first.name)
            if not has_operator:
                misfit = f"the operator is {first.name.op}, but the node's is {node.op}"
            if misfit:
                text = f"{first.name.name} in {os.path.dirname(first.file)}: {misfit}"
                # It is not established that a table's shape is always the node's, so that alone is only a doubt.
                if has_operator and not any(entry.has_array for entry in entries):
                    self.doubts.append(text)
                else:
                    self.misfits.append(text)
                    node = None
        if self.has_selectors and node is None:
            return []
        order = graph.order.get(node) if graph and node else None
        found = []
        for entry, (layout, stats) in zip(entries, measured, strict=True):
            name = entry.name
            facts = name.io, name.slot, layout.listed_dtype, layout.shape, name.format, order, name.timestamp
            found.append(TensorFile._make((entry.file, name.name, *where, *facts, node, parameter, stats, ())))
        return found

    def _find_size_misfit(self, entries: Sequence[Entry], layouts: Sequence[Layout], node: Node) -> str | None:
        for entry, layout in zip(entries, layouts, strict=True):
            misfit = find_size_misfit(node, entry.name, layout.shape)
            if misfit and not (len(layout.shape or ()) == 1 and self._sample_size):
                return misfit
        return None

    def report(self, notify: Notify) -> None:
        if self.orphans:
            why = "the graph has no single node of that name"
            if not self.has_graphs:
                why = "no graph was found; name it with --graphs"
            text = f"no node for {plural(len(self.orphans), 'file')} ({why}): {listing(self.orphans, 4)}"
            notify(Note("warning", text))
        if self.doubts:
            text = f"the statistics of {plural(len(self.doubts), 'kernel')} have other shapes than the graph"
            notify(Note("warning", f"{text}, so their nodes may be wrong: {self.doubts[0]}"))
        if self.misfits:
            text = (
                f"no node for {plural(len(self.misfits), 'kernel')}, because the node of that name does not fit. "
                f"The graph may be of another run, and then other nodes are wrong too: {listing(self.misfits, 2)}"
            )
            notify(Note("warning", text))


def _place_in_folder(kernel: Sequence[TensorFile], has_order: bool) -> tuple[bool, int, int, str]:
    """Parameters come last: MindSpore dumps them after the step. Up to 1.2, files have no timestamps."""
    first = kernel[0]
    time = 0 if has_order and first.op else min(tensor.timestamp for tensor in kernel)
    return first.op is None, time, first.order or 0, first.name


def _place_of_folder(folder: Sequence[TensorFile]) -> tuple[int, ...]:
    first = folder[0]
    iteration = -1 if first.iteration is None else first.iteration
    return iteration, first.rank, min(tensor.timestamp for tensor in folder), first.graph_id or 0


def tensors(
    *paths: Path,
    graphs: Path | None = None,
    iteration: int | None = None,
    rank: Ranks = None,
    stats: bool = False,
    user_code: str | Sequence[str] = (),
    on_note: OnNote | None = None,
    on_progress: Progress | None = None,
    **selectors: Unpack[Selectors],
) -> list[TensorFile]:
    """List the tensors under some folders, in the order in which they were computed.

    The graphs are looked for in the same folders, or in `graphs`. Selectors choose tensors by their nodes.
    A damaged file is listed too, and then reported by an `IncompleteError`.
    """
    measurer = Measurer("stats" if stats else "layout", on_progress)
    return read_tensors(paths, measurer, graphs, iteration, rank, user_code, notifier(on_note), selectors)


def read_tensors(
    paths: Sequence[Path],
    measurer: Measurer,
    graphs: Path | None,
    iteration: int | None,
    rank: Ranks,
    user_code: str | Sequence[str],
    notify: Notify,
    selectors: Selectors,
) -> list[TensorFile]:
    """Do the work of `tensors`. The measurer decides how much of each file is read."""
    places, problems = [os.fspath(path) for path in paths], measurer.problems
    entries = find_entries(places, problems, notify)
    if not entries:
        raise problems[0] if problems else IrqueryError(_NO_TENSORS, listing(places))
    catalog = Catalog([read_once(os.fspath(graphs))]) if graphs else _find_graph_files(places)
    joiner = None
    if catalog:
        selection = StageSelection(catalog, user_code=package_names(user_code))
        joiner = Joiner(selection, notify, selectors, is_named=bool(graphs))
    reader = _Reader(joiner, measurer, bool(Selector(selectors).given))
    chosen, ranks = [], as_tuple(rank, "rank")
    for folder, group in groupby(entries, lambda entry: os.path.dirname(entry.file)):
        files = list(group)
        where = tensor_rank(files[0].file), *folder_numbers(folder)
        if is_chosen(where[0], ranks) and iteration in (None, where[2]):
            chosen.append((folder, files, where))
    if not chosen or set(ranks) - {where[0] for _, _, where in chosen}:
        have = sorted({(tensor_rank(e.file), folder_numbers(os.path.dirname(e.file))[1] or 0) for e in entries})
        raise IrqueryError(f"no tensors of that rank and iteration; the (rank, iteration) pairs are {listing(have)}")
    measurer.expect(entry for _, files, _ in chosen for entry in files)
    folders = [reader.read_folder(folder, files, where) for folder, files, where in chosen]
    found = [tensor for each in sorted(filter(None, folders), key=_place_of_folder) for tensor in each]
    reader.report(notify)
    note_mixed_runs(found, notify)
    if measurer.detail != "layout" and any(map(sample_test(), found)):
        notify(ONLY_SAMPLES)
    if measurer.detail != "nan":  # The search for a NaN shows only the line of its answer.
        note_unsure_lines(dict.fromkeys(tensor.node for tensor in found), notify)
    if joiner:
        try:
            joiner.executor.close(found)
        except IncompleteError:
            problems += joiner.executor.problems
    if problems:
        raise IncompleteError.of(problems, found)
    return found


_SHORTEST_RESTART = 1_000_000
"""In microseconds. A new process needs longer than this to reach its first kernel."""


def note_mixed_runs(found: Sequence[TensorFile], notify: Notify) -> None:
    """Send one warning if the tensors seem to come from more than one run.

    MindSpore does not empty the folder, and each file name has a new time.
    """
    steps: dict[tuple[int, int, int], list[TensorFile]] = {}
    for tensor in sorted(found, key=lambda tensor: tensor.timestamp):
        if tensor.iteration is not None:
            steps.setdefault((tensor.rank, tensor.graph_id or 0, tensor.iteration), []).append(tensor)
    reasons = [reason for step in steps.values() if (reason := _find_repeat(step))]
    for before, after in pairwise(sorted(steps)):
        if before[:2] == after[:2] and steps[before][-1].timestamp > steps[after][0].timestamp + _SHORTEST_RESTART:
            reasons.append(f"{steps[before][-1].file} is newer than the files of iteration {after[2]}")
    if reasons:
        text = f"these tensors seem to be of two runs or more, and all are used: {reasons[0]}"
        notify(Note("warning", f"{text}. Give each run an empty folder, and name only that folder"))


def _find_repeat(step: Sequence[TensorFile]) -> str | None:
    """A loop repeats a kernel too, but in one folder, and with no long pause."""
    seen: dict[object, TensorFile] = {}
    restart = 0
    for place, tensor in enumerate(step):
        if place and tensor.timestamp - step[place - 1].timestamp > _SHORTEST_RESTART:
            restart = tensor.timestamp
        key = tensor.name, tensor.io, tensor.slot
        if earlier := seen.get(key):
            folders = os.path.dirname(earlier.file), os.path.dirname(tensor.file)
            if os.path.abspath(folders[0]) != os.path.abspath(folders[1]):
                return f"{folders[0]} and {folders[1]} hold the same iteration"
            if earlier.timestamp < restart:
                seconds = (tensor.timestamp - earlier.timestamp) // 1_000_000
                return f"{folders[0]} has {tensor.io} {tensor.slot} of {tensor.name} twice, {seconds} s apart"
        seen[key] = tensor
    return None
