"""Nodes and their neighbours as a Graphviz graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from irquery.model.graph import Graph, Node, Parameter, show_input
from irquery.output.text.terminal import escape, shorten


def _quoted(*lines: str) -> str:
    """Join lines into a quoted label, and escape the characters that are special to Graphviz."""
    texts = [escape(shorten(line, 60)) for line in lines if line]
    escaped = [text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for text in texts]
    return '"' + "\\n".join(escaped) + '"'


def _sources(node: Node) -> Iterator[tuple[Node | Parameter, bool]]:
    """Yield each producer of a node, and whether the edge is a call (from the callee or from a graph's result)."""
    for index, value in enumerate((node.callee, *node.inputs)):
        source = value.result if isinstance(value, Graph) else value
        if isinstance(source, Node | Parameter):
            yield source, index == 0 or source is not value


def _node_attributes(value: Node | Parameter, is_marked: bool) -> str:
    if isinstance(value, Parameter):
        return f"label={_quoted(value.name)}, shape=ellipse"
    constants = ", ".join(show_input(each) for each in value.inputs if not isinstance(each, Node | Parameter))
    frame = value.user_frame
    place = ""
    if frame:
        file_name = frame.path.replace("\\", "/").rpartition("/")[2]
        place = f"{file_name}:{frame.line}"
    label = _quoted(f"{value.id} = {value.op}" if value.id else value.op, constants, place)
    if is_marked:
        return f'label={label}, style="rounded,filled", fillcolor="#ffe9a8"'
    return f"label={label}"


def dot_lines(nodes: Sequence[Node], with_neighbours: bool) -> Iterator[str]:
    chosen = dict.fromkeys(nodes)
    users = dict.fromkeys(user for node in nodes for user in node.users) if with_neighbours else {}
    edges = [
        (source, node, is_call)
        for node in chosen | users
        for source, is_call in _sources(node)
        if node in chosen or source in chosen
    ]
    drawn = dict.fromkeys([*chosen, *users, *(source for source, _, _ in edges)])
    ids = {value: f"n{number}" for number, value in enumerate(drawn)}
    graphs: dict[Graph, list[Any]] = {}
    for value in ids:
        graphs.setdefault(value.graph, []).append(value)
    yield 'digraph irquery {\n  node [shape=box, style=rounded, fontname="Helvetica"];\n  edge [fontsize=10];\n'
    for number, (graph, values) in enumerate(graphs.items()):
        yield f"  subgraph cluster_{number} {{\n    label={_quoted(graph.name)};\n"
        yield from (
            f"    {ids[value]} [{_node_attributes(value, with_neighbours and value in chosen)}];\n" for value in values
        )
        yield "  }\n"
    for source, user, is_call in edges:
        style = "style=dashed" if is_call else f"label={_quoted(str(source.type or ''))}"
        yield f"  {ids[source]} -> {ids[user]} [{style}];\n"
    yield "}\n"
