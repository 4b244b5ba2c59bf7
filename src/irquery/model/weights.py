"""Tell the weights of a model from those of its optimiser."""

from __future__ import annotations

from collections.abc import Sequence

from irquery.model.graph import Parameter

_OPTIMIZER_SCALARS = ("global_step", "learning_rate", "beta1_power", "beta2_power", "momentum")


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
