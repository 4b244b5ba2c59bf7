"""What an operator does with the memory of its inputs, and whether it talks to other ranks.

`operator_facts.txt` has what MindSpore's definitions say. The lists here have what those leave out.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

from irquery.model.known_names import table_rows


class Facts(NamedTuple):
    is_view: bool = False
    """Whether the back end only changes the strides of its first input."""
    reuses: Mapping[int, int] = MappingProxyType({})
    """For each output that takes no new memory, the input that has it."""
    writes: tuple[int, ...] = ()
    communicates: bool = False


def _updates(*inputs: int) -> Facts:
    return Facts(reuses=dict(enumerate(inputs)), writes=inputs)


_BY_HAND = {
    # The back end's own operators, which have no definition.
    "AdamApplyOneAssign": _updates(1, 2, 3),
    "AdamApplyOneWithDecayAssign": _updates(1, 2, 3),
    "BNTrainingUpdate": Facts(reuses={1: 5, 2: 6}, writes=(5, 6)),
    "LambApplyOptimizerAssign": Facts(reuses={1: 1, 2: 2}, writes=(1, 2)),
    "LambApplyWeightAssign": _updates(4),
    **dict.fromkeys(
        ["ViewAs", "ViewDtype", "ReshapeView", "SelectView", "SplitView", "RealView", "ImagView"], Facts(True)
    ),
    # Optimisers whose definitions do not say that they write, or that they return what they write.
    "SGD": Facts(reuses={0: 0}, writes=(0, 3, 5)),
    **dict.fromkeys(["ApplyRMSProp", "ApplyCenteredRMSProp", "Lamb"], Facts(reuses={0: 0}, writes=(0, 1, 2))),
    **dict.fromkeys(
        ["AdamWeightDecay", "FusedAdam", "FusedAdamWeightDecay", "FusedCastAdamWeightDecay"], _updates(0, 1, 2)
    ),
    "ApplyAdam": _updates(0, 1, 2),
    "InstanceNorm": Facts(writes=(3, 4)),
    # They name a peer, and no group.
    **dict.fromkeys(["PutMem", "GetMem", "SignalOp", "PutMemSignal"], Facts(reuses={0: 0}, communicates=True)),
}
_NO_FACTS = Facts()


def _read_row(words: list[str]) -> Facts:
    values = {key: value.split(",") for key, _, value in (word.partition("=") for word in words)}
    reuses = {int(output): int(reused) for output, reused in (pair.split(":") for pair in values.get("reuses", ()))}
    return Facts("view" in values, reuses, tuple(map(int, values.get("writes", ()))), "communicates" in values)


@cache
def _table() -> dict[str, Facts]:
    return {name: _read_row(words) for name, *words in table_rows("operator_facts.txt")} | _BY_HAND


def facts_of(op: str) -> Facts:
    return _table().get(op, _NO_FACTS)
