from __future__ import annotations

from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.output.json import difference_record, tensor_record
from irquery.output.text.tensors import difference_lines, first_nan_lines, tensor_lines, worst_lines
from irquery.queries.tensors.first_difference import first_difference, worst_differences
from irquery.queries.tensors.first_nan import first_nan as find_first_nan
from irquery.queries.tensors.listing import tensors


@click.command("tensors", short_help="Where does each dumped tensor come from? Where is the first NaN?")
@shared.paths
@click.option("--graphs", type=click.Path(), help="The back-end graph, or its folder, if it is not under PATH.")
@click.option("--iteration", type=click.IntRange(0), metavar="N", help="Only this iteration.")
@shared.rank
@shared.user_code
@click.option("--stats", is_flag=True, help="Add NaN and Inf counts, and min, max and mean of the rest.")
@click.option("--first-nan", is_flag=True, help="Name the first node that makes NaN or Inf from clean inputs.")
@click.option("--against", type=click.Path(), help="Name the first output that differs in this other run.")
@click.option("--worst", type=click.IntRange(1), metavar="N", help="With --against, list the N largest errors.")
@click.option("--rtol", type=float, metavar="R", help="The relative tolerance. Default: by the coarser dtype.")
@click.option("--atol", type=float, metavar="A", help="The absolute tolerance. Default: R times the mean magnitude.")
@shared.selectors
@shared.output
def command(paths: tuple[str, ...], stats: bool, first_nan: bool, **options: Any) -> int:
    """List the tensor files of a data dump in execution order, each with its node and source line.

    Selectors choose tensors by their nodes. --stats and --first-nan need NumPy, unless the dump has
    a statistic.csv. So does --against, which exits with 0 if the runs are equal and 1 if they differ.

    \b
    Examples:
      irquery tensors --first-nan data_dump/
      irquery tensors float32_run/ --against float16_run/
      irquery tensors float32_run/ --against float16_run/ --worst 10
      irquery tensors --at net.py:24 --iteration 1 --stats data_dump/
    """
    console = Console.current()
    choices = {name: options[name] for name in ("graphs", "iteration", "rank", "user_code")} | shared.given_selectors(
        options
    )
    tolerance = {name: options[name] for name in ("rtol", "atol") if options[name] is not None}
    if options["against"] is not None:
        if stats or first_nan or len(paths) != 1:
            raise click.UsageError("--against compares one PATH with one other, without --stats or --first-nan")
        return _compare(console, paths[0], options["against"], options["worst"], choices | tolerance)
    if tolerance or options["worst"]:
        raise click.UsageError("--worst, --rtol and --atol need --against")
    choices |= {"on_note": console.note, "on_progress": console.progress.report}
    if first_nan:
        first = console.even_if_partial(find_first_nan, *paths, **choices)
        found = [first] if first else []
    else:
        found = console.even_if_partial(tensors, *paths, stats=stats, **choices)
    if console.is_json:
        console.write_records(map(tensor_record, found))
    elif found:
        console.write(first_nan_lines(found[0]) if first_nan else tensor_lines(found))
    if not found and not first_nan and console.is_complete:
        console.hint(["no tensor's node matches"])
    return 0 if found else 1


def _compare(console: Console, path: str, other: str, worst: int | None, choices: dict[str, Any]) -> int:
    choices |= {"on_note": console.note, "on_progress": console.progress.report}
    if worst:
        found = console.even_if_partial(worst_differences, path, other, worst, **choices)
    else:
        first = console.even_if_partial(first_difference, path, other, **choices)
        found = [first] if first else []
    if console.is_json:
        console.write_records(map(difference_record, found))
    elif found:
        console.write(worst_lines(found) if worst else difference_lines(found[0]))
    return 1 if any(each.differing or not each.agrees for each in found) else 0
