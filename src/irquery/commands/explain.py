from __future__ import annotations

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.errors import NoFailureError
from irquery.gaps import Note
from irquery.output.json import explanation_record
from irquery.output.text.explanations import failure_lines
from irquery.queries.explain.explain import explain_all


@click.command("explain", short_help="Why did a run fail, and on which of my lines?")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False))
@shared.all_frames
@shared.rank
@shared.user_code
@shared.output
def command(paths: tuple[str, ...], all_frames: bool, rank: tuple[int, ...] | None, user_code: tuple[str, ...]) -> int:
    """Show the error, your own line, the failing operator and its inputs, and the call stack.

    PATH is the folder where the program ran, a saved error log, an analyze_fail.ir or .dat file,
    a dump, or - for a pasted traceback. All of them are read together.

    Exits 1 if the logs show no sign of a failure.

    \b
    Examples:
      irquery explain .
      irquery explain train.log dump/
      python train.py 2>&1 | irquery explain -
    """
    console = Console.current()
    try:
        explanations = console.even_if_partial(explain_all, paths, rank, user_code=user_code)
    except NoFailureError as error:
        if not error.endings:
            raise
        if console.is_json:
            console.note(Note("note", " ".join(error.endings)))
        else:
            console.write([line] for line in error.endings)
        return 1
    for explanation in explanations:
        for warning in explanation.warnings:
            console.note(Note("warning", warning))
    if console.is_json:
        console.write_records(map(explanation_record, explanations))
    else:
        console.write(failure_lines(explanations, all_frames))
    return 0
