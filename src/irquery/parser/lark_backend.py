"""The edge of Lark: its trees, tokens and exceptions stop here."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from irquery.errors import IrqueryError

if TYPE_CHECKING:
    from lark import Lark

MAX_LENGTH = 8_000_000
"""The most characters in one part of a line. Real dumps reach 180,000."""
MAX_DEPTH = 100
"""The deepest nesting of brackets."""

_HERE = os.path.dirname(__file__)
_GRAMMARS = os.path.join(_HERE, "grammar")


class Unreadable(Exception):
    """The text does not follow the grammar. `expected` names the terminals that could come next."""

    def __init__(self, position: int = 0, expected: frozenset[str] = frozenset()) -> None:
        super().__init__()
        self.position = position
        self.expected = expected


class Grammar:
    """A `.lark` file, loaded on first use. `builder` makes an object with a method for each rule."""

    def __init__(self, name: str, starts: list[str], builder: Callable[[], object], folder: str = _GRAMMARS) -> None:
        self.folder = folder
        self.name = name
        self.starts = starts
        self.builder = builder

    def build(self, **options: Any) -> Lark:
        from lark import Lark

        from irquery.parser.lexer import Lexer

        options |= {"transformer": self.builder(), "_plugins": {"ContextualLexer": Lexer}}
        path = os.path.join(self.folder, f"{self.name}.lark")
        return Lark.open(path, import_paths=[_GRAMMARS], parser="lalr", start=self.starts, **options)

    @cached_property
    def _lark(self) -> Lark:
        # The tables are kept beside the byte code, and trusted as far as it is. Lark's default, the
        # shared temp folder, would let another user of the machine plant a pickle.
        tables = f"{self.name}.{sys.implementation.cache_tag}.tables"
        folder = os.path.join(_HERE, "__pycache__")
        with suppress(OSError):  # In a read-only install, the tables are built on each start.
            os.makedirs(folder, exist_ok=True)
        return self.build(cache=os.path.join(folder, tables))

    def parse(self, start: str, text: str) -> Any:
        """Return what the builder makes of `text`, or raise `Unreadable`."""
        if len(text) > MAX_DEPTH:
            _check_limits(text)
        lark = self._lark
        try:
            return lark.parse(text, start)
        except (ValueError, OverflowError):  # Digits that Python refuses as a number.
            raise Unreadable from None
        except _syntax_error() as error:
            expected = getattr(error, "allowed", None) or getattr(error, "expected", ())
            at_end = getattr(getattr(error, "token", None), "type", None) == "$END"
            raise Unreadable(len(text) if at_end else error.pos_in_stream or 0, frozenset(expected)) from None

    def find(self, start: str, text: str) -> Any:
        """Return what the builder makes of `text`, or `UNREADABLE`."""
        try:
            return self.parse(start, text)
        except Unreadable:
            return UNREADABLE


UNREADABLE: Any = Unreadable()


def _syntax_error() -> Any:
    from lark import UnexpectedInput

    return UnexpectedInput


def _check_limits(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise IrqueryError(f"a line of {len(text):,} characters is past the limit of {MAX_LENGTH:,}")
    if text.count("(") + text.count("[") + text.count("{") > MAX_DEPTH:
        steps = (1 if bracket in "([{" else -1 for bracket in re.findall(r"[()\[\]{}]", text))
        if any(depth > MAX_DEPTH for depth in accumulate(steps)):
            raise IrqueryError(f"brackets nest past the limit of {MAX_DEPTH} levels")
