"""The command line as a person meets it."""

import os
import pty
import re
import subprocess
import sys

import pytest

import irquery
from irquery.commands.main import COMMANDS

from support import IRQUERY, LENET, ir, run


def on_a_terminal(*arguments, **settings):
    leader, follower = pty.openpty()
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | {"TERM": "xterm"} | settings
    subprocess.run([*IRQUERY, *arguments], stdout=follower, stderr=subprocess.DEVNULL, env=environment, check=True)
    text = os.read(leader, 1 << 16).decode()
    os.close(leader), os.close(follower)
    return text


def test_colour_and_bars_are_for_terminals():
    question = ["count", "--op", "Cast", "--by", "dtype", "2.10.0/amp"]
    assert all(mark in on_a_terminal(*question) for mark in ("\x1b[", "█"))
    assert "\x1b" not in on_a_terminal(*question, NO_COLOR="1")
    assert not any(mark in run("", *question).out for mark in ("\x1b", "█"))
    assert "\x1b[" in run("", *question, "--color", "always").out


@pytest.mark.parametrize("command", ["find -", "locate %0 -", "count --by scope -", "check -", "count --at b.py:1 -"])
def test_control_characters_from_a_dump_are_escaped(command):
    text = ir(
        '%0(a) = Print("\x1b[2J")\n# Scope: (\x1b]0;x\x07)\n# In file /\u202e\x1b/a.py:1/\x9b1m/',
        "\x1b[5m",
        "Return(%0)",
    )
    result = run(command, stdin=text)
    assert "\\x1b" in result.out + result.err
    assert not set(result.out + result.err) & set("\x1b\x07\x9b\u202e")


def test_quiet_keeps_the_answer_and_drops_the_notes():
    assert run(f"count -q --op Conv2D {LENET}") == (0, "2\n", "")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_commands_help_has_an_example(command):
    assert f"irquery {command} " in run(f"{command} --help").out.partition("Example")[2]


def test_version():
    assert run("--version").out == f"irquery, version {irquery.__version__}\n"


@pytest.mark.parametrize(
    ("words", "completion"),
    [
        ("lo", "plain,locate"),
        ("count --sco", "plain,--scope"),
        ("count --by ra", "plain,rank"),
        ("check 2.1", "file,2.1"),
    ],
)
def test_shell_completion(words, completion):
    settings = {
        "_IRQUERY_COMPLETE": "bash_complete",
        "COMP_WORDS": f"irquery {words}",
        "COMP_CWORD": str(len(words.split())),
    }
    assert subprocess.check_output(IRQUERY, env=os.environ | settings, text=True).split() == [completion]


SLOW_TRACE = """
import time
from irquery.__main__ import main
from irquery.origins import tracer
call_tree = tracer.CallTree
tracer.CallTree = lambda module: time.sleep(1.6) or call_tree(module)
main()"""


def test_one_long_step_shows_progress_on_a_terminal_and_nowhere_else():
    command = [sys.executable, "-c", SLOW_TRACE, "locate", "-q", "prog.py:29", "known/ascend_lazy/dump"]
    leader, follower = pty.openpty()
    answer = subprocess.run(command, stdout=subprocess.PIPE, stderr=follower, check=True).stdout
    os.close(follower)
    *shown, blank, end = os.read(leader, 1 << 16).decode().split("\r")
    os.close(leader)
    assert re.search(r"\d s  tracing \d+_type_inference", shown[1])
    assert (blank.strip(), end) == ("", "")
    piped = subprocess.run(command, capture_output=True, check=True)
    assert (piped.stdout, piped.stderr) == (answer, b"")
