"""A selector means what it says, or is refused."""

import pytest

import irquery
from irquery.model.traversal import find_nth

from support import LENET, T, chain, count, error_of, ir, run, write

REF = "<Ref[Tensor[Float32]], (2, 3)>"
HALF = "<Tensor[Float16], (2, 3)>"
DEVICE = "<Float32xDefaultFormat[const vector]{2, 3}>"
LAYOUT = "({'device_matrix': (2, 2), 'tensor_map': ((1, 0), -1)}, {'device_matrix': (2, 2), 'tensor_map': (0, 1)})"
GRAPH = ir(
    f"%0(a) = Cast(%para1_x, I64(42)) primitive_attrs: {{recompute: Bool(0)}}\n: ({T}, <Int64, NoShape>) -> ({HALF})",
    "%1(b) = MatMul(%0, %0) {instance name: forward_op_7} "
    f"primitive_attrs: {{in_layout: {LAYOUT}, recompute: Bool(1), stride: (1, 2, 3), fusion: I64(1)}}"
    f"\n: ({HALF}, {HALF}) -> ({HALF})\n: ({DEVICE}, {DEVICE}) -> ({DEVICE})",
    f"%2(c) = Assign(%para2_y, %1)\n: ({T}, {HALF}) -> ({REF})",
    f"%3(d) = Cast(%2, I64(48))\n: ({REF}, <Int64, NoShape>) -> (<Tensor[Complex64], (-1, 4)>)",
    f"Return(%3)\n: ({T})",
)


@pytest.fixture
def file(tmp_path):
    return write(tmp_path, {"net.ir": GRAPH}) / "net.ir"


@pytest.mark.parametrize(
    ("option", "value", "ops"),
    [
        ("--not-op", "[CR]*", "MatMul Assign"),
        ("--device-dtype", "float32", "MatMul"),
        ("--device-dtype", "float16", ""),
        ("--shape", "-1,4", "Cast"),
        ("--attr", "instance_name=forward_op*", "MatMul"),
        ("--attr", "instance_name=backward*", ""),
        ("--attr", "in_layout=({'tensor_map': ((1, 0), -1), ...}, ...)", "MatMul"),
        ("--attr", "in_layout=({'tensor_map': ((1, 0), -1)}, ...)", ""),
        ("--attr", "in_layout=({tensor_map: (0, 1), ...}, ...)", ""),
        ("--attr", "in_layout=(..., {tensor_map: (0, 1), device_matrix: _})", "MatMul"),
        ("--attr", "stride=(..., 2, ...)", "MatMul"),
        ("--attr", "stride=(1, ..., 2)", ""),
        ("--attr", "fusion=+1", "MatMul"),
        ("--match", "_ {instance_name: forward*, ...}", "MatMul"),
        ("--match", "_ : <Ref[Tensor[Float32]]>", "Assign"),
        ("--match", "_ : <Ref[...]>", "Assign"),
        ("--match", "_ : <Ref[Tensor[Float16]]>", ""),
        ("--match", "Cast(_, Float16) : <Float16>", "Cast"),
        ("--match", "Cast(_, Float32)", ""),
        ("--match", "Cast(Assign, complex64)", "Cast"),
        ("--match", "Cast(_, _ : <Scalar>)", "Cast Cast"),
        ("--match", "MatMul(Cast#0, _)", "MatMul"),
        ("--match", "MatMul(Cast#1, _)", ""),
    ],
)
def test_what_is_selected(file, option, value, ops):
    result = run("find --json", option, value, file)
    assert result.status < 2, result.err
    assert [record["op"] for record in result.records] == ops.split()


UNSUPPORTED = {
    "--attr": [
        *("fusion>0", "fusion!=0", "fusion==1", "fusion=>0", "fusion=<2", "fusion:1", "fus*", "fusion=1|2"),
        *("fusion=0..2", "fusion=I64(_)", "stride=1,2,3", "stride=(1 2 3)", "stride=(1,2", "stride=(1,,3)"),
        *("stride={1, 2}", "stride=(>0, ...)", "instance_name=^forward", "instance_name='a", "instance_name=forw..."),
    ],
    "--shape": ["2,,3", "2_3", "2x3", "-3", "-2,3", "(2,3", "2.0,3", "*,3"],
    "--dtype": ["Tensor[Float16]", "float*"],
    "--device-dtype": ["half-float"],
    "--not-op": ["Cast,MatMul"],
    "--at": ["net.py:", "net.py:x", "net", "*.py"],
    "--by": ["attr:", "attr:a=1", "colour"],
    "--match": [
        *("_ : <Tuple[Tensor[Float32]]>", "_ : <Float32[Tensor]>", "_ : <Tensor[Tensor]>", "_ : <Tuple, (2)>"),
        *("_ : <Tensor, (-3)>", "_ {fusion=1}", "_ {fusion: >0}", "Cast(_, 40..50)", "C*#0", "Cast|MatMul#0"),
    ],
}


@pytest.mark.parametrize(("option", "value"), [(key, each) for key, values in UNSUPPORTED.items() for each in values])
def test_unsupported_syntax_is_an_error(file, option, value):
    assert error_of("count", option, value, file)


def test_python_values(file):
    dump = irquery.load(file)
    assert dump.count(attr={"in_layout": (..., {"tensor_map": (0, 1), ...: ...})}) == 1
    assert dump.count(not_op=["Cast", "Return"]) == 2
    for selectors in ({"attr": {"fusion": {1, 2}}}, {"attr": {"fusion": range(3)}}, {"shape": (2.5, 3)}):
        with pytest.raises(irquery.IrqueryError):
            dump.count(**selectors)


def test_a_string_proves_nothing_about_a_number(file):
    assert "printed as 1 here" in error_of("count --attr fusion=one --expect 0", file)
    assert "printed as 1 here" in error_of("count --match '_ {fusion: one}' --expect 0", file)


def test_a_type_in_the_place_of_an_input_proves_nothing(file):
    assert "read as a constant" in error_of("count --match 'Cast(Tensor[Float32], _)' --expect 0", file)


def test_an_unknown_input_has_no_known_type(tmp_path):
    write(tmp_path, {"net.ir": ir(f"%0(a) = Abs(%9)\n: ({T}) -> ({T})", "Return(%0)")})
    result = run("count --match 'Abs(_ : <Ref[...]>)'", tmp_path / "net.ir")
    assert result.out == "0\n"
    assert "may match" in result.err


def test_warnings(file):
    assert "recompute is false on 1 matching node" in run("count -q --attr recompute", file).err
    assert "NumPy's int64" in run("count -q --dtype i8", file).err
    assert "no width" in run("count -q --dtype float", file).err
    assert "Cast is not left out" in run("count -q --not-op cast", file).err
    for selector in ("--attr recompute=true", "--attr recompute --op MatMul", "--dtype I8"):
        assert "warning" not in run(f"count -q {selector}", file).err


def test_find_shows_dtypes(file):
    cast, matmul, assign, last_cast, _ = run("find --nodes", file).out.splitlines()
    assert "42 (Float16)" in cast
    assert "48 (Complex64)" in last_cast
    assert "[device Float32]" in matmul
    assert "[device" not in assign
    assert run("find --json --op MatMul", file).records[0]["device_dtypes"] == ["Float32"]


def test_no_device_types_is_missing_data():
    assert "has no device types; these stages have them" in error_of(f"count --device-dtype float32 {LENET}")


def test_several_keys(file):
    rows = run("count --json --op Cast --op MatMul --by op --by rank --by attr:recompute", file).records
    expected = [["Cast", 0, "false"], ["Cast", 0, None], ["MatMul", 0, "true"]]
    assert rows == [{"key": key, "count": 1} for key in expected]
    assert irquery.load(file).count_by("attr:fusion") == {None: 4, 1: 1}


def test_a_whole_source_file():
    assert count(f"--op Conv2D --at lenet_train.py {LENET}") == 2
    assert count(f"--op Conv2D --at other.py {LENET}") == 0


def test_graph_id(tmp_path):
    files = {"graph_build_0_0001.ir": chain("Abs"), "graph_build_1_0002.ir": chain("Abs", "Abs")}
    write(tmp_path, files | {"1_validate_0000.ir": chain("Neg")})
    assert [count(f"--op Abs --graph-id {number}", tmp_path) for number in (0, 1)] == [1, 2]
    assert "the graph ids are 0, 1" in error_of("count --op Abs --graph-id 2", tmp_path)


def test_positions_follow_the_data_and_not_the_text():
    text = ir("%0(a) = Abs(%para1_x)", "%1(b) = Abs(%para2_y)", "%2(c) = Add(%1, %0)", "Return(%2)")
    graph = irquery.parse(text).entry
    assert [find_nth(graph, "Abs", number).id for number in (0, 1)] == ["%1", "%0"]
    assert find_nth(graph, "Abs", 2) is None


def test_producers_and_consumers():
    cast, matmul, assign, last_cast, _ = irquery.parse(GRAPH).nodes
    assert matmul.producers() == [cast]
    assert last_cast.producers(2) == [assign, assign.inputs[0], matmul, 48]
    assert cast.consumers(2) == [matmul, assign]
