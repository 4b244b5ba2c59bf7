"""Print constants, types and frames in the current IR syntax, so that they parse back to the same values."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from itertools import groupby

from irquery.model.dtypes import short_name
from irquery.model.locations import Frame, without_home
from irquery.model.types import DeviceType, Type, show_shape
from irquery.model.values import DType, Object, Value
from irquery.parser.transformers.values import parse_constant


def escaped(kind: str, text: str) -> str:
    """Print any text as `Kind!"..."`: a JSON string, in which nothing looks like IR syntax."""
    inner = re.sub(r"[^\w .+*/<>'!?&|^~;-]", lambda found: _unicode(found[0]), text)
    return f'{kind}!"{inner}"'


def _unicode(character: str) -> str:
    return f"\\u{ord(character):04x}" if ord(character) < 0x10000 else json.dumps(character)[1:-1]


@lru_cache(maxsize=4096)
def _object(value: Object) -> str:
    value = Object(value.kind, without_home(value.text))
    text = f"{value.text}Monad[{value.text}]" if value.kind == "Monad" else str(value)
    is_plain = text.isprintable() and not re.search(r'[",{}%]', text) and parse_constant(text) == value
    return text if is_plain else escaped(value.kind, value.text)


def constant(value: Value) -> str:
    if isinstance(value, bool):
        return f"Bool({value:d})"
    if isinstance(value, int | float):
        digits = repr(int(value) if isinstance(value, int) else float(value))
        return f"{short_name(value.dtype)}({digits})" if hasattr(value, "dtype") else digits
    if isinstance(value, DType):
        return short_name(value)
    if isinstance(value, str):
        value = without_home(value)
        return f'"{value}"' if re.fullmatch(r"[\w ./<>'+*-]*", value) else escaped("String", value)
    if isinstance(value, tuple | list):
        items = ", ".join(map(constant, value))
        return f"({items})" if isinstance(value, tuple) else f"[{items}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{constant(key)}: {constant(item)}" for key, item in value.items()) + "}"
    return _object(value) if isinstance(value, Object) else str(value)


def _type(type_: Type) -> str:
    if type_.elements is not None:
        runs = [(text, len(list(run))) for text, run in groupby(map(_type, type_.elements))]
        text = f"{type_.kind}[{','.join(f'{text}*{times}' if times > 1 else text for text, times in runs)}]"
    elif type_.dtype and not type_.detail:
        text = type_.dtype if type_.kind == "Scalar" else f"{type_.kind}[{type_.dtype}]"
    else:
        text = type_.kind + type_.detail
    return f"Ref[{text}]" if type_.is_ref else text


def _shape(type_: Type) -> str:
    if type_.elements is not None:
        return f"{type_.kind}Shape({', '.join(map(_shape, type_.elements))})"
    return "NoShape" if type_.shape is None else show_shape(type_.shape)


@lru_cache(maxsize=4096)
def annotation(type_: Type | None) -> str:
    return "<null>" if type_ is None else f"<{_type(type_)}, {_shape(type_)}>"


def device(type_: DeviceType | None) -> str:
    if type_ is None:
        return "<null>"
    vector = "" if type_.shape is None else f"[const vector]{{{', '.join(map(str, type_.shape))}}}"
    layout = f"x{type_.format or ''}" if type_.format or vector else ""
    return f"<{type_.dtype or 'Unknown'}{layout}{vector}>"


@lru_cache(maxsize=4096)
def location(frame: Frame) -> str:
    has_columns = frame.column is not None and frame.end_column is not None
    lines = f"~{frame.end_line}" if frame.end_line and (frame.end_line != frame.line or not has_columns) else ""
    columns = f", {frame.column}~{frame.end_column}" if has_columns else ""
    text = "" if frame.text is None else without_home(frame.text) + "/"
    return f"# In file {without_home(frame.path)}:{frame.line}{lines}{columns}/{text}"
