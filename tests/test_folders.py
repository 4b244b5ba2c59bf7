"""Folders as people leave them: reruns, unread files, backups, missing ranks and graph breaks."""

import gzip
import os

import pytest

import irquery
from irquery.testing import assert_count, assert_same_graph

from support import chain, count, error_of, run, write

ONE, TWO = chain("Add"), chain("Add", "Add")
VALIDATE = "09_validate_0001.ir"
TWO_COMPILES = ["00_parse_0000.ir", VALIDATE, "00_parse_0002.ir", "09_validate_0003.ir"]
DAY = 86400


def dated(folder, names, seconds):
    write(folder, dict.fromkeys(names, ONE))
    for name, second in zip(names, seconds, strict=True):
        os.utime(folder / name, (1e9 + second, 1e9 + second))
    return folder


def refusal(command, *paths):
    result = run(command, *paths)
    assert result[0] == 2
    return result.err


@pytest.mark.parametrize(
    "question", ["count --op Add", "count Add", "find", "trace --op Add", "stages", "stages --compiles"]
)
@pytest.mark.parametrize("seconds", [(DAY, 0, 1, 2), (20, 21, 2, 3), (2 * DAY, DAY, 0, 1)])
def test_the_dates_of_a_rerun_that_ended_earlier_give_a_warning(tmp_path, question, seconds):
    result = run(question, dated(tmp_path, TWO_COMPILES, seconds))
    assert result.status == 0 and "may hold files of more than one process" in result.err


def test_a_test_passes_on_a_dump_whose_first_file_was_touched(tmp_path):
    with pytest.warns(irquery.IrqueryWarning, match="is older than 00_parse_0000.ir"):
        assert_count(dated(tmp_path, TWO_COMPILES, (DAY, 0, 0, 0)), 2, op="Add")


def test_the_compile_that_a_shorter_rerun_wrote_gets_no_warning(tmp_path):
    assert run("count -q --op Add --compile 0", dated(tmp_path, TWO_COMPILES, (DAY, DAY, 0, 0))) == (0, "1\n", "")


@pytest.mark.parametrize(
    "seconds",
    [(0, 0, 0, 0), (0, DAY, 2 * DAY, 3 * DAY), (1, 0, 1, 0), (0, 200, 100, 300), (300, 200, 100, 0)],
    ids=["unpacked", "long compiles", "quick copy", "slow copy by name", "slow copy backwards"],
)
def test_dates_of_one_run(tmp_path, seconds):
    assert run("count -q --op Add", dated(tmp_path, TWO_COMPILES, seconds)) == (0, "2\n", "")


@pytest.mark.parametrize(
    ("entry", "address", "status"),
    [
        ("g", "5567bea16580", 2),
        ("g", "561df7728e80", 0),
        ("g", "7f1df6728e80", 0),
        ("f", "561df7728e80", 2),
        ("f", "561df6728e80", 0),
    ],
)
def test_addresses_show_a_rerun_in_a_copied_folder(tmp_path, entry, address, status):
    text = "# IR entry: @{0}\n\nsubgraph attr:\nsubgraph instance: {0} : 0x{1}\nsubgraph @{0}() {{\n  Return(1)\n}}\n"
    write(tmp_path, {"00_parse_0000.ir": text.format("f", "561df6728e80"), VALIDATE: text.format(entry, address)})
    result = run("stages", tmp_path)
    assert (result[0], "memory addresses" in result.err) == (status, status == 2)


@pytest.mark.parametrize("failed_at", [0, 2 * DAY])
def test_a_failure_before_or_after_a_good_run(tmp_path, failed_at):
    dated(tmp_path, ["00_parse_0000.ir", VALIDATE, "rank_0/om/analyze_fail.ir"], (DAY, DAY, failed_at))
    assert count("--op Add --expect 1", tmp_path) == 1


def test_a_rerun_on_fewer_devices(tmp_path):
    dated(tmp_path, [f"rank_{rank}/{VALIDATE}" for rank in range(4)], (DAY, DAY, 0, 0))
    assert "rank_2 ended long before rank_0" in run("count --op Add", tmp_path).err
    assert count("--op Add --expect 4", tmp_path) == 4  # The two ranks may only have been fetched earlier.
    assert run("count -q --op Add --rank 1", tmp_path) == (0, "1\n", "")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (f"rank_1/{VALIDATE}.gz", gzip.compress(ONE.encode()), "compressed"),
        ("rank_1.tar.gz", gzip.compress(ONE.encode()), "compressed"),
        ("rank_1/after.ir", "my dump:\n" + ONE, "other text before"),
        ("rank_1/after.ir", ONE.encode("utf-16"), "UTF-16"),
        ("rank_1/after", ONE.encode("utf-16"), "UTF-16"),
        ("rank_1/after.ir", "", "is empty"),
        ("rank_1/log", "", "holds no graph files"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_part_that_was_not_read(tmp_path, name, content, cause):
    write(tmp_path, {f"rank_0/{VALIDATE}": ONE, name: content})
    assert cause in refusal("count --op Add", tmp_path)
    assert cause in refusal("diff", tmp_path, tmp_path)
    assert count("--op Add --rank 0 --expect 1", tmp_path) == 1


def test_a_rank_folder_beside_a_run_on_one_device_may_be_empty(tmp_path):
    (write(tmp_path, {VALIDATE: ONE}) / "rank_0/om").mkdir(parents=True)
    assert count("--op Add --expect 1", tmp_path) == 1


def test_a_missing_rank_proves_no_absence(tmp_path):
    write(tmp_path, {f"rank_{rank}/{VALIDATE}": ONE for rank in (0, 2)})
    assert "lacks rank_1" in run("count --op Neg --expect 0", tmp_path).err
    assert count("--op Neg --expect 0 --rank 2", tmp_path) == 0


@pytest.mark.parametrize(
    "backup",
    [
        *(f"rank_0/{VALIDATE}{mark}" for mark in (".bak", "~", ".orig", ".1", ".gz", ".bak.ir")),
        *(f"rank_0/09_validate_0001{mark}.ir" for mark in (" copy", " (1)", "(1)", " - Copy (2)", "_old", " 2")),
        f"rank_0/Copy of {VALIDATE}",
        f"rank_0/#{VALIDATE}#",
        f"rank_0.bak/{VALIDATE}",
    ],
)
def test_a_backup_is_no_second_compile(tmp_path, backup):
    write(tmp_path, {f"rank_0/{VALIDATE}": ONE, backup: TWO})
    assert count("--op Add --expect 1", tmp_path) == 1


def test_a_copy_without_its_original_is_read(tmp_path):
    assert count("--op Add --expect 2", write(tmp_path, {"09_validate_0001 (1).ir": TWO})) == 2


def test_diff_pairs_ranks_by_number(tmp_path):
    write(tmp_path, {f"{folder}/{VALIDATE}": ONE for folder in ("a/rank_0", "a/rank_1", "b/rank_0", "b/rank_2")})
    result = run("diff", tmp_path / "a", tmp_path / "b")
    assert result[0] == 1
    assert "only the first dump has rank 1" in result.err
    assert run("diff", tmp_path / "a/rank_1", tmp_path / "b/rank_2").out == "equal\n"


@pytest.mark.parametrize("uncovered", ["graph_build_1_0003.ir", "opt_backward_0003.ir"])
def test_an_unread_backward_graph_proves_nothing(tmp_path, uncovered):
    write(tmp_path, {VALIDATE: ONE, "10_task_emit_0002.ir": ONE, uncovered: chain("Cos")})
    assert "no validate stage covers" in error_of("count --op Cos --expect 0", tmp_path)
    assert "cannot prove" in error_of("diff", tmp_path, tmp_path)
    with pytest.raises((AssertionError, irquery.IrqueryError), match="cannot prove"):
        assert_same_graph(tmp_path, tmp_path)


@pytest.mark.parametrize("steps", [[], ["00_parse_0001.ir", "01_validate_0002.ir", "00_parse_0011.ir"]])
def test_graph_breaks_are_compiles(tmp_path, steps):
    pieces = {"graph_before_compile_0000.ir": chain("Tanh"), "graph_before_compile_0010.ir": ONE}
    write(tmp_path, pieces | dict.fromkeys(steps, ONE))
    assert count("--op Tanh --stage graph_before_compile", tmp_path) == 1
    assert count("--op Add --stage graph_before_compile --compile 1", tmp_path) == 1
    assert {stage.compile for stage in irquery.load(tmp_path).stages()} == {0, 1}


@pytest.mark.parametrize(
    ("file", "name", "lane"),
    [
        ("merge_comm_0021.ir", "merge_comm", "front end"),
        ("before_recompute_root_0007.ir", "before_recompute_root", "front end"),
        ("hwopt_d_after_stream_assign_1_0034.ir", "hwopt_d_after_stream_assign", "back end graph 1"),
        ("hwopt_d_end_acl_graph_final_2_0021.ir", "hwopt_d_end_acl_graph_final", "back end graph 2"),
        ("somas_input_graph_0_0099.ir", "somas_input_graph", "back end graph 0"),
    ],
)
def test_lanes(tmp_path, file, name, lane):
    assert [(each.name, each.lane) for each in irquery.load(write(tmp_path, {file: ONE})).stages()] == [(name, lane)]


def test_trace_folds_graphs_that_have_no_history(tmp_path):
    write(tmp_path, {VALIDATE: ONE, "expand_Muls_0002.ir": TWO, "expand_Divs_0003.ir": ONE})
    lines = run("trace --op Add", tmp_path).out.splitlines()
    assert (len(lines), lines[2], lines[3].split()[:4]) == (4, "compile 0, other graphs", ["3", "in", "2", "files"])
    unfolded = run("trace --op Add --unfold", tmp_path).out.splitlines()
    assert [line.split()[1] for line in unfolded[3:]] == ["expand_Muls", "expand_Divs"]


def test_the_pieces_of_a_pass_share_one_lane(tmp_path):
    names = ["before_lift_f_0002.ir", "after_lift_f_0003.ir", "after_opt_f_0004.ir", "expand_Muls_0005.ir"]
    stages = irquery.load(write(tmp_path, {VALIDATE: ONE} | dict.fromkeys(names, TWO))).stages()
    assert [stage.lane for stage in stages] == ["front end", *["other graphs"] * 4]
    assert {step.change for step in irquery.load(tmp_path).trace(op="Add")} == {None}  # They are not a history.


@pytest.mark.parametrize(("graph_id", "has_note"), [(4_000_000_000, False), (7, True)])
def test_an_operator_that_ran_outside_the_compile_needs_no_note(tmp_path, graph_id, has_note):
    files = {
        VALIDATE: ONE,
        "graph_build_0_0002.ir": ONE,
        "10_task_emit_0003.ir": ONE,
        f"graph_build_{graph_id}_0004.ir": TWO,
    }
    assert ("so those nodes are left out" in run("count -q --op Add", write(tmp_path, files)).err) == has_note


def test_diff_of_paths_pairs_ranks_by_number(tmp_path):
    for side, ranks in (("a", (0, 1)), ("b", (0, 2))):
        write(tmp_path / side, {f"rank_{rank}/00_validate_0000.ir": chain("Neg") for rank in ranks})
    with pytest.warns(irquery.IrqueryWarning):
        assert {change.change for change in irquery.diff(tmp_path / "a", tmp_path / "b")} == {"added", "removed"}
