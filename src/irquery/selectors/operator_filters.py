"""The selectors `op` and `not_op`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from irquery.diagnostics import Note
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.model.graph import Node, operator_name
from irquery.parser import prefilters
from irquery.parser.lazy.module import FileModule
from irquery.parser.lazy.node import UNKNOWN_OP
from irquery.parser.prefilters import Prefilter
from irquery.patterns.value_match import glob_matcher
from irquery.selectors.filters import Filter, report_raw


class OpFilter(Filter):
    def __init__(self, names: Sequence[str]) -> None:
        names = [operator_name(name) for name in names]
        self.accepts = glob_matcher(names)
        self.prefilter = prefilters.for_operators(names)

    def prefilter_for(self, module: FileModule) -> Prefilter | None:
        return self.prefilter

    def test(self, node: Node) -> bool:
        return self.accepts(node.op)

    def why_not(self, node: Node) -> str:
        return f"its operator is {node.op}"

    def filter(self, module: FileModule, nodes: list[Any], result: FileResult) -> list[Any]:
        ops = {node.op for node in nodes}
        if UNKNOWN_OP in ops:
            report_raw(module, result, "operands")
        wanted = set(filter(self.accepts, ops))
        return [node for node in nodes if node.op in wanted]


class NotOpFilter(Filter):
    def __init__(self, names: Sequence[str]) -> None:
        self.names = [operator_name(name) for name in names]
        self.rejects = glob_matcher(self.names)
        for name in self.names:
            if re.search(r"[|,(\s]", name):
                raise IrqueryError(f"{name!r} is not one operator's name; repeat the selector (a list in Python)")

    def test(self, node: Node) -> bool:
        return not self.rejects(node.op)

    def why_not(self, node: Node) -> str:
        return f"its operator is {node.op}"

    def filter(self, module: FileModule, nodes: list[Any], result: FileResult) -> list[Any]:
        kept = super().filter(module, nodes, result)
        ops = {node.op for node in kept}
        if UNKNOWN_OP in ops:
            report_raw(module, result, "operands")
        in_any_case = glob_matcher(name.lower() for name in self.names)
        for op in sorted(ops):
            if in_any_case(op.lower()):
                result.notes.append(Note("warning", f"{op} is not left out: the name was given in another case"))
        return kept
