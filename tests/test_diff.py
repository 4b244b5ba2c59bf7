"""`diff`, isomorphism and node order."""

import re
from collections import Counter
from pathlib import Path

import pytest

import irquery

from support import FIXTURES, LENET, SAME_A, SAME_B, T, chain, error_of, ir, module_of, run, write


def changes(a, b, **options):
    found = irquery.diff(irquery.parse(a), irquery.parse(b), on_note=lambda note: None, **options)
    return [(change.change, change.op, *(aspect[0] for aspect in change.aspects)) for change in found]


@pytest.mark.parametrize("release", ["1.6.1", "2.10.0"])
def test_two_runs_of_one_program_are_equal(release):
    assert run(f"diff {release}/lenet_train {release}/lenet_train_again")[:2] == (0, "equal\n")


def test_relu_became_tanh():
    result = run(f"diff --json {LENET} 2.10.0/lenet_train_b")
    pairs = [
        (each["before"]["op"], each["after"]["op"], each["after"]["user_frame"]["line"]) for each in result.records
    ]
    assert (result.status, pairs) == (1, [("ReLU", "Tanh", 26), ("ReluGrad", "TanhGrad", 26)])
    assert "lenet_train.py:26" in run(f"diff {LENET} 2.10.0/lenet_train_b").out


def test_one_more_dense_layer():
    gain = Counter()
    for record in run("diff --json 1.6.1/lenet_train 1.6.1/lenet_train_b").records:
        gain.update(record[side]["op"] for side in ("after",) if record[side])
        gain.subtract(record[side]["op"] for side in ("before",) if record[side])
    expected = {
        "MatMul": 3,
        "Load": 2,
        "Depend": 2,
        "UpdateState": 2,
        "ApplyMomentum": 2,
        "BiasAdd": 1,
        "BiasAddGrad": 1,
    }
    assert {op: net for op, net in gain.items() if net} == expected


@pytest.mark.parametrize("release", ["1.3.0", "1.6.1", "1.10.0"])
def test_a_dat_twin_is_isomorphic(release):
    assert run(f"diff --isomorphic '{release}/lenet_train/*validate*.ir' '{release}/lenet_train/*.dat'").status == 0


def test_two_passes_of_one_dump():
    records = run("diff --json 2.10.0/amp --from insert_format_transform_op_cpu --to insert_cast_cpu").records
    assert Counter((each["change"], each["op"]) for each in records if each["change"] != "changed") == {
        ("added", "Cast"): 19
    }


def test_what_is_downstream_of_a_change_is_unchanged():
    tail = ["Neg"] * 50
    assert changes(chain("Abs", *tail), chain("Abs", "Cast", *tail)) == [
        ("added", "Cast"),
        ("changed", "Neg", "input 0"),
    ]
    assert changes(chain("Abs", "Cast", "Exp"), chain("Abs", "Exp")) == [
        ("removed", "Cast"),
        ("changed", "Exp", "input 0"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "aspect"),
    [
        ("k: 1", "k: 2", "attribute k"),
        ("((2, 1))", "((1, 2))", "strategy in_strategy"),
        ("-> (<Tensor[Float32]", "-> (<Tensor[Float16]", "type"),
    ],
)
def test_what_only_the_exact_comparison_minds(old, new, aspect):
    text = ir(
        f"%0(a) = Op(%para1_x) primitive_attrs: {{k: 1}} {{in_strategy: ((2, 1))}}\n: ({T}) -> ({T})", "Return(%0)"
    )
    assert changes(text, text.replace(old, new)) == [("changed", "Op", aspect)]
    assert changes(text, text.replace(old, new), isomorphic=True) == []


@pytest.mark.parametrize(("a", "b"), [("I64(1)", "I32(1)"), ("1", "true"), ("(1)", "[1]"), ("%para1_x", "%para2_y")])
def test_operands_that_differ(a, b):
    assert changes(*(ir(f"%0(a) = Op({each})", "Return(%0)") for each in (a, b))) != []


def test_a_shared_node_and_two_copies_are_isomorphic_but_not_equal():
    shared = ir("%0(a) = Neg(%para1_x)", "%1(b) = Add(%0, %0)", "Return(%1)")
    copies = ir("%0(a) = Neg(%para1_x)", "%1(a) = Neg(%para1_x)", "%2(b) = Add(%0, %1)", "Return(%2)")
    assert irquery.isomorphic(irquery.parse(shared), irquery.parse(copies))
    assert ("added", "Neg") in changes(shared, copies)


def test_a_subgraph_is_followed_when_its_call_gains_an_input():
    def text(extra, formal):
        graphs = [
            f"subgraph @f{n}(%para{n}_v{formal}) {{\n  %0(a) = {op}(%para{n}_v)\n  Return(%0)\n}}"
            for n, op in ((2, "Neg"), (3, "Abs"))
        ]
        return "\n".join(
            [
                f"subgraph @main(%para1_x) {{\n  %0(a) = call @f2(%para1_x{extra})\n  %1(b) = call @f3(%0)\n  Return(%1)\n}}",
                *graphs,
                "",
            ]
        )

    assert changes(text("", ""), text(", U", "")) == [("changed", "call", "inputs")]


def test_constants_without_data_are_counted_on_stderr(tmp_path):
    write(tmp_path, {"a.ir": ir("%0(a) = Op(Tensor(shape=[40], dtype=Int32, value=[...]))", "Return(%0)")})
    result = run("diff", tmp_path / "a.ir", tmp_path / "a.ir")
    assert (result.status, result.out) == (0, "equal as printed\n")
    assert "leaves out the data of 1 constant" in result.err


def test_ambiguous_wiring_is_an_error_and_not_equal():
    assert "the wiring is ambiguous" in error_of("diff 2.10.0/amp --from type_inference --to type_inference")


def test_several_compiles_are_paired_in_order():
    result = run("diff 2.10.0/control_flow 2.10.0/control_flow")
    assert result.status == 0
    assert "4 and 4 graph files" in result.err
    assert run("diff 2.10.0/control_flow 2.10.0/control_flow/21_validate_0076.ir").status == 1


def test_topological_order_is_from_the_return():
    text = ir(
        "%0(a) = Abs(%para1_x)", "%1(b) = Dead(%0)", "%2(c) = Neg(%para1_x)", "%3(d) = Add(%2, %0)ATTRS", "Return(%3)"
    )
    graph = irquery.parse(text.replace("ATTRS", "")).entry
    assert [node.op for node in graph.topological_order()] == ["Neg", "Abs", "Add", "Return"]
    graph = irquery.parse(text.replace("ATTRS", " cnode_attrs: {topo_sort_rhs_first: true}")).entry
    assert [node.op for node in graph.primitive_nodes()] == ["Abs", "Neg", "Add"]


def test_topological_order_is_the_order_in_which_mindspore_prints():
    graph = module_of("1.6.1/lenet_train/13_validate_0081.ir").entry
    assert graph.topological_order() == graph.nodes


def test_device_types_of_inputs_are_compared_but_do_not_spread_downstream():
    def graph(first_in, first_out):
        def lines(given, made):
            return f": ({T}) -> ({T})\n: (<Float32x{given}[const vector]{{2, 3}}>) -> (<Float32x{made}[const vector]{{2, 3}}>)"

        nodes = f"%0(a) = Neg(%para1_x)\n{lines(first_in, first_out)}", f"%1(b) = Abs(%0)\n{lines(first_out, 'ND')}"
        return irquery.parse(ir(*nodes, "Return(%1)"))

    for other, what in [(graph("FRACTAL_NZ", "ND"), "device inputs"), (graph("ND", "FRACTAL_NZ"), "device type")]:
        assert [(change.op, change.aspects[0][0]) for change in irquery.diff(graph("ND", "ND"), other)] == [
            ("Neg", what)
        ]


@pytest.mark.parametrize(
    ("a", "b", "is_same"),
    [
        ("F32(0)", "F32(-0)", False),
        ('"0xdeadbeef"', '"0x12345678"', False),
        ("F32", '"Float32"', False),
        ('"<f at 0x1a2b3c4>"', '"<f at 0x1a2b3d8>"', True),
        ('"__py_exec_index0_at_0x20_0x1a2b3c4_0x3e__"', '"__py_exec_index0_at_0x20_0x1a2b3d8_0x3e__"', True),
    ],
)
def test_constants_that_are_nearly_alike(a, b, is_same):
    assert (irquery.diff(*(irquery.parse(ir(f"%0(a) = Op({each})", "Return(%0)")) for each in (a, b))) == []) == is_same


def test_a_weight_is_no_input():
    text = chain("Neg")
    (change,) = irquery.diff(irquery.parse(text), irquery.parse(text.replace(f"_x: {T}", f"_x: {T}  :  has_default")))
    assert change.aspects == (("kind", "input", "weight"),)


def test_ignore_attr_on_the_command_line(tmp_path):
    text = (FIXTURES / SAME_A / "rank_0/21_validate_0175.ir").read_text()
    write(tmp_path, {"a.ir": text.replace("fusion: I64(1)", "fusion: I64(2)")})
    assert "equal" not in run(f"diff {SAME_A}", tmp_path / "a.ir").out
    assert run(f"diff --ignore-attr fusion {SAME_A}", tmp_path / "a.ir").status == 0
    assert run(f"diff --ignore-attr 'fus*' {SAME_A}", tmp_path / "a.ir").status == 0
    with pytest.warns(irquery.IrqueryWarning, match="no node has the attribute 'fusoin'"):
        irquery.diff(SAME_A, SAME_B, ignore_attr="fusoin")


def test_the_bookkeeping_of_a_back_end_is_no_change():
    result = run("diff --json ascend/lenet_train --from validate --to graph_build")
    assert sum(record["change"] == "changed" for record in result.records) == 14
    assert re.search(r"note: \d+ bookkeeping attributes of the back end are not compared: .*stream_id", result.err)


def test_bookkeeping_is_compared_between_two_back_ends(tmp_path):
    file = Path("ascend/lenet_train/dump/graph_build_0_0156.ir")
    write(tmp_path, {file.name: file.read_bytes().replace(b"stream_id: U32(0)", b"stream_id: U32(1)", 1)})
    assert "stream_id" in run("diff -q", file, tmp_path / file.name).out
