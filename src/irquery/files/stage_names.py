"""What a dump file's name says: its stage, its counters, its back-end graph, and whether it is a backup."""

from __future__ import annotations

import re
from typing import NamedTuple

FAILURE = "analyze_fail"
TYPE_INFERENCE = "type_inference"
WHAT_LAYERS_NEED = f"a stage after inlining, and the {TYPE_INFERENCE} file of its compile"
EARLY_STAGES = (TYPE_INFERENCE, "abstract_specialize")
"""The stage that has types, and comes before any function is inlined. The second is its name in old releases."""
BEFORE_INLINING = frozenset({
    *EARLY_STAGES, "bootstrap", "parse", "symbol_resolve", "event_method", "auto_monad", "graph_reusing", "inline",
    "add_attr", "parallel-infer-symbol", "parallel-infer-symbol-second", "pre_auto_parallel", "insert-virtual-dataset",
    "dataset_repeat_opt", "pipeline_split", "py_interpret_to_execute", "rewriter_before_opt_a", "expand_dump_flag",
})  # fmt: skip
"""The front-end stages in which each function still has a graph. Despite its name, `inline` is one of them."""
FUSED_BODIES = "add_attr"
"""The last back-end pass that prints the graphs of Ascend's fused kernels."""
VALIDATE = "validate"
TASK_EMIT = "task_emit"
"""The back end works between `validate` and this step."""
EXECUTE = "execute"
LAUNCHED_STAGES = ("graph_build", "trace_code_graph")
"""The last form of a graph that is launched kernel by kernel."""
FINAL_STAGES = (*LAUNCHED_STAGES, "anf_graph_after_build_df_graph", "anf_graph")
"""The stages with the final form of a back-end graph, best first. Kernels are known by their full names in these.

Ascend's O2 writes only the last two: `anf_graph` in 2.2, and the other from 2.3.
"""

CAPTURED = "graph_before_compile"
"""Bytecode capture writes this stage once for each piece between graph breaks."""
FROM_CACHE = "cache_loaded_graph"
"""A compile that is read from the compile cache starts with this stage, and has no steps up to `validate`."""
JIT_FORWARD = "opt_forward"
"""PyNative mode compiles a jit function again when it needs its gradient. This is the last form of that graph."""
BACKWARD_STAGES = ("opt_backward", "func_grad")
"""The backward graphs that PyNative mode compiles for a jit function. No validate stage holds them."""

PIECE_PREFIXES = ("before_lift_", "after_lift_", "after_opt_", "jit_bprop_graph_lift_", "expand_")
"""Files of one function that is prepared for its gradient, or of one expanded operator. Its name follows."""
_PYNATIVE_GRAPHS = r"fg|call_graph|primal_graph|filtered_output_grad_fg|func_grad|(?:opt|jit)_\w+"
VERBOSE_FOLDER = "verbose_ir_files"
"""The files in this folder belong to the run above it."""
FIRST_EAGER_GRAPH_ID = 4_000_000_000
"""From this id on, a back-end graph is a single operator that PyNative mode ran outside any compile."""

# Passes that write the whole front-end graph under a name of their own.
_WHOLE_GRAPH_PASS = (
    rf"{CAPTURED}|step_(?:auto_parallel|assigned_parallel|shard)_(?:begin|end)|merge_comm|merge_send_receive"
    r"|(?:before|after)_(?:reorder|recompute_root|overlap_recompute_and_grad_comm_nodes)|validate_before_reset_id"
)
# Back-end stages whose name ends with the graph id, other than `hwopt_*_graph_G`.
_STAGE_AND_GRAPH_ID = (
    r"(hwopt_d_(?:before|end)_(?:opt_)?acl_graph_[a-z_]+|hwopt_d_(?:before|after)_stream_assign"
    r"|somas_input_graph|select_kernel_(?:before|after)_graph)_(\d+)"
)


class FileName(NamedTuple):
    """`kind` is `step`, `pass`, `back`, `failure` or `other`. `stem` is the name without counter and extension."""

    stage: str
    kind: str
    stem: str
    counter: int | None = None
    number: int | None = None
    """The number of the step or pass, or of the back-end graph."""


def _split_counter(base: str) -> tuple[str, int | None]:
    stem, _, last = base.rpartition("_")
    if stem and len(last) >= 4 and last.isdecimal():
        return stem, int(last)
    first, _, rest = base.partition("_")
    if rest and len(first) >= 4 and first.isdecimal():  # MindSpore 1.0 puts the counter first.
        return rest, int(first)
    return base, None


def parse_name(file_name: str) -> FileName:
    stem, counter = _split_counter(file_name.removesuffix(".ir").removesuffix(".dat"))
    first, _, rest = stem.partition("_")
    if first.isdecimal() and rest:
        if len(first) >= 4:  # graph_kernel/0003_stage1_cluster_0_name
            return FileName(re.sub(r"^(?:stage\d+_.+?|fusion_group)_\d+_", "", rest), "back", stem, counter)
        return FileName(rest, "step", stem, counter, int(first))
    if stem.startswith(FAILURE):
        return FileName(FAILURE, "failure", stem, counter)
    if found := re.fullmatch(r"opt_pass_(\d+)_(.+)", stem):
        return FileName(found[2], "pass", stem, counter, int(found[1]))
    if stem.startswith(("opt_substep_", "step_parallel_")) or re.search(r"[._]r\d+[._]", stem):
        return FileName(stem, "pass", stem, counter)
    if re.fullmatch(_WHOLE_GRAPH_PASS, stem):
        return FileName(stem, "pass", stem, counter)
    if found := re.fullmatch(_STAGE_AND_GRAPH_ID, stem):
        return FileName(found[1], "back", stem, counter, int(found[2]))
    if found := re.fullmatch(r"(hwopt_(?:before|end)_mindrt_unify_mindir_graph)_.*\D.*", stem):  # Then a graph's name.
        return FileName(found[1], "back", stem, counter)
    if found := re.fullmatch(r"(?:ms_output_)?(graph_build|trace_code_graph|graph_before_reset_id)(?:_(\d+))?", stem):
        return FileName(found[1], "back", stem, counter, int(found[2]) if found[2] else None)
    if found := re.fullmatch(r"loaded_kernel_graph_?(\d+)", stem):  # The compile cache gives the same graph.
        return FileName(LAUNCHED_STAGES[0], "back", stem, counter, int(found[1]))
    if re.fullmatch(rf"{FROM_CACHE}_\d+", stem):
        return FileName(FROM_CACHE, "pass", stem, counter)
    if re.fullmatch(r"anf_graph(?:_(?:before|after)_build_df_graph)?", stem):
        return FileName(stem, "back", stem, counter)
    if first != "hwopt":
        return FileName(stem, "other", stem, counter)
    if found := re.fullmatch(r"(hwopt_.+?_graph)(?:_?(\d+)|_\d.*)", stem):
        return FileName(found[1], "back", stem, counter, int(found[2]) if found[2] else None)
    return FileName(re.sub(r"^hwopt_.+?_\d+_", "", stem), "back", stem, counter)


def pass_name(stage: str) -> str:
    """Return `cse` for `opt_substep_jit_opt_a_r1_j0_25_cse`. Dump level 3 puts the group and the round in front."""
    found = re.fullmatch(r"opt_substep_.+?_r\d+(?:_j\d+)?_\d+_(.+)", stage)
    return found[1] if found else stage


def may_come_last(stage: str) -> bool:
    """Whether MindSpore writes a graph of this name, which is of no step or pass, after the last of those."""
    return stage.startswith(PIECE_PREFIXES) or re.fullmatch(_PYNATIVE_GRAPHS, stage) is not None


def may_be_graph_name(file_name: str) -> bool:
    """Whether a file with this name is likely to hold a graph."""
    if "actor_set" in file_name or file_name.startswith("somas_"):
        return is_graph_name(file_name)
    return file_name.endswith((".ir", ".dat")) or is_graph_name(file_name)


def is_graph_name(file_name: str) -> bool:
    """Whether MindSpore gives this name only to graph files."""
    if "actor_set" in file_name or not (file_name.endswith((".ir", ".dat")) or file_name.startswith("trace_code")):
        return False
    return parse_name(file_name).kind != "other"


_MARK = (
    r"(?:~|\.~\d+~|[._-](?:bak|backup|orig|copy)\d*|\.(?:old|save)|(?: -)? (?:copy|副本)(?: \d+)?| ?\((?:\d+|copy)\))"
)
_MARKED = re.compile(rf"(?:copy of )?(.+?){_MARK}{{0,4}}(\.ir|\.dat|\.txt)?{_MARK}{{0,4}}", re.IGNORECASE)
_AFTER_EXTENSION = re.compile(r"[.#]?(.+\.(?:ir|dat))[^a-zA-Z].*")
_AFTER_COUNTER = re.compile(r"(.+_\d{4,})\D.*?(\.ir|\.dat)?")


def without_copy_marks(name: str) -> str:
    """Return `dump` for `dump.bak`, `dump copy` or `dump (1)`, and any other name as it is."""
    found = _MARKED.fullmatch(name)
    return found[1] + (found[2] or "") if found else name


def original_name(name: str) -> str:
    """Return the name of the graph file that this one is a copy of, or the name itself."""
    if not name.endswith((".ir", ".dat")) and (found := _AFTER_EXTENSION.fullmatch(name)):
        name = found[1]
    name = without_copy_marks(name)
    parsed = parse_name(name)
    # MindSpore writes nothing after the counter, so any text there was added by someone else.
    if parsed.kind != "other" and parsed.counter is None and (found := _AFTER_COUNTER.fullmatch(name)):
        return found[1] + (found[2] or "")
    return name
