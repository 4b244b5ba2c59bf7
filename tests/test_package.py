"""The shape of the package."""

import ast
import re
from graphlib import TopologicalSorter

import irquery

from support import ROOT

LAYERS = [
    "model",
    "parser",
    "files",
    "origins",
    "patterns",
    "engine",
    "selectors",
    "queries",
    "output",
    "dump",
    "comparison",
    "viewing",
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


def test_no_modules_import_each_other():
    source = ROOT / "src"
    files = {".".join(file.relative_to(source).with_suffix("").parts): file for file in source.rglob("*.py")}
    imports = {}
    for module, file in files.items():
        imports[module] = set()
        for statement in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(statement, ast.ImportFrom):
                names = {statement.module, *(f"{statement.module}.{alias.name}" for alias in statement.names)}
                imports[module] |= names & files.keys()
    assert len(list(TopologicalSorter(imports).static_order())) == len(files)  # A cycle raises an error.


def test_only_the_parser_names_its_own_classes_and_their_bytes():
    files = [
        file
        for file in (ROOT / "src/irquery").rglob("*.py")
        if file.relative_to(ROOT / "src/irquery").parts[0] != "parser"
    ]
    inside = r"\bFile(?:Module|Graph|Node)\b|\bas_file\b|(?<!parser)\.document\b"
    assert [file.name for file in files if re.search(inside, file.read_text(encoding="utf-8"))] == []
