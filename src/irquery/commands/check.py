from __future__ import annotations

from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.output.json import check_record
from irquery.output.text.reports import check_lines


@click.command("check", short_help="Does every part of every file parse?")
@shared.paths
@click.option("-v", "--verbose", is_flag=True, help="List the clean files too.")
@shared.choice
@shared.output
def command(paths: tuple[str, ...], verbose: bool, **options: Any) -> int:
    """Parse every part of every file, and report what was kept as raw text.

    Exits 1 if anything was, or if a file disagrees with its own totals.

    \b
    Example:
      irquery check dump/
    """
    console = Console.current()
    checks = console.even_if_partial(shared.open_dump(paths, options).check)
    if console.is_json:
        console.write_records(map(check_record, checks))
    else:
        console.write(check_lines(checks, verbose))
    return 0 if all(check.is_clean for check in checks) else 1
