"""What the page's search needs to read names as the commands do."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from irquery.files.stage_selection import StageSelection
from irquery.files.tensor_names import VENDOR_PATTERN
from irquery.model.dtypes import LOWER_CASE
from irquery.model.full_names import NUMBER_PATTERN, ROOT_PATTERN
from irquery.model.stage import Stage


def search_tables(selection: StageSelection, stages: Iterable[Stage]) -> dict[str, Any]:
    """Return the spellings of names and dtypes, and the stages that `locate` reads after the final graphs."""
    defaults = set(selection.quiet().choose())
    return {
        "number": NUMBER_PATTERN,
        "root": ROOT_PATTERN,
        "tensorFile": VENDOR_PATTERN,
        "dtypes": list(LOWER_CASE.items()),
        "fallbacks": [number for number, stage in enumerate(stages) if stage in defaults],
    }
