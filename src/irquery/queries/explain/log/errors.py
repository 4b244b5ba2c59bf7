"""Describe the error that ended a process, with the earlier records that say why."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from irquery.model.locations import Stack
from irquery.queries.explain.log.contents import BACK_END_HEADING, PARSER_MARK, is_other_output, message_in, stack_in
from irquery.queries.explain.log.endings import ERROR_LEVELS, End, find_end, is_mindspores, is_noise, summary
from irquery.queries.explain.log.excerpts import CELL, GAP
from irquery.queries.explain.log.prefixes import split_streams
from irquery.queries.explain.log.records import Record, RecordReader, titles_in
from irquery.queries.explain.messages import Ending, is_cause_section, says

_MOST_CAUSES = 4
_MOST_OTHER_ERRORS = 8
_MOST_CANDIDATES = 400


class Log(NamedTuple):
    """The error that ended one process. With no `ending` there was none, and `last_line` is how its output ends.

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
    ending: Ending | None = None
    became: str | None = None
    last_line: str = ""
    cell: str | None = None

    @property
    def is_weak(self) -> bool:
        """Whether it has no more than a logged line, or was stopped from outside. Another log may tell more."""
        has_place = self.frames or self.traceback or self.has_sections
        return self.ending in ("killed", "interrupted") or (self.ending == "exception" and not has_place)

    @property
    def is_secondary(self) -> bool:
        """Whether this process only lost a peer, or only reports that another one failed."""
        message = self.message or ""
        return says("lost peer", message) or (self.ending == "exception" and says("after-effect", message))


def _leading_to(error: Record, records: Sequence[Record]) -> list[Record]:
    """Return the records between the previous error of MindSpore's and this one. A log can hold several runs."""
    end = records.index(error) if error in records else len(records)
    start = next((k + 1 for k in reversed(range(end)) if records[k].is_exception and is_mindspores(records[k])), 0)
    if error.level:  # Nothing was raised, so the records after it can be of the same error.
        end = len(records)
    return [
        record
        for record in records[start:end]
        if record is not error and (record.work_before == error.work_before or record.level not in ERROR_LEVELS)
    ]


def _causes(leading: Sequence[Record], message: str) -> dict[Record, str]:
    """Of a module's records in a row, the first has the reason. The others tell how the failure was handed up."""
    logged = [record for record in leading if record.level in ERROR_LEVELS and not is_noise(record)]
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


def _summaries(records: Sequence[Record], *but: str | None) -> tuple[str, ...]:
    summaries = dict.fromkeys(filter(None, map(summary, records[-_MOST_CANDIDATES:])))
    return tuple(each for each in summaries if each not in but)[-_MOST_OTHER_ERRORS:]


def _log_of(end: End, records: Sequence[Record], is_whole: bool = False) -> Log:
    """Describe one of the records as the error. With `is_whole`, no other output follows its text."""
    error, became = end.error, summary(end.became) if end.became else None
    lines, text = error.lines, "\n".join(error.lines)
    message, frames = message_in(lines, is_whole), stack_in(lines)
    leading = _leading_to(error, records)
    causes = _causes(leading, message or "")
    same = [record for record, cause in causes.items() if says("failed node", cause) or _repeats(cause, message or "")]
    is_compiling = any(call.frame.is_library and call.function == "compile" for call in error.calls)
    # The compiler logs the stack of an exception that Python code raised.
    stack_holders = [each for each in leading[-_MOST_CAUSES:] if is_compiling and each.level in ERROR_LEVELS]
    for record in (*same, *reversed(stack_holders)):
        if not frames and (frames := stack_in(record.lines)):
            text += "\n".join(record.lines)
    named = re.findall(r"See file '([^'\n]+)'", text)
    marks = [index for index, line in enumerate(lines) if PARSER_MARK in line]
    titles = titles_in(lines).values()
    is_back_end = any(map(is_cause_section, titles)) or any(BACK_END_HEADING.fullmatch(line.strip()) for line in lines)
    is_sharding = any(record.module == "PARALLEL" for record in causes)
    is_front_end = not is_back_end and (is_compiling or re.search(r"# \d+ +In file ", text) is not None)
    times = [record.time for record in (*causes, error) if record.level in (None, *ERROR_LEVELS)]
    processes = {each.process for each in leading if each.level in ERROR_LEVELS and each.module not in ("ME", None)}
    others = [record for record in records if record.is_exception and record not in causes]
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
        other_errors=_summaries(others, summary(error), became),
        ending=end.kind,
        became=became if became != summary(error) else None,
        time=next(filter(None, times), None),
        is_mixed=len(processes) > 1,
    )


def _read_process(lines: Sequence[str], is_cell: bool) -> Log:
    """A notebook tells whether a cell raised. So an error that a cell only logged did not end it."""
    reader = RecordReader(lines)
    end = find_end(reader)
    if end and not (is_cell and end.kind == "exception" and end.error.level):
        log = _log_of(end, reader.records)
        return log._replace(is_mixed=log.is_mixed or reader.is_mixed)
    errors = [record for record in reader.records if record.is_exception or record.level in ERROR_LEVELS]
    own = (line.strip() for line in reversed(lines) if line != GAP and not is_other_output(line))
    return Log(other_errors=_summaries(errors), last_line=next(own, ""))


def read_logs(text: str) -> list[Log]:
    """Return how each process of a log ended, or each cell of a notebook."""
    parts = re.split(f"(?m)^{CELL}(.*)$", text)
    cells = zip(parts[1::2], parts[2::2], strict=True) if parts[1:] else [(None, text)]
    return [
        _read_process(stream.lines, cell is not None)._replace(rank=stream.rank, cell=cell)
        for cell, output in cells
        for part in re.split(r"\0+", output)  # NUL bytes are a hole in the file. Another process wrote behind it.
        for stream in split_streams(part)
    ]


def read_message(text: str, is_whole: bool = False) -> Log:
    """Read the text of one exception, or the errors at the top of an analyze_fail file. It has no prefixes."""
    reader = RecordReader(text.splitlines(), is_one_error=True)
    end = find_end(reader)
    return _log_of(end, reader.records, is_whole) if end else Log()
