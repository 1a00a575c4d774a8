"""Eager work on the rows of dense and ragged tensors, which the ragged operations are made of."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from seqfeed.arrays.columns import slice_rows
from seqfeed.arrays.offsets import from_lengths, spans
from seqfeed.arrays.ragged import Ragged, take
from seqfeed.tf._tensors.operation import emit
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, ragged_rank_of, row_count
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf.errors import ShapeError


def with_lengths(values: Any, lengths: Any, like: Any = None, uniform: int | None = None) -> Any:
    """Return values as ragged rows, with the type of row splits that `like` has."""
    kind = like._splits.dtype if isinstance(like, RaggedTensor) else np.int64
    return RaggedTensor(values, from_lengths(lengths).astype(kind, copy=False), uniform)


def as_column(x: Any) -> Any:
    """Return the array or `Ragged` that shares an eager tensor's values."""
    if not isinstance(x, RaggedTensor):
        return x._array
    return Ragged.unchecked(as_column(x._values), x._splits.astype(np.int64, copy=False))


def as_tensor(column: Any, like: Any, *others: Any) -> Any:
    """Return a column made of these tensors' rows as a tensor, uniform where they all are."""
    if not isinstance(like, RaggedTensor):
        return Tensor(column, like.dtype)
    values = as_tensor(column.values, like._values, *(each._values for each in others))
    uniform = like._uniform if all(each._uniform == like._uniform for each in others) else None
    return RaggedTensor(values, column.offsets.astype(like._splits.dtype, copy=False), uniform)


def take_rows(x: Any, indices: Array) -> Any:
    return as_tensor(take(as_column(x), indices), x)


def row_range(x: Any, start: int, end: int) -> Any:
    return as_tensor(slice_rows(as_column(x), start, end), x)


def rows(x: Any) -> list[Any]:
    if not isinstance(x, RaggedTensor):
        return list(x)
    return [row_range(x._values, start, end) for start, end in pairwise(x._splits.tolist())]


def deepened(x: Any, ragged_rank: int) -> Any:
    """Return the same values with at least this many dimensions held as row splits."""
    if ragged_rank <= ragged_rank_of(x):
        return x
    if isinstance(x, RaggedTensor):
        return RaggedTensor(deepened(x._values, ragged_rank - 1), x._splits, x._uniform)
    if len(x._dims) <= ragged_rank:
        raise ShapeError(f"a tensor of shape {x.shape} cannot have {ragged_rank} ragged dimensions")
    count, width, *inner = x._dims
    values = deepened(Tensor(x._array.reshape(count * width, *inner), x.dtype), ragged_rank - 1)
    return with_lengths(values, np.full(count, width), None, width)


def join(parts: Sequence[Any], axis: int) -> Any:
    """Concatenate dense and ragged tensors of one rank along an axis that is not negative."""
    like = max(parts, key=ragged_rank_of)
    depth = ragged_rank_of(like)
    parts = [deepened(part, depth) for part in parts]
    columns = list(map(as_column, parts))
    try:
        joined = as_tensor(np.concatenate(columns, axis), like, *parts)
    except ValueError as error:
        raise ShapeError(f"concat: {getattr(error, 'cause', error)}") from None
    if 0 < axis <= depth:
        for _ in range(axis - 1):
            parts = [part._values for part in parts]
        widths = [part._uniform for part in parts]
        return _with_width(joined, axis, None if None in widths else sum(widths))
    return joined


def _with_width(x: Any, axis: int, width: int | None) -> Any:
    if axis == 1:
        return RaggedTensor(x._values, x._splits, width)
    return RaggedTensor(_with_width(x._values, axis - 1, width), x._splits, x._uniform)


def from_rows(parts: Sequence[Any]) -> Any:
    """Return one ragged tensor with these dense or ragged tensors as its rows."""
    return with_lengths(join(parts, 0), [row_count(part) for part in parts], parts[0])


def aligned_values(form: Any, other: Any) -> Any:
    """Broadcast `other` to the ragged dimensions of `form`, and return its flat values."""
    if other is form:
        return form.flat_values
    if other._dims == ():
        return other

    def spec() -> TensorSpec:
        if form._dims is None or other._dims is None:
            return TensorSpec(None, other.dtype)
        padded = (1,) * (len(form._dims) - len(other._dims)) + other._dims
        return TensorSpec([None, *padded[form.ragged_rank + 1 :]], other.dtype)

    return emit("broadcast", _align, [form, other], spec)


def _align(form: Any, other: Any) -> Any:
    problem = ShapeError(f"shapes {form.shape} and {other.shape} cannot be broadcast")
    for _ in range(len(form._dims) - len(other._dims)):
        if isinstance(other, RaggedTensor):
            other = with_lengths(other, [row_count(other)], None, row_count(other))
        else:
            other = Tensor(other._array[None])
    other = deepened(other, form.ragged_rank)
    count = row_count(form)
    if row_count(other) not in (1, count) or len(other._dims) > len(form._dims):
        raise problem
    source = np.arange(count) if row_count(other) == count else np.zeros(count, np.int64)
    while isinstance(form, RaggedTensor):
        lengths, step = np.diff(form._splits), int(other._uniform != 1)
        if step and not np.array_equal(np.diff(other._splits)[source], lengths):
            raise problem
        source, _ = spans(other._splits[source], lengths, step)
        form, other = form._values, other._values
    if isinstance(other, RaggedTensor):
        raise problem
    return take_rows(other, source)


def loosened(x: Any, shape: Any) -> Any:
    """Return a ragged tensor whose dimensions are uniform only where `shape` has a size."""
    if not isinstance(x, RaggedTensor):
        return x
    return RaggedTensor(loosened(x._values, shape[1:]), x._splits, shape[1])
