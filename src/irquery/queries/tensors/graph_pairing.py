"""Pair the nodes of the back-end graphs of two runs, whatever their names, dtypes and Casts."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from irquery.model.graph import Graph, Input, Module, Node, Parameter, is_monad, show_input
from irquery.model.values import Tensor
from irquery.origins.dataflow import INSERTED_OPS, TUPLE_OPS, Dataflow, Link
from irquery.queries.diff.equivalence import same_constant
from irquery.queries.diff.node_matching import guess_pairs

_CONSTANT_RTOL = 2**-7
"""A constant that was only rounded to another dtype changes by less than this."""


class Flow(Dataflow):
    """A dataflow that also skips the Casts inside an expanded operator."""

    def _step(self, value: Link) -> Input:
        if isinstance(value, Node) and value.op in INSERTED_OPS and value.inputs:
            return value.inputs[0]
        return super()._step(value)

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


def operands(node: Node) -> list[Input]:
    """Return a kernel's inputs as a data dump numbers them: with tuples flattened, and without monads."""
    found: list[Input] = []
    for value in node.inputs:
        if isinstance(value, Node) and value.op in TUPLE_OPS:
            found += value.inputs
        elif not is_monad(value):
            found.append(value)
    return found


def written_weights(node: Node | None) -> dict[int, Parameter]:
    """Return the weights that a node may change, by slot. Their files are written after it ran."""
    if node is None or node.op == "Load" or not any(map(is_monad, node.inputs)):
        return {}
    weights = {slot: each for slot, each in enumerate(operands(node)) if isinstance(each, Parameter) and each.is_weight}
    # An optimizer changes a weight and its moments, which have one shape. It only reads the learning rate.
    shapes = [each.shape for each in weights.values()]
    return {slot: each for slot, each in weights.items() if each.shape == shapes[0]}


def _skeleton(flow: Flow) -> tuple[Module, dict[Link, Link]]:
    """Copy a module without Casts, Loads, monads, types and lines. Also return the original of each copy."""
    module, graph = Module(), Graph()
    graph.module = module
    nodes = [node for node in flow.in_order() if flow.source(node) is node and not is_monad(node)]
    copies: dict[Link, Link] = {node: Node() for node in nodes}
    parameters = {each: Parameter(each.number, each.name, each.line) for each in flow.module.all_parameters()}
    for original, parameter in parameters.items():
        parameter.graph = graph
        copies[original] = parameter

    def copy_of(value: Input) -> Input:
        if isinstance(value, Link):
            return copies.get(flow.source(value) or value)
        return None if isinstance(value, Tensor | float | Graph) else value

    users: dict[object, list[Node]] = {}
    graph.nodes = []
    for node in nodes:
        copy = copies[node]
        assert isinstance(copy, Node)
        copy.graph, copy.id, copy.op, copy.scope = graph, node.id, node.op, node.scope
        copy.callee, copy.frames, copy.fused_stacks, copy.forward_stacks = None, (), (), ()
        copy.inputs = tuple(copy_of(value) for value in node.inputs if not is_monad(value))
        graph.nodes.append(copy)
        for value in dict.fromkeys(each for each in copy.inputs if isinstance(each, Link)):
            users.setdefault(value, []).append(copy)
    graph.parameters = tuple(copy for each, copy in parameters.items() if not is_monad(each))
    module.graphs, module.entry, module.nodes = [graph], graph, graph.nodes
    module.user_table = {value: tuple(found) for value, found in users.items()}
    return module, {copy: original for original, copy in copies.items()}


def _is_same_constant(ours: Input, theirs: Input) -> bool:
    """Whether two constants are the same, apart from their dtypes."""
    texts = [each.data if isinstance(each, Tensor) else each for each in (ours, theirs)]
    dtypes = {getattr(each, "dtype", None) for each in (ours, theirs)}
    if len(dtypes) == 1:
        return same_constant(ours, theirs)
    try:
        return math.isclose(float(str(texts[0])), float(str(texts[1])), rel_tol=_CONSTANT_RTOL)
    except ValueError:  # They are not single numbers. If they were dumped, their files are compared.
        return True


class GraphPair:
    """Two graphs. `partners` has, for each node and parameter of the first, the same one of the second."""

    def __init__(self, ours: Module, theirs: Module) -> None:
        self.flows = Flow(ours), Flow(theirs)
        (left, our_originals), (right, their_originals) = map(_skeleton, self.flows)
        pairs = guess_pairs(left, right, is_structural=True)
        self.partners: dict[Link, Link] = {
            our_originals[x]: their_originals[y]
            for x, y in pairs.items()
            if isinstance(x, Link) and isinstance(y, Link)
        }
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
        for x, y in zip(operands(ours), operands(theirs), strict=False):
            if isinstance(x, Link) and isinstance(y, Link):
                source, other = self.flows[0].source(x), self.flows[1].source(y)
                if source in self.partners and other in self._taken and self.partners[source] is not other:
                    yield "reads another value in the other run"
            elif not isinstance(x, Link) and not isinstance(y, Link) and not _is_same_constant(x, y):
                yield f"has the constant {_constant_text(x)} against {_constant_text(y)}"
        before, after = (node.attr_groups.get("primitive", {}) for node in (ours, theirs))
        for key in sorted(before.keys() & after.keys()):
            # The back end sets the `IsFeatureMap` attributes, and they change with the Casts.
            if not key.startswith("IsFeatureMap") and not _is_same_constant(before[key], after[key]):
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
