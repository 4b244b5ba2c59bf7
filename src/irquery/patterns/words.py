"""Read the single words of a selector: values, attribute names and types. Refuse syntax that has no meaning here."""

from __future__ import annotations

import re
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from irquery.errors import IrqueryError
from irquery.model.dtypes import find_dtype
from irquery.model.values import DType, Object, Tensor, Value
from irquery.parser.transformers.values import parse_constant
from irquery.patterns.ast import ANY, REST, ShapePattern, TypePattern, Word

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
    elif found := re.fullmatch(r"(Tensor|Scalar)(?:\[([\w.]+)\]|\((\w+)\))", text):
        kind, word = found[1], found[2] or found[3]
    elif text.startswith(("Tuple[", "List[")):
        raise WordError("the elements of a tuple or a list cannot be matched; write `<Tuple>` or `<List>`")
    dtype = find_dtype(word)
    if dtype is None and word not in (ANY, REST):
        raise WordError(f"`{word}` is not a dtype or a kind of type; try `Tensor[Float32]`")
    if shape is not None and kind not in (None, "Tensor"):
        raise WordError(f"only a tensor has a shape; write `<{text}>`")
    return TypePattern(kind, dtype, shape, is_ref, spelling=word)
