"""Files and folders that others leave in a dump change no answer, or the command refuses and names them."""

import random
import shutil
import string
import subprocess

import pytest

import irquery

from support import FIXTURES, IRQUERY, chain, count, error_of, run, write

ONE, TWO = chain("Add"), chain("Add", "Add")
VALIDATE = "09_validate_0010.ir"
JOB = "ascend/par_pipeline/dump"
FAILED_CALLS = FIXTURES / "failed_calls"
DUMP = {"00_parse_0000.ir": ONE, VALIDATE: ONE}


def stage_files(folder):
    return [stage.file.removeprefix(f"{folder}/") for stage in irquery.load(folder).stages()]


@pytest.mark.parametrize(
    "name",
    [
        "validate.ir",
        "09_validate.ir",
        "09_validate.dat",
        "validate_0005.ir",  # The name of a stage, with a counter that is free.
        "saved_0000.ir",  # A counter that is taken.
        "saved_2026.ir",  # A counter after the end of the run.
        "20_validate_20260101.ir",
        "09_validate_0010_0102.ir",
        f"20260101_{VALIDATE}",
        f"{VALIDATE}:Zone.Identifier",
        f".{VALIDATE}.Xy12Zq",
        "analyze_fail_old.ir",
    ],
)
def test_a_stray_graph_is_skipped_and_read_when_named(tmp_path, name):
    write(tmp_path, {"00_parse_0000.ir": ONE, VALIDATE: ONE, name: TWO})
    assert [each for each in stage_files(tmp_path) if not each.endswith(".dat")] == list(DUMP)
    assert run("count --strict --op Add --expect 1", tmp_path).status == 0
    assert count("--op Add", tmp_path / name) == 2


@pytest.mark.parametrize(
    "name", ["new_pass_0005.ir", "opt_backward_0300.ir", "expand_Muls_0300.ir", "hwopt_comm_graph_0_0011"]
)
def test_other_names_of_mindspore_are_taken(tmp_path, name):
    assert name in stage_files(write(tmp_path, DUMP | {name: ONE}))


def test_a_copy_of_another_graph_is_skipped(tmp_path):
    write(tmp_path, DUMP | {"fg_0005.ir": ONE, "old_fg_0005.ir": ONE})
    assert stage_files(tmp_path) == ["00_parse_0000.ir", "fg_0005.ir", VALIDATE]


def test_a_release_without_counters(tmp_path):
    write(tmp_path, {"0_parse.ir": ONE, "6_validate.ir": ONE, "6_validate_mine.ir": TWO, "validate.ir": TWO})
    assert stage_files(tmp_path) == ["0_parse.ir", "6_validate.ir"]


def test_renamed_fixtures_are_all_read(tmp_path):
    names = ["01_before.ir", "after.ir", "graph_build.ir", "saved_2026.ir"]
    assert sorted(stage_files(write(tmp_path, dict.fromkeys([*names, "after.ir.bak"], ONE)))) == names


def test_a_copy_whose_original_is_gone_blocks_a_check(tmp_path):
    write(tmp_path, DUMP | {".09_validate_0020.ir.Xy12Zq": TWO})
    assert "09_validate_0020.ir is not there" in error_of("count --op Add --expect 1", tmp_path)


def test_a_named_file_takes_no_line_from_a_stray(tmp_path):
    folder = shutil.copytree("cases/drift", tmp_path / "dump")
    write(folder, {"99_type_inference.ir": ONE, "01_type_inference_0001_0002.ir": ONE})
    assert count("--strict --op MatMul --at drift.py:20", next(folder.glob("graph_build*"))) == 1


@pytest.mark.parametrize(
    "name", ["rank_1_old", "rank1", "old_rank_1", "rank_01", "rank_20260101", "rank_1/verbose_ir_files2"]
)
def test_a_stray_rank_folder_is_skipped(tmp_path, name):
    for folder in ("rank_0", "rank_1", name):
        write(tmp_path / folder, DUMP)
    (tmp_path / "rank_1/verbose_ir_files").mkdir()
    assert run("count --strict --op Add --rank each --expect 1", tmp_path).status == 0
    assert count("--op Add --expect 1", tmp_path / name) == 1


@pytest.mark.parametrize(("own", "other"), [("", "eval"), ("rank_0", "backup/rank_0"), ("rank_0", "rank_0/old")])
def test_another_run_inside_a_dump_is_not_added_and_blocks_a_check(tmp_path, own, other):
    write(tmp_path / own, DUMP)
    write(tmp_path / other, DUMP)
    assert count("--op Add", tmp_path) == 1
    assert "may be a backup or another run" in error_of("count --op Add --expect 1", tmp_path)


def test_the_graphs_of_a_child_process_belong_to_a_test(tmp_path):
    write(write(tmp_path, DUMP) / "child", DUMP)
    assert count("--op Add --expect 2", tmp_path) == 2


@pytest.mark.parametrize("stray", ["rank_0/om/analyze_fail_old.ir", "rank_0_old/om/analyze_fail.ir"])
def test_explain_skips_a_stray_failure(tmp_path, stray):
    [own] = irquery.load("2.10.0/shape_error", stage="analyze_fail", on_note=lambda note: None).modules()
    other = (FAILED_CALLS / "python_fallback.ir").read_bytes()
    write(tmp_path, {"rank_0/om/analyze_fail.ir": (FIXTURES / own.file).read_bytes(), stray: other})
    assert [each.op for each in irquery.explain_all(tmp_path)] == ["matmul"]


@pytest.mark.parametrize("files", [DUMP, {"validate.ir": ONE}], ids=["dump", "fixture"])
def test_the_file_that_the_shell_made_for_the_output_is_no_input(tmp_path, files):
    with open(write(tmp_path, files) / "saved.ir", "wb") as output:
        assert subprocess.run([*IRQUERY, "export", "--format", "ir", tmp_path], stdout=output).returncode == 0
    assert count("--op Add", tmp_path / "saved.ir") == 1


def test_leftovers_beside_tensors_are_no_error(tmp_path):
    folder = shutil.copytree("runs/full", tmp_path / "run")
    for file in list(folder.rglob("Net/0/0/*")):
        write(file.parent, {f"{file.name}:Zone.Identifier": "[ZoneTransfer]\n", f".{file.name}.Xy12Zq": "\x93NUM"})
    write(folder, {"data/rank_0/Net/0/0/mine.npy": "x", "data/rank_0/Net/0/0/statistic_sorted.csv": "x"})
    assert len(irquery.tensors(folder)) == 10


@pytest.mark.parametrize(
    ("copy", "status", "message"),
    [
        ("rank_0_old", 0, "did not write"),
        ("rank_0/Net/0/0_old", 0, "did not write"),
        ("backup/rank_0", 0, "a backup or another run"),
        ("rank_0/Net_old", 2, "holds the same tensors"),
    ],
)
def test_a_copied_folder_of_tensors(tmp_path, copy, status, message):
    folder = shutil.copytree("runs/full/data", tmp_path / "data")
    shutil.copytree(folder / copy.removesuffix("_old").removeprefix("backup/"), folder / copy)
    result = run("tensors --json", folder)
    assert (result.status, message in result.err) == (status, True)
    assert status == 2 or len(result.records) == 10


def test_a_tensor_whose_name_holds_another_name_is_no_copy(tmp_path):
    weight = "w_output_0_shape_1_Float32_DefaultFormat.bin"
    write(tmp_path / "old/iteration_1", dict.fromkeys([weight, f"moments.{weight}", weight[:-4] + " (1).bin"], b"1234"))
    assert [each.name for each in irquery.tensors(tmp_path / "old")] == ["moments.w", "w"]
    folder = shutil.copytree("runs/full", tmp_path / "new")
    file = next(folder.rglob("*.npy"))
    shutil.copy(file, file.with_name("Parameter.statistic.0.0.1798898073659999.output.0.DefaultFormat.npy"))
    assert len(irquery.tensors(folder)) == 11


def test_a_sorted_copy_of_a_profile_is_not_added(tmp_path):
    folder = shutil.copytree("runs/loop", tmp_path / "run")
    [table] = folder.rglob("cpu_op_detail_info_0.csv")
    question = f"cost --json --by op {folder}/dump --profile"
    before = run(question, folder / "prof").out
    copy = shutil.copy(table, table.with_name("cpu_op_detail_info_0_sorted.csv"))
    assert run(question, folder / "prof").out == before == run(question, copy).out
    table.unlink()  # The copy is all that is left.
    assert run(question, folder / "prof").out == before


def stray_name(rng, name):
    word = "".join(rng.choices(string.ascii_letters + string.digits, k=rng.randint(1, 6)))
    joint = rng.choice(["_", ".", "-", " ", "~", ":"])
    stem, dot, extension = name.rpartition(".") if "." in name else (name, "", "")
    forms = [name + joint + word, word + joint + name, stem + joint + word + dot + extension, word + dot + extension]
    return rng.choice([*forms, f".{name}.{word}", f"{stem} ({rng.randint(1, 9)}){dot}{extension}"])


def add_strays(rng, folder):
    """Copy files and folders under new names, whole or in part. Return the new names."""
    paths = sorted(folder.rglob("*"))
    names = []
    for path in rng.sample(paths, min(3, len(paths))):
        stray = path.with_name(stray_name(rng, path.name))
        if stray.exists():
            continue
        if path.is_dir():
            shutil.copytree(path, stray)
        else:
            stray.write_bytes(path.read_bytes()[: rng.choice([None, None, 100, 0])])
        names.append(stray.name)
    return names


QUESTIONS = {
    JOB: ["count --op MatMul --stage graph_build --rank each --min 1 {}", "cost --peak {}", "check --collectives {}"],
    "cases/drift": ["count --op MatMulExt --expect 2 {}", "stages {}", "cost --by line {}"],
    "runs/full/data": ["tensors {}", "tensors --first-nan {}", "tensors {} --against runs/files_only/data"],
    "runs/two_steps/prof": ["cost runs/two_steps/dump --profile {}"],
}


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("source", QUESTIONS)
def test_random_strays(tmp_path, source, seed):
    folder = shutil.copytree(source, tmp_path / "dump")
    questions = [each.format(folder) for each in QUESTIONS[source]]
    expected = [run(question)[:2] for question in questions]
    assert all(status != 2 for status, _ in expected)
    names = add_strays(random.Random(seed), folder)
    for question, answer in zip(questions, expected, strict=True):
        result = run(question)
        is_refused = result.status == 2 and any(name in result.err for name in names)
        assert is_refused or result[:2] == answer, (question, names, result.err)
