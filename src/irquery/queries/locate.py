"""Find the nodes that a source line, an id, a full name or a tensor file names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from irquery.diagnostics import listing
from irquery.engine.executor import Executor
from irquery.engine.file_query import FileQuery
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.files.runs import is_data_dump_graph
from irquery.files.stage_choice import read_note
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Note, Notify, ignore
from irquery.model.full_names import (
    OP_SUFFIX,
    find_full_names,
    has_op_number,
    is_complete,
    last_segment,
    literal_end,
    name_pattern,
    strip_op_number,
)
from irquery.model.graph import Module, Node
from irquery.model.operators import CALL, STREAM_OPS
from irquery.parser import prefilters, shortcuts
from irquery.parser.encoding import as_typed
from irquery.queries.find import find
from irquery.queries.tensors.names import TensorName, find_tensor_name, find_vendor_name
from irquery.selectors.lines import find_line_range
from irquery.selectors.selector import Selector


class _ById(FileQuery):
    def __init__(self, graph: str | None, node_id: str) -> None:
        self.graph = graph
        self.node_id = node_id

    def run(self, module: Module, result: FileResult) -> list[Node]:
        nodes = shortcuts.candidates(module, prefilters.for_text(self.node_id), with_repeats=True)
        return [node for node in nodes if node.id == self.node_id and self.graph in (None, node.graph.name)]


class _ByNodeLine(_ById):
    """Every graph has its own ids, so the debug name and the operator must fit too."""

    def __init__(self, node_id: str, name: str, call: str) -> None:
        super().__init__(None, node_id)
        self.name = name
        self.call = call

    def run(self, module: Module, result: FileResult) -> list[Node]:
        nodes = [node for node in super().run(module, result) if node.name == self.name]
        return [node for node in nodes if node.op == CALL or re.search(rf"{re.escape(node.op)}\b", self.call)]


class _ByFullName(FileQuery):
    needs = ("full names",)

    def __init__(self, name: str) -> None:
        self.prefilter = prefilters.for_text(literal_end(name))
        self.pattern = name_pattern(name)

    def run(self, module: Module, result: FileResult) -> list[Node]:
        nodes = shortcuts.candidates(module, self.prefilter, with_repeats=True)
        return [node for node in nodes if self.pattern.search(node.full_name or "")]


class _ByTensorFile(FileQuery):
    needs = ("full names",)

    def __init__(self, name: TensorName) -> None:
        self.name = name

    def run(self, module: Module, result: FileResult) -> list[Node]:
        from irquery.queries.tensors.node_lookup import Kernels

        return Kernels(module).nodes(self.name)


def locate(selection: StageSelection, notify: Notify, target: str) -> Iterator[Node]:
    """Yield the nodes of a source line, or those that an id, a full name or a tensor file names."""
    target = as_typed(target)
    if not target.strip():
        raise IrqueryError("the target is empty")
    if is_source_line(target):
        return find(selection, notify, Selector({"at": target}))
    target = target.strip()
    if pasted := re.fullmatch(r"(%\d+)\((.*?)\) = (.+)", target):
        return _locate_node_line(selection, notify, _ByNodeLine(*pasted.groups()))
    if pasted := re.match(r"#?\s*In file (.+?(?::\d+|\(\d+\)))", target):
        return find(selection, notify, Selector({"at": pasted[1]}))
    if numbered := re.fullmatch(r"(?:@(.+):)?(%\d+)", target):
        return find(selection, notify, _ById(numbered[1], numbered[2]))
    file_name = target.replace("\\", "/").rpartition("/")[2]
    if name := find_tensor_name(file_name):
        return _locate_tensor_file(selection, notify, target, name)
    if re.fullmatch(r"\d+\.npy", os.path.basename(target)):
        return _locate_tensor_file(selection, notify, target, _original_name(target))
    if (vendor_name := find_vendor_name(file_name)) and has_op_number(vendor_name):
        return _locate_names(selection, notify, [vendor_name])
    if target.endswith(".py") and not find_full_names(target):
        raise IrqueryError(f"give a line too, as in {target}:46 or {target}:1-9999")
    return _locate_names(selection, notify, _names_in(target))


def is_source_line(target: str) -> bool:
    """Whether a target is FILE:LINE. A message that holds a full name is not, even if it ends in `file.cc:123`."""
    place = find_line_range(target)
    if place is None or target.lstrip().startswith(("#", "%")):
        return False
    return not find_full_names(target) or re.fullmatch(r"\S+\.py", place.path) is not None


def _names_in(target: str) -> list[str]:
    """Return the names that a target holds, or the target itself if it is one name or pattern."""
    names = find_full_names(target)
    is_pattern = re.fullmatch(r"[\w./*-]+", target) and ("*" in target or "..." in target.rstrip("."))
    # A scope may hold a space or a bracket, at which a name in a text would start.
    is_cut = len(names) == 1 and is_complete(target) and not is_complete(names[0]) and target.endswith(names[0])
    if is_pattern or is_cut or not names:
        return [target.strip("/")]
    return names


def _locate_node_line(selection: StageSelection, notify: Notify, query: FileQuery) -> Iterator[Node]:
    """A pasted line does not say which file it is from, so search `validate` and the final graphs."""
    if selection.choice.stage or not selection.catalog.found:
        nodes = list(find(selection, notify, query))
    else:
        stages = list(dict.fromkeys(selection.choose().stages + selection.final_graphs()))
        notify(read_note(stages))
        nodes = list(find(selection, notify, query, stages))
    if len(nodes) > 1:
        text = f"{len(nodes)} nodes have this id, name and operator; give the file that the line is from"
        notify(Note("warning", text))
    yield from nodes


def _original_name(file: str) -> TensorName:
    from irquery.queries.tensors.discovery import find_entries

    problems: list[IrqueryError] = []
    if entries := find_entries([file], problems, ignore):
        return entries[0].name
    raise problems[0] if problems else IrqueryError("has a shortened name that no mapping.csv explains", file)


def _locate_tensor_file(selection: StageSelection, notify: Notify, file: str, name: TensorName) -> Iterator[Node]:
    """A data dump's own graphs may have older numbers than its files, so join them as `tensors` does."""
    from irquery.queries.tensors.joining import find_nodes_of_file

    stages = selection.catalog.named + selection.catalog.found
    if selection.choice.stage or not any(is_data_dump_graph(stage.file) for stage in stages):
        return _locate_kernel(selection, notify, _ByTensorFile(name))
    return find_nodes_of_file(selection, notify, file, name)


def _locate_names(selection: StageSelection, notify: Notify, names: list[str]) -> Iterator[Node]:
    seen = set()
    for name in names:
        is_found = False
        for node in _locate_kernel(selection, notify, _ByFullName(name)):
            is_found = True
            if (node.file, node.line) not in seen:
                seen.add((node.file, node.line))
                yield node
        if not is_found:
            if is_stream_kernel(name):
                _explain_stream_kernel(selection, notify, name)
                continue
            if len(names) > 1:
                notify(Note("warning", f"no node is called {name}"))
            _suggest_names(selection, notify, name)


def is_stream_kernel(name: str) -> bool:
    return strip_op_number(last_segment(name)) in STREAM_OPS


def _explain_stream_kernel(selection: StageSelection, notify: Notify, name: str) -> None:
    from irquery.queries.launch.order import kernels_around

    text = (
        f"{name} is in no graph file and has no source line. The runtime adds a StreamSend and a StreamRecv "
        "to make one stream wait for another, as before and after a collective"
    )
    for stage in selection.final_graphs():
        if around := kernels_around(stage.file, name):
            text += f". On rank {stage.rank} it is launched {around}"
            break
    notify(Note("warning", text))


def _suggest_names(selection: StageSelection, notify: Notify, name: str) -> None:
    if is_complete(name) and (longer := list(_locate_kernel(selection, ignore, _ByFullName(f"*{name}")))):
        names = dict.fromkeys(node.full_name or "" for node in longer)
        notify(Note("note", f"only longer names end in this one: {listing(list(names), 4)}"))
        return
    stem = strip_op_number(last_segment(name))
    if others := list(_locate_kernel(selection, ignore, _ByFullName(f"{stem}{OP_SUFFIX}*"))):
        tails = dict.fromkeys(last_segment(node.full_name or "") for node in others)
        notify(Note("note", f"the names of this dump's {stem} nodes end in {listing(list(tails), 8)}"))


def _locate_kernel(selection: StageSelection, notify: Notify, query: FileQuery) -> Iterator[Node]:
    """Search the back end's final graphs first, because kernels have their names. Then fall back to `validate`."""
    if selection.choice.stage or not selection.catalog.found:
        yield from find(selection, notify, query)
        return
    if finals := selection.final_graphs():
        stages = selection.catalog.named + finals
        notify(read_note(stages))
        is_found = False
        for node in find(selection, notify, query, stages):
            is_found = True
            yield node
        if is_found:
            return
    executor = Executor(selection, notify)
    searched = set(finals)
    stages = [stage for stage in executor.choose() if stage not in searched]
    if finals:  # The final graphs were searched, so it is not an error if `validate` has no full names.
        query.needs = ()
    nodes = [node for _, found in executor.stream(stages, query) for node in found]
    if nodes:
        why = "the back end's graph has no such name" if finals else "there is no graph_build stage"
        text = f"{why}, so this node is from validate; names are renumbered later, so the kernel may be another node"
        notify(Note("warning", text))
    yield from nodes
    executor.close(None)
