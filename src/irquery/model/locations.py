"""Source locations."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

# An installed package, Python's own library, or MindSpore's Python code in a source tree.
_LIBRARY = (
    r"(?:^|/)(?:(?:site|dist)-packages/|lib/python\d[\d.]*/"
    r"|mindspore/(?:ops|nn|common|_extends|train|mint|numpy|scipy|parallel|boost|graph)/)"
)


@lru_cache(maxsize=4096)
def _is_library(path: str) -> bool:
    return re.search(_LIBRARY, path.replace("\\", "/")) is not None


class Frame(NamedTuple):
    """One level of a call stack.

    `text` is the whole first source line, if the dump has it. Lines count from 1. Columns count
    UTF-8 bytes from 0; `end_column` is excluded, and belongs to `end_line`.
    """

    path: str
    line: int
    text: str | None = None
    end_line: int | None = None
    column: int | None = None
    end_column: int | None = None

    @property
    def is_library(self) -> bool:
        """Whether the path lies in an installed package or in MindSpore itself."""
        return _is_library(self.path)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


Stack = tuple[Frame, ...]
"""Frames, outermost first."""


def find_user_frame(stack: Sequence[Frame]) -> Frame | None:
    """Return the innermost frame that is not in a library."""
    return next((frame for frame in reversed(stack) if not frame.is_library), None)
