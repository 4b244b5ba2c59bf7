"""Find the weights that a value is a form of, and tell those of a model from those of its optimiser."""

from __future__ import annotations

from collections.abc import Sequence

from irquery.model.graph import Input, Node, Parameter
from irquery.model.operators import TRANSPARENT_OPS, is_view
from irquery.model.traversal import Steps

_OPTIMIZER_SCALARS = ("global_step", "learning_rate", "beta1_power", "beta2_power", "momentum")
_FORMS_OF_A_WEIGHT = frozenset(
    {"Cast", "TensorMove", "TransData", "Transpose", "AllGather", "_MicroStepAllGather", "MoveTo"}
)


def weights_behind(start: Input, steps: Steps | None = None) -> list[Parameter]:
    """Return the module's parameters that a value is, apart from Casts, Reshapes, gathers and calls."""
    steps = steps or Steps()
    queue, found = [start], []
    for value in queue:
        for source in steps.sources(value, TRANSPARENT_OPS) or ():
            if isinstance(source, Parameter):
                found.append(source)
            elif isinstance(source, Node) and (source.op in _FORMS_OF_A_WEIGHT or is_view(source.op)):
                queue += [each for each in source.inputs[:1] if not any(each is other for other in queue)]
    return found


def optimizer_state(parameters: Sequence[Parameter]) -> set[Parameter]:
    """An optimiser names its state after the weights, as in `moment1.fc.weight`. Nothing else marks it."""
    weights = {each.name: each for each in parameters if each.is_weight}
    by_prefix: dict[str, list[Parameter]] = {}
    for name, weight in weights.items():
        by_prefix.setdefault(name.partition(".")[0], []).append(weight)
    state = {weights[name] for name in _OPTIMIZER_SCALARS if name in weights}
    for group in by_prefix.values():
        if all(each.name.partition(".")[2] in weights for each in group):
            state.update(group)
    return state
