"""Take from a log of any size the parts that may tell of an error, with one fast search and little memory."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import stringzilla

from irquery.errors import IrqueryError
from irquery.files.io import open_source
from irquery.parser.encoding import decode

_PIECE_SIZE = 1 << 18
_WHOLE_SIZE = 1 << 20
_EDGE = 1 << 16
"""The start of a log is always kept, since it tells of libraries that could not be loaded. So is its end."""
_MARKS = {b"Traceback (most": (150, 100), b"[ERROR]": (12, 1), b"[CRITICAL]": (12, 1)}
"""For each mark, how many bytes after it tell one error from another, and how many of its places in a piece count."""
_LONGEST_PREFIX = 80
_TIME = re.compile(rb"[\d/-]{8,}|\d+:\d\d[\d:.,]*|\d+\.\d{3,}")
_MOST_ERRORS = 300
_MOST_BYTES = 1 << 22
_WIDEST_MARGIN = 48_000

GAP = "\f"
"""A line that stands where a part of the log was left out."""
CELL = "\x1ecell "
"""With its number, the line before the output of a notebook's cell."""


def _errors_in(piece: bytes) -> Iterator[tuple[bytes, int]]:
    """Yield each marked place with its text. That has the rank of the line's prefix, and no other number."""
    for mark, (length, most) in _MARKS.items():
        place = -1
        for _ in range(most):
            place = stringzilla.find(piece, mark, place + 1)
            if place < 0:
                break
            prefix = piece[max(0, place - _LONGEST_PREFIX) : place].rpartition(b"\n")[2]
            text = piece[place : place + len(mark) + 2 * length].translate(None, b"0123456789")
            yield _TIME.sub(b"", prefix) + text[: len(mark) + length], place


def _spans(source: BinaryIO) -> list[tuple[int, int]]:
    """Return the parts around the first and the last place of each error. If there are too many, the latest stay."""
    places: dict[bytes, tuple[int, int]] = {}
    size, previous = 0, b""
    for piece in iter(partial(source.read, _PIECE_SIZE), b""):
        seam = previous[-_LONGEST_PREFIX:] + piece[:_LONGEST_PREFIX]
        for start, data in ((size - len(previous[-_LONGEST_PREFIX:]), seam), (size, piece)):
            for text, place in _errors_in(data):
                first, _ = places.pop(text, (start + place, 0))
                places[text] = first, start + place
                if len(places) > _MOST_ERRORS:
                    del places[next(iter(places))]
        size, previous = size + len(piece), piece
    marked = {place for both in places.values() for place in both}
    margin = min(_WIDEST_MARGIN, _MOST_BYTES // (2 * len(marked) + 1))
    return sorted([(0, _EDGE), (size - _EDGE, size), *((place - margin, place + margin) for place in marked)])


def read_excerpts(file: str) -> str:
    """Return the text of a log, or for a long one the parts around its errors. A notebook gives its outputs."""
    with open_source(file) as source:
        if file.endswith(".ipynb"):
            return _notebook_outputs(source.read(), file)
        start_of_log = source.read(_WHOLE_SIZE + 1)
        if len(start_of_log) <= _WHOLE_SIZE:
            return decode(start_of_log)
        source.seek(0)
        parts, done = [], 0
        for start, end in _spans(source):
            if end > done:
                source.seek(max(start, done))
                if start > done:
                    source.readline(_EDGE)
                    parts.append(f"\n{GAP}\n".encode())
                parts.append(source.read(max(0, end - source.tell())) + source.readline(_EDGE))
                done = source.tell()
    return decode(b"".join(parts))


def _notebook_outputs(data: bytes, file: str) -> str:
    lines = []
    try:
        for number, cell in enumerate(json.loads(data)["cells"], 1):
            lines.append(f"{CELL}{cell.get('execution_count') or number}")
            for output in cell.get("outputs", ()):
                lines.append("\n".join(output.get("traceback", ())) + "".join(output.get("text", ())))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise IrqueryError("is not a whole Jupyter notebook", file) from None
    return "\n".join(lines)
