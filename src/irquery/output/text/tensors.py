"""Dumped tensors, the first NaN and the first difference between two runs, as text."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from itertools import groupby

from irquery.diagnostics import plural
from irquery.model.types import show_shape
from irquery.output.text.nodes import detail_lines, place_text
from irquery.output.text.reports import size_text
from irquery.output.text.terminal import Line, Span, table
from irquery.queries.tensors.closeness import TensorPair, has_same_shape
from irquery.queries.tensors.discovery import TensorFile
from irquery.queries.tensors.first_difference import Difference
from irquery.queries.tensors.npy import LISTED_FIGURES, Stats


def _stats(stats: Stats | None) -> list[Span]:
    if stats is None:
        return [""] * len(LISTED_FIGURES)
    return [
        (
            f"{name} {'?' if value is None else format(value, '.6g')}",
            "error" if name in ("nan", "inf") and value else "",
        )
        for name, value in stats.listed_figures().items()
    ]


def where_text(tensor: TensorFile) -> str:
    graph = "" if tensor.graph_id is None else f"graph {tensor.graph_id}, "
    return (
        f"rank {tensor.rank}, {graph}{'no iteration' if tensor.iteration is None else f'iteration {tensor.iteration}'}"
    )


def _operator(tensor: TensorFile) -> str:
    return tensor.op if tensor.node and tensor.op else tensor.name


def type_span(tensor: TensorFile) -> Span:
    return (tensor.dtype or "?") + ("" if tensor.shape is None else show_shape(tensor.shape)), "type"


def tensor_lines(tensors: Sequence[TensorFile]) -> Iterator[Line]:
    for (where, folder), group in groupby(tensors, lambda tensor: (where_text(tensor), os.path.dirname(tensor.file))):
        yield [(where, "strong"), "  ", (folder, "faint")]
        rows: list[Line] = [
            [
                " " if tensor.order is None else f"  {tensor.order}",
                (_operator(tensor), "op"),
                f"{tensor.io} {tensor.slot}",
                type_span(tensor),
                "" if tensor.bytes is None else size_text(tensor.bytes),
                *_stats(tensor.stats),
                (place_text(tensor.node) if tensor.node else "", "place"),
                (os.path.basename(tensor.file), "faint"),
            ]
            for tensor in group
        ]
        yield from table(rows, right=[0, 4])


def first_nan_lines(tensor: TensorFile) -> Iterator[Line]:
    op = _operator(tensor)
    if tensor.node is None and tensor.op:
        op = f"{tensor.op} ({tensor.name})"
    yield ["First NaN or Inf: ", (op, "op"), f", {tensor.io} {tensor.slot}, in {where_text(tensor)}"]
    shown = tensor.inputs if tensor.io == "input" else (*tensor.inputs, tensor)
    yield from table([[" ", f"{t.io} {t.slot}", type_span(t), *_stats(t.stats)] for t in shown])
    yield ["   ", (tensor.file, "faint")]
    yield []
    if tensor.node:
        yield from detail_lines(tensor.node, all_frames=False)


def worst_lines(found: Sequence[Difference]) -> Iterator[Line]:
    """An error that is much larger than that of the inputs was made by this node."""
    titles = ("error", "of inputs", "", "operator", "", "type", "layer", "line", "")
    rows: list[Line] = [[(title, "faint") for title in titles]]
    has_one_step = len({where_text(each.tensor) for each in found}) == 1
    for each in found:
        node, tensor = each.node, each.tensor
        of_inputs = max((pair.relative_error for pair in each.inputs), default=None)
        types = dict.fromkeys(dtype or "?" for dtype in each.dtypes)
        rows.append(
            [
                (f"{each.relative_error:.2e}", "strong"),
                "?" if of_inputs is None else f"{of_inputs:.2e}",
                "agrees" if each.agrees else ("differs", "error"),
                (node.op if node else tensor.name, "op"),
                ("[gradient]" if node and node.is_backward else "", "mark"),
                ("/".join(types) + show_shape(tensor.shape or ()), "type"),
                (node.layer if node else None) or "",
                (place_text(node) if node else "", "place"),
                ("" if has_one_step else where_text(tensor), "faint"),
            ]
        )
    yield from table(rows, right=[0, 1])
    compared, differing, unpaired = found[0].compared, found[0].differing, sum(found[0].unpaired)
    yield [
        f"{plural(compared, 'pair')} of outputs compared, {differing} beyond the tolerance, {unpaired} with no partner"
    ]


def _row(label: str, pair: TensorPair | Difference) -> Line:
    tensor, other, error = pair.tensor, pair.other, pair.max_error
    if not has_same_shape(tensor, other):
        text = "the shapes differ"
    elif math.isinf(error):
        text = "NaN or Inf against another value"
    elif pair.has_same_hash is False and not error:
        text = "the hashes differ"
    else:
        text = f"max error {error:.3g}"
    return [
        " ",
        label,
        type_span(tensor._replace(dtype=pair.dtypes[0])),
        "against",
        type_span(other._replace(dtype=pair.dtypes[1])),
        text,
        "agrees" if pair.agrees else ("differs", "error"),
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
        rows.append(_row(label, each))
    label = f"output {tensor.slot}" if tensor.io == "output" else f"input {tensor.slot}, updated"
    yield from table([*rows, _row(label, found)])
    yield ["   ", (tensor.file, "faint")]
    yield ["   ", (found.other.file, "faint")]
    yield [
        f"{plural(found.compared, 'pair')} of outputs compared, {sum(found.unpaired)} with no partner; "
        f"rtol {found.rtol:.3g}, atol {found.atol:.3g}"
    ]
    if 0 < found.relative_error < math.inf:
        yield [f"The error is {found.relative_error:.2e} of the tensor's size; --worst 10 lists the largest errors."]
    if node:
        yield []
        yield from detail_lines(node, all_frames=False)
