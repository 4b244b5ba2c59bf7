"""Joining tensor files to their nodes, and the first NaN."""

import shutil
from pathlib import Path

import numpy
import pytest

import irquery
from irquery.model.traversal import written_inputs

from support import error_of, ir, run, write

CASES = "cases/nan"
NAN, INF = numpy.nan, numpy.inf
TYPE = "<Tensor[Float64], (1)>"


def first(*arguments):
    result = run("tensors --first-nan --json", *arguments)
    (record,) = result.records
    return record, result.err


def place(record):
    return record["node"]["op"], record["node"]["user_frame"]["line"]


@pytest.fixture
def renumber(tmp_path):
    """Two jit functions. Line 9 is a Log in the first; the second has the bad Log on line 12, and a good one on 13."""
    return shutil.copytree(f"{CASES}/renumber", tmp_path / "renumber")


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ("renumber", ("Log", 12)),
        ("renumber/data", ("Log", 12)),
        ("renumber/data/rank_0/Net/1/1", ("Log", 12)),
        ("twice", ("Log", 28)),
        ("inplace", ("AssignAdd", 13)),
        ("shared_stack", ("Mul", 9)),
    ],
)
def test_real_runs(arguments, wanted):
    record, err = first(f"{CASES}/{arguments}")
    assert place(record) == wanted
    assert "no node" not in err and "may be wrong" not in err and "two runs" not in err


def test_a_line_is_unsure_until_the_graph_dump_is_named():
    assert first(f"{CASES}/shared_stack/data")[1].count("may be wrong") == 1
    assert "may be wrong" in run(f"tensors {CASES}/shared_stack/data").err
    record, err = first(f"{CASES}/shared_stack/data", "--graphs", f"{CASES}/shared_stack/dump")
    assert place(record) == ("Mul", 9) and "may be wrong" not in err


@pytest.mark.parametrize("lost", [".dump_metadata/config.json", "graphs/ms_output_trace_code_graph_0.ir"])
def test_names_are_computed_with_a_part_of_the_dump_missing(renumber, lost):
    (renumber / "data/rank_0" / lost).unlink()
    assert place(first(renumber / "data")[0]) == ("Log", 12)


def test_a_stale_order_file_does_not_order_the_files(renumber):
    shutil.rmtree(renumber / "data/rank_0/graphs")
    found = irquery.tensors(renumber, iteration=1)
    assert [t.node.user_frame.line for t in found if t.op == "Log" and t.io == "output"] == [13, 12]


def test_the_graph_dump_of_another_program_is_not_used():
    record, err = first(f"{CASES}/twice", "--graphs", f"{CASES}/renumber/ir")
    assert place(record) == ("Log", 28) and "is not the graph that this data dump ran" in err


@pytest.mark.parametrize("folder", ["", "data"])
@pytest.mark.parametrize(("number", "line"), [(0, 9), (1, 12), (2, 13)])
def test_locate_a_tensor_file(renumber, folder, number, line):
    (file,) = renumber.rglob(f"Log.Default_Log-op{number}.*.output.*")
    for target in (str(file), file.name):
        assert [node.user_frame.line for node in irquery.load(renumber / folder).locate(target)] == [line]


def record(number, op, source, more="", file="/m/net.py"):
    return (
        f"%{number}(a) = {op}({source}){more}\n: ({TYPE}) -> ({TYPE})\n"
        f"# Fullname with scope: (Default/{op}-op0)\n# In file {file}:{number + 10}/f(x)/"
    )


def graph(*ops):
    """Return a chain of operators, on lines 10, 11 and so on."""
    records = [record(n, op, f"%{n - 1}" if n else "%para1_x") for n, op in enumerate(ops)]
    return ir(*records, f"Return(%{len(ops) - 1})", name="kernel_graph0")


def dump(folder, *kernels, start=0):
    """Write the files of some kernels. Each is an operator, its input and its output."""
    folder.mkdir(parents=True, exist_ok=True)
    for time, (op, *values) in enumerate(kernels, start):
        for io, value in zip(("input", "output"), values, strict=True):
            numpy.save(
                folder / f"{op}.Default_{op}-op0.0.0.{time}.{io}.0.DefaultFormat.npy", numpy.array(value, ndmin=1)
            )


def rank_with(tmp_path, *kernels, rank=0, text=None):
    text = text or graph(*(kernel[0] for kernel in kernels))
    home = write(tmp_path / f"rank_{rank}", {"graphs/ms_output_trace_code_graph_0.ir": text})
    dump(home / "Net/0/0", *kernels)
    return home


def test_a_node_of_another_size_is_reported_and_not_used(tmp_path):
    found, err = first(rank_with(tmp_path, ("Log", [-1.0, 2.0], [NAN, 1.0])))
    assert (found["node"], found["op"]) == (None, "Log") and "input 0 is (2), but the node's is (1)" in err


def test_a_node_of_another_operator_is_reported_and_not_used(tmp_path):
    (file, *_) = rank_with(tmp_path, ("Log", 1.0, 0.0)).rglob("*.output.*")
    file.rename(file.with_name("Exp" + file.name.removeprefix("Log")))
    assert "the operator is Exp, but the node's is Log" in run("tensors", tmp_path).err


def test_a_kernel_without_a_node_keeps_its_place_in_time(tmp_path):
    rank_with(tmp_path, ("Log", -1.0, NAN), ("Neg", NAN, NAN), text=graph("Neg"))
    result = run("tensors --first-nan", tmp_path)
    assert "Log (Default_Log-op0)" in result.out and "from outside" not in result.err


def test_a_collective_only_passes_nan_on(tmp_path):
    home = rank_with(tmp_path, ("Log", 1.0, 0.0), ("AllReduce", 0.0, NAN), ("Exp", 1e9, INF))
    rank_with(tmp_path, ("Log", -1.0, NAN), ("AllReduce", NAN, NAN), ("Exp", 1.0, 3.0), rank=1)
    found, err = first(tmp_path)
    assert (found["rank"], *place(found)) == (1, "Log", 10) and "warning" not in err
    result = run("tensors --first-nan --op AllReduce", home)
    assert result.status == 1 and "through a collective" in result.err


def test_an_in_place_operator_is_not_blamed_for_a_weight_that_was_bad_before(tmp_path):
    rank_with(tmp_path, ("Neg", NAN, NAN), ("AssignAdd", NAN, NAN))
    result = run("tensors --first-nan", tmp_path)
    assert result.status == 1 and "input 0 of Neg" in result.err


def test_a_child_graphs_kernels_lie_in_the_roots_folder(tmp_path):
    home = rank_with(tmp_path, ("Exp", 1.0, 3.0), ("Log", -1.0, NAN), text=graph("Exp"))
    write(home, {"graphs/ms_output_trace_code_graph_1.ir": graph("Neg", "Log")})
    assert place(first(home)[0]) == ("Log", 11)


def test_a_fused_kernel_has_the_lines_of_its_members(tmp_path):
    op = "GraphKernel_Mul_Log"
    call = f"%0(a) = call @fused(%para1_x)\n: ({TYPE}) -> ({TYPE})\n# Fullname with scope: (Default/{op}-op0)"
    members = [record(0, "Mul", "%para3_z"), record(1, "Log", "%0"), "Return(%1)"]
    inner = "\n".join("  " + each.replace("\n", "\n      ") for each in members)
    text = ir(call, "Return(%0)", name="kernel_graph0").replace("subgraphs: 1", "subgraphs: 2")
    text += f"\nsubgraph attr:\ngraph_kernel: Mul_Log\nsubgraph @fused(%para3_z) {{\n{inner}\n}}\n"
    out = run("tensors --first-nan", rank_with(tmp_path, (op, -1.0, NAN), text=text)).out
    assert all(word in out for word in (f"Inf: {op},", "net.py:10", "net.py:11"))


def test_o2_joins_with_its_last_graph(tmp_path):
    write(tmp_path, {"ir/anf_graph_after_build_df_graph_0072.ir": graph("Neg", "Log")})
    for step in (0, 1):
        for device in (0, 1):
            folder = tmp_path / f"data/{step}/20241211101500/{device}/kernel_graph0_1/1/0"
            dump(folder, ("Log", 1.0, NAN if step and device else 0.0), start=step)
    found, _ = first(tmp_path)
    assert (found["rank"], found["iteration"], *place(found)) == (1, 1, "Log", 11)


def test_an_input_that_was_not_dumped_is_named(tmp_path):
    node = record(0, "Add", "%para1_x, %para2_y").replace(f"({TYPE}) ->", f"({TYPE}, {TYPE}) ->")
    text = ir(node, "Return(%0)", name="kernel_graph0")
    assert "input 1 was not dumped" in first(rank_with(tmp_path, ("Add", 1.0, NAN), text=text))[1]


def test_an_overflow_in_the_sum_of_all_ranks_is_the_collectives_own(tmp_path):
    node = record(0, "AllReduce", "%para1_x", " primitive_attrs: {rank_list: (0, 1)}")
    for rank in (0, 1):
        rank_with(tmp_path, ("AllReduce", 1e308, INF), rank=rank, text=ir(node, "Return(%0)", name="kernel_graph0"))
    assert place(first(tmp_path)[0]) == ("AllReduce", 10)
    assert run("tensors --first-nan --rank 0", tmp_path).status == 1


def test_statistics_with_the_default_columns(tmp_path):
    def table(norm):
        header = "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape"
        row = 'Log,Default_Log-op0,0,0,1,{},0,8,float64,"(1)",2,1,{},'
        rows = [f"{header},Max Value,Min Value,L2Norm Value", row.format("input", 3), row.format("output", norm)]
        return write(rank_with(tmp_path, text=graph("Log")), {"Net/0/0/statistic.csv": "\n".join(rows)})

    assert place(first(table("nan"))[0]) == ("Log", 10)
    assert run("tensors --first-nan", table(3)).status == 1


def test_user_code(tmp_path):
    node = record(0, "Log", "%para1_x") + "\n# In file /v/site-packages/zoo/layer.py:77/log(x)/"
    rank_with(tmp_path, ("Log", -1.0, NAN), text=ir(node, "Return(%0)", name="kernel_graph0"))
    assert place(first(tmp_path)[0]) == ("Log", 10)
    assert place(first(tmp_path, "--user-code", "zoo")[0]) == ("Log", 77)


def test_unread_files_are_never_called_clean(tmp_path):
    (file,) = rank_with(tmp_path, ("Log", 1.0, 0.0)).rglob("*.output.*")
    file.rename(f"{file}.gz")
    result = run("tensors --first-nan", tmp_path)
    assert result.status == 2 and "no NaN" not in result.err


@pytest.mark.parametrize(
    ("folder", "op", "time", "is_mixed"),
    [
        ("rank_0/Net/0/0", "Log", 5, False),  # A loop.
        ("rank_0/Net/0/2", "Log", 9_000_000, False),
        ("rank_0/Net/0/0", "Log", 9_000_000, True),
        ("rank_0/Net/0/0", "Neg", 9_000_000, True),
        ("rank_0/Again/0/0", "Log", 5, True),
    ],
)
def test_two_runs_in_one_folder(tmp_path, folder, op, time, is_mixed):
    dump(rank_with(tmp_path, ("Log", 1.0, 0.0)) / "Net/0/1", ("Log", 1.0, 0.0), start=100)
    dump(tmp_path / folder, (op, 1.0, 0.0), start=time)
    assert ("two runs" in run("tensors --first-nan", tmp_path).err) == is_mixed


@pytest.mark.parametrize("has_graph", [True, False])
def test_an_operator_that_only_sounds_in_place_is_not_blamed(tmp_path, has_graph):
    home = rank_with(tmp_path, ("ApplyRotaryPosEmb", NAN, NAN))
    if not has_graph:
        shutil.rmtree(home / "graphs")
    result = run("tensors --first-nan", tmp_path)
    assert (result.status, result.out) == (1, "") and "from outside" in result.err


def test_samples_neither_clear_nor_blame_a_node():
    """In the program, Log makes the NaN in iteration 1, beyond the elements that were dumped."""
    command = "tensors --first-nan cases/sample_mode --graphs 2.10.0/data_dump"
    result = run(command)
    assert (result.status, result.out) == (1, "")
    assert "only a sample of each tensor was dumped" in result.err
    assert "samples cannot show which node made the NaN" in result.err
    assert "only samples were dumped" in error_of(f"{command} --iteration 0")


def test_a_rotary_embedding_does_not_write_in_place():
    result = run("tensors --first-nan cases/rotary")
    assert (result.status, result.out) == (1, "")
    assert "comes from outside the checked nodes" in result.err


def test_the_row_of_a_bool_tensor_in_device_mode():
    assert run("tensors --first-nan runs/device_table").err.endswith("no NaN or Inf in the 10 tensors checked\n")


@pytest.mark.parametrize(("case", "weight"), [("embedding", "e.weight"), ("batch_norm", "gamma")])
def test_a_node_that_only_reads_a_bad_weight_is_not_blamed(case, weight):
    result = run(f"tensors --first-nan runs/{case}")
    assert (result.status, result.out) == (1, "")
    assert "comes from outside" in result.err and f"_{weight})" in result.err


def test_an_embedding_with_max_norm_writes_its_weight():
    text = next(Path("runs/embedding/ir").glob("graph_build*")).read_text()
    for max_norm, written in (("None", []), ("F32(1)", [1])):
        module = irquery.parse(text.replace("e.weight, None, None", f"e.weight, None, {max_norm}"))
        assert [list(written_inputs(node)) for node in module.nodes if node.op == "Embedding"] == [written]
