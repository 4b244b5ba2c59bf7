"""One dumped tensor, with its node."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from irquery.files.tensor_names import find_tensor_name
from irquery.model.dtypes import byte_size
from irquery.model.full_names import has_op_number, last_segment, strip_op_number
from irquery.model.graph import CALL, Node, Parameter
from irquery.queries.tensors.npy import Stats


class TensorFile(NamedTuple):
    """One dumped tensor. `order` is its node's place in the execution order. Constants have no iteration.

    `inputs` are the same node's dumped inputs, in the answer of `first_nan` only.
    """

    file: str
    name: str
    rank: int
    graph_id: int | None
    iteration: int | None
    io: str
    slot: int
    dtype: str | None
    shape: tuple[int, ...] | None
    format: str | None
    order: int | None
    timestamp: int
    node: Node | None
    parameter: Parameter | None
    stats: Stats | None
    inputs: tuple[TensorFile, ...] = ()

    @property
    def op(self) -> str | None:
        """The kernel's operator, also where it has no node. None for a parameter."""
        if self.node and self.node.op != CALL:
            return self.node.op
        if self.parameter:
            return None
        named = find_tensor_name(os.path.basename(self.file))
        if named and named.op:
            return None if named.op in ("Parameter", "Data") else named.op
        if self.node:
            return strip_op_number(last_segment(self.node.full_name or ""))
        return re.split("_|--", strip_op_number(self.name))[-1] if has_op_number(self.name) else None

    @property
    def bytes(self) -> int | None:
        return byte_size(self.dtype, self.shape)
