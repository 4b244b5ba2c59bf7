"""What the rules of record.lark mean."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

from irquery.model.locations import Frame
from irquery.parser.lark_backend import Grammar

NOWHERE = slice(0, 0)


class NodeLine(NamedTuple):
    """Where the parts of a node's first line lie. The fields after `call` are for .dat files."""

    id: slice
    name: slice
    call: slice
    owner: slice = NOWHERE
    result_type: slice = NOWHERE
    input_types: slice = NOWHERE
    graph_names: slice = NOWHERE
    scope: slice | None = None


class TypeLine(NamedTuple):
    types: slice
    strategy: slice


class ScopeLine(NamedTuple):
    """`is_old` marks the spellings of 1.x, which prints the innermost frame first."""

    name: slice
    is_full_name: bool
    is_old: bool
    as_type_line: TypeLine | None = None
    """The other reading of a line without a label. It holds if no type line came before."""


class FrameLine(NamedTuple):
    """`opens_stack` is the dash of 1.6 to 1.10. `is_old` is the spelling `path(12)`."""

    frame: Frame
    opens_stack: bool = False
    is_old: bool = False
    debug_name: str = ""


class StackHeading(NamedTuple):
    kind: Literal["fused", "forward"]


class DebugName(NamedTuple):
    name: str


class SavedTrace(NamedTuple):
    json: slice


class Remark:
    """A known line that says nothing that the model keeps."""


Annotation: TypeAlias = TypeLine | ScopeLine | FrameLine | StackHeading | DebugName | SavedTrace | Remark


def _span(token: Any, skip_start: int = 0, skip_end: int = 0) -> slice:
    if token is None:
        return NOWHERE
    return slice(token.start_pos + skip_start, token.end_pos - skip_end)


def _inside_parentheses(token: Any) -> slice:
    return _span(token, len("("), len(")"))


class _Rules:
    def ir_node(self, parts: list[Any]) -> NodeLine:
        return NodeLine(*map(_span, parts))

    def dat_node(self, parts: list[Any]) -> NodeLine:
        node_id, owner, result_type, call, (input_types, graph_names, scope) = parts
        return NodeLine(
            _span(node_id),
            NOWHERE,
            _span(call),
            _span(owner),
            _span(result_type),
            _span(input_types, len("    #("), len(")")),
            _span(graph_names),
            _span(scope, len(" #scope:")) if scope else None,
        )

    def dat_comments(self, parts: list[Any]) -> list[Any]:
        return parts

    def type_line(self, parts: list[Any]) -> TypeLine:
        strategy, types = parts
        return TypeLine(_span(types), _span(strategy))

    def unlabelled_name(self, parts: list[Any]) -> ScopeLine:
        name = _inside_parentheses(parts[1])
        return ScopeLine(name, is_full_name=True, is_old=True, as_type_line=self.type_line(parts))

    def scope(self, parts: list[Any]) -> ScopeLine:
        return ScopeLine(_inside_parentheses(parts[1]), is_full_name=False, is_old=False)

    def old_scope(self, parts: list[Any]) -> ScopeLine:
        return ScopeLine(_inside_parentheses(parts[1]), is_full_name=False, is_old=True)

    def full_name(self, parts: list[Any]) -> ScopeLine:
        return ScopeLine(_inside_parentheses(parts[1]), is_full_name=True, is_old=False)

    def old_full_name(self, parts: list[Any]) -> ScopeLine:
        return ScopeLine(_inside_parentheses(parts[1]), is_full_name=True, is_old=True)

    def frame(self, parts: list[Any]) -> FrameLine:
        start, path, line, end_line, columns, source, trailer = parts
        first_line = int(line.strip("():"))
        last_line = column = end_column = text = None
        if columns:
            column, end_column = map(int, columns.removeprefix(", ").split("~"))
            last_line = first_line
        if end_line:
            last_line = int(end_line.removeprefix("~"))
        if source:
            text = source[1:].removesuffix("/")
        frame = Frame(str(path), first_line, text, last_line, column, end_column)
        debug_name = (trailer or "").partition("#")[2].strip()
        return FrameLine(frame, "- " in start, line.startswith("("), debug_name)

    def fused_heading(self, parts: list[Any]) -> StackHeading:
        return StackHeading("fused")

    def forward_heading(self, parts: list[Any]) -> StackHeading:
        return StackHeading("forward")

    def debug_name(self, parts: list[Any]) -> DebugName:
        return DebugName(str(parts[0]))

    def saved_trace(self, parts: list[Any]) -> SavedTrace:
        return SavedTrace(_span(parts[0]))

    def remark(self, parts: list[Any]) -> Remark:
        return Remark()


RECORD = Grammar("record", ["ir_node", "dat_node", "annotation"], _Rules)
