"""Arithmetic on offsets: n + 1 positions that divide values into n rows."""

from __future__ import annotations

import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seqfeed import _kernel
from seqfeed.errors import SchemaError

Ints: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]
Array: TypeAlias = NDArray[Any]

_FAR = 2**63 - 1


class NoStep(SchemaError, IndexError):
    """An index lies outside its row or its table."""


def from_lengths(lengths: ArrayLike) -> Ints:
    """Return the offsets of rows of these lengths.

    >>> from_lengths([2, 0, 3])
    array([0, 2, 2, 5])
    """
    lengths = np.asarray(lengths, np.int64)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:])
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


def positions(offsets: Ints) -> Ints:
    """Give each value its index within its row.

    >>> positions(np.array([0, 2, 5]))
    array([0, 1, 0, 1, 2])
    """
    return _kernel.spans(0, offsets[1:] - offsets[:-1], 1)[0]


def row_ids(offsets: Ints) -> Ints:
    """Give each value the number of its row."""
    return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])


def inverse(order: Ints) -> Ints:
    """Return the permutation that undoes this one."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def spans(starts: Ints, lengths: Ints, step: int | Ints = 1) -> tuple[Ints, Ints]:
    """Return runs of numbers, end to end, and their offsets.

    >>> spans(np.array([5, 1]), np.array([3, 2]), -1)
    (array([5, 4, 3, 1, 0]), array([0, 3, 5]))
    """
    return _kernel.spans(starts, lengths, step)


def slice_spans(offsets: Ints, start: Any, stop: Any, step: int) -> tuple[Ints, Ints]:
    """Return the position at which Python's slice of each row starts, and its length.

    >>> slice_spans(np.array([0, 1, 5]), np.array([0, -2]), None, 1)
    (array([0, 3]), array([1, 2]))
    """
    count = len(offsets) - 1
    start = (0 if step > 0 else _FAR) if start is None else per_row(start, count, "start")
    stop = (_FAR if step > 0 else -_FAR) if stop is None else per_row(stop, count, "stop")
    return _kernel.slice_spans(offsets, start, stop, step)


def index(given: Any) -> int:
    """Return an integer, brought within 64 bits, beyond which it means the same to any row."""
    number = operator.index(given)
    return number if -_FAR <= number <= _FAR else _FAR if number > 0 else -_FAR


def per_row(given: Any, count: int, name: str) -> int | Ints:
    """Return one integer for all rows, or an array with one for each."""
    if isinstance(given, int | np.integer):
        return index(given)
    numbers = integers(np.asarray(given), name)
    if not np.ndim(given):
        return int(numbers[0])
    if numbers.shape not in ((count,), (count, 1)):
        raise ValueError(f"{name} needs one integer for each of {count} rows, not {numbers.shape}")
    return numbers.reshape(count)


def integers(array: Any, name: str) -> Ints:
    """Return indices as the kernel takes them."""
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} must be integers, not {array.dtype}")
    if array.dtype == np.uint64:
        array = np.minimum(array, np.uint64(_FAR))
    return np.ascontiguousarray(array, np.int64)


def row_at(offsets: Ints, position: int) -> int:
    """Return the row that holds the value at this position."""
    return int(offsets.searchsorted(position, "right")) - 1


def no_step(step: int, length: int, row: int, advice: str = "") -> NoStep:
    return NoStep(f"index {step} is out of range for a row of {length} steps{advice}", record=row)


def require_rows(count: int, wanted: int) -> None:
    if count != wanted:
        raise ValueError(f"the operands must have equally many rows, not {wanted} and {count}")


def require_same(ours: Ints, theirs: Ints) -> None:
    """Raise unless both have rows of the same lengths, and name the first row that differs."""
    if ours is theirs:
        return
    require_rows(len(theirs) - 1, len(ours) - 1)
    if np.count_nonzero(differs := ours != theirs):
        row = int(differs.argmax()) - 1
        lengths = " and ".join(str(each[row + 1] - each[row]) for each in (ours, theirs))
        cause = f"the rows of both operands must have the same lengths, but have {lengths} steps"
        if 1 in (np.diff(ours).max(), np.diff(theirs).max()):
            cause += ". To use one step of each row for all its steps, write r[:, i, None]"
        raise SchemaError(cause, record=row)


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
    return np.asarray(array).ravel().view(np.uint8)
