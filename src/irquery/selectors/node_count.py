"""Count the selected nodes of one file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from irquery.engine.results import FileResult
from irquery.parser.lazy.module import FileModule
from irquery.selectors.attr_filter import report_raw_attrs
from irquery.selectors.group_keys import ATTR_PREFIX, KeyValue, node_key
from irquery.selectors.line_notes import note_short_stacks, note_unsure_lines
from irquery.selectors.selector import Selector
from irquery.selectors.vocabulary import KINDS, words_of


class KeyedSelector(Selector):
    """Selects nodes that will be grouped by some keys, and reports what makes those keys unsure."""

    def __init__(self, selectors: Mapping[str, Any], keys: Sequence[str] = ()) -> None:
        super().__init__(selectors)
        self.keys = keys
        self.needs = [*self.needs, *(kind for key in keys for kind in node_key(key).needs)]

    def run(self, module: FileModule, result: FileResult) -> Any:
        nodes = super().run(module, result)
        if "line" in self.keys and "at" not in self.given:
            note_short_stacks(module, result)
            note_unsure_lines(nodes, result.notes.append)
        return nodes

    def report_raw_keys(self, module: FileModule, result: FileResult) -> None:
        """Call this after the keys were read."""
        attrs = [key.removeprefix(ATTR_PREFIX) for key in self.keys if key.startswith(ATTR_PREFIX)]
        report_raw_attrs(module, result, attrs)


class NodeCount(KeyedSelector):
    """Counts the nodes for each combination of the keys' values. Without keys, the only combination is `()`."""

    gathers_words = False
    """Whether to gather, where nothing matches, what the hints after a zero need. This saves a second reading."""

    def run(self, module: FileModule, result: FileResult) -> Counter[tuple[KeyValue, ...]]:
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
