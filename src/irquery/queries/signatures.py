"""The function and the arguments of each compile, read from the start of its files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from irquery.errors import IrqueryError
from irquery.files.graph_file import LONG_HEAD_SIZE
from irquery.files.io import read_head
from irquery.files.modules import read_module
from irquery.files.stage_names import FAILURE
from irquery.files.stage_selection import VALIDATE, group_by
from irquery.model.function_names import argument_name, function_name
from irquery.model.graph import CALL, Graph, Input, Parameter, is_monad
from irquery.model.stage import FRONT_END, Stage
from irquery.model.types import Type
from irquery.parser.encoding import as_written
from irquery.parser.lazy.module import FileModule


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
