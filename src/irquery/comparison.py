"""`diff` and `isomorphic`: compare paths, dumps, modules or graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from irquery.dump import Dump, Path, load
from irquery.engine.executor import Executor
from irquery.errors import IncompleteError, IrqueryError
from irquery.gaps import OnNote, notifier
from irquery.model.graph import Graph, Module
from irquery.queries.diff.changes import Change, require_known_wiring
from irquery.queries.diff.dumps import Comparison, require_all_compared
from irquery.queries.diff.isomorphism import are_isomorphic
from irquery.selectors.selector import Selector, Selectors

if TYPE_CHECKING:
    from typing_extensions import Unpack

Side = Path | Dump | Module


def _opened(side: Side, on_note: OnNote | None = None) -> Dump | Module:
    return side if isinstance(side, Dump | Module) else load(side, on_note=on_note)


def modules_of(side: Side, on_note: OnNote | None = None) -> list[Module]:
    """Return the modules of one side of a comparison."""
    dump = _opened(side, on_note)
    if isinstance(dump, Module):
        return [dump]
    try:
        return dump.modules()
    except IncompleteError as error:  # The missing part would look like a change, so give no partial answer.
        raise IrqueryError(error.message, error.file, error.line) from None


def diff(
    a: Side,
    b: Side,
    *,
    isomorphic: bool = False,
    ignore_attr: str | Iterable[str] = (),
    on_note: OnNote | None = None,
    **selectors: Unpack[Selectors],
) -> list[Change]:
    """Return what changed from `a` to `b`; an empty list if they are equal as printed.

    Numbering, names, addresses, unique ids, attribute order and locations are ignored. With
    `isomorphic`, attributes and types are ignored too. `ignore_attr` names more attributes to ignore, or globs.
    With selectors, only the changes of the nodes that they choose on either side are returned.
    An input with no single source is an error.
    """
    changes: list[Change] = []
    diff_pairs(a, b, changes.extend, isomorphic, ignore_attr, selectors, on_note)
    return changes


def diff_pairs(
    a: Side,
    b: Side,
    take: Callable[[list[Change]], None],
    isomorphic: bool,
    ignore_attr: str | Iterable[str],
    selectors: Mapping[str, object],
    on_note: OnNote | None,
) -> int:
    """Like `diff`, but give `take` the changes of one pair of files at a time. Return how many constants lack data."""
    opened = [_opened(side, on_note) for side in (a, b)]
    old, new = (Executor(side._selection, side._notify) if isinstance(side, Dump) else side for side in opened)
    ignored = [ignore_attr] if isinstance(ignore_attr, str) else list(ignore_attr)
    comparison = Comparison(isomorphic, ignored, Selector(selectors), notifier(on_note))
    comparison.run(old, new, take)
    return comparison.unprinted


def isomorphic(a: Side | Graph, b: Side | Graph) -> bool:
    """Whether operators, wiring and constants are the same, as MindSpore's `Isomorphic` judges."""
    sides = [side if isinstance(side, Graph) else _opened(side) for side in (a, b)]
    ours, theirs = map(_entry_graphs, sides)
    if len(ours) != len(theirs) or not all(map(are_isomorphic, ours, theirs)):
        return False
    require_all_compared("the graphs are the same", [side._selection for side in sides if isinstance(side, Dump)])
    return True


def _entry_graphs(side: Side | Graph) -> list[Graph]:
    """Return the graphs to compare, or raise if one cannot be compared."""
    entries = [side] if isinstance(side, Graph) else [module.entry for module in modules_of(side)]
    graphs = []
    for graph in entries:
        if graph is None or graph.result is None:
            raise IrqueryError("cannot compare a graph that has no return")
        require_known_wiring(graph.module)
        graphs.append(graph)
    return graphs
