from __future__ import annotations

from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.output.json import stage_record
from irquery.output.text.reports import trace_lines


@click.command("trace", short_help="In which pass did a count change?")
@shared.text_and_paths
@shared.text_syntax
@shared.selectors
@click.option("--unfold", is_flag=True, help="List unchanged stages too.")
@shared.choice
@shared.output
def command(words: tuple[str, ...], unfold: bool, **options: Any) -> int:
    """Count TEXT, or the selected nodes, at every stage, and show where the count changes.

    Each compile, rank and back-end graph is a lane of its own. `?` marks stages that lack the data
    that the question needs.

    \b
    Examples:
      irquery trace --op Cast dump/
      irquery trace --at net.py:46 dump/
    """
    console = Console.current()
    dump, arguments = shared.text_or_selectors(words, options)
    steps = console.even_if_partial(dump.trace, **arguments, **shared.syntax(options))
    if console.is_json:
        console.write_records(
            stage_record(step.stage)
            | {"count": step.count, "change": step.change, "missing_before": step.missing_before}
            for step in steps
        )
    else:
        console.write(trace_lines(steps, is_folded=not unfold))
    if any(step.count for step in steps):
        return 0
    console.hint(dump.hints(**arguments))
    return 1
