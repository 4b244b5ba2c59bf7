"""A parsed `match` pattern."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from irquery.model.values import Value

ANY = "_"
REST = "..."

ShapePattern = tuple[int | str, ...]
"""Sizes, with `ANY` for one axis and a last `REST` for the others."""


class Word:
    """A number or a truth value as it was typed. It also means a string of just that text, such as `"1.10"`."""

    def __init__(self, text: str, value: float) -> None:
        self.text = text
        self.value = value

    def __str__(self) -> str:
        return self.text


class TypePattern(NamedTuple):
    kind: str | None
    dtype: str | None
    shape: ShapePattern | None


class Term(NamedTuple):
    """One part of a pattern. `kind` is `operation`, `hole`, `variable`, `parameter`, `graph` or `constant`.

    `names` are an operation's alternatives, or the one name of a variable, parameter or graph.
    `arguments` is None where the inputs are left open. `value` is a constant; for an operation
    of bare words, such as `None` or `NCHW|NHWC`, the constants that they may mean instead; and
    for a parameter, its spelling in the pattern. A parameter given by number alone has an empty name.
    """

    kind: str
    names: tuple[str, ...] = ()
    arguments: tuple[Term, ...] | None = None
    has_rest: bool = False
    attrs: tuple[tuple[str, Value], ...] = ()
    type: TypePattern | None = None
    value: Any = None

    @property
    def is_bare_word(self) -> bool:
        return self.arguments is None and not self.attrs

    def walk(self) -> Iterator[tuple[Term, int]]:
        """Yield this term and those inside it, outermost first, each with its depth."""
        terms = [(self, 0)]
        for term, depth in terms:
            yield term, depth
            terms += [(argument, depth + 1) for argument in term.arguments or ()]


class Statement(NamedTuple):
    variable: str | None
    term: Term


Pattern = tuple[Statement, ...]
"""The last statement is the root."""
