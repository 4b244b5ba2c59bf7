from __future__ import annotations

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.output.json import explanation_record
from irquery.output.text.explanations import explanation_lines
from irquery.queries.explain.explain import explain_all


@click.command("explain", short_help="Why did a compile fail, and on which of my lines?")
@click.argument("path", type=click.Path(readable=False))
@shared.all_frames
@shared.rank
@shared.output
def command(path: str, all_frames: bool, rank: int | None) -> None:
    """Show the error, your own line, the failing operator and its inputs, and the call stack.

    PATH is an analyze_fail.ir or .dat file, a folder that holds one (for each rank), a saved error
    log, or - for a pasted traceback.

    \b
    Examples:
      irquery explain rank_0/om/analyze_fail.ir
      python train.py 2>&1 | irquery explain -
    """
    console = Console.current()
    explanations = console.even_if_partial(explain_all, path, rank)
    if console.is_json:
        console.write_records(map(explanation_record, explanations))
        return
    for index, explanation in enumerate(explanations):
        if index > 0:
            console.write_blank_line()
        if len(explanations) > 1:
            console.write([[(f"== {explanation.file}", "strong")]])
        console.write(explanation_lines(explanation, all_frames))
