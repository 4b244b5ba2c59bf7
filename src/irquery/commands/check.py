from __future__ import annotations

from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.dump import Dump
from irquery.output.json import check_record, collective_fault_record
from irquery.output.text.reports import check_lines


@click.command("check", short_help="Does every file parse? Do the ranks agree?")
@shared.paths
@click.option("-v", "--verbose", is_flag=True, help="List the clean files too.")
@click.option("--collectives", is_flag=True, help="Check instead that the ranks cannot hang in their collectives.")
@shared.choice
@shared.output
def command(paths: tuple[str, ...], verbose: bool, collectives: bool, **options: Any) -> int:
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
        return _check_collectives(dump, console)
    checks = console.even_if_partial(dump.check)
    if console.is_json:
        console.write_records(map(check_record, checks))
    else:
        console.write(check_lines(checks, verbose))
    return 0 if all(check.is_clean for check in checks) else 1


def _check_collectives(dump: Dump, console: Console) -> int:
    from irquery.output.text.collectives import fault_lines

    faults = console.even_if_partial(dump.check_collectives)
    if console.is_json:
        console.write_records(map(collective_fault_record, faults))
    elif faults:
        console.write(fault_lines(faults))
    elif console.is_complete:
        console.write([["the ranks agree"]])
    return 1 if faults else 0
