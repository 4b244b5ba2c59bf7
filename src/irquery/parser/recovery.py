"""Read operands that the grammar alone cannot, with the help of the node's type line.

Nothing in a dump is escaped, so a string may hold commas and brackets, or look like a number.
The type line says how many operands there are and, once types are inferred, which are strings.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from irquery.model.graph import Parameter
from irquery.model.types import Type
from irquery.model.values import DType, Object
from irquery.parser.lark_backend import UNREADABLE
from irquery.parser.transformers.values import VALUES, Call, Head, Ref

_FREE_TEXT = ("String", "External")
_MAX_BRACKETS_IN_HEAD = 32


def agrees(call: Call, types: Sequence[Type | None]) -> bool:
    """Whether the parsed operands are as many as the types, with strings where those say so."""
    if len(call.operands) != len(types):
        return False
    for operand, type_ in zip(call.operands, types, strict=True):
        if type_ is not None and type_.kind == "String" and _is_no_string(operand):
            return False
    return True


def _is_no_string(operand: Any) -> bool:
    if isinstance(operand, Object):
        return operand.kind not in ("ValueProblem", "Script")
    return isinstance(operand, DType) or not isinstance(operand, str | Ref)


def without_odd_names(text: str, parameters: Iterable[Parameter]) -> str:
    """Remove parameter names that look like syntax: `%para3_a, b)` becomes `%para3_`. The number is enough."""
    for parameter in parameters:
        if re.search(r"[,()\[\]{}\n]", parameter.name):
            text = text.replace(parameter.id[1:], f"para{parameter.number}_")
    return text


def without_dict_closers(text: str) -> str:
    """Remove the `)` that closes `(Dict: ...`. Up to 1.4 it is not printed, so the grammar does not expect it."""
    if text.count("(") != text.count(")"):
        return text
    return text.replace(", ))", ", )", text.count("(Dict: "))


def _commas(text: str, from_right: bool) -> list[int]:
    """Return the offsets of the commas outside brackets, as seen from one end."""
    marks = list(re.finditer(r"[()\[\]{}]|, ", text))
    if from_right:
        marks.reverse()
    depth, offsets = 0, []
    for mark in marks:
        if mark[0] != ", ":
            depth += 1 if mark[0] in "([{" else -1
        elif depth == 0:
            offsets.append(mark.start())
    return offsets


def _split(text: str, commas: list[int]) -> list[str]:
    starts = [0, *(comma + 2 for comma in commas)]
    return [text[start:end] for start, end in zip(starts, [*commas, len(text)], strict=True)]


def _operand(text: str, type_: Type | None) -> Any:
    value = VALUES.find("operand", text) if text else ""
    if type_ is None or type_.kind not in _FREE_TEXT:
        return value
    if type_.kind == "External":
        return Object("PythonObject", text) if value is UNREADABLE else value
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1]
    if isinstance(value, Ref) or (isinstance(value, Object) and value.kind == "Script"):
        return value
    return text


def _untyped_string(inside: str, commas: list[int], types: Sequence[Type | None]) -> int | None:
    """Return the index of the untyped string that holds the extra commas, if all other operands are references."""
    extra = len(commas) + 1 - len(types)
    if extra < 1 or '"' in inside:  # The style that quotes strings needs no guess.
        return None
    pieces = [_operand(piece, None) for piece in _split(inside, commas)]
    constants = [index for index, piece in enumerate(pieces) if not isinstance(piece, Ref)]
    if len(constants) != extra + 1 or constants[-1] - constants[0] != extra:
        return None
    first = constants[0]
    return first if isinstance(pieces[first], str) and types[first] is None else None


def _split_call(text: str) -> tuple[Head, str] | None:
    """Return a call's head and the text of its operands. The head may hold brackets: `$(g):Op[k: I64(1)]`."""
    if not text.endswith(")"):
        return None
    for bracket in islice(re.finditer(r"\(", text), _MAX_BRACKETS_IN_HEAD):
        head = VALUES.find("head", text[: bracket.start()])
        if head is not UNREADABLE:
            return head, text[bracket.end() : -1]
    return None


def repair(text: str, types: Sequence[Type | None]) -> Call | None:
    """Split the operands from both ends, and give the text in the middle to the string operand.

    Return None if the operands can be split in more than one way.
    """
    parts = _split_call(text)
    if parts is None or not types:
        return None
    head, inside = parts
    left, right = _commas(inside, from_right=False), _commas(inside, from_right=True)
    ends_agree = left == right[::-1]
    if ends_agree and (index := _untyped_string(inside, left, types)) is not None:
        types = [*types[:index], Type("String"), *types[index + 1 :]]
    strings = [index for index, type_ in enumerate(types) if type_ is not None and type_.kind in _FREE_TEXT]
    if ends_agree and len(left) == len(types) - 1:
        separators = left
    elif len(strings) == 1:
        operands_before = strings[0]
        operands_after = len(types) - 1 - operands_before
        separators = left[:operands_before] + right[:operands_after][::-1]
    else:
        return None
    if len(separators) != len(types) - 1 or separators != sorted(set(separators)):
        return None
    operands = tuple(_operand(piece, type_) for piece, type_ in zip(_split(inside, separators), types, strict=True))
    if any(operand is UNREADABLE for operand in operands):
        return None
    return Call(head, operands)
