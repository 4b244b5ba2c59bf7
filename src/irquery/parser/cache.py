"""Parse the parts of records, each distinct text once. Dumps repeat themselves some 80-fold."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import stringzilla

from irquery.model.types import Type
from irquery.model.values import Value
from irquery.parser import prefilters, syntax
from irquery.parser.encoding import decode
from irquery.parser.lark_backend import UNREADABLE
from irquery.parser.transformers.header import HEADER
from irquery.parser.transformers.record import RECORD
from irquery.parser.transformers.types import TYPES, Signature
from irquery.parser.transformers.values import VALUES, Call, Groups, Ref, head_of_word, named_ref, with_graph_name


def is_mutable(value: object) -> bool:
    if type(value) is tuple:
        return any(map(is_mutable, value))
    return type(value) is list or type(value) is dict


def copy_of(value: Any) -> Any:
    """Return a constant with new lists and dicts in it."""
    if type(value) is dict:
        return {key: copy_of(item) for key, item in value.items()}
    if type(value) is list or type(value) is tuple:
        return type(value)(map(copy_of, value))
    return value


class _CopyingMapping(Mapping[str, Value]):
    __slots__ = ("_values",)

    def __init__(self, values: Mapping[str, Value]) -> None:
        self._values = values

    def __getitem__(self, key: str) -> Any:
        return copy_of(self._values[key])

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(MappingProxyType(self._values))


def protected(attrs: Mapping[str, Value]) -> Mapping[str, Value]:
    """Return the attributes as a read-only mapping that hands out copies of its lists and dicts."""
    if any(map(is_mutable, attrs.values())):
        return _CopyingMapping(dict(attrs))
    return MappingProxyType(dict(attrs))


_T = TypeVar("_T")

_BYTES_PER_MEMO = 16 << 20
_NODE_NUMBER = re.compile(b"(%s)" % syntax.NODE_ID)
_NEXT_GROUP = re.compile(syntax.NEXT_GROUP)
# Names that are replaced by a placeholder, so that more texts are equal. The grammar still parses the result.
_REF_KEY = re.compile(rb"ref_key=[\w.:]+(?=[,>])")
_PLAIN_PARAMETER = re.compile(rb"%para(\d{1,9})_([\w.]+)(?= ?: <)")
_NAME = rb"[\w.\x80-\xff]+"
_NAMED_OPERAND = re.compile(rb"(?<=[( ])(%%para\d{1,9}_@?%s|@%s|\$\(@%s:@?%s\))(?=, |\)\Z)" % ((_NAME,) * 4))
_GRAPH_IN_HEAD = re.compile(rb"(call @(?=%s(?:\(|\Z))|%%\d+\[@@(?=%s\](?:\(|\Z)))(%s)" % ((_NAME,) * 3))
_QUOTED_NAME = re.compile(rb': "([\w./-]+)"(?=[,}])')
NO_GROUPS: Groups = MappingProxyType({})


class Memo(dict[bytes, _T]):
    """`memo[text]` is `compute(text)`. It starts afresh when it has held too much text."""

    def __init__(self, compute: Callable[[bytes], _T]) -> None:
        self.compute = compute
        self.size = 0

    def __missing__(self, text: bytes) -> _T:
        self.size += len(text) + 200
        if self.size > _BYTES_PER_MEMO:
            self.clear()
            self.size = 0
        result = self[text] = self.compute(text)
        return result


def _parsed(grammar: Any, start: str) -> Memo[Any]:
    return Memo(lambda text: grammar.find(start, decode(text)))


def _parse_head(text: bytes) -> Any:
    # A count of one operator meets only plain words, and loading Lark would be a fifth of its time.
    if prefilters.is_plain_word(text):
        return head_of_word(text.decode())
    if (found := _GRAPH_IN_HEAD.match(text)) and found[2] != b"g":
        head = heads[found[1] + b"g" + text[found.end() :]]
        return head if head is UNREADABLE else with_graph_name(head, decode(found[2]))
    return VALUES.find("head", decode(text))


heads = Memo(_parse_head)
calls = _parsed(VALUES, "call")
_annotation = _parsed(TYPES, "annotation")
extra_lines = _parsed(TYPES, "extra_line")
dat_types = _parsed(TYPES, "dat_types")
_parameter = _parsed(TYPES, "parameter")
annotation_lines = _parsed(RECORD, "annotation")
_header_lines = _parsed(HEADER, "line")
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def without_digits(text: bytes) -> bytes:
    """Texts that differ only in digits have their parts in the same places."""
    return stringzilla.translate(text, _DIGITS_TO_ZERO)  # type: ignore[no-any-return]


def parse_header_line(text: bytes) -> Any:
    """Return the `Line` of a text outside the blocks, or `UNREADABLE`."""
    template = without_digits(text)
    if b" : 0x" in text:  # An address has letters among its digits.
        template = template.rstrip(b"0abcdef").ljust(len(text), b"0")
    return _header_lines[template]


def _parse_groups(text: bytes) -> Any:
    parsed = VALUES.find("groups", decode(text))
    if parsed is UNREADABLE:
        return parsed
    return MappingProxyType({name: protected(group) for name, group in parsed.items()})


_group = Memo(_parse_groups)


def node_ids(call: Call) -> list[str]:
    """Return the nodes that a call refers to, callee first."""
    return [ref.text for ref in (call.head.callee, *call.operands) if type(ref) is Ref and ref.kind == "node"]


def _with_names(text: bytes) -> Any:
    """Parse a call. Those that differ only in the plain names of parameters and graphs are parsed once."""
    pieces = _NAMED_OPERAND.split(text)
    names, template = pieces[1::2], b"%para1_w".join(pieces[::2])
    if callee := _GRAPH_IN_HEAD.match(template):
        template = callee[1] + b"g" + template[callee.end() :]
    elif not names:
        return calls[text]
    call = calls[template]
    operands = [] if call is UNREADABLE else list(call.operands)
    slots = [index for index, each in enumerate(operands) if type(each) is Ref and each.text == "%para1_w"]
    if call is UNREADABLE or len(slots) != len(names):
        return calls[text]
    for index, name in zip(slots, names, strict=True):
        operands[index] = named_ref(decode(name))
    return Call(with_graph_name(call.head, decode(callee[2])) if callee else call.head, tuple(operands))


def _template(text: bytes) -> Any:
    call = _with_names(text)
    return call if call is not UNREADABLE and len(node_ids(call)) == text.count(b"%0") else None


_templates = Memo(_template)


def parse_call(text: bytes) -> tuple[Any, list[str]]:
    """Return a `Call` or `UNREADABLE`, and the ids that its node references stand for, in order.

    Calls that differ only in node numbers are parsed once, unless a number stands inside other text.
    """
    pieces = _NODE_NUMBER.split(text)
    if (call := _templates[b"%0".join(pieces[::2])]) is not None:
        return call, list(map(bytes.decode, pieces[1::2]))
    return _call_as_printed(text)


def _call_as_printed(text: bytes) -> tuple[Any, list[str]]:
    call = calls[text]
    return call, [] if call is UNREADABLE else node_ids(call)


def _with_quoted_names(text: bytes) -> Any:
    """Parse one group. Those that differ only in quoted ids and names, which are new for each node, are parsed once."""
    pieces = _QUOTED_NAME.split(text)
    parsed = _group[b': "0"'.join(pieces[::2])]
    if len(pieces) == 1:
        return parsed
    if parsed is not UNREADABLE and len(parsed) == 1:
        ((name, group),) = parsed.items()
        attrs = dict(group)
        keys = [key for key, value in attrs.items() if type(value) is str and value == "0"]
        if len(keys) == len(pieces) // 2:
            attrs.update(zip(keys, map(decode, pieces[1::2]), strict=True))
            return MappingProxyType({name: protected(attrs)})
    return _group[text]


def _groups(parse_group: Callable[[bytes], Any], text: bytes) -> tuple[Groups, list[bytes]]:
    """Return the groups that could be read, and the text of those that could not."""
    *pieces, last = _NEXT_GROUP.split(text)
    pieces = [piece + b"}" for piece in pieces] + [last]
    parsed = list(map(parse_group, pieces))
    if UNREADABLE in parsed and (whole := _group[text]) is not UNREADABLE:
        return whole, []
    merged = {name: group for each in parsed if each is not UNREADABLE for name, group in each.items()}
    return MappingProxyType(merged), [p for p, each in zip(pieces, parsed, strict=True) if each is UNREADABLE]


groups = Memo(partial(_groups, Memo(_with_quoted_names).__getitem__))


def _without_ref_keys(text: bytes) -> bytes:
    """Give all weights one `ref_key`, which the model does not keep, so that their types are one text."""
    return _REF_KEY.sub(b"ref_key=w", text) if b"ref_key=" in text else text


def parse_parameter(text: bytes) -> Any:
    """Return a `ParameterLine` or `UNREADABLE`. Lines that differ only in a plain name are parsed once."""
    plain = _PLAIN_PARAMETER.match(text)
    if plain is None:
        return _parameter[text]
    line = _parameter[b"%para0_w" + _without_ref_keys(text[plain.end() :])]
    return line if line is UNREADABLE else line._replace(number=int(plain[1]), name=plain[2].decode())


def _annotations(text: bytes) -> tuple[Type | None, ...] | None:
    if not text:
        return ()
    if not (text.startswith(b"<") and text.endswith(b">")):
        return None
    types = tuple(_annotation[b"<" + item + b">"] for item in text[1:-1].split(b">, <"))
    return None if any(each is UNREADABLE for each in types) else types


def _signature(text: bytes) -> Any:
    # Type lines vary much more than their items do, so the items are tried one by one first.
    left, _, right = _without_ref_keys(text)[1:-1].partition(b") -> (")
    inputs, outputs = _annotations(left), _annotations(right)
    if inputs is None or outputs is None or not text.endswith(b")"):
        return TYPES.find("signature", decode(text))
    return Signature(inputs, outputs)


signatures = Memo(_signature)


class PartParsers(NamedTuple):
    """How the parts of one file are parsed. `template` gives the text in which record.lark finds the parts."""

    template: Callable[[bytes], bytes]
    head: Callable[[bytes], Any]
    call: Callable[[bytes], tuple[Any, list[str]]]
    groups: Callable[[bytes], tuple[Groups, list[bytes]]]
    signature: Callable[[bytes], Any]
    parameter: Callable[[bytes], Any]
    header_line: Callable[[bytes], Any]


WITH_TEMPLATES = PartParsers(
    template=without_digits,
    head=heads.__getitem__,
    call=parse_call,
    groups=groups.__getitem__,
    signature=signatures.__getitem__,
    parameter=parse_parameter,
    header_line=parse_header_line,
)
AS_PRINTED = PartParsers(
    template=bytes,
    head=_parsed(VALUES, "head").__getitem__,
    call=_call_as_printed,
    groups=Memo(partial(_groups, _group.__getitem__)).__getitem__,
    signature=_parsed(TYPES, "signature").__getitem__,
    parameter=_parameter.__getitem__,
    header_line=_header_lines.__getitem__,
)
