from __future__ import annotations

import gc
from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.viewing import view


@click.command("view", short_help="One offline page: source, passes and graph, linked.")
@shared.paths
@click.option("-o", "--output", metavar="FILE", required=True, type=click.Path(readable=False), help="Write to FILE.")
@click.option("--source-root", metavar="DIR", type=click.Path(), help="Put whole source files from DIR in the page.")
@click.option("--profile", metavar="PATH", help="Add the times from this folder or table of the profiler.")
@shared.choice
@shared.messages
def command(paths: tuple[str, ...], output: str, source_root: str | None, **options: Any) -> None:
    """Write one HTML file that opens from disk, makes no request, and can be attached to a bug report.

    It shows your source with each line's nodes or cost, what each pass changed, the graph around a node,
    and the memory over the step. PATH can also be a log, as for explain; the page then opens on the line
    that failed. Without --source-root it holds only the source lines that the dump quotes.

    \b
    Examples:
      irquery view dump/ -o report.html --source-root .
      irquery view train.log dump/ -o report.html
    """
    gc.set_threshold(5_000_000)  # Collect garbage rarely: almost every object is needed until the page is written.
    view(*paths, file=output, source_root=source_root, profile=options["profile"], **shared.load_arguments(options))
    if output != "-" and not Console.current().is_quiet:
        Console.current().say("wrote", output)
