from __future__ import annotations

from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.output.exports import FORMATS


@click.command("export", short_help="The graph as JSON Lines, CSV, DOT or IR text.")
@shared.paths
@click.option("--format", type=click.Choice([*FORMATS, "json"]), help="By default, that of FILE's extension, or jsonl.")
@click.option("--json", "format", flag_value="jsonl", help="The same as --format jsonl.")
@click.option(
    "-o", "--output", metavar="FILE", type=click.Path(readable=False), help="Write to FILE, or a fixture to DIR/."
)
@shared.selectors
@shared.choice
@shared.messages
def command(paths: tuple[str, ...], format: str | None, output: str | None, **options: Any) -> int:
    """Write nodes as JSON Lines or CSV, a graph for Graphviz, or canonical IR text that irquery reads back.

    With selectors, DOT shows the selected nodes and their neighbours.

    \b
    Examples:
      irquery export dump/ | jq .op
      irquery export --format dot --op Conv2D dump/ | dot -Tsvg > conv.svg
      irquery export dump/ -o saved.ir
      irquery export --format ir --stage validate --stage graph_build dump/ -o fixture/
    """
    dump, selectors = shared.open_dump(paths, options), shared.given_selectors(options)
    if output in (None, "-"):
        Console.current().write_file_text(dump.iter_export(format or "jsonl", **selectors))
    else:
        dump.export(output, format, **selectors)
    if not selectors or any(dump.iter_find(**selectors)):
        return 0
    Console.current().hint(dump.hints(**selectors) or ["nothing matches"])
    return 1
