"""Modules, graphs, nodes and parameters: the same classes for every release and syntax."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias, TypeVar, cast

from irquery.gaps import Gap
from irquery.model.attributes import (
    FALLBACK_ATTR,
    PEER_ATTRS,
    Layout,
    read_fallback_reason,
    read_layouts,
    read_peer,
    read_ranks,
)
from irquery.model.dtypes import of_type_id
from irquery.model.full_names import is_gradient_scope
from irquery.model.locations import Frame, Stack, Stacks, find_user_frame
from irquery.model.operators import PLUMBING_OPS, operator_name
from irquery.model.traces import Address, Origins, Trace
from irquery.model.types import DeviceType, Shape, Type
from irquery.model.values import Object, Raw, Value, show

UNIQUE_ID = "unique_id"
FORWARD_ID = "forward_unique_id"
"""The attribute of a gradient that holds the `UNIQUE_ID` of its forward node."""
ID_ATTRS = frozenset({UNIQUE_ID, FORWARD_ID, "forward_node_name"})
"""The attributes that hold ids, which change from run to run."""

RECOMPUTED_MARK = "duplicated"
"""The attribute of a recomputed copy. It shares its `RECOMPUTE_ID` with its original."""
RECOMPUTE_ID = "recompute_id"
FUSED_BODY = "func_graph"
"""The attribute that names the graph of a fused kernel which is printed as a primitive."""

BRANCH_MARK = re.compile(r"\d*[✓✗↓↵↻⤾⥁⥉⇊]")
"""In a graph's name, the mark of a branch, a loop, or the code that follows one."""

_Result = TypeVar("_Result")

_FORWARD_MARKS = ("forward_node_name", FORWARD_ID)


class Primitive:
    """An operator as a callee. `printed` is the dump's spelling, `detail` any `[...]` after it."""

    __slots__ = ("detail", "name", "printed")

    def __init__(self, printed: str, detail: str = "") -> None:
        self.printed = printed
        self.name = operator_name(printed)
        self.detail = detail

    def __str__(self) -> str:
        return self.name + self.detail

    def __repr__(self) -> str:
        return f"<Primitive {self}>"


class Unresolved:
    """A reference with no single target in the file. `candidates` are the values that it may mean, if any."""

    __slots__ = ("candidates", "text")

    def __init__(self, text: str, candidates: tuple[Input, ...] = ()) -> None:
        self.text = text
        self.candidates = candidates

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Unresolved {self.text}>"


_STRONGEST_GROUPS = ("primitive", "strategy")


class _Typed:
    """What nodes and parameters share."""

    __slots__ = ("graph", "line", "name", "type")

    graph: Graph
    line: int
    """The line of the dump on which it is defined."""
    name: str
    type: Type | None
    """None where the dump has no type, or type inference has not reached this value."""

    @property
    def file(self) -> str:
        return self.graph.module.file

    @property
    def dtype(self) -> str | None:
        return self.type.dtype if self.type else None

    @property
    def shape(self) -> Shape | None:
        return self.type.shape if self.type else None

    @property
    def bytes(self) -> int | None:
        """The size of the value; None for a dynamic shape."""
        return self.type.bytes if self.type else None

    @property
    def device_dtypes(self) -> tuple[str | None, ...]:
        """The dtype of each output on the device. Empty before the back end has chosen the kernels."""
        raise NotImplementedError

    @property
    def users(self) -> tuple[Node, ...]:
        """The nodes that take this value or call it, in any graph."""
        return self.graph.module.user_table.get(self, ())


class Parameter(_Typed):
    """A graph's input, or a weight."""

    __slots__ = ("device_types", "is_weight", "number")

    def __init__(self, number: int | None, name: str, line: int, type: Type | None = None) -> None:
        self.number = number
        self.name = name
        self.line = line
        self.type = type
        self.is_weight = bool(type and type.is_ref)
        self.device_types: tuple[DeviceType, ...] = ()

    @property
    def device_dtypes(self) -> tuple[str | None, ...]:
        return tuple(each.dtype for each in self.device_types)

    @property
    def full_shape(self) -> Shape | None:
        """The shape of a weight before sharding. It needs the stage before inlining."""
        return self.graph.module.tracer.full_shapes.get(self.name) if self.is_weight else None

    @property
    def id(self) -> str:
        return f"%para{'' if self.number is None else self.number}_{self.name}"

    def __repr__(self) -> str:
        return f"<Parameter {self.id}>"


class Node(_Typed):
    """One call. A return is a node too, with the operator `Return` and no `id`."""

    __slots__ = (
        "attr_groups", "callee", "device_inputs", "device_outputs", "forward_stacks", "frames",
        "full_name", "fused_stacks", "id", "input_types", "inputs", "instance_name", "op",
        "original", "printed_stacks", "scope", "stacks", "text",
    )  # fmt: skip

    id: str | None
    """As printed, such as `%12`. Numbers restart in each graph."""
    op: str
    """The operator without its prefix; `call` where the callee is not a primitive."""
    callee: Primitive | Input
    inputs: tuple[Input, ...]
    attr_groups: Mapping[str, Mapping[str, Value]]
    """Attributes by group: `primitive`, `cnode`, `primal` and `strategy`."""
    instance_name: str | None
    input_types: tuple[Type | None, ...] | None
    device_inputs: tuple[DeviceType | None, ...]
    device_outputs: tuple[DeviceType | None, ...]
    scope: str | None
    full_name: str | None
    frames: Stack
    """The node's own call stack, outermost first."""
    fused_stacks: tuple[Stack, ...]
    """The stacks of the nodes that were fused into this one."""
    forward_stacks: tuple[Stack, ...]
    """The stacks of the forward nodes of which this is the gradient."""
    stacks: tuple[Stack, ...]
    """Own, fused and forward stacks, in that order."""
    printed_stacks: Stacks
    original: Node
    """The node itself, unless it is a captured node printed again."""
    text: str
    """The whole record, as printed."""

    @property
    def attrs(self) -> dict[str, Value]:
        """The attributes of all groups. Where a key repeats, the strategy's value wins, and then the primitive's."""
        attrs = {key: value for group in self.attr_groups.values() for key, value in group.items()}
        for name in _STRONGEST_GROUPS:
            attrs.update(self.attr_groups.get(name, {}))
        return attrs

    def attr(self, key: str, default: Value = None) -> Value:
        """Return one value of `attrs`, without building the others."""
        groups, value = self._groups_if_printed(key), default
        for name in (*groups, *_STRONGEST_GROUPS):
            if name in groups and key in groups[name]:
                value = groups[name][key]
        return value

    @property
    def device_dtypes(self) -> tuple[str | None, ...]:
        return tuple(each.dtype if each else None for each in self.device_outputs)

    @property
    def strategy(self) -> tuple[Shape, ...] | None:
        """For a sharded operator, the number of slices along each axis of each input."""
        group = self._groups_if_printed("strategy").get("strategy", {})
        return cast("tuple[Shape, ...] | None", group.get("in_strategy"))

    @property
    def called_graphs(self) -> tuple[str, ...]:
        """The names of the graphs that a call may run: several after a Switch, and "" for one that is unknown."""
        raise NotImplementedError

    def _input_with_same_key(self) -> int | None:
        """Return the input whose memory the result has, if the printed types tell that by their `ref_key`."""
        raise NotImplementedError

    def producers(self, depth: int = 1) -> list[Input]:
        """Return what `find --inputs` shows: the values up to `depth` steps upstream, depth first, each node once."""
        raise NotImplementedError

    def consumers(self, depth: int = 1) -> list[Input]:
        """Return what `find --users` shows: the values up to `depth` steps downstream, depth first, each once."""
        raise NotImplementedError

    @property
    def in_layout(self) -> tuple[Layout, ...] | None:
        """For an operator that was sharded with layouts, the layout of each input."""
        return read_layouts(self.attrs["in_layout"]) if self.has_attr("in_layout") else None

    @property
    def out_layout(self) -> tuple[Layout, ...] | None:
        return read_layouts(self.attrs["out_layout"]) if self.has_attr("out_layout") else None

    @property
    def ranks(self) -> tuple[int, ...] | None:
        """For a collective, the global ranks of its group, if the dump prints them."""
        return read_ranks(self._groups_if_printed("rank").get("primitive", {}))

    @property
    def peer(self) -> int | None:
        """For a Send or Receive, the global rank at the other end, if the dump tells it."""
        return read_peer(self.op, self.attr_groups.get("primitive", {})) if self.op in PEER_ATTRS else None

    @property
    def cause(self) -> str | None:
        """For a collective, why it is there, such as `reshard` or `gradient_sync`."""
        raise NotImplementedError

    @property
    def weight_name(self) -> str | None:
        """For a collective, the name of the weight that it gathers, or whose gradient it sums."""
        raise NotImplementedError

    @property
    def cpu_fallback(self) -> str | None:
        """For a kernel that runs on the CPU because the device has none for it, MindSpore's reason."""
        return read_fallback_reason(self.attrs[FALLBACK_ATTR]) if self.has_attr(FALLBACK_ATTR) else None

    def has_attr(self, key: str) -> bool:
        groups = self._groups_if_printed(key)
        return bool(groups) and any(key in group for group in groups.values())

    def _groups_if_printed(self, word: str) -> Mapping[str, Mapping[str, Value]]:
        """Return the attribute groups. To avoid parsing, a subclass may return none if the word is not printed."""
        return self.attr_groups

    @property
    def true_stacks(self) -> Stacks:
        """The stacks that the program gives it. After inlining, MindSpore prints the stack of another call for some."""
        tracer = self.graph.module.tracer
        if not tracer.may_move_lines and (self.frames or self.forward_stacks):  # This needs no look at other nodes.
            return self.printed_stacks
        return tracer.trace(self).stacks

    @property
    def user_frame(self) -> Frame | None:
        """The innermost frame in the user's code, from `true_stacks`. A gradient has that of its forward node."""
        return self.true_stacks.user_frame(self.graph.module.user_code)

    @property
    def printed_frame(self) -> Frame | None:
        """The innermost frame in the user's code, as the file prints it."""
        return self.printed_stacks.user_frame(self.graph.module.user_code)

    @property
    def origin(self) -> Node | None:
        """The front-end node that this back-end node is, or was expanded from; the original of a recomputed copy.

        None where that is not certain.
        """
        tracer = self.graph.module.tracer
        address = tracer.origins(self).origin
        return tracer.node_at(address) if address else None

    @property
    def members(self) -> tuple[Node, ...]:
        """For a fused kernel, the nodes that it was made of, as far as they are known."""
        tracer = self.graph.module.tracer
        return tuple(filter(None, map(tracer.node_at, tracer.origins(self).members)))

    @property
    def near_node(self) -> Node | None:
        """For a node without a line, such as an inserted Cast, the node that it serves."""
        tracer = self.graph.module.tracer
        address = tracer.near(self)
        return tracer.node_at(address) if address else None

    @property
    def near_frame(self) -> Frame | None:
        """The line of `near_node`."""
        near = self.near_node
        return (near.user_frame or near.member_frames[0]) if near else None

    @property
    def near_stack(self) -> Stack:
        """The call stack that leads to `near_frame`."""
        near, frame = self.near_node, self.near_frame
        if near is None:
            return ()
        stacks = chain(near.true_stacks, (stack for each in near.members for stack in each.true_stacks))
        return next((stack for stack in stacks if frame in stack), ())

    @property
    def layer(self) -> str | None:
        """The cell that made the node, as the names of its weights spell it: `layers.3.up`."""
        return self.graph.module.tracer.layer(self)

    @property
    def is_line_unsure(self) -> bool:
        """Whether `user_frame` or one of its callers may be that of another call, because the dump cannot tell."""
        return self.graph.module.tracer.trace(self).doubt is not None

    @property
    def member_frames(self) -> tuple[Frame, ...]:
        """For a fused kernel, the user's line of each member. Each line is given once."""
        stacks, members = self.true_stacks, self.graph.module.tracer.origins(self).members
        if members and members[0].file == self.file:
            frames = [member.user_frame for member in self.members]
        else:
            listed = stacks if members else stacks.fused
            frames = [find_user_frame(stack, self.graph.module.user_code) for stack in listed]
        return tuple({frame[:2]: frame for frame in frames if frame}.values())

    @property
    def is_backward(self) -> bool:
        """Whether it has a `Gradients/` scope, or a mark that names a forward node."""
        if is_gradient_scope(self.scope) or self.forward_stacks:
            return True
        groups = self._groups_if_printed("forward_").values()
        return any(mark in group for group in groups for mark in _FORWARD_MARKS)

    def __repr__(self) -> str:
        call = f"{self.id} = {self.op}" if self.id else self.op
        return f"<Node {call} at {self.file}:{self.line}>"


VALUE_KINDS = (Node, Parameter)
"""For `isinstance` in a loop. `Node | Parameter` would build a union at each test."""


class Graph:
    """One subgraph block. `nodes` are its records as printed."""

    __slots__ = ("attrs", "frame", "line", "module", "name", "nodes", "parameters", "parent")

    module: Module
    name: str
    """Empty for nodes that were pasted without a graph around them."""
    line: int
    parent: Graph | None
    parameters: tuple[Parameter, ...]
    nodes: list[Node]
    attrs: Mapping[str, str]
    frame: Frame | None

    @property
    def result(self) -> Node | None:
        """The return node; None if the block is truncated."""
        return next((node for node in reversed(self.nodes) if node.id is None), None)

    def topological_order(self) -> list[Node]:
        """Return the nodes that the return depends on, in MindSpore's order, ending with the return.

        That is depth first: the callee, then the operands from left to right (from right to left for
        a node with `topo_sort_rhs_first`). Captured nodes are included; called graphs are not entered.
        """
        return post_order([self.result] if self.result else [], _edges_in_printed_order)

    def primitive_nodes(self) -> list[Node]:
        """Return the nodes that call a primitive, in topological order, without the return."""
        return [node for node in self.topological_order()[:-1] if isinstance(node.callee, Primitive)]

    def __repr__(self) -> str:
        return f"<Graph @{self.name}>"


class Failure(NamedTuple):
    """What an `analyze_fail` file adds: its log text, and the marked nodes, the failing one last.

    `depth` is how many calls were being evaluated. The file may mark only some of them.
    """

    log: str
    nodes: tuple[Node, ...]
    depth: int


class Tracer:
    """Says where the nodes of one module come from. Its answers are plain rows, which `Node` turns into properties.

    This one knows only what the file prints. A module that is read from a dump gets one that knows its compile.
    """

    @property
    def live(self) -> Tracer:
        """The tracer that works the answers out, where this one may take them from the store."""
        return self

    @property
    def may_move_lines(self) -> bool:
        """Whether a node that prints a line can have another true one."""
        return False

    @property
    def has_call_tree(self) -> bool:
        """Whether lines and layers come from the stage before inlining."""
        return False

    @property
    def has_unchecked_lines(self) -> bool:
        """Whether inlining may have changed lines, and the stage before inlining is not there to tell."""
        return False

    @property
    def is_part_of_cut_graph(self) -> bool:
        """Whether the back end cut the step into several graphs, so that an input may be the result of another."""
        return False

    @property
    def gaps(self) -> tuple[Gap, ...]:
        """Why any of the lines and layers may be wrong, such as a damaged file that should give them."""
        return ()

    @property
    def layer_names(self) -> set[str]:
        """The layers that the call tree shows, also those that have no node in this module."""
        return set()

    @property
    def full_shapes(self) -> Mapping[str, Shape | None]:
        """The shape of each weight before sharding, by its name."""
        return {}

    def trace(self, node: Node) -> Trace:
        return Trace(node.printed_stacks)

    def layer(self, node: Node) -> str | None:
        return None

    def origins(self, node: Node) -> Origins:
        return Origins()

    def near(self, node: Node) -> Address | None:
        """For a node without a line, return the node that it serves."""
        return None

    def node_at(self, address: Address) -> Node | None:
        """Return None for a node of a stage that was not saved with this one."""
        raise NotImplementedError


AS_PRINTED = Tracer()


class Module:
    """One file."""

    __slots__ = (
        "__weakref__",
        "attrs",
        "entry",
        "failure",
        "file",
        "graph_users",
        "graphs",
        "has_whole_stacks",
        "is_back_end",
        "nodes",
        "syntax",
        "tables",
        "tracer",
        "unparsed",
        "user_code",
        "user_table",
    )

    file: str
    syntax: str
    """`ir` or `dat`."""
    graphs: list[Graph]
    entry: Graph | None
    attrs: Mapping[str, str]
    nodes: list[Node]
    """Every node of every graph, each once."""
    is_back_end: bool
    """Whether the file holds a kernel graph."""
    has_whole_stacks: bool
    """False where each node has only its innermost frame, as in most files up to 2.2."""
    failure: Failure | None
    unparsed: list[Raw]
    """All the text that could not be parsed. Reading this field parses the whole file."""
    user_code: Sequence[str]
    """The installed packages that count as the user's code."""
    tracer: Tracer
    tables: dict[object, object]
    user_table: Mapping[object, tuple[Node, ...]]
    graph_users: Mapping[object, tuple[Node, ...]]

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The entry graph's parameters."""
        return self.entry.parameters if self.entry else ()

    def remembered(self, compute: Callable[[Module], _Result]) -> _Result:
        """Return a table that is worked out once for the module, and freed with it."""
        if compute not in self.tables:
            self.tables[compute] = compute(self)
        return cast(_Result, self.tables[compute])

    def graphs_named(self, name: str) -> Sequence[Graph]:
        raise NotImplementedError

    def all_parameters(self) -> Iterator[Parameter]:
        """Yield the parameters of every graph."""
        for graph in self.graphs:
            yield from graph.parameters

    def __repr__(self) -> str:
        return f"<Module {self.file}>"


Input: TypeAlias = Node | Parameter | Graph | Unresolved | Value
"""What a node can take as an input. `Value` is a constant, or `Raw` text that could not be read."""


def _edges_in_printed_order(node: Node) -> list[Node]:
    edges = [edge for edge in (node.callee, *node.inputs) if isinstance(edge, Node)]
    if node.has_attr("topo_sort_rhs_first"):
        edges.reverse()
    return edges


def post_order(roots: Sequence[Node], edges_of: Callable[[Node], Sequence[Node]]) -> list[Node]:
    """Return the nodes that the roots reach, each after its edges. Roots and edges are visited from first to last."""
    order: list[Node] = []
    seen = set()
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        node, is_finished = pending.pop()
        if is_finished:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            pending.extend((edge, False) for edge in reversed(edges_of(node)))
    return order


def primal_id(node: Node, key: str) -> str | None:
    """Return a node's `UNIQUE_ID` or `FORWARD_ID`."""
    value = node._groups_if_printed(key).get("primal", {}).get(key)
    return None if value is None else str(value)


def printed_reuse(node: Node) -> int | None:
    """Return the input that the dump says an operator with a side effect returns. A copy prints its input's type."""
    may_reuse = node.type and node.type.is_ref and node.op not in PLUMBING_OPS and any(map(is_monad, node.inputs[-2:]))
    return node._input_with_same_key() if may_reuse else None


def is_monad(value: Input) -> bool:
    """Whether an input only orders side effects."""
    if isinstance(value, Node) and value.op == "UpdateState":
        return True
    if isinstance(value, VALUE_KINDS):
        return value.type is not None and value.type.kind.endswith("Monad")
    return isinstance(value, Object) and value.kind == "Monad"


def main_type(value: Node | Parameter) -> Type | None:
    """Return the type that selectors test: for an operator with several outputs, that of the main one."""
    if value.type and value.type.elements and isinstance(value, Node) and value.op not in PLUMBING_OPS:
        return value.type.main
    return value.type


def cast_dtype(node: Node) -> str | None:
    """For a Cast whose second input is a type id, return the dtype that the id means."""
    if node.op != "Cast" or len(node.inputs) < 2 or not isinstance(node.inputs[1], int):
        return None
    return of_type_id(node.inputs[1]) or node.dtype


def show_input(value: Input | Primitive, within: Graph | None = None) -> str:
    """Format an input or a callee. A node of a graph other than `within` is shown with its graph."""
    if isinstance(value, Node) and within is not None and value.graph is not within:
        return f"@{value.graph.name}:{value.id}"
    if isinstance(value, VALUE_KINDS):
        return value.id or "Return"
    return f"@{value.name}" if isinstance(value, Graph) else show(value)
