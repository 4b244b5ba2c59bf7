"""What a file says about its own size, and whether it ends where it should."""

from __future__ import annotations

import re
import sys

from irquery.parser.detect import is_bare_opening
from irquery.parser.encoding import BOM, HEAD_SIZE, Buffer, added_indent, without_colours, without_indent

TAIL_SIZE = 4096
IR_HEADING = b"\nsubgraph @"

_DAT_START = rb"\s*(?:switch_\w+: \d\s+)*# \[No\.1\]"
_FOOTER = rb"(?:function graphs[a-z ]*: \d[^\n]*|No more function graphs\.)\Z"
_NODE_LINE = rb"\n(?:  %\d+\(|  [Rr]eturn\(|      [:#] )"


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


def is_failure_without_graphs(data: Buffer) -> bool:
    """Whether this is a whole `analyze_fail` file that has no graph. It ends with the header's last parameter."""
    if not is_failure(data[:HEAD_SIZE]):
        return False
    _, found, header = data[:].rpartition(b"\n# Total subgraphs: 0")
    stated = re.search(rb"\n# Total params: (\d{1,18})\s+# Params:", header)
    if not found or not stated or IR_HEADING in header or b"\nsubgraph attr:" in header:
        return False
    # Failures that have graphs also state 0. They have a blank line after the parameters.
    ends_after_a_line = header.endswith(b"\n") and not header.endswith((b"\n\n", b"\n\r\n"))
    return ends_after_a_line and header.count(b"\n%para") == int(stated[1])


def _ends_between_graphs(tail: bytes) -> bool:
    """Whether a text ends with a graph or an entry of its order list, and not with a node's attributes."""
    if not tail.endswith((b"}", b"rder:")):  # The second is "# Order:" or "# order:".
        return False
    _, closing_brace, after_graph = tail.rpartition(b"\n}")
    if re.search(_NODE_LINE, after_graph):
        return False
    if closing_brace:
        return True
    # The order list is so long that the graph's closing brace is not in the tail.
    return re.search(rb"\n#|, \[\d+\]: ", after_graph) is not None


def ends_early(head: bytes, tail: bytes) -> bool:
    """Whether a file is cut off, judged by its first bytes and its last `tail_size` bytes."""
    if len(head) < 256 and is_bare_opening(head):
        return True
    head = head.removeprefix(BOM)
    tail = without_indent(without_colours(tail), added_indent(head))
    if is_failure(head) and is_failure_without_graphs(tail):
        return False
    tail = tail.rstrip()
    if is_failure(head) or re.match(_DAT_START, head):
        # The graphs that were not being evaluated are printed after the footer.
        if b"function graphs in evaluation stack" in tail and _ends_between_graphs(tail):
            return False
        return not re.search(_FOOTER, tail[-TAIL_SIZE:])
    if has_header(head):
        return not _ends_between_graphs(tail) and not tail.endswith(b"Total number of cnodes: 0")
    return False


def truncation_message(where: str) -> str:
    return f"the file ends {where}: it was cut off, or is still being written"
