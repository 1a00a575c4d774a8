"""A column of rectangular arrays that differ in size along several axes, such as photographs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.ragged import Ragged


class Boxes(Ragged):
    """A nested `Ragged` that hands out each rectangular row as a plain array."""

    __slots__ = ()

    def __getitem__(self, selector: Any) -> Any:
        found = super().__getitem__(selector)
        return _dense(found) if isinstance(selector, int | np.integer) else found

    def __iter__(self) -> Iterator[Any]:
        return map(_dense, super().__iter__())


def _dense(row: Any) -> Any:
    is_box = isinstance(row, Ragged) and (None not in row.shape or not len(row.flat_values))
    try:
        return np.asarray(row) if is_box else row
    except ValueError:  # Rows of nothing, which differ in length.
        return row


def boxed(values: Any, sizes: Ints) -> Ragged:
    """Return row i as the next values, with the leading axes `sizes[i]`.

    >>> list(boxed(np.arange(5), np.array([[1, 3], [2, 1]])))
    [array([[0, 1, 2]]), array([[3], [4]])]
    """
    levels, counts = [], np.ones(len(sizes), np.int64)
    for axis in sizes.T:
        levels.append(offset_math.from_lengths(np.repeat(axis, counts)))
        counts = counts * axis
    for offsets in levels[:0:-1]:
        values = Ragged.unchecked(values, offsets)
    return (Boxes if levels[1:] else Ragged).unchecked(values, levels[0])


def in_rows(values: Any, offsets: Ints) -> Ragged:
    """Return arrays as the steps of rows. A row of equal arrays is handed out as one array."""
    return (Boxes if isinstance(values, Ragged) else Ragged).unchecked(values, offsets)
