"""Parse a pattern with pattern.lark, and report its syntax errors."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

from irquery.errors import IrqueryError, PatternError
from irquery.model.dtypes import find_dtype
from irquery.model.graph import ID_ATTRS, Primitive
from irquery.model.operators import CALL, operator_name
from irquery.model.values import DType, Object, Tensor, Value
from irquery.parser.lark_backend import Grammar, Unreadable
from irquery.parser.lazy.module import parse_module
from irquery.parser.shortcuts import printed_call
from irquery.parser.transformers.values import Ref, parse_constant
from irquery.patterns.ast import (
    ANY,
    REST,
    Pattern,
    ShapePattern,
    Statement,
    Term,
    TypePart,
    TypePattern,
    Word,
    terms_of,
)
from irquery.patterns.value_match import parse_shape

_KINDS = {"Tensor", "Tuple", "List", "Scalar", "Func", "String", "None", "UMonad", "IOMonad", "Dictionary"}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"

# What a user may write in the hope that it has a meaning. As a plain string, it would match nothing.
_UNSUPPORTED_VALUES = (
    (r"[>=!~]|<[=\s\d.-]", "a value can only be tested for equality"),
    (r".*\|", "there is no `|` in a value; repeat the selector for alternatives"),
    (rf"{_NUMBER}\s*(?:\.\.+|:)\s*(?:{_NUMBER})?$", "there are no ranges of values"),
    (r"\^|.*\$$|.*\\[dwsb]", "there are no regular expressions in a value; use the globs `*` and `?`"),
    (rf"(?:{_NUMBER}|_)(?:[,\s]+(?:{_NUMBER}|_|\.\.\.))+,?$", "write a tuple with parentheses and commas: (1, 2)"),
    (r"(?:[IUF]\d+|BF16|Bool|Tensor)\(", "this is not a typed constant, such as I64(1)"),
    (r".+\.\.\.$", "`...` is a whole item of a tuple, list or dict; in a string, use `*`"),
)


class WordError(IrqueryError):
    """A word with no meaning. The caller says where it is."""


def read_word(text: str) -> Any:
    """Read an unquoted value: a number, a boolean, a constant as a dump prints it, or a string."""
    value = text == "True" if text in ("True", "False") else parse_constant(text)
    if type(value) is str and re.fullmatch(_NUMBER, text):
        value = float(text)
    if isinstance(value, int | float):
        return Word(text, value)
    if type(value) is str or text.startswith("<"):
        for syntax, reason in _UNSUPPORTED_VALUES:
            if re.match(syntax, text):
                raise WordError(f"{reason}. If `{text}` is a string, put it in quotes")
    return value


def read_key(text: object) -> str:
    """Read the name of an attribute."""
    if not isinstance(text, str) or not text.strip() or re.search(r"""[<>=!~^*?|,:(){}\[\]"']""", text):
        raise WordError(f"{text!r} is not the name of an attribute; give one whole name, with no glob or comparison")
    return text.strip()


def read_python_value(value: object) -> Value:
    """Check a value that a Python program gives for an attribute. Python's `...` means the same as in a pattern."""
    if value is ...:
        return REST
    if value is None or isinstance(value, str | int | float | Tensor | Object):
        return value
    if isinstance(value, tuple | list):
        items = [read_python_value(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, Mapping):
        return {read_python_value(key): read_python_value(item) for key, item in value.items()}
    if isinstance(value, Real):  # Such as a NumPy number.
        return int(value) if isinstance(value, Integral) else float(value)
    if dtype := find_dtype(str(value)):
        return DType(dtype)
    raise WordError(f"cannot compare an attribute with {value!r}; give a number, string, tuple, list or dict")


def read_type(text: str, shape: ShapePattern | None) -> TypePattern:
    """Read `Float16`, `Tensor`, `Tensor[Float16]`, or one of these inside `Ref[...]`."""
    is_ref = text == "Ref" or text.startswith("Ref[")
    if is_ref:
        text = text[len("Ref[") : -1] or ANY
    kind, word = None, text
    if text in _KINDS:
        kind, word = text, ANY
    elif found := re.fullmatch(r"(Tensor|Scalar)(?:\[([\w.%]+)\]|\((\w+)\))", text):
        kind, word = found[1], found[2] or found[3]
    elif text.startswith(("Tuple[", "List[")):
        raise WordError("the elements of a tuple or a list cannot be matched; write `<Tuple>` or `<List>`")
    dtype = find_dtype(word)
    is_variable = re.fullmatch(r"%\w+", word) is not None
    if dtype is None and word not in (ANY, REST) and not is_variable:
        raise WordError(f"`{word}` is not a dtype or a kind of type; try `Tensor[Float32]`")
    if shape is not None and kind not in (None, "Tensor"):
        raise WordError(f"only a tensor has a shape; write `<{text}>`")
    return TypePattern(kind, dtype, shape, is_ref, spelling=word, variables=((word, "dtype"),) if is_variable else ())


MAX_LENGTH = 200_000
MAX_STATEMENTS = 50

_HINTS = {
    "_RIGHT": "`)`",
    "_COMMA": "`,`",
    "_END_GROUP": "`}`",
    "_END_LIST": "`]`",
    "_GREATER": "`>`",
    "_SEMICOLON": "`;` before another statement",
    "NAME": "an operator, `_`, `%name` or a constant",
    "KEY": "an attribute's name",
    "ATOM": "a value",
    "_LESS": "a type, such as `<Tensor[Float16], (_, 768)>`",
    "TYPE_NAME": "a type, such as `Tensor[Float16]`",
    "SIZE": "a size or `_`",
}


class _InvalidToken(Exception):
    """A token that the grammar allows but that is not valid in its place."""

    def __init__(self, token: Any, hint: str) -> None:
        self.position: int = token.start_pos
        self.hint = hint


def _split_rest(items: list[Any]) -> tuple[list[Any], bool]:
    for item in items[:-1]:
        if item == REST:
            raise _InvalidToken(item, "`...` stands for the rest, so it comes last; use `_` for one item")
    if items and items[-1] == REST:
        return items[:-1], True
    return items, False


def _read(reader: Callable[..., Any], token: Any, *arguments: Any) -> Any:
    """Read a token with a function of `words`, and give its error a position."""
    try:
        return reader(token.strip(), *arguments)
    except WordError as error:
        raise _InvalidToken(token, str(error)) from None


def _is_value(word: str) -> bool:
    """`find` prints a node as `%3`, and one of another graph as `@graph:%3`."""
    return re.search(r"^%|:%\d+\Z", word) is not None


class _PatternTransformer:
    def pattern(self, parts: list[Statement]) -> Pattern:
        return tuple(sorted(parts, key=lambda statement: statement.term.kind != "different"))

    def different(self, parts: list[Any]) -> Statement:
        return Statement(None, Term("different", (parts[0].removesuffix("!=").strip(), str(parts[1]))))

    def statement(self, parts: list[Any]) -> Statement:
        return Statement(parts[0] and re.split(r"[(\s=]", parts[0])[0], parts[1])

    def term(self, parts: list[Any]) -> Term:
        core = parts[0] if isinstance(parts[0], Term) else Term("constant", value=parts[0])
        return core._replace(type=parts[1])

    def operation(self, parts: list[Any]) -> Term:
        negation, names, position, graph, arguments, attrs = parts
        if negation and (position or graph or {ANY, "*"} & set(names)):
            raise _InvalidToken(negation, "`!` takes only names, as in `!Cast` or `!Cast|Reshape`")
        if graph and names != (CALL,):
            raise _InvalidToken(graph, "a graph comes after `call`, or among the inputs")
        if position and (len(names) > 1 or names == (ANY,) or re.search(r"[*?]", names[0])):
            raise _InvalidToken(position, "a number needs one whole operator name before it, as in `MatMul#1`")
        if names == (ANY,) and arguments is None and not attrs:
            return Term("hole")
        terms, has_rest = arguments or (None, False)
        operators = tuple("*" if name == ANY else operator_name(name) for name in names)
        constants = tuple(map(read_word, names))
        number = int(position[1:]) if position else None
        term = Term("operation", operators, terms, has_rest, attrs, value=constants, position=number)
        return term._replace(callee=graph[1:] if graph and not _is_value(graph) else None, is_negated=bool(negation))

    def variable(self, parts: list[str]) -> Term:
        return Term("variable", (str(parts[0]),))

    def parameter(self, parts: list[str]) -> Term:
        return Term("parameter", (parts[0].partition("_")[2],), value=str(parts[0]))

    def graph(self, parts: list[str]) -> Term:
        if _is_value(parts[0]):
            return self.variable(parts)
        return Term("graph", (parts[0][1:],))

    def names(self, parts: list[str]) -> tuple[str, ...]:
        return tuple(map(str, parts))

    def arguments(self, parts: list[Any]) -> tuple[tuple[Term, ...], bool]:
        terms, has_rest = _split_rest(parts)
        return tuple(terms), has_rest

    def attributes(self, parts: list[tuple[str, Value]]) -> tuple[tuple[str, Value], ...]:
        return tuple(part for part in parts if part[0] != REST and part[0] not in ID_ATTRS)

    def attribute(self, parts: list[Any]) -> tuple[str, Value]:
        key, value = parts
        return _read(read_key, key), ANY if value is None else value[0]

    def given(self, parts: list[Value]) -> list[Value]:
        return parts

    def atom(self, parts: list[Any]) -> Any:
        value = _read(read_word, parts[0])
        if type(value) is str and parts[0].type == "CONSTANT":
            raise _InvalidToken(parts[0], "this is not a number; if it is a string, put it in quotes")
        return value

    def string(self, parts: list[str]) -> str:
        return parts[0][1:-1]

    def tuple_value(self, parts: list[Value]) -> tuple[Value, ...]:
        return tuple(parts)

    def list_value(self, parts: list[Value]) -> list[Value]:
        return list(parts)

    def dict_value(self, parts: list[tuple[Value, Value]]) -> dict[Value, Value]:
        return dict(parts)

    def pair(self, parts: list[Any]) -> tuple[Value, Value]:
        key, value = parts
        return key[1:-1] if key.type == "STRING" else _read(read_word, key), value

    def others(self, parts: list[str]) -> tuple[Value, Value]:
        return REST, ANY

    def type(self, parts: list[Any]) -> TypePattern:
        name, shape = parts[0], None if parts[1] == ANY else parts[1]
        sizes, variables = (None, [(str(shape), "shape")]) if isinstance(shape, str) else shape or (None, [])
        type_: TypePattern = _read(read_type, name, sizes)
        return type_._replace(variables=(*type_.variables, *variables))

    def shape(self, parts: list[str]) -> tuple[ShapePattern, list[tuple[str, TypePart]]]:
        _split_rest(parts)
        try:
            sizes = parse_shape([ANY if size.startswith("%") else str(size) for size in parts])
        except IrqueryError as error:
            raise _InvalidToken(parts[0], str(error)) from None
        return sizes, [(str(size), axis) for axis, size in enumerate(parts) if size.startswith("%")]


PATTERNS = Grammar("pattern", ["pattern", "value"], _PatternTransformer, os.path.dirname(__file__))


def parse_value(text: str) -> Value:
    """Read a value as a user types it: `1`, `I64(1)`, `(1,1)`, `true`, `NCHW`."""
    try:
        value: Value = PATTERNS.parse("value", text)
    except _InvalidToken as error:
        raise WordError(error.hint) from None
    except Unreadable:
        # An unquoted string can hold commas, and can start like the name `[CNode]12` or the glob `[ab]*`.
        is_compound = re.match(r"""\s*(?:[({"']|\[(?![\w!-]+\][\w*?]))""", text)
        if is_compound or sum(map(text.count, "([{")) != sum(map(text.count, ")]}")):
            raise WordError("check its brackets, commas and quotes; a dict is {key: value, ...}") from None
        value = read_word(text.strip())
    return value


def parse_pattern(text: str) -> Pattern:
    if len(text) > MAX_LENGTH:
        raise PatternError(f"a pattern of {len(text):,} characters is past the limit of {MAX_LENGTH:,}")
    try:
        pattern: Pattern = PATTERNS.parse("pattern", text)
    except _InvalidToken as error:
        if re.match(r"\s*%\d+\(", text) and (pasted := _parse_pasted_node(text)):
            return pasted
        raise _error(text, error.position, error.hint) from None
    except Unreadable as error:
        if pasted := _parse_pasted_node(text):
            return pasted
        wanted = [hint for terminal, hint in _HINTS.items() if terminal in error.expected]
        raise _error(text, error.position, f"expected {' or '.join(wanted) or 'the end'}") from None
    except IrqueryError as error:
        raise PatternError(f"bad pattern: {error}") from None
    _check(text, pattern)
    return pattern


def _check(text: str, pattern: Pattern) -> None:
    if len(pattern) > MAX_STATEMENTS:
        raise PatternError(f"a pattern of {len(pattern)} statements is past the limit of {MAX_STATEMENTS}")
    defined = set()
    for variable, term in pattern:
        if variable and variable in defined:
            raise _error(text, text.rfind(variable), f"`{variable}` is defined twice")
        defined.add(variable)
        if term.kind in ("parameter", "graph", "constant") and (not variable or term is pattern[-1].term):
            raise _error(text, max(0, text.rfind(";") + 1), "a statement is a node: start it with an operator")
    roles: dict[str | None, str] = dict.fromkeys(defined, "value")
    for term in terms_of(pattern):
        uses = [(term.names[0], "value")] if term.kind == "variable" else []
        for name, part in term.type.variables if term.type else []:
            uses.append((name, "size" if isinstance(part, int) else part))
        for name, role in uses:
            if roles.setdefault(name, role) != role:
                raise _error(text, text.rfind(name), f"`{name}` stands for both a {roles[name]} and a {role}")
    for name in (name for _, term in pattern if term.kind == "different" for name in term.names):
        if roles.get(name) != "value":
            raise _error(text, text.rfind(name), f"`{name}` is no value of the other statements")


def _error(text: str, position: int, hint: str) -> PatternError:
    start = max(0, position - 60)
    excerpt = re.sub(r"\s", " ", text[start : position + 40])
    error = PatternError(f"bad pattern\n  {excerpt}\n  {' ' * (position - start)}^ {hint}")
    error.column = position + 1
    return error


def _parse_pasted_node(text: str) -> Pattern | None:
    """Make a pattern from a pasted node that the pattern grammar rejects, such as a line of a .dat file."""
    try:
        module = parse_module(text.encode("utf-8", "replace"), "pattern")
        (node,) = module.nodes
    except (IrqueryError, ValueError):
        return None
    printed = printed_call(node)
    if printed is None or module.unparsed:
        return None
    call, ids = printed
    callee = call.head.callee
    operand_ids = iter(ids)
    if isinstance(callee, Ref) and callee.kind == "node":
        next(operand_ids)  # The first id is the callee's.

    def term(operand: Value | Ref) -> Term:
        if not isinstance(operand, Ref):
            return Term("constant", value=operand)
        if operand.kind == "node":
            return Term("variable", (next(operand_ids),))
        if operand.kind == "parameter" and operand.name:
            return Term("parameter", (re.sub(r"[*?[]", r"[\g<0>]", operand.name),), value=operand.text)
        if operand.kind == "parameter" and operand.number:
            return Term("parameter", ("",), value=f"%para{operand.number}")
        return Term("hole")

    attrs = tuple(item for item in node.attrs.items() if item[0] not in ID_ATTRS)
    type_ = None
    if node.type:
        type_ = TypePattern(node.type.kind, node.dtype, node.shape, node.type.is_ref, node.type.elements)
    name = callee.name if isinstance(callee, Primitive) else CALL
    root = Term("operation", (name,), tuple(map(term, call.operands)), False, attrs, type_)
    graphs = node.called_graphs
    return (Statement(None, root._replace(callee=graphs[0] or None) if len(graphs) == 1 else root),)
