"""`explain`."""

import dataclasses
import re

import pytest

import irquery

from support import FIXTURES, LENET, RELEASES, VALIDATE, error_of, run, write

LOG = (FIXTURES / "2.10.0/shape_error/error.log").read_text()


@pytest.mark.parametrize("release", ["1.6.1", "2.10.0"])
@pytest.mark.parametrize("path", ["", "error.log", "rank_0/om/analyze_fail.*"])
def test_the_third_check_of_test_debug_info(release, path):
    assert "return x[1.2:]" in run(f"explain '{release}/seed_slice_error/{path}'").out
    assert irquery.explain(f"{release}/seed_slice_error/{path}").user_frame.text.strip() == "return x[1.2:]"


@pytest.mark.parametrize(
    ("release", "op", "shapes", "line"),
    [("2.10.0", "matmul", [[2, 8], [16, 4]], 15), ("1.6.1", "MatMul", [[2, 4], [5, 3]], 16)],
)
def test_a_shape_error(release, op, shapes, line):
    (record,) = run(f"explain --json {release}/shape_error").records
    assert record.keys() >= {"message", "op", "input_types", "frames", "user_frame"}
    assert (record["op"], record["input_shapes"]) == (op, shapes)
    assert (record["user_frame"]["path"], record["user_frame"]["line"]) == ("/home/user/project/shape_error.py", line)


@pytest.mark.parametrize("release", RELEASES)
def test_every_release_names_the_operator_the_line_and_the_message(release):
    explanation = irquery.explain(f"{release}/shape_error")
    assert explanation.op.lower() == "matmul"
    assert "matmul" in explanation.user_frame.text
    assert "MatMul" in explanation.message


def test_the_screen_has_a_caret_and_the_producers():
    out = run("explain 2.10.0/shape_error").out
    assert "    y = self.matmul(y, self.weight)\n        ^~~~~~~~~~~~~~~~~~~~~~~~~~~\n" in out
    assert "shape_error.py:14  y = ops.relu(x)" in out


def test_a_file_without_the_message_says_so():
    assert "not in this file" in run("explain 1.6.1/shape_error/rank_0/om/analyze_fail.dat").out


@pytest.mark.parametrize(
    "text",
    [LOG, LOG.replace("\n", "\r\n"), "\x1b[31m" + LOG.replace("\n", "\x1b[0m\n"), "E   " + LOG.replace("\n", "\nE   ")],
    ids=["plain", "crlf", "colour", "pytest"],
)
def test_a_pasted_traceback(text):
    (record,) = run("explain --json -", stdin=text.encode()).records
    assert (record["op"], record["user_frame"]["line"], record["input_types"]) == ("MatMul", 15, [])


def test_an_exception_that_a_test_caught():
    explanation = irquery.explain(ValueError(LOG.rpartition("ValueError: ")[2]))
    assert explanation.user_frame.line == 15
    assert explanation.message.startswith("ValueError: For 'MatMul'")


def test_a_back_end_error_lists_its_innermost_frame_first():
    log = "RuntimeError: Launch failed\n\n- The Function Call Stack:\nIn file /m/a.py:9/  inner()/\nIn file /m/a.py:2/  outer()/\n"
    assert [frame["line"] for frame in run("explain --json -", stdin=log).records[0]["frames"]] == [2, 9]


def test_each_rank_is_explained(tmp_path):
    data = (FIXTURES / "2.10.0/shape_error/rank_0/om/analyze_fail.ir").read_bytes()
    write(tmp_path, {f"rank_{rank}/om/analyze_fail.ir": data for rank in (0, 1)})
    assert len(run("explain --json", tmp_path).records) == 2
    assert "rank_1" in irquery.explain(tmp_path, rank=1).file


@pytest.mark.parametrize(("path", "message"), [(VALIDATE, "marks no failure"), (LENET, "no analyze_fail file")])
def test_what_is_no_failure(path, message):
    assert message in error_of("explain", path)


def test_a_message_keeps_its_empty_lines_where_a_section_closes_it():
    message = "ValueError: first\n\nsecond"
    assert run("explain --json -", stdin=f"{message}\n\n{'-' * 40}\n").records[0]["message"] == message
    assert run("explain --json -", stdin=f"{message}\n").records[0]["message"] == "ValueError: first"
    assert irquery.explain(ValueError("first\n\nsecond")).message == message


def test_a_long_message_says_where_it_is_cut():
    out = run("explain -", stdin="ValueError: " + "".join(f"line {n}\n" for n in range(30))).out
    assert "line 7\n... 14 lines; --json has the whole message\nline 22\n" in out


def test_a_very_deep_stack_is_pointed_out():
    text = (FIXTURES / "1.6.1/shape_error/rank_0/om/analyze_fail.dat").read_text()
    assert "max_call_depth" not in run("explain -", stdin=text).out
    assert "1000 deep, and the file shows 4" in run("explain -", stdin=text.replace("--> 3\n", "--> 999\n")).out


def test_a_cell_is_not_taken_for_an_operator():
    assert "from a call of construct" in run("explain 1.6.1/shape_error").out


def test_a_node_on_line_0_is_shown_by_its_user():
    text = (FIXTURES / "1.6.1/seed_slice_error/rank_0/om/analyze_fail.dat").read_text()
    out = run("explain -", stdin=text.replace("(85)/            return x[1.2:]/#[CNode]5", "(0)/")).out
    assert "Its result is used here:\n/home/user/project/test_debug_info.py:85\n    return x[1.2:]" in out


@pytest.mark.parametrize(("first", "other"), [("- ", "  "), (" - ", "   "), ("# ", "# ")])
def test_a_gradient_kernel_is_explained_by_its_forward_node(first, other):
    lines = ["RuntimeError: no kernel", "The function call stack:", "In file /e/site-packages/g.py(7)/ dx = g(d)/"]
    lines += [
        "Corresponding forward node candidate:",
        f"{first}In file /m/a.py(9)/ inner()/",
        f"{other}In file /m/a.py(2)/ outer()/",
    ]
    assert [frame["line"] for frame in run("explain --json -", stdin="\n".join(lines)).records[0]["frames"]] == [2, 9]


def test_explanations_of_different_ranks_are_not_equal(tmp_path):
    write(tmp_path, {f"worker_{rank}.log": "ValueError: no data\n" for rank in (0, 1)})
    first, second = irquery.explain_all(tmp_path / "worker_0.log", tmp_path / "worker_1.log")
    assert (first.rank, second.rank) == (0, 1)
    assert dataclasses.replace(first, file=second.file) != second


def test_a_bug_line_may_stand_in_place_of_the_header():
    text = (FIXTURES / "failed_calls/argcount.ir").read_text()
    start, end = re.search(r"# =+\n# The following shows the IR", text).start(), text.index("subgraph attr:")
    module = irquery.parse(text[:start] + "BUG: Failed to find context for: f_5\n\n" + text[end:])
    assert len(module.graphs) == text.count("\nsubgraph @")
    assert module.failure.nodes
    assert not module.unparsed
