"""An answer that needs several files of a compile takes them from that compile, and from no other."""

import os
import shutil
import subprocess
import sys

import pytest

import irquery
from irquery.files.modules import ModuleReader

from support import FIXTURES, LENET, VALIDATE, chain, run, write

BUILD = FIXTURES / LENET / "graph_build_0_0082.ir"
# LeNet pools on lines 25 and 26, and `graph_build` prints line 26 for both.
FIRST_POOL = "count --stage graph_build --op MaxPool --at lenet_train.py:25 --by file --json"


def folder_with(folder, *files):
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(FIXTURES / file, folder)
    return folder


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_an_identical_file_of_another_compile_has_its_own_answer(tmp_path, names):
    alone, whole = folder_with(tmp_path / names[0], BUILD), folder_with(tmp_path / names[1], BUILD, VALIDATE)
    counts = {row["key"]: row["count"] for row in run(FIRST_POOL, alone, whole).records}
    assert counts == {str(alone / BUILD.name): 0, str(whole / BUILD.name): 1}


@pytest.mark.parametrize("evidence", ["memory addresses", "source text"])
def test_a_named_file_takes_no_line_from_another_run(tmp_path, evidence):
    text = (FIXTURES / (f"{LENET}_b/31_validate_0032.ir" if evidence == "memory addresses" else VALIDATE)).read_text()
    write(folder_with(tmp_path, BUILD), {"31_validate_0032.ir": text.replace("train.py:25,", "train.py:24,")})
    if evidence == "source text":  # The lines have moved up, and the addresses happen to be close.
        edited = (tmp_path / "31_validate_0032.ir").read_text().replace("train.py:26,", "train.py:25,")
        write(tmp_path, {"31_validate_0032.ir": edited.replace("train.py:27,", "train.py:26,")})
    result = run("locate --json MaxPool-op*", tmp_path / BUILD.name)
    printed = [node.printed_frame.line for node in irquery.parse(BUILD.read_bytes()).nodes if node.op == "MaxPool"]
    assert [record["user_frame"]["line"] for record in result.records] == printed
    assert "31_validate_0032.ir is of another run" in result.err and evidence in result.err


def test_a_named_file_opens_only_the_files_of_its_compile(tmp_path):
    write(folder_with(tmp_path, BUILD, VALIDATE), {"data/a.jpg": "", "b.jpg": "", "05_opt_a_0006.ir": chain("Neg")})
    code = """
import sys, irquery
touched = []
sys.addaudithook(lambda event, arguments: event in ("open", "os.scandir", "os.listdir") and touched.append(arguments[0]))
nodes = irquery.load(sys.argv[1]).locate("MaxPool-op*")
print(*sorted(node.user_frame.line for node in nodes))
print(*touched, sep="\\n")"""
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path / BUILD.name], capture_output=True, text=True, check=True
    )
    lines, *paths = done.stdout.splitlines()
    touched = [os.path.relpath(path, tmp_path) for path in paths if path.startswith(str(tmp_path))]
    assert lines == "25 26"
    assert (set(touched), touched.count(".")) == ({".", BUILD.name, "31_validate_0032.ir"}, 1)


def test_a_named_file_in_a_subfolder_belongs_to_the_run_above(tmp_path):
    file = folder_with(tmp_path, VALIDATE) / "verbose_ir_files/hwopt_cpu_3_insert_cast_0060.ir"
    write(tmp_path, {file: BUILD.read_bytes()})
    assert [node.user_frame.line for node in irquery.load(file).find(op="MaxPool")] == [25, 26]


def test_each_graph_has_its_own_best_final_stage(tmp_path):
    text = BUILD.read_text()
    files = {"trace_code_graph_0_0001": text, "graph_build_0_0002.ir": text}
    write(tmp_path, files | {"trace_code_graph_1_0003": text.replace("kernel_graph0", "kernel_graph1")})
    result = run("locate --json Conv2D-op0", tmp_path)
    assert {os.path.basename(each["file"]) for each in result.records} == {
        "graph_build_0_0002.ir",
        "trace_code_graph_1_0003",
    }


def test_a_bare_module_answers_with_printed_lines():
    nodes = ModuleReader().read(str(BUILD)).nodes
    assert [(node.user_frame.line, node.origin) for node in nodes if node.op == "MaxPool"] == [(26, None)] * 2
