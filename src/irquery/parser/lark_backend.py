"""The only module that uses Lark. Other modules see neither its trees nor its exceptions."""

from __future__ import annotations

import os
import re
from functools import cached_property
from io import BytesIO
from typing import TYPE_CHECKING, Any

from irquery.errors import IrqueryError

if TYPE_CHECKING:
    from lark import Lark, UnexpectedInput

MAX_LENGTH = 8_000_000
"""The most characters in one part of a line. Real dumps reach 180,000."""
MAX_DEPTH = 100
"""The deepest nesting of brackets."""

_GRAMMARS = os.path.join(os.path.dirname(__file__), "grammar")


class Unreadable(Exception):
    """The text does not follow the grammar. `expected` names the terminals that could come next."""

    def __init__(self, position: int = 0, expected: frozenset[str] = frozenset()) -> None:
        super().__init__()
        self.position = position
        self.expected = expected


UNREADABLE: Any = Unreadable()
"""What `Grammar.find` returns for text that does not follow the grammar."""


class Grammar:
    """A `.lark` file, loaded on first use.

    `builder` is a class with a method for each rule. Its instance is saved with the tables, so it must have no state.
    """

    def __init__(self, name: str, starts: list[str], builder: type, folder: str = _GRAMMARS) -> None:
        self.folder = folder
        self.name = name
        self.starts = starts
        self.builder = builder

    def build(self, **options: Any) -> Lark:
        """Build the parser from the grammar's text. `options` are passed to Lark."""
        from importlib.util import find_spec

        from lark import Lark

        if find_spec("interegular"):
            options["edit_terminals"] = _skip_collision_check
        return Lark.open(
            os.path.join(self.folder, f"{self.name}.lark"),
            import_paths=[_GRAMMARS],
            parser="lalr",
            start=self.starts,
            transformer=self.builder(),
            **options,
        )

    def _sources(self) -> bytes:
        """Return everything that the tables depend on. A grammar may import any other grammar file."""
        import lark

        settings = (lark.__version__, self.starts, self.builder.__module__, self.builder.__qualname__)
        sources = [repr(settings).encode()]
        for folder in sorted({self.folder, _GRAMMARS}):
            for name in sorted(os.listdir(folder)):
                if name.endswith(".lark"):
                    with open(os.path.join(folder, name), "rb") as file:
                        sources += [os.fsencode(name), file.read()]
        return b"\0".join(sources)

    @cached_property
    def _lark(self) -> Lark:
        from lark import Lark

        from irquery.parser import table_cache

        sources = self._sources()
        tables = table_cache.read(self.name, sources)
        if tables is not None:
            return Lark.load(BytesIO(tables))
        parser = self.build()
        saved = BytesIO()
        parser.save(saved)
        table_cache.write(self.name, sources, saved.getvalue())
        return parser

    def parse(self, start: str, text: str) -> Any:
        """Return what the builder makes of `text`, or raise `Unreadable`."""
        if len(text) > MAX_DEPTH:
            _check_limits(text)
        parser = self._lark
        try:
            return parser.parse(text, start)
        except (ValueError, OverflowError):  # Digits that Python refuses as a number.
            raise Unreadable from None
        except _syntax_error_class() as error:
            raise _as_unreadable(error, text) from None

    def find(self, start: str, text: str) -> Any:
        """Return what the builder makes of `text`, or `UNREADABLE`."""
        try:
            return self.parse(start, text)
        except Unreadable:
            return UNREADABLE


def _skip_collision_check(terminal: Any) -> None:
    """Add a suffix to a terminal's regular expression. The suffix does not change what it matches.

    If the package `interegular` is installed, Lark uses it to compare all pairs of terminals, which takes
    minutes. Lark has no option to turn that off, but `interegular` skips expressions with a word boundary.
    """
    if terminal.pattern.type == "re":
        terminal.pattern.value += r"(?:\b){0}"


def _syntax_error_class() -> type[UnexpectedInput]:
    """Import the class only when it is needed: many commands never import Lark."""
    from lark import UnexpectedInput

    return UnexpectedInput


def _as_unreadable(error: UnexpectedInput, text: str) -> Unreadable:
    from lark import UnexpectedCharacters, UnexpectedToken

    position = error.pos_in_stream or 0
    if isinstance(error, UnexpectedToken):
        if error.token.type == "$END":
            position = len(text)
        return Unreadable(position, frozenset(error.expected))
    if isinstance(error, UnexpectedCharacters):
        return Unreadable(position, frozenset(error.allowed or ()))
    return Unreadable(position)


def _check_limits(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise IrqueryError(f"a line of {len(text):,} characters is past the limit of {MAX_LENGTH:,}")
    if text.count("(") + text.count("[") + text.count("{") <= MAX_DEPTH:
        return
    depth = 0
    for bracket in re.findall(r"[()\[\]{}]", text):
        depth += 1 if bracket in "([{" else -1
        if depth > MAX_DEPTH:
            raise IrqueryError(f"brackets nest past the limit of {MAX_DEPTH} levels")
