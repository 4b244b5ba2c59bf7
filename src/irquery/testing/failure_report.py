"""What the assertions share: collecting the notes of a dump, and writing the failure message."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import TracebackType
from typing import Any, Literal

from irquery.diagnostics import listing
from irquery.dump import Dump, Path, load
from irquery.errors import IrqueryError, NoGraphFilesError
from irquery.files.modules import path_of
from irquery.files.stage_choice import LAST
from irquery.files.stage_selection import EACH, StageSelection, part_text
from irquery.gaps import Gap, Remark, as_note, as_warning, is_warning, require_proof, warn, worth_repeating
from irquery.model.graph import Module, Node, Parameter
from irquery.model.stage import as_tuple
from irquery.output.text.nodes import cells, dump_place
from irquery.output.text.terminal import escape, render, wrap
from irquery.queries.count import Bounds
from irquery.queries.job_ranks import split

__tracebackhide__ = True

Source = Path | Dump | Module
StageChoice = str | Sequence[str] | None
CompileChoice = int | str | Sequence[int | str] | None
RankChoice = int | Literal["each"] | Sequence[int | Literal["each"]] | None

_MAX_NODES = 10
_COLUMNS = 120
_NOTHING_COMPILED = (
    "hint: nothing was compiled while graphs were saved. The code may have run in PyNative mode (use mindspore.jit "
    "or GRAPH_MODE). Or MindSpore reused a cached compile, such as that of an earlier test"
)


def describe(arguments: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in arguments.items())


def show_nodes(title: str, nodes: Sequence[Node | Parameter]) -> list[str]:
    if not nodes:
        return []
    lines = [f"{title}:"]
    for node in nodes[:_MAX_NODES]:
        texts = [render([cell]) for cell in (dump_place(node), *cells(node))]
        lines.append("  " + "  ".join(filter(None, texts)))
    if len(nodes) > _MAX_NODES:
        lines.append(f"  ... and {len(nodes) - _MAX_NODES} more")
    return lines


class FailureReport:
    """A `with` block for one assertion. Inside it, any `IrqueryError` fails the test, and so does a gap."""

    def __init__(self, wanted: str) -> None:
        self.wanted = wanted
        self.remarks: list[Remark] = []
        self.dumps: list[Dump] = []
        self.part = ""
        """With `each`, the rank or the compile that is being tested."""

    def __enter__(self) -> FailureReport:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None:
            try:
                self.require_proof()
            except IrqueryError as refusal:
                error = refusal
        if isinstance(error, IrqueryError):
            details = str(error).split("\n")
            if isinstance(error, NoGraphFilesError):
                details.append(_NOTHING_COMPILED)
            raise self.failure("could not tell", details) from None
        if error is None:
            for note in dict.fromkeys(self.remarks):
                warn(note)

    def open(self, source: Source | StageSelection) -> Dump:
        """Return a dump that sends its remarks to this report."""
        if isinstance(source, Module):
            source = load(path_of(source), user_code=source.user_code)
        if not isinstance(source, StageSelection):
            source = (source if isinstance(source, Dump) else load(source))._selection
        self.dumps.append(Dump(source, self.remarks.append))
        return self.dumps[-1]

    def open_chosen(
        self, source: Source, stage: StageChoice, compile: CompileChoice, rank: RankChoice
    ) -> Iterator[Dump]:
        """Yield the chosen part of a dump: once, or once for each rank or compile."""
        given = {"rank": as_tuple(rank, "rank"), "compile": as_tuple(compile, "compile")}
        for name, words in (("rank", [EACH]), ("compile", [LAST, EACH])):
            for value in given[name]:
                if value not in words and type(value) is not int:
                    raise TypeError(f"{name} is a number or {' or '.join(map(repr, words))}, not {value!r}")
        selection = self.open(source)._selection
        self.dumps.clear()
        choice = selection.choice
        if ranks := [value for value in given["rank"] if value != EACH]:
            choice = choice._replace(ranks=ranks)
        if compiles := [value for value in given["compile"] if value != EACH]:
            choice = choice._replace(compiles=compiles)
        if stage is not None:
            if not stage:
                raise TypeError("stage is empty")
            choice = choice._replace(stage=[stage] if isinstance(stage, str) else list(stage))
        each = [name for name, values in given.items() if EACH in values]
        for part, chosen in split(selection.with_choice(choice), each).items():
            self.part = part_text(each, part)
            self.dumps.clear()
            chosen.choose()  # Report now if this part lacks the stage.
            yield self.open(chosen)
            self.require_proof()

    def require_proof(self, despite: Iterable[type[Gap]] = ()) -> None:
        """Fail if what was read so far has a gap. Keep a harmless one as a warning, which blocks no later answer."""
        require_proof("it holds", self.remarks, despite)
        self.remarks[:] = [as_warning(remark) for remark in self.remarks if is_warning(remark)]

    def meets(self, bounds: Bounds, count: int) -> bool:
        """Whether a count is within its bounds. The bounds decide which gaps are harmless."""
        is_met = bounds.are_met(count, self.remarks)
        if is_met:
            self.require_proof(despite=[Gap])
        return is_met

    def hints(self, dump: Dump, arguments: Mapping[str, Any]) -> list[str]:
        said = {as_note(remark).text for remark in self.remarks}
        return [f"hint: {hint}" for hint in dump.hints(**arguments) if hint not in said]

    def failure(self, found: str, details: Iterable[str] = ()) -> AssertionError:
        files = dict.fromkeys(stage.file for dump in self.dumps for stage in dump._selection.choose().stages)
        notes = [f"note: {note.text}" for note in worth_repeating(self.remarks)]
        if self.part:
            found = f"{self.part} {found}"
        lines = [f"wanted {self.wanted}, but {found}", *details, f"read: {listing(list(files)) or 'nothing'}", *notes]
        return AssertionError("\n".join(piece for line in lines for piece in wrap(escape(line), _COLUMNS)))
