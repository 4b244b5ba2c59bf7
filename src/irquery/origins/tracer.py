"""The origins, true lines and layers of the nodes of one module."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial

from irquery.activity import doing
from irquery.gaps import Gap, Unsure
from irquery.model.full_names import expanded_op
from irquery.model.graph import RECOMPUTE_ID, RECOMPUTED_MARK, Graph, Module, Node, Tracer
from irquery.model.locations import Frame, Stacks
from irquery.model.operators import CONTROL_OPS, FUSED_PREFIX, INSERTED_OPS, ITEM_OPS, LOAD_OPS, PLUMBING_OPS, is_sum
from irquery.model.traces import Address, Doubt, Origins, Trace
from irquery.model.types import Shape
from irquery.origins.call_tree import CallTree
from irquery.origins.flow import Call, Flow, Operation, Value, is_fused_call
from irquery.origins.layers import common_start
from irquery.origins.lazy_cells import is_lazy, passed_weights
from irquery.origins.near import find_near_node
from irquery.origins.other_files import ALONE, OtherFile, Role, find_edited_line, of_another_run
from irquery.origins.own_frames import own_frame
from irquery.origins.traces import EarlyTraces, PairedTraces, Traces, all_of, one_of, users_lines
from irquery.parser import shortcuts
from irquery.parser.integrity import has_data
from irquery.parser.lazy.module import unparsed_so_far

_MOST_NEIGHBOURS = 16
_STATEMENT_OPS = (PLUMBING_OPS - ITEM_OPS) | CONTROL_OPS | {"PyExecute"}


_PARTS_THAT_GIVE_LINES = ("annotation", "operands", "header")


class LineTracer(Tracer):
    """Nothing is computed, and no other file is read, until a line or an origin is asked for."""

    def __init__(self, module: Module, role: Role = ALONE, read: Callable[[str], Module] | None = None) -> None:
        """`read` opens the other files that the role names."""
        self.module = module
        self._role = role
        self._read = read
        self._node_traces: dict[Node, Trace] = {}
        self._origins: dict[Node, Origins] = {}
        self._near: dict[Node, Address | None] = {}
        self._has_line: dict[Node, bool] = {}
        self._nodes_by_stack: Counter[Hashable] = Counter()

    @cached_property
    def may_move_lines(self) -> bool:
        return self.module.is_back_end or self._role.source is not None or self._has_old_stacks

    @property
    def has_call_tree(self) -> bool:
        return self._paired is not None and self._paired.call_tree is not None

    @property
    def has_unchecked_lines(self) -> bool:
        return self._may_print_wrong_lines and not self.has_call_tree

    @property
    def is_part_of_cut_graph(self) -> bool:
        return self._role.is_part_of_cut_graph

    @property
    def layer_names(self) -> set[str]:
        return self._paired.layers.names if self._paired and self._paired.layers else set()

    @cached_property
    def full_shapes(self) -> Mapping[str, Shape | None]:
        if self._role.is_call_tree:
            return {each.name: each.shape for each in self.module.parameters if each.is_weight}
        source = self.source_module()
        return source.tracer.full_shapes if source else {}

    @cached_property
    def gaps(self) -> tuple[Gap, ...]:
        return tuple(self._find_gaps(is_traced=self._earlier is not None))

    def _find_gaps(self, is_traced: bool) -> Iterator[Gap]:
        if isinstance(self._source, Gap):
            yield self._source
        if self._earlier and self._role.source:
            for gap in self._earlier._gaps_as_source:  # The call tree may be an equal one of another rank.
                yield replace(gap, file=self._role.source.path) if gap.file == self._earlier.module.file else gap
        if is_traced and isinstance(self._bodies, Gap):
            yield self._bodies
        if is_traced and self.traces is None:
            yield Unsure("has too many calls to follow, so lines are as printed", self.module.file)

    @cached_property
    def _gaps_as_source(self) -> list[Gap]:
        """The gaps that this stage hands on to the later ones, with their lines."""
        gaps = list(self._find_gaps(is_traced=True))
        if isinstance(self.traces, EarlyTraces):
            for node in self.traces.source.by_node:  # Read the frames now, to meet those that cannot be read.
                if isinstance(node, Node):
                    own_frame(node)
        for raw in unparsed_so_far(self.module):
            if raw.part in _PARTS_THAT_GIVE_LINES:
                text = f"has text that cannot be read on line {raw.line}, so some lines may be wrong"
                return [*gaps, Unsure(text, self.module.file)]
        return gaps

    # ---- The whole stage

    @cached_property
    def traces(self) -> Traces | None:
        """None if the calls are too many to follow."""
        with doing(f"tracing {os.path.basename(self.module.file)}"):
            return self._trace_stage()

    def _trace_stage(self) -> Traces | None:
        if self._role.is_call_tree:
            shortcuts.parse_wiring(self.module.nodes)
            call_tree = CallTree(self.module)
            return EarlyTraces(call_tree) if call_tree.flow.is_whole else None
        earlier = None
        if self._earlier:
            earlier = self._earlier.traces
            shortcuts.forget_pages(self._earlier.module)
        key_of_work = partial(_key_of_work, earlier.call_tree) if earlier and earlier.call_tree else None
        flow = Flow(self.module, self._bodies.graphs if isinstance(self._bodies, Module) else (), key_of_work)
        if not flow.is_whole:
            return None
        return PairedTraces(flow, earlier, self._as_printed) if earlier else Traces(flow, self._as_printed)

    def _open(self, other: OtherFile | None) -> Module | Gap | None:
        return other.open(self._read) if other and self._read else None

    @cached_property
    def _source_file(self) -> Module | Gap | None:
        return self._open(self._role.source)

    def source_module(self) -> Module | None:
        return self._source_file if isinstance(self._source_file, Module) else None

    @cached_property
    def _bodies(self) -> Module | Gap | None:
        if self._role.bodies and any(node.op.startswith(FUSED_PREFIX) for node in self.module.nodes):
            return self._open(self._role.bodies)
        return None

    @cached_property
    def _source(self) -> LineTracer | Gap | None:
        """The tracer of the earlier stage that this one gets its lines from, or why that cannot be used."""
        source = self._source_file
        if not (self._role.source and isinstance(source, Module)):
            return source if isinstance(source, Gap) else None
        tracer = source.tracer.live
        if not isinstance(tracer, LineTracer) or (tracer._role.is_call_tree and not has_data(source, "locations")):
            return None
        if cause := find_edited_line(tracer._frames, _printed_frames(self.module)):
            return of_another_run(self._role.source.path, cause)
        return tracer

    @cached_property
    def _earlier(self) -> LineTracer | None:
        return self._source if isinstance(self._source, LineTracer) else None

    @cached_property
    def _paired(self) -> PairedTraces | None:
        traces = self.traces if self._earlier else None
        return traces if isinstance(traces, PairedTraces) else None

    @cached_property
    def _operations(self) -> dict[Node, list[Operation]]:
        """One for each call of a node's graph. A fused kernel with no subgraph here has those of its body."""
        table: dict[Node, list[Operation]] = {}
        for each in self._paired.flow.operations if self._paired else ():
            node = each.computing_node
            if node and node.graph.module is not self.module:
                node = each.call.node
            if node:
                table.setdefault(node, []).append(each)
        return table

    @cached_property
    def _may_print_wrong_lines(self) -> bool:
        """Whether this is a stage after inlining, from 2.3 on. Since then frames have had an end line."""
        if self._role.is_before_inlining:
            return False
        return any(frame.end_line for node in self.module.nodes for stack in node.stacks for frame in stack)

    @cached_property
    def _has_old_stacks(self) -> bool:
        """Older releases have the same fault. It cannot be fixed, because their front end prints one frame."""
        if self._role.is_before_inlining or self._may_print_wrong_lines:
            return False
        return self.module.has_whole_stacks and not self.has_call_tree

    @cached_property
    def _cause_of_doubt(self) -> Doubt:
        if self._source is None:
            return Doubt.NO_FRONT_END if self.module.is_back_end else Doubt.NO_CALL_TREE
        return Doubt.NOT_PAIRED if self._paired else Doubt.NO_FRONT_END

    def _shares_stack(self, node: Node) -> bool:
        """Count the stacks of the module only until a second node has this one. Most have a twin early on."""
        key = _stack_key(node)
        while self._nodes_by_stack[key] < 2 and (other := next(self._uncounted, None)):
            self._nodes_by_stack[_stack_key(other)] += 1
        return self._nodes_by_stack[key] > 1

    @cached_property
    def _uncounted(self) -> Iterator[Node]:
        return iter(self.module.nodes)

    @cached_property
    def _frames(self) -> set[Frame]:
        """The frames by which a later stage shows that it is of the same program."""
        if isinstance(self.traces, EarlyTraces):
            paths = map(self.traces.call_tree.path_of, self.traces.flow.calls)
            return {frame for path in paths for frame in path.frames[-2:]}
        return _printed_frames(self.module)

    @cached_property
    def _recomputed_originals(self) -> dict[Hashable, list[Node]]:
        table: dict[Hashable, list[Node]] = {}
        for node in self.module.nodes:
            if node.has_attr(RECOMPUTE_ID) and not node.has_attr(RECOMPUTED_MARK):
                table.setdefault(_recompute_key(node), []).append(node)
        return table

    # ---- One node

    def _printed_stacks(self, node: Node) -> Stacks:
        if self.module.is_back_end and len(node.fused_stacks) == 1 and expanded_op(node.scope):
            return Stacks(node.fused_stacks[0], (), node.forward_stacks)  # It is printed like a fused node.
        return (self._recomputed_original(node) or node).printed_stacks

    def _as_printed(self, node: Node) -> Trace:
        """A printed line is unsure if the node shares its stack with another, which may be of another call."""
        if self._has_old_stacks and len(node.frames) > 1 and self._shares_stack(node):
            is_statement = node.op in _STATEMENT_OPS or not node.printed_frame
            return Trace(self._printed_stacks(node), doubt=None if is_statement else Doubt.OLD_RELEASE)
        is_shared = node.printed_frame and self._may_print_wrong_lines and self._shares_stack(node)
        if not is_shared or self._is_of_one_call(node):
            return Trace(self._printed_stacks(node))
        return Trace(self._printed_stacks(node), doubt=self._cause_of_doubt)

    def _is_of_one_call(self, node: Node) -> bool:
        """The compiler makes several nodes, such as Depends, for one statement. They share its stack rightly."""
        call_tree = self._paired.call_tree if self._paired else None
        return call_tree is not None and node.op in _STATEMENT_OPS and call_tree.has_one_caller(node.frames)

    def trace(self, node: Node) -> Trace:
        if node not in self._node_traces:
            self._node_traces[node] = self._with_alternatives(self._find_trace(node))
        return self._node_traces[node]

    def _with_alternatives(self, trace: Trace) -> Trace:
        """An unsure printed stack has the right innermost function, and the call tree knows the callers of that."""
        if not trace.doubt or trace.alternatives or trace.is_from_call_tree:
            return trace
        call_tree = self._paired.call_tree if self._paired else None
        if call_tree is None:
            return trace
        return trace._replace(
            alternatives=tuple(each for stack in trace.stacks for each in call_tree.possible_stacks(stack))
        )

    def _find_trace(self, node: Node) -> Trace:
        is_old_back_end = self.module.is_back_end and not self._may_print_wrong_lines and not self.has_call_tree
        if self._paired and not (is_old_back_end and any(node.stacks)):
            trace = (
                self._from_operations(node, self._paired) if node in self._operations else self._from_neighbours(node)
            )
            if trace:
                return self._keep_printed(node, trace)
        if not any(node.stacks) and (original := self._recomputed_original(node)):
            return self.trace(original)
        if not any(node.stacks) and self._earlier and (result := self._earlier_return(node)):
            return self._earlier.trace(result)
        return self._as_printed(node)

    def _from_operations(self, node: Node, paired: PairedTraces) -> Trace | None:
        calls = tuple(map(paired.of, self._operations[node]))
        traces = list(filter(None, calls))
        if node.op.startswith(FUSED_PREFIX):  # A part that may belong to one of the sure members adds no doubt.
            sure = {users_lines(Stacks(stack)) for each in traces if not each.doubt for stack in each.stacks if stack}
            traces = [each for each in traces if sure.isdisjoint(map(users_lines, map(Stacks, each.alternatives)))]
        elif len(calls) > 1 and traces:
            return all_of(traces)._replace(calls=calls)
        return all_of(traces) if traces else None

    def _from_neighbours(self, node: Node) -> Trace | None:
        """Tuples, Loads and the like are no operations. One that prints the lines of a neighbour has its true ones."""
        lines = set(users_lines(node.printed_stacks))
        if not lines:
            return None
        neighbours = [*node.inputs[:_MOST_NEIGHBOURS], *node.users[:_MOST_NEIGHBOURS]]
        if node.op in ITEM_OPS and node.inputs and isinstance(node.inputs[0], Node):
            neighbours += node.inputs[0].inputs[:_MOST_NEIGHBOURS]
        operations = [each for each in neighbours if isinstance(each, Node) and each in self._operations]
        traces = [self.trace(each) for each in operations if set(users_lines(each.printed_stacks)) == lines]
        if not traces and node.op in LOAD_OPS and self._as_printed(node).doubt:  # It belongs to what reads the weight.
            traces = [self.trace(each) for each in operations]
        return one_of(traces) if traces else None

    def _keep_printed(self, node: Node, trace: Trace) -> Trace:
        """The printed stacks stay where they are right, and where the candidates are on different lines."""
        printed = self._printed_stacks(node)
        lines = {users_lines(Stacks(stack))[-1:] for stack in trace.alternatives if stack}
        if len(lines) > 1 and not node.op.startswith(FUSED_PREFIX):
            if node.printed_frame:
                return trace._replace(stacks=printed)
            return Trace(printed, trace.layers, inner_layers=trace.inner_layers)
        return trace._replace(stacks=printed) if _agree(printed, trace.stacks) else trace

    def layer(self, node: Node) -> str | None:
        """An inserted conversion is in the layer of the nodes that it serves."""
        layer = self.trace(node).layer
        if layer is None and node.op in INSERTED_OPS and (near := node.near_node):
            served = [each for each in node.users if each.user_frame] if near in node.users else [near]
            return next(reversed(common_start(self.trace(each).layers for each in served)), None)
        return layer

    def origins(self, node: Node) -> Origins:
        if node not in self._origins:
            earlier = self._front_end_nodes(node)
            origin, members = self._origin(node, earlier), self._members(node, earlier)
            self._origins[node] = Origins(self._address(origin) if origin else None, tuple(map(self._address, members)))
        return self._origins[node]

    def _address(self, node: Node) -> Address:
        """Return the address of a node of this stage or of an earlier one."""
        if self._earlier and node.graph.module is not self.module:
            return self._earlier._address(node)
        return Address(self.module.file, self._positions[node.original])

    @cached_property
    def _positions(self) -> dict[Node, int]:
        return {node: position for position, node in enumerate(self.module.nodes)}

    def node_at(self, address: Address) -> Node | None:
        if self._earlier and address.file != self.module.file:
            return self._earlier.node_at(address)
        return self.module.nodes[address.position]

    def _origin(self, node: Node, earlier: Sequence[Node]) -> Node | None:
        if len(earlier) == 1 and not node.op.startswith(FUSED_PREFIX):
            return earlier[0].origin or earlier[0]
        return self._recomputed_original(node) or self._earlier_return(node)

    def _earlier_return(self, node: Node) -> Node | None:
        """The back end makes a new return, with no location."""
        is_return = self.module.is_back_end and self.module.entry is not None and node is self.module.entry.result
        paired = self._paired if is_return else None
        return paired.earlier_return() if paired and not paired.pairing.source.call_tree else None

    def _front_end_nodes(self, node: Node) -> list[Node]:
        """Return the nodes of the front end's last graph whose work a back-end node certainly does."""
        paired = self._paired if self.module.is_back_end else None
        if paired is None or paired.pairing.source.call_tree:
            return []
        operations = self._operations.get(node, ())
        return list(dict.fromkeys(each for operation in operations for each in paired.certain_sources(operation)))

    def _recomputed_original(self, node: Node) -> Node | None:
        if node.frames or not node.has_attr(RECOMPUTED_MARK):
            return None
        originals = self._recomputed_originals.get(_recompute_key(node), [])
        return originals[0] if len(originals) == 1 else None

    def _members(self, node: Node, earlier: Sequence[Node]) -> tuple[Node, ...]:
        if isinstance(node.callee, Graph) and is_fused_call(node):
            return tuple(each for each in node.callee.nodes if each.id)
        return tuple(earlier) if len(earlier) > 1 or node.op.startswith(FUSED_PREFIX) else ()

    def near(self, node: Node) -> Address | None:
        if node not in self._near:
            near = self._find_near_node(node)
            self._near[node] = self._address(near) if near else None
        return self._near[node]

    def _find_near_node(self, node: Node) -> Node | None:
        trace = self.trace(node)
        # A stack that has only library frames is true if the call tree says so. Otherwise it lacks the user's line.
        may_lack_line = self.has_call_tree and not trace.is_from_call_tree
        if any(trace.stacks) and not (may_lack_line and not node.user_frame):
            return None
        # A fused kernel serves no neighbour, unless it only adds gradients up.
        members = node.members
        is_fused = members or node.op.startswith(FUSED_PREFIX)
        if is_fused and not (members and all(is_sum(each.op) and not each.user_frame for each in members)):
            return None
        return find_near_node(node, self._has_line)


def _key_of_work(call_tree: CallTree, call: Call, arguments: Sequence[Value]) -> Hashable:
    """The micro-batches of a lazy cell have the same lines and layers. Its backward graph goes with its forward one."""
    if not is_lazy(call.graph) or call.graph.frame not in call_tree.lazy_functions_on_one_path:
        return None
    weights = tuple(weight for _, weight in passed_weights(call.graph, arguments))
    if weights:
        return call.graph, weights
    return (call.graph, call.maker) if call.maker and is_lazy(call.maker.graph) else None


@lru_cache(maxsize=4096)
def _agree(printed: Stacks, traced: Stacks) -> bool:
    """Whether the printed stacks are the traced ones, but for the frames of an `if` or a loop around a line."""
    ours, theirs = printed.innermost_own_frame, traced.innermost_own_frame
    if ours is None or theirs is None or ours[:2] != theirs[:2]:
        return False
    traced_frames = {frame[:2]: frame for stack in traced for frame in stack}
    as_printed = {frame[:2]: frame for stack in printed for frame in stack}
    if not all(place in as_printed for place in traced_frames):
        return False
    extra = [frame for place, frame in as_printed.items() if place not in traced_frames]
    return all(frame.end_line and any(map(frame.encloses, traced_frames.values())) for frame in extra)


def _printed_frames(module: Module) -> set[Frame]:
    shortcuts.parse_locations(module.nodes)
    distinct = {node.printed_stacks for node in module.nodes}
    return {frame for stacks in distinct for stack in stacks for frame in stack}


def _recompute_key(node: Node) -> Hashable:
    return node.graph, node.op, str(node.attr(RECOMPUTE_ID))


def _stack_key(node: Node) -> Hashable:
    return node.graph, node.op, expanded_op(node.scope), node.printed_stacks
