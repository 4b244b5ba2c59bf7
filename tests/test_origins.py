"""True lines: origins in the front end, near lines, and the user's code. Expected lines are those of the programs."""

import re
import shutil

import pytest

import irquery
from irquery.origins.other_files import OtherFile

from support import FIXTURES, LENET, T, count, ir, run, write

LIBRARY = "/venv/site-packages/mindspore/ops/f.py"
TYPES = f": ({T}) -> ({T})"


def frames(*places):
    return "".join(f"\n# In file {path}:{line}, 4~9/code/" for path, line in places)


def node(number, call, line=None, scope="Default", types=TYPES, fused=False):
    stack = frames(("/a/net.py", line), (LIBRARY, 7)) if line else ""
    heading = "\n# Corresponding code candidate:" if fused else ""
    op = call.partition("(")[0]
    return f"%{number}(v) = {call}\n{types}\n# Fullname with scope: ({scope}/{op}-op{number}){heading}{stack}"


def compiled(folder, front, back):
    files = {
        "21_validate_0001.ir": ir(*front, f"Return(%{len(front) - 1})"),
        "graph_build_0_0002.ir": ir(*back, f"Return(%{len(back) - 1})", name="kernel_graph0"),
    }
    return irquery.load(write(folder, files), stage="graph_build")


def lines(nodes):
    return [each.user_frame and each.user_frame.line for each in nodes if each.id]


@pytest.mark.parametrize(
    ("name", "dump", "line", "printed"),
    [
        ("MaxPool-op0", LENET, 25, 26),
        ("ReLU-op2", LENET, 28, 29),
        ("Default/Add-op1", "cases/drift", 25, 22),
        ("MatMul-op0", "cases/drift", 20, 27),
    ],
)
def test_a_wrong_line_is_corrected(name, dump, line, printed):
    (kernel,) = irquery.load(dump).locate(name)
    assert (kernel.user_frame.line, kernel.printed_frame.line) == (line, printed)
    assert "validate" in kernel.origin.file
    result = run("locate", name, dump)
    assert re.search(rf"corrected: .*\.py:{printed}", result.out)
    assert "fused" not in result.out
    assert "warning" not in result.err


def test_selectors_use_the_true_line():
    assert count("--op MaxPool --at lenet_train.py:25 --stage graph_build", LENET) == 1
    assert count("--op MaxPool --at lenet_train.py:25", f"{LENET}/graph_build_0_0082.ir") == 1
    rows = run("count --op ReLU --by line --stage graph_build --json", LENET).records
    assert sorted(int(row["key"].rpartition(":")[2]) for row in rows) == [25, 26, 28, 29]


def test_a_file_alone_warns_where_calls_share_a_stack(tmp_path):
    file = shutil.copy(FIXTURES / LENET / "graph_build_0_0082.ir", tmp_path)
    for command in ("locate MaxPool-op0", "find --op MaxPool", "count --op MaxPool --at lenet_train.py:25"):
        assert "may be wrong" in run(command, file).err
    assert "may be wrong" not in run("locate Flatten-op0", file).err
    assert run("locate --json MaxPool-op0", file).records[0]["origin"] is None


def test_branches_with_the_same_operators():
    dump = irquery.load("cases/branches", stage="graph_build")
    assert sorted(lines(dump.find(op="MatMul"))) == [16, 20, 25, 38, 42]
    assert sorted(lines(dump.find(op="Add"))) == [10, 14, 18, 23, 29, 33, 34, 36, 40]


def test_a_fused_kernel_lists_the_lines_of_its_members():
    (kernel,) = irquery.load("cases/graph_kernel", stage="graph_build").find(op="call")
    assert [frame.line for frame in kernel.member_frames] == [9, 10, 11]


def test_hundreds_of_like_nodes_across_inserted_casts(tmp_path):
    front = [node(n, f"Neg({f'%{n - 1}' if n else '%para1_x'})", n + 1) for n in range(300)]
    back = []
    for n in range(300):
        back += [node(2 * n, f"Cast({f'%{2 * n - 1}' if n else '%para1_x'})"), node(2 * n + 1, f"Neg(%{2 * n})", 1)]
    dump = compiled(tmp_path, front, back)
    assert lines(dump.find(op="Neg")) == list(range(1, 301))
    casts = dump.find(op="Cast")
    assert [(cast.user_frame, cast.near_frame.line) for cast in casts] == [(None, n) for n in range(1, 301)]
    assert dump.count(at="net.py:2") == 1


def test_a_chain_of_expanded_operators(tmp_path):
    inputs = ["%para1_x", "%0", "%1", "%2"]
    front = [node(n, f"Muls({each})", n + 1) for n, each in enumerate(inputs)]
    back = [node(n, f"Mul({each})", 4, "Expand/_Muls", fused=True) for n, each in enumerate(inputs)]
    assert lines(compiled(tmp_path, front, back).find()) == [1, 2, 3, 4]


def test_an_operator_that_replaces_several(tmp_path):
    front = [node(0, "Exp(%para1_x)", 1), node(1, "Neg(%0)", 2), node(2, "Abs(%1)", 3)]
    back = [node(0, "ExpNeg(%para1_x)", 9, fused=True), node(1, "Abs(%0)", 9)]
    fused, last, _ = compiled(tmp_path, front, back).find()
    assert ([frame.line for frame in fused.member_frames], fused.origin, last.user_frame.line) == ([1, 2], None, 3)


def test_no_origin_is_claimed_between_equal_candidates(tmp_path):
    front = [node(0, "Neg(%para1_x)", 1), node(1, "Neg(%para1_x)", 2), node(2, "Abs(%para2_y)", 3)]
    back = [node(0, "Neg(%para1_x)", 1), node(1, "Abs(%para2_y)", 3)]
    neg = compiled(tmp_path, front, back).find(op="Neg")[0]
    assert (neg.origin, neg.is_line_unsure) == (None, True)


def test_a_recomputed_copy_has_the_line_of_its_original():
    text = ir(
        node(0, "Exp(%para1_x) cnode_attrs: {recompute_id: I64(1)}", 5),
        node(1, "Exp(%0) cnode_attrs: {recompute_id: I64(2)}", 6),
        node(2, "Exp(%para1_x) cnode_attrs: {recompute_id: I64(1), duplicated: Bool(1)}"),
        "Return(%2)",
    )
    first, _, copy, _ = irquery.parse(text).nodes
    assert (copy.origin, copy.frames, copy.user_frame.line) == (first, (), 5)
    assert run("count --at net.py:5 -", stdin=text).out == "2\n"


def test_a_collective_is_near_the_node_that_it_serves():
    text = ir(
        node(0, "MatMul(%para1_x)", 1), node(1, "AllReduce(%0)"), node(2, "AllGather(%1)"), node(3, "ReLU(%2)", 2),
        "Return(%3)",
    )  # fmt: skip
    assert re.findall(r"near /a/net.py:(\d)", run("find --op 'All*' -", stdin=text).out) == ["1", "2"]
    assert run("count --op 'All*' --at net.py:1-2 -", stdin=text).out == "0\n"


@pytest.mark.parametrize(
    ("own_code", "option", "expected"),
    [
        ([], "", "resnet.py:30"),
        ([("/a/train.py", 4)], "", "train.py:4"),
        ([("/a/train.py", 4)], "--user-code mindcv", "resnet.py:30"),
    ],
)
def test_a_model_from_an_installed_package(own_code, option, expected):
    stack = frames(*own_code, ("/venv/site-packages/mindcv/resnet.py", 30), (LIBRARY, 7))
    text = ir(f"%0(v) = Neg(%para1_x)\n{TYPES}{stack}", "Return(%0)")
    (row,) = run(f"count --op Neg --by line --json {option} -", stdin=text).records
    assert row["key"].endswith(expected)


def test_a_question_without_lines_reads_no_front_end(monkeypatch):
    monkeypatch.setattr(OtherFile, "open", lambda *arguments: pytest.fail("validate was read"))
    assert len(irquery.load(LENET, stage="graph_build").find(op="MaxPool")) == 2


def test_one_line_that_holds_a_whole_model_suggests_its_package():
    stack = frames(("/a/train.py", 4), ("/venv/site-packages/mindcv/resnet.py", 30), (LIBRARY, 7))
    matrix = "<Tensor[Float32], (3, 3)>"
    text = ir(f"%0(v) = MatMul(%para1_x, %para2_y)\n: ({T}, {matrix}) -> ({T}){stack}", "Return(%0)")
    assert "--user-code mindcv" in run("cost -", stdin=text).err
    assert "--user-code" not in run("cost --user-code mindcv -", stdin=text).err


def test_the_back_ends_return_has_the_line_of_the_front_ends(tmp_path):
    files = {
        "21_validate_0001.ir": ir(node(0, "Neg(%para1_x)", 1), "Return(%0)" + frames(("/a/net.py", 2))),
        "graph_build_0_0002.ir": ir(node(0, "Neg(%para1_x)", 1), "Return(%0)", name="kernel_graph0"),
    }
    (result,) = irquery.load(write(tmp_path, files), stage="graph_build").find(op="Return")
    assert (result.user_frame.line, result.origin.op) == (2, "Return")
