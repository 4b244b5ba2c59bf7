"""Random graphs, and a printer for each release's syntax that is written apart from irquery's own."""

import random
from dataclasses import dataclass

OPS = ["Add", "Mul", "MatMul", "ReLU", "Conv2D", "NeverHeardOf"]
SHORT = {"Float32": "F32", "Float16": "F16", "Int32": "I32", "Bool": "Bool"}
STYLES = [(0, 3), (1, 0), (1, 3), (1, 6), (1, 10), (2, 0), (2, 1), (2, 2), (2, 3), (2, 6), (2, 10), "dat"]


@dataclass(eq=False)
class Value:
    dtype: str
    shape: tuple
    op: str | None = None
    """None for a parameter."""
    inputs: list = ()
    attrs: dict = None
    scope: str = ""
    frames: list = ()
    """Lines of /m/net.py, outermost first."""


@dataclass(eq=False)
class Graph:
    parameters: list
    nodes: list


def constant(rng, depth=0):
    kind = rng.randrange(4 if depth > 1 else 5)
    if kind == 4:
        return tuple(constant(rng, depth + 1) for _ in range(rng.randint(1, 3)))
    return [rng.randint(-9, 99), rng.randint(1, 99) + 0.5, rng.random() < 0.5, rng.choice(["same", "NCHW"])][kind]


def random_graphs(seed):
    """Return some graphs, the entry first. Every node is used, and every graph is called, perhaps by itself."""
    rng = random.Random(seed)

    def typed(**fields):
        return Value(rng.choice(list(SHORT)), tuple(rng.randint(1, 9) for _ in range(rng.randrange(4))), **fields)

    graphs = [Graph([typed() for _ in range(rng.randint(1, 3))], []) for _ in range(rng.randint(1, 3))]
    for index, graph in enumerate(graphs):
        values = list(graph.parameters)
        callees = [*graphs[index + 1 : index + 2], *[graph] * (index > 0 and rng.random() < 0.5)]
        for op in [*rng.choices(OPS, k=rng.randint(2, 8)), *callees]:
            inputs = [values[-1], *rng.choices(values, k=rng.randrange(3)), *[constant(rng)] * rng.randrange(2)]
            attrs = {key: constant(rng) for key in rng.sample("abcd", rng.randrange(3))} if op in OPS else {}
            frames = rng.sample(range(1, 99), rng.randint(1, 3))
            values.append(typed(op=op, inputs=inputs, attrs=attrs, scope=f"Default/c{index}-Net", frames=frames))
        graph.nodes = values[len(graph.parameters) :]
    return graphs


def spell(value, is_typed, inner_is_typed):
    if isinstance(value, tuple):
        return f"({', '.join(spell(item, inner_is_typed, inner_is_typed) for item in value)})"
    if isinstance(value, bool):
        return f"Bool({value:d})" if is_typed else str(value).lower()
    if isinstance(value, str):
        return f'"{value}"' if is_typed else value
    return f"{'I64' if isinstance(value, int) else 'F32'}({value})" if is_typed else str(value)


class Printer:
    """`naming` seeds all that varies from run to run: numbers, names, addresses, ids and the order of keys."""

    def __init__(self, graphs, style, naming=0):
        self.graphs, self.style, self.rng = graphs, style, random.Random(naming)
        self.numbers = dict(zip(graphs, self.rng.sample(range(1, 999), len(graphs)), strict=True))
        parameters = [parameter for graph in graphs for parameter in graph.parameters]
        self.ids = {parameter: number for number, parameter in enumerate(parameters, 1)}
        self.names = {parameter: f"p{self.rng.randrange(10**6)}" for parameter in parameters}
        for graph in graphs:
            self.ids.update(zip(graph.nodes, self.rng.sample(range(1, 99), len(graph.nodes)), strict=True))

    def text(self):
        return "\n".join(self.dat() if self.style == "dat" else self.ir()) + "\n"

    def shuffled(self, items):
        return self.rng.sample(list(items), len(items))

    def graph_name(self, graph):
        return f"net{'_' if self.style != 'dat' and self.style >= (2, 2) else '.'}{self.numbers[graph]}"

    def operand(self, value):
        if not isinstance(value, Value):
            is_typed = self.style == "dat" or self.style >= (2, 2)
            return spell(value, is_typed, is_typed)
        if value.op:
            return f"%{self.ids[value]}"
        if self.style == "dat" or (self.style <= (1, 0) and value in self.graphs[0].parameters):
            return f"%para{self.ids[value]}"
        return f"%para{self.ids[value] if self.style > (1, 0) else ''}_{self.names[value]}"

    def type(self, value):
        if not isinstance(value, Value):
            return "Undefined" if self.style == "dat" else "<null>"
        sizes = ", ".join(map(str, value.shape))
        if self.style == "dat":
            return f"Tensor({SHORT[value.dtype]})[{sizes}]"
        return f"<Tensor[{value.dtype}]" + (f"x[const vector][{sizes}]>" if self.style < (1, 5) else f", ({sizes})>")

    def ir(self):
        style, entry = self.style, self.graphs[0]
        if style < (2, 0):
            yield from (f"#IR entry      : @{self.graph_name(entry)}", "#attrs         :", "#Total params  : 1", "")
        else:
            yield from (
                f"# IR entry: @{self.graph_name(entry)}",
                f"# Total subgraphs: {len(self.graphs)}",
                "",
                "# Params:",
            )
        for each in entry.parameters:
            start = f"%para{self.ids[each]}{' = ' if style <= (1, 0) else '_'}{self.names[each]}"
            yield f"{start}{': ' if style >= (2, 3) else ' : '}{self.type(each)}"
        yield from ["", f"#Total subgraph : {len(self.graphs)}"] * (style < (2, 0))
        for graph in self.shuffled(self.graphs):
            formals = () if graph is entry else graph.parameters
            yield from ("", "subgraph attr:")
            yield from [f"subgraph instance: {self.graph_name(graph)} : {self.rng.getrandbits(40):#x}"] * (
                style >= (1, 7)
            )
            yield f"subgraph @{self.graph_name(graph)}({', '.join(map(self.operand, formals))}) {{"
            for node in graph.nodes:
                yield from self.ir_node(node)
            yield f"  {'return' if style <= (1, 0) else 'Return'}({self.operand(graph.nodes[-1])})"
            yield from (f"      : ({self.type(graph.nodes[-1])})", "}")

    def ir_node(self, node):
        style = self.style
        prefix = "PrimFunc_" if style >= (2, 3) else ""
        callee = f"call @{self.graph_name(node.op)}" if isinstance(node.op, Graph) else prefix + node.op
        attrs = ", ".join(
            f"{key}: {spell(node.attrs[key], style >= (2, 1), False)}" for key in self.shuffled(node.attrs)
        )
        groups = f" {'primitive_attrs: ' * (style > (1, 1))}{{{attrs}}}" if attrs else ""
        groups += f' cnode_primal_attrs: {{unique_id: "{self.rng.randrange(999)}"}}' * (style >= (2, 1))
        name = f"{'CNode_' if style >= (2, 2) else '[CNode]'}{self.rng.randrange(999)}"
        yield f"  %{self.ids[node]}({name}) = {callee}({', '.join(map(self.operand, node.inputs))}){groups}"
        yield f"      : ({', '.join(map(self.type, node.inputs))}) -> ({self.type(node)})"
        label = ":" if style < (1, 7) else "# fullname_with_scope:" if style < (2, 0) else "# Fullname with scope:"
        yield f"      {label} ({node.scope}/Op-op{self.rng.randrange(99)})"
        for line in [] if style <= (1, 0) else node.frames[:: 1 if style >= (2, 0) else -1]:
            place = f"({line})" if style < (1, 9) else f":{line}" if style < (2, 3) else f":{line}, 4~9"
            yield f"      # In file /m/net.py{place}/    y = f(x) / 2/"

    def dat(self):
        for place, graph in enumerate(self.graphs, 1):
            yield from (f"# [No.{place}] {self.graph_name(graph)}", f"funcgraph fg_{self.numbers[graph]}(")
            for index, each in enumerate(graph.parameters):
                yield f"        {', ' * bool(index)}{self.operand(each)} : {self.type(each)}    # {self.names[each]}"
            yield "    ) {"
            for node in graph.nodes:
                attrs = ", ".join(f"{key}={spell(node.attrs[key], True, True)}" for key in self.shuffled(node.attrs))
                callee = f"PrimitivePy::{node.op}{{prim_type=1}}" + f"[{attrs}]" * bool(attrs) if node.op in OPS else ""
                call = (
                    f"{callee or f'FuncGraph::fg_{self.numbers[node.op]}'}({', '.join(map(self.operand, node.inputs))})"
                )
                types = ", ".join(map(self.type, node.inputs))
                yield f"    %{self.ids[node]} : {self.type(node)} = {call}    #({types}) #scope: {node.scope}"
                yield from (f"      # In file /m/net.py({line})/    y = f(x)/#y" for line in node.frames[::-1])
            last = graph.nodes[-1]
            yield f"    Primitive::Return{{prim_type=1}}({self.operand(last)})    #({self.type(last)}) #scope: Default"
            yield from ("}", "", "")
        yield f"# num of total function graphs: {len(self.graphs)}"
