"""`irquery.testing` and the pytest plugin."""

import re
import subprocess
import sys

import pytest

import irquery
from irquery import pytest_plugin
from irquery.testing import (
    assert_absent,
    assert_change,
    assert_count,
    assert_every,
    assert_inputs,
    assert_matches_saved,
    assert_order,
    assert_param,
    assert_same_graph,
    assert_stage,
)

from support import FIXTURES, LAYOUT, LENET, SAME_A, SAME_B, VALIDATE, T, chain, failure, ir, write


def test_what_is_true_passes():
    assert_count(LENET, 2, op="Conv2D")
    assert_count(LENET, at_least=9, at_most=9, op="MatMul")
    assert_count(LENET, 9, text="= PrimFunc_MatMul(")
    assert_absent(irquery.load(LENET, stage="graph_build"), op="Cast")
    assert_every(LENET, op="Conv2D", has={"dtype": "float32", "attr": "kernel_size=(5, 5)"})
    assert_every(LENET, op="BiasAdd", has="_(MatMul, ...)")
    assert_order(LENET, "Conv2D", {"op": "BiasAdd"}, "Conv2DBackpropInput")
    assert_change("2.10.0/amp", "insert_cast_cpu", before=13, after=32, op="Cast")
    assert_same_graph(LENET, "2.10.0/lenet_train_again")


def test_a_failure_shows_the_wish_the_nodes_and_the_files():
    message = failure(assert_count, LENET, 1, op="Conv2D")
    assert message.startswith("wanted exactly 1 of op='Conv2D', but found 2\n")
    assert message.count("= Conv2D(") == 2
    assert f"read: {VALIDATE}" in message


@pytest.mark.parametrize(
    ("selectors", "reason"),
    [
        ({"op": "Conv2D", "attr": "out_channel=7"}, "its out_channel is 6"),
        ({"op": "Conv2D", "dtype": "float16"}, "its type is Float32(32, 6, 28, 28)"),
        ({"match": "BiasAdd(Conv2D, ...)"}, "is MatMul"),
        ({"op": "Conv2d"}, "did you mean Conv2D"),
    ],
)
def test_a_failure_says_why_the_nearest_miss_fell_short(selectors, reason):
    assert reason in failure(assert_count, LENET, 1, **selectors)


@pytest.mark.parametrize(
    ("assertion", "arguments", "message"),
    [
        (assert_absent, {"dump": "nowhere", "op": "Add"}, "No such file"),
        (assert_absent, {"dump": "2.10.0/*.none", "text": "Add"}, "no file matches"),
        (assert_absent, {"dump": "1.0.0/lenet_train", "at": "lenet.py:25"}, "has no locations"),
        (assert_absent, {"dump": "1.6.1/lenet_train", "at": "lenet.py:25"}, "cannot prove"),
        (assert_change, {"dump": LENET, "stage": "nope", "before": 0, "after": 0, "op": "Add"}, "no stage 'nope'"),
        (
            assert_change,
            {"dump": LENET, "stage": "validate", "before": 0, "after": 0, "op": "X"},
            "nothing comes before",
        ),
        (assert_every, {"dump": LENET, "op": "Nothing", "has": {"dtype": "float32"}}, "there is no such node"),
        (assert_every, {"dump": "1.0.0/lenet_train", "op": "Conv2D", "has": {"at": "a.py:1"}}, "has no locations"),
        (assert_order, {"dump": LENET, "first": "Nothing", "then": "Conv2D"}, "has no match='Nothing'"),
        (assert_matches_saved, {"dump": LENET, "saved": "none.ir"}, "--irquery-update writes it"),
    ],
)
def test_none_passes_on_nothing(assertion, arguments, message):
    assert message in failure(assertion, **arguments)


def test_none_passes_on_a_part(tmp_path):
    data = (FIXTURES / VALIDATE).read_bytes()
    write(tmp_path, {"31_validate_0032.ir": data[: len(data) // 2]})
    for question in ({"op": "Cast"}, {"text": "Cast"}):
        assert "cut off" in failure(assert_absent, tmp_path, **question)
    assert "cut off" in failure(assert_every, tmp_path, op="Conv2D", has={"dtype": "float32"})
    assert "cut off" in failure(assert_order, tmp_path, "Conv2D", "BiasAdd")
    assert "cut off" in failure(assert_same_graph, tmp_path, tmp_path)


def test_an_assertion_that_cannot_fail_is_refused():
    with pytest.raises(TypeError):
        assert_count(LENET, at_least=0, op="Add")


def test_what_is_false_fails():
    assert "6 of 13 do not" in failure(assert_every, "2.10.0/amp", op="Cast", has={"dtype": "float16"})
    assert "MatMul needs the result of Conv2D" in failure(assert_order, LENET, "MatMul", "Conv2D")
    assert "found 13 before it" in failure(
        assert_change, "2.10.0/amp", "insert_cast_cpu", before=0, after=32, op="Cast"
    )
    assert "found 32 after it" in failure(assert_change, "2.10.0/amp", "insert_cast_cpu", before=13, after=0, op="Cast")
    assert "ReLU -> Tanh" in failure(assert_same_graph, LENET, "2.10.0/lenet_train_b")


def test_a_back_end_stage_goes_by_its_execution_order(tmp_path):
    records = [
        f"%{n}(a) = {op}(%para1_x)\n# Fullname with scope: (Default/{op}-op0)" for n, op in enumerate(["Neg", "Abs"])
    ]
    files = {
        "rank_0/graphs/ms_output_trace_code_graph_0.ir": ir(*records, "Return(%1)", name="kernel_graph0"),
        "rank_0/execution_order/ms_execution_order_graph_0.csv": "Order\nDefault/Abs-op0\nDefault/Neg-op0\n",
    }
    dump = irquery.load(write(tmp_path, files), stage="trace_code_graph")
    assert_order(dump, "Abs", "Neg")
    assert "Abs is launched at place 0" in failure(assert_order, dump, "Neg", "Abs")


def test_the_flag_rewrites_saved_graphs(pytester, monkeypatch):
    monkeypatch.chdir(pytester.path)
    pytester.makepyfile(
        "from irquery.testing import assert_matches_saved\ndef test(): assert_matches_saved('a.ir', 'saved/a.ir')"
    )
    write(pytester.path, {"a.ir": chain("ReLU")})
    pytester.runpytest_subprocess("--irquery-update").assert_outcomes(passed=1)
    assert_matches_saved("a.ir", "saved/a.ir")
    write(pytester.path, {"a.ir": chain("Tanh")})
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*operator: ReLU -> Tanh*"])


def test_ir_dump_is_fresh_and_restores_the_environment(pytester, monkeypatch):
    monkeypatch.chdir(pytester.path)
    monkeypatch.delenv("MS_DEV_SAVE_GRAPHS", raising=False)
    pytester.makepyfile(
        """
        import os, pytest

        @pytest.mark.parametrize("again", [0, 1])
        def test_on(ir_dump, again):
            assert (os.environ["MS_DEV_SAVE_GRAPHS_PATH"], list(ir_dump.iterdir())) == (str(ir_dump), [])
            (ir_dump / "a.ir").touch()

        def test_off():
            assert "MS_DEV_SAVE_GRAPHS" not in os.environ
        """
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=3)


def test_the_plugin_imports_nothing_else():
    code = "import sys, irquery.pytest_plugin; print(sorted(m for m in sys.modules if m.startswith(('irq', 'lark', 'click'))))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['irquery', 'irquery.pytest_plugin']\n"


@pytest.fixture
def updating(monkeypatch):
    monkeypatch.setattr(pytest_plugin, "is_updating", True)


@pytest.mark.parametrize("pair", [(SAME_A, SAME_B), ("1.6.1/lenet_train", "1.6.1/lenet_train_again")])
def test_each_compile_saves_the_same_text(pair, tmp_path, updating):
    for name, dump in zip("ab", pair, strict=True):
        assert_matches_saved(dump, tmp_path / name)
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()


def test_updating_leaves_an_equal_file_alone(tmp_path, updating):
    saved = tmp_path / "saved.ir"
    old = "".join(irquery.load(SAME_A).iter_export("ir")).replace("CNode", "CNode_7")
    saved.write_text(old)
    assert_matches_saved(SAME_B, saved)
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
    (tmp_path / "rank_2").mkdir()
    assert "rank_2" in failure(assert_absent, tmp_path, op="Cos", rank="each")


def test_stages():
    assert_count(SAME_A, 2, op="_MirrorOperator", stage="step_parallel_end")
    assert_stage(SAME_A, "step_parallel_end")
    assert_stage(SAME_A, "merge_comm", 0)
    assert "found 1" in failure(assert_stage, SAME_A, "validate", 2)
    assert "did you mean validate" in failure(assert_stage, SAME_A, "validat")
    assert "no stage 'opt_z'" in failure(assert_absent, SAME_A, op="Abs", stage="opt_z")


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
        assert re.search("(?s)could not tell\n.*validate", message)
    assert not (tmp_path / "saved.ir").exists()


def test_parameters():
    assert_param(SAME_A, "w1", shape=(32, 16), dtype="float32")  # (32, 64), split in 4 along its columns.
    assert_param(SAME_A, "momentum", shape=())
    assert "(32, 16)" in failure(assert_param, SAME_A, "w1", shape=(16, 32))  # That is the shape of w2.
    assert "it is" in failure(assert_param, SAME_A, "w1", shape=())
    assert "it is" in failure(assert_param, SAME_A, "w1", dtype="float16")
    assert "w1, w2" in failure(assert_param, SAME_A, "w")


def test_inputs():
    assert_inputs(SAME_A, "MatMul#1", ["Reshape#3", "_MirrorOperator#1", ...], stage="step_parallel_end")
    assert_inputs(SAME_A, "_MirrorOperator#1", ["w2"], stage="step_parallel_end")
    assert_inputs(SAME_A, "MatMul#0", ["StridedSlice", "w1", False, "_"])
    assert_inputs(SAME_A, "AssignAdd", ["global_step", [1]])
    for wrong in (["StridedSlice#1", ...], ["_", "w2", ...], ["_", "_"], ["_", "_", True, False], ["_"] * 5 + [...]):
        assert "it has [StridedSlice#0, w1, false, false]" in failure(assert_inputs, SAME_A, "MatMul#0", wrong)
    assert "no such node" in failure(assert_inputs, SAME_A, "MatMul#99", [...])


def test_an_order_can_repeat_an_operator():
    assert_order(SAME_A, "MatMul", "ReLU", "MatMul")
    assert "needs the result of" in failure(assert_order, SAME_A, "ReLU", "MatMul", "ReLU")
    assert "needs the result of" in failure(assert_order, SAME_A, "MatMul", "MatMul", "ReLU")


def test_an_empty_dump_gets_a_hint(tmp_path):
    assert re.search("(?s)PyNative.*cached compile", failure(assert_absent, tmp_path, op="Abs"))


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


def test_a_load_of_itself_ends(tmp_path):
    text = ir(f"%0(a) = Load(%0, U)\n: ({T}, <UMonad, NoShape>) -> ({T})", "%1(b) = Neg(%0)", "Return(%1)")
    assert "it has [Load#0]" in failure(assert_inputs, write(tmp_path, {"1_validate_0001.ir": text}), "Neg", ["x"])


def test_ir_dump_reaches_children_once_mindspore_is_imported(pytester):
    pytester.makepyfile(
        mindspore="""
        context = {"save_graphs": 0, "save_graphs_path": "."}
        get_context, set_context = context.get, context.update
        """,
        test_it="""
        import ctypes, os, subprocess, mindspore

        ECHO = 'test "$MS_DEV_SAVE_GRAPHS $MS_DEV_SAVE_GRAPHS_PATH" = "{}"'

        def test_on(ir_dump):
            command = ECHO.format(f"2 {ir_dump / 'child'}")
            assert os.system(command) == 0
            assert subprocess.call(command, shell=True) == 0
            assert subprocess.call(command, shell=True, env={**os.environ}) == 0
            assert ctypes.CDLL(None).getenv(b"MS_DEV_SAVE_GRAPHS") == 0  # MindSpore would keep it for good.

        def test_off():
            assert os.system(ECHO.format(" ")) == 0
        """,
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=2)
