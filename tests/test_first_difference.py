"""`tensors A --against B`. The drift dumps are one network: run twice, with another epsilon, and in float16."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import irquery
from irquery.queries.tensors.names import find_tensor_name

from support import error_of, run

DRIFT = "tensors/drift"
BASE = f"{DRIFT}/base"


@pytest.fixture
def copy(tmp_path):
    """A copy of the second run of the same program, for a test to change."""
    return shutil.copytree(Path(DRIFT) / "again", tmp_path / "again")


def change(folder, pattern, edit):
    files = list(folder.rglob(pattern))
    assert files
    for file in files:
        np.save(file, edit(np.load(file)))


def against(other, *options, path=BASE):
    result = run(f"tensors --json {path} --against", other, *options)
    assert result.status == 1, result
    return json.loads(result.out), result.err


def test_the_same_program_is_equal():
    result = run(f"tensors {BASE} --against {DRIFT}/again")
    outputs = [file for file in (Path(BASE)).rglob("*.output.*") if not file.name.startswith("Parameter")]
    assert result.status == 0
    assert f"{len(outputs)} pairs of outputs compared, 0 with no partner" in result.err
    assert "warning" not in result.err


def test_an_edited_constant_is_said_first_and_its_node_is_named():
    result = run(f"tensors {BASE} --against {DRIFT}/edited")
    assert result.status == 1
    assert "the graphs differ: Add at drift.py:25 has the constant" in result.err
    assert result.out.startswith("First difference: Add at /home/user/project/drift.py:25")
    found = irquery.first_difference(BASE, f"{DRIFT}/edited", on_note=lambda note: None)
    assert found.max_error == pytest.approx(0.5 - 1e-4, abs=1e-5)
    assert found.inputs_agree


@pytest.mark.parametrize("runs", [("base", "half"), ("half", "base")])
def test_float16_loses_the_digits_at_the_subtraction(runs):
    found = irquery.first_difference(*(f"{DRIFT}/{name}" for name in runs))
    assert (found.node.op, found.node.user_frame.line, found.unpaired) == ("Sub", 23, (0, 0))
    assert found.max_error == pytest.approx(np.abs(np.load(found.tensor.file) - np.load(found.other.file)).max())
    assert [each.agrees for each in found.inputs] == [True, True]


def test_the_tolerance_can_be_chosen():
    assert run(f"tensors {BASE} --against {DRIFT}/edited --atol 1").status == 0
    assert "need --against" in error_of(f"tensors {BASE} --rtol 1")
    assert "not negative" in error_of(f"tensors {BASE} --against {BASE} --rtol nan")


def test_nan_against_a_number_differs(copy):
    change(copy, "Sqrt.*.output.*", lambda array: array * np.float32("nan"))
    record, _ = against(copy, "--atol", 1e9)
    assert (record["node"]["op"], record["other"]["node"]["op"], record["max_error"]) == ("Sqrt", "Sqrt", "inf")
    assert run("tensors", copy, "--against", copy).status == 0


def test_a_cast_that_only_one_run_has_can_be_the_cause(tmp_path):
    half = shutil.copytree(Path(DRIFT) / "half", tmp_path / "half")
    change(half, "Cast.Default_Cast-op2.*.output.*", lambda array: array * np.float16("inf"))
    assert run(f"tensors {BASE} --against", half).out.startswith("First difference: Cast")


def test_an_edited_operator_still_pairs(copy):
    for file in [*copy.rglob("*.ir"), *copy.rglob("*.csv")]:
        file.write_text(file.read_text(encoding="utf-8").replace("Tanh", "Sin"), encoding="utf-8")
    for file in list(copy.rglob("Tanh.*")):
        file.rename(file.with_name(file.name.replace("Tanh", "Sin")))
    change(copy, "Sin.*.output.*", np.sin)
    record, err = against(copy)
    assert (record["node"]["op"], record["other"]["node"]["op"], record["unpaired"]) == ("Tanh", "Sin", [0, 0])
    assert "is Sin in the other run" in err


def test_another_input_is_said_and_no_node_is_blamed(copy):
    for pattern in ("Parameter.x.*", "MatMul.*-op0.*.input.0.*", "MatMul.*-op0.*.output.*"):
        change(copy, pattern, lambda array: array * 2)
    record, err = against(copy)
    assert "start from different values: input x" in err
    assert (record["node"]["op"], record["inputs_agree"]) == ("MatMul", False)


def test_slow_growth_is_said(copy):
    change(copy, "Sqrt.*.input.*", lambda array: array * np.float32(1.015))
    change(copy, "Sqrt.*.output.*", lambda array: array * np.float32(1.03))
    record, err = against(copy, "--rtol", 0.01)
    assert record["node"]["op"] == "Sqrt"
    assert "may have grown" in err


def test_the_graph_decides_the_shape_where_a_file_has_another(copy):
    """MindSpore writes the result of a Reshape with the shape of its input."""
    change(copy, "Tanh.*.output.*", lambda array: array.reshape(2, 16))
    assert run(f"tensors {BASE} --against", copy).status == 0


def test_a_difference_on_one_rank_is_found(tmp_path):
    for name, second in (("a", "base"), ("b", "edited")):
        shutil.copytree(Path(BASE) / "data/rank_0", tmp_path / name / "rank_0")
        shutil.copytree(Path(DRIFT) / second / "data/rank_0", tmp_path / name / "rank_1")
    record, _ = against(tmp_path / "b", path=(tmp_path / "a").as_posix())
    assert (record["rank"], record["other"]["rank"], record["node"]["op"]) == (1, 1, "Add")


def test_a_missing_output_is_counted(copy):
    next(copy.rglob("Tanh.*.output.*")).unlink()
    with pytest.raises(irquery.IncompleteError, match=r"cannot prove .* 1 with no partner"):
        irquery.first_difference(BASE, copy, on_note=lambda note: None)


def test_an_unreadable_file_is_never_equal(copy):
    file = next(copy.rglob("Tanh.*.output.*"))
    file.write_bytes(file.read_bytes()[:-4])
    result = run(f"tensors {BASE} --against", copy)
    assert result.status == 2
    assert "equal" not in result.err.replace(str(copy), "")


def test_runs_with_no_common_iteration_are_not_equal(copy):
    (copy / "data/rank_0/Net/0/0").rename(copy / "data/rank_0/Net/0/7")
    assert "nothing was compared" in error_of(f"tensors {BASE} --against", copy)


def as_statistics(name, folder):
    folder = shutil.copytree(Path(DRIFT) / name, folder / name)
    rows = ["Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,Max Value,Min Value"]
    for file in sorted(folder.rglob("*.npy")):
        array = np.load(file)
        cells = [
            *file.name.split(".")[:7],
            array.nbytes,
            array.dtype,
            f'"{array.shape}"',
            array.max() + 0,
            array.min() + 0,
        ]
        rows.append(",".join(map(str, cells)))
        file.unlink()
    (folder / "data/rank_0/Net/0/0/statistic.csv").write_text("\n".join(rows), encoding="utf-8")
    return folder


def test_statistics_alone_are_compared(tmp_path):
    base, again, edited = (as_statistics(name, tmp_path) for name in ("base", "again", "edited"))
    assert run("tensors", base, "--against", again).status == 0
    record, err = against(edited, path=base.as_posix())
    assert (record["node"]["op"], record["node"]["user_frame"]["line"]) == ("Add", 25)
    assert "only the statistics" in err


def test_the_worst_errors_tell_the_node_that_made_them():
    result = run(f"tensors --json {BASE} --against {DRIFT}/half --worst 3")
    first, second, _ = result.records
    ours, theirs = np.load(first["file"]), np.load(first["other"]["file"])
    assert (result.status, first["op"], first["node"]["user_frame"]["line"]) == (1, "Sub", 23)
    assert first["relative_error"] == pytest.approx(np.linalg.norm(ours - theirs) / np.linalg.norm(ours))
    assert max(each["relative_error"] for each in first["inputs"]) < 0.001 < second["inputs"][0]["relative_error"]
    assert "drift.py:23" in run(f"tensors {BASE} --against {DRIFT}/half --worst 3").out.splitlines()[1]


def test_the_worst_errors_include_those_within_the_tolerance(copy):
    change(copy, "Sqrt.*.output.*", lambda array: array * np.float32(1.00001))
    change(copy, "Tanh.*.output.*", lambda array: array * np.float32(1.00005))
    found = irquery.worst_differences(BASE, copy, 5)
    assert [(each.node.op, each.agrees) for each in found] == [("Tanh", True), ("Sqrt", True)]
    assert found[0].relative_error == pytest.approx(5e-5, rel=0.01)
    assert run(f"tensors {BASE} --worst 1 --against", copy).status == 0
    assert "need --against" in error_of(f"tensors {BASE} --worst 1")
    with pytest.raises(irquery.IrqueryError, match="at least 1"):
        irquery.worst_differences(BASE, copy, 0)


def test_a_float16_run_is_shown_as_float16_and_is_the_same_graph():
    """The CPU runs Sub in Float32, and dumps four bytes for each element."""
    result = run(f"tensors {BASE} --against {DRIFT}/half")
    assert "output 0  Float32(4, 8)  against  Float16(4, 8)" in result.out
    assert "the graphs differ" not in result.err


def test_a_constant_that_float16_cannot_hold_is_not_an_edit(tmp_path):
    runs = [shutil.copytree(Path(DRIFT) / name, tmp_path / name) for name in ("base", "half")]
    for folder, value in zip(runs, ("1e-12", "0"), strict=True):
        for file in folder.rglob("*.ir"):
            file.write_text(re.sub(r"value=0\.0001\d*\)", f"value={value})", file.read_text(encoding="utf-8")), "utf-8")
    err = run("tensors", runs[0], "--against", runs[1]).err
    assert "a constant does not fit into Float16: Add at drift.py:25" in err
    assert "the graphs differ" not in err


@pytest.mark.parametrize("is_first", [True, False])
def test_a_run_that_died_early_is_not_equal(copy, is_first):
    for file in sorted(copy.rglob("*.npy"), key=lambda file: find_tensor_name(file.name).timestamp)[6:]:
        file.unlink()
    first, second = (copy, BASE) if is_first else (BASE, copy)
    assert "cannot prove that the runs are equal" in error_of("tensors", first, "--against", second)
    assert run("tensors --worst 3", first, "--against", second).status == 2


def test_a_run_that_lacks_an_iteration_is_not_equal(tmp_path):
    """The NaN of this program is in iteration 1."""
    short = shutil.copytree("2.10.0/data_dump", tmp_path / "short")
    shutil.rmtree(short / "tensors/rank_0/Net/0/1")
    assert "only the first run has these (rank, iteration) pairs" in error_of(
        "tensors 2.10.0/data_dump --against", short
    )
    assert run("tensors 2.10.0/data_dump --iteration 0 --against", short).status == 0


def test_a_file_and_its_row_are_one_tensor():
    assert [each.file[-4:] for each in irquery.tensors("runs/full")] == [".npy"] * 10
    found, _ = against("runs/files_only", path="runs/full")
    assert (found["node"]["op"], found["max_error"], found["is_from_statistics"]) == ("Select", 5, False)


def test_files_and_rows_pair_by_name_without_a_graph():
    found, _ = against("runs/hashes/data", path="runs/full/data")
    assert (found["compared"], found["max_error"]) == (3, 5)


def test_hashes_show_a_difference_and_prove_equality():
    result = run("tensors -q runs/hashes --against runs/other_hashes")
    assert (result.status, result.err) == (1, "")
    assert result.out.startswith("First difference: Muls") and "the hashes differ" in result.out
    assert irquery.worst_differences("runs/hashes", "runs/other_hashes")[0].node.op == "Muls"
    assert run("tensors --strict runs/hashes --against runs/hashes").status == 0


def test_hashes_do_not_count_with_a_tolerance_or_another_dtype(tmp_path):
    assert run("tensors runs/hashes --against runs/other_hashes --rtol 0.01").status == 0
    [table] = shutil.copytree("runs/other_hashes", tmp_path / "half").rglob("statistic.csv")
    table.write_text(table.read_text().replace("float32", "float16"))
    assert run("tensors runs/hashes --against", tmp_path / "half").status == 0


def test_an_int4_file_has_the_type_and_size_of_its_row():
    [weight] = [each for each in irquery.tensors("runs/int4") if each.shape == (4, 16)]
    assert (weight.dtype, weight.bytes, weight.file[-4:]) == ("Int4", 32, ".npy")
    assert irquery.first_difference("runs/int4", "runs/int4") is None
