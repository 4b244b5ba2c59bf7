"""Sum the cost of the selected nodes by some keys."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from irquery.diagnostics import Note, listing, plural
from irquery.engine.executor import Executor
from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.files.stage_selection import StageSelection
from irquery.model.full_names import names_a_cell, scope_at_depth
from irquery.model.graph import Module, Node
from irquery.model.locations import package_of
from irquery.model.operators import CONTROL_OPS
from irquery.model.stage import BACK_END
from irquery.parser.integrity import has_data
from irquery.queries.cost.flops import lacks_formula
from irquery.queries.cost.memory import saved_bytes
from irquery.queries.cost.profile import NOT_FOUND, kernel_times, selected_kernels, time_not_found
from irquery.queries.cost.rows import Cost, cost_frame, cost_layer, has_shared_scopes, node_cost, total, true_scope
from irquery.queries.count import Key
from irquery.selectors.group_keys import FILE_KEYS, KeyValue, combine, node_key
from irquery.selectors.hints import likely_selector_typos
from irquery.selectors.node_count import KeyedSelector

_NEARLY_ALL = 0.9


class _FileCost(KeyedSelector):
    """Sums the nodes of one file for each combination of the node keys' values."""

    def __init__(self, selectors: Mapping[str, Any], keys: Sequence[str], depth: int | None, is_default: bool) -> None:
        """With `is_default`, the user named no key, so layers may take the place of scopes."""
        super().__init__(selectors, keys)
        self.needs = [*self.needs, "types"]
        self.depth = depth
        self.is_default = is_default

    def _uses_layers_for_scopes(self, module: Module) -> bool:
        return self.is_default and "scope" in self.keys and _has_only_layers(module)

    def run(self, module: Module, result: FileResult) -> dict[tuple[KeyValue, ...], Cost]:
        nodes = super().run(module, result)
        saved = saved_bytes(module)
        costs = {node: node_cost(node, saved) for node in nodes}
        result.notes += _notes(module, costs)
        if "scope" in self.keys and has_shared_scopes(module.nodes):
            result.notes.append(Note("doubt", "this dump gives several layers one scope, so they share a row"))
        if self._uses_layers_for_scopes(module):
            result.notes.append(Note("note", "the scopes name no cells, so the rows are layers, as weights name them"))
        if "line" in self.keys and (package := _package_behind_one_line(costs)):
            advice = f"one line holds nearly all the FLOPs; --user-code {package} shows the lines inside that package"
            result.notes.append(Note("note", advice))
        groups: dict[tuple[KeyValue, ...], list[Cost]] = {}
        texts = {}
        for node, each in costs.items():
            values, text = self.place(node, node)
            groups.setdefault(values, []).append(each)
            if text:
                texts[values] = text
        self.report_raw_keys(module, result)
        return {values: replace(total(group), text=texts.get(values)) for values, group in groups.items()}

    def place(self, node: Node, scoped: Node) -> tuple[tuple[KeyValue, ...], str | None]:
        """Return the values of the keys for a node, and its source text. The scope is that of `scoped`."""
        frame = cost_frame(node) if "line" in self.keys else None
        values: list[KeyValue] = []
        for name in self.keys:
            if name == "line":
                values.append(str(frame) if frame else None)
            elif name == "layer" or (name == "scope" and self._uses_layers_for_scopes(scoped.graph.module)):
                values.append(cost_layer(node, self.depth))
            elif name == "scope":
                scope = true_scope(scoped)
                values.append(scope_at_depth(scope, self.depth) if self.depth else scope)
            else:
                values.append(node_key(name).read(node))
        return tuple(values), frame.text.strip() if frame and frame.text else None


_only_layers: WeakKeyDictionary[Module, bool] = WeakKeyDictionary()


def _has_only_layers(module: Module) -> bool:
    """Whether some node has a layer, and no scope names a cell."""
    if module not in _only_layers:
        has_cells = any(names_a_cell(node.scope) for node in module.nodes)
        _only_layers[module] = not has_cells and any(node.layer for node in module.nodes)
    return _only_layers[module]


def _package_behind_one_line(costs: Mapping[Node, Cost]) -> str | None:
    """Return the installed package that does nearly all the FLOPs, if one line of the user's calls it."""
    work: Counter[tuple[str, str]] = Counter()
    for node, each in costs.items():
        if each.flops and (frame := node.user_frame):
            stack = next(stack for stack in node.true_stacks if frame in stack)
            packages = [package_of(inner.path) for inner in stack[stack.index(frame) + 1 :]]
            if models := [name for name in packages if name and name != "mindspore"]:
                work[str(frame), models[-1]] += each.flops
    for (_, package), flops in work.most_common(1):
        if flops >= _NEARLY_ALL * sum(each.flops for each in costs.values()):
            return package
    return None


def _notes(module: Module, costs: Mapping[Node, Cost]) -> Iterator[Note]:
    """Say what the sums leave out."""
    if heavy := [node for node in costs if lacks_formula(node.op)]:
        yield Note("floor", f"the FLOPs leave out {_nodes_text(heavy)}: there is no formula")
    unknown = [
        node
        for node, each in costs.items()
        if each.unknown_bytes or (each.unknown_flops and not lacks_formula(node.op))
    ]
    if unknown:
        yield Note("floor", f"{_nodes_text(unknown)} had a dynamic or unknown shape; the sums leave those sizes out")
    if not has_data(module, "directions"):
        yield Note("floor", "saved bytes are unknown: no scope or mark tells gradients apart (a .dat file has scopes)")
    if any(node.op in CONTROL_OPS for node in module.nodes):
        yield Note("floor", "there is control flow or a call: each node counts once, however often it runs")


def _nodes_text(nodes: Sequence[Node]) -> str:
    return f"{plural(len(nodes), 'node')} ({listing(sorted({node.op for node in nodes}))})"


def cost(
    selection: StageSelection,
    by: str | Sequence[str] | None,
    depth: int | None,
    selectors: Mapping[str, Any],
    profile: str | None = None,
) -> list[Cost]:
    """Return one row for each key, the most costly first. With a list of keys, the key of each row is a tuple."""
    is_default = by is None
    if by is None:
        by = "line" if depth is None else "scope"
    names = [by] if isinstance(by, str) else list(by)
    if not names:
        raise IrqueryError("give at least one key to sum by")
    if depth is not None and (depth < 1 or {"scope", "layer"}.isdisjoint(names)):
        raise IrqueryError("a depth is a number from 1, and needs the key scope or layer")
    query = _FileCost(selectors, [name for name in names if name not in FILE_KEYS], depth, is_default)
    executor = Executor(selection)
    files = executor.values(selection.choose(), query)
    groups: dict[Key, list[Cost]] = {}
    for stage, file_costs in files.items():
        for node_values, each in file_costs.items():
            values = combine(names, stage, node_values)
            groups.setdefault(values[0] if isinstance(by, str) else values, []).append(each)
    if profile is not None:
        # The other figures stay those of the chosen stage, so each is counted once. Only times are added.
        for group in groups.values():
            group.append(Cost(time_ms=0.0))
        times = kernel_times(selection, profile)
        has_origins = not any(stage.lane.startswith(BACK_END) for stage in files)
        for stage, kernel, origin, time in selected_kernels(selection, times, selectors, has_origins):
            node_values, source = query.place(kernel, origin)
            values = combine(names, stage, node_values)
            groups.setdefault(values[0] if isinstance(by, str) else values, []).append(Cost(time_ms=time, text=source))
        if (rest := time_not_found(selection, times, selectors)) is not None:
            groups[NOT_FOUND if isinstance(by, str) else (NOT_FOUND,) * len(names)] = [Cost(time_ms=rest)]
    rows = [total(group, key) for key, group in groups.items()]
    rows.sort(key=lambda row: (-(row.time_ms or 0), -row.flops, -row.bytes, str(row.key)))
    if len(files) > 1 and "file" not in names:
        text = f"this is a sum over {len(files)} files; choose one compile, rank or stage, or use the key file"
        selection.notify(Note("note", text))
    executor.close(rows)
    if not rows:
        for typo in likely_selector_typos(selection, selectors):
            selection.notify(Note("warning", typo))
    return rows
