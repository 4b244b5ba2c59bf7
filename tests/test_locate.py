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


MUL = "Default/network-Net/Mul-op0"
KERNELS = [MUL, f"Gradients/{MUL}", f"recompute_{MUL}", f"{MUL}_1", "Gradients/Default/Mul-op7", "Default/a b/Mul-op2"]


def kernels(names=KERNELS, graph="kernel_graph0"):
    """Return a graph in which the node %N is at line 12 + N."""
    records = [
        f"%{n}(v{n}) = Mul(%para1_x)\n# Fullname with scope: ({name})\n# In file /m/net.py:{12 + n}/f(x)/"
        for n, name in enumerate(names)
    ]
    return ir(*records, "Return(%0)", name=graph)


@pytest.mark.parametrize(
    ("target", "lines"),
    [
        (MUL, [12]),
        ("network-Net/Mul-op0", [12, 13, 14]),
        ("network-Net_Mul-op0", [12, 13, 14]),
        ("Default_network-Net_Mul-op0", [12]),
        ("Mul,Gradients_Default_network-Net_Mul-op0,0,0,17,output,0", [13]),
        (f"recompute_{MUL}", [14]),
        ("recompute_Default_network-Net_Mul-op0", [14]),
        (f"{MUL}_1", [15]),
        ("Default/Mul-op7", []),
        ("Default/a b/Mul-op2", [17]),
        ("Default_a_b_Mul-op2", [17]),
        ("Gradients/*-op7", [16]),
        (f"Kernel::KernelLaunch::{MUL}/aclnnMul_MulAiCore_Mul", [12]),
        ("Mul.Default_network-Net_Mul-op0.3.2.1733900000000000", [12]),
        ("dump/0/1/Mul.Default--network-Net--Mul-op0.3.1733900000000000", [12]),
        ("dump/0/1/Mul.Mul-op7.3.2.1733900000000000", [16]),
        (f"RuntimeError: Launch kernel failed: {MUL}.", [12]),
        (f"[ERROR] node['{MUL}'], input (Gradients/{MUL}), again {MUL}; see kernel.cc:123", [12, 13]),
        (f"      # Fullname with scope: ({MUL})", [12]),
        ("  %1(v1) = Mul(%para1_x)", [13]),
        ("  %1(other) = Mul(%para1_x)", []),
        ("      # In file /m/net.py:14/f(x)/", [14]),
    ],
)
def test_names_as_people_copy_them(tmp_path, target, lines):
    dump = irquery.load(write(tmp_path, {"graph_build_0_0090.ir": kernels()}))
    assert [node.user_frame.line for node in dump.locate(target)] == lines


def test_a_missing_name_among_several_is_reported(tmp_path):
    result = run("locate", f"{MUL} feeds Default/Add-op9", write(tmp_path, {"graph_build_0_0090.ir": kernels()}))
    assert "warning: no node is called Default/Add-op9" in result.err


@pytest.mark.parametrize("graph", ["kernel_graph0", "net_1"])
@pytest.mark.parametrize("final", ["anf_graph_after_build_df_graph_0072.ir", "anf_graph_0072.ir"])
def test_the_last_graph_of_ascends_o2_is_final(tmp_path, final, graph):
    files = {
        "18_validate_0060.ir": named(25),
        "anf_graph_before_build_df_graph_0071.ir": kernels([MUL, "Default/Cast-op0"], graph),
        final: kernels(["Default/Cast-op0"], graph),
    }
    result = run("locate Cast-op0", write(tmp_path, files))
    assert result.out.startswith("/m/net.py:12 ")
    assert final in result.out
    assert "warning" not in result.err


def test_a_pasted_line_that_fits_two_stages_comes_with_a_warning(tmp_path):
    write(tmp_path, {"21_validate_0076.ir": named(25), "graph_build_0_0100.ir": named(29)})
    assert "warning: 2 nodes have this id" in run("locate", "%0(a) = ReLU(%para1_x)", tmp_path).err


def test_a_name_with_its_launch_index():
    [node] = irquery.load("ascend/oom_llama/dump").locate("72_Default/Dense-op18")
    assert (node.full_name, node.user_frame.line) == ("Default/Dense-op18", 38)


def test_a_stream_kernel_is_explained():
    result = run("locate Default/StreamSend-op0 ascend/tp_run")
    assert result.status == 1
    assert "make one stream wait for another" in result.err
    assert "no node is called" not in result.err
    assert "launched before Default/network-Net/a-MLP/StridedSlice-op0" in result.err


@pytest.mark.parametrize("command", ["locate BesselJ0-op0", "find --stage graph_build --op BesselJ0"])
def test_a_kernel_that_fell_back_to_the_cpu_has_the_reason(command):
    reason = "The current operator needs to be supplemented with an adapter, please check in `transform` directory."
    out = run(f"{command} ascend/flow").out
    assert "[fell back to CPU]" in out
    assert reason in out
    assert run(f"{command} --json ascend/flow").records[0]["cpu_fallback"] == reason
    assert "fell back" not in run("find --stage graph_build --not-op BesselJ0 ascend/flow").out


def test_a_node_with_only_a_near_line_shows_the_stack_of_that_line():
    nodes = irquery.load("tensors/drift/half/ir", stage="graph_build").find(op="Cast")
    node = next(node for node in nodes if node.near_frame)
    assert node.near_frame in node.near_stack
    stack = run(f"locate {node.full_name} tensors/drift/half/ir").out.partition("near line:")[2]
    assert f"drift.py:{node.near_frame.line}" in stack
