"""Arithmetic on offsets: n + 1 positions that divide values into n rows."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]
Array: TypeAlias = NDArray[Any]


def from_lengths(lengths: ArrayLike) -> Ints:
    """Return the offsets of rows of these lengths.

    >>> from_lengths([2, 0, 3])
    array([0, 2, 2, 5])
    """
    lengths = np.asarray(lengths, np.int64)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def checked(offsets: ArrayLike, extent: int) -> Ints:
    """Return a user's offsets as int64, if they divide a stretch of `extent` values."""
    given = np.asarray(offsets)
    if given.ndim != 1 or not len(given) or given.dtype.kind not in "iu":
        raise ValueError("offsets must be a flat array of integers, one more than there are rows")
    if given[0] < 0 or given[-1] > extent or (given[1:] < given[:-1]).any():
        raise ValueError(f"offsets must not decrease, and must lie within the {extent} values")
    return np.ascontiguousarray(given, np.int64)


def joined(parts: list[Ints]) -> Ints:
    """Return the offsets of all the parts' rows, laid end to end."""
    pieces, base = [np.zeros(1, np.int64)], 0
    for offsets in parts:
        pieces.append(offsets[1:] + (base - offsets[0]))
        base += int(offsets[-1] - offsets[0])
    return np.concatenate(pieces)


def row_indices(selector: Any, count: int) -> Ints:
    """Return the rows that a slice, a mask or a list of indices selects."""
    if isinstance(selector, slice):
        return np.arange(*selector.indices(count))
    indices = np.asarray(selector)
    if indices.dtype == bool and indices.shape == (count,):
        return np.flatnonzero(indices)
    if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
        raise IndexError("rows are chosen by an integer, a slice, a list of integers or a mask")
    for extreme in (indices.min(), indices.max()) if indices.size else ():
        row_index(int(extreme), count)
    indices = indices.astype(np.int64, copy=False)
    return np.where(indices < 0, indices + count, indices)


def row_index(index: int, count: int) -> int:
    """Return a Python index counted from the front."""
    if not -count <= index < count:
        raise IndexError(f"index {index} is out of range for {count} rows")
    return index % count


def raw(array: Array) -> Bytes:
    """Return the bytes of a numeric array, without a copy if it is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
