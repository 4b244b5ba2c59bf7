"""What a file says about its own size, and whether it ends where it should."""

from __future__ import annotations

import re
import sys

from irquery.parser.detect import is_bare_opening
from irquery.parser.encoding import BOM

TAIL_SIZE = 4096
IR_HEADING = b"\nsubgraph @"


def is_failure(head: bytes) -> bool:
    """Whether a file opens with the banner of an `analyze_fail` file."""
    return re.match(rb"\s*# ?(?:1\. ?This file|={20}(?!=*\s+# Graph cycle))", head.removeprefix(BOM)) is not None


def has_header(head: bytes) -> bool:
    return re.match(rb"\s*# ?IR entry", head.removeprefix(BOM)) is not None


def stated_graphs(text: bytes) -> int | None:
    """Return the number of graphs that the header, or the last line of a `.dat` file, states."""
    found = re.search(rb"\n# ?(?:Total subgraphs? ?|num of total function graphs): (\d{1,18})", text)
    return int(found[1]) if found else None


def stated_nodes(header: bytes) -> int | None:
    found = re.search(rb"\nTotal number of cnodes: (\d{1,18})", header)
    return int(found[1]) if found else None


def tail_size(head: bytes) -> int:
    """Return how many of a file's last bytes `ends_early` needs. Graphs may follow a failure's footer."""
    return sys.maxsize if is_failure(head) else TAIL_SIZE


def _ends_between_graphs(tail: bytes) -> bool:
    """Whether a text ends with a graph or an entry of its order list, and not with a node's attributes."""
    _, closer, after = tail.rpartition(b"\n}")
    if re.search(rb"\n(?:  %\d+\(|  [Rr]eturn\(|      [:#] )", after) or not tail.endswith((b"}", b"rder:")):
        return False
    return bool(closer) or re.search(rb"\n#|, \[\d+\]: ", after) is not None


def ends_early(head: bytes, tail: bytes) -> bool:
    """Whether a file that starts with `head` stops short, judged by its last `tail_size` bytes."""
    tail = tail.rstrip()
    if len(head) < 256 and is_bare_opening(head):
        return True
    if is_failure(head) or re.match(rb"(?:switch_\w+: \d\s+)*# \[No\.1\]", head.removeprefix(BOM)):
        footer = rb"(?:function graphs[a-z ]*: \d[^\n]*|No more function graphs\.)\Z"
        has_more_graphs = b"function graphs in evaluation stack" in tail and _ends_between_graphs(tail)
        return not has_more_graphs and not re.search(footer, tail[-TAIL_SIZE:])
    return has_header(head) and not _ends_between_graphs(tail) and not tail.endswith(b"Total number of cnodes: 0")


def truncation_message(where: str) -> str:
    return f"the file ends {where}: it was cut off, or is still being written"
