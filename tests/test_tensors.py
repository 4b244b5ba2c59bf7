"""`tensors`, and the table of dtypes."""

import shutil
import sys

import numpy
import pytest

import irquery
from irquery.model.dtypes import byte_size, find_dtype

from support import FIXTURES, error_of, ir, run, write

DUMP = "2.10.0/data_dump"
TENSOR_KEYS = {"file", "rank", "graph_id", "iteration", "io", "slot", "dtype", "shape", "bytes", "node"}


@pytest.mark.parametrize("spelling", ["Float32", "F32", "float32", "kNumberTypeFloat32", "f4", "<f4"])
def test_every_spelling_of_a_dtype(spelling):
    assert byte_size(find_dtype(spelling), (2, 3)) == 24


def test_the_first_nan():
    (record,) = run(f"tensors --first-nan --json {DUMP}").records
    assert record.keys() >= TENSOR_KEYS
    assert (record["node"]["op"], record["iteration"], record["node"]["user_frame"]["line"]) == ("Log", 1, 24)
    assert "data_dump.py:24" in run(f"tensors --first-nan {DUMP}").out
    assert run(f"tensors --first-nan --iteration 0 {DUMP}")[:2] == (1, "")


@pytest.mark.parametrize("release", ["1.2.1", "1.6.1", "2.10.0"])
def test_each_operators_file_finds_its_node(release):
    found = irquery.tensors(f"{release}/data_dump")
    files = [file for file in (FIXTURES / release / "data_dump").rglob("*") if file.suffix in (".npy", ".bin")]
    assert len(found) == len(files)
    for tensor in found:
        assert (tensor.node.op in tensor.file) if tensor.node else (tensor.parameter.name == tensor.name)
        if tensor.node and tensor.io == "output":
            assert tensor.shape == tensor.node.shape


def test_the_order_is_the_execution_orders():
    listed = (FIXTURES / DUMP / "tensors/rank_0/execution_order/ms_execution_order_graph_0.csv").read_text().split()[1:]
    outputs = [each for each in irquery.tensors(DUMP, iteration=0) if each.node and each.io == "output"]
    assert [each.node.full_name for each in outputs] == listed


def test_the_tensors_of_a_line_with_their_statistics():
    found = irquery.tensors(DUMP, at="data_dump.py:24", op="Log", stats=True)
    assert [(each.iteration, each.io) for each in found] == [(0, "input"), (0, "output"), (1, "input"), (1, "output")]
    for each in found:
        array = numpy.load(each.file)
        assert (each.bytes, each.stats.nan) == (array.nbytes, numpy.isnan(array).sum())
    array = numpy.load(found[0].file)
    stats = found[0].stats
    assert (stats.min, stats.max, stats.mean) == pytest.approx((array.min(), array.max(), array.mean()))


@pytest.fixture
def rank(tmp_path):
    """The folder of a rank whose graph is Neg, then Log; there is no execution-order file."""
    records = [
        f"%{n}(a) = {op}({source})\n# Fullname with scope: (Default/a-Net/{op}-op0)\n# In file /m/net.py:{n + 7}/f(x)/"
        for n, (op, source) in enumerate([("Neg", "%para1_x"), ("Log", "%0")])
    ]
    graph = ir(*records, "Return(%1)", name="kernel_graph0")
    (write(tmp_path / "rank_3", {"graphs/ms_output_trace_code_graph_0.ir": graph}) / "Net/0/5").mkdir(parents=True)
    return tmp_path / "rank_3"


def save(rank, op, io, values, time=1):
    file = rank / f"Net/0/5/{op}.Default_a-Net_{op}-op0.0.0.{time}.{io}.0.DefaultFormat.npy"
    numpy.save(file, numpy.array(values))
    return file


def test_without_an_order_file_the_graphs_order_serves(rank):
    save(rank, "Log", "output", [1.0], time=1), save(rank, "Neg", "output", [1.0], time=2)
    assert [(t.node.op, t.rank, t.graph_id, t.iteration) for t in irquery.tensors(rank)] == [
        ("Neg", 3, 0, 5),
        ("Log", 3, 0, 5),
    ]


def test_inf_counts_and_an_inherited_nan_does_not(rank):
    for op, io, values in [("Neg", "input", [1.0]), ("Neg", "output", [numpy.inf]), ("Log", "input", [numpy.inf])]:
        save(rank, op, io, values)
    save(rank, "Log", "output", [numpy.nan])
    assert irquery.first_nan(rank).node.op == "Neg"
    save(rank, "Neg", "input", [numpy.nan])
    with pytest.warns(irquery.IrqueryWarning, match=r"from outside.* input 0 of Neg \(%para1_x\), iteration 5"):
        assert irquery.first_nan(rank) is None


def test_the_first_nan_comes_with_its_inputs_and_a_clean_answer_says_what_was_checked(rank):
    save(rank, "Log", "input", [-1.0]), save(rank, "Log", "output", [numpy.nan]), save(rank, "Neg", "output", [-1.0])
    assert [each["min"] for each in run("tensors --first-nan --json", rank).records[0]["inputs"]] == [-1.0]
    assert "no NaN or Inf in the 1 tensor checked" in run("tensors --first-nan --op Neg", rank).err
    assert "nothing was checked" in error_of("tensors --first-nan --op Lgo", rank)


def test_a_long_name_is_found_through_mapping_csv(rank):
    file = save(rank, "Log", "output", [1.0])
    file.rename(file.with_name("8812345.npy"))
    assert "no mapping.csv explains" in error_of("tensors", rank)
    write(file.parent, {"mapping.csv": f"8812345.npy,{file.name}\r\n"})
    assert [tensor.node.op for tensor in irquery.tensors(rank)] == ["Log"]
    assert [node.op for node in irquery.load(rank).locate(str(file.with_name("8812345.npy")))] == ["Log"]


def test_statistics_alone_need_no_numpy(rank, monkeypatch):
    header = "\ufeffOp Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,Max Value,Min Value,Avg Value"
    rows = [f"{header},NaN Count,Negative Inf Count,Positive Inf Count"]
    rows += [
        f'Log,Default_a-Net_Log-op0,0,0,1,{io},0,24,float32,"(2,3)",4,-1,null,{nan},0,0,'
        for io, nan in (("input", 0), ("output", 2))
    ]
    write(rank, {"Net/0/5/statistic.csv": "\n".join(rows)})
    monkeypatch.setitem(sys.modules, "numpy", None)
    first = irquery.first_nan(rank)
    assert (first.node.op, first.shape) == ("Log", (2, 3))
    assert first.stats.listed_figures() == {"min": -1, "max": 4, "mean": None, "nan": 2, "inf": 0}


def test_numpy_is_needed_only_for_statistics(rank, monkeypatch):
    save(rank, "Log", "output", [1.0])
    monkeypatch.setitem(sys.modules, "numpy", None)
    assert run("tensors", rank).status == 0
    assert "needs NumPy" in error_of("tensors --stats", rank)


def test_a_damaged_file_is_reported_and_the_rest_go_on(rank):
    short = save(rank, "Neg", "output", [1.0, 2.0])
    short.write_bytes(short.read_bytes()[:-3])
    (
        save(rank, "Log", "input", [{"a": "pickle"}]),
        save(rank, "Log", "output", [1.0]),
        save(rank, "Gone", "output", [1.0]),
    )
    result = run("tensors --stats --json", rank)
    assert (result.status, len(result.records)) == (2, 4)
    assert all(text in result.err for text in ("has 13 bytes of data", "not numbers", "no node for 1 file"))


def test_bfloat16(rank):
    file = save(rank, "Log", "output", numpy.array([0x3FC0, 0x7FC0], "<u2"))
    file.write_bytes(file.read_bytes().replace(b"<u2", b"<E2"))
    (tensor,) = irquery.tensors(rank, stats=True)
    assert (tensor.dtype, tensor.stats.max, tensor.stats.nan) == ("BFloat16", 1.5, 1)


def test_a_graph_elsewhere_is_named_with_an_option(rank, tmp_path_factory):
    save(rank, "Log", "output", [1.0])
    graphs = shutil.move(rank / "graphs", tmp_path_factory.mktemp("elsewhere"))
    assert "name it with --graphs" in run("tensors", rank).err
    assert "/m/net.py:8" in run("tensors", rank, "--graphs", graphs).out


def test_nothing_to_list_is_an_error():
    assert "no dumped tensors" in error_of("tensors 2.10.0/amp")
    assert "(0, 0), (0, 1)" in error_of(f"tensors --iteration 9 {DUMP}")


def statistics(rank, columns, *rows):
    header = f"Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,{columns}\n"
    lines = [f'Log,Default_a-Net_Log-op0,0,0,{time},{io},0,8,float64,"(1)",{cells}\n' for time, io, cells in rows]
    write(rank, {"Net/0/5/statistic.csv": header + "".join(lines)})


def test_statistics_without_inf_counts(rank):
    statistics(rank, "Max Value,Min Value,NaN Count", (1, "input", "1,0,0"), (2, "output", "0,-inf,0"))
    assert irquery.first_nan(rank).node.op == "Log"
    statistics(rank, "NaN Count", (1, "input", "0"), (2, "output", "0"))
    assert "could not be checked" in error_of("tensors --first-nan", rank)


def test_each_run_of_a_node_in_a_loop_has_its_own_row_and_its_own_inputs(rank):
    runs = [(8, "input", -1.0), (9, "output", numpy.nan), (10, "input", numpy.nan), (11, "output", 2.0)]
    files = [save(rank, "Log", io, [value], time) for time, io, value in runs]
    assert irquery.first_nan(rank).file == str(files[1])
    rows = [(time, io, f"{int(numpy.isnan(value))},0,0") for time, io, value in runs]
    statistics(rank, "NaN Count,Negative Inf Count,Positive Inf Count", *rows)
    assert {t.timestamp: t.stats.nan for t in irquery.tensors(rank, stats=True)} == {8: 0, 9: 1, 10: 1, 11: 0}


def test_a_vendor_binary_is_reported(rank):
    save(rank, "Log", "output", [1.0])
    write(rank, {"Net/0/5/Neg.Default_a-Net_Neg-op0.2.0.20": b"\0"})
    assert "is no .npy file" in error_of("tensors --first-nan", rank)


def test_another_ranks_graph_serves_only_when_it_is_named(rank):
    save(rank, "Log", "output", [1.0])
    (other := rank.with_name("rank_0")).mkdir()
    (rank / "graphs").rename(other / "graphs")
    with pytest.warns(irquery.IrqueryWarning, match="name it with --graphs"):
        assert irquery.tensors(rank.parent)[0].node is None
    assert irquery.tensors(rank, graphs=other)[0].node.op == "Log"


def test_a_name_that_disagrees_with_the_header(rank):
    file = save(rank, "Log", "output", [1])
    file.rename(file.with_suffix(".float32.npy"))
    assert "is named Float32, but holds Int64" in error_of("tensors", rank)
