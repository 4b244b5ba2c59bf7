"""What one record of a log says: its message, and MindSpore's call stack."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise, takewhile

from irquery.model.locations import Frame, Stack, find_user_frame
from irquery.parser.transformers.record import RECORD, FrameLine
from irquery.queries.explain.log.records import RULE, titles_in
from irquery.queries.explain.messages import is_cause_section, says

BACK_END_HEADING = re.compile(r"(?:- )?The [Ff]unction [Cc]all [Ss]tack:(?: \(For framework developers\))?")
PARSER_MARK = "~<-------------HERE"
_ENDS_TEXT = re.compile(r"-{20,}|The function call stack|# ?\d* *In file |At:$")
_CLOSES_TEXT = re.compile(r"-{20,60}\s*$|The function call")
"""MindSpore's rules have 52 dashes. A longer rule starts a notice of mpirun."""
_OTHER_OUTPUT = re.compile(
    r'\s*$|srun: |slurmstepd: |mpirun |\S+:\d+: \w*Warning: |"""$|(?:\(.*\) )?\S+@\S+[$#] |Process finished with exit'
    r"|(?:Used|Actual) peak memory|MindSpore (?:\w+ )?memory|Device (?:MOC|HBM) memory"
)
"""What a launcher or a shell prints, and MindSpore as it exits."""
_FRAME_START = re.compile(r"(?P<hash># *(?:- |(?P<number>\d{1,9}) +)?)?(?:- )?In file ")
_LONGEST_EXCERPT = 300


def is_other_output(line: str) -> bool:
    return _OTHER_OUTPUT.match(line) is not None


def _own_text(lines: Sequence[str], is_closed: bool) -> list[str]:
    """A message can hold empty lines. But unless a section closes it, what follows one may be other output."""
    lines = list(dropwhile(lambda line: not line.strip(), lines))
    return lines if is_closed else lines[:1] + list(takewhile(lambda line: not is_other_output(line), lines[1:]))


def sections(lines: Sequence[str]) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the title, the heading and the body of each section."""
    titles = titles_in(lines)
    last = max(titles, default=0)
    for index, title in titles.items():
        body = takewhile(lambda line: not RULE.match(line), (lines[each] for each in range(index + 2, len(lines))))
        yield title, lines[index], _own_text(list(body), is_closed=index != last)


def message_in(lines: Sequence[str], is_whole: bool = False) -> str | None:
    """Return a record's own text, and the sections that tell its cause. With `is_whole`, no other output follows it."""
    own = list(takewhile(lambda line: not _ENDS_TEXT.match(line), lines))
    is_closed = len(own) < len(lines) and _CLOSES_TEXT.match(lines[len(own)]) is not None
    text = "\n".join(_own_text(own, is_whole or is_closed)).strip()
    parts = []
    for title, heading, body in sections(lines):
        if title == "Caught exception" and not text:
            text = "\n".join(body).strip()
            continue
        body = [line for line in body if line.strip()]
        has_text = re.fullmatch(r"(?:[\w.]+:)?", text) is None
        if is_cause_section(title) and not (has_text and says("internals", heading)):
            parts.append(f"{title}: " + "\n".join(body))
        elif not is_cause_section(title):  # A failed kernel selection lists the types below its frames.
            parts += dropwhile(lambda line: not says("supported types", line), body)
    return (text + (" " if re.fullmatch(r"[\w.]+:", text) else "\n") + "\n".join(parts)).strip() or None


def _with_excerpt(frame: Frame, after: Sequence[str]) -> Frame:
    """Add the source line and the caret that follow a frame's own line."""
    if frame.text is not None or not after or re.match(r"# |-{20,}| \(See file|\s*$", after[0]):
        return frame
    # A parser error quotes its function from the `def` on. The frame's own line is the one above the mark.
    quoted = list(takewhile(lambda line: "In file " not in line and not RULE.match(line), after))
    for text, mark in pairwise(quoted):
        if PARSER_MARK in mark:
            return frame._replace(text=text)
    caret = re.fullmatch(r"(\s*)\^~*\s*", after[1]) if after[1:] else None
    column = len(caret[1]) if caret and frame.column is None else frame.column
    return frame._replace(text=after[0], column=column)


def _frame_in(line: str) -> tuple[Frame, int | None, bool] | None:
    """Return a line's frame, its number, and whether it has a `#`."""
    start = line.find("In file ")
    before = line[max(0, start - 80) : start + 8] if start >= 0 else ""
    # 1.0 prints the numbers of dropped frames too: `# 0 # 1  In file`.
    found = _FRAME_START.fullmatch(before[max(0, before.rfind("#")) :].lstrip())
    note = RECORD.find("annotation", "# " + line[start:].rstrip()) if found else None
    if found and type(note) is FrameLine:
        return note.frame, int(found["number"]) if found["number"] else None, bool(found["hash"])
    return None


def _last_stacks(lines: Sequence[str]) -> list[list[Frame]]:
    """A message can print its stack several times, in both directions. A fused or gradient kernel has several."""
    stacks: list[list[Frame]] = [[]]
    last_number, is_under_back_end_heading, is_new, had_hash = -1, False, False, False
    for index, line in enumerate(lines):
        if re.match(r"(?:- )?The (?:[Ff]unction [Cc]all [Ss]tack|Traceback of Net)", line):
            is_new, is_under_back_end_heading = True, BACK_END_HEADING.fullmatch(line.strip()) is not None
        if re.search(r"Corresponding (?:code|forward node) candidate|^[# ]{0,9}- In file ", line):
            stacks.append([])
        if found := _frame_in(line):
            frame, number, has_hash = found
            if is_new or (number is not None and number <= last_number) or (had_hash and not has_hash and stacks[-1]):
                stacks = [[]]
            is_innermost_first = number is None and (is_under_back_end_heading or (not has_hash and bool(frame.text)))
            frame = _with_excerpt(frame, lines[index + 1 : index + _LONGEST_EXCERPT])
            stacks[-1].insert(0 if is_innermost_first else len(stacks[-1]), frame)
            last_number, is_new, had_hash = -1 if number is None else number, False, has_hash
    return stacks


def _worth(stack: Sequence[Frame]) -> tuple[bool, ...]:
    return any(not frame.is_library for frame in stack), find_user_frame(stack) is not None, bool(stack)


def _marked_frame(lines: Sequence[str], last: Frame) -> list[Frame]:
    """A parser's error quotes a function and marks a line. Return that, if the stack ends at the function's call."""
    quoted = list(takewhile(lambda line: PARSER_MARK not in line, lines))
    function = re.search(r"(?m)^\s*def (\w+\()", "\n".join(quoted)) if len(quoted) < len(lines) else None
    if function and function[1] in (last.text or "") and "def " not in (last.text or ""):
        return _last_stacks(lines[: len(quoted) + 1])[-1][-1:]
    return []


def stack_in(lines: Sequence[str]) -> Stack:
    """Return a record's stack, outermost frame first. Of several, it is the first that reaches the user's code."""
    if stack := max(_last_stacks(lines), key=_worth):
        # The back end names its own node first. The front end's stack after that can be of any node.
        named = (body for _, heading, body in sections(lines) if BACK_END_HEADING.fullmatch(heading.strip()))
        own = max(_last_stacks(["The Function Call Stack:", *next(named, ())]), key=_worth)
        if own and stack[-1][:2] not in [frame[:2] for frame in own]:
            return tuple(own)
        return (*stack, *_marked_frame(lines, stack[-1]))
    # 1.3 may log only the functions that it was evaluating.
    evaluated = [re.sub(r"^ +#(\d+) graph:.*\](?=In file )", r"# \1 ", line) for line in lines]
    return tuple(max(_last_stacks(evaluated), key=_worth))
