"""Tell from its first bytes what kind of file something is."""

from __future__ import annotations

import re

from irquery.errors import IrqueryError, NotAGraphError
from irquery.parser.encoding import BOM

HEAD_SIZE = 4096


_FOREIGN = (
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


_OPENINGS = (b"# IR entry", b"#IR entry", b"# [No.1]", b"# 1.This file shows", b"# " + b"=" * 200)


def refuse_foreign(head: bytes, file: str) -> None:
    """Raise an error that names the cause if a file that starts so is not text of ours."""
    for starts, cause in _FOREIGN:
        if head.startswith(starts):
            raise IrqueryError(cause, file)
    if head[257:262] == b"ustar" and b"\0" in head:
        raise IrqueryError("is a tar archive; unpack it first", file)
    if re.search(rb"[\x00-\x06]", head) and not starts_as_graph(head):
        raise NotAGraphError("is a binary file (such as .mindir or .pb), not a text dump", file)


def starts_as_graph(head: bytes) -> bool:
    """Whether a file starts as MindSpore starts a graph file."""
    return re.match(_FIRST_LINE, head.removeprefix(BOM)) is not None


def is_bare_opening(head: bytes) -> bool:
    """Whether a file holds no more than the first bytes of a graph file."""
    first, _, rest = head.removeprefix(BOM).partition(b"\n")
    return any(opening.startswith(first.rstrip()) for opening in _OPENINGS) and b"# The following".startswith(rest)
