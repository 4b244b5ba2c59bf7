"""Assertions on one parameter, and on the inputs of one node."""

from __future__ import annotations

from collections.abc import Sequence

from irquery.model.graph import Graph, Input, Node, Parameter, Unresolved, is_monad, operator_name, show_input
from irquery.model.traversal import nodes_of_operator
from irquery.model.values import Raw
from irquery.output.text.nodes import call_text
from irquery.patterns.ast import ANY
from irquery.patterns.value_match import value_matches
from irquery.selectors.keywords import Selectors
from irquery.testing.failure_report import CompileChoice, FailureReport, RankChoice, Source, StageChoice, describe
from irquery.wording import listing

__tracebackhide__ = True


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
            report.require_certainty()


def _data_inputs(node: Node) -> list[Input]:
    """Return a node's inputs without monads, and with what each Load reads in place of the Load."""
    values = []
    for value in node.inputs:
        while isinstance(value, Node) and value.op == "Load" and value.inputs:
            value = value.inputs[0]
        if not is_monad(value):
            values.append(value)
    return values


def _name_of(value: Input) -> str:
    """Name a value as a test would: `MatMul#1`, a parameter's name, or a constant."""
    if isinstance(value, Node) and value in (nodes := nodes_of_operator(value.graph, value.op)):
        return f"{value.op}#{nodes.index(value)}"
    return value.name if isinstance(value, Parameter) else show_input(value)


def _fits(wanted: object, value: Input) -> bool:
    if isinstance(wanted, str) and wanted == ANY:
        return True
    if isinstance(value, Node):
        return isinstance(wanted, str) and operator_name(wanted) in (value.op, _name_of(value))
    if isinstance(value, Parameter | Graph):
        return wanted == _name_of(value)
    return not isinstance(value, Unresolved | Raw) and value_matches(wanted, value) is True


def _all_fit(wanted: Sequence[object], values: Sequence[Input]) -> bool:
    if wanted and wanted[-1] is ...:
        wanted = wanted[:-1]
        values = values[: len(wanted)]
    return len(wanted) == len(values) and all(map(_fits, wanted, values))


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

    An input is `Op#N`, `Op`, a parameter's name, a constant or `"_"`. A last `...` allows more inputs.
    A Load stands for what it reads, and monads are left out.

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
                values = _data_inputs(each)
                if not _all_fit(inputs, values):
                    place = f"  {call_text(each)} at {each.file}:{each.line}, in @{each.graph.name}"
                    raise report.failure(f"it has [{', '.join(map(_name_of, values))}]", [place])
            report.require_certainty()
