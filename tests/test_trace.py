"""`trace`."""

from support import chain, run, write


def test_each_lane_is_apart():
    records = run("trace --op Cast --json 2.10.0/amp").records
    assert [(each["lane"], each["stage"], each["count"], each["change"]) for each in records] == [
        ("front end", "bootstrap", 0, None),
        ("front end", "type_inference", 11, 11),
        ("front end", "opt_a", 13, 2),
        ("front end", "validate", 13, 0),
        ("front end", "task_emit", 13, 0),
        ("back end graph 0", "insert_format_transform_op_cpu", 13, None),
        ("back end graph 0", "insert_cast_cpu", 32, 19),
    ]


def test_unchanged_runs_are_folded():
    assert "same through task_emit (2 more)" in run("trace --op Cast 2.10.0/amp").out
    assert "validate" in run("trace --op Cast --unfold 2.10.0/amp").out


def test_a_stage_without_the_data_is_unknown_and_not_zero():
    assert run("trace --at lenet.py:27 --json 1.6.1/lenet_train").records[0]["count"] is None
    assert run("trace --at lenet.py:27 1.6.1/lenet_train").out.splitlines()[1].split()[:2] == ["?", "opt_a"]


def test_text_and_ranks():
    records = run("trace '= AllReduce(' --json 2.10.0/parallel").records
    assert [(each["rank"], each["count"], each["change"]) for each in records] == [(0, 4, None), (1, 4, None)]


def test_back_end_passes_over_single_subgraphs_are_no_change_that_was_undone(tmp_path):
    whole, part = chain("Add", "Add"), chain("Add").replace("net_1", "branch_2")
    names = [f"verbose_ir_files/hwopt_pm_0_erase_000{n}.ir" for n in range(3)]
    write(tmp_path, dict(zip(names, [whole, part, whole], strict=True)))
    assert [each["change"] for each in run("trace --op Add --json", tmp_path).records] == [None, 0, None]
    assert run("count --op Add --stage erase", tmp_path).out == "2\n"


def test_nothing_at_any_stage_exits_1():
    assert run("trace --op Nothing 2.10.0/amp").status == 1
