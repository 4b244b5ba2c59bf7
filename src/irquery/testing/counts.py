"""Assertions on counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from irquery.diagnostics import listing
from irquery.dump import Dump
from irquery.errors import IrqueryError
from irquery.files.stage_choice import ALL, Default, choose_stages
from irquery.files.stage_names import FINAL_STAGES, TYPE_INFERENCE, VALIDATE, parse_name
from irquery.gaps import Slip, ignore
from irquery.queries.count import Bounds
from irquery.selectors.selector import CountArguments, Selectors
from irquery.spelling import did_you_mean, misspelt
from irquery.testing.failure_report import (
    CompileChoice,
    FailureReport,
    RankChoice,
    Source,
    StageChoice,
    describe,
    show_nodes,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


__tracebackhide__ = True

_TEXT_ARGUMENTS = ("text", "regex", "ignore_case", "params")


def _check(report: FailureReport, dump: Dump, bounds: Bounds, arguments: CountArguments, when: str = "") -> None:
    count = dump.count(**arguments)
    if report.meets(bounds, count):
        return
    if (text := arguments.get("text")) is not None:
        details = report.hints(dump, {"text": text})
    else:
        selectors = cast(Selectors, {name: value for name, value in arguments.items() if name not in _TEXT_ARGUMENTS})
        is_params = arguments.get("params")
        details = show_nodes("found", dump.find_params(**selectors) if is_params else dump.find(**selectors))
        if count < max(bounds.exactly or 0, bounds.at_least or 0) and not is_params:
            details += report.hints(dump, selectors)
    raise report.failure(f"found {count}{when}", details)


def assert_count(
    dump: Source,
    count: int | None = None,
    *,
    at_least: int | None = None,
    at_most: int | None = None,
    stage: StageChoice = None,
    compile: CompileChoice = None,
    rank: RankChoice = None,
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
        for opened in report.open_chosen(dump, stage, compile, rank):
            _check(report, opened, bounds, arguments)


def assert_absent(
    dump: Source,
    *,
    stage: StageChoice = None,
    compile: CompileChoice = None,
    rank: RankChoice = None,
    **arguments: Unpack[CountArguments],
) -> None:
    """Assert that no node matches the selectors, or that no line holds `text=`."""
    assert_count(dump, 0, stage=stage, compile=compile, rank=rank, **arguments)


def assert_change(
    dump: Source,
    stage: str,
    *,
    before: int,
    after: int,
    compile: CompileChoice = None,
    rank: RankChoice = None,
    **arguments: Unpack[CountArguments],
) -> None:
    """Assert the count just before a pass, and after it.

    assert_change(path, "insert_cast_cpu", before=13, after=32, op="Cast")
    """
    if not (isinstance(before, int) and isinstance(after, int)):
        raise TypeError("before and after are both numbers")
    with FailureReport(f"{before} of {describe(arguments)} before {stage} and {after} after it") as report:
        for later in report.open_chosen(dump, stage, compile, rank):
            earlier = report.open(later.before())
            _check(report, earlier, Bounds(before), arguments, " before it")
            _check(report, later, Bounds(after), arguments, " after it")


def _likely_stages(typed: str, names: set[str]) -> list[str]:
    """Return the stages that a missing one may be a misspelling of. A file's name stands for its stage."""
    names = names | {VALIDATE, TYPE_INFERENCE, *FINAL_STAGES}
    of_file = parse_name(typed).stage
    if typed in names:
        return []
    return [of_file] if of_file in names else misspelt(of_file, names)


def assert_stage(
    dump: Source, stage: str, count: int | None = None, *, compile: CompileChoice = None, rank: RankChoice = None
) -> None:
    """Assert how many files a stage has. Without a count, assert that it has some.

    assert_stage(path, "validate", 2)
    """
    if not isinstance(stage, str) or not stage or "#" in stage or not isinstance(count, int | None):
        raise TypeError('give the name of a stage, without #K, and a number: assert_stage(path, "validate", 2)')
    bounds = Bounds(at_least=1) if count is None else Bounds(count)
    with FailureReport(f"{bounds} of the files of stage {stage}") as report:
        for opened in report.open_chosen(dump, ALL, compile, rank):
            stages = opened.stages()
            catalog, choice = opened._selection.catalog, opened._selection.choice._replace(stage=())
            details = []
            try:
                chosen = Dump(opened._selection, ignore).stage(stage)
            except IrqueryError as error:
                files = []
                details.append(str(error))
                report.remarks += choose_stages(catalog, choice).remarks  # A compile may have stopped early.
                if near := _likely_stages(stage, {each.name for each in stages}):
                    report.remarks.append(Slip(did_you_mean("stage", stage, near)))
            else:
                report.remarks += choose_stages(catalog, choice, Default.ALL).remarks  # What the folder lacks.
                chosen.modules()  # This raises if a file was cut off.
                names = {each.name for each in chosen._selection.choose().stages}
                files = [each.file for each in stages if each.name in names]
            if not report.meets(bounds, len(files)):
                raise report.failure(f"found {len(files)}", details or [listing(files)])
