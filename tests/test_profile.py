"""`cost --profile`. The tables are made up, with the profiler's columns, for the kernels of cases/drift.

There MatMul-op0 is line 20, though the back end prints 27 for it. Tanh-op0 is line 21, and MatMul-op1 is line 27.
"""

import csv
import shutil

import pytest

import irquery

from support import LENET, error_of, run, write

DUMP = "cases/drift"
FIRST, TANH, LAST = "Expand/_MatMulExt/MatMul-op0", "Default/Tanh-op0", "Expand/_MatMulExt/MatMul-op1"
TIMES = {"drift.py:20": 1.5, "drift.py:21": 0.25, "drift.py:27": 4.0}
CPU_TABLE = "cpu_op_detail_info_0.csv"
CPU = (
    "op_side,op_type,op_name,full_op_name,op_occurrences,op_total_time(ms),op_avg_time(ms)\n"
    f"Host,MatMul,MatMul-op0,{FIRST},2,3,1.5\n"
    f"Host,Tanh,Tanh-op0,{TANH},2,0.5,0.25\n"
    f"Host,MatMul,MatMul-op1,{LAST},2,8,4\n"
)
DETAILS = (
    "Name,Type,Start Time(us),Duration(us)\n"
    f"Kernel::KernelLaunch::{FIRST}/aclnnMm_MatMulV2,MatMulV2,1\t,1000.0\n"
    f"Kernel::KernelLaunch::{FIRST}/aclnnMm_MatMulV2,MatMulV2,2\t,500.0\n"
    f"Kernel::KernelLaunch::{TANH}/aclnnTanh,Tanh,3\t,250.0\n"
    f'Kernel::KernelLaunch::{LAST}/aclnnMm_MatMulV2,MatMulV2,4\t,"4,000.0"\n'
)
SUMMARY = f"Op Name,Task Duration(us)\n{FIRST},1500\n{TANH},250\n{LAST},4000\n"


def times(profile, dump=DUMP, rank=None, **arguments):
    rows = irquery.load(dump, rank=rank, on_note=lambda note: None).cost(profile=profile, **arguments)
    return {str(row.key).rpartition("/")[2]: pytest.approx(row.time_ms) for row in rows if row.time_ms}


@pytest.mark.parametrize(
    "files",
    [
        {f"a_ascend_ms/FRAMEWORK/{CPU_TABLE}": CPU},
        {CPU_TABLE: CPU.replace("\n", "\r\n").encode("utf-8-sig")},
        {CPU_TABLE: CPU.replace(",", "\t").encode("utf-16")},
        {CPU_TABLE: "sep=;\n" + CPU.replace(",", ";").replace(".", ",") + ";;;;;;\n"},
        {CPU_TABLE: CPU, "cpu_op_detail_info_0 (1).csv": CPU},
        {"kernel_details.csv": DETAILS},
        {"out/kernel_details.csv": DETAILS, "raw/op_summary_20260101000000.csv": SUMMARY},
        {"op_summary_20260101000000.csv": SUMMARY, "op_summary_20260102000000.csv": SUMMARY},
        {"aicore_intermediate_0_detail.csv": f"full_op_time,execution_time\n{FIRST},1.5\n{TANH},0.25\n{LAST},4\n"},
    ],
)
def test_times_reach_their_true_lines(files, tmp_path):
    assert times(write(tmp_path, files)) == TIMES


def test_a_name_without_a_node_keeps_the_total(tmp_path):
    write(tmp_path, {CPU_TABLE: CPU + "Host,Tanh,Tanh-op0,Default/other/Tanh-op0,2,16,8\n"})
    assert times(tmp_path / CPU_TABLE) == TIMES | {"(not in the dump)": 8}
    result = run(f"cost {DUMP} --profile", tmp_path)
    assert "13.75 ms" in result.out.splitlines()[-1]
    assert "no single node fits 1 name" in result.err


def test_selectors_narrow_the_times(tmp_path):
    write(tmp_path, {CPU_TABLE: CPU + "Host,Gone,Gone-op0,Default/Gone-op0,1,8,8\n"})
    assert times(tmp_path, op="MatMul", by="op") == {"MatMul": 5.5}
    assert times(tmp_path, at="drift.py:20") == {"drift.py:20": 1.5}
    assert times(tmp_path, scope="Default", by="scope") == {"Default": 5.75}
    assert times(tmp_path, backward=True) == {}


def test_a_profile_changes_no_other_figure(tmp_path):
    def figures(rows):
        return {row.key: (row.nodes, row.flops, row.bytes, row.saved_bytes) for row in rows}

    dump = irquery.load(DUMP)
    assert figures(dump.cost(profile=write(tmp_path, {CPU_TABLE: CPU}))) == figures(dump.cost())


def test_each_rank_has_its_own_times(tmp_path):
    dump, profile = tmp_path / "dump", tmp_path / "profile"
    for rank in (0, 1):
        shutil.copytree(DUMP, dump / f"rank_{rank}")
    write(profile, {CPU_TABLE: CPU, "cpu_op_detail_info_1.csv": CPU.replace(",2,8,", ",2,28,")})
    assert times(profile, dump, by="rank") == {"0": 5.75, "1": 15.75}
    assert times(profile, dump, rank=1, by="rank") == {"1": 15.75}
    write(tmp_path, {"table.csv": SUMMARY})
    assert "does not tell its rank" in error_of("cost", dump, "--profile", tmp_path / "table.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("Name,Size(KB),Allocation Time(us),Duration(us)\nx,1,2,3\n", "not a table of kernel times"),
        (CPU + "Host,Tanh", "cut short"),
        (CPU[:-5], "cut short"),
        (CPU.replace("0.5,0.25", "0,5,0,25"), "more cells than the header"),
        (CPU + "Total,,,,6,5.75,\n", "names no kernel"),
        (CPU.replace("0.5", "fast"), "not a time"),
        (CPU.replace(",2,", ",often,"), "not a number of launches"),
        (CPU.replace("(ms)", "(days)"), "unit"),
    ],
)
def test_bad_tables(content, message, tmp_path):
    assert message in error_of(f"cost {DUMP} --profile", write(tmp_path, {CPU_TABLE: content}))


def test_a_dump_without_back_end_graphs(tmp_path):
    assert "final back-end graphs" in error_of("cost cases/recompile --profile", write(tmp_path, {CPU_TABLE: CPU}))


@pytest.mark.parametrize(
    ("case", "total"),
    [
        ("aicore_headers/kernel_name", 2),
        ("aicore_headers/two_columns", 2),
        ("aicore_headers/with_frequency", 2),
        ("aicore_headers/release_2.2", 10),
        ("two_ranks --rank 0", 10),
        ("gpu", 91),
    ],
)
def test_the_tables_of_each_writer(case, total):
    result = run(f"cost --json --by op {LENET} --profile cases/profiles/{case}")
    assert sum(row["time_ms"] for row in result.records if row["key"] != "(not in the dump)") == pytest.approx(total)
    assert "several recordings" not in result.err
    assert "aicore_intermediate_1" not in result.err


@pytest.mark.parametrize(
    ("name", "content", "is_reported"),
    [
        ("npu_times.csv", SUMMARY, True),
        ("kernel_details.xlsx", "", True),
        ("kernel_details.csv.gz", "", True),
        (f"{CPU_TABLE}.gz", "", False),
        ("task_time.csv", SUMMARY, False),
        ("step_trace.csv", "Step,Time(us)\n1,20\n", False),
        ("shapes.csv", f"Name,Shape\n{FIRST},4\n", False),
    ],
)
def test_a_table_of_times_that_is_not_read_is_reported(tmp_path, name, content, is_reported):
    result = run(f"cost -q {DUMP} --profile", write(tmp_path, {CPU_TABLE: CPU, name: content}))
    assert (f"{name} looks like kernel times" in result.err) == is_reported


def test_a_last_time_that_may_be_cut_has_a_warning(tmp_path):
    assert "may be cut short" in run(f"cost -q {DUMP} --profile", write(tmp_path, {"op_summary.csv": SUMMARY[:-2]})).err


def total_and_steps(dump, profile):
    records = run(f"cost --json {dump} --profile", profile).records
    return pytest.approx(sum(each["time_ms"] for each in records)), records[0]["recorded_steps"]


def column_sum(case, title):
    with open(f"runs/{case}/prof/host_1_ascend_ms/FRAMEWORK/{CPU_TABLE}") as file:
        return sum(float(row[title]) for row in csv.DictReader(file))


@pytest.mark.parametrize(("case", "steps"), [("two_steps", 2), ("five_steps", 5)])
def test_the_time_is_that_of_one_step(case, steps):
    total = column_sum(case, "op_total_time(ms)")
    assert total_and_steps(f"runs/{case}/dump", f"runs/{case}/prof") == (total / steps, steps)
    assert f"one step; {steps} steps recorded" in run(f"cost runs/{case}/dump --profile runs/{case}/prof").out


@pytest.mark.parametrize("choice", ["", "--op Tanh"])
def test_the_launches_of_a_loop_are_not_steps(choice):
    assert "time is the total" in run(f"cost runs/loop/dump --profile runs/loop/prof {choice}").out
    assert total_and_steps("runs/loop/dump", "runs/loop/prof") == (column_sum("loop", "op_total_time(ms)"), None)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({CPU_TABLE: CPU.replace(",2,8,", ",3,12,")}, (5.75, 2)),  # The recording began within a step.
        ({f"{name}_ascend_ms/{CPU_TABLE}": CPU for name in "ab"}, (5.75, 2)),  # A copy.
        ({f"a/{CPU_TABLE}": CPU, f"b/{CPU_TABLE}": CPU.replace(",2,8,", ",2,12,")}, (6.75, 4)),
        ({"kernel_details.csv": DETAILS}, (5.75, None)),
        ({"kernel_details.csv": f"Step ID,Name,Duration(ms)\n1,{FIRST},1\n1,{FIRST},2\n2,{FIRST},5\n"}, (4, 2)),
        (
            {"aicore_intermediate_0_detail.csv": f"full_op_name,task_duration,execution_frequency\n{FIRST},3,4\n"},
            (3, 4),
        ),
    ],
)
def test_what_tells_the_steps(tmp_path, files, expected):
    assert total_and_steps(DUMP, write(tmp_path, files)) == expected
