"""What every selector does: it tests a node, and can say why the node failed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from irquery.engine.results import FileResult
from irquery.errors import IrqueryError
from irquery.parser.lazy.module import FileModule
from irquery.parser.prefilters import Prefilter


class Filter:
    needs: tuple[str, ...] = ()
    """The kinds of data that a file must have."""

    def prefilter_for(self, module: FileModule) -> Prefilter | None:
        """Return a quick test that every matching node passes, if there is one."""
        return None

    def test(self, node: Any) -> bool:
        raise NotImplementedError

    def why_not(self, node: Any) -> str:
        raise NotImplementedError

    def filter(self, module: FileModule, nodes: list[Any], result: FileResult) -> list[Any]:
        """Return the nodes that pass, and note in `result` what makes that uncertain."""
        return [node for node in nodes if self.test(node)]


def report_raw(module: FileModule, result: FileResult, part: str, words: Sequence[str] = ("",)) -> None:
    """Make it a problem if an unreadable part, met so far, holds one of the words."""
    for raw in module.unparsed_so_far():
        if raw.part == part and any(word in raw.text for word in words):
            message = f"cannot read the {part} here, so some matches may be missing: {raw.text[:60]!r}"
            result.problems.append(IrqueryError(message, module.file, raw.line))
            return
