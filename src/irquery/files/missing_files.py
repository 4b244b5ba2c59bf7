"""Find out from the files' numbers whether passes are missing between two stages."""

from __future__ import annotations

import os
from functools import cache
from itertools import pairwise

from irquery.files.catalog import Catalog
from irquery.files.compile_files import CompileFiles
from irquery.files.stage_names import FileName, parse_name, pass_name
from irquery.model.stage import BACK_END, Stage


class MissingFiles:
    """MindSpore counts all the files that it writes, also those that `MS_DEV_DUMP_IR_PASSES` leaves out."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._running_totals = cache(_running_totals)

    def between(self, earlier: Stage, later: Stage) -> int:
        """Return how many graph files are missing between two stages of one compile."""
        first, last = _name(earlier), _name(later)
        if first.kind == last.kind == "step" and last.number == (first.number or 0) + 1:
            return 0  # Any pass in between is a part of the later step.
        files = self._catalog.compile_of(later.file)
        totals = self._running_totals(files) if files else {}
        if earlier.file not in totals or later.file not in totals:
            return 0
        missing = totals[later.file] - totals[earlier.file]
        return missing if missing and not _was_saved_after(earlier, later) else 0


def _name(stage: Stage) -> FileName:
    return parse_name(os.path.basename(stage.file))


def _running_totals(files: CompileFiles) -> dict[str, int]:
    """For each stage that has a counter, return how many graph files of its compile are missing before it."""
    names = {stage: _name(stage) for stage in files.stages}
    counted = [stage for stage in files.stages if names[stage].counter is not None]
    has_twins = any(stage.file.endswith(".dat") for stage in files.copies)
    is_level_3 = any(pass_name(stage.name) != stage.name for stage in counted)
    totals = {stage.file: 0 for stage in counted[:1]}
    for earlier, later in pairwise(counted):
        first, last = names[earlier], names[later]
        counters_taken = 1
        if has_twins and not earlier.lane.startswith(BACK_END):
            counters_taken = 3  # Old releases write a .dat and a .dot file beside it.
        elif is_level_3 and first.kind == "pass":
            counters_taken = 2  # It has a .dot file.
        missing = max(0, ((last.counter or 0) - (first.counter or 0)) // counters_taken - 1)
        totals[later.file] = totals[earlier.file] + missing
    return totals


def _was_saved_after(earlier: Stage, later: Stage) -> bool:
    """A fixture leaves out the files of other graphs. So each of its files names the one that came before it."""
    from irquery.files.modules import read_saved_header

    return read_saved_header(later.file).get("follows") == os.path.basename(earlier.file)
