"""A bound passes only if the count proves it."""

import shutil

import pytest

from support import FIXTURES, VALIDATE, run, write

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


def test_no_check_on_lines_passes_if_the_file_that_gives_them_is_cut(tmp_path):
    """The program has a Log on line 11, and validate prints line 10 for it."""
    dump = shutil.copytree("nan_wrong_line/dump", tmp_path / "dump")
    early = next(dump.glob("*type_inference*"))
    early.write_bytes(early.read_bytes()[:30_000])
    assert run("count --op Log --at prog.py:11 --expect 0", dump).status == 2


def test_strict_fails_if_flops_are_left_out():
    assert run("cost --by compile ascend/flow/dump").status == 0
    assert run("cost --strict --by compile ascend/flow/dump").status == 2
