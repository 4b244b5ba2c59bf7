"""Recognise the names that editors, file managers and people give to a copy of a file or a folder."""

from __future__ import annotations

import re

from irquery.files.stage_names import parse_name

_MARK = (
    r"(?:~|\.~\d+~|[._-](?:bak|backup|orig|copy)\d*|\.(?:old|save)|(?: -)? (?:copy|副本)(?: \d+)?| ?\((?:\d+|copy)\))"
)
_MARKED = re.compile(rf"(?:copy of )?(.+?){_MARK}{{0,4}}(\.ir|\.dat|\.txt)?{_MARK}{{0,4}}", re.IGNORECASE)
_AFTER_EXTENSION = re.compile(r"[.#]?(.+\.(?:ir|dat))[^a-zA-Z].*")
_AFTER_COUNTER = re.compile(r"(.+_\d{4,})\D.*?(\.ir|\.dat)?")


def without_copy_marks(name: str) -> str:
    """Return `dump` for `dump.bak`, `dump copy` or `dump (1)`, and any other name as it is."""
    found = _MARKED.fullmatch(name)
    return found[1] + (found[2] or "") if found else name


def original_name(name: str) -> str:
    """Return the name of the graph file that this one is a copy of, or the name itself."""
    if not name.endswith((".ir", ".dat")) and (found := _AFTER_EXTENSION.fullmatch(name)):
        name = found[1]
    name = without_copy_marks(name)
    parsed = parse_name(name)
    # MindSpore writes nothing after the counter, so any text there was added by someone else.
    if parsed.kind != "other" and parsed.counter is None and (found := _AFTER_COUNTER.fullmatch(name)):
        return found[1] + (found[2] or "")
    return name
