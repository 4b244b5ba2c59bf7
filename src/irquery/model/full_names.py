"""The parts of a node's full name, such as `Gradients/Default/conv1-Conv2d/Conv2D-op3`.

A full name is the scope, then the operator with the suffix `-opN`. Slashes separate the segments.
"""

from __future__ import annotations

import re
from functools import lru_cache

OP_SUFFIX = "-op"
"""The text between the operator and its number."""

EXPANSION_MARKS = ("Expand/_", "expand_", "vmap_")
"""In the scope of a node that the back end or `vmap` expanded, one of these stands before the name of the operator."""

NUMBER_PATTERN = rf"{OP_SUFFIX}\d+(?:_\d+)*"
ROOT_PATTERN = r"(?:recompute_)*(?:Default|Gradients|Expand|Bprop)(?:/|_|--)"


def last_segment(full_name: str) -> str:
    """Return the name without its scope: `Conv2D-op3`."""
    return full_name.rpartition("/")[2]


def has_op_number(text: str) -> bool:
    """Whether `-opN` occurs anywhere in the text."""
    return re.search(rf"{OP_SUFFIX}\d", text) is not None


def strip_op_number(name: str) -> str:
    """Remove `-opN` from the end of a name."""
    return re.sub(rf"{NUMBER_PATTERN}$", "", name)


def is_complete(name: str) -> bool:
    """Whether a name starts at a root scope, such as `Default`. Any other name is only the tail of a full name."""
    return re.match(ROOT_PATTERN, name) is not None


def find_full_names(text: str) -> list[str]:
    """Return the full names and tails in a text, such as an error message or a profiler's row, each once.

    A name keeps its spelling, so it may have `_` or `--` for each slash. `name_pattern` matches all spellings.
    """
    names = []
    for word in re.findall(r"[\w./-]+", text):
        # A profiler puts the device kernel's name after the last `-opN`.
        if found := re.match(rf".*\w{NUMBER_PATTERN}(?![\w-])", word):
            name = re.sub(rf"^\d+_(?={ROOT_PATTERN})", "", found[0].lstrip("./-"))  # The runtime puts an index first.
            if not is_complete(name) and (root := re.search(rf"\.(?={ROOT_PATTERN})", name)):
                name = name[root.end() :]
            names.append(name)
    return list(dict.fromkeys(names))


def name_pattern(name: str) -> re.Pattern[str]:
    """Return a pattern to `search` full names with. A complete name fits only itself; a tail fits whole segments.

    `*` and `...` stand for any text. In a name with no slash, `_` and `--` may stand for one.
    """
    pieces = re.split(r"\.\.\.|\*", name)
    body = ".*".join(map(re.escape, pieces))
    if "/" not in name:
        body = body.replace("_", r"[_/\\. ]").replace(re.escape("--"), "(?:/|--)")
    start = "^" if is_complete(name) and len(pieces) == 1 else "(?:^|/)"
    return re.compile(rf"{start}{body}\Z")


def literal_end(name: str) -> str:
    """Return the end of a name that every full name which fits `name_pattern` spells in the same way."""
    return re.split(r"\.\.\.|--|[*/_]", name)[-1]


@lru_cache(maxsize=4096)
def is_gradient_scope(scope: str | None) -> bool:
    """Whether a scope is in the backward pass, which MindSpore marks with the segment `Gradients`."""
    return "/Gradients/" in f"/{scope}/"


def function_of(graph_name: str) -> str:
    """Return `helper` for the graph `10_6_helper_38`: its name without MindSpore's numbers and the main module."""
    return re.sub(r"^(?:\d+_)+|__main___|[._]\d+$", "", graph_name)


def function_around(graph_name: str) -> str:
    """Return `helper` also for the graphs of its branches and loops, such as `3_✓helper_9`."""
    return function_of(re.sub(r"\d*[^\x00-\x7f\w]", "", graph_name))


def names_a_cell(scope: str | None) -> bool:
    """Whether a scope has a segment such as `conv1-Conv2d`. Under `@jit` on a plain function, none has."""
    return "-" in (scope or "")


def may_name_a_cell(segment: str) -> bool:
    """Whether a segment that a user gives, which may be a glob, is none of those that MindSpore makes itself."""
    is_root = re.match(ROOT_PATTERN, segment.strip("*") + "/") is not None
    is_node = re.search(rf"{OP_SUFFIX}[\d*?[]", segment) is not None
    is_mark = re.match(r"\*?(?:[Gg]rad|recompute|expand_|_|\*?$)", segment) is not None
    return not (is_root or is_node or is_mark)


def scope_at_depth(scope: str | None, depth: int) -> str | None:
    """Return the first segments of a scope. A gradient or a recomputed copy gets the scope of its forward layer."""
    path = re.sub(r"^(?:recompute_|Gradients/)+", "", scope or "")
    layers = [segment for segment in path.split("/") if segment and not _is_gradient_segment(segment)]
    return "/".join(layers[:depth]) or None


def gradient_scope_in(layer: str, printed: str | None) -> str:
    """Return the scope that a gradient has in this layer. It keeps the printed `Grad_<Op>` segments."""
    tail = [segment for segment in (printed or "").split("/") if _is_gradient_segment(segment)]
    return "/".join(["Gradients", layer, *tail])


def _is_gradient_segment(segment: str) -> bool:
    return re.fullmatch(r"Grad_\w+|grad_?[A-Z]\w*", segment) is not None


@lru_cache(maxsize=4096)
def gradient_of(scope: str | None) -> str | None:
    """Return the forward operator that a gradient's scope names: the `Mul` of `Gradients/Default/Grad_Mul`."""
    found = re.findall(r"/Grad_(\w+)(?=/|$)", scope or "")
    return found[-1] if found else None


@lru_cache(maxsize=4096)
def expanded_op(scope: str | None) -> str | None:
    """Return the operator that the back end expanded into a node: `Expand/_SumExt` or `Default/expand_SumExt`.

    A segment such as `expand_conv-Conv2d` is a cell of the user's.
    """
    found = re.search(rf"(?:^|/)(?:{'|'.join(EXPANSION_MARKS)})([^/-]+)(?:/|$)", scope or "")
    return found[1] if found else None
