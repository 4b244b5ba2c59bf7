"""Assertions on counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from irquery.diagnostics import Note
from irquery.dump import Dump
from irquery.queries.expectations import Bounds
from irquery.selectors.keywords import CountArguments, Selectors
from irquery.testing.failure_report import FailureReport, Source, describe, show_nodes

if TYPE_CHECKING:
    from typing_extensions import Unpack


__tracebackhide__ = True

_TEXT_ARGUMENTS = ("text", "regex", "ignore_case")


def _check(report: FailureReport, dump: Dump, bounds: Bounds, arguments: CountArguments, when: str = "") -> None:
    count = dump.count(**arguments)
    if bounds.are_met(count, report.notes):
        return
    if (text := arguments.get("text")) is not None:
        details = report.hints(dump, {"text": text})
    else:
        selectors = cast(Selectors, {name: value for name, value in arguments.items() if name not in _TEXT_ARGUMENTS})
        details = show_nodes("found", dump.find(**selectors))
        if count < max(bounds.exactly or 0, bounds.at_least or 0):
            details += report.hints(dump, selectors)
    raise report.failure(f"found {count}{when}", details)


def assert_count(
    dump: Source,
    count: int | None = None,
    *,
    at_least: int | None = None,
    at_most: int | None = None,
    **arguments: Unpack[CountArguments],
) -> None:
    """Assert how many nodes the selectors choose, or how many lines hold `text=`.

    assert_count(path, 2, op="Conv2D")
    """
    bounds = Bounds(count, at_least, at_most)
    if not all(bound is None or isinstance(bound, int) for bound in bounds):
        raise TypeError('the dump comes first, and counts are numbers: assert_count(path, 2, op="Conv2D")')
    if count is None and not at_least and at_most is None:
        raise TypeError("give a count, at_most, or an at_least above 0")
    with FailureReport(f"{bounds} of {describe(arguments)}") as report:
        _check(report, report.open(dump), bounds, arguments)


def assert_absent(dump: Source, **arguments: Unpack[CountArguments]) -> None:
    """Assert that no node matches the selectors, or that no line holds `text=`."""
    assert_count(dump, 0, **arguments)


def assert_change(dump: Source, stage: str, *, before: int, after: int, **arguments: Unpack[CountArguments]) -> None:
    """Assert the count just before a pass, and after it.

    assert_change(path, "insert_cast_cpu", before=13, after=32, op="Cast")
    """
    if not (isinstance(before, int) and isinstance(after, int)):
        raise TypeError("before and after are both numbers")
    with FailureReport(f"{before} of {describe(arguments)} before {stage} and {after} after it") as report:
        later = report.open(report.open(dump).stage(stage))
        del report.dumps[0]
        earlier = report.open(Dump(later._selection.predecessors()))
        _check(report, earlier, Bounds(before), arguments, " before it")
        # Notes about the first count are still shown, but they must not make the second count uncertain.
        report.notes[:] = [Note("warning", note.text) for note in report.notes if note.kind not in ("read", "note")]
        _check(report, later, Bounds(after), arguments, " after it")
