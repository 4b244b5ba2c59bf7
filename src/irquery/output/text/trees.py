"""A node with its producers or users, as a tree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irquery.model.graph import Input, Node, Parameter
from irquery.model.traversal import Branch
from irquery.output.text.nodes import cells, dump_place
from irquery.output.text.terminal import Line, Span, table

_MAX_INDENT = 40


class TreePrinter:
    """Formats trees. A node is formatted once, because one wide node can be in the trees of all its inputs."""

    def __init__(self) -> None:
        self._rows: dict[Node | Parameter, list[Span]] = {}

    def lines(self, root: Node | Parameter, producers: Sequence[Branch], users: Sequence[Branch]) -> Iterator[Line]:
        rows = [self._row(root, "")]
        for arrow, branches in (("<- ", producers), ("-> ", users)):
            opened = {id(root)}
            for previous, branch in zip([None, *branches], branches, strict=False):
                if previous and previous.depth < branch.depth:
                    opened.add(id(previous.value))
                row = self._row(branch.value, "  " * min(branch.depth, _MAX_INDENT) + arrow)
                if branch.is_repeat:
                    row.append(("(see above)" if id(branch.value) in opened else "(see below)", "faint"))
                rows.append(row)
        return table(rows)

    def _row(self, value: Input, prefix: str) -> list[Span]:
        if not isinstance(value, Node | Parameter):
            return ["", *cells(value, prefix)]
        if value not in self._rows:
            self._rows[value] = [dump_place(value), *cells(value)]
        place, call, *rest = self._rows[value]
        if isinstance(call, str):
            return [place, prefix + call, *rest]
        text, style = call
        return [place, (prefix + text, style), *rest]
