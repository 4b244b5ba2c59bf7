"""Choose the error that ended a process, and the earlier records that say why."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from irquery.model.locations import Stack, package_of
from irquery.queries.explain.log.contents import BACK_END_HEADING, PARSER_MARK, message_in, stack_in
from irquery.queries.explain.log.prefixes import split_streams
from irquery.queries.explain.log.records import Record, RecordReader, titles_in
from irquery.queries.explain.messages import is_cause_section, says

_ERROR_LEVELS = ("ERROR", "CRITICAL", "EXCEPTION")
_MOST_CAUSES = 4
_MOST_OTHER_ERRORS = 8
_MOST_CANDIDATES = 400
_LONGEST_SUMMARY = 200


class Log(NamedTuple):
    """The error that ended one process.

    `frames` are MindSpore's, and `traceback` is Python's. `named_file` is the analyze_fail file that the log
    points to. `excerpt` is a parser error's own. `is_front_end` says that the error came before there was a
    whole graph, and `is_inference` that it came from inferring a shape or a type. `report` is the message with
    the logged records of the same error, which may name its kernel. `time` is the last that was logged before it.
    """

    message: str | None = None
    frames: Stack = ()
    named_file: str | None = None
    excerpt: tuple[str, ...] = ()
    traceback: Stack = ()
    is_front_end: bool = False
    is_inference: bool = False
    has_sections: bool = False
    report: str = ""
    causes: tuple[str, ...] = ()
    other_errors: tuple[str, ...] = ()
    time: str | None = None
    rank: int | None = None
    is_mixed: bool = False

    @property
    def is_secondary(self) -> bool:
        """Whether this process only lost a peer, or only reports that another one failed."""
        return says("lost peer", self.message or "") or says("after-effect", self.message or "")


def _is_mindspores(record: Record) -> bool:
    return bool(titles_in(record.lines)) or any("In file " in line for line in record.lines)


def _is_noise(record: Record) -> bool:
    return says("after-effect", record.lines[0] if record.lines else "")


def _chains(records: Sequence[Record]) -> list[list[Record]]:
    chains: list[list[Record]] = []
    for record in records:
        if record.level is None:
            if record.link and chains:
                chains[-1].append(record)
            else:
                chains.append([record])
    return chains


def _real_error(chain: Sequence[Record]) -> Record:
    """Programs wrap MindSpore's error in their own, or fail again as they clean up. Another error may be expected."""
    chain = [record for record in chain if not _is_noise(record)] or chain
    if own := [record for record in chain if _is_mindspores(record)]:
        return own[0]
    for earlier, later in zip(reversed(chain[:-1]), reversed(chain), strict=False):
        is_raised_inside = any(package_of(call.frame.path) == "mindspore" for call in earlier.calls[-1:])
        if later.link != "cause" and not is_raised_inside:
            return later
    return chain[0]


def _last_error(records: Sequence[Record]) -> Record | None:
    """Prefer the main thread's last exception. A process that crashed has only logged its error."""
    errors = [(chain[0].is_aside, _real_error(chain)) for chain in _chains(records)]
    real = [record for is_aside, record in errors if not is_aside and not _is_noise(record)]
    logged = [record for record in records if record.level in _ERROR_LEVELS and not _is_noise(record)]
    choices = (
        [record for record in real if record.calls or _is_mindspores(record)][-1:],
        real[-1:],
        [record for record in logged if _is_mindspores(record)][:1],
        [record for _, record in errors if not _is_noise(record)][:1],
        logged[:1],
        [record for _, record in errors][-1:],
    )
    return next((choice[0] for choice in choices if choice), None)


def _leading_to(error: Record, records: Sequence[Record]) -> list[Record]:
    """Return the records between the previous error of MindSpore's and this one. A log can hold several runs."""
    end = records.index(error)
    start = next((k + 1 for k in reversed(range(end)) if records[k].level is None and _is_mindspores(records[k])), 0)
    if error.level:  # Nothing was raised, so the records after it can be of the same error.
        end = len(records)
    return [record for record in records[start:end] if record is not error]


def _causes(leading: Sequence[Record], message: str) -> dict[Record, str]:
    """Of a module's records in a row, the first has the reason. The others tell how the failure was handed up."""
    logged = [record for record in leading if record.level in _ERROR_LEVELS and not _is_noise(record)]
    last_process = logged[-1].process if logged else None
    found = []
    if says("needs device", message):
        found += [each for each in leading if says("failed import", " ".join(each.lines[:2]))][:1]
    modules = set()
    for record in logged[-_MOST_CANDIDATES:]:
        is_news = record.module not in modules or says("device", " ".join(record.lines[:3]))
        if record.process == last_process and is_news:
            modules.add(record.module)
            found.append(record)
    texts = {record: message_in(record.lines) or "" for record in found}
    return {record: text for record, text in texts.items() if text and not says("announcement", text)}


def _repeats(text: str, message: str) -> bool:
    words = re.sub(r"^[\w.]+: ", "", message).partition("\n")[0]
    return len(words) > 10 and words in text


def _adds_to(cause: str, message: str) -> bool:
    return cause not in message and (says("failed node", cause) or not _repeats(cause, message))


def _summary(record: Record) -> str:
    return (message_in(record.lines) or "").partition("\n")[0][:_LONGEST_SUMMARY]


def _log_of(error: Record, records: Sequence[Record], is_whole: bool = False) -> Log:
    """Describe one of the records as the error. With `is_whole`, no other output follows its text."""
    lines, text = error.lines, "\n".join(error.lines)
    message, frames = message_in(lines, is_whole), stack_in(lines)
    leading = _leading_to(error, records)
    causes = _causes(leading, message or "")
    same = [record for record, cause in causes.items() if says("failed node", cause) or _repeats(cause, message or "")]
    is_compiling = any(call.frame.is_library and call.function == "compile" for call in error.calls)
    # The compiler logs the stack of an exception that Python code raised.
    stack_holders = [each for each in leading[-_MOST_CAUSES:] if is_compiling and each.level in _ERROR_LEVELS]
    for record in (*same, *reversed(stack_holders)):
        if not frames and (frames := stack_in(record.lines)):
            text += "\n".join(record.lines)
    named = re.findall(r"See file '([^'\n]+)'", text)
    marks = [index for index, line in enumerate(lines) if PARSER_MARK in line]
    titles = titles_in(lines).values()
    is_back_end = any(map(is_cause_section, titles)) or any(BACK_END_HEADING.fullmatch(line.strip()) for line in lines)
    is_sharding = any(record.module == "PARALLEL" for record in causes)
    is_front_end = not is_back_end and (is_compiling or re.search(r"# \d+ +In file ", text) is not None)
    times = [record.time for record in (*causes, error) if record.level in (None, *_ERROR_LEVELS)]
    processes = {each.process for each in leading if each.level in _ERROR_LEVELS and each.module not in ("ME", None)}
    others = [record for record in records if record.level is None and record is not error and record not in causes]
    summaries = dict.fromkeys(filter(None, map(_summary, others[-_MOST_CANDIDATES:])))
    summaries.pop(_summary(error), None)
    return Log(
        message,
        frames,
        named[-1] if named else None,
        tuple(lines[max(0, marks[-1] - 1) : marks[-1] + 1]) if marks else (),
        traceback=tuple(call.frame for call in error.calls),
        is_front_end=bool(named) or is_sharding or is_front_end,
        is_inference=says("inference", text),
        has_sections=bool(titles),
        report="\n".join([message or "", *(causes[record] for record in same)]),
        causes=tuple(dict.fromkeys(each for each in causes.values() if _adds_to(each, message or "")))[:_MOST_CAUSES],
        other_errors=tuple(summaries)[-_MOST_OTHER_ERRORS:],
        time=next(filter(None, times), None),
        is_mixed=len(processes) > 1,
    )


def read_logs(text: str) -> list[Log]:
    """Return the error of each process in a log that had one."""
    logs = []
    for stream in split_streams(text):
        reader = RecordReader(stream.lines)
        if error := _last_error(reader.records):
            log = _log_of(error, reader.records)
            logs.append(log._replace(rank=stream.rank, is_mixed=log.is_mixed or reader.is_mixed))
    return logs


def read_message(text: str, is_whole: bool = False) -> Log:
    """Read the text of one exception, or the errors at the top of an analyze_fail file. It has no prefixes."""
    records = RecordReader(text.splitlines()).records
    error = _last_error(records)
    return _log_of(error, records, is_whole) if error else Log()
