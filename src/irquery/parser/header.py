"""Read the text outside the blocks: the header, and what stands before each graph's nodes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from irquery.model.graph import Parameter
from irquery.model.locations import Frame
from irquery.parser import cache, syntax
from irquery.parser.document import Document
from irquery.parser.encoding import decode
from irquery.parser.lark_backend import UNREADABLE
from irquery.parser.scanner import Span
from irquery.parser.transformers.record import FrameLine
from irquery.parser.transformers.values import parameter_ref

_LINE = re.compile(syntax.HEADER_LINE, re.MULTILINE)
_HEADER_PARAMETER = re.compile(syntax.HEADER_PARAMETER)


class Header:
    """What some spans of text say. The first graph's spans hold the header too."""

    def __init__(self, document: Document, spans: Iterable[Span]) -> None:
        self.entry: str | None = None
        self.header_attrs: dict[str, str] = {}
        self.header_parameters: list[Parameter] = []
        self.saved = ""
        """The JSON that canonical text has in its header."""
        self.name = ""
        self.label = ""
        """What references call the graph: its name, or `fg_9` in a .dat file."""
        self.parent: str | None = None
        self.attrs: dict[str, str] = {}
        self.parameters: list[Parameter] = []
        self.frame: Frame | None = None
        self._document = document
        self._types: tuple[Any, ...] = ()
        self._settings: dict[str, str] | None = None
        for offset, text in self._lines(spans):
            if not self._read(offset, text):
                document.record_unparsed(text, offset, "header")

    def _lines(self, spans: Iterable[Span]) -> Iterator[tuple[int, bytes]]:
        for start, end in spans:
            for found in _LINE.finditer(self._document.data, start, end):
                yield found.start(), found[0].rstrip()

    def _read(self, offset: int, text: bytes) -> bool:
        if text.startswith(syntax.PARAMETER_TYPES):
            signature = self._document.parse.signature(text.partition(b", ")[2] or b"()")
            self._types = () if signature is UNREADABLE else signature.inputs
            return signature is not UNREADABLE
        if _HEADER_PARAMETER.match(text):
            return self._header_parameter(offset, self._document.parse.parameter(text))
        if text.startswith(b"#") and type(location := cache.annotation_lines[text]) is FrameLine:
            self.frame = location.frame
            return True
        line = self._document.parse.header_line(text)
        return line is not UNREADABLE and self._take(offset, text, line.kind, line.fields_of(decode(text)))

    def _take(self, offset: int, text: bytes, kind: str, fields: tuple[Any, ...]) -> bool:
        if kind == "entry":
            self.entry = fields[0]
        elif kind == "saved":
            self.saved = fields[0]
        elif kind == "section":
            if not fields[0]:  # A section that holds no attributes.
                self._settings = {}
            else:
                self._settings = self.header_attrs if text.startswith(b"#") else self.attrs
        elif kind == "setting":
            key, value = fields
            if key in ("indirect", "switch_input", "switch_layer_input"):
                self.attrs[key] = value
            elif not key.startswith("subgraph "):
                if self._settings is None:
                    return False
                self._settings[key] = value
        elif kind == "heading":
            self.name, self.parent, formals = fields
            self.label = self.name
            types = self._types if len(self._types) == len(formals) else [None] * len(formals)
            line = self._document.line_at(offset) if formals else 0
            for ref, type_ in zip(map(parameter_ref, formals), types, strict=True):
                self.parameters.append(Parameter(ref.number, ref.name, line, type_))
        elif kind == "dat_title":
            self.name = fields[0]
        elif kind == "dat_heading":
            self.label, self.parent = fields
            self.name = self.name or self.label
        elif kind == "dat_parameter":
            number, type_text, name = fields
            types = cache.dat_types[type_text.encode()] if type_text else (None,)
            type_ = None if types is UNREADABLE else types[0]
            self.parameters.append(Parameter(number, name, self._document.line_at(offset), type_))
            self.parameters[-1].is_weight |= b" = @" in text
            return types is not UNREADABLE
        return True

    def _header_parameter(self, offset: int, line: Any) -> bool:
        if line is UNREADABLE:
            return False
        parameter = Parameter(line.number, line.name, self._document.line_at(offset), line.type)
        parameter.is_weight, parameter.device_types = line.is_weight, line.device_types
        self.header_parameters.append(parameter)
        return True
