"""Between columns and eager values. `layout` says how each spec lies in a column."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from seqfeed.arrays import Ragged, Strings
from seqfeed.arrays.columns import concat
from seqfeed.arrays.offsets import from_lengths
from seqfeed.arrays.ragged import as_ragged
from seqfeed.arrays.strings import object_array, stored
from seqfeed.errors import DataError
from seqfeed.tf import nest
from seqfeed.tf._tensors import rows as row_math
from seqfeed.tf._tensors.dtypes import DType
from seqfeed.tf._tensors.graph import state
from seqfeed.tf._tensors.layout import depth
from seqfeed.tf._tensors.precomputed import Origin
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, row_count
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.specs import (
    NoneTensorSpec,
    RaggedTensorSpec,
    SparseTensorSpec,
    TensorSpec,
    spec_of,
)
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import DTypeError, OpError, ShapeError

# Rows with fewer strings than this are quicker to unpack together than to slice in their buffer.
_FEW_STRINGS = 64

_VALUE, _DTYPE, _SHAPE = map(attrgetter, ("_value", "dtype", "shape"))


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


def padded(value: RaggedTensor, fill: Tensor | None, width: int | None = None) -> Tensor:
    """Return an eager tensor with one ragged dimension as a dense one, cut to any `width`."""
    item = None if fill is None else fill._array.item()
    return Tensor(_unwrapped(value).pad(width, max_length=width, fill=item).values, value.dtype)


def elements(column: Any, spec: Any) -> list[Any]:
    """Return each row as an eager value. Long vectors of strings stay in their buffer.

    >>> column = Ragged.from_list([[1], [2, 3]])
    >>> [row.numpy() for row in elements(column, TensorSpec([None], "int64"))]
    [array([1]), array([2, 3])]
    """
    levels = depth(spec)
    if levels is None:
        return list(column)
    dtype = spec.dtype
    if levels == 0:
        if isinstance(column, Strings) and column.size >= _FEW_STRINGS * len(column):
            return [Tensor(column[row], dtype) for row in range(len(column))]
        array = np.asarray(column)
        found = [Tensor(array[row, ...], dtype) for row in range(len(array))]
        if isinstance(column, Strings) and column.ndim == 1:
            origin = Origin(column)
            for row, record in enumerate(found):
                record._origin = origin, row
        return found
    values, bounds = column.values, pairwise(column.offsets.tolist())
    if isinstance(values, Strings) and values.size < _FEW_STRINGS * len(column):
        values = np.asarray(values)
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
        return _empty(spec.dtype, spec.shape[levels:], levels)
    if isinstance(spec, SparseTensorSpec):
        _require(spec, values, lambda v: isinstance(v, SparseTensor) and v._packed)
        values = [value._rows for value in values]
    if levels > 1:
        values = [row_math.deepened(value, levels - 1) for value in values]
        _require(spec, values, lambda v: v.dtype is spec.dtype and v.ragged_rank == levels - 1)
        return _unwrapped(row_math.from_rows(values))
    # These loops run for every result of a function called for each element, so none is Python's.
    inner, kinds = spec.shape._dims[levels:], set(map(type, values))
    held = list(map(_VALUE, values)) if kinds == {Tensor} else []
    if set(map(_DTYPE, held)) != {spec.dtype.numpy}:
        _require(spec, values, lambda v: type(v) is Tensor and v.dtype is spec.dtype)
    if {(len(shape), shape[levels:]) for shape in set(map(_SHAPE, held))} != {
        (spec.shape.rank, inner)
    }:
        _require(spec, values, lambda v: spec.shape.is_compatible_with(v.shape))
    if spec.shape.rank == 0:
        return stored(np.fromiter(map(np.ndarray.item, held), spec.dtype.numpy, len(held)))
    in_buffers = set(map(type, held)) == {Strings}
    flat: Any = concat(held) if in_buffers else stored(np.concatenate(held))
    if levels == 0:
        return flat.reshape(len(values), *inner)
    return Ragged.unchecked(flat, from_lengths(list(map(len, held))))


def _empty(dtype: DType, inner: Any, levels: int) -> Any:
    column = stored(np.empty((0, *inner), dtype.numpy))
    for _ in range(levels):
        column = Ragged.unchecked(column, np.zeros(1, np.int64))
    return column


def _require(spec: Any, values: Sequence[Any], fits: Callable[[Any], bool]) -> None:
    for value in values:
        if not fits(value):
            raise DTypeError(f"expected a value of {spec}, but got one of {spec_of(value)}")


def conformed(column: Any, spec: Any, target: Any) -> Any:
    """Return a column of one spec as a column of a compatible one."""
    before, after = depth(spec), depth(target)
    if before == after:
        return column
    return (
        as_ragged(column)
        if (before, after) == (0, 1)
        else column_of(elements(column, spec), target)
    )


def batched(column: Any, spec: Any) -> Any:
    """Return all the rows as one value of `spec._batch(...)`, as `Dataset.batch` does.

    Nothing is copied unless the column holds objects. Dense rows must have one shape.
    """
    if isinstance(spec, NoneTensorSpec):
        return None
    if not len(column) and isinstance(spec, RaggedTensorSpec) and depth(spec) is None:
        inner = [size or 0 for size in spec.shape[spec.ragged_rank + 1 :] or ()]
        return _wrapped(_empty(spec.dtype, inner, spec.ragged_rank + 1), spec)
    if depth(spec) is None:
        return _batched_objects(list(column), spec)
    if isinstance(spec, SparseTensorSpec):
        return SparseTensor.packed(_wrapped(column, spec))
    if isinstance(spec, RaggedTensorSpec):
        return _wrapped(as_ragged(column), spec)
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


def split_elements(columns: Any, specs: Any, count: int) -> list[Any]:
    """Turn a structure of columns into `count` structures of eager values."""
    if isinstance(specs, tuple):
        parts = [split_elements(c, s, count) for c, s in zip(columns, specs, strict=True)]
        found: list[Any] = list(zip(*parts, strict=True)) if parts else [()] * count
        return found if type(specs) is tuple else [nest._like(specs, each) for each in found]
    if isinstance(specs, Mapping):
        values = split_elements(tuple(columns[key] for key in specs), tuple(specs.values()), count)
        found = [dict(zip(specs, each)) for each in values]  # noqa: B905 (`strict` is slow)
        return found if type(specs) is dict else [nest._like(specs, each) for each in found]
    return elements(columns, specs)


def join_elements(results: Sequence[Any], specs: Any) -> Any:
    """Turn structures of eager values into one structure of columns."""
    if not isinstance(specs, tuple | Mapping):
        return column_of(results, specs)
    keys: Any = range(len(specs)) if isinstance(specs, tuple) else specs
    try:
        parts = {key: list(map(itemgetter(key), results)) for key in keys}
        nested = all(issubclass(kind, tuple | Mapping) for kind in set(map(type, results)))
        same = nested and set(map(len, results)) <= {len(specs)}
    except (LookupError, TypeError):
        same = False
    if not same:
        raise TypeError(f"every element must have the structure {specs}")
    joined = {key: join_elements(part, specs[key]) for key, part in parts.items()}
    return nest._like(specs, list(joined.values()) if isinstance(specs, tuple) else joined)


def ahead(
    record: Tensor,
    key: Any,
    specs: Callable[[], Any],
    block: Callable[[int, Any], Any],
) -> Any:
    """Return an operation's result for a scalar string from that of its whole column, or None.

    `key` must be equal only for calls that do the same, and must not change later. `specs` and
    `block` are those of the operation, in dicts and tuples. On None, run it on this record alone.
    """
    origin, row = getattr(record, "_origin", (None, 0))
    if origin is None or state.graph is not None:
        return None

    def compute(column: Any) -> list[Any] | None:
        try:
            found = block(len(column), column)
        except (OpError, DataError):
            return None
        return None if found is NotImplemented else split_elements(found, specs(), len(column))

    return origin.take(row, key, compute)
