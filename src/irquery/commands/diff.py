from __future__ import annotations

import pickle
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.comparison import diff_pairs
from irquery.files.io import read_once
from irquery.output.json import change_record
from irquery.output.text.diffs import Bookkeeping, change_lines, count_changes, summary_lines
from irquery.queries.diff.changes import Change

_ITEMS_PER_BATCH = 500


class _HeldOutput:
    """The lines or records of the changes, compressed, and without their nodes.

    They wait until every pair is compared: the summary comes first, and an error must leave no partial answer.
    """

    def __init__(self, is_json: bool) -> None:
        self.is_json = is_json
        self.counts: Counter[tuple[str, str]] = Counter()
        self.bookkeeping = Bookkeeping()
        self._batches: list[bytes] = []

    def add(self, changes: list[Change]) -> None:
        changes = changes if self.is_json else self.bookkeeping.fold(changes)
        self.counts += count_changes(changes)
        items = map(change_record, changes) if self.is_json else change_lines(changes)
        while batch := list(islice(items, _ITEMS_PER_BATCH)):
            self._batches.append(zlib.compress(pickle.dumps(batch), level=1))

    def __iter__(self) -> Iterator[Any]:
        for batch in self._batches:
            yield from pickle.loads(zlib.decompress(batch))


def _read_side(text: str | None) -> dict[str, Any]:
    """Return the options that a value of --from or --to stands for, such as `rank=1,validate`."""
    chosen: dict[str, Any] = {}
    for part in text.split(",") if text else ():
        key, has_key, value = (word.strip() for word in part.partition("="))
        if not has_key:
            key, value = "stage", key
        if key in chosen:
            raise click.UsageError(f"{text!r} gives the {key} twice.")
        if (key == "stage" and value) or (key, value) == ("compile", "last"):
            chosen[key] = value
        elif key in ("compile", "rank") and value.isdecimal():
            chosen[key] = int(value)
        else:
            raise click.UsageError(f"cannot read {part!r}: give a stage, compile=N, compile=last or rank=N.")
    return chosen


@click.command("diff", short_help="What differs between two graphs, stages or runs?")
@click.argument("a", type=click.Path(readable=False))
@click.argument("b", type=click.Path(readable=False), required=False)
@click.option("--from", "before", metavar="STAGE", help="The stage of A, or compile=N, or rank=N. Commas join them.")
@click.option("--to", "after", metavar="STAGE", help="The same for B or A. Alone, it shows what that pass did.")
@click.option("--isomorphic", is_flag=True, help="Compare operators, wiring and constants only.")
@click.option("--ignore-attr", metavar="KEY", multiple=True, help="Do not compare this attribute: a name or a glob.")
@shared.selectors
@shared.choice
@shared.output
def command(a: str, b: str | None, before: str | None, after: str | None, isomorphic: bool, **options: Any) -> int:
    """Compare two files or dump folders, or two stages, compiles or ranks of one dump.

    Nodes are paired by structure. Numbering, names, addresses, unique ids, attribute order and
    locations are ignored. With selectors, only the changes of those nodes count.
    Exits 0 if the graphs are equal as printed, and 1 if not.

    \b
    Examples:
      irquery diff yesterday/ today/
      irquery diff dump/ --to insert_cast_cpu
      irquery diff dump/ --from opt_a --to validate
      irquery diff dump/ --from compile=0 --to compile=2
    """
    if b is None and not (before or after):
        raise click.UsageError("give a second path, or --to STAGE.")
    console = Console.current()
    old_options, new_options = options | _read_side(before), options | _read_side(after)
    is_one_pass = b is None and before is None and not options["stage"] and bool(new_options["stage"])
    for key in ("compile", "rank"):
        if b is None and not is_one_pass and (old_options[key] is None) != (new_options[key] is None):
            raise click.UsageError(f"give {key}=N in both --from and --to.")
    a = read_once(a)  # Without B, both sides come from one reading of a pipe.
    new = shared.open_dump([b or a], new_options)
    old = new.before() if is_one_pass else shared.open_dump([a], old_options)
    held = _HeldOutput(console.is_json)
    selectors = shared.given_selectors(options)
    unprinted = diff_pairs(old, new, held.add, isomorphic, options["ignore_attr"], selectors, console.note)
    is_different = bool(held.counts or held.bookkeeping.nodes)
    if console.is_json:
        console.write_records(held)
    elif is_different:
        console.write([*summary_lines(held.counts, held.bookkeeping), []])
        console.write(held)
    else:
        console.write([["isomorphic" if isomorphic else "equal", " as printed" if unprinted else ""]])
    return 1 if is_different else 0
