"""`check --collectives`. The real jobs are from a dry run; their programs lie beside their dumps."""

import random
import re
import shutil
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import pytest

import irquery
from irquery.engine.results import FileResult
from irquery.queries.collectives.calls import ReadCalls, _digests
from irquery.queries.collectives.check import _Comparison
from irquery.testing import assert_collectives_agree

from support import T, chain, error_of, failure, ir, module_of, run, write

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")
CHECK = "check --collectives"


@pytest.fixture(params=["with lists", "without lists"])
def job(request, tmp_path):
    """Gives the folder of a real job. A job that ran on cards has no lists of its launch order."""

    def folder(name):
        path = f"ascend/{name}" if name.startswith(("comm_", "par_")) else f"collectives/{name}"
        if request.param == "with lists":
            return path
        return shutil.copytree(path, tmp_path / name, ignore=shutil.ignore_patterns("execute_order"))

    return folder


@pytest.mark.parametrize(
    ("name", "kind", "words", "calls"),
    [
        ("skip", "mismatch", "rank 1 would agree", [("AllReduce", 33), ("AllReduce", 39)]),
        ("swap", "mismatch", "its operator", [("AllReduce", 39), ("AllGather", 36)]),
        ("shape", "mismatch", "its shape", [("AllReduce", 33), ("AllReduce", 33)]),
        ("dtype", "mismatch", "its dtype", [("AllReduce", 33), ("AllReduce", 33)]),
        ("norecv", "mismatch", "tag 1 has no Receive", [None, ("Send", 52)]),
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


@pytest.mark.parametrize("name", ["comm_ok", "comm_cross", "par_pipeline", "par_tp", "par_zero"])
def test_healthy_jobs_agree(job, name):
    result = run(f"{CHECK} --strict", job(name))
    assert (result.status, result.out) == (0, "the ranks agree\n")
    assert "warning" not in result.err


def test_calls_that_fit_but_come_from_different_lines(job):
    result = run(CHECK, job("comm_swap_same"))
    assert result.status == 0
    assert re.search(r"warning: .*rank 0 at swap_same.py:23; rank 1 at swap_same.py:20", result.err)


def test_ranks_that_agree_need_no_call_tree(monkeypatch):
    monkeypatch.setattr("irquery.origins.tracer.CallTree", None)
    assert run(CHECK, "ascend/comm_ok").out == "the ranks agree\n"


@pytest.mark.parametrize(
    ("other", "is_suspect"),
    [
        ("Mul(%para1_x, I64(3))\n# In file /m/net.py:1/f(x)/", False),
        ("Mul(%para2_y, I64(2))\n# In file /m/net.py:1/f(x)/", True),
        ("Add(%para1_x, I64(2))\n# In file /m/net.py:1/f(x)/", True),
        ("Mul(%para1_x, I64(2))\n# In file /m/net.py:2/f(x)/", True),
    ],
    ids=["constant", "parameter", "operator", "line"],
)
def test_lines_are_compared_where_the_data_of_two_calls_is_computed_in_different_ways(other, is_suspect):
    def digest(record):
        module = irquery.parse(ir(f"%0(a) = {record}", "%1(b) = AllReduce(%0)", "Return(%1)"))
        return _digests(module.nodes[1:2])[module.nodes[1]]

    assert (digest(other) != digest("Mul(%para1_x, I64(2))\n# In file /m/net.py:1/f(x)/")) == is_suspect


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


@pytest.mark.parametrize(
    "name",
    [
        "ops_p2p_ok",
        "batch_fan_ok",
        "a2av_uneven",
        "neighbor_ok",
        "mint_allreduce_ok",
        "gather_ok",
        "scatter_ok",
        "branch_ok",
    ],
)
def test_healthy_calls_by_hand_agree(job, name):
    result = run(f"{CHECK} --strict", job(name))
    assert (result.status, result.out) == (0, "the ranks agree\n")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("mint_p2p_hang", "a Receive with tag 0 has no Send"),
        ("batch_hang", "a Send has no Receive"),
        ("alltoallv_counts", "rank 0 sends 256 to rank 1, which expects 128"),
        ("neighbor_bad", "rank 0 sends 512 to rank 1, which expects 256"),
        ("a2av_wrong", "rank 0 sends 384 to rank 1, which expects 256"),
        ("gather_short", "rank 1 sends 3 to rank 0, which expects 4"),
        ("scatter_bad", "differs in its counts"),
        ("gather_root", "differs in its root"),
        ("barrier_skip", "rank 1 would agree"),
        ("branch_one", "differs in its branch"),
        ("stale_order", "call 1 of the group differs in its operator"),
        ("foreign_order", "call 2 of the group differs in its operator"),
    ],
)
def test_mismatches_in_calls_by_hand(job, name, words):
    (fault,) = irquery.load(job(name)).check_collectives()
    assert fault.kind == "mismatch"
    assert words in fault.reason


def test_a_send_makes_the_computation_wait_for_its_stream(job):
    (fault,) = irquery.load(job("send_waits")).check_collectives()
    assert fault.kind == "deadlock"
    assert [(call.rank, call.node.op, call.frame.line) for call in fault.calls] == [
        (0, "AllReduce", 122),
        (1, "AllGather", 123),
    ]


def test_a_fault_names_the_layer():
    fault = irquery.load("collectives/micro").check_collectives()[0]
    assert fault.calls[0].layer == "a"
    assert re.search(r"rank 0 +Send .* hccl_world_group +a ", run(CHECK, "collectives/micro").out)


def test_a_branch_on_a_ranks_own_data_proves_nothing():
    assert "prog.py:40 is in an `if` on the rank's own data" in error_of(f"{CHECK} collectives/branch_free")


def test_members_that_only_the_user_knows():
    folder = "collectives/subgroup_skip"
    assert "--group trio=" in error_of(CHECK, folder)
    assert re.search(r"rank 2 +no such call", run(f"{CHECK} --group trio=0,1,2", folder).out)
    assert run(f"{CHECK} --group trio=0,1", folder).status == 0
    assert "made by rank 1, which the group does not have" in run(f"{CHECK} --group trio=0", folder).out
    assert_collectives_agree(folder, groups={"trio": [0, 1]})


@pytest.mark.parametrize(
    ("option", "words"),
    [("trio", "as in pair=0,1"), ("trio=0,x", "as in pair=0,1"), ("tri=0,1", "the groups are"), ("trio=0,0", "once")],
)
def test_members_that_are_given_wrongly(option, words):
    assert words in error_of(f"{CHECK} collectives/subgroup_skip --group {option}")


@pytest.mark.parametrize(("name", "words"), [("cycle", "is in a cycle"), ("peer", "cannot tell")])
def test_damaged_graphs(name, words):
    assert words in error_of(f"{CHECK} collectives/damaged/{name}")


def test_the_peak_does_not_use_the_order_of_another_run():
    assert {peak.order_file for peak in irquery.load("collectives/stale_order").peak_memory("op")} == {None}
    assert all(peak.order_file for peak in irquery.load("collectives/send_waits").peak_memory("op"))


@pytest.mark.parametrize("name", ["Blend", "AllReduceQuickly"])
@pytest.mark.parametrize("ranks", ["*", "1"])
@pytest.mark.parametrize(("source", "op"), [("ascend/comm_ok", "AllReduce"), ("collectives/mint_allreduce_ok", "DistCommAllReduce")])  # fmt: skip
def test_an_unknown_operator_that_names_a_group(tmp_path, name, ranks, source, op):
    for file in shutil.copytree(source, tmp_path / "job").glob(f"dump/rank_{ranks}/graph_build*"):
        file.write_text(file.read_text().replace(f"{op}(", f"{name}("))
    assert f"cannot read the partners of {name}" in error_of(CHECK, tmp_path)


# ---- Faults that are planted in one rank of a healthy job

CALL = re.compile(r"^  %\d+\(\w+\) = (AllReduce|AllGather|ReduceScatter|Send|Receive)(\(.*\n +: .*\n)", re.MULTILINE)


def plant(text, kind, choose):
    calls = list(CALL.finditer(text))
    call = choose([each for each in calls if kind not in ("peer", "tag") or each[1] in ("Send", "Receive")])
    record = call[0]
    if kind == "drop":
        record = re.sub(r"= \w+(\(%\w+[^)]*\)).*", r"= Neg\1", record, count=1)
    elif kind == "size":
        record = re.sub(r"\], \((\d*)", r"], (7\1", record)
    elif kind == "tag":
        record = record.replace("sr_tag: I64(", "sr_tag: I64(9")
    elif kind == "peer":
        record = re.sub(r"((?:dest|src)_rank: I64\()(\d)", lambda found: f"{found[1]}{int(found[2]) ^ 1}", record)
    assert record != call[0]
    return text[: call.start()] + record + text[call.end() :]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", ["drop", "size", "tag", "peer"])
def test_a_planted_fault_is_found(tmp_path, kind, seed):
    choose = random.Random(seed).choice
    name = "par_pipeline" if kind in ("tag", "peer") else choose(["par_pipeline", "par_zero", "par_tp"])
    folder = shutil.copytree(f"ascend/{name}", tmp_path / "job", ignore=shutil.ignore_patterns("execute_order"))
    file = choose(sorted(folder.rglob("graph_build*")))
    file.write_text(plant(file.read_text(), kind, choose))
    assert run(CHECK, folder).status == 1


@pytest.mark.parametrize("seed", range(12))
def test_two_planted_swapped_calls_are_found(seed):
    """They change places in the launch order. Calls that differ only in their data cannot be told apart."""
    choose = random.Random(seed).choice
    files = sorted(Path("ascend", choose(["par_pipeline", "par_zero", "par_tp"])).rglob("graph_build*"))
    read = ReadCalls(defaultdict(tuple))
    graphs = {rank: [read.run(module_of(file.resolve()), FileResult())] for rank, file in enumerate(files)}
    calls = graphs[choose(list(graphs))][0].calls
    first, second = choose(
        [
            (first, second)
            for (first, one), (second, other) in combinations(enumerate(calls), 2)
            if one.exchange.group == other.exchange.group and one.exchange != other.exchange
        ]
    )
    assert not _Comparison(graphs, {}).faults(module_of)
    one, other = calls[first], calls[second]
    calls[first], calls[second] = one._replace(exchange=other.exchange), other._replace(exchange=one.exchange)
    assert _Comparison(graphs, {}).faults(module_of)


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


def test_sizes_that_are_known_only_at_run_time_are_assumed_to_fit(tmp_path):
    result = check(tmp_path, [("AllGatherV", WORLD)], [("AllGatherV", WORLD, "<Tensor[Float32], (5)>")])
    assert (result.status, result.out.partition(" that")[0]) == (0, "the ranks agree; assumes: the sizes of AllGatherV")
    assert "AllGatherV" in irquery.load(tmp_path).check_collectives().assumes[0]
    assert "assumes: the sizes" in run(f"{CHECK} --json", tmp_path).err


@pytest.mark.parametrize(("shape", "status"), [("(-1, 3)", 0), ("(-2)", 0), ("(-1, 4)", 1), ("(-1)", 1)])
def test_a_dynamic_size_may_fit(tmp_path, shape, status):
    result = check(tmp_path, [SUM], [(*SUM, f"<Tensor[Float32], {shape}>")])
    assert (result.status, "assumes" in result.out) == (status, status == 0)


def test_a_send_and_its_receive_must_have_one_type(tmp_path):
    send = ("Send", f"{WORLD}, dest_rank: I64(1), sr_tag: I64(0)")
    receive = ("Receive", f"{WORLD}, src_rank: I64(0), sr_tag: I64(0)", "<Tensor[Float16], (2, 3)>")
    assert "differ in their dtype" in check(tmp_path, [send], [receive]).out


def test_a_peer_is_an_index_into_its_group(tmp_path):
    send = ("Send", 'group: "pair", dest_rank: I64(1), sr_tag: I64(0)')
    receive = ("Receive", 'group: "pair", src_rank: I64(0), sr_tag: I64(0)')
    assert check(tmp_path, [SUM], [SUM, send], [SUM, receive]).status == 2
    assert run(f"{CHECK} --group pair=1,2", tmp_path).status == 0
    assert "has no Receive" in run(f"{CHECK} --group pair=2,1", tmp_path).out


def test_a_peer_that_the_group_does_not_have(tmp_path):
    send = ("Send", 'group: "pair", dest_rank: I64(2), sr_tag: I64(0), group_rank_ids: (0, 1), rank_size: I64(2)')
    assert "names member 2 of a group of 2 ranks" in check(tmp_path, [SUM, send], [SUM]).out


def test_a_group_that_one_rank_uses(tmp_path):
    assert "pair, which is called by rank 0" in check(tmp_path, [SUM, ("AllReduce", 'group: "pair"')], [SUM]).err


@pytest.mark.parametrize(
    ("attrs", "status"),
    [
        ('group: "g", rank_size: I64(2)', 0),
        ('group: "g", rank_size: I64(3)', 2),
        ('group: "g", group_rank_ids: (0, 1)', 0),
        ('group: "g", group_rank_ids: (0, 2)', 2),
        ('group: "g", group_rank_ids: (0, 1, 2), rank_size: I64(2)', 0),
        ('group: "g", group_rank_ids: (0, 1, 2), rank_size: I64(3)', 1),
        ('group: "tp-0-1"', 0),
        ('group: "tp-0-1-2"', 2),
        ('group: "389f7fbc8e058d61efa91d591e1dc5c5ad418fec3fb2d4aa", group_rank_ids: (0, 1, 2)', 0),
    ],
)
def test_what_proves_the_members_of_a_group_that_two_of_three_ranks_call(tmp_path, attrs, status):
    call = ("AllGather", attrs)
    assert check(tmp_path, [SUM, call], [SUM, call], [SUM]).status == status


def test_members_that_are_printed_for_a_written_call_accuse_nobody(tmp_path):
    text = graph([SUM, ("AllReduce", 'group: "g", group_rank_ids: (0, 1, 2)')])
    text = text.replace("  %2(v)", "      # In file /p/net.py:5, 4~9/x = f(x)/\n  %2(v)")
    texts = [text, text, graph([SUM])]
    write(tmp_path, {f"rank_{rank}/graph_build_0_0001.ir": each for rank, each in enumerate(texts)})
    assert "--group g=" in error_of(CHECK, tmp_path)


def gradient(weight):
    return "AllReduce", f'{WORLD}, mirror_user_id: "{weight}"'


def test_swapped_gradients_of_one_shape_get_a_warning(tmp_path):
    q, k = gradient("wq"), gradient("wk")
    assert "different weights: rank 0 for wq; rank 1 for wk" in check(tmp_path, [q, k], [k, q]).err


def test_the_stages_of_a_pipeline_meet_from_different_places(tmp_path):
    send = ("Send", f"{WORLD}, dest_rank: I64(1), sr_tag: I64(0), micro: I64(0)")
    receive = ("Receive", f"{WORLD}, src_rank: I64(0), sr_tag: I64(0), micro: I64(0)")
    result = check(tmp_path, [send, *[gradient("embedding")] * 2], [receive, *[gradient("head")] * 2])
    assert (result.status, "warning" in result.err) == (0, False)


def test_a_size_or_a_gap_shows_that_a_member_is_missing(tmp_path):
    gather = ("AllGather", 'group: "four", rank_size: I64(4)')
    assert check(tmp_path / "size", [gather], [gather]).status == 2
    assert check(tmp_path / "gap", [SUM], [], [SUM]).status == 2


def test_a_call_with_no_group_is_not_passed_over(tmp_path):
    assert "partners of AllReduce" in check(tmp_path, *[[SUM, ("AllReduce", 'op: "sum"')]] * 2).err


def pair(name, stream):
    return "AllReduce", f'group: "{name}", rank_size: I64(2), stream_id: U32({stream})'


def test_a_cycle_names_only_the_ranks_in_it(tmp_path):
    ab, bc, ca, late = pair("ab", 2), pair("bc", 3), pair("ca", 4), pair("late", 5)
    out = check(tmp_path, [late], [ab, ca, late], [bc, ab], [ca, bc]).out
    assert re.findall(r"rank (\d) .* in (\w+)", out) == [("1", "ab"), ("2", "bc"), ("3", "ca")]


def test_calls_that_do_not_wait_for_each_other(tmp_path):
    a, b = pair("a", 2), pair("b", 3)
    beside = check(tmp_path / "two streams", [a, b], [b, a], is_chain=False)
    assert (beside.status, "warning" in beside.err) == (0, False)
    b = pair("b", 2)
    assert check(tmp_path / "one stream", [a, b], [b, a], is_chain=False).status == 1


def test_a_call_waits_for_what_the_computation_has_read(tmp_path):
    a, b, between = pair("a", 2), pair("b", 3), ("Neg", "a: I64(1)")
    assert check(tmp_path, [a, between, b], [b, between, a]).status == 1


def test_a_step_of_several_graphs_says_what_it_assumes(tmp_path):
    graphs = {f"graph_build_{n}_000{n + 1}.ir": graph([SUM]).replace("graph0", f"graph{n}") for n in (0, 1)}
    files = {f"rank_{rank}/{name}": text for rank in (0, 1) for name, text in graphs.items()}
    result = run(CHECK, write(tmp_path, files))
    assert (result.status, "assumes: the ranks run their graphs equally often" in result.out) == (0, True)


def test_a_graph_starts_when_the_one_before_has_ended(tmp_path):
    a, b = pair("a", 2), pair("b", 3)
    files = {
        f"rank_{rank}/graph_build_{n}_000{n + 1}.ir": graph([call]).replace("graph0", f"graph{n}")
        for rank, calls in enumerate([(a, b), (b, a)])
        for n, call in enumerate(calls)
    }
    assert "deadlock" in run(CHECK, write(tmp_path, files)).out


def test_an_extra_call_is_named_also_if_the_next_one_fits_in_its_place(tmp_path):
    again = ("AllReduce", f"{SUM[1]}, duplicated: Bool(1)")
    out = check(tmp_path, [SUM, SUM], [SUM, again, SUM]).out
    assert "call 2 of the group is missing" in out
    assert re.search(r"rank 1 +recomputed AllReduce", out)


@pytest.mark.parametrize(("first", "status"), [([pair("alone", 2)], 0), ([SUM], 2)])
def test_ranks_with_different_numbers_of_compiles(tmp_path, first, status):
    """A pipeline's stage can have a compile that others lack. But one that is compiled again is no fault."""
    files = {"rank_1/graph_build_0_0002.ir": graph([SUM]), "rank_1/00_bootstrap_0001.ir": chain("Neg")}
    for number, calls in enumerate([first, [SUM]]):
        text = graph(calls).replace("rank_size: I64(2)", "rank_size: I64(1)").replace("graph0", f"graph{number}")
        files[f"rank_0/00_bootstrap_000{2 * number + 1}.ir"] = chain("Neg")
        files[f"rank_0/graph_build_{number}_000{2 * number + 2}.ir"] = text
    result = run(CHECK, write(tmp_path, files))
    assert (result.status, "different numbers of compiles" in result.err) == (status, status == 2)
