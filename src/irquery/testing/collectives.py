"""The assertion that the ranks of a job cannot hang in their collectives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from irquery.output.text.collectives import fault_lines
from irquery.output.text.terminal import render
from irquery.testing.failure_report import CompileChoice, FailureReport, Source

__tracebackhide__ = True


def assert_collectives_agree(
    dump: Source, *, compile: CompileChoice = None, groups: Mapping[str, Sequence[int]] | None = None
) -> None:
    """Assert that all members of each group make the same calls, and that no ranks wait for each other."""
    with FailureReport("the ranks to agree in their collectives") as report:
        for opened in report.open_chosen(dump, None, compile, None):
            if faults := opened.check_collectives(groups=groups):
                raise report.failure("they do not", map(render, fault_lines(faults)))
