"""Nodes and values as JSON. Records may gain keys, and never lose them."""

from __future__ import annotations

import math
from typing import Any

from irquery.model.graph import CALL, Input, Node, Parameter, show_input
from irquery.model.locations import Frame, Stack
from irquery.model.values import Value

Record = dict[str, Any]


def json_value(value: Value) -> Any:
    """Return a constant in JSON's own terms where it has them, and else as text."""
    if isinstance(value, tuple | list):
        return [json_value(item) for item in value]
    if isinstance(value, dict):
        return {str(key): json_value(item) for key, item in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def frame_record(frame: Frame) -> Record:
    return frame._asdict()


def _stack(stack: Stack) -> list[Record]:
    return [frame_record(frame) for frame in stack]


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
        "formats": [each and each.format for each in node.device_outputs],
        "scope": node.scope,
        "full_name": node.full_name,
        "backward": node.is_backward,
        "frames": _stack(node.frames),
        "user_frame": frame_record(frame) if (frame := node.user_frame) else None,
        "fused_stacks": [_stack(stack) for stack in node.fused_stacks],
        "forward_stacks": [_stack(stack) for stack in node.forward_stacks],
    }


def parameter_record(parameter: Parameter) -> Record:
    """Return a parameter as a node record, with the operator `Parameter`."""
    return _common(parameter) | {
        "op": "Parameter",
        "inputs": [],
        "attrs": {},
        "formats": [each.format for each in parameter.device_types],
        "scope": None,
        "frames": [],
        "weight": parameter.is_weight,
    }


def input_record(value: Input) -> Record:
    if isinstance(value, Node):
        return node_record(value)
    return parameter_record(value) if isinstance(value, Parameter) else {"value": show_input(value)}
