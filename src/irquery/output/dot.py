"""Nodes and their neighbours as a Graphviz graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from irquery.model.graph import Graph, Node, Parameter, show_input
from irquery.output.text.terminal import escape, shorten


def _quoted(*lines: str) -> str:
    """Make a label of some lines. Graphviz gives meaning to quotes, backslashes and entities."""
    texts = (escape(shorten(line, 60)) for line in lines if line)
    return (
        '"' + "\\n".join(text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for text in texts) + '"'
    )


def _sources(node: Node) -> Iterator[tuple[Node | Parameter, bool]]:
    """Yield what flows into a node, and whether it does so as a function."""
    for index, value in enumerate((node.callee, *node.inputs)):
        source = value.result if isinstance(value, Graph) else value
        if isinstance(source, Node | Parameter):
            yield source, index == 0 or source is not value


def _box(value: Node | Parameter, is_marked: bool) -> str:
    if isinstance(value, Parameter):
        return f"label={_quoted(value.name)}, shape=ellipse"
    constants = ", ".join(show_input(each) for each in value.inputs if not isinstance(each, Node | Parameter))
    frame = value.user_frame
    place = f"{frame.path.replace(chr(92), '/').rpartition('/')[2]}:{frame.line}" if frame else ""
    label = _quoted(f"{value.id} = {value.op}" if value.id else value.op, constants, place)
    return f"label={label}" + ', style="rounded,filled", fillcolor="#ffe9a8"' * is_marked


def dot_lines(nodes: Sequence[Node], with_neighbours: bool) -> Iterator[str]:
    chosen = dict.fromkeys(nodes)
    users = dict.fromkeys(user for node in nodes for user in node.users) if with_neighbours else {}
    edges = [
        (s, node, is_call) for node in chosen | users for s, is_call in _sources(node) if node in chosen or s in chosen
    ]
    ids = {value: f"n{n}" for n, value in enumerate(dict.fromkeys([*chosen, *users, *(edge[0] for edge in edges)]))}
    graphs: dict[Graph, list[Any]] = {}
    for value in ids:
        graphs.setdefault(value.graph, []).append(value)
    yield 'digraph irquery {\n  node [shape=box, style=rounded, fontname="Helvetica"];\n  edge [fontsize=10];\n'
    for number, (graph, values) in enumerate(graphs.items()):
        yield f"  subgraph cluster_{number} {{\n    label={_quoted(graph.name)};\n"
        yield from (f"    {ids[value]} [{_box(value, with_neighbours and value in chosen)}];\n" for value in values)
        yield "  }\n"
    for source, user, is_call in edges:
        style = "style=dashed" if is_call else f"label={_quoted(str(source.type or ''))}"
        yield f"  {ids[source]} -> {ids[user]} [{style}];\n"
    yield "}\n"
