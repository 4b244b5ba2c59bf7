"""Test one pass: its name, what it did, when two graphs are equal, and the patterns for the usual passes."""

import re
from pathlib import Path

import pytest

import irquery
from irquery.output.text.nodes import call_text
from irquery.testing import assert_count, assert_every, assert_inputs, assert_order, assert_same_graph

from support import LENET, ROOT, VALIDATE, chain, error_of, failure, run, write

DUMP = "passes/level3/dump"


def stages_read(name):
    return [Path(module.file).stem.rpartition("_")[0] for module in irquery.load(DUMP, stage=name).modules()]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cse#0", "opt_substep_jit_opt_a_r1_j0_25_cse"), ("cse#1", "opt_substep_jit_opt_a_r2_j0_25_cse"),
        ("*_cse#0", "opt_substep_jit_opt_a_r1_j0_25_cse"), ("cse", "opt_substep_opt_after_recompute_r1_j0_0_cse"),
    ],
)  # fmt: skip
def test_a_pass_is_named_as_its_author_knows_it(name, expected):
    assert stages_read(name) == [expected]


def test_diff_to_a_stage_shows_what_that_pass_did():
    records = run(f"diff {DUMP} --to cse#0 --op Exp --json").records
    assert [(each["change"], each["op"]) for each in records] == [("removed", "Exp")]
    assert run(f"diff {DUMP} --to cse#0 --op Tanh").status == 0


@pytest.mark.parametrize("sides", ["--to '*_cse'", "--from '*_cse' --to validate", "--from '*_cse' --to '*_a_1'"])
def test_a_side_is_one_stage(sides):
    assert "is one stage" in error_of(f"diff {DUMP} {sides}")


def test_selectors_that_match_nothing_are_no_proof_of_equality():
    assert "match no node" in error_of(f"diff {DUMP} --to cse#0 --op Exq")


def test_all_stages_are_paired_by_name(tmp_path):
    write(tmp_path / "a", {"0_parse_0000.ir": chain("Neg"), "1_validate_0001.ir": chain("Abs")})
    write(
        tmp_path / "b",
        {"0_parse_0000.ir": chain("Neg"), "1_new_0001.ir": chain("Sin"), "2_validate_0002.ir": chain("Cos")},
    )
    result = run("diff --stage all --json", tmp_path / "a", tmp_path / "b")
    assert [(each["before"]["op"], each["after"]["op"]) for each in result.records] == [("Abs", "Cos")]
    assert "only the second dump has them: new" in result.err


def test_recompute_adds_copies_and_keeps_the_originals():
    changes = irquery.diff("cases/recompute_off", "cases/recompute_on", on_note=lambda note: None)
    products = [
        each for each in changes if each.op in ("MatMul", "BatchMatMul", "MatMulExt") and each.change != "changed"
    ]
    assert products and all(each.change == "added" and each.after.has_attr("duplicated") for each in products)
    assert not any(
        each.before and each.after and each.after.has_attr("duplicated") for each in changes if each.op != "Parameter"
    )


def test_bookkeeping_is_one_line_and_still_a_difference(tmp_path):
    marked = re.sub(r"(= \w+\(.*\))", r"\1 cnode_attrs: {recompute_sub_graph: U64(0)}", chain("Neg", "Abs"))
    write(tmp_path, {"a.ir": chain("Neg", "Abs"), "b.ir": marked})
    result = run("diff", tmp_path / "a.ir", tmp_path / "b.ir")
    assert (result.status, result.out.strip().splitlines()) == (
        1, ["bookkeeping attributes, which --json lists, changed: recompute_sub_graph on 2"],
    )  # fmt: skip
    assert len(run("diff --json", tmp_path / "a.ir", tmp_path / "b.ir").records) == 2


# ---- Equal means equal


def test_a_graphs_own_attributes_count():
    sides = "passes/graph_attr/dump", "passes/graph_attr/edited_validate.ir"
    assert "graph attribute no_inline: 1 -> 0" in failure(assert_same_graph, *sides)
    assert_same_graph(*sides, ignore_attr="no_inline")
    assert_same_graph(*sides, isomorphic=True)


def test_pytest_says_when_graphs_are_equal_only_as_printed():
    with pytest.warns(irquery.IrqueryWarning, match="equal only as printed"):
        assert_same_graph("passes/big_const/dump", "passes/big_const/dump_V1")


def test_two_runs_with_a_data_sink_are_equal():
    assert run("diff passes/sink_a passes/sink_b").out == "equal\n"


# ---- Patterns


@pytest.mark.parametrize("title", ["CSE", "Constant folding", "Inlining", "Cast insertion"])
def test_each_test_of_a_pass_in_the_manual_fails_on_the_stage_before(title):
    (block,) = re.findall(rf"```python\n(.*\n\n# {title} [^`]*)```", (ROOT / "docs/pytest.md").read_text())
    assert len(list(filter(None, block.splitlines()))) <= 5
    earlier = re.sub(r'\((".*?")(, 1)?, (stage=".*?")', r"(irquery.load(\1, \3).before()\2", block)
    with pytest.raises(AssertionError, match="but found"):
        exec(earlier, {"irquery": irquery})


@pytest.mark.parametrize(
    ("pattern", "before", "after"),
    [
        ("%a = Exp(%x); %b = Exp(%x); %a != %b", 2, 0),
        ("%a != %b; Add(%a, %b)", 1, 0),
        ("Add(%a, %a)", 0, 1),
        ("\n  %e = Exp(_)\n  %s = Add(%e,\n      %e)\n\n  Tanh(\n%s\n)\n", 0, 1),
        ("Tanh\n  : <Tensor[Float32], _>", 1, 1),
        ("Mul(_, const)", 1, 1),
        ("Mul(const, _)", 0, 0),
        ("Mul(!const, const : <Tensor, ()>)", 1, 1),
    ],
)
def test_patterns_around_cse(pattern, before, after):
    dump = irquery.load(DUMP, stage="cse#0")
    assert (dump.before().count(match=pattern), dump.count(match=pattern)) == (before, after)


def test_a_monad_is_no_constant():
    assert irquery.load(LENET).count(match="Load(_, const)") == 0


def test_different_needs_two_values():
    assert "`%c` is no value" in error_of("count --match 'Add(%a, %b); %a != %c'", DUMP)


@pytest.mark.parametrize(
    "file", ["2.10.0/amp/21_validate_0076.ir", "2.10.0/control_flow/21_validate_0076.ir", "2.10.0/dtypes", DUMP]
)
def test_what_find_prints_is_a_pattern_for_that_node(file):
    dump = irquery.load(file, on_note=lambda note: None)
    for node in {re.sub(r"\d", "", call_text(node)): node for node in dump.find(nodes=True)}.values():
        assert node in dump.find(match=call_text(node)), call_text(node)


def test_assert_inputs_looks_through_a_depend_unless_it_is_named():
    module = irquery.parse(chain("Neg", "Depend", "Abs"))
    assert_inputs(module, "Abs", ["Neg"])
    assert_inputs(module, "Abs", ["Depend"])
    assert "it has [Neg#0]" in failure(assert_inputs, module, "Abs", ["const"])


def test_assertions_take_a_parsed_module():
    module = irquery.parse(chain("Neg", "Abs"))
    assert_count(module, 1, op="Neg")
    assert_count(module, 1, text="= Abs(")
    assert_every(module, op="Abs", has="_(Neg)")
    assert_order(module, "Neg", "Abs")
    assert "<text>:" in failure(assert_count, module, 0, op="Neg")


def test_a_module_of_a_dump_keeps_its_true_lines():
    (module,) = irquery.load("nan_wrong_line/dump").modules()
    assert_count(module, 1, op="Log", at="prog.py:11")


def test_a_module_is_not_read_from_a_file_that_only_has_its_name():
    assert_count(irquery.parse(chain("Neg"), VALIDATE), 1, op="Neg")


def test_rows_start_as_those_of_grep():
    rows = run("find --op Conv2D", VALIDATE).out.splitlines()
    assert len(rows) == 2 and all(re.match(rf"{VALIDATE}:\d+: +%\d+ = Conv2D", row) for row in rows)
