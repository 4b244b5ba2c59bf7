"""The user's name of a function, from the name that the compiler gave its graph."""

from __future__ import annotations

import re

from irquery.model.graph import Graph


def function_name(entry: Graph) -> str:
    """Return `step` for the graph `762_761_363_1_step_1776`, and `Net.construct` for `__main___Net_construct_5`."""
    name = re.sub(r"^(?:\d+_)+|[._]\d+$", "", entry.name)
    if piece := re.fullmatch(r"\d+I\.<compile\[\d+\]>((?:\d+B\.)*)(.+)", name):  # Made by bytecode capture.
        places = re.findall(r"\d+", piece[1])
        return f"{piece[2]} [after the break at {', '.join(places)}]" if places else piece[2]
    if dotted := _resolved_name(entry, name):
        return dotted.removeprefix("__main__.")
    if re.match(r"(?:construct(?:_wrapper)?|Default(?:_wrapper)?)(?:\.Default|$)", name):  # A cell, up to 2.0.
        return "construct"
    if "." in entry.name:  # Only the releases that write `name.12` put a wrapper around the function.
        name = name.removesuffix("_wrapper")
    if name.startswith("__main___"):
        return re.sub(r"_construct$", ".construct", name.removeprefix("__main___"))
    return name


def _resolved_name(entry: Graph, name: str) -> str | None:
    """The first graph of a compile only looks the function up, by a name that still has its dots."""
    if entry.nodes and entry.nodes[0].op == "resolve" and entry.nodes[0].inputs:
        symbol = entry.nodes[0].inputs[-1]
        if isinstance(symbol, str) and symbol.replace(".", "_") == name:
            return symbol
    return None
