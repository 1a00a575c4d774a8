"""Table files as a source for conversion. Unlike `read_table`, it keeps a missing value missing."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays import arrow
from seqfeed.arrays.arrow import pa
from seqfeed.arrays.blocks import Columns
from seqfeed.errors import SchemaError
from seqfeed.io.converting import shapes, untagging
from seqfeed.io.tables import rows, typed
from seqfeed.io.tables.base import Batch, Budget, naming
from seqfeed.io.tables.options import TEXT, Options, checked
from seqfeed.io.tables.parquet import ParquetReader, locate_row
from seqfeed.io.watching import watching
from seqfeed.records.files import File

_READERS: dict[str, Any] = {
    "csv": untagging.Cells,
    "jsonl": untagging.JsonLines,
    "parquet": ParquetReader,
}


class TableSource:
    """Building one scans the files, which gives every table the same schema."""

    def __init__(
        self,
        files: Sequence[File],
        kind: str,
        read_options: Mapping[str, Any] | None,
        columns: Sequence[str] | None,
        scan_bytes: int | None,
        progress: bool,
        keys: Sequence[str] = (),
    ) -> None:
        """`keys` are read even where `columns` leaves them out."""
        self._files, self._progress = files, progress
        self._warn = rows._warner()

        def scanned(wanted: Sequence[str]) -> Any:
            given = {**(read_options or {}), **({"columns": wanted} if columns else {})}
            options = replace(checked(kind, **given), keeps_gaps=True)
            options.check_format(name := kind.replace("tsv", "csv"))
            with watching("Scanning", files, progress) as watched:
                return _READERS[name](watched, options, Budget(scan_bytes), self._warn)

        wanted = list(dict.fromkeys([*(columns or ()), *keys]))
        try:
            self._reader: Any = scanned(wanted)
        except SchemaError:
            # A key and a column that are spelled almost alike may be one column, or two.
            distinct = list({" ".join(name.casefold().split()): name for name in wanted}.values())
            if not columns or distinct == wanted:
                raise
            self._reader = scanned(distinct)
        self.options: Options = self._reader.options
        if self._reader.columns:
            rows.check_names(self.options, self._reader.names)

    def batches(self, label: str) -> Generator[Batch, None, None]:
        """Yield at least one batch."""
        table = None
        with watching(label, self._files, self._progress) as files:
            for file in files:
                with contextlib.closing(self._reader.batches(file, self._warn)) as batches:
                    for batch in batches:
                        with naming(file):
                            table = self._typed(batch)
                        yield Batch(table, batch.locate)
        if table is None:
            schema = getattr(self._reader, "_schema", None)
            schema = schema or pa.schema([(n, pa.string()) for n in self._reader.columns])
            yield Batch(arrow.empty_table(schema), partial(locate_row, None, 0))

    def blocks(self) -> Generator[Columns, None, None]:
        """Yield each column without its nulls, which a description then counts as missing."""

        def read(name: str, values: Any) -> Any:
            exact = pa.types.is_integer(values.type) or pa.types.is_boolean(values.type)
            gaps = exact and values.null_count  # Within a list.
            return arrow.read_values(
                name, values.cast(pa.float64(), safe=False) if gaps else values
            )

        for table, *_ in self.batches("Reading"):
            tree = {
                name: arrow.from_arrow(pa.table({name: array.drop_null()}), read)[name]
                for field, column in zip(table.schema, table.columns, strict=True)
                for name, array in shapes.without_structs(field.name, column)
            }
            yield Columns(tree, table.num_rows)

    def _typed(self, batch: Batch) -> Any:
        table, arrays = batch.table, []
        for name, column in zip(table.column_names, table.columns, strict=True):
            array = shapes.plain(column)
            try:
                arrays.append(self._column(name, array, batch))
            except SchemaError as error:
                if error.record is None or shapes.is_list(array.type):
                    raise SchemaError(error.cause) from None
                raise batch.locate(error.record, error.cause) from None
            except (pa.ArrowException, TypeError, OverflowError) as error:
                raise SchemaError(f"{name!r} cannot take that type or fill: {error}") from None
        return shapes.table_of(list(table.schema), arrays, table.num_rows)

    def _column(self, name: str, array: Any, batch: Batch) -> Any:
        reader, options = self._reader, self.options
        binary = getattr(reader, "binary", ())
        if isinstance(reader, untagging.Cells):
            array = reader.text(name, array)

        def settled(name: str, values: Any) -> Any:
            dtype: np.dtype[Any] | None = options.types.get(name, reader.types.get(name))
            if name in binary:
                values, dtype = untagging.decoded(name, values), TEXT
            if arrow.is_text(values.type) if dtype is None else dtype == TEXT:
                values = values if arrow.is_text(values.type) else values.cast(pa.string())
                fill = options.fill_for(name, text=True)
                return values if fill is None else typed.filled_text(name, values, fill)
            fill, kind = options.fill_for(name), values.type
            if dtype is None and fill is None:
                return values
            if dtype is not None or typed.is_exact(kind) or pa.types.is_floating(kind):
                found, absent = typed.numbers(name, values, dtype, options, batch.styles)
                return pa.array(found, mask=absent if absent.any() else None)
            if pa.types.is_null(kind):
                return pa.repeat(fill, len(values))
            return values.fill_null(pa.scalar(fill).cast(kind))  # Times and decimals stay such.

        if not shapes.is_list(array.type) and not pa.types.is_struct(array.type):
            return settled(name, array)
        changes = binary or options.types or reader.types or options.fill is not None
        return shapes.map_values(settled, name, array) if changes else array
