"""The operators, scope segments, attribute keys, graph names or frames that some files have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from irquery.engine.executor import FileQuery, run_on_stages
from irquery.engine.results import FileResult
from irquery.files.stage_selection import StageSelection
from irquery.model.stage import Stage
from irquery.parser.lazy.module import FileModule
from irquery.patterns.value_match import INSTANCE_NAME_KEYS

KINDS = {"op": "op", "match": "op", "at": "at", "scope": "scope", "attr": "attr", "graph": "graph"}
"""For each selector, the kind of words that its hints need."""


def words_of(module: FileModule, kind: str) -> set[Any]:
    if kind == "op":
        return module.operators()
    nodes = module.nodes
    if kind == "at":
        stacks = {id(stack): stack for node in nodes for stack in node.true_stacks}
        return {frame for stack in stacks.values() for frame in stack}
    if kind == "scope":
        return {segment for node in nodes for segment in (node.scope or "").split("/")}
    if kind == "attr":
        keys = {key for node in nodes for key in node.attrs}
        return keys.union(INSTANCE_NAME_KEYS) if any(node.instance_name for node in nodes) else keys
    return {node.graph.name for node in nodes}


class _Words(FileQuery):
    def __init__(self, kind: str) -> None:
        self.kind = kind

    def run(self, module: FileModule, result: FileResult) -> set[Any]:
        return words_of(module, self.kind)


def vocabulary(selection: StageSelection, stages: Sequence[Stage], kind: str) -> set[Any]:
    """Return the words of one kind. A file is read again only if its count did not gather them."""
    gathered = selection.gathered_words
    unread = [stage for stage in stages if kind not in gathered.get(stage, {})]
    results = run_on_stages(selection, unread, _Words(kind))
    words = {word for result in results.values() for word in result.value or ()}
    return words.union(*(gathered.get(stage, {}).get(kind, ()) for stage in stages))
