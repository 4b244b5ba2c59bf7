"""Tell from its first bytes what kind of file something is, and which graph and process it is of."""

from __future__ import annotations

import re

from irquery.errors import IrqueryError, NotAGraphError
from irquery.parser import syntax
from irquery.parser.encoding import BOM, decode, has_cr_line_ends, is_coloured, without_colours

# The first bytes of other kinds of file, and what to tell the user.
_OTHER_FORMATS = (
    (
        (b"\xff\xfe", b"\xfe\xff", b"#\0", b"\0#"),
        "is UTF-16 text, and dumps are UTF-8; convert it, or copy the original",
    ),
    ((b"version https://git-lfs",), "is a Git LFS pointer, not the file itself; run `git lfs pull`"),
    (
        (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!"),
        "is a compressed archive; unpack it first",
    ),
)


_FIRST_LINE = (
    rb"\s*(?:# ?IR entry|# \[No\.\d|# 1\. ?This file shows|# ?={20,}\s+# (?:The following|Graph cycle)"
    rb"|switch_(?:layer_)?input: |indirect: |subgraph (?:attr:|flag:|instance: |@)|funcgraph fg_)"
)


# The usual first lines, to recognise a file that was cut off inside its first line.
_OPENINGS = (
    b"# IR entry",
    b"#IR entry",
    b"# [No.1]",
    b"# 1.This file shows",
    b"# 1. This file shows",
    b"# " + b"=" * 200,
)


def refuse_foreign(head: bytes, file: str) -> None:
    """Raise an error that names the cause if a file with these first bytes cannot be read as it is."""
    for starts, cause in _OTHER_FORMATS:
        if head.startswith(starts):
            raise IrqueryError(cause, file)
    if head[257:262] == b"ustar" and b"\0" in head:
        raise IrqueryError("is a tar archive; unpack it first", file)
    if re.search(rb"[\x00-\x06]", head) and not starts_as_graph(head):
        raise NotAGraphError("is a binary file (such as .mindir or .pb), not a text dump", file)
    # `as_written` repairs the next two. Only a search for text, which reads the file unchanged, meets them.
    if starts_as_graph(head):
        if has_cr_line_ends(head):
            raise IrqueryError("has lines that end with CR alone; convert them with `tr '\\r' '\\n'`", file)
        if is_coloured(head):
            raise IrqueryError("holds a terminal's colour codes, which can hide text; save it without colours", file)


def starts_as_graph(head: bytes) -> bool:
    """Whether a file starts as MindSpore starts a graph file."""
    return re.match(_FIRST_LINE, without_colours(head.removeprefix(BOM))) is not None


def has_failure_arrow(text: str) -> bool:
    """Whether a text holds a part of an analyze_fail file that marks a node."""
    return re.search(syntax.HAS_FAILURE_ARROW, text.encode(errors="replace")) is not None


def is_bare_opening(head: bytes) -> bool:
    """Whether a file holds no more than the first bytes of a graph file."""
    first_line, _, rest = head.removeprefix(BOM).partition(b"\n")
    is_opening = any(opening.startswith(first_line.rstrip()) for opening in _OPENINGS)
    return is_opening and b"# The following".startswith(rest)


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
