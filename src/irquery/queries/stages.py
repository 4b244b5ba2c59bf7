"""List the stages of a dump, and the function and arguments of each compile."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from irquery.engine.results import FileResult, ResultCollector
from irquery.errors import IrqueryError
from irquery.files.io import read_head
from irquery.files.modules import read_module
from irquery.files.runs import LONG_HEAD_SIZE
from irquery.files.stage_names import FAILURE
from irquery.files.stage_selection import ALL, VALIDATE, StageSelection, group_by
from irquery.model.graph import CALL, Graph, Input, Parameter, is_monad
from irquery.model.stage import FRONT_END, Stage
from irquery.model.types import Type
from irquery.parser.detect import starts_as_graph
from irquery.parser.encoding import as_written
from irquery.parser.lazy.module import FileModule


def list_stages(selection: StageSelection) -> list[Stage]:
    """Return the stages whose files hold a graph. Only a file that does not start as one is read whole."""
    collector = ResultCollector(selection)
    for stage in selection.quiet().choose(ALL):
        result = FileResult()
        try:
            if not starts_as_graph(read_head(stage.file)):
                from irquery.files.modules import read_module

                read_module(stage.file)
        except IrqueryError as error:
            result.error = error
        collector.add(stage, result)
    return collector.close(collector.answered)


def function_name(entry: Graph) -> str:
    """Return `step` for the graph `762_761_363_1_step_1776`, and `Net.construct` for `__main___Net_construct_5`."""
    name = re.sub(r"^(?:\d+_)+|[._]\d+$", "", entry.name)
    if piece := re.fullmatch(r"\d+[A-Z]\.<compile\[\d+\]>((?:\d+B\.)*)(.+)", name):  # Made by bytecode capture.
        places = re.findall(r"\d+", piece[1])
        return f"{piece[2]} [after the break at {', '.join(places)}]" if places else piece[2]
    if dotted := _resolved_name(entry, name):
        return dotted.removeprefix("__main__.")
    if re.match(r"(?:construct(?:_wrapper)?|Default(?:_wrapper)?)(?:\.Default|$)", name):  # A cell, up to 2.0.
        return "construct"
    if "." in entry.name:  # Only the releases that write `name.12` put a wrapper around the function.
        name = name.removesuffix("_wrapper")
    if method := re.fullmatch(r"[a-z0-9_]+_([A-Z]\w*)_construct", name):  # The module, the class and the method.
        return f"{method[1]}.construct"
    return name.removeprefix("__main___")


def argument_name(printed: str) -> str:
    """Return `input_0` for `f_7_204_input_0`. Bytecode capture puts a new id into that name at each compile."""
    return re.sub(r"^.+_-?\d+_\d+_(?=input_\d+$)", "", printed)


def _resolved_name(entry: Graph, name: str) -> str | None:
    """The first graph of a compile only looks the function up, by a name that still has its dots."""
    if entry.nodes and entry.nodes[0].op == "resolve" and entry.nodes[0].inputs:
        symbol = entry.nodes[0].inputs[-1]
        if isinstance(symbol, str) and symbol.replace(".", "_") == name:
            return symbol
    return None


@dataclass(frozen=True)
class Signature:
    """`stage` is the compile's last whole graph. `place` is the file and line of the function, if they are printed."""

    stage: Stage
    function: str | None
    arguments: dict[str, Type | None]
    place: tuple[object, ...] | None


def read_entry(stage: Stage) -> Graph | None:
    """Return the start of a file's entry graph. A file that cannot be read is reported by the query that lists it."""
    try:
        head = read_head(stage.file, LONG_HEAD_SIZE)
        entry = FileModule(as_written(head), stage.file).entry
        if entry is None and len(head) == LONG_HEAD_SIZE:
            return read_module(stage.file).entry
    except IrqueryError:
        return None
    return entry


def _last_graph(unit: Sequence[Stage]) -> Stage | None:
    validates = [stage for stage in unit if stage.name == VALIDATE]
    failures = [stage for stage in unit if stage.name == FAILURE]
    front = [stage for stage in unit if stage.lane == FRONT_END]
    candidates = validates or failures or front
    return candidates[-1] if candidates else None


def _signature(unit: Sequence[Stage]) -> Signature:
    stage = _last_graph(unit)
    entry = read_entry(stage) if stage else None
    if stage is None or entry is None:
        return Signature(stage or unit[-1], None, {}, None)
    first = read_entry(unit[0]) if unit[0].name == "bootstrap" else None
    inputs = [each for each in entry.parameters if not each.is_weight and not is_monad(each)]
    arguments = {argument_name(each.name): each.type for each in inputs}
    place = entry.frame[:2] if entry.frame else None
    return Signature(stage, function_name(first or entry) or None, arguments, place)


def read_signatures(stages: Sequence[Stage]) -> list[Signature]:
    """Return one signature for each compile that these stages belong to."""
    return [_signature(unit) for unit in group_by(stages, lambda stage: stage.unit).values()]


def constant_arguments(unit: Sequence[Stage]) -> dict[str, Input]:
    """Return the arguments that were compiled in as constants, such as Python scalars and tuples.

    `bootstrap` names all the arguments. After `type_inference`, the entry graph passes them on in one call.
    """
    stages = {stage.name: stage for stage in unit}
    if "bootstrap" not in stages or "type_inference" not in stages:
        return {}
    named, inferred = read_entry(stages["bootstrap"]), read_entry(stages["type_inference"])
    if named is None or inferred is None or inferred.result is None:
        return {}
    calls = [node for node in inferred.nodes if node.op == CALL]
    if len(calls) != 1 or len(calls[0].inputs) != len(named.parameters):
        return {}
    passed = list(zip(named.parameters, calls[0].inputs, strict=True))
    if any(isinstance(value, Parameter) and value.name != parameter.name for parameter, value in passed):
        return {}  # With `*args`, the positions do not agree.
    return {parameter.name: value for parameter, value in passed if not isinstance(value, Parameter)}
