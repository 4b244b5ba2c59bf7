"""What `explain` reads from the graphs of an analyze_fail file."""

import re

import pytest

import irquery

from support import FIXTURES, RELEASES, run

# The file, the user's line, the operator, and what the screen also shows. `...` is any text on the same line.
CASES = [
    ("argcount.ir", 15, "Model.construct", ["function is 2", "arguments is 3", "input 2 Float32() ...batch2"]),
    ("bprop_shape.ir", 11, "MatMulExt", ["input 0 Float32(2, 5)", "input 1 Float32(3, 5) the variable w"]),
    ("dense_shape.ir", 17, "MatMul", ["Layer: .../fc1-Dense", "(2, 512) ...prog.py:16", "Your call: fc1"]),
    ("kwargs.ir", 13, "ReduceMean", ["keyword axis Int64 1", "keyword keepdims Bool"]),
    ("recursion.ir", 10, "shrink", ["a call of shrink", "prog.py:10 ...(at least 18 times)"]),
    ("reshape_size.ir", 15, "view", ["Float32(2, 5, 20) q, ...prog.py:14", "(2, 5, 4, 4)", "input 1 Int64 5"]),
    ("seq_conv.ir", 14, "Conv2D", ["Layer: body-SequentialCell/2-SequentialCell/0-Conv2d"]),
    ("stack_dtype.ir", 14, "Stack", ["element 3 has been Float16 since ...prog.py:11"]),
    ("int_input.ir", 13, "MatMul", ["input 0 has been Int32 since ...prog.py:11"]),
    ("type_join.ir", 10, "Switch", ["true branch Float32 ...prog.py:11", "false branch Float16 ...prog.py:13-14"]),
    ("join_swapped.ir", 7, "Switch", ["true branch Float16 ...prog.py:8-9", "false branch Float32 ...prog.py:11"]),
    ("class_call.ir", 22, "Reshape", ["input 1 ...(4, 4)"]),
    ("concat_shape.ir", 30, "Concat", ["element 1 has been (3, 2) since ...prog.py:28"]),
    ("notebook_concat.dat", 6, "Concat", ["(1, 8, 4, 4) the argument low", "(1, 8, 6, 6) the argument high"]),
    ("parameter_called.ir", 9, "fn", ["the argument left", "Int32(2) an argument"]),
    ("python_fallback.ir", 6, "bool(type(x) is not int)", []),
    ("alpha_2.0.dat", 6, "add", ["Float32(4, 5) the argument b", "net.py:11"]),
]


def screen(arguments, **options):
    return re.sub(" +", " ", run(f"explain {arguments}", **options).out)


@pytest.mark.parametrize(("name", "line", "op", "shown"), CASES, ids=[case[0] for case in CASES])
def test_the_line_the_operator_and_the_cause(name, line, op, shown):
    (record,) = run(f"explain --json failed_calls/{name}").records
    assert (record["user_frame"]["line"], record["op"]) == (line, op)
    out = screen(f"failed_calls/{name}")
    for text in shown:
        assert re.search(".*".join(map(re.escape, text.split("..."))), out), text
    assert not re.search(r"the result of|ClassType|resolve|Parameter_\d|CNode|[↓✓✗]", out)
    assert len(out.splitlines()) <= 32


@pytest.mark.parametrize(
    ("name", "type_"),
    [("bprop_shape.ir", "Float32(3, 5)"), ("dense_shape.ir", "Float32(2, 512)"), ("concat_shape.ir", "List[")],
)
def test_an_input_is_listed_once(name, type_):
    assert screen(f"failed_calls/{name}").count(type_) == 1


def test_a_branch_is_not_a_call():
    assert "if self.has_bias" in screen("--all-frames failed_calls/seq_conv.ir")
    assert "> /home/user/project/prog.py:14 return self.body(x)\n ... 2 library" in screen("failed_calls/seq_conv.ir")


def test_a_recursion_is_shown_once():
    stack = screen("failed_calls/recursion.ir").partition("Call stack")[2]
    assert re.findall(r"prog.py:(\d+)", stack) == ["13", "10"]


def test_an_undefined_name_has_no_operator_and_each_line_has_its_own_text():
    explanation = irquery.explain("failed_calls/undefined_branch.ir")
    assert explanation.op is None
    assert "'bonus'" in explanation.message
    assert (explanation.user_frame.line, explanation.user_frame.text.strip()) == (10, "bonus = x * 2")
    frame = irquery.explain("failed_calls/undefined_branch.log").user_frame
    assert (frame.line, frame.text.strip()) == (11, "return x + bonus")


@pytest.mark.parametrize("broken", ["%para1_fn(%para2_left, [[)", "?!? what", "%para1_fn(%para2_left"])
def test_a_failing_node_that_cannot_be_parsed_gets_a_warning(broken):
    text = (FIXTURES / "failed_calls/parameter_called.ir").read_text()
    assert "could not be parsed" not in screen("-", stdin=text)
    damaged = text.replace("%para1_fn(%para2_left, %para3_7)", broken)
    assert "The failing node could not be parsed" in screen("-", stdin=damaged)


@pytest.mark.parametrize("release", RELEASES)
def test_every_release_names_the_layer(release):
    assert re.search(r"Layer: (block-Block/second-Projection|head-Head)\n", screen(f"{release}/shape_error"))


def test_branch_types_reach_python_and_json():
    path = "failed_calls/type_join.ir"
    (record,) = run("explain --json", path).records
    expected = [("true", "Float32", 11, 11), ("false", "Float16", 13, 14)]
    assert [
        (each.label, each.type, each.frame.line, each.last_line) for each in irquery.explain(path).branches
    ] == expected
    assert [(b["label"], b["type"], b["frame"]["line"], b["last_line"]) for b in record["branches"]] == expected


def test_since_when_an_input_has_its_dtype_reaches_python_and_json():
    path = "failed_calls/stack_dtype.ir"
    (record,) = run("explain --json", path).records
    reports = irquery.explain(path).call_reports
    found = [(each.label, each.value, each.frame.line) for report in reports for each in report.odd_inputs]
    assert found == [("element 3", "Float16", 11)]
    listed = [each for report in record["call_reports"] for each in report["odd_inputs"]]
    assert [(each["label"], each["value"], each["frame"]["line"]) for each in listed] == found
