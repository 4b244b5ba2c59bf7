"""The peak of steps with branches, offload, the compile cache and operators that reuse memory.

Each expected figure is what MindSpore's allocator measured.
"""

import csv
import shutil
import tarfile

import pytest

import irquery

from support import FIXTURES, T, error_of, ir, run, write

with tarfile.open(FIXTURES / "memory.tar.xz") as archive:
    PEAKS = list(csv.DictReader(archive.extractfile("memory/peaks.tsv").read().decode().splitlines(), delimiter="\t"))
SCALED = "memory/model_o2_dynamic/dump"


def peak_of(folder):
    (peak,) = irquery.load(folder, on_note=lambda note: None).peak_memory("op")
    return peak


@pytest.mark.parametrize("row", PEAKS, ids=lambda row: row["run"])
def test_the_peak_is_the_allocators_in_the_dump_without_its_lists_and_in_a_fixture(row, tmp_path):
    source = f"memory/{row['run']}"
    unlisted = shutil.copytree(source, tmp_path / "copy", ignore=shutil.ignore_patterns("execute_order"))
    irquery.load(source, stage="graph_build", on_note=lambda note: None).export(f"{tmp_path}/fixture/", "ir")
    for peak in map(peak_of, (source, unlisted, tmp_path / "fixture")):
        assert peak.peak_bytes == peak.peak_bytes_low == pytest.approx(int(row["peak"]), rel=0.002)


def test_a_step_with_a_loss_scale_passes_strict_and_says_what_it_assumes():
    result = run(f"cost --peak --strict --by op {SCALED}")
    assert result.status == 0
    assert "assumes: each `if` takes the branch with the higher peak" in result.out
    assert peak_of(SCALED).order_file.endswith("execute_order.csv")


@pytest.mark.parametrize("results", ["%3, %6", "%6, %3"])
def test_the_branch_with_the_higher_peak_counts_and_not_the_longer_one(results, tmp_path):
    big = "<Tensor[Float32], (1000, 1000)>"
    calls = [
        ("ConditionSwitch(%para1_x, %para2_y)", T), ("TupleGetItem(%0, I64(0))", T), ("Tile(%1)", big), ("Sum(%2)", T),
        ("Neg(%1)", T), ("Abs(%4)", T), ("Neg(%5)", T), (f"ConditionGather({results})", T),
    ]  # fmt: skip
    records = [
        f"%{number}(v) = {call}\n: ({', '.join([T] * (call.count(',') + 1))}) -> ({type_})"
        for number, (call, type_) in enumerate(calls)
    ]
    write(tmp_path, {"graph_build_0_0001.ir": ir(*records, f"Return(%7)\n: ({T})", name="kernel_graph0")})
    peak = peak_of(tmp_path)
    assert 4_000_000 < peak.peak_bytes < 4_010_000
    assert len(peak.timeline) == 2


def test_constants_that_print_alike_leave_a_range_unless_equal_calls_read_them():
    """The allocator measured 4,722,176 bytes. Two of the five big constants repeat another."""
    peak = peak_of("memory/masks/dump")
    assert (peak.peak_bytes_low, peak.peak_bytes) == (4_722_176, 4_722_176 + 2 * (512 * 512 * 4 + 512))
    out = run("cost --peak memory/masks/dump").out
    assert out.startswith("peak 4.7 MB to 6.8 MB") and "2 big constants" in out


def test_each_inlined_call_has_its_own_constant(tmp_path):
    constant, mark = "Tensor(shape=[1000, 1000], dtype=Float32, value=[...])", 'cnode_primal_attrs: {unique_id: "7"}'
    records = [
        f"%{n}(a) = Mul({x}, {constant}) {mark}\n: ({T}, {T}) -> ({T})" for n, x in enumerate(["%para1_x", "%0"])
    ]
    write(tmp_path, {"graph_build_0_0001.ir": ir(*records, f"Return(%1)\n: ({T})", name="kernel_graph0")})
    assert peak_of(tmp_path).peak_bytes_low > 8_000_000


def test_a_constant_that_no_kernel_reads_takes_no_memory(tmp_path):
    constant = "Tensor(shape=[1000, 1000], dtype=Float32, value=[...])"
    records = [f"%0(a) = Neg(%para1_x)\n: ({T}) -> ({T})", f"%1(b) = Depend(%0, {constant})\n: ({T}, {T}) -> ({T})"]
    write(tmp_path, {"graph_build_0_0001.ir": ir(*records, f"Return(%1)\n: ({T})", name="kernel_graph0")})
    assert peak_of(tmp_path).kinds["constants"] == 0


def test_the_dump_tells_of_an_operator_that_no_table_has(tmp_path):
    folder = shutil.copytree("memory/matmul_add/dump", tmp_path / "dump")
    for file in folder.rglob("*.ir"):
        file.write_text(file.read_text().replace("InplaceMatmulAdd", "OfTheNextRelease"))
    irquery.load(folder, stage="graph_build", on_note=lambda note: None).export(f"{tmp_path}/fixture/", "ir")
    assert peak_of(folder).peak_bytes == peak_of(tmp_path / "fixture").peak_bytes == 16_780_800


def test_the_graph_from_the_compile_cache_is_graph_build():
    assert irquery.load("memory/ascend_cache/dump", stage="graph_build").count(op="Mul") == 1


def test_the_training_step_leads_though_a_helper_is_higher_or_has_no_figure(tmp_path):
    """Compile 1 has no gradient, and takes 16.8 MB. Compile 2 has no back-end graph."""
    shutil.copy(next(irquery.load("2.10.0/lenet_train", stage="graph_build").iter_find(nodes=True)).file, tmp_path)
    write(
        tmp_path,
        dict.fromkeys(["00_bootstrap_0000.ir", "00_bootstrap_0100.ir", "00_bootstrap_0200.ir"], ir("Return(%para1_x)")),
    )
    shutil.copy("memory/matmul_add/dump/rank_0/graph_build_0_0113.ir", tmp_path)
    result = run("cost --peak --by op", tmp_path)
    assert result.status == 0 and "on compile 0" in result.out.splitlines()[0]
    assert "16.8 MB  compile 1, rank 0  no training step" in result.out


def test_the_kernel_that_cuts_the_step_is_named_with_its_line():
    assert "Gather-op0 at /home/user/project/prog.py:23 runs on the CPU" in error_of(
        "cost --peak memory/model_recompile"
    )


def test_a_row_with_an_unsure_line_is_marked_and_gives_no_warning():
    """The program's one sum with a keyword has no frame."""
    result = run("cost --strict --op SumExt lines/chains/dump")
    assert result.status == 0 and "(unsure)" in result.out
    assert [row.is_line_unsure for row in irquery.load("lines/chains/dump").cost(op=["Sin", "Cos"])] == [False] * 2


@pytest.mark.parametrize("command", ["cost", "count --by line --op Tanh", "find --op Tanh", "locate Tanh-op0"])
def test_text_shows_an_installed_file_from_its_package_on_and_json_has_it_whole(command):
    arguments = f"{command} --user-code mindspore lines/package_layer/dump"
    assert " mindspore/" in " " + run(arguments).out and "site-packages" not in run(arguments).out.replace(
        "site-packages/zoo.py", ""
    )
    assert "/site-packages/mindspore/" in run(f"{arguments} --json").out
