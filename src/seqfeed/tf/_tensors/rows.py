"""Eager work on the rows of dense and ragged tensors, which the ragged operations are made of."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from seqfeed.tf._tensors.layout import interleaving, offsets_of, positions, spans
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, ragged_rank_of, row_count
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf._tracing.operation import emit
from seqfeed.tf.errors import ShapeError


def with_lengths(values: Any, lengths: Any, like: Any = None, uniform: int | None = None) -> Any:
    """Return values as ragged rows, with the type of row splits that `like` has."""
    kind = like._splits.dtype if isinstance(like, RaggedTensor) else np.int64
    return RaggedTensor(values, offsets_of(lengths).astype(kind, copy=False), uniform)


def take_rows(x: Any, indices: Array) -> Any:
    if not isinstance(x, RaggedTensor):
        return Tensor(x._array[indices], x.dtype)
    lengths = np.diff(x._splits)[indices]
    values = take_rows(x._values, spans(x._splits[indices], lengths))
    return with_lengths(values, lengths, x, x._uniform)


def row_range(x: Any, start: int, end: int) -> Any:
    if not isinstance(x, RaggedTensor):
        return Tensor(x._array[start:end], x.dtype)
    splits = x._splits[start : end + 1]
    return RaggedTensor(row_range(x._values, splits[0], splits[-1]), splits - splits[0], x._uniform)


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
    depth = max(map(ragged_rank_of, parts))
    if depth == 0:
        try:
            return Tensor(np.concatenate([part._array for part in parts], axis), parts[0].dtype)
        except ValueError as error:
            raise ShapeError(f"concat: {error}") from None
    like = max(parts, key=ragged_rank_of)
    parts = [deepened(part, depth) for part in parts]
    lengths, widths = [np.diff(p._splits) for p in parts], [p._uniform for p in parts]
    values = join([part._values for part in parts], max(axis - 1, 0))
    if axis == 0:
        uniform = widths[0] if len(set(widths)) == 1 else None
        return with_lengths(values, np.concatenate(lengths), like, uniform)
    if axis > 1:
        if not all(np.array_equal(each, lengths[0]) for each in lengths):
            raise ShapeError("concat: the inputs have rows of different lengths")
        return RaggedTensor(values, like._splits, like._uniform)
    if len(set(map(len, lengths))) > 1:
        raise ShapeError("concat: the inputs have different numbers of rows")
    values = take_rows(values, interleaving(lengths))
    return with_lengths(values, sum(lengths), like, None if None in widths else sum(widths))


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
        lengths = np.diff(form._splits)
        starts = np.repeat(other._splits[source], lengths)
        if other._uniform != 1:
            if not np.array_equal(np.diff(other._splits)[source], lengths):
                raise problem
            starts = starts + positions(form._splits)
        source, form, other = starts, form._values, other._values
    if isinstance(other, RaggedTensor):
        raise problem
    return take_rows(other, source)


def loosened(x: Any, shape: Any) -> Any:
    """Return a ragged tensor whose dimensions are uniform only where `shape` has a size."""
    if not isinstance(x, RaggedTensor):
        return x
    return RaggedTensor(loosened(x._values, shape[1:]), x._splits, shape[1])
