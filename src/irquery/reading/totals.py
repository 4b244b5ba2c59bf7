"""What a file says about its own size, and whether it ends where it should."""

from __future__ import annotations

import re

from irquery.reading.source import BOM, is_bare_opening

TAIL_SIZE = 4096
IR_HEADING = b"\nsubgraph @"


def is_failure(head: bytes) -> bool:
    """Whether a file opens with the banner of an `analyze_fail` file."""
    return re.match(rb"\s*# ?(?:1\. ?This file|={20})", head.removeprefix(BOM)) is not None


def has_header(head: bytes) -> bool:
    return re.match(rb"\s*# ?IR entry", head.removeprefix(BOM)) is not None


def stated_graphs(text: bytes) -> int | None:
    """Return the number of graphs that the header, or the last line of a `.dat` file, states."""
    found = re.search(rb"\n# ?(?:Total subgraphs? ?|num of total function graphs): (\d{1,18})", text)
    return int(found[1]) if found else None


def stated_nodes(header: bytes) -> int | None:
    found = re.search(rb"\nTotal number of cnodes: (\d{1,18})", header)
    return int(found[1]) if found else None


def ends_early(head: bytes, tail: bytes) -> bool:
    """Whether a file that starts with `head` stops short, judged by its last bytes."""
    tail = tail.rstrip()
    if len(head) < 256 and is_bare_opening(head):
        return True
    if is_failure(head) or re.match(rb"(?:switch_\w+: \d\s+)*# \[No\.1\]", head.removeprefix(BOM)):
        footer = rb"(?:function graphs[a-z ]*: \d[^\n]*|No more function graphs\.)\Z"
        return not re.search(footer, tail) and not (is_failure(head) and tail.endswith(b"}"))
    return has_header(head) and not tail.endswith((b"}", b"rder:", b"Total number of cnodes: 0"))


def cut_message(where: str) -> str:
    return f"the file ends {where}: it was cut off, or is still being written"
