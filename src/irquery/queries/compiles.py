"""List the compiles of a dump, and say how each differs from the last compile of the same function."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from irquery.diagnostics import listing, plural
from irquery.engine.file_query import FileQuery, run_on_file
from irquery.engine.results import ResultCollector
from irquery.errors import IrqueryError
from irquery.files.compile_files import compiles_of
from irquery.files.modules import ModuleReader
from irquery.files.stage_choice import Choice, Default, choose_stages
from irquery.files.stage_names import FAILURE
from irquery.files.stage_selection import StageSelection
from irquery.gaps import Notify
from irquery.model.graph import Module, Node, show_input
from irquery.model.stage import Stage
from irquery.model.types import Type
from irquery.model.values import Tensor
from irquery.queries.diff.changes import Change, is_argument
from irquery.queries.diff.dumps import compare
from irquery.queries.diff.equivalence import is_link, same_constant, unprinted
from irquery.queries.stages import Signature, constant_arguments, read_signatures

_MOST_CONSTANTS = 3


@dataclass(frozen=True)
class Compile:
    """One compile. `arguments` are the inputs of its graph, without the weights. `nodes` counts those of `file`.

    `differs` says what differs from compile `previous`, the last one of the same function and rank. It is
    empty for a function's first compile. `function` and `nodes` are None where the dump does not tell them.
    """

    run: str
    rank: int
    compile: int
    function: str | None
    arguments: dict[str, Type | None]
    nodes: int | None
    differs: tuple[str, ...]
    previous: int | None
    file: str
    has_failed: bool


def list_compiles(selection: StageSelection, notify: Notify) -> list[Compile]:
    """Return the chosen compiles. Each is compared with an earlier one, even if that one is not chosen."""
    chosen = {stage.unit for stage in selection.choose(Default.ALL).stages}
    stages = choose_stages(selection.catalog, Choice(ranks=selection.choice.ranks), Default.ALL).stages
    history = _History(ResultCollector(selection, notify), stages)
    history.collector.warn_of_reruns()
    compiles = []
    for signature in read_signatures(stages):
        if signature.stage.unit in chosen:
            compiles.append(history.describe(signature))
        history.earlier.append(signature)
    return history.collector.close(compiles)


class _History:
    """Compares each compile with those before it."""

    def __init__(self, collector: ResultCollector, stages: Sequence[Stage]) -> None:
        self.collector = collector
        self.earlier: list[Signature] = []
        self._reader = ModuleReader(collector.selection.user_code)
        self._units = {files.stages[0].unit: files for files in compiles_of(stages)}

    def describe(self, new: Signature) -> Compile:
        stage = new.stage
        module = self._read(stage, is_reported=True)
        same_function = [old for old in self.earlier if _is_same_function(old, new)]
        return Compile(
            *stage.unit,
            function=new.function,
            arguments=new.arguments,
            nodes=len(module.nodes) if module else None,
            differs=tuple(self._differences(same_function, new, module)) if same_function else (),
            previous=same_function[-1].stage.compile if same_function else None,
            file=stage.file,
            has_failed=stage.name == FAILURE,
        )

    def _read(self, stage: Stage, is_reported: bool = False) -> Module | None:
        """Return a module, or None if the file is not whole."""
        result, module = run_on_file(FileQuery(), stage.file, self._reader.read)
        if is_reported:
            self.collector.add(stage, result)
        return None if result.error or result.damage else module

    def _differences(self, earlier: Sequence[Signature], new: Signature, module: Module | None) -> list[str]:
        old = earlier[-1]
        texts = list(_argument_texts(old, new))
        # Other shapes change most nodes. A compile with the same arguments shows better what else is new.
        same_arguments = [each for each in earlier if each.arguments == new.arguments]
        if texts and same_arguments:
            old = same_arguments[-1]
            texts.append(f"the arguments are those of compile {old.stage.compile}")
        others = list(self._constant_argument_texts(old, new))
        others += self._graph_texts(old, new, module, is_explained=bool(others))
        if old is earlier[-1]:
            return texts + others or ["nothing differs"]
        return texts + [f"against compile {old.stage.compile}, {text}" for text in others or ["nothing differs"]]

    def _constant_argument_texts(self, old: Signature, new: Signature) -> Iterator[str]:
        before, after = (constant_arguments(self._units[each.stage.unit]) for each in (old, new))
        for name, value in after.items():
            if name not in before or is_link(before[name]) or is_link(value):
                continue
            if not same_constant(before[name], value):
                yield f"constant {name}: {_change_text(before[name], value)}"

    def _graph_texts(self, old: Signature, new: Signature, module: Module | None, is_explained: bool) -> list[str]:
        if old.stage.name != new.stage.name or new.stage.name == FAILURE:
            return [f"the graphs were not compared: they end at {old.stage.name} and {new.stage.name}"]
        before = self._read(old.stage)
        if before is None or module is None:
            return ["the graphs were not compared: a file cannot be read whole"]
        try:
            changes = compare(before, module, is_structural=False)
        except IrqueryError as error:
            return [f"the graphs were not compared: {error.message}"]
        hidden = sum(unprinted(value) for node in module.nodes for value in node.inputs)
        if hidden and not changes and not is_explained:
            return [f"nothing differs in what is printed, but the data of {plural(hidden, 'constant')} is not printed"]
        batches = list(_batch_texts(changes))
        has_new_shapes = bool(batches) or old.arguments != new.arguments
        texts = [] if is_explained else _constant_texts(changes, has_new_arguments=has_new_shapes)
        return [*batches, *_mode_texts(before, module), *texts, *_count_texts(changes)]


def _is_same_function(a: Signature, b: Signature) -> bool:
    if a.function is None or (a.stage.run, a.stage.rank, a.function) != (b.stage.run, b.stage.rank, b.function):
        return False
    if a.stage.name != b.stage.name or a.place is None or b.place is None:
        return True
    return a.place == b.place


def _argument_texts(old: Signature, new: Signature) -> Iterator[str]:
    for name, type_ in new.arguments.items():
        before = old.arguments.get(name)
        if name not in old.arguments:
            yield f"{name}: new argument {type_ or ''}".rstrip()
        elif before and type_ and before != type_:
            yield f"{name}: {before} -> {type_}"
    for name in old.arguments:
        if name not in new.arguments:
            yield f"{name}: no longer an argument of the graph"


def _batch_texts(changes: Sequence[Change]) -> Iterator[str]:
    """With a data sink, the batch is the result of a node and no argument."""
    for _, before, after, _ in changes:
        if isinstance(after, Node) and after.op == "GetNext" and before and before.type != after.type:
            yield f"the batch from GetNext: {before.type} -> {after.type}"


def _mode_texts(old: Module, new: Module) -> Iterator[str]:
    before, after = (each.entry.attrs.get("training", "0") if each.entry else "0" for each in (old, new))
    if before != after:
        yield f"set_train: training {before} -> {after}"


def _value_text(value: Any) -> str:
    if isinstance(value, float):
        return repr(float(value))
    if isinstance(value, int) and not isinstance(value, bool):
        return str(int(value))
    text = " ".join(show_input(value).split())
    return text if len(text) <= 70 else f"{text[:67]}..."


def _change_text(before: Any, after: Any) -> str:
    if isinstance(before, tuple | list) and isinstance(after, tuple | list) and len(before) != len(after):
        return f"length {len(before)} -> {len(after)}"
    old, new = _value_text(before), _value_text(after)
    return f"{old} -> {new}" if old != new else "another value or type"


def _may_follow_from_shapes(value: object) -> bool:
    if isinstance(value, Tensor):
        return bool(value.shape)
    return isinstance(value, int | tuple | list)


def _constant_texts(changes: Sequence[Change], has_new_arguments: bool) -> list[str]:
    """Describe the first few constants that changed, each at the first node that uses it."""
    places: dict[str, str] = {}
    for change in changes:
        x, y = change.before, change.after
        if not isinstance(x, Node) or not isinstance(y, Node) or len(x.inputs) != len(y.inputs):
            continue
        for before, after in zip(x.inputs, y.inputs, strict=True):
            if is_link(before) or is_link(after) or same_constant(before, after):
                continue
            if not (has_new_arguments and _may_follow_from_shapes(after)):
                places.setdefault(_change_text(before, after), y.op)
    texts = [f"constant in {op}: {text}" for text, op in places.items()]
    if len(texts) > _MOST_CONSTANTS:
        texts[_MOST_CONSTANTS:] = [plural(len(texts) - _MOST_CONSTANTS, "more constant")]
    return texts


def _count_texts(changes: Sequence[Change]) -> Iterator[str]:
    others = [change for change in changes if not is_argument(change.after or change.before)]
    for kind in ("added", "removed", "changed"):
        counts = Counter(change.op for change in others if change.change == kind)
        if counts:
            names = [op for op, _ in counts.most_common(3)] + (["..."] if len(counts) > 3 else [])
            yield f"{plural(counts.total(), 'node')} {kind} ({listing(names)})"
