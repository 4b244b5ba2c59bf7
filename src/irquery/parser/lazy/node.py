"""A node that is a place in a file until one of its parts is asked for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from irquery.model.graph import CALL, Node, Primitive
from irquery.model.values import Raw, Tensor, show
from irquery.parser import cache, record
from irquery.parser.annotations import STACKS
from irquery.parser.encoding import decode
from irquery.parser.lark_backend import UNREADABLE
from irquery.parser.lazy.attributes import Lazy, loads
from irquery.parser.recovery import agrees, repair, without_dict_closers, without_odd_names
from irquery.parser.transformers.values import Call, Head, Ref

if TYPE_CHECKING:
    from irquery.parser.lazy.graph import FileGraph

UNKNOWN_OP = "?"

_OLD_SCOPE_LABELS = (b":", b"# scope:", b"# fullname_with_scope:")
_SCOPE_LABELS = (b"# Scope:", b"# scope:", b"#scope:")
# Most callees end at the first parenthesis. These do not, so the whole call has to be parsed.
_OPENS_EARLY = rb"\$|(?:Tensor|[IUF]\d+|Bool)\("
_SIMPLE_CALLEE = re.compile(rb"  (?:%\d+\([^\n()]*\) = (?!" + _OPENS_EARLY + rb")|(?=[Rr]))([\w-]+)\(")


class FileNode(Node, Lazy):
    __slots__ = ("call", "end", "head", "head_end", "parts", "start")

    graph: FileGraph
    parts: record.Parts
    head: Head | None
    call: tuple[Call | Raw, list[str]]
    """The call as printed, and the ids that its node references stand for."""

    def __init__(self, graph: FileGraph, start: int, head_end: int, end: int) -> None:
        self.graph = graph
        self.start = start
        self.head_end = head_end
        self.end = end

    def _place(self) -> tuple[str, int | None]:
        return self.file, self.line

    def holds(self, text: bytes) -> bool:
        """Whether the record holds the text: a quick way to rule a node out."""
        return self.graph.module.data.find(text, self.start, self.end) >= 0

    def _groups_if_printed(self, word: str) -> Mapping[str, Mapping[str, Any]]:
        text = word.encode()
        return self.attr_groups if text in self.parts.groups or text in self.parts.call else cache.NO_GROUPS

    def _keep(self, text: bytes, part: str) -> Raw:
        module = self.graph.module
        return module.keep(text, max(self.start, module.data.find(text, self.start, self.end)), part)

    def parse_all(self) -> None:
        """Parse every part, so that the module knows of all that is unreadable."""
        _ = self.inputs, self.attr_groups, self.device_inputs, self.frames

    @loads("line")
    def _load_line(self) -> None:
        self.line = self.graph.module.line_at(self.start)

    @loads("text")
    def _load_text(self) -> None:
        self.text = decode(self.graph.module.data[self.start : self.end]).rstrip()

    @loads("parts", "id", "name")
    def _load_parts(self) -> None:
        cut = record.cut_ir if self.graph.syntax == "ir" else record.cut_dat
        self.parts = found = cut(self.graph.module.data[self.start : self.end], self.head_end - self.start)
        self.id = found.id.decode() if found.id else None
        self.name = decode(found.name)

    @loads("scope", "full_name")
    def _load_scope(self) -> None:
        text = None if self.parts.scope is None else decode(self.parts.scope)
        if text is None or self.parts.scope_label in _SCOPE_LABELS:
            self.scope, self.full_name = text, None
        else:
            self.scope, self.full_name = text.rpartition("/")[0] or None, text

    @loads("head")
    def _load_head(self) -> None:
        text = self.parts.call
        head = UNREADABLE if re.match(_OPENS_EARLY, text) else cache.heads[text.partition(b"(")[0]]
        if head is UNREADABLE:
            call = self.call[0]
            head = None if isinstance(call, Raw) else call.head
        self.head = head

    @loads("op")
    def _load_op(self) -> None:
        simple = _SIMPLE_CALLEE.match(self.graph.module.data, self.start)
        head = cache.heads[simple[1]] if simple else self.head
        if head is None:
            self.op = UNKNOWN_OP
        elif type(head.callee) is Primitive and not self.graph.find_called_parameter(head.callee):
            self.op = head.callee.name
        else:
            self.op = CALL

    @loads("call")
    def _load_call(self) -> None:
        text, types = self.parts.call, self.input_types
        call, ids = cache.parse_call(text)
        if call is UNREADABLE or (types is not None and not agrees(call, types)):
            shorter = without_odd_names(without_dict_closers(decode(text)), self.graph.module.all_parameters())
            call, ids = cache.parse_call(shorter.encode())
            if call is UNREADABLE or (types is not None and not agrees(call, types)):
                call = repair(shorter, types or ())
                ids = cache.node_ids(call) if call else []
        self.call = call or self._keep(text, "operands"), ids

    @loads("callee", "inputs")
    def _load_inputs(self) -> None:
        call, ids = self.call
        if isinstance(call, Raw):
            callee = self.head.callee if self.head else call
            self.callee, self.inputs = callee if isinstance(callee, Primitive) else call, (call,)
            return
        resolve, next_id = self.graph.module.wiring.resolve, iter(ids).__next__
        callee = call.head.callee
        if type(callee) is Ref:
            self.callee = resolve(self, callee, next_id, None)
        elif type(callee) is Primitive:
            self.callee = self.graph.find_called_parameter(callee) or callee
        else:
            self.callee = callee  # type: ignore[assignment]
        inputs: list[Any] = list(call.operands)
        for index, operand in enumerate(inputs):
            if type(operand) is Ref:
                inputs[index] = resolve(self, operand, next_id, index)
            elif type(operand) is Tensor and operand.dtype is None and self.input_types:
                type_ = self.input_types[index]  # A .dat tensor has a type id that varies by release.
                inputs[index] = replace(operand, dtype=type_.dtype if type_ else None)
        self.inputs = tuple(inputs)

    @loads("attr_groups", "instance_name")
    def _load_attrs(self) -> None:
        groups, unreadable = cache.groups[self.parts.groups] if self.parts.groups else (cache.NO_GROUPS, ())
        for text in unreadable:
            self._keep(text.strip(), "attributes")
        self.instance_name = None
        if "instance" in groups:
            name = groups["instance"]["instance name"]
            self.instance_name = name if isinstance(name, str) else show(name)
            groups = MappingProxyType({key: group for key, group in groups.items() if key != "instance"})
        if b"[" in self.parts.call and self.head and self.head.attrs:
            groups = MappingProxyType({**groups, "primitive": {**self.head.attrs, **groups.get("primitive", {})}})
        self.attr_groups = groups

    @loads("type", "input_types")
    def _load_types(self) -> None:
        lines = self.parts.type_lines
        self.type = self.input_types = None
        if self.graph.syntax == "dat":
            result, self.input_types = (self._dat_types(text) for text in lines)
            self.type = result[0] if result and self.id else None
        elif lines:
            signature = cache.signatures[lines[0]]
            if signature is UNREADABLE:
                self._keep(lines[0], "types")
            else:
                self.input_types = signature.inputs
                self.type = signature.outputs[0] if signature.outputs else None

    def _dat_types(self, text: bytes) -> Any:
        types = cache.dat_types[text] if text else None
        if types is UNREADABLE:
            self._keep(text, "types")
            return None
        return types

    @loads("device_inputs", "device_outputs")
    def _load_device_types(self) -> None:
        self.device_inputs = self.device_outputs = ()
        for text in self.parts.type_lines[1:] if self.graph.syntax == "ir" else ():
            line = cache.extra_lines[text]
            if line is UNREADABLE:
                self._keep(text, "device types")
            elif any(line.inputs) or any(line.outputs):
                self.device_inputs, self.device_outputs = line

    @loads("frames", "fused_stacks", "forward_stacks")
    def _load_stacks(self) -> None:
        module, label = self.graph.module, self.parts.scope_label
        is_old = self.graph.syntax == "dat" or (label in _OLD_SCOPE_LABELS if label else module.has_old_header)
        text = module.data[self.start + self.parts.stack_start : self.end]
        stacks = STACKS[is_old, module.has_whole_stacks][text]
        self.frames, self.fused_stacks, self.forward_stacks = stacks[:3]
        for line in stacks.unreadable:
            self._keep(line, "location")

    @loads("original")
    def _load_original(self) -> None:
        self.original = self.graph.module.originals.get(self, self)
