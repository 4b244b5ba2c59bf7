"""The one table of operators' roles, in every release's spelling. An operator that is not here is an ordinary one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from irquery.model.operator_facts import facts_of

CALL = "call"
"""The operator of a node that calls a graph or a computed function."""
UNKNOWN_OP = "?"
"""The operator of a node whose callee could not be read."""

TUPLE_OPS = frozenset({"MakeTuple", "MakeList", "RealMakeTuple", "make_tuple", "make_list"})
"""They pack their inputs."""
ITEM_OPS = frozenset({"TupleGetItem", "ListGetItem", "RealTupleGetItem", "tuple_getitem", "list_getitem"})
"""They take one item out of their first input. The second input is its index."""

DICT_OPS = frozenset({"make_dict", "MakeDict", "dict_getitem", "make_keyword_arg", "extract_keyword_arg"})
"""They pack and unpack named values, such as the keywords of a call."""

LOAD_OPS = frozenset({"Load"})
DEPEND_OPS = frozenset({"Depend", "depend"})
TRANSPARENT_OPS = LOAD_OPS | DEPEND_OPS
"""They stand for their first input. The other inputs only say what must run before."""
ORDER_OPS = frozenset({"UpdateState", "ControlDepend"})
"""They only order side effects, and have no value."""

PLUMBING_OPS = (TUPLE_OPS | ITEM_OPS | TRANSPARENT_OPS | ORDER_OPS | {"Return"}) - {"RealMakeTuple", "RealTupleGetItem"}
"""They only arrange values and order, and no kernel runs for them. The back end makes kernels of the `Real` ones."""

PARTIAL_OPS = frozenset({"Partial", "partial"})
SWITCH_OPS = frozenset({"Switch", "switch"})
SWITCH_LAYER_OPS = frozenset({"SwitchLayer", "switch_layer"})
CONTROL_OPS = PARTIAL_OPS | SWITCH_OPS | SWITCH_LAYER_OPS | {CALL}
"""They choose, bind or call a graph."""

GRADIENT_OP = "J"
"""It makes a function that also returns its backward function."""
TRANSFORM_OPS = frozenset({"Vmap", "Shard"})
"""They make a function that runs the operators of another in a new way."""
LOOP_OPS = frozenset({"Scan", "WhileLoop", "ForiLoop"})
"""They call the functions among their inputs."""
MORPH = "Morph"
"""A pass puts the operators of a function in its place. The stage before inlining does not show that function."""

SEND, RECEIVE = "Send", "Receive"
SEND_OPS = frozenset({SEND, "DistCommIsend", "InnerCommIsend"})
RECEIVE_OPS = frozenset({RECEIVE, "DistCommIrecv", "InnerCommIrecv"})
BATCH_OPS = frozenset({"BatchISendIRecv", "DistCommBatchIsendIrecv"})
"""Each is a list of sends and receives."""

STREAM_OPS = frozenset({"StreamSend", "StreamRecv"})
"""They make one stream wait for another. Only the launch order lists them."""

FUSED_PREFIX = "GraphKernel_"
"""How the name of a fused kernel starts."""
FUSED_GRAPH_MARK = "graph_kernel"
"""The attribute of the graph that holds the members of a fused kernel."""

INSERTED_OPS = frozenset({
    "Cast", "TransData", "TensorMove", "Identity", "Contiguous",
    "TupleToTensor", "TensorToTuple", "ScalarToTensor", "TensorToScalar",
})  # fmt: skip
"""The back end puts these between other nodes, to convert a value."""

WRITE_BACK = "Assign"
"""The back end expands an in-place operator into an ordinary one and this, which it gives no location."""

_READ_ONLY_WEIGHTS = {"BatchNorm": (1, 2)}
"""It gets its scale and offset with no Load, as if it wrote them."""
_EMBEDDING_WEIGHT, _EMBEDDING_MAX_NORM = 1, 3

RESHAPE_OPS = frozenset({"Reshape", "ExpandDims", "Squeeze", "Flatten", "FlattenGrad"})
"""Their kernels reuse the memory of a result. They copy a weight, an input, a constant or a view."""
OPENS_BRANCHES, CLOSES_BRANCHES = "ConditionSwitch", "ConditionGather"
INLINED_BRANCH_OPS = frozenset({OPENS_BRANCHES, CLOSES_BRANCHES})
"""They open and close the branches that the back end keeps in one graph."""

NO_DATA_OPS = CONTROL_OPS | ORDER_OPS | {"Shape", "Rank", "Size", "DType", "Print", GRADIENT_OP}
"""Their results do not hold or come from the elements of their inputs."""

_PREFIXES = ("PrimFunc_", "S_Prim_", "S-Prim-")
_PASSING_OPS = frozenset({
    "StopGradient", "stop_gradient", "identity", "TupleToList", "ListToTuple", "InsertGradientOf", "HookBackward",
    "Return", "FlattenExt", "View", "_MirrorOperator", "_MirrorMicroStepOperator", "_MirrorMiniStepOperator",
    "_VirtualAccuGrad", "_VirtualAdd", "_VirtualAssignAdd", "_VirtualAssignKvCache", "_VirtualConverterBegin",
    "_VirtualConverterEnd", "_VirtualDataset", "_VirtualDiv", "_VirtualOutput", "_VirtualPipelineEnd",
    "_VirtualViewGrad",
})  # fmt: skip
"""Operators of the front end that return their input. No kernel is left of them."""
_SUMS = r"(Inplace)?(Bias)?(Add|Sub)(Ext|Scalar|s|sExt|N)?"
_SENDS = r"Send|(Dist|Inner)Comm(I[Ss]end|Barrier)|Barrier"
_COLLECTIVES = (
    r"(Dist|Inner)?(Comm)?(All(Reduce|Gather|[Tt]oAll)|ReduceScatter|Broadcast$|Receive|I[Rr]ecv|NeighborExchange"
    r"|Collective|Reduce$|Mat[Mm]ul(AllReduce|ReduceScatter)|BatchI[Ss]endI[Rr]ecv)|DistComm(Gather|Scatter)"
)


def operator_name(printed: str) -> str:
    """Return an operator's name without the prefixes that vary by release and stage."""
    while printed.startswith(_PREFIXES):
        for prefix in _PREFIXES:
            printed = printed.removeprefix(prefix)
    return "Return" if printed == "return" else printed


@cache
def is_view(op: str) -> bool:
    """Whether an operator's result uses the memory of its first input, and does not change it."""
    return op in TRANSPARENT_OPS or op in RESHAPE_OPS or op in _PASSING_OPS or facts_of(op).is_view


def is_assignment(op: str) -> bool:
    """Whether an operator writes into its first input, and into no other."""
    return facts_of(op).writes == (0,)


def is_in_place(op: str) -> bool:
    """Whether an operator writes into its first input. An optimiser also writes into its state."""
    return 0 in facts_of(op).writes


def read_only_weights(op: str, inputs: Sequence[object]) -> tuple[int, ...]:
    """Return the inputs that an operator with a side effect takes by reference, and does not write."""
    if op == "Embedding" and len(inputs) > _EMBEDDING_MAX_NORM and inputs[_EMBEDDING_MAX_NORM] is None:
        return (_EMBEDDING_WEIGHT,)
    return _READ_ONLY_WEIGHTS.get(op, ())


@cache
def is_collective(op: str) -> bool:
    """Whether an operator's result holds data from other ranks."""
    return re.match(_COLLECTIVES, op) is not None


def has_uneven_sizes(op: str) -> bool:
    """Whether the members of a collective may give it tensors of different sizes."""
    return re.search(r"(V|VC|VSingle|Uneven)$|NeighborExchange|BatchISendIRecv", op) is not None


@cache
def is_communication(op: str) -> bool:
    """Whether an operator talks to other ranks, in either direction."""
    return is_collective(op) or re.fullmatch(_SENDS, op) is not None


def moves_a_value(op: str) -> bool:
    """Whether an operator only brings a value to another place: in memory, on the host, or on another rank."""
    return op in ("MoveTo", "TensorMove") or is_communication(op)


def copies_to_host(op: str, inputs: Sequence[object]) -> bool:
    return op == "MoveTo" and "CPU" in inputs[1:2]


def is_kernel(op: str) -> bool:
    """Whether something is launched for an operator of a back-end graph."""
    return op not in PLUMBING_OPS and op not in PARTIAL_OPS


@cache
def is_sum(op: str) -> bool:
    """Whether an operator adds. It hands its gradient on to an input as it is, with no node for that."""
    return re.fullmatch(_SUMS, op) is not None


def has_any_input_count(op: str) -> bool:
    """Whether the nodes of an operator can differ in their number of inputs, within one release and stage."""
    return op in TUPLE_OPS | CONTROL_OPS | ORDER_OPS | {"AddN", "Concat", "Stack", "Print", "Custom", "PyExecute"}
