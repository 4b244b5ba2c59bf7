"""Layers, and the selector for them. Expected layers are those of the programs, which lie beside their dumps."""

import re
import shutil
from pathlib import Path

import pytest

import irquery
from irquery.testing import assert_absent, assert_count, assert_every

from support import count, error_of, failure, run

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")

LAZY, MICRO = "lines/lazy_cells/dump", "lines/micro_batches/dump"
LINEAR_LAYERS = ["stack.items.0", "stack.items.1", "group.0", "group.1", "grid.rows.0.1", "grid.rows.1.0"]


def commented_layers(case="cells"):
    return dict(re.findall(r"# (\w+): (\S+)$", Path(f"lines/{case}/prog.py").read_text(), re.MULTILINE))


def found_layers(capture_mode):
    return {
        node.op: node.layer for node in irquery.load(f"lines/cells/{capture_mode}").find(op=list(commented_layers()))
    }


def test_an_operator_is_in_the_cell_that_ran_it():
    assert len(commented_layers()) == 9
    assert found_layers("ast") == commented_layers()


def test_cells_in_a_list_that_share_a_cell_or_a_weight_or_use_another_cells_method():
    expected = commented_layers("shared_cells")
    nodes = irquery.load("lines/shared_cells/dump").find(op=list(expected), backward=False)
    assert len(expected) == 6
    assert {node.op: node.layer for node in nodes} == expected


def test_the_wrapper_of_mixed_precision_is_the_layer_that_it_wraps():
    casts = irquery.load("lines/mixed/dump").find(match="Cast(TupleGetItem(BatchNorm, _), _)")
    assert [cast.layer for cast in casts] == ["stem.1"]


def test_a_cast_that_the_back_end_made_for_a_gradient_is_in_the_layer_of_that_gradient():
    casts = irquery.load("lines/mixed/dump", stage="graph_build").find(op="Cast", scope="Grad_ReduceMean")
    assert [cast.layer for cast in casts] == [None] * 3  # The outermost cell takes the mean, just before `head`.


def test_an_optimiser_is_no_layer():
    assert irquery.load("lines/mixed/dump").count_by("layer", op="ApplyMomentum") == {None: 5}


def test_a_sharded_optimisers_calls_have_the_layer_of_their_weight():
    dump = irquery.load("lines/sharded_morph/dump", stage="graph_build")
    assert dump.count_by("layer", match="AllGather(%para_*.weight)") == {"up": 1, "down": 1}
    assert dump.count_by("layer", op="ReduceScatter", scope="Grad__MicroStepAllGather") == {"up": 1, "down": 1}


def test_a_product_after_a_morph_is_no_part_of_it():
    """Each of two micro-batches has three products: in `up`, in `down`, and in the outermost cell."""
    counts = irquery.load("lines/sharded_morph/dump", stage="graph_build").count_by(
        "layer", op="MatMulExt", forward=True
    )
    assert counts == {"up": 2, "down": 2, None: 2}


def test_the_micro_batches_of_a_lazy_cell_are_followed_once():
    (module,) = irquery.load(MICRO).modules()
    paired = module.tracer.live.traces
    assert sum(each.op == "Morph" for each in paired.call_tree.flow.operations) == 7
    assert sum(each.op == "SumExt" for each in paired.flow.operations) == 1


def test_bytecode_capture_gives_the_cell_or_none_and_never_a_sibling():
    """Its frames have no columns, so a cell with no weight of its own cannot be told from the others on its line."""
    assert found_layers("bytecode") == commented_layers() | {"Minimum": None, "FloorMod": None}


@pytest.mark.parametrize("capture_mode", ["ast", "bytecode"])
def test_cells_in_lists(capture_mode):
    nodes = irquery.load(f"lines/cells/{capture_mode}").find(op="MatMul")
    assert [node.layer for node in nodes] == [*LINEAR_LAYERS, "outer.inner.0", "outer.fc"]


def test_lazy_cells_have_their_own_names_once_they_are_inlined():
    """Each linear layer has one product forwards, and two backwards."""
    counts = irquery.load(LAZY, stage="graph_build").count_by("layer", op="MatMul")
    assert counts == {f"layers.{index}.{name}": 3 for index in range(3) for name in ("up", "down")}


@pytest.mark.parametrize("stage", ["validate", "graph_build"])
def test_the_cost_of_lazy_cells_is_split_by_layer(stage):
    dump, one_layer = irquery.load(LAZY, stage=stage), 3 * (2 * 4 * 8 * 16)
    flops = {row.key: row.flops for row in dump.cost("layer") if row.flops}
    assert flops == {f"layers.{index}.{name}": one_layer for index in range(3) for name in ("up", "down")}
    assert sum(row.flops for row in dump.cost("op", layer="layers.1")) == 2 * one_layer


def test_gradients_and_recomputed_copies_of_each_micro_batch_have_their_weights_layer():
    """The input needs no gradient, and the first product of the last block runs again for its gradient."""
    expected = {f"blocks.{index}.{name}": 3 * 3 for index in range(3) for name in ("up", "down")}
    expected |= {"head": 3 * 3, "blocks.0.up": 3 * 2, "blocks.2.up": 3 * 4}
    assert irquery.load(MICRO, stage="graph_build").count_by("layer", op="MatMulExt") == expected


@pytest.mark.parametrize("stage", ["validate", "graph_build"])
def test_a_copy_belongs_to_the_value_that_it_moves(stage):
    """The result of each of two blocks goes to the host, and comes back."""
    nodes = irquery.load("lines/offload/dump", stage=stage).find(op="MoveTo")
    assert sorted(node.layer for node in nodes) == ["layers.0.down"] * 2 + ["layers.1.down"] * 2
    assert {node.near_frame.text.strip() for node in nodes} == {"return self.down(ops.tanh(self.up(x)))"}


def test_a_copy_of_a_weight_is_in_the_layer_of_the_weight():
    nodes = irquery.load(LAZY, stage="graph_build").find(op="TensorMove", shape="16,8")
    assert [node.layer for node in nodes] == [f"layers.{index}.up" for index in range(3)]


def test_a_cast_that_the_back_end_inserted_is_in_the_layer_that_it_serves():
    casts = irquery.load("layers/dump", stage="graph_build").find(op="Cast", near="prog.py:40")
    assert "normed.fc" in {cast.layer for cast in casts}


# ---- The selector


@pytest.mark.parametrize(
    ("layer", "expected"),
    [("stack", 2), ("stack.items.1", 1), ("stack.items", 2), ("'grid.rows.*.0'", 1), ("stack --layer outer", 4), ("peek", 0)],
)  # fmt: skip
def test_a_layer_holds_the_layers_inside_it(layer, expected):
    assert run(f"count --op MatMul --layer {layer} --expect {expected} lines/cells/ast").status == 0


@pytest.mark.parametrize("command", ["count", "find", "cost", "export", "trace"])
def test_a_layer_that_does_not_exist_is_an_error_with_close_names(command):
    assert "outer.fc" in error_of(f"{command} --layer outer.fx lines/cells/ast")


def test_a_name_is_not_the_start_of_another():
    assert "stack" in error_of("count --layer stac lines/cells/ast")


def test_assertions_take_a_layer():
    dump = irquery.load("lines/cells/ast")
    assert_count(dump, 2, op="MatMul", layer="outer")
    assert_absent(dump, op="Sin", layer="outer")
    assert_every(dump, op="Erf", has={"layer": "outer.inner"})
    assert "its layer is stack" in failure(assert_count, dump, 1, op="Sin", layer="outer")
    assert "did you mean outer" in failure(assert_absent, dump, op="Sin", layer="outter")


def test_a_node_of_a_shared_graph_is_in_the_layer_of_each_call():
    assert count("--op Tanh --layer layers.2", LAZY) == 1


def test_a_kernel_that_serves_several_layers_is_unknown_in_each():
    """AddRmsNorm does the last sum of the first block, and the first norm of the second."""
    assert "cannot prove" in error_of(
        "count --op AddRmsNorm --layer layers.1.n1 --expect 0 --stage graph_build llama_O0/dump"
    )


def test_a_layer_needs_the_call_tree(tmp_path):
    file = shutil.copy(next(Path("lines/cells/ast").glob("*validate*")), tmp_path)
    assert "type_inference" in error_of("count --op Sin --layer stack --expect 0", file)


@pytest.mark.parametrize("command", ["find --op Erf", "locate Erf-op0"])
def test_rows_show_the_layer(command):
    assert re.search(r"\bouter\.inner$", run(command, "lines/cells/ast").out, re.MULTILINE)


def test_among_several_stages_those_before_inlining_are_skipped():
    result = run("trace --op Sin --layer stack --json lines/cells/ast")
    assert [row["count"] for row in result.records] == [None, 1, 1]
    assert "? marks the stages that have no layers" in result.err


def test_a_starred_call_gets_the_line_that_its_callee_prints():
    """The loss on line 29 shares `*inputs` with the gradient on line 33, and with a branch that is never taken."""
    for line, expected in ((25, 0), (27, 0), (29, 1), (33, 1)):
        assert count(f"--op Sin --at prog.py:{line} lines/star_dead_branch/dump") == expected
    assert_count("lines/star_dead_branch/dump", 1, op="Sin", at="prog.py:29")


def test_two_starred_calls_of_one_cell_that_fit_both_lines_are_unsure():
    """One is on line 25 and one on line 28. The cell prints line 25 for both."""
    dump = irquery.load("lines/star_two_branches/dump")
    assert [node.is_line_unsure for node in dump.find(op="Sin")] == [True, True]
    for line in (25, 28):
        for wrong in (0, 2):
            assert "cannot prove" in failure(assert_count, dump, wrong, op="Sin", at=f"prog.py:{line}")
