"""Sort the paths that a user gives into analyze_fail files, error logs and dumps."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from irquery.errors import IrqueryError, NotAGraphError
from irquery.files.io import is_stream, read_once, read_text
from irquery.files.modules import ModuleReader, is_graph_file, read_graph_or_text
from irquery.files.paths import expand, rank_mentioned, rank_of, walk
from irquery.files.stage_names import FAILURE
from irquery.model.graph import Module
from irquery.parser.integrity import find_truncation
from irquery.queries.explain.log_parser import Log, read_log

# Such as train.log, train.log.1, nohup.out, output.txt, job.e1234 and stderr.
_LOG_NAME = r"[^.]+|.*\.(?:log(?:\..*)?|txt|out|output|err|error|stdout|stderr|[eo]?\d+)"
_LOG_TAIL = 2_000_000  # Bytes. An error ends a run, so it is near the end of a log that a folder holds.


@dataclass(frozen=True, slots=True)
class LogFile:
    """`rank` is None if the path does not say which rank wrote the log. `is_found` means found in a folder."""

    file: str | None
    log: Log
    rank: int | None = None
    is_found: bool = False


def _is_not_of_a_run(folder: str) -> bool:
    name = os.path.basename(folder)
    return name.startswith(".") or name in ("site-packages", "__pycache__")


class Evidence:
    """The files that may tell about a failure. `problems` are those in a folder that could not be read."""

    def __init__(
        self, paths: Sequence[str], rank: int | None, user_code: Sequence[str], logs: Sequence[LogFile]
    ) -> None:
        self.rank = rank
        self.user_code = user_code
        self.failures: list[Module] = []
        self.logs = list(logs)
        self.dumps: list[str] = []
        self.problems: list[IrqueryError] = []
        self.graph_error: IrqueryError | None = None  # What to say if only a graph was given.
        self._seen: set[str] = set()
        expanded = [read_once(each) for path in paths for each in expand(path)[0]]
        for path in expanded:
            if not os.path.isdir(path) and self._is_new(path):
                self._add_named_file(path)
        wants_logs = not self.logs  # A log that the user names is the one to explain.
        for folder in filter(os.path.isdir, expanded):
            self._add_folder(folder, wants_logs)

    def _is_new(self, file: str) -> bool:
        real_path = os.path.realpath(file)
        is_new = real_path not in self._seen
        self._seen.add(real_path)
        return is_new

    def _add_named_file(self, file: str) -> None:
        content = read_graph_or_text(file, self.user_code)
        if isinstance(content, str):
            log = read_log(content)
            if log.frames or log.message:
                self.logs.append(LogFile(file, log, rank_mentioned(file)))
            else:
                text = "holds no MindSpore error: no exception, call stack or failed node"
                self.problems.append(NotAGraphError(text, file))
        elif content.failure is not None:
            self.failures.append(content)
        else:
            self.dumps.append(file)
            self.graph_error = _no_failure(content)

    def _add_folder(self, folder: str, wants_logs: bool) -> None:
        self.dumps.append(folder)
        for subfolder, names in walk(folder, self.problems, _is_not_of_a_run):
            for name in names:
                file = os.path.join(subfolder, name)
                try:
                    if re.fullmatch(FAILURE + r"\w*\.(?:ir|dat)", name):
                        self._add_found_failure(file)
                    elif re.fullmatch(_LOG_NAME, name) and wants_logs and not is_stream(file):
                        self._add_found_log(file)
                except IrqueryError as error:
                    self.problems.append(error)

    def _add_found_failure(self, file: str) -> None:
        if self.rank in (None, rank_of(file)) and self._is_new(file):
            module = ModuleReader(self.user_code).read(file)
            if module.failure is None:
                raise _no_failure(module)
            self.failures.append(module)

    def _add_found_log(self, file: str) -> None:
        rank = rank_mentioned(file)
        if (rank is not None and self.rank not in (None, rank)) or is_graph_file(file):
            return
        tail = read_text(file, _LOG_TAIL)
        if not re.search(r"Error:|Exception:|In file ", tail) or not self._is_new(file):
            return
        log = read_log(tail)
        # Not every text in a folder is the log of a failure.
        if (log.message and (log.frames or log.traceback or log.has_sections)) or (log.frames and ".log" in file):
            self.logs.append(LogFile(file, log, rank, is_found=True))


def _no_failure(module: Module) -> IrqueryError:
    text = "is a graph that marks no failure; give the analyze_fail file, or the run's log too"
    return find_truncation(module) or IrqueryError(text, module.file)
