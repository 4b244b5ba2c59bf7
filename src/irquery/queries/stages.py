"""List the stages of a dump."""

from __future__ import annotations

from irquery.engine.results import Ledger, Outcome
from irquery.errors import IrqueryError
from irquery.files.io import read_head, starts_as_graph
from irquery.files.stage_selection import ALL, Inputs
from irquery.model.stage import Stage


def list_stages(inputs: Inputs) -> list[Stage]:
    """Return the stages whose files hold a graph. Only a file that does not start as one is read whole."""
    ledger = Ledger(inputs)
    for stage in inputs.quiet().choose(ALL):
        outcome = Outcome()
        try:
            if not starts_as_graph(read_head(stage.file)):
                from irquery.parser.lazy.module import read_module

                read_module(stage.file)
        except IrqueryError as error:
            outcome.error = error
        ledger.add(stage, outcome)
    return ledger.close(ledger.answered)
