"""`explain` starts from how a process ended. An error after which it went on working is never the headline."""

import json
import re
import shutil
from pathlib import Path

import pytest

import irquery

from support import run, write

TOP = 'Traceback (most recent call last):\n  File "/proj/train.py", line 9, in <module>\n    out = net(x)\n'
INNER = 'Traceback (most recent call last):\n  File "/proj/serve.py", line 4, in serve\n    net(x)\n'
GATHER = "For 'Gather'"


def logged(level, text):
    return f"[{level}] ME(7:1,MainProcess):2024-01-02-03:04:05.006.007 [mindspore/a.py:20] {text}\n"


def ending_of(text):
    result = run("explain --json -", stdin=text)
    return result.records[0]["ending"] if result.status == 0 else None


@pytest.mark.parametrize(
    ("path", "ending", "words", "place"),
    [
        ("caught/caught_then_abort.log", "abort", "Memory not enough", None),
        ("caught/caught_then_segv.log", "signal", "Segmentation fault", "train.py:55"),
        ("caught/caught_then_killed.log", "killed", "Killed", None),
        ("caught/caught_then_connerr.log", "exception", "ConnectionResetError", "train.py:70"),
        ("caught/caught_then_eof.log", "exception", "EOFError", "train.py:70"),
        ("caught/caught_then_unicode.log", "exception", "UnicodeDecodeError", "train.py:70"),
        ("caught/msrun", "exception", GATHER, "prog.py:16"),
        ("first_record", "abort", "Memory not enough", None),
        ("stale_file", "abort", "Memory not enough", None),
        ("long/job_small.log", "exception", "shard 17", "data.py:88"),
        ("long/single2_small.log", "exception", "shard 17", "data.py:88"),
        ("forms/jsonl.log", "exception", GATHER, "prog.py:16"),
        ("forms/tqdm_inside.log", "exception", GATHER, "prog.py:16"),
        ("forms/tqdm_before_exc.log", "exception", GATHER, "prog.py:16"),
        ("forms/windows.log", "exception", "For Stack", "prog.py:14"),
        ("hccl_timeout_no_traceback", "exception", "remote rank [3]", None),
        ("ctrl_c", "interrupted", "KeyboardInterrupt", None),
        ("mpirun_signal", "signal", "Segmentation fault", None),
        ("kernel_crash_notebook", "abort", "Kernel crashed", None),
        ("killed_workers", "killed", "main process disappeared", None),
        ("remote_traceback", "exception", "FileNotFoundError", "train.py:40"),
        ("dataset_getitem", "exception", "KeyError: 2", "dsfail.py:11"),
        ("dataset_map", "exception", "cannot reshape", "dsmap.py:6"),
        ("pytest_windows", "exception", "The dim of x", "net.py:8"),
        ("numbered_log_suffix", "exception", "initialization failed", "train.py:12"),
        ("loop_depth", "exception", "call depth", "loop.py:14"),
        ("loop_depth/rank_0", "exception", "call depth", "loop.py:14"),
        ("undefined_in_branch", "exception", "'first'", "branch.py:13"),
        ("branch_not_taken", "exception", "", "model.py:18"),
        ("bug_line_no_header", "exception", "For 'MatMul'", "model.py:21"),
    ],
)
def test_what_ended_the_run(path, ending, words, place):
    explanation = irquery.explain(f"endings/{path}")
    frame = explanation.user_frame
    assert (explanation.ending, frame and str(frame).rpartition("/")[2]) == (ending, place)
    assert words in (explanation.message or "")
    assert bool(explanation.warnings) == (path == "stale_file")


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("caught/healthy_caught.log", "ends with: Training finished."),
        ("forms/healthy_word.log", "ends with: done"),
        ("harmless_error_log", "No module named 'te'"),
        ("harmless_error_notebook", "ends with: 0.93"),
        ("logged_exception", "request failed: For 'MatMulExt'"),
    ],
)
def test_no_sign_of_a_failure(path, words):
    result = run(f"explain endings/{path}")
    assert (result.status, words in result.out) == (1, True)
    assert run(f"explain --json endings/{path}")[:2] == (1, "")
    with pytest.raises(irquery.IrqueryError, match="no sign of a failure"):
        irquery.explain(f"endings/{path}")


def test_a_message_ends_with_its_cell():
    explanation = irquery.explain("endings/message_runs_on")
    assert (explanation.message, explanation.hints[0]) == ("TypeError: net takes 2 inputs", "It failed in cell 2.")


def test_an_error_that_a_cell_only_logged(tmp_path):
    cells = [{"outputs": [{"text": [logged("ERROR", "Get realpath failed")]}]}]
    assert run("explain", write(tmp_path, {"a.ipynb": json.dumps({"cells": cells})})).status == 1


def test_only_the_rank_that_failed_is_explained():
    assert [each.rank for each in irquery.explain_all("endings/caught/msrun")] == [2]


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (f"{TOP}ValueError: bad\nits second line\n", "exception"),
        (f"{INNER}ValueError: bad\n", "exception"),
        (f"{INNER}ValueError: bad\nUsed peak memory usage (without fragments): 0M\n", "exception"),
        (f"{INNER}ValueError: bad\nrequest served\n", None),
        (f"{TOP}ValueError: bad\n2026-01-01 - INFO - {{ Epoch:[  1/  2], step:[ 2/ 9], loss: 1.5\n", None),
        (f"{TOP}ValueError: step 5 has a loss of 7\n", "exception"),
        (f"{TOP}ValueError: bad\nSegmentation fault (core dumped)\n", "exception"),
        (f"{TOP}ValueError: bad\n{TOP}KeyboardInterrupt\n", "exception"),
        (f"--- Logging error ---\n{TOP}TypeError: bad\n", None),
        (f"Process Process-1:\n{INNER}ValueError: bad\n", "exception"),
        ("MeanAbsoluteError: 0.0123\n", None),
        (logged("ERROR", "cannot open the device"), "exception"),
        (logged("ERROR", "cannot open the device") + "using the CPU\n", None),
        (logged("ERROR", "Worker process 7 exit with exception. Error code: -9."), "killed"),
        (logged("ERROR", "Worker process 7 exit with exception. Error code: -11."), "signal"),
        (logged("ERROR", "Worker process 7 exit with exception. Error code: 2."), None),
        (
            logged("ERROR", "Worker process 7 exit with exception. Error code: -9.")
            + f"{TOP}RuntimeError: a node is timed out\n",
            "killed",
        ),
        (f"{TOP}ValueError: bad\nstep 2\n\nProcess finished with exit code 1\n", "exception"),
        (f"{TOP}ValueError: bad\nstep 2\n\nProcess finished with exit code 0\n", None),
        ("retrying after error code: 9\n", None),
        ("step 2 loss 12.0\nTerminated\n", "interrupted"),
        ("slurmstepd: error: Detected 1 oom-kill event(s)\n", "killed"),
        ("Killed 3 idle workers\nAborted the upload\n", None),
    ],
)
def test_each_sign_of_an_ending(text, ending):
    assert ending_of(text) == ending


def test_a_crash_inside_the_program_shows_that_an_error_was_caught():
    crash = "Fatal Python error: Segmentation fault\n\nCurrent thread 0x7f (most recent call first):\n"
    assert ending_of(f'{TOP}ValueError: bad\n{crash}  File "/proj/train.py", line 12 in <module>\n') == "signal"


@pytest.mark.parametrize(("epochs", "status"), [((7, 7), 0), ((50, 50), 1), ((7, 8), 1), ((7,), 1)])
def test_ranks_that_all_stop_in_the_middle_were_probably_killed(tmp_path, epochs, status):
    logs = {f"worker_{rank}.log": f"epoch {epoch} of 50, loss 1.2\n" for rank, epoch in enumerate(epochs)}
    result = run("explain", write(tmp_path, logs))
    assert (result.status, "probably killed" in result.out) == (status, status == 0)


def test_a_rank_that_was_killed_follows_one_that_raised(tmp_path):
    write(tmp_path, {"worker_0.log": "Killed\n", "worker_1.log": f"{TOP}ValueError: bad\n"})
    assert [each.ending for each in irquery.explain_all(tmp_path)] == ["exception", "killed"]


def test_the_launchers_word_of_a_kill_leads_those_that_timed_out(tmp_path):
    kill = logged("ERROR", "Worker process 7 exit with exception. Error code: -9.")
    write(tmp_path, {"msrun.log": kill, "worker_0.log": f"{TOP}RuntimeError: a node is timed out\n"})
    assert irquery.explain(tmp_path).ending == "killed"


def test_a_lone_error_line_in_another_log_does_not_lead(tmp_path):
    folder = shutil.copytree("endings/branch_not_taken", tmp_path / "run")
    write(folder, {"rank_0/plog.log": logged("ERROR", "cannot read the profile")})
    assert irquery.explain(folder).user_frame.line == 18


def test_a_failure_in_an_installed_model_shows_both_lines():
    model = '  File "/v/site-packages/zoo/{}", line {}, in {}\n    f()\n'.format
    first = f"Traceback (most recent call last):\n{model('build.py', 3, 'build')}{model('utils.py', 48, 'check')}"
    link = "\nDuring handling of the above exception, another exception occurred:\n\n"
    text = f"{first}ValueError: odd\n{link}{TOP}{model('build.py', 5, 'build')}ValueError: Net: odd\n"
    (record,) = run("explain --json -", stdin=text).records
    assert [frame["line"] for frame in record["frames"]] == [9, 3, 48]
    assert (record["user_frame"]["line"], record["model_frame"]["line"]) == (9, 48)
    assert re.search(r"(?s)It became: ValueError: Net.*zoo/utils.py:48.*train.py:9", run("explain -", stdin=text).out)


def test_the_stack_of_another_node_is_not_the_failing_one():
    def section(title, body):
        return f"\n{'-' * 52}\n- {title}\n{'-' * 52}\n{body}\n"

    own = section("The Function Call Stack: (For framework developers)", "In file /proj/layer.py:318/y = f(x)/")
    other = section("The Traceback of Net Construct Code:", "# 0 In file /proj/loss.py:312\n    z = g(y)")
    assert irquery.explain(RuntimeError(f"operator Add failed\n{own}{other}")).user_frame.line == 318


def test_an_analyze_fail_belongs_to_the_log_with_its_error_whatever_the_rank(tmp_path):
    log = shutil.copytree("endings/undefined_in_branch", tmp_path / "run") / "train.log"
    log.write_text("".join(f"[1,3]<stderr>:{line}\n" for line in log.read_text().splitlines()))
    (explanation,) = irquery.explain_all(tmp_path)
    assert (explanation.user_frame.line, explanation.warnings) == (13, ())


def test_the_cause_is_found_in_the_middle_of_a_long_log(tmp_path):
    """Errors of both kinds stand before and after it, in parts that are left out."""
    steps, caught = "step 1, loss 0.5\n" * 20_000, f"{TOP}TimeoutError: upload 7\n"
    exiting = logged("INFO", "releasing") * 3_000 + f"Exception ignored in: f\n{INNER}AttributeError: gone\n"
    cause = Path("endings/numbered_log_suffix/device0/train.log0").read_text()
    write(tmp_path, {"a.log": (caught + steps) * 30 + cause + exiting * 30})
    assert irquery.explain(tmp_path).user_frame.line == 12
