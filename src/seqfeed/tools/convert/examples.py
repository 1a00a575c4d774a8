"""Examples as Arrow tables, and tables as Examples. A feature that a record lacks is null."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from seqfeed import _kernel, wording
from seqfeed.arrays import arrow, arrow_columns
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.arrow import pa
from seqfeed.arrays.blocks import Items, Records
from seqfeed.arrays.ragged import Ragged
from seqfeed.errors import SchemaError, warn
from seqfeed.messages.decoding import Decoder
from seqfeed.messages.encoding import MessageEncoder
from seqfeed.messages.schema import Feature, Fixed, key_bytes
from seqfeed.tables.options import find_column
from seqfeed.tables.parquet import locate_row
from seqfeed.tables.table_reader import TableBatch
from seqfeed.tools import json_values
from seqfeed.tools.convert import nesting
from seqfeed.tools.convert.nesting import Mark
from seqfeed.tools.measures import RecordMeasure
from seqfeed.tools.summary import FeatureSummary
from seqfeed.wording import reading

_THERE, _BARE = 1, 2  # As in kernel/encode.h.
_UNITS = {
    "D": "days",
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
}


def to_batches(
    blocks: Iterable[Records],
    measure: RecordMeasure,
    columns: Sequence[str] | None,
    path: str | None,
) -> Iterator[TableBatch]:
    first = 0
    for table in _tables(blocks, measure, columns):
        yield TableBatch(table, partial(locate_row, path, first))
        first += table.num_rows


def _tables(
    blocks: Iterable[Records], measure: RecordMeasure, columns: Sequence[str] | None
) -> Iterator[Any]:
    """Yield at least one table. `measure` is of all the records, so all tables have one schema."""
    summaries = measure.summaries()
    schema = measure.schema(summaries)
    features = dict(zip(schema, summaries, strict=True))
    columns = [find_column(name, features, "columns") for name in columns or ()]
    if not features:  # Other messages travel as they are.
        yield pa.table({json_values.RECORD: pa.array([], pa.large_binary())})
        for block in blocks:
            yield pa.Table.from_batches(
                [arrow_columns.to_arrow({json_values.RECORD: block.columns()})]
            )
        return
    if measure.others:
        raise SchemaError(
            f"{measure.where_other} is not an Example, and so has no place in a table of the others"
        )
    features = {name: features[name] for name in columns or features}
    decoder = Decoder({name: _feature(name, each, schema[name]) for name, each in features.items()})
    keys = [(key_bytes(each.key), each.is_list) for each in features.values()]
    text = [name for name, each in features.items() if _is_text(each)]
    marks = [Mark(s.key, s.is_list, s.without_kind == s.missing > 0) for s in features.values()]

    def table(block: Records) -> Any:
        decoded, error = decoder(block)
        if error:
            raise error
        batch = arrow_columns.to_arrow(decoded.columns(), text=text)
        flags = _kernel.presence(block.data, block.starts, block.ends, keys)
        arrays = [
            array.take(pa.array(np.arange(len(block)), mask=absent)) if absent.any() else array
            for array, absent in zip(
                batch, flags.reshape(len(keys), len(block)) != _THERE, strict=True
            )
        ]
        return arrow.table_of(list(map(Mark.on, marks, batch.schema)), arrays, len(block))

    yield table(Records.of(Items([])))
    yield from map(table, blocks)


def _is_text(summary: FeatureSummary) -> bool:
    return summary.dtype in ("bytes", None) and not (summary.values and summary.values.binary)


def _feature(name: str, summary: FeatureSummary, inferred: Feature) -> Feature:
    if len(summary.by_type) > 1:
        found = " and ".join(f"{each.dtype} (first in {each.first})" for each in summary.by_type)
        raise SchemaError(
            f"{name!r} holds {found}, but a column has one type. Leave it out with "
            + wording.columns()
        )
    if key_bytes(name).decode(errors="replace") != name:
        raise SchemaError(f"{name!r} is not UTF-8, so it cannot be the name of a column")
    if summary.is_scalar:
        default = b"" if inferred.dtype == "bytes" else 0
        return Fixed(inferred.dtype, default=default, key=inferred.key)
    if isinstance(inferred, Fixed):
        return inferred
    return replace(inferred, part="feature_lists" if summary.is_list else "context")


class TableEncoder(MessageEncoder):
    """A marked column, a list of lists, or one named in `feature_lists` becomes a feature list."""

    def __init__(self, feature_lists: Collection[str]) -> None:
        narrow = reading('types={...: "float32"}')
        super().__init__(how_to_round=(how := f", with {narrow} among the options for reading"))
        self._named = list(feature_lists)
        # A key may be in both parts of a record, with a type in each.
        self._lists = MessageEncoder(how_to_round=how)
        self._told: set[str] = set()

    def encode_table(self, table: Any) -> Records:
        if json_values.RECORD in table.column_names:
            return self._payloads(table)
        sources, places = [], set[tuple[str, bool]]()
        pairs = zip(table.schema, table.columns, strict=True)
        parts = [
            (field, list(nesting.without_structs(field.name, whole))) for field, whole in pairs
        ]
        names = {*table.column_names, *(name for _, inner in parts for name, _ in inner)}
        named = {find_column(name, sorted(names), "feature_lists") for name in self._named}
        for field, inner in parts:
            for name, array in inner:
                mark = Mark.of(field)
                key = mark.key + name.removeprefix(field.name)
                is_list = mark.feature_list or _has_steps(array.type)
                is_list |= name in named or field.name in named
                if key.endswith("[]") and key[:-2] in table.column_names:
                    key, is_list = key[:-2], True
                if (key, is_list) in places:
                    raise SchemaError(f"two columns would become the feature {key!r}; rename one")
                places.add((key, is_list))
                sources.append(self._from_arrow(key, array, is_list, mark.keep_nulls))
        self.feature_lists = self._lists.feature_lists
        try:
            return self._encode(sources, table.num_rows)
        finally:
            self.feature_lists, self._lists.count = frozenset(), self.count

    def _payloads(self, table: Any) -> Records:
        array = arrow.plain(table[json_values.RECORD])
        if table.num_columns > 1 or array.null_count or not arrow.is_text(array.type):
            raise SchemaError(
                f"{json_values.RECORD!r} stands for a whole record, so it must be the only column, "
                "with a string in every row"
            )
        strings: Any = arrow_columns.read_values(json_values.RECORD, array)
        self.count += len(strings)
        return Records(strings.data, strings.offsets[:-1], strings.offsets[1:])

    def _from_arrow(self, key: str, array: Any, is_list: bool, keep_nulls: bool) -> tuple[Any, ...]:
        present = None
        if array.null_count:
            present = np.where(np.asarray(array.is_valid()), _THERE, _BARE * keep_nulls)
            present = present.astype(np.uint8)
        if pa.types.is_null(array.type):
            array = array.cast(pa.large_list(pa.null()))
        elif array.null_count and pa.types.is_fixed_size_list(array.type):
            array = arrow.lists_like(array, array.flatten())
        depth, typed = nesting.depth(array.type), True

        def read(name: str, values: Any) -> Any:
            nonlocal typed
            typed = not pa.types.is_null(values.type)
            if not values.null_count:
                return self._numbers(name, arrow_columns.read_values(name, values))
            if depth == is_list:  # Each value is a Feature, which can be empty.
                offsets = offset_math.from_lengths(np.asarray(values.is_valid()).astype(np.int64))
                return Ragged.unchecked(read(name, values.drop_null()), offsets)
            if pa.types.is_floating(values.type) or arrow.is_text(values.type):
                return arrow_columns.read_values(name, values)
            advice = f" In {wording.feature_list(name)}, it is an empty step." * (not is_list)
            cause = f"{name!r} has a null inside a list, and integers cannot say so.{advice}"
            raise SchemaError(cause, record=int(np.asarray(values.is_null()).argmax()))

        try:
            if _variable_depth(array.type) > 2:
                raise SchemaError(f"{key!r} has lists three deep, but records hold only two")
            if is_list and not depth:
                raise SchemaError(f"{key!r} is in feature_lists, so it must be a list of steps")
            column = arrow_columns.from_arrow(pa.table({key: array}), read)[key]
        except SchemaError as error:
            error.record = None if error.record is None else self.count + error.record
            raise
        if is_list:
            self._lists.feature_lists |= {key}
        return (self._lists if is_list else self).source(key, column, present, typed)

    def _numbers(self, name: str, values: Any) -> Any:
        if values.dtype.kind not in "mM":
            return values
        if name not in self._told and len(values):
            self._told.add(name)
            since = " since 1970" * (values.dtype.kind == "M")
            unit = _UNITS[np.datetime_data(values.dtype)[0]]
            warn(f"records hold no times, so {name!r} is written as {unit}{since}")
        return values.view(np.int64)


def _variable_depth(kind: Any) -> int:
    """Return the depth of the innermost list whose length can vary."""
    if not nesting.depth(kind):
        return 0
    inner = _variable_depth(kind.value_type)
    return inner + 1 if inner or not pa.types.is_fixed_size_list(kind) else 0


def _has_steps(kind: Any) -> bool:
    return nesting.depth(kind) > 1 and _variable_depth(kind) > 0
