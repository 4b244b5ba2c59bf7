"""Find where a zero says nothing, because `validate` was read by default and only the back end makes the thing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from irquery.engine.executor import run_on_stages
from irquery.files.line_count import holds
from irquery.files.stage_names import VALIDATE
from irquery.files.stage_selection import StageSelection
from irquery.model.attributes import FALLBACK_ATTR
from irquery.model.operators import FUSED_PREFIX, STREAM_OPS, operator_name
from irquery.model.stage import Stage, stage_names
from irquery.patterns.ast import terms_of
from irquery.patterns.value_match import is_glob
from irquery.selectors.node_count import NodeCount
from irquery.selectors.selector import Selector

if TYPE_CHECKING:
    from irquery.selectors.pattern_filters import AttrFilter, MatchFilter

_NEVER_IN_FRONT_END = (FUSED_PREFIX.rstrip("_"), FALLBACK_ATTR, "stream_id", "TransData", *STREAM_OPS)
"""How the names start that are refused also if the dump has no back end to look at."""


def _names(selector: Selector) -> tuple[list[str], list[str]]:
    """Return the operators and the attributes that the selectors ask for."""
    operators, keys = [operator_name(name) for name in selector.choices("op")], []
    if "attr" in selector.given:
        keys += cast("AttrFilter", selector.filters["attr"]).keys
    if "match" in selector.given:
        match = cast("MatchFilter", selector.filters["match"])
        terms = [term for pattern in match.patterns for term in terms_of(pattern) if not term.is_negated]
        operators += [name for term in terms for name in term.operator_names]
        keys += match.keys
    return operators, keys


def _printed_forms(operator: str) -> list[str]:
    """Return texts of which a file that calls the operator holds one."""
    if is_glob(operator):
        return [max(re.split(r"[*?]|\[.*?\]", operator), key=len)]
    return [f" {operator}(", f"_{operator}("]


def made_by_back_end(selection: StageSelection, stages: Sequence[Stage], selector: Selector) -> list[str]:
    if selection.choice.stage or not stages or any(stage.name != VALIDATE for stage in stages):
        return []
    operators, keys = _names(selector)
    advice = f"and {VALIDATE} is read by default; choose a stage with --stage"
    finals = selection.final_graphs()
    if not finals or selector.trusts_names:
        operators = [name for name in operators if name.startswith(_NEVER_IN_FRONT_END)]
        keys = [name for name in keys if name.startswith(_NEVER_IN_FRONT_END)]
    if not finals:
        return [f"only the back end makes {name}, {advice}" for name in (*operators, *keys)]
    for name, texts in [*((name, _printed_forms(name)) for name in operators), *((key, [key]) for key in keys)]:
        if not all(texts):  # The glob `*` names nothing.
            continue
        having = [stage for stage in finals if holds(stage.file, texts)]
        if having and not all(holds(stage.file, texts) for stage in stages):
            results = run_on_stages(selection, having, NodeCount(selector.given))
            if found := [stage for stage, result in results.items() if result.value]:
                return [f"only the back end makes {name} here, as {stage_names(found, 1)} shows, {advice}"]
            break
    return []
