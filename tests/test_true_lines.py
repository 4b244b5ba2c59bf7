"""True lines and layers on real dumps. Expected lines are those of the programs, which lie beside their dumps."""

import csv
import dataclasses
import io
import re
import shutil

import pytest
from check_lines import grade

import irquery
from irquery.files.modules import ModuleReader
from irquery.model.traces import Doubt

from support import count, error_of, run

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")

# The compiler adds gradients up, and converts or copies values. These gradients print no forward node.
MAY_BE_NEAR = r"(GraphKernel_)?Add.*|Cast|Reshape|Squeeze|TensorMove"
KNOWN = [
    "ascend_O0", "ascend_O1", "ascend_O1_amp", "ascend_lazy", "cpu_bprop", "cpu_inplace", "cpu_keywords", "cpu_pynative_flow",
]  # fmt: skip


def lines_of(node):
    return sorted(frame.line for frame in node.member_frames or filter(None, [node.user_frame]))


def callers_of(node):
    """Return the program's lines in a node's stack, without those of `def` and of decorators."""
    frames = [frame for stack in node.true_stacks for frame in stack if not frame.is_library]
    return [frame.line for frame in frames if not re.match(r"\s*(def |@)", frame.text)]


@pytest.mark.parametrize("program", KNOWN)
def test_programs_whose_lines_are_known(packed, program):
    verdicts = grade(packed / "known" / program)
    assert verdicts["wrong"] == verdicts["missing"] == []
    assert [kernel for kernel in verdicts["near"] if not re.fullmatch(MAY_BE_NEAR, kernel.op)] == []
    # At O1, one ReduceSum of `x.var(...)` is split off. It may be a part of a gradient sum, which has no line.
    assert {kernel.op for kernel in verdicts["unsure"]} <= {"GraphKernel_ReduceSum_split"}
    assert len(verdicts["unsure"]) <= 2


def test_the_grading_sees_the_lines_that_mindspore_prints_wrongly(tmp_path):
    folder = shutil.copytree("known/ascend_O0", tmp_path / "copy", ignore=shutil.ignore_patterns("01_*"))
    verdicts = grade(folder)
    assert len(verdicts["wrong"]) + len(verdicts["unsure"]) > len(verdicts["right"]) / 4


@pytest.mark.parametrize(
    ("case", "name", "expected"),
    [
        ("second_call", "GeLU-op1", [11]),
        ("miscorrected", "Default/Mul-op1", [9]),
        ("llama_O0", "recompute_Default/FlashAttentionScore-op0", [32]),
        ("llama_O0", "Default/Cast-op12", [65]),
    ],
)
def test_a_kernel_by_its_name(case, name, expected):
    (kernel,) = irquery.load(f"{case}/dump").locate(name)
    assert (lines_of(kernel), kernel.is_line_unsure) == (expected, False)


def test_the_first_nan_is_on_the_second_call():
    assert "prog.py:11  b = ops.log(q)" in run("tensors --first-nan", "nan_wrong_line").out


def test_a_loop_over_cells_has_the_line_of_the_call():
    rows = irquery.load("for_line/dump").cost()
    assert [row.key.rpartition(":")[2] for row in rows if row.flops] == ["10"]


def test_a_cell_that_is_not_inlined():
    nodes = irquery.load("lazy_inline/dump").find(op="Tanh")
    assert sorted(map(lines_of, nodes)) == [[10], [12], [18], [21]]


def test_equal_calls_that_were_merged_have_both_lines():
    (merged,) = irquery.load("calls/dump").find(op="Erf")
    assert (lines_of(merged), merged.is_line_unsure) == ([13, 14], False)


def test_methods_that_are_called_with_a_keyword():
    dump = irquery.load("calls/dump")
    assert lines_of(dump.find(op="ArgMaxWithValue")[0]) == [15]
    # No frame quotes line 10. MindSpore prints line 9 for its sum, which is that of the other call.
    sums = dump.find(op="SumExt")
    assert [(node.is_line_unsure, node.printed_frame.line) for node in sums] == [(False, 9), (True, 9)]
    assert lines_of(sums[0]) == [9]
    assert sums[1].user_frame.text.lstrip().startswith(("def ", "@"))
    # Line 12 spells one mean, and reads two.
    assert [node.is_line_unsure for node in dump.find(op="ReduceMean")] == [True, True]


def test_a_call_that_passes_on_its_arguments():
    dump = irquery.load("wrappers/dump")
    assert callers_of(dump.find(op="Sin")[0]) == [34, 30, 4]
    assert [callers_of(node)[-2:] for node in dump.find(op="MatMul", at="prog.py:10")] == [[17, 10]]


def test_a_graph_that_prints_no_location_is_not_skipped():
    result = run("count --op Generator --by line --stage graph_build --json llama_O0/dump")
    assert sum(row["count"] for row in result.records) == 3
    assert "no locations" not in result.err


def test_a_recursive_function():
    dump = irquery.load("calls/dump")
    assert [callers_of(node)[-1] for node in dump.find(op=["Sin", "Cos"])] == [5, 6]


def test_the_jumps_of_a_loop_are_no_calls():
    nodes = irquery.load("layers/dump").find(op="BiasAdd", at="prog.py:23")
    assert list(map(callers_of, nodes)) == [[47, 33, 23], [47, 33, 23]]


def test_a_fused_kernel_without_its_body_has_the_lines_that_the_wiring_proves():
    dump = irquery.load("llama_O1_level1/dump", stage="graph_build")
    assert list(map(lines_of, dump.find(op="GraphKernel_SiLU_Mul_fusion"))) == [[35, 36]] * 3
    assert [kernel.op for kernel in dump.find(op="GraphKernel_*") if kernel.near_frame] == ["GraphKernel_AddN"] * 6


def test_a_cast_that_the_back_end_inserted_has_no_origin():
    casts = irquery.load("llama_O0/dump", stage="graph_build").find(op="Cast", at="llama.py:65")
    assert len(casts) >= 12
    assert {cast.origin for cast in casts} == {None}


def test_the_nodes_of_one_statement_share_its_stack_rightly():
    nodes = irquery.load("llama_O1_level1/dump", stage="graph_build").find(op="Depend", at="llama.py:65")
    assert len(nodes) > 10
    assert not any(node.is_line_unsure for node in nodes)


def test_a_printed_stack_that_is_right_stays_as_it_is():
    (node,) = irquery.load("calls/dump").find(op="Tanh")
    assert node.true_stacks == node.printed_stacks


# ---- Layers


def test_layers_are_named_by_their_weights():
    nodes = irquery.load("layers/dump").find(backward=False, op=["MatMul", "Sin", "Tanh", "Cos", "ReLU", "Erf", "Exp"])
    assert [(node.op, node.layer) for node in nodes] == [
        ("MatMul", "gated.fc"), ("Sin", "gated"), ("MatMul", "wrapper.inner"), ("Tanh", "wrapper"),
        ("MatMul", "tower.floors.0"), ("MatMul", "tower.floors.1"), ("Cos", "tower"),
        ("MatMul", "stem.0"), ("ReLU", "stem"), ("MatMul", "stem.2"), ("MatMul", "normed.fc"), ("Erf", "normed"),
        ("Exp", None),
    ]  # fmt: skip


def test_a_shared_cell_and_a_base_class_do_not_move_layers():
    nodes = irquery.load("wrappers/dump").find(op=["Tanh", "Erf", "Cos"])
    assert [(node.op, node.layer) for node in nodes] == [("Tanh", "child"), ("Erf", "child"), ("Cos", "decoder")]
    assert "child.more" in irquery.load("wrappers/dump").count_by("layer", op="MatMul")


def test_a_gradient_is_in_the_layer_of_its_forward_node():
    counts = irquery.load("layers/dump").count_by("layer", op="BiasAddGrad")
    assert counts == dict.fromkeys(
        ["gated.fc", "wrapper.inner", "tower.floors.0", "tower.floors.1", "stem.0", "stem.2", "normed.fc"], 1
    )


def test_the_seed_of_a_dropout_does_not_hide_its_layer():
    counts = irquery.load("llama_O0/dump").count_by("layer", op="FlashAttentionScore")
    assert counts == {"layers.0": 1, "layers.1": 2}  # The second layer is recomputed.


def test_a_depth_cuts_layers_where_scopes_name_no_cells():
    result = run("cost --depth 1 --op MatMul --forward --json", "layers/dump")
    one_dense = 2 * 2 * 4 * 4
    flops = {row["key"]: row["flops"] / one_dense for row in result.records}
    assert flops == {"gated": 1, "wrapper": 1, "tower": 2, "stem": 2, "normed": 1}
    assert "the rows are layers" in result.err


def test_layers_need_the_call_tree(packed, tmp_path):
    file = shutil.copy(next(packed.glob("layers/dump/*validate*")), tmp_path)
    assert "no node has a layer" in run("count --op MatMul --by layer", file).err


# ---- Without the call tree


@pytest.fixture
def saved_validate(packed, tmp_path):
    return shutil.copy(next(packed.glob("nan_wrong_line/dump/*validate*")), tmp_path)


def test_a_saved_validate_marks_shared_stacks_and_names_the_missing_file(saved_validate):
    """The program has one Log for line 10 and one for line 11. The file prints line 10 for both."""
    for check in ("prog.py:10 --expect 2", "prog.py:11 --expect 0"):
        assert "type_inference" in error_of(f"count --op Log --at {check}", saved_validate)
    assert run("count --op Log --at prog.py:11 --max 2", saved_validate).status == 0
    assert run("count --op Log --at prog.py:11 --min 3", saved_validate).status == 1
    nodes = irquery.load(saved_validate).find(op=["Log", "BiasAdd"])
    assert sorted((node.op, node.is_line_unsure) for node in nodes) == [
        ("BiasAdd", False),
        ("Log", True),
        ("Log", True),
    ]


def test_doubt_reaches_every_export(saved_validate):
    assert [row["is_line_unsure"] for row in run("export --format jsonl --op Log", saved_validate).records] == [
        True
    ] * 2
    rows = csv.DictReader(io.StringIO(run("export --format csv --op Log", saved_validate).out))
    assert [row["is_line_unsure"].lower() for row in rows] == ["true"] * 2
    dot = run("export --format dot --op Log", saved_validate)
    assert re.search(r"= Log.*prog.py:10.*\(unsure\)", dot.out)
    assert "type_inference" in dot.err


def test_doubt_reaches_the_page(saved_validate, view):
    page = view(saved_validate)
    page.click(".row:has-text('= Log')")
    assert "may be wrong" in page.text_content("#details")


def test_a_question_without_lines_reads_no_call_tree(monkeypatch):
    read, paths = ModuleReader.read, []
    monkeypatch.setattr(ModuleReader, "read", lambda self, path: paths.append(path) or read(self, path))
    for question in ("--op Log", "--op Log --by dtype", "--match Log(_)", "--op Log --stage graph_build"):
        assert run(f"count {question}", "nan_wrong_line/dump").status == 0
    assert paths and not any("type_inference" in path for path in paths)
    assert count("--op Log --at prog.py:11", "nan_wrong_line/dump") == 1
    assert any("type_inference" in path for path in paths)


def test_graphs_for_the_gradient_are_not_taken_for_those_of_validate(packed):
    dump = irquery.load("known/cpu_pynative_flow/dump", stage="graph_build")
    assert not list(packed.glob("known/cpu_pynative_flow/dump/*task_emit*"))
    assert not any("validate" in node.origin.file for node in dump.find(backward=True) if node.origin)


@pytest.mark.parametrize("stage", ["execute", "graph_build"])
def test_an_old_release_gives_all_calls_of_a_cell_one_line_and_that_is_unsure(stage):
    """The program calls its ReLU on lines 25, 26, 28 and 29. The file prints 29 for all four."""
    dump = irquery.load("1.6.1/lenet_train", stage=stage)
    assert [node.is_line_unsure for node in dump.find(op="ReLU")] == [True] * 4
    assert [node.is_line_unsure for node in dump.find(op="Reshape", at="lenet.py:27", forward=True)] == [False]
    with pytest.warns(irquery.IrqueryWarning, match="ReLU.* may be wrong"):
        assert dump.count(op="ReLU", at="lenet.py:28") == 0


# ---- The rows of the tracer


def leaves(value):
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, list | tuple | frozenset) else [value]


@pytest.mark.parametrize("dump", ["known/ascend_O1/dump", "nan_wrong_line/dump"])
def test_the_rows_of_the_tracer_hold_no_node(dump):
    module = irquery.load(dump, stage="graph_build").modules()[0]
    tracer = module.tracer
    rows = [(tracer.trace(node), tracer.origins(node), tracer.near(node)) for node in module.nodes]
    assert any("validate" in origins.origin.file for _, origins, _ in rows if origins.origin)
    assert {type(leaf) for leaf in leaves([rows, tracer.gaps])} <= {str, int, bool, Doubt, type(None)}


def test_a_node_has_a_row_for_each_call_of_its_graph():
    """Lines 45 and 48 each call a lazy_inline cell, and the two cells share one graph."""
    node = irquery.load("known/ascend_lazy/dump").find(op="MatMul", at="prog.py:29", forward=True)[0]
    calls = node.graph.module.tracer.trace(node).calls
    assert [{frame.line for frame in call.stacks.own if not frame.is_library} & {45, 48} for call in calls] == [
        {45},
        {48},
    ]
