"""Between columns and eager values. `layout` says how each spec lies in a column."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from seqfeed.arrays import Ragged, Strings
from seqfeed.arrays.columns import concat
from seqfeed.arrays.strings import object_array
from seqfeed.tf._core import rows as row_math
from seqfeed.tf._core.layout import as_rows, depth, offsets_of, stored
from seqfeed.tf._core.ragged_tensor import RaggedTensor, row_count
from seqfeed.tf._core.sparse_tensor import SparseTensor
from seqfeed.tf._core.specs import (
    NoneTensorSpec,
    RaggedTensorSpec,
    SparseTensorSpec,
    TensorSpec,
    is_dense,
    spec_of,
)
from seqfeed.tf._core.tensor import Tensor
from seqfeed.tf.errors import DTypeError, ShapeError


def _wrapped(column: Any, spec: Any) -> Any:
    """Return a whole column as one dense or ragged tensor, sharing its memory."""
    if not isinstance(column, Ragged):
        return Tensor(column, spec.dtype)
    splits = spec.row_splits_dtype.numpy if isinstance(spec, RaggedTensorSpec) else np.int64
    return RaggedTensor(_wrapped(column.values, spec), column.offsets.astype(splits, copy=False))


def _unwrapped(value: Any) -> Any:
    if isinstance(value, RaggedTensor):
        return Ragged.unchecked(_unwrapped(value._values), value._splits.astype(np.int64))
    return stored(value._value)


def elements(column: Any, spec: Any) -> list[Any]:
    """Return each row as an eager value. Vectors of strings stay in their buffer.

    >>> column = Ragged.from_list([[1], [2, 3]])
    >>> [row.numpy() for row in elements(column, TensorSpec([None], "int64"))]
    [array([1]), array([2, 3])]
    """
    levels = depth(spec)
    if levels is None:
        return list(column)
    dtype = spec.dtype
    if levels == 0:
        if isinstance(column, Strings) and column.ndim > 1:
            return [Tensor(column[row], dtype) for row in range(len(column))]
        array = np.asarray(column)
        return [Tensor(array[row, ...], dtype) for row in range(len(array))]
    values, bounds = column.values, pairwise(column.offsets.tolist())
    if type(values) is np.ndarray:
        found = [Tensor(values[start:end], dtype) for start, end in bounds]
    else:
        found = [_wrapped(values.slice_rows(start, end), spec) for start, end in bounds]
    return list(map(SparseTensor.packed, found)) if isinstance(spec, SparseTensorSpec) else found


def column_of(values: Sequence[Any], spec: Any) -> Any:
    """Return eager values as a column, or raise if one of them does not fit the spec."""
    levels = depth(spec)
    if levels is None:
        return object_array(list(values))
    if not values:
        return _empty(spec, levels)
    _check(values, spec, levels)
    if isinstance(spec, SparseTensorSpec):
        values = [value._rows for value in values]
    if levels > 1:
        return _unwrapped(row_math.from_rows(values))
    held = [value._value for value in values]
    if all(type(each) is Strings for each in held):
        flat = concat(held)
    elif spec.shape.rank == 0:
        return stored(np.array([each.item() for each in held], spec.dtype.numpy))
    else:
        flat = stored(np.concatenate([value._array for value in values]))
    if levels == 0:
        return flat.reshape(len(values), *spec.shape)
    return Ragged.unchecked(flat, offsets_of([len(each) for each in held]))


def _empty(spec: Any, levels: int) -> Any:
    column = stored(np.empty((0, *spec.shape[levels:]), spec.dtype.numpy))
    for _ in range(levels):
        column = Ragged.unchecked(column, np.zeros(1, np.int64))
    return column


def _check(values: Sequence[Any], spec: Any, levels: int) -> None:
    wrong = None
    if is_dense(spec):
        dtype, inner = spec.dtype, spec.shape._dims[levels:]
        for value in values:
            if type(value) is not Tensor or value.dtype is not dtype:
                raise DTypeError(f"expected a value of {spec}, but got one of {spec_of(value)}")
            shape = value._value.shape
            if shape[levels:] != inner or len(shape) < levels:
                wrong = value
    elif isinstance(spec, SparseTensorSpec):
        wrong = next((v for v in values if v.dtype is not spec.dtype or not v._packed), None)
    else:
        kind = spec.dtype, spec.ragged_rank
        wrong = next((v for v in values if (v.dtype, getattr(v, "ragged_rank", 0)) != kind), None)
    if wrong is not None:
        raise ShapeError(f"expected a value of {spec}, but got one of {spec_of(wrong)}")


def conformed(column: Any, spec: Any, target: Any) -> Any:
    """Return a column of one spec as a column of a compatible one."""
    before, after = depth(spec), depth(target)
    if before == after:
        return column
    return (
        as_rows(column) if (before, after) == (0, 1) else column_of(elements(column, spec), target)
    )


def batched(column: Any, spec: Any) -> Any:
    """Return all the rows as one value of `spec._batch(...)`, as `Dataset.batch` does.

    Nothing is copied unless the column holds objects. Dense rows must have one shape.
    """
    if isinstance(spec, NoneTensorSpec):
        return None
    if depth(spec) is None:
        return _batched_objects(list(column), spec)
    if isinstance(spec, SparseTensorSpec):
        return SparseTensor.packed(_wrapped(column, spec))
    if isinstance(spec, RaggedTensorSpec):
        return _wrapped(as_rows(column), spec)
    if isinstance(column, Ragged):
        inner, lengths = column.values.shape[1:], column.lengths
        if (other := lengths[lengths != lengths[:1]]).size:
            raise _unequal((int(lengths[0]), *inner), (int(other[0]), *inner))
        column = column.values.reshape(len(lengths), lengths[:1].sum(), *inner)
    return Tensor(column, spec.dtype)


def _unequal(first: Any, other: Any) -> ShapeError:
    return ShapeError(
        f"cannot batch tensors of the shapes {list(first)} and {list(other)}; "
        "use padded_batch or ragged_batch"
    )


def _batched_objects(values: list[Any], spec: Any) -> Any:
    if isinstance(spec, RaggedTensorSpec):
        whole = row_math.from_rows([row_math.deepened(v, spec.ragged_rank) for v in values])
        return row_math.loosened(whole, spec._batch(None).shape).with_row_splits_dtype(
            spec.row_splits_dtype
        )
    if isinstance(spec, SparseTensorSpec):
        counts = [row_count(value._values) for value in values]
        inner = np.concatenate([value._coordinates for value in values])
        indices = np.column_stack([np.repeat(np.arange(len(values)), counts), inner])
        size = np.max([value._dims for value in values], 0).tolist()
        flat = row_math.join([value._values for value in values], 0)
        return SparseTensor._of(indices, flat, (len(values), *size))
    if not isinstance(spec, TensorSpec):
        raise TypeError(f"values of {spec} cannot be batched")
    for value in values:
        if value._dims != values[0]._dims:
            raise _unequal(values[0]._dims, value._dims)
    return Tensor(np.stack([value._array for value in values]), spec.dtype)


def unbatched(value: Any, spec: Any) -> Any:
    """Return the rows of an eager value as a column of `spec`, the spec of one row."""
    if isinstance(value, SparseTensor):
        count, *size = value._dims or ()
        indices = value._coordinates
        order = np.argsort(indices[:, 0], kind="stable")
        parts = np.split(order, np.searchsorted(indices[order, 0], np.arange(1, count)))[:count]
        found = [
            SparseTensor._of(indices[part, 1:], row_math.take_rows(value._values, part), size)
            for part in parts
        ]
        return column_of(found, spec)
    row_count(value)
    if isinstance(value, Tensor):
        return conformed(stored(value._value), spec_of(value)._unbatch(), spec)
    if depth(spec) == value.ragged_rank:
        return _unwrapped(value)
    return column_of(row_math.rows(value), spec)
