from __future__ import annotations

from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.output.json import compile_record, stage_record
from irquery.output.text.reports import compile_lines, stage_lines
from irquery.queries.stages import read_signatures


@click.command("stages", short_help="What is in this dump?")
@shared.paths
@click.option("--compiles", is_flag=True, help="List only the compiles, and why a function was compiled again.")
@shared.choice
@shared.output
def command(paths: tuple[str, ...], compiles: bool, **options: Any) -> None:
    """List the stages of a dump in the order in which they were written, by the names that --stage takes.

    \b
    Examples:
      irquery stages dump/
      irquery stages --compiles dump/
    """
    console = Console.current()
    dump = shared.open_dump(paths, options)
    if compiles:
        found = console.even_if_partial(dump.compiles)
        if console.is_json:
            console.write_records(map(compile_record, found))
        else:
            console.write(compile_lines(found))
        return
    stages = console.even_if_partial(dump.stages)
    if console.is_json:
        console.write_records(stage_record(stage) | {"bytes": stage.size} for stage in stages)
    else:
        console.write(stage_lines(stages, read_signatures(stages)))
