"""Table files as a source of rows, whatever their format."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays import convert, nest, origins
from seqfeed.arrays.blocks import Columns
from seqfeed.errors import SchemaError, blaming
from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.stages.file_sources import FileSource
from seqfeed.pipeline.stages.take_skip_repeat import labelled
from seqfeed.storage.files import File
from seqfeed.tables.arrow_values import to_columns
from seqfeed.tables.delimited import DelimitedReader
from seqfeed.tables.jsonl import JsonReader
from seqfeed.tables.options import TableOptions
from seqfeed.tables.parquet import ParquetReader
from seqfeed.tables.partitions import with_partitions
from seqfeed.tables.table_reader import Budget, TableBatch, TableReader, require_columns

READERS: dict[str, Callable[[Sequence[File], TableOptions, Budget], TableReader]] = {
    "csv": DelimitedReader,
    "jsonl": JsonReader,
    "parquet": ParquetReader,
}


@dataclass(frozen=True, eq=False)
class TableFiles(FileSource):
    """Files whose columns and types are settled. Its state is [file, rows delivered from it]."""

    name = "read_table"
    options: TableOptions
    reader: TableReader

    def arguments(self) -> dict[str, Any]:
        return self.options.chosen()

    def stream(self, run: Run, state: State) -> Stream:
        return run.session.workers.ahead(self._chunks(*(state or (0, 0))))

    def _chunks(self, first: int, done: int) -> Stream:
        for number, file in enumerate(self.files[first:], first):
            row, unwanted = 0, done if number == first else 0
            with contextlib.closing(self.reader.batches(file)) as batches, blaming(file.path):
                for batch in batches:
                    if row + batch.table.num_rows > unwanted:
                        for chunk in self._rows(batch, file, row, max(unwanted - row, 0)):
                            yield chunk.wrap(partial(labelled, number))
                    row += batch.table.num_rows

    def _rows(self, batch: TableBatch, file: File, first: int, unwanted: int) -> Iterator[Chunk]:
        for tree, count in converted(batch, self.options, self.reader.types):
            places = origins.make(count, origins.path_number(file.path), first + np.arange(count))
            if unwanted < count:
                yield Chunk.counted(Columns(tree, count, places), first).slice(unwanted, count)


def scan(
    files: Sequence[File],
    kind: str,
    options: TableOptions,
    scan_bytes: int | None,
    readers: Mapping[str, Callable[[Sequence[File], TableOptions, Budget], TableReader]] = READERS,
) -> TableReader:
    """Return a reader of the files, whose options spell the columns as the files do."""
    options.check_format(kind := kind.replace("tsv", "csv"))
    reader = with_partitions(
        lambda own: readers[kind](files, own, Budget(scan_bytes)), files, options
    )
    if reader.columns:
        check_names(reader.options, reader.names)
    return reader


def check_names(options: TableOptions, names: Sequence[str]) -> None:
    """Raise if an option names a column that is not read."""
    require_columns(list(options.types), names, "types")
    require_columns(list(options.fill) if isinstance(options.fill, Mapping) else (), names, "fill")


def converted(
    batch: TableBatch, options: TableOptions, types: Mapping[str, np.dtype[Any]]
) -> Iterator[tuple[nest.Nest, int]]:
    """Yield writable columns of the rows that fit the types, then raise for one that does not."""
    table, failure = batch.table, None
    while table.num_rows:
        try:
            tree = to_columns(table, options, types, batch.styles)
        except SchemaError as error:
            if error.record is None:
                raise
            table, failure = table.slice(0, error.record), (error.record, error.cause)
        else:
            yield convert.as_element(tree, copy=True), table.num_rows
            break
    if failure:
        raise batch.locate(*failure)
