"""Sorting, shuffling and grouping tables of any size. DuckDB sorts, on disk if it must."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import arrow, arrow_columns
from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import SchemaError, warn
from seqfeed.extras import require
from seqfeed.io.progress import progress_bar
from seqfeed.tables.options import find_column
from seqfeed.tables.table_reader import Locate, TableBatch
from seqfeed.tools.convert.nesting import Mark
from seqfeed.tools.convert.text_order import AS_TEXT, TextOrder, check_formats
from seqfeed.wording import option
from seqfeed.workers import default_threads

_BATCH_BYTES = 4 << 20
_BYTES_A_THREAD = 128 << 20  # DuckDB needs about this much for each of its threads.


@dataclass(frozen=True)
class Ordering:
    group_by: Sequence[str]
    order_by: Sequence[str]
    time_formats: Sequence[str]
    on_missing_key: str
    missing: Sequence[str]  #: Cells that stand for no number and no time.
    seed: int | None
    memory: int
    temp_dir: str | None
    progress: bool

    def apply(
        self, batches: Iterator[TableBatch], as_feature_lists: bool
    ) -> Generator[Any, None, None]:
        """Yield at least one table. Rows that tie keep their order."""
        first = next(batches)
        schema = first.table.schema
        spelled = replace(
            self,
            group_by=_key_columns(self.group_by, schema, "group_by"),
            order_by=_key_columns(self.order_by, schema, "order_by"),
        )
        keys = spelled.group_by
        with closing(spelled._sorted(schema, chain([first], batches))) as ordered:
            yield from _grouped(ordered, keys, as_feature_lists) if keys else ordered

    def _sorted(self, schema: Any, batches: Iterable[TableBatch]) -> Generator[Any, None, None]:
        # Columns go by number, so no name ever reaches SQL, which would also ignore its case.
        numbered = {name: f"c{number}" for number, name in enumerate(schema.names)}
        empty = _stored(arrow.empty_table(schema))
        formats = [each for each in self.time_formats if each != AS_TEXT]
        texts = {
            numbered[name]: TextOrder(name, formats, self.missing)
            for name in self.order_by
            if arrow.is_text(empty[numbered[name]].type) and AS_TEXT not in self.time_formats
        }
        with tempfile.TemporaryDirectory(prefix="seqfeed-", dir=self.temp_dir) as folder:
            rows, size = self._spool(batches, texts, path := os.path.join(folder, "rows.parquet"))
            check_formats(list(texts.values()), formats, rows)
            order = ["draw"] * (self.seed is not None) + [numbered[name] for name in self.group_by]
            for column in map(numbered.__getitem__, self.order_by):
                keys = texts[column].chosen() if column in texts else []
                order += [f"{column}_{key}" for key in keys] or [column]
            yield _restored(empty, schema)
            with (
                self._engine(folder) as engine,
                progress_bar("Sorting", lambda: rows, self.progress) as advance,
            ):
                result = engine.read_parquet(path, hive_partitioning=False)
                result = result.order(", ".join(f"{key} NULLS LAST" for key in [*order, "place"]))
                result = result.project(", ".join(numbered.values()) or "place")
                fetch = getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader
                for batch in fetch(max(1, min(_BATCH_BYTES * rows // max(size, 1), 1 << 17))):
                    advance(batch.num_rows)
                    yield _restored(pa.Table.from_batches([batch]), schema)

    def _spool(
        self, batches: Iterable[TableBatch], texts: Mapping[str, TextOrder], path: str
    ) -> tuple[int, int]:
        """Write the rows with their numbers and sort keys, and return their count and size."""
        parquet, writer = require("pyarrow.parquet", "tables"), None
        rows = size = skipped = 0
        try:
            for batch in batches:
                table, locate = self._with_keys(batch)
                stored, places = _stored(table), rows + np.arange(table.num_rows)
                added = {"place": places}
                if self.seed is not None:
                    keys = [arrow.plain(table[name]) for name in self.group_by]
                    added["draw"] = _draws(self.seed, keys or [pa.array(places)])
                for column, text in texts.items():
                    found = text.keys(arrow.plain(stored[column]), locate)
                    added |= {f"{column}_{key}": values for key, values in found.items()}
                size += stored.nbytes
                stored = pa.table(
                    [*stored.columns, *added.values()], [*stored.schema.names, *added]
                )
                writer = writer or parquet.ParquetWriter(
                    path, stored.schema, write_statistics=False
                )
                writer.write_table(stored)
                rows, skipped = rows + len(places), skipped + batch.table.num_rows - len(places)
        finally:
            if writer:
                writer.close()
        if skipped:
            warn(f"rows without {' or '.join(map(repr, self.group_by))} were skipped: {skipped:,}")
        return rows, size

    def _with_keys(self, batch: TableBatch) -> tuple[Any, Locate]:
        """Return the rows that are to be grouped, and the way to locate one of them."""
        keyless = np.zeros(batch.table.num_rows, bool)
        for name in () if self.on_missing_key == "group" else self.group_by:
            column = arrow.plain(batch.table[name])
            keyless |= np.asarray(column.is_null(nan_is_null=True))
            if arrow.is_text(column.type):
                blank = pc.match_substring_regex(column.cast(pa.large_binary()), r"^[ \t]*$")
                keyless |= np.asarray(blank.fill_null(True))
            if keyless.any() and self.on_missing_key == "raise":
                raise batch.locate(
                    int(keyless.argmax()),
                    f"the row has no {name!r}, so it belongs to no group. To leave such rows out, "
                    f"pass {option('on_missing_key', 'skip')}; to make one group of them, "
                    + option("on_missing_key", "group"),
                )
        if not keyless.any():
            return batch.table, batch.locate
        kept = np.flatnonzero(~keyless)
        return batch.table.take(kept), lambda row, cause: batch.locate(int(kept[row]), cause)

    @contextmanager
    def _engine(self, folder: str) -> Iterator[Any]:
        duckdb = require("duckdb", "tables")
        settings = {
            "autoinstall_known_extensions": False,  # It would download them.
            "autoload_known_extensions": False,
            "memory_limit": f"{self.memory}B",
            "temp_directory": os.path.join(folder, "spilled"),
            "threads": max(1, min(default_threads(), self.memory // _BYTES_A_THREAD)),
            "arrow_large_buffer_size": True,
        }
        try:
            with duckdb.connect(config=settings) as engine:
                engine.execute("SET enable_progress_bar = false")
                yield engine
        except (duckdb.Error, OSError) as error:
            if "Out of Memory" not in str(error):
                raise OSError(f"sorting in {folder} failed: {error}") from error
            raise MemoryError(
                f"sorting needs more than {self.memory:,} bytes of memory, or more room in "
                f"{os.path.dirname(folder)}. Raise {option('memory')}, or choose another "
                + option("temp_dir")
            ) from error


def _key_columns(names: Sequence[str], schema: Any, option: str) -> list[str]:
    found = list(dict.fromkeys(find_column(name, schema.names, option) for name in names))
    for name in found:
        if pa.types.is_nested(schema.field(name).type):
            raise SchemaError(f"{option}= names {name!r}, which holds more than one value")
    return found


def _draws(seed: int, columns: Sequence[Any]) -> Any:
    """Return a random number for each row that depends only on its values and the seed.

    DuckDB's own hash would do, but it differs between versions.
    """
    key, draws = _kernel.draw(seed, 0), np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        if pa.types.is_floating(column.type):  # Equal keys must draw alike: -0 and 0, and each NaN.
            values = column.cast(pa.float64()).to_numpy(zero_copy_only=False) + 0.0
            column = pa.array(np.where(np.isnan(values), np.nan, values).view(np.int64))
        elif pa.types.is_temporal(column.type):
            column = column.view(f"int{column.type.bit_width}")
        text: Any = arrow_columns.read_values(
            "", column if arrow.is_text(column.type) else column.cast(pa.large_string())
        )
        draws ^= _kernel.hash_each(key, text.data, text.offsets)
        draws = _kernel.draw_each(key, draws.view(np.int64))
    return draws


def _stored(table: Any) -> Any:
    """Return the table in types that DuckDB gives back unchanged."""

    def stored(_: str, values: Any) -> Any:
        kind = values.type
        if pa.types.is_temporal(kind):
            return values.view(f"int{kind.bit_width}")
        if pa.types.is_decimal(kind) and kind.precision > 38:
            return values.cast(pa.string())
        return values.cast(pa.float32()) if kind in (pa.null(), pa.float16()) else values

    arrays = arrow.map_table(stored, table).columns
    return pa.table(arrays, [f"c{number}" for number in range(len(arrays))])


def _restored(table: Any, schema: Any) -> Any:
    arrays = []
    for field, column in zip(schema, table.columns, strict=False):
        empty = arrow.empty_table(pa.schema([field]))
        kinds = iter([leaf.values.type for leaf in arrow.leaves(empty)])

        def restored(_: str, values: Any, kinds: Iterator[Any] = kinds) -> Any:
            kind = next(kinds)
            if pa.types.is_null(kind):
                return pa.nulls(len(values))
            return values.view(kind) if pa.types.is_temporal(kind) else values.cast(kind)

        array = arrow.map_values(restored, field.name, column)
        arrays.append(array.cast(field.type) if "fixed_size_list" in str(field.type) else array)
    return arrow.table_of(list(schema), arrays, table.num_rows)


def _grouped(tables: Iterable[Any], keys: Sequence[str], marked: bool) -> Iterator[Any]:
    """Yield a row for each run of equal keys, in which every other column is a list."""
    held: list[Any] = []  # The last run, which the next table may continue.
    for table in tables:
        if not table.num_rows:
            yield _as_lists(table, np.zeros(1, np.int64), keys, marked)
            continue
        before = held[-1].slice(held[-1].num_rows - 1) if held else table.slice(0, 1)
        starts = np.flatnonzero(_changes(pa.concat_tables([before, table]), keys))
        if len(starts):
            offsets = np.append(0, starts + sum(each.num_rows for each in held))
            whole = pa.concat_tables([*held, table.slice(0, starts[-1])])
            yield _as_lists(whole, offsets, keys, marked)
            held, table = [], table.slice(starts[-1])
        held.append(table)
    if held:
        whole = pa.concat_tables(held)
        yield _as_lists(whole, np.array([0, whole.num_rows]), keys, marked)


def _changes(table: Any, keys: Sequence[str]) -> Any:
    """For each row after the first, whether its keys differ from those of the row before."""
    differs = np.zeros(table.num_rows - 1, bool)
    for name in keys:
        column = arrow.plain(table[name])
        if pa.types.is_null(column.type):
            continue
        null, nan = (np.asarray(column.is_null(nan_is_null=flag)) for flag in (False, True))
        unequal = np.asarray(pc.not_equal(column[1:], column[:-1]).fill_null(False))
        differs |= (unequal & ~(nan[1:] & nan[:-1])) | (null[1:] != null[:-1])
    return differs


def _as_lists(table: Any, offsets: Any, keys: Sequence[str], marked: bool) -> Any:
    fields, arrays = [], []
    for name in [*keys, *(name for name in table.column_names if name not in keys)]:
        column, field = arrow.plain(table[name]), table.schema.field(name)
        if name in keys:
            fields.append(field)
            arrays.append(column.take(offsets[:-1]))
        else:
            fields.append(Mark(name, marked).on(field.remove_metadata()))
            arrays.append(pa.LargeListArray.from_arrays(offsets, column))
    return arrow.table_of(fields, arrays, len(offsets) - 1)
