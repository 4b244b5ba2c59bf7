"""`check`, on real dumps and on damaged ones."""

import re

import pytest

from support import FIXTURES, GRAPH_FILES, VALIDATE, T, error_of, ir, run, write


@pytest.mark.parametrize("file", [file for file in GRAPH_FILES if "awkward_source/strings" not in file])
def test_every_real_file_parses_and_has_the_nodes_that_a_line_pattern_finds(file):
    text = (FIXTURES / file).read_text(encoding="utf-8")
    result = run("check --json", file)
    (record,) = result.records
    assert (result.status, record["unparsed"]) == (0, 0)
    assert record["graphs"] == len(re.findall(r"(?m)^(?:subgraph @|funcgraph fg_)", text))
    if stated := re.search(r"Total number of cnodes: (\d+)", text):
        assert record["nodes"] == int(stated[1])
    elif "awkward" not in file:
        assert record["nodes"] == len(re.findall(r"(?m)^ +(?:%\d+[( ]|(?:Primitive::)?[Rr]eturn[({])", text))


def test_raw_text_is_reported_with_its_line():
    result = run("check 1.10.0/awkward_source/strings/14_validate_0090.ir")
    assert result.status == 1
    assert "14_validate_0090.ir:39: attributes kept as raw text" in result.out


def test_a_file_that_disagrees_with_its_own_total(tmp_path):
    text = re.sub(r"cnodes: \d+", "cnodes: 1000", (FIXTURES / VALIDATE).read_text())
    write(tmp_path, {"a.ir": text})
    result = run("check", tmp_path / "a.ir")
    assert result.status == 1
    assert "states 1000 nodes" in result.out
    assert "states 1000 nodes" in error_of("count --nodes", tmp_path / "a.ir")


def test_an_unreadable_line_in_a_graph_never_changes_a_count_in_silence(tmp_path):
    write(tmp_path, {"a.ir": ir(f"%0(a) = Add(%para1_x)\n: ({T}) -> ({T})", "?1(b) := Add %0", "Return(%0)")})
    assert run("check --json", tmp_path / "a.ir").records[0]["unparsed"] == 1
    result = run("count --op Add", tmp_path / "a.ir")
    assert result[:2] == (2, "1\n")
    assert "a.ir:13: cannot read this" in result.err
