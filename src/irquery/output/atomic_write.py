"""Write a file atomically, and never overwrite a file of a dump."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable

from irquery.errors import IrqueryError
from irquery.files.io import is_stream, read_head
from irquery.files.stage_names import parse_name
from irquery.output import unfinished
from irquery.parser import syntax
from irquery.parser.detect import starts_as_graph
from irquery.queries.tensors.names import find_tensor_name

_DATA_DUMP_FILES = r"(?:mapping|statistic|ms_\w*execution_order_graph_\d+)\.csv|\d+\.npy"


def _refuse_dump(path: str, inputs: Iterable[str]) -> None:
    head = read_head(path)
    name = os.path.basename(path)
    stem, extension = os.path.splitext(name)
    is_graph = starts_as_graph(head) or (
        extension in (".dot", ".pb", ".ir", ".dat") and parse_name(stem).kind != "other"
    )
    is_our_export = re.search(syntax.CANONICAL_MARK, head) or head.startswith(b"digraph irquery")
    if (is_graph and not is_our_export) or find_tensor_name(name) or re.fullmatch(_DATA_DUMP_FILES, name):
        raise IrqueryError("is a file of a dump, and irquery never replaces one; choose another name", path)
    if any(os.path.exists(each) and os.path.samefile(each, path) for each in inputs):
        raise IrqueryError("is one of the inputs; choose another name", path)


def write_file(path: str, chunks: Iterable[str], inputs: Iterable[str]) -> None:
    """Write to a path, or to standard output for `-`."""
    if path == "-":
        sys.stdout.flush()
        sys.stdout.buffer.writelines(chunk.encode("utf-8", "backslashreplace") for chunk in chunks)
        return
    is_direct = is_stream(path)  # A pipe or a device cannot be replaced, only written to.
    if os.path.isfile(path):
        _refuse_dump(path, inputs)
    target = os.path.realpath(path)
    temporary = path if is_direct else os.path.join(os.path.dirname(target), f".irquery-{os.urandom(6).hex()}.part")
    try:
        if not is_direct:
            unfinished.FILES.add(temporary)
        with open(
            temporary, "w" if is_direct else "x", encoding="utf-8", errors="backslashreplace", newline=""
        ) as file:
            file.writelines(chunks)
        if not is_direct:
            os.replace(temporary, target)
    except OSError as error:
        raise IrqueryError(f"cannot be written: {error.strerror}", path) from None
    finally:
        if not is_direct:
            unfinished.remove(temporary)
