"""`explain` on logs as users have them. A log with a prefix, an indent or later noise gives the clean log's answer."""

import gzip
import json
import os
import random
import re
import shutil

import pytest

import irquery

from support import FIXTURES, LENET, error_of, run, write

CLEAN_LOGS = sorted(
    str(file.relative_to(FIXTURES))
    for file in FIXTURES.glob("**/*.log")
    if file.name == "error.log" or "calls" in str(file)
)
GATHER = (FIXTURES / "failures/runtime_gather/error.log").read_text()
TRACEBACK = 'Traceback (most recent call last):\n  File "/proj/train.py", line 9, in <module>\n    out = net(x)\n'
LIBRARY_TRACEBACK = (
    'Traceback (most recent call last):\n  File "/usr/lib/python3.9/queue.py", line 3, in put\n    send()\n'
)


def logged(level, module, text, process=7, time="03:04:05"):
    return f"[{level}] {module}({process},7f00,python):2024-01-02-{time}.006.007 [mindspore/a.cc:20] Run] {text}\n"


PREFIXES = {
    "torchrun": lambda n: "[rank0]: ",
    "time": lambda n: f"2024-05-06 07:{n // 60 % 60:02}:{n % 60:02},123 ",
    "CI": lambda n: f"2024-05-06T07:08:{n % 60:02}.{n:07}Z ",
    "mpirun": lambda n: "[1,3]<stderr>:",
    "srun": lambda n: " 3: ",
    "compose": lambda n: "trainer-1  | ",
    "indent": lambda n: "    ",
    "tab": lambda n: "\t",
    "quote": lambda n: "> ",
    "cat -n": lambda n: f"{n + 1:6}\t",
    "two": lambda n: f"[{n / 7:9.3f}] [rank2]: ",
}
NOISES = {
    "none": "",
    "ignored": f"Exception ignored in: <function Pool.__del__ at 0x7f>\n{LIBRARY_TRACEBACK}AttributeError: no attribute 'x'\n",
    "worker": f"Process ForkProcess-2:\n{LIBRARY_TRACEBACK}BrokenPipeError: [Errno 32] Broken pipe\n",
    "pipe": f"{LIBRARY_TRACEBACK}EOFError\n",
    "msrun": logged("ERROR", "ME", "Worker process 7 exit with exception.", 1)
    + f"{LIBRARY_TRACEBACK}RuntimeError: Distributed job exited with exception. Please check logs in directory: .\n",
    "wrapped": f"\nThe above exception was the direct cause of the following exception:\n\n{TRACEBACK}SystemError: failed\n",
    "warnings": logged("WARNING", "DEVICE", "Deinitialize.\nIn file /proj/other.py:3/x = 1/") * 3,
    "NUL": "\0" * 500 + "epoch 3\n",
    "logging": f"--- Logging error ---\n{LIBRARY_TRACEBACK}TypeError: not enough arguments\n",
    "killed": "run.sh: line 3: 4242 Killed                  python train.py\n",
}
CAUGHT = [
    "",
    f"{TRACEBACK}TimeoutError: upload timed out\n",
    GATHER,
    logged("ERROR", "ME", "summary write failed"),
    logged("CRITICAL", "DEVICE", "Memory not enough"),
]


def answer(text):
    (record,) = run("explain --json -", stdin=text).records
    return [record[key] for key in ("message", "op", "user_frame", "frames", "excerpt")]


@pytest.mark.parametrize("file", CLEAN_LOGS)
def test_prefixes_and_noise_change_nothing(file):
    clean, choose = (FIXTURES / file).read_text(), random.Random(file).choice
    expected = answer(clean)
    pairs = [(prefix, choose(list(NOISES))) for prefix in PREFIXES] + [
        (choose(list(PREFIXES)), noise) for noise in NOISES
    ]
    for prefix, noise in pairs:
        lines = f"{choose(CAUGHT)}step 1, loss 0.5\n{clean.rstrip()}\n\n{NOISES[noise]}".split("\n")
        text = choose(["\n", "\r\n"]).join(PREFIXES[prefix](number) + line for number, line in enumerate(lines))
        assert answer(text) == expected, (prefix, noise)


def explained(text):
    return run("explain --json -", stdin=text).records


def test_other_errors_are_listed():
    (record,) = explained(GATHER + NOISES["worker"])
    assert record["other_errors"] == ["BrokenPipeError: [Errno 32] Broken pipe"]
    assert "Other errors in the log:\n  BrokenPipeError" in run("explain -", stdin=GATHER + NOISES["worker"]).out


@pytest.mark.parametrize(
    "link", ["The above exception was the direct cause of", "During handling of the above exception,"]
)
def test_a_chain_leads_with_its_first_error(link):
    (record,) = explained(f"{TRACEBACK}KeyError: 'a'\n\n{link} ...:\n\n{TRACEBACK}ValueError: b\n")
    assert (record["message"], record["became"], record["other_errors"]) == ("KeyError: 'a'", "ValueError: b", [])


@pytest.mark.parametrize("last", ["AssertionError", "my.errors.Diverged: loss is 9", "KeyboardInterrupt"])
def test_any_exception_ends_a_traceback(last):
    (record,) = explained(f"50%|##| 5/10\r60%|##| 6/10{TRACEBACK}{last}\n")
    assert (record["message"], record["user_frame"]["line"]) == (last, 9)


def test_ranks_in_one_file_are_told_apart_by_their_prefix():
    other = f"{TRACEBACK}ValueError: bad\n".splitlines()
    lines = [f"[rank0]: {line}" for line in GATHER.splitlines()]
    for index, line in enumerate(other):
        lines.insert(2 * index + 1, f"[rank1]: {line}")
    records = explained("\n".join(lines))
    assert sorted((each["rank"], each["user_frame"]["line"], each["warnings"]) for each in records) == [
        (0, 16, []),
        (1, 9, []),
    ]


def test_mixed_ranks_with_no_prefix_get_a_warning():
    assert "several processes" in explained(f"{TRACEBACK}{TRACEBACK}ValueError: a\nValueError: b\n")[0]["warnings"][0]
    text = (
        logged("ERROR", "PARALLEL", "of another", 8)
        + logged("ERROR", "PARALLEL", "ours")
        + f"{TRACEBACK}ValueError: a\n"
    )
    (record,) = explained(text)
    assert (record["causes"], len(record["warnings"])) == (["ours"], 1)


def test_the_rank_that_failed_first_leads(tmp_path):
    lost = f"{TRACEBACK}RuntimeError: EI0002: The wait execution of the Notify register times out, rank {{}}\n"
    logs = {
        f"worker_{rank}.log": logged("INFO", "CORE", "step", time="01:00:00") + lost.format(rank) for rank in range(40)
    }
    logs["worker_5.log"] = logged("INFO", "CORE", "step", time="03:00:00") + f"{TRACEBACK}ValueError: later\n"
    logs["worker_9.log"] = logs["worker_8.log"] = logged("INFO", "CORE", "step", time="02:00:00") + GATHER
    out = run("explain", write(tmp_path, logs)).out
    assert re.findall(r"(?m)^== .*\((.*)\)", out) == ["ranks 8,9", "rank 5", "ranks 0-4,6,7,10-39"]
    assert out.count("This follows from another failure") == 1
    assert len(irquery.explain_all(tmp_path)) == 40


def test_the_stack_of_a_logged_record_is_innermost_first():
    stack = "#dmsg#The Function Call Stack:#dmsg#In file /proj/net.py:14/b = f(x)/\nIn file /proj/net.py:5/a = g(x)/\n"
    text = "For 'Gather', an index is too big"
    record = logged(
        "ERROR", "RUNTIME", f"Failed to launch kernel: Default/Gather-op1 and catch exception: {text}\n{stack}"
    )
    assert explained(f"{record}{TRACEBACK}RuntimeError: {text}\n")[0]["user_frame"]["line"] == 14


def test_a_device_names_its_node_before_the_traceback(tmp_path):
    text = logged("ERROR", "DEVICE", "Dump node (Default/Conv2D-op0) task error") + logged(
        "ERROR", "DEVICE", "EZ9999: Inner"
    )
    write(tmp_path, {"a.log": f"{text}{TRACEBACK}RuntimeError: run task error!\n"})
    explanation = irquery.explain(tmp_path / "a.log", LENET)
    assert (explanation.user_frame.line, explanation.op, explanation.causes[1]) == (25, "Conv2D", "EZ9999: Inner")


@pytest.mark.parametrize(("message", "causes"), [("Unsupported device target Ascend", 1), ("the shapes differ", 0)])
def test_a_failed_import_explains_only_the_device(message, causes):
    warning = logged(
        "WARNING", "CORE", "Load dynamic library: libmindspore_ascend.so.2 failed. libge_runner.so: no file"
    )
    assert len(explained(f"{warning}{TRACEBACK}RuntimeError: {message}\n")[0]["causes"]) == causes


def test_a_section_with_no_exception_line():
    rule = "-" * 52
    (record,) = explained(f"{rule}\n- Kernel error:\n{rule}\nLaunch kernel failed: Default/Conv2D-op0\n")
    assert (record["message"], record["op"]) == ("Kernel error: Launch kernel failed: Default/Conv2D-op0", "Conv2D")


HEADING = "-" * 75 + "\nValueError        Traceback (most recent call last)\n"
CELL = f"{HEADING}Cell In[3], line 2\n----> 2 f()\n\nCell In[2], line 5, in f()\n      4 def f():\n----> 5     g()\n\nValueError: bad"
LONG_LAYOUT = (
    "____ test_f ____\n\n    def test_f():\n>       g()\n\ntest_f.py:8: \n_ _ _ _\n\n>   h()\nE   ValueError: bad\n\n"
)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (CELL, "In[2]:5"),
        (
            f"{HEADING}/tmp/ipykernel_1/2.py in <module>\n      1 x = 1\n----> 2 g()\n\nValueError: bad",
            "/tmp/ipykernel_1/2.py:2",
        ),
        (f"{LONG_LAYOUT}/v/site-packages/mindspore/a.py:3: ValueError\n==== 1 failed ====", "test_f.py:8"),
        ("____ test_f ____\ntest_f.py:8: in test_f\n    g()\nE   ValueError: bad\n", "test_f.py:8"),
    ],
)
def test_tracebacks_of_ipython_and_pytest(text, place):
    (record,) = explained(text)
    frame = record["user_frame"]
    assert (record["message"], f"{frame['path']}:{frame['line']}", frame["text"].strip()) == (
        "ValueError: bad",
        place,
        "g()",
    )


def test_a_notebook(tmp_path):
    cells = [{"cell_type": "markdown"}, {"outputs": [{"text": ["step 1\n"]}, {"traceback": CELL.split("\n")}]}]
    assert str(irquery.explain(write(tmp_path, {"a.ipynb": json.dumps({"cells": cells})})).user_frame) == "In[2]:5"
    assert "not a whole Jupyter notebook" in error_of("explain", write(tmp_path, {"a.ipynb": "{"}))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.log", GATHER.encode("utf-16"), "UTF-16"),
        ("a.log", GATHER.encode("utf-16-le"), "UTF-16"),
        ("a.log.gz", gzip.compress(GATHER.encode()), "compressed"),
    ],
    ids=["with a mark", "without a mark", "gzip"],
)
def test_a_log_that_cannot_be_read_is_reported(tmp_path, name, content, cause):
    assert cause in error_of("explain", write(tmp_path, {name: content}))
    assert cause in run("explain", write(tmp_path, {"b.log": GATHER, "weights": b"\1\0\2" * 99})).err


def test_the_error_is_found_however_much_follows(tmp_path):
    steps, exiting = "step 1, loss 0.5\n" * 60_000, logged("INFO", "MD", "releasing a task")
    write(tmp_path, {"a.log": steps + GATHER + "\n" + (exiting * 500 + NOISES["worker"]) * 200})
    assert irquery.explain(tmp_path).op == irquery.explain(tmp_path / "a.log").op == "Gather"


def test_a_long_line_of_numbers():
    assert explained(f"{TRACEBACK}ValueError: bad\n\n{'# 1 ' * 250_000}\n")[0]["message"] == "ValueError: bad"


def test_dates_do_not_choose_between_a_log_and_an_analyze_fail(tmp_path):
    folder = shutil.copytree("failures/stale_fail", tmp_path / "run")
    os.utime(folder / "error.log", (0, 0))
    explanation = irquery.explain(folder)
    assert explanation.op == "Gather"
    assert "analyze_fail.ir is left over from an earlier run" in explanation.warnings[0]


@pytest.mark.parametrize(
    ("case", "line", "shown"),
    [
        ("select_fail", 16, ["InputDesc [0] is Int64", "support {float16"]),
        ("fail_divide", 26, ["4094 at dim index 1 cannot be divisible"]),
        ("fail_disagree", 28, ["mat_a [2, 2] and mat_b [1, 1]"]),
        ("oom_llama", 38, ["Failed in: Dense", "Layer: layers.3.up", "alive then"]),
    ],
)
def test_failures_on_ascend(case, line, shown):
    assert irquery.explain(f"ascend/{case}").user_frame.line == line
    out = run(f"explain ascend/{case}").out
    assert [text for text in shown if text not in out] == []


def test_only_the_first_record_of_a_module_is_a_cause():
    assert len(irquery.explain("ascend/fail_divide").causes) == 1


def test_what_is_alive_when_memory_runs_out():
    (record,) = run("explain --json ascend/oom_llama").records
    assert record["node"]["full_name"] == "Default/Dense-op18"
    assert record["memory"]["peak_bytes"] == record["memory"]["timeline"][72]  # The log gives the launch index.


# ---- Say only what is so


def test_a_gradient_after_a_custom_bprop_has_a_line_of_the_model():
    explanation = irquery.explain("explained/bprop_result")
    assert (explanation.user_frame.line, explanation.is_line_from_traceback) == (7, False)
    assert "`bprop`" in explanation.hints[0]


def test_every_input_has_its_row():
    inputs = irquery.explain("explained/tuple_inputs").call_reports[-1].inputs
    assert [each.label for each in inputs if not each.is_element] == [f"input {number}" for number in range(4)]
    assert all(f"input {number}" in run("explain explained/tuple_inputs").out for number in range(4))


@pytest.mark.parametrize(
    ("case", "op", "line"),
    [
        ("phi_line", "getitem", 6),
        ("operator_object_call/analyze_fail.dat", "norm", 7),
        ("operator_object_call/inline", "Tile", 6),
    ],
)
def test_the_call_and_the_line_that_the_user_wrote(case, op, line):
    explanation = irquery.explain(f"explained/{case}")
    assert (explanation.op, explanation.user_frame.line) == (op, line)


def test_an_error_while_the_first_one_is_decoded_comes_second():
    explanation = irquery.explain("explained/two_errors_in_analyze_fail")
    assert explanation.message.startswith("The width must be a positive number")


def test_two_calls_that_print_one_stack_are_two_candidates(tmp_path):
    folder = shutil.copytree("explained/two_gathers", tmp_path / "run")
    assert [node.user_frame.line for node in irquery.explain(folder).candidates] == [11, 12]
    next(folder.rglob("*type_inference*")).unlink()
    assert len(irquery.explain(folder).candidates) == 2


def test_a_parameter_is_found_by_its_name_before_its_number():
    text = (
        "subgraph @f(%para0_x) {\n  Return(@g)\n}\n"
        "subgraph @g parent: [subgraph @f](%para0_y) {\n  %0(a) = Neg(%para0_x)\n  Return(%0)\n}\n"
    )
    assert irquery.parse(text).nodes[1].inputs[0].name == "x"


def test_line_zero_is_not_shown():
    text = f"{LIBRARY_TRACEBACK}TypeError: bad\nThe function call stack:\n# 0 In file /proj/yolo.py(0)\n"
    out = run("explain -", stdin=text).out
    assert "/proj/yolo.py" in out
    assert "yolo.py:0" not in out


def test_the_warnings_of_the_peak_reach_the_explanation(tmp_path):
    folder = shutil.copytree("ascend/oom_llama", tmp_path / "run")
    (graph,) = folder.rglob("graph_build*")
    for order in folder.rglob("execute_order"):
        shutil.rmtree(order)
    (graph.parent / "actor_set").mkdir(exist_ok=True)
    (graph.parent / "actor_set/final_actor_set_kernel_graph_0.ir").write_text("[Kernel actors:1]\n")
    assert any("executor for few cores" in warning for warning in irquery.explain(folder).warnings)
