"""Sharded graphs: their layouts, ranks and peers, and the ids that link their nodes."""

import pytest

import irquery
from irquery.testing import assert_same_graph

from support import FIXTURES, LAYOUT, PIPELINE, SAME_A, SAME_B, failure, run

TEXT = (FIXTURES / SAME_A / "rank_0/21_validate_0175.ir").read_text()


def edited(old, new):
    assert old in TEXT
    return irquery.parse(TEXT.replace(old, new, 1))


def test_find_shows_layouts_ranks_and_peers():
    assert "[layout (dp+sp, None), (None, mp) on dp=2, sp=2, mp=2]" in run(f"find --op MatMul {LAYOUT}").out
    assert irquery.load(LAYOUT).find(op="MatMul")[0].in_layout[0]["tensor_map"] == ((2, 1), -1)
    assert "[ranks 0,4]" in run(f"find --op AllReduce {SAME_A}").out
    assert irquery.load(SAME_A, stage="step_parallel_end").find(op="AllReduce")[0].ranks == (0, 1, 2, 3)
    assert "[to rank 4]" in run(f"find --op Send --rank 0 {PIPELINE}").out
    # The primal attributes have a dest_rank too, but that is a pipeline stage.
    assert {node.peer for node in irquery.load(PIPELINE, rank=0).find(op=["Send", "Receive"])} == {4}


def test_two_compiles_of_one_program_are_equal():
    assert irquery.diff(SAME_A, SAME_B) == []


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        ("forward_comm_node_unique_id", '"35746"', '"1"'),  # A link is cut.
        ("related_comm_node_id", '"35716"', '"35748"'),  # A link is made.
        ("related_fusion_key", '"all_reduce_', '"reduce_scatter_'),
        ("group", '"2-1645', '"2-9645'),
    ],
)
def test_a_changed_link_or_group_is_a_difference(key, old, new):
    other = edited(f"{key}: {old}", f"{key}: {new}")
    assert {what for change in irquery.diff(SAME_B, other) for what, _, _ in change.aspects} == {f"attribute {key}"}
    assert irquery.diff(SAME_B, other, ignore_attr=key) == []
    assert "they differ" in failure(assert_same_graph, SAME_B, other, ignore_attr=["fusion"])


def test_the_primitives_attribute_wins_over_a_primal_one():
    # The file prints `dest_rank: I64(4)` for the primitive, and the pipeline stage 1 among the primal attributes.
    dump = irquery.load(PIPELINE, rank=0)
    assert {node.attrs["dest_rank"] for node in dump.find(op="Send")} == {4}
    assert list(dump.count_by("attr:dest_rank", op="Send")) == [4]


def test_the_strategy_that_the_compiler_chose_wins_over_the_one_asked_for():
    record = "%0(y) = MatMul(%para1_x) primitive_attrs: {in_strategy: ((8, 1))} {in_strategy: ((2, 4))}"
    assert irquery.parse(record).nodes[0].attrs["in_strategy"] == ((2, 4),)
