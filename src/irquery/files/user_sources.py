"""Find the user's source files under a folder that the user named. No path from a dump is ever opened."""

from __future__ import annotations

import os
import tokenize
from collections.abc import Mapping

from irquery.errors import IrqueryError
from irquery.files.io import is_stream
from irquery.files.paths import shared_start, walk


def _reversed_parts(path: str) -> list[str]:
    return path.replace("\\", "/").split("/")[::-1]


class SourceRoot:
    """The Python files inside a folder. A link that leads out of it does not count."""

    def __init__(self, root: str) -> None:
        if not os.path.isdir(root):
            raise IrqueryError("is not a folder, so it cannot be the source root", root)
        self.root = os.path.join(os.path.realpath(root), "")
        self._by_name: dict[str, list[str]] = {}
        for folder, names in walk(root, []):
            for name in names:
                if name.endswith(".py"):
                    self._by_name.setdefault(name, []).append(os.path.join(folder, name))

    def read(self, path: str, quoted: Mapping[int, str | None]) -> list[str]:
        """Return the lines of the file that a dump calls `path`: the most similar path that has the quoted lines."""
        files = [
            file
            for file in self._by_name.get(_reversed_parts(path)[0], ())
            if os.path.realpath(file).startswith(self.root) and not is_stream(file)
        ]
        files.sort(key=lambda file: -shared_start(_reversed_parts(path), _reversed_parts(os.path.abspath(file))))
        problems = []
        for file in files:
            try:
                with tokenize.open(file) as source:
                    lines = [line.rstrip("\n") for line in source]
            except (OSError, SyntaxError, UnicodeError) as error:
                problems.append(IrqueryError(f"cannot be read: {getattr(error, 'strerror', None) or error}", file))
                continue
            stale = [number for number, text in sorted(quoted.items()) if not _has_line(lines, number, text)]
            if not stale:
                return lines
            problems.append(IrqueryError("is not the line that the dump quotes; the file has changed", file, stale[0]))
        raise problems[0] if problems else IrqueryError("is not under the source root", path)


def _has_line(lines: list[str], number: int, text: str | None) -> bool:
    if number < 1:  # Old releases print 0 or -1 for code that has no line.
        return True
    return number <= len(lines) and (not text or lines[number - 1].strip() == text.strip())
