"""Operations along the steps of each row of a `Ragged`. No row's result depends on another row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.ragged import Ragged, as_ragged, join_rows, take
from seqfeed.arrays.strings import Strings, stored
from seqfeed.errors import SchemaError


def reduce(ufunc: np.ufunc, rows: Ragged, dtype: Any = None, initial: Any = None) -> Any:
    """Combine the steps of each row. Steps that are sequences are combined place by place.

    >>> reduce(np.add, Ragged.from_list([[1, 2], []]))
    array([3, 0])
    >>> reduce(np.add, Ragged.from_list([[[1, 2], [10]], []]))
    Ragged([[11, 2], []])
    """
    if isinstance(rows.values, Ragged):
        return by_place(rows).map_steps(lambda groups: reduce(ufunc, groups, dtype, initial))
    if isinstance(rows.values, Strings) and ufunc in (np.add, np.multiply):
        raise TypeError("strings have no sum or product")
    values, starts, lengths = np.asarray(rows.values), rows.offsets[:-1], rows.lengths
    initial = initial.encode() if isinstance(initial, str) else initial
    if initial is None and np.count_nonzero(lengths) == len(lengths):
        return stored(ufunc.reduceat(values, starts, 0, dtype))
    filled = lengths.nonzero()[0]
    if initial is None and ufunc.identity is None:
        cause = f"an empty row has no {ufunc.__name__}. Give initial=, or leave such rows out"
        raise SchemaError(cause, record=int(lengths.argmin()))
    found = ufunc.reduceat(values, starts[filled], 0, dtype)
    result = np.empty((len(lengths), *found.shape[1:]), found.dtype)
    result[...] = ufunc.identity if initial is None else initial
    result[filled] = found if initial is None else ufunc(found, result[filled])
    return stored(result)


def by_place(rows: Ragged) -> Ragged:
    """Swap the axes within each row of sequences: [[1, 2], [3]] becomes [[1, 3], [2]]."""
    steps = rows.values
    lengths = steps.lengths
    widths = reduce(np.maximum, Ragged.unchecked(lengths, rows.offsets), initial=0)
    offsets = offset_math.from_lengths(widths)
    places, _ = _kernel.spans(offsets[:-1].repeat(rows.lengths), lengths, 1)
    groups = offset_math.from_lengths(np.bincount(places, minlength=offsets[-1]))
    values = take(steps.values, places.argsort(kind="stable"))
    return Ragged.unchecked(Ragged.unchecked(values, groups), offsets)


def mean(rows: Ragged, dtype: Any = None) -> Any:
    """Return each row's mean, which is NaN for an empty one, as in NumPy."""
    if isinstance(rows.values, Ragged):
        return by_place(rows).map_steps(lambda groups: mean(groups, dtype))
    wanted = np.dtype(dtype or (np.float64 if rows.dtype.kind in "biu" else rows.dtype))
    wide = None if wanted.kind == "m" else np.float32 if wanted == np.float16 else wanted
    total = reduce(np.add, rows, wide)
    counts = rows.lengths.reshape(-1, *[1] * (total.ndim - 1))
    return (total / counts).astype(wanted, copy=False)


def variance(rows: Ragged, dtype: Any = None, ddof: float = 0) -> Any:
    """Return each row's variance, which is NaN for one of at most `ddof` steps."""
    _plain(rows, "a variance")
    centre = mean(rows, dtype)
    squares = reduce(np.add, abs(rows - centre[:, None]) ** 2)
    counts = np.maximum(rows.lengths - ddof, 0).reshape(-1, *[1] * (squares.ndim - 1))
    return (squares / counts).astype(squares.dtype, copy=False)


def cumsum(rows: Ragged, dtype: Any = None) -> Ragged:
    """Return the running sums of each row, rounded as `np.cumsum` rounds them."""
    values = _plain(rows, "cumsum")
    if isinstance(values, Strings):
        raise TypeError("strings have no sum")
    wanted = np.add.accumulate(values[:0], 0, dtype).dtype
    flat, width = values.astype(wanted, copy=False).reshape(-1), math.prod(values.shape[1:])
    if wanted.kind in "iu":  # Sums that wrap around have the same low bits in every such type.
        flat = flat.view(np.uint64) if wanted.itemsize == 8 else flat.astype(np.uint64)
    if flat.dtype in (np.uint64, np.float32, np.float64):
        sums = _kernel.running_sums(rows.offsets, np.ascontiguousarray(flat), width, flat.dtype)
        sums = sums.view(wanted) if wanted.itemsize == sums.itemsize else sums.astype(wanted)
        return Ragged.unchecked(sums.reshape(values.shape), rows.offsets)
    sums = np.empty(values.shape, wanted)
    for start, end in pairwise(rows.offsets.tolist()):
        np.add.accumulate(values[start:end], 0, dtype, sums[start:end])
    return Ragged.unchecked(sums, rows.offsets)


def diff(rows: Ragged, n: int = 1) -> Ragged:
    """Return each step less the one before it."""
    if n < 0:
        raise ValueError(f"n must not be negative, but is {n}")
    subtract: Any = np.not_equal if rows.dtype == bool else np.subtract
    for _ in range(n):
        rows = subtract(rows.slice_steps(1), rows.slice_steps(None, -1))
    return rows


def diff_after(rows: Ragged, firsts: Any) -> Ragged:
    """Return each number less the one before it. `firsts` stand before the rows that have any.

    >>> diff_after(Ragged.from_list([[3, 5], [], [9]]), np.array([3, 0]))
    Ragged([[0, 2], [], [9]])
    """
    values = rows.values
    before = np.empty(values.shape, np.result_type(values, firsts))
    before[1:] = values[:-1]
    before[rows.offsets[:-1][rows.lengths > 0]] = firsts
    return Ragged.unchecked(values - before, rows.offsets)


def argsort(rows: Ragged) -> Ragged:
    """Return the indices that sort each row. Equal steps keep their order, and NaN comes last."""
    values = _plain(rows, "sorting")
    keys, kind = np.asarray(values).reshape(-1), values.dtype.kind
    if kind == "f" and keys.itemsize <= 8:
        keys = np.ascontiguousarray(keys, np.float64)
    elif kind in "mM":
        keys = np.where(np.isnat(keys), np.iinfo(np.int64).max, keys.view(np.int64))
    elif kind in "biu" and keys.dtype != np.uint64:
        keys = np.ascontiguousarray(keys, np.int64)
    else:
        keys = np.unique(keys, return_inverse=True)[1]
    order = _kernel.sort_order(rows.offsets, keys, math.prod(values.shape[1:]))
    return Ragged.unchecked(order.reshape(values.shape), rows.offsets)


def take_along(rows: Ragged, indices: Ragged) -> Ragged:
    """Return the steps of each row at that row's indices, which may count from the end.

    Indices with the axes of a vector step choose for each of its values apart.
    """
    offset_math.require_rows(len(indices), len(rows))
    chosen = offset_math.integers(_plain(indices, "indexing"), "indices")
    width = math.prod(chosen.shape[1:])
    bounds = indices.offsets if width == 1 else indices.offsets * width
    positions, outside = _kernel.locate_steps(rows.offsets, chosen.reshape(-1), bounds)
    if outside >= 0:
        row = offset_math.row_at(bounds, outside)
        raise offset_math.no_step(chosen.item(outside), rows.lengths[row], row)
    if width == 1:
        return Ragged.unchecked(take(rows.values, positions), indices.offsets)
    values = np.asarray(_plain(rows, "indexing by vectors"))
    taken = np.take_along_axis(values, positions.reshape(chosen.shape), 0)
    return Ragged.unchecked(stored(taken), indices.offsets)


def join_steps(parts: Sequence[Any]) -> Ragged:
    """Return rows that each hold the steps of that row of all the parts, which may be arrays.

    >>> join_steps([np.full((2, 1), 9), Ragged.from_list([[1, 2], []])])
    Ragged([[9, 1, 2], [9]])
    """
    rows = [as_ragged(part) for part in parts]
    offsets = rows[0].offsets
    for part in rows[1:]:
        offset_math.require_rows(len(part), len(rows[0]))
        offsets = offsets + part.offsets
    starts, ends = _kernel.interleave([part.offsets for part in rows])
    whole = Ragged.unchecked(join_rows([part.values for part in rows]), offsets)
    return Ragged.unchecked(whole.take_ranges(starts, ends).values, offsets)


def _plain(rows: Ragged, name: str) -> Any:
    if isinstance(rows.values, Ragged):
        raise TypeError(f"{name} has no meaning for steps of varying width: try the last axis")
    return rows.values
