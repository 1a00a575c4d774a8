"""Arrow columns of any nesting, and the marks that tie one to a feature of a record."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from seqfeed.arrays.arrow import is_list, lists_like, pa, plain
from seqfeed.errors import DataError

VERSION = 1
_METADATA_KEY = b"seqfeed"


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


def depth(kind: Any) -> int:
    """Return how many lists lie inside each other."""
    return 1 + depth(kind.value_type) if is_list(kind) and not pa.types.is_map(kind) else 0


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
