"""A check passes only when the dump proves it. The true counts come from the programs beside the dumps."""

import random
import shutil
import warnings
from pathlib import Path

import pytest

import irquery
from irquery.model.known_names import known_operators
from irquery.model.operators import PLUMBING_OPS
from irquery.model.types import Type
from irquery.patterns.other_names import is_other_name, words_in_names
from irquery.patterns.value_match import is_other_form
from irquery.testing import assert_absent, assert_count, assert_every, assert_order

from support import LENET, VALIDATE, T, chain, count, error_of, failure, ir, run, write

FUSED = "ascend/gpt_amp_O1"


def dump_of(case):
    return f"absent/{case}/dump"


def node(number, call, result=T, inputs=T):
    return f"%{number}(v{number}) = {call}\n: ({inputs}) -> ({result})"


def passes_quietly(dump, **selectors):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_absent(dump, **selectors)
    return True


# ---- A selector means what its user thinks


@pytest.mark.parametrize(
    ("case", "options", "truth"),
    [
        ("multi_output", "--op LayerNorm --dtype float16", 1),
        ("multi_output", "--match 'LayerNorm : <Tensor[Float16]>'", 1),
        ("multi_output", "--op LayerNorm --dtype float32", 0),
        ("cse_line", "--op Exp --at cse.py:7", 1),
        ("cse_line", "--op Exp --at cse.py:8", 1),
        ("multi_line", "--op Sub --at ml.py:11", 1),
        ("multi_line", "--op Sub --at ml.py:11:9", 1),
        ("multi_line", "--match 'Mul(Add, Add)' --stage graph_build", 1),
        ("multi_line", "--match 'Mul(Sin, Sin)' --stage graph_build", 0),
        ("cut_pattern", "--match 'Add(Sin, Exp)'", 1),
        ("cut_pattern", "--match 'Add(Sin, !Exp)'", 0),
        ("cut_pattern", "--match 'Add(Sin, Tanh)'", 0),
        ("cut_pattern", "--match '%h = Exp; Add(Sin, %h); Mul(Cos, %h)'", 1),
        ("cut_pattern", "--match 'Add(Sin, _); %h = Exp'", 1),
        ("cut_pattern", "--op Sin --graph f", 1),
        ("near_cast", "--op Cast --near ifcast.py:10 --stage graph_build", 2),
        ("inlined_glob", "--callee helper", 2),
        ("inlined_glob", "--callee 'helper*'", 2),
        ("inlined_glob", "--match 'call @helper'", 2),
        ("renamed_op", "--op Mul --trust-names", 0),
        ("subgraph_stage", "--op Switch --stage 'hwopt_end*'", 1),
        ("subgraph_stage", "--op Softmax --stage 'hwopt_end*'", 2),
    ],
)
def test_the_true_count_is_proved(case, options, truth):
    result = run(f"count -q {options} --expect {truth}", dump_of(case))
    assert result == (0, f"{truth}\n", "")


def test_by_dtype_has_the_main_output():
    assert irquery.load(dump_of("multi_output")).count_by("dtype", op="LayerNorm") == {"Float16": 1}


@pytest.mark.parametrize(
    ("outputs", "main"),
    [
        ([("Float32", (2, 1)), ("Float16", (2, 8))], 1),
        ([("Int64", (2,)), ("Float16", (2,))], 1),
        ([("Float32", (64,)), ("Float16", (-1, 8))], 1),
        ([("Float32", (2,)), ("Float16", (2,))], 0),
    ],
)
def test_the_main_output_has_the_most_elements_and_then_is_a_float(outputs, main):
    elements = tuple(Type("Tensor", dtype, shape) for dtype, shape in outputs)
    assert Type("Tuple", elements=elements).main is elements[main]


def test_a_tuple_has_no_dtype_of_its_own():
    assert count(f"--op MakeTuple --dtype float32 {LENET}") == 0


def test_an_order_needs_a_path_or_the_launch():
    dump = dump_of("order")
    assert "no path leads from Tanh to Sin" in failure(assert_order, dump, "Tanh", "Sin")
    assert "no path leads from Sin to Tanh" in failure(assert_order, dump, "Sin", "Tanh")
    assert_order(dump, "Exp", "Sub")
    assert_order(dump, "Exp", "Assign", "Exp")
    assert_order(dump, "Sin", "Tanh", stage="graph_build")
    assert "is launched at place" in failure(assert_order, dump, "Tanh", "Sin", stage="graph_build")


def test_the_launch_order_is_that_of_the_graph_which_has_the_nodes():
    dump = dump_of("multi_line")
    assert_order(dump, "Exp", "Sub", stage="graph_build")
    assert "has no match='Tanh'" in failure(assert_order, dump, "Tanh", "Erf", stage="graph_build")


def test_a_repeated_step_tries_every_node(tmp_path):
    """The first Abs in the file leads to no Neg."""
    calls = ["Abs(%para1_x)", "Abs(%para2_y)", "Neg(%1)", "Abs(%2)", "Add(%0, %3)"]
    write(tmp_path, {"a.ir": ir(*(node(*each) for each in enumerate(calls)), f"Return(%4)\n: ({T})")})
    assert_order(tmp_path / "a.ir", "Abs", "Neg", "Abs")
    assert "wanted one of" in failure(assert_order, tmp_path / "a.ir", "Abs", "Abs", "Neg")


# ---- Yes, no or unknown


def test_an_argument_that_differs_between_calls_is_unknown():
    """The `x` of `sin(x)` is the input in the first turn of the loop, and the result of Add or Mul later."""
    dump = dump_of("cut_pattern")
    message = error_of("count --match 'Sin(Add)' --expect 0", dump)
    assert "may be from 0 to 1" in message
    assert "= Sin" in message
    assert run("count --match 'Sin(Add)' --max 1", dump).status == 0
    assert run("count --match 'Sin(Add)' --min 2", dump).status == 1


@pytest.mark.parametrize("options", ["--match 'Add(Sin(Add), Tanh)'", "--match 'Sin(Add)' --dtype int8"])
def test_a_sure_no_decides_a_node_with_an_unknown(options):
    assert run(f"count -q {options} --expect 0", dump_of("cut_pattern")) == (0, "0\n", "")


def test_an_input_across_a_cut_is_unknown_without_the_front_end(tmp_path):
    shutil.copytree(dump_of("multi_line"), tmp_path / "dump", ignore=shutil.ignore_patterns("[0-9]*"))
    message = error_of("count --match 'Mul(Add, Add)' --stage graph_build --expect 0", tmp_path / "dump")
    assert "another graph of the back end" in message


def test_every_node_ignores_an_unknown_that_it_did_not_select():
    assert_every(dump_of("cut_pattern"), op="Add", dtype="float32", has="_(Sin, Exp)")


@pytest.mark.parametrize(
    ("selectors", "truth"),
    [({"op": "Conv2D"}, 2), ({"at": "lenet_train.py:26"}, 7), ({"op": "ReLU", "at": "lenet_train.py:27"}, 0)],
)
def test_lines_that_cannot_be_wrong_pass_on_a_lone_file(tmp_path, selectors, truth):
    """No function of LeNet is called twice with the same types."""
    assert_count(shutil.copy(VALIDATE, tmp_path), truth, **selectors)


def test_the_innermost_line_of_a_copy_is_sure_on_a_lone_file(tmp_path):
    saved = shutil.copy(next(Path("nan_wrong_line/dump").glob("*validate*")), tmp_path)
    innermost = irquery.load(saved).find(op="Log")[0].frames[-1]
    assert_count(saved, 2, op="Log", at=str(innermost))
    assert_count(saved, 2, op="Log", at="prog.py")


def test_a_node_of_a_morph_comes_from_the_line_that_calls_it():
    """Lines 20 and 21 each call a cell whose Morph makes one MatMul. Line 6 is on no way to a Morph."""
    dump = dump_of("morph")
    assert_count(dump, 1, op="MatMulExt", at="prog.py:20")
    assert_count(dump, 2, op="MatMulExt", at="prog.py:4")
    assert passes_quietly(dump, op="MatMulExt", at="prog.py:6")


def test_a_line_with_no_node_may_have_been_merged_on_a_lone_file(tmp_path):
    saved = shutil.copy(next(Path(dump_of("cse_line")).glob("*validate*")), tmp_path)
    assert "may have been merged" in failure(assert_absent, saved, op="Exp", at="cse.py:7")
    assert passes_quietly(saved, op="Erf", at="cse.py:7")
    assert passes_quietly(saved, op="Exp", at="cse.py:99")


# ---- A check of absence must be able to fail


@pytest.mark.parametrize(
    ("dump", "options", "advice"),
    [
        (LENET, "--op MaxPoll", "did you mean MaxPool?"),
        (LENET, "--op Conv2d", "did you mean Conv2D?"),
        (LENET, "--attr kernel_szie", "did you mean kernel_size?"),
        (dump_of("renamed_op"), "--op Mul", "prints Mul as Muls"),
        (dump_of("renamed_op"), "--op ReduceSum", "prints ReduceSum as SumExt"),
        (dump_of("renamed_op"), "--op Mul --dtype float32", "prints Mul as Muls"),
        (dump_of("renamed_op"), "--match 'Mul(_, _)'", "prints Mul as Muls"),
        (dump_of("multi_line"), "--op Sub --at ml.py:13", "starts on line 11"),
        (dump_of("cut_pattern"), "--op Sin --graph '*↻*' --stage graph_build", "the graphs are kernel_graph0"),
        (dump_of("near_cast"), "--op Cast --at ifcast.py:10 --stage graph_build", "--near selects"),
        (dump_of("near_cast"), "--op Cast --dtype float32", "only the back end makes Cast"),
        (dump_of("multi_output"), "--match 'Return(LayerNorm)'", "write TupleGetItem(LayerNorm, ...)"),
        (dump_of("multi_line"), "--op Add --at ml.py:10 --stage graph_build", "starts on line 7"),
        (dump_of("multi_line"), "--match 'Return(Max*|ArgMax*|Split*)'", "has put a node between"),
        (LENET, "--op Conv2D --attr data_format=NCHW", "did you mean format?"),
        (LENET, "--op Conv2D --attr strides", "did you mean stride?"),
        (dump_of("multi_line"), "--op InplaceAddExt --stage graph_build", "the back end expanded InplaceAddExt"),
        ("calls/dump", "--op SumExt --at prog.py:10", "a call has no frame"),
        ("1.6.1/lenet_train", "--op ReLU --at lenet.py:28 --stage execute", "may be from 0 to 4"),
        (LENET, "--attr kernel_size=5", "printed as (5, 5)"),
        (LENET, "--match 'Conv2D {kernel_size: 5}'", "printed as (5, 5)"),
        (LENET, "--op Conv2D --attr 'stride=(1, 1)'", "printed as (1, 1, 1, 1)"),
        (LENET, "--match 'BiasAdd(_, _, NCHW)'", "printed as 0"),
        (LENET, "'lenet_train.py(26)/'", "--at lenet_train.py:26"),
        ("1.6.1/lenet_train", "lenet.py:26", "--at lenet.py:26"),
        (LENET, "--op MatMul --scope fc2-Dense", "names no cell"),
    ],
)
def test_a_zero_that_could_not_be_anything_else_is_refused(dump, options, advice):
    assert advice in error_of(f"count {options} --expect 0", dump)


@pytest.mark.parametrize(
    ("asked", "printed"),
    [("MatMul", "MatMulExt"), ("AlltoAll", "AllToAll"), ("SiLUGrad", "GraphKernel_Cast_SiLUGrad_fusion")],
)
def test_another_name_is_refused_unless_names_are_trusted(tmp_path, asked, printed):
    file = write(tmp_path, {"a.ir": chain(printed)}) / "a.ir"
    assert printed in failure(assert_absent, file, op=asked)
    assert printed in failure(assert_absent, file, op=asked, attr="keep_prob=0.5")
    assert passes_quietly(file, op=asked, trust_names=True)


@pytest.mark.parametrize("selectors", [{"match": "GeLU(BiasAdd)"}, {"op": "BiasAdd", "dtype": "float16"}])
def test_a_fused_kernel_does_not_show_the_inputs_and_types_of_its_members(tmp_path, selectors):
    file = write(tmp_path, {"a.ir": chain("GraphKernel_BiasAdd_GeLU_Cast_fusion")}) / "a.ir"
    assert "inside the fused kernel" in failure(assert_absent, file, **selectors)


@pytest.mark.parametrize(
    ("asked", "printed", "is_same"),
    [
        *(("Add", each, True) for each in ("AddExt", "AddScalar", "InplaceAddExt", "TensorAdd")),
        *(("Add", each, False) for each in ("AddN", "BiasAdd", "AssignAdd")),
        ("Div", "RealDiv", True),
        ("Transpose", "TransposeView", True),
        ("MatMul", "Dense", True),
        ("SoftmaxGrad", "SoftmaxBackward", True),
        ("ReduceMax", "ArgMaxWithValue", True),
        ("Muls", "Mul", False),
        ("Gather", "GatherD", False),
        ("Conv3D", "Conv2D", False),
    ],
)
def test_which_names_mean_one_operator(asked, printed, is_same):
    assert is_other_name(asked, printed) is is_same
    assert not is_same or any(word in printed for word in words_in_names(asked))


@pytest.mark.parametrize(("shape", "is_refused"), [("(4, 2, 3)", True), ("(2, 3)", False)])
def test_one_operator_is_another_only_at_some_ranks(tmp_path, shape, is_refused):
    text = ir(node(0, "MatMulExt(%para1_x)", f"<Tensor[Float32], {shape}>"), f"Return(%0)\n: ({T})")
    result = run("count --op BatchMatMul --expect 0", write(tmp_path, {"a.ir": text}) / "a.ir")
    assert result.status == (2 if is_refused else 0)


@pytest.mark.parametrize(
    ("wanted", "printed", "is_slip"),
    [
        (5, (5, 5), True),
        (3, (5, 5), False),
        ((1,), 1, True),
        ((2, 2), (1, 1, 2, 2), True),
        ((2, 3), (0, 1, 2, 3), False),
        ("NCHW", 0, True),
        ("float16", 43, False),
        ("valid", True, False),
    ],
)
def test_which_values_are_one_in_two_forms(wanted, printed, is_slip):
    assert is_other_form(wanted, printed) is is_slip


@pytest.mark.parametrize("selectors", [{"op": "GraphKernel_*"}, {"attr": "kernel_backoff_with_failure_info"}])
def test_what_only_the_back_end_makes_is_not_asked_of_validate_by_default(tmp_path, selectors):
    final = chain("GraphKernel_Neg_fusion").replace(
        "(%para1_x)", '(%para1_x) cnode_attrs: {kernel_backoff_with_failure_info: "no kernel"}'
    )
    write(tmp_path, {"01_validate_0001.ir": chain("Neg")})
    assert "only the back end makes" in failure(assert_absent, tmp_path, **selectors)
    write(tmp_path, {"graph_build_0_0002.ir": final})
    assert "as graph_build shows" in failure(assert_absent, tmp_path, **selectors)
    assert passes_quietly(tmp_path, stage="validate", **selectors)
    write(tmp_path, {"graph_build_0_0002.ir": chain("Neg")})
    assert passes_quietly(tmp_path, **selectors)


def _with_scopes(tmp_path, *scopes):
    records = [f"{node(n, 'Neg(%para1_x)')}\n# Scope: ({scope})" for n, scope in enumerate(scopes)]
    return write(tmp_path, {"a.ir": ir(*records, f"Return(%0)\n: ({T})")}) / "a.ir"


def test_a_cell_that_has_weights_and_no_scope_is_refused(tmp_path):
    file = _with_scopes(tmp_path, "Default/fc1-Dense", "Default")
    weight = "%para2_fc2.weight: <Ref[Tensor[Float32]], (2, 3), ref_key=fc2.weight>  :  has_default"
    file.write_text(file.read_text().replace(f"%para2_y: {T}", weight))
    assert "names no cell" in failure(assert_absent, file, scope="fc2-Dense")
    assert passes_quietly(file, scope="head-Linear")


def test_an_expanded_node_may_be_in_any_cell(tmp_path):
    assert passes_quietly(_with_scopes(tmp_path, "Default/fc1-Dense", "Default"), scope="head-Linear")
    file = _with_scopes(tmp_path, "Default/fc1-Dense", "Expand/_SumExt")
    assert "names no cell" in failure(assert_absent, file, scope="head-Linear")


@pytest.mark.parametrize(
    ("dump", "selectors"),
    [
        (LENET, {"op": "Conv2D", "scope": "Gradients"}),
        (LENET, {"op": "Conv3D", "scope": "fc2-Dense"}),
        (LENET, {"attr": "kernel_size=(3, 3)"}),
        (LENET, {"text": "lenet_train.py:99"}),
        (LENET, {"callee": "inlined_helper"}),
        (LENET, {"op": "MaxPoll", "trust_names": True}),
        (dump_of("renamed_op"), {"op": "Mul", "dtype": "int8"}),
        (dump_of("multi_line"), {"op": "Exp", "at": "ml.py:13"}),
        (dump_of("multi_line"), {"op": "Add", "at": "ml.py:14"}),
    ],
)
def test_a_true_zero_passes_quietly(dump, selectors):
    assert passes_quietly(dump, **selectors)


def test_the_range_of_each_rank_has_only_its_own_nodes(tmp_path):
    for rank, case in enumerate(["cut_pattern", "order"]):
        shutil.copytree(dump_of(case), tmp_path / f"rank_{rank}")
    shutil.copytree(dump_of("cut_pattern"), tmp_path / "rank_2")
    assert run("count --match 'Sin(Add)' --rank each --max 1", tmp_path).status == 0
    assert "from 0 to 2" in error_of("count --match 'Sin(Add)' --max 1", tmp_path)


def test_a_slip_does_not_stop_a_count_that_found_nodes():
    assert run("count -q --op Mul --op SumExt --expect 1", dump_of("renamed_op")) == (0, "1\n", "")


@pytest.mark.parametrize("dump", [LENET, FUSED])
def test_fifty_real_operators_that_a_dump_lacks_pass_with_no_output(dump):
    """An operator is left out of the sample if its name is a part of the dump's text, or the reverse."""
    opened = irquery.load(dump, stage="graph_build" if dump == FUSED else "validate")
    printed = {part.lower() for op in opened.count_by("op") for part in op.split("_")}
    lacking = [op for op in known_operators() if not any(op.lower() in each or each in op.lower() for each in printed)]
    for op in random.Random(0).sample(sorted(lacking), 50):
        assert passes_quietly(opened, op=op)


# ---- Selectors from a real node's own facts, with one of them spoiled


def _swapped(word, rng):
    places = [n for n in range(1, len(word) - 1) if word[n : n + 2].isalpha() and word[n] != word[n + 1]]
    n = rng.choice(places)
    return word[:n] + word[n + 1] + word[n] + word[n + 2 :]


def _spoiled(each, rng):
    """Yield changes to the selectors of a node, each of which a user could make while meaning that node."""
    if len(each.op) > 3:
        yield {"op": _swapped(each.op, rng)}
    if each.op != each.op.lower():
        yield {"op": each.op.lower()}
    for ending in ("Ext", "s"):
        if each.op.removesuffix(ending) in known_operators().keys() - {each.op}:
            yield {"op": each.op.removesuffix(ending)}
    for key, value in each.attr_groups.get("primitive", {}).items():
        if len(key) > 4:
            yield {"attr": _swapped(key, rng)}
        if isinstance(value, tuple) and value and isinstance(value[-1], int):
            yield {"attr": f"{key}={value[-1]}"}
    if frame := each.user_frame:
        yield {"at": f"{frame.path}:{frame.line}:{rng.randrange(40)}"}
        yield {"at": f"{frame.path}:{frame.end_line or frame.line}"}
        yield {"at": f"{_swapped(frame.path.rpartition('/')[2], rng)}:{frame.line}"}
    elif frame := each.near_frame:
        yield {"at": str(frame)}
    if each.layer and "-" not in (each.scope or ""):
        yield {"scope": f"{each.layer.rpartition('.')[2]}-Cell"}
    yield {"graph": each.graph.name + "x"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("path", "stage"),
    [(LENET, "validate"), (dump_of("multi_line"), "validate"), (dump_of("renamed_op"), "validate"),
     (dump_of("near_cast"), "graph_build"), ("1.6.1/lenet_train", "execute")],
)  # fmt: skip
def test_no_spoiled_selector_passes_as_a_zero(path, stage, seed):
    rng = random.Random(seed)
    dump = irquery.load(path, stage=stage)
    modules = dump.modules()
    nodes = [each for module in modules for each in module.nodes if each.op not in PLUMBING_OPS]
    for each in rng.choices(nodes, k=4):
        facts = {"op": each.op, "graph": each.graph.name} | ({"dtype": each.dtype} if each.dtype else {})
        for change in _spoiled(each, rng):
            assert "wanted exactly 0" in failure(assert_absent, dump, **facts | change)
