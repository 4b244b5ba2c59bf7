"""irquery as a process: signals, worker processes, streams that cannot be written, and named pipes."""

import os
import pty
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import irquery

from support import FIXTURES, IRQUERY, LENET, ROOT, VALIDATE, chain, run, run_process, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and /dev/full")

PATIENCE = 120
"""Seconds to wait for something that must happen. Only a failing test waits this long."""

SCRIPT = (ROOT / "pyproject.toml").read_text().split('[project.scripts]\nirquery = "')[1].split(":")[0]
ENTRIES = {
    "script": f"from {SCRIPT} import main; main()",
    "module": "import runpy; runpy.run_module('irquery', run_name='__main__')",
}
# With a second thread, workers are spawned as they are on macOS. There, no second thread takes a signal.
SECOND_THREAD = """import signal, threading
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
threading.Thread(target=threading.Event().wait, daemon=True).start()
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
"""


def python(code, *arguments):
    return [sys.executable, "-c", code, *map(str, arguments)]


def allow_signals():
    """A test run in the background may have inherited ignored signals."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def started(command):
    """Start a command in its own process group, and leave nothing of the group running."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, start_new_session=True, preexec_fn=allow_signals) as process:
        try:
            yield process
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise


def outcome(process):
    """Return the status, stdout and stderr. This waits for every process that holds the pipes."""
    out, err = process.communicate(timeout=PATIENCE)
    return process.returncode, out, err


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def workers_of(process):
    assert process.poll() is None, process.stderr.read()
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [int(pid) for pid in children if b"resource_tracker" not in Path(f"/proc/{pid}/cmdline").read_bytes()]


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().split()[13]) / os.sysconf("SC_CLK_TCK")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@pytest.fixture(params=["fork", "spawn"])
def endless_count(request, tmp_path):
    """A command whose two workers never finish, because their expression backtracks."""
    write(tmp_path, {"a.txt": "a" * 100, "b.txt": "a" * 99})
    code = SECOND_THREAD + ENTRIES["script"] if request.param == "spawn" else ENTRIES["script"]
    with started(python(code, "count", "-qEj2", "(a|aa)*b", tmp_path / "*.txt")) as process:
        wait_for(lambda: len(workers_of(process)) == 2)
        yield process
        if process.poll() is None or not process.stdout.closed:  # The test failed.
            os.killpg(process.pid, signal.SIGKILL)


def busy_workers(process):
    wait_for(lambda: [cpu_seconds(pid) > 0.4 for pid in workers_of(process)] == [True, True])
    return workers_of(process)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_their_parent(endless_count, number):
    workers = busy_workers(endless_count)
    endless_count.send_signal(number)
    assert outcome(endless_count) == (-number, b"", b"")
    wait_for(lambda: not any(map(is_running, workers)))


def test_ctrl_c_ends_the_workers(endless_count):
    workers = busy_workers(endless_count)
    endless_count.send_signal(signal.SIGINT)
    assert outcome(endless_count) == (130, b"", b"")
    assert not any(map(is_running, workers))


def test_ctrl_c_is_quiet_while_workers_start(endless_count):
    os.killpg(endless_count.pid, signal.SIGINT)  # A terminal sends it to the whole group.
    assert outcome(endless_count) == (130, b"", b"")


def test_a_dead_worker_is_an_error(endless_count):
    os.kill(busy_workers(endless_count)[0], signal.SIGKILL)
    status, out, err = outcome(endless_count)
    assert (status, out) == (2, b"")
    assert err.startswith(b"error: a worker process was killed, perhaps because memory ran out")


def test_a_script_without_a_main_guard_is_told_so(tmp_path):
    script = f"{SECOND_THREAD}import irquery\nirquery.load('2.10.0/amp', jobs=2).trace(op='Cast')"
    with started([sys.executable, write(tmp_path, {"job.py": script}) / "job.py"]) as process:
        last_line = outcome(process)[2].splitlines()[-1]
    assert b'if __name__ == "__main__"' in last_line and b"memory" not in last_line


def test_too_few_file_descriptors_are_named(tmp_path):
    write(tmp_path, {f"{number}.txt": "a" for number in range(20)})
    code = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))\n{ENTRIES['script']}"
    with started(python(code, "count", "-qj20", "a", tmp_path / "*.txt")) as process:
        status, out, err = outcome(process)
    assert (status, out) == (2, b"")
    assert err.startswith(b"error: cannot start 20 worker processes: Too many open files")


def test_a_glob_in_a_selector_is_not_taken_for_file_names_on_windows(tmp_path, monkeypatch):
    # Click expands globs only on Windows, so it is told that it runs there.
    as_on_windows = "import os, types, click.core; click.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'})"
    monkeypatch.chdir(write(tmp_path, {"Convex": ""}))
    code = f"{as_on_windows}\n{ENTRIES['script']}"
    with started(python(code, "count", "-q", "--op", "Conv??", FIXTURES / VALIDATE)) as process:
        assert outcome(process) == (0, b"2\n", b"")


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", -15), ("SIGHUP", -1), ("SIGINT", 130)])
@pytest.mark.parametrize("command", ["export", "view"])
def test_a_signal_leaves_the_old_output_and_no_other_file(tmp_path, command, name, status):
    write(tmp_path, {"out": "old"})
    code = f"""
import signal, sys
def before_rename(event, arguments):
    if event == "os.rename" and arguments[0].endswith(".part"):
        signal.raise_signal(signal.{name})
sys.addaudithook(before_rename)
{ENTRIES["script"]}"""
    with started(python(code, command, "-q", VALIDATE, "-o", tmp_path / "out")) as process:
        assert outcome(process) == (status, b"", b"")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"out": "old"}


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("module", ["irquery.commands.streams", "click", "irquery.dump", "lark"])
def test_ctrl_c_is_quiet_while_importing(entry, module):
    code = f"""
import signal, sys
def on_import(event, arguments):
    if event == "import" and arguments[0] == "{module}":
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(on_import)
{ENTRIES[entry]}"""
    with started(python(code, "check", "-q", VALIDATE)) as process:
        assert outcome(process) == (130, b"", b"")


def test_nothing_is_imported_before_ctrl_c_is_handled():
    code = "import sys; before = set(sys.modules); import irquery.__main__; print(*sorted(set(sys.modules) - before))"
    assert subprocess.check_output(python(code), text=True) == "irquery irquery.__main__\n"


@pytest.mark.parametrize(
    "setup",
    [
        "import atexit; atexit.register(ctrl_c)",
        "class Late:\n    __del__ = ctrl_c\nsys.addaudithook(lambda event, a: event == 'import' and a[0] == 'lark' and Late())",
    ],
    ids=["at exit", "in a finalizer"],
)
def test_ctrl_c_where_python_cannot_raise(setup):
    code = f"import signal, sys\ndef ctrl_c(*_): signal.raise_signal(signal.SIGINT)\n{setup}\n{ENTRIES['script']}"
    with started(python(code, "check", "-q", VALIDATE)) as process:
        status, _, err = outcome(process)
    assert (status, err) == (-signal.SIGINT, b"")


def test_the_library_leaves_signals_alone(tmp_path):
    code = """
import signal, sys
def state():
    return [signal.getsignal(number) for number in signal.Signals], signal.pthread_sigmask(signal.SIG_BLOCK, [])
before, during = state(), []
import irquery, irquery.commands.main
dump = irquery.load(sys.argv[1], jobs=2, on_progress=lambda done, total: during.append(state()))
dump.stage("all").count(op="Cast")
dump.view(sys.argv[2])
assert during and all(each == before for each in [*during, state()])"""
    subprocess.run(python(code, "2.10.0/amp", tmp_path / "page.html"), check=True)


def redirected(command, redirection):
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", *IRQUERY, *command.split()]
    return subprocess.run(shell, capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (f"diff {LENET} {LENET}", 0),
        ("count -j2 --op Cast --stage all 2.10.0/amp", 0),
        (f"find --op Conv2d_ {LENET}", 1),
        ("check no/such/file", 2),
        ("count --no-such-option", 2),
        ("no-such-command", 2),
    ],
)
def test_a_broken_stderr_changes_nothing(command, status):
    expected = run_process(command)
    assert expected.err
    for redirection in ("2>&-", "2>/dev/full", "2</dev/null", "<&- 2>&-"):
        done = redirected(command, redirection)
        assert (done.returncode, done.stdout) == (status, expected.out), redirection
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*IRQUERY, *command.split()], stdout=subprocess.PIPE, stderr=writer, text=True)
    os.close(writer)
    assert (done.returncode, done.stdout) == (status, expected.out)


def test_progress_on_a_terminal_that_cannot_be_written():
    leader, follower = pty.openpty()
    read_only = os.open(os.ttyname(follower), os.O_RDONLY | os.O_NOCTTY)
    fast_clock = "import itertools, time; time.monotonic = itertools.count(step=2).__next__\n"
    command = python(fast_clock + ENTRIES["script"], "count", "--op", "Conv2D", VALIDATE)
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=read_only)
    for descriptor in (leader, follower, read_only):
        os.close(descriptor)
    assert (done.returncode, done.stdout) == (0, b"2\n")


@pytest.mark.parametrize("command", [f"count --nodes {VALIDATE}", f"export -q {VALIDATE}", "--help", "--version"])
@pytest.mark.parametrize("redirection", [">&-", "1</dev/null"])
def test_a_closed_stdout_is_an_error(command, redirection):
    done = redirected(command, redirection)
    assert done.returncode == 2
    assert done.stderr.startswith("error: cannot write the answer: ")
    assert done.stderr.count("\n") == 1
    assert redirected(command, f"{redirection} 2>&-").returncode == 2


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


def feed(pipe, text):
    threading.Thread(target=pipe.write_text, args=(text,), daemon=True).start()


@pytest.mark.parametrize("name", ["pipe", "pi*"])
def test_each_dump_has_its_own_reading_of_a_pipe(pipe, name):
    feed(pipe, chain("Neg"))
    first = irquery.load(pipe.parent / name)
    assert first.count(op="Neg") == 1
    feed(pipe, chain("Neg", "Neg"))
    second = irquery.load(pipe.parent / name)
    assert [second.count(op="Neg"), first.count(op="Neg"), second.count("Neg(")] == [2, 1, 2]
    pipe.unlink()
    assert len(first.find(op="Neg")) == 1


def test_each_command_reads_a_pipe_anew(pipe):
    for number in (1, 2):
        feed(pipe, chain(*["Neg"] * number))
        assert run("count --op Neg", pipe).out == f"{number}\n"
        feed(pipe, f"ValueError: fault {number}\n")
        assert f"fault {number}" in run("explain", pipe).out


@pytest.mark.parametrize("command", ["diff --from compile=0 --to compile=0", "stages", "trace --op Neg", "view -o -"])
def test_one_command_reads_a_pipe_once(pipe, command):
    feed(pipe, (FIXTURES / VALIDATE).read_text().replace("ReLU", "Neg"))
    assert run_process(command, pipe).status == 0


def test_a_worker_that_is_killed_while_it_sends_a_result_is_an_error(tmp_path):
    """That is when a worker needs the most memory. `ProcessPoolExecutor` then waits for the rest for ever."""
    script = """
import os, signal
from multiprocessing.connection import Connection
from irquery.engine.workers import map_in_workers

def send_half_and_die(connection, data):
    os.write(connection.fileno(), len(data).to_bytes(4, "big") + bytes(data[: len(data) // 2]))
    os.kill(os.getpid(), signal.SIGKILL)

def work(item):
    Connection._send_bytes = send_half_and_die
    return item

with map_in_workers(work, [1, 2], 2, "fork") as results:
    list(results)
"""
    with started(python(script)) as process:
        assert b"a worker process was killed" in outcome(process)[2]
