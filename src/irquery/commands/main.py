"""The `irquery` command: finds the subcommand, and turns errors into messages and exit codes."""

from __future__ import annotations

import errno
import gc
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import takewhile
from typing import Any, NoReturn

import click

from irquery import __version__
from irquery.commands.console import Console
from irquery.commands.signals import INTERRUPTED
from irquery.commands.streams import discard, prepare_streams
from irquery.errors import IrqueryError
from irquery.gaps import Note

COMMANDS = (
    "count",
    "locate",
    "find",
    "trace",
    "cost",
    "stages",
    "check",
    "explain",
    "tensors",
    "diff",
    "export",
    "view",
)

_CLOSED_PIPE = 141  # The status that a shell reports for grep when its pipe is closed.


class _Commands(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"irquery.commands.{cmd_name}").command if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            for near in get_close_matches(args[0], COMMANDS, 1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {near!r}?")
        name, command, words = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            for text in _dropped_options(command, words):
                Console.current().note(Note("warning", text))
        return name, command, words

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        try:
            return super().make_context(*args, **kwargs)
        except OSError as error:  # While writing --help.
            raise click.exceptions.Exit(_output_failed(error)) from None

    def invoke(self, ctx: click.Context) -> NoReturn:
        # By default click exits with 1 on these errors, but here 1 means "none found".
        try:
            try:
                with Console.current().progress.updated_by_timer():
                    status = super().invoke(ctx) or 0
            except Exception:
                Console.current().finish()
                raise
            finally:
                Console.current().progress.clear()
            Console.current().finish()
            Console.current().fail_if_strict()
        except IrqueryError as error:
            Console.current().say("error", str(error))
            status = 2
        except MemoryError:
            Console.current().say("error", "out of memory")
            status = 2
        except OSError as error:
            status = _output_failed(error)
        except KeyboardInterrupt:
            status = INTERRUPTED
        ctx.exit(status)


def _dropped_options(command: click.Command, words: Sequence[str]) -> Iterator[str]:
    """click keeps only the last value of an option that takes one, and does not say so."""
    options = [each for each in command.params if isinstance(each, click.Option) and not each.is_bool_flag]
    by_flag = {flag: option for option in options for flag in option.opts}
    given: dict[str | None, dict[str, str]] = {}  # Options can share their result, as -G and -E do.
    rest = takewhile(lambda word: word != "--", words)
    for word in rest:
        flag, sign, value = word.partition("=")
        if not word.startswith("--"):
            flag, sign, value = word[:2], word[2:], word[2:]  # As in -j2.
        option = by_flag.get(flag)
        if option is None:
            continue
        if option.is_flag:
            value, shown = str(option.flag_value), flag
        else:
            value = value if sign else next(rest, "")
            shown = f"{option.opts[-1]} {value}"
        if not option.multiple:
            given.setdefault(option.name, {})[value] = shown
    for values in given.values():
        if len(values) > 1:
            yield f"{' and '.join(values.values())} exclude each other; only the last is used"


def _output_failed(error: OSError) -> int:
    if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):  # Writing to an open stream needs neither.
        Console.current().say("error", f"the system refused a file or memory: {error.strerror}")
        return 2
    discard(sys.stdout.fileno())  # Python flushes once more as it exits.
    if isinstance(error, BrokenPipeError):
        return _CLOSED_PIPE
    Console.current().say("error", f"{error.filename or 'cannot write the answer'}: {error.strerror or error}")
    return 2


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="irquery")
def cli() -> None:
    """Exact answers about MindSpore's IR dumps (.ir, .dat, analyze_fail), on every release.

    A PATH is a dump folder, a file, a quoted glob, or - for standard input.

    \b
    Examples:
      irquery count --op Conv2D dump/     how many Conv2D nodes?
      irquery locate Conv2D-op0 dump/     which line is this kernel?
      irquery trace --op Cast dump/       which pass added these Casts?

    Exit status: 0 found or equal, 1 none found or different, 2 an error or input read only in part.
    """


def run_command() -> None:
    prepare_streams()
    if sys.stdout is None:
        Console().say("error", "cannot write the answer: standard output is closed")
        sys.exit(2)
    gc.set_threshold(200_000, 20, 20)  # Parsing makes many objects and little garbage.
    gc.freeze()
    gc.enable()
    try:
        # On Windows, click would replace a glob such as `--op Conv*` with the names of files.
        cli(prog_name="irquery", windows_expand_args=False)
    finally:
        gc.freeze()  # Python need not look for garbage as it exits. That is slow after a large file.
