"""The files of a data dump, as MindSpore and msprobe write them."""

import csv
import gzip
import pickle
import warnings
from pathlib import Path

import numpy
import pytest

import irquery
from irquery.queries.tensors.names import find_tensor_name
from irquery.queries.tensors.npy import has_nan_or_inf, read_pieces, read_stats, tensor_layout

from support import error_of, run, write

FOLDER = "rank_0/Net/0/0"
STEM = "Log.Default_Log-op0.0.0.1733900000000001"
COLUMNS = "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape"


def save(root, array, dtype="", code=None, folder=FOLDER):
    """Write Log's output. `dtype` goes into the name, and `code` replaces the type code in the header."""
    file = root / folder / f"{STEM}.output.0.DefaultFormat{dtype and '.'}{dtype}.npy"
    file.parent.mkdir(parents=True, exist_ok=True)
    numpy.save(file, array)
    if code:
        file.write_bytes(file.read_bytes().replace(array.dtype.str.encode(), code.encode(), 1))
    return file


def listed(root):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irquery.IrqueryWarning)  # These dumps have no graph.
        return irquery.tensors(root, stats=True)


def opened(file):
    return str(file), tensor_layout(str(file), find_tensor_name(file.name))


FLOATS = numpy.array([1.5, -2, numpy.nan, numpy.inf], "<f4")
BFLOATS = numpy.array([0x3FC0, 0xC000, 0x7FC0, 0x7F80], "<u2")


@pytest.mark.parametrize(
    ("array", "named", "code", "held", "declared"),
    [
        (FLOATS, "Float16", "<f2", "Float32", "Float16"),
        (FLOATS, "", "<f2", "Float32", "Float16"),
        (FLOATS, "bfloat16", None, "Float32", "BFloat16"),
        (FLOATS.astype("f2"), "float16", None, "Float16", None),
        (FLOATS.astype(">f2"), "", None, "Float16", None),
        (FLOATS.astype("f8"), "", None, "Float64", None),
        (BFLOATS, "", "<h2", "BFloat16", None),
        (BFLOATS, "", "<T2", "BFloat16", None),
        (BFLOATS, "bfloat16", "<E2", "BFloat16", None),
    ],
)
def test_floats_are_read_as_what_they_really_are(tmp_path, array, named, code, held, declared):
    path, layout = opened(save(tmp_path, array, named, code))
    (tensor,) = listed(tmp_path)
    assert (tensor.dtype, layout.declared, tensor.bytes, tensor.stats) == (
        held,
        declared,
        array.nbytes,
        irquery.Stats(-2, 1.5, -0.25, 1, 1),
    )
    numpy.testing.assert_array_equal(next(read_pieces(path, layout)), FLOATS)
    for chosen, is_bad in (([0, 1], False), ([0, 2], True), ([1, 3], True)):
        assert has_nan_or_inf(*opened(save(tmp_path, array[chosen], named, code))) == is_bad


def test_int4_is_written_as_int8(tmp_path):
    save(tmp_path, numpy.array([-8, 7, 4], "i1"), "int4")
    assert [(tensor.dtype, tensor.stats) for tensor in listed(tmp_path)] == [("Int4", irquery.Stats(-8, 7, 1, 0, 0))]


def test_a_bin_file_has_no_header(tmp_path):
    file = tmp_path / "Default--Log-op0_output_0_shape_2_2_Float32_DefaultFormat.bin"
    FLOATS.tofile(file)
    numpy.testing.assert_array_equal(next(read_pieces(*opened(file))), FLOATS)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_array_comes_in_pieces_in_row_major_order(tmp_path, order):
    array = numpy.arange(2_500_000, dtype="f4").reshape(1000, 2500)
    array[-1, -1] = numpy.nan
    path, layout = opened(save(tmp_path, numpy.asarray(array, order=order)))
    pieces = list(read_pieces(path, layout))
    assert len(pieces) > 1
    numpy.testing.assert_array_equal(numpy.concatenate(pieces), array.ravel())
    assert has_nan_or_inf(path, layout)
    assert read_stats(path, layout) == irquery.Stats(0, 2_499_998, pytest.approx(1_249_999), 1, 0)


@pytest.mark.parametrize(
    ("folder", "place"),
    [
        ("rank_2/Net/3/4", (2, 3, 4)),
        ("20241211101500/2/kernel_graph3_1/7/4", (2, 3, 4)),
        ("20241211101500/2/ge_default_20241211101500_1/7/4", (2, None, 4)),
        ("4/20241211101500/2/kernel_graph_3/7/0", (2, 3, 4)),
        ("4/20241211101500/2", (2, None, 4)),
        ("rank_10/20241211101500/2/kernel_graph3_1/7/4", (10, 3, 4)),
        ("rank_2/20241211101500/step_4", (2, None, 4)),
    ],
)
def test_the_rank_graph_and_iteration_of_each_layout(tmp_path, folder, place):
    save(tmp_path, FLOATS, folder=folder)
    assert [(tensor.rank, tensor.graph_id, tensor.iteration) for tensor in listed(tmp_path)] == [place]


@pytest.mark.parametrize(
    ("columns", "cells", "dtype", "shape", "verdict"),
    [
        ("Max Value,Min Value,L2Norm Value", "5,1,90,", "float32", "(200,200)", "clean"),
        ("Max Value,Min Value,L2Norm Value", "5,1,nan,", "float32", "(200,200)", "bad"),
        ("Max Value,Min Value,L2Norm Value", "5,1,-nan,", "float32", "(200,200)", "bad"),
        ("Max Value,Min Value,L2Norm Value", "5,1,inf,", "float32", "(200,200)", "bad"),
        ("Max Value,Min Value,L2Norm Value", "5,-inf,null,", "float32", "(200,200)", "bad"),
        ("Max Value,Min Value,L2Norm Value", "5,1,null,", "float32", "(200,200)", "unknown"),
        ("L2Norm Value,Min Value,Max Value", "90,1,nan", "float32", "(200,200)", "bad"),
        ("Max Value,Min Value,Avg Value", "5,1,nan", "float32", "(200,200)", "bad"),
        ("Max Value,Min Value", "5,1", "float32", "(200,200)", "unknown"),
        ("Max Value,Min Value", "5,1", "float32", "(2,4)", "clean"),
        ("Max Value", "5", "float32", "(2,4)", "unknown"),
        ("MD5", "ab12", "int32", "(2,4)", "clean"),
        ("L2Norm Value,NaN Count,Negative Inf Count,Positive Inf Count", "inf,0,0,0", "float16", "(2,4)", "clean"),
    ],
)
def test_what_a_row_of_statistics_tells(tmp_path, columns, cells, dtype, shape, verdict):
    row = f'Log,Default_Log-op0,0,0,1,output,0,32,{dtype},"{shape}",{cells}'
    write(tmp_path, {f"{FOLDER}/statistic.csv": f"{COLUMNS},{columns}\n{row}\n"})
    stats = pickle.loads(pickle.dumps(listed(tmp_path)[0].stats))
    assert (stats.is_bad, stats.is_known) == (verdict == "bad", verdict != "unknown")


@pytest.mark.parametrize(
    ("name", "start", "cells"),
    [
        ("statistic.csv", "Op Type,Op Name,Task ID,Stream ID,Timestamp,Input/Output,Slot", "Log,Default_Log-op0,0,0,1,output,1,32,float32,ND,(2,4)"),
        (f"{STEM}.csv", "Input/Output,Index", "Output,1,32,DT_FLOAT,ND,2x4"),
    ],
)  # fmt: skip
def test_msprobes_tables(tmp_path, name, start, cells):
    text = f"{start},Data Size,Data Type,Format,Shape,Max Value,Min Value,L2Norm Value\n{cells},5,1,9\n"
    write(tmp_path, {f"rank_0/20241211101500/step_0/{name}": text})
    (tensor,) = listed(tmp_path)
    assert (tensor.name, tensor.io, tensor.slot) == ("Default_Log-op0", "output", 1)
    assert (tensor.dtype, tensor.format, tensor.shape) == ("Float32", "ND", (2, 4))
    assert (tensor.stats.min, tensor.stats.max, tensor.stats.l2norm) == (1, 5, 9)


ASCEND_TABLE = Path("ascend/llama_stat/tensors", FOLDER, "statistic.csv")


def saved_again(tmp_path, edit=lambda cells: cells, delimiter=",", encoding="utf-8"):
    """Write the real table of an Ascend run as a spreadsheet would."""
    rows = [edit(cells) for cells in csv.reader(ASCEND_TABLE.read_text(encoding="utf-8").splitlines())]
    (tmp_path / FOLDER).mkdir(parents=True)
    with open(tmp_path / FOLDER / "statistic.csv", "w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return tmp_path


def with_cell(column, text):
    return lambda cells: cells if cells[0] == "Op Type" else [*cells[:column], text, *cells[column + 1 :]]


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8-sig"), (";", "utf-8"), ("\t", "utf-16")])
def test_a_real_table_as_a_spreadsheet_saves_it(tmp_path, delimiter, encoding):
    found = listed(saved_again(tmp_path, with_cell(10, "1,5" if delimiter == ";" else "1.5"), delimiter, encoding))
    assert len(found) == len(ASCEND_TABLE.read_bytes().splitlines()) - 1
    assert {tensor.stats.max for tensor in found} == {1.5}
    assert (found[0].name, found[0].dtype, found[0].shape) == (
        "Default/GraphKernel_BroadcastTo_split-op1",
        "Float32",
        (1,),
    )


@pytest.mark.parametrize(
    ("column", "text", "cause"),
    [
        (4, "1.7339E+15", "a spreadsheet has rounded the timestamps"),
        (9, "-8", "is not a shape"),
        (10, "#NAME?", "which is not a number"),
        (6, "first", "which is not a whole number"),
    ],
)
def test_a_cell_that_a_spreadsheet_damaged_is_named(tmp_path, column, text, cause):
    assert cause in error_of("tensors", saved_again(tmp_path, with_cell(column, text)))


def test_a_cut_row_is_reported_and_the_other_rows_are_read(tmp_path):
    header, first, second = ASCEND_TABLE.read_text(encoding="utf-8").splitlines()[:3]
    result = run("tensors --json", write(tmp_path, {f"{FOLDER}/statistic.csv": f"{header}\n{first[:-5]}\n{second}\n"}))
    assert (result.status, [record["name"] for record in result.records]) == (2, [second.split(",")[1]])
    assert "statistic.csv:2" in result.err


def test_a_real_ascend_data_dump_has_the_lines_of_its_program():
    found = irquery.tensors("ascend/data_dump", iteration=0)
    lines = [(tensor.op, tensor.node.user_frame.line) for tensor in found if tensor.io == "output"]
    assert lines == [("MatMulExt", 34), ("Sub", 35), ("Log", 24), ("Muls", 24), ("Add", 37), ("SumExt", 37)]


def test_a_shape_that_is_not_finite_is_a_bad_header(tmp_path):
    file = save(tmp_path, FLOATS)
    file.write_bytes(file.read_bytes().replace(b"(4,), }    ", b"(1e999,), }"))
    assert "has no whole .npy header" in error_of("tensors", tmp_path)


@pytest.mark.parametrize(
    "path",
    [
        f"rank_0/Net/0/1/{STEM}.output.0.DefaultFormat.npy.gz",
        f"rank_0/Net/0/1/{STEM}.output.0.DefaultFormat.npy.part",
        f"rank_0/Net/0/1/{STEM}.output.0.DefaultFormat.npy",
        f"copies/{STEM}.output.0.DefaultFormat.npy.zst",
        f"rank_0/20241211101500/step_1/{STEM}",
        "Net/iteration_1/Default--Log-op0_output_0_shape_2_Float32_DefaultFormat.bin.gz",
        "rank_0/Net/0/1/statistic.csv.gz",
        "rank_0/Net/0/1/statistic.csv",
        "rank_0/Net/0/1/renamed.npy",
        "rank_0/Net/0/1.tar.gz",
    ],
)
def test_a_file_that_was_not_read_is_an_error(tmp_path, path):
    save(tmp_path, FLOATS[:2])
    write(tmp_path, {path: b""})
    result = run("tensors --first-nan", tmp_path)
    assert result.status == 2
    assert str(tmp_path / path) in result.err


def test_other_files_and_the_sources_of_read_copies_are_no_error(tmp_path):
    file = save(tmp_path, FLOATS[:2])
    others = [f"._{file.name}", STEM, "Log.Default_Log-op0.json", "notes.txt"]
    write(file.parent, dict.fromkeys(others, b"") | {f"{file.name}.gz": gzip.compress(file.read_bytes())})
    write(tmp_path, {"inputs.npy": b""})
    assert run("tensors --first-nan", tmp_path).status == 1


def test_a_scalar_without_its_data_is_cut(tmp_path):
    file = save(tmp_path, numpy.array(numpy.nan, "f4"))
    file.write_bytes(file.read_bytes()[:-4])
    assert "has 0 bytes of data" in error_of("tensors --first-nan", tmp_path)


@pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")
@pytest.mark.parametrize("query", [irquery.tensors, irquery.first_nan])
def test_progress_counts_the_bytes_of_the_chosen_files(tmp_path, query):
    files = [save(tmp_path, numpy.ones(10 + step), folder=f"rank_0/Net/0/{step}") for step in range(2)]
    save(tmp_path, FLOATS, folder="rank_1/Net/0/0")
    first, second = (file.stat().st_size for file in files)
    reports = []
    query(tmp_path, rank=0, on_progress=lambda done, total: reports.append((done, total)))
    assert reports == [(first, first + second), (first + second, first + second)]
