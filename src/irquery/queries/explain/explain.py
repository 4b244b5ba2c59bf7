"""Why a run failed, from its log or exception, its analyze_fail files and its dump together."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from traceback import extract_tb
from typing import Any, TypeVar

from irquery.errors import IncompleteError, IrqueryError
from irquery.files.paths import rank_of
from irquery.model.graph import Module
from irquery.model.locations import Frame, find_user_frame, package_names
from irquery.parser.integrity import find_truncation
from irquery.queries.explain.call_stack import failure_frames
from irquery.queries.explain.evidence import Evidence, LogFile
from irquery.queries.explain.explanation import Explanation
from irquery.queries.explain.failed_call import is_unread_function, marked_calls
from irquery.queries.explain.log_parser import Log, read_log
from irquery.queries.explain.messages import operator_in
from irquery.queries.explain.run_time import join_to_dump

Source = str | os.PathLike[str] | BaseException
_Answer = TypeVar("_Answer")

_WHERE_TO_LOOK = (
    "MindSpore writes analyze_fail under the folder where the program ran, not into the dump; "
    "give that folder, or the run's log too"
)


def _from_log(file: str | None, log: Log, user_code: Sequence[str]) -> Explanation:
    op = operator_in(log.message or "")
    explanation = Explanation(file, log.message, op, log.frames, (), log.excerpt, log.named_file)
    return explanation._replace(user_code=user_code)


def _from_module(module: Module, user_code: Sequence[str]) -> Explanation:
    assert module.failure is not None
    log = read_log(module.failure.log)
    calls = marked_calls(module.failure.nodes)
    frames = failure_frames(module.failure.nodes, log.frames)
    logged = _from_log(module.file, log, user_code)
    op = calls[-1].op if calls and not is_unread_function(calls[-1].node) else logged.op
    return logged._replace(op=op, frames=frames, calls=calls, named_file=None, depth=module.failure.depth)


def _read_exception(error: BaseException) -> LogFile:
    log = read_log(str(error), starts_with_message=True)
    message = f"{type(error).__name__}: {log.message}" if log.message else type(error).__name__
    frames = tuple(
        Frame(each.filename, each.lineno or 0, each.line or None) for each in extract_tb(error.__traceback__)
    )
    return LogFile(None, log._replace(message=message, traceback=frames))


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
    traced = explanation._replace(frames=log.traceback + explanation.frames, is_line_from_traceback=True)
    return traced if traced.user_frame and not explanation.user_frame else explanation


def _with_logs(failure: Explanation, logs: Sequence[LogFile]) -> Explanation:
    """Add what only the logs of a failure have. Up to 2.1, that includes the message."""
    messages = {each.log.message for each in logs}
    if failure.message is None and len(messages) == 1:
        failure = failure._replace(message=messages.pop())
    if not logs:
        return failure
    log = logs[0].log
    if failure.excerpt and find_user_frame(log.frames):
        failure = failure._replace(frames=log.frames)  # The file has no call stack of a parser's error.
    return _with_traceback(failure, log)


def _explain_log(entry: LogFile, evidence: Evidence, stale_files: Sequence[str]) -> Explanation:
    explanation = _from_log(entry.file, entry.log, evidence.user_code)
    rank = evidence.rank if entry.rank is None else entry.rank
    explanation = join_to_dump(explanation, entry.log, evidence.dumps, rank, evidence.user_code)
    if stale_files:
        stale = [
            f"{file} is left over from an earlier run: it holds another error than the log" for file in stale_files
        ]
        explanation = explanation._replace(warnings=(*stale, *explanation.warnings), named_file=None)
    return _with_traceback(explanation, entry.log)


def _explain_evidence(evidence: Evidence) -> tuple[list[Explanation], list[IrqueryError]]:
    """Return the explanations, and the errors of the analyze_fail files among them that are cut off."""
    failures = {module: _from_module(module, evidence.user_code) for module in evidence.failures}
    other_logs = [
        entry for entry in evidence.logs if not any(_describes(entry.log, each) for each in failures.values())
    ]
    explanations, cuts, stale_files = [], [], []
    for module, failure in failures.items():
        own_logs = [entry for entry in evidence.logs if _describes(entry.log, failure)]
        if not own_logs and any(entry.rank in (None, rank_of(module.file)) for entry in other_logs):
            stale_files.append(module.file)
            continue
        explanations.append(_with_logs(failure, own_logs))
        if cut := find_truncation(module):
            cuts.append(cut)
    for entry in other_logs:
        # A log that does not say its rank is taken for that of rank 0, unless the user named it.
        if evidence.rank and entry.rank is None and entry.is_found:
            continue
        stale = [file for file in stale_files if entry.rank in (None, rank_of(file))]
        explanations.append(_explain_log(entry, evidence, stale))
    problems = tuple(map(str, evidence.problems))
    return [each._replace(warnings=each.warnings + problems) for each in explanations], cuts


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
    source: Source | Iterable[Source], rank: int | None = None, *, user_code: str | Sequence[str] = ()
) -> list[Explanation]:
    """Explain each failure that the sources show, such as one for each rank. The arguments are those of `explain`."""
    sources = [source] if isinstance(source, str | os.PathLike | BaseException) else list(source)
    paths = [os.fspath(each) for each in sources if not isinstance(each, BaseException)]
    exceptions = [_read_exception(each) for each in sources if isinstance(each, BaseException)]
    evidence = Evidence(paths, rank, package_names(user_code), exceptions)
    explanations, cuts = _explain_evidence(evidence)
    if cuts:
        raise IncompleteError.of(cuts, explanations)
    if explanations:
        return explanations
    if evidence.problems:
        raise evidence.problems[0]
    where = "" if rank is None else f" of rank {rank}"
    text = f"no analyze_fail file or error log{where} here. {_WHERE_TO_LOOK}"
    raise evidence.graph_error or IrqueryError(text, ", ".join(paths) or None)


@_takes_several_sources
def explain(
    source: Source | Iterable[Source], rank: int | None = None, *, user_code: str | Sequence[str] = ()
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
