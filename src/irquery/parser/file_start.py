"""What the start of a file says about its graph, and about the process that wrote it."""

from __future__ import annotations

import re

from irquery.parser import syntax
from irquery.parser.detect import starts_as_graph
from irquery.parser.encoding import decode

_GRAPH_ADDRESS = rb"\nsubgraph instance: ([^\n]*) : 0x([0-9a-f]{12})\s"
_OPENING_LINE = rb"# ?IR entry *: @|# \[No\.1\] |# 1\. ?This file shows|subgraph instance: "


def entry_name(head: bytes) -> str:
    """Return the graph that the header names as its entry, or an empty string."""
    found = re.search(syntax.ENTRY_NAME, head[:1000])
    return decode(found[1]) if found else ""


def first_graph(head: bytes) -> tuple[str, int | None]:
    """Return the name of the first graph, and where it was in the memory of the process."""
    found = re.search(_GRAPH_ADDRESS, head)
    return (decode(found[1]), int(found[2], 16)) if found else ("", None)


def has_graph_inside(head: bytes) -> bool:
    """Whether a graph starts somewhere in the text."""
    return re.search(_OPENING_LINE, head) is not None


def is_utf16_graph(head: bytes) -> bool:
    if b"\0" not in head:
        return False
    return any(starts_as_graph(head.decode(codec, "replace").encode()) for codec in ("utf-16-le", "utf-16-be"))
