"""What an answer lacks. Only this module turns a gap into a note, a warning, an error or a refused verdict."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from irquery.diagnostics import plural
from irquery.errors import IrqueryError, IrqueryWarning

if TYPE_CHECKING:
    from irquery.model.stage import Stage

_MOST_NAMED_NODES = 5

Kind = Literal["read", "note", "warning", "substitute", "floor", "doubt"]


class Note(NamedTuple):
    """A message about an answer. `read` and `note` only inform, and `warning` says that the answer may not be the
    one that was meant. Users get a gap as a note too, with one of the other kinds.
    """

    kind: Kind
    text: str


class Undecided(NamedTuple):
    """A node for which the selectors answer "unknown". `is_counted` is their best guess. `line` is in the dump."""

    text: str
    line: int
    is_counted: bool
    stage: Stage | None = None


@dataclass(frozen=True)
class Gap:
    """A reason why an answer proves less than it seems to. With a `file`, the text goes on from its name."""

    text: str
    file: str | None = None
    line: int | None = None
    nodes: tuple[Undecided, ...] = field(default=(), compare=False)
    """If there are any, the gap is about these nodes alone. A count is then known to lie in a range."""


class Missing(Gap):
    """The dump lacks the stage that was meant, and others were read. So a zero proves nothing."""


class Damaged(Gap):
    """A file that the answer rests on cannot be read whole. The query ends with an `IncompleteError`."""


class Unsure(Gap):
    """The answer may be too high or too low."""


class LeftOut(Gap):
    """There may be more than was found, so the answer is only a lower bound."""


class Slip(Gap):
    """The question is probably not the one that was meant, so a zero proves nothing."""


Remark = Note | Gap
Notify = Callable[[Remark], None]
OnNote = Callable[[Note], None]
"""What a user gives as `on_note`."""

_KINDS: dict[type[Gap], Kind] = {Missing: "substitute", LeftOut: "floor", Slip: "warning"}
_LABELS = {"floor": "note", "doubt": "warning", "substitute": "warning"}


def as_note(remark: Remark) -> Note:
    if isinstance(remark, Note):
        return remark
    text = f"{remark.file} {remark.text}" if remark.file else remark.text
    return Note(_KINDS.get(type(remark), "doubt"), text)


def as_warning(remark: Remark) -> Note:
    """Return a gap as a note that blocks nothing. This is for a gap in something that is only shown."""
    return remark if isinstance(remark, Note) else Note("warning", as_note(remark).text)


def as_error(gap: Damaged, file: str) -> IrqueryError:
    """`file` is the one that was asked about. The gap may be in another."""
    return IrqueryError(gap.text, gap.file or file, gap.line)


def with_prefix(prefix: str, remark: Remark) -> Remark:
    text = prefix + as_note(remark).text
    return remark._replace(text=text) if isinstance(remark, Note) else replace(remark, text=text, file=None)


def label_of(note: Note) -> str:
    """Return the word that a command prints before a note."""
    return _LABELS.get(note.kind, note.kind)


def undecided_nodes(remark: Remark) -> tuple[Undecided, ...]:
    return remark.nodes if isinstance(remark, Gap) else ()


def is_about_any(remark: Remark, places: Container[tuple[str, int]]) -> bool:
    """Whether a remark concerns one of some nodes, which are given by file and line."""
    nodes = undecided_nodes(remark)
    return not nodes or any(node.stage is None or (node.stage.file, node.line) in places for node in nodes)


def is_warning(remark: Remark) -> bool:
    """Whether a remark limits the answer. `-q` keeps it, `--strict` fails on it, and Python warns of it."""
    return as_note(remark).kind not in ("read", "note")


def warning_texts(remarks: Iterable[Remark]) -> list[str]:
    return list(dict.fromkeys(as_note(remark).text for remark in remarks if is_warning(remark)))


def worth_repeating(remarks: Iterable[Remark]) -> list[Note]:
    """Return the notes for a report that names its files by itself."""
    return [note for note in dict.fromkeys(map(as_note, remarks)) if note.kind != "read"]


def require_proof(claim: str, remarks: Iterable[Remark], despite: Iterable[type[Gap]] = ()) -> None:
    """Raise if there is a gap. `despite` names the kinds of gap that cannot make this claim false."""
    harmless = tuple(despite)
    for remark in remarks:
        if isinstance(remark, Gap) and not isinstance(remark, harmless):
            lines = [f"cannot prove that {claim}: {as_note(remark).text}"]
            for node in remark.nodes[:_MOST_NAMED_NODES]:
                lines.append(f"  {node.stage.file if node.stage else 'line'}:{node.line}  {node.text}")
            raise IrqueryError("\n".join(lines))


def require_no_warning(remarks: Iterable[Remark]) -> None:
    if texts := warning_texts(remarks):
        raise IrqueryError(f"{plural(len(texts), 'warning')}, and --strict allows none")


def notifier(on_note: OnNote | None) -> Notify:
    """Return what sends remarks to a user's `on_note`. Without one, they become Python's warnings."""
    if on_note is None:
        return warn
    return lambda remark: on_note(as_note(remark))


def ignore(remark: Remark) -> None:
    """Take the remarks of a side question, such as that of a hint, on which no answer rests."""


def warn(remark: Remark) -> None:
    """Give a Python warning at the caller's line, unless the remark only informs."""
    if is_warning(remark):
        warnings.warn(as_note(remark).text, IrqueryWarning, stacklevel=_caller_stack_level())


def _caller_stack_level() -> int:
    """Return the `stacklevel` of the nearest frame outside irquery, counted from the function that calls this."""
    package = os.path.dirname(__file__) + os.sep
    frame = inspect.currentframe()
    level = 0
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level += 1
    return level
