"""What is known about a graph file before it is parsed."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.files.io import is_stream, read_head
from irquery.files.stage_names import FileName, parse_name
from irquery.parser.file_start import entry_name, first_graph

LONG_HEAD_SIZE = 1 << 20
"""Enough bytes to get past the parameters of a large model."""


class GraphFile(NamedTuple):
    """`entry` is the graph that the header names, and `address` is where `first_graph` was in memory."""

    path: str
    name: FileName
    size: int = 0
    date: float = 0
    entry: str = ""
    first_graph: str = ""
    address: int | None = None


def describe(path: str, head: bytes | None = None, file_name: str | None = None) -> GraphFile:
    """`file_name` is the name that MindSpore gave the file, if it has another now."""
    name = parse_name(file_name or os.path.basename(path))
    try:
        status = os.stat(path)
        if head is None and name.kind in ("back", "other") and not is_stream(path):
            head = read_head(path)
        graph, address = first_graph(head or b"")
        if head and address is None and name.stage == "validate":
            graph, address = first_graph(read_head(path, LONG_HEAD_SIZE))
    except (OSError, IrqueryError):  # Reading it will say why.
        return GraphFile(path, name)
    return GraphFile(path, name, status.st_size, status.st_mtime, entry_name(head or b""), graph, address)


def run_of(path: str) -> str:
    folder = os.path.dirname(path)
    before, verbose, _ = folder.rpartition("verbose_ir_files")
    if verbose and before[-1:] in ("", os.sep, "/"):  # The files in that folder belong to the run above it.
        return os.path.dirname(before)
    return folder


def rank_of(path: str) -> int:
    ranks = re.findall(r"[\\/]rank_(\d+)(?=[\\/])", os.path.abspath(path))
    return int(ranks[-1]) if ranks else 0


def rank_in_name(folder: str) -> int | None:
    """Return R if the folder itself is named `rank_R`."""
    found = re.fullmatch(r"rank_(\d{1,9})", os.path.basename(folder))
    return int(found[1]) if found else None
