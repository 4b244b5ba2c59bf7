"""Counting lines of text, against the real grep."""

import os
import random
import subprocess

import pytest

from support import FIXTURES, VALIDATE, count, error_of, program, write

FILES = [VALIDATE, "2.10.0/awkward_source/21_validate_0076.ir", "1.6.1/lenet_train/13_validate_0082.dat"]


def grep(flags, pattern, *files):
    """Return what `grep | wc -l` prints, or None if grep refuses the pattern."""
    command = [program("grep"), "-a", *flags.split(), "-e", pattern, *files]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"LC_ALL": "C.UTF-8"})
    return None if done.returncode == 2 else done.stdout.count(b"\n")


def agrees(flags, pattern, *files):
    expected = grep(flags, pattern, *files)
    ours = flags.replace("-F", "")
    if expected is None:
        assert "bad regular expression" in error_of(f"count {ours} --", pattern, *files), pattern
    else:
        assert count(f"-q {ours} --", pattern, *files) == expected, pattern


@pytest.mark.parametrize(
    ("text", "folder", "expected"),
    [
        ("test_debug_info.py(46)/        return x + 1/", "seed_ms_function", 2),
        ("test_debug_info.py(64)/            return x/", "seed_cell_ms_function", 1),
    ],
)
def test_the_checks_of_test_debug_info(text, folder, expected):
    assert count("", text, f"1.6.1/{folder}/ir_dump_path/*validate*.ir") == expected


@pytest.mark.parametrize(
    "text", ["In file", "Float32", "= PrimFunc_MatMul(", "结果", "%1", "[", ".*", "", "a\nReturn", "\t"]
)
@pytest.mark.parametrize("flags", ["-F", "-F -i"])
def test_literal_text(flags, text):
    agrees(flags, text, *FILES)


@pytest.mark.parametrize("flags", ["-G", "-E", "-E -i"])
@pytest.mark.parametrize(
    "pattern",
    [
        *[r"= .*MatMul(", r"MatMul\(", r"Conv2D\|ReLU", "Conv2D|ReLU", r"\(%[0-9]\).*\1", r"(%[0-9]).*\1", "^}$", "^$"],
        *[r"[[:digit:]]\{3,\}", "[[:digit:]]{3,}", r"\<Add\>", r"\bx\b", "[]x]", r"[\d]", "a+", r"a\+", "*a", "x$y"],
        *[
            "[[:upper:]][[:lower:]]+2",
            "[^[:print:]]",
            "结.",
            r"\w\+(",
            "{",
            "{}",
            "x{}",
            r"x\{\}",
            r"\S\s\S",
            "[a",
            "[[:nope:]]",
            "a{2,1}",
            r"\s\s%",
            "\\",
        ],
    ],
)
def test_regular_expressions(flags, pattern):
    agrees(flags, pattern, *FILES)


@pytest.mark.parametrize("seed", range(4))
def test_random_pieces_of_a_dump(seed):
    rng = random.Random(seed)
    lines = (FIXTURES / FILES[1]).read_text(encoding="utf-8").splitlines()
    for line in rng.sample(lines, 15):
        start = rng.randrange(len(line) + 1)
        agrees(rng.choice(["-F", "-F -i", "-G"]), line[start : start + rng.randint(1, 12)], FILES[1])


@pytest.mark.parametrize("flags", ["-G", "-E"])
def test_random_expressions(flags):
    rng = random.Random(flags)
    mark = "\\" if flags == "-G" else ""
    atoms = ["a", "e", "%", ".", "[0-9]", "[^ ]", r"\w", f"{mark}(or{mark}|at{mark})", r"\.", " "]
    repeats = ["", "", "*", f"{mark}+", f"{mark}?", f"{mark}{{2{mark}}}"]
    for _ in range(60):
        body = "".join(rng.choice(atoms) + rng.choice(repeats) for _ in range(rng.randint(1, 4)))
        agrees(flags, rng.choice(["", "", "^"]) + body + rng.choice(["", "", "$"]), FILES[1])


@pytest.mark.parametrize("every", [1, 7, 5000])
def test_hits_across_the_ends_of_chunks_and_in_very_long_lines(tmp_path, every):
    lines = [("needle " * 3 if number % every == 0 else "") + "x" * (number % 97) for number in range(30_000)]
    write(tmp_path, {"big.log": "\n".join([*lines, "y" * 700_000 + "needle", "needle"])})
    agrees("-F", "needle", tmp_path / "big.log")
    agrees("-E", "ne+dle", tmp_path / "big.log")


def test_text_is_counted_in_any_named_file():
    agrees("-F", "MatMul", "2.10.0/shape_error/error.log")
