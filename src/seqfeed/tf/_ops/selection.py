"""Operations that pick or place values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from seqfeed.tf._missing_names import refuse
from seqfeed.tf._ops.elementwise import select
from seqfeed.tf._tensors import rows
from seqfeed.tf._tensors.convert import integers, matching, param, partial, shifted, tensor
from seqfeed.tf._tensors.convert import tensor as _dense
from seqfeed.tf._tensors.dtypes import int64, require_kind
from seqfeed.tf._tensors.lifting import batchwise
from seqfeed.tf._tensors.operation import dense, dims, emit
from seqfeed.tf._tensors.ragged_tensor import (
    RaggedTensor,
    operand,
    ragged_rank_of,
    ragged_spec,
    row_count,
)
from seqfeed.tf._tensors.shapes import Dims, TensorShape, merge, positive_axis, replaced
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf._tracing import sequences
from seqfeed.tf.errors import ShapeError


def _ids(indices: Any, operation: str) -> Any:
    ids = operand(indices, None if isinstance(indices, np.ndarray) else int64)
    require_kind(f"the indices of {operation}", ids.dtype, "iu")
    return ids


def _in_range(indices: Array, size: Any) -> Array:
    wrong = (indices < 0) | (indices >= size)
    if wrong.any():
        raise ShapeError(f"the index {indices[wrong][0]} is outside a size of {size}")
    return indices


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Any:
    """Pick along an axis. A negative index is an error."""
    x, ids = operand(params), _ids(indices, "gather")
    batch = batch_dims if batch_dims >= 0 else batch_dims + len(ids.shape)
    (where,) = integers(batch if axis is None else axis)
    if isinstance(x, RaggedTensor) or isinstance(ids, RaggedTensor):
        return _gather_ragged(x, ids, positive_axis(where, len(x.shape)), batch)

    def gathered(sizes: Dims, picks: Dims) -> Dims:
        if positive_axis(where, len(sizes)) < batch:
            raise ShapeError(f"gather: batch_dims ({batch}) must not exceed axis ({where})")
        return (
            *merge(sizes[:batch], picks[:batch]),
            *replaced(sizes, where, *picks[batch:])[batch:],
        )

    def kernel(array: Array, picks: Array, lead: int = 0) -> Any:
        at, shared = positive_axis(shifted(where, lead), array.ndim), batch + lead
        _in_range(picks, array.shape[at])
        if not shared:
            return array.take(picks, at)
        gathered(array.shape[lead:], picks.shape[lead:])
        outer = np.ix_(*map(np.arange, array.shape[:at]))
        spread = (..., *[None] * (picks.ndim - shared))
        picks = picks[(slice(None),) * shared + (None,) * (at - shared)]
        return array[(*(each[spread] for each in outer), picks)]

    def lift(call: Any) -> Any:
        if x._symbol is None and where == 0 == batch:
            return sequences.table_lookup(call)
        return batchwise(call)

    return dense("gather", kernel, [x, ids], x.dtype, lambda: gathered(dims(x), dims(ids)), lift)


def embedding_lookup(params: Any, ids: Any, max_norm: Any = None, name: Any = None) -> Any:
    refuse("tf.nn.embedding_lookup", max_norm=max_norm)
    if isinstance(params, list | tuple):
        raise NotImplementedError("seqfeed.tf looks up in one tensor, not in a list of shards")
    return gather(params, ids)


def _gather_ragged(x: Any, ids: Any, axis: int, batch: int) -> Any:
    if axis == 0 and isinstance(ids, RaggedTensor):
        return ids.with_flat_values(gather(x, ids.flat_values))
    if isinstance(x, RaggedTensor) and axis > x.ragged_rank and not batch:
        return x.with_flat_values(gather(x.flat_values, ids, axis=axis - x.ragged_rank))

    def run(value: Any, picks: Any) -> Any:
        if axis:
            sources = rows.rows(value)
            each = rows.rows(picks) if batch else [picks] * len(sources)
            pairs = zip(sources, each, strict=True)
            found = [gather(v, p, axis=axis - 1, batch_dims=max(batch - 1, 0)) for v, p in pairs]
            if not found or found[0]._dims == ():
                return Tensor(np.array([one.numpy() for one in found], x.dtype.numpy))
            return rows.from_rows(found)
        taken = rows.take_rows(value, _in_range(picks._array, row_count(value)).ravel())
        if not picks._dims:
            return rows.rows(taken)[0]
        for width in picks._dims[:0:-1]:
            taken = RaggedTensor.from_uniform_row_length(taken, width)
        return taken

    if axis:  # The ragged rank of the result is not worked out ahead.
        for each in (x, ids):
            each._need_value("gathers along an inner axis of a ragged tensor")
    return emit(
        "gather", run, [x, ids], lambda: x._spec(ids.shape + x.shape[1:], more=len(ids.shape) - 1)
    )


def _places(indices: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    if not indices.ndim or indices.shape[-1] > len(shape):
        raise ShapeError(f"indices of shape {indices.shape} do not fit a tensor of shape {shape}")
    return tuple(_in_range(indices[..., a], shape[a]) for a in range(indices.shape[-1]))


def gather_nd(params: Any, indices: Any, batch_dims: int = 0, name: str | None = None) -> Any:
    x, ids = tensor(params), _ids(indices, "gather_nd")

    def kernel(array: Array, picks: Array, lead: int = 0) -> Any:
        shared = batch_dims + lead
        merge(array.shape[:shared], picks.shape[:shared])
        spread = (..., *[None] * (picks.ndim - 1 - shared))
        outer = [each[spread] for each in np.ix_(*map(np.arange, array.shape[:shared]))]
        key: Any = (*outer, *_places(picks, array.shape[shared:]), ...)
        return array[key]

    def static() -> Dims | None:
        depth = dims(ids)[-1]
        return None if depth is None else dims(ids)[:-1] + dims(x)[batch_dims + depth :]

    return dense("gather_nd", kernel, [x, ids], x.dtype, static, batchwise)


def boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: Any = "boolean_mask") -> Any:
    x, keep, (where,) = operand(tensor), operand(mask), integers(axis or 0)
    if isinstance(x, RaggedTensor) and keep.shape.rank == 1 and not where:
        return boolean_mask_ragged(x, keep)
    x, keep = _dense(x), _dense(keep)

    def masked(sizes: Dims, picks: Dims) -> Dims:
        if not picks:
            raise ShapeError("boolean_mask: the mask cannot be a scalar")
        merge(sizes[where : where + len(picks)], picks)
        return (*sizes[:where], None, *sizes[where + len(picks) :])

    def kernel(array: Array, picks: Array) -> Array:
        masked(array.shape, picks.shape)
        return array[(slice(None),) * where + (picks.astype(bool, copy=False),)]

    def lift(call: Any) -> Any:
        return sequences.masking(call) if len(dims(keep)) == 1 and not where else None

    return dense(
        "boolean_mask", kernel, [x, keep], x.dtype, lambda: masked(dims(x), dims(keep)), lift
    )


def boolean_mask_ragged(data: Any, mask: Any, name: str | None = None) -> Any:
    """Drop the masked items from each row, keeping the rank."""
    x, keep = operand(data), operand(mask)
    require_kind("a mask", keep.dtype, "b")
    depth = len(keep.shape) - 1
    if depth < 0:
        raise ShapeError("boolean_mask: the mask cannot be a scalar")

    def run(value: Any, picks: Any) -> Any:
        if row_count(value) != row_count(picks):
            raise ShapeError(f"a mask of shape {picks.shape} does not fit the shape {value.shape}")
        if len(picks._dims) == 1:
            return rows.take_rows(value, np.flatnonzero(picks._array))
        value, picks = rows.deepened(value, 1), rows.deepened(picks, 1)
        if not np.array_equal(value._splits, picks._splits):
            raise ShapeError("the mask and the data have rows of different lengths")
        if len(picks._dims) > 2:
            return RaggedTensor(run(value._values, picks._values), value._splits)
        kept = rows.as_tensor(rows.as_column(value)[rows.as_column(picks)], value)
        return RaggedTensor(kept._values, kept._splits)

    def spec() -> Any:
        outer = TensorShape([x.shape[0] if depth else None] + [None] * depth)
        splits = x._splits_dtype if isinstance(x, RaggedTensor) else int64
        return ragged_spec(
            outer + x.shape[depth + 1 :], x.dtype, max(depth, ragged_rank_of(x)), splits
        )

    return emit("boolean_mask", run, [x, keep], spec)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Any:
    """Choose between `x` and `y`; or, without them, list the indices of what is true."""
    if (x is None) != (y is None):
        raise ValueError("x and y must both be given, or both be None")
    if x is not None:
        return select(condition, x, y)
    mask = operand(condition)
    if isinstance(mask, RaggedTensor):
        mask = mask.to_tensor()
    return dense("where", np.argwhere, [tensor(mask)], int64, lambda: [None, mask.shape.rank])


def _scatter(name: str, combine: Callable[..., Any]) -> Callable[..., Any]:
    def kernel(array: Array, places: Array, values: Array) -> Array:
        result, key = array.copy(), _places(places, array.shape)
        merge(values.shape, places.shape[:-1] + array.shape[len(key) :])
        combine(result, key, values)
        return result

    def operation(tensor: Any, indices: Any, updates: Any, name: str | None = None) -> Any:
        x, values = matching([tensor, updates], None, label)
        return dense(label, kernel, [x, _ids(indices, label), values], x.dtype, lambda: x._dims)

    label = operation.__name__ = name
    return operation


tensor_scatter_nd_update = _scatter("tensor_scatter_nd_update", np.ndarray.__setitem__)
tensor_scatter_nd_add = _scatter("tensor_scatter_nd_add", np.add.at)
tensor_scatter_nd_sub = _scatter("tensor_scatter_nd_sub", np.subtract.at)
tensor_scatter_nd_max = _scatter("tensor_scatter_nd_max", np.maximum.at)
tensor_scatter_nd_min = _scatter("tensor_scatter_nd_min", np.minimum.at)


def scatter_nd(indices: Any, updates: Any, shape: Any, name: str | None = None) -> Any:
    values, sizes = tensor(updates), param(shape)

    def zeros(wanted: list[int]) -> Array:
        return np.full(wanted, values.dtype.zero)

    empty = dense("fill", zeros, [], values.dtype, lambda: partial(sizes), None, [sizes])
    return tensor_scatter_nd_add(empty, indices, values)


def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: Any = None) -> Any:
    ids = _ids(partitions, "dynamic_partition")
    checked = dense(
        "dynamic_partition", lambda a: _in_range(a, num_partitions), [ids], int64, lambda: ids._dims
    )
    return [boolean_mask(data, checked == index) for index in range(num_partitions)]
