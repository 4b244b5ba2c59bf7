"""Why a compile failed, from an analyze_fail file, a log or an exception."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irquery.errors import IncompleteError, IrqueryError, NotAGraphError
from irquery.files.catalog import rank_of
from irquery.files.io import read_buffer
from irquery.files.paths import expand, walk
from irquery.files.stage_names import FAILURE
from irquery.model.graph import operator_name
from irquery.model.locations import Frame, Stack, find_user_frame
from irquery.model.types import Type
from irquery.parser import syntax
from irquery.parser.detect import HEAD_SIZE, refuse_foreign, starts_as_graph
from irquery.parser.encoding import Buffer, decode
from irquery.parser.integrity import find_truncation
from irquery.parser.lazy.module import FileModule
from irquery.queries.explain.call_stack import failure_frames
from irquery.queries.explain.failed_call import FailedCall, marked_calls
from irquery.queries.explain.log_parser import Log, read_log


class Explanation(NamedTuple):
    """What the input shows of a failure; what it does not show is None or empty.

    `calls` are the calls that were being evaluated, outermost first: the last one failed. There were
    `depth` of them, and a file may show fewer.
    """

    file: str | None
    message: str | None
    op: str | None
    frames: Stack
    calls: tuple[FailedCall, ...] = ()
    excerpt: tuple[str, ...] = ()
    named_file: str | None = None
    depth: int = 0

    @property
    def user_frame(self) -> Frame | None:
        """The innermost frame in the user's code."""
        return find_user_frame(self.frames)

    @property
    def input_types(self) -> tuple[Type | None, ...]:
        return tuple(argument.type for argument in self.calls[-1].arguments) if self.calls else ()


def _from_log(file: str | None, log: Log) -> Explanation:
    named = re.search(r"For (?:primitive)? ?['\[]([\w.-]+)['\]]", log.message or "")
    op = operator_name(named[1]) if named else None
    return Explanation(file, log.message, op, log.frames, (), log.excerpt, log.named_file)


def from_module(module: FileModule) -> Explanation:
    if module.failure is None:
        raise find_truncation(module) or IrqueryError(
            "is a graph that marks no failure; give the analyze_fail file", module.file
        )
    log = read_log(module.failure.log)
    calls = marked_calls(module.failure.nodes)
    frames = failure_frames(module.failure.nodes, log.frames)
    logged = _from_log(module.file, log)
    op = calls[-1].op if calls else logged.op
    return logged._replace(op=op, frames=frames, calls=calls, named_file=None, depth=module.failure.depth)


def _from_data(file: str, data: Buffer) -> tuple[Explanation, IrqueryError | None]:
    head = data[:HEAD_SIZE]
    if starts_as_graph(head) or not head.strip() or re.search(syntax.HAS_FAILURE_ARROW, data):
        module = FileModule(data, file)
        return from_module(module), find_truncation(module)
    refuse_foreign(head, file)
    log = read_log(decode(data[:]))
    if not log.frames and not log.message:
        raise NotAGraphError("holds no MindSpore error: no exception, call stack or failed node", file)
    return _from_log(file, log), None


def _logs(files: Sequence[str]) -> Iterator[Explanation]:
    for file in files:
        try:
            explanation = _from_data(file, read_buffer(file))[0]
        except IrqueryError:
            continue  # Not every log in a folder is of a failure.
        if explanation.frames:
            yield explanation


def _from_folder(folder: str, rank: int | None) -> Iterator[tuple[Explanation, IrqueryError | None]]:
    errors: list[IrqueryError] = []
    files = [os.path.join(each, name) for each, names in walk(folder, errors) for name in names]
    failures = [file for file in files if re.fullmatch(FAILURE + r"\w*\.(?:ir|dat)", os.path.basename(file))]
    failures = [file for file in failures if rank in (None, rank_of(file))]
    logs = list(_logs([file for file in files if file.endswith(".log")]))
    if not failures and (not logs or rank):
        where = "" if rank is None else f" of rank {rank}"
        raise errors[0] if errors else IrqueryError(f"no analyze_fail file or error log{where} here", folder)
    for file in failures:
        explanation, cut = _from_data(file, read_buffer(file))
        # Up to 2.1 only the log has the message. It is this failure's if it ends on the same line or function.
        ends = [explanation.user_frame, *(call.node.graph.frame for call in explanation.calls[-1:])]
        ours = {frame[:2] for frame in ends if frame}
        messages = {log.message for log in logs if log.user_frame and log.user_frame[:2] in ours}
        if explanation.message is None and len(messages) == 1:
            explanation = explanation._replace(message=messages.pop())
        yield explanation, cut
    if not failures:
        yield from ((log, None) for log in logs)


def explain_all(source: str | os.PathLike[str] | BaseException, rank: int | None = None) -> list[Explanation]:
    """Explain each failure in a folder, one for each rank, or the one in a file, `-` or an exception."""
    if isinstance(source, BaseException):
        log = read_log(str(source), starts_with_message=True)
        message = f"{type(source).__name__}: {log.message}" if log.message else type(source).__name__
        return [_from_log(None, log._replace(message=message))]
    results: list[tuple[Explanation, IrqueryError | None]] = []
    for path in expand(os.fspath(source))[0]:
        results += _from_folder(path, rank) if os.path.isdir(path) else [_from_data(path, read_buffer(path))]
    explanations = [explanation for explanation, _ in results]
    if cuts := [cut for _, cut in results if cut]:
        raise IncompleteError.of(cuts, explanations)
    return explanations


def explain(source: str | os.PathLike[str] | BaseException, rank: int | None = None) -> Explanation:
    """Explain a failed compile. `source` is an analyze_fail file, a folder, an error log or an exception.

    Of several failures in a folder this gives the first; `rank` or `explain_all` gives the others.
    """
    try:
        return explain_all(source, rank)[0]
    except IncompleteError as error:
        error.partial = error.partial[0]
        raise
