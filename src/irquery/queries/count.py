"""Count nodes or lines of text: in total, by a key, or at each stage. Test a count against its bounds."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from irquery.engine.pool import Task, run_tasks
from irquery.engine.results import FileResult, ResultCollector
from irquery.errors import IrqueryError
from irquery.files.line_count import Text, count_lines, holds, line_counter
from irquery.files.missing_files import MissingFiles
from irquery.files.stage_choice import Default
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Gap, LeftOut, Missing, Note, Notify, Remark, Slip, ignore, require_proof, undecided_nodes
from irquery.model.stage import Stage, lanes, stage_names
from irquery.selectors.group_keys import NO_KEYS, TRUST_NAMES, Grouping, Key, KeyValue, file_key_names

# How many bytes there must be to search before one more process saves time.
_PLAIN_BYTES_PER_PROCESS = 200 << 20
_REGEX_BYTES_PER_PROCESS = 8 << 20
_CALL_TEXT = r"= (PrimFunc_)?(\w+)\(?"


def _count_lines(wanted: Text, task: Task) -> list[FileResult]:
    results = [FileResult() for _ in task.stages]
    for stage, result in zip(task.stages, results, strict=True):
        try:
            result.value, cut = count_lines(wanted, stage.file)
            if cut:
                result.add_damage(cut)
        except IrqueryError as error:
            result.error = error
    return results


def count_text(collector: ResultCollector, stages: Sequence[Stage], wanted: Text) -> dict[Stage, int]:
    """Return the count of each stage that could be read."""
    if wanted.regex not in (None, "basic", "extended"):
        raise IrqueryError(f"regex is 'basic' or 'extended', not {wanted.regex!r}")
    line_counter(wanted)  # Report a bad expression once, not once for each file.
    tasks = [Task([stage], stage.size) for stage in stages]
    bytes_per_process = _PLAIN_BYTES_PER_PROCESS if wanted.is_plain else _REGEX_BYTES_PER_PROCESS
    counts = {}
    jobs, progress = collector.selection.jobs, collector.selection.progress
    for stage, result in run_tasks(partial(_count_lines, wanted), tasks, jobs, progress, bytes_per_process):
        if collector.add(stage, result):
            counts[stage] = result.value
    return counts


def _likely_text_typos(selection: StageSelection, stages: Sequence[Stage], wanted: Text) -> Iterator[str]:
    literal = re.sub(r"\\(?=[.()])", "", wanted.text) if wanted.regex else wanted.text
    if found := re.search(r"([^\s/\\]*\.py)(\(\d+\)/?|:\d+[/,~]?)", literal):
        form = re.compile(re.sub(r"\d+", r"\\d+", re.escape(".py" + found[2])).encode())
        if not any(holds(stage.file, form) for stage in stages):
            line = re.sub(r"\D", "", found[2])
            yield f"these files print no location like {found[0]}; --at {found[1]}:{line} works on any release"
    elif wanted.regex:
        return
    elif found := re.search(r"\.[*+]|\\[|(.[]|\[0-9\]|^\^", wanted.text):
        yield f"the text is literal, {found[0]} too; -G or -E (regex= in Python) makes it a regular expression"
    elif found := re.fullmatch(_CALL_TEXT, wanted.text):
        other = wanted.text.replace(found[1], "") if found[1] else f"= PrimFunc_{wanted.text[2:]}"
        if any(count_text(ResultCollector(selection, ignore), stages, wanted._replace(text=other)).values()):
            yield f"these files print it as {other!r}; --op {found[2]} counts its nodes on any release"


def text_hints(text: str) -> Iterator[str]:
    """Say why a text may have found nothing."""
    if found := re.search(r"([^\s/\\]+\.py)(?:\\?\(|:)(\d+)", text.replace("\\.", ".")):
        yield f"releases spell locations differently; --at {found[1]}:{found[2]} counts that line's nodes on any"
    elif found := re.fullmatch(_CALL_TEXT, text):
        yield f"releases put prefixes on operators; --op {found[2]} counts its nodes on any"


class Question(NamedTuple):
    """What to count: the lines that hold a text, the selected nodes, or the selected parameters."""

    text: Text | None
    selectors: Mapping[str, Any]
    params: bool = False


def _count_by_stage(
    selection: StageSelection,
    notify: Notify,
    question: Question,
    grouping: Grouping = NO_KEYS,
    default: Default = Default.VALIDATE,
) -> tuple[ResultCollector, dict[Stage, Counter[tuple[KeyValue, ...]]]]:
    """Return the counts, and warn of likely typos. The caller closes the collector."""
    text, selectors, params = question
    given = {name: value for name, value in selectors.items() if value is not None and name != TRUST_NAMES}
    has_selectors = bool(given) and given != {"nodes": False}
    if (text is not None) == (has_selectors or params):
        raise IrqueryError("give either a text or selectors; nodes=True selects every node")
    if text is not None:
        if grouping.node_keys:
            name, of_files = grouping.node_keys[0][0], ", ".join(file_key_names())
            raise IrqueryError(f"lines of text have no {name}; count them by {of_files}, or use selectors")
        collector = ResultCollector(selection, notify)
        stages = collector.choose(default)
        counts = count_text(collector, stages, text)
        if not any(counts.values()) and not selectors.get(TRUST_NAMES):
            for typo in _likely_text_typos(selection, stages, text):
                notify(Slip(typo))
        return collector, {stage: Counter({(): count}) for stage, count in counts.items()}

    # Imported late, so that counting text does not load the parser.
    from irquery.engine.executor import Executor
    from irquery.selectors.node_count import NodeCount, ParameterCount
    from irquery.selectors.typos import warn_of_typos

    executor = Executor(selection, notify)
    stages = executor.choose(default)
    # In one of several files a zero is usual, so gather only the operators, which cost little.
    gathers_words = len(stages) == 1 or [name for name, value in given.items() if value] == ["op"]
    query = ParameterCount(selectors, grouping) if params else NodeCount(selectors, grouping, gathers_words)
    values = executor.values(stages, query)
    warn_of_typos(executor, query)
    return executor, values


def count(selection: StageSelection, notify: Notify, question: Question) -> int:
    collector, counts = _count_by_stage(selection, notify, question)
    total = collector.close(sum(each.total() for each in counts.values()))
    if question.text is None and not selection.choice.stage and any(len(lane) > 1 for lane in lanes(list(counts))):
        sum_of = f"this is a sum over {len(counts)} files, with several stages of one graph"
        notify(Note("note", f"{sum_of}; give their folder to count validate alone"))
    return total


def count_by(selection: StageSelection, notify: Notify, key: str | Sequence[str], question: Question) -> dict[Key, int]:
    """Count by one key, or by a list of keys. With a list, the key of each row is a tuple."""
    grouping = Grouping(key)
    if not grouping.names:
        raise IrqueryError("give at least one key to count by")
    collector, counts = _count_by_stage(selection, notify, question, grouping)
    total: Counter[Key] = Counter()
    for stage, stage_counts in counts.items():
        # Without node keys, a file has a row even if its count is zero.
        rows = stage_counts if grouping.node_keys else {(): stage_counts.total()}
        for node_values, number in rows.items():
            total[grouping.row(node_values, stage)] += number
    # Largest count first. Equal counts are sorted by name for a node key, and stay in file order for a file key.
    items = list(total.items())
    if grouping.node_keys:
        items.sort(key=lambda item: str(item[0]))
    items.sort(key=lambda item: item[1], reverse=True)
    return collector.close(dict(items))


class Step(NamedTuple):
    """The count at one stage, or None if the stage lacks the data.

    `change` is the difference from the previous known count in the same lane. If there are files `missing_before`
    the stage, any of their passes may have made it.
    """

    stage: Stage
    count: int | None  # type: ignore[assignment]
    change: int | None
    missing_before: int = 0


def trace(selection: StageSelection, notify: Notify, question: Question) -> list[Step]:
    collector, counts = _count_by_stage(selection, notify, question, default=Default.ALL)
    shown = counts.keys() | {stage for each in collector.missing_data.values() for stage in each}
    for kind in collector.missing_data:
        notify(Note("note", f"? marks the stages that have no {kind}"))
    collector.missing_data.clear()
    steps, missing = [], MissingFiles(selection.catalog)
    for lane in lanes([stage for stage in selection.choose(Default.ALL).stages if stage in shown]):
        previous = None
        for stage in lane:
            if stage not in counts:
                steps.append(Step(stage, None, None))
                continue
            count = counts[stage].total()
            if previous is None:
                steps.append(Step(stage, count, None))
            else:
                steps.append(Step(stage, count, count - counts[previous].total(), missing.between(previous, stage)))
            previous = stage
    if blurred := [step.stage for step in steps if step.change and step.missing_before]:
        notify(LeftOut(f"files are missing before {stage_names(blurred)}, so an earlier pass may have made the change"))
    return collector.close(steps)


class Bounds(NamedTuple):
    exactly: int | None = None
    at_least: int | None = None
    at_most: int | None = None

    def __str__(self) -> str:
        words = zip(("exactly", "at least", "at most"), self, strict=True)
        return " and ".join(f"{word} {bound}" for word, bound in words if bound is not None)

    def are_met(self, count: int, remarks: Sequence[Remark], part: Callable[[Stage], bool] | None = None) -> bool:
        """Whether the count is within the bounds. Raise if the dump leaves that open.

        The nodes that the selectors cannot decide make the count a range. If it is the count of only a `part` of
        the files, only the nodes of that part do.
        """
        low = max(bound for bound in (self.exactly, self.at_least, 0) if bound is not None)
        high = min((bound for bound in (self.exactly, self.at_most) if bound is not None), default=math.inf)
        if low == 0 and high == math.inf:  # Every count meets such bounds.
            return True
        of_nodes = [remark for remark in remarks if undecided_nodes(remark)]
        undecided = {node for remark in of_nodes for node in undecided_nodes(remark)}
        if part:
            undecided = {node for node in undecided if node.stage is None or part(node.stage)}
        least = count - sum(node.is_counted for node in undecided)
        most = least + len(undecided)
        if most < low or least > high:
            return False
        if least < low or most > high:
            require_proof(f"the count is {self}, since it may be from {least} to {most}", of_nodes)
        harmless: list[type[Gap]] = []
        if high == math.inf:
            harmless.append(LeftOut)  # More matches would meet the bounds too.
        if count:
            harmless += [Missing, Slip]  # The nodes are there, in the stage that was read.
        others = [remark for remark in remarks if not undecided_nodes(remark)]
        others.sort(key=lambda remark: isinstance(remark, Slip))  # Another gap may be the cause of a slip.
        require_proof(f"the count is {self}", others, despite=harmless)
        return True
