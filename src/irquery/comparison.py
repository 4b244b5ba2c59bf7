"""`diff` and `isomorphic`: compare paths, dumps, modules or graphs."""

from __future__ import annotations

from itertools import zip_longest

from irquery.diagnostics import Notify, warn
from irquery.dump import Dump, Path, load
from irquery.errors import IncompleteError, IrqueryError
from irquery.model.graph import Graph, Module
from irquery.queries.diff.changes import Change, require_known_wiring
from irquery.queries.diff.files import compare, pair_files
from irquery.queries.diff.isomorphism import are_isomorphic

Side = Path | Dump | Module


def modules_of(side: Side, on_note: Notify | None = None) -> list[Module]:
    if isinstance(side, Module):
        return [side]
    try:
        return (side if isinstance(side, Dump) else load(side, on_note=on_note)).modules()
    except IncompleteError as error:  # A part of a graph differs from the whole in ways that mean nothing.
        raise IrqueryError(error.message, error.file, error.line) from None


def diff(a: Side, b: Side, *, isomorphic: bool = False, on_note: Notify | None = None) -> list[Change]:
    """Return what changed from `a` to `b`; nothing if they are equal as printed.

    Numbering, names, addresses, unique ids, attribute order and locations are ignored. With
    `isomorphic`, so are attributes and types. Wiring that a dump leaves ambiguous is an error.
    """
    befores, afters = modules_of(a, on_note), modules_of(b, on_note)
    if isinstance(a, Dump) and isinstance(b, Dump):
        pairs = pair_files(befores, afters, a._selection, b._selection)
    else:
        pairs = list(zip_longest(befores, afters))
    return compare(pairs, isomorphic, on_note or warn)


def isomorphic(a: Side | Graph, b: Side | Graph) -> bool:
    """Whether operators, wiring and constants are the same, as MindSpore's `Isomorphic` judges."""
    ours, theirs = ([s] if isinstance(s, Graph) else [m.entry for m in modules_of(s)] for s in (a, b))
    graphs = [graph for graph in (*ours, *theirs) if graph is not None and graph.result is not None]
    if len(graphs) < len(ours) + len(theirs):
        raise IrqueryError("cannot compare a graph that has no return")
    for graph in graphs:
        require_known_wiring(graph.module)
    return len(ours) == len(theirs) and all(map(are_isomorphic, graphs[: len(ours)], graphs[len(ours) :]))
