"""Choose the back-end graphs that were launched, and find a node of one again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from irquery.diagnostics import listing, plural
from irquery.engine.executor import tracing_reader
from irquery.errors import MissingDataError
from irquery.files.compile_files import compiles_of
from irquery.files.stage_choice import Default, read_note
from irquery.files.stage_names import EXECUTE, FINAL_STAGES, LAUNCHED_STAGES
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Note, Notify
from irquery.model.graph import Module, Node
from irquery.model.stage import Stage
from irquery.queries.launch.order import data_dump_order_file

NEEDS_BACK_END = (
    f"it needs the back end's last graph, {LAUNCHED_STAGES[0]}_*.ir, which MindSpore writes at jit_level O0 and O1 "
    "with MS_DEV_SAVE_GRAPHS=1"
)


class Step(NamedTuple):
    """The last form of the back-end graphs of one compile, which may be none. `stage` is any file of that compile."""

    stage: Stage
    graphs: list[Stage]


def launched_steps(selection: StageSelection, notify: Notify, question: str) -> list[Step]:
    """Return each chosen compile with its graphs. Raise if no compile has any."""
    stages, remarks = selection.choose(Default.ALL)
    for remark in remarks:
        notify(remark)
    steps = [Step(files.stages[0], files.final_graphs(LAUNCHED_STAGES)) for files in compiles_of(stages)]
    graphs = [stage for step in steps for stage in step.graphs]
    if not graphs:
        paths = listing(selection.catalog.paths)
        raise MissingDataError(f"{question} cannot be told from {paths}: {NEEDS_BACK_END}")
    notify(read_note(graphs))
    # A compile that only returns constants ends with no back-end graph.
    launching = {stage.run for stage in graphs}
    ended = {stage.unit for stage in stages if stage.name == EXECUTE and stage.run in launching}
    ended -= {stage.unit for stage in stages if stage.name in FINAL_STAGES}
    if ended:
        notify(Note("note", f"skipped {plural(len(ended), 'compile')} that launched no graph"))
    return [step for step in steps if step.stage.unit not in ended]


def order_files(selection: StageSelection, stage: Stage) -> list[str]:
    """Return the files in which a data dump lists the order of a graph."""
    files = selection.catalog.compile_of(stage.file)
    copies = [each.file for each in files.copies if each.lane == stage.lane] if files else []
    found = (data_dump_order_file(place, stage.graph_id) for place in (stage.file, *copies))
    return list(dict.fromkeys(filter(None, found)))


class NodeLink(NamedTuple):
    """A node whose file is read again when it is asked for. So the results of many ranks hold no graph."""

    read: Callable[[str], Module]
    file: str
    position: int

    def node(self) -> Node:
        return self.read(self.file).nodes[self.position]


def reader_for_links(selection: StageSelection, stages: Sequence[Stage]) -> Callable[[str], Module]:
    return tracing_reader(selection, stages, is_shared=True).read
