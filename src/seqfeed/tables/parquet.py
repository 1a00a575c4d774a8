"""Parquet files, under one schema that a scan of their metadata settles."""

from __future__ import annotations

import copy
import functools
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy as np

from seqfeed import wording
from seqfeed.arrays import arrow, arrow_columns
from seqfeed.arrays.arrow import pa
from seqfeed.errors import DataError, SchemaError
from seqfeed.storage.files import File
from seqfeed.tables.arrow_values import Gaps, is_exact, leaf_names
from seqfeed.tables.options import TableOptions
from seqfeed.tables.row_groups import RowGroups, opened
from seqfeed.tables.table_reader import Budget, TableBatch, late_column, require_columns


class _OutOfRange(SchemaError):
    """An INT96 time, as Spark and Impala write them, that the unit in use would change."""


class ParquetReader:
    def __init__(self, files: Sequence[File], options: TableOptions, budget: Budget) -> None:
        self.options = options
        try:
            self._scan(files, copy.copy(budget), "ns")
        except _OutOfRange:  # Such as 9999-12-31, which stands for "never".
            self._scan(files, budget, "us")

    def _scan(self, files: Sequence[File], budget: Budget, int96_unit: str) -> None:
        self._int96_unit = int96_unit
        self.schema: Any = None
        for file in budget.files(files):
            with opened(file, int96_unit) as source:
                if self.schema is None:
                    names = [*source.schema.names, *leaf_names(source.schema)]
                    self.options = self.options.spelled_as(set(names))
                    self.columns = self.options.columns or arrow.data_columns(source.schema)
                    gaps = Gaps(self.options)
                schema = self._selected(source)
                self.schema = schema if self.schema is None else _unified(self.schema, schema)
                doubtful = {*self._may_have_gaps(source), *source.int96_columns(self.columns)}
                for table in self._tables(source, sorted(doubtful)) if doubtful else ():
                    gaps.add(table)
                    if not budget.spend(table.nbytes):
                        break
        self.names: Sequence[str] = leaf_names(self.schema)
        self.types: dict[str, np.dtype[Any]] = gaps.types(self.schema)

    def batches(self, file: File) -> Generator[TableBatch, None, None]:
        with opened(file, self._int96_unit) as source:
            if not _unified(self.schema, self._selected(source)).equals(self.schema):
                raise SchemaError(
                    "the columns have wider types than in the files that were scanned. Pass "
                    "scan_bytes=None"
                )
            record = 0
            for table in self._tables(source, self.columns):
                locate = functools.partial(locate_row, file.path, record)
                yield TableBatch(_widened(table, self.schema), locate)
                record += table.num_rows

    def _tables(self, source: RowGroups, columns: Sequence[str]) -> Iterator[Any]:
        record, times = 0, source.int96_columns(columns)
        other_unit = "us" if self._int96_unit == "ns" else "ns"
        for batch, other in source.batches(columns, other_unit):
            table = pa.Table.from_batches([batch]).select(columns)
            for name in times:
                _check_times(table.select([name]), other.select([name]), record)
            yield table
            record += table.num_rows

    def _selected(self, source: RowGroups) -> Any:
        schema, chosen = source.schema, self.options.columns
        require_columns(self.columns, schema.names, "columns" if chosen else "")
        for name in () if chosen else arrow.data_columns(schema):
            if name not in self.columns:
                raise late_column(name, self.columns)
        return pa.schema([schema.field(name) for name in self.columns])

    def _may_have_gaps(self, source: RowGroups) -> list[str]:
        """Return the columns of integers or booleans that the file does not vouch for."""
        empty, with_nulls = arrow.empty_table(self._selected(source)), source.with_nulls()
        return [
            name
            for name in self.columns
            if name in with_nulls
            and any(
                leaf.name not in self.options.types
                and (is_exact(leaf.values.type) or pa.types.is_null(leaf.values.type))
                for leaf in arrow.leaves(empty.select([name]))
            )
        ]


def locate_row(path: str | None, first: int, row: int, cause: str) -> DataError:
    return SchemaError(cause, path=path, record=first + row)


def _check_times(read: Any, other: Any, first: int) -> None:
    """pyarrow wraps nanoseconds around and cuts microseconds short; each checks the other."""
    for (name, values, _), (_, check, _) in zip(
        arrow.leaves(read), arrow.leaves(other), strict=True
    ):
        if values.type == check.type:
            continue
        ours, theirs = (np.asarray(each.view(pa.int64()).fill_null(0)) for each in (values, check))
        in_nanos = values.type.unit == "ns"
        wrong = ours // 1000 != theirs if in_nanos else ours * 1000 != theirs
        if in_nanos:  # Old pyarrow wrote times before 1970 so that only this unit reads them.
            one_turn = np.abs(theirs - ours // 1000 - 2**64 // 1000) <= 1
            wrong &= ~((ours < 0) & one_turn & (theirs * 1000 != ours))
        if wrong.any():
            cause = (
                "a time outside the years 1678 to 2261, unlike the rows that were scanned. Pass "
                "scan_bytes=None"
                if in_nanos
                else "both nanoseconds and times outside the years 1678 to 2261, and no type "
                f"holds both. Leave it out with {wording.columns()}"
            )
            row = first + int(wrong.argmax()) if len(values) == read.num_rows else None
            raise _OutOfRange(f"{name!r} holds {cause}", record=row)


def _widened(table: Any, schema: Any) -> Any:
    if table.schema.equals(schema):
        return table
    floats = {
        leaf.name
        for leaf in arrow.leaves(arrow.empty_table(schema))
        if pa.types.is_floating(leaf.values.type)
    }

    def checked(name: str, values: Any) -> Any:  # The cast would round a decimal unnoticed.
        rounded = name in floats and pa.types.is_decimal(values.type)
        return arrow_columns.decimal_numbers(name, values) if rounded else values

    try:
        if "decimal" in str(table.schema.types).lower():
            table = arrow.map_table(checked, table)
        return table.cast(schema)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise SchemaError(
            f"a column does not fit the type that it has in another file: {error}. Leave it out "
            f"with {wording.columns()}"
        ) from None


def _unified(earlier: Any, schema: Any) -> Any:
    try:
        return pa.unify_schemas([earlier, schema], promote_options="permissive")
    except pa.ArrowException as error:
        raise SchemaError(
            f"a column has another type than in an earlier file: {error}. Leave it out with "
            + wording.columns()
        ) from None
