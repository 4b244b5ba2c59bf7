"""Which files a command reads: runs, compiles, ranks, stages and twins."""

import pytest

import irquery

from support import FIXTURES, LENET, chain, count, error_of, run, write

ONE, TWO, THREE = chain("Add"), chain("Add", "Add"), chain("Add", "Add", "Add")


@pytest.mark.parametrize(
    ("file", "stage"),
    [
        ("21_validate_0076.ir", "validate"),
        ("0020_9_validate.ir", "validate"),
        ("6_validate.ir", "validate"),
        ("opt_pass_2_opt_a_0016.ir", "opt_a"),
        ("verbose_ir_files/hwopt_pm_3_insert_cast_cpu_0115.ir", "insert_cast_cpu"),
        ("graph_build_0_0082.ir", "graph_build"),
        ("trace_code_graph_0131", "trace_code_graph"),
        ("step_parallel_end_0040.ir", "step_parallel_end"),
        ("rank_0/om/analyze_fail.ir", "analyze_fail"),
    ],
)
def test_stage_names(tmp_path, file, stage):
    assert [each.name for each in irquery.load(write(tmp_path, {file: ONE})).stages()] == [stage]


def test_stages_are_in_written_order_with_the_back_end_after_validate():
    names = [record["stage"] for record in run("stages --json 2.10.0/amp").records]
    assert names == [
        *["bootstrap", "type_inference", "opt_a", "validate"],
        *["insert_format_transform_op_cpu", "insert_cast_cpu", "task_emit"],
    ]


@pytest.fixture
def two_compiles(tmp_path):
    files = {
        "00_parse_0000.ir": THREE,
        "09_validate_0001.ir": ONE,
        "00_parse_0002.ir": THREE,
        "09_validate_0003.ir": TWO,
    }
    return write(tmp_path, files)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", 3),
        ("--compile 0", 1),
        ("--compile last", 2),
        ("--stage parse", 6),
        ("--stage 'val*'", 3),
        ("--stage all", 9),
    ],
)
def test_compiles_and_stages(two_compiles, options, expected):
    assert count(f"--op Add {options}", two_compiles) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--stage valdate", "did you mean validate?"),
        ("--stage validate#4", "there is no validate#4"),
        ("--compile 2", "there is no compile 2"),
        ("--rank 1", "there is no rank 1"),
    ],
)
def test_a_choice_that_does_not_exist(two_compiles, options, message):
    assert message in error_of(f"count --op Add {options}", two_compiles)


def test_a_repeated_stage_means_the_last_and_is_not_summed(tmp_path):
    write(tmp_path, {"opt_pass_1_cse_0001.ir": ONE, "opt_pass_5_cse_0002.ir": TWO})
    result = run("count --op Add --stage cse", tmp_path)
    assert result.out == "2\n"
    assert "cse occurs 2 times" in result.err
    assert count("--op Add --stage cse#0", tmp_path) == 1


def test_a_compile_without_validate_gives_its_last_stage_and_a_warning(tmp_path):
    write(tmp_path, {"00_parse_0000.ir": ONE, "01_resolve_0001.ir": TWO})
    with pytest.warns(irquery.IrqueryWarning, match="no validate stage, so its last stage, resolve, is read"):
        assert irquery.load(tmp_path).count(op="Add") == 2


def test_a_back_end_graph_that_no_validate_covers_is_named(tmp_path):
    write(tmp_path, {"09_validate_0001.ir": ONE, "10_task_emit_0002.ir": ONE, "graph_build_7_0003.ir": TWO})
    assert "no validate stage covers back end graph 7" in run("count --op Add", tmp_path).err


def test_ranks():
    assert count("--op AllReduce 2.10.0/parallel") == 8
    assert count("--op AllReduce --rank 1 2.10.0/parallel") == 4


def test_two_processes_in_one_folder_prove_nothing(tmp_path):
    write(tmp_path, {"00_parse_0000.ir": ONE, "09_validate_0001.ir": ONE, "08_validate_0001.ir": TWO})
    assert "more than one process" in error_of("count --op Add --min 1", tmp_path)


def test_twins_and_copies_do_not_count_twice_but_check_reads_them():
    assert count("--op Conv2D 1.3.0/lenet_train") == 2
    assert [record["syntax"] for record in run("check --json 1.3.0/lenet_train").records] == ["ir", "dat"]
    assert count("--op Log --stage trace_code_graph 2.10.0/data_dump") == 1
    assert count("--op Log 2.10.0/data_dump/tensors") == 1


def test_a_file_named_twice_counts_once():
    assert count(f"--op Conv2D {LENET} ./{LENET}/") == 2


def test_kind_is_told_by_content(tmp_path):
    write(tmp_path, {"graph.txt": TWO, "actor_set_0.ir": "[Device tensor stores:0]\n"})
    assert count("--op Add", tmp_path / "graph.txt") == 2
    assert count("--op Add", tmp_path) == 2
    result = run("count --op Add", tmp_path / "*")
    assert result.out == "2\n"
    assert "skipped 1 file with no graph" in result.err


def test_a_recursive_glob():
    assert count("--op AllReduce '2.10.0/parallel/**/*validate*.ir'") == 8


@pytest.mark.parametrize(
    "question", ["count --op Add", "count Add", "locate a.py:1", "check", "stages", "find", "export"]
)
@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("missing", "No such file or directory"),
        ("empty", "no MindSpore graph files here"),
        ("*.nothing", "no file matches this pattern"),
        ("net.mindir", "is a binary file"),
    ],
)
def test_reading_nothing_is_one_clear_line(tmp_path, question, path, message):
    (write(tmp_path, {"net.mindir": b"\n\x050.1.1\x12\x00\x01\x02"}) / "empty").mkdir()
    result = run(question, tmp_path / path)
    assert result[:2] == (2, "")
    assert message in result.err
    assert result.err.count("\n") == 1


def test_a_node_query_refuses_a_file_that_is_no_graph():
    assert "holds no MindSpore graph" in error_of("count --nodes 2.10.0/shape_error/error.log")


@pytest.fixture
def uneven(tmp_path):
    """Two compiles, of which only the second has an opt_a."""
    names = ["00_parse_0000", "01_validate_0001", "00_parse_0002", "opt_pass_0_opt_a_0003", "01_validate_0004"]
    return write(tmp_path, {f"{name}.ir": chain("Neg" if n < 2 else "Abs") for n, name in enumerate(names)})


def test_a_compile_without_the_stage_is_not_left_out_in_silence(uneven):
    assert "skipped, with no stage opt_a: compile 0" in error_of("count --op Neg --stage opt_a --expect 0", uneven)
    assert count("--op Neg --stage opt_a --compile 1 --expect 0", uneven) == 0


def test_two_stages_are_compared_within_each_compile(uneven):
    assert run("diff --from opt_a --to validate --compile 1", uneven)[:2] == (0, "equal\n")
    assert "skipped, with no stage opt_a: compile 0" in error_of("diff --from opt_a --to validate", uneven)


def test_a_file_and_its_folder_count_once_in_either_order():
    folder = FIXTURES / "1.6.1/lenet_train"
    validate, execute = (next(folder.glob(f"*_{name}_*.ir")) for name in ("validate", "execute"))
    assert [count("--op Conv2D", *paths) for paths in [(validate, folder), (folder, validate)]] == [2, 2]
    assert [count("--op Conv2D", *paths) for paths in [(execute, folder), (folder, execute)]] == [4, 4]
