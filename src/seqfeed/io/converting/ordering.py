"""Sorting, shuffling and grouping tables of any size. DuckDB sorts, on disk if it must."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import arrow
from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import SchemaError, warn
from seqfeed.extras import require
from seqfeed.io.converting import shapes
from seqfeed.io.converting.shapes import Mark
from seqfeed.io.tables.base import require_columns
from seqfeed.io.watching import late_bar
from seqfeed.workers import default_threads

_BATCH_BYTES = 4 << 20
_BYTES_A_THREAD = 128 << 20  # DuckDB needs about this much for each of its threads.
_MISORDERED = "|".join(
    (
        r"^\s*\d{1,2}[-/.]\d{1,2}[-/.]\d",  # 12/1/2010
        r"^\s*\d{4}[-/.](\d[-/.]|\d\d[-/.]\d\b)",  # 2010-1-5
        r"(^|[ T])\d:\d\d|\d ?[AaPp][Mm]$",  # 8:26, 08:26 PM
        r"\b(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*[ /-]\d",
    )
)


@dataclass(frozen=True)
class Ordering:
    group_by: Sequence[str]
    order_by: Sequence[str]
    seed: int | None
    memory: int
    temp_dir: str | None
    progress: bool

    def apply(self, tables: Iterator[Any], as_feature_lists: bool) -> Generator[Any, None, None]:
        """Yield at least one table. Rows that tie keep their order."""
        first = next(tables)
        for option, names in (("group_by", self.group_by), ("order_by", self.order_by)):
            require_columns(names, first.column_names, option)
            for name in names:
                if pa.types.is_nested(first.schema.field(name).type):
                    raise SchemaError(f"{option}= names {name!r}, which holds more than one value")
        with closing(self._sorted(first.schema, chain([first], tables))) as ordered:
            yield from (
                _grouped(ordered, self.group_by, as_feature_lists) if self.group_by else ordered
            )

    def _sorted(self, schema: Any, tables: Iterable[Any]) -> Generator[Any, None, None]:
        # Columns go by number, so no name ever reaches SQL, which would also ignore its case.
        numbered = {name: f"c{number}" for number, name in enumerate(schema.names)}
        keys = [numbered[name] for name in self.group_by]
        order = [*keys, *(numbered[name] for name in self.order_by), "place"]
        if self.seed is not None:
            salt = _kernel.draw(self.seed, 0)
            order.insert(0, f"hash(xor(hash({', '.join(keys or ['place'])}), {salt}::UBIGINT))")
        with tempfile.TemporaryDirectory(prefix="seqfeed-", dir=self.temp_dir) as folder:
            rows, size = self._spool(tables, path := os.path.join(folder, "rows.parquet"))
            yield _restored(_stored(arrow.empty_table(schema)), schema)
            with (
                self._engine(folder) as engine,
                late_bar("Sorting", lambda: rows, self.progress) as advance,
            ):
                result = engine.read_parquet(path, hive_partitioning=False).order(", ".join(order))
                fetch = getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader
                for batch in fetch(max(1, min(_BATCH_BYTES * rows // max(size, 1), 1 << 17))):
                    advance(batch.num_rows)
                    yield _restored(pa.Table.from_batches([batch]), schema)

    def _spool(self, tables: Iterable[Any], path: str) -> tuple[int, int]:
        """Write the rows with their numbers, and return their count and size."""
        parquet, writer = require("pyarrow.parquet", "tables"), None
        rows = size = 0
        doubted = set(self.order_by)
        try:
            for table in tables:
                doubted -= {name for name in doubted if _warn_of_text(name, table[name])}
                stored = _stored(table).append_column("place", [rows + np.arange(table.num_rows)])
                writer = writer or parquet.ParquetWriter(
                    path, stored.schema, write_statistics=False
                )
                writer.write_table(stored)
                rows, size = rows + table.num_rows, size + table.nbytes
        finally:
            if writer:
                writer.close()
        return rows, size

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
                f"{os.path.dirname(folder)}. Raise memory=, or choose another temp_dir="
            ) from error


def _warn_of_text(name: str, column: Any) -> bool:
    """Warn if a column is text whose alphabetical order is unlikely to be the one that is meant."""
    if "string" not in str(column.type):
        return False
    odd = column.filter(pc.match_substring_regex(column.cast(pa.large_string()), _MISORDERED))
    if len(odd):
        warn(
            f"{name!r} is text such as {odd[0].as_py()[:40]!r}, so it is ordered letter by letter. "
            "For the order of time, it must hold numbers or dates such as 2024-01-31 09:30"
        )
    return len(odd) > 0


def _stored(table: Any) -> Any:
    """Return the table in types that DuckDB gives back unchanged."""

    def stored(_: str, values: Any) -> Any:
        kind = values.type
        if pa.types.is_temporal(kind):
            return values.view(f"int{kind.bit_width}")
        if pa.types.is_decimal(kind) and kind.precision > 38:
            return values.cast(pa.string())
        return values.cast(pa.float32()) if kind in (pa.null(), pa.float16()) else values

    arrays = shapes.map_table(stored, table).columns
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

        array = shapes.map_values(restored, field.name, column)
        arrays.append(array.cast(field.type) if "fixed_size_list" in str(field.type) else array)
    return shapes.table_of(list(schema), arrays, table.num_rows)


def _grouped(tables: Iterable[Any], keys: Sequence[str], marked: bool) -> Iterator[Any]:
    """Yield a row for each run of equal keys, in which every other column is a list."""
    held: list[Any] = []  # The last run, which the next table may continue.
    told: set[str] = set()
    for table in tables:
        if not table.num_rows:
            yield _as_lists(table, np.zeros(1, np.int64), keys, marked)
            continue
        for name in keys:
            column = table[name]
            blank = arrow.is_text(column.type) and pc.min(pc.binary_length(column)).as_py() == 0
            if (column.null_count or blank) and name not in told:
                told.add(name)
                warn(f"some rows have no {name!r}. They are grouped together, as if it were equal")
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
        column = shapes.plain(table[name])
        if pa.types.is_null(column.type):
            continue
        null, nan = (np.asarray(column.is_null(nan_is_null=flag)) for flag in (False, True))
        unequal = np.asarray(pc.not_equal(column[1:], column[:-1]).fill_null(False))
        differs |= (unequal & ~(nan[1:] & nan[:-1])) | (null[1:] != null[:-1])
    return differs


def _as_lists(table: Any, offsets: Any, keys: Sequence[str], marked: bool) -> Any:
    fields, arrays = [], []
    for name in [*keys, *(name for name in table.column_names if name not in keys)]:
        column, field = shapes.plain(table[name]), table.schema.field(name)
        if name in keys:
            fields.append(field)
            arrays.append(column.take(offsets[:-1]))
        else:
            fields.append(Mark(name, marked).on(field.remove_metadata()))
            arrays.append(pa.LargeListArray.from_arrays(offsets, column))
    return shapes.table_of(fields, arrays, len(offsets) - 1)
