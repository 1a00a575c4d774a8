"""Hashes of what elements hold, by which splits place them. No result may ever change.

A value hashes alike whatever type a reader gave its column: 7, 7.0, "7" and [7] are one value, and
NaN, "", None, an empty list and an absent column are all no value. Otherwise one new file with a
gap or a word in it would move the elements of all the others.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqfeed import _kernel
from seqfeed.arrays import convert, nest
from seqfeed.arrays.blocks import Items, LoadedBlock
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine import column_layouts

Hashes: TypeAlias = NDArray[np.uint64]


def can_hash(column: Any) -> bool:
    values = getattr(column, "flat_values", column)
    return isinstance(values, Strings) or values.dtype.kind in "iubfmM" or not values.size


def of_values(salt: int, values: Any) -> Hashes:
    """Return a hash for each number or string of an array, or 0 where it has no value."""
    if isinstance(values, Strings):
        return _kernel.hash_texts(salt, values.data, values.offsets)
    values = values.reshape(-1)
    if not can_hash(values):
        raise SchemaError(
            f"a split by content needs numbers and strings, not a {type(values[0]).__name__}. "
            'Give it a key, or by="position".'
        )
    if values.dtype.kind != "f":
        return _kernel.draw_each(salt, values.astype(np.int64))
    with np.errstate(invalid="ignore", over="ignore"):
        integers = values.astype(np.int64)
        rounded = values.astype(np.float32).astype(np.float64).view(np.int64)
    hashes = _kernel.draw_each(salt, np.where(integers == values, integers, rounded))
    hashes[np.isnan(values)] = 0
    return hashes


def of_elements(block: LoadedBlock) -> Hashes:
    """Return a hash of each element. The order of its columns makes no difference."""
    if isinstance(block, Items):
        return like_with_like(block.items, _of_columns)
    return _of_columns(block.columns(), len(block))


def like_with_like(items: list[Any], hashes_of: Callable[[nest.Nest, int], Hashes]) -> Hashes:
    """Hash Python values as columns, apart by type: one float would make floats of all the rest."""
    hashes = np.empty(len(items), np.uint64)
    kinds = (
        tuple((path, column_layouts.of_value(leaf)) for path, leaf in nest.walk(x)) for x in items
    )
    for rows in column_layouts.alike(kinds):
        tree = nest.map_leaves(_column, nest.unzip_leaves([items[row] for row in rows]))
        hashes[rows] = hashes_of(tree, len(rows))
    return hashes


def _column(values: list[Any]) -> Any:
    return np.full(len(values), np.nan) if values[0] is None else convert.from_list(values)


def _of_columns(tree: nest.Nest, count: int) -> Hashes:
    total = np.zeros(count, np.uint64)
    for path, column in nest.walk(tree):
        name = Strings.from_list([repr(path)])
        salt, bounds = int(_kernel.hash_each(0, name.data, name.offsets)[0]), np.arange(count + 1)
        column = column.to_ragged() if isinstance(column, Padded) else column
        while isinstance(column, Ragged):
            column, bounds = column.values, column.offsets[bounds]
        bounds = bounds * math.prod(column.shape[1:])
        total += _kernel.fold_hashes(of_values(salt, column), bounds)
    return total
