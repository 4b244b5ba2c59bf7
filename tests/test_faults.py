"""Whatever goes wrong gives a right answer, or exit 2 with the cause."""

import os
import resource
import subprocess

import pytest

import irquery

from support import FIXTURES, IRQUERY, LENET, VALIDATE, chain, count, error_of, run, run_process, write

DATA = (FIXTURES / VALIDATE).read_bytes()


def test_a_cut_file_gives_what_it_holds_and_names_its_last_line(tmp_path):
    data = DATA[: DATA.index(b"  %5(")]
    write(tmp_path, {"a.ir": data})
    for question in ("--op Conv2D --expect 1", "'= Conv2D(' --expect 1"):
        result = run(f"count {question}", tmp_path / "a.ir")
        assert result[:2] == (2, "1\n")
        assert f"a.ir:{len(data.splitlines())}: the file ends" in result.err
    with pytest.raises(irquery.IncompleteError) as caught:
        irquery.load(tmp_path / "a.ir").find(op="Conv2D")
    assert len(caught.value.partial) == 1


@pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")
@pytest.mark.parametrize(
    ("file", "step"),
    [
        ("2.10.0/seed_ms_function/31_validate_0032.ir", 1),
        ("1.6.1/seed_ms_function/ir_dump_path/13_validate_0081.ir", 1),
        ("1.0.0/seed_ms_function/ir_dump_path/9_validate.dat", 1),
        ("2.10.0/control_flow/21_validate_0076.ir", 0),
        ("2.0.0/control_flow/01_symbol_resolve_0001.ir", 0),
        ("1.6.1/control_flow/01_symbol_resolve_0004.dat", 0),
        ("2.10.0/shape_error/rank_0/om/analyze_fail.ir", 0),
        ("1.6.1/shape_error/rank_0/om/analyze_fail.dat", 0),
    ],
)
def test_a_file_cut_at_any_byte_is_right_or_an_error(tmp_path, file, step):
    data, cut = (FIXTURES / file).read_bytes(), tmp_path / "a.ir"
    questions = [{"nodes": True}, {"text": "Return{" if file.endswith(".dat") else "Return("}]
    whole = [irquery.load(file).count(**question) for question in questions]
    # In a long file, the ends that look most like a whole file's: after a closing brace, and after a blank line.
    ends = (
        range(len(data))
        if step
        else [n for n in range(len(data)) if data[n - 1] == 125 or data[n - 2 : n] in (b"}\n", b"\n\n")]
    )
    for end in ends:
        cut.write_bytes(data[:end])
        for question, expected in zip(questions, whole, strict=True):
            try:
                found = irquery.load(cut).count(**question)
            except irquery.IrqueryError:
                continue
            assert found == expected, (question, data[:end][-80:])


def test_a_file_removed_between_listing_and_reading(tmp_path):
    write(tmp_path, {"00_parse_0000.ir": chain("Add"), "01_validate_0001.ir": chain("Add", "Add")})
    dump = irquery.load(tmp_path, stage="all")
    (tmp_path / "01_validate_0001.ir").unlink()
    for question in ({"op": "Add"}, {"text": "Add"}):
        with pytest.raises(irquery.IrqueryError, match=r"01_validate_0001\.ir: was removed.*load the dump again"):
            dump.count(**question)


def test_an_unreadable_file_or_folder(tmp_path, monkeypatch):
    write(tmp_path, {"a/01_validate_0001.ir": chain("Add"), "b/01_validate_0001.ir": chain("Add")})

    def refusing(function):  # Permissions would not stop a test that runs as root.
        def call(path, *args, **kwargs):
            if str(path).startswith(str(tmp_path / "b")):
                raise PermissionError(13, "Permission denied")
            return function(path, *args, **kwargs)

        return call

    for target, function in (("builtins.open", open), ("os.scandir", os.scandir)):
        with monkeypatch.context() as patch:
            patch.setattr(target, refusing(function))
            result = run("count --op Add --expect 1", tmp_path)
        assert result[:2] == (2, "1\n")
        assert "Permission denied" in result.err


def test_loops_of_links(tmp_path):
    write(tmp_path, {"a/01_validate_0001.ir": chain("Add")})
    (tmp_path / "a/up").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to("self")
    assert count("--op Add", tmp_path) == count("--op Add", tmp_path / "**/*.ir") == 1
    assert "symbolic links" in error_of("count --op Add", tmp_path / "self")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["count --nodes", "find -q", "export -q", "count --help"])
def test_a_full_disk_on_stdout(command):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*IRQUERY, *command.split(), VALIDATE], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "error: cannot write the answer: No space left on device\n")


@pytest.mark.parametrize("command", ["export", "view"])
def test_a_file_that_does_not_fit_does_not_appear(tmp_path, command):
    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    result = run_process(
        f"{command} {LENET} -o", tmp_path / "out", preexec_fn=cap, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert "cannot be written: File too large" in result.err


@pytest.mark.parametrize("command", ["count --nodes", "find -q", "export -q"])
def test_a_closed_pipe_ends_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*IRQUERY, *command.split(), VALIDATE], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
