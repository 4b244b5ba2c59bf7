"""`cost`. The expected figures are worked out from the networks' shapes."""

from pathlib import Path

import pytest

import irquery
from irquery.selectors.group_keys import KEYS, NodeKey

from support import LENET, error_of, ir, run, write


def tensor(shape):
    return f"<Tensor[Float32], ({', '.join(map(str, shape))})>"


def node(number, call, inputs, result, scope="Default"):
    result = result if isinstance(result, str) else tensor(result)
    types = ", ".join(each if isinstance(each, str) else tensor(each) for each in inputs)
    return f"%{number}(v{number}) = {call}\n: ({types}) -> ({result})\n# Scope: ({scope})"


def cost_of(tmp_path, *records, options="--by op"):
    write(tmp_path, {"net.ir": ir(*records, f"Return(%{len(records) - 1})\n: ({tensor((1,))})")})
    return run(f"cost --json {options}", tmp_path / "net.ir")


def column(result, name):
    return {row["key"]: row[name] for row in result.records if row[name]}


@pytest.mark.parametrize("release", ["1.6.1", "2.0.0", "2.10.0"])
def test_lenet_forward_and_backward(release):
    dump = irquery.load(f"{release}/lenet_train")
    assert sum(row.flops for row in dump.cost("op", forward=True)) == 26_657_280
    assert sum(row.flops for row in dump.cost("op", backward=True)) == 45_788_160


@pytest.mark.parametrize("release", ["0.3.1", "1.0.0"])
def test_a_release_without_gradient_marks_says_that_saved_bytes_are_unknown(release):
    result = run(f"cost -q --json --by op {release}/lenet_train")
    assert sum(column(result, "flops").values()) == 26_657_280 + 45_788_160
    assert "saved bytes are unknown" in result.err


def test_the_table_is_by_line_with_source_text():
    result = run(f"cost {LENET}")
    first = result.out.splitlines()[1]
    assert first.startswith("46,080,000  63.6%")  # conv2 and its two gradients: 3 * 2 * (32*16*10*10) * (6*5*5)
    assert "self.conv2(" in first
    assert result.out.splitlines()[-1].startswith("72,445,440")
    assert "not peak memory" in result.err


def test_json_keys():
    row = run(f"cost --json --by op --by dtype --op Conv2D {LENET}").records[0]
    size = 4 * 32 * (6 * 28 * 28 + 16 * 10 * 10)
    key = ["Conv2D", "Float32"]
    figures = {"key": key, "nodes": 2, "flops": 22_886_400, "bytes": size, "saved_bytes": 0}
    assert row == figures | {
        "time_ms": None,
        "recorded_steps": None,
        "is_line_unsure": False,
        "comm_bytes": 0,
        "unknown_flops": 0,
    }


SETTINGS = "None, (1, 1), (0, 0), (1, 1), Bool({}), (0, 0), I64(1)"


@pytest.mark.parametrize(
    ("op", "inputs", "result", "more", "multiply_adds"),
    [
        ("MatMul", [(8, 5), (6, 8)], (5, 6), "", 5 * 8 * 6),
        ("BatchMatMul", [(2, 1, 8, 5), (3, 8, 6)], (2, 3, 5, 6), "", 6 * 5 * 8 * 6),
        ("MatMulExt", [(2, 5, 8), (8,)], (2, 5), "", 2 * 5 * 8),
        ("MatMulExt", [(8,), (2, 8, 6)], (2, 6), "", 2 * 8 * 6),
        ("Dense", [(2, 5, 8), (6, 8)], (2, 5, 6), "", 10 * 8 * 6),
        ("Baddbmm", [(1,), (2, 5, 8), (2, 8, 6)], (2, 5, 6), "", 10 * 8 * 6),
        ("Addbmm", [(1,), (2, 5, 8), (2, 8, 6)], (5, 6), "", 10 * 8 * 6),
        ("Conv2D", [(2, 8, 9, 9), (12, 2, 3, 3)], (2, 12, 4, 4), "", 2 * 12 * 16 * 2 * 9),
        ("Conv2D", [(2, 9, 9, 8), (12, 3, 3, 8)], (2, 7, 7, 12), "", 2 * 12 * 49 * 8 * 9),
        ("Conv2DTranspose", [(2, 8, 5, 5), (8, 6, 3, 3)], (2, 6, 11, 11), "", 2 * 25 * 8 * 6 * 9),
        ("Conv3DBackpropInput", [(6, 4, 3, 3, 3), (2, 6, 3, 4, 5)], (2, 4, 5, 6, 7), "", 2 * 60 * 6 * 4 * 27),
        ("Conv3DBackpropFilter", [(2, 4, 5, 6, 7), (2, 6, 3, 4, 5)], (6, 4, 3, 3, 3), "", 2 * 60 * 6 * 4 * 27),
        ("DepthwiseConv2dNative", [(2, 8, 9, 9), (1, 8, 3, 3)], (2, 8, 7, 7), "", 2 * 8 * 49 * 9),
        ("Convolution", [(2, 8, 5, 5), (8, 6, 3, 3)], (2, 6, 7, 7), SETTINGS.format(1), 2 * 25 * 8 * 6 * 9),
        (
            "ConvolutionGrad",
            [(2, 6, 3, 3), (2, 8, 5, 5), (6, 8, 3, 3)],
            (1,),
            SETTINGS.format(0) + ", (I64(0), I64(1), I64(1))",
            2 * 9 * 8 * 6 * 9,
        ),
        ("FlashAttentionScore", [(2, 3, 5, 8), (2, 3, 7, 8), (2, 3, 7, 8)], (1,), "I64(1), I64(0)", 2 * 6 * 5 * 7 * 8),
    ],
)
def test_formulas(tmp_path, op, inputs, result, more, multiply_adds):
    operands = ["%para1_x"] * len(inputs)
    settings = len(irquery.parse(ir(f"%0(v) = F({more})")).nodes[0].inputs)
    call = f"{op}({', '.join([*operands, more] if more else operands)})"
    found = cost_of(tmp_path, node(0, call, [*inputs, *["<Int64, NoShape>"] * settings], result))
    assert column(found, "flops") == {op: 2 * multiply_adds}


def test_a_saved_result_counts_once_for_the_node_that_made_it(tmp_path):
    pair = "<Tuple[Tensor[Float32]*2], TupleShape((2, 3), (5))>"
    result = cost_of(
        tmp_path,
        node(0, "Exp(%para1_x)", [(2, 3)], (2, 3)),
        node(1, "Reshape(%0)", [(2, 3)], (6,)),
        node(2, "Norm(%0)", [(2, 3)], pair),
        node(3, "TupleGetItem(%2, I64(1))", [pair, "<Int64, NoShape>"], (5,)),
        node(4, "NormGrad(%0, %1, %3)", [(2, 3), (6,), (5,)], (6,), "Gradients/Default"),
        node(5, "Cast(%4)", [(6,)], (6,)),
        node(6, "Neg(%5)", [(6,)], (6,), "Gradients/Default"),
        node(7, "Assign(%para2_y, %6)", [(6,), (6,)], (6,)),
    )
    assert column(result, "saved_bytes") == {"Exp": 24, "Norm": 20}
    assert column(result, "bytes") == {"Exp": 24, "Norm": 44, "NormGrad": 24, "Cast": 24, "Neg": 24}


def test_a_recomputed_copy_is_not_saved_but_its_input_is(tmp_path):
    result = cost_of(
        tmp_path,
        node(0, "Exp(%para1_x)", [(2, 3)], (2, 3)),
        node(1, "Sin(%0) cnode_attrs: {duplicated: Bool(1)}", [(2, 3)], (2, 3)),
        node(2, "Neg(%1)", [(2, 3)], (2, 3), "Gradients/Default"),
    )
    assert column(result, "saved_bytes") == {"Exp": 24}


def test_a_tuple_without_shapes_has_the_sizes_of_its_items(tmp_path):
    pair = "<Tuple[Tensor[Float32]*2]>"
    item = node(1, "TupleGetItem(%0, 0)", [pair, "<Int64>"], (5,))
    result = cost_of(tmp_path, node(0, "BatchNorm(%para1_x)", [(5,)], pair), item)
    assert column(result, "bytes") == {"BatchNorm": 20}
    assert "1 node (BatchNorm) had a dynamic or unknown shape" in result.err


def test_unknown_is_not_zero(tmp_path):
    dynamic = node(0, "MatMul(%para1_x, %para2_y)", [(-1, 3), (3, 4)], (-1, 4))
    result = cost_of(tmp_path, dynamic, node(1, "GRUV2(%0)", [(2, 4)], (2, 4)), options="-q --by op")
    assert "1 node (MatMul) had a dynamic" in result.err
    assert "1 node (GRUV2): there is no formula" in result.err
    assert run("cost --by op", tmp_path / "net.ir").out.splitlines()[-1].startswith("  0+?")


def test_control_flow_has_a_note():
    assert "a loop counts as one pass" in run("cost -q 2.10.0/control_flow").err
    assert "a loop counts as one pass" not in run(f"cost {LENET}").err


def test_a_cell_that_is_called_twice_counts_twice():
    """Each of the two lazy_inline cells multiplies (8, 16) by (16, 16)."""
    result = run("cost --json --by op cases/flops/lazy_cpu")
    assert column(result, "flops") == {"MatMul": 2 * (2 * 8 * 16 * 16)}
    assert "control flow" not in result.err
    assert "warning" not in result.err
    assert "all calls share one scope" in run("cost -q --by scope cases/flops/lazy_cpu").err


def graphs(**bodies):
    """Return a file with these graphs. The first is the entry."""
    first, *others = bodies
    texts = [ir(*bodies[first], "Return(%0)", name=first).replace("subgraphs: 1", f"subgraphs: {len(bodies)}")]
    texts += [ir(*bodies[name], "Return(%0)", name=name).partition("\n\nsubgraph attr:")[2] for name in others]
    return "\nsubgraph attr:".join(texts)


def calls(*names):
    return [node(number, f"call @{name}()", [], (1,)) for number, name in enumerate(names)]


WORK = [node(0, "Neg(%para1_x)", [(1,)], (1,))]
CHOICE = [node(0, "Switch(%para1_x)", [], (1,)), node(1, "%0[@FuncUnion(@yes, @no)]()", [], (1,))]


@pytest.mark.parametrize(
    ("bodies", "times", "is_exact"),
    [
        ({"top": calls("block", "block"), "block": calls("work", "work", "work"), "work": WORK}, 6, True),
        ({"top": CHOICE, "yes": calls("work"), "no": calls("work"), "work": WORK}, 1, False),
        ({"top": CHOICE, "yes": calls("a"), "no": calls("b"), "a": calls("work"), "b": calls("work"), "work": WORK}, 1, False),
        ({"top": calls("loop"), "loop": calls("loop", "work"), "work": WORK}, 1, False),
        ({"top": [*WORK, node(1, "%para1_x()", [], (1,))]}, 1, False),
    ],
)  # fmt: skip
def test_how_often_a_graph_counts(tmp_path, bodies, times, is_exact):
    result = run("cost --json --op Neg --by op", write(tmp_path, {"net.ir": graphs(**bodies)}) / "net.ir")
    assert column(result, "bytes") == {"Neg": 4 * times}
    assert ("control flow" not in result.err) == is_exact


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        # These figures are those of PyTorch's FLOP counter, for the same shapes.
        ("fa_mla", {"FlashAttentionScore": 327_680, "FlashAttentionScoreGrad": 851_968}),
        ("fa_tnd", {"FlashAttentionScore": 32_768, "FlashAttentionScoreGrad": 81_920}),
        ("einsum_cpu", {"Einsum": 420 + 216 + 0}),
        ("lstm_cpu", {"LSTM": 284_160, "LSTMGrad": 568_320}),
        ("lstm_ascend", {"DynamicRNN": 284_160, "DynamicRNNGrad": 568_320}),
        ("paged_ascend", {"PagedAttention": 262_144}),
        ("grouped_ascend", {"GroupedMatmul": 2 * (8 * 16 * 32 + 4 * 32 * 16 + 12 * 16 * 32)}),
        ("grouped_ascend --stage graph_build", {"GroupedMatmul": 2 * (8 * 16 * 32 + 4 * 32 * 16 + 12 * 16 * 32)}),
    ],
)
def test_heavy_operators_in_real_dumps(case, expected):
    result = run(f"cost --json --by op cases/flops/{case}")
    assert column(result, "flops") == expected
    assert "leave out" not in result.err
    assert ("are an upper bound" in result.err) == (case == "paged_ascend")


@pytest.mark.parametrize(("case", "op"), [("inverse", "MatrixInverseExt"), ("trisolve", "TriangularSolve")])
def test_linear_algebra_is_not_a_plain_zero(case, op):
    result = run(f"cost -q --by op --op {op} cases/flops/{case}")
    assert result.out.splitlines()[1].split()[0] == "0+?"
    assert f"({op}): there is no formula" in result.err


def test_sequence_lengths_that_are_not_constants_are_the_reason(tmp_path):
    [file] = Path("cases/flops/fa_tnd").glob("*.ir")
    text = file.read_text(encoding="utf-8").replace("(I64(8), I64(16))", "%0")
    result = run("cost -q --op FlashAttentionScore", write(tmp_path, {file.name: text}))
    assert "in the layout TND, the sequence lengths are known only at run time" in result.err
    assert "dynamic" not in result.err


def test_paged_attention_with_constant_lengths_is_exact(tmp_path):
    call = "PagedAttention(%para1_x, %para1_x, %para1_x, %para1_x, (I64(20), I64(100)))"
    shapes = [(2, 4, 64), (32, 16, 4, 64), (32, 16, 4, 64), (2, 8), (2,)]
    result = cost_of(tmp_path, node(0, call, shapes, (2, 4, 64)))
    assert column(result, "flops") == {"PagedAttention": 2 * 2 * 4 * 64 * (20 + 100)}
    assert "upper bound" not in result.err


def test_an_einsum_with_an_ellipsis_and_no_arrow(tmp_path):
    operands = "<Tuple[Tensor[Float32]*2], TupleShape((2, 1, 3, 5), (4, 5, 7))>"
    call = 'Einsum(%para1_x) primitive_attrs: {equation: "...ij,...jk"}'
    assert column(cost_of(tmp_path, node(0, call, [operands], (2, 4, 3, 7))), "flops") == {"Einsum": 1680}


def test_an_lstm_with_a_projection(tmp_path):
    call = "LSTM(%para1_x, %para1_x) primitive_attrs: {num_layers: I64(2), hidden_size: I64(16), proj_size: I64(4)}"
    flops = 2 * 5 * 3 * (4 * 16 * (10 + 4) + 4 * 16 * (4 + 4) + 2 * 16 * 4)
    assert column(cost_of(tmp_path, node(0, call, [(5, 3, 10), (2, 3, 4)], (1,))), "flops") == {"LSTM": flops}


def test_depth_puts_a_gradient_in_the_row_of_its_layer(tmp_path):
    scopes = [
        "Default/a-Block/fc-Dense",
        "Gradients/Default/a-Block/Grad_Neg",
        "recompute_Default/a-Block",
        "Default/b",
    ]
    records = [node(number, "Neg(%para1_x)", [(1,)], (1,), scope) for number, scope in enumerate(scopes)]
    assert column(cost_of(tmp_path, *records, options="--depth 2"), "bytes") == {"Default/a-Block": 12, "Default/b": 4}


def test_bad_options_and_no_nodes():
    assert "needs the key scope" in error_of(f"cost --by op --depth 2 {LENET}")
    assert "the keys are" in error_of(f"cost --by lair {LENET}")
    assert run(f"cost --op Conv2d {LENET}").status == 1


def test_a_gradient_counts_for_the_layer_of_its_forward_node(tmp_path):
    call = 'Neg(%para1_x) cnode_primal_attrs: {{{}: "{}"}}'.format
    records = [
        node(0, call("unique_id", 1), [(1,)], (1,), "Default/a"),
        node(1, call("unique_id", 2), [(2,)], (2,), "Default/b"),
        node(2, call("forward_unique_id", 2), [(2,)], (2,), "Gradients/Default/a/Grad_Neg"),
    ]
    assert column(cost_of(tmp_path, *records, options="--depth 2"), "bytes") == {"Default/a": 4, "Default/b": 16}
    by_scope = cost_of(tmp_path, *records, options="--backward --by scope")
    assert column(by_scope, "bytes") == {"Gradients/Default/b/Grad_Neg": 8}


@pytest.mark.parametrize(("weight", "is_shared"), [("%para1_x", True), ("%para2_y", False)])
def test_two_weights_in_one_dense_scope_have_a_warning(tmp_path, weight, is_shared):
    records = [
        node(number, f"MatMul(%para1_x, {each})", [(2, 3), (2, 3)], (2, 2), "Default/fc-Dense")
        for number, each in enumerate(["%para2_y", weight])
    ]
    assert ("several layers one scope" in cost_of(tmp_path, *records, options="--by scope").err) == is_shared


def test_a_new_key_is_one_entry_for_count_and_cost(monkeypatch):
    """LeNet has 2 convolutions with results of rank 4, and 3 MatMuls of rank 2."""
    monkeypatch.setitem(KEYS, "axes", NodeKey(lambda node: len(node.shape), needs=("types",)))
    options = f"--json --forward --op Conv2D --op MatMul --by axes {LENET}"
    assert column(run(f"count {options}"), "count") == {4: 2, 2: 3}
    assert column(run(f"cost {options}"), "flops") == {4: 22_886_400, 2: 3_770_880}


def test_a_new_key_gets_true_lines_without_asking_for_them(monkeypatch):
    monkeypatch.setitem(KEYS, "number", NodeKey(lambda node: node.user_frame.line))
    assert irquery.load("nan_wrong_line/dump").count_by("number", op="Log") == {10: 1, 11: 1}


def test_a_network_that_is_called_for_its_loss_and_its_gradient_runs_once():
    """TrainOneStepCell calls it twice. The convolution has a result of (2, 4, 8, 8), and a kernel of 3 by 3."""
    (row,) = irquery.load("2.10.0/amp", stage="type_inference", on_note=lambda note: None).cost("op", op="Conv2D")
    assert row.flops == 2 * (2 * 4 * 8 * 8) * (3 * 3)


@pytest.mark.parametrize("is_a_choice", [False, True])
def test_calls_beyond_the_limit_are_still_counted(tmp_path, monkeypatch, is_a_choice):
    """Each graph calls the next one twice, or in both branches of an `if`."""
    bodies = {}
    for level in range(60):
        bodies[f"f{level}"] = calls(f"f{level + 1}", f"f{level + 1}")
        if is_a_choice:
            bodies[f"f{level}"] = [each.replace("@yes, @no", f"@yes{level}, @no{level}") for each in CHOICE]
            bodies[f"yes{level}"] = bodies[f"no{level}"] = calls(f"f{level + 1}")
    monkeypatch.setattr("irquery.origins.flow._MOST_STEPS", 1000)
    result = run("cost --json --op Neg --by op", write(tmp_path, {"net.ir": graphs(**bodies, f60=WORK)}) / "net.ir")
    assert (result.records[0]["bytes"], result.records[0]["saved_bytes"]) == (4 if is_a_choice else 4 * 2**60, None)
    assert "too many calls" in result.err


def test_a_result_is_saved_only_in_the_calls_whose_gradients_read_it():
    """Three lazy_inline blocks have two MatMuls each. Only a sum reads the result of the last MatMul."""
    (row,) = irquery.load("cases/lazy_blocks").cost("op", op="MatMul")
    assert row.saved_bytes == 5 * (4 * 4 * 4)
