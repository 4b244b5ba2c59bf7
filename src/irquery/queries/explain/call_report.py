"""A failed call as its author wrote it: its inputs and where they come from, and the branches of a failed join."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from irquery.model.graph import Graph, Input, Node, Parameter, Unresolved, is_monad, show_input
from irquery.model.locations import Frame
from irquery.model.operators import PARTIAL_OPS, SWITCH_OPS
from irquery.model.types import Type, show_shape
from irquery.model.values import Raw, Tensor
from irquery.queries.explain.call_stack import is_jump
from irquery.queries.explain.failed_call import MOST_CALLERS, FailedCall
from irquery.queries.explain.log.errors import read_message
from irquery.queries.explain.messages import message_of, stated
from irquery.queries.explain.names import (
    best_name,
    captured_name,
    is_unpacking,
    looked_up_name,
    plain_name,
    variable_name,
)
from irquery.queries.explain.sources import Operand, elements_of, first_with_same, inputs_of, receiver_of, source_of

_CONTAINERS = {"maketuple": "a tuple", "makelist": "a list", "makedict": "a dict"}


@dataclass(frozen=True, slots=True)
class CallInput:
    """An input, a keyword, a method's own tensor or an element of a tuple, followed back to its source."""

    label: str
    source: Operand
    is_element: bool = False

    @property
    def type(self) -> Type | None:
        return self.source.type

    @property
    def frame(self) -> Frame | None:
        """The user's line that made it."""
        return _frame_of(self.source.value)

    @property
    def description(self) -> str:
        """What it is, in the program's words: `the weight fc.bias`, `y, from relu`."""
        value = self.source.value
        if isinstance(value, Node):
            return _made_by(value)
        if isinstance(value, Parameter):
            name = variable_name(value)
            return f"the {'weight' if value.is_weight else 'argument'} {name}" if name else "an argument"
        if isinstance(value, Unresolved):
            name = captured_name(value)
            return f"the variable {name}" if name else ""
        return "a constant tensor" if isinstance(value, Tensor) else show_input(value)


@dataclass(frozen=True, slots=True)
class OddInput:
    """A tensor whose dtype or shape, `value`, differs from the other inputs'. It has had that since `frame`."""

    label: str
    value: str
    frame: Frame


@dataclass(frozen=True, slots=True)
class CallReport:
    """A call and its inputs. `target_shape` is a shape that only the error message gives."""

    node: Node
    name: str
    inputs: tuple[CallInput, ...]
    odd_inputs: tuple[OddInput, ...]
    target_shape: str | None = None


@dataclass(frozen=True, slots=True)
class Branch:
    """One side of an `if`, with the type that it gives. Its lines run from `frame` to `last_line`."""

    label: str
    type: str | None
    frame: Frame | None
    last_line: int | None


def _frame_of(value: Input) -> Frame | None:
    frame = value.user_frame if isinstance(value, Node) else None
    return frame if frame and frame.line else None


def _callee(node: Node, name: str) -> str:
    """Cells are graphs with names such as `construct`, which must not look like operators."""
    if isinstance(node.callee, Graph | Unresolved) or name.endswith(".construct"):
        return f"a call of {name}"
    return name


def _made_by(node: Node) -> str:
    if name := looked_up_name(node):
        return f"self.{name}" if "ClassMember" in str(node.inputs[0]) else name
    if plain_name(node) in _CONTAINERS:
        return _CONTAINERS[plain_name(node)]
    maker = "a branch or a loop" if is_jump(node) else _callee(node, best_name(node))
    variable = variable_name(node)
    return f"{variable}, from {maker}" if variable else f"from {maker}"


def _with_elements(label: str, operand: Operand) -> Iterator[CallInput]:
    source = source_of(operand)
    elements = [source_of(each) for each in elements_of(source)]
    constants = [each.value for each in elements if isinstance(each.value, int | float | str)]
    if elements and len(constants) == len(elements):
        yield CallInput(label, Operand(tuple(constants), source.type, source.path))
        return
    yield CallInput(label, source)
    if not elements and source.type and len(set(source.type.elements or ())) > 1:
        elements = [Operand(Unresolved(""), each, source.path) for each in source.type.elements or ()]
    for index, element in enumerate(elements):
        yield CallInput(f"element {index}", element, is_element=True)


def _inputs_at(nodes: Sequence[Node], index: int) -> list[CallInput]:
    """Return the inputs of one node in a chain of calls."""
    # The next node, in the helper that unpacks `*args` and keywords, has the arguments one by one.
    if is_unpacking(nodes[index]) and index + 1 < len(nodes) and not nodes[index + 1].frames:
        index += 1
    node, path = nodes[index], tuple(nodes[max(0, index - MOST_CALLERS) : index + 1])
    operands = inputs_of(node, path)
    if len(operands) == 1 and isinstance(operands[0].value, Raw):
        return []
    if looked_up_name(node):
        owner = operands[0]
        is_value = node.op != "resolve" and owner.type and owner.type.kind != "External"
        return [CallInput("object", source_of(owner))] if is_value else []
    if node.op == "PyInterpret":  # Its inputs are the expression, the global names and the local names.
        operands = operands[2:]
    elif is_unpacking(node):
        operands = operands[1:]
    named = []
    if receiver := receiver_of(node, path):
        named.append(CallInput("self", source_of(receiver)))
    for number, operand in enumerate(operands):
        value = operand.value
        if isinstance(value, Node) and value.op == "make_keyword_arg" and len(value.inputs) == 2:
            named += _with_elements(f"keyword {value.inputs[0]}", inputs_of(value, path)[1])
        elif not is_monad(value):
            named += _with_elements(f"input {number}", operand)
    return named


def _odd_inputs(inputs: Sequence[CallInput], message: str) -> Iterator[OddInput]:
    """Yield the tensors that differ from the others, if they did so before the line that made them."""
    tensors = [(each, each.type) for each in inputs if each.type and each.source.is_tensor]
    dtypes = [type_.dtype or "" for _, type_ in tensors]
    # Integers beside floats are usual among an operator's inputs, as indices or labels, but not in one tuple.
    is_mixed = len({dtype for dtype in dtypes if "Float" in dtype}) > 1
    if all(each.is_element for each, _ in tensors):
        is_mixed = len(set(dtypes)) > 1
    if any(dtype and re.search(rf"\b{dtype}\b", message) for dtype in dtypes) and "shape" not in message.lower():
        is_mixed = True  # The error is about dtypes.
    aspect: Literal["dtype", "shape"] = "dtype" if is_mixed else "shape"
    counts = Counter(getattr(type_, aspect) for _, type_ in tensors)
    for each, type_ in tensors:
        value = getattr(type_, aspect)
        if value is None or counts[value] > 1:
            continue
        frame = _frame_of(first_with_same(aspect, each.source).value)
        if frame and str(frame) != str(each.frame):
            yield OddInput(each.label, value if is_mixed else show_shape(value), frame)


def _adds_nothing(inputs: Sequence[CallInput], others: Sequence[CallInput]) -> bool:
    """Whether the first inputs are all among the second."""
    known = [(each.type, each.source.value) for each in others]
    return all((each.type, each.source.value) in known for each in inputs)


def _is_news(inner: CallInput, outer: Sequence[CallInput]) -> bool:
    """Whether an input inside a library tells more than the inputs of the user's call."""
    if _adds_nothing([inner], outer):
        return False
    value = inner.source.value
    is_computed = isinstance(value, Node) and not looked_up_name(value) and not value.user_frame
    return not is_computed or all(each.type != inner.type for each in outer)


def call_reports(calls: Sequence[FailedCall]) -> tuple[CallReport, ...]:
    """Report the last of the calls, which failed. If it lies in a library, the user's own call comes first."""
    nodes = [call.node for call in calls]
    failed, reports = nodes[-1], []
    message = read_message(message_of(failed)).message or ""
    inputs = _inputs_at(nodes, len(nodes) - 1)
    yours = [index for index, node in enumerate(nodes) if node.user_frame and not is_jump(node)]
    if yours and not failed.user_frame:
        outer = _inputs_at(nodes, yours[-1])
        if _adds_nothing(outer, inputs):
            outer = []
        else:
            news = [each for each in inputs if _is_news(each, outer)]
            if not news or not any(each.is_element for each in inputs):  # An element needs its tuple's row above it.
                inputs = news
        call = calls[yours[-1]]
        reports.append(CallReport(call.node, call.op, tuple(outer), tuple(_odd_inputs(outer, message))))
    target = next((f"({sizes})" for sizes in stated("target shape", failed)), None)
    if any(show_input(each.source.value) == target for each in inputs):
        target = None
    name = _callee(failed, calls[-1].op)
    return (*reports, CallReport(failed, name, tuple(inputs), tuple(_odd_inputs(inputs, message)), target))


def branches_of(node: Node) -> Iterator[Branch]:
    """For the node that runs one side of an `if`, yield both sides."""
    switch = node.callee
    if not isinstance(switch, Node) or switch.op not in SWITCH_OPS or len(switch.inputs) != 3:
        return
    condition = node.user_frame
    if condition and (condition.text or "").lstrip().startswith(("while ", "for ")):
        return  # A loop's two sides are its next round and its end, and neither has a type of its own.
    in_message = stated("joined", node) or (None, None)
    for label, graph, type_ in zip(("true", "false"), switch.inputs[1:], in_message, strict=True):
        if isinstance(graph, Node) and graph.op in PARTIAL_OPS and graph.inputs:
            graph = graph.inputs[0]
        frames: list[Frame] = []
        if isinstance(graph, Graph):
            frames = [each.user_frame for each in graph.nodes if each.user_frame]
            if graph.result and graph.result.input_types and graph.result.input_types[0]:
                type_ = str(graph.result.input_types[0])
        if condition:  # A branch's graph also holds copies of nodes from before the `if`.
            frames = [each for each in frames if each.path == condition.path and each.line > condition.line]
        first = min(frames, key=lambda frame: frame.line, default=None)
        yield Branch(label, type_, first, max((frame.end_line or frame.line for frame in frames), default=None))
