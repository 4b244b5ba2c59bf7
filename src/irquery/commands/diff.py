from __future__ import annotations

from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.comparison import diff
from irquery.output.json import change_record
from irquery.output.text.diffs import diff_lines


@click.command("diff", short_help="What differs between two graphs, stages or runs?")
@click.argument("a", type=click.Path(readable=False))
@click.argument("b", type=click.Path(readable=False), required=False)
@click.option("--from", "before", metavar="STAGE", help="The stage of A.")
@click.option("--to", "after", metavar="STAGE", help="The stage of B, or of A if there is no B.")
@click.option("--isomorphic", is_flag=True, help="Compare operators, wiring and constants only.")
@click.option("--ignore-attr", metavar="KEY", multiple=True, help="Do not compare this attribute. May be repeated.")
@shared.choice
@shared.output
def command(a: str, b: str | None, before: str | None, after: str | None, isomorphic: bool, **options: Any) -> int:
    """Compare two files or dump folders, or two stages of one dump.

    Nodes are paired by structure. Numbering, names, addresses, unique ids, attribute order and
    locations are ignored. Exits 0 if the graphs are equal as printed, and 1 if not.

    \b
    Examples:
      irquery diff yesterday/ today/
      irquery diff dump/ --from opt_a --to validate
    """
    if b is None and not (before or after):
        raise click.UsageError("give a second path, or --from STAGE and --to STAGE.")
    console = Console.current()
    old = shared.open_dump([a], options | {"stage": before or options["stage"]})
    new = shared.open_dump([b or a], options | {"stage": after or options["stage"]})
    changes = diff(old, new, isomorphic=isomorphic, ignore_attr=options["ignore_attr"], on_note=console.note)
    if console.is_json:
        console.write_records(map(change_record, changes))
    else:
        console.write(diff_lines(changes) if changes else [["isomorphic" if isomorphic else "equal"]])
    return 1 if changes else 0
