"""A node with its producers or users, as a tree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irquery.model.graph import Node, Parameter
from irquery.model.traversal import Branch
from irquery.output.text.nodes import cells, dump_place
from irquery.output.text.terminal import Line, table

_MAX_INDENT = 40


def tree_lines(root: Node | Parameter, producers: Sequence[Branch], users: Sequence[Branch]) -> Iterator[Line]:
    rows = [[dump_place(root), *cells(root)]]
    for arrow, branches in (("<- ", producers), ("-> ", users)):
        for branch in branches:
            row = cells(branch.value, "  " * min(branch.depth, _MAX_INDENT) + arrow)
            place = dump_place(branch.value) if isinstance(branch.value, Node | Parameter) else ""
            if branch.is_repeat:
                row.append(("(see above)", "faint"))
            rows.append([place, *row])
    return table(rows)
