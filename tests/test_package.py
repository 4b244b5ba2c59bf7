"""The shape of the package."""

import re

import irquery

from support import ROOT

LAYERS = [
    "model",
    "parser",
    "files",
    "patterns",
    "engine",
    "selectors",
    "queries",
    "output",
    "dump",
    "comparison",
    "testing",
    "commands",
]


def test_imports_point_one_way():
    wrong = []
    for file in (ROOT / "src/irquery").rglob("*.py"):
        layer = file.relative_to(ROOT / "src/irquery").parts[0].removesuffix(".py")
        imported = set(re.findall(r"(?m)^\s*from irquery\.(\w+)", file.read_text(encoding="utf-8")))
        if layer in LAYERS:
            wrong += [(file.name, name) for name in imported.intersection(LAYERS[LAYERS.index(layer) + 1 :])]
    assert wrong == []


def test_every_public_name_is_there():
    names = [name for name in irquery.__all__ if name not in ("Input", "Value")]  # A union has no name of its own.
    assert [getattr(irquery, name).__name__ for name in names] == names
