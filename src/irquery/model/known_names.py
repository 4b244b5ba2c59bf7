"""The names that MindSpore uses in any release. A name that is missing from a dump, but is here, is no typo."""

from __future__ import annotations

import os
from functools import cache


def table_rows(file_name: str) -> list[list[str]]:
    with open(os.path.join(os.path.dirname(__file__), file_name), encoding="utf-8") as file:
        return [line.split() for line in file if not line.startswith("#")]


@cache
def known_operators() -> dict[str, list[str]]:
    """Return each operator with the names of its operands, where those are known."""
    return {name: operands for name, *operands in table_rows("known_operators.txt")}


@cache
def known_words() -> frozenset[str]:
    """Return the keys of attributes, and the strings that attributes and operands hold."""
    return frozenset(word for (word,) in table_rows("known_words.txt")).union(known_operators())
