"""Assertions on the properties of nodes, and on their order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from irquery.model.graph import Node
from irquery.output.text.nodes import call_text
from irquery.queries.node_order import Order
from irquery.selectors.closest_match import reasons_against
from irquery.selectors.keywords import Selectors
from irquery.selectors.selector import Selector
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

SelectorsOrPattern = Selectors | str
"""Selectors as a dict, or a `match` pattern."""

_MAX_NODES = 10


def _as_selectors(selectors: SelectorsOrPattern) -> Selectors:
    if not selectors:
        raise TypeError("give at least one selector")
    return {"match": selectors} if isinstance(selectors, str) else selectors


def assert_every(
    dump: Source,
    *,
    has: SelectorsOrPattern,
    stage: StageChoice = None,
    compile: CompileChoice = None,
    rank: RankChoice = None,
    **selectors: Unpack[Selectors],
) -> None:
    """Assert that there are selected nodes, and that each of them also meets `has`.

    assert_every(path, op="MatMul", has={"dtype": "float16"})
    """
    wanted = _as_selectors(has)
    with FailureReport(f"every node of {describe(selectors)} to have {describe(wanted)}") as report:
        for opened in report.open_chosen(dump, stage, compile, rank):
            nodes = opened.find(**selectors)
            if not nodes:
                raise report.failure("there is no such node", report.hints(opened, selectors))
            report.require_certainty()
            opened.count(**wanted)  # This raises if the stage lacks the data that `has` asks about.
            selector = Selector(wanted)
            faults = [(node, reasons) for node in nodes if (reasons := reasons_against(selector, node))]
            if faults:
                lines = [f"  {call_text(node)} at {node.file}:{node.line}: {'; '.join(why)}" for node, why in faults]
                raise report.failure(f"{len(faults)} of {len(nodes)} do not", lines[:_MAX_NODES])
            report.require_certainty(["doubt"])  # More matches of `has` would change nothing.


def _check_order(
    report: FailureReport, steps: Sequence[Selectors], groups: Sequence[Sequence[Node]], places: Mapping[Node, int]
) -> None:
    every = [node for nodes in groups for node in nodes]
    if unplaced := [node for node in every if node not in places or node.graph is not every[0].graph]:
        why = "some are in another graph, or are not executed, and have no place in the order"
        raise report.failure(why, show_nodes("those", unplaced))
    before = None
    for step, group in zip(steps, groups, strict=True):
        nodes = sorted(group, key=places.__getitem__)
        if steps.count(step) > 1:  # Take the first node that is late enough. If there is none, the last one fails.
            nodes = [next((node for node in nodes if before is None or places[node] > places[before]), nodes[-1])]
        after = nodes[0]
        if before is not None and places[before] >= places[after]:
            why = f"{after.op} is at place {places[after]} and {before.op} at {places[before]}"
            raise report.failure(why, show_nodes("those", [after, before]))
        before = nodes[-1]


def assert_order(
    dump: Source,
    first: SelectorsOrPattern,
    then: SelectorsOrPattern,
    *others: SelectorsOrPattern,
    stage: StageChoice = None,
    compile: CompileChoice = None,
    rank: RankChoice = None,
) -> None:
    """Assert that all the nodes of each selector come before all those of the next, in one graph of each file.

    A selector that is given several times stands for one of its nodes each time.
    The order is topological. On a back-end stage it is the execution order, where the dump has that file.

    assert_order(path, "MatMul", {"op": "ReLU"}, "MatMul")
    """
    steps = [_as_selectors(each) for each in (first, then, *others)]
    wanted = " before ".join(f"{'one' if steps.count(step) > 1 else 'all'} of {describe(step)}" for step in steps)
    with FailureReport(wanted) as report:
        for opened in report.open_chosen(dump, stage, compile, rank):
            for file, groups, places in Order(steps).of(opened._selection):
                for step, nodes in zip(steps, groups, strict=True):
                    if not nodes:
                        raise report.failure(f"{file} has no {describe(step)}", report.hints(opened, step))
                _check_order(report, steps, groups, places)
            report.require_certainty()
