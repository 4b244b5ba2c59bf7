"""The words that a dump holds, by kind. Hints and warnings about typos compare the user's words with them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from irquery.engine.executor import run_on_stages
from irquery.engine.file_query import FileQuery, Reads
from irquery.engine.results import FileResult
from irquery.files.stage_selection import StageSelection
from irquery.model.graph import Module
from irquery.model.stage import Stage
from irquery.parser import shortcuts
from irquery.patterns.value_match import INSTANCE_NAME_KEYS
from irquery.selectors.lines import frames_of
from irquery.switches import uses_shortcuts


def _attributes(module: Module) -> set[tuple[str, str, str]]:
    """Return each operator with each of its keys. The third item is the value, if that is a string."""
    found: set[tuple[str, str, str]] = set()
    for node in module.nodes:
        attrs = node.attrs
        if node.instance_name:
            attrs.update(dict.fromkeys(INSTANCE_NAME_KEYS, node.instance_name))
        found.update((node.op, key, value if type(value) is str else "") for key, value in attrs.items())
    return found


WORDS_OF: dict[str, Callable[[Module], set[Any]]] = {
    "op": shortcuts.operators,
    "at": frames_of,
    "attr": _attributes,
    "layer": lambda module: module.tracer.layer_names,
    "scope": lambda module: {segment for node in module.nodes for segment in (node.scope or "").split("/") if segment},
    "graph": lambda module: {graph.name for graph in module.graphs if graph.name},
    "parameter": lambda module: {parameter.name for parameter in module.all_parameters()},
    "string": lambda module: {value for node in module.nodes for value in node.inputs if type(value) is str},
}


class _Words(FileQuery):
    requires_complete_file = False

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.reads = Reads.OWN_FILE_AND_LINES if kind in ("at", "layer") else Reads.OWN_FILE

    def run(self, module: Module, result: FileResult) -> set[Any]:
        return WORDS_OF[self.kind](module)


def vocabulary(selection: StageSelection, stages: Sequence[Stage], kind: str) -> set[Any]:
    """Return the words of one kind. A file is read again only if the last query did not gather them."""
    gathered = selection.catalog.gathered_words if uses_shortcuts() else {}
    unread = [stage for stage in stages if kind not in gathered.get(stage, {})]
    for stage, result in run_on_stages(selection, unread, _Words(kind)).items():
        gathered[stage] = gathered.get(stage, {}) | {kind: result.value or set()}
    return set().union(*(gathered[stage][kind] for stage in stages))
