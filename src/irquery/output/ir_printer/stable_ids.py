"""Take the compiler's counters and hashes out of names and attributes, so that each compile prints the same text."""

from __future__ import annotations

import re

from irquery.model.graph import ID_ATTRS
from irquery.model.link_ids import LINK_ATTRS, split_id
from irquery.model.values import Value
from irquery.output.ir_printer.values import constant

_GRAPH_COUNTERS = re.compile(r"^(?:\d+_)+|(?:[._]\d+)+$")
_VALUE_COUNTERS = re.compile(r"(equiv|CNode|ValueNode|Parameter|^param)(?:[._]?\d+)+|^\d+$")
_HASH = re.compile(r"\d{15,}")


def graph_name(name: str) -> str:
    """Turn `3_1_construct.8` into `construct`."""
    return _GRAPH_COUNTERS.sub("", name)


def value_name(name: str) -> str:
    """Turn `equiv_48_CNode_1319` into `equiv_CNode`. A name from the user's code stays."""
    return _VALUE_COUNTERS.sub(lambda found: found[1] or "CNode", name)


def instance_name(name: str) -> str:
    return _HASH.sub("0", name)


class IdNumbers:
    """Numbers the ids of one module from 1, in the order in which they are printed. Equal ids stay equal."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[bool, str], int] = {}

    def attribute(self, key: str, value: Value) -> str:
        """Print the value of an attribute."""
        parts = split_id(key, value) if key in ID_ATTRS or key in LINK_ATTRS else None
        if parts is None:
            return constant(value)
        number = self._numbers.setdefault((isinstance(value, int), parts.id), len(self._numbers) + 1)
        if isinstance(value, int):
            return constant(value).replace(f"({int(value)})", f"({number})") if hasattr(value, "dtype") else str(number)
        return constant(f"{parts.prefix}{number}{parts.suffix}")
