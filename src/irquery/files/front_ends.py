"""Find the front-end graph that a back-end graph was made from."""

from __future__ import annotations

import os
from collections.abc import Sequence

from irquery.files.catalog import Catalog, run_of
from irquery.files.io import is_stream
from irquery.model.stage import BACK_END, FRONT_END, Stage


def find_front_ends(stages: Sequence[Stage]) -> dict[str, str]:
    """Map each back-end file to the validate file before it. The stages must be in the order of their writing."""
    front_ends: dict[str, str] = {}
    validates: dict[object, str] = {}
    for stage in stages:
        if stage.copy_of:
            continue
        if stage.lane == FRONT_END and stage.name == "validate":
            validates[stage.unit] = stage.file
        elif stage.lane == FRONT_END and stage.name == "task_emit":
            validates.pop(stage.unit, None)  # Later graphs, such as PyNative's backward graph, are not made from it.
        elif stage.lane.startswith(BACK_END) and stage.unit in validates:
            front_ends[stage.file] = validates[stage.unit]
    for stage in stages:
        if stage.copy_of in front_ends:
            front_ends[stage.file] = front_ends[stage.copy_of]
    return front_ends


def find_front_end_beside(path: str) -> str | None:
    """Return the validate file of a back-end file that was named by itself, if its folder has one."""
    if is_stream(path):
        return None
    front_ends = find_front_ends(Catalog([run_of(path) or os.curdir]).found)
    return next((front_ends[file] for file in front_ends if os.path.abspath(file) == os.path.abspath(path)), None)
