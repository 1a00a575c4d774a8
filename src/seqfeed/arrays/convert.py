"""Python values to columns and elements.

A layout follows from the types that were given, never from the values: a list is a sequence even
where all lists happen to be equally long.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from seqfeed import _kernel, limits
from seqfeed.arrays import columns, foreign, missing, nest
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.columns import Column
from seqfeed.arrays.offsets import Array
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.shapes import ALIKE
from seqfeed.arrays.strings import Strings, object_array
from seqfeed.errors import SchemaError

_NUMBERS = (int, float, complex, np.number, np.bool_, np.datetime64)
_LISTS = (list, tuple, range)
_BUFFERS = (bytearray, memoryview)


def as_column(data: Any, depth: int = 0) -> Column:
    """Return a list or an array as a column, without a copy where it already is one."""
    if isinstance(data, Strings | Ragged | Padded):
        return data
    if isinstance(data, tuple) and foreign.is_padded_tensor(data):
        values, lengths, mask = map(np.asarray, data[:3])
        left = (~mask[:, :1] & mask[:, -1:]).any()
        inner = tuple(np.asarray(each) for levels in data[3:] for each in levels)
        return Padded(values, lengths, "left" if left else "right", inner)
    if isinstance(data, _LISTS):
        return from_list(list(data), depth)
    array = missing.as_array(data)
    if not array.ndim:
        raise TypeError(f"a column must be a list or an array, not a single {type(data).__name__}")
    if array.dtype.kind not in "OSUT":
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    if not array.size:
        return Strings.from_list([]).reshape(array.shape)
    flat = from_list(array.reshape(-1).tolist(), depth)
    if array.ndim == 1:
        return flat
    return flat.reshape(array.shape) if isinstance(flat, Strings | np.ndarray) else array


def from_list(items: list[Any], depth: int = 0) -> Column:
    """Return a column with one row for each item. What fits no layout is held as objects.

    >>> from_list([1, 2.5]), from_list(["a"]), from_list([[1], []])
    (array([1. , 2.5]), Strings([b'a']), Ragged([[1], []]))
    """
    nest.check_depth(depth)
    if (integers := _kernel.pack_integers(items)) is not None:
        return integers
    if (packed := _kernel.pack_strings(items)) is not None:
        return Strings.unchecked(*packed)
    if arrays := _kernel.pack_arrays(items):
        steps, offsets = arrays
        if not isinstance(steps, list):
            return Ragged.unchecked(steps, offsets)
        if (packed := _kernel.pack_strings(steps)) is not None:
            return Ragged.unchecked(Strings.unchecked(*packed), offsets)
    types = set(map(type, items))
    if all(issubclass(kind, _NUMBERS) for kind in types):
        return _numbers(items, types)
    if all(issubclass(kind, _LISTS) for kind in types):
        offsets = offset_math.from_lengths(np.fromiter(map(len, items), np.int64, len(items)))
        return Ragged.unchecked(from_list(list(chain.from_iterable(items)), depth + 1), offsets)
    if all(issubclass(kind, (bytes, str, *_BUFFERS)) for kind in types):
        return Strings.from_list(bytes(x) if isinstance(x, _BUFFERS) else x for x in items)
    if Padded not in types and all(issubclass(k, _LISTS) or hasattr(k, "__array__") for k in types):
        return _from_arrays(items, depth)
    return object_array(items)


def _numbers(items: list[Any], types: set[type]) -> Array:
    whole = np.timedelta64 not in types and all(issubclass(k, int | np.integer) for k in types)
    if whole and int in types:
        # NumPy would turn integers beyond int64 into floats.
        exact = _kernel.pack_integers(list(map(int, items)))
        return object_array(items) if exact is None else exact
    array = np.array(items)
    if len(types) > 1 and array.dtype.kind == "f":
        for at in np.flatnonzero(np.abs(array) >= np.float64(2**53)):
            if isinstance(items[at], int | np.integer) and int(array[at]) != int(items[at]):
                raise SchemaError(f"{items[at]} would be rounded, since other values are floats")
    return array


def _from_arrays(items: list[Any], depth: int) -> Column:
    items = [x if isinstance(x, (*_LISTS, Strings, Ragged)) else missing.as_array(x) for x in items]
    scalars = [isinstance(item, np.ndarray) and not item.ndim for item in items]
    if any(scalars):
        return from_list([x[()] for x in items], depth + 1) if all(scalars) else object_array(items)
    parts = [as_column(item, depth + 1) for item in items]
    offsets = offset_math.from_lengths(list(map(len, parts)))
    # An empty list has no type to contribute, and an empty array's may be a mere default.
    filled = [part for part in parts if len(part)]
    filled = filled or [max(zip(parts, items, strict=True), key=_definiteness)[0]]
    if len(set(map(columns.layout, filled))) == 1:
        return Ragged.unchecked(columns.concat(filled), offsets)
    steps = from_list([step for part in filled for step in columns.rows(part)], depth + 1)
    return Ragged.unchecked(steps, offsets)


def _definiteness(pair: tuple[Column, Any]) -> tuple[bool, int]:
    column, given = pair
    return not isinstance(given, _LISTS), column.ndim


def stack(items: list[Any], shape: tuple[int, ...] | None = None) -> Column:
    """Like `from_list`, but arrays that all have this `shape` make one array, not a `Ragged`."""
    shape = getattr(items[0], "shape", None) if items and shape == ALIKE else shape
    if shape and all(isinstance(x, np.ndarray) and x.shape == shape for x in items):
        return as_column(np.stack(items))
    return from_list(items)


def ragged_from_list(rows: list[Any], dtype: DTypeLike | None) -> Ragged:
    column = from_list(rows) if rows else Ragged.unchecked(from_list([]), np.zeros(1, np.int64))
    if not isinstance(column, Ragged):
        raise TypeError("every row of a Ragged must be a list or an array")
    flat = column.flat_values
    if isinstance(flat, np.ndarray) and flat.dtype == object:
        raise TypeError("a Ragged holds numbers that fit 64 bits or strings, all at one depth")
    if dtype is None:
        return column
    if np.dtype("S" if dtype == "bytes" else dtype).kind not in "OSU":
        return column.with_flat_values(cast(np.asarray(flat), np.dtype(dtype)))
    return column.with_flat_values(Strings.from_list(flat))


def cast(values: Array, dtype: np.dtype[Any]) -> Array:
    """Return the values as `dtype`, which must hold them exactly if it is one of integers."""
    if (
        dtype.kind not in "iub"
        or values.dtype.kind not in "iuf"
        or np.can_cast(values.dtype, dtype)
    ):
        return values.astype(dtype)
    with np.errstate(invalid="ignore"):
        result = values.astype(dtype)
    # As Python's numbers, which compare exactly whatever their types.
    wrong = values[result.astype(object) != values.astype(object)]
    if len(wrong):
        raise ValueError(f"{dtype} cannot hold {wrong[0]}. To cast it anyway, use .astype()")
    return result


def detached(value: Any) -> Any:
    """Return `as_element(value, copy=True)`, several times faster."""
    return _kernel.detach(value, limits.nesting, as_element)


def as_element(value: Any, copy: bool = False, depth: int = 0) -> Any:
    """Return a Python value as the pipeline delivers it. Objects of other types pass unchanged.

    >>> as_element({"n": 1, "word": "a", "ids": [1, 2]})
    {'n': np.int64(1), 'word': b'a', 'ids': array([1, 2])}
    """
    kind = type(value)
    if kind is np.ndarray and value.ndim and value.dtype.kind not in "SUT":
        return value.copy() if copy else value
    if kind is int:
        return np.int64(value) if -(2**63) <= value < 2**63 else value
    if kind is float or kind is bool:
        return np.float64(value) if kind is float else np.bool_(value)
    if isinstance(value, str):
        return value.encode()
    if kind is bytes or isinstance(value, np.number):
        return value
    if isinstance(value, dict | tuple | Mapping):
        nest.check_depth(depth)
        if isinstance(value, tuple):
            return nest.retuple(value, [as_element(item, copy, depth + 1) for item in value])
        return {key: as_element(item, copy, depth + 1) for key, item in value.items()}
    if isinstance(value, (np.bytes_, *_BUFFERS)):
        return bytes(value)
    if isinstance(value, np.ndarray) and not value.ndim:
        return as_element(missing.as_array(value)[()], copy, depth + 1)
    if isinstance(value, list | range) or kind is np.ndarray:
        column = as_column(value, depth)
        if isinstance(column, np.ndarray) and column.dtype == object:
            return value
        return np.asarray(column) if isinstance(column, Strings) else column
    if copy and isinstance(value, Strings | Ragged | Padded):
        return value.take_rows(np.arange(len(value)))
    return value
