"""A parsed `match` pattern."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from irquery.model.types import Type
from irquery.model.values import Value

ANY = "_"
REST = "..."
ANY_CONSTANT = "const"

ShapePattern = tuple[int | str, ...]
"""Sizes, with `ANY` for one axis and a last `REST` for the others."""


TypePart = Literal["dtype", "shape"] | int
"""A number is the size of that axis."""


class Word:
    """A number or a boolean, with the text that the user typed. It also matches that text as a string: `"1.10"`."""

    def __init__(self, text: str, value: float) -> None:
        self.text = text
        self.value = value

    def __str__(self) -> str:
        return self.text


class TypePattern(NamedTuple):
    kind: str | None
    dtype: str | None
    shape: ShapePattern | None
    is_ref: bool = False
    """Whether only a reference fits. Otherwise a reference and a plain value both do."""
    elements: tuple[Type, ...] | None = None
    """The elements of a tuple, in a pasted line."""
    spelling: str = ""
    """The dtype as the user typed it."""
    variables: tuple[tuple[str, TypePart], ...] = ()
    """Each `%name` in it, and what it stands for."""


class Term(NamedTuple):
    """One part of a pattern. `kind` is `operation`, `hole`, `variable`, `parameter`, `graph` or `constant`.
    `%a != %b` is a term of the kind `different`, with both names.

    `names` are an operation's alternatives, or the one name of a variable, parameter or graph.
    A parameter that is given only by its number has an empty name.
    `arguments` is None if any inputs are allowed. `value` depends on the kind:

    - a constant: its value;
    - an operation of bare words, such as `None` or `NCHW|NHWC`: the constants that the words can also mean;
    - a parameter: its text in the pattern.
    """

    kind: str
    names: tuple[str, ...] = ()
    arguments: tuple[Term, ...] | None = None
    has_rest: bool = False
    attrs: tuple[tuple[str, Value], ...] = ()
    type: TypePattern | None = None
    value: Any = None
    position: int | None = None
    """The 1 of `MatMul#1`."""
    callee: str | None = None
    """The graph of `call @name`."""
    is_negated: bool = False
    """Whether it stands for anything but its names."""

    @property
    def operator_names(self) -> list[str]:
        """The names of an operation, without words that can only be constants, such as `None`."""
        if self.kind != "operation":
            return []
        words = zip(self.names, self.value or (), strict=False)
        return [name for name, constant in words if type(constant) is str and name != ANY_CONSTANT]

    @property
    def variables(self) -> list[str]:
        in_type = [name for name, _ in self.type.variables] if self.type else []
        return [*self.names, *in_type] if self.kind in ("variable", "different") else in_type

    @property
    def is_bare_word(self) -> bool:
        return self.arguments is None and not self.attrs and self.position is None and self.callee is None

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


def terms_of(pattern: Pattern) -> list[Term]:
    return [term for statement in pattern for term, _ in statement.term.walk()]
