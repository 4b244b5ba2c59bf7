from __future__ import annotations

from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.dump import Dump
from irquery.gaps import Note
from irquery.output.json import check_record, collective_fault_record
from irquery.output.text.reports import check_lines


def _read_groups(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[int]]:
    groups = {}
    for text in texts:
        name, _, ranks = text.rpartition("=")
        if not name or not all(rank.strip().isdecimal() for rank in ranks.split(",")):
            raise click.BadParameter(f"write the name and the ranks, as in pair=0,1, and not {text}")
        groups[name] = [int(rank) for rank in ranks.split(",")]
    return groups


@click.command("check", short_help="Does every file parse? Do the ranks agree?")
@shared.paths
@click.option("-v", "--verbose", is_flag=True, help="List the clean files too.")
@click.option("--collectives", is_flag=True, help="Check instead that the ranks cannot hang in their collectives.")
@click.option(
    "--group",
    "groups",
    multiple=True,
    metavar="NAME=0,1,2",
    callback=_read_groups,
    help="With --collectives: the ranks of a group that the dump only names.",
)
@shared.choice
@shared.output
def command(
    paths: tuple[str, ...], verbose: bool, collectives: bool, groups: dict[str, list[int]], **options: Any
) -> int:
    """Parse every part of every file, and report what was kept as raw text.

    Exits 1 if anything was, or if a file disagrees with its own totals.

    With --collectives, exits 0 if the ranks agree, 1 if they do not, and 2 if the dump cannot tell.

    \b
    Examples:
      irquery check dump/
      irquery check --collectives dump/
    """
    console, dump = Console.current(), shared.open_dump(paths, options)
    if collectives:
        return _check_collectives(dump, console, groups)
    if groups:
        raise click.UsageError("--group needs --collectives")
    checks = console.even_if_partial(dump.check)
    if console.is_json:
        console.write_records(map(check_record, checks))
    else:
        console.write(check_lines(checks, verbose))
    return 0 if all(check.is_clean for check in checks) else 1


def _check_collectives(dump: Dump, console: Console, groups: dict[str, list[int]]) -> int:
    from irquery.output.text.collectives import agreement, fault_lines

    faults = console.even_if_partial(dump.check_collectives, groups=groups)
    if console.is_json:
        console.write_records(map(collective_fault_record, faults))
        for text in faults.assumes:
            console.note(Note("note", f"assumes: {text}"))
    elif faults:
        console.write(fault_lines(faults))
    elif console.is_complete:
        console.write([[agreement(faults.assumes)]])
    return 1 if faults else 0
