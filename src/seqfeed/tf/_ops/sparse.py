"""Operations on sparse tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from seqfeed.tf._missing_names import refuse
from seqfeed.tf._ops import elementwise, reductions
from seqfeed.tf._ops.creation import ones_like
from seqfeed.tf._tensors.columns import padded
from seqfeed.tf._tensors.convert import integers, matching, partial, tensor
from seqfeed.tf._tensors.convert import tensor as _dense
from seqfeed.tf._tensors.dtypes import bool_, int64
from seqfeed.tf._tensors.lifting import unchanged
from seqfeed.tf._tensors.operation import dims, emit, numpy_errors
from seqfeed.tf._tensors.shapes import inserted, merge, positive_axis, replaced, reshaped
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.specs import SparseTensorSpec, TensorSpec
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf.errors import ShapeError

# The kinds of dtype for which a default of each Python type is valid without being converted.
_FITS = {type(None): "biufcO", int: "iufc", float: "fc", str: "O", bytes: "O"}


def _sparse(value: Any) -> SparseTensor:
    if not isinstance(value, SparseTensor):
        raise TypeError(f"expected a SparseTensor, not a {type(value).__name__}")
    return value


def _inside(x: Any) -> tuple[Array, ...]:
    """Return the indices by axis, all of which must lie within the dense shape."""
    indices = x._coordinates
    outside = ((indices < 0) | (indices >= x._dims)).any(1)
    if outside.any():
        raise ShapeError(f"the index {indices[outside][0]} is outside the shape {list(x._dims)}")
    return tuple(indices.T)


def _to_dense(x: Any, item: Tensor | None = None, validate: bool = True) -> Any:
    if type(x._rows) is Tensor:
        return x._rows
    if x._rows is not None and x._rows.ragged_rank == 1 and not x.dtype.is_complex:
        return padded(x._rows, item)
    places = _inside(x)
    if validate and x._rows is None and len(places[0]) > 1:
        wrong = np.flatnonzero(np.diff(np.ravel_multi_index(places, x._dims)) <= 0)
        if wrong.size:
            raise ShapeError(
                f"the index {x._coordinates[wrong[0] + 1]} is repeated or out of order; "
                "tf.sparse.reorder sorts the indices"
            )
    result = np.full(x._dims, x.dtype.zero if item is None else item._array, x.dtype.numpy)
    result[places] = x._values._array
    return Tensor(result, x.dtype)


def to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: Any = None
) -> Any:
    """Return a dense tensor. For a parsed feature of one example, this copies nothing."""
    x = sp_input if type(sp_input) is SparseTensor else _sparse(sp_input)
    if (
        x._symbol is None
        and type(x._rows) is Tensor
        and x.dtype.kind in _FITS.get(type(default_value), "")
    ):
        return x._rows
    items = [] if default_value is None else [tensor(default_value, x.dtype)]
    if items and items[0]._dims:
        raise ShapeError("the default value of a sparse tensor must be a scalar")

    def run(value: Any, item: Tensor | None = None) -> Any:
        return _to_dense(value, item, validate_indices)

    return emit("to_dense", run, [x, *items], lambda: TensorSpec(x.shape, x.dtype), unchanged)


def _rearranged(
    name: str, run: Callable[..., Any], inputs: Sequence[Any], shape: Callable[[], Any]
) -> Any:
    """Define an operation whose `run` gives indices, values and a dense shape."""
    dtype = inputs[0].dtype

    def build(*values: Any) -> Any:
        indices, found, size = run(*values)
        return SparseTensor._of(indices.astype(np.int64), Tensor(found, dtype), map(int, size))

    def spec() -> SparseTensorSpec:
        known = all(each._dims is not None for each in inputs)
        return SparseTensorSpec(shape() if known else None, dtype)

    return emit(name, build, inputs, spec)


def _sorted(indices: Array, values: Array, size: Any) -> tuple[Array, Array, Any]:
    order = np.lexsort(indices.T[::-1])
    return indices[order], values[order], size


def from_dense(tensor: Any, name: str | None = None) -> Any:
    x = _dense(tensor)

    def run(value: Tensor) -> Any:
        present = value._array != value.dtype.zero
        return np.argwhere(present), value._array[present], value._dims

    return _rearranged("from_dense", run, [x], lambda: x.shape)


def reorder(sp_input: Any, name: str | None = None) -> Any:
    x = _sparse(sp_input)
    if x._packed:
        return x
    return _rearranged(
        "reorder",
        lambda v: _sorted(v._coordinates, v._values._array, v._dims),
        [x],
        lambda: x.shape,
    )


def transpose(sp_input: Any, perm: Any = None, name: str | None = None) -> Any:
    x = _sparse(sp_input)
    order = list(range(len(x.shape))[::-1] if perm is None else integers(perm))

    def run(v: Any) -> Any:
        return _sorted(v._coordinates[:, order], v._values._array, [v._dims[a] for a in order])

    return _rearranged("transpose", run, [x], lambda: [x.shape[axis] for axis in order])


def reshape(sp_input: Any, shape: Any, name: str | None = None) -> Any:
    x, sizes = _sparse(sp_input), elementwise.cast(tensor(shape, None, int64), int64)

    def run(v: Any, wanted: Tensor) -> Any:
        size = [each or 0 for each in reshaped(wanted._array.tolist(), math.prod(v._dims))]
        if not len(v._coordinates):
            return np.empty((0, len(size))), v._values._array, size
        flat = np.ravel_multi_index(_inside(v), v._dims)
        return np.column_stack(np.unravel_index(flat, size)), v._values._array, size

    return _rearranged(
        "reshape", run, [x, sizes], lambda: reshaped(partial(sizes), x.shape.num_elements())
    )


def expand_dims(sp_input: Any, axis: Any = None, name: str | None = None) -> Any:
    x, (where,) = _sparse(sp_input), integers(-1 if axis is None else axis)

    def run(v: Any) -> Any:
        at = positive_axis(where, len(v._dims) + 1)
        return np.insert(v._coordinates, at, 0, 1), v._values._array, inserted(v._dims, at, 1)

    return _rearranged("expand_dims", run, [x], lambda: inserted(dims(x), where, 1))


def reset_shape(sp_input: Any, new_shape: Any = None) -> Any:
    x, given = _sparse(sp_input), [] if new_shape is None else [tensor(new_shape, None, int64)]

    def run(v: Any, wanted: Tensor | None = None) -> Any:
        size = v._coordinates.max(0, initial=-1) + 1 if wanted is None else wanted._array
        if wanted is not None and (len(size) != len(v._dims) or (size < v._dims).any()):
            raise ShapeError(f"the new shape {size} must cover the shape {list(v._dims)}")
        return v._coordinates, v._values._array, size

    return _rearranged(
        "reset_shape", run, [x, *given], lambda: partial(*given) if given else [None] * len(x.shape)
    )


def retain(sp_input: Any, to_retain: Any) -> Any:
    x = _sparse(sp_input)

    def run(v: Any, keep: Tensor) -> Any:
        v._values.shape.assert_is_compatible_with(keep.shape)
        return v._coordinates[keep._array], v._values._array[keep._array], v._dims

    return _rearranged("retain", run, [x, tensor(to_retain, bool_)], lambda: x.shape)


def slice(sp_input: Any, start: Any, size: Any, name: str | None = None) -> Any:
    x = _sparse(sp_input)

    def run(v: Any, first: Tensor, counts: Tensor) -> Any:
        indices = v._coordinates - first._array
        kept = ((indices >= 0) & (indices < counts._array)).all(1)
        shape = np.clip(v._dims - first._array, 0, counts._array)
        return indices[kept], v._values._array[kept], shape

    bounds = [tensor(start, None, int64), tensor(size, None, int64)]
    return _rearranged("slice", run, [x, *bounds], lambda: [None] * len(x.shape))


def concat(
    axis: int, sp_inputs: Sequence[Any], expand_nonconcat_dims: bool = False, name: Any = None
) -> Any:
    parts = matching(list(map(_sparse, sp_inputs)), None, "concat")

    def run(*values: Any) -> Any:
        sizes = np.array([value._dims for value in values])
        shifts, size = np.zeros_like(sizes), sizes.max(0)
        if not expand_nonconcat_dims:
            for each in sizes.tolist():
                merge(replaced(each, axis), replaced(values[0]._dims, axis))
        shifts[1:, axis], size[axis] = np.cumsum(sizes[:-1, axis]), sizes[:, axis].sum()
        indices = [v._coordinates + shift for v, shift in zip(values, shifts, strict=True)]
        found = np.concatenate([value._values._array for value in values])
        return _sorted(np.concatenate(indices), found, size)

    return _rearranged("concat", run, parts, lambda: [None] * len(parts[0].shape))


def fill_empty_rows(sp_input: Any, default_value: Any, name: str | None = None) -> Any:
    x = _sparse(sp_input)

    def empty_rows(v: Any) -> Tensor:
        return Tensor(np.bincount(_inside(v)[0], minlength=v._dims[0]) == 0)

    def run(v: Any, item: Tensor) -> Any:
        empty = np.flatnonzero(empty_rows(v)._array)
        added = np.zeros((len(empty), len(v._dims)), np.int64)
        added[:, 0] = empty
        indices = np.concatenate([v._coordinates, added])
        values = np.concatenate([v._values._array, np.full(len(empty), item._array)])
        order = np.argsort(indices[:, 0], kind="stable")
        return indices[order], values[order], v._dims

    return (
        _rearranged("fill_empty_rows", run, [x, tensor(default_value, x.dtype)], lambda: x.shape),
        emit("fill_empty_rows", empty_rows, [x], lambda: TensorSpec([x.shape[0]], bool_)),
    )


def to_indicator(sp_input: Any, vocab_size: int, name: str | None = None) -> Any:
    x = _sparse(sp_input)

    def run(v: Any) -> Any:
        indices = np.column_stack([v._coordinates[:, :-1], v._values._array])
        hits = Tensor(np.ones(len(indices), bool))
        return _to_dense(SparseTensor._of(indices, hits, (*v._dims[:-1], vocab_size)), None, False)

    return emit(
        "to_indicator", run, [x], lambda: TensorSpec(x.shape[:-1].concatenate(vocab_size), bool_)
    )


def map_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    found = [each for each in (*args, *kwargs.values()) if isinstance(each, SparseTensor)]
    if not found:
        raise ValueError("map_values needs at least one SparseTensor among its arguments")

    def flat(item: Any) -> Any:
        return item.values if isinstance(item, SparseTensor) else item

    return found[0].with_values(op(*map(flat, args), **{k: flat(v) for k, v in kwargs.items()}))


def values_at(x: Any, other: Any) -> Any:
    """Broadcast a dense tensor to the shape of a sparse one, and return it at the indices."""
    if other._dims == ():
        return other

    def run(v: Any, array: Tensor) -> Tensor:
        with numpy_errors("broadcast"):
            return Tensor(np.broadcast_to(array._array, v._dims)[_inside(v)])

    return emit("broadcast", run, [x, other], lambda: TensorSpec([None], other.dtype))


def add(a: Any, b: Any, threshold: Any = 0) -> Any:
    a, b = matching([a, b], None, "add")
    if not isinstance(a, SparseTensor) or not isinstance(b, SparseTensor):
        x, other = (a, b) if isinstance(a, SparseTensor) else (b, a)
        return elementwise.add(to_dense(x, validate_indices=False), other)

    def run(first: Any, second: Any) -> Any:
        size = merge(first._dims, second._dims)
        both = np.concatenate([first._coordinates, second._coordinates])
        indices, places = np.unique(both, axis=0, return_inverse=True)
        sums = np.zeros(len(indices), first.dtype.numpy)
        np.add.at(
            sums, places.ravel(), np.concatenate([first._values._array, second._values._array])
        )
        kept = np.abs(sums) >= threshold
        return indices[kept], sums[kept], size

    return _rearranged("add", run, [a, b], lambda: a.shape.merge_with(b.shape))


def reduce_sum(
    sp_input: Any,
    axis: Any = None,
    keepdims: Any = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    refuse("tf.sparse.reduce_sum", output_is_sparse=output_is_sparse)
    return reductions.reduce_sum(to_dense(sp_input, validate_indices=False), axis, keepdims)


def reduce_max(
    sp_input: Any,
    axis: Any = None,
    keepdims: Any = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    """Return the largest of the values that are present, and 0 where there are none."""
    refuse("tf.sparse.reduce_max", output_is_sparse=output_is_sparse)
    x = _sparse(sp_input)
    present = to_dense(x.with_values(ones_like(x.values, bool_)), validate_indices=False)
    largest = reductions.reduce_max(to_dense(x, x.dtype.min, False), axis, keepdims)
    return elementwise.select(reductions.reduce_any(present, axis, keepdims), largest, 0)
