"""The one table of element types: every spelling, and the size of an element."""

from __future__ import annotations

# Name in IR text: short name (.dat, typed scalars), NumPy descr, bits.
_TABLE: dict[str, tuple[str, str | None, int]] = {
    "Bool": ("Bool", "b1", 8),
    "Int4": ("Int4", None, 4),
    "Int8": ("I8", "i1", 8),
    "Int16": ("I16", "i2", 16),
    "Int32": ("I32", "i4", 32),
    "Int64": ("I64", "i8", 64),
    "UInt8": ("U8", "u1", 8),
    "UInt16": ("U16", "u2", 16),
    "UInt32": ("U32", "u4", 32),
    "UInt64": ("U64", "u8", 64),
    "Float16": ("F16", "f2", 16),
    "Float32": ("F32", "f4", 32),
    "Float64": ("F64", "f8", 64),
    "BFloat16": ("BF16", "E2", 16),
    "Complex64": ("C64", "c8", 64),
    "Complex128": ("C128", "c16", 128),
    "Int": ("Int", None, 32),
    "UInt": ("UInt", None, 32),
    "Float": ("Float", None, 32),
}

NAMES = tuple(_TABLE)

IN_DUMPS: dict[str, str] = {
    **{name: name for name in _TABLE},
    **{short: name for name, (short, _, _) in _TABLE.items()},
    "Bool_": "Bool",
    "QInt4x2": "Int4",
}
"""The spellings that graph text uses, each with its name."""

# `I8` has 8 bits and NumPy's `i8` has 8 bytes, so exact spellings are tried first.
_EXACT = {**IN_DUMPS, **{descr: name for name, (_, descr, _) in _TABLE.items() if descr}}
LOWER_CASE = {spelling.lower(): name for spelling, name in IN_DUMPS.items()}
LOWER_CASE |= {f"fp{bits}": f"Float{bits}" for bits in (16, 32, 64)}

# MindSpore's `TypeId`. The numbers above 45 differ between releases: Complex64 is 48 in 2.5, and 51 in 2.7.
_TYPE_IDS = {
    30: "Bool", 31: "Int", 32: "Int8", 33: "Int16", 34: "Int32", 35: "Int64",
    36: "UInt", 37: "UInt8", 38: "UInt16", 39: "UInt32", 40: "UInt64",
    41: "Float", 42: "Float16", 43: "Float32", 44: "Float64", 45: "BFloat16",
}  # fmt: skip


def of_type_id(number: int) -> str | None:
    """Return the dtype that a type id means, if it means the same in every release that prints ids."""
    return _TYPE_IDS.get(number)


def may_be_type_id(number: int, dtype: str) -> bool:
    """Whether a number is the type id of a dtype, or may be so in some release."""
    if dtype in _TYPE_IDS.values():
        return of_type_id(number) == dtype
    return max(_TYPE_IDS) < number < 64


def spelling_warning(spelling: str) -> str | None:
    """Return a warning if a user may mean another dtype by this spelling."""
    dtype = find_dtype(spelling)
    if spelling in ("i4", "i8", "u4", "u8", "f8"):
        return f"the dtype {spelling} means NumPy's {str(dtype).lower()}: the digit counts bytes, not bits"
    if dtype in ("Int", "UInt", "Float"):
        return f"the dtype {spelling} means only MindSpore's {dtype}, which has no width; it is not {dtype}32"
    return None


def find_dtype(spelling: str) -> str | None:
    """Return the name for any spelling: `F32`, `float32`, `kNumberTypeFloat32` and `<f4` give `Float32`."""
    word = spelling.lstrip("<>|=").removeprefix("kNumberType")
    return _EXACT.get(word) or LOWER_CASE.get(word.lower())


def short_name(dtype: str) -> str:
    """Return the spelling that typed constants use, such as `F32`."""
    return _TABLE[dtype][0]


def numpy_descr(dtype: str) -> str | None:
    """Return the type code of a `.npy` header, without its byte order."""
    return _TABLE[dtype][1]


def byte_size(dtype: str | None, shape: tuple[int, ...] | None) -> int | None:
    """Return the bytes of an array, or None if its dtype is unknown or its shape is unknown or dynamic."""
    if dtype not in _TABLE or shape is None or any(size < 0 for size in shape):
        return None
    bits = _TABLE[dtype][2]
    for size in shape:
        bits *= size
    return (bits + 7) // 8
