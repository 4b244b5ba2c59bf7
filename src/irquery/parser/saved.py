"""Read the JSON that canonical text adds to a graph: in its header, and under each node."""

from __future__ import annotations

import json
from typing import Any, cast

from irquery.errors import IrqueryError
from irquery.model.graph import Module, Node
from irquery.parser.lazy.module import as_file
from irquery.parser.lazy.node import FileNode


def saved_header(module: Module) -> dict[str, Any]:
    """It is empty for a file of MindSpore's, and for version 1."""
    file = as_file(module)
    return _read(file.header.saved, module.file, None) if file.document.is_canonical else {}


def saved_row(node: Node) -> dict[str, Any]:
    record = cast(FileNode, node)
    return _read(record.annotation_part(record.annotations.saved_trace), node.file, node.line)


def _read(text: str | bytes, file: str, line: int | None) -> dict[str, Any]:
    try:
        return dict(json.loads(text or "{}"))
    except (ValueError, RecursionError):
        raise damaged_error(file, line) from None


def damaged_error(file: str, line: int | None = None) -> IrqueryError:
    return IrqueryError("the saved lines and layers are damaged; export the graph again", file, line)
