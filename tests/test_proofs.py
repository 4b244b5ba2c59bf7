"""A verdict needs proof, and a gap blocks it."""

import re
import shutil

import pytest

import irquery
from irquery.gaps import Gap
from irquery.queries.count import Bounds
from irquery.testing import assert_absent, assert_every, assert_order
from irquery.testing.failure_report import FailureReport

from support import FIXTURES, VALIDATE, error_of, failure, run, write

OLD = "1.6.1/lenet_train"
AT = "count --at lenet.py:25-29"


@pytest.mark.parametrize(("bound", "status"), [("--max 50", 2), ("--expect {}", 2), ("--min 1", 0), ("--max 0", 1)])
def test_a_floor_proves_no_upper_bound(bound, status):
    floor = int(run(AT, OLD).out)
    assert 0 < floor < int(run(AT, "--stage", "execute", OLD).out) == 19
    assert run(f"{AT} {bound.format(floor)}", OLD).status == status


@pytest.mark.parametrize("name", ["before_execute.ir", "15_execute_0001.ir", "graph_build_0_0001.ir"])
def test_a_files_name_changes_no_verdict(name, tmp_path):
    shutil.copy(next((FIXTURES / OLD).glob("*validate*.ir")), tmp_path / name)
    assert run(f"{AT} --max 50", tmp_path / name).status == 2


def test_a_count_is_exact_if_no_other_node_could_match():
    assert run("count --at test_debug_info.py:46 --expect 2 1.6.1/seed_ms_function").status == 0


@pytest.mark.parametrize("width", [80, 150, 200])
@pytest.mark.parametrize("selector", ["--attr group", "--match '_ {group: _}'"])
def test_cut_attributes_prove_no_absence(selector, width, tmp_path):
    lines = (FIXTURES / VALIDATE).read_text().splitlines()
    write(tmp_path, {"a.ir": "".join(line[:width] + "\n" for line in lines)})
    assert run(f"count {selector} --expect 0", tmp_path / "a.ir").status == 2


DAMAGE = {
    "cut": lambda text: text[:30_000],
    "empty": lambda text: "",
    "no graph": lambda text: "\0" * 100,
    "a lost node": lambda text: re.sub(r"\n  %\d+\(.*Log\(.*", "", text, count=1),
    "a broken frame": lambda text: text.replace("prog.py:11,", "prog.py;11,"),
    "another program": lambda text: text.replace("ops.log(", "ops.exp("),
}


@pytest.fixture(params=DAMAGE)
def without_true_lines(request, tmp_path):
    """The program has a Log on line 11, and validate prints line 10 for it."""
    dump = shutil.copytree("nan_wrong_line/dump", tmp_path / "dump")
    early = next(dump.glob("*type_inference*"))
    early.write_text(DAMAGE[request.param](early.read_text()))
    return dump


@pytest.mark.parametrize("stage", ["validate", "graph_build"])
@pytest.mark.parametrize(
    "check",
    [
        "--op Log --at prog.py:11 --expect 0",
        "--op Log --at prog.py:10 --min 1",
        "--op Erf --at prog.py:11 --expect 0",
        "--op Log --by line --expect 2",
        "--op Log --by layer --expect 2",
        "--params --at prog.py:11 --max 9",
    ],
)
def test_no_check_on_lines_passes_if_the_file_that_gives_them_is_of_no_use(without_true_lines, stage, check):
    result = run(f"count {check} --stage {stage}", without_true_lines)
    assert result.status != 0 and "type_inference" in result.err


def test_no_assertion_on_lines_passes_then(without_true_lines):
    dump = without_true_lines
    assert "type_inference" in failure(assert_absent, dump, op="Log", at="prog.py:11")
    assert "type_inference" in failure(assert_every, dump, op="Log", has={"at": "prog.py"})
    assert "type_inference" in failure(assert_order, dump, {"op": "Log", "at": "prog.py"}, "Return")


def test_an_answer_that_does_not_rest_on_lines_stands(without_true_lines):
    assert run("count --op Log --expect 2", without_true_lines).status == 0
    listed = run("find --op Log", without_true_lines)
    assert listed.status == 0
    assert re.search("warning: .*type_inference", listed.err)


def test_a_count_by_a_cut_file_is_incomplete(tmp_path):
    dump = shutil.copytree("nan_wrong_line/dump", tmp_path / "dump")
    early = next(dump.glob("*type_inference*"))
    early.write_text(DAMAGE["cut"](early.read_text()))
    with pytest.raises(irquery.IncompleteError) as caught:
        irquery.load(dump, on_note=lambda note: None).count(op="Log", at="prog.py:10")
    assert (caught.value.file, caught.value.partial) == (str(early), 2)


def test_no_check_on_lines_passes_if_the_bodies_of_fused_kernels_are_cut(tmp_path):
    dump = shutil.copytree("known/ascend_O1/dump", tmp_path / "dump")
    check = "count --at prog.py --stage graph_build --min 1"
    assert "add_attr" not in run(check, dump).err
    bodies = next(dump.rglob("*add_attr*"))
    bodies.write_bytes(bodies.read_bytes()[:30_000])
    assert "add_attr" in error_of(check, dump)


@pytest.mark.parametrize(
    "command",
    ["cost --by compile ascend/flow/dump", f"{AT} {OLD}", "count --op Cast --dtype float16 --stage all 2.10.0/amp"],
)
def test_strict_fails_if_something_is_left_out(command):
    assert run(command).status == 0
    assert "--strict allows none" in error_of(f"{command} --strict")


def test_the_ranks_do_not_agree_if_a_folder_was_left_out(tmp_path):
    dump = shutil.copytree("ascend/comm_ok/dump", tmp_path / "dump")
    assert run("check --collectives", tmp_path).status == 0
    shutil.copytree(dump, tmp_path / "dump (1)")
    assert "dump (1)" in error_of("check --collectives", tmp_path)


def test_equal_samples_do_not_prove_equal_runs():
    assert "only a sample" in error_of("tensors cases/sample_mode --against cases/sample_mode")


def test_a_new_kind_of_gap_blocks_a_verdict():
    class NewGap(Gap):
        pass

    with pytest.raises(irquery.IrqueryError, match="the reason"):
        Bounds(at_least=1).are_met(5, [NewGap("the reason")])
    with pytest.raises(AssertionError, match="the reason"), FailureReport("anything") as report:
        report.remarks.append(NewGap("the reason"))
