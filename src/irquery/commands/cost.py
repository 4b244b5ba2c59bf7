from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.errors import IrqueryError
from irquery.gaps import Note
from irquery.selectors.group_keys import key_names

if TYPE_CHECKING:
    from irquery.queries.cost.step_memory import PeakMemory


@click.command("cost", short_help="Sum FLOPs and memory by line or by layer.")
@shared.paths
@shared.selectors
@click.option("--by", metavar="KEY", multiple=True, help=f"Sum by {', '.join(key_names())}. May be repeated.")
@click.option("--depth", type=click.IntRange(1), metavar="N", help="Sum by the first N segments of the scope or layer.")
@click.option("--peak", is_flag=True, help="Show the most memory in use at one time, and what holds it.")
@click.option("--profile", metavar="PATH", help="Add the times from this folder or table of the profiler.")
@click.option("--against", metavar="PATH", help="Show the difference from this other dump.")
@shared.choice
@shared.output
def command(paths: tuple[str, ...], by: tuple[str, ...], depth: int | None, **options: Any) -> int:
    """Show where the work goes: by line, unless --by or --depth is given.

    flops is twice the multiply-adds of matrix products, convolutions, attention and LSTMs. bytes is the size of
    the results that take new memory. saved is the part that the forward pass makes and the backward pass reads.
    comm is what a rank hands to collectives in one step, or gets from a receive.

    \b
    Examples:
      irquery cost dump/
      irquery cost --by layer --depth 2 dump/
      irquery cost --backward --by op dump/
      irquery cost --by cause dump/
      irquery cost --peak --by layer dump/ --against other/
    """
    from irquery.output.json import cost_record
    from irquery.output.text.cost import cost_lines

    console = Console.current()
    dump = shared.open_dump(paths, options)
    selectors = shared.given_selectors(options)
    against = options["against"]
    keys = by[0] if len(by) == 1 else by or None
    if options["peak"]:
        if selectors or options["profile"]:
            raise click.UsageError("--peak is of the whole step, so it takes no selector and no --profile.")
        return _show_peaks(console.even_if_partial(dump.peak_memory, keys, depth=depth, against=against), console)
    rows = console.even_if_partial(
        dump.cost, keys, depth=depth, profile=options["profile"], against=against, **selectors
    )
    if not rows:
        if console.is_complete and not console.is_quiet:
            console.hint(dump.hints(**selectors))
        return 1
    console.note(Note("note", "bytes are sums over all results, not peak memory; --peak shows that"))
    if console.is_json:
        console.write_records(cost_record(row) for row in rows)
    else:
        console.write(cost_lines(rows, with_bars=console.is_terminal))
    return 0


def _show_peaks(peaks: Sequence[PeakMemory], console: Console) -> int:
    from irquery.output.json import peak_record
    from irquery.output.text.peak import peak_lines
    from irquery.queries.cost.peak import main_peaks

    if console.is_json:
        console.write_records(map(peak_record, peaks))
    else:
        console.write(peak_lines(peaks, with_chart=console.is_terminal))
    reasons = dict.fromkeys(
        peak.reason for each in main_peaks(peaks) for peak in (each, each.other) if peak and peak.reason
    )
    if reasons and console.is_complete:
        raise IrqueryError("\n".join(f"the dump cannot tell the peak: {reason}" for reason in reasons))
    return 0
