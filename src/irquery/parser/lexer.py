"""Lark's contextual lexer, made quick to start."""

from __future__ import annotations

from typing import Any

from lark.lexer import BasicLexer, ContextualLexer


class _StateLexer(BasicLexer):
    """Set up when it is first used: a small question visits few of a grammar's states."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments: tuple[Any, ...] | None = arguments

    def next_token(self, lex_state: Any, parser_state: Any = None) -> Any:
        if self._arguments:
            super().__init__(*self._arguments)
            self._arguments = None
            self.next_token = super().next_token  # type: ignore[method-assign]
        return super().next_token(lex_state, parser_state)


class Lexer(ContextualLexer):
    BasicLexer = _StateLexer

    def __init__(self, conf: Any, *arguments: Any, **options: Any) -> None:
        # Where `interegular` happens to be installed, Lark would spend minutes comparing terminals.
        conf.skip_validation = True
        super().__init__(conf, *arguments, **options)
