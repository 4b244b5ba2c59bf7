"""Where a sharded job's traffic goes, the phases of a step, sharded weights, and what a change did."""

import csv
from collections import Counter
from pathlib import Path

import pytest

import irquery

from support import T, count, error_of, ir, run, write

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")

SHARDED = "lines/sharded_morph/dump"
OFF, ON = "cases/recompute_off", "cases/recompute_on"


def by(key, figure, dump, stage=None, **selectors):
    return {row.key: getattr(row, figure) for row in irquery.load(dump, stage=stage).cost(key, **selectors)}


@pytest.mark.parametrize("stage", ["validate", "graph_build"])
def test_comm_is_what_mindspore_lists_for_one_step_with_all_its_micro_batches(stage):
    with open(f"{SHARDED}/rank_0/execute_order/comm_execute_order.csv") as file:
        one_step = {row["index"]: row for row in csv.DictReader(file)}.values()
    listed = Counter()
    for row in one_step:
        listed[row["primitive"]] += int(row["input_size"])
    assert {op: size for op, size in by("op", "comm_bytes", SHARDED, stage).items() if size} == listed
    assert by("group", "comm_bytes", SHARDED, stage)["hccl_world_group (ranks 0,1)"] == listed.total()


def test_the_column_is_shown_only_where_there_is_traffic():
    assert "comm" in run("cost --by op", SHARDED).out.splitlines()[0]
    assert "comm" not in run("cost --by op", OFF).out.splitlines()[0]


def one_call(call, attributes="", more="", inputs=f"{T}", output=T):
    record = f"%0(a) = {call} {attributes}".rstrip() + f"\n: ({inputs}) -> ({output}){more}"
    return irquery.parse(ir(record, "Return(%0)"))


GRADIENT, WRITTEN = "\n# Fullname with scope: (Gradients/Default/A-op0)", "\n# In file /p/net.py:3/f(x)/"


@pytest.mark.parametrize(
    ("op", "attributes", "more", "cause"),
    [
        ("AllGather", "{instance name: redistribution_op_1AllGather_}", "", "reshard"),
        ("ReduceScatter", "{instance name: grad_redistribution_op_1AllGather_}", GRADIENT, "reshard"),
        ("AlltoAll", "", "", "reshard"),
        ("AllReduce", "{instance name: forward_op_1}", WRITTEN, "partial_sum"),
        ("AllReduce", "{instance name: gradforward_op_1}", GRADIENT, "partial_sum"),
        ("AllReduce", "{instance name: gradforward_op_1}", WRITTEN, "written"),  # MindSpore reuses the primitive.
        ("AllReduce", "{instance name: grad_mirror_MirrorOperator}", GRADIENT, "gradient_sync"),
        (
            "AllReduce",
            "",
            WRITTEN + "\n# In file /site-packages/mindspore/nn/wrap/grad_reducer.py:9/f(x)/",
            "gradient_sync",
        ),
        ("AllGather", "{instance name: parallel_optimizer_allgather_not_recompute}", "", "weight_gather"),
        ("ReduceScatter", "{instance name: grad_parallel_optimizer_allgather}", GRADIENT, "gradient_sync"),
        ("AllReduce", "{instance name: PARALLEL_GLOBALNORM_IN_STAGES}", "", "norm"),
        ("Send", "cnode_primal_attrs: {micro: I64(0)}", "", "pipeline"),
        ("Send", "", WRITTEN, "written"),
        ("MatMul", "{instance name: forward_op_1}", "", None),
    ],
)
def test_the_cause_of_a_collective(op, attributes, more, cause):
    assert one_call(f"{op}(%para1_x)", attributes, more).nodes[0].cause == cause


def test_find_shows_the_cause_and_the_weight():
    out = run("find --op AllGather --op ReduceScatter --stage graph_build", SHARDED).out
    assert all(
        f"[{cause} of {name}.weight]" in out for cause in ("weight_gather", "gradient_sync") for name in ("up", "down")
    )


@pytest.mark.parametrize(
    ("call", "inputs", "output", "expected"),
    [
        ("Receive(%para1_x)", "<Tensor[Float32], ()>", T, 24),
        ('DistCommAllGatherIntoTensor(%para1_x, %para2_y, I64(2), "g", Bool(0))', f"<Tensor[Float32], (4, 3)>, {T}" + ", <Int64, NoShape>" * 3, T, 24),
        ("AlltoAllV(%para1_x, %para2_y)", f"{T}, <Tensor[Int64], (2)>", T, 24),
        ("AllReduce(%para1_x, %para2_y)", f"{T}, {T}", T, 48),
    ],
)  # fmt: skip
def test_the_bytes_of_a_call_are_its_data_and_no_buffer_or_count(call, inputs, output, expected, tmp_path):
    write(tmp_path, {"a.ir": ir(f"%0(a) = {call}\n: ({inputs}) -> ({output})", "Return(%0)")})
    assert sum(by("op", "comm_bytes", tmp_path / "a.ir").values()) == expected


# ---- Phases


def test_only_recompute_adds_a_phase_and_the_forward_work_stays():
    off, on = (by("phase", "flops", each) for each in (OFF, ON))
    assert off.keys() == {"forward", "backward", "optimizer"}
    assert on == off | {"recompute": 12_189_696 - 11_010_048}


def test_a_copied_cast_alone_is_no_recompute(tmp_path):
    def phases(*ops):
        records = [
            f"%{n}(a) = {op}(%{n - 1 if n else 'para1_x'}) cnode_attrs: {{duplicated: Bool(1)}}"
            for n, op in enumerate(ops)
        ]
        records = [f"{each}\n: ({T}) -> ({T})\n# Scope: (Default)" for each in records]
        write(tmp_path, {"a.ir": ir(*records, f"Return(%{len(ops) - 1})")})
        return irquery.load(tmp_path / "a.ir").count_by("phase", op=list(ops))

    assert (phases("Cast", "Reshape"), phases("Cast", "SiLU")) == ({"backward": 2}, {"recompute": 2})


@pytest.mark.parametrize("stage", ["validate", "graph_build"])
def test_an_optimiser_in_a_branch_has_its_own_phase_and_no_flops(stage):
    dump = irquery.load("memory/model_o2_dynamic/dump", stage=stage)
    assert {row.key for row in dump.cost("phase") if row.flops} == {"forward", "backward"}
    assert dump.count_by("phase", scope="optimizer-*", not_op=["Load", "Depend", "TupleGetItem"]).keys() == {
        "optimizer"
    }
    assert run(f"cost --strict --by op --stage {stage} memory/model_o2_dynamic/dump").status == 0


def test_a_branch_with_work_still_makes_the_cost_a_bound():
    assert "every branch as taken" in run("cost 2.10.0/control_flow").err


def test_a_sum_of_gradients_is_backward_and_the_update_is_the_optimiser():
    assert irquery.load("lines/micro_batches/dump").count_by("phase", op="AddN").keys() == {"backward"}
    assert count("--op ApplyMomentum --phase optimizer", "2.10.0/lenet_train") == count(
        "--op ApplyMomentum", "2.10.0/lenet_train"
    )


def test_the_users_own_bprop_is_backward():
    nodes = irquery.load("known/cpu_bprop/dump").find(phase="forward")
    assert nodes and not any("def bprop" in (frame.text or "") for node in nodes for frame in node.frames)


def test_a_fused_gradient_is_backward_so_that_saved_does_not_fall():
    early, late = (by("phase", "saved_bytes", "known/ascend_O1_amp/dump", each) for each in ("validate", "graph_build"))
    assert late["forward"] > 0.5 * early["forward"]
    dump = irquery.load("known/ascend_O1/dump", stage="graph_build")
    assert dump.count_by("phase", op="GraphKernel_*Grad*").keys() == {"backward"}
    assert dump.count_by("phase", op="GraphKernel_BiasAdd") == {"forward": 6, "recompute": 2}  # 2 are `duplicated`.


def test_a_misspelt_phase_is_an_error():
    assert "the phases are" in error_of("count --phase optimiser", OFF)


# ---- FLOPs


def test_a_costly_operator_with_no_formula_is_never_a_plain_zero(tmp_path):
    assert "0+?" in run("cost --stage graph_build --op LightningIndexer memory/indexer/dump").out
    write(tmp_path, {"a.ir": ir(f"%0(a) = OfTheNextRelease(%para1_x, %para2_y)\n: ({T}, {T}) -> ({T})", "Return(%0)")})
    assert "0+?" in run("cost --by op", tmp_path / "a.ir").out


def test_each_query_of_a_chunk_reads_its_context():
    assert by("op", "flops", "memory/paged_chunk")["PagedAttention"] == 2 * (2 * 8 * 64) * (31 * 1000 + 1 * 10)


# ---- Weights


@pytest.mark.parametrize("stage", ["validate", "graph_build"])
def test_each_weight_is_listed_once_and_found_behind_casts_and_calls(stage):
    dump = irquery.load("memory/model_o2_dynamic/dump", stage=stage)
    (module,) = dump.modules()
    assert f"# Total params: {len(dump.find_params())}\n" in Path(module.file).read_text()
    names = {each.name for each in dump.find_params(op="MatMul")}
    assert names == {"head.weight", *(f"blocks.{n}.{layer}.weight" for n in (0, 1) for layer in ("up", "down"))}
    assert any(each.name == "adam_m.head.weight" for each in dump.find_params(scope="optimizer-*"))


def test_a_sharded_weight_has_its_whole_shape_also_in_a_fixture(tmp_path):
    irquery.load(SHARDED).export(f"{tmp_path}/fixture/", "ir")
    for source in (SHARDED, tmp_path / "fixture"):
        weights = irquery.load(source).find_params(op="MatMulExt", shape="4,8")
        assert [(each.name, each.full_shape) for each in weights] == [("up.weight", (8, 8)), ("down.weight", (8, 8))]
    assert "[slice of (8, 8)]" in run("find --params", SHARDED).out


# ---- What a change did


def test_against_shows_both_figures_with_the_largest_change_first():
    first, *_ = records = run(f"cost {ON} --against {OFF} --by phase --json").records
    rows = {each["key"]: each for each in records}
    assert (rows["recompute"]["flops"], rows["recompute"]["other"]["flops"]) == (12_189_696 - 11_010_048, 0)
    assert first["key"] == "forward" and first["saved_bytes"] < first["other"]["saved_bytes"]
    assert "+1,179,648" in run(f"cost {ON} --against {OFF} --by phase").out


def test_a_peak_against_another():
    command = "cost --peak --by op memory/model_offload/dump --against memory/model_o2_dynamic/dump"
    assert run(command).out.splitlines()[1].startswith("against 292.7 MB on rank 0")
    (record,) = run(f"{command} --json").records
    assert record["peak_bytes"] - record["other"]["peak_bytes"] == pytest.approx(282_235_904 - 292_742_656, rel=0.01)


def test_a_new_batch_shape_under_a_data_sink_and_set_train_are_named():
    differs = {
        each.compile: each.differs[0] for each in irquery.load("memory/model_recompile").compiles() if each.differs
    }
    assert differs[3] == "set_train: training 0 -> 1"
    assert "GetNext" in differs[8] and "(2, 8)" in differs[8] and "(2, 24)" in differs[8]
