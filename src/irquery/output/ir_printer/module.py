"""A module as canonical IR text. This is a stored format: see docs/canonical-text.md before changing it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from functools import cache

from irquery.errors import IrqueryError
from irquery.model.attributes import GRAPH_ID_ATTRS, LINK_ATTRS, split_id
from irquery.model.graph import ID_ATTRS, Graph, Input, Module, Node, Parameter, Primitive, Unresolved, printed_reuse
from irquery.model.locations import without_home
from irquery.model.values import Object, Value
from irquery.origins.saved import TraceWriter
from irquery.output.ir_printer.values import annotation, constant, device, escaped, location
from irquery.parser.document import CANONICAL_VERSION
from irquery.parser.lazy.module import parse_module
from irquery.queries.diff.changes import list_changes, require_known_wiring
from irquery.queries.launch.order import LaunchOrder

_GRAPH_COUNTERS = re.compile(r"^(?:\d+_)+|(?:[._]\d+)+$")
_VALUE_COUNTERS = re.compile(r"(equiv|CNode|ValueNode|Parameter|^param)(?:[._]?\d+)+|^\d+$")
_HASH = re.compile(r"\d{15,}")


def graph_name(name: str) -> str:
    """Turn `3_1_construct.8` into `construct`."""
    return _GRAPH_COUNTERS.sub("", name)


def value_name(name: str) -> str:
    """Turn `equiv_48_CNode_1319` into `equiv_CNode`. A name from the user's code stays."""
    return _VALUE_COUNTERS.sub(lambda found: found[1] or "CNode", name)


def instance_name(name: str) -> str:
    return _HASH.sub("0", name)


class IdNumbers:
    """Numbers the ids of one module from 1, in the order in which they are printed. Equal ids stay equal."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[bool, str], int] = {}

    def attribute(self, key: str, value: Value) -> str:
        """Print the value of an attribute."""
        parts = split_id(key, value) if key in ID_ATTRS or key in LINK_ATTRS else None
        if parts is None:
            return constant(value)
        number = self._numbers.setdefault((isinstance(value, int), parts.id), len(self._numbers) + 1)
        if isinstance(value, int):
            return constant(value).replace(f"({int(value)})", f"({number})") if hasattr(value, "dtype") else str(number)
        return constant(f"{parts.prefix}{number}{parts.suffix}")


_LABELS = {"primitive": "primitive_attrs: ", "cnode": "cnode_attrs: ", "primal": "cnode_primal_attrs: "}
_ANNOTATION_INDENT = " " * 6


def _safe(name: str) -> str:
    return re.sub(r"[\s()\[\]{},:%\"#=]", "_", name)


def _kept(name: str) -> str:
    """MindSpore's own names, such as `Parameter#0` and `[CNode]5`, read back as they are."""
    return name if re.fullmatch(r"(?:[\w.#]|\[\w+\])*", name) else _safe(name)


def _unique(name: str, taken: set[str]) -> str:
    """Return the name, with a number added if it is taken, and mark the result as taken."""
    unique = name
    number = len(taken)
    while unique in taken:
        number += 1
        unique = f"{name}_{number}"
    taken.add(unique)
    return unique


def _one_line(text: str) -> str:
    return re.sub(r"[\r\n]", " ", text)


class Style(Enum):
    """How much of what changes from one compile to the next is written."""

    FIXTURE = auto()
    """Names and ids stay as they are, so that the file answers as the dump does."""
    EXPORT = auto()
    """Only the full names stay."""
    SAVED_GRAPH = auto()
    """Scopes stand for the full names, whose numbers can depend on earlier compiles."""


def _entry_of(module: Module) -> Graph | None:
    return module.entry or next(iter(module.graphs), None)  # MindSpore can dump a file of no graphs.


def _written_graphs(module: Module) -> list[Graph]:
    entry = _entry_of(module)
    return sorted(module.graphs, key=lambda graph: graph is not entry)


def _written_positions(module: Module) -> dict[Node, int]:
    nodes = [node for graph in _written_graphs(module) for node in graph.nodes if node.original is node]
    return {node: position for position, node in enumerate(nodes)}


def _plain(value: object) -> object:
    """Return some lists of strings and numbers without home folders."""
    if isinstance(value, list):
        return list(map(_plain, value))
    return without_home(value) if isinstance(value, str) else value


def _json(row: Mapping[str, object]) -> str:
    return json.dumps({key: _plain(value) for key, value in sorted(row.items())})


class _Writer:
    def __init__(self, module: Module, style: Style, order: LaunchOrder | None, follows: str | None) -> None:
        self.style = style
        self.keeps_names = style is Style.FIXTURE
        self.id_numbers = IdNumbers()
        self.entry, self.graphs = _entry_of(module), _written_graphs(module)
        positions = cache(_written_positions)
        self.traces = TraceWriter(module, lambda node: positions(node.graph.module)[node.original])
        self.launched = order.places if order else {}
        self.header = {"order": order and order.kind, "follows": follows}
        edges = [(node, edge) for node in module.nodes for edge in (node.callee, *node.inputs)]
        taken = {_safe(edge.text[1:]) for _, edge in edges if isinstance(edge, Unresolved)}
        self.graph_names = {graph: _unique(self._graph_name(graph) or "graph", taken) for graph in self.graphs}
        parameters = [parameter for graph in self.graphs for parameter in graph.parameters]
        self.ids: dict[Node | Parameter, str] = {p: f"%para{n}_{self._name(p)}" for n, p in enumerate(parameters, 1)}
        self.nodes = {graph: [node for node in graph.nodes if node.original is node] for graph in self.graphs}
        captured = {edge for node, edge in edges if isinstance(edge, Node) and edge.graph is not node.graph}
        self.names: dict[Node, str] = {}
        for graph, nodes in self.nodes.items():
            self._name_nodes(graph, [node for node in nodes if node.id], captured)

    def _graph_name(self, graph: Graph) -> str:
        return _kept(graph.name) if self.keeps_names else graph_name(_safe(graph.name))

    def _attribute(self, key: str, value: Value) -> str:
        return constant(value) if self.keeps_names else self.id_numbers.attribute(key, value)

    def _name(self, value: Node | Parameter) -> str:
        if self.keeps_names:
            return _kept(value.name)
        if isinstance(value, Parameter) and value.graph is self.entry:
            return _safe(value.name)
        return value_name(_safe(value.name))

    def _name_nodes(self, graph: Graph, nodes: list[Node], captured: set[Node]) -> None:
        """Number a graph's nodes. Other graphs refer to a captured node by name, so that name must be unique."""
        values: list[Node | Parameter] = [*nodes, *graph.parameters]
        taken = {self._name(value) for value in values if value not in captured}
        for number, node in enumerate(nodes):
            self.ids[node] = f"%{number}"
            name = self._name(node)
            self.names[node] = _unique(re.sub(r"^(?=para\d|$)", "_", name), taken) if node in captured else name

    def operand(self, value: Input, user: Node) -> str:
        if isinstance(value, Node) and value.graph is not user.graph:
            return f"$(@{self.graph_names[value.graph]}:{self.names[value]})"
        if isinstance(value, Node | Parameter):
            return self.ids[value]
        if isinstance(value, Graph | Unresolved):
            return f"@{self.graph_names[value] if isinstance(value, Graph) else _safe(value.text[1:])}"
        return constant(value)

    def callee(self, node: Node) -> str:
        callee = node.callee
        if isinstance(callee, Primitive):
            return ("Return" if node.op == "Return" else re.sub("^S-Prim-", "S_Prim_", callee.printed)) + callee.detail
        if isinstance(callee, Object):
            return escaped(callee.kind, callee.text)
        text = self.operand(callee, node)
        if isinstance(callee, Parameter):
            return text.partition("_")[0]
        return f"call {text}" if text.startswith("@") else text

    def node(self, node: Node) -> Iterator[str]:
        start = f"{self.ids[node]}({self.names[node]}) = " if node.id else ""
        groups = []
        if node.instance_name is not None:
            name = node.instance_name if self.keeps_names else instance_name(node.instance_name)
            groups.append(f"{{instance name: {constant(name)}}}")
        order = [*_LABELS, *sorted(node.attr_groups.keys() - {*_LABELS, "strategy"}), "strategy"]
        for name in order:
            if attrs := node.attr_groups.get(name):
                entries = ", ".join(f"{key}: {self._attribute(key, attrs[key])}" for key in sorted(attrs))
                label = "" if name == "strategy" else _LABELS.get(name, f"{name}: ")
                groups.append(f"{label}{{{entries}}}")
        operands = ", ".join(self.operand(value, node) for value in node.inputs)
        yield " ".join([f"  {start}{self.callee(node)}({operands})", *groups])
        if node.input_types is not None or node.type is not None:
            types = node.input_types or [None] * len(node.inputs)
            inputs, output = list(map(annotation, types)), annotation(node.type)
            if (reused := printed_reuse(node)) is not None:
                for number in (number for number, each in enumerate(types) if each and each.is_ref):
                    inputs[number] = f"{inputs[number][:-1]}, ref_key={number}>"
                output = f"{output[:-1]}, ref_key={reused}>"
            yield _type_line(inputs, [output] if node.id else None)
            if node.device_inputs or node.device_outputs:
                yield _type_line(map(device, node.device_inputs), map(device, node.device_outputs))
        if node.full_name is not None and self.style is not Style.SAVED_GRAPH:
            yield f"{_ANNOTATION_INDENT}# Fullname with scope: ({_one_line(node.full_name)})"
        elif node.scope is not None:
            yield f"{_ANNOTATION_INDENT}# Scope: ({_one_line(node.scope)})"
        if row := self.traces.row(node) | ({"launch": self.launched[node]} if node in self.launched else {}):
            yield f"{_ANNOTATION_INDENT}# Trace: {_json(row)}"
        yield from (_ANNOTATION_INDENT + location(frame) for frame in node.frames)
        for kind, stacks in (("code", node.fused_stacks), ("forward node", node.forward_stacks)):
            for stack in stacks:
                yield f"{_ANNOTATION_INDENT}# Corresponding {kind} candidate:"
                yield from (_ANNOTATION_INDENT + location(frame) for frame in stack)

    def graph(self, graph: Graph) -> Iterator[str]:
        attrs = {key: value for key, value in sorted(graph.attrs.items()) if key not in GRAPH_ID_ATTRS}
        if attrs or any(node.attr_groups for node in self.nodes[graph]):
            yield "subgraph attr:"
            yield from (f"{key}: {without_home(value)}".rstrip() for key, value in attrs.items())
        formals = () if graph is self.entry else graph.parameters
        if any(parameter.type for parameter in formals):
            yield f"# Parameters: {len(formals)}, ({', '.join(annotation(parameter.type) for parameter in formals)})"
        if graph.frame:
            yield location(graph.frame)
        parent = f" parent: [subgraph @{self.graph_names[graph.parent]}]" if graph.parent else ""
        yield f"subgraph @{self.graph_names[graph]}{parent}({', '.join(self.ids[each] for each in formals)}) {{"
        for node in self.nodes[graph]:
            yield from self.node(node)
        yield "}"

    def lines(self) -> Iterator[str]:
        parameters = self.entry.parameters if self.entry else ()
        graphs = [line for graph in self.graphs for line in ("", *self.graph(graph))]
        yield f"# IR entry: @{self.graph_names[self.entry] if self.entry else 'none'}"
        yield f"# irquery canonical text, version {CANONICAL_VERSION}"
        yield from (f"# Total subgraphs: {len(self.graphs)}", "", f"# Total params: {len(parameters)}")
        for each in parameters:
            devices = f"  :  {', '.join(map(device, each.device_types))}" if each.device_types else ""
            default = "  :  has_default" if each.is_weight else ""
            yield f"{self.ids[each]}: {annotation(each.type)}{default}{devices}"
        yield from ("", "Node counting information:", f"Total number of cnodes: {sum(map(len, self.nodes.values()))}")
        header = {key: value for key, value in self.header.items() if value} | self.traces.header()
        yield f"# Saved: {_json(header)}"
        yield from graphs


def _type_line(inputs: Iterable[str], outputs: Iterable[str] | None) -> str:
    return f"{_ANNOTATION_INDENT}: ({', '.join(inputs)})" + ("" if outputs is None else f" -> ({', '.join(outputs)})")


def _require_same(module: Module, copy: Module) -> None:
    """Raise unless the export reads back as the same module. A name in a dump can contain any text."""
    changes = list_changes(module, copy)
    if changes or copy.unparsed:
        line = next((change.before.line for change in changes if change.before), None)
        raise IrqueryError("cannot export as IR: it holds a name that would not read back", module.file, line)


def canonical_lines(
    module: Module, style: Style = Style.EXPORT, order: LaunchOrder | None = None, follows: str | None = None
) -> Iterator[str]:
    """Return the text, line by line. A module with raw text or ambiguous wiring cannot be written.

    `follows` is the name of the file that came just before it in its lane.
    """
    for raw in module.unparsed:
        raise IrqueryError(f"cannot export as IR: the {raw.part} here cannot be read", module.file, raw.line)
    require_known_wiring(module)
    lines = [line + "\n" for line in _Writer(module, style, order, follows).lines()]
    _require_same(module, parse_module("".join(lines).encode("utf-8", "replace"), "the export"))
    return iter(lines)
