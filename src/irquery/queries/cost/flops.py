"""The FLOPs of a node: twice the multiply-adds of its matrix products or its convolution.

The formulas use the shapes of results where they can. So strides, padding, groups, transposes and
NHWC need no attributes, whose spelling differs between releases.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from math import prod
from operator import mul
from typing import cast

from irquery.model.communication import setting
from irquery.model.graph import Input, Node
from irquery.model.known_names import known_operators
from irquery.model.operators import FUSED_PREFIX
from irquery.model.types import Shape, Type
from irquery.model.values import Tensor
from irquery.patterns.value_match import tensor_elements

_HEAVY = re.compile(
    r"Conv(?!ert)|(?i:matmul|attention|einsum)|(?:Add|add|B|b)mm|^(?:Gmm|Moe|FFN|Mla)|LSTM|GRU|RNN|DeformableOffsets"
    r"|Solve|Cholesky|Lstsq|Determinant|Eigh?$|^(?:Custom|Svd|(?:Linalg)?Qr|Geqrf|Or[gm]qr|L[Uu]|DenseGrad)$"
    r"|^Matrix(?:Inverse|Exp|Power|Logarithm)|^[CP]dist|^I?[RH]?FFT(?:2|N|WithSize|Double)?$|^I?DCTN?$"
    r"|Indexer|^Nsa|MLA|^QuantLinear|^Correlate|Qbmm"
)
_NO_SHAPE = "a shape is dynamic or unknown"


class _UnknownError(Exception):
    """The dump does not give a size or a setting that the formula needs. The argument says which."""


def _static(type_: Type | None) -> Shape:
    if type_ is None or type_.shape is None or any(size < 0 for size in type_.shape):
        raise _UnknownError(_NO_SHAPE)
    return type_.shape


def _input(node: Node, index: int) -> Shape:
    return _static((node.input_types or ())[index])


def _matmul(node: Node) -> int:
    """The left matrix has the result's rows. Its other size is summed over, whether it is transposed or not."""
    left, result = _input(node, 0), _static(node.type)
    if len(left) == 1 or len(_input(node, 1)) == 1:
        return _product(node)
    return prod(result[:-2]) * result[-1] * left[-2] * left[-1]


def _product(node: Node, left: int = 0) -> int:
    """A product that sums over the last axis of the input `left`."""
    return prod(_static(node.type)) * _input(node, left)[-1]


def _addbmm(node: Node) -> int:
    return prod(_input(node, 1)) * _input(node, 2)[-1]


# For the weight gradient of a grouped convolution, PyTorch 2.13 counts this figure times the number of groups.
def _convolution(node: Node, image: int | None, weight: int | None, first_axis: int = 1) -> int:
    """Each element of the convolution's output is a sum over one filter.

    `image` is the input with the shape of that output; for a transposed convolution, that is its first input.
    `weight` is the input with the weight's shape. None means the node's result.
    """
    image_shape = _static(node.type) if image is None else _input(node, image)
    weight_shape = _static(node.type) if weight is None else _input(node, weight)
    return prod(image_shape) * prod(weight_shape[first_axis:])


def _setting(node: Node, index: int) -> bool:
    value = node.inputs[index]
    if not isinstance(value, int):
        raise _UnknownError("a setting is known only at run time")
    return bool(value)


def _general_convolution(node: Node) -> int:
    is_transposed = _setting(node, 6)
    return _convolution(node, image=0 if is_transposed else None, weight=1)


def _general_convolution_grad(node: Node) -> int:
    """The gradients of the input and of the weight each cost as much as the convolution. A mask chooses them."""
    is_transposed, mask = _setting(node, 7), node.inputs[10]
    if not isinstance(mask, tuple | list) or len(mask) < 2:
        raise _UnknownError("which gradients it computes is known only at run time")
    gradients = sum(1 for is_wanted in mask[:2] if is_wanted)
    return gradients * _convolution(node, image=1 if is_transposed else 0, weight=2)


def _constant_numbers(value: Input) -> list[int] | None:
    items = tensor_elements(value) if isinstance(value, Tensor) and value.is_whole else value
    if isinstance(items, tuple | list) and items and all(isinstance(item, int | float) for item in items):
        return [int(cast(float, item)) for item in items]
    return None


def _scores_times_width(node: Node) -> int:
    """Return the multiply-adds of the product of all queries and keys."""
    query, key = _input(node, 0), _input(node, 1)
    layout = node.attr("input_layout")
    if layout is None:  # It is an input, before `sparse_mode`.
        layout = [value for value in node.inputs if isinstance(value, int)][-2]
    # The numbers are those of MindSpore's FASInputLayoutMode.
    if layout in ("TND", 4):  # The sequences are joined, and two inputs hold where each of them ends.
        query_ends, key_ends = (_constant_numbers(value) for value in node.inputs[-10:-8])
        if query_ends is None or key_ends is None:
            raise _UnknownError("in the layout TND, the sequence lengths are known only at run time")
        lengths = ([end - start for start, end in pairwise([0, *ends])] for ends in (query_ends, key_ends))
        return sum(map(mul, *lengths)) * prod(query[1:])
    sequence_axes: dict[object, int] = {"BSH": 1, 0: 1, "BNSD": 2, 1: 2, "SBH": 0, 2: 0, "BSND": 1, 3: 1}
    if not isinstance(layout, str | int) or layout not in sequence_axes:
        raise _UnknownError(f"there is no formula for the layout {layout}")
    return prod(query) * key[sequence_axes[layout]]


def _attention(node: Node, key_products: int, value_products: int) -> int:
    """A mask saves nothing here. The values can be narrower than the keys."""
    with_keys = _scores_times_width(node)
    with_values = with_keys * _input(node, 2)[-1] // max(_input(node, 1)[-1], 1)
    return key_products * with_keys + value_products * with_values


def _paged_attention(node: Node) -> int:
    """Each query reads its context. If the lengths are not constants, it counts all that its block table can hold."""
    per_key = prod(_input(node, 0)) + prod(_static(node.type))
    if lengths := _constant_numbers(node.inputs[4]):
        queries = _constant_numbers(setting(node, "q_seq_lens"))
        if queries and len(queries) == len(lengths) and sum(queries):  # A chunk of a prompt has several queries.
            return per_key * sum(map(mul, queries, lengths)) // sum(queries)
        return per_key * sum(lengths) // len(lengths)
    return per_key * _input(node, 3)[-1] * _input(node, 1)[1]


def _tensor_list(node: Node, index: int = 0) -> list[Shape]:
    """Return the shapes in a tuple that is an input. The back end turns such a tuple into several inputs."""
    types = node.input_types or ()
    first = types[index]
    if first and first.elements is not None:
        return [_static(each) for each in first.elements]
    sizes = _constant_numbers(node.attr("dyn_input_sizes"))
    count = max(sizes[index], 1) if sizes else 1
    return [_static(each) for each in types[index : index + count]]


def _grouped_matmul(node: Node) -> int:
    """However the groups are cut, each element of a left matrix is multiplied once for each column of its result."""
    lefts = _tensor_list(node)
    results = node.type.elements if node.type and node.type.elements else [node.type]
    columns = [_static(each)[-1] for each in results]
    if len(set(columns)) == 1:
        return sum(map(prod, lefts)) * columns[0]
    if len(columns) != len(lefts):
        raise _UnknownError("the sizes of its groups are known only at run time")
    return sum(map(mul, map(prod, lefts), columns))


def _axis_labels(term: str, rank: int) -> list[str | int]:
    """Name the axes of one term of an equation. Those of `...` are numbered from the right."""
    before, dots, after = term.partition("...")
    return [*before, *range(len(before + after) - rank, 0 if dots else -rank), *after]


def _einsum(node: Node, times: int = 1) -> int:
    """Multiply the operands from left to right, as PyTorch does. A step that sums over no axis counts 0."""
    is_operand = node.op == "EinsumExt"
    equation = node.inputs[0] if is_operand else node.attr("equation")
    shapes = _tensor_list(node, 1 if is_operand else 0)
    terms, arrow, output = str(equation).replace(" ", "").partition("->")
    if len(terms.split(",")) != len(shapes):
        raise _UnknownError("its equation does not fit its inputs")
    operands = [
        {label: size for label, size in zip(_axis_labels(term, len(shape)), shape, strict=False) if size != 1}
        for term, shape in zip(terms.split(","), shapes, strict=True)
    ]
    if not arrow:
        output = "..." + "".join(label for label in terms if terms.count(label) == 1)
    in_output = {label for each in operands for label in each if ("..." if isinstance(label, int) else label) in output}
    left, total = operands[0], 0
    for place, right in enumerate(operands[1:], 2):
        needed = in_output.union(*operands[place:])
        summed = (left.keys() & right.keys()) - needed
        left = {label: size for label, size in (left | right).items() if label in needed}
        if summed:
            total += prod(left.values()) * prod(right[label] for label in summed)
    return times * total


def _lstm(node: Node, times: int = 1) -> int:
    """At each step, each layer and direction multiplies its input and its state for four gates."""
    *steps, width = _input(node, 0)
    layers, hidden = node.attr("num_layers"), node.attr("hidden_size")
    if not isinstance(layers, int) or not isinstance(hidden, int):
        raise _UnknownError("its attributes are not printed")
    states, _, state_width = _input(node, 1)
    directions = states // max(layers, 1)
    projection = hidden * state_width if node.attr("proj_size") else 0
    widths = [width] + [directions * state_width] * (layers - 1)
    weights = sum(4 * hidden * (each + state_width) + projection for each in widths)
    return times * prod(steps) * directions * weights


def _dynamic_rnn(node: Node, times: int = 1) -> int:
    """Ascend's LSTM has one matrix for all gates."""
    return times * prod(_input(node, 0)[:-1]) * prod(_input(node, 1))


_MULTIPLY_ADDS: dict[str, Callable[[Node], int]] = {
    "MatMul MatMulV2 BatchMatMul BatchMatMulV2 FusedMatMulBiasAdd MatMulBiasAddRelu": _matmul,
    "MatMulExt BatchMatMulExt Dense Mm Mv Dot Vdot": _product,
    "Addmm InplaceAddmm Addmv Baddbmm": partial(_product, left=1),
    "Addbmm": _addbmm,
    "Conv2D Conv3D Conv1DExt Conv2DExt Conv3DExt Conv1DPadding Conv2DPadding Conv3DPadding": partial(
        _convolution, image=None, weight=1
    ),
    "Conv2DBackpropInput Conv2DTranspose Conv3DTranspose ConvTranspose2D": partial(_convolution, image=0, weight=1),
    "Conv2DBackpropFilter": partial(_convolution, image=0, weight=None),
    "Conv3DBackpropInput": partial(_convolution, image=1, weight=0),
    "Conv3DBackpropFilter": partial(_convolution, image=1, weight=None),
    # This weight is (multiplier, channels, height, width). The back end drops the input that holds a shape.
    "DepthwiseConv2dNative": partial(_convolution, image=None, weight=1, first_axis=2),
    "DepthwiseConv2dNativeBackpropInput": partial(_convolution, image=-1, weight=-2, first_axis=2),
    "DepthwiseConv2dNativeBackpropFilter": partial(_convolution, image=-1, weight=None, first_axis=2),
    "Convolution ConvolutionStr": _general_convolution,
    "ConvolutionGrad ConvolutionStrGrad": _general_convolution_grad,
    "FlashAttentionScore": partial(_attention, key_products=1, value_products=1),
    "FlashAttentionScoreGrad": partial(_attention, key_products=3, value_products=2),  # It computes the scores again.
    "PagedAttention PagedAttentionMask": _paged_attention,
    "GroupedMatmul GroupedMatmulV2 GroupedMatmulV4": _grouped_matmul,
    "Einsum EinsumExt": _einsum,
    "LSTM": _lstm,
    "DynamicRNN": _dynamic_rnn,
    # Each product has two gradients.
    "EinsumGrad": partial(_einsum, times=2),
    "LSTMGrad": partial(_lstm, times=2),
    "DynamicRNNGrad": partial(_dynamic_rnn, times=2),
}
_FORMULAS = {op: formula for ops, formula in _MULTIPLY_ADDS.items() for op in ops.split()}


@cache
def _is_heavy(op: str) -> bool:
    """Whether an operator's name suggests much arithmetic."""
    return _HEAVY.search(op) is not None


def _may_be_a_new_product(node: Node) -> bool:
    """Whether a node combines matrices with an operator that no release has so far."""
    if node.op in known_operators() or not node.op[0].isupper() or node.op.startswith(FUSED_PREFIX):
        return False
    return sum(bool(each and len(each.shape or ()) > 1) for each in node.input_types or ()) > 1


def flops(node: Node) -> int | str:
    """Return the FLOPs of a node, which are 0 for a light operator, or the reason why they are not known."""
    if node.op not in _FORMULAS:
        return "there is no formula" if _is_heavy(node.op) or _may_be_a_new_product(node) else 0
    try:
        return 2 * _FORMULAS[node.op](node)
    except _UnknownError as error:
        return str(error)
    except (IndexError, ValueError):
        return "the formula expects other inputs" if node.input_types else _NO_SHAPE


def is_upper_bound(node: Node) -> bool:
    """Whether `flops` gives only the most that the node can take."""
    return _FORMULAS.get(node.op) is _paged_attention and not any(map(_constant_numbers, node.inputs[4:5]))
