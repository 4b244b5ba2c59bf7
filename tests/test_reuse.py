"""A file's answer is the same alone as beside a file that looks like it."""

import gc
import json
import os
import random
import re
import shutil
import weakref
from pathlib import Path

import pytest

import irquery
from irquery.engine.executor import run_on_stages
from irquery.engine.file_query import FileQuery, Reads
from irquery.files.modules import ModuleReader

from support import FIXTURES, count, run, write

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")

AMP = FIXTURES / "2.10.0/amp"


def test_a_rank_with_equal_graphs_has_its_own_launch_order(tmp_path):
    """This step was launched depth first. The allocator's peak is in ascend/peaks.tsv."""
    shutil.copytree("ascend/mem_gpt_dfs/dump", tmp_path / "rank_1")
    shutil.copytree("ascend/mem_gpt_dfs/dump", tmp_path / "rank_0", ignore=shutil.ignore_patterns("execute_order"))
    without_order, with_order = irquery.load(tmp_path).peak_memory()
    assert with_order.peak_bytes == pytest.approx(3_685_552_128, rel=1e-5)
    assert without_order.order_file is None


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


def test_a_data_dumps_graph_is_no_copy_of_another_graph_of_its_size(data_dump):
    folder, text = data_dump
    assert text.count("= PrimFunc_Add(") == 2
    write(folder, {"ir/trace_code_graph_0096": re.sub(r"= PrimFunc_Add\(", "= PrimFunc_Sub(", text)})
    assert count("--op Add --stage trace_code_graph", folder) == 2


def test_a_data_dumps_graph_is_a_copy_of_the_same_graph_with_other_numbers(data_dump):
    folder, text = data_dump
    write(folder, {"ir/trace_code_graph_0096": text.replace("-op1)", "-op10)")})
    assert count("--op Add --stage trace_code_graph", folder) == 2


@pytest.mark.parametrize(("old", "new"), [("= PrimFunc_Add(", "= PrimFunc_Sub("), ("value=2048", "value=4096")])
def test_tensors_get_no_nodes_from_another_graph_with_the_same_names(data_dump, old, new):
    folder, text = data_dump
    write(folder, {"ir/graph_build_0_0095.ir": text.replace(old, new)})
    files = {tensor.node.file for tensor in irquery.tensors(folder) if tensor.node}
    assert [os.path.basename(file) for file in files] == ["ms_output_trace_code_graph_0.ir"]


# ---- When a result is reused


class FileName(FileQuery):
    def run(self, module, result):
        return os.path.basename(module.file)


@pytest.mark.parametrize(
    ("reads", "second", "is_reused"),
    [
        (Reads.OWN_FILE, "22_later_0077.ir", True),
        (Reads.OWN_FILE_AND_LINES, "22_later_0077.ir", True),
        (FileQuery.reads, "22_later_0077.ir", False),
        (Reads.OWN_FILE, "01_next_compile_0077.ir", False),
        (Reads.OWN_FILE, "rank_1/22_later_0077.ir", False),
        (Reads.OWN_FILE, "07_inline_0007.ir", True),
        (Reads.OWN_FILE_AND_LINES, "07_inline_0007.ir", False),  # A stage before inlining has lines of its own.
    ],
)
def test_an_equal_file_gets_the_same_result_only_if_the_query_allows_it(tmp_path, reads, second, is_reused):
    shutil.copy(AMP / "01_type_inference_0001.ir", tmp_path)
    text = (AMP / "21_validate_0076.ir").read_text()
    dump = irquery.load(write(tmp_path, {"21_validate_0076.ir": text, second: text}))
    query = FileName()
    query.reads = reads
    stages = [stage for stage in dump.stages() if stage.name != "type_inference"]
    results = run_on_stages(dump._selection, stages, query)
    assert len({result.value for result in results.values()}) == (1 if is_reused else 2)


def test_a_copy_that_was_left_over_from_another_process_has_its_own_warning(tmp_path):
    shutil.copy(AMP / "01_type_inference_0001.ir", tmp_path)
    text = (AMP / "21_validate_0076.ir").read_text()
    old_files = {"22_later_0077.ir": text, "23_validate_0078.ir": text.replace(" : 0x5", " : 0x6") + "\n"}
    write(tmp_path, {"21_validate_0076.ir": text, **old_files})
    for name in old_files:
        os.utime(tmp_path / name, (1e9, 1e9))
    assert re.search(r"warning: later.* is of another run", run("trace --at amp.py", tmp_path).err)


def test_the_call_tree_of_each_rank_is_read_once_for_all_its_stages(tmp_path, monkeypatch):
    for rank in range(3):
        shutil.copytree(AMP, tmp_path / f"rank_{rank}")
    paths, read = [], ModuleReader.read
    monkeypatch.setattr(ModuleReader, "read", lambda self, path: paths.append(path) or read(self, path))
    irquery.load(tmp_path, stage=["opt_a", "validate", "task_emit"]).count(at="amp.py")
    assert sum("type_inference" in path for path in paths) == 3


def test_the_call_trees_of_earlier_ranks_are_freed(tmp_path, monkeypatch):
    for rank in range(5):
        shutil.copytree(AMP, tmp_path / f"rank_{rank}")
    call_trees, alive, original = [], [], ModuleReader.read

    def read(reader, path):
        module = original(reader, path)
        if "type_inference" in path:
            alive.append(sum(each() is not None for each in call_trees))
            call_trees.append(weakref.ref(module))
        return module

    monkeypatch.setattr(ModuleReader, "read", read)
    monkeypatch.setattr("irquery.files.modules._BYTES_BETWEEN_COLLECTIONS", 0)
    gc.disable()
    try:
        irquery.load(tmp_path).count(at="amp.py")
    finally:
        gc.enable()
    assert alive == [0, 1, 2, 2, 2]  # The one that the ranks share, and the last that was compared with it.


# ---- One edit in one of two equal files

DUMPS = ["nan_wrong_line/dump", "ascend/comm_ok/dump/rank_0"]
EDITS = {
    "an attribute": (r"(?<=: Bool\()[01]", lambda text: str(1 - int(text))),
    "a scope": (r"(?<=scope: \()Default", lambda text: "Other-C"),
    "a type": (r"(?<=-> \(<Tensor\[Float)32", lambda text: "16"),
    "a frame": (r"(?<=\.py:)\d", lambda text: str(int(text) % 9 + 1)),
    "an operator": (r"(?<== PrimFunc_)[A-Z]", lambda text: "Q"),
    "a file beside it": None,
}
OF_EACH_FILE = [
    "count --json --nodes --by file --by op --by dtype --by scope",
    "count --json --attr IsFeatureMapOutput=true --by file",
    "count --json --nodes --by file --by line --by layer",
    "count --json --at prog.py --at hang.py --match '_ {IsFeatureMapOutput: true}' --by file",
    "cost --json --by file --by line --by scope",
    "find --json --op 'M*'",
    "locate --json %1",
    "check --json",
    "export",
]
OF_EACH_RANK = ["cost --json --peak", "trace --json --at prog.py --at hang.py", "stages --json --compiles"]
OF_THE_WHOLE = [
    "view -o -",
    "check --collectives",
    "diff --from rank=0 --to rank=1 --stage graph_build",
    "explain failures/runtime_gather",
    "tensors tensors/drift/base/data --graphs",
]


def edit(file, kind, chance):
    """Change one place. The file keeps its size."""
    pattern, replace = EDITS[kind]
    text = file.read_text()
    found = chance.choice(list(re.finditer(pattern, text)))
    file.write_text(text[: found.start()] + replace(found[0]) + text[found.end() :])


def records(*results):
    return sorted(json.dumps(record) for result in results for record in result.records)


@pytest.mark.parametrize("kind", EDITS)
@pytest.mark.parametrize("dump", DUMPS)
def test_the_answer_together_is_that_of_each_file_alone_and_of_the_plain_route(dump, kind, tmp_path, monkeypatch):
    """Each of two ranks has a final graph and a copy of it. One thing is changed on rank 1."""
    chance = random.Random(f"{dump} {kind} {os.environ.get('IRQUERY_TEST_SEED', 0)}")
    for rank in (0, 1):
        folder = shutil.copytree(dump, tmp_path / f"rank_{rank}", ignore=shutil.ignore_patterns("trace_code*"))
        final = next(folder.glob("graph_build_0_*"))
        copy = shutil.copy2(final, folder / "trace_code_graph_0999")
    if EDITS[kind]:
        edit(chance.choice([final, copy]), kind, chance)
    else:
        patterns = ("execute_order/execute_order.csv", "*type_inference*", "*validate*")
        chance.choice([file for pattern in patterns for file in folder.glob(pattern)]).unlink()

    stages, ranks = ["--stage graph_build", "--stage trace_code_graph"], ["--rank 0", "--rank 1"]
    for command in OF_EACH_FILE:
        alone = [run(f"{command} {stage} {rank}", tmp_path) for stage in stages for rank in ranks]
        assert records(run(f"{command} {' '.join(stages)}", tmp_path)) == records(*alone) != [], command
    for command in OF_EACH_RANK:
        alone = [run(f"{command} {rank}", tmp_path) for rank in ranks]
        assert records(run(command, tmp_path)) == records(*alone) != [], command

    commands = [*(f"{command} {' '.join(stages)}" for command in OF_EACH_FILE), *OF_EACH_RANK, *OF_THE_WHOLE]
    quick = [run(command, tmp_path) for command in commands]
    monkeypatch.setenv("IRQUERY_NO_SHORTCUTS", "1")
    for command, expected in zip(commands, quick, strict=True):
        assert run(command, tmp_path) == expected, command
