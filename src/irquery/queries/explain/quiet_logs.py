"""What to say of logs in which no process tells of a failure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from irquery.errors import NoFailureError
from irquery.queries.explain.evidence import LogFile
from irquery.queries.explain.messages import stated_in

_MOST_ENDS = 8
_LONGEST_LINE = 200


def stopped_together(logs: Sequence[LogFile]) -> list[LogFile]:
    """If several ranks all stop at one step that is not the last, return their logs as those of a kill."""
    ranks = [entry for entry in logs if entry.rank is not None]
    steps = {stated_in("progress", entry.log.last_line) for entry in ranks}
    step = steps.pop() if len(steps) == 1 else ()
    if len({entry.rank for entry in ranks}) < 2 or not step or int(step[0]) + 1 >= int(step[1]):
        return []
    message = f"All ranks stop at {step[0]} of {step[1]}, unless they still run."
    return [replace(entry, log=entry.log._replace(ending="killed", message=message)) for entry in ranks]


def no_failure(logs: Sequence[LogFile]) -> NoFailureError:
    """Say how each log ends, and which errors the run went on after."""
    ends = {entry.file: entry.log.last_line[:_LONGEST_LINE] for entry in logs if entry.log.last_line}
    lines = [f"{file} ends with: {line}" for file, line in ends.items()][:_MOST_ENDS]
    if earlier := list(dict.fromkeys(error for entry in logs for error in entry.log.other_errors)):
        lines += ["The run went on after these errors:", *(f"  {error}" for error in earlier[-_MOST_ENDS:])]
    error = NoFailureError("\n".join(["no sign of a failure", *lines]))
    error.endings = ("No sign of a failure.", *lines)
    return error
