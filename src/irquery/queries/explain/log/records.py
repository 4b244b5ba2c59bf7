"""Cut the lines of one process into records: MindSpore's `[LEVEL]` records, and exceptions with their tracebacks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from irquery.queries.explain.log import tracebacks
from irquery.queries.explain.log.excerpts import GAP
from irquery.queries.explain.messages import says

RULE = re.compile(r"-{20,}")
_LOGGED = re.compile(
    r"\[(DEBUG|INFO|WARNING|ERROR|CRITICAL|EXCEPTION)\] "
    r"(?:([A-Z_]+)\((\d+)[^)]*\):([\d:.-]+) \[[^\]]*\](?: [^\s\]]+\])? ?)?(.*)"
)
_EXCEPTION = re.compile(r"(?:[A-Za-z_][\w.]*)?(?:Error|Exception|Interrupt)(?::(?: .*)?)?")
_ANY_EXCEPTION = re.compile(r"(?:[a-z_]\w*\.)*[A-Z]\w*(?::(?: .*)?)?")
_ASIDE = re.compile(r"Exception ignored|Error in atexit|Exception in thread|Process [\w:-]+:$")
_MARKED_TITLE = re.compile(r"#[ud]msg#(.*?)#[ud]msg#")
_QUOTES_NOTHING = re.compile(r"C\+\+ Call Stack|Function Call Stack|Traceback of Net|Caught exception")


@dataclass(eq=False)
class Record:
    """`level` is that of a logged record, or None for an exception and for sections that stand alone.

    `link` says how an exception follows from the one before it. One that `is_aside` did not end the main thread.
    """

    lines: list[str]
    level: str | None = None
    module: str | None = None
    process: str | None = None
    time: str | None = None
    calls: list[tracebacks.Call] = field(default_factory=list)
    link: str | None = None
    is_aside: bool = False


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
    """`is_mixed` says that a traceback began inside another, as when several processes write into one file."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.records: list[Record] = []
        self.is_mixed = False
        self._open: Record | None = None
        self._traceback: list[str] | None = None
        self._link: str | None = None
        self._is_aside = False
        self._time: str | None = None
        lines = list(_with_sections(tracebacks.without_pytest_layout(lines)))
        titles = titles_in(lines)
        quoted = _quoted_lines(lines, titles)
        for index, line in enumerate(lines):
            if index + 1 in titles and self._open is None:
                self._start(Record([], time=self._time))
            if index in quoted and self._open:
                self._open.lines.append(line)
            else:
                self._read(line)

    def _start(self, record: Record) -> None:
        self.records.append(record)
        self._open = record

    def _read(self, line: str) -> None:
        link = next((kind for words, kind in tracebacks.CHAIN_LINKS.items() if line.startswith(words)), None)
        if logged := _LOGGED.match(line):
            level, module, process, time, text = logged.groups()
            self._time = time or self._time
            self._start(Record([text], level, module, process, time))
        elif line == GAP:
            self._open = self._traceback = None
        elif tracebacks.START in line:
            self.is_mixed |= bool(self._traceback and self._traceback[-1].startswith(" "))
            self._open, self._traceback = None, []
        elif link or _ASIDE.match(line):
            self._open, self._link, self._is_aside = None, link, link is None
        elif self._is_exception(line):
            calls = tracebacks.calls_in(self._traceback or [])
            self._start(Record([line], time=self._time, calls=calls, link=self._link, is_aside=self._is_aside))
            self._traceback, self._link, self._is_aside = None, None, False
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
            return ":" in line or self._traceback is not None
        is_after_frame = bool(self._traceback and self._traceback[-1].startswith("  ") and self._open is None)
        return is_after_frame and _ANY_EXCEPTION.fullmatch(line) is not None
