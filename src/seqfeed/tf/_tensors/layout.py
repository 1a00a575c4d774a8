"""How the values of a spec lie in a `seqfeed.arrays` column, and index arithmetic on rows.

| Spec | `depth` | Column |
|---|---|---|
| Dense, all sizes static | 0 | Array or `Strings` [rows, ...] |
| Dense, only the first size unknown | 1 | `Ragged` |
| Ragged, with static sizes inside | ragged rank + 1 | `Ragged` nested that deep |
| Sparse and `packed` | rank | `Ragged` nested that deep |
| Anything else | None | Object array [rows] of eager values |
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from seqfeed.arrays import Ragged, Strings
from seqfeed.arrays.offsets import from_lengths as offsets_of
from seqfeed.tf._tensors.specs import RaggedTensorSpec, ShapedSpec, SparseTensorSpec, is_dense
from seqfeed.tf._tensors.tensor import Array
from seqfeed.tf.errors import ShapeError

__all__ = ["offsets_of"]


def depth(spec: Any) -> int | None:
    """Return how many `Ragged`s enclose the values in a column, or None if they are objects."""
    sizes = spec.shape._dims if isinstance(spec, ShapedSpec) else None
    if sizes is None:
        return None
    if is_dense(spec):
        return None if None in sizes[1:] else int(None in sizes)
    if isinstance(spec, SparseTensorSpec):
        return len(sizes) if spec.packed else None
    assert isinstance(spec, RaggedTensorSpec)
    levels = spec.ragged_rank + 1
    return levels if set(sizes[1:levels]) == {None} and None not in sizes[levels:] else None


def stored(array: Any) -> Any:
    """Return an array as a column holds it, with strings in one buffer."""
    if type(array) is not np.ndarray or array.dtype != object:
        return array
    flat = Strings.from_list(array.ravel().tolist())
    return Strings.unchecked(flat.data, flat.offsets, array.shape)


def as_rows(column: Any) -> Ragged:
    """Return a column of dense tensors of at least rank 1 as a `Ragged`."""
    if isinstance(column, Ragged):
        return column
    count, width, *inner = column.shape
    return Ragged.unchecked(column.reshape(count * width, *inner), np.arange(count + 1) * width)


def positions(offsets: Array) -> Any:
    """Give each value its index within its row.

    >>> positions(np.array([0, 2, 5]))
    array([0, 1, 0, 1, 2])
    """
    starts: Array = np.repeat(offsets[:-1], np.diff(offsets))
    return np.arange(offsets[-1], dtype=np.int64) - starts


def spans(starts: Array, lengths: Array, step: Any = 1) -> Array:
    """Return the indices of runs, end to end.

    >>> spans(np.array([5, 1]), np.array([3, 2]), -1)
    array([5, 4, 3, 1, 0])
    """
    return np.repeat(starts, lengths) + positions(offsets_of(lengths)) * step  # type: ignore[no-any-return]


def slice_spans(lengths: Array, part: slice) -> tuple[Array, Array]:
    """Return where a slice starts in each row, and its length. Its ends may differ by row."""
    step = 1 if part.step is None else part.step
    if step == 0:
        raise ShapeError("the step of a slice must not be 0")
    lengths = lengths.astype(np.int64, copy=False)
    low, high = (0, lengths) if step > 0 else (-1, lengths - 1)

    def end(given: Any, default: Any) -> Any:
        if given is None:
            return default
        return np.minimum(np.maximum(np.where(given < 0, given + lengths, given), low), high)

    start = end(part.start, low if step > 0 else high)
    stop = end(part.stop, high if step > 0 else low)
    return np.broadcast_to(start, lengths.shape), np.maximum(-((start - stop) // step), 0)


def interleaving(lengths: Sequence[Array]) -> Array:
    """Return the order that joins row i of each part, given the parts' values end to end."""
    sizes = np.stack(lengths)
    starts = offsets_of(sizes.ravel())[:-1].reshape(sizes.shape)
    return spans(starts.T.ravel(), sizes.T.ravel())
