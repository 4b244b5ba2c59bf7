"""List the stages of a dump, and the function and arguments of each compile."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from irquery.engine.results import FileResult, ResultCollector
from irquery.errors import IrqueryError
from irquery.files.compile_files import CompileFiles, compiles_of
from irquery.files.modules import ModuleReader, is_graph_file, read_entry
from irquery.files.stage_choice import Default
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Notify
from irquery.model.graph import Graph, Input, Parameter, is_monad
from irquery.model.operators import CALL
from irquery.model.stage import Stage
from irquery.model.types import Type


def list_stages(selection: StageSelection, notify: Notify) -> list[Stage]:
    """Return the stages whose files hold a graph. Only a file that does not start as one is read whole."""
    collector = ResultCollector(selection, notify)
    collector.warn_of_reruns()
    for stage in selection.choose(Default.ALL).stages:
        result = FileResult()
        try:
            if not is_graph_file(stage.file):
                ModuleReader().read(stage.file)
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


def _signature(files: CompileFiles) -> Signature:
    stage = files.last_whole_graph
    entry = read_entry(stage.file) if stage else None
    if stage is None or entry is None:
        return Signature(stage or files.stages[-1], None, {}, None)
    first = read_entry(bootstrap.file) if (bootstrap := files.find("bootstrap")) else None
    inputs = [each for each in entry.parameters if not each.is_weight and not is_monad(each)]
    arguments = {argument_name(each.name): each.type for each in inputs}
    place = entry.frame[:2] if entry.frame else None
    return Signature(stage, function_name(first or entry) or None, arguments, place)


def read_signatures(stages: Sequence[Stage]) -> list[Signature]:
    """Return one signature for each compile that these stages belong to."""
    return [_signature(files) for files in compiles_of(stages)]


def constant_arguments(files: CompileFiles) -> dict[str, Input]:
    """Return the arguments that were compiled in as constants, such as Python scalars and tuples.

    `bootstrap` names all the arguments. After `type_inference`, the entry graph passes them on in one call.
    """
    bootstrap, early = files.find("bootstrap"), files.early_stage
    if bootstrap is None or early is None:
        return {}
    named, inferred = read_entry(bootstrap.file), read_entry(early.file)
    if named is None or inferred is None or inferred.result is None:
        return {}
    calls = [node for node in inferred.nodes if node.op == CALL]
    if len(calls) != 1 or len(calls[0].inputs) != len(named.parameters):
        return {}
    passed = list(zip(named.parameters, calls[0].inputs, strict=True))
    if any(isinstance(value, Parameter) and value.name != parameter.name for parameter, value in passed):
        return {}  # With `*args`, the positions do not agree.
    return {parameter.name: value for parameter, value in passed if not isinstance(value, Parameter)}
