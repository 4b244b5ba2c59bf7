"""The files that no output may replace: the inputs, and what a run has read or written."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import PurePath

from irquery.errors import IrqueryError
from irquery.files.io import read_head
from irquery.files.stage_names import VERBOSE_FOLDER, parse_name
from irquery.parser import syntax
from irquery.parser.detect import starts_as_graph
from irquery.queries.cost.profile_tables import is_profiler_table
from irquery.queries.tensors.names import find_tensor_name
from irquery.queries.tensors.statistics import is_table

_OUR_STARTS = (b'{"file": ', b"file,line,graph,id,", b"digraph irquery")
_OUR_PAGE = b"<title>irquery"

_PROGRAM_FILES = r".*\.(?:py|log|npy|bin|pb|ckpt|safetensors|mindir|mindrecord)"
_MINDSPORE_FILES = (
    r"(?:mapping|(?:comm_)?execute_order|ms_\w*execution_order_graph_\d+|memory_block|task)\.csv"
    r"|tracker_graph\.ir|.*actor_set.*\.ir|somas_.*"
)
_MINDSPORE_FOLDERS = rf"{VERBOSE_FOLDER}|actor_set|execut(?:e|ion)_order|somas_meta|\.dump_metadata|.*_ascend_ms"


def _is_of_a_run(path: PurePath, head: bytes) -> bool:
    if starts_as_graph(head) or (path.suffix in (".dot", ".ir", ".dat") and parse_name(path.stem).kind != "other"):
        return True
    if find_tensor_name(path.name) or is_table(path.name) or is_profiler_table(path.name):
        return True
    if any(re.fullmatch(_MINDSPORE_FOLDERS, folder) for folder in path.parent.parts):
        return True
    return re.fullmatch(f"{_PROGRAM_FILES}|{_MINDSPORE_FILES}", path.name) is not None


def refuse_to_replace(path: str, inputs: Iterable[str]) -> None:
    """Raise if an existing file must stay. An earlier output may be replaced, unless it is an input now."""
    head = read_head(path)
    is_ours = head.startswith(_OUR_STARTS) or _OUR_PAGE in head or re.search(syntax.OWN_MARK, head)
    if not is_ours and _is_of_a_run(PurePath(os.path.realpath(path)), head):
        raise IrqueryError("is a file of a dump or of its run, and is never replaced; choose another name", path)
    if any(os.path.exists(each) and os.path.samefile(each, path) for each in inputs):
        raise IrqueryError("is one of the inputs; choose another name", path)
