"""The user's name of a function, from the name that the compiler gave its graph."""

from __future__ import annotations

import re

from irquery.model.graph import Graph


def function_name(entry: Graph) -> str:
    """Return `step` for the graph `762_761_363_1_step_1776`, and `Net.construct` for `__main___Net_construct_5`."""
    name = re.sub(r"^(?:\d+_)+|[._]\d+$", "", entry.name)
    if piece := re.fullmatch(r"\d+[A-Z]\.<compile\[\d+\]>((?:\d+B\.)*)(.+)", name):  # Made by bytecode capture.
        places = re.findall(r"\d+", piece[1])
        return f"{piece[2]} [after the break at {', '.join(places)}]" if places else piece[2]
    if dotted := _resolved_name(entry, name):
        return dotted.removeprefix("__main__.")
    if re.match(r"(?:construct(?:_wrapper)?|Default(?:_wrapper)?)(?:\.Default|$)", name):  # A cell, up to 2.0.
        return "construct"
    if "." in entry.name:  # Only the releases that write `name.12` put a wrapper around the function.
        name = name.removesuffix("_wrapper")
    if method := re.fullmatch(r"[a-z0-9_]+_([A-Z]\w*)_construct", name):  # The module, the class and the method.
        return f"{method[1]}.construct"
    return name.removeprefix("__main___")


def argument_name(printed: str) -> str:
    """Return `input_0` for `f_7_204_input_0`. Bytecode capture puts a new id into that name at each compile."""
    return re.sub(r"^.+_-?\d+_\d+_(?=input_\d+$)", "", printed)


def _resolved_name(entry: Graph, name: str) -> str | None:
    """The first graph of a compile only looks the function up, by a name that still has its dots."""
    if entry.nodes and entry.nodes[0].op == "resolve" and entry.nodes[0].inputs:
        symbol = entry.nodes[0].inputs[-1]
        if isinstance(symbol, str) and symbol.replace(".", "_") == name:
            return symbol
    return None
