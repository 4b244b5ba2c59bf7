"""The `ir_dump` fixture against real MindSpore. Not part of `make test`: run `pytest tests/with_mindspore`."""

import os
import subprocess
import sys

import mindspore as ms
import numpy as np
import pytest
from mindspore import nn, ops

import irquery
from irquery.testing import assert_absent, assert_count, assert_stage

FOLDERS = []


def run(operator):
    class Net(nn.Cell):
        def construct(self, x):
            return operator(x)

    ms.set_context(mode=ms.GRAPH_MODE)
    Net()(ms.Tensor(np.ones((2, 3), np.float32)))


def square(x):
    return ops.MatMul()(x, x)


CHILD = "import mindspore as ms\n@ms.jit\ndef f(x):\n    return -x\nf(ms.Tensor([1.0]))\n"


def test_a_child_and_the_first_compile_of_this_process(ir_dump, tmp_path):
    (tmp_path / "child.py").write_text(CHILD)
    subprocess.run([sys.executable, tmp_path / "child.py"], check=True)
    run(ops.Exp())
    assert_count(ir_dump, 2, op=["Neg", "Exp"])


def test_nothing_is_saved_without_the_fixture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(ops.Abs())
    assert not list(tmp_path.rglob("*.ir"))


@pytest.mark.parametrize(("mine", "other"), [("ReLU", "Tanh"), ("Tanh", "ReLU")])
def test_each_test_has_its_own_dump(ir_dump, mine, other):
    run(getattr(ops, mine)())
    assert_count(ir_dump, 1, op=mine)
    assert_absent(irquery.load(ir_dump, stage="all"), op=other)
    assert len(irquery.load(ir_dump).stages()) > 50
    FOLDERS.append(ir_dump)


@pytest.mark.ir_dump(level=3)
def test_the_marker_sets_the_level(ir_dump):
    run(ops.Sin())
    assert_stage(ir_dump, "validate", 1)
    assert_stage(ir_dump, "opt_substep_*")  # Only level 3 saves these.


def test_pynative_mode_gets_a_hint(ir_dump):
    ms.set_context(mode=ms.PYNATIVE_MODE)
    ops.Cos()(ms.Tensor([1.0])).asnumpy()
    with pytest.raises(AssertionError, match="PyNative"):
        assert_count(ir_dump, 1, op="Cos")


def test_nothing_is_saved_afterwards(tmp_path, monkeypatch):
    before = [sorted(folder.rglob("*")) for folder in FOLDERS]
    monkeypatch.chdir(tmp_path)
    run(ops.Neg())
    assert "MS_DEV_SAVE_GRAPHS" not in os.environ
    assert not list(tmp_path.rglob("*.ir"))
    assert [sorted(folder.rglob("*")) for folder in FOLDERS] == before


def test_explain_takes_the_exception(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="MatMul") as caught:
        run(square)
    assert irquery.explain(caught.value).user_frame.text.strip() == "return ops.MatMul()(x, x)"
