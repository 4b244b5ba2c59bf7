"""Read CSV tables: as MindSpore writes them, and as a spreadsheet saves them again."""

from __future__ import annotations

import codecs
import csv
import re
from collections.abc import Callable, Iterable, Sequence
from io import BytesIO, TextIOWrapper
from itertools import islice
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.files.io import open_source

_ROWS_ABOVE_HEADER = 20


class Table(NamedTuple):
    """`rows` are those under the header, by their numbers. Empty rows and repeats of the header are left out."""

    header: list[str]
    rows: dict[int, list[str]]
    has_open_end: bool
    """Whether the last line has no line break, as when the file was cut."""


def _read_text(file: str) -> str:
    with open_source(file) as source:
        data = source.read()
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")


def _rows(text: str, delimiter: str, file: str, most: int | None = None) -> list[list[str]]:
    lines = TextIOWrapper(BytesIO(text.encode()), "utf-8")  # A StringIO would take four bytes for each character.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        return [[cell.strip() for cell in row] for row in islice(reader, most)]
    except csv.Error as error:
        raise IrqueryError(f"is not a CSV table: {error}", file) from None


def read_rows(file: str) -> list[list[str]]:
    """Return the rows of a file that has no header."""
    return _rows(_read_text(file), ",", file)


def plain_title(title: str) -> str:
    """Return `task duration` for `Task Duration(us)` and for `task_duration`."""
    return " ".join(title.partition("(")[0].replace("_", " ").lower().split())


def read_table(file: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    """Return the table under the first row whose plain titles pass `is_header`, or None if there is no such row."""
    text = _read_text(file)
    if not text.strip():
        raise IrqueryError("is empty", file)
    for delimiter in ",;\t|":
        for place, header in enumerate(_rows(text, delimiter, file, _ROWS_ABOVE_HEADER)):
            if is_header([plain_title(title) for title in header]):
                body = enumerate(_rows(text, delimiter, file)[place + 1 :], place + 2)
                rows = {number: cells for number, cells in body if any(cells) and cells != header}
                while not header[-1]:
                    header = header[:-1]
                return Table(header, rows, not text.endswith(("\n", "\r")))
    return None


def find_whole_number(text: str) -> int | None:
    """A spreadsheet can group the digits, or add `.0`."""
    found = re.fullmatch(r"(\d+|\d{1,3}(?:[^\w]\d{3})+)(?:[.,]0{1,2})?", text)
    return int(re.sub(r"\D", "", found[1])) if found else None


def number_reader(cells: Iterable[str]) -> Callable[[str], float]:
    """Return a function that reads the numbers of one table. It raises ValueError for any other text."""
    if _has_decimal_comma(list(cells)):
        return lambda text: float(text.replace(".", "").replace(",", "."))
    return lambda text: float(text.replace(",", ""))


def _has_decimal_comma(numbers: Sequence[str]) -> bool:
    """A comma separates thousands only in a table that has decimal points."""
    if not any("," in number for number in numbers):
        return False
    point_after_comma = r",.*\.[^,]*$"
    point_that_is_not_for_thousands = r"^-?0\.|\.(?!\d{3}(?:[.,]|$))"
    return not any(re.search(f"{point_after_comma}|{point_that_is_not_for_thousands}", each) for each in numbers)
