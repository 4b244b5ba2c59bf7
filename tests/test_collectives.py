"""`check --collectives`. The real jobs are from a dry run; their programs lie beside their dumps."""

import re
import shutil

import pytest

import irquery
from irquery.testing import assert_collectives_agree

from support import T, error_of, failure, ir, run, write

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")
CHECK = "check --collectives"


@pytest.fixture(params=["with lists", "without lists"])
def job(request, tmp_path):
    """Gives the folder of a real job. A job that ran on cards has no lists of its launch order."""

    def folder(name):
        if request.param == "with lists":
            return f"ascend/{name}"
        return shutil.copytree(f"ascend/{name}", tmp_path / name, ignore=shutil.ignore_patterns("execute_order"))

    return folder


@pytest.mark.parametrize(
    ("name", "kind", "words", "calls"),
    [
        ("skip", "mismatch", "rank 1 would agree", [("AllReduce", 33), ("AllReduce", 39)]),
        ("swap", "mismatch", "its operator", [("AllReduce", 39), ("AllGather", 36)]),
        ("shape", "mismatch", "its shape", [("AllReduce", 33), ("AllReduce", 33)]),
        ("dtype", "mismatch", "its dtype", [("AllReduce", 33), ("AllReduce", 33)]),
        ("norecv", "mismatch", "tag 1 has no Receive", [None, ("Send", 52)]),
        ("cross", "deadlock", "waits", [("AllReduce", 39), ("AllGather", 36)]),
        ("sendsend", "deadlock", "waits", [("Send", 43), ("Send", 48)]),
    ],
)
def test_a_fault_is_found_with_its_lines(job, name, kind, words, calls):
    result = run(f"{CHECK} --json", job(f"comm_{name}"))
    (fault,) = result.records
    assert (result.status, fault["kind"], fault["group"]) == (1, kind, "hccl_world_group")
    assert words in fault["reason"]
    nodes = {call["rank"]: call["node"] for call in fault["calls"]}
    assert {rank: node and (node["op"], node["user_frame"]["line"]) for rank, node in nodes.items()} == dict(
        enumerate(calls)
    )


def test_stages_with_different_numbers_of_micro_batches(job):
    faults = irquery.load(job("comm_pipeline_micro")).check_collectives()
    assert {re.search(r"(\w+) with tag (\d)", fault.reason).groups() for fault in faults} == {
        (op, tag) for op in ("Send", "Receive") for tag in "23"
    }
    assert {tuple(call.node is not None for call in fault.calls) for fault in faults} == {(True, True, False, False)}


@pytest.mark.parametrize("name", ["comm_ok", "par_pipeline", "par_tp", "par_zero"])
def test_healthy_jobs_agree(job, name):
    result = run(CHECK, job(name))
    assert (result.status, result.out) == (0, "the ranks agree\n")
    assert "warning" not in result.err


def test_calls_that_fit_but_come_from_different_lines(job):
    result = run(CHECK, job("comm_swap_same"))
    assert result.status == 0
    assert re.search(r"warning: .*rank 0 at swap_same.py:23; rank 1 at swap_same.py:20", result.err)


def test_missing_members_are_no_agreement():
    assert "hccl_world_group has 8 ranks, of which the dump has ranks 0,1" in error_of(f"{CHECK} ascend/tp")
    assert "cannot tell" in error_of(f"{CHECK} --rank 0 ascend/comm_ok")
    assert run(f"{CHECK} ascend/tp").out == ""


def test_what_is_no_job():
    assert "no collective" in error_of(f"{CHECK} ascend/mem_resnet")
    assert "graph_build_*.ir" in error_of(f"{CHECK} cases/sharded/layout")
    assert "several jobs" in error_of(f"{CHECK} ascend/comm_ok ascend/comm_skip")


def test_a_cut_file_is_neither_agreement_nor_a_fault(tmp_path):
    (file,) = shutil.copytree("ascend/comm_ok", tmp_path / "job").glob("dump/rank_1/graph_build*")
    file.write_text(file.read_text().partition("= AllGather")[0])
    result = run(CHECK, tmp_path)
    assert (result.status, result.out) == (2, "")


def test_the_assertion():
    assert_collectives_agree("ascend/comm_ok")
    assert "hang.py:52" in failure(assert_collectives_agree, "ascend/comm_norecv")
    assert "could not tell" in failure(assert_collectives_agree, "ascend/tp")


# ---- Made-up jobs

WORLD = 'group: "hccl_world_group"'
SUM = ("AllReduce", f'{WORLD}, op: "sum"')


def graph(calls, is_chain=True):
    """A call is an operator, its attributes, and perhaps its type."""
    records = []
    for number, (op, attrs, *type_) in enumerate(calls):
        operand, tensor = f"%{number - 1}" if number and is_chain else "%para1_x", (*type_, T)[0]
        records.append(f"%{number}(v) = {op}({operand}) primitive_attrs: {{{attrs}}}\n: ({tensor}) -> ({tensor})")
    results = ", ".join(f"%{number}" for number in range(len(calls)))
    return ir(*records, f"%{len(calls)}(v) = MakeTuple({results})", f"Return(%{len(calls)})", name="kernel_graph0")


def check(folder, *ranks, is_chain=True):
    files = {f"rank_{rank}/graph_build_0_0001.ir": graph(calls, is_chain) for rank, calls in enumerate(ranks) if calls}
    return run(CHECK, write(folder, files))


def test_ranks_that_make_the_same_call_share_a_row(tmp_path):
    ranks = [[("AllReduce", f'{WORLD}, op: "{"max" if rank == 77 else "sum"}"')] for rank in range(200)]
    title, most, odd = check(tmp_path, *ranks).out.splitlines()
    assert "its reduction" in title
    assert (most.split()[:2], odd.split()[:2]) == (["ranks", "0-76,78-199"], ["rank", "77"])


def test_roots_must_agree(tmp_path):
    assert "its root" in check(tmp_path, *([("Broadcast", f"{WORLD}, root_rank: I64({rank})")] for rank in (0, 1))).out


def test_a_rank_that_ends_early(tmp_path):
    out = check(tmp_path, [SUM, SUM], [SUM]).out
    assert "call 2 of the group is missing" in out
    assert re.search(r"rank 1 +no such call", out)


def test_a_rank_with_no_collective_is_a_member_of_the_world(tmp_path):
    assert check(tmp_path, [SUM], [SUM], [("Neg", "a: I64(1)")]).status == 1


def test_uneven_collectives_may_differ_in_size(tmp_path):
    assert check(tmp_path, [("AllGatherV", WORLD)], [("AllGatherV", WORLD, "<Tensor[Float32], (5)>")]).status == 0


def test_a_send_and_its_receive_must_have_one_type(tmp_path):
    send = ("Send", f"{WORLD}, dest_rank: I64(1), sr_tag: I64(0)")
    receive = ("Receive", f"{WORLD}, src_rank: I64(0), sr_tag: I64(0)", "<Tensor[Float16], (2, 3)>")
    assert "differ in their dtype" in check(tmp_path, [send], [receive]).out


def test_a_peer_is_an_index_into_its_group(tmp_path):
    send = ("Send", 'group: "pair", dest_rank: I64(1), sr_tag: I64(0)')
    receive = ("Receive", 'group: "pair", src_rank: I64(0), sr_tag: I64(0)')
    result = check(tmp_path, [SUM], [SUM, send], [SUM, receive])
    assert result.status == 0
    assert "do not give the members of hccl_world_group, pair" in result.err


def test_a_group_that_one_rank_uses(tmp_path):
    assert "only rank 0 uses the group pair" in check(tmp_path, [SUM, ("AllReduce", 'group: "pair"')], [SUM]).err


def test_a_size_or_a_gap_shows_that_a_member_is_missing(tmp_path):
    gather = ("AllGather", 'group: "four", rank_size: I64(4)')
    assert check(tmp_path / "size", [gather], [gather]).status == 2
    assert check(tmp_path / "gap", [SUM], [], [SUM]).status == 2


def test_a_call_with_no_group_is_not_passed_over(tmp_path):
    assert "partners of AllReduce" in check(tmp_path, *[[SUM, ("AllReduce", 'op: "sum"')]] * 2).err


def pair(name, stream):
    return "AllReduce", f'group: "{name}", stream_id: U32({stream})'


def test_a_cycle_names_only_the_ranks_in_it(tmp_path):
    ab, bc, ca, late = pair("ab", 2), pair("bc", 3), pair("ca", 4), pair("late", 5)
    out = check(tmp_path, [late], [ab, ca, late], [bc, ab], [ca, bc]).out
    assert re.findall(r"rank (\d) .* in (\w+)", out) == [("1", "ab"), ("2", "bc"), ("3", "ca")]


def test_calls_that_do_not_wait_for_each_other(tmp_path):
    a, b = pair("a", 2), pair("b", 3)
    beside = check(tmp_path / "two streams", [a, b], [b, a], is_chain=False)
    assert (beside.status, "different orders" in beside.err) == (0, True)
    b = pair("b", 2)
    assert check(tmp_path / "one stream", [a, b], [b, a], is_chain=False).status == 1


def test_a_call_waits_for_what_the_computation_has_read(tmp_path):
    a, b, between = pair("a", 2), pair("b", 3), ("Neg", "a: I64(1)")
    assert check(tmp_path, [a, between, b], [b, between, a]).status == 1


def test_a_step_of_several_graphs_warns_of_branches(tmp_path):
    graphs = {f"graph_build_{n}_000{n + 1}.ir": graph([SUM]).replace("graph0", f"graph{n}") for n in (0, 1)}
    files = {f"rank_{rank}/{name}": text for rank in (0, 1) for name, text in graphs.items()}
    result = run(CHECK, write(tmp_path, files))
    assert (result.status, "different branches" in result.err) == (0, True)
