"""A view of a module in which two runs of one program look alike, whatever their Casts and fused kernels."""

from __future__ import annotations

from irquery.model.graph import Graph, Input, Module, Node, Parameter, post_order
from irquery.model.operators import INSERTED_OPS, TUPLE_OPS
from irquery.model.traversal import ItemPath, passed_arguments, passed_on

Link = Node | Parameter


_MOST_STEPS = 100  # A damaged file can hold a cycle.


class Dataflow:
    """Each node with the values that really flow into it.

    Nodes that only pass a value on, such as Casts and Loads, are skipped. A graph that is called
    once, as that of a fused kernel is, is read as if it were inlined.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        self._sources: dict[Link, Link | None] = {}
        self._arguments: dict[Parameter, Input] = {}
        self._inlined: set[Graph] = set()
        if len(module.graphs) > 1:
            self._inline_single_calls()
        self.inputs: dict[Node, tuple[Link, ...]] = {}
        """For each node, its inputs that are not constants."""
        for node in module.nodes:
            sources = (self.source(value) for value in node.inputs)
            self.inputs[node] = tuple(each for each in sources if each is not None)

    def _inline_single_calls(self) -> None:
        for graph in self.module.graphs:
            uses = self.module.graph_users.get(graph, ())
            if len(uses) == 1 and uses[0].callee is graph and len(uses[0].inputs) == len(graph.parameters):
                self._inlined.add(graph)
                self._arguments.update(passed_arguments(uses[0]))

    def source(self, value: Input) -> Link | None:
        """Return the node or parameter that computes a value, or None for a constant."""
        if not isinstance(value, Link):
            return None
        if value in self._sources:
            return self._sources[value]
        path: dict[Link, None] = {}
        while isinstance(value, Link) and value not in self._sources and value not in path:
            path[value] = None
            value = self._step(value)
        source = self._sources.get(value, value) if isinstance(value, Link) else None
        self._sources.update(dict.fromkeys(path, source))
        return source

    def _step(self, start: Link) -> Input:
        """Return the value that this one passes on, or itself. An item is followed until it leaves its tuple."""
        value: Input = start
        path: ItemPath = ()
        for _ in range(_MOST_STEPS):
            if isinstance(value, Parameter) and value in self._arguments:
                value = self._arguments[value]
            elif isinstance(value, Node) and isinstance(value.callee, Graph) and value.callee in self._inlined:
                value = value.callee.result or value
                continue
            elif isinstance(value, Node) and (passed := passed_on(value, path, value.op in INSERTED_OPS)):
                value, path = value.inputs[passed[0]], passed[1]
            else:
                break
            if not path:
                return value
        return start

    def casts(self, value: Input) -> tuple[str | None, ...]:
        """Return the dtypes to which a value was cast, in order, since its source computed it."""
        dtypes = []
        seen = set()
        while isinstance(value, Link) and value not in seen:
            seen.add(value)
            if isinstance(value, Node) and value.op == "Cast":
                dtypes.append(value.dtype)
            value = self._step(value)
        return tuple(reversed(dtypes))

    def outputs(self) -> list[Link | None]:
        """Return what the entry graph returns, with tuples flattened."""
        entry = self.module.entry
        pending = list(entry.result.inputs) if entry and entry.result else []
        outputs, opened = [], set()
        while pending:
            value = self.source(pending.pop())
            if isinstance(value, Node) and value.op in TUPLE_OPS and value not in opened:
                opened.add(value)
                pending += value.inputs
            else:
                outputs.append(value)
        return outputs

    def in_order(self) -> list[Node]:
        """Return the nodes so that each comes after its inputs."""
        if len(self.module.graphs) == 1:
            return self.module.nodes
        return [node for node in post_order(self.module.nodes, self._input_nodes) if node in self.inputs]

    def _input_nodes(self, node: Node) -> list[Node]:
        return [each for each in reversed(self.inputs.get(node, ())) if isinstance(each, Node)]
