"""Parquet files, a few thousand rows at a time."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy as np

from seqfeed.arrays import arrow
from seqfeed.arrays.arrow import pa
from seqfeed.errors import DamageError, DataError, SchemaError
from seqfeed.extras import require
from seqfeed.io.tables import streams
from seqfeed.io.tables.base import Batch, Budget, Warn, left_out, naming, require_columns
from seqfeed.io.tables.options import Options
from seqfeed.io.tables.text import PIECE_BYTES
from seqfeed.io.tables.typed import Gaps, is_exact, leaf_names
from seqfeed.records.files import File

parquet = require("pyarrow.parquet", "tables")


class ParquetReader:
    def __init__(self, files: Sequence[File], options: Options, budget: Budget, warn: Warn) -> None:
        self.options = options
        self.columns: tuple[str, ...] = options.columns or ()
        self._schema: Any = None
        gaps = Gaps(options)
        for file in budget.files(files):
            with _opened(file) as source:
                self.columns = self.columns or arrow.data_columns(source.schema_arrow)
                schema = self._selected(source)
                self._schema = schema if self._schema is None else _unified(self._schema, schema)
                doubtful = self._may_have_gaps(source)
                for batch in _read(source, doubtful) if doubtful else ():
                    gaps.add(batch)
                    if not budget.spend(batch.nbytes):
                        break
        self.names: Sequence[str] = leaf_names(self._schema)
        self.types: dict[str, np.dtype[Any]] = gaps.types(self._schema)

    def batches(self, file: File, warn: Warn) -> Generator[Batch, None, None]:
        with _opened(file) as source:
            if not _unified(self._schema, self._selected(source)).equals(self._schema):
                raise SchemaError(
                    "the columns have wider types than in the files that were scanned. Pass "
                    "scan_bytes=None"
                )
            for name in () if self.options.columns else arrow.data_columns(source.schema_arrow):
                if name not in self.columns:
                    warn(DataError(left_out(name), path=file.path))
            record = 0
            for batch in _read(source, self.columns):
                table = pa.Table.from_batches([batch]).select(self.columns)
                yield Batch(
                    _widened(table, self._schema), functools.partial(locate_row, file.path, record)
                )
                record += table.num_rows

    def _selected(self, source: Any) -> Any:
        schema = source.schema_arrow
        require_columns(self.columns, schema.names, "columns" if self.options.columns else "")
        return pa.schema([schema.field(name) for name in self.columns])

    def _may_have_gaps(self, source: Any) -> list[str]:
        """Return the columns of integers or booleans that the file does not vouch for."""
        groups = map(source.metadata.row_group, range(source.num_row_groups))
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        paths = {
            c.path_in_schema for c in chunks if not c.statistics or c.statistics.null_count != 0
        }
        empty = arrow.empty_table(self._selected(source))
        return [
            name
            for name in self.columns
            if any(f"{path}.".startswith(f"{name}.") for path in paths)
            and any(
                leaf.name not in self.options.types
                and (is_exact(leaf.values.type) or pa.types.is_null(leaf.values.type))
                for leaf in arrow.leaves(empty.select([name]))
            )
        ]


def locate_row(path: str | None, first: int, row: int, cause: str) -> DataError:
    return SchemaError(cause, path=path, record=first + row)


@contextlib.contextmanager
def _opened(file: File) -> Iterator[Any]:
    with naming(file), streams.Stream(file.open(sequential=False)) as stream:
        try:
            ahead = PIECE_BYTES if file.is_local else 8 * PIECE_BYTES  # For each column.
            yield parquet.ParquetFile(
                stream, buffer_size=ahead, pre_buffer=False, page_checksum_verification=True
            )
        except (pa.ArrowException, OSError) as error:
            if not streams.is_damage(error):
                raise
            raise DamageError(f"this is not a whole Parquet file: {error}") from error


def _read(source: Any, columns: Sequence[str]) -> Any:
    metadata = source.metadata
    if not metadata.num_row_groups:  # Which pyarrow 18 fails to iterate.
        return ()
    size = sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups))
    rows = min(max(PIECE_BYTES * metadata.num_rows // max(size, 1), 1), 16384)
    return source.iter_batches(rows, columns=list(columns), use_threads=False)


def _widened(table: Any, schema: Any) -> Any:
    try:
        return table if table.schema.equals(schema) else table.cast(schema)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise SchemaError(
            f"a column does not fit the type that it has in another file: {error}. Leave it out "
            "with columns=[...]"
        ) from None


def _unified(earlier: Any, schema: Any) -> Any:
    try:
        return pa.unify_schemas([earlier, schema], promote_options="permissive")
    except pa.ArrowException as error:
        raise SchemaError(
            f"a column has another type than in an earlier file: {error}. Leave it out with "
            "columns=[...]"
        ) from None
