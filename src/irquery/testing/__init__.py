"""Assertions about dumps, for pytest or unittest.

Each takes a path or a `Dump`. Every assertion fails if its input is missing: a file, a stage or a kind
of data. It also fails if the input could be read only in part.
"""

from irquery.testing.collectives import assert_collectives_agree
from irquery.testing.counts import assert_absent, assert_change, assert_count, assert_stage
from irquery.testing.graphs import assert_graph, assert_matches_saved, assert_same_graph
from irquery.testing.nodes import assert_every, assert_inputs, assert_order, assert_param

__all__ = [
    "assert_absent",
    "assert_change",
    "assert_collectives_agree",
    "assert_count",
    "assert_every",
    "assert_graph",
    "assert_inputs",
    "assert_matches_saved",
    "assert_order",
    "assert_param",
    "assert_same_graph",
    "assert_stage",
]
