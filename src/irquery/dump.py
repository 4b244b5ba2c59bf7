"""`load`, `parse` and `Dump`: the interface that Python programs and the commands use.

Each query is imported where it is used, so that a program imports only what it needs.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, TypeVar

from irquery.diagnostics import listing
from irquery.errors import IncompleteError, IrqueryError
from irquery.files.catalog import Catalog
from irquery.files.io import read_once
from irquery.files.stage_choice import LAST, Choice
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Notify, OnNote, notifier
from irquery.model.locations import package_names
from irquery.model.stage import Ranks, as_tuple

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from irquery.files.line_count import Text
    from irquery.model.graph import Module, Node, Parameter
    from irquery.model.stage import Stage
    from irquery.queries.check import Check
    from irquery.queries.collectives.check import Verdict
    from irquery.queries.compiles import Compile
    from irquery.queries.cost.rows import Cost
    from irquery.queries.cost.step_memory import PeakMemory
    from irquery.queries.count import Step
    from irquery.selectors.group_keys import Key
    from irquery.selectors.selector import Selectors

Path = str | os.PathLike[str]
_Item = TypeVar("_Item")


def load(
    *paths: Path | Iterable[Path],
    stage: str | Sequence[str] | None = None,
    compile: int | str | Sequence[int | str] | None = None,
    rank: Ranks = None,
    jobs: int | None = None,
    on_note: OnNote | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    user_code: str | Sequence[str] = (),
    graph_id: int | None = None,
) -> Dump:
    """List the dump files in some files, folders or globs. Nothing is parsed until it is asked for.

    `stage` is a name, a glob, `NAME#K` or `all`; `compile` is a number or `last`. These and `rank` also take a list,
    which means "or". `jobs` is the number of processes, and 0 means all cores on big inputs.
    `on_note` receives each `Note`; without it, important notes become an `IrqueryWarning`.
    `on_progress` receives the bytes done and the total.
    `user_code` names installed packages whose lines count as yours. `graph_id` chooses one back-end graph.
    """
    flat: list[Path] = []
    for path in paths:
        if isinstance(path, str | os.PathLike):
            flat.append(path)
        else:
            flat.extend(path)
    compiles = as_tuple(compile, "compile")
    for each in compiles:
        if each != LAST and not isinstance(each, int):
            raise IrqueryError(f"compile is a number or 'last', not {each!r}")
    catalog = Catalog([read_once(os.fspath(path)) for path in flat])
    selection = StageSelection(catalog, user_code=package_names(user_code), jobs=jobs, progress=on_progress)
    choice = Choice(_stage_names(stage or ()), compiles, as_tuple(rank, "rank"), graph_id)
    return Dump(selection.with_choice(choice), notifier(on_note), is_kept=True)


def _stage_names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def parse(text: str | bytes, file: str = "<text>") -> Module:
    """Parse the text of one dump file, or a few nodes cut from one."""
    from irquery.origins.reader import tracer_for
    from irquery.parser.encoding import as_written
    from irquery.parser.integrity import find_truncation
    from irquery.parser.lazy.module import parse_module

    module = parse_module(as_written(text.encode("utf-8", "replace") if isinstance(text, str) else text), file)
    module.tracer = tracer_for(module)
    if truncation := find_truncation(module):
        raise IncompleteError.of([truncation], module)
    return module


class Dump:
    """Some dump files, and a choice of stages among them. Made by `load`.

    Selectors are keyword arguments named as the commands' options: `nodes`, `op`, `not_op`, `at`, `near`, `layer`,
    `scope`, `graph`, `callee`, `attr`, `dtype`, `device_dtype`, `shape`, `forward`, `backward`, `phase`, `match`.
    A list means "or". With `trust_names=True`, no name is taken for a typo or for another operator's.
    A query raises an error if the files have changed since `load`.
    One that could read only a part of its input raises `IncompleteError`.
    """

    def __init__(self, selection: StageSelection, notify: Notify, is_kept: bool = False) -> None:
        """`is_kept` says that time may pass between the queries, so that each must check the files first."""
        self._last_selection = selection
        self._notify = notify
        self._is_kept = is_kept

    def __repr__(self) -> str:
        return f"<Dump {listing(self._last_selection.catalog.paths, 4)}>"

    @property
    def _selection(self) -> StageSelection:
        if self._is_kept:
            self._last_selection = replace(self._last_selection, catalog=self._last_selection.catalog.as_of_now())
        return self._last_selection

    def stage(self, name: str | Sequence[str]) -> Dump:
        """Return the same dump, with another stage chosen."""
        selection = self._selection
        choice = selection.choice._replace(stage=_stage_names(name))
        return Dump(selection.with_choice(choice), self._notify, self._is_kept)

    def before(self) -> Dump:
        """Return the same dump, with the stage just before the chosen one. It is an error if that file is missing."""
        return Dump(self._selection.predecessors(), self._notify)

    def split(self, *keys: Literal["rank", "compile"]) -> dict[tuple[int, ...], Dump]:
        """Return a dump for each rank, each compile, or each pair of them, by their numbers.

        It is an error if the job has ranks that are not here, unless `load` was given the ranks.
        """
        from irquery.queries.job_ranks import split

        parts = split(self._selection, keys)
        return {numbers: Dump(part, self._notify, self._is_kept) for numbers, part in parts.items()}

    def stages(self) -> list[Stage]:
        """Return the stages, in the order in which they were written."""
        from irquery.queries.stages import list_stages

        return list_stages(self._selection, self._notify)

    def compiles(self) -> list[Compile]:
        """Return each compile's function and arguments, and what differs from the last compile of that function."""
        from irquery.queries.compiles import list_compiles

        return list_compiles(self._selection, self._notify)

    def modules(self) -> list[Module]:
        """Return the chosen files, parsed: by default each compile's `validate`."""
        from irquery.queries.find import modules

        return modules(self._selection, self._notify)

    def count(
        self,
        text: str | None = None,
        *,
        regex: str | None = None,
        ignore_case: bool = False,
        params: bool = False,
        **selectors: Unpack[Selectors],
    ) -> int:
        """Count the lines that hold `text`, or the selected nodes. `regex` is `basic` or `extended`.

        With `params`, count what `find_params` lists.
        """
        from irquery.queries.count import Question, count

        return count(self._selection, self._notify, Question(_text(text, regex, ignore_case), selectors, params))

    def count_by(
        self,
        key: str | Sequence[str],
        text: str | None = None,
        *,
        regex: str | None = None,
        ignore_case: bool = False,
        params: bool = False,
        **selectors: Unpack[Selectors],
    ) -> dict[Key, int]:
        """Count by a key of `--by`, such as `op`, `line`, `layer`, `phase`, `attr:KEY` or `rank`.

        A list of keys gives one entry for each combination, with a tuple as its key.
        """
        from irquery.queries.count import Question, count_by
        from irquery.selectors.group_keys import TRUST_NAMES

        if text is None and selectors.keys() <= {TRUST_NAMES}:
            selectors["nodes"] = True
        return count_by(
            self._selection, self._notify, key, Question(_text(text, regex, ignore_case), selectors, params)
        )

    def cost(
        self,
        by: str | Sequence[str] | None = None,
        *,
        depth: int | None = None,
        profile: Path | None = None,
        against: Path | Dump | None = None,
        **selectors: Unpack[Selectors],
    ) -> list[Cost]:
        """Sum FLOPs and bytes by the keys of `count_by`, the most costly first.

        The key is `line` by default. A `depth` keeps that many segments of each scope or layer. By itself it
        sums by scope, or by layer where the scopes name no cells.
        `profile` is the profiler's folder or table, and adds `time_ms`.
        With `against`, each row has the `other` one of that dump, and the largest change comes first.
        """
        from irquery.queries.cost.rows import compared
        from irquery.queries.cost.table import cost

        if against is not None and profile is not None:
            raise IrqueryError("a profile is of one run, so it cannot be used in a comparison")
        rows = cost(
            self._selection, self._notify, by, depth, selectors, None if profile is None else os.fspath(profile)
        )
        if against is None:
            return rows
        return compared(rows, cost(self._like_this(against), self._notify, by, depth, selectors))

    def _like_this(self, other: Path | Dump) -> StageSelection:
        """A path gets the choice of stage, compile and rank that this dump has."""
        if isinstance(other, Dump):
            return other._selection
        ours = self._selection
        return replace(ours, catalog=Catalog([read_once(os.fspath(other))])).with_choice(ours.choice)

    def peak_memory(
        self, by: str | Sequence[str] | None = None, *, depth: int | None = None, against: Path | Dump | None = None
    ) -> list[PeakMemory]:
        """Return the most memory that tensors take at one time, for each compile and rank.

        It is worked out from `graph_build`. The results that are alive then are split by the keys of `cost`.
        With `against`, only the training steps are returned, each with the `other` one of that dump.
        """
        from irquery.queries.cost.peak import compared_peaks, peak_memory

        peaks = peak_memory(self._selection, self._notify, by, depth)
        if against is None:
            return peaks
        return compared_peaks(peaks, peak_memory(self._like_this(against), self._notify, by, depth))

    def trace(
        self,
        text: str | None = None,
        *,
        regex: str | None = None,
        ignore_case: bool = False,
        **selectors: Unpack[Selectors],
    ) -> list[Step]:
        """Count at every stage. The stages of one graph stay together, in order."""
        from irquery.queries.count import Question, trace

        return trace(self._selection, self._notify, Question(_text(text, regex, ignore_case), selectors))

    def find(self, **selectors: Unpack[Selectors]) -> list[Node]:
        """Return the selected nodes, in the order of their files."""
        return _collect(self.iter_find(**selectors))

    def iter_find(self, **selectors: Unpack[Selectors]) -> Iterator[Node]:
        """Yield the selected nodes, holding one file at a time."""
        from irquery.queries.find import find
        from irquery.selectors.selector import Selector

        return find(self._selection, self._notify, Selector(selectors))

    def find_params(self, **selectors: Unpack[Selectors]) -> list[Parameter]:
        """Return parameters: by their own `dtype`, `shape` and `graph`, and by the nodes that use them."""
        from irquery.queries.find import find
        from irquery.selectors.selector import ParameterSelector

        return _collect(find(self._selection, self._notify, ParameterSelector(selectors)))

    def locate(self, target: str) -> list[Node]:
        """Return the nodes of `file.py:46`, or those named by `%12`, a full name's tail or a tensor file."""
        from irquery.queries.locate import locate
        from irquery.selectors.lines import note_unsure_lines

        nodes = _collect(locate(self._selection, self._notify, target))
        note_unsure_lines(nodes, self._notify)
        return nodes

    def check(self) -> list[Check]:
        """Parse every part of every file, and return what each holds."""
        from irquery.queries.check import check

        return check(self._selection, self._notify)

    def check_collectives(self, *, groups: Mapping[str, Sequence[int]] | None = None) -> Verdict:
        """Return the places at which the ranks would hang. An empty list means that they agree.

        `groups` gives the members of groups that the dump only names. The list's `assumes` says what it rests on.
        If the dump cannot tell, as when a member of a group is missing from it, this raises `IncompleteError`.
        """
        from irquery.queries.collectives.check import check_collectives

        return check_collectives(self._selection, self._notify, groups)

    def export(self, file: Path, format: str | None = None, **selectors: Unpack[Selectors]) -> None:
        """Write `jsonl`, `csv`, `dot` or `ir` to a file. After an error, no partial file is left.

        The default format is that of the file's extension, or else `jsonl`.
        With `ir`, a folder or a path that ends in `/` gets a fixture: the chosen stages, and the one before each.
        """
        from irquery.output.atomic_write import write_file
        from irquery.output.exports import format_of
        from irquery.output.fixtures import write_fixture

        path = os.fspath(file)
        is_folder = path.endswith(("/", os.sep)) or os.path.isdir(path)
        if format == "ir" and not selectors and not os.path.splitext(path)[1] and not os.path.exists(path):
            is_folder = is_folder or len(self._selection.choose().stages) > 1  # A `pathlib.Path` has no last slash.
        if is_folder and format in ("ir", None) and not selectors:
            write_fixture(self._selection, self._notify, path)
            return
        write_file(path, self.iter_export(format or format_of(path), **selectors), self._selection.catalog.stamps)

    def iter_export(self, format: str = "jsonl", **selectors: Unpack[Selectors]) -> Iterator[str]:
        """Yield the text of an export, piece by piece."""
        from irquery.output.exports import export_lines

        return export_lines(self._selection, self._notify, format, selectors)

    def view(self, file: Path, source_root: Path | None = None, *, profile: Path | None = None) -> None:
        """Write one offline HTML page of all stages. Whole source files are taken only from `source_root`.

        `profile` is a folder or a table of the profiler. It adds the time of each line.
        """
        from irquery.output.html.page import Page

        selection = self._selection
        page = Page(
            selection.catalog.paths, selection.choice.ranks or None, selection.user_code, self._notify, source_root
        )
        page.add_dump(selection, profile)
        page.write(file)

    def hints(self, text: str | None = None, **selectors: Unpack[Selectors]) -> list[str]:
        """Return likely reasons why a text or some selectors find nothing."""
        if text is not None:
            from irquery.queries.count import text_hints

            return list(text_hints(text))
        from irquery.output.text.nodes import call_text
        from irquery.selectors.hints import closest_match, selector_hints

        hints = list(selector_hints(self._selection, selectors))
        if miss := closest_match(self._selection, selectors):
            node, reasons = miss
            hints.append(f"nearest miss: {call_text(node)} at {node.file}:{node.line}: {'; '.join(reasons)}")
        return hints


def _text(text: str | None, regex: str | None, ignore_case: bool) -> Text | None:
    from irquery.files.line_count import Text

    if text is None and (regex or ignore_case):
        raise IrqueryError("a regular expression and ignoring case apply to a text, not to selectors")
    return None if text is None else Text(text, regex, ignore_case)


def _collect(items: Iterator[_Item]) -> list[_Item]:
    """Make a list of the items. If the input is incomplete, the error carries the items found so far."""
    found: list[_Item] = []
    try:
        for item in items:
            found.append(item)
    except IncompleteError as error:
        error.partial = found
        raise
    return found
