"""Count the selected nodes or parameters of one file, by the keys of `--by`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from irquery.diagnostics import Note
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.files.stage_names import TYPE_INFERENCE
from irquery.model.graph import Module, Node
from irquery.selectors.filters import report_raw_attrs
from irquery.selectors.group_keys import ATTR_PREFIX, KeyValue, node_key
from irquery.selectors.lines import note_unsure_lines
from irquery.selectors.selector import ParameterSelector, Selector
from irquery.selectors.vocabulary import WORDS_OF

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


class KeyedSelector(Selector):
    """Selects nodes that will be grouped by some keys, and reports what makes those keys unsure."""

    needs_only_graphs = True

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

    def __init__(self, selectors: Mapping[str, Any], keys: Sequence[str] = (), gathers_words: bool = False) -> None:
        super().__init__(selectors, keys)
        self.gathers_words = gathers_words
        """Whether to gather, if nothing matches, what the hints will need. This saves a second reading."""
        self.uses_lines = "locations" in self.needs
        self.ignores_labels = {"scopes", "full names", "attributes"}.isdisjoint(self.needs)

    def run(self, module: Module, result: FileResult) -> Counter[tuple[KeyValue, ...]]:
        nodes = super().run(module, result)
        counts = _count(nodes, self.keys)
        self.report_raw_keys(module, result)
        if self.gathers_words and not nodes:
            self.gathers_words = False  # Files are much alike, so one in each process is enough.
            result.words = {kind: WORDS_OF[kind](module) for kind in self.given.keys() & WORDS_OF.keys()}
        return counts


class ParameterCount(ParameterSelector):
    """Counts what `ParameterSelector` selects."""

    def __init__(self, selectors: Mapping[str, Any], keys: Sequence[str] = ()) -> None:
        super().__init__(selectors)
        self.keys = keys
        self.uses_lines = "locations" in self.needs
        for key in keys:
            if key not in ("dtype", "graph"):
                raise IrqueryError(f"parameters have no {key}; count them by dtype, graph or a key of their file")

    def run(self, module: Module, result: FileResult) -> Any:
        return _count(super().run(module, result), self.keys)


def _count(values: Sequence[Any], keys: Sequence[str]) -> Counter[tuple[KeyValue, ...]]:
    readers = [node_key(key).read for key in keys]
    if not readers:
        return Counter([()] * len(values))
    return Counter(tuple(read(value) for read in readers) for value in values)
