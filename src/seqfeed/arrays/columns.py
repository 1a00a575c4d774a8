"""Operations on whole columns of any layout. A column's first axis is its rows."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np

from seqfeed.arrays import nest
from seqfeed.arrays.offsets import Array, Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged, join_rows
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError

Column: TypeAlias = Array | Strings | Ragged | Padded


def slice_rows(column: Column, start: int, stop: int) -> Column:
    """Return rows [start, stop) without copying their values."""
    return column[start:stop] if isinstance(column, np.ndarray) else column.slice_rows(start, stop)


def take_rows(column: Column, indices: Ints) -> Column:
    """Return a copy of the chosen rows."""
    if isinstance(column, np.ndarray):
        return np.asarray(column[indices])  # A plain array, also from a memory map.
    return column.take_rows(indices)


def layout(column: Column) -> Hashable:
    """Return what columns must share to be joined without changing a value's type or shape."""
    if isinstance(column, Ragged):
        return "ragged", layout(column.values)
    if isinstance(column, Padded):
        return "padded", column.side, len(column.inner_lengths), layout(column.values)
    return "bytes" if isinstance(column, Strings) else column.dtype, column.shape[1:]


def concat(parts: list[Any]) -> Column:
    """Return the rows of columns of one layout, end to end."""
    first = parts[0]
    if isinstance(first, Padded):
        inner = tuple(map(np.concatenate, zip(*(p.inner_lengths for p in parts), strict=True)))
        lengths = np.concatenate([part.lengths for part in parts])
        return Padded.unchecked(concat([p.values for p in parts]), lengths, first.side, inner)
    joined: Column = join_rows(parts)
    return joined


def rows(column: Column) -> list[Any]:
    """Return each row as an element holds it: a scalar, `bytes`, an array or a `Ragged`."""
    return list(column.to_ragged() if isinstance(column, Padded) else column)


def row_count(batch: nest.Nest) -> int:
    """Return the number of rows that all the columns of a batch have."""
    counts = {}
    for path, column in nest.walk(batch):
        if not isinstance(column, np.ndarray | Strings | Ragged | Padded) or not column.ndim:
            raise SchemaError(f"{nest.label(path)} is a single value, not a column with rows")
        counts[nest.label(path)] = len(column)
    if len(set(counts.values())) != 1:
        found = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise SchemaError(f"columns must have equally many rows, but {found or 'there are none'}")
    return next(iter(counts.values()))
