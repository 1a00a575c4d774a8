"""Columns to Apache Arrow and back. Buffers are shared wherever the layouts agree.

Importing this module imports pyarrow.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from seqfeed.arrays import foreign, nest
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.convert import as_column
from seqfeed.arrays.offsets import Array
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.extras import require
from seqfeed.wording import either, option, reading, typed

pa = require("pyarrow", "tables")
pc = require("pyarrow.compute", "tables")

# A map is a kind of list.
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)
_EXPANDED_BYTES = 8 << 20

ReadLeaf = Callable[[str, Any], Any]


class Leaf(NamedTuple):
    """The innermost values of a column. A field of a struct is named "outer.inner"."""

    name: str
    values: Any
    scope: str  # Leaves of one scope are equally long; "" is the table's rows.


def is_text(kind: Any) -> bool:
    """Whether an Arrow type holds strings or bytes."""
    return "string" in str(kind).partition("<")[0] or "binary" in str(kind).partition("<")[0]


def is_list(kind: Any) -> bool:
    return isinstance(kind, _LISTS)


def plain(array: Any, coded: bool = False) -> Any:
    """Return one array, without encodings or extensions.

    If `coded`, text in a dictionary, in runs or in shared views is a dictionary array instead.
    """
    if isinstance(array, pa.ChunkedArray):
        chunks = array.chunks or [pa.nulls(0, array.type)]
        array = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return plain(array.storage, coded)
    if pa.types.is_run_end_encoded(kind):
        rows = np.arange(array.offset, array.offset + len(array))
        runs = np.searchsorted(np.asarray(array.run_ends), rows, "right")
        return plain(pa.DictionaryArray.from_arrays(runs, array.values), coded)
    if pa.types.is_dictionary(kind):
        if not is_text(kind.value_type):
            return plain(array.dictionary_decode(), coded)
        viewed = "view" in str(kind.value_type)  # Which pyarrow cannot take from.
        words = large_text(array.dictionary) if viewed else array.dictionary
        return array if coded else words.take(array.indices)
    if coded and kind in (pa.string_view(), pa.binary_view()) and len(array):
        return _without_repeats(array)
    if pa.types.is_map(kind):
        return array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    return array


def _without_repeats(array: Any) -> Any:
    """Return views of text as a dictionary array, if many of them show the same bytes."""
    valid = np.asarray(array.is_valid())
    views = _view(array.buffers()[1], np.int32).reshape(-1, 4)[array.offset :][: len(array)]
    views = views * valid[:, None]
    if views[:, 0].sum() <= 4 * array.get_total_buffer_size():  # A view begins with its length.
        return array
    # One of over 12 bytes names a buffer, which joined arrays list again and again.
    buffers = np.unique([each.address for each in array.buffers()[2:]], return_inverse=True)[1]
    views[views[:, 0] > 12, 2] = buffers[views[views[:, 0] > 12, 2]]
    _, firsts, places = np.unique(views.view("V16").ravel(), True, True)
    words = pa.array([array[row].as_py() for row in firsts.tolist()], array.type)
    return pa.DictionaryArray.from_arrays(pa.array(places, mask=~valid), large_text(words))


def large_text(array: Any) -> Any:
    return array.cast(pa.large_string() if "string" in str(array.type) else pa.large_binary())


def repeated_bytes(column: Any) -> int:
    """Return how much text a column's dictionaries, runs and shared views stand for."""
    sizes = [0]

    def measure(_: str, values: Any) -> Any:
        if pa.types.is_dictionary(values.type):
            lengths = pc.binary_length(large_text(values.dictionary)).take(values.indices)
            sizes.append(pc.sum(lengths).as_py() or 0)
        return values

    if any(mark in str(column.type) for mark in ("dictionary<", "run_end_encoded<", "_view")):
        map_values(measure, "", column, coded=True)
    return sum(sizes)


def expandable(table: Any) -> Iterator[Any]:
    """Yield a table in slices that stay small when their dictionaries are expanded."""
    parts = min(sum(map(repeated_bytes, table.columns)) // _EXPANDED_BYTES, table.num_rows)
    if parts < 2:
        yield table
        return
    step = table.num_rows // parts
    for start in range(0, table.num_rows, step):
        yield from expandable(table.slice(start, step))


def _steps(array: Any) -> Any:
    """Return the values in a list array. A missing list has none, unless all have one size."""
    if not (array.null_count and pa.types.is_fixed_size_list(array.type)):
        return array.flatten()
    absent = np.repeat(np.asarray(array.is_null()), array.type.list_size)
    return array.flatten().take(pa.array(np.cumsum(~absent) - 1, mask=absent))


def leaves(table: Any, coded: bool = False) -> Iterator[Leaf]:
    """Yield the innermost values of each column of a table or a record batch."""

    def walk(name: str, array: Any, scope: str) -> Iterator[Leaf]:
        array = plain(array, coded)
        if pa.types.is_struct(array.type):
            for field, child in zip(array.type, array.flatten(), strict=True):
                yield from walk(f"{name}.{field.name}", child, scope)
        elif is_list(array.type):
            yield from walk(name, _steps(array), f"{scope}/{name}")
        else:
            yield Leaf(name, array, scope)

    for name, column in zip(table.schema.names, table.columns, strict=True):
        yield from walk(name, column, "")


def has_nulls(column: Any) -> bool:
    """Whether a value is missing at any depth, or in a dictionary."""
    if column.null_count or isinstance(column, pa.ChunkedArray):
        return bool(column.null_count) or any(map(has_nulls, column.chunks))
    column = plain(column, coded=True)
    if pa.types.is_struct(column.type):
        return any(map(has_nulls, column.flatten()))
    return bool(column.null_count) or (is_list(column.type) and has_nulls(column.flatten()))


def table_of(fields: list[Any], arrays: list[Any], rows: int) -> Any:
    """Return a table whose fields take the arrays' types, and keep their names and metadata."""
    if not arrays:
        return pa.table({"rows": pa.nulls(rows)}).select([])
    retyped = [field.with_type(array.type) for field, array in zip(fields, arrays, strict=True)]
    return pa.Table.from_arrays(arrays, schema=pa.schema(retyped))


def lists_like(lists: Any, values: Any) -> Any:
    """Return `values` divided as the flattened `lists` are."""
    offsets = offset_math.from_lengths(pc.list_value_length(lists).fill_null(0))
    mask = lists.is_null() if lists.null_count else None
    return pa.LargeListArray.from_arrays(offsets, values, mask=mask)


def map_values(function: ReadLeaf, name: str, array: Any, coded: bool = False) -> Any:
    """Replace the innermost values, which are named as `leaves` names them."""
    array = plain(array, coded)
    if pa.types.is_struct(array.type) and array.type.num_fields:
        names = [field.name for field in array.type]
        pairs = zip(names, array.flatten(), strict=True)
        children = [map_values(function, f"{name}.{key}", child, coded) for key, child in pairs]
        return pa.StructArray.from_arrays(children, names, mask=array.is_null())
    if is_list(array.type):
        return lists_like(array, map_values(function, name, array.flatten(), coded))
    return function(name, array)


def map_table(function: ReadLeaf, table: Any, coded: bool = False) -> Any:
    pairs = zip(table.schema.names, table.columns, strict=True)
    arrays = [map_values(function, name, column, coded) for name, column in pairs]
    return table_of(list(table.schema), arrays, table.num_rows)


def data_columns(schema: Any) -> tuple[str, ...]:
    """Return a table's columns, without the row numbers that pandas adds to one it has filtered."""
    return tuple(name for name in schema.names if not name.startswith("__index_level_"))


def batches(data: Any) -> Iterator[Any]:
    """Yield another library's table in one or more pieces that pyarrow holds."""
    if foreign.is_hugging_face(data):
        if isinstance(data, dict):
            raise TypeError(f"choose one split of this dataset: {list(data)}")
        tables = data.with_format("arrow").iter(batch_size=4096)
        schema = data.features.arrow_schema if data.features else pa.schema([])
    elif foreign.is_table(data):
        tables = pa.RecordBatchReader.from_stream(data)
        schema = tables.schema
    else:
        raise TypeError(
            "expected an Arrow table, a data frame, a Hugging Face dataset or anything else with "
            f"__arrow_c_stream__, not {type(data).__name__}"
        )
    first = next(tables := iter(tables), None)
    for table in itertools.chain([empty_table(schema) if first is None else first], tables):
        names = data_columns(table.schema)
        yield table if len(names) == table.num_columns else table.select(names)


def empty_table(schema: Any) -> Any:
    """Return a table of no rows. Unlike `schema.empty_table()`, this works for every type."""
    return pa.Table.from_batches([], schema)


def retype(schema: Any, choose: Callable[[str, Any], Any]) -> Any:
    """Return a schema of plain lists and structs with the leaf types that `choose` gives."""

    def walk(name: str, kind: Any) -> Any:
        if pa.types.is_struct(kind):
            return pa.struct([(f.name, walk(f"{name}.{f.name}", f.type)) for f in kind])
        return pa.list_(walk(name, kind.value_type)) if is_list(kind) else choose(name, kind)

    return pa.schema([(field.name, walk(field.name, field.type)) for field in schema])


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
        steps = _column(name, _steps(array), read_leaf, depth + 1)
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
        offsets = _view(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
        return Strings.unchecked(_view(data or b"", np.uint8), offsets)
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


def _view(buffer: Any, dtype: type) -> Array:
    size = len(buffer) // np.dtype(dtype).itemsize
    return np.frombuffer(memoryview(buffer).toreadonly(), dtype, size)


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
