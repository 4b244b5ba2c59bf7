"""Print irquery's public interface as JSON. Run it in tests/fixtures, on a release, to pin that release.

Only the names that the docs show are described, because only those are promised.
tests/test_releases.py checks that today's interface still offers all that a pinned one did.
"""

import dataclasses
import inspect
import json
import re
import shlex
from pathlib import Path

from click.testing import CliRunner

import irquery
import irquery.testing
from irquery.commands.main import cli

BUILT_IN_BASES = (tuple, str, int, float, Exception)
LENET = "2.10.0/lenet_train"
COMMAND_LINES = [
    f"count --json --op Conv2D {LENET}",
    f"count --json --by op {LENET}",
    f"count --json --op Conv2D --expect 3 {LENET}",
    f"count --json --op Conv2D --stage nonesuch {LENET}",
    f"count --json --op Erf {LENET}",
    f"find --json --op Conv2D --inputs 1 --users 1 {LENET}",
    f"find --json --params {LENET}",
    f"find --json --op Erf {LENET}",
    f"locate --json Conv2D-op0 {LENET}",
    f"locate --json Erf-op0 {LENET}",
    "trace --json --op Cast 2.10.0/amp",
    "trace --json --op Erf 2.10.0/amp",
    f"stages --json {LENET}",
    f"check --json {LENET}",
    "check --json 2.10.0/awkward_source",
    "explain --json 2.10.0/shape_error",
    f"explain --json {LENET}",
    "tensors --json --stats 2.10.0/data_dump",
    "tensors --json --first-nan 2.10.0/data_dump",
    "tensors --json --first-nan --iteration 0 2.10.0/data_dump",
    f"diff --json {LENET} {LENET}_b",
    f"diff --json {LENET} {LENET}_again",
    f"export --op Conv2D {LENET}",
    "check --json nowhere",
    f"cost --json {LENET}",
    f"cost --json --op Erf {LENET}",
    "stages --json --compiles cases/recompile",
    "find --json --stage graph_build cases/graph_kernel",
    "find --json --op Send --rank 0 cases/sharded/pipeline",
    "explain --json failures/runtime_gather",
    "explain --json failures/type_join",
    "tensors --json tensors/drift/base --against tensors/drift/half",
    "tensors --json tensors/drift/base --against tensors/drift/again",
]


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)] for each in parameters
    ]


def words_in_docs():
    """Return the words in the code spans of the manual, and the attributes that its code blocks read."""
    root = Path(irquery.__file__).parents[2]
    text = "".join(file.read_text(encoding="utf-8") for file in [root / "README.md", *sorted(root.glob("docs/*.md"))])
    pieces = text.split("```")
    spans = re.findall(r"`[^`]+`", "".join(pieces[::2]))
    return {*re.findall(r"\w+", " ".join(spans)), *re.findall(r"\.(\w+)", "".join(pieces[1::2]))}


def describe_class(cls):
    members = {}
    for name, member in inspect.getmembers(cls):
        is_inherited_from_python = any(member is getattr(base, name, ...) for base in BUILT_IN_BASES)
        if not name.startswith("_") and not is_inherited_from_python:
            members[name] = arguments(member) if inspect.isfunction(member) else None
    if dataclasses.is_dataclass(cls):
        members |= {field.name: None for field in dataclasses.fields(cls)}
    return {"members": members, "bases": [base.__name__ for base in cls.__mro__[1:]]}


def json_keys(value, prefix=""):
    """Yield the path of every key. The keys under `attrs` are the dump's, not ours."""
    if isinstance(value, list):
        for item in value:
            yield from json_keys(item, prefix)
    elif isinstance(value, dict) and not prefix.endswith("attrs."):
        for key, item in value.items():
            yield prefix + key
            yield from json_keys(item, f"{prefix}{key}.")


def describe_run(command_line):
    result = CliRunner().invoke(cli, shlex.split(command_line), catch_exceptions=False)
    records = [json.loads(line) for line in result.stdout.splitlines()]
    return {"status": result.exit_code, "keys": sorted(set(json_keys(records)))}


def describe_command(command):
    flags = {}
    for parameter in command.params:
        for flag in parameter.opts:
            if flag.startswith("-"):
                flags[flag] = {"is_flag": parameter.is_flag, "choices": list(getattr(parameter.type, "choices", ()))}
    return flags


def describe_interface():
    public = {
        f"{home.__name__}.{name}": getattr(home, name) for home in (irquery, irquery.testing) for name in home.__all__
    }
    explanation = irquery.explain("2.10.0/shape_error")
    returned = {
        "Explanation.calls": explanation.calls[0],
        "Explanation.calls.arguments": explanation.calls[-1].arguments[0],
        "Module.failure": explanation.calls[0].node.graph.module.failure,
        "TensorFile.stats": irquery.first_nan("2.10.0/data_dump", on_note=lambda note: None).stats,
    }
    classes = {name: each for name, each in public.items() if inspect.isclass(each)}
    classes |= {name: type(each) for name, each in returned.items()}
    return {
        "functions": {name: arguments(each) for name, each in public.items() if inspect.isfunction(each)},
        "classes": {name: describe_class(each) for name, each in classes.items()},
        "commands": {name: describe_command(cli.get_command(None, name)) for name in cli.list_commands(None)},
        "runs": {line: describe_run(line) for line in COMMAND_LINES},
        "csv": next(irquery.load(LENET).iter_export("csv")).strip().split(","),
    }


def as_documented(interface):
    shown = words_in_docs() - {"tuple", "object"}
    for each in interface["classes"].values():
        each["members"] = {name: member for name, member in each["members"].items() if name in shown}
        each["bases"] = [name for name in each["bases"] if name in shown]
    return interface


if __name__ == "__main__":
    print(json.dumps(as_documented(describe_interface()), sort_keys=True))
