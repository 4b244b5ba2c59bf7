"""Cut the lines of one process into records: MindSpore's `[LEVEL]` records, and exceptions with their tracebacks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, takewhile

from irquery.queries.explain.log import tracebacks
from irquery.queries.explain.log.excerpts import GAP
from irquery.queries.explain.messages import Ending, death_in, says

RULE = re.compile(r"-{20,}")
_LOGGED = re.compile(
    r"\[(DEBUG|INFO|WARNING|ERROR|CRITICAL|EXCEPTION)\] "
    r"(?:([A-Z_]+)\((\d*)[^)]*\):([\d:. -]+) \[[^\]]*\](?: [^\s\]]+\])? ?)?(.*)"
)
_PYTHON_LOGGED = re.compile(r"(ERROR|CRITICAL):[\w.]+:(.*)")
_METRIC = re.compile(r"\w+Error: [-\d.e+]+\s*")
_EXCEPTION = re.compile(r"(?:[A-Za-z_][\w.]*)?(?:Error|Exception|Interrupt)(?::(?: .*)?)?")
_ANY_EXCEPTION = re.compile(r"(?:[a-z_]\w*\.)*[A-Z]\w*(?::(?: .*)?)?")
_ASIDE = re.compile(
    r"(?P<ignored>Exception ignored|Error in atexit|--- Logging error)"
    r"|(?P<worker>Exception in thread|Process [\w:-]+:$)"
)
_MARKED_TITLE = re.compile(r"#[ud]msg#(.*?)#[ud]msg#")
_LAST_LINES = 40
_QUOTES_NOTHING = re.compile(r"C\+\+ Call Stack|Function Call Stack|Traceback of Net|Caught exception")


@dataclass(eq=False)
class Record:
    """`level` is that of a logged record, or None for an exception and for sections that stand alone.

    `link` says how an exception follows from the one before it. `aside` is "worker" for one of another thread or
    process, and "ignored" for one after which Python goes on. `death` is set for the words that tell of one.
    `work_before` counts the earlier lines that show the program at work.
    """

    lines: list[str]
    level: str | None = None
    module: str | None = None
    process: str | None = None
    time: str | None = None
    calls: list[tracebacks.Call] = field(default_factory=list)
    link: str | None = None
    aside: str | None = None
    death: Ending | None = None
    work_before: int = 0

    @property
    def is_exception(self) -> bool:
        return self.level is None and self.death is None


def titles_in(lines: Sequence[str]) -> dict[int, str]:
    """Return the title of each section, by the index of its line. A title stands between two rules."""
    return {
        index: lines[index][2:].partition(":")[0]
        for index in range(1, len(lines) - 1)
        if lines[index].startswith("- ") and RULE.match(lines[index - 1]) and RULE.match(lines[index + 1])
    }


def _with_sections(lines: Sequence[str]) -> Iterator[str]:
    """A logged record can hold a whole message, with marks around its titles."""
    rule = "-" * 52
    for line in lines:
        yield from _MARKED_TITLE.sub(rf"\n{rule}\n- \1\n{rule}\n", line).split("\n") if "msg#" in line else [line]


def _quoted_lines(lines: Sequence[str], titles: dict[int, str]) -> set[int]:
    """A section such as Ascend's can quote whole tracebacks. It ends at the next title of its message."""
    quoted: set[int] = set()
    for (start, title), end in zip(titles.items(), list(titles)[1:], strict=False):
        is_interrupted = any(_LOGGED.match(line) or line == GAP for line in lines[start:end])
        if not is_interrupted and not _QUOTES_NOTHING.search(title):
            # The title of the next error's own first section would follow its empty text at once.
            last = next((line for line in reversed(lines[start : end - 1]) if line.strip()), "")
            if not (_EXCEPTION.fullmatch(last.rstrip()) and last.rstrip().endswith(":")):
                quoted.update(range(start, end))
    return quoted


class RecordReader:
    """`is_mixed` says that a traceback began inside another, as when several processes write into one file.

    `work` counts the lines that show the program at work. With `is_one_error`, all lines are that error's.
    """

    def __init__(self, lines: Sequence[str], is_one_error: bool = False) -> None:
        self.work = 0
        self.has_failed_exit = any(says("failed exit", line) for line in lines[-_LAST_LINES:])
        self.is_test_run = tracebacks.is_of_pytest(lines)
        self.is_a_run = not (is_one_error or self.is_test_run)
        self.records: list[Record] = []
        self.is_mixed = False
        self._open: Record | None = None
        self._traceback: list[str] | None = None
        self._link: str | None = None
        self._aside: str | None = None
        self._time: str | None = None
        lines = list(_with_sections(tracebacks.without_pytest_layout(lines) if self.is_test_run else lines))
        titles = titles_in(lines)
        quoted = _quoted_lines(lines, titles)
        for index, line in enumerate(lines):
            if index + 1 in titles and self._open is None:
                self._start(Record([], time=self._time))
            if index in quoted and self._open:
                self._open.lines.append(line)
            else:
                self._read(line)
        for record in self.records:
            if record.death:  # `faulthandler` prints each thread, the innermost frame first.
                own = dropwhile(lambda line: not line.startswith(("Current thread", "Stack (most")), record.lines)
                record.calls = tracebacks.calls_in(list(takewhile(str.strip, own)))[::-1]
                record.lines = [line for line in record.lines[:2] if line == record.lines[0] or "what():" in line]

    def _start(self, record: Record) -> None:
        record.work_before = self.work
        self.records.append(record)
        self._open = record

    def _read(self, line: str) -> None:
        link = next((kind for words, kind in tracebacks.CHAIN_LINKS.items() if line.startswith(words)), None)
        is_own_line = self.is_a_run and not line.startswith("  ") and not _EXCEPTION.match(line)
        death = death_in(line) if is_own_line else None
        if logged := _LOGGED.match(line):
            level, module, process, time, text = logged.groups()
            self._time = time or self._time
            is_of_a_process = module in (None, "ME") or "KeyboardInterrupt" in text  # The device has error codes too.
            self._start(Record([text], level, module, process, time, death=death if is_of_a_process else None))
        elif death:
            self._start(Record([line.strip()], time=self._time, death=death))
        elif is_own_line and says("work", line):
            self.work += 1
            self._open, self._link, self._aside = None, None, None
        elif logged := _PYTHON_LOGGED.match(line):
            self._start(Record([logged[2]], logged[1], time=self._time))
        elif line == GAP:
            self._open = self._traceback = None
        elif tracebacks.START in line:
            self.is_mixed |= bool(self._traceback and self._traceback[-1].startswith(" "))
            self._open, self._traceback = None, []
        elif link:
            self._open, self._link = None, link
        elif aside := _ASIDE.match(line):
            self._open, self._aside = None, aside.lastgroup
        elif self._is_exception(line):
            calls = tracebacks.calls_in(self._traceback or [])
            self._start(Record([line], time=self._time, calls=calls, link=self._link, aside=self._aside))
            self._traceback, self._link, self._aside = None, None, None
        elif self._traceback is not None and (self._open is None or line.startswith(" ")):
            self._traceback.append(line)
        elif self._open:
            self._open.lines.append(line)
        elif re.match(r' +File "', line):  # A paste can start below the traceback's first line.
            self._traceback = [line]
        elif re.match(r"(?:# *\d* *)?In file |The function call stack", line):
            self._start(Record(["", line]))

    def _is_exception(self, line: str) -> bool:
        if self._open and self._open.level and self._traceback is None and says("announcement", self._open.lines[0]):
            return False  # The record quotes it.
        if _EXCEPTION.fullmatch(line.rstrip()):
            return self._traceback is not None or (":" in line and not _METRIC.fullmatch(line))
        is_after_frame = bool(self._traceback and self._traceback[-1].startswith("  ") and self._open is None)
        return is_after_frame and _ANY_EXCEPTION.fullmatch(line) is not None
