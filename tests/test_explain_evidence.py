"""`explain` with a log, an analyze_fail file and a dump together."""

import os
import pickle
import re
import shutil
import time

import pytest

import irquery

from support import FIXTURES, T, chain, error_of, ir, run, write

FAILURES = FIXTURES / "failures"
GATHER = FAILURES / "runtime_gather"
GATHER_LOG = (GATHER / "error.log").read_text()
TRACEBACK = 'Traceback (most recent call last):\n  File "/proj/train.py", line 9, in <module>\n    out = net(x)\n'
LAUNCH = "Launch kernel failed: Default/network-Net/Mul-op0"


def section(title, body):
    return f"{'-' * 52}\n- {title}\n{'-' * 52}\n{body}\n\n"


CPP = section("C++ Call Stack: (For framework developers)", "mindspore/ccsrc/some/file.cc:1 Fn")


@pytest.mark.parametrize(
    ("case", "line", "op", "shown"),
    [
        ("bytecode_shape", 14, "MatMulExt", ["Float32(2, 3)", "Float32(4, 5)", "Only Python's traceback"]),
        ("runtime_gather", 14, "Gather", ["Float32(4, 8)", "inferred", "Layer: pos-Embedding"]),
        ("runtime_second_compile", 12, "Gather", ["Float32(10, 4)", "compile 1"]),
        ("stale_fail", 16, "Gather", ["[0, 4), but got 9", "analyze_fail.ir is left over", "MS_DEV_SAVE_GRAPHS=2"]),
        ("syntax_try", 19, None, ["Unsupported statement 'Try'", "inner"]),
        ("unsupported_kernel", 11, "Erfinv", ["but get input[BFloat16 ]"]),
    ],
)
def test_from_the_folder_where_the_program_ran(case, line, op, shown, monkeypatch):
    monkeypatch.chdir(FAILURES / case)
    (record,) = run("explain --json .").records
    assert record["user_frame"]["line"] == line
    assert op is None or record["op"] == op
    result = run("explain .")
    assert [text for text in shown if text not in result.out + result.err] == []


def test_a_log_and_a_dump_in_either_order():
    log, dump = GATHER / "error.log", GATHER / "dump"
    (record,) = run("explain --json", log, dump).records
    assert (record["scope"], record["inferred"], len(record["candidates"])) == ("pos-Embedding", True, 1)
    assert irquery.explain(dump, log, rank=0).user_frame.line == 14
    assert irquery.explain(log, dump / "graph_build_0_0127.ir").user_frame.line == 14
    assert irquery.explain(RuntimeError(GATHER_LOG.partition("RuntimeError: ")[2]), dump).user_frame.line == 14
    assert irquery.explain(source=GATHER).scope == irquery.explain(GATHER, 0).scope == "pos-Embedding"


def test_a_dump_alone_says_where_to_look():
    assert "folder where the program ran" in error_of("explain", GATHER / "dump")


def test_several_candidates_are_listed_and_none_is_chosen():
    log = GATHER_LOG.replace("in the range [0, 4)", "smaller")
    (record,) = run("explain --json -", GATHER / "dump", stdin=log).records
    assert [node["user_frame"]["line"] for node in record["candidates"]] == [13, 14]
    assert (record["node"], record["user_frame"]["line"]) == (None, 16)
    assert "prog.py:13  tok-Embedding" in run("explain -", GATHER / "dump", stdin=log).out


@pytest.mark.parametrize(
    ("old", "new"),
    [("[0, 4)", "[0, 8)"), ("in _exec_pip", "in compile"), ("ops/kernel/cpu/native", "ops/infer/ops_func_impl")],
    ids=["size of another axis", "compile error", "inference error"],
)
def test_a_node_that_cannot_have_failed_is_not_blamed(old, new):
    (record,) = run("explain --json -", GATHER / "dump", stdin=GATHER_LOG.replace(old, new)).records
    assert (record["candidates"], record["user_frame"]["line"]) == ([], 16)


@pytest.mark.parametrize("name", ["nohup.out", "stderr", "logs/run.txt", "train.log.1", "job.e123"])
def test_a_log_of_any_usual_name(name, tmp_path):
    write(tmp_path, {name: GATHER_LOG, "notes.txt": "ValueError: this is no log\n"})
    assert [each.op for each in irquery.explain_all(tmp_path)] == ["Gather"]


def test_each_log_is_joined_to_its_own_rank(tmp_path):
    shutil.copytree(GATHER / "dump", tmp_path / "dump/rank_0")
    shutil.copytree(FAILURES / "runtime_second_compile/dump", tmp_path / "dump/rank_1")
    other_log = (FAILURES / "runtime_second_compile/error.log").read_text()
    write(tmp_path, {"worker_0.log": GATHER_LOG, "worker_1.log": other_log})
    assert [each.user_frame.line for each in irquery.explain_all(tmp_path)] == [14, 12]
    assert [each.user_frame.line for each in irquery.explain_all(tmp_path, rank=1)] == [12]


def test_another_rank_s_log_does_not_make_a_failure_stale(tmp_path):
    shutil.copytree(FAILURES / "syntax_try/rank_0", tmp_path / "rank_0")
    write(tmp_path, {"worker_1.log": GATHER_LOG})
    assert [(each.user_frame.line, each.warnings) for each in irquery.explain_all(tmp_path)] == [(19, ()), (16, ())]


def test_a_cut_dump_is_a_warning(tmp_path):
    shutil.copytree(GATHER, tmp_path / "run")
    file = tmp_path / "run/dump/graph_build_0_0127.ir"
    file.write_text(file.read_text().partition("  %6(")[0])
    result = run("explain", tmp_path)
    assert "[0, 4), but got 9" in result.out
    assert "prog.py:13" not in result.out
    assert "may not show the node that failed" in result.err


def test_only_the_last_error_of_a_log_counts():
    log = (FIXTURES / "2.10.0/shape_error/error.log").read_text() + GATHER_LOG
    (record,) = run("explain --json -", GATHER / "dump", stdin=log).records
    assert (record["op"], record["user_frame"]["line"]) == ("Gather", 14)


@pytest.mark.parametrize(
    ("first", "title", "cause"),
    [
        ("RuntimeError: ", "Memory not enough:", "Device(id:0) has too little memory"),
        ("RuntimeError:", "Kernel error:", LAUNCH),
        ("RuntimeError: ", "Kernel build failed: (For framework developers)", "no binary"),
        ("RuntimeError: Compile failed.", "Ascend Error Message:", "E40021: Failed\nRuntimeError: [EB9999] inner"),
    ],
)
def test_the_cause_in_a_section_is_kept(first, title, cause):
    (record,) = run("explain --json -", stdin=f"{TRACEBACK}{first}\n{section(title, cause)}{CPP}").records
    assert record["message"].startswith(first.strip())
    assert record["message"].endswith(cause)
    assert record["user_frame"]["line"] == 9


def test_a_full_name_gives_the_node(tmp_path):
    nodes = [
        f"%{n}(y) = Mul(%para1_x, %para2_y)\n: ({T}, {T}) -> ({T})\n"
        f"# Fullname with scope: (Default/network-Net/Mul-op{n})\n# In file /proj/net.py:{12 + n}/y = mul(y)/"
        for n in (0, 1)
    ]
    log = f"{TRACEBACK}RuntimeError: \n{section('Kernel error:', LAUNCH)}{CPP}"
    write(tmp_path, {"worker_0.log": log, "kbk/graph_build_0_0090.ir": ir(*nodes, "Return(%1)")})
    explanation = irquery.explain(tmp_path / "worker_0.log", tmp_path / "kbk")
    assert (str(explanation.user_frame), explanation.op, explanation.is_inferred) == ("/proj/net.py:12", "Mul", False)


def test_a_back_end_stack_with_a_suffix_is_innermost_first():
    assert irquery.explain(FAILURES / "unsupported_kernel/error.log").user_frame.line == 11


def test_user_code_names_an_installed_package():
    log = TRACEBACK + '  File "/e/site-packages/my_net/a.py", line 3, in f\n    g()\nValueError: bad\n'
    assert run("explain --json -", stdin=log).records[0]["user_frame"]["line"] == 9
    assert run("explain --json --user-code my-net -", stdin=log).records[0]["user_frame"]["line"] == 3


def test_an_explanation_pickles_with_all_its_fields():
    explanation = pickle.loads(pickle.dumps(irquery.explain(FAILURES / "stale_fail")))
    assert (len(explanation.warnings), explanation.is_line_from_traceback) == (1, True)


@pytest.mark.parametrize(("case", "line"), [("type_join", 10), ("undefined_branch", 11)])
def test_a_log_with_other_words_or_lines_can_still_be_of_the_same_error(case, line):
    (explanation,) = irquery.explain_all(FAILURES / case)
    assert explanation.file.endswith("analyze_fail.ir")
    assert (explanation.user_frame.line, explanation.warnings) == (line, ())
    assert "AbstractScalar" not in explanation.message


def test_the_same_message_on_another_line_is_another_error(tmp_path):
    shutil.copytree(FAILURES / "syntax_try/rank_0", tmp_path / "rank_0")
    write(tmp_path, {"new.log": (FAILURES / "syntax_try/error.log").read_text().replace("prog.py:19", "prog.py:33")})
    (explanation,) = irquery.explain_all(tmp_path)
    assert explanation.user_frame.line == 33
    assert "left over" in explanation.warnings[0]


def test_an_error_that_is_raised_again_in_other_words_is_not_stale(tmp_path):
    shutil.copytree(FAILURES / "type_join", tmp_path / "run")
    file = next(tmp_path.rglob("analyze_fail.ir"))
    file.write_text(file.read_text().replace("Cannot join the return values of different branches", "Inner words"))
    explanation = irquery.explain(tmp_path)
    assert (explanation.op, explanation.warnings) == ("Switch", ())


@pytest.mark.parametrize(("subject", "lines"), [("Gather", [13, 14]), ("Input", [])])
def test_a_message_that_starts_with_its_operator(subject, lines):
    log = re.sub(r"For 'Gather'.*", f"{subject} expects other indices.", GATHER_LOG)
    (record,) = run("explain --json -", GATHER / "dump", stdin=log).records
    assert [node["user_frame"]["line"] for node in record["candidates"]] == lines
    assert record["op"] == (subject if lines else None)


@pytest.mark.parametrize(("age", "is_left_over"), [(3600, True), (1, False)])
def test_a_failure_that_is_older_than_a_finished_compile_has_a_warning(tmp_path, age, is_left_over):
    failed = shutil.copy("failed_calls/dense_shape.ir", tmp_path / "analyze_fail.ir")
    write(tmp_path, {"dump/21_validate_0076.ir": chain("Neg")})
    os.utime(failed, (time.time() - age,) * 2)
    assert ("may be left over" in run("explain", tmp_path).err) == is_left_over
