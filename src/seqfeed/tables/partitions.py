"""Folders such as `year=2024/`, which give a column to the tables inside them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace

import numpy as np

from seqfeed.arrays.arrow import pa
from seqfeed.storage import partition_folders
from seqfeed.storage.files import File
from seqfeed.tables.cells import Style
from seqfeed.tables.options import NoColumn, TableOptions
from seqfeed.tables.table_reader import TableBatch, TableReader


def with_partitions(
    scan: Callable[[TableOptions], TableReader], files: Sequence[File], options: TableOptions
) -> TableReader:
    """Return the reader that `scan` builds, with the columns that the files' folders add."""
    if not (cells := partition_folders.cells_of(files)):
        return scan(options)
    asked = options.spelled_as(list(cells)).columns or ()
    keys = partition_folders.column_keys(files, cells, asked)
    own = None if set(asked) <= set(keys) else asked  # The rows are needed even for no column.
    reader = _scan_own_columns(scan, replace(options, columns=own), keys)
    # A column that the files hold themselves may say more than the folder, as a day does a month.
    added = {key: cells[key] for key in keys if key not in reader.columns}
    needed = reader.columns and (added or (asked and not own))
    return Partitioned(reader, options, added) if needed else reader


def _scan_own_columns(
    scan: Callable[[TableOptions], TableReader], options: TableOptions, keys: list[str]
) -> TableReader:
    """Scan for the chosen columns, without those of the `keys` that the files turn out to lack."""
    while True:
        try:
            return scan(options)
        except NoColumn as error:
            chosen = options.columns or ()
            if error.column not in keys or error.column not in chosen:
                raise
            options = replace(options, columns=tuple(n for n in chosen if n != error.column))


class Partitioned:
    """Another reader, and after its columns those of the folders."""

    def __init__(
        self,
        inner: TableReader,
        options: TableOptions,
        cells: dict[str, set[str | None]],
    ) -> None:
        self.inner, self._keys = inner, list(cells)
        self.names: Sequence[str] = [*inner.names, *cells]
        self.options = options.spelled_as([*inner.columns, *self.names])
        self.columns = self.options.columns or (*inner.columns, *cells)
        self.types = dict(inner.types)
        for key, found in cells.items():
            gaps = None in found and self.options.whole_fill_for(key) is None
            if dtype := partition_folders.type_of(
                [cell for cell in found if cell is not None], gaps
            ):
                self.types[key] = np.dtype(dtype)

    def batches(self, file: File) -> Generator[TableBatch, None, None]:
        values = partition_folders.values_of(file)
        truths = {
            key: Style(truth=True)
            for key in self._keys
            if partition_folders.is_truth(values.get(key) or "")
        }
        with contextlib.closing(self.inner.batches(file)) as batches:
            for table, locate, styles in batches:
                for key in self._keys:
                    cell = pa.scalar(values.get(key), pa.string())
                    table = table.append_column(key, pa.repeat(cell, table.num_rows))
                plain = dict.fromkeys(self._keys, Style())
                yield TableBatch(table.select(self.columns), locate, {**styles, **plain, **truths})
