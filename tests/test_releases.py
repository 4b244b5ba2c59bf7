"""A program written against a release keeps working, and the graphs that it saved still open."""

import json
import runpy

import pytest

import irquery
from irquery.testing import assert_matches_saved

from support import FIXTURES, ROOT

BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.fixture(params=sorted(FIXTURES.glob("releases/*.json")), ids=lambda file: file.stem)
def released(request):
    return json.loads(request.param.read_text())


@pytest.fixture(scope="module")
def today(packed):
    describe = runpy.run_path(str(ROOT / "tools/describe_interface.py"))["describe_interface"]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(packed)
        return json.loads(json.dumps(describe()))


CHANGED_DEFAULTS = {"irquery.Dump.export": "format"}
"""Each has its step in docs/upgrading.md."""


def assert_accepts_old_calls(name, old, new):
    old, new = (
        [[*each[:2], "any"] if each[0] == CHANGED_DEFAULTS.get(name) else list(each) for each in side]
        for side in (old, new)
    )
    old_positions, new_positions = ([each for each in side if each[1] in BY_POSITION] for side in (old, new))
    assert new_positions[: len(old_positions)] == old_positions, name
    assert [each for each in old if not each[1].startswith("VAR_") and each not in new] == [], name
    assert {kind for _, kind, _ in old} <= {kind for _, kind, _ in new}, name
    added = [each for each in new if each not in old and not each[1].startswith("VAR_")]
    assert [each for each in added if each[2] is None] == [], f"{name} has a new argument with no default"


def test_functions_accept_the_same_calls(released, today):
    for name, old in released["functions"].items():
        assert_accepts_old_calls(name, old, today["functions"][name])


def test_classes_keep_the_members_that_the_docs_show(released, today):
    for name, old in released["classes"].items():
        new = today["classes"][name]
        assert set(old["bases"]) <= set(new["bases"]), name
        assert old["members"].keys() <= new["members"].keys(), name
        for member, arguments in old["members"].items():
            if arguments is not None:
                assert_accepts_old_calls(f"{name}.{member}", arguments, new["members"][member])


def test_commands_keep_their_flags(released, today):
    for command, flags in released["commands"].items():
        for flag, old in flags.items():
            new = today["commands"][command][flag]
            assert new["is_flag"] == old["is_flag"], (command, flag)
            assert not new["choices"] or set(old["choices"]) <= set(new["choices"]), (command, flag)


def test_commands_keep_their_json_keys_and_exit_codes(released, today):
    for line, old in released["runs"].items():
        assert today["runs"][line]["status"] == old["status"], line
        assert set(old["keys"]) - set(today["runs"][line]["keys"]) == set(), line


def test_csv_keeps_its_columns_in_place(released, today):
    assert today["csv"][: len(released["csv"])] == released["csv"]


@pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")
def test_selectors_of_the_first_release():
    selectors = {"op": "Conv2D", "at": "lenet_train.py:25", "scope": "Default", "graph": "*", "match": "_(_, _)"}
    selectors |= {"attr": {"out_channel": 6}, "dtype": "F32", "shape": (32, None, 28, 28), "nodes": True}
    assert irquery.load("2.10.0/lenet_train").count(forward=True, backward=False, **selectors) == 1


@pytest.mark.parametrize("saved", sorted(FIXTURES.glob("releases/*/*.ir")), ids=lambda file: file.stem)
def test_saved_graphs_open_whole_and_match_their_dumps(saved):
    assert irquery.parse(saved.read_bytes()).unparsed == []
    assert_matches_saved(saved.stem.replace("--", "/"), saved)
