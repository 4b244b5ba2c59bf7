"""Find the node of an error that the back end or a kernel raised, by joining its message to a dump."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from irquery.errors import IrqueryError, MissingDataError
from irquery.files.catalog import Catalog
from irquery.files.stage_names import FAILURE, VALIDATE
from irquery.files.stage_selection import StageSelection
from irquery.gaps import LeftOut, Missing, Remark, Unsure, ignore, warning_texts
from irquery.model.full_names import find_full_names
from irquery.model.graph import Node
from irquery.model.locations import Frame, Stack
from irquery.model.types import UNKNOWN_RANK, Shape, Type
from irquery.queries.cost.peak import memory_at
from irquery.queries.explain.explanation import Explanation
from irquery.queries.explain.failed_call import failed_call
from irquery.queries.explain.log.errors import Log
from irquery.queries.explain.messages import dtypes_in, says, shapes_in, size_in, stated_in
from irquery.queries.find import find
from irquery.queries.locate import locate
from irquery.selectors.lines import note_unsure_lines
from irquery.selectors.selector import Selector

_HOW_TO_DUMP = (
    "To find the operator's own line in a compiled graph, run again with MS_DEV_SAVE_GRAPHS=2 "
    "MS_DEV_SAVE_GRAPHS_PATH=dump, then `irquery explain LOG dump`."
)
_AXIS_INPUT = {"Gather": 2, "GatherV2": 2, "GatherD": 1}
"""The operators that index one axis of their first input, and which input gives the axis."""


def _tensor_types(node: Node) -> list[Type]:
    types = [each for each in node.input_types or () if each]
    return [element for each in types for element in each.elements or [each]]


def _shapes(node: Node) -> list[Shape]:
    return [each.shape for each in _tensor_types(node) if each.shape is not None]


def _is_dynamic(node: Node) -> bool:
    return any(size < 0 for shape in [*_shapes(node), node.shape or ()] for size in shape)


def _may_have_size(node: Node, size: int) -> bool:
    shapes = _shapes(node)
    sizes = [each for shape in shapes for each in shape]
    if shapes and node.op in _AXIS_INPUT:
        axis = next(iter(node.inputs[_AXIS_INPUT[node.op] :]), None)
        sizes = list(shapes[0])
        if isinstance(axis, int) and -len(sizes) <= axis < len(sizes):
            sizes = [sizes[axis]]
    return not sizes or any(each == size or each < 0 for each in sizes)


def _may_have_shape(node: Node, wanted: Shape) -> bool:
    for shape in _shapes(node):
        if shape == UNKNOWN_RANK:
            return True
        if len(shape) == len(wanted) and all(size in (-1, other) for size, other in zip(shape, wanted, strict=True)):
            return True
    return False


def _prefer(nodes: list[Node], fits: Callable[[Node], bool]) -> list[Node]:
    """Keep the nodes that fit. If none does, the message meant something else, so keep all."""
    return [node for node in nodes if fits(node)] or nodes


def _narrow(nodes: list[Node], log: Log) -> list[Node]:
    """Keep the nodes that fit the sizes, shapes and dtypes in the message."""
    message = log.message or ""
    if log.is_inference:  # A node with fixed shapes passed inference when it was compiled.
        nodes = [node for node in nodes if _is_dynamic(node)]
    if (size := size_in(message)) is not None:
        nodes = [node for node in nodes if node.op not in _AXIS_INPUT or _may_have_size(node, size)]
        nodes = _prefer(nodes, lambda node: _may_have_size(node, size))
    for shape in shapes_in(message):  # Some are not shapes of inputs, such as the target of a Reshape.
        nodes = _prefer(nodes, partial(_may_have_shape, wanted=shape))
    return _prefer(nodes, lambda node: set(dtypes_in(message)) <= {each.dtype for each in _tensor_types(node)})


def _stack(node: Node) -> Stack:
    """Return the true stack that holds the user's line. For a gradient, that is the stack of its forward node."""
    return next((stack for stack in node.true_stacks if node.user_frame in stack), node.true_stacks.own)


def _is_at(node: Node, frame: Frame) -> bool:
    return any(each and each[:2] == frame[:2] for each in (node.user_frame, node.printed_frame))


def _distinct(nodes: list[Node]) -> list[Node]:
    """Ranks, repeated compiles and unrolled loops hold copies of one call. Keep the first of each."""
    firsts: dict[object, Node] = {}
    for node in nodes:
        # Two calls on different lines can print one stack.
        place = node.id if node.is_line_unsure else _stack(node) or node.full_name or node.id
        firsts.setdefault((node.op, place, node.scope, node.input_types), node)
    return list(firsts.values())


class _Search:
    """Searches a dump. What cannot be read becomes a warning, because the log alone is an answer too."""

    def __init__(self, catalog: Catalog, user_code: Sequence[str]) -> None:
        self.remarks: list[Remark] = []
        self.stages = {stage.file: stage for stage in catalog.named + catalog.found}
        self.selection = StageSelection(catalog, user_code=user_code)

    def warnings(self) -> tuple[str, ...]:
        """A failed run is expected to lack stages and graphs, so those gaps are not reported."""
        return tuple(warning_texts(each for each in self.remarks if not isinstance(each, Missing | LeftOut)))

    def _collect(self, search: Callable[[], Iterator[Node]]) -> list[Node]:
        nodes = []
        try:
            for node in search():
                nodes.append(node)
        except MissingDataError:
            pass
        except IrqueryError as error:
            self.remarks.append(Unsure(f"the dump may not show the node that failed: {error}"))
        return nodes

    def by_name(self, message: str) -> list[Node]:
        """The first name is the kernel that failed. Later ones may be its inputs."""
        names = find_full_names(message)
        return self._collect(lambda: locate(self.selection, self.remarks.append, names[0])) if names else []

    def by_operator(self, op: str) -> list[Node]:
        return self._collect(lambda: self._find_operator(op))

    def _find_operator(self, op: str) -> Iterator[Node]:
        """Read the graphs that ran. A compile that did not get so far has only its front-end graph."""
        selection = self.selection
        finals = selection.final_graphs()
        built = {stage.unit for stage in finals}
        others = [
            stage for stage in selection.choose().stages if stage.name == VALIDATE or stage in selection.catalog.named
        ]
        stages = finals + [stage for stage in others if stage.unit not in built]
        return find(selection, ignore, Selector({"op": op}), stages)


class Dumps:
    """The dumps beside some logs. They are listed once, and each rank's log is joined to that rank's files."""

    def __init__(self, paths: Sequence[str], user_code: Sequence[str]) -> None:
        self._paths = paths
        self._user_code = user_code

    @cached_property
    def _catalog(self) -> Catalog | None:
        try:
            catalog = Catalog(list(self._paths)) if self._paths else None
        except IrqueryError:
            return None  # The folder holds no graphs.
        if catalog and all(stage.name == FAILURE for stage in catalog.named + catalog.found):
            return None
        return catalog

    @cached_property
    def _by_rank(self) -> dict[int, Catalog]:
        return self._catalog.by_rank() if self._catalog else {}

    def join(self, logged: Explanation, log: Log, rank: int | None) -> Explanation:
        """Add the node that the log's error is about, or the nodes that it may be about."""
        op = logged.op or next(iter(stated_in("subject", log.message or "")), None)
        if log.is_front_end or op is None:
            return logged
        catalog = self._catalog
        if rank is not None and len(self._by_rank) > 1:
            catalog = self._by_rank.get(rank)
        if catalog is None:
            return logged if logged.user_frame or not logged.op else replace(logged, hints=(_HOW_TO_DUMP,))
        return _join(logged, log, op, _Search(catalog, self._user_code))


def _join(logged: Explanation, log: Log, op: str, search: _Search) -> Explanation:
    nodes = search.by_name(log.report)
    is_named = bool(nodes)
    if not is_named:
        nodes = search.by_operator(op)
    if not nodes and logged.op is None:
        return logged
    logged = replace(logged, op=op)
    frame = logged.user_frame
    if frame and not any(_is_at(node, frame) for node in nodes):
        nodes = []  # The log has a line, and the dump does not agree with it.
    if not is_named:
        nodes = _narrow(nodes, log)
    if frame:
        nodes = _prefer(nodes, lambda node: _is_at(node, frame))
    nodes = _distinct(nodes)
    note_unsure_lines(nodes, search.remarks.append)
    explanation = replace(logged, candidates=tuple(nodes), warnings=search.warnings())
    if not nodes:
        hint = f"No {logged.op} in the dump fits this error. It may have run outside a graph, or in another run."
        return explanation if frame else replace(explanation, hints=(hint,))
    if len(nodes) > 1:
        return explanation
    node = nodes[0]
    if is_named and says("out of memory", log.report):
        memory = memory_at(search.selection, search.remarks.append, search.stages[node.file], node)
        explanation = replace(explanation, memory=memory, warnings=search.warnings())
    has_several_compiles = any(stage.compile > 0 for stage in search.stages.values())
    return replace(
        explanation,
        calls=(failed_call(node),),
        frames=_stack(node) if node.user_frame else logged.frames or _stack(node),
        is_inferred=not is_named,
        compile=search.stages[node.file].compile if has_several_compiles else None,
    )
