"""Missing values in masked, pandas and Arrow arrays, which `np.asarray` would make into numbers.

It uncovers what lies under a mask, and turns integers into floats to make room for NaN.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from seqfeed.arrays.offsets import Array

#: Everyday types that have no marks. Probing a value for them takes over a microsecond.
UNMARKED = frozenset({np.ndarray, list, tuple, bytes, str})


def is_arrow(data: Any) -> bool:
    """Whether this is one column that pyarrow holds."""
    return hasattr(type(data), "to_pylist") and hasattr(type(data), "null_count")


def _is_masked(data: Any) -> bool:
    return hasattr(type(data), "recordmask")  # Unlike isinstance, this does not import numpy.ma.


def _unwrapped(data: Any) -> Any:
    """Return the Arrow column within a pandas one, which knows of the gaps inside its lists."""
    if hasattr(getattr(data, "dtype", None), "pyarrow_dtype"):
        return getattr(data, "array", data).__arrow_array__()
    return data


def any_in(data: Any) -> bool:
    """Whether an array marks any value as missing. A plain array's NaN is a value."""
    if type(data) in UNMARKED:
        return False
    if _is_masked(data):
        return bool(np.ma.is_masked(data))
    if is_arrow(data := _unwrapped(data)):
        from seqfeed.arrays.arrow import has_nulls

        return has_nulls(data)
    return hasattr(getattr(data, "dtype", None), "na_value") and bool(data.isna().any())


def as_list(data: Any) -> Any:
    """Return such an array's values, with None for the missing ones."""
    if _is_masked(data):
        if data.dtype.kind in "mM":  # `tolist` would make nanoseconds into bare integers.
            times = np.fromiter(data.data.flat, object).reshape(data.shape)
            data = np.ma.array(times, mask=data.mask)
        return data.tolist()
    if is_arrow(data := _unwrapped(data)):
        return data.to_pylist()
    return [None if gone else x for x, gone in zip(data.tolist(), data.isna(), strict=True)]


def as_array(data: Any) -> Array:
    """Return `np.asarray(data)`, unless values are missing. Among floats they become NaN."""
    if any_in(data):
        kind = str(data.type if is_arrow(data) else data.dtype).lower()
        if _is_masked(data) or not kind.startswith(("float", "double", "halffloat")):
            raise ValueError(f"this {type(data).__name__} has missing values: fill or drop them")
    return np.asarray(data)
