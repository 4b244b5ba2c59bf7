"""Sort the paths that a user gives into analyze_fail files, error logs and dumps."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from irquery.errors import IrqueryError, NoFailureError, NotAGraphError
from irquery.files.io import is_stream, read_head, read_once
from irquery.files.modules import ModuleReader, is_graph_file
from irquery.files.paths import expand, rank_mentioned, rank_of, walk
from irquery.files.stage_names import FAILURE, VALIDATE
from irquery.files.strays import is_failure_name, is_stray_rank_folder
from irquery.model.graph import Module
from irquery.model.stage import is_chosen
from irquery.parser.detect import has_failure_arrow, refuse_foreign
from irquery.parser.integrity import find_truncation
from irquery.queries.explain.log.errors import Log, read_logs
from irquery.queries.explain.log.excerpts import read_excerpts

# Such as train.log, train.log.1.gz, nohup.out, output.txt and run.ipynb.
_LOG_NAME = r".*\.(?:log\d*(?:\..*)?|(?:txt|out|output|err|error|stdout|stderr)(?:\.(?:gz|xz|bz2|zip|zst))?|ipynb)"
# Such as stderr and job.e1234. Data files have such names too.
_POSSIBLE_LOG_NAME = r"[^.]+|.*\.[eo]?\d+"


@dataclass(frozen=True, slots=True, eq=False)
class LogFile:
    """`rank` is None if nothing says which rank wrote the log. `is_found` means found in a folder."""

    file: str | None
    log: Log
    rank: int | None = None
    is_found: bool = False


def _is_not_of_a_run(folder: str) -> bool:
    name = os.path.basename(folder)
    return name.startswith(".") or name in ("site-packages", "__pycache__") or is_stray_rank_folder(folder)


class Evidence:
    """The files that may tell about a failure. `problems` are those in a folder that could not be read."""

    def __init__(
        self, paths: Sequence[str], ranks: Sequence[int], user_code: Sequence[str], logs: Sequence[LogFile]
    ) -> None:
        self.ranks = ranks
        self.user_code = user_code
        self.failures: list[Module] = []
        self.logs = list(logs)
        self.quiet_logs: list[LogFile] = []
        """The processes that show no sign of a failure."""
        self.dumps: list[str] = []
        self.finished: list[str] = []
        """The `validate` files in the folders. Each shows that a compile succeeded."""
        self.problems: list[IrqueryError] = []
        self.graph_error: IrqueryError | None = None  # What to say if only a graph was given.
        self._seen: set[str] = set()
        expanded = [read_once(each) for path in paths for each in expand(path)[0]]
        for path in expanded:
            if not os.path.isdir(path) and self._is_new(path):
                self._add_named_file(path)
        wants_logs = not self.logs and not self.quiet_logs  # A log that the user names is the one to explain.
        for folder in filter(os.path.isdir, expanded):
            self._add_folder(folder, wants_logs)

    def _is_new(self, file: str) -> bool:
        real_path = os.path.realpath(file)
        is_new = real_path not in self._seen
        self._seen.add(real_path)
        return is_new

    def _add_named_file(self, file: str) -> None:
        head = read_head(file)
        text = "" if is_graph_file(file) or not head.strip() else _text_of_log(file, head)
        if text and not has_failure_arrow(text):
            logs = read_logs(text)
            if not any(log.ending for log in logs):
                refuse_foreign(head, file)
            self._add_logs(file, logs, is_found=False)
            return
        module = ModuleReader(self.user_code).read(file)
        if module.failure is not None:
            self.failures.append(module)
        else:
            self.dumps.append(file)
            self.graph_error = _no_failure(module)

    def _add_logs(self, file: str, logs: Sequence[Log], is_found: bool) -> None:
        for log in logs:
            if log.rank is None or is_chosen(log.rank, self.ranks):
                rank = rank_mentioned(file) if log.rank is None else log.rank
                (self.logs if log.ending else self.quiet_logs).append(LogFile(file, log, rank, is_found))

    def _add_folder(self, folder: str, wants_logs: bool) -> None:
        self.dumps.append(folder)
        for subfolder, names in walk(folder, self.problems, _is_not_of_a_run):
            failures = [name for name in names if is_failure_name(name)]
            failures = failures or [name for name in names if re.fullmatch(FAILURE + r"\w*\.(?:ir|dat)", name)]
            for name in names:
                file = os.path.join(subfolder, name)
                try:
                    if name in failures:
                        self._add_found_failure(file)
                    elif name.endswith(".ir") and f"_{VALIDATE}" in name:
                        self.finished.append(file)
                    elif wants_logs and re.fullmatch(f"{_LOG_NAME}|{_POSSIBLE_LOG_NAME}", name) and not is_stream(file):
                        self._add_found_log(file)
                except IrqueryError as error:
                    self.problems.append(error)

    def _add_found_failure(self, file: str) -> None:
        if is_chosen(rank_of(file), self.ranks) and self._is_new(file):
            module = ModuleReader(self.user_code).read(file)
            if module.failure is None:
                raise _no_failure(module)
            self.failures.append(module)

    def _add_found_log(self, file: str) -> None:
        rank, head = rank_mentioned(file), read_head(file)
        if (rank is not None and not is_chosen(rank, self.ranks)) or is_graph_file(file) or not self._is_new(file):
            return
        if not re.fullmatch(_LOG_NAME, os.path.basename(file)) and _is_data(head):
            return
        logs = read_logs(_text_of_log(file, head))
        if not re.search(r"\.(?:log\d*|out|err|ipynb)\b", os.path.basename(file)):  # Not every text is a log.
            logs = [log for log in logs if log.message and (log.frames or log.traceback or log.has_sections)]
        self._add_logs(file, logs, is_found=True)


def _is_data(head: bytes) -> bool:
    """Whether a file is binary. UTF-16 text is not, nor is a log in which a crash left NUL bytes."""
    is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return not is_utf16 and re.search(rb"[\x00-\x06]", head.partition(b"\n")[0] or head[1:2]) is not None


def _text_of_log(file: str, head: bytes) -> str:
    try:
        refuse_foreign(head, file)
    except NotAGraphError:
        if re.match(rb"(?:[^\0]\0){8}|(?:\0[^\0]){8}", head):
            raise IrqueryError("is UTF-16 text; convert it to UTF-8", file) from None
        # Otherwise it may be a log with NUL bytes.
    return read_excerpts(file) or "\n"


def _no_failure(module: Module) -> IrqueryError:
    text = "is a graph that marks no failure; give the analyze_fail file, or the run's log too"
    return find_truncation(module) or NoFailureError(text, module.file)
