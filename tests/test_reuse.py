"""A file's answer is the same alone as beside a file that looks like it."""

import re
import shutil
from pathlib import Path

import pytest

import irquery

from support import count, write

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")


@pytest.mark.xfail(strict=True, reason="a known fault")
def test_a_rank_with_equal_graphs_has_its_own_launch_order(tmp_path):
    """This step was launched depth first. The allocator's peak is in ascend/peaks.tsv."""
    shutil.copytree("ascend/mem_gpt_dfs/dump", tmp_path / "rank_1")
    shutil.copytree("ascend/mem_gpt_dfs/dump", tmp_path / "rank_0", ignore=shutil.ignore_patterns("execute_order"))
    without_order, with_order = irquery.load(tmp_path).peak_memory()
    assert with_order.peak_bytes == pytest.approx(3_685_552_128, rel=1e-5)
    assert without_order.order_file is None


@pytest.mark.xfail(strict=True, reason="a known fault")
def test_a_pass_that_changes_only_an_attribute_has_its_own_count(tmp_path):
    folder = shutil.copytree("2.10.0/amp", tmp_path / "dump") / "verbose_ir_files"
    text = next(folder.glob("*insert_format*")).read_text()
    assert text.count("dst_type: I64(43)") == 6  # That is the id of Float32, and 42 is that of Float16.
    next(folder.glob("*insert_cast*")).write_text(text.replace("dst_type: I64(43)", "dst_type: I64(42)"))
    counts = irquery.load(folder.parent, stage="insert_*").count_by("stage", match="Cast(_, Float32)", at="amp.py")
    assert counts == {"insert_format_transform_op_cpu": 6, "insert_cast_cpu": 0}


@pytest.fixture
def data_dump(tmp_path):
    """Return a folder with a data dump's graph, and the text of the same graph in the graph dump."""
    shutil.copytree("tensors/drift/base/data", tmp_path / "data")
    return tmp_path, Path("tensors/drift/base/ir/graph_build_0_0095.ir").read_text()


@pytest.mark.xfail(strict=True, reason="a known fault")
def test_a_data_dumps_graph_is_no_copy_of_another_graph_of_its_size(data_dump):
    folder, text = data_dump
    assert text.count("= PrimFunc_Add(") == 2
    write(folder, {"ir/trace_code_graph_0096": re.sub(r"= PrimFunc_Add\(", "= PrimFunc_Sub(", text)})
    assert count("--op Add --stage trace_code_graph", folder) == 2
