"""The FLOPs of a node: twice the multiply-adds of its matrix products or its convolution.

The formulas use the shapes of results where they can. So strides, padding, groups, transposes and
NHWC need no attributes, whose spelling differs between releases.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, partial
from math import prod

from irquery.model.graph import Node
from irquery.model.types import Shape, Type

_HEAVY = re.compile(
    r"Conv(?!ert)|(?i:matmul|attention|einsum)|(?:Add|add|B|b)mm|^(?:Gmm|Moe|FFN|Mla)|LSTM|GRU|RNN|DeformableOffsets"
    r"|^(?:Custom|Cholesky|Svd|Qr|Eigh?|MatrixInverse|MatrixSolve|Cdist|FFT\w*)$"
)


class _UnknownError(Exception):
    """The dump does not give a size or a setting that the formula needs."""


def _static(type_: Type | None) -> Shape:
    if type_ is None or type_.shape is None or any(size < 0 for size in type_.shape):
        raise _UnknownError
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
        raise _UnknownError
    return bool(value)


def _general_convolution(node: Node) -> int:
    is_transposed = _setting(node, 6)
    return _convolution(node, image=0 if is_transposed else None, weight=1)


def _general_convolution_grad(node: Node) -> int:
    """The gradients of the input and of the weight each cost as much as the convolution. A mask chooses them."""
    is_transposed, mask = _setting(node, 7), node.inputs[10]
    if not isinstance(mask, tuple | list) or len(mask) < 2:
        raise _UnknownError
    gradients = sum(1 for is_wanted in mask[:2] if is_wanted)
    return gradients * _convolution(node, image=1 if is_transposed else 0, weight=2)


def _attention(node: Node, products: int) -> int:
    """Each product multiplies every element of the query once for each key. A mask saves nothing here."""
    query, key = _input(node, 0), _input(node, 1)
    if key != _input(node, 2):
        raise _UnknownError
    layout = node.attrs.get("input_layout")
    if layout is None:  # It is an input, before `sparse_mode`.
        layout = [value for value in node.inputs if isinstance(value, int)][-2]
    # The numbers are those of MindSpore's FASInputLayoutMode.
    sequence_axes: dict[object, int] = {"BSH": 1, 0: 1, "BNSD": 2, 1: 2, "SBH": 0, 2: 0, "BSND": 1, 3: 1}
    if not isinstance(layout, str | int) or layout not in sequence_axes:
        raise _UnknownError
    return products * prod(query) * key[sequence_axes[layout]]


_MULTIPLY_ADDS: dict[str, Callable[[Node], int]] = {
    "MatMul MatMulV2 BatchMatMul BatchMatMulV2 FusedMatMulBiasAdd MatMulBiasAddRelu": _matmul,
    "MatMulExt BatchMatMulExt Dense Mm Mv Dot": _product,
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
    "FlashAttentionScore": partial(_attention, products=2),
    "FlashAttentionScoreGrad": partial(_attention, products=5),  # It computes the scores again.
}
_FORMULAS = {op: formula for ops, formula in _MULTIPLY_ADDS.items() for op in ops.split()}


@cache
def lacks_formula(op: str) -> bool:
    """Whether an operator's name suggests much arithmetic, and the table does not have it."""
    return op not in _FORMULAS and _HEAVY.search(op) is not None


def flops(node: Node) -> int | None:
    """Return the FLOPs of a node: 0 for a light operator, and None if they are not known."""
    if node.op not in _FORMULAS:
        return None if lacks_formula(node.op) else 0
    try:
        return 2 * _FORMULAS[node.op](node)
    except (_UnknownError, IndexError):  # IndexError: the node has other inputs than the formula expects.
        return None
