"""Operations that combine the values along axes, or within segments."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays import Ragged, steps
from seqfeed.arrays.offsets import from_lengths, row_ids, spans
from seqfeed.tf._ops import elementwise as each
from seqfeed.tf._ops.creation import ones_like
from seqfeed.tf._ops.reshaping import expand_dims
from seqfeed.tf._tensors import dtypes
from seqfeed.tf._tensors.convert import integers, known, param, shifted, tensor
from seqfeed.tf._tensors.dtypes import DType, as_dtype, int64, require_kind
from seqfeed.tf._tensors.lifting import batchwise, rowwise
from seqfeed.tf._tensors.operation import dense, dims, emit
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, operand, row_count
from seqfeed.tf._tensors.rows import rows, with_lengths
from seqfeed.tf._tensors.shapes import Dims, merge, positive_axis, replaced
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf._tracing import sequences
from seqfeed.tf.errors import ShapeError

# Takes values, the segment of each and the number of segments; gives a value for each segment.
Segments = Callable[[Array, Array, int], Array]


def _start(ufunc: np.ufunc, dtype: DType, finite: bool = False) -> Any:
    """Return what a reduction of nothing gives."""
    if ufunc not in (np.maximum, np.minimum):
        return ufunc.identity
    if dtype.is_floating and not finite:
        return -np.inf if ufunc is np.maximum else np.inf
    return dtype.min if ufunc is np.maximum else dtype.max


def reduce_dense(
    name: str,
    function: Callable[[Array, tuple[int, ...], bool], Any],
    x: Tensor,
    axis: Any,
    keepdims: bool,
    dtype: DType | None = None,
    by_row: Callable[[Ragged], Array] | None = None,
) -> Any:
    """Apply `function(array, axes, keepdims)`; `by_row(rows)` does it to sequences."""
    axes = None if axis is None else integers(axis)

    def chosen(rank: int) -> list[int]:
        found = list(range(rank)) if axes is None else [positive_axis(a, rank) for a in axes]
        if len(set(found)) < len(found):
            raise ShapeError(f"{name}: {axes} names an axis twice")
        return found

    def kernel(array: Array, lead: int = 0) -> Any:
        with np.errstate(all="ignore"):
            return function(array, tuple(a + lead for a in chosen(array.ndim - lead)), keepdims)

    def static() -> Dims:
        if axes is None and not keepdims:
            return ()
        gone, sizes = chosen(len(dims(x))), enumerate(dims(x))
        return tuple(1 if a in gone else size for a, size in sizes if keepdims or a not in gone)

    def lift(call: Any) -> Any:
        gone = chosen(len(dims(x)))
        if 0 not in gone:
            return rowwise(call)
        return sequences.reduction(call, by_row) if by_row and gone == [0] else batchwise(call)

    return dense(name, kernel, [x], dtype or x.dtype, static, lift)


def _combining(ufunc: np.ufunc) -> Segments:
    def combine(array: Array, ids: Array, count: int) -> Array:
        start = _start(ufunc, as_dtype(array.dtype), True)
        result = np.full((count, *array.shape[1:]), start, array.dtype)
        with np.errstate(all="ignore"):
            ufunc.at(result, ids, array)
        return result

    return combine


def _by_segment(combine: Segments, data: Any, ids: Array, count: int) -> Any:
    """Combine the rows of an eager dense or ragged tensor that have the same id."""
    if not isinstance(data, RaggedTensor):
        return Tensor(combine(data._array, ids, count), data.dtype)
    lengths, longest = np.diff(data._splits), np.zeros(count, np.int64)
    np.maximum.at(longest, ids, lengths)
    inner, _ = spans(from_lengths(longest)[ids], lengths)
    return with_lengths(_by_segment(combine, data._values, inner, longest.sum()), longest, data)


def reduce_ragged(op: Any, combine: Segments, x: Any, axis: Any, keepdims: bool) -> Any:
    """Reduce a ragged tensor, given the same reduction of dense tensors and of segments."""
    if axis is None:
        result, axes = op(x.flat_values), [0] * len(x.shape) if keepdims else []
    else:
        result, axes = x, sorted(positive_axis(a, len(x.shape)) for a in integers(axis))
        for one in reversed(axes):
            result = _reduce_axis(op, combine, result, one)
    for one in axes if keepdims else ():
        result = expand_dims(result, one)
    return result


def _reduce_axis(op: Any, combine: Segments, x: Any, axis: int) -> Any:
    if not isinstance(x, RaggedTensor):
        return op(x, axis)
    if axis > 1:
        return x.with_values(_reduce_axis(op, combine, x.values, axis - 1))

    def run(value: RaggedTensor) -> Any:
        count = row_count(value)
        if axis:
            return _by_segment(combine, value._values, row_ids(value._splits), count)
        return rows(_by_segment(combine, value, np.zeros(count, np.int64), 1))[0]

    return emit("ragged reduction", run, [x], lambda: x._spec(replaced(dims(x), axis), more=-1))


def _reduction(label: str, ufunc: np.ufunc, kinds: str) -> Callable[..., Any]:
    def operation(
        input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Any:
        x = operand(input_tensor, dtypes.bool_ if kinds == "b" else None)
        require_kind(label, x.dtype, kinds)
        if isinstance(x, RaggedTensor):
            return reduce_ragged(operation, _combining(ufunc), x, axis, keepdims)
        start, kind = _start(ufunc, x.dtype), x.dtype.numpy

        def function(array: Array, axes: tuple[int, ...], keep: bool) -> Any:
            return ufunc.reduce(array, axes, kind, keepdims=keep, initial=start)

        def by_row(column: Ragged) -> Any:
            with np.errstate(all="ignore"):
                return steps.reduce(ufunc, column, kind, start if ufunc.identity is None else None)

        # Another order of addition would round differently from the eager result.
        exact = x.dtype.kind not in "fc" or ufunc in (np.maximum, np.minimum)
        return reduce_dense(
            label, function, tensor(x), axis, bool(keepdims), by_row=by_row if exact else None
        )

    return each.named(operation, label)


reduce_sum = _reduction("reduce_sum", np.add, "iufc")
reduce_prod = _reduction("reduce_prod", np.multiply, "iufc")
reduce_max = _reduction("reduce_max", np.maximum, "iuf")
reduce_min = _reduction("reduce_min", np.minimum, "iuf")
reduce_any = _reduction("reduce_any", np.logical_or, "b")
reduce_all = _reduction("reduce_all", np.logical_and, "b")


def _mean(array: Array, axes: tuple[int, ...], keepdims: bool) -> Any:
    count = int(np.prod([array.shape[axis] for axis in axes]))
    if array.dtype.kind in "fc":
        wide = np.float32 if array.dtype == np.float16 else None
        return array.sum(axes, wide, keepdims=keepdims) / count
    total = array.sum(axes, keepdims=keepdims)
    return (total - np.fmod(total, count)) // count if count else total


def reduce_mean(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: Any = None
) -> Any:
    """Return the mean; that of a dense tensor of integers is cut towards zero."""
    x = operand(input_tensor)
    require_kind("reduce_mean", x.dtype, "iufc")
    if isinstance(x, RaggedTensor):
        return each.divide(reduce_sum(x, axis, keepdims), reduce_sum(ones_like(x), axis, keepdims))
    return reduce_dense("reduce_mean", _mean, tensor(x), axis, bool(keepdims))


def reduce_variance(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Any:
    x = operand(input_tensor)
    if isinstance(x, RaggedTensor):
        squares, mean = reduce_mean(each.square(x), axis, keepdims), reduce_mean(x, axis, keepdims)
        return each.maximum(squares - each.square(mean), 0)
    require_kind("reduce_variance", x.dtype, "f")
    return reduce_mean(each.squared_difference(x, reduce_mean(x, axis, True)), axis, keepdims)


def reduce_std(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: Any = None
) -> Any:
    return each.sqrt(reduce_variance(input_tensor, axis, keepdims))


def reduce_logsumexp(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Any:
    def function(array: Array, axes: tuple[int, ...], keep: bool) -> Any:
        top = array.max(axes, keepdims=True, initial=-np.inf)
        top = np.where(np.isfinite(top), top, 0)
        result = np.log(np.exp(array - top).sum(axes, keepdims=True)) + top
        return result if keep else result.squeeze(axes)

    x = tensor(input_tensor)
    require_kind("reduce_logsumexp", x.dtype, "f")
    return reduce_dense("reduce_logsumexp", function, x, axis, keepdims)


def count_nonzero(
    input: Any, axis: Any = None, keepdims: Any = None, dtype: Any = int64, name: Any = None
) -> Any:
    x = operand(input)
    present = each.cast(each.not_equal(x, Tensor(x.dtype.zero)), int64)
    return each.cast(reduce_sum(present, axis, keepdims), dtype)


def _position(label: str, function: Any, worst: float) -> Callable[..., Any]:
    def find(array: Array, axes: tuple[int, ...], _: bool) -> Any:
        if array.dtype.kind == "f":  # NumPy would pick a NaN, which TensorFlow passes over.
            array = np.where(np.isnan(array), worst, array)
        return function(array, axes[0])

    def operation(input: Any, axis: Any = None, output_type: Any = int64, name: Any = None) -> Any:
        x, (where,) = tensor(input), integers(0 if axis is None else axis)
        require_kind(label, x.dtype, "biuf")
        return reduce_dense(label, find, x, where, False, as_dtype(output_type))

    return each.named(operation, label)


argmax = _position("argmax", np.argmax, -np.inf)
argmin = _position("argmin", np.argmin, np.inf)


def _running(label: str, ufunc: np.ufunc) -> Callable[..., Any]:
    def operation(
        x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: Any = None
    ) -> Any:
        x, (where,) = operand(x), integers(axis)
        require_kind(label, x.dtype, "iufc")
        if isinstance(x, RaggedTensor):
            where = positive_axis(where, len(x.shape))
            if where > x.ragged_rank:
                inner = operation(x.flat_values, where - x.ragged_rank, exclusive, reverse)
                return x.with_flat_values(inner)
            full = operation(x.to_tensor(ufunc.identity), where, exclusive, reverse)
            return RaggedTensor.from_tensor(full, x.nested_row_lengths())  # type: ignore[attr-defined]

        def kernel(array: Array, lead: int = 0) -> Array:
            at, step = shifted(where, lead), -1 if reverse else 1
            ordered = np.moveaxis(array, at, 0)[::step]
            with np.errstate(all="ignore"):
                result = ufunc.accumulate(ordered, 0, array.dtype)
            if exclusive:
                result = np.concatenate([np.full_like(result[:1], ufunc.identity), result[:-1]])
            return np.moveaxis(result[::step], 0, at)

        return dense(label, kernel, [tensor(x)], x.dtype, lambda: x._dims, batchwise)

    return each.named(operation, label)


cumsum = _running("cumsum", np.add)
cumprod = _running("cumprod", np.multiply)


def _segments(ufunc: np.ufunc, mean: bool = False) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return one of the `segment_...` operations, and its `unsorted_segment_...`."""

    def kernel(array: Array, ids: Array, count: int | None, ordered: bool) -> Array:
        merge(array.shape[: ids.ndim], ids.shape)
        if ordered and (ids.ndim != 1 or (np.diff(ids, prepend=0) < 0).any()):
            raise ShapeError("the segment ids must be a sorted vector, and at least 0")
        count = int(ids.max(initial=-1)) + 1 if count is None else count
        kept = ids >= 0
        result = _combining(ufunc)(array[kept], ids[kept], count)
        sizes = np.bincount(ids[kept], minlength=count).reshape(-1, *[1] * (result.ndim - 1))
        if mean:
            return result / np.maximum(sizes, 1)
        return np.where(sizes, result, ufunc.identity or 0) if ordered else result

    def reduced(data: Any, segment_ids: Any, num_segments: Any, ordered: bool) -> Any:
        x, ids, count = tensor(data), tensor(segment_ids), param(num_segments)
        require_kind("the segment ids", ids.dtype, "iu")

        def static() -> Dims:
            return (known(count), *dims(x)[len(dims(ids)) :])

        run = partial(kernel, ordered=ordered)
        return dense("segment reduction", run, [x, ids], x.dtype, static, None, [count])

    def in_order(data: Any, segment_ids: Any, name: str | None = None) -> Any:
        return reduced(data, segment_ids, None, ordered=True)

    def unsorted(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Any:
        # Only this mean turns integers into floats.
        x = each.divide(tensor(data), 1) if mean else data
        return reduced(x, segment_ids, num_segments, ordered=False)

    return in_order, unsorted


segment_sum, unsorted_segment_sum = _segments(np.add)
segment_prod, unsorted_segment_prod = _segments(np.multiply)
segment_max, unsorted_segment_max = _segments(np.maximum)
segment_min, unsorted_segment_min = _segments(np.minimum)
segment_mean, unsorted_segment_mean = _segments(np.add, mean=True)
