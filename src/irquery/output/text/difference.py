"""The first difference between two runs, as text."""

from __future__ import annotations

import math
from collections.abc import Iterator

from irquery.output.text.nodes import detail_lines, place_text
from irquery.output.text.tensors import type_span, where_text
from irquery.output.text.terminal import Line, table
from irquery.queries.tensors.closeness import has_same_shape
from irquery.queries.tensors.first_difference import Difference
from irquery.queries.tensors.tensor_file import TensorFile
from irquery.wording import plural


def _row(label: str, tensor: TensorFile, other: TensorFile, error: float, agrees: bool) -> Line:
    if not has_same_shape(tensor, other):
        text = "the shapes differ"
    elif math.isinf(error):
        text = "NaN or Inf against another value"
    else:
        text = f"max error {error:.3g}"
    return [
        " ",
        label,
        type_span(tensor),
        "against",
        type_span(other),
        text,
        "agrees" if agrees else ("differs", "error"),
    ]


def difference_lines(found: Difference) -> Iterator[Line]:
    tensor, node = found.tensor, found.node
    place = place_text(node) if node else ""
    yield [
        "First difference: ",
        (node.op if node else tensor.name, "op"),
        " at " if place else "",
        (place, "place"),
        "" if node is tensor.node else " of the second run",
        f", in {where_text(tensor)}",
    ]
    rows = []
    for each in found.inputs:
        label = f"input {each.tensor.slot}" if each.tensor.io == "input" else f"input from {each.tensor.name}"
        rows.append(_row(label, each.tensor, each.other, each.max_error, each.agrees))
    label = f"output {tensor.slot}" if tensor.io == "output" else f"input {tensor.slot}, updated"
    yield from table([*rows, _row(label, tensor, found.other, found.max_error, False)])
    yield ["   ", (tensor.file, "faint")]
    yield ["   ", (found.other.file, "faint")]
    yield [
        f"{plural(found.compared, 'pair')} of outputs compared, {sum(found.unpaired)} with no partner; "
        f"rtol {found.rtol:.3g}, atol {found.atol:.3g}"
    ]
    if node:
        yield []
        yield from detail_lines(node, all_frames=False)
