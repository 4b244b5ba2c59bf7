"""Pair the nodes of the back-end graphs of two runs, whatever their names, dtypes and Casts."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from irquery.model.attributes import BOOKKEEPING_ATTRS
from irquery.model.graph import Graph, Input, Module, Node, Parameter, is_monad, show_input
from irquery.model.operators import INSERTED_OPS
from irquery.model.traversal import kernel_inputs, written_inputs
from irquery.model.values import Tensor
from irquery.queries.diff.equivalence import same_constant
from irquery.queries.diff.node_matching import View, guess_pairs
from irquery.queries.tensors.dataflow import Dataflow, Link

_CONSTANT_RTOL = 2**-7
"""A constant that was only rounded to another dtype changes by less than this."""
_SMALLEST_FLOAT16, _LARGEST_FLOAT16 = 2**-24, 65504


def written_weights(node: Node | None) -> dict[int, Parameter]:
    """Return the weights that a node may change, by slot. Their files are written after it ran."""
    written = written_inputs(node) if node else {}
    return {slot: each for slot, each in written.items() if isinstance(each, Parameter) and each.is_weight}


class _FlowView(View):
    """Shows each of two modules as one graph, without Casts, Loads, monads, types and lines."""

    def __init__(self, flows: Sequence[Dataflow]) -> None:
        super().__init__(is_structural=True)
        self._nodes: dict[Module, list[Node]] = {}
        self._inputs: dict[Node, tuple[Input, ...]] = {}
        self._users: dict[Link, list[Node]] = {}
        for flow in flows:
            nodes = [node for node in flow.in_order() if flow.source(node) is node and not is_monad(node)]
            self._nodes[flow.module] = nodes
            for node in nodes:
                inputs = tuple(_seen_input(flow, value) for value in node.inputs if not is_monad(value))
                self._inputs[node] = inputs
                for value in dict.fromkeys(each for each in inputs if isinstance(each, Link)):
                    self._users.setdefault(value, []).append(node)

    def graphs(self, module: Module) -> Sequence[Graph]:
        return ()

    def nodes(self, owner: Module | Graph) -> Sequence[Node]:
        return self._nodes[owner.module if isinstance(owner, Graph) else owner]

    def parameters(self, graph: Graph) -> Sequence[Parameter]:
        return [each for each in graph.module.all_parameters() if not is_monad(each)]

    def graph_of(self, node: Node) -> Graph | None:
        return node.graph.module.entry

    def edges(self, node: Node) -> tuple[Any, ...]:
        return None, *self._inputs.get(node, ())

    def users(self, value: Link) -> Sequence[Node]:
        return self._users.get(value, ())

    def place(self, node: Node) -> Hashable:
        return node.scope


def _seen_input(flow: Dataflow, value: Input) -> Input:
    """Return the source of a value. A constant that may be rounded in one run counts as None."""
    if isinstance(value, Link):
        source = flow.source(value)
        return None if is_monad(source) else source
    return None if isinstance(value, Tensor | float | Graph) else value


def _as_numbers(ours: Input, theirs: Input) -> tuple[float, float] | None:
    texts = [str(each.data if isinstance(each, Tensor) else each) for each in (ours, theirs)]
    try:
        return float(texts[0]), float(texts[1])
    except ValueError:
        return None


def _has_other_dtype(ours: Input, theirs: Input) -> bool:
    return getattr(ours, "dtype", None) != getattr(theirs, "dtype", None)


def _is_lost_in_float16(ours: Input, theirs: Input) -> bool:
    """Whether one constant is the other in Float16, in which it became 0 or Inf, or lost its digits."""
    numbers = _as_numbers(ours, theirs) if _has_other_dtype(ours, theirs) else None
    if numbers is None or math.isclose(*numbers, rel_tol=_CONSTANT_RTOL):
        return False
    wide, narrow = numbers if getattr(theirs, "dtype", None) == "Float16" else numbers[::-1]
    if abs(wide) > _LARGEST_FLOAT16:
        return narrow == math.copysign(math.inf, wide)
    return abs(wide - narrow) < _SMALLEST_FLOAT16


def _is_same_constant(ours: Input, theirs: Input) -> bool:
    """Whether two constants are the same, apart from their dtypes."""
    if not _has_other_dtype(ours, theirs):
        return same_constant(ours, theirs)
    numbers = _as_numbers(ours, theirs)
    if numbers is None:  # They are not single numbers. If they were dumped, their files are compared.
        return True
    return math.isclose(*numbers, rel_tol=_CONSTANT_RTOL) or _is_lost_in_float16(ours, theirs)


def lost_constants(ours: Node, theirs: Node) -> Iterator[str]:
    """Yield the constants of two partners that are the same in the program, but do not fit into Float16."""
    for x, y in zip(kernel_inputs(ours), kernel_inputs(theirs), strict=False):
        if not isinstance(x, Link) and not isinstance(y, Link) and _is_lost_in_float16(x, y):
            yield f"has the constant {_constant_text(x)} against {_constant_text(y)}"


class GraphPair:
    """Two graphs. `partners` has, for each node and parameter of the first, the same one of the second."""

    def __init__(self, ours: Module, theirs: Module) -> None:
        self.flows = Dataflow(ours), Dataflow(theirs)
        pairs = guess_pairs(ours, theirs, _FlowView(self.flows))
        self.partners: dict[Link, Link] = {x: y for x, y in pairs.items() if isinstance(x, Link)}
        self._taken = set(self.partners.values())

    def results(self) -> Iterator[tuple[Link, Link]]:
        """Yield what the two graphs return in the same place, where those nodes are not partners."""
        ours, theirs = (flow.outputs() for flow in self.flows)
        if len(ours) == len(theirs):
            for x, y in zip(ours, theirs, strict=True):
                if x and y and self.partners.get(x) is not y:
                    yield x, y

    def edits(self, ours: Node, theirs: Node) -> Iterator[str]:
        """Yield how two partners differ, apart from their dtypes."""
        if ours.op != theirs.op:
            yield f"is {theirs.op} in the other run"
            return
        for x, y in zip(kernel_inputs(ours), kernel_inputs(theirs), strict=False):
            if isinstance(x, Link) and isinstance(y, Link):
                source, other = self.flows[0].source(x), self.flows[1].source(y)
                if source in self.partners and other in self._taken and self.partners[source] is not other:
                    yield "reads another value in the other run"
            elif not isinstance(x, Link) and not isinstance(y, Link) and not _is_same_constant(x, y):
                yield f"has the constant {_constant_text(x)} against {_constant_text(y)}"
        before, after = (node.attr_groups.get("primitive", {}) for node in (ours, theirs))
        for key in sorted(before.keys() & after.keys()):
            if key not in BOOKKEEPING_ATTRS and not _is_same_constant(before[key], after[key]):
                yield f"has {key}={_constant_text(before[key])} against {_constant_text(after[key])}"


def _constant_text(value: Input) -> str:
    return value.data if isinstance(value, Tensor) and value.data else show_input(value)


def pair_graphs(ours: Sequence[Module], theirs: Sequence[Module]) -> list[GraphPair]:
    """Pair the graphs of two runs by the operators that they hold, because graph ids shift too."""
    counts = {
        module: Counter(node.op for node in module.nodes if node.op not in INSERTED_OPS) for module in (*ours, *theirs)
    }

    def distance(pair: tuple[Module, Module]) -> float:
        x, y = counts[pair[0]], counts[pair[1]]
        return 1 - (x & y).total() / max((x | y).total(), 1)

    pairs = []
    taken: set[Module] = set()
    for x, y in sorted(((x, y) for x in ours for y in theirs), key=distance):
        if x not in taken and y not in taken:
            taken.update((x, y))
            pairs.append(GraphPair(x, y))
    return pairs
