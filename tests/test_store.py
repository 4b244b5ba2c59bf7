"""Traced lines are stored between runs, and ranks share a call tree. Neither may change an answer."""

import os
import pickle
import re
import shutil
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

import irquery
from irquery.files.store import Store
from irquery.origins import tracer
from irquery.parser.programs import is_same_program

from support import IRQUERY, ir, run

STEP = "known/ascend_O1/dump"
QUESTION = "count --by line --by layer --nodes --stage graph_build"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IRQUERY_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def call_trees(monkeypatch):
    """The files whose call trees were traced."""
    files, call_tree = [], tracer.CallTree
    monkeypatch.setattr(tracer, "CallTree", lambda module: files.append(module.file) or call_tree(module))
    return files


@pytest.fixture
def dump(tmp_path):
    return shutil.copytree(STEP, tmp_path / "dump")


def fresh(*arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IRQUERY_CACHE_DIR", "")
        return run(*arguments)


def edit(file, old, new):
    """Change a file, and keep its size and its date."""
    status, text = file.stat(), file.read_text()
    assert old in text
    assert len(old) == len(new)
    file.write_text(text.replace(old, new))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def database(cache):
    return closing(sqlite3.connect(cache / "traces/cache.db", isolation_level=None))


@pytest.mark.parametrize("folder", [STEP, "known/ascend_lazy/dump", "lines/sharded_morph/dump", "2.10.0/lenet_train"])
@pytest.mark.parametrize(
    "command",
    ["find --json --nodes", "find --json --nodes --stage graph_build", "cost --by layer", "cost --peak", "export"],
)
def test_a_stored_answer_is_the_fresh_one(cache, call_trees, command, folder):
    expected = fresh(command, folder)
    assert run(command, folder) == expected
    call_trees.clear()
    assert run(command, folder) == expected
    assert call_trees == []


def test_a_moved_dump_keeps_its_lines(cache, call_trees, dump):
    first = run(QUESTION, STEP)
    assert run(QUESTION, dump).out == first.out
    assert len(call_trees) == 1


@pytest.mark.parametrize("stage", ["type_inference", "validate", "graph_build"])
def test_an_edit_of_any_file_that_keeps_size_and_date_is_seen(cache, call_trees, dump, stage):
    run(QUESTION, dump)
    edit(next(dump.glob(f"*{stage}*.ir")), "/prog.py:", "/gorp.py:")
    answer = run(QUESTION, dump)
    assert len(call_trees) == 2
    assert answer == fresh(QUESTION, dump)


@pytest.mark.parametrize("change", ["user code", "version"])
def test_other_options_and_other_code_have_other_entries(cache, call_trees, monkeypatch, change):
    run(QUESTION, STEP)
    if change == "version":
        monkeypatch.setattr("irquery.origins.store_keys._code_digest", lambda: "newer")
    run(QUESTION, STEP, *(["--user-code", "mindspore"] if change == "user code" else []))
    assert len(call_trees) == 2


def test_a_file_with_a_gap_says_so_each_time(cache, dump):
    file = next(dump.glob("*type_inference*.ir"))
    file.write_bytes(file.read_bytes()[:-2000])
    first, again = run(QUESTION, dump), run(QUESTION, dump)
    assert file.name in again.err
    assert first == again == fresh(QUESTION, dump)


def test_the_plain_route_neither_writes_nor_reads(cache, call_trees, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("IRQUERY_NO_SHORTCUTS", "1")
        run(QUESTION, STEP)
    assert not cache.exists()
    run(QUESTION, STEP)
    monkeypatch.setenv("IRQUERY_NO_SHORTCUTS", "1")
    run(QUESTION, STEP)
    assert len(call_trees) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other cache folders")
def test_it_is_in_the_users_cache_folder_and_only_they_can_read_it(tmp_path, monkeypatch):
    monkeypatch.delenv("IRQUERY_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    run(QUESTION, STEP)
    made = list((tmp_path / "irquery").rglob("*"))
    assert any(each.is_file() for each in made)
    assert {stat.S_IMODE(each.stat().st_mode) & 0o077 for each in made} == {0}


def test_the_folder_of_another_user_is_not_used(cache, monkeypatch):
    Store(str(cache)).write("key", b"data")
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    assert Store(str(cache)).read("key") is None


def test_nothing_is_written_into_a_dump(dump, monkeypatch):
    before = sorted(dump.rglob("*"))
    monkeypatch.setenv("IRQUERY_CACHE_DIR", str(dump / "cache"))
    assert run(QUESTION, dump) == fresh(QUESTION, dump)
    assert sorted(dump.rglob("*")) == before


@pytest.mark.parametrize("damage", ["cut", "noise", "value"])
def test_a_damaged_store_changes_no_answer_and_heals(cache, call_trees, damage):
    expected, file = run(QUESTION, STEP), cache / "traces/cache.db"
    if damage == "value":
        with database(cache) as connection:
            for number, value in connection.execute("SELECT rowid, value FROM Cache").fetchall():
                connection.execute("UPDATE Cache SET value = ? WHERE rowid = ?", (b"0" * 16 + value[16:], number))
    else:
        file.write_bytes(file.read_bytes()[:5000] if damage == "cut" else b"noise" * 9000)
    assert [run(QUESTION, STEP), run(QUESTION, STEP)] == [expected, expected]
    assert len(call_trees) == 2


def test_a_pickle_in_the_store_is_not_run(cache, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "was run"),)

    expected = run(QUESTION, STEP)
    with database(cache) as connection:
        connection.execute("UPDATE Cache SET mode = 4, value = ?", (pickle.dumps(MakesFolder()),))
    assert run(QUESTION, STEP) == expected
    assert not (tmp_path / "was run").exists()


@pytest.mark.parametrize("folder", ["/proc/no/such", "/dev/null"])
def test_a_store_that_cannot_be_written_changes_no_answer(monkeypatch, folder):
    monkeypatch.setenv("IRQUERY_CACHE_DIR", folder)
    assert run(QUESTION, STEP) == fresh(QUESTION, STEP)


def process(setup=""):
    command = ["sh", "-c", f'{setup}exec "$@"', "sh", *IRQUERY, *QUESTION.split(), STEP]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def outcome(started):
    out, err = started.communicate(timeout=120)
    return started.returncode, out, err


def test_a_full_disk_changes_no_answer(cache):
    assert outcome(process("ulimit -f 8; ")) == fresh(QUESTION, STEP)


def test_processes_at_once(cache):
    assert list(map(outcome, [process() for _ in range(3)])) == [fresh(QUESTION, STEP)] * 3


def test_a_kill_during_a_write_leaves_whole_entries(cache):
    code = """
import os, sys
from irquery.files.store import Store
data = os.urandom(1 << 22)
while True:
    Store(sys.argv[1]).write("key", data + data)
    print(flush=True)"""
    with subprocess.Popen([sys.executable, "-c", code, cache], stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        while not (cache / "traces/cache.db-wal").exists():
            time.sleep(0.001)
        writer.kill()
    data = Store(str(cache)).read("key")
    assert data[: 1 << 22] == data[1 << 22 :] != b""
    assert run(QUESTION, STEP) == fresh(QUESTION, STEP)


def test_the_entries_that_were_not_used_for_longest_go_first(cache, monkeypatch):
    monkeypatch.setattr("irquery.files.store.MOST_BYTES", 3 << 20)
    store = Store(str(cache))
    for number in range(100):
        store.write(str(number), os.urandom(100_000))
        assert store.read("0")
    assert store.read("1") is None
    assert store.read("99")
    assert sum(file.stat().st_size for file in (cache / "traces").iterdir()) < 4 << 20


# ---- One call tree for the ranks


def ranks_of(tmp_path):
    """Two ranks of one program. Each process has its own addresses."""
    folders = [shutil.copytree(STEP, tmp_path / f"job/rank_{rank}") for rank in range(2)]
    file = next(folders[1].glob("*type_inference*.ir"))
    text, changed = re.subn(r"0x[0-9a-f]{4}(?=[0-9a-f]{8})", "0x1234", file.read_text())
    assert changed
    file.write_text(text)
    return tmp_path / "job", file


def test_ranks_of_one_program_share_the_call_tree(tmp_path, call_trees):
    job, _ = ranks_of(tmp_path)
    both = irquery.load(job).count_by(["rank", "layer"], op="MatMul")
    assert len(call_trees) == 1
    alone = irquery.load(job / "rank_1").count_by("layer", op="MatMul")
    assert both == {(rank, layer): count for rank in range(2) for layer, count in alone.items()}


def test_a_rank_with_other_lines_has_its_own(tmp_path, call_trees):
    job, file = ranks_of(tmp_path)
    for each in file.parent.glob("*.ir"):
        each.write_text(each.read_text().replace("/prog.py:", "/gorp.py:"))
    counts = irquery.load(job).count_by(["rank", "line"], op="MatMul")
    assert {(rank, Path(str(line)).stem) for rank, line in counts} == {(0, "prog"), (1, "gorp")}
    assert len(call_trees) == 2


PROGRAM = ir(
    '%0(a) = AllReduce(%para1_x) primitive_attrs: {group: "a"}\n# In file /m/net.py:3/f(x)/',
    "%1(b) = Mul(%0, I64(2))\n: (<Tensor[Float32], (2)>, <Int64, NoShape>) -> (<Tensor[Float32], (2)>)",
    "Return(%1)",
)


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ('group: "a"', 'group: "b"', True),
        ("I64(2)", "I64(3)", False),
        ("Mul(%0", "Mul(%para2_y", False),
        ("Mul(", "Add(", False),
        ("net.py:3", "net.py:4", False),
        ("-> (<Tensor[Float32]", "-> (<Tensor[Float16]", False),
        ("%para2_y", "%para2_z", False),
    ],
)
def test_what_may_differ_between_ranks_of_one_program(old, new, is_same):
    assert old in PROGRAM
    assert is_same_program(irquery.parse(PROGRAM), irquery.parse(PROGRAM.replace(old, new))) == is_same
