"""List the stages of a dump."""

from __future__ import annotations

from irquery.engine.results import FileResult, ResultCollector
from irquery.errors import IrqueryError
from irquery.files.io import read_head
from irquery.files.stage_selection import ALL, StageSelection
from irquery.model.stage import Stage
from irquery.parser.detect import starts_as_graph


def list_stages(selection: StageSelection) -> list[Stage]:
    """Return the stages whose files hold a graph. Only a file that does not start as one is read whole."""
    collector = ResultCollector(selection)
    for stage in selection.quiet().choose(ALL):
        result = FileResult()
        try:
            if not starts_as_graph(read_head(stage.file)):
                from irquery.files.modules import read_module

                read_module(stage.file)
        except IrqueryError as error:
            result.error = error
        collector.add(stage, result)
    return collector.close(collector.answered)
