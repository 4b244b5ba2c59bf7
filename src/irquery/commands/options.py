"""The options that commands share."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from irquery.commands.console import Console
from irquery.dump import Dump, load
from irquery.files.stage_choice import LAST
from irquery.files.stage_selection import EACH
from irquery.gaps import Note
from irquery.selectors.group_keys import TRUST_NAMES

_Command = TypeVar("_Command", bound=Callable[..., Any])

_SELECTORS = {
    "nodes": (None, "Every node."),
    "op": ("NAME", "By operator: a whole name or a glob."),
    "not_op": ("NAME", "Leave this operator out: a whole name or a glob."),
    "at": ("FILE[:LINE]", "With a frame that starts in this file, on this line, or on FIRST-LAST."),
    "near": ("FILE[:LINE]", "Inserted nodes, which have no line, by the line of the node that they serve."),
    "layer": ("NAME", "In this layer or inside it, named as its weights are: a name or a glob."),
    "scope": ("SEGMENTS", "By whole segments of the scope, such as fc3-Dense."),
    "graph": ("NAME", "By subgraph: its name, its function's name, or a glob."),
    "callee": ("NAME", "Calls of this subgraph, named in the same way."),
    "attr": ("KEY[=VALUE]", "By attribute, in any group."),
    "dtype": ("DTYPE", "By the result's dtype, in any spelling."),
    "device_dtype": ("DTYPE", "By the dtype that the kernel runs in."),
    "shape": ("SIZES", "By the result's shape, such as 32,_,768."),
    "forward": (None, "Not gradients."),
    "backward": (None, "Gradients."),
    "phase": ("NAME", "In this phase: forward, recompute, backward or optimizer."),
    "match": ("PATTERN", "By dataflow, such as 'ReLU(BiasAdd(MatMul, ...))'."),
    TRUST_NAMES: (None, "Take every name as it is written."),
}


def _all_of(*decorators: Callable[[_Command], _Command]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _to_console(attribute: str) -> dict[str, Any]:
    """Return the settings of an option whose value goes to the console, and not to the command."""
    return {"expose_value": False, "callback": lambda ctx, _, value: setattr(Console.current(), attribute, value)}


def _numbers(name: str, words: Sequence[str], text: str) -> Callable[[_Command], _Command]:
    """Return an option that takes numbers and some words. Its value is None, or a tuple of all that were given."""

    def read(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> tuple[int | str, ...] | None:
        if not all(value.isdecimal() or value in words for value in values):
            raise click.BadParameter(", or ".join(["give a number from 0", *map(repr, words)]) + ".")
        return tuple(value if value in words else int(value) for value in values) or None

    return click.option(name, metavar="|".join(["N", *words]), multiple=True, callback=read, help=text)


paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False))


def _selector_option(name: str, metavar: str | None, text: str) -> Callable[[_Command], _Command]:
    flag = f"--{name.replace('_', '-')}"
    if metavar is None:
        return click.option(flag, is_flag=True, help=text)
    # With `is_flag=False`, click would make the value optional, and read the -1 of `--shape -1,4` as an option.
    return click.option(flag, metavar=metavar, multiple=True, help=text)


selectors = _all_of(*(_selector_option(name, *settings) for name, settings in _SELECTORS.items()))

text_syntax = _all_of(
    click.option("-G", "--basic-regexp", "regex", flag_value="basic", help="TEXT is a grep basic expression."),
    click.option("-E", "--extended-regexp", "regex", flag_value="extended", help="TEXT is an extended one."),
    click.option("-i", "--ignore-case", is_flag=True, help="Ignore case in TEXT."),
)

rank = _numbers("--rank", [], "Read only this rank.")

user_code = click.option(
    "--user-code", metavar="PACKAGE", multiple=True, help="Count the lines of this installed package as yours."
)


def _choice(*words: str) -> Callable[[_Command], _Command]:
    return _all_of(
        click.option("--stage", metavar="NAME", multiple=True, help="Read this stage: a name, a glob, NAME#K or all."),
        _numbers("--compile", [LAST, *words], "Read only this compile; the first is 0."),
        _numbers("--rank", words, "Read only this rank."),
        click.option("--graph-id", type=click.IntRange(0), metavar="N", help="Read only this back-end graph."),
        user_code,
        click.option("-j", "--jobs", type=click.IntRange(0), default=0, metavar="N", help="Use N processes."),
    )


choice = _choice()
choice_or_each = _choice(EACH)

messages = _all_of(
    click.option("-q", "--quiet", is_flag=True, help="Print no notes; warnings stay.", **_to_console("is_quiet")),
    click.option(
        "--strict", is_flag=True, help="Exit 2 if anything is unsure or left out.", **_to_console("is_strict")
    ),
)

output = _all_of(
    click.option("--json", is_flag=True, help="Write JSON Lines.", **_to_console("is_json")),
    click.option(
        "--color",
        type=click.Choice(["auto", "always", "never"]),
        default="auto",
        help="When to use colour.",
        **_to_console("color"),
    ),
    messages,
)

all_frames = click.option("--all-frames", is_flag=True, help="Show library frames too.")


def given_selectors(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in _SELECTORS if options.get(name)}


def load_arguments(options: dict[str, Any]) -> dict[str, Any]:
    console = Console.current()
    chosen = {name: options.get(name) for name in ("stage", "compile", "rank", "graph_id", "jobs")}
    return chosen | {
        "user_code": options.get("user_code", ()),
        "on_note": console.note,
        "on_progress": console.progress.report,
    }


def open_dump(paths: Sequence[str], options: dict[str, Any]) -> Dump:
    """The console gets the gaps themselves, and not their notes, so that a command can refuse a verdict."""
    return Dump(load(paths, **load_arguments(options))._last_selection, Console.current().note)


def _refuse_path_as_text(text: str, options: dict[str, Any]) -> None:
    """If the user forgets the TEXT, the first file of a shell glob takes its place, and the count would be 0."""
    if not options["regex"] and text.endswith((".ir", ".dat")) and os.path.isfile(text):
        raise click.UsageError(f"{text} is a dump file; give a TEXT or a selector before the paths.")
    if not options["regex"] and os.path.isdir(text):
        Console.current().note(Note("warning", f"{text} is a folder, but is taken as the TEXT: no selector was given"))


def text_or_selectors(words: Sequence[str], options: dict[str, Any]) -> tuple[Dump, dict[str, Any]]:
    """Split `[TEXT] PATH...`, and return the dump and the arguments of the query."""
    arguments = given_selectors(options)
    if arguments.keys() <= {TRUST_NAMES}:
        if len(words) < 2:
            raise click.UsageError("give a TEXT or a selector (such as --op or --nodes), and then a PATH.")
        arguments["text"], words = words[0], words[1:]
        _refuse_path_as_text(arguments["text"], options)
    elif options["regex"] or options["ignore_case"]:
        raise click.UsageError("-G, -E and -i apply to a TEXT, and with a selector there is none.")
    return open_dump(words, options), arguments


def syntax(options: dict[str, Any]) -> dict[str, Any]:
    return {"regex": options["regex"] or None, "ignore_case": options["ignore_case"]}


text_and_paths = click.argument(
    "words", metavar="[TEXT] PATH...", nargs=-1, required=True, type=click.Path(readable=False)
)
