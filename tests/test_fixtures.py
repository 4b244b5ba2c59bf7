"""A saved stage answers as its dump does."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import irquery
from irquery.testing import assert_change, assert_count, assert_matches_saved, assert_order

from support import LENET, count, error_of, failure, ir, run, write

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")

STAGES = [
    ("2.10.0/amp", "validate"), ("2.10.0/amp", "insert_cast_cpu"), (LENET, "graph_build"), ("1.6.1/lenet_train", "execute"),
    ("2.10.0/parallel", "validate"), ("cases/recompile", "validate"), ("lines/lazy_cells/dump", "validate"),
    ("lines/micro_batches/dump", "graph_build"), ("lines/loops/dump", "graph_build"), ("lines/chains/dump", "validate"),
    ("lines/package_fused/dump", "graph_build"), ("llama_O1_level1/dump", "graph_build"), ("nan_wrong_line/dump", "validate"),
    ("known/cpu_pynative_flow/dump", "graph_build"), ("absent/cut_pattern/dump", "graph_build"),
    ("ascend/mem_llama_recompute/dump", "graph_build"),
]  # fmt: skip


def saved(dump, stage, tmp_path):
    assert run(f"export --format ir --stage {stage} {dump} -o", f"{tmp_path}/fixture/").status == 0
    return tmp_path / "fixture"


def comparable(value):
    """Leave out the places in the dump's files, and write home folders as a saved file does."""
    if isinstance(value, dict):
        places = ("file", "line") if "file" in value else ("order_file", "reason", "run")
        return {key: comparable(item) for key, item in value.items() if key not in places}
    if isinstance(value, list):
        return list(map(comparable, value))
    return value.replace("/home/user/", "~/") if isinstance(value, str) else value


def answer(question, stage, folder):
    result = run(f"{question} --json --stage {stage}", folder)
    return result.status, sorted(json.dumps(comparable(record), sort_keys=True) for record in result.records)


@pytest.mark.parametrize(("dump", "stage"), STAGES)
def test_a_fixture_answers_as_its_dump(dump, stage, tmp_path):
    fixture = saved(dump, stage, tmp_path)
    nodes = irquery.load(dump, stage=stage).find(nodes=True)
    lines = sorted({str(node.user_frame) for node in nodes if node.user_frame})
    layers = sorted({node.layer for node in nodes if node.layer})
    questions = ["find --nodes", "cost", "cost --by layer", "cost --by scope", "cost --peak", "count --backward"]
    questions += [f"count --nodes --by {key}" for key in ("line", "layer", "graph", "rank", "compile")]
    questions += [f"count --layer {layer} --expect 1" for layer in layers[::4]]
    for line in lines[:: len(lines) // 3 + 1]:
        questions += [f"locate {line}", f"count --at {line} --expect 2", f"count --near {line} --expect 0"]
    questions += [f"locate {node.full_name}" for node in nodes[:: len(nodes) // 2] if node.full_name]
    for question in questions:
        assert answer(question, stage, fixture) == answer(question, stage, dump), question
    assert not any("/home/" in file.read_text() for file in fixture.rglob("*.ir"))


def test_a_fixture_of_one_pass_is_small_and_has_the_stage_before(tmp_path):
    irquery.load("2.10.0/amp", stage=["validate", "insert_cast_cpu"]).export(tmp_path / "amp", "ir")
    assert sum(file.stat().st_size for file in tmp_path.rglob("*.ir")) < 600_000
    assert_change(tmp_path / "amp", "insert_cast_cpu", before=13, after=32, op="Cast")


def test_a_stage_with_ambiguous_wiring_is_kept_as_printed(tmp_path):
    fixture = saved("2.10.0/amp", "type_inference", tmp_path)
    assert count("--op Cast --stage type_inference", fixture) == 11
    assert not any("/home/" in file.read_text() for file in fixture.rglob("*.ir"))
    assert saved("2.10.0/amp", "type_inference", tmp_path) == fixture


def test_a_single_saved_file_has_the_true_line(tmp_path):
    """The program has one Log on line 10 and one on line 11. MindSpore prints line 10 for both."""
    irquery.load("nan_wrong_line/dump").export(tmp_path / "saved.ir")
    assert_count(tmp_path / "saved.ir", 1, op="Log", at="prog.py:11")
    assert_count(tmp_path / "saved.ir", 1, op="Log", at="/home/user/project/prog.py:10")
    assert_count(irquery.parse((tmp_path / "saved.ir").read_text()), 1, op="Log", at="prog.py:11")


def test_a_saved_file_keeps_its_doubt(tmp_path):
    lone = shutil.copy(next(Path("nan_wrong_line/dump").glob("*validate*")), tmp_path)
    irquery.load(lone).export(tmp_path / "saved.ir")
    assert "cannot prove" in error_of("count --op Log --at prog.py:11 --expect 0", tmp_path / "saved.ir")


def test_a_saved_file_keeps_the_launch_order(tmp_path):
    dump = irquery.load("absent/order/dump", stage="graph_build")
    dump.export(tmp_path / "saved.ir")
    for source in (dump, tmp_path / "saved.ir"):
        assert_order(source, "Sin", "Tanh")
        assert "is launched at" in failure(assert_order, source, "Tanh", "Sin")


@pytest.mark.parametrize(
    "damage", [('"stacks": [', '"stacks": [[9999], '), ('# Saved: {"', "# Saved: {"), ('"here"', "1, 2")]
)
def test_damaged_saved_lines_are_an_error(damage, tmp_path):
    text = run("export --format ir nan_wrong_line/dump").out
    assert damage[0] in text
    assert "export the graph again" in error_of("find --nodes --json -", stdin=text.replace(*damage))


@pytest.mark.parametrize("home", ["/home/ana", "/Users/ana", "/root", "C:\\Users\\Ana Lopez"])
def test_no_home_folder_is_saved_and_none_is_a_difference(home, tmp_path):
    def text(folder):
        return ir(
            f'%0(a) = Custom(%para1_x) primitive_attrs: {{path: "{folder}/op.so"}}\n# In file {folder}/net.py:3/f(x)/',
            "Return(%0)",
        )

    out = run("export --format ir -", stdin=text(home)).out
    assert "ana" not in out.lower() and "root" not in out
    assert irquery.diff(irquery.parse(out), irquery.parse(text("/home/ben"))) == []


def test_a_fixture_is_never_written_into_a_dump(tmp_path):
    dump = shutil.copytree(LENET, tmp_path / "dump")
    before = sorted(dump.rglob("*"))
    for source, target in ((LENET, dump), (dump, dump), (dump, dump / "inner")):
        assert "never writes into a dump" in error_of("export --format ir", source, "-o", f"{target}/")
    assert sorted(dump.rglob("*")) == before


def test_an_export_of_another_run_is_neither_mixed_in_nor_removed(tmp_path):
    fixture = saved(LENET, "validate", tmp_path)
    assert "holds another export" in error_of("export --format ir 2.10.0/amp -o", fixture)
    assert os.listdir(fixture) == ["31_validate_0032.ir"]


@pytest.mark.parametrize(
    ("dump", "stage"), [("absent/cut_pattern/dump", "graph_build"), ("2.10.0/parallel", "validate")]
)
def test_a_stage_of_several_graphs_or_ranks_can_be_saved(dump, stage, tmp_path, monkeypatch):
    target = tmp_path / "step.ir"
    for source in (LENET, dump):  # At first the stage has one graph.
        monkeypatch.setattr("irquery.pytest_plugin.is_updating", True)
        assert_matches_saved(source, target, stage=stage)
    monkeypatch.setattr("irquery.pytest_plugin.is_updating", False)
    assert_matches_saved(dump, target, stage=stage)
    last = sorted(target.rglob("*.ir"))[-1]
    last.write_text(re.sub(r"= \w+\(", "= Other(", last.read_text(), count=1))
    assert "they differ" in failure(assert_matches_saved, dump, target, stage=stage)


# ---- Pruned folders


def pruned(tmp_path, *globs):
    for file in (file for glob in globs for file in Path("passes/level3/dump").glob(glob)):
        shutil.copy(file, tmp_path)
    return tmp_path


def test_a_missing_pass_is_not_blamed_on_the_next_file(tmp_path):
    """CSE leaves one of two Exps. Its file is gone."""
    folder = pruned(tmp_path, "*_a_1_0020.ir", "*validate*")
    assert "show a gap" in failure(assert_change, folder, "validate", before=2, after=1, op="Exp")
    assert "show a gap" in error_of("diff --to validate", folder)
    result = run("trace --op Exp", folder)
    assert re.search(r"-1  validate, or \d+ missing files before it", result.out)
    assert run("trace --op Exp --strict", folder).status == 2


def test_a_whole_dump_has_no_gap_without_its_dot_files():
    assert {step.missing_before for step in irquery.load("passes/level3/dump").trace(op="Exp")} == {0}


def test_one_missing_file_is_a_gap(tmp_path):
    folder = pruned(tmp_path, "*jit_opt_a_r1_j0_2[35]_*")
    assert "a gap of 1 file" in failure(assert_change, folder, "cse", before=2, after=1, op="Exp")


def test_the_passes_of_a_step_are_no_gap_before_it(tmp_path):
    assert_change(pruned(tmp_path, "09_*", "10_jit_opt_a_*"), "jit_opt_a", before=1, after=0, callee="helper")


def test_the_twins_of_an_old_release_are_no_gap(tmp_path):
    names = ["opt_pass_0_a_0010.ir", "opt_pass_0_a_0011.dat", "opt_pass_1_b_0013.ir", "opt_pass_3_d_0019.ir"]
    text = ir("%0(a) = Neg(%para1_x)", "Return(%0)")
    steps = irquery.load(write(tmp_path, dict.fromkeys(names, text))).trace(op="Neg")
    assert [step.missing_before for step in steps] == [0, 0, 1]


def test_the_files_of_other_graphs_are_no_gap_in_a_fixture(tmp_path):
    names = ["hwopt_a_graph_0_0010.ir", "hwopt_a_graph_1_0011.ir", "hwopt_b_graph_0_0012.ir"]
    dump = write(tmp_path / "dump", dict.fromkeys(names, ir("%0(a) = Neg(%para1_x)", "Return(%0)")))
    assert_change(saved(dump, "hwopt_b", tmp_path), "hwopt_b", before=1, after=1, op="Neg")
