"""Lines in the forms that models use. Expected lines are those of the programs, which lie beside their dumps."""

import csv
import re
import tarfile
from pathlib import Path

import pytest

import irquery

from support import FIXTURES, error_of, run

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")

with tarfile.open(FIXTURES / "layers.tar.xz") as archive:
    ANSWERS = list(
        csv.DictReader(archive.extractfile("lines/answers.tsv").read().decode().splitlines(), delimiter="\t")
    )


def lines_in(stack):
    """Return the lines of a stack outside MindSpore, without those of `def` and of decorators."""
    return [frame.line for frame in stack if not frame.is_framework and not re.match(r"\s*(def |@)", frame.text or "")]


def stacks_of(node):
    return [lines_in(stack) for stack in node.true_stacks if stack]


def line_with(case, text):
    (number,) = [n for n, line in enumerate(Path(f"lines/{case}/prog.py").read_text().splitlines(), 1) if text in line]
    return number


def kernels(case, **selectors):
    return irquery.load(f"lines/{case}/dump", stage="graph_build").find(**selectors)


@pytest.mark.parametrize("row", ANSWERS, ids=lambda row: f"{row['case']}-{row['kernel']}")
def test_a_kernel_has_the_line_the_callers_and_the_layer_of_its_program(row):
    dump = irquery.load(f"lines/{row['case']}/dump", stage=row["stage"], user_code="zoo")
    (kernel,) = [node for node in dump.find(nodes=True) if node.full_name == row["kernel"]]
    frames = kernel.member_frames or [kernel.user_frame]
    assert sorted(f"{Path(each.path).name}:{each.line}" for each in frames) == re.findall(r"\w+\.py:\d+", row["true"])
    assert not kernel.is_line_unsure
    if callers := re.search(r"called from ([\d, ]+\d)", row["true"]):
        expected = [int(each) for each in callers[1].split(", ")]
        assert [stack[-2::-1][: len(expected)] for stack in stacks_of(kernel)] == [expected]
    if layer := re.search(r"layer (\S+)", row["true"]):
        assert kernel.layer == layer[1]


@pytest.mark.parametrize("case", ["package_layer", "package_keyword", "package_same_input"])
@pytest.mark.parametrize("user_code", [(), "zoo"])
def test_an_installed_model_has_the_stacks_and_layers_that_it_has_outside(case, user_code):
    def answers(folder):
        nodes = irquery.load(f"lines/{folder}/dump", stage="graph_build", user_code=user_code).find(nodes=True)
        return [(node.op, stacks_of(node), node.layer) for node in nodes]

    assert answers(case) == answers(f"{case}_control")


def test_user_code_only_chooses_the_frame_that_is_shown():
    def shown(**options):
        (node,) = irquery.load("lines/package_layer/dump", **options).find(op="Tanh")
        return Path(node.user_frame.path).name

    assert (shown(), shown(user_code="zoo")) == ("prog.py", "zoo.py")


@pytest.mark.parametrize(
    ("op", "text"),
    [
        ("Sin", "x.sin()"), ("Cos", ".cos()"), ("Tanh", ".tanh()"), ("Exp", "y.exp()"), ("Sqrt", ".sqrt()"),
        ("Abs", "z.abs()"), ("Floor", ".floor()"), ("Add", "y.add("), ("Sigmoid", ".sigmoid()"), ("Erf", ".erf()"),
        ("Sub", "e = (x"), ("Minimum", "ops.minimum("),
    ],
)  # fmt: skip
def test_each_method_of_a_chain_has_its_own_line(op, text):
    (node,) = kernels("chains", op=op)
    assert (node.user_frame.line, node.is_line_unsure) == (line_with("chains", text), False)


def test_a_call_with_no_frame_is_unknown_only_on_the_lines_that_it_can_have():
    check = "count --op SumExt --expect 0 lines/chains/dump --at"
    assert "cannot prove" in error_of(check, f"prog.py:{line_with('chains', '.sum(')}")
    assert run(check, f"prog.py:{line_with('chains', 'x.sin()')}").status == 0


@pytest.mark.parametrize(
    ("op", "caller"), [("Sin", "first, x"), ("Cos", "second, a"), ("Exp", "WhileLoop"), ("Less", "WhileLoop")]
)
def test_the_body_of_a_loop_operator_is_called_from_its_own_loop(op, caller):
    found = {(stacks_of(node)[0][0], node.is_line_unsure) for node in kernels("loops", op=op)}
    assert found == {(line_with("loops", caller), False)}


def test_two_loops_with_one_body_do_not_claim_a_caller():
    assert {(tuple(stacks_of(node)[0]), node.is_line_unsure) for node in kernels("loops", op="Tanh")} == {
        ((line_with("loops", "ops.tanh"),), True)
    }


def test_each_micro_batch_has_the_whole_stack_through_a_morph():
    """The step calls its network for the loss and for the gradient. The compiler merges the two calls."""
    inner = ["self.model(", "block(x)", "self.down(y)", "self.morph(x", "ops.matmul"]
    expected = [
        [line_with("micro_batches", text) for text in (outer, *inner)] for outer in ("self.network(x)", "self.grad(")
    ]
    nodes = kernels("micro_batches", op="MatMulExt", layer="blocks.1.down")
    assert [(stacks_of(node), node.is_line_unsure) for node in nodes] == [(expected, False)] * 9


def test_the_limit_on_calls_grows_with_the_file(monkeypatch):
    monkeypatch.setattr("irquery.origins.flow._MOST_STEPS", 0)
    assert len(kernels("micro_batches", op="MatMulExt", layer="head")) == 9
