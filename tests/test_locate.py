"""From a line to its nodes, and from a node to its line."""

import pytest

import irquery

from support import LENET, VALIDATE, error_of, ir, run, write

NODE_KEYS = {"file", "line", "graph", "id", "op", "inputs", "attrs", "dtype", "shape", "scope", "frames"}


def test_a_line_lists_its_nodes_and_marks_gradients():
    result = run(f"locate lenet_train.py:26 {LENET}")
    lines = result.out.splitlines()
    assert (result.status, len(lines), sum("[gradient]" in line for line in lines)) == (0, 7, 4)
    assert f"read: {VALIDATE}" in result.err


def test_json_has_the_promised_keys_and_frames_outermost_first():
    add, end = run("locate --json test_debug_info.py:46 2.10.0/seed_ms_function").records
    assert add.keys() >= NODE_KEYS
    assert (add["op"], add["id"], add["dtype"], add["shape"], end["op"]) == ("Add", "%0", "Float32", [5, 5], "Return")
    assert [frame["line"] for frame in add["frames"]] == [44, 46, 2155, 2204]
    assert add["frames"][1]["text"] == "        return x + 1"


def test_a_full_name_is_looked_up_in_the_back_end():
    (node,) = irquery.load(LENET).locate("Conv2D-op0")
    assert ("graph_build" in node.file, node.op, node.user_frame.line) == (True, "Conv2D", 25)


def named(line):
    record = (
        f"%0(a) = ReLU(%para1_x)\n# Fullname with scope: (Default/b-Block/ReLU-op0)\n# In file /m/net.py:{line}/f(x)/"
    )
    return ir(record, "Return(%0)")


def test_the_back_ends_name_wins_over_validates(tmp_path):
    write(tmp_path, {"21_validate_0076.ir": named(25), "graph_build_0_0100.ir": named(29)})
    assert run("locate b-Block/ReLU-op0", tmp_path).out.startswith("/m/net.py:29 ")
    assert run("locate Block/ReLU-op0", tmp_path).status == 1


def test_validates_name_comes_with_a_warning(tmp_path):
    result = run("locate ReLU-op0", write(tmp_path, {"21_validate_0076.ir": named(25)}))
    assert result.out.startswith("/m/net.py:25 ")
    assert "warning: there is no graph_build stage" in result.err


def test_the_users_line_comes_first_and_library_frames_are_folded():
    folded = run("locate %0 2.10.0/seed_ms_function").out
    assert folded.startswith("/home/user/project/test_debug_info.py:46  return x + 1\n")
    assert "2 library frames" in folded
    assert "gen_ops_def.py" not in folded
    assert "gen_ops_def.py:2204" in run("locate --all-frames %0 2.10.0/seed_ms_function").out


def test_a_line_that_is_missing_here_names_the_stages_that_have_it():
    result = run("locate lenet.py:25 1.6.1/lenet_train")
    assert result[:2] == (1, "")
    assert "finds it in: graph_build, execute" in result.err


def test_a_tensor_files_name_is_a_target():
    name = "Log.Default_score-Score_Log-op0.0.0.1798212738652478.output.0.DefaultFormat.Float32.npy"
    assert "data_dump.py:24" in run(f"locate {name} 2.10.0/data_dump").out.splitlines()[0]


@pytest.mark.parametrize(("target", "message"), [("net.py", "give a line too"), ("''", "the target is empty")])
def test_bad_targets(target, message):
    assert message in error_of(f"locate {target} {LENET}")
