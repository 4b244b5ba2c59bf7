"""Tell the files and folders that MindSpore wrote from those that others left among them."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from irquery.diagnostics import listing, plural
from irquery.files.paths import rank_in_name
from irquery.files.stage_names import FAILURE, VERBOSE_FOLDER, FileName, is_graph_name, may_come_last, parse_name
from irquery.gaps import LeftOut, Note

_NUMBER = re.compile(r"\d+")
_COUNTER_LIMIT = 1_000_000
"""A longer number in a name is a date or a time."""


def copies_among(names: Iterable[str], originals: Collection[str]) -> set[str]:
    """Return the names that hold the name of another file, apart from its extension: `old_NAME`, `NAME (1)`."""
    stems = {name: re.sub(r"\.(?:ir|dat|npy|bin|csv)\Z", "", name) for name in originals}
    numbers = {name: _NUMBER.findall(stem) or [""] for name, stem in stems.items()}
    # Look each original up by its rarest number, so that not all pairs of names are compared.
    times = Counter(number for own in numbers.values() for number in own)
    by_number: dict[str, list[str]] = {}
    for name, own in numbers.items():
        by_number.setdefault(min(own, key=times.__getitem__), []).append(name)
    copies = set()
    for name in names:
        for number in by_number.keys() & ["", *_NUMBER.findall(name)]:
            if any(stems[each] in name and stems[each] != stems.get(name) for each in by_number[number]):
                copies.add(name)
    return copies


def written_graph_names(names: Sequence[str]) -> set[str]:
    """Return the names that MindSpore gave to the graphs in a folder. There are none if they were all renamed."""
    parsed = {name: parse_name(name) for name in names if name.endswith((".ir", ".dat")) or "." not in name}
    counted = {
        name: each for name, each in parsed.items() if each.counter is not None and each.counter < _COUNTER_LIMIT
    }
    # Some files of the back end have no extension.
    known = {name for name in counted if is_graph_name(name) or name.startswith("hwopt_")}
    if known:
        known -= copies_among(known, known)
        written = known | _other_graph_names(counted, known)
        stems = {parsed[name].stem for name in written}
        # Up to 1.1, a .dat file has no counter.
        written |= {name for name in parsed if name.endswith(".dat") and name.removesuffix(".dat") in stems}
    elif "0_parse.ir" in names:  # 0.x has no counter.
        written = {name for name in parsed if is_graph_name(name)}
        written -= copies_among(written, written)
    else:
        return set()
    return written | {name for name in names if is_failure_name(name)}


def _other_graph_names(counted: dict[str, FileName], known: set[str]) -> set[str]:
    """Any pass can write a graph under a name of its own. It then has a counter that no other file has."""
    stages = {counted[name].stage for name in known}
    counters = {counted[name].counter or 0 for name in known}
    last = max(counters)
    others = set()
    for name, each in counted.items():
        is_new = each.kind == "other" and each.stage not in stages and each.counter not in counters
        if is_new and ((each.counter or 0) < last or may_come_last(each.stage)):
            others.add(name)
    return others - copies_among(others, known | others)


def is_failure_name(name: str) -> bool:
    return re.fullmatch(rf"{FAILURE}(?:_\d{{1,3}})?\.(?:ir|dat)", name) is not None


def is_stray_rank_folder(folder: str) -> bool:
    """Whether a folder such as `rank_1_old` stands beside a folder that MindSpore made for a rank."""
    parent, name = os.path.split(folder)
    if rank_in_name(name) is not None or not re.search(r"(?i)(?<![a-z])rank[_-]?\d", name):
        return False
    try:
        return any(rank_in_name(each) is not None for each in os.listdir(parent or os.curdir))
    except OSError:
        return False


def folder_inside_dump(folder: str, dumps: Collection[str]) -> str | None:
    """If a folder lies in one of these dumps, under a name that is not MindSpore's, return that stray folder."""
    while folder not in ("", parent := os.path.dirname(folder)):
        name = os.path.basename(folder)
        # The pytest plugin gives child processes the folder `child`.
        if parent in dumps and name not in (VERBOSE_FOLDER, "om", "child") and rank_in_name(name) is None:
            return folder
        folder = parent
    return None


def skipped_note(paths: Sequence[str]) -> Note:
    count = plural(len(paths), "path")
    return Note("note", f"skipped {count} that MindSpore did not write; name one to read it: {listing(paths, 4)}")


def other_run_gap(folder: str) -> LeftOut:
    """A folder may be a backup, or another run that the user wants to count."""
    return LeftOut(f"skipped {folder}, which may be a backup or another run; name it to read it, or move it away")
