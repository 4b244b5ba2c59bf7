"""Sum the cost of the selected nodes by some keys."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from irquery.diagnostics import listing, plural
from irquery.engine.executor import Executor, Results
from irquery.engine.results import FileResult
from irquery.files.stage_names import BACKWARD_STAGES
from irquery.files.stage_selection import StageSelection
from irquery.gaps import LeftOut, Note, Notify, Remark
from irquery.model.graph import Module, Node
from irquery.model.locations import package_of
from irquery.model.stage import BACK_END, Stage, group_by
from irquery.origins.flow import Flow
from irquery.origins.phases import flow_of
from irquery.parser.integrity import has_data
from irquery.queries.cost.flops import flops, is_upper_bound
from irquery.queries.cost.memory import saved_bytes
from irquery.queries.cost.profile import NOT_FOUND, kernel_times, selected_kernels, time_not_found
from irquery.queries.cost.row_keys import RowKeys
from irquery.queries.cost.rows import Cost, node_cost, split_cost, total
from irquery.queries.launch.branches import inlined_ifs
from irquery.selectors.group_keys import Key, KeyValue
from irquery.selectors.layer_filter import LayerFilter, layers_for_cost
from irquery.selectors.node_count import KeyedSelector
from irquery.selectors.typos import warn_of_typos

_NEARLY_ALL = 0.9


class FileCost(KeyedSelector):
    """Sums the nodes of one file for each combination of the node keys' values."""

    def __init__(self, selectors: Mapping[str, Any], row_keys: RowKeys) -> None:
        super().__init__(selectors, row_keys.grouping)
        self.needs = [*self.needs, "types"]
        self.row_keys = row_keys

    def run(self, module: Module, result: FileResult) -> dict[tuple[KeyValue, ...], Cost]:
        layer_filter = cast("LayerFilter | None", self.filters.get("layer"))
        if layer_filter:
            layer_filter.layers_of = layers_for_cost
        nodes = super().run(module, result)
        flow = flow_of(module)
        saved = saved_bytes(flow) if flow.is_whole and has_data(module, "directions") else None
        costs = {node: node_cost(node, saved, flow.runs[node.graph]) for node in nodes}
        result.remarks += _left_out(module, costs)
        result.remarks += self._remarks_on_calls(flow, costs)
        result.remarks += self.row_keys.remarks_on_default(module)
        if "line" in self.grouping.names and (package := _package_behind_one_line(costs)):
            advice = f"one line holds nearly all the FLOPs; --user-code {package} shows the lines inside that package"
            result.remarks.append(Note("note", advice))
        groups: dict[tuple[KeyValue, ...], list[Cost]] = {}
        texts = {}
        is_by_layer = bool(layer_filter) or self.row_keys.has_layers(module)
        for node, each in costs.items():
            if (each.flops or each.bytes) and self.row_keys.is_line_unsure(node):
                each = replace(each, is_line_unsure=True)
            shares = split_cost(each, layers_for_cost(node) if is_by_layer else {None: 1})
            chosen = [layer for layer in shares if layer_filter is None or layer_filter.holds(layer)]
            for layer in chosen:
                values, text = self.row_keys.place(node, layer=layer)
                share = shares[layer] if layer == chosen[0] else replace(shares[layer], nodes=0)
                groups.setdefault(values, []).append(share)
                if text:
                    texts[values] = text
        self.report_raw_keys(module, result)
        return {values: replace(total(group), text=texts.get(values)) for values, group in groups.items()}

    def _remarks_on_calls(self, flow: Flow, costs: Mapping[Node, Cost]) -> Iterator[Remark]:
        if not flow.is_whole:
            yield LeftOut("saved bytes are unknown: there are too many calls to follow each one")
        if flow.has_loop or any(costs[node].flops or costs[node].comm_bytes for node in _in_branches(flow, costs)):
            yield LeftOut("there is control flow: a loop counts as one pass, and every branch as taken")
        elif flow.has_control_flow:  # Such as the `if` around the optimiser, in a step with a loss scale.
            yield Note("note", "there is control flow: every branch counts as taken, and none has FLOPs or collectives")
        repeated = {node.graph for node, each in costs.items() if flow.runs[node.graph] > 1 and each.bytes}
        if repeated:
            text = f"the nodes of {plural(len(repeated), 'graph')} count once for each call of their graph"
            if "scope" in {*self.grouping.names, *self.given} or "at" in self.given:
                yield Note("warning", f"{text}, but all calls share one scope and call stack")
            else:
                yield Note("note", text)


def _in_branches(flow: Flow, nodes: Collection[Node]) -> set[Node]:
    inlined = {
        node for graph in flow.module.graphs for each in inlined_ifs(graph) for own in each.nodes for node in own
    }
    return {node for node in nodes if node in inlined or node.graph in flow.branch_graphs}


def _package_behind_one_line(costs: Mapping[Node, Cost]) -> str | None:
    """Return the installed package that does nearly all the FLOPs, if one line of the user's calls it."""
    work: Counter[tuple[str, str]] = Counter()
    for node, each in costs.items():
        if each.flops and (frame := node.user_frame):
            stack = next(stack for stack in node.true_stacks if frame in stack)
            packages = [package_of(inner.path) for inner in stack[stack.index(frame) + 1 :]]
            if models := [name for name in packages if name and name != "mindspore"]:
                work[str(frame), models[-1]] += each.flops
    for (_, package), most in work.most_common(1):
        if most >= _NEARLY_ALL * sum(each.flops for each in costs.values()):
            return package
    return None


def _left_out(module: Module, costs: Mapping[Node, Cost]) -> Iterator[Remark]:
    """Say what the sums leave out."""
    for reason, nodes in group_by((node for node, each in costs.items() if each.unknown_flops), flops).items():
        yield LeftOut(f"the FLOPs leave out {_nodes_text(nodes)}: {reason}")
    if bounded := [node for node, each in costs.items() if each.flops and is_upper_bound(node)]:
        text = "they count all that the block tables can hold, because the context lengths are known only at run time"
        yield Note("warning", f"the FLOPs of {_nodes_text(bounded)} are an upper bound: {text}")
    if unknown := [node for node, each in costs.items() if each.unknown_bytes]:
        yield LeftOut(f"{_nodes_text(unknown)} had a dynamic or unknown shape; the sums leave those sizes out")
    if not has_data(module, "directions"):
        yield LeftOut("saved bytes are unknown: no scope or mark tells gradients apart (a .dat file has scopes)")


def _nodes_text(nodes: Sequence[Node]) -> str:
    return f"{plural(len(nodes), 'node')} ({listing(sorted({node.op for node in nodes}))})"


def _why_saved_is_unknown(selection: StageSelection, stage: Stage) -> str | None:
    """The saved bytes are what a backward pass reads, so it must be in the same file as its forward pass."""
    files = selection.catalog.compile_of(stage.file)
    if files and files.find(*BACKWARD_STAGES):
        return "in PyNative mode the backward pass is another graph"
    if files and stage.graph_id is not None and len(files.final_graphs()) > 1:
        return "the back end cut the step into several graphs; the stage validate has the whole step"
    return None


def cost(
    selection: StageSelection,
    notify: Notify,
    by: str | Sequence[str] | None,
    depth: int | None,
    selectors: Mapping[str, Any],
    profile: str | None = None,
    known: Results | None = None,
) -> list[Cost]:
    """Return one row for each key, the most costly first. With a list of keys, the key of each row is a tuple.

    `known` has results of `FileCost`.
    """
    keys = RowKeys(by, depth)
    grouping, query = keys.grouping, FileCost(selectors, keys)
    executor = Executor(selection, notify)
    files = executor.values(executor.choose(), query, known)
    groups: dict[Key, list[Cost]] = {}
    for stage, file_costs in files.items():
        if why_unknown := _why_saved_is_unknown(selection, stage):
            notify(LeftOut(f"saved bytes are unknown: {why_unknown}"))
        for node_values, each in file_costs.items():
            row = replace(each, saved_bytes=None) if why_unknown else each
            groups.setdefault(grouping.row(node_values, stage), []).append(row)
    if profile is not None:
        # The other figures stay those of the chosen stage, so each is counted once. Only times are added.
        times = kernel_times(selection, notify, profile)
        has_origins = not any(stage.lane.startswith(BACK_END) for stage in files)
        for stage, kernel, origin, time in selected_kernels(notify, times, selectors, has_origins):
            node_values, source = keys.place(kernel, origin)
            groups.setdefault(grouping.row(node_values, stage), []).append(Cost(time_ms=time, text=source))
        if (rest := time_not_found(selection.choice, notify, times, selectors)) is not None:
            groups[NOT_FOUND if grouping.is_single else (NOT_FOUND,) * len(grouping.names)] = [Cost(time_ms=rest)]
        for group in groups.values():
            group.append(Cost(time_ms=0.0, recorded_steps=times.steps))
    rows = [total(group, key) for key, group in groups.items()]
    rows.sort(key=lambda row: (-(row.time_ms or 0), -row.flops, -row.comm_bytes, -row.bytes, str(row.key)))
    if len(files) > 1 and "file" not in grouping.names:
        text = f"this is a sum over {len(files)} files; choose one compile, rank or stage, or use the key file"
        notify(Note("note", text))
    warn_of_typos(executor, query)
    return executor.close(rows)
