"""What the rules of values.lark mean."""

from __future__ import annotations

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from irquery.model.dtypes import IN_DUMPS
from irquery.model.graph import Primitive
from irquery.model.values import DType, Object, Tensor, TypedFloat, TypedInt, Value
from irquery.parser.lark_backend import Grammar


class Ref:
    """A reference as printed. `kind` is `node`, `parameter`, `captured`, `graph` or `lost`."""

    __slots__ = ("kind", "name", "number", "owner", "text")

    def __init__(
        self, kind: str, text: str, number: int | None = None, name: str = "", owner: str | None = None
    ) -> None:
        self.kind = kind
        self.text = text
        self.number = number
        self.name = name
        self.owner = owner


class Head(NamedTuple):
    """A call up to its operands. `owner` is the graph of a captured node that is printed again."""

    callee: Primitive | Ref | Value
    attrs: Mapping[str, Value]
    owner: str | None
    hint: str


class Call(NamedTuple):
    head: Head
    operands: tuple[Ref | Value, ...]


Groups = Mapping[str, Mapping[str, Value]]

_NOTHING = Object("Nothing", "")
_WORDS: dict[str, Value] = {
    **{spelling: DType(name) for spelling, name in IN_DUMPS.items()},
    "true": True,
    "false": False,
    "None": None,
    "null": None,
    "Null": Object("Null", ""),
    "U": Object("Monad", "U"),
    "UMonad[U]": Object("Monad", "U"),
    "IO": Object("Monad", "IO"),
    "IOMonad[IO]": Object("Monad", "IO"),
    "DeadNode": Object("ValueProblem", "DeadNode"),
    "Dead Node": Object("ValueProblem", "DeadNode"),
    "PolyNode": Object("ValueProblem", "PolyNode"),
}
_KINDS_BY_START = (
    ("ClassType", ("class '",)),
    ("PythonObject", ("<", "PythonObject(", "InterpretedObject[")),
    ("Function", ("MetaFuncGraph", "MultitypeFuncGraph", "BpropMetaFuncGraph")),
    ("SparseTensor", ("CSRTensor(", "COOTensor(", "RowTensor(", "MapTensor(")),
)
_GROUP_NAMES = {"primitive_attrs": "primitive", "cnode_attrs": "cnode", "cnode_primal_attrs": "primal"}
_STRATEGY_KEYS = {"strategy", "in_strategy", "out_strategy", "in_layout", "out_layout"}


def _unquoted_value(text: str) -> Value:
    """Return the value of unquoted text. Text with no special meaning is a string."""
    if text in _WORDS:
        return _WORDS[text]
    for kind, starts in _KINDS_BY_START:
        if text.startswith(starts):
            return Object(kind, text)
    kind, bracket, inner = text.partition("[")
    if bracket and inner.endswith("]") and kind.isidentifier() and kind[0].isupper():
        return Object(kind, inner[:-1])
    if ": 'Namespace:" in text:
        return Object("NameSpace", text)
    if text.startswith("NameSpace::"):
        return Object("NameSpace", text.removeprefix("NameSpace::").partition("@")[0])
    return text


def _without_empty_items(items: list[Value]) -> list[Value]:
    """Read `()` as no items, and an empty item among others as an empty string."""
    if len(items) == 1 and items[0] is _NOTHING:
        return []
    return ["" if item is _NOTHING else item for item in items]


def _dims(text: str) -> tuple[int, ...]:
    return tuple(map(int, text[1:-1].replace(",", " ").split()))


def _tensor_data(text: str) -> str | None:
    """Return a tensor's printed data on one line and without padding, or None if the data is not printed."""
    one_line = " ".join(text.removeprefix("val:").split())
    data = one_line.replace("[ ", "[").replace(" ]", "]")
    return None if data in ("", "[...]", "<uninitialized>") else data


def _unescape(text: str) -> Value:
    import json

    kind, _, quoted = text.partition("!")
    return json.loads(quoted) if kind == "String" else Object(kind, json.loads(quoted))


def _as_key(key: Value) -> Value:
    return key if isinstance(key, str | int | float | Object) or key is None else str(key)


class _Rules:
    def call(self, parts: list[Any]) -> Call:
        return Call(parts[0], parts[1])

    def head(self, parts: list[Any]) -> Head:
        owner, callee, *rest = parts
        attrs: dict[str, Value] = {}
        hint = ""
        for part in rest:
            if isinstance(part, dict):
                attrs.update(part)
            elif not part.startswith("{prim_type"):
                hint += part
        if owner is not None:
            owner = owner.removeprefix("$(").removesuffix("):").removeprefix("@")
        if isinstance(callee, Primitive):
            callee = Primitive(callee.printed, hint)
        elif isinstance(callee, Object):
            callee = Object(callee.kind, callee.text + hint)
        return Head(callee, MappingProxyType(attrs), owner, hint)

    def targets(self, parts: list[str]) -> tuple[str, ...]:
        return tuple(parts)

    def target(self, parts: list[str | None]) -> str:
        return (parts[0] or "").removeprefix("@")

    def named_callee(self, parts: list[str]) -> Object | Primitive:
        text = str(parts[0])
        kind, _, name = text.partition("::")
        if name and "Primitive" in kind:
            return Primitive(name.partition("@")[0])
        if name and kind.isidentifier():
            return Object("Function", text)
        meaning = _unquoted_value(text)
        if isinstance(meaning, Object) and meaning.kind != "Monad":
            return meaning
        return Primitive(text)

    def constant_callee(self, parts: list[str]) -> Object:
        return Object("Function", str(parts[0]))

    def lost_callee(self, parts: list[str]) -> Ref:
        return Ref("lost", "")

    def attribute_list(self, parts: list[tuple[str, Value]]) -> dict[str, Value]:
        return dict(parts)

    def operands(self, parts: list[Any]) -> tuple[Any, ...]:
        return tuple(_without_empty_items(parts))

    def node(self, parts: list[str]) -> Ref:
        return Ref("node", str(parts[0]))

    def parameter(self, parts: list[str]) -> Ref:
        return parameter_ref("".join(parts))

    def captured(self, parts: list[str]) -> Ref:
        return _captured_ref(str(parts[0]))

    def graph(self, parts: list[str]) -> Ref:
        return _graph_ref("".join(parts).removeprefix("call ").removeprefix("@").removeprefix("FuncGraph::"))

    def groups(self, parts: list[tuple[str, Mapping[str, Value]]]) -> Groups:
        return MappingProxyType(dict(parts))

    def group(self, parts: list[Any]) -> tuple[str, Mapping[str, Value]]:
        label = parts[0].strip(" {:")
        attrs = dict(parts[1:])
        if label:
            name = _GROUP_NAMES.get(label, label)
        elif list(attrs) == ["instance name"]:
            name = "instance"
        elif attrs and attrs.keys() <= _STRATEGY_KEYS:
            name = "strategy"
            attrs = {"in_strategy" if key == "strategy" else key: value for key, value in attrs.items()}
        else:
            name = "primitive"
        return name, MappingProxyType(attrs)

    def entry(self, parts: list[Any]) -> tuple[str, Value]:
        key, value = parts
        key = key.rstrip(" ")[:-1]  # The key ends with ":" or "=".
        return key, "" if value is _NOTHING else value

    def text(self, parts: list[str]) -> Value:
        return _unquoted_value(str(parts[0])) if parts else ""

    def nothing(self, parts: list[str]) -> Value:
        return _NOTHING

    def number(self, parts: list[str]) -> int | float:
        return int(parts[0]) if parts[0].lstrip("-").isdigit() else float(parts[0])

    def typed_number(self, parts: list[str]) -> Value:
        short, _, digits = parts[0][:-1].partition("(")
        if short == "Bool":
            return float(digits) != 0
        number = TypedInt(digits) if short[0] in "IU" else TypedFloat(digits)
        number.dtype = IN_DUMPS[short]
        return number

    def string(self, parts: list[str]) -> str:
        return parts[0][1:-1]

    def escaped(self, parts: list[str]) -> Value:
        return _unescape(parts[0])

    def items(self, parts: list[Value]) -> list[Value]:
        return _without_empty_items(parts)

    def tuple_value(self, parts: list[list[Value]]) -> tuple[Value, ...]:
        return tuple(parts[0])

    def list_value(self, parts: list[list[Value]]) -> list[Value]:
        return parts[0]

    def dict_value(self, parts: list[tuple[Value, Value]]) -> dict[Value, Value]:
        return dict(parts)

    def pair(self, parts: list[Any]) -> tuple[Value, Value]:
        text = parts[0].removesuffix(": ")
        value = "" if parts[1] is _NOTHING else parts[1]
        if text.startswith(('"', "'")):
            return text[1:-1], value
        key = VALUES.parse("operand", text)
        if isinstance(key, Ref):
            return text, value
        return _as_key(key), value

    def split_dict(self, parts: list[list[Value]]) -> dict[Value, Value]:
        keys, values = parts
        if keys[-1:] == values[-1:] == [""]:  # Up to 1.4 each item is followed by a comma.
            keys, values = keys[:-1], values[:-1]
        return dict(zip(map(_as_key, keys), values, strict=True))

    def tensor(self, parts: list[Any]) -> Tensor:
        dims, dtype, text = parts
        dtype_name = None if dtype == "None" else IN_DUMPS.get(dtype, str(dtype))
        return Tensor(dtype_name, _dims(dims), _tensor_data(text or ""))

    def dat_tensor(self, parts: list[str]) -> Tensor:
        return Tensor(None, _dims(parts[0]))


def parameter_ref(text: str) -> Ref:
    """Split `%para3_x`, `%para3`, `%para_x` or `%arg` into number and name."""
    number, _, name = text.removeprefix("%para").partition("_")
    return Ref("parameter", text, int(number) if number.isdecimal() else None, name)


def _captured_ref(text: str) -> Ref:
    owner, _, name = text[2:-1].removeprefix("@").partition(":")
    if numbered := re.match(r"para(\d+)_", name):
        return Ref("parameter", text, int(numbered[1]), name[numbered.end() :], owner)
    return Ref("captured", text, name=name, owner=owner)


def _graph_ref(name: str) -> Ref:
    return Ref("graph", f"@{name}", name=name)


def named_ref(text: str) -> Ref:
    """Return what the rule `operand` makes of `%para3_x`, `$(@graph:x)` or `@graph`."""
    if text.startswith("%"):
        return parameter_ref(text)
    return _captured_ref(text) if text.startswith("$") else _graph_ref(text[1:])


def with_graph_name(head: Head, name: str) -> Head:
    """Return a head such as `call @graph` or `%1[@@graph]`, with another name for the graph."""
    if not head.hint:
        return head._replace(callee=_graph_ref(name))
    return head._replace(hint=f"[@@{name}]")


def graphs_in_hint(hint: str) -> tuple[str, ...]:
    targets = VALUES.find("targets", hint)
    return targets if isinstance(targets, tuple) else ("",)


def head_of_word(word: str) -> Head:
    """Return what the rule `head` makes of a single NAME."""
    rules = _Rules()
    return rules.head([None, rules.named_callee([word])])


def parse_constant(text: str) -> Value:
    """Read one constant as a user types it or a dump prints it. Text with no other meaning is a string."""
    value = VALUES.find("operand", text)
    return text if value is _NOTHING or isinstance(value, Ref | Exception) else value


VALUES = Grammar("values", ["call", "head", "groups", "operand", "targets"], _Rules)
