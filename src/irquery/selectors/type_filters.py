"""The selectors `dtype`, `device_dtype` and `shape`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from irquery.diagnostics import Note
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.model import dtypes
from irquery.model.graph import Node, Parameter
from irquery.parser.lazy.module import FileModule
from irquery.patterns.value_match import UNKNOWN_RANK, fits_shape, parse_shape
from irquery.selectors.filters import Filter, report_raw
from irquery.wording import plural

# These operators only route values, so they need no device type.
_WITHOUT_KERNEL = frozenset(
    {"Depend", "Load", "UpdateState", "MakeTuple", "make_tuple", "MakeList", "TupleGetItem", "tuple_getitem"}
)


class _TypeFilter(Filter):
    needs = ("types",)

    def why_not(self, node: Node) -> str:
        return f"its type is {node.type}" if node.type else "it has no result type"

    def filter(self, module: FileModule, nodes: list[Any], result: FileResult) -> list[Any]:
        if untyped := sum(1 for node in nodes if node.type is None and node.id):
            result.notes.append(Note("floor", f"{plural(untyped, 'candidate')} without a type cannot match"))
        report_raw(module, result, "types")
        return super().filter(module, nodes, result)


def _parse_dtypes(spellings: Sequence[object]) -> set[str]:
    names = set()
    for spelling in spellings:
        name = dtypes.find_dtype(str(spelling))
        if name is None:
            raise IrqueryError(f"there is no dtype {spelling!r}; the dtypes are {', '.join(dtypes.NAMES)}")
        names.add(name)
    return names


def note_spellings(spellings: Sequence[object], result: FileResult) -> None:
    for spelling in spellings:
        if warning := dtypes.spelling_warning(str(spelling)):
            result.notes.append(Note("warning", warning))


class DTypeFilter(_TypeFilter):
    def __init__(self, spellings: Sequence[object]) -> None:
        self.spellings = spellings
        self.dtypes = _parse_dtypes(spellings)

    def test(self, node: Node | Parameter) -> bool:
        return node.dtype in self.dtypes

    def filter(self, module: FileModule, nodes: list[Any], result: FileResult) -> list[Any]:
        note_spellings(self.spellings, result)
        return super().filter(module, nodes, result)


class DeviceDTypeFilter(Filter):
    needs = ("device types",)

    def __init__(self, spellings: Sequence[object]) -> None:
        self.spellings = spellings
        self.dtypes = _parse_dtypes(spellings)

    def test(self, node: Node | Parameter) -> bool:
        return not self.dtypes.isdisjoint(node.device_dtypes)

    def why_not(self, node: Node) -> str:
        names = ", ".join(filter(None, node.device_dtypes))
        return f"its device dtype is {names}" if names else "it has no device type"

    def filter(self, module: FileModule, nodes: list[Any], result: FileResult) -> list[Any]:
        note_spellings(self.spellings, result)
        kept = super().filter(module, nodes, result)
        unknown = [node for node in nodes if node.id and not any(node.device_dtypes)]
        if count := sum(getattr(node, "op", None) not in _WITHOUT_KERNEL for node in unknown):
            result.notes.append(Note("floor", f"{plural(count, 'candidate')} without a device type cannot match"))
        report_raw(module, result, "device types")
        return kept


class ShapeFilter(_TypeFilter):
    def __init__(self, shapes: Sequence[Any]) -> None:
        self.shapes = [parse_shape(shape) for shape in shapes]

    def test(self, node: Node | Parameter) -> bool:
        return any(fits_shape(shape, node.shape) for shape in self.shapes)

    def filter(self, module: FileModule, nodes: list[Any], result: FileResult) -> list[Any]:
        if unranked := sum(node.shape == UNKNOWN_RANK and not self.test(node) for node in nodes):
            result.notes.append(Note("floor", f"{plural(unranked, 'candidate')} of unknown rank cannot match"))
        return super().filter(module, nodes, result)
