from __future__ import annotations

from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.output.json import stage_record
from irquery.output.text.reports import stage_lines


@click.command("stages", short_help="What is in this dump?")
@shared.paths
@shared.choice
@shared.output
def command(paths: tuple[str, ...], **options: Any) -> None:
    """List the stages of a dump in the order in which they were written, by the names that --stage takes.

    \b
    Example:
      irquery stages dump/
    """
    console = Console.current()
    stages = console.even_if_partial(shared.open_dump(paths, options).stages)
    if console.is_json:
        console.write_records(stage_record(stage) | {"bytes": stage.size} for stage in stages)
    else:
        console.write(stage_lines(stages))
