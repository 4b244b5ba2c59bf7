"""The parts of a node's full name, such as `Gradients/Default/conv1-Conv2d/Conv2D-op3`.

A full name is the scope, then the operator with the suffix `-opN`. Slashes separate the segments.
"""

from __future__ import annotations

import re

OP_SUFFIX = "-op"
"""The text between the operator and its number."""


def last_segment(full_name: str) -> str:
    """Return the name without its scope: `Conv2D-op3`."""
    return full_name.rpartition("/")[2]


def has_op_number(text: str) -> bool:
    """Whether `-opN` occurs anywhere in the text."""
    return re.search(rf"{OP_SUFFIX}\d", text) is not None


def strip_op_number(name: str) -> str:
    """Remove `-opN` from the end of a name."""
    return re.sub(rf"{OP_SUFFIX}\d+$", "", name)


def is_gradient_scope(scope: str | None) -> bool:
    """Whether a scope is in the backward pass, which MindSpore marks with the segment `Gradients`."""
    return "/Gradients/" in f"/{scope}/"
