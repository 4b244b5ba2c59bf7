"""Counting nodes with selectors."""

import re

import pytest

import irquery

from support import FIXTURES, LENET, RELEASES, VALIDATE, T, count, error_of, ir, run, write


@pytest.mark.parametrize("release", RELEASES)
def test_an_operator_matches_whole_on_every_release(release):
    assert count(f"--op Conv2D {release}/lenet_train") == 2


@pytest.mark.parametrize(
    ("release", "expected"), [("1.3.0", 1), ("1.6.1", 2), ("1.10.0", 1), ("2.0.0", 1), ("2.7.1", 2), ("2.10.0", 2)]
)
def test_one_location_serves_every_release(release, expected):
    assert count(f"--at test_debug_info.py:46 {release}/seed_ms_function") == expected


def test_a_file_without_locations_is_an_error_that_points_to_its_twin():
    message = error_of("count --at test_debug_info.py:46 1.0.0/seed_ms_function")
    assert "has no locations" in message
    assert "9_validate.dat" in message
    assert count("--at test_debug_info.py:46 1.0.0/seed_ms_function/ir_dump_path/9_validate.dat") > 0


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        (f"--op MatMul {LENET}", 9),
        (f"--op MatMul --forward {LENET}", 3),
        (f"--op MatMul --backward {LENET}", 6),
        (f"--op PrimFunc_MatMul {LENET}", 9),
        (f"--op MatMul --op Conv2D {LENET}", 11),
        (f"--op 'Conv2D*' {LENET}", 5),
        (f"--op Return {LENET}", 1),
        (f"--op Conv2D --shape 32,16,_,_ {LENET}", 1),
        (f"--op Conv2D --shape '(32, ...)' {LENET}", 2),
        (f"--op Conv2D --attr out_channel=16 {LENET}", 1),
        (f"--op Conv2D --attr 'out_channel=I64(16)' {LENET}", 1),
        ("--op Conv2D --attr out_channel=16 1.6.1/lenet_train", 1),
        (f"--op Conv2D --attr checkpoint=true {LENET}", 2),
        (f"--op Conv2D --attr no_such_key {LENET}", 0),
        (f"--op Conv2D --graph '*train_step*' {LENET}", 2),
        (f"--op Conv2D --graph train_step {LENET}", 2),
        ("--op Cast 2.10.0/amp", 13),
        ("--op Cast --dtype float16 2.10.0/amp", 7),
        ("--op Cast --dtype F16 2.10.0/amp", 7),
        ("--op Cast --dtype kNumberTypeFloat16 2.10.0/amp", 7),
        ("--scope fc3-Dense 2.0.0/lenet_train", 18),
        ("--scope '*-LeNet5/fc3-*' --op BiasAdd 2.0.0/lenet_train", 3),
        ("--scope fc3 2.0.0/lenet_train", 0),
        ("--at 'test_debug_info.py(46)' 2.10.0/seed_ms_function", 2),
        (r"--at 'project\test_debug_info.py:40-50' 2.10.0/seed_ms_function", 2),
        ("--at debug_info.py:46 2.10.0/seed_ms_function", 0),
        ("--at test_debug_info.py:45 2.10.0/seed_ms_function", 0),
        ("--at fake.py:99 2.10.0/awkward_source", 0),
        ("--at 'my models (v2)/awkward_source.py:28' 2.10.0/awkward_source", 1),
    ],
)
def test_selectors(selectors, expected):
    assert count(selectors) == expected


def test_all_nodes_are_the_files_own_total():
    stated = re.search(r"Total number of cnodes: (\d+)", (FIXTURES / VALIDATE).read_text())[1]
    assert count(f"--nodes {LENET}") == int(stated)


def test_python_takes_the_same_selectors():
    dump = irquery.load(LENET)
    assert dump.count(op=["MatMul", "Conv2D"], forward=True) == 5
    assert dump.count(op="Conv2D", attr={"out_channel": 16}, shape=(32, None, 10, 10)) == 1
    with pytest.raises(TypeError, match="'operator' is not a selector"):
        dump.count(operator="Add")
    with pytest.raises(irquery.IrqueryError, match="either a text or selectors"):
        dump.count()


def test_by_rank():
    records = run("count --op AllReduce --by rank --json 2.10.0/parallel").records
    assert records == [{"key": 0, "count": 4}, {"key": 1, "count": 4}]


def test_by_key_is_sorted_and_has_a_total():
    assert run("count --op Cast --by dtype 2.10.0/amp").out.split() == ["7", "Float16", "6", "Float32", "13", "total"]


def test_by_line_is_the_users_innermost_frame():
    counts = irquery.load("2.10.0/seed_ms_function").count_by("line")
    assert counts == {"/home/user/project/test_debug_info.py:46": 2}


@pytest.mark.parametrize("key", ["op", "line", "scope", "dtype", "graph", "stage", "file", "rank"])
def test_each_key_adds_up(key):
    assert sum(record["count"] for record in run(f"count --op MatMul --by {key} --json {LENET}").records) == 9


@pytest.mark.parametrize(
    ("bounds", "status"),
    [("--expect 2", 0), ("--expect 3", 1), ("--min 2", 0), ("--min 3", 1), ("--max 2", 0), ("--max 1", 1)],
)
def test_bounds_set_the_status(bounds, status):
    assert run(f"count --op Conv2D {bounds} {LENET}")[:2] == (status, "2\n")


def test_json():
    assert run(f"count --op Conv2D --json {LENET}").records == [{"count": 2}]


@pytest.mark.parametrize(
    ("selector", "level", "kind"),
    [
        ("--at x.py:1", 1, "locations"),
        ("--scope Default", 1, "scopes"),
        ("--dtype float32", 0, "types"),
        ("--attr checkpoint", 0, "attributes"),
        ("--match 'Add {a: 1}'", 0, "attributes"),
        ("--backward", 0, "scopes or gradient marks"),
    ],
)
def test_missing_data_is_not_zero(selector, level, kind):
    assert f"has no {kind}" in error_of(f"count {selector} 2.10.0/format_switches/ir_format_{level}")


def test_missing_data_names_the_stages_that_have_it():
    message = error_of("count --at lenet.py:27 --stage opt_a 1.6.1/lenet_train")
    assert "validate" in message
    assert "execute" in message


def test_among_several_stages_those_that_lack_the_data_are_named():
    result = run("count --at lenet.py:27 --stage all 1.6.1/lenet_train")
    assert result.status == 0
    assert "skipped 1 file with no locations: opt_a" in result.err


def test_innermost_frames_cannot_prove_that_a_line_is_absent():
    assert "cannot prove" in error_of("count --at lenet.py:25 --expect 0 1.6.1/lenet_train")


def test_an_unreadable_attribute_cannot_shorten_a_count_in_silence():
    assert "cannot read the attributes" in error_of("count --attr note 1.10.0/awkward_source/strings")


def test_an_unknown_operator_is_ordinary(tmp_path):
    write(
        tmp_path, {"a.ir": ir("%0(a) = PrimFunc_Frobnicate9(%para1_x) primitive_attrs: {wild: I64(3)}", "Return(%0)")}
    )
    assert count("--op Frobnicate9 --attr wild=3", tmp_path / "a.ir") == 1


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        (f"count --op Conv2d {LENET}", "did you mean Conv2D"),
        (f"count --match 'Relu(_)' {LENET}", "did you mean ReLU"),
        ("count 'test_debug_info.py(46)/' 2.10.0/seed_ms_function", "--at test_debug_info.py:46"),
        ("count --at awkward_source.py:41 2.10.0/awkward_source", "starts on line 40"),
        (f"count --at other.py:3 {LENET}", "lenet_train.py"),
    ],
)
def test_zero_explains_itself(command, hint):
    result = run(command)
    assert result[:2] == (0, "0\n")
    assert hint in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--dtype float17", "no dtype 'float17'"),
        ("--shape a,b", "bad shape"),
        ("--at net.py:x", "bad location"),
        ("--op ''", "is empty"),
        ("--forward --backward", "both forward and backward"),
        ("--op Add -i", "apply to a TEXT"),
        ("", "give a TEXT or a selector"),
    ],
)
def test_bad_questions(options, message):
    assert message in error_of(f"count {options} {LENET}")


@pytest.mark.parametrize(
    ("printed", "asked", "expected"),
    [
        ('"1.10"', "1.10", 1),
        ('"1.10"', "1.1", 0),
        ('"007"', "007", 1),
        ('"True"', "True", 1),
        ("1.10", '"1.10"', 1),
        ("I64(7)", "007", 1),
    ],
)
def test_a_string_attribute_that_looks_like_something_else(printed, asked, expected, tmp_path):
    write(tmp_path, {"a.ir": ir(f"%0(a) = Op(%para1_x) primitive_attrs: {{key: {printed}}}", "Return(%0)")})
    assert count("--attr", f"key={asked}", tmp_path / "a.ir") == expected


def test_a_scope_that_reaches_into_full_names_needs_them():
    assert "has no full names" in error_of("count --scope 'fc3-Dense/MatMul-op*' 2.0.0/lenet_train")
    assert "cannot prove" in error_of("count --scope 'fc3-Dense/MatMul*' --expect 0 2.0.0/lenet_train")
    assert run("count -q --scope 'fc*-Dense' 2.0.0/lenet_train").err == ""


def test_a_result_of_unknown_rank_is_not_ruled_out_in_silence(tmp_path):
    write(tmp_path, {"a.ir": ir(f"%0(a) = Op(%para1_x)\n: ({T}) -> (<Tensor[Float32], (-2)>)", "Return(%0)")})
    assert count("--shape ...", tmp_path / "a.ir") == 1
    assert "of unknown rank" in error_of("count --shape 2,3 --expect 0", tmp_path / "a.ir")
