from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.files.stage_selection import EACH, is_in_part, part_text
from irquery.queries.count import Bounds
from irquery.selectors.group_keys import file_key_names, key_names


def _complete_key(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    return [name.removesuffix("KEY") for name in key_names() if name.startswith(start)]


@click.command("count", short_help="Count lines of text, or nodes.")
@shared.text_and_paths
@shared.text_syntax
@shared.selectors
@click.option("--params", is_flag=True, help="Count the parameters that find --params lists.")
@click.option(
    "--by",
    metavar="KEY",
    shell_complete=_complete_key,
    multiple=True,
    help=f"Break the count down by {', '.join(key_names())}. May be repeated.",
)
@click.option("--expect", type=click.IntRange(0), metavar="N", help="Exit 1 unless the count is N.")
@click.option("--min", type=click.IntRange(0), metavar="N", help="Exit 1 if the count is below N.")
@click.option("--max", type=click.IntRange(0), metavar="N", help="Exit 1 if the count is above N.")
@shared.choice_or_each
@shared.output
def command(words: tuple[str, ...], by: tuple[str, ...], params: bool, **options: Any) -> int:
    """Count the lines that hold TEXT, as `grep | wc -l` does, or the nodes that the selectors choose.

    Of a folder, each compile's validate stage is read. Different selectors must all hold; a repeated
    one means "or". Zero is an answer, and exits 0. With --rank each or --compile each, --expect,
    --min and --max must hold for each by itself.

    \b
    Examples:
      irquery count --op Conv2D dump/
      irquery count --at net.py:46 --expect 2 dump/
      irquery count --op AllReduce --rank each --expect 4 dump/
      irquery count --nodes --by op dump/
      irquery count 'return x + 1' 'dump/*validate*.ir'
    """
    console = Console.current()
    has_node_key = any(key not in file_key_names() for key in by)
    if params or has_node_key or (by and len(words) == 1):  # There is no TEXT.
        options["nodes"] = True
    each = _take_each(options)
    dump, arguments = shared.text_or_selectors(words, options)
    totals = dict.fromkeys(dump.split(*each) if each else [()], 0)
    question: dict[str, Any] = arguments | shared.syntax(options) | {"params": params}
    if keys := [*each, *(key for key in by if key not in each)]:
        counts = console.even_if_partial(dump.count_by, keys, **question)
        for values, count in counts.items():
            totals[cast("tuple[int, ...]", values)[: len(each)]] += count
        _write_rows(console, counts)
    else:
        totals[()] = total = console.even_if_partial(dump.count, **question)
        console.write([[f'{{"count": {total}}}' if console.is_json else str(total)]])
    if not console.is_complete:
        return 2
    bounds = Bounds(options["expect"], options["min"], options["max"])
    failed = {}
    for numbers, total in totals.items():
        if not bounds.are_met(total, console.remarks, partial(is_in_part, each, numbers)):
            failed[numbers] = total
    is_expected = not failed and bounds != Bounds()
    if not any(totals.values()) and not (console.is_quiet or is_expected or params):
        console.hint(dump.hints(**arguments))
    for numbers, total in failed.items():
        console.say("failed", f"wanted {bounds}, counted {total} {part_text(each, numbers)}")
    return 1 if failed else 0


def _take_each(options: dict[str, Any]) -> list[Any]:
    """Remove `each` from the values of --rank and --compile, and return the names of those that had it."""
    names = [name for name in ("rank", "compile") if EACH in (options[name] or ())]
    for name in names:
        options[name] = [value for value in options[name] if value != EACH] or None
    return names


def _write_rows(console: Console, counts: Mapping[Any, int]) -> None:
    from irquery.output.text.reports import count_lines

    rows = {key[0] if len(key) == 1 else key: count for key, count in counts.items()}
    if console.is_json:
        console.write_records({"key": key, "count": count} for key, count in rows.items())
    else:
        console.write(count_lines(rows, with_bars=console.is_terminal))
