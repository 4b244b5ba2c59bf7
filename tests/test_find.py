"""`find`: lists, trees and parameters."""

import irquery

from support import LENET, T, ir, run, write

CALLS = """subgraph @f_2(%para2_v) {
  %0(a) = Neg(%para2_v)
  Return(%0)
}
subgraph @main_1(%para1_x) {
  %0(b) = Abs(%para1_x)
  %1(c) = call @f_2(%0)
  Return(%1)
}
"""


def test_one_line_a_node_and_status_1_for_none():
    assert len(run(f"find --op MatMul {LENET}").out.splitlines()) == 9
    assert run(f"find --op Nothing {LENET}")[:2] == (1, "")


def test_producers_to_a_depth():
    lines = run(f"find --match 'ReLU(Conv2D {{out_channel: 16}})' --inputs 2 {LENET}").out.strip().splitlines()
    assert [line.split(" = ")[1].partition("(")[0] for line in lines] == ["ReLU", "Conv2D", "MaxPool", "Load"]


def test_trees_cross_the_borders_of_graphs():
    (record,) = run("find --op Neg --inputs 2 --users 2 --json -", stdin=CALLS).records
    assert [(each["op"], each["depth"]) for each in record["producers"]] == [("Parameter", 1), ("Abs", 2)]
    assert [(each["op"], each["graph"]) for each in record["users"]] == [("Return", "f_2"), ("call", "main_1")]


def test_parameters_by_their_own_type_or_by_their_users():
    dump = irquery.load(LENET)
    assert [each.name for each in dump.find_params(op="Conv2D", shape="_,_,5,5")] == ["conv1.weight", "conv2.weight"]
    assert "Ref[Float32(16, 6, 5, 5)]" in run(f"find --params --shape 16,6,5,5 {LENET}").out


def test_strategies_and_device_formats_are_shown(tmp_path):
    record = f"%0(a) = MatMul(%para1_x) {{in_strategy: ((2, 1))}}\n: ({T}) -> ({T})\n: (<Float32xND[const vector][2]>) -> (<Float32xFRACTAL_NZ[const vector][2]>)"
    write(tmp_path, {"a.ir": ir(record, "Return(%0)")})
    assert "[strategy ((2, 1))] [FRACTAL_NZ]" in run("find --attr 'in_strategy=((2, 1))'", tmp_path / "a.ir").out
