"""Files as people really save them give the answers of the clean file, or a message that names the cause."""

import gzip
import io
import os
import re
import tarfile
import threading

import pytest

import irquery

from support import FIXTURES, VALIDATE, count, error_of, ir, run, run_process, write

SAMPLES = [
    VALIDATE,
    "2.10.0/control_flow/21_validate_0076.ir",
    "1.6.1/lenet_train/graph_build_0_0112.ir",
    "1.6.1/control_flow/01_symbol_resolve_0004.dat",
    "0.3.1/arith/6_validate.ir",
    "2.10.0/shape_error/rank_0/om/analyze_fail.ir",
    "1.6.1/shape_error/rank_0/om/analyze_fail.dat",
]
SAVES = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "mark": lambda data: b"\xef\xbb\xbf" + data,
    "mark and crlf": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "no final newline": lambda data: data.rstrip(b"\n"),
    "no trailing spaces": lambda data: re.sub(rb"(?m) +$", b"", data),
}
DATA = (FIXTURES / VALIDATE).read_bytes()


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("save", SAVES)
def test_the_same_answers(sample, save):
    data = (FIXTURES / sample).read_bytes()
    for question in ("export -", "check --json -", "count -G 'Float32.*)$' -", "count -G '^#' -", "explain -"):
        assert run(question, stdin=SAVES[save](data)) == run(question, stdin=data)


@pytest.mark.parametrize(
    "folder", ["C:\\Users\\张三\\my project (2)\\", "/home/用户/模型 [旧]/", "/home/u/project (2)/"]
)
def test_source_paths(folder):
    data = DATA.replace(b"/home/user/project/", folder.encode())
    assert len(run("locate lenet_train.py:26 -", stdin=data).out.splitlines()) == 7
    assert run("count --at", f"{folder}lenet_train.py:26", "-", stdin=data).out == "7\n"


def test_bytes_that_are_not_utf8_do_not_stop_a_query():
    data = DATA.replace(b"project", "项目".encode("gbk")).replace(b"conv2(x)))", b"conv2(x))) # \xff\xe9")
    assert len(run("locate lenet_train.py:26 -", stdin=data).out.splitlines()) == 7
    assert run("check -", stdin=data).status == 0


@pytest.mark.parametrize("name", ["my dumps", "run [1]", "结果", "a*b"])
def test_odd_folder_names(tmp_path, name):
    write(tmp_path, {f"{name}/31_validate_0032.ir": DATA, "run 1/31_validate_0032.ir": DATA})
    for path in ("", "*.ir", "**/*.ir"):
        assert count("--op Conv2D", tmp_path / name / path) == 2


@pytest.mark.parametrize(
    "settings",
    [{"LC_ALL": "C"}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}, {"PYTHONIOENCODING": "cp1252"}],
)
def test_narrow_locales_and_code_pages(tmp_path, settings):
    write(
        tmp_path,
        {"结果/09_validate_0001.ir": ir("%0(a) = Add(%para1_x)\n# In file /模型/网.py:3/y = x # 加/", "Return(%0)")},
    )
    environment = os.environ | settings
    assert run_process("count -q 加", tmp_path, env=environment) == (0, "1\n", "")
    assert run_process("count -qi 加", tmp_path, env=environment) == (0, "1\n", "")
    assert run_process("count -q --at 网.py:3", tmp_path, env=environment)[:2] == (0, "1\n")
    assert run_process("locate %0", tmp_path, env=environment).status == 0
    assert "# 加" in run_process("export --format csv", tmp_path, env=environment).out


def test_stdin_and_named_pipes(tmp_path):
    assert run_process("count --op Conv2D -", stdin=DATA)[:2] == (0, "2\n")
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[DATA], daemon=True).start()
    assert count("--op Conv2D", tmp_path / "pipe") == 2


@pytest.mark.parametrize("indent", ["as printed", "first line stripped", "all stripped"])
def test_pasted_nodes(indent):
    text = "".join(node.text + "\n" for node in irquery.parse(DATA).nodes[5:8])
    text = {"as printed": text, "first line stripped": text.strip(), "all stripped": re.sub(r"(?m)^ +", "", text)}[
        indent
    ]
    assert run("count --nodes -", stdin=text)[:2] == (0, "3\n")
    assert [each["op"] for each in run("locate --json lenet_train.py:26 -", stdin=text).records] == [
        "Conv2D",
        "ReLU",
        "MaxPool",
    ]


def tar(data):
    buffer, entry = io.BytesIO(), tarfile.TarInfo("a.ir")
    entry.size = len(data)
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


@pytest.mark.parametrize("question", ["count Conv2D", "count --op Conv2D", "check"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (DATA.decode().encode("utf-16"), "UTF-16"),
        (DATA.decode().encode("utf-16-be"), "UTF-16"),
        (gzip.compress(DATA), "archive"),
        (tar(DATA), "archive"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
        (b"", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_our_text_is_named(tmp_path, question, data, cause):
    write(tmp_path, {"31_validate_0032.ir": data})
    assert cause in error_of(question, tmp_path)
    assert cause in error_of(question, tmp_path / "31_validate_0032.ir")


def test_a_dump_copied_from_a_web_page():
    data = (FIXTURES / VALIDATE).read_bytes()
    assert run("find --json -", stdin=data.replace(b" ", b"\xc2\xa0")) == run("find --json -", stdin=data)
