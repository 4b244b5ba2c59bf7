"""The checks of a compiler's tests that need no loop: calls, parameters, graphs, negation and type variables."""

import re
from pathlib import Path

import pytest

import irquery
from irquery.output.text.terminal import width
from irquery.testing import assert_absent, assert_count, assert_every, assert_graph, assert_inputs

from support import LENET, T, count, error_of, failure, ir, run, write

LAZY = "cases/sharded/lazy"
FLOW = "2.10.0/control_flow"


def test_calls_of_one_graph():
    (text,) = [file.read_text() for file in Path(LAZY).rglob("*.ir")]
    (forward,) = set(re.findall(r"= call @([^(]+)\(", text))
    assert count("--callee", f"@{forward}", LAZY) == text.count("= call @") == 2
    assert count("--callee '*◂*'", LAZY) == text.count("[@Partial(@") == 2
    assert count("--match", f"call @{forward}(...)", LAZY) == 2
    assert count("--match 'call @nosuch(...)'", LAZY) == 0
    line = re.search(r"%\d+\(.*\) = call @.*", text)[0]
    assert count("--match", line, LAZY) >= 1
    assert count("--match", line.replace(forward, "nosuch"), LAZY) == 0


@pytest.mark.parametrize("dump", [FLOW, "1.6.1/control_flow"])
def test_a_call_through_a_switch_proves_no_absence(dump):
    assert "a Switch or a parameter chooses" in failure(assert_absent, dump, callee="*✓*")
    assert "may match" in failure(assert_absent, dump, match="call @*✓*")
    assert count("--callee '*[✓✗]*'", dump) >= 1


def test_an_unknown_callee_may_be_a_graph_that_is_passed_on(tmp_path):
    other = "subgraph attr:\nsubgraph @f_2(%para3_z) {\n  Return(%para3_z)\n}\n"
    records = ["%0(a) = Partial(@f_2)", "%1(b) = %0(%para1_x)", "%2(c) = J(@f_2)", "%3(d) = %2(%1)", "Return(%3)"]
    write(tmp_path, {"a.ir": ir(*records).replace("subgraphs: 1", "subgraphs: 2") + other})
    result = run("count --callee f_2", tmp_path / "a.ir")
    assert (result.out, "1 more call may run" in result.err) == ("1\n", True)
    assert run("count --expect 0 --callee net_1", tmp_path / "a.ir").status == 0


def test_count_parameters():
    header = re.findall(r"(?m)^%para\d+_.*", Path(f"{LENET}/31_validate_0032.ir").read_text())
    floats = sum("Float32" in line for line in header)
    assert count("--params", LENET) == len(header)
    assert_count(LENET, floats, params=True, dtype="float32")
    assert run("count --json --params --by dtype", LENET).records[0] == {"key": "Float32", "count": floats}
    assert "%para1_data" in failure(assert_absent, LENET, params=True, op="Conv2D")
    assert "parameters have no op" in error_of("count --params --by op", LENET)


def test_attributes_of_a_graph():
    assert_graph(LAZY, "*▸*Two_construct*", attr=["cell_reuse=1", {"no_inline": True}])
    assert "has no cell_reuse" in failure(assert_graph, LAZY, "*Two_construct*", attr="cell_reuse")
    assert "has cell_reuse: 1" in failure(assert_graph, LAZY, "*▸*", attr="cell_reuse=0")
    assert "there is none" in failure(assert_graph, LAZY, "Two_construct")
    with pytest.warns(irquery.IrqueryWarning, match="less_bn is 0"):
        assert_graph(LAZY, "*▸*", attr="less_bn")


HALF, WIDE, SQUARE = "<Tensor[Float16], (2, 3)>", "<Tensor[Float32], (2, 6)>", "<Tensor[Float32], (2, 2)>"
PAIR = "<Tuple[Tensor[Float32]*2], TupleShape((2, 3), (2, 3))>"
GRAPH = ir(
    f"%0(a) = Cast(%para1_x, I64(42))\n: ({T}, <Int64, NoShape>) -> ({HALF})",
    f"%1(b) = Load(%0, UMonad[U])\n: ({HALF}, <UMonad, NoShape>) -> ({HALF})",
    f"%2(c) = Neg(%1)\n: ({HALF}) -> ({HALF})",
    f"%3(d) = Neg(%para2_y)\n: ({T}) -> ({T})",
    f"%4(e) = Tile(%3)\n: ({T}) -> ({WIDE})",
    f"%5(f) = MakeTuple(%3, %3)\n: ({T}, {T}) -> ({PAIR})",
    f"%6(g) = Broadcast(%5)\n: ({PAIR}) -> ({PAIR})",
    f"%7(h) = Neg(%4)\n: ({WIDE}) -> ({SQUARE})",
    f"Return(%7)\n: ({SQUARE})",
)


@pytest.mark.parametrize(
    ("pattern", "ids"),
    [
        ("Neg(!Cast)", "3 7"),
        ("Neg(!Cast|Tile)", "3"),
        ("Neg(!Load)", "3 7"),
        ("Neg(!Cast(Neg))", "7"),
        ("Neg(!Cast : <_, (2, 3)>)", "3"),
        ("!Tile(Neg)", None),
        ("Cast(_, !Float16)", ""),
        ("Cast(_, !Float32)", "0"),
        ("Neg|Tile|Cast(_ : <_, %s>, ...) : <_, %s>", "0 2 3"),
        ("Neg|Tile|Cast(_ : <%t>, ...) : <Tensor[%t]>", "2 3 4 7"),
        ("Tile(_ : <_, (%n, _)>) : <_, (%n, _)>", "4"),
        ("Neg : <_, (%n, %n)>", "7"),
        ("Broadcast(_ : <_, %s>) : <_, %s>", "6"),
        ("Cast : <%t>; Neg : <%t>", "2"),
    ],
)
def test_negation_and_type_variables(tmp_path, pattern, ids):
    found = [node.id for node in irquery.load(write(tmp_path, {"a.ir": GRAPH}) / "a.ir").find(match=pattern)]
    assert found == ([None] if ids is None else [f"%{number}" for number in ids.split()])


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [
        ("!_", "`!` takes only names"),
        ("Neg @f", "a graph comes after `call`"),
        ("Neg(%s) : <_, %s>", "both a shape and a value"),
        ("Neg : <%s, %s>", "both a dtype and a shape"),
    ],
)
def test_mistakes_in_the_new_forms(pattern, hint):
    assert hint in error_of("count --match", pattern, LENET)


def test_inputs_take_a_dtype_for_a_type_id(tmp_path):
    file = write(tmp_path, {"a.ir": GRAPH}) / "a.ir"
    assert_inputs(file, "Cast", ["x", "Float16"])
    assert_inputs(file, "Cast", ["x", 42])
    assert "it has [x, 42]" in failure(assert_inputs, file, "Cast", ["x", "Float32"])


def test_inputs_take_the_dtype_that_the_back_end_has_moved():
    assert_inputs("2.10.0/amp", "Cast {dst_type: Float32}", ["_", "Float32"], stage="insert_cast_cpu")


def test_a_failure_fits_120_columns(tmp_path):
    deep = write(tmp_path, {f"{'模型' * 40}/{'a' * 130}/a.ir": GRAPH})
    messages = [
        failure(assert_absent, LAZY, nodes=True),
        failure(assert_every, "cases/sharded/zero", op="AllGather", has={"attr": "instance_name=x"}),
        failure(assert_absent, deep, op="Neg"),
    ]
    for message in messages:
        assert max(map(width, message.splitlines())) <= 120
    assert "a" * 130 in re.sub(r"\n *", "", messages[2])
