"""Assertions on nodes and parameters: their properties, their inputs and their order."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product, starmap
from typing import TYPE_CHECKING

from irquery.diagnostics import listing
from irquery.gaps import LeftOut, is_about_any
from irquery.model.dtypes import find_dtype
from irquery.model.graph import Graph, Input, Node, Parameter, Unresolved, is_monad, show_input
from irquery.model.operators import TRANSPARENT_OPS, operator_name
from irquery.model.traversal import look_through, nodes_of_operator
from irquery.model.values import Raw
from irquery.output.text.nodes import call_text
from irquery.patterns.ast import ANY, ANY_CONSTANT
from irquery.patterns.matcher import is_type_id, moved_dtype
from irquery.patterns.value_match import value_matches
from irquery.queries.node_order import Order, Precedence
from irquery.selectors.hints import reasons_against
from irquery.selectors.selector import Selector, Selectors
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
            report.require_proof()
            opened.count(**wanted)  # This raises if the stage lacks the data that `has` asks about.
            selector = Selector(wanted)
            faults = [(node, reasons) for node in nodes if (reasons := reasons_against(selector, node))]
            if faults:
                lines = [f"  {call_text(node)} at {node.file}:{node.line}: {'; '.join(why)}" for node, why in faults]
                raise report.failure(f"{len(faults)} of {len(nodes)} do not", lines[:_MAX_NODES])
            places = {(node.file, node.line) for node in nodes}
            report.remarks[:] = [remark for remark in report.remarks if is_about_any(remark, places)]
            report.require_proof(despite=[LeftOut])  # More matches of `has` would change nothing.


def _why_not_before(first: Node, then: Node, order: Precedence) -> str:
    if order.launched is not None:
        return f"{then.op} is launched at place {order.launched[then]} and {first.op} at {order.launched[first]}"
    if first is then:
        return f"one {first.op} would have to come before itself"
    if order.is_before(then, first):
        return f"{first.op} needs the result of {then.op}"
    return f"no path leads from {first.op} to {then.op}, so either may run first; graph_build has the launch order"


def _check_order(
    report: FailureReport, steps: Sequence[Selectors], groups: Sequence[Sequence[Node]], order: Precedence
) -> None:
    every = [node for nodes in groups for node in nodes]
    if others := [node for node in every if node.graph is not every[0].graph]:
        raise report.failure("some are in another graph, and have no place in the order", show_nodes("those", others))
    ways: list[Sequence[Node]] = [[]]  # Each way to meet the steps so far, as the nodes of the last step.
    for step, group in zip(steps, groups, strict=True):
        choices = [[node] for node in group] if steps.count(step) > 1 else [group]
        met = [nodes for nodes in choices if any(all(starmap(order.is_before, product(way, nodes))) for way in ways)]
        if not met:
            first, then = next(pair for pair in product(ways[0], choices[-1]) if not order.is_before(*pair))
            raise report.failure(_why_not_before(first, then, order), show_nodes("those", [then, first]))
        ways = met


def assert_order(
    dump: Source,
    first: SelectorsOrPattern,
    then: SelectorsOrPattern,
    *others: SelectorsOrPattern,
    stage: StageChoice = None,
    compile: CompileChoice = None,
    rank: RankChoice = None,
) -> None:
    """Assert that all the nodes of each selector come before all those of the next, in one graph of each compile.

    A selector that is given several times stands for one of its nodes each time.
    A path in the graph must force the order. For the kernels of `graph_build`, the order of their launch counts.

    assert_order(path, "MatMul", {"op": "ReLU"}, "MatMul")
    """
    steps = [_as_selectors(each) for each in (first, then, *others)]
    wanted = " before ".join(f"{'one' if steps.count(step) > 1 else 'all'} of {describe(step)}" for step in steps)
    with FailureReport(wanted) as report:
        for opened in report.open_chosen(dump, stage, compile, rank):
            for file, groups, order in Order(steps).of(opened._selection, report.remarks.append):
                for step, nodes in zip(steps, groups, strict=True):
                    if not nodes:
                        raise report.failure(f"{file} has no {describe(step)}", report.hints(opened, step))
                _check_order(report, steps, groups, order)


def assert_param(
    dump: Source,
    name: str,
    *,
    shape: str | Sequence[int | str | None] | None = None,
    dtype: str | None = None,
    stage: StageChoice = None,
    compile: CompileChoice = None,
    rank: RankChoice = None,
) -> None:
    """Assert that there is a weight or input of this name, and that it has this shape and dtype in every file.

    assert_param(path, "a.w1", shape=(32, 16), rank=0)
    """
    wanted: Selectors = {}
    if shape is not None:
        wanted["shape"] = shape
    if dtype is not None:
        wanted["dtype"] = dtype
    with FailureReport(f"a parameter {name}" + (f" with {describe(wanted)}" if wanted else "")) as report:
        for opened in report.open_chosen(dump, stage, compile, rank):
            parameters = [each for module in opened.modules() for each in module.parameters]
            named = [each for each in parameters if each.name == name]
            if not named:
                names = list(dict.fromkeys(each.name for each in parameters))
                raise report.failure("there is none", [f"the parameters are {listing(names, 20) or 'none'}"])
            fitting = {(each.file, each.id) for each in (opened.find_params(**wanted) if wanted else named)}
            for each in named:
                if (each.file, each.id) not in fitting:
                    raise report.failure(f"it is {each.type or 'without a type'} at {each.file}:{each.line}")


def _data_inputs(node: Node, wanted: Sequence[object]) -> list[Input]:
    """Return a node's inputs without monads. As in a pattern, a Load or a Depend is skipped unless it is named."""
    values = [value for value in node.inputs if not is_monad(value)]
    names = [str(each).partition("#")[0] for each in wanted] + [""] * len(values)
    return [look_through(value, TRANSPARENT_OPS - {name}) for value, name in zip(values, names, strict=False)]


def _name_of(value: Input) -> str:
    """Name a value as a test would: `MatMul#1`, a parameter's name, or a constant."""
    if isinstance(value, Node) and value in (nodes := nodes_of_operator(value.graph, value.op)):
        return f"{value.op}#{nodes.index(value)}"
    return value.name if isinstance(value, Parameter) else show_input(value)


def _fits(wanted: object, value: Input, user: Node) -> bool:
    if isinstance(wanted, str) and wanted == ANY:
        return True
    if isinstance(value, Node):
        return isinstance(wanted, str) and operator_name(wanted) in (value.op, _name_of(value))
    if isinstance(value, Parameter | Graph):
        return wanted == _name_of(value)
    if isinstance(wanted, str) and wanted == ANY_CONSTANT:
        return not isinstance(value, Unresolved | Raw)
    if dtype := find_dtype(str(wanted)):  # A name, or MindSpore's own dtype object.
        if isinstance(value, int):
            return is_type_id(value, [dtype], user) is True
        wanted = str(wanted)
    return not isinstance(value, Unresolved | Raw) and value_matches(wanted, value) is True


def _all_fit(wanted: Sequence[object], node: Node) -> bool:
    values = _data_inputs(node, wanted)
    if len(wanted) > 1 and find_dtype(str(wanted[1])):
        values += moved_dtype(node)
    if wanted and wanted[-1] is ...:
        wanted = wanted[:-1]
        values = values[: len(wanted)]
    return len(wanted) == len(values) and all(_fits(*pair, node) for pair in zip(wanted, values, strict=True))


def assert_inputs(
    dump: Source,
    node: str,
    inputs: Sequence[object],
    *,
    graph: str | None = None,
    stage: StageChoice = None,
    compile: CompileChoice = None,
    rank: RankChoice = None,
) -> None:
    """Assert that the pattern `node` matches some nodes, and that each has these inputs.

    An input is `Op#N`, `Op`, a parameter's name, a constant, a dtype or `"_"`. A last `...` allows more inputs.
    A Load or a Depend stands for its first input unless it is named, and monads are left out.

    assert_inputs(path, "MatMul#1", ["ReLU#0", "w2", ...])
    """
    if isinstance(inputs, str) or any(each is ... for each in inputs[:-1]):
        raise TypeError('inputs is a list, with ... only at its end: ["ReLU#0", "w2", ...]')
    selectors: Selectors = {"match": node}
    if graph is not None:
        selectors["graph"] = graph
    shown = ", ".join("..." if each is ... else str(each) for each in inputs)
    with FailureReport(f"{node} to have the inputs [{shown}]") as report:
        for opened in report.open_chosen(dump, stage, compile, rank):
            nodes = opened.find(**selectors)
            if not nodes:
                raise report.failure("there is no such node", report.hints(opened, selectors))
            for each in nodes:
                if not _all_fit(inputs, each):
                    values = _data_inputs(each, inputs)
                    place = f"  {call_text(each)} at {each.file}:{each.line}, in @{each.graph.name}"
                    raise report.failure(f"it has [{', '.join(map(_name_of, values))}]", [place])
