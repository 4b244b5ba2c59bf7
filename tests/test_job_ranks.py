"""One machine dumps only its own ranks. In `par_pipeline`, ranks 0 and 1 are the first stage of four ranks."""

import shutil

import pytest

import irquery
from irquery.testing import assert_count

from support import T, chain, count, error_of, failure, ir, run, write

JOB = "ascend/par_pipeline/dump"
VALIDATE = "09_validate_0001.ir"


def machine(tmp_path, *ranks):
    for rank in ranks:
        shutil.copytree(f"{JOB}/rank_{rank}", tmp_path / f"rank_{rank}")
    return tmp_path


@pytest.mark.parametrize("ranks", [(0, 1), (2, 3), (0,)])
def test_a_peak_says_which_ranks_it_covers(tmp_path, ranks):
    folder = machine(tmp_path, *ranks)
    result = run("cost --peak --strict", folder)
    assert result.status == 2 and "another rank may have a higher peak" in result.err
    assert f"{','.join(map(str, ranks))}, of a job with at least 4 ranks" in result.out
    assert {record["job_size"] for record in run("cost --peak --json", folder).records} == {4}
    chosen = run(f"cost --peak --strict --rank {ranks[0]}", folder)
    assert chosen.status == 0 and f"covers only rank {ranks[0]}," in chosen.out


def test_the_peak_of_a_whole_job_has_no_gap():
    result = run(f"cost --peak --strict {JOB}")
    assert result.status == 0 and "covers only" not in result.out


@pytest.mark.parametrize("ranks", [(0, 1), (2, 3)])
def test_each_rank_means_each_of_the_job(tmp_path, ranks):
    folder = machine(tmp_path, *ranks)
    check = "count --op MatMul --stage graph_build --min 1 --rank each"
    assert "at least 4 ranks" in error_of(check, folder)
    assert "at least 4 ranks" in error_of(check, *folder.iterdir())  # As a shell expands `rank_*`.
    assert "at least 4 ranks" in failure(assert_count, folder, at_least=1, op="MatMul", rank="each")
    assert run(f"{check} --rank {ranks[0]} --rank {ranks[1]}", folder).status == 0
    assert run(check, JOB).status == 0


def test_a_plain_count_of_one_rank_has_no_warning():
    assert run("count -q --strict --op MatMul --min 1 cases/sharded/same_a")[::2] == (0, "")


def call(op, attrs):
    return ir(f"%0(a) = {op}(%para1_x) primitive_attrs: {{{attrs}}}\n: ({T}) -> ({T})", f"Return(%0)\n: ({T})")


@pytest.mark.parametrize("shortcuts", ["", "1"])
@pytest.mark.parametrize(
    ("graph", "is_whole"),
    [
        (call("AllGather", 'group: "hccl_world_group", rank_size: I64(4)'), False),
        (call("AllReduce", 'group: "g", group_rank_ids: (1, 3)'), False),
        (call("Send", 'group: "hccl_world_group", dest_rank: I64(3)'), False),
        (call("AllGather", 'group: "hccl_world_group", rank_size: I64(2)'), True),
        (call("Custom", "group: I64(1), rank_size: I64(4)"), True),
    ],
    ids=["size", "members", "peer", "whole", "no collective"],
)
def test_what_shows_the_size_of_a_job(tmp_path, monkeypatch, graph, is_whole, shortcuts):
    monkeypatch.setenv("IRQUERY_NO_SHORTCUTS", shortcuts)
    write(tmp_path, {f"rank_0/{VALIDATE}": graph, f"rank_1/{VALIDATE}": chain("Add")})
    assert run("count --nodes --rank each", tmp_path).status == (0 if is_whole else 2)


def test_ranks_that_agree_among_themselves_do_not_speak_for_the_job(tmp_path):
    graph = call("AllReduce", 'group: "pair", group_rank_ids: (2, 3)')
    write(tmp_path, {f"rank_{rank}/graph_build_0_0002.ir": graph for rank in (2, 3)})
    assert "at least 4 ranks" in error_of("check --collectives", tmp_path)
    assert run("check --collectives --rank 2 --rank 3", tmp_path).status == 0


@pytest.mark.parametrize("spelling", ["rank{}", "rank-{}", "Rank_0{}"])
def test_renamed_rank_folders_keep_their_ranks(tmp_path, spelling):
    for rank in (0, 1):
        write(tmp_path / spelling.format(rank), {VALIDATE: chain(*["Add"] * (rank + 1))})
    assert irquery.load(tmp_path).count_by("rank", op="Add") == {0: 1, 1: 2}
    assert count("--op Add --rank 1", tmp_path) == 2


def test_two_folders_are_not_added_up_as_one_rank(tmp_path):
    write(tmp_path, {f"{host}/{VALIDATE}": chain("Add") for host in ("left", "right")})
    assert "are all rank 0" in error_of("count --op Add --rank each --expect 2", tmp_path)
