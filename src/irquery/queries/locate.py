"""Find the nodes that a source line, an id, a full name or a tensor file names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from irquery.diagnostics import Note
from irquery.engine.executor import Executor, FileQuery
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.files.stage_selection import StageSelection
from irquery.files.tensor_names import TensorName, find_tensor_name
from irquery.model.full_names import OP_SUFFIX, last_segment, strip_op_number
from irquery.model.graph import Node
from irquery.parser import prefilters
from irquery.parser.encoding import as_typed
from irquery.parser.lazy.module import FileModule
from irquery.queries.find import find
from irquery.selectors.line_range import find_line_range
from irquery.selectors.selector import Selector
from irquery.wording import listing


class _ById(FileQuery):
    def __init__(self, graph: str | None, node_id: str) -> None:
        self.graph = graph
        self.node_id = node_id

    def run(self, module: FileModule, result: FileResult) -> list[Node]:
        nodes = module.candidates(prefilters.for_text(self.node_id), list(module.records()))
        return [node for node in nodes if node.id == self.node_id and self.graph in (None, node.graph.name)]


class _ByFullName(FileQuery):
    needs = ("full names",)

    def __init__(self, name: str) -> None:
        name = name.strip().strip("/")
        pieces = re.split(r"\.\.\.|\*", name)
        self.prefilter = prefilters.for_text(last_segment(pieces[-1]))
        self.tail = re.compile("(?:^|/)" + ".*".join(map(re.escape, pieces)) + r"\Z")

    def run(self, module: FileModule, result: FileResult) -> list[Node]:
        nodes = module.candidates(self.prefilter, list(module.records()))
        return [node for node in nodes if self.tail.search(node.full_name or "")]


class _ByTensorFile(FileQuery):
    needs = ("full names",)

    def __init__(self, name: TensorName) -> None:
        self.name = name

    def run(self, module: FileModule, result: FileResult) -> list[Node]:
        from irquery.queries.tensors.node_lookup import Kernels

        return Kernels(module).nodes(self.name)


def locate(selection: StageSelection, target: str) -> Iterator[Node]:
    """Yield the nodes of a source line, or those that an id, a full name or a tensor file names."""
    target = as_typed(target)
    if not target.strip():
        raise IrqueryError("the target is empty")
    if find_line_range(target):
        return find(selection, Selector({"at": target}))
    if numbered := re.fullmatch(r"(?:@(.+):)?(%\d+)", target):
        return find(selection, _ById(numbered[1], numbered[2]))
    if name := find_tensor_name(target.replace("\\", "/").rpartition("/")[2]):
        return _locate_kernel(selection, _ByTensorFile(name))
    if re.fullmatch(r"\d+\.npy", os.path.basename(target)):
        return _locate_kernel(selection, _ByTensorFile(_original_name(target)))
    if target.endswith(".py"):
        raise IrqueryError(f"give a line too, as in {target}:46 or {target}:1-9999")
    return _locate_name(selection, target)


def _original_name(file: str) -> TensorName:
    from irquery.queries.tensors.discovery import find_entries

    problems: list[IrqueryError] = []
    if entries := find_entries([file], problems):
        return entries[0].name
    raise problems[0] if problems else IrqueryError("has a shortened name that no mapping.csv explains", file)


def _locate_name(selection: StageSelection, name: str) -> Iterator[Node]:
    is_found = False
    for node in _locate_kernel(selection, _ByFullName(name)):
        is_found = True
        yield node
    if is_found:
        return
    stem = strip_op_number(last_segment(name.strip("/")))
    if others := list(_locate_kernel(selection.quiet(), _ByFullName(f"{stem}{OP_SUFFIX}*"))):
        tails = dict.fromkeys(last_segment(node.full_name or "") for node in others)
        selection.notify(Note("note", f"the names of this dump's {stem} nodes end in {listing(list(tails), 8)}"))


def _locate_kernel(selection: StageSelection, query: FileQuery) -> Iterator[Node]:
    """Search the back end's final graphs first, because kernels have their names. Then fall back to `validate`."""
    if selection.stage or not selection.catalog.found:
        yield from find(selection, query)
        return
    if finals := selection.final_graphs():
        stages = selection.catalog.named + finals
        selection.announce(stages)
        is_found = False
        for node in find(selection, query, stages):
            is_found = True
            yield node
        if is_found:
            return
    executor = Executor(selection)
    searched = set(finals)
    stages = [stage for stage in selection.choose() if stage not in searched]
    if finals:  # The final graphs were searched, so it is not an error if `validate` has no full names.
        query.needs = ()
    nodes = [node for _, found in executor.stream(stages, query) for node in found]
    if nodes:
        why = "the back end's graph has no such name" if finals else "there is no graph_build stage"
        text = f"{why}, so this node is from validate; names are renumbered later, so the kernel may be another node"
        selection.notify(Note("warning", text))
    yield from nodes
    executor.close(None)
