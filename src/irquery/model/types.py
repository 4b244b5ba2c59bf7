"""Inferred types and device types."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from irquery.model.dtypes import byte_size

Shape = tuple[int, ...]
UNKNOWN_RANK = (-2,)


def show_shape(shape: Shape) -> str:
    """Format a shape as dumps do: `()`, `(3)`, `(2, 3)`."""
    return f"({', '.join(map(str, shape))})"


@dataclass(frozen=True, slots=True)
class Type:
    """The type of a value, the same for every release's spelling.

    `kind` is `Tensor`, `Scalar`, `Tuple`, `List`, or the dump's own word (`Func`, `UMonad`, ...).
    In `shape`, -1 is an unknown size and `(-2,)` an unknown rank. `is_ref` marks a weight's
    `Ref[...]`. `detail` is the text in the brackets of kinds that have no fields here.
    """

    kind: str
    dtype: str | None = None
    shape: Shape | None = None
    elements: tuple[Type, ...] | None = None
    is_ref: bool = False
    detail: str = ""

    @property
    def bytes(self) -> int | None:
        """The size of a value of this type, or None where the dump does not give it."""
        if self.elements is not None:
            total = 0
            for element, run in groupby(self.elements):
                if (size := element.bytes) is None:
                    return None
                total += size * len(list(run))
            return total
        if self.kind == "Scalar":
            return byte_size(self.dtype, ())
        dtype = "Int8" if self.dtype == "Int4" else self.dtype  # In a graph, each element packs two numbers.
        return byte_size(dtype, self.shape) if self.kind == "Tensor" else None

    @property
    def main(self) -> Type:
        """Of several tensors, the one with the most elements, and then a float. Any other type is its own."""
        tensors = [each for each in self.elements or () if each.kind == "Tensor"]
        return max(tensors, key=_importance, default=self)

    def __str__(self) -> str:
        if self.elements is not None:
            runs = [(element, len(list(run))) for element, run in groupby(self.elements)]
            inner = ", ".join(f"{element}*{n}" if n > 1 else str(element) for element, n in runs)
            return f"{self.kind}[{inner}]"
        has_dtype_name = self.kind in ("Tensor", "Scalar")
        text = self.dtype if self.dtype and has_dtype_name else self.kind + self.detail
        if self.shape is not None:
            text += show_shape(self.shape)
        return f"Ref[{text}]" if self.is_ref else text


def _importance(tensor: Type) -> tuple[int, int, bool]:
    """A size that is known only at run time counts as large."""
    shape = tensor.shape or ()
    return sum(size < 0 for size in shape), abs(math.prod(shape)), "Float" in (tensor.dtype or "")


class DeviceType(NamedTuple):
    """How the back end stores one tensor. `dtype` is None where the dump says `Unknown`."""

    dtype: str | None
    format: str | None
    shape: Shape | None

    def __str__(self) -> str:
        shape = "" if self.shape is None else show_shape(self.shape)
        return f"{self.dtype or 'Unknown'}{shape} {self.format or ''}".rstrip()
