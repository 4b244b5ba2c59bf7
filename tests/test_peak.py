"""`cost --peak` and the launch order. Expected figures are those of MindSpore's allocator, in a dry run."""

import csv
import gc
import re
import shutil
from pathlib import Path

import pytest

import irquery
from irquery.output.text.peak import peak_lines
from irquery.output.text.terminal import render
from irquery.queries.launch.schedule import schedule
from irquery.testing import assert_order

from support import LENET, T, error_of, failure, ir, run, write

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")

IN_DEFAULT_ORDER = [
    "mem_adamw", "mem_data_parallel", "mem_decay", "mem_decay_O1", "mem_gpt_amp_O1", "mem_lamb", "mem_llama_recompute", "mem_resnet",
    "mem_views", "par_pipeline", "par_tp", "par_zero",
]  # fmt: skip
LLAMA = "ascend/mem_llama_recompute"
BLOCK = 512
"""What a tensor of the type `T` takes."""


FIVE_TENSORS = f"<Tuple[Tensor[Float32]*5], TupleShape({', '.join(['(3)'] * 5)})>"


def measured(name):
    with open("ascend/peaks.tsv") as table:
        return [int(row["bytes"]) for row in csv.DictReader(table, delimiter="\t") if row["run"] == name]


def without_lists(name, folder):
    return shutil.copytree(f"ascend/{name}", folder / name, ignore=shutil.ignore_patterns("execute_order"))


def peaks_of(path):
    return [peak.peak_bytes for peak in irquery.load(path).peak_memory()]


@pytest.mark.parametrize("name", IN_DEFAULT_ORDER)
def test_the_peak_is_the_allocators(name, tmp_path):
    assert peaks_of(f"ascend/{name}") == pytest.approx(measured(name), rel=2e-4)
    assert peaks_of(without_lists(name, tmp_path)) == pytest.approx(measured(name), rel=2e-4)


def test_another_order_needs_its_list(tmp_path):
    assert peaks_of("ascend/mem_gpt_dfs") == pytest.approx(measured("mem_gpt_dfs"), rel=2e-4)
    assert "assumes" not in run("cost --peak ascend/mem_gpt_dfs").err
    assert "MindSpore's default order" in run("cost --peak", without_lists("mem_gpt_dfs", tmp_path)).out


@pytest.mark.parametrize("name", [name for name in IN_DEFAULT_ORDER if name != "mem_gpt_amp_O1"])
def test_the_worked_out_order_is_the_launched_one(name):
    for module in irquery.load(f"ascend/{name}", stage="graph_build").modules():
        ours = [node.full_name for node in schedule(module.entry)]
        with open(Path(module.file).parent / "execute_order/execute_order.csv") as table:
            launched = dict.fromkeys(row["node_name"] for row in csv.DictReader(table))
        assert ours == [each for each in launched if each in set(ours)]


@pytest.mark.parametrize("damage", [lambda rows: rows[:9], lambda rows: rows[:1] + rows[:0:-1], lambda rows: rows[1:]])
def test_a_list_that_does_not_fit_is_not_used(damage, tmp_path):
    table = shutil.copytree("ascend/mem_resnet", tmp_path / "copy") / "dump/execute_order/execute_order.csv"
    table.write_text("\n".join(damage(table.read_text().splitlines())))
    result = run("cost --peak --json", tmp_path)
    assert re.search(r"warning: .*execute_order.csv.* worked out", result.err)
    assert [result.records[0]["peak_bytes"]] == pytest.approx(measured("mem_resnet"), rel=2e-4)


def test_the_parts_add_up():
    (record,) = run(f"cost --peak --json {LLAMA}").records
    kinds, sizes = record["kinds"], [row["bytes"] for row in record["rows"]]
    assert list(kinds) == ["weights", "optimizer", "inputs", "constants", "forward", "backward"]
    assert sum(kinds.values()) == record["peak_bytes"] == max(record["timeline"])
    assert (sum(sizes), sizes) == (kinds["forward"] + kinds["backward"], sorted(sizes, reverse=True))
    assert record["rows"][0]["key"].endswith("llama.py:56")  # The logits, their softmax, and a gradient.
    assert record["node"]["user_frame"]["line"] == 56


def test_an_optimisers_state_is_told_from_the_weights():
    (peak,) = irquery.load("ascend/mem_lamb").peak_memory()
    four_dense_layers = 4 * (2048 * 2048 + 2048) * 4
    assert peak.kinds["weights"] == pytest.approx(four_dense_layers, rel=1e-3)
    assert peak.kinds["optimizer"] == pytest.approx(2 * four_dense_layers, rel=1e-3)


def test_rows_by_layer():
    (peak,) = irquery.load(LLAMA).peak_memory("layer", depth=2)
    assert {f"layers.{number}" for number in range(4)} <= {row.key for row in peak.rows}


def test_several_ranks_show_each_peak_and_the_details_of_the_highest():
    out = run("cost --peak ascend/par_pipeline").out
    assert out.startswith("peak 436.2 MB (436,229,120 bytes) on rank 0\n")
    assert "\n436.2 MB  ranks 0,1\n268.5 MB  ranks 2,3\n" in out


def test_only_a_terminal_gets_the_chart():
    lines = list(map(render, peak_lines(irquery.load(LLAMA).peak_memory(), with_chart=True)))
    mark = next(index for index, line in enumerate(lines) if line.endswith("^ peak"))
    assert lines[mark - 4][lines[mark].index("^")] == "█"
    assert "█" not in run(f"cost --peak {LLAMA}").out


def test_the_results_hold_no_graph():
    gc.collect()
    before = sum(isinstance(each, irquery.Module) for each in gc.get_objects())
    peaks = irquery.load("ascend/par_tp").peak_memory()
    gc.collect()
    assert sum(isinstance(each, irquery.Module) for each in gc.get_objects()) <= before
    assert "rank_3" in peaks[3].node.file


def kernel(number, call, result=T):
    inputs = ", ".join([T] * (call.count(", %") + 1))
    return f"%{number}(v) = {call}\n: ({inputs}) -> ({result})\n# Fullname with scope: (Default/K-op{number})"


def step(folder, *calls, parameters="x"):
    records = [kernel(number, *([call] if isinstance(call, str) else call)) for number, call in enumerate(calls)]
    text = ir(*records, f"Return(%{len(calls) - 1})", name="kernel_graph0", parameters=parameters)
    return write(folder, {"graph_build_0_0001.ir": text})


@pytest.mark.parametrize(
    ("calls", "blocks"),
    [
        (["Neg(%para1_x)", "Neg(%0)", "Neg(%1)"], [2, 2, 2]),
        (["Neg(%para1_x)", "Reshape(%0)", "Add(%1, %0)"], [2, 1, 2]),
        (["Reshape(%para1_x)", "Neg(%0)"], [2, 2]),
        (["Neg(%para1_x)", "Reshape(%0)"], [2, 2]),
        (["Neg(%para1_x)", "TransposeView(%0)", "Reshape(%1)", "Neg(%2)"], [2, 1, 2, 2]),
        (["Neg(%para1_x)", "InplaceMuls(%0)", "Neg(%1)"], [2, 1, 2]),
        (["Neg(%para1_x)", "Neg(%0)", "Neg(%1)", "MakeTuple(%0, %2)"], [2, 2, 3]),
        (["Neg(%para1_x)", "Send(%0)", "Depend(%0, %1)", "Neg(%2)", "Neg(%3)"], [2, 2, 3, 4]),
        ([(f"BNTrainingUpdate({', '.join(['%para1_x'] * 7)})", FIVE_TENSORS)], [4]),
        (["Concat((Tensor(shape=[200], dtype=Float32, value=[...])))"], [3]),
    ],
)
def test_which_kernels_take_memory(tmp_path, calls, blocks):
    (peak,) = irquery.load(step(tmp_path, *calls)).peak_memory()
    assert list(peak.timeline) == [BLOCK * each for each in blocks]


@pytest.mark.parametrize(
    ("calls", "parameters", "cause"),
    [
        ([("Unique(%para1_x)", "<Tensor[Float32], (-1)>")], "x", "Default/K-op0 has a dynamic"),
        (["ConditionSwitch(%para1_x)"], "x", "a branch"),
        (["Neg(%para1_Default/Load-op3)"], ["Default/Load-op3"], "cut into several graphs"),
    ],
)
def test_no_figure_where_the_dump_cannot_tell(tmp_path, calls, parameters, cause):
    result = run("cost --peak --json", step(tmp_path, *calls, parameters=parameters))
    assert (result.status, result.records[0]["peak_bytes"]) == (2, None)
    assert cause in result.err


SUM = 'AllReduce(%para1_x) primitive_attrs: {group: "g", fusion: I64(1)}'


@pytest.mark.parametrize(
    ("first", "mark", "expected"),
    [
        (SUM, "", "AllReduce AllGather Abs Neg"),
        (SUM.replace('"g"', '"sync_bn_group"'), "", "AllReduce AllGather Neg Abs"),
        (SUM, " cnode_attrs: {eager_depend: Bool(1)}", "AllReduce Neg AllGather Abs"),
    ],
)
def test_when_the_readers_of_a_collective_run(first, mark, expected):
    """Those of a fused collective come last, and those behind an eager Depend at once."""
    records = [
        "%0(v) = Exp(%para1_x)", f"%1(v) = {first.replace('%para1_x', '%0')}", "%2(v) = AllGather(%0)",
        f"%3(v) = Depend(%para1_x, %1){mark}", "%4(v) = Depend(%para1_x, %2)",
        "%5(v) = Neg(%3)", "%6(v) = Abs(%4)", "%7(v) = MakeTuple(%5, %6)",
    ]  # fmt: skip
    order = schedule(irquery.parse(ir(*records, "Return(%7)")).entry)
    assert " ".join(node.op for node in order[1:]) == expected


def test_no_figure_for_a_step_of_several_graphs_even_if_one_is_named():
    assert "cut into 7 graphs" in error_of("cost --peak llama_O0/dump")
    assert "cut into 7 graphs" in error_of("cost --peak llama_O0/dump/graph_build_0_*")


def test_no_figure_from_a_damaged_file(tmp_path):
    (file,) = shutil.copytree("ascend/mem_resnet", tmp_path / "copy").glob("dump/graph_build*")
    file.write_bytes(file.read_bytes()[:40_000])
    result = run("cost --peak", tmp_path)
    assert (result.status, result.out) == (2, "")


def test_a_front_end_alone_names_the_file_that_is_needed():
    assert "graph_build_*.ir" in error_of("cost --peak cases/sharded/layout")


def test_on_a_cpu_the_figure_is_that_of_the_tensors():
    result = run(f"cost --peak --strict --by op {LENET}")
    assert (result.status, result.out.partition(":")[0]) == (0, "tensors alive at once")


def test_another_executor_gets_a_warning(tmp_path):
    folder = without_lists("mem_resnet", tmp_path)
    assert "warning" not in run("cost --peak --by op", folder).err
    write(folder, {"dump/actor_set/final_actor_set_kernel_graph_0.ir": "actor_name:kernel_graph0_FusionActor"})
    assert "executor for few cores" in run("cost --peak --by op", folder).err


@pytest.mark.parametrize("options", ["--op MatMul", "--by rank", "--by lien", "--profile ."])
def test_options_that_do_not_fit_a_peak(options):
    assert run(f"cost --peak {options} {LLAMA}").status == 2


def test_plain_cost_points_to_the_peak_and_does_not_guess_what_is_saved():
    assert "--peak" in run(f"cost {LLAMA}").err
    assert {row.saved_bytes for row in irquery.load("llama_O0/dump", stage="graph_build").cost()} == {None}
    assert all(row.saved_bytes is not None for row in irquery.load("llama_O0/dump").cost())
    assert re.search(r" \? +\d+ +total", run("cost known/cpu_pynative_flow/dump").out)


def test_assert_order_uses_the_launch_order():
    # The file prints the loss's ReduceMean before the first gradient, and MindSpore launches it after.
    dump, loss, gradient = "ascend/par_tp", {"op": "ReduceMean"}, {"op": "ReduceScatter"}
    assert_order(dump, gradient, loss, stage="graph_build")
    assert "is launched at place" in failure(assert_order, dump, loss, gradient, stage="graph_build")
