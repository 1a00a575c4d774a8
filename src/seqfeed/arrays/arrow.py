"""Apache Arrow's tables and arrays, seen without their encodings and down to their values.

Importing this module imports pyarrow.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from seqfeed.arrays import foreign
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Array
from seqfeed.extras import require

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
    views = view(array.buffers()[1], np.int32).reshape(-1, 4)[array.offset :][: len(array)]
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


def steps_of(array: Any) -> Any:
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
            yield from walk(name, steps_of(array), f"{scope}/{name}")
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


def view(buffer: Any, dtype: type) -> Array:
    size = len(buffer) // np.dtype(dtype).itemsize
    return np.frombuffer(memoryview(buffer).toreadonly(), dtype, size)
