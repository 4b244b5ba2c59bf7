"""A node that is only a span of a file until one of its fields is read."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, Protocol

from irquery.errors import IrqueryError
from irquery.model import communication, traversal
from irquery.model.graph import Graph, Input, Node, Parameter, Primitive, Unresolved
from irquery.model.locations import Frame
from irquery.model.operators import CALL, PARTIAL_OPS, UNKNOWN_OP
from irquery.model.types import DeviceType, Type
from irquery.model.values import Raw, Tensor, show
from irquery.parser import cache, prefilters, syntax
from irquery.parser.cache import copy_of, is_mutable, protected
from irquery.parser.document import Document
from irquery.parser.encoding import decode
from irquery.parser.lark_backend import UNREADABLE
from irquery.parser.lazy.attributes import Lazy, loads
from irquery.parser.record import Annotations, find_annotations, find_node_line
from irquery.parser.recovery import agrees, repair, without_dict_closers, without_odd_names
from irquery.parser.stacks import Locations, read_locations
from irquery.parser.transformers.record import FrameLine, NodeLine
from irquery.parser.transformers.values import Call, Head, Ref, graphs_in_hint


class NodeContext(Protocol):
    """What a node needs to know about the rest of its file."""

    document: Document
    has_whole_stacks: bool
    originals: dict[Node, Node]

    resolve: Callable[[FileNode, Ref, Callable[[], str], int | None], Input]

    def all_parameters(self) -> Iterator[Parameter]: ...


class NodeOwner(Graph):
    """What a node needs to know about its graph."""

    __slots__ = ("context", "dialect", "document")

    context: NodeContext
    dialect: str
    document: Document

    def find_called_parameter(self, callee: Primitive) -> Parameter | None:
        raise NotImplementedError


class FileNode(Node, Lazy):
    __slots__ = ("end", "head_end", "start")

    graph: NodeOwner
    layout: NodeLine
    groups_span: slice
    call_text: bytes
    annotations: Annotations
    text_with_attrs: str
    """Every part of the record in which an attribute can be printed."""
    head: Head | None
    call: tuple[Call | Raw, list[str]]
    """The call as printed, and the ids that its node references stand for."""

    def __init__(self, graph: NodeOwner, start: int, head_end: int, end: int) -> None:
        self.graph = graph
        self.start = start
        self.head_end = head_end
        self.end = end

    def _place(self) -> tuple[str, int | None]:
        return self.file, self.line

    def is_first_line_cut(self) -> bool:
        """Whether the line ends inside its call or its attributes, as when a tool shortened long lines."""
        line = self.graph.document.data[self.start : self.head_end]
        if prefilters.is_surely_whole(self.graph.dialect, line):
            return False
        if groups := self.groups_text():
            return bool(self.graph.document.parse.groups(groups)[1])
        return isinstance(self.call[0], Raw) or (self.graph.dialect == "dat" and not self.layout.scope)

    def parse_all(self) -> None:
        """Parse every part, so that the document knows of all that is unreadable."""
        try:  # Calling the loaders is quicker than reading the empty fields.
            self.parse_locations()
            self._load_types()
            self._load_call()
            self._load_inputs()
            self._load_attrs()
            self._load_device_types()
        except IrqueryError as error:
            raise self._placed(error) from None

    def parse_locations(self) -> None:
        if "stacks" in self.__dict__:
            return
        try:
            self._load_annotations()
            self._load_stacks()
        except IrqueryError as error:
            raise self._placed(error) from None

    def parse_wiring(self) -> None:
        """Parse the call. The types are long, so they are left out unless free text can hide its operands."""
        self.parse_first_line()
        self._load_op()
        call, ids = self.graph.document.parse.call(self.call_text)
        record = self.graph.document.data[self.head_end : self.end]
        if call is not UNREADABLE and str not in map(type, call.operands) and not prefilters.may_have_strings(record):
            self.call = call, ids

    def find_last_frame(self) -> Frame | None:
        """Return `frames[-1]` if it is the record's last line, as it mostly is since 2.3, which prints end lines."""
        text = self.graph.document.data[self.head_end : self.end].rstrip()
        line = cache.annotation_lines[text[text.rfind(b"\n") + 1 :].lstrip()]
        if type(line) is FrameLine and line.frame.end_line and not prefilters.may_have_other_stacks(text):
            return line.frame
        return None

    def first_line_part(self, span: slice) -> bytes:
        return self.graph.document.data[self.start + span.start : self.start + span.stop]

    def annotation_part(self, span: slice) -> bytes:
        return self.graph.document.data[self.head_end + span.start : self.head_end + span.stop]

    def groups_text(self) -> bytes:
        text = self.first_line_part(self.groups_span)
        if (strategy := self.annotations.strategy).stop:
            return text + b" " + self.annotation_part(strategy)
        return text

    @property
    def called_graphs(self) -> tuple[str, ...]:
        if self.op != CALL:
            return ()
        if self.head and self.head.hint:
            return graphs_in_hint(self.head.hint)
        callee = traversal.look_through(self.callee, PARTIAL_OPS) if isinstance(self.callee, Node) else self.callee
        if isinstance(callee, Unresolved) and callee.text.startswith("@"):  # The file does not print that graph.
            return (callee.text[1:],)
        return (callee.name if isinstance(callee, Graph) else "",)

    def _input_with_same_key(self) -> int | None:
        lines = self.annotations.type_lines
        inputs, _, output = (
            self.annotation_part(lines[0]).rpartition(syntax.BEFORE_OUTPUT_TYPE) if lines else (b"",) * 3
        )
        numbers = [number for number, each in enumerate(self.input_types or ()) if each and each.is_ref]
        keys, own = re.findall(syntax.REF_KEY, inputs), re.findall(syntax.REF_KEY, output)
        if len(keys) != len(numbers) or not own or own[0] not in keys:
            return 0 if syntax.VIEW_OUTPUT in output else None
        return numbers[keys.index(own[0])]

    @property
    def cause(self) -> str | None:
        return communication.cause_of(self)

    @property
    def weight_name(self) -> str | None:
        return communication.weight_of(self)

    def producers(self, depth: int = 1) -> list[Input]:
        return traversal.reached(self, traversal.producers, depth)

    def consumers(self, depth: int = 1) -> list[Input]:
        return traversal.reached(self, traversal.users, depth)

    def _groups_if_printed(self, word: str) -> Mapping[str, Mapping[str, Any]]:
        if self.graph.document.uses_shortcuts and word not in self.text_with_attrs:
            return cache.NO_GROUPS
        return self.attr_groups

    def _record_unparsed(self, text: bytes, part: str) -> Raw:
        document = self.graph.document
        return document.record_unparsed(text, max(self.start, document.data.find(text, self.start, self.end)), part)

    # Each loader sets its fields last, so that a field is never seen half made.

    @loads("line")
    def _load_line(self) -> None:
        self.line = self.graph.document.line_at(self.start)

    @loads("text")
    def _load_text(self) -> None:
        self.text = decode(self.graph.document.data[self.start : self.end]).rstrip()

    @loads("layout", "groups_span", "call_text", "id")
    def parse_first_line(self) -> None:
        text = self.graph.document.data[self.start : self.head_end]
        try:
            layout, self.groups_span = find_node_line(self.graph.dialect, self.graph.document.parse.template(text))
        except IrqueryError as error:
            raise self._placed(error) from None
        self.layout = layout
        self.call_text = text[layout.owner] + text[layout.call]
        self.id = text[layout.id].decode() or None

    @loads("annotations")
    def _load_annotations(self) -> None:
        document = self.graph.document
        text = document.data[self.head_end : self.end]
        found = find_annotations(self.graph.dialect, document.parse.template(text))
        for span in found.unknown_lines:
            document.record_unparsed(text[span], self.head_end + span.start, "annotation")
        self.annotations = found

    @loads("text_with_attrs")
    def _load_text_with_attrs(self) -> None:
        self.text_with_attrs = decode(self.call_text + self.groups_text())

    @loads("name")
    def _load_name(self) -> None:
        if self.graph.dialect == "dat":
            self.name = self._read_locations().debug_name
        else:
            self.name = decode(self.first_line_part(self.layout.name))

    @loads("scope", "full_name")
    def _load_scope(self) -> None:
        scope = full_name = None
        if line := self.annotations.scope:
            scope = decode(self.annotation_part(line.name))
            if line.is_full_name:
                scope, full_name = sys.intern(scope.rpartition("/")[0]) or None, scope
        elif self.layout.scope:
            scope = decode(self.first_line_part(self.layout.scope).strip())
        self.scope, self.full_name = scope, full_name

    @loads("head")
    def _load_head(self) -> None:
        callee = prefilters.find_callee(self.call_text)
        head = UNREADABLE if callee is None else self.graph.document.parse.head(callee)
        if head is UNREADABLE:
            call = self.call[0]
            head = None if isinstance(call, Raw) else call.head
        self.head = head

    @loads("op")
    def _load_op(self) -> None:
        document, callee = self.graph.document, None
        if document.uses_shortcuts:
            callee = prefilters.find_plain_callee(document.data, self.start)
            if callee is None and prefilters.is_call_of_graph(document.data, self.start):
                self.op = CALL
                return
        head = cache.heads[callee] if callee else self.head
        if head is None:
            self.op = UNKNOWN_OP
        elif type(head.callee) is Primitive and not self.graph.find_called_parameter(head.callee):
            self.op = head.callee.name
        else:
            self.op = CALL

    @loads("call")
    def _load_call(self) -> None:
        text, types = self.call_text, self.input_types
        call, ids = self.graph.document.parse.call(text)
        if call is UNREADABLE or (types is not None and not agrees(call, types)):
            shorter = without_odd_names(without_dict_closers(decode(text)), self.graph.context.all_parameters())
            call, ids = self.graph.document.parse.call(shorter.encode())
            if call is UNREADABLE or (types is not None and not agrees(call, types)):
                call = repair(shorter, types or ())
                ids = cache.node_ids(call) if call else []
        self.call = call or self._record_unparsed(text, "operands"), ids

    @loads("callee", "inputs")
    def _load_inputs(self) -> None:
        call, ids = self.call
        if isinstance(call, Raw):
            printed = self.head.callee if self.head else None
            self.callee, self.inputs = printed if isinstance(printed, Primitive) else call, (call,)
            return
        resolve, next_id = self.graph.context.resolve, iter(ids).__next__
        callee: Any = call.head.callee
        if type(callee) is Ref:
            callee = resolve(self, callee, next_id, None)
        elif type(callee) is Primitive:
            callee = self.graph.find_called_parameter(callee) or callee
        inputs: list[Any] = list(call.operands)
        for index, operand in enumerate(inputs):
            if type(operand) is Ref:
                inputs[index] = resolve(self, operand, next_id, index)
            elif type(operand) is Tensor and operand.dtype is None and self.input_types:
                type_ = self.input_types[index]  # A .dat tensor has a type id that varies by release.
                inputs[index] = replace(operand, dtype=type_.dtype if type_ else None)
            elif is_mutable(operand):
                inputs[index] = copy_of(operand)
        self.callee, self.inputs = callee, tuple(inputs)

    @loads("attr_groups", "instance_name")
    def _load_attrs(self) -> None:
        groups, instance_name = cache.NO_GROUPS, None
        if text := self.groups_text():
            groups, unreadable = self.graph.document.parse.groups(text)
            for piece in unreadable:
                self._record_unparsed(piece.strip(), "attributes")
        if "instance" in groups:
            name = groups["instance"]["instance name"]
            instance_name = name if isinstance(name, str) else show(name)
            groups = MappingProxyType({key: group for key, group in groups.items() if key != "instance"})
        if prefilters.may_have_attributes_in_call(self.call_text) and self.head and self.head.attrs:
            primitive = protected({**self.head.attrs, **groups.get("primitive", {})})
            groups = MappingProxyType({**groups, "primitive": primitive})
        self.attr_groups, self.instance_name = groups, instance_name

    @loads("type", "input_types")
    def _load_types(self) -> None:
        outputs = inputs = None
        if self.graph.dialect == "dat":
            outputs, inputs = self._dat_types(self.layout.result_type), self._dat_types(self.layout.input_types)
        elif lines := self.annotations.type_lines:
            text = self.annotation_part(lines[0])
            signature = self.graph.document.parse.signature(text)
            if signature is UNREADABLE:
                self._record_unparsed(text, "types")
            else:
                outputs, inputs = signature.outputs, signature.inputs
        self.type, self.input_types = outputs[0] if outputs else None, inputs

    def _dat_types(self, span: slice) -> tuple[Type | None, ...] | None:
        text = self.first_line_part(span)
        types = cache.dat_types[text] if text else None
        if types is UNREADABLE:
            self._record_unparsed(text, "types")
            return None
        return types

    @loads("device_inputs", "device_outputs")
    def _load_device_types(self) -> None:
        inputs: tuple[DeviceType | None, ...] = ()
        outputs = inputs
        for span in self.annotations.type_lines[1:]:
            text = self.annotation_part(span)
            line = cache.extra_lines[text]
            if line is UNREADABLE:
                self._record_unparsed(text, "device types")
            elif any(line.inputs) or any(line.outputs):
                inputs, outputs = line
        self.device_inputs, self.device_outputs = inputs, outputs

    def _read_locations(self) -> Locations:
        context, annotations = self.graph.context, self.annotations
        if self.graph.dialect == "dat":
            is_old = True
        elif annotations.scope:
            is_old = annotations.scope.is_old
        else:
            is_old = context.document.has_old_header
        text = self.annotation_part(annotations.locations)
        is_whole = not text or annotations.shows_whole_stacks or context.has_whole_stacks
        return read_locations(text, is_old, is_whole)

    @loads("frames", "fused_stacks", "forward_stacks", "stacks", "printed_stacks")
    def _load_stacks(self) -> None:
        stacks, _, unreadable = self._read_locations()
        for line in unreadable:
            self._record_unparsed(line, "annotation")
        self.printed_stacks, self.stacks = stacks, (stacks.own, *stacks.fused, *stacks.forward)
        self.frames, self.fused_stacks, self.forward_stacks = stacks.own, stacks.fused, stacks.forward

    @loads("original")
    def _load_original(self) -> None:
        self.original = self.graph.context.originals.get(self, self)
