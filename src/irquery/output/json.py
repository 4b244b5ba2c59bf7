"""Results as JSON records. Records may gain keys, and never lose them."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from irquery.model.graph import Input, Node, Parameter, show_input
from irquery.model.locations import Frame, Stack
from irquery.model.operators import CALL

if TYPE_CHECKING:
    from irquery.model.stage import Stage
    from irquery.model.traversal import Branch
    from irquery.queries.check import Check
    from irquery.queries.collectives.check import CollectiveFault
    from irquery.queries.compiles import Compile
    from irquery.queries.cost.rows import Cost
    from irquery.queries.cost.step_memory import PeakMemory
    from irquery.queries.diff.changes import Change
    from irquery.queries.explain.call_report import CallReport
    from irquery.queries.explain.explanation import Explanation
    from irquery.queries.tensors.discovery import TensorFile
    from irquery.queries.tensors.first_difference import Difference

Record = dict[str, Any]


def json_value(value: object) -> Any:
    """Convert a constant to a JSON value. Use a string if JSON has no matching type."""
    if isinstance(value, tuple | list):
        return [json_value(item) for item in value]
    if isinstance(value, dict):
        return {str(key): json_value(item) for key, item in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def frame_record(frame: Frame | None) -> Record | None:
    return frame._asdict() if frame else None


def _stack(stack: Stack) -> list[Record]:
    return [frame._asdict() for frame in stack]


def _common(value: Node | Parameter) -> Record:
    return {
        "file": value.file,
        "line": value.line,
        "graph": value.graph.name,
        "id": value.id,
        "name": value.name,
        "type": str(value.type) if value.type else None,
        "dtype": value.dtype,
        "shape": json_value(value.shape),
        "bytes": value.bytes,
    }


def node_record(node: Node) -> Record:
    return _common(node) | {
        "op": node.op,
        "callee": show_input(node.callee, node.graph) if node.op == CALL else None,
        "inputs": [show_input(value, node.graph) for value in node.inputs],
        "attrs": json_value(node.attrs),
        "strategy": json_value(node.strategy),
        "in_layout": json_value(node.in_layout),
        "out_layout": json_value(node.out_layout),
        "ranks": json_value(node.ranks),
        "peer": node.peer,
        "cause": node.cause,
        "weight_name": node.weight_name,
        "cpu_fallback": node.cpu_fallback,
        "formats": [each and each.format for each in node.device_outputs],
        "device_dtypes": list(node.device_dtypes),
        "scope": node.scope,
        "full_name": node.full_name,
        "backward": node.is_backward,
        "frames": _stack(node.frames),
        "user_frame": frame_record(node.user_frame),
        "fused_stacks": [_stack(stack) for stack in node.fused_stacks],
        "forward_stacks": [_stack(stack) for stack in node.forward_stacks],
        "origin": _reference(origin) if (origin := node.origin) else None,
        "near_frame": frame_record(node.near_frame),
        "member_frames": _stack(node.member_frames),
        "is_line_unsure": node.is_line_unsure,
        "layer": node.layer,
    }


def _reference(node: Node) -> Record:
    return _common(node) | {"op": node.op, "scope": node.scope, "full_name": node.full_name}


def parameter_record(parameter: Parameter) -> Record:
    """Return a parameter as a node record, with the operator `Parameter`."""
    return _common(parameter) | {
        "op": "Parameter",
        "inputs": [],
        "attrs": {},
        "formats": [each.format for each in parameter.device_types],
        "device_dtypes": list(parameter.device_dtypes),
        "scope": None,
        "frames": [],
        "weight": parameter.is_weight,
        "full_shape": None if parameter.full_shape is None else list(parameter.full_shape),
    }


def input_record(value: Input) -> Record:
    if isinstance(value, Node):
        return node_record(value)
    return parameter_record(value) if isinstance(value, Parameter) else {"value": show_input(value)}


class TreeEncoder:
    """Writes the records of `find --inputs` and `--users` as JSON text.

    A wide tuple is in the tree of each of its items, with all its inputs. So the text of a record is kept.
    """

    def __init__(self) -> None:
        self._text_of = lru_cache(maxsize=1024)(lambda value: json.dumps(input_record(value)))

    def _records(self, branches: Sequence[Branch]) -> str:
        """The tree in depth-first order, each record with its depth."""
        texts = []
        for branch in branches:
            value = branch.value
            text = self._text_of(value) if isinstance(value, Node) else json.dumps(input_record(value))
            texts.append(f'{text[:-1]}, "depth": {branch.depth}}}')
        return ", ".join(texts)

    def line(self, root: Node | Parameter, producers: Sequence[Branch], users: Sequence[Branch]) -> str:
        trees = f'"producers": [{self._records(producers)}], "users": [{self._records(users)}]'
        return f"{self._text_of(root)[:-1]}, {trees}}}\n"


def stage_record(stage: Stage) -> dict[str, Any]:
    fields = ("file", "run", "rank", "compile", "lane", "graph_id")
    return {"stage": stage.name} | {field: getattr(stage, field) for field in fields}


def compile_record(compile: Compile) -> Record:
    arguments = [
        {
            "name": name,
            "type": str(type_) if type_ else None,
            "dtype": type_.dtype if type_ else None,
            "shape": json_value(type_.shape) if type_ else None,
        }
        for name, type_ in compile.arguments.items()
    ]
    return {
        "run": compile.run,
        "rank": compile.rank,
        "compile": compile.compile,
        "function": compile.function,
        "arguments": arguments,
        "nodes": compile.nodes,
        "differs": list(compile.differs),
        "previous": compile.previous,
        "file": compile.file,
        "failed": compile.has_failed,
    }


def check_record(check: Check) -> dict[str, Any]:
    return check._asdict() | {"unparsed": len(check.unparsed)}


def cost_record(cost: Cost) -> Record:
    fields = ("key", "nodes", "flops", "bytes", "saved_bytes", "comm_bytes", "time_ms", "recorded_steps")
    record = {field: getattr(cost, field) for field in (*fields, "is_line_unsure", "unknown_flops")}
    return record | ({"other": cost_record(cost.other)} if cost.other else {})


def _node_or_null(node: Node | None) -> Record | None:
    return node_record(node) if node else None


def peak_record(peak: PeakMemory) -> Record:
    return {field: getattr(peak, field) for field in ("run", "rank", "compile", "peak_bytes")} | {
        "node": _node_or_null(peak.node),
        "kinds": dict(peak.kinds),
        "rows": [row._asdict() for row in peak.rows],
        "timeline": list(peak.timeline),
        "order_file": peak.order_file,
        "reason": peak.reason,
        "job_size": peak.job_size,
        "peak_bytes_low": peak.peak_bytes_low,
        "assumes": list(peak.assumes),
        "is_training": peak.is_training,
        "is_on_ascend": peak.is_on_ascend,
        **({"other": peak_record(peak.other)} if peak.other else {}),
    }


def collective_fault_record(fault: CollectiveFault) -> Record:
    calls = [{"rank": call.rank, "node": _node_or_null(call.node), "text": call.text} for call in fault.calls]
    return {"kind": fault.kind, "group": fault.group, "reason": fault.reason, "calls": calls}


def change_record(change: Change) -> Record:
    return {
        "change": change.change,
        "op": change.op,
        "before": input_record(change.before) if change.before else None,
        "after": input_record(change.after) if change.after else None,
        "aspects": [{"what": what, "before": before, "after": after} for what, before, after in change.aspects],
    }


def _call_report_record(report: CallReport) -> Record:
    inputs = [
        {
            "label": each.label,
            "is_element": each.is_element,
            "type": str(each.type) if each.type else None,
            "description": each.description,
            "frame": frame_record(each.frame),
        }
        for each in report.inputs
    ]
    return {
        "name": report.name,
        "node": _reference(report.node),
        "inputs": inputs,
        "odd_inputs": [asdict(each) | {"frame": frame_record(each.frame)} for each in report.odd_inputs],
        "target_shape": report.target_shape,
    }


def explanation_record(explanation: Explanation) -> Record:
    call = explanation.calls[-1] if explanation.calls else None
    return {
        "file": explanation.file,
        "ending": explanation.ending,
        "message": explanation.message,
        "became": explanation.became,
        "op": explanation.op,
        "input_types": [str(type_) if type_ else None for type_ in explanation.input_types],
        "input_shapes": [type_.shape if type_ else None for type_ in explanation.input_types],
        "frames": _stack(explanation.frames),
        "user_frame": frame_record(explanation.user_frame),
        "model_frame": frame_record(explanation.model_frame),
        "depth": explanation.depth,
        "scope": explanation.scope,
        "candidates": [node_record(node) for node in explanation.candidates],
        "inferred": explanation.is_inferred,
        "line_from_traceback": explanation.is_line_from_traceback,
        "compile": explanation.compile,
        "node": input_record(call.node) if call else None,
        "producers": [input_record(argument.source) for argument in call.arguments] if call else [],
        "call_reports": [_call_report_record(report) for report in explanation.call_reports],
        "branches": [asdict(each) | {"frame": frame_record(each.frame)} for each in explanation.branches],
        "call_stack": [frame._asdict() | {"times": times} for frame, times in explanation.call_stack.items()],
        "marked_depth": explanation.marked_depth,
        "used_at": frame_record(explanation.used_at),
        "unread_function": explanation.unread_function,
        "is_node_unparsed": explanation.is_node_unparsed,
        "excerpt": list(explanation.excerpt),
        "named_file": explanation.named_file,
        "hints": list(explanation.hints),
        "warnings": list(explanation.warnings),
        "causes": list(explanation.causes),
        "other_errors": list(explanation.other_errors),
        "rank": explanation.rank,
        "same_ranks": list(explanation.same_ranks),
        "is_repeat": explanation.is_repeat,
        "is_secondary": explanation.is_secondary,
        "memory": peak_record(explanation.memory) if explanation.memory else None,
    }


def difference_record(found: Difference) -> Record:
    inputs = [
        tensor_record(each.tensor)
        | {"other": tensor_record(each.other), "max_error": json_value(each.max_error), "agrees": each.agrees}
        | {"relative_error": json_value(each.relative_error)}
        for each in found.inputs
    ]
    return tensor_record(found.tensor) | {
        "other": tensor_record(found.other),
        "max_error": json_value(found.max_error),
        "relative_error": json_value(found.relative_error),
        "agrees": found.agrees,
        "dtypes": list(found.dtypes),
        "rtol": found.rtol,
        "atol": found.atol,
        "inputs": inputs,
        "inputs_agree": found.inputs_agree,
        "compared": found.compared,
        "differing": found.differing,
        "unpaired": list(found.unpaired),
        "is_from_statistics": found.is_from_statistics,
    }


def tensor_record(tensor: TensorFile) -> Record:
    record = tensor._asdict() | {
        "op": tensor.op,
        "bytes": tensor.bytes,
        "node": node_record(tensor.node) if tensor.node else None,
        "parameter": tensor.parameter.name if tensor.parameter else None,
    }
    del record["stats"], record["inputs"]
    if tensor.inputs:
        record["inputs"] = [tensor_record(each) for each in tensor.inputs]
    if tensor.stats:
        record |= json_value(tensor.stats.listed_figures())
    return record
