"""Why a run failed, from its log or exception, its analyze_fail files and its dump together."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from traceback import format_exception
from typing import Any, TypeVar

from irquery.diagnostics import ranks_text
from irquery.errors import IncompleteError, IrqueryError, NoFailureError
from irquery.files.io import modified_at
from irquery.files.paths import rank_of
from irquery.model.graph import Module
from irquery.model.locations import find_user_frame, package_names
from irquery.model.stage import Ranks, as_tuple, is_chosen
from irquery.parser.integrity import find_truncation
from irquery.queries.explain.call_stack import failure_frames, frames_near_gradient
from irquery.queries.explain.evidence import Evidence, LogFile
from irquery.queries.explain.explanation import Explanation
from irquery.queries.explain.failed_call import is_unread_function, marked_calls
from irquery.queries.explain.log.errors import Log, read_message
from irquery.queries.explain.messages import operator_in
from irquery.queries.explain.quiet_logs import no_failure, stopped_together
from irquery.queries.explain.ranks import in_order_of_failure
from irquery.queries.explain.run_time import Dumps

Source = str | os.PathLike[str] | BaseException
_Answer = TypeVar("_Answer")

_SECONDS_OF_A_COPY = 5
_WHERE_TO_LOOK = (
    "MindSpore writes analyze_fail under the folder where the program ran, not into the dump; "
    "give that folder, or the run's log too"
)


def _from_log(file: str | None, log: Log, user_code: Sequence[str]) -> Explanation:
    op = operator_in(log.message or "") or operator_in(log.report)
    explanation = Explanation(file, log.message, op, log.frames, (), log.excerpt, log.named_file)
    return replace(
        explanation,
        user_code=tuple(user_code),
        causes=log.causes,
        other_errors=log.other_errors,
        ending=log.ending or "exception",
        became=log.became,
    )


def _from_module(module: Module, user_code: Sequence[str]) -> Explanation:
    assert module.failure is not None
    log = read_message(module.failure.log)
    calls = marked_calls(module.failure.nodes)
    frames = failure_frames(module.failure.nodes, log.frames)
    logged = _from_log(module.file, log, user_code)
    op = calls[-1].op if calls and not is_unread_function(calls[-1].node) else logged.op
    logged = replace(logged, rank=rank_of(module.file))
    if not find_user_frame(frames, user_code) and (near := frames_near_gradient(module.failure.nodes)):
        frames = near[0]
        logged = replace(logged, hints=(f"The gradient that failed has no line. The line above is {near[1]}.",))
    return replace(logged, op=op, frames=frames, calls=calls, named_file=None, depth=module.failure.depth)


def _read_exception(error: BaseException) -> LogFile:
    """The exception is read as Python prints it, with those that it was raised from."""
    lines = []
    for part in format_exception(error):
        # Python puts the module before the name of a class that is not built in.
        lines += part.removeprefix(f"{type(error).__module__}.").splitlines()
    log = read_message("\n".join(lines), is_whole=True)
    return LogFile(None, log if log.message else log._replace(message=f"{type(error).__name__}: {error}"))


def _describes(log: Log, failure: Explanation) -> bool:
    """Whether a log and an analyze_fail file hold the same error."""
    logged, marked = find_user_frame(log.frames), find_user_frame(failure.frames)
    is_same_place = False
    if logged:
        # An old log may end on the failing function's first line. Any log may go deeper than the marks.
        ends = [marked, *(call.node.graph.frame for call in failure.calls[-1:])]
        is_same_place = any(end and end[:2] == frame[:2] for end in ends for frame in log.frames)
    if failure.message and log.message:
        # The file may hold an inner exception, which MindSpore then raised again in other words.
        if is_same_place and any(line and line in log.message.split("\n") for line in failure.message.split("\n")):
            return True
        is_same_message = failure.message.partition("\n")[0].strip() in log.message
        # Only a log that names the file lists the marked calls. Another may list other lines, such as two branches.
        can_compare_places = logged and marked and log.named_file
        return is_same_message and (is_same_place or not can_compare_places)
    return is_same_place or (not (logged and marked) and log.named_file is not None)


def _with_traceback(explanation: Explanation, log: Log) -> Explanation:
    """Where no frame of MindSpore's is the user's, Python's traceback has one."""
    traced = replace(explanation, frames=log.traceback + explanation.frames, is_line_from_traceback=True)
    return traced if traced.user_frame and not explanation.user_frame else explanation


def _with_logs(failure: Explanation, logs: Sequence[LogFile]) -> Explanation:
    """Add what only the logs of a failure have. Up to 2.1, that includes the message."""
    messages = {each.log.message for each in logs}
    if failure.message is None and len(messages) == 1:
        failure = replace(failure, message=messages.pop())
    if not logs:
        return failure
    log = logs[0].log
    if failure.excerpt and find_user_frame(log.frames):
        failure = replace(failure, frames=log.frames)  # The file has no call stack of a parser's error.
    failure = replace(failure, causes=log.causes, other_errors=log.other_errors)
    return _with_traceback(failure, log)


def _explain_log(entry: LogFile, evidence: Evidence, dumps: Dumps, warnings: Sequence[str]) -> Explanation:
    explanation = replace(_from_log(entry.file, entry.log, evidence.user_code), rank=entry.rank)
    rank = evidence.ranks[0] if entry.rank is None and len(evidence.ranks) == 1 else entry.rank
    explanation = dumps.join(explanation, entry.log, rank)
    if warnings:
        explanation = replace(explanation, warnings=(*warnings, *explanation.warnings), named_file=None)
    if entry.log.is_mixed:
        mixed = f"{entry.file} has the lines of several processes, and no prefix tells them apart"
        explanation = replace(explanation, warnings=(*explanation.warnings, mixed))
    if entry.log.cell:
        explanation = replace(explanation, hints=(f"It failed in cell {entry.log.cell}.", *explanation.hints))
    return _with_traceback(explanation, entry.log)


def _logs_of(file: str, failure: Explanation, logs: Sequence[LogFile]) -> list[LogFile]:
    """Return the logs that have the error of an analyze_fail file. Under mpirun, its folder is not that of its rank."""
    same = [entry for entry in logs if _describes(entry.log, failure)]
    return [entry for entry in same if entry.rank in (None, rank_of(file))] or same[:1]


def _newer_successes(file: str, evidence: Evidence) -> tuple[str, ...]:
    """A run that succeeds does not remove the analyze_fail file of an earlier one."""
    last = max((each for each in evidence.finished if rank_of(each) == rank_of(file)), key=modified_at, default=None)
    if last and modified_at(file) + _SECONDS_OF_A_COPY < modified_at(last):
        return (f"{file} may be left over from an earlier run: it is older than {last}, whose compile succeeded",)
    return ()


def _explain_evidence(evidence: Evidence) -> tuple[list[Explanation], list[IrqueryError]]:
    """Return the explanations, and the errors of the analyze_fail files among them that are cut off."""
    failures = {module: _from_module(module, evidence.user_code) for module in evidence.failures}
    own_logs = {each: _logs_of(each.file, failure, evidence.logs) for each, failure in failures.items()}
    used = {entry for entries in own_logs.values() for entry in entries}
    found: list[tuple[Explanation, Log]] = []
    cuts, stale = [], {entry: list[str]() for entry in evidence.logs}
    for module, failure in failures.items():
        rivals = [entry for entry in evidence.logs if entry not in used and entry.rank in (None, rank_of(module.file))]
        rivals = [
            entry for entry in rivals if not entry.log.is_secondary and not (entry.is_found and entry.log.is_weak)
        ]
        if rivals and not own_logs[module]:
            for entry in rivals:
                stale[entry].append(
                    f"{module.file} is left over from an earlier run: it holds another error than the log"
                )
            continue
        explanation = replace(_with_logs(failure, own_logs[module]), warnings=_newer_successes(module.file, evidence))
        found.append((explanation, next((entry.log for entry in own_logs[module]), Log())))
        if cut := find_truncation(module):
            cuts.append(cut)
    dumps = Dumps(evidence.dumps, evidence.user_code)
    for entry in evidence.logs:
        # A log that does not say its rank is taken for that of rank 0, unless the user named it.
        if entry not in used and (is_chosen(0, evidence.ranks) or entry.rank is not None or not entry.is_found):
            found.append((_explain_log(entry, evidence, dumps, stale[entry]), entry.log))
    problems = tuple(map(str, evidence.problems))
    return [replace(each, warnings=each.warnings + problems) for each in in_order_of_failure(found)], cuts


def _takes_several_sources(function: Callable[..., _Answer]) -> Callable[..., _Answer]:
    """Let `f(log, dump)` mean `f([log, dump])`. A number in the second place is still the rank."""

    @wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> _Answer:
        if len(arguments) > 1 and isinstance(arguments[1], str | os.PathLike | BaseException):
            return function(arguments, **keywords)
        return function(*arguments, **keywords)

    return wrapper


@_takes_several_sources
def explain_all(
    source: Source | Iterable[Source], rank: Ranks = None, *, user_code: str | Sequence[str] = ()
) -> list[Explanation]:
    """Explain each failure that the sources show, such as one for each rank. The arguments are those of `explain`."""
    sources = [source] if isinstance(source, str | os.PathLike | BaseException) else list(source)
    paths = [os.fspath(each) for each in sources if not isinstance(each, BaseException)]
    exceptions = [_read_exception(each) for each in sources if isinstance(each, BaseException)]
    evidence = Evidence(paths, as_tuple(rank, "rank"), package_names(user_code), exceptions)
    if not evidence.logs and not evidence.failures:
        evidence.logs = stopped_together(evidence.quiet_logs)
    explanations, cuts = _explain_evidence(evidence)
    if cuts:
        raise IncompleteError.of(cuts, explanations)
    if explanations:
        return explanations
    if evidence.problems:
        raise evidence.problems[0]
    if evidence.quiet_logs:
        raise no_failure(evidence.quiet_logs)
    where = "" if rank is None else f" of {ranks_text(evidence.ranks)}"
    text = f"no analyze_fail file or error log{where} here. {_WHERE_TO_LOOK}"
    raise evidence.graph_error or NoFailureError(text, ", ".join(paths) or None)


@_takes_several_sources
def explain(
    source: Source | Iterable[Source], rank: Ranks = None, *, user_code: str | Sequence[str] = ()
) -> Explanation:
    """Explain a failed run. Give one or more sources: folders, logs, analyze_fail files, dumps or an exception.

    Of several failures this gives the first; `rank` or `explain_all` gives the others.
    `user_code` names installed packages whose lines count as yours.
    """
    try:
        return explain_all(source, rank, user_code=user_code)[0]
    except IncompleteError as error:
        error.partial = error.partial[0]
        raise
