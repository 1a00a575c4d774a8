"""The little linear algebra and normalisation that preparing inputs calls for."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from seqfeed.tf._ops import elementwise as each
from seqfeed.tf._ops.reductions import reduce_max, reduce_mean, reduce_sum, reduce_variance
from seqfeed.tf._ops.reshaping import expand_dims, squeeze
from seqfeed.tf._tensors.convert import integers, matching, param, shifted, tensor
from seqfeed.tf._tensors.dtypes import require_kind
from seqfeed.tf._tensors.lifting import batchwise
from seqfeed.tf._tensors.operation import dense, dims
from seqfeed.tf._tensors.shapes import Dims, broadcast, merge
from seqfeed.tf._tensors.tensor import Array
from seqfeed.tf.errors import ShapeError


def matmul(
    a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False, name: Any = None
) -> Any:
    x, y = matching([a, b], None, "matmul")
    require_kind("matmul", x.dtype, "iufc")
    x, y = (matrix_transpose(m) if flip else m for m, flip in ((x, transpose_a), (y, transpose_b)))

    def result(left: Dims, right: Dims) -> Dims:
        if min(len(left), len(right)) < 2:
            raise ShapeError(f"matmul needs matrices, not the shapes {left} and {right}")
        merge(left[-1:], right[-2:-1])
        return (*broadcast(left[:-2], right[:-2]), left[-2], right[-1])

    def kernel(left: Array, right: Array) -> Any:
        result(left.shape, right.shape)
        return left @ right

    return dense("matmul", kernel, [x, y], x.dtype, lambda: result(dims(x), dims(y)))


def matvec(a: Any, b: Any, transpose_a: bool = False, name: str | None = None) -> Any:
    x, y = matching([a, b], None, "matvec")
    return squeeze(matmul(x, expand_dims(y, -1), transpose_a), -1)


def matrix_transpose(a: Any, name: str | None = None) -> Any:
    x = tensor(a)
    x.shape.with_rank_at_least(2)

    def kernel(array: Array, lead: int = 0) -> Array:
        return array.swapaxes(-1, -2)

    def static() -> Dims:
        return (*dims(x)[:-2], *dims(x)[:-3:-1])

    return dense("matrix_transpose", kernel, [x], x.dtype, static, batchwise)


def band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Any:
    """Zero all but the given numbers of diagonals; a negative number keeps its whole side."""
    x = tensor(input)
    x.shape.with_rank_at_least(2)

    def kernel(array: Array, lower: int, upper: int, lead: int = 0) -> Array:
        below = np.arange(array.shape[-2])[:, None] - np.arange(array.shape[-1])
        kept = ((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper))
        return np.where(kept, array, x.dtype.zero)

    sides = [param(num_lower), param(num_upper)]
    return dense("band_part", kernel, [x], x.dtype, lambda: x._dims, batchwise, sides)


def norm(
    tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: Any = None, name: Any = None
) -> Any:
    if isinstance(axis, tuple) and ord not in ("euclidean", "fro"):
        raise NotImplementedError("of the matrix norms, seqfeed.tf has only the Frobenius norm")
    sizes = each.abs(tensor)
    if ord in ("euclidean", "fro", 2):
        return each.sqrt(reduce_sum(each.square(sizes), axis, keepdims))
    if isinstance(ord, str) or ord <= 0:
        raise ValueError(f"ord must be 'euclidean' or a positive number, not {ord!r}")
    if ord == math.inf:
        return reduce_max(sizes, axis, keepdims)
    return each.pow(reduce_sum(each.pow(sizes, ord), axis, keepdims), 1 / ord)


def l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12, name: Any = None) -> Any:
    x = tensor(x)
    return each.multiply(
        x, each.rsqrt(each.maximum(reduce_sum(each.square(x), axis, True), epsilon))
    )


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Any:
    x = tensor(t)
    length = each.sqrt(reduce_sum(each.square(x), axes, True))
    return each.divide(each.multiply(x, clip_norm), each.maximum(length, clip_norm))


def moments(
    x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Any, Any]:
    return reduce_mean(x, axes, keepdims), reduce_variance(x, axes, keepdims)


def _shares(label: str, logits: Any, axis: int | None) -> Any:
    x = tensor(logits)
    require_kind(label, x.dtype, "f")

    def kernel(array: Array, lead: int = 0) -> Any:
        at = shifted(-1 if axis is None else axis, lead)
        with np.errstate(all="ignore"):
            centred = array - array.max(at, keepdims=True, initial=-np.inf)
            total = np.exp(centred).sum(at, keepdims=True)
            return np.exp(centred) / total if label == "softmax" else centred - np.log(total)

    return dense(label, kernel, [x], x.dtype, lambda: x._dims, batchwise)


def softmax(logits: Any, axis: int | None = None, name: str | None = None) -> Any:
    return _shares("softmax", logits, axis)


def log_softmax(logits: Any, axis: int | None = None, name: str | None = None) -> Any:
    return _shares("log_softmax", logits, axis)


def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Any:
    """Sum products over the last `axes` axes of `a` and the first of `b`, or over listed ones."""
    x, y = matching([a, b], None, "tensordot")
    pair = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    left, right = map(integers, pair)

    def shape() -> Dims:
        kept = (np.delete(np.array(dims(v), object), list(at)) for v, at in [(x, left), (y, right)])
        return tuple(np.concatenate(list(kept)))

    return dense(
        "tensordot", lambda p, q: np.tensordot(p, q, (left, right)), [x, y], x.dtype, shape
    )
