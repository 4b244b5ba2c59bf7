"""List nodes: by selector, or by something that names them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from irquery.diagnostics import Note, Notify, listing
from irquery.engine.executor import Question, Survey
from irquery.engine.results import Outcome
from irquery.errors import IrqueryError
from irquery.files.io import as_typed
from irquery.files.stage_selection import Inputs
from irquery.files.tensor_names import TensorName, find_tensor_name
from irquery.model.graph import Module, Node
from irquery.model.stage import Stage
from irquery.parser.lazy.module import FileModule
from irquery.parser.lazy.node import FileNode
from irquery.selectors.filters import has_short_stacks
from irquery.selectors.line_range import find_place
from irquery.selectors.selector import Selector


def note_library_lines(values: Iterable[object], notify: Notify) -> None:
    """Say where the user's own lines are, if some of these nodes have only a library's."""
    for node in values:
        if isinstance(node, FileNode) and has_short_stacks(node.graph.module) and node.frames and not node.user_frame:
            notify(Note("note", "some nodes have only a library's line at this stage; --stage execute has yours"))
            return


def find(inputs: Inputs, question: Question, stages: Sequence[Stage] | None = None) -> Iterator[Any]:
    """Yield the answers of each file in turn. An incomplete reading is raised at the end."""
    survey = Survey(inputs)
    for _, found in survey.stream(inputs.choose() if stages is None else stages, question):
        yield from found
        if not (isinstance(question, Selector) and "at" in question.given):  # Which has said so already.
            note_library_lines(found, inputs.notify)
        del found
    survey.close(None)


def modules(inputs: Inputs) -> list[Module]:
    survey = Survey(inputs)
    return survey.close([module for _, module in survey.stream(inputs.choose(), Question())])


class _ById(Question):
    def __init__(self, graph: str | None, node_id: str) -> None:
        self.graph = graph
        self.node_id = node_id

    def ask(self, module: FileModule, outcome: Outcome) -> list[Node]:
        graphs = [graph for graph in module.blocks if self.graph is None or graph.name == self.graph]
        start = self.node_id.encode()
        return [node for graph in graphs for node in graph.records if node.holds(start) and node.id == self.node_id]


class _ByFullName(Question):
    needs = ("full names",)

    def __init__(self, name: str) -> None:
        name = name.strip().strip("/")
        pieces = re.split(r"\.\.\.|\*", name)
        self.clue = pieces[-1].rpartition("/")[2].encode("utf-8", "replace")
        self.tail = re.compile("(?:^|/)" + ".*".join(map(re.escape, pieces)) + r"\Z")

    def ask(self, module: FileModule, outcome: Outcome) -> list[Node]:
        nodes = [node for graph in module.blocks for node in graph.records if node.holds(self.clue)]
        return [node for node in nodes if self.tail.search(node.full_name or "")]


class _ByTensorFile(Question):
    needs = ("full names",)

    def __init__(self, name: TensorName) -> None:
        self.name = name

    def ask(self, module: FileModule, outcome: Outcome) -> list[Node]:
        from irquery.queries.tensors.node_lookup import Kernels

        return Kernels(module).nodes(self.name)


def locate(inputs: Inputs, target: str) -> Iterator[Node]:
    """Yield the nodes of a source line, or those that an id, a full name or a tensor file names."""
    target = as_typed(target)
    if not target.strip():
        raise IrqueryError("the target is empty")
    if find_place(target):
        return find(inputs, Selector({"at": target}))
    if numbered := re.fullmatch(r"(?:@(.+):)?(%\d+)", target):
        return find(inputs, _ById(numbered[1], numbered[2]))
    if name := find_tensor_name(target.replace("\\", "/").rpartition("/")[2]):
        return _locate_kernel(inputs, _ByTensorFile(name))
    if re.fullmatch(r"\d+\.npy", os.path.basename(target)):
        return _locate_kernel(inputs, _ByTensorFile(_original_name(target)))
    if target.endswith(".py"):
        raise IrqueryError(f"give a line too, as in {target}:46 or {target}:1-9999")
    return _locate_name(inputs, target)


def _original_name(file: str) -> TensorName:
    from irquery.queries.tensors.discovery import find_entries

    problems: list[IrqueryError] = []
    if entries := find_entries([file], problems):
        return entries[0].name
    raise problems[0] if problems else IrqueryError("has a shortened name that no mapping.csv explains", file)


def _locate_name(inputs: Inputs, name: str) -> Iterator[Node]:
    is_found = False
    for node in _locate_kernel(inputs, _ByFullName(name)):
        is_found = True
        yield node
    stem = re.sub(r"-op\d+$", "", name.strip("/").rpartition("/")[2])
    if not is_found and (others := list(_locate_kernel(inputs.quiet(), _ByFullName(f"{stem}-op*")))):
        tails = dict.fromkeys((node.full_name or "").rpartition("/")[2] for node in others)
        inputs.notify(Note("note", f"the names of this dump's {stem} nodes end in {listing(list(tails), 8)}"))


def _locate_kernel(inputs: Inputs, question: Question) -> Iterator[Node]:
    if inputs.stage or not inputs.catalog.found:
        yield from find(inputs, question)
        return
    if finals := inputs.final_graphs():
        stages = inputs.catalog.named + finals
        inputs.announce(stages)
        is_found = False
        for node in find(inputs, question, stages):
            is_found = True
            yield node
        if is_found:
            return
    survey = Survey(inputs)
    searched = set(finals)
    stages = [stage for stage in inputs.choose() if stage not in searched]
    if finals:  # The name was looked up, and is not there. That validate has no names is then no error.
        question.needs = ()
    nodes = [node for _, found in survey.stream(stages, question) for node in found]
    if nodes:
        why = "the back end's graph has no such name" if finals else "there is no graph_build stage"
        text = f"{why}, so this is validate's; names are renumbered later, and a kernel of this name is another node"
        inputs.notify(Note("warning", text))
    yield from nodes
    survey.close(None)
