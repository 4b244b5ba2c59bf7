"""Count the selected nodes or parameters of one file, by the keys of `--by`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from irquery.engine.file_query import Reads
from irquery.engine.results import SHORT_STACKS, FileResult
from irquery.errors import IrqueryError
from irquery.model.graph import Module
from irquery.model.known_names import known_operators
from irquery.model.operators import operator_name
from irquery.selectors.filters import report_raw_attrs
from irquery.selectors.group_keys import ATTR_PREFIX, NO_KEYS, Grouping, KeyValue
from irquery.selectors.selector import ParameterSelector, Selector
from irquery.selectors.vocabulary import WORDS_OF


class KeyedSelector(Selector):
    """Selects nodes that will be grouped by some keys, and reports what makes those keys unsure."""

    reads = Reads.OWN_FILE_AND_LINES

    def __init__(self, selectors: Mapping[str, Any], grouping: Grouping) -> None:
        super().__init__(selectors)
        self.grouping = grouping
        self.needs = [*self.needs, *grouping.needs]

    def run(self, module: Module, result: FileResult) -> Any:
        nodes = super().run(module, result)
        said_already = "line" if "at" in self.given else None
        result.remarks += self.grouping.remarks(module, nodes, without=said_already)
        needs_stacks = "line" in self.grouping.names and not said_already
        if needs_stacks and not module.has_whole_stacks and not module.tracer.has_call_tree:
            result.remarks.append(SHORT_STACKS)
        return nodes

    def report_raw_keys(self, module: Module, result: FileResult) -> None:
        """Call this after the keys were read."""
        attrs = [name.removeprefix(ATTR_PREFIX) for name in self.grouping.names if name.startswith(ATTR_PREFIX)]
        report_raw_attrs(module, result, attrs)


class NodeCount(KeyedSelector):
    """Counts the nodes for each combination of the keys' values. Without keys, the only combination is `()`."""

    def __init__(self, selectors: Mapping[str, Any], grouping: Grouping = NO_KEYS, gathers_words: bool = False) -> None:
        super().__init__(selectors, grouping)
        self.gathers_words = gathers_words
        """Whether to gather, if nothing matches, what the hints will need. This saves a second reading."""
        if (
            not grouping.node_keys
            and "locations" not in self.needs
            and self.given.keys().isdisjoint(["match", "phase"])
        ):
            self.reads = Reads.OWN_FILE

    def run(self, module: Module, result: FileResult) -> Counter[tuple[KeyValue, ...]]:
        nodes = super().run(module, result)
        counts = _count(nodes, self.grouping)
        self.report_raw_keys(module, result)
        if self.gathers_words and not nodes:
            self.gathers_words = False  # Files are much alike, so one in each process is enough.
            kinds = self.given.keys() & WORDS_OF.keys()
            if all(operator_name(name) in known_operators() for name in self.choices("op")):
                kinds.discard("op")  # A name that MindSpore has needs no hint.
            result.words = {kind: WORDS_OF[kind](module) for kind in kinds}
        return counts


class ParameterCount(ParameterSelector):
    """Counts what `ParameterSelector` selects."""

    reads = Reads.OWN_FILE_AND_LINES

    def __init__(self, selectors: Mapping[str, Any], grouping: Grouping) -> None:
        super().__init__(selectors)
        self.grouping = grouping
        self.lists_every_graph |= "graph" in grouping.names
        for name, key in grouping.node_keys:
            if not key.is_for_parameters:
                raise IrqueryError(f"parameters have no {name}; count them by dtype, graph or a key of their file")

    def run(self, module: Module, result: FileResult) -> Any:
        return _count(super().run(module, result), self.grouping)


def _count(values: Sequence[Any], grouping: Grouping) -> Counter[tuple[KeyValue, ...]]:
    if not grouping.node_keys:
        return Counter([()] * len(values))
    return Counter(map(grouping.values_of, values))
