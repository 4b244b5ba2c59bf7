"""A loaded dump answers from the files that were listed, or says to load it again."""

import os
import shutil

import pytest

import irquery
from irquery.testing import assert_count, assert_same_graph

from support import FIXTURES, chain, failure, write

VALIDATE = "09_validate_0001.ir"
ONE, TWO = chain("Add"), chain("Add", "Add")
AGAIN = "load the dump again"


@pytest.fixture
def two_folders(tmp_path, monkeypatch):
    write(tmp_path, {f"a/dump/{VALIDATE}": ONE, f"b/dump/{VALIDATE}": TWO})
    monkeypatch.chdir(tmp_path / "a")
    return tmp_path


@pytest.mark.parametrize("path", ["dump", f"dump/{VALIDATE}", "dump/*.ir"])
def test_another_working_folder_changes_no_answer(two_folders, path):
    before = irquery.load(path)
    assert before.stages()[0].file == f"dump/{VALIDATE}"
    os.chdir(two_folders / "b")
    after = irquery.load(path)
    assert [each.count(op="Add") for each in (before, before.stage("validate"), after)] == [1, 1, 2]
    assert before.stages()[0].file == str(two_folders / "a/dump" / VALIDATE)
    assert "they differ" in failure(assert_same_graph, before, after)


def test_a_node_finds_its_line_from_another_working_folder(tmp_path):
    """The back end prints line 27 for this MatMul. The earlier stages, which are read late, give line 20."""
    nodes = irquery.load("cases/drift", stage="graph_build").find(op="MatMul")
    os.chdir(tmp_path)
    assert (nodes[0].user_frame.line, nodes[0].is_line_unsure) == (20, False)


def test_an_iterator_reads_no_file_of_a_rerun(tmp_path):
    write(tmp_path, {f"rank_{rank}/{VALIDATE}": ONE for rank in (0, 1)})
    nodes = irquery.load(tmp_path).iter_find(op="Add")
    next(nodes)
    write(tmp_path, {f"rank_1/{VALIDATE}": TWO})
    with pytest.raises(irquery.IrqueryError, match=AGAIN):
        list(nodes)


@pytest.mark.parametrize("name", ["", VALIDATE, "*.ir"])
def test_a_rerun_that_keeps_the_size_and_the_date_is_seen(tmp_path, name):
    file = write(tmp_path, {VALIDATE: chain("Abs")}) / VALIDATE
    before, status = irquery.load(tmp_path / name), file.stat()
    write(tmp_path, {VALIDATE: chain("Neg")})
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    for question in (lambda: before.count(op="Abs"), before.stages, lambda: before.count("Abs")):
        with pytest.raises(irquery.IrqueryError, match=f"{VALIDATE}: was changed .*{AGAIN}"):
            question()
    assert "was changed" in failure(assert_same_graph, before, irquery.load(tmp_path))


def test_the_parts_of_a_dump_check_their_files_too(tmp_path):
    dump = irquery.load(write(tmp_path, {VALIDATE: ONE}))
    parts = [dump.stage("validate"), *dump.split("rank").values()]
    write(tmp_path, {VALIDATE: TWO})
    for part in parts:
        assert "was changed" in failure(assert_count, part, 1, op="Add")


@pytest.mark.parametrize(
    ("loaded", "added"),
    [("", "rank_0/09_validate_0003.ir"), ("", f"rank_1/{VALIDATE}"), ("*/*validate*", "rank_0/09_validate_0003.ir")],
)
def test_a_later_compile_is_seen(tmp_path, loaded, added):
    dump = irquery.load(write(tmp_path, {f"rank_0/{VALIDATE}": ONE}) / loaded)
    write(tmp_path, {added: TWO})
    with pytest.raises(irquery.IrqueryError, match=f"{added}: was added .*{AGAIN}"):
        dump.count(op="Add")


def test_what_we_write_beside_a_dump_is_no_change(tmp_path):
    folder = shutil.copytree(FIXTURES / "cases/drift", tmp_path / "dump")
    dump = irquery.load(folder)
    [node] = dump.find(op="Tanh")
    dump.export(folder / "saved.ir")
    dump.export(folder / "nodes.csv")
    assert dump.find(op="Tanh") == [node]
