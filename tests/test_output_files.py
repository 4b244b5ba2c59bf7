"""An output replaces nothing that matters, and arrives whole or fails."""

import os
import resource
import shutil
import stat
import subprocess
import sys
import time

import pytest

import irquery

from support import IRQUERY, LENET, VALIDATE, error_of, run, write

EXPORT = [*IRQUERY, "export", "-q", LENET]
FROM_PYTHON = [sys.executable, "-c", f"import irquery; irquery.load({LENET!r}).export('-')"]


@pytest.mark.parametrize(
    "name",
    [
        "src/net.py",
        "worker_0.log",
        "net.ckpt",
        "dump/execute_order/execute_order.csv",
        "dump/actor_set/0_kernel_graph.txt",
        "dump/actor_set_kernel_graph_0.ir",
        "rank_0/memory_block.csv",
        "prof/cpu_op_detail_info_0.csv",
        "prof/host_1_ascend_ms/FRAMEWORK/cpu_op_type_info_0.csv",
    ],
)
@pytest.mark.parametrize("command", ["export", "view"])
def test_a_file_of_a_run_is_not_replaced(tmp_path, command, name):
    write(tmp_path, {name: "kept\n"})
    (tmp_path / "link").symlink_to(tmp_path / name)
    for target in (name, "link"):
        assert "is never replaced" in error_of(f"{command} {VALIDATE} -o", tmp_path / target)
    assert (tmp_path / name).read_text() == "kept\n"


def test_a_renamed_profile_is_an_input(tmp_path):
    table = shutil.copy("runs/two_steps/prof/host_1_ascend_ms/FRAMEWORK/cpu_op_detail_info_0.csv", tmp_path / "t.csv")
    assert "is one of the inputs" in error_of(f"view runs/two_steps/dump --profile {table} -o {table}")


@pytest.mark.parametrize("command", ["export", "export --format csv", "export --format dot", "view"])
def test_our_own_output_is_replaced_under_any_name(tmp_path, command):
    assert [run(f"{command} {VALIDATE} -o", tmp_path / "out.log").status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    file = write(tmp_path, {"nodes.jsonl": "old\n"}) / "nodes.jsonl"
    file.chmod(mode)
    assert run(f"export {VALIDATE} -o", file).status == 0
    assert (stat.S_IMODE(file.stat().st_mode), file.read_text()[0]) == (mode, "{")


@pytest.mark.parametrize("redirection", ["/dev/stdout >>", "/dev/fd/3 3>>", "/proc/self/fd/1 >>"])
def test_an_open_stream_is_appended_to(tmp_path, redirection):
    file = write(tmp_path, {"all.jsonl": "first\n"}) / "all.jsonl"
    subprocess.run(["bash", "-c", f'"$@" -o {redirection} {file}', "-", *EXPORT], check=True)
    assert file.read_text() == "first\n" + run(f"export {LENET}").out


@pytest.mark.parametrize(("name", "start"), [("x.csv", "file,line,"), ("x.DOT", "digraph"), ("x.txt", '{"file"')])
def test_python_follows_the_extension(tmp_path, name, start):
    irquery.load(VALIDATE).export(tmp_path / name)
    assert (tmp_path / name).read_text().startswith(start)
    irquery.load(VALIDATE).export(tmp_path / name, "jsonl")
    assert (tmp_path / name).read_text().startswith('{"file"')


@pytest.mark.parametrize("unbuffered", ["1", ""])
@pytest.mark.parametrize("command", [EXPORT, [*IRQUERY, "find", "--json", "-q", LENET], FROM_PYTHON])
def test_a_slow_reader_of_a_pipe_that_does_not_block_gets_all_bytes(command, unbuffered):
    if command is FROM_PYTHON and not unbuffered:
        command = [*EXPORT, "-o", "/dev/stdout"]  # A buffered stream of the user's own program raises by itself.
    expected = subprocess.run(command, capture_output=True, check=True).stdout
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with subprocess.Popen(command, stdout=writer, env=os.environ | {"PYTHONUNBUFFERED": unbuffered}) as process:
        os.close(writer)
        received = os.read(reader, 1)
        time.sleep(0.5)  # The pipe fills up.
        with open(reader, "rb") as file:
            received += file.read()
    assert len(expected) > 2 * 65536
    assert (process.returncode, received) == (0, expected)


@pytest.mark.parametrize("unbuffered", ["1", ""])
@pytest.mark.parametrize("more", [[], ["-o", "/dev/stdout"], ["--format", "ir"]])
def test_a_limit_on_the_file_size_is_an_error(tmp_path, more, unbuffered):
    """The limit cuts the last write, after which no other write could fail."""
    size = len(subprocess.run(EXPORT + more, capture_output=True, check=True).stdout)
    with open(tmp_path / "out", "wb") as output:
        done = subprocess.run(
            EXPORT + more,
            stdout=output,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size - 1, size - 1)),
        )
    assert (done.returncode, b"File too large" in done.stderr, b"Traceback" in done.stderr) == (2, True, False)
