"""`--match`."""

import pytest

import irquery
from irquery.selectors.pattern_filters import MatchFilter

from support import GRAPH_FILES, LENET, T, count, error_of, ir, module_of, write


@pytest.mark.parametrize(
    ("pattern", "folder", "expected"),
    [
        ("ReLU(BiasAdd(MatMul, ...))", LENET, 2),
        ("ReLU(BiasAdd(MatMul, ...))", "1.6.1/lenet_train", 2),
        ("MatMul(_, %para_fc1.weight, ...)", LENET, 2),
        ("Conv2D {out_channel: 16}", LENET, 1),
        ("Conv2D {out_channel: 16}", "1.6.1/lenet_train", 1),
        ("Reshape(_, (32, 16, 5, 5))", LENET, 1),
        ("Conv2D|MatMul", LENET, 11),
        ("Cast : <Tensor[Float16], (...)>", "2.10.0/amp", 7),
    ],
)
def test_real_dumps(pattern, folder, expected):
    assert count("--match", pattern, folder) == expected


SMALL = ir(
    "%0(w) = Load(%para2_y, UMonad[U])",
    f'%1(m) = MatMul(%para1_x, %0) primitive_attrs: {{mode: I64(1), format: "NCHW", pad: (1, 2)}}\n: ({T}, {T}) -> ({T})',
    "%2(square) = Mul(%1, %1)",
    "%3(d) = Depend(%2, %0)",
    "%4(other) = Mul(%1, %3)",
    "%5(r) = ReLU(%1)",
    "%6(s) = Assign(%5, F32(0.5), (I64(1), I64(2)), UMonad[U])",
    "Return(%6)",
)


@pytest.mark.parametrize(
    ("pattern", "ids"),
    [
        ("Mul", ["%2", "%4"]),
        ("Mul(%x, %x)", ["%2"]),
        ("Mul(_, Mul)", ["%4"]),
        ("Mul(_, Depend(Mul, ...))", ["%4"]),
        ("Mul(_)", []),
        ("M*(%para_x, ...)", ["%1"]),
        ("MatMul(_, %para_y)", ["%1"]),
        ("MatMul(_, Load(%para9_y))", ["%1"]),
        ("MatMul(%para_y, _)", []),
        ("Assign(_, 0.5, (1, 2))", ["%6"]),
        ("Assign(_, F32(0.5), (I64(1), _), U)", ["%6"]),
        ("Assign(_, 0.25, ...)", []),
        ("_ {format: NCHW, mode: 1, pad: [1, 2]}", ["%1"]),
        ("MatMul {mode: 2}", []),
        ("MatMul : <Tensor[Float32], (_, 3)>", ["%1"]),
        ("MatMul : <Tensor[Float16], (_, 3)>", []),
        ("%m = MatMul; Mul(%m, %m); ReLU(%m)", ["%5"]),
        ("%m = MatMul; Add(%m, ...); ReLU(%m)", []),
        ('%91(name) = PrimFunc_MatMul(%para1_x, %7) primitive_attrs: {mode: I64(1)} cnode_primal_attrs: {unique_id: "3"}', ["%1"]),
    ],
)  # fmt: skip
def test_rules(tmp_path, pattern, ids):
    found = irquery.load(write(tmp_path, {"a.ir": SMALL}) / "a.ir").find(match=pattern)
    assert [node.id for node in found] == ids


@pytest.mark.parametrize("file", [f for f in GRAPH_FILES if "validate" in f and "awkward" not in f and "_b/" not in f])
def test_a_pasted_line_matches_its_own_node(file):
    for node in module_of(file).nodes[::5]:
        line = node.text.split("\n")[0]
        if not line.endswith(("value=", "value= ", "Tensor ")):  # The line of a wrapped tensor is only its start.
            assert MatchFilter([line]).why_not(node) == "", line


@pytest.mark.parametrize(
    ("pattern", "column", "hint"),
    [
        ("ReLU(BiasAdd", 13, "`)`"),
        ("Add(..., _)", 5, "comes last"),
        ("Add : <Flaot32>", 8, "not a dtype"),
        ("%a = Add; %a = Mul", 11, "defined twice"),
        ("Add Mul", 5, "`;`"),
    ],
)
def test_a_bad_pattern_gets_a_caret_and_a_hint(pattern, column, hint):
    _, excerpt, caret = error_of("count --match", pattern, LENET).splitlines()
    assert (excerpt, caret.index("^")) == (f"  {pattern}", column + 1)
    assert hint in caret


def test_a_chain_of_10000_diamonds(tmp_path):
    records = ["%0(a) = Add(%para1_x, %para1_x)"]
    for top in range(0, 30_000, 3):
        records += [f"%{top + 1}(l) = Neg(%{top})", f"%{top + 2}(r) = Neg(%{top})"]
        records += [f"%{top + 3}(j) = Add(%{top + 1}, %{top + 2})"]
    dump = irquery.load(write(tmp_path, {"a.ir": ir(*records, "Return(%30000)")}) / "a.ir")
    assert dump.count(match="Add(Neg(%x), Neg(%x))") == 10_000
    # Written out as a tree, this pattern would have 2**25 leaves.
    statements = [f"%d{n + 1} = Add(Neg(%d{n}), Neg(%d{n}))" for n in range(25)]
    assert dump.count(match="; ".join(statements)) == 10_000 - 24
    assert len(dump.modules()[0].entry.topological_order()) == 30_002


def test_a_long_chain_of_depends_is_looked_through(tmp_path):
    records = ["%0(a) = Neg(%para1_x)", *(f"%{n + 1}(d) = Depend(%{n}, %para1_x)" for n in range(10_000))]
    dump = irquery.load(write(tmp_path, {"a.ir": ir(*records, "Return(%10000)")}) / "a.ir")
    assert dump.count(match="_(Neg, ...)") == 10_001


def test_a_constant_without_printed_data_cannot_prove_absence(tmp_path):
    write(tmp_path, {"a.ir": ir("%0(a) = Add(Tensor(shape=[40], dtype=Int32, value=[...]))", "Return(%0)")})
    assert "1 more node may match" in error_of("count --match 'Add((1, ...))' --expect 0", tmp_path / "a.ir")


@pytest.mark.parametrize(
    ("pattern", "dump", "expected"),
    [
        ("Conv2D(%para1, _)", "1.0.0/lenet_train", 1),
        ("ReLU(%para1)", LENET, 0),
        ("MatMul(_, _, False, True)", LENET, 3),
        ("MatMul(_, _, True|False, True)", LENET, 3),
        ("MatMul(_, Lo*, ...)", LENET, 6),
    ],
)
def test_other_spellings_of_operands(pattern, dump, expected):
    assert irquery.load(dump).count(match=pattern) == expected


@pytest.mark.parametrize(("word", "expected"), [("same", 1), ("valid|same", 1), ("sa*", 1), ("valid|pad", 0)])
def test_words_fit_strings(word, expected, tmp_path):
    write(tmp_path, {"a.ir": ir('%0(a) = Op(%para1_x, "same")', "Return(%0)")})
    assert irquery.load(tmp_path / "a.ir").count(match=f"Op(_, {word})") == expected


def test_the_oldest_spelling_of_depend_is_looked_through():
    assert irquery.load("0.3.1/lenet_train").count(match="Return(SparseSoftmaxCrossEntropyWithLogits)") == 1
