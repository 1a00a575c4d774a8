"""Table files as a source for conversion. Unlike `read_table`, it keeps a missing value missing."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from seqfeed.arrays import arrow, arrow_columns
from seqfeed.arrays.arrow import pa, pc
from seqfeed.arrays.blocks import Columns
from seqfeed.errors import SchemaError, blaming
from seqfeed.storage.files import File
from seqfeed.tables import arrow_values, table_files
from seqfeed.tables.cells import trim
from seqfeed.tables.options import TableOptions, checked, find_column
from seqfeed.tables.parquet import locate_row
from seqfeed.tables.table_reader import TableBatch
from seqfeed.tools.convert import nesting
from seqfeed.tools.convert.json_cells import Cells
from seqfeed.tools.file_progress import watching

_READERS = {**table_files.READERS, "csv": Cells}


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
        self._spelled: set[str] = set()  # Numbers that are kept as text.

        def scanned(wanted: Sequence[str]) -> Any:
            given = {**(read_options or {}), **({"columns": wanted} if columns else {})}
            options = replace(checked(kind, **given), keeps_gaps=True)
            with watching("Scanning", files, progress) as watched:
                return table_files.scan(watched, kind, options, scan_bytes, _READERS)

        wanted = list(dict.fromkeys([*(columns or ()), *keys]))
        try:
            self._reader: Any = scanned(wanted)
        except SchemaError:
            # A key and a column that are spelled almost alike may be one column, or two.
            distinct = list({" ".join(name.casefold().split()): name for name in wanted}.values())
            if not columns or distinct == wanted:
                raise
            self._reader = scanned(distinct)
        self.options: TableOptions = self._reader.options

    def keep_apart(self, keys: Sequence[str]) -> None:
        """Read as text each key of a CSV in which one float stands for two, as for 1.1 and 1.10."""
        types, columns = self._reader.types, self._reader.columns
        names = (find_column(key, columns, "group_by") for key in keys if columns)
        pairs: dict[str, list[Any]] = {n: [] for n in names if types.get(n) == np.float64}
        for batch, table in self._read("Comparing keys") if pairs else ():
            for name, found in pairs.items():
                cells = trim(arrow.plain(batch.table[name]), self.options.missing)
                # A whole number gains ".0" wherever it passes through floats, and is the same key.
                cells = pc.replace_substring_regex(cells, r"\.0$", "")
                found.append(_distinct(pa.table({"cell": cells, "value": table[name]})))
        for name, found in filter(itemgetter(1), pairs.items()):
            values = _distinct(pa.concat_tables(found)).drop_null()["value"]
            if len(values.unique()) < len(values):
                del types[name]
                self._spelled.add(name)

    def batches(self, label: str) -> Generator[TableBatch, None, None]:
        """Yield at least one batch."""
        table = None
        with contextlib.closing(self._read(label)) as batches:
            for batch, table in batches:
                yield TableBatch(table, batch.locate)
        if table is None:
            schema = getattr(self._reader, "schema", None)
            schema = schema or pa.schema([(n, pa.string()) for n in self._reader.columns])
            yield TableBatch(arrow.empty_table(schema), partial(locate_row, None, 0))

    def _read(self, label: str) -> Generator[tuple[TableBatch, Any], None, None]:
        """Yield each batch as it is written, and its table with the columns' types."""
        with watching(label, self._files, self._progress) as files:
            for file in files:
                with contextlib.closing(self._reader.batches(file)) as batches:
                    for batch in batches:
                        with blaming(file.path):
                            table = self._typed(batch)
                        yield batch, table

    def blocks(self) -> Generator[Columns, None, None]:
        """Yield each column without its nulls, which a description then counts as missing."""

        def read(name: str, values: Any) -> Any:
            if pa.types.is_decimal(values.type):
                try:
                    values = arrow_columns.decimal_numbers(name, values)
                except SchemaError:
                    values = values.cast(pa.string())
            gaps = arrow_values.is_exact(values.type) and values.null_count  # Within a list.
            return arrow_columns.read_values(
                name, values.cast(pa.float64(), safe=False) if gaps else values
            )

        for table, *_ in self.batches("Reading"):
            tree = {
                name: arrow_columns.from_arrow(pa.table({name: array.drop_null()}), read)[name]
                for field, column in zip(table.schema, table.columns, strict=True)
                for name, array in nesting.without_structs(field.name, column)
            }
            yield Columns(tree, table.num_rows)

    def _typed(self, batch: TableBatch) -> Any:
        def settled(name: str, values: Any) -> Any:
            if name in self._spelled:
                return trim(values, self.options.missing)
            try:
                return arrow_values.settled(
                    name, values, self.options, self._reader.types, batch.styles
                )
            except SchemaError as error:
                flat = name in batch.table.column_names and not nesting.depth(
                    batch.table[name].type
                )
                if error.record is None or not flat:
                    raise SchemaError(error.cause) from None
                raise batch.locate(error.record, error.cause) from None
            except (pa.ArrowException, TypeError, OverflowError) as error:
                raise SchemaError(f"{name!r} cannot take that type or fill: {error}") from None

        typed = self.options.types or self._reader.types or self._spelled
        if typed or self.options.fill is not None:
            return arrow.map_table(settled, batch.table)
        return arrow.table_of(
            list(batch.table.schema), list(map(arrow.plain, batch.table)), batch.table.num_rows
        )


def _distinct(table: Any) -> Any:
    return table.group_by(table.column_names, use_threads=False).aggregate([])
