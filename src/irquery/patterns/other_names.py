"""MindSpore has several names for most operators: by release, by interface, and by the kind of an operand."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from irquery.model.full_names import expanded_op
from irquery.model.graph import Node
from irquery.model.known_names import known_operators
from irquery.model.operators import FUSED_PREFIX
from irquery.spelling import did_you_mean

_RESPELLINGS = {
    "cat": "concat", "pack": "stack", "unpack": "unstack", "realdiv": "div", "tensoradd": "add", "view": "reshape",
    "reducesum": "sum", "reducemean": "mean", "reduceprod": "prod", "reducemax": "max", "reducemin": "min",
    "reduceall": "all", "reduceany": "any", "isend": "send", "irecv": "receive", "fusedbatchnorm": "batchnorm",
}  # fmt: skip
"""Names that mean the same in both directions. `Ext`, `V2`, `Backward` for `Grad` and the case of letters
never matter either.
"""

_SPECIAL_FORM = (
    r"(?:(?:Inner)?Inplace|(?:Dist|Inner)Comm)?(\w+?)"
    r"(?:s|(?:Into)?(?:Scalar|Tensor)+|Dim|With\w+|(?<=[a-z])(?<!Gather)D)?(?:View)?"
)
"""A form of an operator for one case, such as `Muls` or `InplaceAdd`. It is that operator, but not the reverse."""

_DOES_WORK_OF = {
    "dense": ["matmul"], "addmm": ["matmul"], "mm": ["matmul"], "dropoutdomask": ["dropout"],
    "funcdropout": ["dropout"], "bntrainingupdate": ["batchnorm"], "bninfer": ["batchnorm"],
    "bntrainingupdategrad": ["batchnormgrad"], "argmaxwithvalue": ["max"], "argminwithvalue": ["min"],
    "flashattentionscore": ["flashattention"], "applymomentum": ["momentum"],
}  # fmt: skip

_BY_RANK = {("BatchMatMul", "MatMulExt"): range(3, 9), ("Conv2D", "Convolution"): (4,), ("Conv3D", "Convolution"): (5,)}
"""The ranks of a result at which the second operator is the first."""


def _without_version(op: str) -> str:
    return re.sub(r"Ext(?![a-z])|V\d$", "", op) if "Ext" in op or op[-1:].isdigit() else op


def _plain(op: str) -> str:
    name = _without_version(op).replace("Backward", "Grad").lower()
    return _RESPELLINGS.get(name, name)


@cache
def _meanings(printed: str) -> set[str]:
    special = re.fullmatch(_SPECIAL_FORM, _without_version(printed))
    names = {_plain(printed), _plain(special[1] if special else printed)}
    return names.union(*(_DOES_WORK_OF.get(name, ()) for name in names))


def fused_operators(op: str) -> list[str]:
    """Return the operators that the name of a fused kernel lists."""
    return op.removeprefix(FUSED_PREFIX).split("_") if op.startswith(FUSED_PREFIX) else []


@cache
def is_other_name(asked: str, printed: str) -> bool:
    """Whether someone who asks for one operator also means the one that a dump prints."""
    return asked != printed and _plain(asked) in _meanings(printed)


def under_other_name(asked: Sequence[str], node: Node) -> str | None:
    """If a node is one of some operators under another name, or inside a fused kernel, say so."""
    for name in asked:
        if any(name == each or is_other_name(name, each) for each in fused_operators(node.op)):
            return f"{name} runs inside the fused kernel {node.op} here; --stage validate has it by itself"
        if name != node.op and name.lower() == node.op.lower():
            return did_you_mean("operator", name, [node.op])
        ranks = _BY_RANK.get((name, node.op))
        if is_other_name(name, node.op) or (ranks and len(node.shape or ()) in ranks):
            return f"MindSpore prints {name} as {node.op} here; give both names, or --trust-names to tell them apart"
        if node.graph.module.is_back_end and name == expanded_op(node.scope):
            return f"the back end expanded {name} into {node.op} and others; --trust-names counts only whole ones"
    return None


@cache
def words_in_names(asked: str) -> list[str]:
    """Return some words, so that each name which MindSpore prints for an operator holds one of them."""
    plain = _plain(asked)
    words = [plain, *(name for name in _RESPELLINGS if _RESPELLINGS[name] == plain)]
    words += [name for name in _DOES_WORK_OF if plain in _DOES_WORK_OF[name]]
    holds_a_word = re.compile("|".join(re.escape(word.removesuffix("grad")) for word in words), re.IGNORECASE).search
    found = [name for name in filter(holds_a_word, known_operators()) if is_other_name(asked, name)]
    found += [printed for name, printed in _BY_RANK if name == asked]
    return [asked, *(name for name in found if asked not in name)]
