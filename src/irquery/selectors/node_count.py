"""Count the selected nodes of one file, and gather the words that the hints after a zero need."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from irquery.diagnostics import Note
from irquery.engine.executor import FileQuery, run_on_stages
from irquery.engine.results import FileResult
from irquery.files.stage_names import TYPE_INFERENCE
from irquery.files.stage_selection import StageSelection
from irquery.model.graph import Module, Node
from irquery.model.stage import Stage
from irquery.parser import shortcuts
from irquery.patterns.value_match import INSTANCE_NAME_KEYS
from irquery.selectors.filters import report_raw_attrs
from irquery.selectors.group_keys import ATTR_PREFIX, KeyValue, node_key
from irquery.selectors.lines import note_unsure_lines
from irquery.selectors.selector import Selector

KINDS = {"op": "op", "match": "op", "at": "at", "scope": "scope", "attr": "attr", "graph": "graph"}
"""For each selector, the kind of words that its hints need."""
_NO_LAYERS = Note(
    "warning", f"no node has a layer: that needs a stage after inlining, and the {TYPE_INFERENCE} file of its compile"
)


def notes_on_keys(keys: Sequence[str], module: Module, nodes: Sequence[Node]) -> list[Note]:
    """Say where the lines or the layers of these nodes are unsure or missing."""
    notes: list[Note] = []
    if "line" in keys:
        note_unsure_lines(nodes, notes.append)
    if "layer" in keys and not module.tracer.has_call_tree:
        notes += [*(Note("warning", text) for text in module.tracer.warnings()), _NO_LAYERS]
    return notes


def words_of(module: Module, kind: str) -> set[Any]:
    if kind == "op":
        return shortcuts.operators(module)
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
        self.uses_lines = kind == "at"

    def run(self, module: Module, result: FileResult) -> set[Any]:
        return words_of(module, self.kind)


def vocabulary(selection: StageSelection, stages: Sequence[Stage], kind: str) -> set[Any]:
    """Return the words of one kind. A file is read again only if its count did not gather them."""
    gathered = selection.gathered_words
    unread = [stage for stage in stages if kind not in gathered.get(stage, {})]
    results = run_on_stages(selection, unread, _Words(kind))
    words = {word for result in results.values() for word in result.value or ()}
    return words.union(*(gathered.get(stage, {}).get(kind, ()) for stage in stages))


class KeyedSelector(Selector):
    """Selects nodes that will be grouped by some keys, and reports what makes those keys unsure."""

    def __init__(self, selectors: Mapping[str, Any], keys: Sequence[str] = ()) -> None:
        super().__init__(selectors)
        self.keys = keys
        self.needs = [*self.needs, *(kind for key in keys for kind in node_key(key).needs)]

    def run(self, module: Module, result: FileResult) -> Any:
        nodes = super().run(module, result)
        if "line" in self.keys and "at" not in self.given:
            result.lacks_frames = not module.has_whole_stacks and not module.tracer.has_call_tree
        keys = [key for key in self.keys if key != "line" or "at" not in self.given]  # `at` has said it already.
        result.notes += notes_on_keys(keys, module, nodes)
        return nodes

    def report_raw_keys(self, module: Module, result: FileResult) -> None:
        """Call this after the keys were read."""
        attrs = [key.removeprefix(ATTR_PREFIX) for key in self.keys if key.startswith(ATTR_PREFIX)]
        report_raw_attrs(module, result, attrs)


class NodeCount(KeyedSelector):
    """Counts the nodes for each combination of the keys' values. Without keys, the only combination is `()`."""

    gathers_words = False
    """Whether to gather, where nothing matches, what the hints after a zero need. This saves a second reading."""

    def __init__(self, selectors: Mapping[str, Any], keys: Sequence[str] = ()) -> None:
        super().__init__(selectors, keys)
        self.uses_lines = "locations" in self.needs

    def run(self, module: Module, result: FileResult) -> Counter[tuple[KeyValue, ...]]:
        nodes = super().run(module, result)
        readers = [node_key(key).read for key in self.keys]
        if readers:
            counts = Counter(tuple(read(node) for read in readers) for node in nodes)
        else:
            counts = Counter([()] * len(nodes))
        self.report_raw_keys(module, result)
        if self.gathers_words and not nodes:
            result.words = {kind: words_of(module, kind) for name, kind in KINDS.items() if name in self.given}
        return counts
