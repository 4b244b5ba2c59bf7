"""Read operands that the grammar alone cannot, with the help of the node's type line.

Nothing in a dump is escaped, so a string may hold commas and brackets, or look like a number.
The type line says how many operands there are and, once types are inferred, which are strings.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from irquery.model.graph import Parameter
from irquery.model.types import Type
from irquery.model.values import DType, Object
from irquery.parser.lark_backend import UNREADABLE
from irquery.parser.transformers.values import VALUES, Call, Ref

_FREE_TEXT = ("String", "External")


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
        return operand.kind != "ValueProblem"
    return isinstance(operand, DType) or not isinstance(operand, str | Ref)


def without_odd_names(text: str, parameters: Iterable[Parameter]) -> str:
    """Shorten `%para3_a, b)` to `%para3_`: the number is enough."""
    for parameter in parameters:
        if re.search(r"[,()\[\]{}\n]", parameter.name):
            text = text.replace(parameter.id[1:], f"para{parameter.number}_")
    return text


def without_dict_closers(text: str) -> str:
    """Up to 1.4 `(Dict: ...` is printed without its `)`. Take that away from text which has it."""
    return text.replace(", ))", ", )", text.count("(Dict: ")) if text.count("(") == text.count(")") else text


def _commas(text: str, from_right: bool) -> list[int]:
    """Return the offsets of the commas outside brackets, as seen from one end."""
    marks = list(re.finditer(r"[()\[\]{}]|, ", text))
    depth, offsets = 0, []
    for mark in reversed(marks) if from_right else marks:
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
    return value if isinstance(value, Ref) else text


def _untyped_string(inside: str, commas: list[int], types: Sequence[Type | None]) -> int | None:
    """Return the place of the one untyped operand that can hold the surplus commas: all others are references."""
    surplus = len(commas) + 1 - len(types)
    if surplus < 1 or '"' in inside:  # The style that quotes strings needs no guess.
        return None
    pieces = [_operand(piece, None) for piece in _split(inside, commas)]
    constants = [index for index, piece in enumerate(pieces) if not isinstance(piece, Ref)]
    if len(constants) != surplus + 1 or constants[-1] - constants[0] != surplus:
        return None
    first = constants[0]
    return first if isinstance(pieces[first], str) and types[first] is None else None


def repair(text: str, types: Sequence[Type | None]) -> Call | None:
    """Take operands from both ends up to the strings; None if more than one reading remains."""
    callee, _, inside = text.partition("(")
    head = VALUES.find("head", callee)
    if head is UNREADABLE or not inside.endswith(")") or not types:
        return None
    inside = inside[:-1]
    left, right = _commas(inside, from_right=False), _commas(inside, from_right=True)
    ends_agree = left == right[::-1]
    if ends_agree and (place := _untyped_string(inside, left, types)) is not None:
        types = [*types[:place], Type("String"), *types[place + 1 :]]
    free = [index for index, type_ in enumerate(types) if type_ is not None and type_.kind in _FREE_TEXT]
    if ends_agree and len(left) == len(types) - 1:
        cuts = left
    elif len(free) == 1 and len(left) >= free[0] and len(right) >= len(types) - 1 - free[0]:
        cuts = left[: free[0]] + right[: len(types) - 1 - free[0]][::-1]
    else:
        return None
    if cuts != sorted(set(cuts)):
        return None
    operands = tuple(_operand(piece, type_) for piece, type_ in zip(_split(inside, cuts), types, strict=True))
    return None if any(operand is UNREADABLE for operand in operands) else Call(head, operands)
