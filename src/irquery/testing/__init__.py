"""Assertions about dumps, for pytest or unittest.

Each takes a path or a `Dump`. None passes on nothing: a missing file, stage or kind of data, and
input that was read only in part, all fail the test.
"""

from irquery.testing.counts import assert_absent, assert_change, assert_count
from irquery.testing.graphs import assert_matches_saved, assert_same_graph
from irquery.testing.structure import assert_every, assert_order

__all__ = [
    "assert_absent",
    "assert_change",
    "assert_count",
    "assert_every",
    "assert_matches_saved",
    "assert_order",
    "assert_same_graph",
]
