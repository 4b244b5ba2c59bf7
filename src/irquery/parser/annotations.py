"""Turn the comment lines under a node into call stacks, outermost frame first."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from irquery.model.locations import Frame, Stack
from irquery.parser import cache
from irquery.parser.lark_backend import UNREADABLE
from irquery.parser.transformers.lines import Located


class Stacks(NamedTuple):
    own: Stack
    fused: tuple[Stack, ...]
    forward: tuple[Stack, ...]
    is_old: bool
    """Whether the release printed the innermost frame first."""
    unreadable: tuple[bytes, ...]


def _read(is_old: bool, has_whole_stacks: bool, text: bytes) -> Stacks:
    own: list[Frame] = []
    candidates: dict[str, list[list[Frame]]] = {"fused": [], "forward": []}
    current, section = own, None
    unreadable = []
    has_dashes = in_comment = False
    comment_indent = 0
    for line in text.split(b"\n"):
        stripped = line.strip()
        if not stripped.strip(b"."):
            continue
        if in_comment and line.index(stripped[:1]) > comment_indent:
            continue  # The user's own comments, which may look like anything.
        note = cache.notes[stripped]
        in_comment = stripped == b"# Comment:"
        if in_comment:
            comment_indent = line.index(b"#")
        if type(note) is Located:
            has_dashes = has_dashes or note.opens_stack
            is_old = is_old or note.is_old or has_dashes
            # A file that keeps one frame a node lists one plain frame for each candidate.
            stands_alone = is_old and not has_dashes and not has_whole_stacks
            if section is not None and current and (note.opens_stack or stands_alone):
                section.append(current := [])
            current.append(note.frame)
        elif note is UNREADABLE:
            unreadable.append(stripped)
        elif note.kind in candidates:
            section = candidates[note.kind]
            section.append(current := [])
    step = -1 if is_old else 1
    fused, forward = (tuple(tuple(stack[::step]) for stack in each) for each in candidates.values())
    return Stacks(tuple(own[::step]), fused, forward, is_old, tuple(unreadable))


STACKS = {
    (is_old, is_whole): cache.Memo(partial(_read, is_old, is_whole))
    for is_old in (False, True)
    for is_whole in (False, True)
}
"""By whether the release is known to be 1.x, and whether the file has whole stacks."""
