"""What a Python program can rely on: types, node identity, flags, warnings and a normal exit."""

import gc
import os
import pstats
import subprocess
import sys
import typing
import warnings
import weakref

import pytest

import irquery
from irquery.files import io
from irquery.testing import assert_count, assert_order

from support import LENET, ROOT, VALIDATE, T, chain, count, ir, write

ACCEPTED = """
dump.count(op="Add", shape=(32, None, ...), attr={"axis": 1}, backward=False)
dump.find(op=["Add", "Mul"], shape=["2,3", (4,)], attr=["axis", {"group": 1}], dtype=None)
chosen: irquery.Selectors = {"op": "Add"}; dump.find(**chosen)
testing.assert_count(dump, 1, text="x", regex="basic")
testing.assert_order(dump, {"op": "Add"}, "Mul")
first = node.inputs[0]; print(first.op if isinstance(first, irquery.Node) else None)
irquery.first_nan("d", iteration=1, op="Add")
"""
REJECTED = """
dump.count(opp="Add")
dump.count(op=3)
dump.count(backward="no")
dump.count_by("op", opp="Add")
dump.trace(opp="Add")
dump.find(opp="Add")
dump.iter_find(opp="Add")
dump.find_params(opp="Add")
dump.export("f", opp="Add")
dump.iter_export(opp="Add")
dump.hints(opp="Add")
irquery.tensors("d", opp="Add")
irquery.first_nan("d", opp="Add")
testing.assert_count(dump, 1, opp="Add")
testing.assert_absent(dump, opp="Add")
testing.assert_change(dump, "s", before=1, after=2, opp="Add")
testing.assert_every(dump, has="Add", opp="Add")
testing.assert_every(dump, has={"opp": "Add"})
testing.assert_order(dump, {"opp": "Add"}, "Mul")
node.inputs[0].op
node.attrs["axis"] + 1
"""


def test_mypy_rejects_wrong_selectors_and_unchecked_inputs(tmp_path):
    start = "import irquery\nfrom irquery import testing\ndump = irquery.load('d')\nnode = dump.find(nodes=True)[0]"
    program = start + ACCEPTED + REJECTED
    write(tmp_path, {"program.py": program})
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    environment = os.environ | {"MYPYPATH": str(ROOT / "src")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    numbers = {int(line.split(":")[1]) for line in done.stdout.splitlines() if ": error:" in line}
    rejected = [line for number, line in enumerate(program.splitlines(), 1) if number in numbers]
    assert rejected == REJECTED.strip().splitlines(), done.stdout + done.stderr


def test_the_typed_selectors_are_the_ones_that_work():
    with pytest.raises(TypeError, match="they are") as error:
        irquery.load(LENET).count(opp="Add")
    assert set(str(error.value).partition("they are ")[2].split(", ")) == irquery.Selectors.__optional_keys__


def test_the_unions_list_their_members():
    assert {irquery.Node, irquery.Parameter, irquery.Graph, irquery.Tensor} <= set(typing.get_args(irquery.Input))
    assert {int, str, irquery.Tensor, irquery.Raw} <= set(typing.get_args(irquery.Value))


def test_the_types_inside_results_are_exported():
    call = irquery.explain("2.10.0/shape_error").calls[-1]
    assert type(call) is irquery.FailedCall
    assert type(call.arguments[0]) is irquery.Argument
    assert type(call.node.graph.module.failure) is irquery.Failure
    assert type(irquery.first_nan("2.10.0/data_dump", on_note=lambda note: None).stats) is irquery.Stats


@pytest.fixture(params=["read", "mapped"])
def small_and_large_files(request, monkeypatch):
    if request.param == "mapped":
        monkeypatch.setattr(io, "_MAP_FROM", 1)


def test_queries_of_one_dump_return_the_same_nodes(small_and_large_files):
    dump = irquery.load(LENET)
    convs = dump.find(op="Conv2D")
    assert len(set(convs) & set(dump.find(forward=True))) == 2
    assert dump.stage("validate").find(op="Conv2D") == convs
    assert list(dump.iter_find(op="Conv2D")) == convs
    assert convs[0] in dump.locate(convs[0].id)
    assert dump.modules() == [convs[0].graph.module]
    assert convs[0].inputs[0] in dump.find_params(op="Conv2D")
    assert irquery.diff(dump, dump) == []


def test_other_queries_leave_returned_nodes_usable(tmp_path):
    dump = irquery.load(LENET)
    convs = dump.find(op="Conv2D")
    dump.count(op="Conv2D")
    dump.trace(op="Conv2D")
    dump.check()
    dump.view(tmp_path / "page.html")
    assert [conv.attrs["out_channel"] for conv in convs] == [6, 16]
    assert dump.find(op="Conv2D") == convs


def test_a_dump_does_not_keep_files_in_memory():
    dump = irquery.load(LENET)
    module = weakref.ref(dump.find(op="Conv2D")[0].graph.module)
    gc.collect()
    assert module() is None


def test_iter_find_frees_earlier_files(tmp_path, monkeypatch):
    monkeypatch.setattr("irquery.files.modules._BYTES_BETWEEN_COLLECTIONS", 0)
    write(tmp_path, {f"{name}.ir": chain("Abs") for name in "abc"})
    modules = []
    for module in map(lambda node: weakref.ref(node.graph.module), irquery.load(tmp_path / "*.ir").iter_find(op="Abs")):  # noqa: C417
        modules.append(module)
        assert [each() for each in modules[:-1]] == [None] * (len(modules) - 1)
    assert len(modules) == 3


def test_zero_and_one_mean_false_and_true():
    dump = irquery.load(LENET)
    assert dump.count(op="Conv2D", backward=0) == dump.count(op="Conv2D", forward=1) == 2
    assert dump.count(op="Conv2D", forward=0) == dump.count(op="Conv2D", backward=1) == 0


@pytest.mark.parametrize("selectors", [{"backward": "no"}, {"forward": ""}, {"nodes": []}, {"op": 0}, {"at": [46]}])
def test_a_selector_of_the_wrong_type_is_an_error(selectors):
    with pytest.raises(TypeError, match=f"{next(iter(selectors))} takes"):
        irquery.load(LENET).count(**selectors)


@pytest.mark.parametrize(
    "call",
    [
        lambda path: irquery.load(path).count(op="Abs"),
        lambda path: next(irquery.load(path).iter_find(op="Abs")),
        lambda path: irquery.diff(path, path),
        lambda path: assert_count(path, 1, op="Abs"),
    ],
)
def test_warnings_point_at_the_callers_line(tmp_path, call):
    write(tmp_path, {"00_parse_0000.ir": chain("Abs")})  # There is no validate stage.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(tmp_path)
    assert {(each.filename, each.lineno) for each in caught} == {(__file__, call.__code__.co_firstlineno)}


def test_a_profiler_can_write_its_output(tmp_path):
    command = [sys.executable, "-m", "cProfile", "-o", tmp_path / "profile", "-m", "irquery"]
    done = subprocess.run([*command, "count", "--op", "Conv2D", VALIDATE], capture_output=True, text=True)
    assert done.stdout == "2\n"
    assert pstats.Stats(str(tmp_path / "profile")).total_calls > 0


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("query", ["text", "nodes", "find", "view"])
def test_progress_rises_to_the_total(tmp_path, jobs, query):
    files = {"00_parse_0000.ir": chain("Abs"), "01_validate_0001.ir": chain("Abs", "Neg")}
    total = sum(map(len, files.values()))
    calls = []
    dump = irquery.load(write(tmp_path / "d", files), stage="all", jobs=jobs, on_progress=lambda *x: calls.append(x))
    queries = {
        "text": lambda: dump.count("Abs"),
        "nodes": lambda: dump.count(op="Abs"),
        "find": lambda: dump.find(op="Abs"),
        "view": lambda: dump.view(tmp_path / "page.html"),
    }
    queries[query]()
    assert calls == sorted(calls)
    assert calls[-1] == (total, total)


def test_a_line_range_includes_both_ends(tmp_path):
    records = [
        f"%{n}(v{n}) = Abs(%para1_x)\n: ({T}) -> ({T})\n# In file /net.py:{10 + n}, 4~9/    f(x)/" for n in range(5)
    ]
    write(tmp_path, {"a.ir": ir(*records, f"Return(%4)\n: ({T})")})
    found = irquery.load(tmp_path / "a.ir").find(at="net.py:11-13")
    assert [node.user_frame.line for node in found] == [11, 12, 13]
    assert count("--at net.py:11-13", tmp_path / "a.ir") == 3


def test_a_node_does_not_come_before_itself(tmp_path):
    file = write(tmp_path, {"a.ir": chain("Abs", "Neg")}) / "a.ir"
    assert_order(file, {"op": "Abs"}, {"op": "Neg"})
    with pytest.raises(AssertionError, match="one Abs would have to come before itself"):
        assert_order(file, {"op": "Abs"}, {"op": ["Abs", "Neg"]})


def test_the_same_step_number_again_starts_a_new_compile(tmp_path):
    names = ["00_parse_0000.ir", "00_parse_0001.ir", "01_validate_0002.ir", "01_validate_0003.ir"]
    write(tmp_path, dict.fromkeys(names, chain("Abs")))
    assert [stage.compile for stage in irquery.load(tmp_path).stages()] == [0, 1, 1, 2]


@pytest.mark.parametrize("mark", ['forward_node_name: "Abs_1"', 'forward_unique_id: "12"'])
def test_a_forward_mark_alone_makes_a_node_backward(tmp_path, mark):
    under = f"\n: ({T}) -> ({T})\n# Scope: (Default)"
    records = [f"%0(a) = Abs(%para1_x){under}", f"%1(b) = Neg(%0) cnode_primal_attrs: {{{mark}}}{under}"]
    dump = irquery.load(write(tmp_path, {"a.ir": ir(*records, f"Return(%1)\n: ({T})")}) / "a.ir")
    assert [node.op for node in dump.find(backward=True)] == ["Neg"]
    assert [node.op for node in dump.find(forward=True)] == ["Abs", "Return"]
