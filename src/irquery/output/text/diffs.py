"""Changes between graphs, as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import filterfalse

from irquery.model.graph import Node
from irquery.output.text.nodes import cells, dump_place
from irquery.output.text.terminal import Line, Span, shorten, table
from irquery.queries.diff.changes import Change, bookkeeping_key

_SIGNS = {"added": "+", "removed": "-", "changed": "~"}


def _title(change: Change) -> str:
    before = change.before.op if isinstance(change.before, Node) else change.op
    return change.op if before == change.op else f"{before} -> {change.op}"


def count_changes(changes: Sequence[Change]) -> Counter[tuple[str, str]]:
    """Count changes by their operator and their kind."""
    return Counter((_title(change), change.change) for change in changes)


class Bookkeeping:
    """Counts the changed attributes that only the compiler cares about. They would hide the other changes."""

    def __init__(self) -> None:
        self.nodes = 0
        """How many nodes have no other change."""
        self.keys: Counter[str] = Counter()

    def fold(self, changes: Sequence[Change]) -> list[Change]:
        """Return the changes without those attributes."""
        kept = []
        for change in changes:
            self.keys.update(filter(None, map(bookkeeping_key, change.aspects)))
            if change.is_bookkeeping:
                self.nodes += 1
            else:
                kept.append(change._replace(aspects=tuple(filterfalse(bookkeeping_key, change.aspects))))
        return kept


def summary_lines(counts: Counter[tuple[str, str]], bookkeeping: Bookkeeping) -> Iterator[Line]:
    titles: Counter[str] = Counter()
    kinds: Counter[str] = Counter()
    for (title, kind), count in counts.items():
        titles[title] += count
        kinds[kind] += count
    if kinds:
        yield [(", ".join(f"{kinds[kind]} {kind}" for kind in _SIGNS if kinds[kind]), "strong")]
    rows: list[Line] = []
    for title, _ in titles.most_common():
        row: list[Span] = [" ", title]
        for kind, sign in _SIGNS.items():
            count = counts[title, kind]
            row.append((f"{sign}{count}" if count else "", kind))
        rows.append(row)
    yield from table(rows, right=[2, 3, 4])
    if bookkeeping.keys:
        keys = ", ".join(f"{key} on {count}" for key, count in bookkeeping.keys.most_common())
        yield [f"bookkeeping attributes, which --json lists, changed: {keys}"]


def aspect_texts(change: Change) -> list[str]:
    return [
        f"{what}: {shorten(before or '(none)', 70)} -> {shorten(after or '(none)', 70)}"
        for what, before, after in change.aspects
    ]


def change_lines(changes: Sequence[Change]) -> Iterator[Line]:
    rows: list[Line] = [
        [(_SIGNS[change.change], change.change), *cells(value), dump_place(value)]
        for change in changes
        if (value := change.after or change.before)
    ]
    for change, row in zip(changes, table(rows, widest=56), strict=True):
        yield row
        yield from (["     ", text] for text in aspect_texts(change))


def diff_lines(changes: Sequence[Change], limit: int | None = None) -> Iterator[Line]:
    bookkeeping = Bookkeeping()
    changes = bookkeeping.fold(changes)
    yield from summary_lines(count_changes(changes), bookkeeping)
    yield []
    shown = changes[:limit]
    yield from change_lines(shown)
    if len(shown) < len(changes):
        yield [f"... and {len(changes) - len(shown)} more"]
