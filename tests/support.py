"""What the tests share: running the command, and writing small dumps."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner

import irquery
from irquery.commands.main import cli

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
RELEASES = ["0.3.1", "1.0.0", "1.2.1", "1.3.0", "1.6.1", "1.10.0", "2.0.0", "2.7.1", "2.10.0"]
LENET = "2.10.0/lenet_train"
VALIDATE = f"{LENET}/31_validate_0032.ir"
SAME_A, SAME_B, LAYOUT, PIPELINE = (f"cases/sharded/{name}" for name in ("same_a", "same_b", "layout", "pipeline"))
GRAPH_FILES = sorted(
    str(file.relative_to(FIXTURES))
    for file in FIXTURES.glob("[012]*/**/*")
    if file.suffix in (".ir", ".dat") or file.name.startswith("trace_code")
)
IRQUERY = [sys.executable, "-m", "irquery"]
T = "<Tensor[Float32], (2, 3)>"


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


def _words(command, more):
    return [*shlex.split(command), *map(str, more)]


def run(command, *more, stdin=None):
    """Run irquery in this process. `command` is split as a shell would; `more` are whole arguments."""
    result = CliRunner().invoke(cli, _words(command, more), input=stdin, catch_exceptions=False, prog_name="irquery")
    return Result(result.exit_code, result.stdout, result.stderr)


def run_process(command, *more, stdin=None, **options):
    done = subprocess.run(IRQUERY + _words(command, more), input=stdin, capture_output=True, timeout=120, **options)
    return Result(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))


def count(command, *more):
    result = run(f"count {command}", *more)
    assert result.status == 0, result.err
    return int(result.out)


def error_of(command, *more, stdin=None):
    """Run a command that must fail, and return its message."""
    result = run(command, *more, stdin=stdin)
    assert result.status == 2, result
    return result.err[re.search(r"(?im)^error: ", result.err).end() :]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def module_of(file):
    return irquery.parse((FIXTURES / file).read_bytes(), str(file))


def ir(*records, parameters=("x", "y"), name="net_1"):
    """Return a whole file in today's syntax. A record is a node line, with any lines under it."""
    header = [f"# IR entry: @{name}", "# Total subgraphs: 1", "", f"# Total params: {len(parameters)}", "# Params:"]
    header += [f"%para{number}_{each}: {T}" for number, each in enumerate(parameters, 1)]
    body = ["  " + record.replace("\n", "\n      ") for record in records]
    return "\n".join([*header, "", "subgraph attr:", f"subgraph @{name}() {{", *body, "}", ""])


def chain(*ops):
    """Return a file in which each operator takes the one before it."""
    inputs = ["%para1_x", *(f"%{number}" for number in range(len(ops)))]
    records = [f"%{n}(v{n}) = {op}({inputs[n]})\n: ({T}) -> ({T})" for n, op in enumerate(ops)]
    return ir(*records, f"Return({inputs[-1]})\n: ({T})")


def write(folder, files):
    """Write some files, given by their paths under the folder, and return the folder."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def failure(assertion, *args, **kwargs):
    """Run an assertion that must fail, and return its message."""
    with pytest.raises(AssertionError) as caught:
        assertion(*args, **kwargs)
    return str(caught.value)
