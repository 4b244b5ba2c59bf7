"""Cut one node record into the parts that the grammars parse. Nothing is interpreted here."""

from __future__ import annotations

import re
from typing import NamedTuple

from irquery.parser.scanner import is_balanced

_IR_START = re.compile(rb"[ \t]*(?:(%\d+)\((.*?)\) = )?")
_DAT_START = rb"[ \t]*(?:(%\d+)(?: : (\$\([^()]*\):)?(.*?))? = )?"
_GROUPS = re.compile(rb"\)(?= (?:\w+_attrs: \{|\{(?:instance name|[^\s{}]+): |\{\})| ?\{ ?(?:in_)?strategy: )")
_STACK = re.compile(rb"\n[ \t]*#(?! ?(?:[Ss]cope|[Ff]ullname.with.scope): \()")
_TYPED_LINE = re.compile(rb"\n(?: ?(\{.*\}))?[ \t]*(:|# ?(?:[Ss]cope|[Ff]ullname.with.scope):) (?=\()")
# What tells the type lines from the full name, which up to 1.6 is printed like them.
_TYPES = re.compile(rb"\((?:<|[SV]:|\)|(?:Tensor|Scalar|Tuple|TupleUnfold|Unknown)[,)])")


class Parts(NamedTuple):
    """A record in parts. `stack_start` is the offset of its frames and other comments."""

    id: bytes | None
    name: bytes
    call: bytes
    groups: bytes
    type_lines: list[bytes]
    scope: bytes | None
    scope_label: bytes
    stack_start: int
    graph_names: bytes = b""


def call_start(syntax: str, head: bytes) -> int:
    """Return the offset of the callee in the first line of a record."""
    found = _IR_START.match(head) if syntax == "ir" else re.match(_DAT_START, head)
    return found.end() if found else 0


def cut_ir(record: bytes, head_end: int) -> Parts:
    start = _IR_START.match(record)
    assert start
    call, groups = _split_groups(record[start.end() : head_end].rstrip())
    stack = _STACK.search(record, head_end)
    stack_start = stack.start() if stack else len(record)
    type_lines, scope, scope_label = [], None, b""
    pieces = _TYPED_LINE.split(record[head_end:stack_start])
    for index in range(1, len(pieces), 3):
        strategy, label, text = pieces[index], pieces[index + 1], pieces[index + 2].rstrip()
        if strategy:  # Up to 1.6 it is printed after the line break.
            groups += b" " + strategy
        if label == b":" and (index == 1 or _TYPES.match(text)):
            type_lines.append(text)
        else:
            scope, scope_label = text[1:].removesuffix(b")"), label
    return Parts(start[1], start[2] or b"", call, groups, type_lines, scope, scope_label, stack_start)


def _split_groups(text: bytes) -> tuple[bytes, bytes]:
    """Part a call from the attribute groups after it."""
    first = None if text.endswith(b")") else _GROUPS.search(text)
    if first is None:
        return text, b""
    found: re.Match[bytes] | None = first
    for _ in range(20):  # An operand may hold text that looks like the start of a group.
        if found is None or (b'"' not in text[: found.end()] and found is first) or is_balanced(text[: found.end()]):
            break
        found = _GROUPS.search(text, found.end())
    end = (found or first).end()
    return text[:end], text[end:]


def cut_dat(record: bytes, head_end: int) -> Parts:
    """Cut `%1 : T = call    #(T, T)    # fg_9=name #scope: S`. The type lines are result and inputs."""
    start = re.match(_DAT_START, record)
    assert start
    text, label, scope = record[start.end() : head_end].rpartition(b" #scope:")
    if not label:
        text = scope
    text = re.sub(rb" @ctx\.addr=\w+", b"", text).rstrip()
    comments = re.search(
        rb"\)(?:    #\(([^\n]*?)\))?((?:    #(?!\()[^\n]*)?)\Z", text[max(0, text.rfind(b")    #(")) :]
    )
    call = text[: len(text) - len(comments[0]) + 1] if comments else text
    inputs, graph_names = (comments[1] or b"", comments[2]) if comments else (b"", b"")
    name = re.match(rb"\n(?:.*In file .*/|[ \t]*(?:# )?)#(.*)", record[head_end:])
    return Parts(
        start[1],
        name[1].strip() if name else b"",
        (start[2] or b"") + call,
        b"",
        [start[3] or b"", inputs],
        scope.strip() if label else None,
        b"#scope:",
        head_end,
        graph_names,
    )
