"""Take from a log of any size the parts that may tell of an error, in one pass and with little memory."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterator
from functools import partial

import stringzilla

from irquery.errors import IrqueryError
from irquery.files.io import open_source
from irquery.parser.encoding import decode

_PIECE_SIZE = 1 << 16
_SEAM = 32
_PIECES_AFTER_A_MARK = 2
_WHOLE_PIECES = 8
"""The start of a log is always kept. It tells of libraries that could not be loaded."""
_MARKS = {
    b"Traceback (most": (6, 16),
    b"[ERROR]": (2, 6),
    b"[CRITICAL]": (1, 2),
    b"Error:": (1, 3),
    b"------\n": (1, 3),
}
"""For each mark, how many of the first and of the last pieces that have it are kept."""
GAP = "\f"
"""A line that stands where a part of the log was left out."""

_Window = dict[int, bytes]


def _windows(pieces: Iterator[bytes]) -> list[_Window]:
    """Return some pieces with their neighbours, by their numbers."""
    start: _Window = {}
    first: dict[bytes, list[_Window]] = {mark: [] for mark in _MARKS}
    last = {mark: deque[_Window](maxlen=most) for mark, (_, most) in _MARKS.items()}
    recent: deque[_Window] = deque(maxlen=_PIECES_AFTER_A_MARK)
    previous = b""
    for number, piece in enumerate(pieces):
        if number < _WHOLE_PIECES:
            start[number] = piece
        for earlier in recent:
            earlier[number] = piece
        window, seam = {number - 1: previous, number: piece}, previous[-_SEAM:] + piece[:_SEAM]
        for mark, (most, _) in _MARKS.items():
            if stringzilla.contains(piece, mark) or mark in seam:
                (first[mark] if len(first[mark]) < most else last[mark]).append(window)
        recent.append(window)
        previous = piece
    return [start, *recent, *(window for mark in _MARKS for window in (*first[mark], *last[mark]))]


def read_excerpts(file: str) -> str:
    """Return the text of a log, or for a long one the parts around its errors. A notebook gives its outputs."""
    with open_source(file) as source:
        if file.endswith(".ipynb"):
            return _notebook_outputs(source.read(), file)
        windows = _windows(iter(partial(source.read, _PIECE_SIZE), b""))
    pieces = {number: piece for window in windows for number, piece in window.items()}
    gap = f"\n{GAP}\n".encode()
    return decode(b"".join(pieces[n] if n < 1 or n - 1 in pieces else gap + pieces[n] for n in sorted(pieces)))


def _notebook_outputs(data: bytes, file: str) -> str:
    try:
        outputs = [output for cell in json.loads(data)["cells"] for output in cell.get("outputs", ())]
        return "\n".join("\n".join(output.get("traceback", ())) + "".join(output.get("text", ())) for output in outputs)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise IrqueryError("is not a whole Jupyter notebook", file) from None
