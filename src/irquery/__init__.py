"""Exact answers about MindSpore's IR dumps, on every release, without MindSpore.

dump = irquery.load("ir_dump_path")
dump.count(op="Conv2D")
"""

# Nothing is imported here, not even `typing`, because the command cannot handle Ctrl-C until this file has run.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from irquery.comparison import diff, isomorphic
    from irquery.dump import Dump, load, parse
    from irquery.errors import (
        IncompleteError,
        IrqueryError,
        IrqueryWarning,
        MissingDataError,
        NotAGraphError,
        PatternError,
    )
    from irquery.gaps import Note
    from irquery.model.graph import Failure, Graph, Input, Module, Node, Parameter, Primitive, Unresolved
    from irquery.model.locations import Frame, Stacks
    from irquery.model.stage import Stage
    from irquery.model.types import DeviceType, Type
    from irquery.model.values import DType, Object, Raw, Tensor, TypedFloat, TypedInt, Value
    from irquery.queries.check import Check
    from irquery.queries.collectives.check import CollectiveFault, RankCall
    from irquery.queries.compiles import Compile
    from irquery.queries.cost.rows import Cost
    from irquery.queries.cost.step_memory import Held, PeakMemory
    from irquery.queries.count import Step
    from irquery.queries.diff.changes import Change
    from irquery.queries.explain.explain import explain, explain_all
    from irquery.queries.explain.explanation import Explanation
    from irquery.queries.explain.failed_call import Argument, FailedCall
    from irquery.queries.tensors.closeness import TensorPair
    from irquery.queries.tensors.discovery import TensorFile
    from irquery.queries.tensors.first_difference import Difference, first_difference, worst_differences
    from irquery.queries.tensors.first_nan import first_nan
    from irquery.queries.tensors.listing import tensors
    from irquery.queries.tensors.npy import Stats
    from irquery.selectors.selector import Selectors
    from irquery.viewing import view

__version__ = "0.2.0"

__all__ = [
    "Argument",
    "Change",
    "Check",
    "CollectiveFault",
    "Compile",
    "Cost",
    "DType",
    "DeviceType",
    "Difference",
    "Dump",
    "Explanation",
    "FailedCall",
    "Failure",
    "Frame",
    "Graph",
    "Held",
    "IncompleteError",
    "Input",
    "IrqueryError",
    "IrqueryWarning",
    "MissingDataError",
    "Module",
    "Node",
    "NotAGraphError",
    "Note",
    "Object",
    "Parameter",
    "PatternError",
    "PeakMemory",
    "Primitive",
    "RankCall",
    "Raw",
    "Selectors",
    "Stacks",
    "Stage",
    "Stats",
    "Step",
    "Tensor",
    "TensorFile",
    "TensorPair",
    "Type",
    "TypedFloat",
    "TypedInt",
    "Unresolved",
    "Value",
    "diff",
    "explain",
    "explain_all",
    "first_difference",
    "first_nan",
    "isomorphic",
    "load",
    "parse",
    "tensors",
    "view",
    "worst_differences",
]  # fmt: skip

# Each name is imported on first use, because the command and the pytest plugin import this package at every start.
_NAMES_BY_MODULE = {
    "comparison": "diff isomorphic",
    "gaps": "Note",
    "dump": "Dump load parse",
    "errors": "IncompleteError IrqueryError IrqueryWarning MissingDataError NotAGraphError PatternError",
    "model.graph": "Failure Graph Input Module Node Parameter Primitive Unresolved",
    "model.locations": "Frame Stacks",
    "model.stage": "Stage",
    "model.types": "DeviceType Type",
    "model.values": "DType Object Raw Tensor TypedFloat TypedInt Value",
    "queries.check": "Check",
    "queries.collectives.check": "CollectiveFault RankCall",
    "queries.cost.step_memory": "Held PeakMemory",
    "queries.cost.rows": "Cost",
    "queries.compiles": "Compile",
    "queries.diff.changes": "Change",
    "queries.explain.explain": "explain explain_all",
    "queries.explain.explanation": "Explanation",
    "queries.explain.failed_call": "Argument FailedCall",
    "queries.tensors.closeness": "TensorPair",
    "queries.tensors.first_difference": "Difference first_difference worst_differences",
    "queries.tensors.first_nan": "first_nan",
    "queries.tensors.listing": "tensors",
    "queries.tensors.discovery": "TensorFile",
    "queries.tensors.npy": "Stats",
    "queries.count": "Step",
    "viewing": "view",
    "selectors.selector": "Selectors",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        from importlib import import_module

        for module, names in _NAMES_BY_MODULE.items():
            if name in names.split():
                return getattr(import_module(f"irquery.{module}"), name)
        raise AttributeError(f"module 'irquery' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
