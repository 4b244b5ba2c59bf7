from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import groupby
from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.errors import IncompleteError
from irquery.model import traversal
from irquery.model.graph import Node, Parameter
from irquery.output.json import TreeEncoder, input_record
from irquery.output.text.nodes import TreePrinter, node_lines
from irquery.selectors.lines import note_unsure_lines


@click.command("find", short_help="List nodes, with their producers or users.")
@shared.paths
@shared.selectors
@click.option("--inputs", type=click.IntRange(0), default=0, metavar="N", help="Show producers to depth N.")
@click.option("--users", type=click.IntRange(0), default=0, metavar="N", help="Show users to depth N.")
@click.option("--params", is_flag=True, help="List parameters: by their type, or by the nodes that use them.")
@shared.choice
@shared.output
def command(paths: tuple[str, ...], inputs: int, users: int, params: bool, **options: Any) -> int:
    """List the nodes that the selectors choose, one a line.

    Each line has the place in the dump, the call, its type, its sharding and device format where
    the dump has them, and the innermost line of your own code.

    \b
    Examples:
      irquery find --op Cast --dtype float16 dump/
      irquery find --match 'ReLU(BiasAdd(MatMul, ...))' --inputs 2 dump/
      irquery find --params --op MatMul dump/
    """
    if len(paths) > 1 and paths[0].isidentifier() and not os.path.exists(paths[0]):
        raise click.UsageError(f"there is no path {paths[0]}; to find an operator, write --op {paths[0]}.")
    console = Console.current()
    dump, selectors = shared.open_dump(paths, options), shared.given_selectors(options)
    found: Iterable[Node | Parameter]
    if params:
        found = console.even_if_partial(dump.find_params, **selectors)
    else:
        found = dump.iter_find(**selectors)
    is_found = False
    for _, same_file in groupby(found, _file_of):
        is_found = True
        values: list[Node | Parameter] = []
        try:
            values += same_file
        except IncompleteError:  # Show what was found before reporting the error.
            _write(console, values, inputs, users)
            raise
        _write(console, values, inputs, users)
    if not is_found and console.is_complete:
        console.hint(dump.hints(**selectors) or ["nothing matches"])
    return 0 if is_found else 1


def _file_of(value: Node | Parameter) -> str:
    return value.file


def _write(console: Console, values: list[Node | Parameter], inputs: int, users: int) -> None:
    note_unsure_lines(values, console.note)
    if not (inputs or users):
        if console.is_json:
            console.write_records(map(input_record, values))
        else:
            console.write(node_lines(values))
        return
    steps, printer, encoder = traversal.Steps(), TreePrinter(), TreeEncoder()
    for value in values:
        above = list(traversal.tree(value, steps.producers, inputs))
        below = list(traversal.tree(value, steps.users, users))
        if console.is_json:
            console.write_text(encoder.line(value, above, below))
        else:
            console.write([*printer.lines(value, above, below), []])
