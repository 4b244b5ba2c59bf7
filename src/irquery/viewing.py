"""`view`: the page for a run, from its dump, its logs, or both."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from irquery.dump import Path, load
from irquery.errors import IrqueryError
from irquery.files.io import read_once
from irquery.files.modules import ModuleReader, is_graph_file
from irquery.files.paths import expand
from irquery.files.search import FolderSearch
from irquery.gaps import OnNote, notifier
from irquery.model.locations import package_names
from irquery.model.stage import Ranks
from irquery.output.html.page import Page


def _holds_graphs(path: str, logs: Sequence[str]) -> bool:
    if os.path.isdir(path):
        search = FolderSearch(path)
        return bool(search.files or search.errors)
    if path.endswith((".ir", ".dat")) or is_graph_file(path):
        return True
    try:
        return path not in logs and bool(ModuleReader().read(path).graphs)  # It may hold pasted nodes.
    except IrqueryError:  # `explain` has said what is wrong with it.
        return False


def view(
    *sources: Path | BaseException,
    file: Path,
    source_root: Path | None = None,
    profile: Path | None = None,
    rank: Ranks = None,
    user_code: str | Sequence[str] = (),
    on_note: OnNote | None = None,
    **choices: Any,
) -> None:
    """Write the page of `Dump.view`. The sources are those of `explain`, so they can be logs, and need no dump.

    The other arguments are those of `load`.
    """
    given = [each if isinstance(each, BaseException) else read_once(os.fspath(each)) for each in sources]
    page = Page(given, rank, package_names(user_code), notifier(on_note), source_root)
    paths = [each for each in given if isinstance(each, str)]
    dumps = [path for path in paths if any(_holds_graphs(each, page.logs) for each in expand(path)[0])]
    if dumps:
        page.add_dump(load(dumps, rank=rank, user_code=user_code, on_note=on_note, **choices)._selection, profile)
    elif profile is not None:
        raise IrqueryError("a profile needs the dump of the same run")
    page.write(file)
