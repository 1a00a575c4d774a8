"""How an array lines up with the steps of rows: by NumPy's rules, from the last axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Array, Ints
from seqfeed.arrays.operators import as_bytes
from seqfeed.arrays.strings import Strings
from seqfeed.errors import DataError


def with_axes(operand: Any, ndim: int) -> Array | None:
    """Return an operand as an array of `ndim` axes, or None if it is a single value."""
    if operand is None or isinstance(operand, int | float | np.generic | str | bytes):
        return None
    array = np.asarray(operand)
    if array.ndim > ndim:
        raise unlike_axes(ndim, array.ndim)
    if array.dtype.kind in "SUT":
        array = as_bytes(operand)
    return array[(None,) * (ndim - array.ndim)] if array.ndim else None


def along_steps(array: Array, offsets: Ints) -> Array:
    """Return an array [rows or 1, steps or 1, ...] as one that broadcasts against all the steps.

    >>> along_steps(np.array([[7], [8]]), np.array([0, 1, 3]))
    array([7, 8, 8])
    """
    (count, width, *step), rows = array.shape, len(offsets) - 1
    if count != 1:
        offset_math.require_rows(count, rows)
    if width == 1:
        return array[:, 0] if count == 1 else array[:, 0].repeat(offsets[1:] - offsets[:-1], 0)
    try:
        offset_math.require_same(offsets, np.arange(rows + 1) * width)
    except DataError as error:
        error.cause += ". One value for each row needs the shape [rows, 1], as in x[:, None]"
        raise
    return np.broadcast_to(array, (rows, width, *step)).reshape(rows * width, *step)


def unlike_axes(ours: int, theirs: int) -> ValueError:
    return ValueError(f"the operands have {ours} and {theirs} axes. x[..., None] adds one")


def beside_strings(values: Any) -> Any:
    """Return what was made of empty lists, and so has no type of its own, as strings."""
    untyped = isinstance(values, np.ndarray) and not values.size and values.dtype == np.int64
    return Strings.from_list([]).reshape(values.shape) if untyped else values
