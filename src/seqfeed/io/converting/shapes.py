"""Arrow columns of any nesting, and the marks that tie one to a feature of a record."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from seqfeed.arrays import arrow
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import DataError

VERSION = 1
_METADATA_KEY = b"seqfeed"

is_list, plain = arrow._is_list, arrow._plain


class Mark(NamedTuple):
    """What a column's type does not say. Parquet keeps it in the field's metadata."""

    key: str  #: The feature's name in the records.
    feature_list: bool = False
    keep_nulls: bool = False  #: A null stands for a feature without a kind, not for none at all.

    def on(self, field: Any) -> Any:
        if self == Mark(field.name):
            return field
        text = json.dumps({"version": VERSION, **self._asdict()})
        return field.with_metadata({_METADATA_KEY: text})

    @staticmethod
    def of(field: Any) -> Mark:
        if (text := (field.metadata or {}).get(_METADATA_KEY)) is None:
            return Mark(field.name)
        try:
            stored = json.loads(text)
            if stored["version"] == VERSION:
                flags = bool(stored["feature_list"]), bool(stored["keep_nulls"])
                # A column that has been renamed since goes by its new name.
                renamed = not field.name.startswith(f"{stored['key']}_steps")
                return Mark(field.name if renamed else stored["key"], *flags)
        except (ValueError, LookupError, TypeError):
            pass
        raise DataError(
            f"the metadata of the column {field.name!r} is damaged, or from a later seqfeed"
        )


def table_of(fields: list[Any], arrays: list[Any], rows: int) -> Any:
    """Return a table whose fields take the arrays' types, and keep their names and marks."""
    if not arrays:
        return pa.table({"rows": pa.nulls(rows)}).select([])
    retyped = [field.with_type(array.type) for field, array in zip(fields, arrays, strict=True)]
    return pa.Table.from_arrays(arrays, schema=pa.schema(retyped))


def depth(kind: Any) -> int:
    """Return how many lists lie inside each other."""
    return 1 + depth(kind.value_type) if is_list(kind) and not pa.types.is_map(kind) else 0


def lists_like(lists: Any, values: Any) -> Any:
    """Return `values` divided as the flattened `lists` are."""
    offsets = offset_math.from_lengths(pc.list_value_length(lists).fill_null(0))
    mask = lists.is_null() if lists.null_count else None
    return pa.LargeListArray.from_arrays(offsets, values, mask=mask)


def map_values(function: Callable[[str, Any], Any], name: str, array: Any) -> Any:
    """Replace the innermost values, which are named as `arrow.leaves` names them."""
    array = plain(array)
    if pa.types.is_struct(array.type) and array.type.num_fields:
        names = [field.name for field in array.type]
        pairs = zip(names, array.flatten(), strict=True)
        children = [map_values(function, f"{name}.{key}", child) for key, child in pairs]
        return pa.StructArray.from_arrays(children, names, mask=array.is_null())
    if is_list(array.type):
        return lists_like(array, map_values(function, name, array.flatten()))
    return function(name, array)


def map_table(function: Callable[[str, Any], Any], table: Any) -> Any:
    pairs = zip(table.column_names, table.columns, strict=True)
    arrays = [map_values(function, name, column) for name, column in pairs]
    return table_of(list(table.schema), arrays, table.num_rows)


def without_structs(name: str, array: Any) -> Iterator[tuple[str, Any]]:
    """Yield a column for each field of a struct, or of a list of them, named "outer.inner"."""
    array = plain(array)
    if pa.types.is_struct(array.type):
        for field, child in zip(array.type, array.flatten(), strict=True):
            yield from without_structs(f"{name}.{field.name}", child)
    elif is_list(array.type) and ("struct<" in str(array.type) or "map<" in str(array.type)):
        for inner, values in without_structs(name, array.flatten()):
            yield inner, lists_like(array, values)
    else:
        yield name, array
