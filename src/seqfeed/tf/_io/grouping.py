"""A column of rows as a column of batches, stacked or padded. `bounds` marks the batches."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from seqfeed.arrays import Ragged
from seqfeed.arrays.columns import slice_rows
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.padding import Padding, RowTooLong, pad_batches
from seqfeed.arrays.strings import object_array
from seqfeed.tf._io.failures import translated
from seqfeed.tf._tensors.columns import batched, column_of, elements
from seqfeed.tf._tensors.layout import depth
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import DataLossError, ShapeError


def grouped(column: Any, spec: Any, bounds: Ints, batch_spec: Any) -> Any:
    """Return the batches as a column of `batch_spec`, without copying values where that can be.

    >>> grouped(np.arange(3), TensorSpec([], "int64"), np.array([0, 2, 3]), TensorSpec([None]))
    Ragged([[0, 1], [2]])
    """
    levels = depth(batch_spec)
    if levels is None or depth(spec) is None:
        parts = pairwise(bounds.tolist())
        return column_of([batched(slice_rows(column, *part), spec) for part in parts], batch_spec)
    if levels == 0:
        return column.reshape(len(bounds) - 1, *batch_spec.shape._dims)
    return Ragged.unchecked(column, bounds)


def padded(column: Any, spec: Any, bounds: Ints, batch_spec: Any, fill: Tensor, name: Any) -> Any:
    """Return batches padded to the sizes of `batch_spec`, or to their largest where it has none."""
    own, wanted = spec.shape._dims, batch_spec.shape._dims[1:]
    if own == wanted and None not in own:
        return grouped(column, spec, bounds, batch_spec)
    if depth(spec) != 1 or own[1:] != wanted[1:]:
        rows = elements(column, spec)
        parts = pairwise(bounds.tolist())
        return column_of([_pad(rows[a:b], wanted, fill, name) for a, b in parts], batch_spec)
    width = wanted[0]
    # Rows of one width are padded all at once, and are then like any other static rows.
    cuts = bounds if width is None else bounds[[0, -1]]
    padding = Padding(length=width, fill=fill._array[()])
    [(batches, _, error)] = pad_batches([(repr(name), column, padding)], cuts)
    if isinstance(error, RowTooLong):
        raise _too_long(name, [int(column.lengths[error.row]), *own[1:]], wanted)
    if error:
        raise translated(error)
    if width is None:
        dtype = spec.dtype
        return object_array([Tensor(batch.values, dtype) for batch in batches])
    return grouped(batches[0].values, TensorSpec(wanted, spec.dtype), bounds, batch_spec)


def _too_long(name: Any, shape: Any, wanted: Any) -> Exception:
    return DataLossError(
        f"{name!r} has the shape {list(shape)}, which does not fit the padded shape {list(wanted)}"
    )


def _pad(rows: list[Tensor], wanted: tuple[int | None, ...], fill: Tensor, name: Any) -> Tensor:
    arrays = [row._array for row in rows]
    if ranks := {array.ndim for array in arrays} - {len(wanted)}:
        raise ShapeError(f"{name!r} has rank {min(ranks)}, but its padded shape is {list(wanted)}")
    largest = [max(sizes) for sizes in zip(*(array.shape for array in arrays), strict=True)]
    shape = [most if size is None else size for size, most in zip(wanted, largest, strict=True)]
    if any(most > size for size, most in zip(shape, largest, strict=True)):
        raise _too_long(name, largest, wanted)
    result = np.empty((len(rows), *shape), fill.dtype.numpy)
    result[...] = fill._array
    for row, array in enumerate(arrays):
        place: Any = row, *map(slice, array.shape), ...
        result[place] = array
    return Tensor(result, fill.dtype)
