"""The other files that give a module its lines, and the gap that is left where one cannot be used."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.gaps import Damaged, Gap, Unsure
from irquery.model.graph import Module
from irquery.model.locations import Frame
from irquery.parser.integrity import find_damage, find_truncation, has_data

_AS_PRINTED = "so lines are as printed, and some may be wrong"


class OtherFile(NamedTuple):
    """`conflict` says what proves that it is of another process, if anything does."""

    path: str
    conflict: str | None

    def open(self, read: Callable[[str], Module]) -> Module | Gap | None:
        """Return None if the file was written with too little detail to be of use."""
        try:
            module = read(self.path)
            damage = first_damage(module)
        except IrqueryError as error:
            damage = error
        if damage:
            return Damaged(f"is of no use, {_AS_PRINTED}: {damage.message}", self.path, damage.line)
        if self.conflict:
            return of_another_run(self.path, self.conflict)
        return module if has_data(module, "types") else None


class Role(NamedTuple):
    """All that the lines of a file depend on, beside its own bytes."""

    is_call_tree: bool = False
    is_before_inlining: bool = False
    is_part_of_cut_graph: bool = False
    source: OtherFile | None = None
    """The earlier stage that gives it its lines."""
    bodies: OtherFile | None = None
    """The stage that prints the graphs of its fused kernels."""


ALONE = Role()


def first_damage(module: Module) -> IrqueryError | None:
    return find_truncation(module) or next(iter(find_damage(module)), None)


def of_another_run(path: str, cause: str) -> Gap:
    return Unsure(f"is of another run, {_AS_PRINTED}: {cause}", path)


def find_edited_line(earlier: Iterable[Frame], later: Iterable[Frame]) -> str | None:
    """Say so if two files quote different text for one line of the program."""
    texts = {frame[:2]: frame.text for frame in earlier}
    edited = []
    for frame in later:
        text = texts.get(frame[:2])
        if text and frame.text and text.strip() != frame.text.strip():
            edited.append(frame)
    return f"the two files quote different source text for {min(edited, key=str)}" if edited else None
