from __future__ import annotations

from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.diagnostics import Note
from irquery.selectors.group_keys import KEY_NAMES


@click.command("cost", short_help="Sum FLOPs and memory by line or by layer.")
@shared.paths
@shared.selectors
@click.option("--by", metavar="KEY", multiple=True, help=f"Sum by {', '.join(KEY_NAMES)}. May be repeated.")
@click.option("--depth", type=click.IntRange(1), metavar="N", help="Sum by the first N segments of the scope or layer.")
@click.option("--profile", metavar="PATH", help="Add the times from this folder or table of the profiler.")
@shared.choice
@shared.output
def command(paths: tuple[str, ...], by: tuple[str, ...], depth: int | None, **options: Any) -> int:
    """Show where the work goes: by line, unless --by or --depth is given.

    flops is twice the multiply-adds of matrix products and convolutions. bytes is the size of the results
    that take new memory, and saved is the part of it that the forward pass makes and the backward pass reads.

    \b
    Examples:
      irquery cost dump/
      irquery cost --by layer --depth 2 dump/
      irquery cost --backward --by op dump/
    """
    from irquery.output.json import cost_record
    from irquery.output.text.cost import cost_lines

    console = Console.current()
    dump = shared.open_dump(paths, options)
    selectors = shared.given_selectors(options)
    keys = by[0] if len(by) == 1 else by or None
    rows = console.even_if_partial(dump.cost, keys, depth=depth, profile=options["profile"], **selectors)
    if not rows:
        if console.is_complete and not console.is_quiet:
            console.hint(dump.hints(**selectors))
        return 1
    console.note(Note("note", "bytes are sums over all results, not peak memory"))
    if console.is_json:
        console.write_records(cost_record(row) for row in rows)
    else:
        console.write(cost_lines(rows, with_bars=console.is_terminal))
    return 0
