"""Exact answers about MindSpore's IR dumps, on every release, without MindSpore.

dump = irquery.load("ir_dump_path")
dump.count(op="Conv2D")
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from irquery.comparison import diff, isomorphic
    from irquery.diagnostics import Note
    from irquery.dump import Dump, load, parse
    from irquery.errors import (
        IncompleteError,
        IrqueryError,
        IrqueryWarning,
        MissingDataError,
        NotAGraphError,
        PatternError,
    )
    from irquery.model.graph import Graph, Module, Node, Parameter, Primitive, Unresolved
    from irquery.model.locations import Frame
    from irquery.model.stage import Stage
    from irquery.model.types import DeviceType, Type
    from irquery.model.values import Object, Raw, Tensor
    from irquery.queries.check import Check
    from irquery.queries.diff.changes import Change
    from irquery.queries.explain.explain import Explanation, explain, explain_all
    from irquery.queries.tensors.first_nan import first_nan
    from irquery.queries.tensors.listing import TensorFile, tensors
    from irquery.queries.trace import Step

__version__ = "0.1.0"

__all__ = [
    "Change", "Check", "DeviceType", "Dump", "Explanation", "Frame", "Graph", "IncompleteError", "IrqueryError",
    "IrqueryWarning", "MissingDataError", "Module", "Node", "NotAGraphError", "Note", "Object", "Parameter",
    "PatternError", "Primitive", "Raw", "Stage", "Step", "Tensor", "TensorFile", "Type", "Unresolved",
    "diff", "explain", "explain_all", "first_nan", "isomorphic", "load", "parse", "tensors",
]  # fmt: skip

# Names are imported on first use: the command and the pytest plugin import this package on every start.
_HOMES = {
    "comparison": "diff isomorphic",
    "dump": "Dump load parse",
    "errors": "IncompleteError IrqueryError IrqueryWarning MissingDataError NotAGraphError PatternError",
    "model.locations": "Frame",
    "model.graph": "Graph Module Node Parameter Primitive Unresolved",
    "model.stage": "Stage",
    "model.types": "DeviceType Type",
    "model.values": "Object Raw Tensor",
    "diagnostics": "Note",
    "queries.diff.changes": "Change",
    "queries.check": "Check",
    "queries.trace": "Step",
    "queries.explain.explain": "Explanation explain explain_all",
    "queries.tensors.first_nan": "first_nan",
    "queries.tensors.listing": "TensorFile tensors",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"irquery.{home}"), name)
        raise AttributeError(f"module 'irquery' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
