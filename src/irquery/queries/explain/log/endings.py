"""Decide how a process ended, and which of its records tells that. An error that work follows was caught."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile
from typing import NamedTuple

from irquery.queries.explain.log.contents import is_other_output, message_in, sections
from irquery.queries.explain.log.records import Record, RecordReader, titles_in
from irquery.queries.explain.log.tracebacks import Call
from irquery.queries.explain.messages import Ending, says

ERROR_LEVELS = ("ERROR", "CRITICAL", "EXCEPTION")
_TOP_LEVEL = ("<module>", "_run_module_as_main", "")
_LONGEST_SUMMARY = 200


class End(NamedTuple):
    """`error` is the first error of a chain, and `became` its last."""

    kind: Ending
    error: Record
    became: Record | None = None


def is_mindspores(record: Record) -> bool:
    return bool(titles_in(record.lines)) or any("In file " in line for line in record.lines)


def is_noise(record: Record) -> bool:
    return says("after-effect", record.lines[0] if record.lines else "")


def summary(record: Record) -> str:
    return (message_in(record.lines) or "").partition("\n")[0][:_LONGEST_SUMMARY]


def _chains(records: Sequence[Record]) -> list[list[Record]]:
    chains: list[list[Record]] = []
    for record in records:
        if record.is_exception:
            if record.link and chains:
                chains[-1].append(record)
            else:
                chains.append([record])
    return chains


def _callers(later: Sequence[Call], earlier: Sequence[Call]) -> list[Call]:
    """A traceback starts where its error was caught. That of the next error has the calls down to there."""
    catcher = [(call.frame.path, call.function) for call in earlier[:1]]
    return list(takewhile(lambda call: (call.frame.path, call.function) not in catcher, later))


def _end_of_chain(chain: Sequence[Record]) -> End:
    """A data pipeline quotes its worker's traceback in a section. That is the first error then."""
    chain = list(dropwhile(is_noise, chain)) or list(chain[:1])
    quoted = [body for title, _, body in sections(chain[0].lines) if title == "Python Call Stack"]
    chain[:0] = [each for body in quoted for each in RecordReader(body, is_one_error=True).records if each.calls][:1]
    calls = chain[0].calls
    for later in chain[1:]:
        if calls and calls[0].function not in _TOP_LEVEL:
            calls = _callers(later.calls, calls) + calls
    chain[0].calls = calls
    kind: Ending = "interrupted" if says("interrupt", summary(chain[0])) else "exception"
    return End(kind, chain[0], chain[-1] if len(chain) > 1 else None)


def _is_followed_by_output(record: Record) -> bool:
    """Whether the lines after a record's own text are the program's."""
    lines = record.lines[1:]
    if titles := titles_in(record.lines):
        if "C++ Call Stack" not in titles[max(titles)]:
            return False
        lines = list(dropwhile(str.strip, record.lines[max(titles) :]))
    elif is_mindspores(record):
        return False
    return any(not line.startswith((" ", "\t")) and not is_other_output(line) for line in lines)


def _was_printed_by_the_program(chain: Sequence[Record]) -> bool:
    """Python prints a traceback from the top level. One that starts in a function was caught there."""
    calls = chain[-1].calls
    return bool(calls) and calls[0].function not in _TOP_LEVEL and _is_followed_by_output(chain[-1])


def _logged_error(records: Sequence[Record]) -> Record | None:
    """Return the record of an error that nothing raised."""
    logged = [record for record in records if record.level in ERROR_LEVELS and not is_noise(record)]
    choices = (
        [record for record in logged if is_mindspores(record) and not _is_followed_by_output(record)],
        [record for record in logged if record.level != "ERROR"],
        [record for record in logged if says("device", record.lines[0])],
    )
    if not any(choices) and logged and any(map(_is_followed_by_output, records[records.index(logged[-1]) :])):
        return None
    return next((choice[0] for choice in (*choices, logged) if choice), None)


def _death(records: Sequence[Record]) -> End | None:
    """The first word of a death counts. A launcher then kills the other processes."""
    deaths = [record for record in records if record.death]
    if not deaths:
        return None
    first = deaths[0]
    assert first.death
    logged = _logged_error(records[: records.index(first)]) if first.death == "abort" else None
    traced = next((record for record in deaths if record.calls), first)
    if logged:
        logged.calls = traced.calls
    return End(first.death, logged or replace(first, calls=traced.calls))


def find_end(reader: RecordReader) -> End | None:
    """Return None if there is no sign of a failure."""
    end = _end_after(reader.work, reader)
    raised = [record for record in reader.records if record.calls and not record.aside]
    if end is None and raised and reader.has_failed_exit:  # The later work is buffered output, or of another rank.
        return _end_after(raised[-1].work_before, reader)
    return end


def _end_after(work: int, reader: RecordReader) -> End | None:
    """Look at the records between one line of work and the next."""
    records = [record for record in reader.records if record.work_before == work]
    chains = _chains(records)
    if reader.is_a_run and not reader.has_failed_exit:
        chains = [chain for chain in chains if not _was_printed_by_the_program(chain)]
    before_death = set(takewhile(lambda record: record.death in (None, "interrupted"), records))
    alive = set(takewhile(lambda record: not record.death, records))  # Later, a launcher quotes the other processes.
    chains = [chain for chain in chains if chain[0] in alive or not says("lost peer", summary(chain[0]))]
    own = [chain for chain in chains if not any(record.aside for record in chain)]
    real = [chain for chain in own if not all(map(is_noise, chain))]
    real = [chain for chain in real if chain[-1].calls or is_mindspores(chain[0])] or real
    death = _death(records)
    if death and any(not call.frame.is_framework for call in death.error.calls):
        return death  # It was still in the program, so no exception had ended that.
    if real and reader.is_test_run:
        counts = Counter(summary(chain[0]) for chain in real)
        return _end_of_chain(max(reversed(real), key=lambda chain: counts[summary(chain[0])]))
    if real:
        return _end_of_chain(real[-1])
    interrupts = [chain for chain in chains if chain[0] in before_death and says("interrupt", summary(chain[0]))]
    if interrupts:
        return _end_of_chain(max(interrupts, key=lambda chain: _is_of_program(chain[0])))
    of_program = [chain for chain in own if _is_of_program(chain[-1])]
    if death or of_program:
        return death or _end_of_chain(of_program[-1])
    workers = [chain for chain in chains if chain[0].aside == "worker" and not all(map(is_noise, chain))]
    if workers:
        return _end_of_chain(workers[0])
    if logged := _logged_error(records):
        return End("exception", logged)
    return _end_of_chain(own[-1]) if own else None


def _is_of_program(record: Record) -> bool:
    return any(not call.frame.is_library for call in record.calls)
