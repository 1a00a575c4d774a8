"""Making ragged tensors, and converting them to and from the other kinds."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from seqfeed.arrays import Ragged
from seqfeed.arrays.offsets import from_lengths, positions, row_ids
from seqfeed.arrays.strings import object_array
from seqfeed.tf import nest
from seqfeed.tf._ops.creation import range_bounds, range_values
from seqfeed.tf._ops.elementwise import cast
from seqfeed.tf._ops.reshaping import reshape, shape
from seqfeed.tf._tensors import rows
from seqfeed.tf._tensors.columns import padded
from seqfeed.tf._tensors.convert import partial, tensor
from seqfeed.tf._tensors.convert import tensor as _dense
from seqfeed.tf._tensors.dtypes import as_dtype, int64
from seqfeed.tf._tensors.lifting import depth_of, unchanged
from seqfeed.tf._tensors.operation import Call, dense, dims, emit, is_symbolic
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, operand, ragged_spec
from seqfeed.tf._tensors.shapes import TensorShape, positive_axis, product
from seqfeed.tf._tensors.sparse_tensor import SparseTensor, bounding_shape, coordinates
from seqfeed.tf._tensors.specs import SparseTensorSpec, TensorSpec
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import ShapeError


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) or (hasattr(item, "__array__") and np.ndim(item) > 0)


def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = int64,
) -> Any:
    """Return nested lists as a ragged tensor.

    >>> constant([[1.5], [], [2, 3]])
    <tf.RaggedTensor [[1.5], [], [2.0, 3.0]]>
    """
    if isinstance(pylist, RaggedTensor):
        raise TypeError("pylist is a RaggedTensor already")
    wanted = None if dtype is None else as_dtype(dtype)
    if not _is_row(pylist):
        if ragged_rank:
            raise ValueError(f"a scalar cannot have a ragged_rank of {ragged_rank}")
        return tensor(pylist, wanted)
    values, levels = list(pylist), []
    while any(kinds := {_is_row(value) for value in values}):
        if len(kinds) > 1:
            raise ValueError("all scalar values must be nested equally deep")
        levels.append((values, from_lengths([len(value) for value in values])))
        values = list(itertools.chain.from_iterable(values))
    if ragged_rank is None:
        ragged_rank = max(len(levels) - len(inner_shape or ()), 0)
    if ragged_rank < 0 or (values and ragged_rank > len(levels)):
        raise ValueError(f"these values cannot have a ragged_rank of {ragged_rank}")
    levels += [([], np.zeros(1, np.int64))] * (ragged_rank - len(levels))
    if ragged_rank < len(levels):
        values = levels[ragged_rank][0]
    result: Any = tensor(values, wanted)
    if inner_shape is not None:
        result = reshape(result, [len(values), *inner_shape])
    for _, splits in reversed(levels[:ragged_rank]):
        result = RaggedTensor(result, splits.astype(as_dtype(row_splits_dtype).numpy))
    return result


def range(
    starts: Any,
    limits: Any = None,
    deltas: Any = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = int64,
) -> Any:
    bounds, splits = range_bounds(starts, limits, deltas, dtype), as_dtype(row_splits_dtype)
    kind = bounds[0].dtype

    def run(*given: Tensor) -> Any:
        each = np.broadcast_arrays(*(np.atleast_1d(bound._array) for bound in given))
        found = [
            range_values(start, start if (limit - start) * delta < 0 else limit, delta)
            for start, limit, delta in zip(*each, strict=True)
        ]
        values = Tensor(np.concatenate([np.empty(0, kind.numpy), *found]).astype(kind.numpy))
        return RaggedTensor(values, from_lengths(list(map(len, found))).astype(splits.numpy))

    count = next((bound.shape[0] for bound in bounds if bound._dims != ()), 1)
    return emit("range", run, bounds, lambda: ragged_spec([count, None], kind, 1, splits))


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call `op` with the flat values of ragged arguments, and give its result their rows."""
    found = [leaf for leaf in nest.flatten((args, kwargs)) if isinstance(leaf, RaggedTensor)]
    if not found:
        return op(*args, **kwargs)

    def flat(leaf: Any) -> Any:
        return rows.aligned_values(found[0], leaf) if isinstance(leaf, RaggedTensor) else leaf

    positional, named = nest.map_structure(flat, (args, kwargs))
    return found[0].with_flat_values(op(*positional, **named))


def bounding(x: Any, axis: Any = None, name: str | None = None, out_type: Any = None) -> Any:
    kind = x._splits_dtype if out_type is None else as_dtype(out_type)

    def run(value: Any) -> Tensor:
        return Tensor(np.array(bounding_shape(value), kind.numpy))

    sizes = emit("bounding_shape", run, [x], lambda: TensorSpec([x.shape.rank], kind))
    if isinstance(axis, list | tuple):
        return tensor([sizes[each] for each in axis])
    return sizes if axis is None else sizes[axis]


def to_tensor(x: Any, default_value: Any = None, name: Any = None, shape: Any = None) -> Any:
    """Pad with `default_value`. `shape` cuts or extends each axis for which it has a size."""
    filler = Tensor(x.dtype.zero) if default_value is None else tensor(default_value, x.dtype)
    if shape is None or (isinstance(shape, TensorShape) and not shape):
        sizes: Any = None
    else:
        given = shape if isinstance(shape, Tensor) else [-1 if s is None else s for s in shape]
        sizes = tensor(given, None, int64)

    def run(value: Any, item: Tensor, wanted: Tensor | None = None) -> Tensor:
        full = bounding_shape(value)
        size = full if wanted is None else wanted._array.tolist()
        if len(size) != len(full):
            raise ShapeError(f"a tensor of rank {len(full)} cannot have the shape {size}")
        size = [b if a < 0 else a for a, b in zip(size, full, strict=True)]
        plain = value.ragged_rank == 1 and not item._dims and not value.dtype.is_complex
        if plain and (size[0], *size[2:]) == (full[0], *full[2:]):
            return padded(value, item, size[1])
        places, flat, depth = coordinates(value), value.flat_values._array, value.ragged_rank + 1
        result = np.empty(size, flat.dtype)
        try:
            result[...] = item._array
        except ValueError:
            raise ShapeError(f"a default of shape {item.shape} does not fit {size}") from None
        if wanted is not None:
            inside = (places < size[:depth]).all(1)
            places, flat = places[inside], flat[inside]
        inner = [slice(min(pair)) for pair in zip(size[depth:], full[depth:], strict=True)]
        result[(*places.T, *inner)] = flat[(slice(None), *inner)]
        return Tensor(result, value.dtype)

    def spec() -> TensorSpec:
        if sizes is None:
            return TensorSpec(x.shape, x.dtype)
        pairs = enumerate(partial(sizes))
        return TensorSpec([x.shape[a] if size == -1 else size for a, size in pairs], x.dtype)

    def block(count: int, column: Any, item: Tensor, wanted: Tensor | None = None) -> Any:
        height, width = (-1, -1) if wanted is None else wanted._array.tolist()
        rows, fill, static = column.values, item._array.item(), spec().shape[0]
        if height >= 0 and (column.lengths != height).any():
            return NotImplemented
        if width < 0:
            parts = itertools.pairwise(column.offsets.tolist())
            batches = (rows.slice_rows(*part).pad(fill=fill).values for part in parts)
            return object_array([Tensor(batch, x.dtype) for batch in batches])
        values = rows.pad(width, max_length=width, fill=fill).values
        if static is None:
            return Ragged.unchecked(values, column.offsets)
        return values.reshape(count, static, width)

    def lift(call: Call) -> Any:
        constant = not any(map(is_symbolic, call.inputs[1:])) and not filler._dims
        matrix = depth_of(x) == len(dims(x)) == len(dims(call.spec.shape)) == 2
        return block if constant and matrix and not x.dtype.is_complex else None

    return emit("to_tensor", run, [x, filler, *([] if sizes is None else [sizes])], spec, lift)


def from_tensor(
    tensor: Any,
    lengths: Any = None,
    padding: Any = None,
    ragged_rank: int = 1,
    name: str | None = None,
    row_splits_dtype: Any = int64,
) -> Any:
    """Return the rows cut to `lengths`, or without the `padding` at their ends."""
    x, splits = _dense(tensor), as_dtype(row_splits_dtype)
    if lengths is not None and padding is not None:
        raise ValueError("give either lengths or padding, but not both")
    nested = isinstance(lengths, list | tuple) and len(lengths) > 0 and _is_row(lengths[0])
    if nested:
        ragged_rank = len(lengths)
    x.shape.with_rank_at_least(ragged_rank + 1)
    given = [] if lengths is None else lengths if nested else [lengths]
    more = [_dense(each, None, int64) for each in given]
    more += [] if padding is None else [_dense(padding, x.dtype)]
    cut = ragged_rank if nested else len(more)

    def run(value: Any, *parts: Tensor, depth: int = ragged_rank) -> Any:
        if not depth:
            return value
        whole, array = rows.deepened(value, 1), value._array
        values, sizes, width = whole._values, np.diff(whole._splits), whole._uniform
        if depth <= cut:
            if padding is None:
                sizes = np.clip(parts[cut - depth]._array.ravel(), 0, width)
            else:
                real = (array != parts[0]._array).any(tuple(np.arange(2, array.ndim)))
                sizes = (real * np.arange(1, width + 1)).max(1, initial=0)
            if len(sizes) != len(array):
                raise ShapeError(f"{len(array)} rows cannot have {len(sizes)} lengths")
            values, width = Tensor(array[np.arange(width) < sizes[:, None]]), None
        inner = run(values, *parts, depth=depth - 1)
        return RaggedTensor(inner, from_lengths(sizes).astype(splits.numpy), width)

    def spec() -> Any:
        sizes = x.shape[: ragged_rank + 1 - cut] + [None] * cut + x.shape[ragged_rank + 1 :]
        return ragged_spec(sizes, x.dtype, ragged_rank, splits)

    return emit("from_tensor", run, [x, *more], spec)


def to_sparse(x: Any, name: str | None = None) -> Any:
    def run(value: Any) -> Any:
        value = rows.deepened(value, len(value._dims) - 1)
        if set(value._dims[1:]) == {None}:
            return SparseTensor.packed(value)
        return SparseTensor._of(coordinates(value), value.flat_values, bounding_shape(value))

    def spec() -> SparseTensorSpec:
        packed = x.shape[1:] == [None] * x.ragged_rank
        return SparseTensorSpec(x.shape, x.dtype, packed=packed)

    return emit("to_sparse", run, [x], spec, unchanged)


def from_sparse(st_input: Any, name: str | None = None, row_splits_dtype: Any = int64) -> Any:
    if not isinstance(st_input, SparseTensor):
        raise TypeError(f"expected a SparseTensor, not a {type(st_input).__name__}")
    st_input.shape.assert_has_rank(2)
    splits = as_dtype(row_splits_dtype)

    def run(x: Any) -> Any:
        indices = x._coordinates
        offsets = from_lengths(np.bincount(indices[:, 0], minlength=x._dims[0]))
        if not np.array_equal(np.column_stack([row_ids(offsets), positions(offsets)]), indices):
            raise ShapeError("the rows of the SparseTensor must be in order and have no gaps")
        return RaggedTensor(x._values, offsets.astype(splits.numpy))

    def spec() -> Any:
        return ragged_spec([st_input.shape[0], None], st_input.dtype, 1, splits)

    return emit("from_sparse", run, [st_input], spec, unchanged)


def merge_dims(x: Any, outer_axis: int, inner_axis: int) -> Any:
    """Flatten the axes from `outer_axis` to `inner_axis` into one."""
    rank = len(x.shape)
    outer, inner = positive_axis(outer_axis, rank), positive_axis(inner_axis, rank)
    if outer > inner:
        raise ValueError(f"outer_axis ({outer}) must not exceed inner_axis ({inner})")
    if outer == inner:
        return x
    if not isinstance(x, RaggedTensor):
        sizes = shape(x)
        kept = [
            [sizes[axis] for axis in np.arange(*ends)] for ends in ((0, outer), (inner + 1, rank))
        ]
        merged = product(dims(x)[outer : inner + 1])
        return reshape(x, [*kept[0], -1 if merged is None else merged, *kept[1]])
    if outer == 0:
        return merge_dims(x.values, 0, inner - 1)
    if outer > 1:
        return x.with_values(merge_dims(x.values, outer - 1, inner - 1))

    def run(value: Any) -> Any:
        values, splits = rows.deepened(value._values, inner - 1), value._splits
        for _ in np.arange(inner - 1):
            values, splits = values._values, values._splits[splits].astype(splits.dtype)
        return RaggedTensor(values, splits)

    def spec() -> Any:
        depth = max(1, x.ragged_rank - inner + 1)
        return x._spec([x.shape[0], None, *x.shape[inner + 1 :]], more=depth - x.ragged_rank)

    return emit("merge_dims", run, [x], spec)


def row_splits_to_segment_ids(splits: Any, name: str | None = None, out_type: Any = None) -> Any:
    given = tensor(splits, None, int64)
    ids = dense("segment_ids", row_ids, [given], given.dtype, lambda: [None])
    return cast(ids, out_type or given.dtype)


def segment_ids_to_row_splits(
    segment_ids: Any, num_segments: Any = None, out_type: Any = None, name: str | None = None
) -> Any:
    ids = operand(segment_ids, int64)
    splits = RaggedTensor.from_value_rowids(ids, ids, num_segments).row_splits
    return cast(splits, out_type or ids.dtype)


def iterate(x: RaggedTensor) -> Any:
    x._need_value("loops over a ragged tensor")
    return iter(rows.rows(x))
