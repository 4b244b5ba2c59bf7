"""Parse every part of every file."""

from __future__ import annotations

from typing import NamedTuple

from irquery.engine.executor import Executor
from irquery.engine.file_query import FileQuery, Reads
from irquery.engine.results import FileResult
from irquery.files.stage_choice import Default
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Notify
from irquery.model.graph import Module
from irquery.model.values import Raw
from irquery.parser.integrity import find_disagreements


class Check(NamedTuple):
    """The result of checking one file.

    `nodes` counts nodes as they are printed. `disagreements` lists where the file differs from the totals it states.
    """

    file: str
    syntax: str
    graphs: int
    nodes: int
    unparsed: list[Raw]
    disagreements: list[str]

    @property
    def is_clean(self) -> bool:
        return not self.unparsed and not self.disagreements


class _ParseAll(FileQuery):
    requires_complete_file = False
    reads = Reads.OWN_FILE

    def run(self, module: Module, result: FileResult) -> Check:
        nodes = sum(len(graph.nodes) for graph in module.graphs)
        disagreements = [] if result.damage else find_disagreements(module)
        return Check("", module.syntax, len(module.graphs), nodes, module.unparsed, disagreements)


def check(selection: StageSelection, notify: Notify) -> list[Check]:
    executor = Executor(selection, notify)
    results = executor.values(executor.choose(Default.ALL_WITH_COPIES), _ParseAll())
    return executor.close([result._replace(file=stage.file) for stage, result in results.items()])
