"""Sharded graphs: what `find` shows, how they compare and are saved, and the assertions on them."""

import re

import pytest

import irquery
from irquery import pytest_plugin
from irquery.testing import (
    assert_absent,
    assert_count,
    assert_every,
    assert_inputs,
    assert_matches_saved,
    assert_order,
    assert_param,
    assert_same_graph,
    assert_stage,
)

from support import FIXTURES, chain, run, write

A, B, LAYOUT, PIPELINE = (f"cases/sharded/{name}" for name in ("same_a", "same_b", "layout", "pipeline"))
TEXT = (FIXTURES / A / "rank_0/21_validate_0175.ir").read_text()


def failure(assertion, *args, **kwargs):
    with pytest.raises(AssertionError) as caught:
        assertion(*args, **kwargs)
    return str(caught.value)


def edited(old, new):
    assert old in TEXT
    return irquery.parse(TEXT.replace(old, new, 1))


@pytest.fixture
def updating(monkeypatch):
    monkeypatch.setattr(pytest_plugin, "is_updating", True)


def test_find_shows_layouts_ranks_and_peers():
    assert "[layout (dp+sp, None), (None, mp) on dp=2, sp=2, mp=2]" in run(f"find --op MatMul {LAYOUT}").out
    assert irquery.load(LAYOUT).find(op="MatMul")[0].in_layout[0]["tensor_map"] == ((2, 1), -1)
    assert "[ranks 0,4]" in run(f"find --op AllReduce {A}").out
    assert irquery.load(A, stage="step_parallel_end").find(op="AllReduce")[0].ranks == (0, 1, 2, 3)
    assert "[to rank 4]" in run(f"find --op Send --rank 0 {PIPELINE}").out
    # The primal attributes have a dest_rank too, but that is a pipeline stage.
    assert {node.peer for node in irquery.load(PIPELINE, rank=0).find(op=["Send", "Receive"])} == {4}


def test_two_compiles_of_one_program_are_equal():
    assert irquery.diff(A, B) == []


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
    assert {what for change in irquery.diff(B, other) for what, _, _ in change.aspects} == {f"attribute {key}"}
    assert irquery.diff(B, other, ignore_attr=key) == []
    assert "they differ" in failure(assert_same_graph, B, other, ignore_attr=["fusion"])


def test_ignore_attr_on_the_command_line(tmp_path):
    write(tmp_path, {"a.ir": TEXT.replace("fusion: I64(1)", "fusion: I64(2)")})
    assert "equal" not in run(f"diff {A}", tmp_path / "a.ir").out
    assert run(f"diff --ignore-attr fusion {A}", tmp_path / "a.ir").out == "equal\n"
    with pytest.warns(irquery.IrqueryWarning, match="no node has the attribute 'fusoin'"):
        irquery.diff(A, B, ignore_attr="fusoin")


@pytest.mark.parametrize("pair", [(A, B), ("1.6.1/lenet_train", "1.6.1/lenet_train_again")])
def test_each_compile_saves_the_same_text(pair, tmp_path, updating):
    for name, dump in zip("ab", pair, strict=True):
        assert_matches_saved(dump, tmp_path / name)
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()


def test_updating_leaves_an_equal_file_alone(tmp_path, updating):
    saved = tmp_path / "saved.ir"
    old = "".join(irquery.load(A).iter_export("ir")).replace("CNode", "CNode_7")
    saved.write_text(old)
    assert_matches_saved(B, saved)
    assert saved.read_text() == old
    assert_matches_saved(LAYOUT, saved)
    assert "in_layout" in saved.read_text()
    write(tmp_path, {"d/rank_0/1_validate_0001.ir": chain("Abs"), "d/rank_1/1_validate_0001.ir": chain("Neg")})
    assert "on rank 1 they differ" in failure(assert_matches_saved, tmp_path / "d", saved, rank="each")


def test_each_rank_is_tested_by_itself(tmp_path):
    write(tmp_path, {"rank_0/1_validate_0001.ir": chain("Abs", "Abs"), "rank_1/1_validate_0001.ir": chain("Neg")})
    assert_count(tmp_path, 2, op="Abs")
    assert_absent(tmp_path, op="Abs", rank=1)
    assert_stage(tmp_path, "validate", 2)
    assert_stage(tmp_path, "validate", 1, rank="each")
    assert "on rank 1 found 0" in failure(assert_count, tmp_path, 2, op="Abs", rank="each")
    assert "on rank 1" in failure(assert_every, tmp_path, op="Abs", has={"dtype": "float32"}, rank="each")
    assert "no rank 7" in failure(assert_absent, tmp_path, op="Abs", rank=7)
    assert "no compile 3" in failure(assert_absent, tmp_path, op="Abs", compile=3)
    with pytest.warns(irquery.IrqueryWarning, match="lacks rank_1"):
        assert_absent(PIPELINE, op="Abs", rank="each")
    (tmp_path / "rank_2").mkdir()
    assert "rank_2" in failure(assert_absent, tmp_path, op="Cos", rank="each")


def test_stages():
    assert_count(A, 2, op="_MirrorOperator", stage="step_parallel_end")
    assert_stage(A, "step_parallel_end")
    assert_stage(A, "merge_comm", 0)
    assert "found 1" in failure(assert_stage, A, "validate", 2)
    assert "did you mean validate" in failure(assert_stage, A, "validat")
    assert "no stage 'opt_z'" in failure(assert_absent, A, op="Abs", stage="opt_z")


def test_a_compile_that_stopped_early_proves_nothing(tmp_path, updating):
    write(tmp_path, {"small/00_bootstrap_0000.ir": chain("Abs", "Neg")})
    dump = tmp_path / "small"
    for message in (
        failure(assert_stage, dump, "opt_a", 0),
        failure(assert_same_graph, dump, dump),
        failure(assert_matches_saved, dump, tmp_path / "saved.ir"),
        failure(assert_every, dump, op="Abs", has={"dtype": "float32"}),
        failure(assert_order, dump, "Abs", "Neg"),
        failure(assert_param, dump, "x"),
        failure(assert_inputs, dump, "Neg", ["Abs"]),
    ):
        assert re.search("could not tell\n.*validate", message)
    assert not (tmp_path / "saved.ir").exists()


def test_parameters():
    assert_param(A, "w1", shape=(32, 16), dtype="float32")  # (32, 64), split in 4 along its columns.
    assert_param(A, "momentum", shape=())
    assert "(32, 16)" in failure(assert_param, A, "w1", shape=(16, 32))  # That is the shape of w2.
    assert "it is" in failure(assert_param, A, "w1", shape=())
    assert "it is" in failure(assert_param, A, "w1", dtype="float16")
    assert "w1, w2" in failure(assert_param, A, "w")


def test_inputs():
    assert_inputs(A, "MatMul#1", ["Reshape#3", "_MirrorOperator#1", ...], stage="step_parallel_end")
    assert_inputs(A, "_MirrorOperator#1", ["w2"], stage="step_parallel_end")
    assert_inputs(A, "MatMul#0", ["StridedSlice", "w1", False, "_"])
    assert_inputs(A, "AssignAdd", ["global_step", [1]])
    for wrong in (["StridedSlice#1", ...], ["_", "w2", ...], ["_", "_"], ["_", "_", True, False], ["_"] * 5 + [...]):
        assert "it has [StridedSlice#0, w1, false, false]" in failure(assert_inputs, A, "MatMul#0", wrong)
    assert "no such node" in failure(assert_inputs, A, "MatMul#99", [...])


def test_an_order_can_repeat_an_operator():
    assert_order(A, "MatMul", "ReLU", "MatMul")
    assert "is at place" in failure(assert_order, A, "ReLU", "MatMul", "ReLU")
    assert "is at place" in failure(assert_order, A, "MatMul", "MatMul", "ReLU")


def test_an_empty_dump_gets_a_hint(tmp_path):
    assert re.search("PyNative.*cached compile", failure(assert_absent, tmp_path, op="Abs"))


def test_the_marker_sets_the_level(pytester, monkeypatch):
    monkeypatch.chdir(pytester.path)
    pytester.makepyfile(
        """
        import os, pytest

        @pytest.mark.ir_dump(level=3)
        def test_marked(ir_dump):
            assert os.environ["MS_DEV_SAVE_GRAPHS"] == "3"

        @pytest.mark.ir_dump(levle=1)
        def test_mistyped(ir_dump):
            pass
        """
    )
    pytester.runpytest_subprocess("--strict-markers").assert_outcomes(passed=1, errors=1)
