"""Columns to Apache Arrow and back. Buffers are shared wherever the layouts agree.

Importing this module imports pyarrow.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from typing import Any

import numpy as np

from seqfeed.arrays import nest
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.arrow import (
    ReadLeaf,
    batches,
    is_list,
    is_text,
    large_text,
    pa,
    pc,
    plain,
    steps_of,
    view,
)
from seqfeed.arrays.convert import as_column
from seqfeed.arrays.offsets import Array
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.wording import either, option, reading, typed


def from_arrow(table: Any, read_leaf: ReadLeaf | None = None) -> dict[str, Any]:
    """Return a table or a record batch as a dict of columns, which are read-only where shared.

    Lists become `Ragged`, lists of one size an axis, and structs dicts. `read_leaf` turns each
    column's innermost values into an array or `Strings`; a SchemaError's `record` is the row.

    >>> from_arrow(pa.table({"ids": [[1], None], "word": ["a", None], "x": [None, 0.5]}))
    {'ids': Ragged([[1], []]), 'word': Strings([b'a', b'']), 'x': array([nan, 0.5])}
    """
    names = table.schema.names
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise SchemaError(f"two columns are named {twice!r}; rename one")
    pairs = zip(names, table.columns, strict=True)
    return {name: _column(name, array, read_leaf or read_values, 1) for name, array in pairs}


def _column(name: str, array: Any, read_leaf: ReadLeaf, depth: int) -> Any:
    nest.check_depth(depth)
    tensor = array.type if isinstance(array.type, pa.FixedShapeTensorType) else None
    array = plain(array)
    if pa.types.is_struct(array.type):
        children = zip((field.name for field in array.type), array.flatten(), strict=True)
        return {key: _column(f"{name}.{key}", part, read_leaf, depth + 1) for key, part in children}
    if not is_list(array.type):
        return read_leaf(name, array)
    fixed = pa.types.is_fixed_size_list(array.type)
    if fixed:
        offsets = np.arange(len(array) + 1) * array.type.list_size
    else:
        offsets = offset_math.from_lengths(pc.list_value_length(array).fill_null(0))
    try:
        steps = _column(name, steps_of(array), read_leaf, depth + 1)
    except SchemaError as error:
        if error.record is not None:
            error.record = int(np.searchsorted(offsets, error.record, "right")) - 1
        raise

    def divide(values: Any) -> Any:
        if not fixed or isinstance(values, Ragged):
            return Ragged.unchecked(values, offsets)
        if tensor is None:
            return values.reshape(len(array), array.type.list_size, *values.shape[1:])
        axes = [axis + 1 for axis in tensor.permutation or ()]
        values = values.reshape(len(array), *tensor.shape)
        return values.transpose(0, *axes) if axes else values

    return nest.map_leaves(divide, steps)


def read_values(name: str, array: Any) -> Array | Strings:
    """Return a flat Arrow array as a column. A missing value is b"", NaN or NaT, and never 0."""
    kind = array.type
    if is_text(kind):
        array = large_text(array)
        array = array.fill_null("") if array.null_count else array
        if not len(array):
            return Strings.from_list([])
        _, offsets, data = array.buffers()
        offsets = view(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
        return Strings.unchecked(view(data or b"", np.uint8), offsets)
    if pa.types.is_decimal(kind):
        return read_values(name, decimal_numbers(name, array))
    if pa.types.is_null(kind):
        array = array.cast(pa.float64())
    elif pa.types.is_time(kind):
        array = array.cast(f"int{kind.bit_width}").cast(pa.int64()).cast(pa.duration(kind.unit))
    elif pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        if array.null_count:
            raise SchemaError(
                f"{name!r} has no value, and {kind} has no way to say so. "
                + either("With read_table or from_arrow, pass ", "Pass ")
                + f"{reading(f'fill={{{name!r}: ...}}')}, or for NaN, {typed(name, 'float64')}",
                record=pc.index(array.is_null(), True).as_py(),
            )
    elif pa.types.is_interval(kind) or not (
        pa.types.is_floating(kind) or pa.types.is_temporal(kind)
    ):
        cause = f"{name!r} holds {kind}, which cannot be read"
        raise SchemaError(f"{cause}; choose other {option('columns')}")
    values: Array = array.to_numpy(zero_copy_only=False)
    return values


def decimal_numbers(name: str, array: Any) -> Any:
    """Return whole decimals as int64, and others as float64 unless that changes what they are."""
    whole, text = array.type.scale <= 0, array.cast(pa.string())
    if whole:
        with contextlib.suppress(pa.ArrowInvalid):
            return array.cast(pa.int64())
        wrong: Any = [not -(2**63) <= (value or 0) < 2**63 for value in array.to_pylist()]
    else:
        floats = text.cast(pa.float64())  # By way of text, which rounds to the nearest float.
        if array.type.precision <= 15:
            return floats
        first = pc.index_in(floats, floats)
        wrong = np.array(pc.not_equal(array, array.take(first)).fill_null(False))
        for at in np.flatnonzero(np.abs(floats.to_numpy(zero_copy_only=False)) >= 2**53):
            wrong[at] |= array[at].as_py() != floats[at].as_py()
        if not np.any(wrong):
            return floats
    row = int(np.argmax(wrong))
    raise SchemaError(
        f"{name!r} holds {text[row]}, which {'int64' if whole else 'float64'} cannot. Pass "
        f'{typed(name, "bytes")} to keep its digits, or "float64" to let the last ones go',
        record=row,
    )


def to_arrow(columns: nest.Nest, *, text: Collection[str] = ()) -> Any:
    """Return columns of equal length as a record batch.

    A dict gives its names, a tuple "0", "1" and so on, and a lone column "value"; deeper ones
    become structs. `Padded` loses its padding. Strings are binary, since they are exact bytes,
    except in the columns named in `text`.

    >>> to_arrow({"ids": Ragged.from_list([[1], []]), "word": ["a", "b"]}, text=["word"]).schema
    ids: large_list<item: int64>
      child 0, item: int64
    word: large_string
    """
    parts = _named(columns if isinstance(columns, dict | tuple) else {"value": columns})
    arrays = [_array(name, column, name in text) for name, column in parts.items()]
    return pa.RecordBatch.from_arrays(arrays, list(parts))


def _named(parts: dict[Any, Any] | tuple[Any, ...]) -> dict[str, Any]:
    keys = parts if isinstance(parts, dict) else getattr(parts, "_fields", range(len(parts)))
    values = parts.values() if isinstance(parts, dict) else parts
    return dict(zip(map(str, keys), values, strict=True))


def _array(name: str, column: Any, text: bool) -> Any:
    if isinstance(column, dict | tuple):
        parts = _named(column)
        children = [_array(f"{name}.{key}", part, text) for key, part in parts.items()]
        return pa.StructArray.from_arrays(children, list(parts))
    column = as_column(column)
    column = column.to_ragged() if isinstance(column, Padded) else column
    if isinstance(column, Ragged):
        return pa.LargeListArray.from_arrays(column.offsets, _array(name, column.values, text))
    if column.ndim > 1:
        rows, size, *rest = column.shape
        values = _array(name, column.reshape(rows * size, *rest), text)
        return pa.Array.from_buffers(pa.list_(values.type, size), rows, [None], children=[values])
    try:
        if not isinstance(column, Strings):
            return pa.array(column)
        buffers = [
            None,
            pa.py_buffer(np.ascontiguousarray(column.offsets)),
            pa.py_buffer(column.data),
        ]
        strings = pa.Array.from_buffers(pa.large_binary(), len(column), buffers)
        return strings.cast(pa.large_string()) if text else strings
    except (pa.ArrowException, OverflowError) as error:
        raise SchemaError(f"{name!r} cannot be held in Arrow: {error}") from None


def whole_table(data: Any) -> dict[str, Any]:
    """Return all of another library's table as a dict of columns."""
    return from_arrow(pa.concat_tables(map(pa.table, batches(data))))
