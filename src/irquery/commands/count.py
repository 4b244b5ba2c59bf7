from __future__ import annotations

from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.queries.count import Bounds
from irquery.selectors.group_keys import FILE_KEYS, KEY_NAMES


def _complete_key(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    return [name.removesuffix("KEY") for name in KEY_NAMES if name.startswith(start)]


@click.command("count", short_help="Count lines of text, or nodes.")
@shared.text_and_paths
@shared.text_syntax
@shared.selectors
@click.option(
    "--by",
    metavar="KEY",
    shell_complete=_complete_key,
    multiple=True,
    help=f"Break the count down by {', '.join(KEY_NAMES)}. May be repeated.",
)
@click.option("--expect", type=click.IntRange(0), metavar="N", help="Exit 1 unless the count is N.")
@click.option("--min", type=click.IntRange(0), metavar="N", help="Exit 1 if the count is below N.")
@click.option("--max", type=click.IntRange(0), metavar="N", help="Exit 1 if the count is above N.")
@shared.choice
@shared.output
def command(words: tuple[str, ...], by: tuple[str, ...], **options: Any) -> int:
    """Count the lines that hold TEXT, as `grep | wc -l` does, or the nodes that the selectors choose.

    Of a folder, each compile's validate stage is read. Different selectors must all hold; a repeated
    one means "or". Zero is an answer, and exits 0.

    \b
    Examples:
      irquery count --op Conv2D dump/
      irquery count --at net.py:46 --expect 2 dump/
      irquery count --nodes --by op dump/
      irquery count 'return x + 1' 'dump/*validate*.ir'
    """
    console = Console.current()
    has_node_key = any(key not in FILE_KEYS for key in by)
    if has_node_key or (by and len(words) == 1):  # There is no TEXT, so nodes are counted.
        options["nodes"] = True
    dump, arguments = shared.text_or_selectors(words, options)
    if by:
        from irquery.output.text.reports import count_lines

        counts = console.even_if_partial(
            dump.count_by, by[0] if len(by) == 1 else by, **arguments, **shared.syntax(options)
        )
        total = sum(counts.values())
        if console.is_json:
            console.write_records({"key": key, "count": count} for key, count in counts.items())
        else:
            console.write(count_lines(counts, with_bars=console.is_terminal))
    else:
        total = console.even_if_partial(dump.count, **arguments, **shared.syntax(options))
        console.write([[f'{{"count": {total}}}' if console.is_json else str(total)]])
    if not console.is_complete:
        return 2
    bounds = Bounds(options["expect"], options["min"], options["max"])
    is_met = bounds.are_met(total, console.notes)
    is_expected = is_met and bounds != Bounds()
    if total == 0 and not console.is_quiet and not is_expected:
        console.hint(dump.hints(**arguments))
    if not is_met:
        console.say("failed", f"wanted {bounds}, counted {total}")
    return 0 if is_met else 1
